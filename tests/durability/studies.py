"""Small studies on synthetic data, as command lines."""

import numpy as np

from sensitune.synthetic import tickets
from tests.commands import QUICK, write_csv, write_jsonl
from tests.embeddings.tiny import write_encoder

MOODY = ["--model", "tests.durability.models:Moody"]
FEW_FITS = ["--experiments", "2", "--steps", "2", "--folds", "3"]


def write_tickets(folder, count=300):
    texts, labels = tickets(count)
    return write_csv(folder / "tickets.csv", text=texts, label=labels)


def write_table(folder):
    random = np.random.default_rng(0)
    width, height, noise = random.normal(size=(3, 200)).round(3)
    label = np.where(width + height + noise > 0, "large", "small")
    return write_csv(folder / "table.csv", width=width, height=height, label=label)


def write_orders(folder):
    random = np.random.default_rng(0)
    texts, spans = [], []
    for number in range(120):
        lead = f"Order {number}: {random.choice(['send', 'ship', 'not', 'from'])} "
        cities = random.choice(["Oslo", "Lima", "Pune", "Kyiv", "Riga", "Bern"], 2)
        texts.append(f"{lead}{cities[0]} then {cities[1]} please")
        start = len(lead) + (10 if random.random() < 0.3 else 0)
        spans.append([{"start": start, "end": start + 4, "label": "city"}])
    return write_jsonl(folder / "orders.jsonl", text=texts, spans=spans)


def with_encoder(folder):
    return ["--family", "embeddings", "--encoder", write_encoder(folder / "encoder")]


STUDIES = {
    "text": lambda folder: ["run", write_tickets(folder), *QUICK],
    "table": lambda folder: ["run", write_table(folder), *QUICK],
    "boosting": lambda folder: [
        "run",
        write_table(folder),
        "--family",
        "boosting",
        "--max-fits",
        "30",
        *FEW_FITS,
    ],
    "extraction": lambda folder: ["run", write_orders(folder), *QUICK],
    "characters": lambda folder: ["run", write_tickets(folder), "--family", "characters", *QUICK],
    "embeddings": lambda folder: ["run", write_tickets(folder), *with_encoder(folder), *QUICK],
    "token vectors": lambda folder: ["run", write_orders(folder), *with_encoder(folder), *QUICK],
    "foreign": lambda folder: ["run", write_table(folder), *MOODY, "--param", "depth=2,5", *FEW_FITS],
}
