"""Synthetic summaries of every shape, written by formula so that the report is tested on its own."""

import math
import random
from itertools import pairwise, product

HOSTILE = [
    "</script><b>x",
    "=1+1",
    "[bold red]x[/]",
    "<img src=x onerror=alert(1)>",
    "a &amp; b",
    "$x$ %{y}",
    "\x1b[2Jwipe",
    "007",
]


def estimate(value, reach=0.01):
    return {"value": value, "low": value - reach, "high": value + reach}


def curve(labels=(), size=8000, steps=11, verdict="more_data_helps", shortfall=0.12):
    def score(share):
        return 0.97 - shortfall * share**-0.45

    def step(share):
        common = {"size": round(size * share), "train_score": 0.995, "batch_range": [0.8, 0.9]}
        experiments = [
            {"experiment": n, "score": estimate(score(share) + (n - 2) * (1 - share) / 100), **common}
            for n in (1, 2, 3)
        ]
        change = estimate(score(share) - score(1), (1 - share) ** 0.5 / 100)
        return {"score": estimate(score(share)), "change": change, "experiments": experiments, **common}

    def forecast(factor):
        return {
            "factor": factor,
            "size": round(size * factor),
            "score": estimate(score(factor), 0.005 + factor / 200),
            "gain": estimate(score(factor) - score(1), (factor - 1) / 200),
        }

    return {
        "steps": [step(1 - index / 100) for index in range(steps)],
        "ladder": [step(share) for share in (0.7, 0.5, 0.25, 0.125)],
        "forecast": [forecast(2), forecast(4)],
        "band": [forecast(1 + index / 4) for index in range(13)],
        "scored": 2000,
        "today": {"size": size, "score": estimate(score(1))},
        "verdict": verdict,
        "next": forecast(2),
        "worthwhile": 0.01,
        "beats_chance": True,
        "last_doubling": estimate(score(1) - score(0.5)),
        "classes": [
            {"label": label, "test": 40, "precision": 0.9, "recall": 0.8}
            | {"f1": estimate(0.85, 0.06), "gain": estimate(0.08 / (index + 1), 0.02)}
            | {"doubled": 0.85 + 0.08 / (index + 1)}
            | {"curve": [{"size": size // n, "f1": estimate(0.9 - n / 20, 0.06)} for n in (4, 2, 1)]}
            for index, label in enumerate(labels)
        ],
        "add": {"labels": 4000, "forecast": forecast(1.5), "cost": 1000.0},
        "target": {"score": 0.88, "status": "reachable"}
        | {"labels": estimate(7000, 2000), "cost": estimate(1750, 500)},
        "label_cost": 0.25,
    }


def grid(solvers=("L2R_L2LOSS_SVC", "L1R_L2LOSS_SVC")):
    return [{"cost": 2.0**power, "solver": solver} for solver, power in product(solvers, range(-3, 6))]


def draws(count=60):
    chance = random.Random(0)
    return [
        {"cost": 10 ** chance.uniform(-2, 2), "decay": chance.random(), "depth": chance.choice([2, 4, None])}
        | {"shape": chance.choice([[1, 1], [1, 2]]), "centre": chance.random() < 0.5}
        for _ in range(count)
    ]


def search(space, failed=()):
    def score(params):
        return 0.85 - math.log2(params.get("cost", 1)) ** 2 / 500

    scores = {i: score(params) - i / 2000 for i, params in enumerate(space) if i not in failed}
    order = sorted(scores, key=scores.get, reverse=True)
    candidates = [
        {
            "params": params,
            "score": estimate(scores[i]) if i in scores else dict.fromkeys(("value", "low", "high")),
            "train_score": 0.99 if i in scores else None,
            "batch_range": [scores[i] - 0.03, scores[i] + 0.03] if i in scores else None,
            "rank": order.index(i) + 1 if i in scores else None,
            "tied_with_best": i in order[:3],
            "converged": i != 0,
            "error": None if i in scores else "ValueError: no such <b>kernel</b>",
        }
        for i, params in enumerate(space)
    ]
    names = list(space[0])
    values = {name: list({repr(p[name]): p[name] for p in space}.values())[:9] for name in names}
    values |= {name: sorted(tried) for name, tried in values.items() if set(map(type, tried)) == {float}}
    return {
        "candidates": candidates,
        "best": {"params": space[order[0]], "corrected": estimate(0.845), "test": estimate(0.85)},
        "importance": {name: estimate(0.03 if name != "cost" else 0.85, 0.02) for name in names},
        "interaction": estimate(0.02),
        "effects": {
            name: [{"value": value, "score": estimate(score({name: value}))} for value in values[name]]
            for name in names
        },
        "beats_chance": True,
        "edges": [],
        "fit": "balanced",
    }


def classes(labels):
    """Each class is taken for the next 7 times, except that the last has no errors."""

    def errors(count):
        return {"count": count, "unpaired": 0, "examples": []}

    last = len(labels) - 1
    return [
        {"label": label, "test": 40, "precision": 0.9, "recall": 0.8}
        | {"f1": estimate(1 if n == last else 0.9 - n * 7 % 11 / 20, 0)}
        | {"missed": errors(7 * (n < last - 1)), "surplus": errors(7 * (0 < n < last))}
        for n, label in enumerate(labels)
    ]


def thresholds(labels):
    kept = {"threshold": 0.75, "answers": 1000, "accepted": 500}
    kept |= {"share": estimate(0.5, 0.03), "precision": estimate(0.965, 0.01)}
    each = [{"label": label, **kept, "common": kept} for label in labels]
    return {"goal": 0.95, "answers": kept, "documents": kept, "labels": each, "forecast": []}


def classification(labels=("ham", "spam"), **parts):
    return {
        "format": 1,
        "task": "classification",
        "metric": "f1_macro",
        "greater_is_better": True,
        "confidence": 0.95,
        "model": "built-in text model",
        "data": {"train": 8000, "test": 2000, "labels": list(labels), "label_counts": [100] * len(labels)}
        | {
            "form": "text",
            "held_out": False,
            "train_source": "/home/ann/train.csv",
            "test_source": "test.csv",
        }
        | {"fingerprints": {"train": "0f" * 16}},
        "fits": {"run": 162, "reused": 0, "failed": 0},
        "test": {"f1_macro": estimate(0.85), "accuracy": estimate(0.9)},
        "families": [],
        "conditions": [],
        "confusions": [
            {"label": a, "predicted": b, "count": 7, "examples": [f"a text\nabout {a}"]}
            for a, b in pairwise(labels[:-1])
        ],
        "classes": classes(labels),
        "findings": [
            {"code": "rare", "severity": "info", "message": f"{labels[0]} is rare.", "remedy": "Label more."},
            {
                "code": "overlap",
                "severity": "warning",
                "message": "12 texts overlap.",
                "remedy": "Drop them.",
            },
        ],
        "settings": {"seed": 0, "dataset": {"bootstrap_ratio": 0.1}, "label": labels[0]},
        "versions": {"sensitune": "0.1.0"},
        "hyperparameters": search(grid()),
        "dataset": curve(labels),
    } | parts


def without(summary, *keys):
    return {key: value for key, value in summary.items() if key not in keys}


def automation():
    return [
        {"confidence": 1 - n / 20, "accepted": 100 * n, "share": n / 10, "recall": n / 12}
        | {"precision": estimate(0.99 - n**2 / 1000, 0.01)}
        for n in range(1, 11)
    ]


def extraction(names=("date", "total", "supplier")):
    def field(index, name):
        error = {"document": "a.html", "expected": name, "predicted": None}
        error |= {"before": "Sum\n due ", "marked": name, "after": " by June"}
        return {
            "train": 500,
            "test": 100,
            "scored_by": "span",
            "scores": dict.fromkeys(("precision", "recall", "f1", "accuracy"), estimate(0.8)),
            "ceiling": 0.95,
            "params": {"cost": 4.0},
            "own_params": index == 1,
            "errors": [{"kind": "missed", "count": 9, "examples": [error]}] * (name != names[-1]),
            "confusions": [{"predicted": names[1], "count": 2, "examples": [error]}]
            if index == 0 < len(names) - 1
            else [],
            "automation": automation(),
            "hyperparameters": search(grid()),
            "dataset": curve(shortfall=0.03 * (index + 1)),
        }

    fields = {name: field(index, name) for index, name in enumerate(names)}
    parts = {"task": "extraction", "confusions": [], "ceiling": 0.95, "automation": automation()}
    return without(classification(names, fields=fields, thresholds=thresholds(names), **parts), "classes")


def planned(summary, first="select_labels"):
    gains = {"select_labels": 0.04, "random_labels": 0.03, "tune": 0.004, "nothing": 0}
    actions = [
        {"kind": kind, "gain": estimate(gain, gain / 2)}
        | ({"labels": 4000, "price": 1000.0} if "labels" in kind else {"labels": 0, "price": 0.0})
        for kind, gain in sorted(gains.items(), key=lambda pair: pair[0] != first)
    ]
    chances = [{"labels": 2000 * n, "price": 500.0 * n, "random": n / 6, "selected": n / 5} for n in range(5)]
    plan = {"budget": 1000.0, "labels": 4000, "chooses": True, "replayed": True, "worth": estimate(1.5)}
    return summary | {"actions": actions, "plan": plan | {"untried": [], "chances": chances}}


def third_round(summary):
    sizes = {6000: 0.81, 7000: 0.83, 8000: 0.85}
    rounds = [
        {
            "train": size,
            "chosen": size - 6000,
            "test": 2000,
            "model": summary["model"],
            "score": estimate(score),
        }
        for size, score in sizes.items()
    ]
    added = {"train": 1000, "chosen": 1000} | dict.fromkeys(
        ("test", "left_out", "corrected", "corrected_test", "removed"), 0
    )
    previous = {"run": "second", "added": added, "scored": 2000, "rounds": rounds}
    previous |= {"before": estimate(0.83), "forecast": estimate(0.845), "outcome": estimate(0.85)}
    return summary | {"previous": previous | {"change": estimate(0.02), "expected_change": estimate(0.015)}}


def hostile():
    space = [{"cost": cost, HOSTILE[3]: value} for value in HOSTILE for cost in (0.5, 1.0)]
    summary = classification(HOSTILE, hyperparameters=search(space, failed=[3]), model=HOSTILE[3])
    summary["data"]["train_source"] = summary["currency"] = HOSTILE[3]
    summary["thresholds"] = thresholds(HOSTILE)
    summary["findings"][1]["message"] = HOSTILE[0]
    return third_round(planned(summary))


MANY = [f"a_rather_long_name_for_class_{n}" for n in range(77)]
SHAPES = {
    "two classes": classification,
    "many classes": lambda: classification(MANY, thresholds=thresholds(MANY), currency="€"),
    "format 1": lambda: without(classification(MANY[:5]), "classes"),
    "search alone": lambda: without(classification(test={}), "dataset"),
    "random search": lambda: classification(hyperparameters=search(draws(), failed=[4, 5])),
    "one setting": lambda: classification(hyperparameters=search([{"cost": 0.5}, {"cost": 1.0}])),
    "one candidate": lambda: classification(hyperparameters=search([{}])),
    "trained elsewhere": lambda: without(classification(test={}, dataset=curve(steps=1)), "hyperparameters"),
    "planned": lambda: third_round(planned(classification(currency="$"))),
    "extraction": extraction,
    "many fields": lambda: extraction([f"supplierReferenceNumber{n}" for n in range(14)]),
    "hostile": hostile,
    "hostile fields": lambda: extraction(HOSTILE),
}
