"""Whole runs of the built-in text model on synthetic texts with random labels."""

from collections.abc import Iterator

import numpy as np

from benchmarks.calibration.cells import Rate, holds, print_table
from sensitune.api.analyses import execute
from sensitune.core.summary import Summary
from sensitune.data.arrays import corpus_from_arrays
from sensitune.study.config import Config
from sensitune.study.study import Study

CASES = [(60, 2, "f1_macro"), (300, 2, "accuracy"), (300, 2, "f1_macro"), (300, 5, "f1_macro")]


def run(seed: int, rows: int, classes: int, metric: str) -> Summary:
    rng = np.random.default_rng([seed, rows, classes])
    texts = [" ".join(f"w{word}" for word in words) for words in rng.zipf(1.3, (rows, 12)) % 2000]
    labels = [f"class {label}" for label in rng.permutation(rows) % classes]
    settings = Config.from_layers({"metric": metric, "seed": seed, "keep_models": "none", "jobs": 1})
    return execute(
        Study.prepare("run", settings, corpus_from_arrays(texts, labels), None), None, False
    ).summary


def noise_rates(draws: int, rows: int, classes: int, metric: str) -> Iterator[tuple[str, Rate]]:
    runs = [run(seed, rows, classes, metric) for seed in range(draws)]
    searches = [summary["hyperparameters"] for summary in runs]
    yield (
        "more data helps",
        Rate.of((each["dataset"]["verdict"] == "more_data_helps" for each in runs), (0, 0.05)),
    )
    yield "a setting matters", Rate.of((bool(each["importance"]) for each in searches), (0, 0.05))
    held = (holds(each["best"]["corrected"], 1 / classes) for each in searches)
    yield "the corrected interval holds chance", Rate.of(held, (0.91, 1.0))


def report(draws: int) -> None:
    columns = [dict(noise_rates(draws // 2, *case)) for case in CASES]
    header = [
        "random labels",
        *(f"{rows} rows, {classes} classes, `{metric}`" for rows, classes, metric in CASES),
    ]
    print_table(header, ([name, *(column[name] for column in columns)] for name in columns[0]))
