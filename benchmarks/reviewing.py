"""Moves 8% of a corpus's labels to similar classes, and counts how many `review` and cleanlab find.

cleanlab gets the run's own out-of-fold scores, as probabilities at the temperature that fits them best.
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
]
NOISE, NEAREST = 0.08, 3


def nearest_classes(study: Study, vectors: np.ndarray | None) -> np.ndarray:
    """Return each class's nearest others, by the cosine of their mean vectors or features."""
    train, targets = study.data.train, study.data.train_gold.truth.values
    if vectors is None:
        rows, (features, parsed) = np.arange(len(train)), Features.start(train.inputs, train.layout)
        vectors = features.encode(parsed, rows, features.learn(parsed, rows, None))
    means = np.array([vectors[targets == code].mean(axis=0) for code in range(targets.max() + 1)])
    means /= np.linalg.norm(means, axis=1, keepdims=True)
    return np.argsort(3 * np.eye(len(means)) - means @ means.T)[:, : min(NEAREST, len(means) - 1)]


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


def one_draw(study: Study, nearest: np.ndarray, cache: Path, seed: int) -> list[float]:
    random, train = np.random.default_rng([seed, 1]), study.data.train
    codes, count = study.data.train_gold.truth.values.copy(), round(NOISE * len(train))
    wrong = random.choice(len(train), count, replace=False)
    codes[wrong] = nearest[codes[wrong], random.integers(nearest.shape[1], size=count)]
    noisy = replace(train, targets=np.array(study.data.train_labels, train.targets.dtype)[codes])
    with tempfile.TemporaryDirectory() as folder:
        result = run_on(study, noisy, cache, Path(folder) / "run")
        found = sensitune.review(result, count=count, jobs=1)
        rankings = [found.rows, *cleanlab_rankings(result.snapshot())]
    shares = [np.isin(ranking[:count], wrong).mean() for ranking in rankings]
    return [*shares, np.mean(found.columns["chance_wrong"]), found.wrong / len(train)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, metavar="CORPUS:FAMILY")
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--rows", type=int, default=4_000)
    parser.add_argument("--cache", type=Path, help="A folder that keeps the encoder's vectors.")
    options = parser.parse_args()
    print_header("corpus", "family", "review", "cleanlab", "its margin", "mean chance", "estimate", "unmoved")
    with tempfile.TemporaryDirectory() as scratch:
        for number, case in enumerate(options.cases):
            name, family = case.split(":")
            study, cache = study_of(name, family, options.rows), (options.cache or Path(scratch)) / name
            nearest = nearest_classes(
                study, learner_of(study, cache).vectors(np.arange(len(study.data.train)))
            )
            *shares, estimate = np.mean(
                [one_draw(study, nearest, cache, seed) for seed in range(options.draws)], axis=0
            )
            clean = run_on(study, study.data.train, cache, Path(scratch) / f"run-{number}")
            unmoved = sensitune.review(clean, count=1, jobs=1).wrong / len(study.data.train)
            print_row(
                name, family, *(f"{share:.3f}" for share in shares), f"{estimate:.1%}", f"{unmoved:.1%}"
            )


if __name__ == "__main__":
    main()
