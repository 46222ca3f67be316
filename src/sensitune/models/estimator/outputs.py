"""Turns what an estimator's methods return into `Predictions`, which are laid out by the run's labels."""

import sys
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse

from sensitune.core.predictions import Predictions
from sensitune.core.task import TaskCoding
from sensitune.core.types import Array
from sensitune.models.estimator.pipelines import inner_estimators

_LOWEST = float(np.finfo(np.float32).min)
_LIBRARIES = ("sklearn.", "lightgbm.", "xgboost.")
# Classes whose `predict` is the likeliest class of `predict_proba`, which need not go over the rows twice.
_PREDICT_THE_LIKELIEST = (
    "DecisionTreeClassifier",
    "ExtraTreesClassifier",
    "HistGradientBoostingClassifier",
    "KNeighborsClassifier",
    "LGBMClassifier",
    "LogisticRegression",
    "RandomForestClassifier",
    "XGBClassifier",
)
# Returns the output of a fitted estimator's method, by its name; None if there is no such method.
Responses = Callable[[str], Any]


@dataclass(frozen=True)
class TargetCodec:
    """Translates between a run's coded targets and an estimator's own `y`."""

    task: TaskCoding
    # What the estimator calls each of the run's labels.
    labels: tuple[Any, ...]
    # Whether the metric reads `decision_function` even of an estimator that gives probabilities.
    keep_margins: bool = False

    def suited_to(self, estimator: Any, coded: Array) -> TargetCodec:
        """Return the codec for a fit on these targets. XGBoost takes only 0, 1, 2 and so on, with no gap."""
        if not self.task.single_label or "xgboost" not in sys.modules:
            return self
        kinds = (kind for part in (estimator, *inner_estimators(estimator)) for kind in type(part).__mro__)
        if not any(kind.__module__.startswith("xgboost") for kind in kinds):
            return self
        absent = np.bincount(coded, minlength=len(self.labels)) == 0
        return replace(self, labels=tuple(np.argsort(np.argsort(absent, kind="stable")).tolist()))

    def targets(self, coded: Array) -> Array:
        """Return the `y` to fit on. It has labels as typed, so that `class_weight` can name them."""
        if self.task.single_label:
            return np.array(self.labels)[coded]
        return coded.astype(np.int64 if self.task.label_sets else np.float64)

    def predictions(self, estimator: Any, X: Any) -> Predictions:
        kind = type(estimator).__name__ if type(estimator).__module__.startswith(_LIBRARIES) else None
        likeliest = kind in _PREDICT_THE_LIKELIEST

        @cache
        def respond(method: str) -> Any:
            one_against_one = getattr(estimator, "decision_function_shape", None) == "ovo"
            if not hasattr(estimator, method) or (method == "decision_function" and one_against_one):
                return None
            # Other estimators get a copy, since a method may overwrite its input.
            return getattr(estimator, method)(X if likeliest else deepcopy(X))

        classes = getattr(estimator, "classes_", None)
        scores, probabilities = self.scores(respond, classes)
        margins = None
        if self.keep_margins and probabilities:
            margins = self.scores(respond, classes, ("decision_function",))[0]
        predicted = _predict(kind, classes, respond) if self.task.single_label else respond("predict")
        return Predictions(self.values(predicted), scores, probabilities, margins)

    def values(self, predicted: Any) -> Array:
        """Code the output of `predict`."""
        predicted = _dense(predicted)
        if self.task.label_sets:
            return _finite(predicted, "predict") > 0
        predicted = predicted.reshape(len(predicted))
        return self._positions(predicted) if self.task.has_labels else _finite(predicted, "predict")

    def scores(
        self,
        respond: Responses,
        classes: Any,
        methods: tuple[str, ...] = ("predict_proba", "decision_function"),
    ) -> tuple[Array | None, bool]:
        """Return a column of scores for each label, and whether they are probabilities."""
        for method in methods if self.task.has_labels else ():
            if (scores := respond(method)) is None:
                continue
            probabilities = method == "predict_proba"
            if self.task.label_sets:
                return _finite(_label_scores(scores, classes), method), probabilities
            if classes is not None:
                return self._columns(_finite(scores, method), classes, probabilities), probabilities
        return None, False

    def _positions(self, predicted: Array) -> Array:
        position = {label: place for place, label in enumerate(np.array(self.labels).tolist())}
        try:
            return np.fromiter(map(position.__getitem__, predicted.tolist()), np.int32, len(predicted))
        except KeyError as error:
            raise ValueError(f"predict gave {error.args[0]!r}, which is not one of the labels") from None

    def _columns(self, scores: Array, classes: Any, probabilities: bool) -> Array | None:
        places = self._positions(np.asarray(classes))
        scores = scores.reshape(len(scores), -1)
        if scores.shape[1] == 1 and len(places) == 2:
            scores = np.hstack([1 - scores if probabilities else -scores, scores])
        if scores.shape[1] != len(places):
            return None
        columns = np.full((len(scores), len(self.labels)), 0.0 if probabilities else _LOWEST)
        columns[:, places] = scores
        if len(self.labels) != 2 or probabilities:
            return columns
        return columns[:, 1:] / 2 - columns[:, :1] / 2


def _predict(kind: str | None, classes: Any, respond: Responses) -> Any:
    """Return the labels that `predict` gives, from the scores where a library's class allows it."""
    if kind in _PREDICT_THE_LIKELIEST and np.shape(respond("predict_proba"))[1:] == (len(classes),):
        return classes[np.argmax(respond("predict_proba"), axis=1)]
    if kind == "SVC" and len(classes) == 2 and respond("decision_function") is not None:
        return classes[(respond("decision_function") >= 0).astype(np.intp)]
    return respond("predict")


def _label_scores(scores: Any, classes: Any) -> Any:
    if not isinstance(scores, list):
        return scores
    # One matrix for each label, with one column if its training rows were all alike.
    return np.column_stack(
        [part @ (np.asarray(seen) == 1) for part, seen in zip(scores, classes, strict=True)]
    )


def _dense(values: Any) -> Array:
    return values.toarray() if sparse.issparse(values) else np.asarray(values)


def _finite(values: Any, source: str) -> Array:
    values = _dense(values).astype(np.float64)
    if not np.isfinite(values).all():
        raise ValueError(f"{source} gave NaN or infinity")
    return values
