"""Judges forecasts, verdicts and the curve's intervals by what more of a public corpus really brings."""

import argparse
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.calibration.cells import Rate, holds, print_table
from benchmarks.real_curves import CORPORA, RealCurve, Sampler
from sensitune.stats.growth.advice import decide
from sensitune.stats.growth.forecast import PRIORS, Forecaster, Prior
from sensitune.stats.growth.points import MeasuredCurve


class Cell(NamedTuple):
    """A sample's size, or None for a quarter of the corpus, and how its curve is drawn."""

    size: int | None
    tested: bool = False
    tuned: bool = False


# A family, its corpora, the cells of each, and the draws of each cell.
Plan = list[tuple[str, list[str], list[Cell], int]]

QUARTER = Cell(None, tested=True)
FEW = [Cell(200, tested=True), QUARTER, Cell(500)]
TABLES = [name for name, (kind, *_) in CORPORA.items() if kind == "tables"]
TEXTS = [name for name, (kind, *_) in CORPORA.items() if kind in ("texts", "short posts")]
FORECASTS: Plan = [
    ("linear", TEXTS + TABLES, [*FEW, Cell(200), Cell(1000), Cell(2000)], 10),
    ("linear", ["restaurants8k", "wnut17"], [Cell(100), Cell(400, tested=True)], 2),
    ("linear", ["sroie"], [QUARTER], 2),
    ("boosting", TABLES, FEW, 5),
    ("characters", ["banking77"], FEW, 3),
    ("characters", ["sms_spam", "goemotions"], FEW, 5),
    ("embeddings", ["sms_spam"], FEW, 6),
    ("embeddings", ["banking77"], FEW, 4),
    *((family, ["tweet_irony"], FEW, 6) for family in ("characters", "embeddings")),
]
SHORT_POSTS: Plan = [
    (family, ["tweet_irony"], [QUARTER], 20) for family in ("linear", "characters", "embeddings")
]
INTERVALS: Plan = [
    (
        "linear",
        ["banking77", "waimai", "sms_spam", "adult", "california_housing"],
        [Cell(1000), Cell(2000)],
        50,
    ),
    ("linear", ["tweet_irony"], [Cell(1000)], 50),
    ("linear", ["waimai", "tweet_irony"], [Cell(500, tuned=True)], 40),
]
# Among these a prior is fitted: offsets from the shipped exponent and midway drop, and factors of its slope.
GRID = list(product((-0.05, 0, 0.05), (-0.1, 0, 0.1), (0.75, 1, 1.25)))
# Amounts are in points. "Noise" is what the outcome's own test set adds: an exact forecast's miss.
# A verdict is wrong if twice the labels gained nothing, or more than a point.
HEADER = ["curves", "real gain", "miss", "noise", "bias", "width", "gain held", "score held"]
HEADER += ["helps", "wrongly", "plateau", "wrongly"]
FORMATS = ["+.1f", ".1f", ".1f", "+.1f", ".1f", ".0%", ".0%", ".0%", ".1%", ".0%", ".1%"]

Case = tuple[RealCurve, MeasuredCurve]


def cases(plan: Plan, options: argparse.Namespace) -> Iterator[Case]:
    for family, corpora, cells, draws in plan:
        for corpus in corpora:
            if corpus in (options.corpora or CORPORA) and options.family in (None, family):
                sampler = Sampler(corpus, family, options.cache)
                for (size, tested, tuned), seed in product(cells, range(options.draws or draws)):
                    real = sampler.draw(size, seed, tested=tested, tuned=tuned)
                    yield real, real.measured()


def fitted_priors(known: list[Case]) -> dict[tuple[str, str | None], Prior]:
    """Fit each kind of prior with each corpus left out, and with None left out.

    A fit has the least squared miss, scaled by each corpus's gains. With no corpus, it is the shipped prior.
    """
    priors = {}
    for capacity, shipped in PRIORS.items():
        exponent, drop, spread, slope, wander = shipped
        grid = [
            Prior(exponent + up, drop + more, spread, slope and slope * times, wander)
            for up, more, times in GRID
        ]
        misses, gains = defaultdict(list), defaultdict(list)
        for real, measured in known:
            if real.curve.capacity == capacity and measured.learned:
                forecasters = (Forecaster(measured, prior) for prior in grid)
                misses[real.corpus].append(
                    [one.expected(4) - one.expected(1) - real.gain(4) for one in forecasters]
                )
                gains[real.corpus].append(real.gain(4))
        losses = {
            name: np.square(own).mean(axis=0) / (0.1 + np.mean(gains[name])) ** 2
            for name, own in misses.items()
        }
        for left_out in (None, *CORPORA):
            others = [loss for name, loss in losses.items() if name != left_out]
            priors[capacity, left_out] = grid[np.sum(others, axis=0).argmin()] if others else shipped
    return priors


def judged(real: RealCurve, measured: MeasuredCurve, prior: Prior) -> list[float]:
    forecaster = Forecaster(measured, prior)
    forecast, verdict = forecaster.at(4), decide(measured, forecaster.at(2)["gain"], 0.01, at_least=False)
    gain, helps, plateau = forecast["gain"], verdict == "more_data_helps", verdict == "plateau"
    miss = gain["value"] - real.gain(4)
    noise = real.noise * math.sqrt(2 / math.pi)
    amounts = 100 * np.array([real.gain(4), abs(miss), noise, miss, gain["high"] - gain["low"]])
    held = holds(gain, real.gain(4)), holds(forecast["score"], real.outcomes[4])
    return [*amounts, *held, helps, helps and real.gain(2) <= 0, plateau, plateau and real.gain(2) > 0.01]


def print_means(title: str, rows: Iterable[tuple[str, list[float]]]) -> None:
    groups = defaultdict(list)
    for name, row in rows:
        groups[name].append(row)
    means = (
        [name, len(own), *map(format, np.mean(own, axis=0), FORMATS, strict=True)]
        for name, own in groups.items()
    )
    print_table([title, *HEADER], means)


def size_band(size: int) -> str:
    return "100 to 200" if size <= 200 else "400 to 999" if size < 1000 else "1,000 to 3,000"


def _by_usual_gain(found: list[tuple[RealCurve, list[float]]]) -> Iterator[tuple[str, list[float]]]:
    """Group by what a doubling gained on average in like samples, which shows how decisive a verdict is."""
    alike = defaultdict(list)
    for real, row in found:
        alike[real.corpus, real.family, real.size, real.tested].append((real.gain(2), row))
    for own in alike.values():
        gain = np.mean([gain for gain, _ in own])
        name = "under 1 point" if gain < 0.01 else "1 to 3 points" if gain < 0.03 else "over 3 points"
        yield from ((name, row) for _, row in own)


def report_forecasts(options: argparse.Namespace) -> None:
    known = [case for case in cases(FORECASTS, options) if case[0].outcomes]
    priors = fitted_priors(known)
    for capacity in sorted({real.curve.capacity for real, _ in known}):
        print(f"{capacity}: fitted to all the corpora, {priors[capacity, None]}")

    def rows(chosen: Iterable[Case]) -> list[tuple[RealCurve, list[float]]]:
        return [
            (real, judged(real, curve, priors[real.curve.capacity, real.corpus])) for real, curve in chosen
        ]

    found = rows(known)
    print_means("", (("all", row) for _, row in found))
    by_size = sorted(found, key=lambda pair: pair[0].size)
    print_means("labels", ((size_band(real.size), row) for real, row in by_size))
    print_means("test set", (("given" if real.tested else "none", row) for real, row in found))
    for title in ("kind", "family", "corpus"):
        print_means(title, ((getattr(real, title), row) for real, row in found))
    print_means("kind and labels", ((f"{real.kind}, {size_band(real.size)}", row) for real, row in by_size))
    print_means("a doubling's usual gain", _by_usual_gain(found))
    print_means(
        "a quarter of tweet_irony", ((real.family, row) for real, row in rows(cases(SHORT_POSTS, options)))
    )


def report_intervals(options: argparse.Namespace) -> None:
    """With no test set: how often the intervals hold what the curve's own models score on the unused rows."""
    groups = defaultdict(list)
    for real, measured in cases(INTERVALS, options):
        (full, half), last = real.true_scores, measured.last_doubling
        row = last["high"] - last["low"], holds(last, full - half), holds(measured.score(measured.full), full)
        groups[real.corpus + ", tuned" * real.tuned, f"{real.size:,}"].append(row)
    groups["all", ""] = [row for own in groups.values() for row in own]
    columns = {name: list(zip(*own, strict=True)) for name, own in groups.items()}
    print_table(
        ["corpus", "labels", "last doubling's width", "last doubling held", "score held"],
        (
            [*name, f"{100 * np.mean(widths):.1f}", *map(Rate.of, held)]
            for name, (widths, *held) in columns.items()
        ),
    )


def main() -> None:
    parts = {"forecasts": report_forecasts, "intervals": report_intervals}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.forecast", description=__doc__)
    parser.add_argument("corpora", nargs="*", metavar="CORPUS", help=f"of {', '.join(CORPORA)}")
    parser.add_argument("--part", choices=parts, default="forecasts")
    parser.add_argument("--family")
    parser.add_argument("--draws", type=int, help="samples of each size")
    parser.add_argument("--cache", type=Path, help="a folder of your own that keeps the curves between calls")
    options = parser.parse_args()
    parts[options.part](options)


if __name__ == "__main__":
    main()
