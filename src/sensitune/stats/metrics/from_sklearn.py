"""Converts scikit-learn's metric functions and scorers to metrics of stored predictions."""

import re
from dataclasses import dataclass
from functools import partial
from typing import Any

from sensitune.core.errors import InputError
from sensitune.core.task import TaskCoding
from sensitune.stats.metrics import named_metrics

# Options, as a scorer prints them, that our metrics of the same name have too.
_OUR_OPTIONS = {"pos_label=None", "zero_division=0", "zero_division=0.0", "average=binary"}
_READS_VALUES = "response_method='predict'"


def as_metric(metric: Any, task: TaskCoding) -> Any:
    """Return the built-in name for a scikit-learn metric if there is one, which is far quicker.

    Any other scorer becomes a function of true and predicted values, and anything else stays as it is.
    """
    function = metric.func if isinstance(metric, partial) and not metric.args else metric
    if not str(getattr(function, "__module__", "")).startswith("sklearn.metrics"):
        return metric
    if hasattr(function, "__name__"):
        options = {f"{name}={value}" for name, value in getattr(metric, "keywords", {}).items()}
        name = _name(function.__name__, options)
        return name if name in named_metrics(task) else metric
    printed = re.fullmatch(r"make_scorer\(([^,]*), (.*)\)", repr(metric), re.DOTALL)
    if printed is None:
        return metric
    if scorer_name := _scorer_name(metric, printed[1], printed[2], task):
        return scorer_name
    if _READS_VALUES not in printed[2]:
        raise InputError(
            f"The scorer of {printed[1]} reads class scores, and a metric of your own is given predicted "
            "labels. Use roc_auc, average_precision or log_loss, or a scorer of predict."
        )
    return _ScorerMetric(metric, printed[1])


def _name(function: str, options: set[str]) -> str:
    """Build a metric's name from a function's name and options. An unknown option gives an unknown name."""
    endings = (option.removeprefix("average=") for option in sorted(options - _OUR_OPTIONS))
    return "_".join([function.removesuffix("_score"), *endings])


def _scorer_name(scorer: Any, function: str, arguments: str, task: TaskCoding) -> str | None:
    from sklearn import metrics

    if not any(held is getattr(metrics, function, scorer) for held in vars(scorer).values()):
        return None
    options = set(re.split(r", (?=\w+=)", arguments))
    asks = {option for option in options if option.startswith("response_method=")}
    name = _name(function, options - asks - {"greater_is_better=False"})
    ours = named_metrics(task).get(f"neg_{name}" if "greater_is_better=False" in options else name)
    reads_values = _READS_VALUES in options
    return ours.name if ours and ours.greater_is_better and reads_values == (ours.needs == "values") else None


@dataclass(frozen=True)
class _ScorerMetric:
    """Calls a scorer as a function of true and predicted values."""

    scorer: Any
    __name__: str
    greater_is_better = True

    def __call__(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> float:
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return self.scorer(_IdentityEstimator(), y_pred, y_true, **weights)


class _IdentityEstimator:
    """Returns its inputs as its predictions, so that a scorer can score stored ones."""

    def __sklearn_tags__(self) -> Any:
        from sklearn.base import BaseEstimator

        return BaseEstimator().__sklearn_tags__()

    def predict(self, predictions: Any) -> Any:
        return predictions
