"""Scores single models, and compares them in pairs."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sensitune.core.predictions import Predictions, Truth
from sensitune.core.summary import Estimate
from sensitune.core.types import Array, Rows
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
    """Return the mistakes as (gold label, predicted label, rows), commonest first.

    A pair is kept if it is among the `limit` commonest of its gold label, or of its predicted label.
    """
    pairs = _grouped(*truth.task.confusions(truth.values, predictions.values))
    as_gold: Counter[int] = Counter()
    as_predicted: Counter[int] = Counter()
    kept = []
    for (gold, predicted), rows in sorted(pairs.items(), key=lambda pair: (-len(pair[1]), pair[0])):
        if min(as_gold[gold], as_predicted[predicted]) < limit:
            kept.append((gold, predicted, rows))
        as_gold[gold] += 1
        as_predicted[predicted] += 1
    return kept


def unpaired_mistakes(truth: Truth, predictions: Predictions) -> dict[tuple[int, int], list[int]]:
    """Return the rows of the mistakes that are in no confusion, by label and by whether it was missed."""
    rows, labels, missed = truth.task.mistakes(truth.values, predictions.values)
    unpaired = ~np.isin(rows, truth.task.confusions(truth.values, predictions.values)[0])
    return _grouped(rows[unpaired], labels[unpaired], missed[unpaired])


def _grouped(rows: Rows, first: Array, second: Array) -> dict[tuple[int, int], list[int]]:
    groups = defaultdict(list)
    for row, one, other in zip(rows.tolist(), first.tolist(), second.tolist(), strict=True):
        groups[one, other].append(row)
    return dict(groups)
