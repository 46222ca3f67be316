"""Scores single models, and compares them in pairs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sensitune.core.predictions import Predictions, Truth
from sensitune.core.summary import Estimate
from sensitune.stats.bootstrap import Bootstrap, plain_value
from sensitune.stats.inputs import Scoring
from sensitune.stats.intervals import difference_estimate, finite, score_estimate
from sensitune.stats.metrics import bound_metric, resolve_metric
from sensitune.stats.resamples import ResampleCounts


def plain_score(truth: Truth, predictions: Predictions, scoring: Scoring) -> float | None:
    """Return the metric, or None if it is undefined or needs scores that the predictions lack."""
    return finite(plain_value(bound_metric(truth, scoring), truth, predictions, ResampleCounts.once(truth)))


def estimate(truth: Truth, predictions: Predictions, scoring: Scoring) -> Estimate:
    """Return the metric with its confidence interval."""
    bootstrap = Bootstrap(truth, scoring)
    return score_estimate(bootstrap, bootstrap.draws([predictions])[0])


def score_table(truth: Truth, predictions: Predictions, scoring: Scoring) -> dict[str, Estimate]:
    """Estimate the chosen metric, then the task's other usual ones."""
    metrics = {resolve_metric(scoring.metric, truth.task).name: scoring.metric}
    metrics |= {name: name for name in truth.task.usual_metrics if name not in metrics}
    return {
        name: estimate(truth, predictions, replace(scoring, metric=metric))
        for name, metric in metrics.items()
    }


def paired_differences(truth: Truth, models: Sequence[Predictions], scoring: Scoring) -> list[Estimate]:
    """Estimate each model's score less the first's, whose own difference is exactly zero."""
    bootstrap = Bootstrap(truth, scoring)
    draws = bootstrap.draws(models)
    return [difference_estimate(bootstrap, model, draws[0]) for model in draws]


def confusions(truth: Truth, predictions: Predictions, limit: int) -> list[tuple[int, int, list[int]]]:
    """Return the commonest mistakes as (gold label, predicted label, rows)."""
    rows, gold, predicted = truth.task.confusions(truth.values, predictions.values)
    labels = len(truth.labels)
    pairs = gold.astype(np.intp) * labels + predicted
    distinct, counts = np.unique(pairs, return_counts=True)
    commonest = distinct[np.argsort(-counts, kind="stable")[:limit]].tolist()
    return [(pair // labels, pair % labels, rows[pairs == pair].tolist()) for pair in commonest]
