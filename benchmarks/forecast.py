"""Forecasts from a part of each corpus, beside the score that the whole of it really gets."""

import argparse
from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.calibration.cells import holds, print_table
from benchmarks.processes import corpora_folder
from sensitune.api.analyses import execute, read_files
from sensitune.core.summary import Summary
from sensitune.study.config import Config
from sensitune.study.splits import with_test_set
from sensitune.study.study import Analysis, Study
from sensitune.tasks.data_split import DataSplit

# The training file, the test file if there is one, and what must be said about them.
CORPORA = {
    "banking77": ("banking77/train.csv", "banking77/test.csv", {}),
    "bbc_news": ("bbc_news", None, {}),
    "sms_spam": ("sms_spam/SMSSpamCollection", None, {}),
    "waimai": ("waimai/waimai_10k.csv", None, {}),
    "goemotions": ("goemotions/train.jsonl", "goemotions/test.jsonl", {}),
    "adult": ("adult/adult.data", "adult/adult.test", {}),
    "bank_marketing": ("bank_marketing/bank-additional.csv", None, {"label": "y"}),
    "california_housing": ("california_housing/housing.csv", None, {"label": "median_house_value"}),
    "restaurants8k": ("restaurants8k/train.jsonl", "restaurants8k/test.jsonl", {}),
    "sroie": ("sroie/train.jsonl", "sroie/test.jsonl", {}),
}
TEXTS = list(CORPORA)[:4]
# In points, or for a loss in percent of today's. The last four are shares of the draws.
HEADER = ["today", "real gain", "miss", "bias", "width", "score held", "gain held", "helps", "plateau"]


def draws(name: str, analysis: Analysis, seeds: range, most: int | None, **changes: Any) -> np.ndarray:
    """A row for each random quarter. Without a test file each draw holds out its own test set."""
    train, test, options = CORPORA[name]
    root, settings = corpora_folder(), {**options, **changes, "keep_models": "none"}
    read = DataSplit(*read_files(root / train, test and root / test, Config.from_layers(settings)))

    def summary(analysis: Analysis, sets: DataSplit, rows: np.ndarray, **own: int) -> Summary:
        chosen = Config.from_layers(settings, own)
        return execute(
            Study.prepare(analysis, chosen, sets.train.take(np.sort(rows)), sets.test), None, False
        ).summary

    found, whole = [], None
    for seed in seeds:
        sets = with_test_set(read, seed)
        rows = np.random.default_rng(seed).permutation(len(sets.train))[:most]
        if whole is None or not test or most:
            whole = summary("tune" if analysis == "run" else analysis, sets, rows, experiments=1, steps=1)
        part = summary(analysis, sets, rows[: len(rows) // 4], seed=seed)
        found.append(judged(part, whole["test"][whole["metric"]]["value"]))
    return np.array(found)


def judged(part: Summary, actual: float) -> list[float]:
    curve = part["dataset"]
    now, forecast = curve["steps"][0]["score"]["value"], curve["forecast"][1]
    score, point = forecast["score"], 0.01 * (1 if part["greater_is_better"] else now)
    miss = score["value"] - actual
    amounts = np.array([now, actual - now, abs(miss), miss, score["high"] - score["low"]]) / point
    verdicts = (curve["verdict"] == verdict for verdict in ("more_data_helps", "plateau"))
    return [*amounts, holds(score, actual), holds(forecast["gain"], actual - now), *verdicts]


def table_row(name: str, found: np.ndarray) -> list[str]:
    means = found.mean(axis=0)
    formats = [".1f", "+.1f", ".2f", "+.2f", ".1f", *[".0%"] * 4]
    return [name, *map(format, means, formats)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.forecast", description=__doc__)
    parser.add_argument(
        "corpora", nargs="*", metavar="CORPUS", help=f"of {', '.join(CORPORA)}", default=TEXTS
    )
    parser.add_argument("--analysis", choices=["dataset", "run"], default="dataset")
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--most", type=int, help="training documents that count as the whole")
    parser.add_argument("--metric")
    parser.add_argument("--experiments", type=int)
    options = parser.parse_args()
    # The forecast's constants were chosen on lower seeds.
    seeds, changes = (
        range(100, 100 + options.draws),
        {"metric": options.metric, "experiments": options.experiments},
    )

    def rows() -> Iterator[list[str]]:
        found = []
        for name in options.corpora:
            found.append(draws(name, options.analysis, seeds, options.most, **changes))
            yield table_row(name, found[-1])
        yield table_row("all", np.vstack(found))

    print_table(["corpus", *HEADER], rows())


if __name__ == "__main__":
    main()
