"""The metric whose intervals `sensitivity_` gives, from a search's `scoring`."""

from contextlib import suppress
from typing import Any

from sensitune.core.predictions import Truth
from sensitune.core.summary import Finding
from sensitune.core.task import TaskCoding
from sensitune.sklearn_search.scoring import is_metric_scorer
from sensitune.stats.metrics import Metric, named_metrics
from sensitune.stats.metrics.from_sklearn import as_metric


def metric_for(scoring: Any, scorer: Any, truth: Truth) -> tuple[dict[str, Any], list[Finding]]:
    """The settings that give the metric, and a finding if it is not the search's own."""
    usual = "accuracy" if truth.task.has_labels else "r2"
    if scoring is None:
        return {"metric": usual}, []
    if is_metric_scorer(scorer):
        with suppress(TypeError, ValueError):
            return _settings(scoring, scorer, truth), []
    finding: Finding = {
        "code": "another_metric",
        "severity": "warning",
        "message": f"The scorer does not work on stored predictions, so these figures are {usual}.",
        "remedy": "Give scoring as a metric's name, or as make_scorer(metric).",
    }
    return {"metric": usual}, [finding]


def scorer_name(metric: Metric, task: TaskCoding) -> str:
    """A scorer that asks the estimator for what `metric` reads."""
    if metric.needs != "values":
        return metric.name
    return "accuracy" if task.has_labels else "neg_mean_squared_error"


def _settings(scoring: Any, scorer: Any, truth: Truth) -> dict[str, Any]:
    is_named = isinstance(scoring, str) and scoring in named_metrics(truth.task)
    metric = scoring if is_named else as_metric(scorer, truth.task)
    if callable(metric):
        gold = truth.task.as_typed(truth.values, truth.labels)
        # Raises if the scorer cannot take these labels or weights.
        metric(gold, gold, truth.weights)
    # scikit-learn's positive label for these is 1, and ours is the last.
    about_one = metric in ("f1", "precision", "recall", "jaccard", "average_precision")
    ones = (label for label in truth.labels if about_one and label == 1 and len(truth.labels) == 2)
    return {"metric": metric, "positive": next(ones, None)}
