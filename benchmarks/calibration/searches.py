"""Searches whose candidates' true accuracies are set by construction."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np

from benchmarks.calibration.cells import Rate, holds, print_table
from sensitune.core.predictions import Predictions, Truth
from sensitune.core.summary import SearchSummary
from sensitune.stats.inputs import PooledTrial, Scoring
from sensitune.stats.search import summarise_search
from sensitune.tasks import TASKS

GRID = [dict(zip("abc", cell, strict=True)) for cell in itertools.product((0, 0.5, 1), (0, 0.5, 1), (0, 1))]
AT_LEAST_93, AT_MOST_5, ALWAYS = (0.93, 1.0), (0.0, 0.05), (1.0, 1.0)


def sloped(a: float, b: float, c: float) -> float:
    """`a` matters most, `b` less, and `c` not at all."""
    return 0.9 - 0.2 * (a - 0.8) ** 2 - 0.05 * b


def nearly_flat(a: float, b: float, c: float) -> float:
    return 0.8 + 0.01 * a + 0.004 * b + 0.002 * c


def flat(a: float, b: float, c: float) -> float:
    return 0.8


def search(
    rng: np.random.Generator, accuracy: Callable[..., float], candidates: list[dict], size: int
) -> SearchSummary:
    """Candidates share the luck of most documents, as real ones do."""
    gold, shared = rng.integers(2, size=size), rng.random(size)
    trials = []
    for params in candidates:
        luck = np.where(rng.random(size) < 0.15, rng.random(size), shared)
        trials.append(PooledTrial(params, Predictions(np.where(luck < accuracy(**params), gold, 1 - gold))))
    return summarise_search(Truth(TASKS["classification"], (0, 1), gold), trials, Scoring("accuracy"))


def drawn(rng: np.random.Generator, count: int) -> list[dict]:
    return [dict(zip("abc", row, strict=True)) for row in rng.random((count, 3)).tolist()]


def true_shares(levels: np.ndarray) -> dict[str, float]:
    a, b = sloped(levels, 0, 0).var(), sloped(0, levels, 0).var()
    return {"a": a / (a + b), "b": b / (a + b), "c": 0.0}


def importance_rates(draws: int, random: int | None = None) -> Iterator[tuple[str, Rate]]:
    rng = np.random.default_rng(2)
    shares = true_shares(np.linspace(0, 1, 1000 if random else 3))
    found = [
        search(rng, sloped, drawn(rng, random) if random else GRID, 2000)["importance"] for _ in range(draws)
    ]
    kind = f"{random} random candidates" if random else "grid of 18"
    wanted = (0.9, 1.0) if random and random < 30 else ALWAYS
    yield (
        f"{kind}: importance in the true order",
        Rate.of((list(each) == list("abc") for each in found), wanted),
    )
    held = (bool(each) and holds(each[name], shares[name]) for each in found for name in "ab")
    yield (
        f"{kind}: importance's interval holds the true share",
        Rate.of(held, (0.85 if random else 0.91, 1.0)),
    )


def selection_rates(draws: int, size: int) -> Iterator[tuple[str, Rate]]:
    rng = np.random.default_rng([3, size])
    close = [search(rng, nearly_flat, GRID, size) for _ in range(draws)]
    kept = (summary["candidates"][-1]["tied_with_best"] for summary in close)
    yield f"close candidates, {size} rows: the tied set holds the true best", Rate.of(kept, AT_LEAST_93)
    held = (
        holds(summary["best"]["corrected"], nearly_flat(**summary["best"]["params"])) for summary in close
    )
    yield (
        f"close candidates, {size} rows: the corrected interval holds the winner's score",
        Rate.of(held, (0.91, 1.0)),
    )
    equal = [search(rng, flat, GRID, size) for _ in range(draws)]
    kept = (summary["candidates"][0]["tied_with_best"] for summary in equal)
    yield f"equal candidates, {size} rows: a given one is in the tied set", Rate.of(kept, AT_LEAST_93)
    alarms = (bool(summary["importance"]) for summary in equal)
    yield f"equal candidates, {size} rows: a setting is said to matter", Rate.of(alarms, AT_MOST_5)


def report(draws: int) -> None:
    rates = [selection_rates(draws, size) for size in (100, 2000)]
    rates += [importance_rates(draws // 2, random) for random in (None, 60, 20)]
    print_table(["search", "rate"], itertools.chain(*rates))
