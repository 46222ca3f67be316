"""Adaptive searches whose candidates' true accuracies are set by construction."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np
from scipy.spatial.distance import cdist

from benchmarks.calibration.cells import Rate, holds, print_table
from benchmarks.calibration.searches import AT_LEAST_93, AT_MOST_5, nearly_flat, sloped
from benchmarks.racing import GivenSpace, adaptive_search
from sensitune.core.predictions import Predictions
from sensitune.core.summary import SearchSummary
from sensitune.data.arrays import corpus_from_arrays
from sensitune.stats.inputs import Scoring
from sensitune.stats.search import summarise_search
from sensitune.tasks.data_split import DataSplit
from sensitune.tasks.evaluation import OutOfFold

FITS, OWN_LUCK = 100, 0.15
SPACE = GivenSpace(dict.fromkeys("abc", "uniform(0, 1)"))


def guessing(a: float, b: float, c: float) -> float:
    """Stands for models that are really trained, on random labels."""
    return 0.5


def search(seed: list[int], accuracy: Callable[..., float], size: int) -> SearchSummary:
    """Candidates share the luck of most rows, as real ones do."""
    rng = np.random.default_rng(seed)
    gold, shared, points = rng.integers(2, size=size), rng.random(size), rng.normal(size=(size, 3))
    folds = np.array_split(np.arange(size), 5)
    data = DataSplit(corpus_from_arrays(points, gold), None)
    out_of_fold, scoring = OutOfFold(data.train_gold, folds), Scoring("accuracy")

    def predict(params: dict, fold: int) -> Predictions:
        rows = folds[fold]
        if accuracy is guessing:
            # A weighted vote of the other folds' rows. Each param sets how much one column counts.
            scaled = points * 10 ** (2 * np.array(list(params.values())) - 1)
            nearness = np.exp(-cdist(scaled[rows], np.delete(scaled, rows, axis=0)))
            return Predictions((nearness @ (np.delete(gold, rows) - 0.5) > 0).astype(int))
        luck = np.where(rng.random(len(rows)) < OWN_LUCK, rng.random(len(rows)), shared[rows])
        return Predictions(np.where(luck < accuracy(**params), gold[rows], 1 - gold[rows]))

    trials, history = adaptive_search(SPACE, predict, out_of_fold, scoring, FITS, seed[-1])
    return summarise_search(out_of_fold.truth, list(map(out_of_fold.pool, trials)), scoring, None, history)


def rates(draws: int, kind: str, accuracy: Callable[..., float], size: int) -> Iterator[tuple[str, Rate]]:
    found = [search([size, draw], accuracy, size) for draw in range(draws)]
    title = f"{kind}, {size:,} rows"
    held = (holds(one["best"]["corrected"], accuracy(**one["best"]["params"])) for one in found)
    yield f"{title}: the corrected interval holds the winner's score", Rate.of(held)
    best = (max(one["candidates"], key=lambda row: accuracy(**row["params"])) for one in found)
    kept = (candidate["tied_with_best"] for candidate in best)
    yield f"{title}: the tied set holds the true best", Rate.of(kept, AT_LEAST_93)
    if accuracy is guessing:
        alarms = (bool(one["importance"]) for one in found)
        yield f"{title}: a setting is said to matter", Rate.of(alarms, AT_MOST_5)
    if accuracy is sloped:
        ordered = (list(one["importance"] or ()) == list("abc") for one in found)
        yield f"{title}: importance in the true order", Rate.of(ordered, (0.9, 1.0))


CASES = [
    ("random labels", guessing, 300),
    ("close candidates", nearly_flat, 500),
    ("different candidates", sloped, 2000),
]


def report(draws: int) -> None:
    print_table(["adaptive search", "rate"], itertools.chain(*(rates(draws, *case) for case in CASES)))
