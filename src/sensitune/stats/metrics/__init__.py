"""Lists the metrics of each task type, by scikit-learn's names."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from typing import get_args

from sensitune.core.errors import InputError
from sensitune.core.predictions import Truth
from sensitune.core.task import TaskCoding
from sensitune.stats.inputs import Scoring
from sensitune.stats.metrics.base import LOSS, NEGATED_LOSS, Metric, MetricScale
from sensitune.stats.metrics.custom import CustomMetric
from sensitune.stats.metrics.labels import (
    AveragedRatio,
    MatthewsCorrelation,
    PooledRatio,
    Ratio,
    SampleAverage,
)
from sensitune.stats.metrics.losses import R2, MeanLoss
from sensitune.stats.metrics.ranking import AreaUnderCurve


def resolve_metric(metric: str | Callable[..., float] | Metric, task: TaskCoding) -> Metric:
    """Return the metric for a name or a user's function."""
    if isinstance(metric, Metric):
        return metric
    if callable(metric) and not task.has_spans:
        return CustomMetric.of(metric, task)
    known = named_metrics(task)
    if not isinstance(metric, str) or metric not in known:
        name = getattr(metric, "__name__", metric)
        raise InputError(f'"{name}" is not a metric for {task}. Choose one of: {", ".join(sorted(known))}.')
    return known[metric]


def bound_metric(truth: Truth, scoring: Scoring) -> Metric:
    """Return the metric for these labels. Raise `InputError` if it does not suit them."""
    return resolve_metric(scoring.metric, truth.task).bind(truth, scoring.positive)


@cache
def named_metrics(task: TaskCoding) -> dict[str, Metric]:
    metrics = _label_metrics(task) if task.has_labels else _regression_metrics()
    return {metric.name: metric for metric in metrics}


def _label_metrics(task: TaskCoding) -> Iterator[Metric]:
    for ratio in get_args(Ratio.__value__):
        yield PooledRatio(name=f"{ratio}_micro", ratio=ratio)
        yield AveragedRatio(name=f"{ratio}_macro", ratio=ratio, average="macro")
        yield AveragedRatio(name=f"{ratio}_weighted", ratio=ratio, average="weighted")
        if task.label_sets:
            yield SampleAverage(name=f"{ratio}_samples", ratio=ratio)
        else:
            yield PooledRatio(name=ratio, ratio=ratio, binary=task.single_label)
    if task.has_spans:
        yield PooledRatio(name="accuracy", ratio="jaccard")
        return
    yield SampleAverage(name="accuracy")
    yield AreaUnderCurve(name="roc_auc", curve="roc")
    yield AreaUnderCurve(name="roc_auc_ovr", curve="roc")
    yield AreaUnderCurve(name="roc_auc_ovr_weighted", curve="roc", weighted=True)
    yield AreaUnderCurve(name="average_precision", curve="precision")
    if task.single_label:
        yield AveragedRatio(name="balanced_accuracy", ratio="recall", average="gold")
        yield from (
            MatthewsCorrelation(name=name, scale=MetricScale(1.0, -1.0))
            for name in ("matthews_corrcoef", "mcc")
        )
        yield from _forms(MeanLoss(name="log_loss", scale=LOSS, loss="log", needs="probabilities"))


def _regression_metrics() -> Iterator[Metric]:
    yield R2(name="r2", scale=MetricScale(1.0, -math.inf), loss="squared")
    yield from _forms(MeanLoss(name="mean_absolute_error", scale=LOSS, loss="absolute"), "mae")
    yield from _forms(MeanLoss(name="mean_squared_error", scale=LOSS, loss="squared"), "mse")
    yield from _forms(MeanLoss(name="root_mean_squared_error", scale=LOSS, loss="squared", root=True), "rmse")


def _forms(loss: MeanLoss, *short_names: str) -> list[Metric]:
    negated = replace(loss, name=f"neg_{loss.name}", scale=NEGATED_LOSS)
    return [loss, negated, *(replace(loss, name=name) for name in short_names)]
