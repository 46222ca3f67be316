"""How often a score's interval holds the population's score."""

from functools import cache

import numpy as np

from benchmarks.calibration.cells import Rate, holds, print_table
from benchmarks.calibration.populations import classes, copied, fields, numbers, scored, tags, weighted
from sensitune import score_interval
from sensitune.core.predictions import Predictions, Truth
from sensitune.core.summary import Estimate
from sensitune.stats.inputs import Scoring
from sensitune.stats.scores import estimate, plain_score

SIZES = (50, 150, 400, 3000)
BOTH = ("accuracy", "f1_macro")
POPULATIONS = {
    "2 classes": (classes(2, 0.85), BOTH),
    "2 classes, 8 to 1": (classes(2, 0.9, skew=3), (*BOTH, "f1", "mcc", "balanced_accuracy")),
    "2 classes, 8 to 1, 98% right": (classes(2, 0.98, skew=3), BOTH),
    "5 classes, 98% right": (classes(5, 0.98), BOTH),
    "20 classes, long tail": (classes(20, 0.8, skew=1), (*BOTH, "f1_weighted", "precision_macro")),
    "77 classes": (classes(77, 0.89), (*BOTH, "mcc", "balanced_accuracy")),
    "77 classes, half right": (classes(77, 0.5), ("f1_macro",)),
    "77 classes, long tail": (classes(77, 0.8, skew=1), ("f1_macro",)),
    "5 classes, groups of 5": (classes(5, 0.85, skew=0.5, group_size=5), BOTH),
    "77 classes, groups of 5": (classes(77, 0.89, group_size=5), BOTH),
    "77 classes, 5 copies of each": (copied(classes(77, 0.85), 5), BOTH),
    "2 classes, weighted rows": (weighted(classes(2, 0.9, skew=1)), BOTH),
    "2 classes, probabilities": (scored(0.3, 1.5), ("roc_auc", "average_precision", "log_loss")),
    "multi-label, 20 labels": (tags(20), ("f1_micro", "f1_macro", "f1_samples")),
    "extraction, 6 fields": (fields(6, 0.85), ("f1_micro", "f1_macro", "accuracy")),
    "extraction, 98% right": (fields(6, 0.98), ("f1_micro",)),
    "regression": (numbers(30), ("r2", "mae", "rmse")),
    "regression, heavy tails": (numbers(5), ("r2", "mae", "rmse")),
    "regression, groups of 5": (numbers(8, group_size=5), ("r2", "mae")),
}


@cache
def true_score(population: str, metric: str) -> float:
    return plain_score(*POPULATIONS[population][0](np.random.default_rng(0), 500_000), Scoring(metric))


def interval(truth: Truth, said: Predictions, metric: str) -> Estimate:
    """By the public function, which takes no counts of spans."""
    if truth.task.has_spans:
        return estimate(truth, said, Scoring(metric))
    answers = said.values if said.scores is None else said.scores
    return score_interval(
        truth.values, answers, metric, groups=truth.units, sample_weight=truth.weights
    )._asdict()


def coverage(population: str, metric: str, size: int, draws: int) -> Rate:
    rng, truth = np.random.default_rng([1, size]), true_score(population, metric)
    draw = POPULATIONS[population][0]
    return Rate.of(holds(interval(*draw(rng, size), metric), truth) for _ in range(draws))


def report(draws: int) -> None:
    print_table(
        ["population", "metric", *(f"{size:,} documents" for size in SIZES)],
        (
            [population, f"`{metric}`", *(coverage(population, metric, size, draws) for size in SIZES)]
            for population, (_, metrics) in POPULATIONS.items()
            for metric in metrics
        ),
    )
