"""Whole runs of a built-in family on synthetic texts, or for boosting numbers, with random labels."""

from collections.abc import Iterator

import numpy as np

from benchmarks.calibration.cells import Rate, holds, print_table
from sensitune.api.analyses import execute
from sensitune.core.summary import Summary
from sensitune.data.arrays import corpus_from_arrays
from sensitune.study.config import Config
from sensitune.study.study import Study

CASES = [(60, 2, "f1_macro"), (300, 2, "accuracy"), (300, 2, "f1_macro"), (300, 5, "f1_macro")]


def run(seed: int, rows: int, classes: int, metric: str, family: str) -> Summary:
    rng = np.random.default_rng([seed, rows, classes])
    words = rng.zipf(1.3, (rows, 12)) % 2000
    inputs = np.log(words + 1) if family == "boosting" else [" ".join(f"w{n}" for n in row) for row in words]
    labels = [f"class {label}" for label in rng.permutation(rows) % classes]
    options = {"metric": metric, "family": family, "seed": seed, "keep_models": "none", "jobs": 1}
    # The other families are slower, and have only their curves judged here.
    analysis, options["steps"] = ("run", 10) if family == "linear" else ("dataset", 1)
    settings = Config.from_layers(options)
    return execute(
        Study.prepare(analysis, settings, corpus_from_arrays(inputs, labels), None), None, False
    ).summary


def noise_rates(draws: int, rows: int, classes: int, metric: str, family: str) -> Iterator[tuple[str, Rate]]:
    runs = [run(seed, rows, classes, metric, family) for seed in range(draws)]
    curves = [summary["dataset"] for summary in runs]
    yield "more data helps", Rate.of((each["verdict"] == "more_data_helps" for each in curves), (0, 0.05))
    held = (holds(each["steps"][0]["score"], 1 / classes) for each in curves)
    yield "the curve's interval holds chance", Rate.of(held, (0.91, 1.0))
    if searches := [summary["hyperparameters"] for summary in runs if "hyperparameters" in summary]:
        yield "a setting matters", Rate.of((bool(each["importance"]) for each in searches), (0, 0.05))
        held = (holds(each["best"]["corrected"], 1 / classes) for each in searches)
        yield "the corrected interval holds chance", Rate.of(held, (0.91, 1.0))


def report(draws: int, family: str = "linear") -> None:
    cases = CASES if family == "linear" else CASES[2:3]
    columns = [dict(noise_rates(draws // 2, *case, family)) for case in cases]
    header = [
        f"random labels, `{family}`",
        *(f"{rows} rows, {classes} classes, `{metric}`" for rows, classes, metric in cases),
    ]
    print_table(header, ([name, *(column[name] for column in columns)] for name in columns[0]))
