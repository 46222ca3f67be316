"""Makes some of a corpus's labels wrong, and counts how many `review` finds and claims.

Classes are moved to similar ones, and a number is replaced by another row's. A row of several labels or spans
loses one, which half the time is replaced by a wrong one. cleanlab ranks classes by the run's own out-of-fold
scores, as probabilities at the temperature that fits them best.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from cleanlab.rank import get_label_quality_scores
from scipy.optimize import minimize_scalar
from scipy.special import softmax

import sensitune
from benchmarks.labelling_corpora import learner_of, run_on, study_of
from benchmarks.processes import print_header, print_row
from sensitune.data.corpus import Corpus
from sensitune.models.features.blocks import Features
from sensitune.storage.snapshot import Snapshot
from sensitune.study.study import Study

CASES = [
    "banking77:embeddings",
    "banking77:linear",
    "bbc_news:linear",
    "sms_spam:linear",
    "waimai:linear",
    "tweet_irony:linear",
    "adult:boosting",
    "bank_marketing:boosting",
    "goemotions:linear",
    "california_housing:boosting",
    "abalone:linear",
    "wine_quality:boosting",
    "restaurants8k:linear",
    "wnut17:linear",
]


def nearest_classes(study: Study, cache: Path, most: int) -> np.ndarray:
    """Return each class's nearest others, by the cosine of their mean vectors or features."""
    train, targets = study.data.train, study.data.train_gold.truth.values
    vectors = learner_of(study, cache).vectors(np.arange(len(train)))
    if vectors is None:
        rows, (features, parsed) = np.arange(len(train)), Features.start(train.inputs, train.layout)
        vectors = features.encode(parsed, rows, features.learn(parsed, rows, None)).tocsr()
    means = np.array([vectors[targets == code].mean(axis=0) for code in range(targets.max() + 1)])
    means /= np.linalg.norm(means, axis=1, keepdims=True)
    return np.argsort(3 * np.eye(len(means)) - means @ means.T)[:, : min(most, len(means) - 1)]


def cleanlab_rankings(run: Snapshot) -> list[np.ndarray]:
    folds, final = run.out_of_fold, run.chosen["final"]
    predictions, given = folds.joined(run.trial(run.chosen, final["trial"])), folds.truth.values
    scores = predictions.scores.astype(float)
    if scores.shape[1] == 1:
        scores = np.hstack([1 - scores if predictions.probabilities else -scores, scores])
    scores = np.log(scores + 1e-12) if predictions.probabilities else scores.clip(-10)

    def loss(slope: float) -> float:
        return -np.log(softmax(slope * scores, axis=1)[np.arange(len(given)), given] + 1e-12).mean()

    chances = softmax(minimize_scalar(loss, bounds=(0.01, 30)).x * scores, axis=1)
    qualities = (
        get_label_quality_scores(given, chances, method=m) for m in ("self_confidence", "normalized_margin")
    )
    return [run.data.train_rows[folds.rows[np.argsort(quality)]] for quality in qualities]


def with_mistakes(
    study: Study, nearest: np.ndarray | None, rate: float, seed: int
) -> tuple[Corpus, np.ndarray]:
    """Return the training set with wrong labels, and the rows that they are in."""
    random, train, labels = np.random.default_rng([seed, 1]), study.data.train, study.data.train_labels
    targets = train.targets.copy()
    rows = random.choice(len(train), round(rate * len(train)), replace=False)
    if nearest is not None:
        codes = study.data.train_gold.truth.values[rows]
        moved = nearest[codes, random.integers(nearest.shape[1], size=len(rows))]
        targets[rows] = np.array(labels, targets.dtype)[moved]
    else:
        for row, other in zip(rows, random.choice(train.targets, len(rows)), strict=True):
            if not study.data.task.has_labels:
                targets[row] = other
            elif own := list(targets[row]):
                lost = own.pop(random.integers(len(own)))
                if study.data.task.has_spans:
                    other = [lost._replace(label=str(random.choice(sorted({*labels} - {lost.label}))))]
                changed = dict.fromkeys([*own, *other[: random.integers(2)]])
                if set(changed) != set(targets[row]):
                    targets[row] = tuple(changed)
    return replace(train, targets=targets), np.flatnonzero(targets != train.targets)


def one_draw(study: Study, noisy: Corpus, wrong: np.ndarray, cache: Path) -> np.ndarray:
    """Return the list's share of wrong labels and cleanlab's two, its mean chance, and the totals."""
    count = max(len(wrong), 1)
    with tempfile.TemporaryDirectory() as folder:
        result = run_on(study, noisy, cache, Path(folder) / "run")
        found = sensitune.review(result, count=count, jobs=1)
        peers = cleanlab_rankings(result.snapshot()) if study.data.task.single_label else []
    shares = [np.isin(ranking[:count], wrong).mean() for ranking in [found.rows, *peers]]
    totals = np.array([len(wrong), found.wrong, *found.wrong_interval]) / len(noisy)
    return np.array([*shares, *[np.nan] * (2 - len(peers)), np.mean(found.columns["chance_wrong"]), *totals])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, metavar="CORPUS:FAMILY")
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--rows", type=int, default=4_000)
    parser.add_argument("--rates", type=float, nargs="+", default=[0.08, 0])
    parser.add_argument("--nearest", type=int, default=3, help="How many classes a label may move to.")
    parser.add_argument("--cache", type=Path, help="A folder that keeps the encoder's vectors.")
    options = parser.parse_args()
    print_header(
        "corpus",
        "family",
        "review",
        "cleanlab",
        "its margin",
        "mean chance",
        "made wrong",
        "estimate",
        "interval",
    )
    with tempfile.TemporaryDirectory() as scratch:
        for case in options.cases:
            name, family = case.split(":")
            study, cache = study_of(name, family, options.rows), (options.cache or Path(scratch)) / name
            nearest = nearest_classes(study, cache, options.nearest) if study.data.task.single_label else None
            for rate in options.rates:
                seeds = range(options.draws if rate else 1)
                draws = [one_draw(study, *with_mistakes(study, nearest, rate, seed), cache) for seed in seeds]
                *shares, made, estimate, low, high = np.mean(draws, axis=0)
                cells = ["" if np.isnan(share) or not rate else f"{share:.3f}" for share in shares]
                print_row(name, family, *cells, f"{made:.1%}", f"{estimate:.1%}", f"{low:.1%} to {high:.1%}")


if __name__ == "__main__":
    main()
