"""Describes a metric function or a scikit-learn scorer: what it reads of a model, and how it is called."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Literal

from sensitune.core.types import Params

_PROBABILITIES, _SCORES = ("predict_proba",), ("predict_proba", "decision_function")
# A bare function shows what it reads by the name of its second parameter, as scikit-learn's all do.
_METHODS_BY_PARAMETER = {
    "y_prob": _PROBABILITIES,
    "y_proba": _PROBABILITIES,
    "y_pred_proba": _PROBABILITIES,
    "y_score": _SCORES,
    "y_scores": _SCORES,
    "pred_decision": ("decision_function",),
}
# Before scikit-learn 1.9 these call their probabilities `y_pred`.
_LOG_LOSSES = ("log_loss", "d2_log_loss_score")


@dataclass(frozen=True)
class Scorer:
    """Is called with the true values and a model's output, where scikit-learn's scorers take the model."""

    function: Callable[..., float]
    name: str
    # The estimator's methods whose output it reads, in order of preference.
    methods: tuple[str, ...]
    keywords: Params = field(default_factory=dict)
    # What makes higher better. None for a bare function, whose direction is unknown.
    sign: int | None = None

    @classmethod
    def of(cls, metric: Any) -> Scorer:
        if isinstance(metric, Scorer):
            return metric
        if hasattr(metric, "_score_func"):
            # scikit-learn has no public way to read what `make_scorer` was given.
            inner, methods = cls.of(metric._score_func), metric._response_method
            methods = (methods,) if isinstance(methods, str) else tuple(methods)
            return cls(inner.function, inner.name, methods, inner.keywords | metric._kwargs, metric._sign)
        keywords = {}
        if isinstance(metric, partial) and not metric.args and not vars(metric):
            metric, keywords = metric.func, metric.keywords
        name = getattr(getattr(metric, "func", metric), "__name__", type(metric).__name__)
        second = [*inspect.signature(metric).parameters, "", ""][1]
        methods = _PROBABILITIES if name in _LOG_LOSSES else _METHODS_BY_PARAMETER.get(second, ("predict",))
        return cls(metric, name, methods, keywords)

    def __call__(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> float:
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return (self.sign or 1) * self.function(y_true, y_pred, **self.keywords | weights)

    @cached_property
    def parameters(self) -> Mapping[str, inspect.Parameter]:
        return dict(inspect.signature(self.function).parameters)

    @property
    def needs(self) -> Literal["values", "scores", "probabilities"]:
        if self.methods[0] == "predict":
            return "values"
        return "scores" if "decision_function" in self.methods else "probabilities"

    @property
    def default_pos_label(self) -> Any:
        return getattr(self.parameters.get("pos_label"), "default", None)

    @property
    def is_sklearns(self) -> bool:
        return str(getattr(self.function, "__module__", "")).startswith("sklearn.metrics")
