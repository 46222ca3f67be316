"""What the bootstrap asks of a metric."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.predictions import Predictions, Truth
from sensitune.core.types import Array
from sensitune.stats.resamples import Counts
from sensitune.stats.scale import SHARE, Scale


@dataclass(frozen=True, kw_only=True)
class Metric(ABC):
    name: str
    scale: Scale = SHARE
    needs: Literal["values", "scores", "probabilities"] = "values"
    # What scikit-learn reports where the formula divides by zero.
    undefined: float = np.nan

    @property
    def greater_is_better(self) -> bool:
        return self.scale.sign > 0

    def bind(self, truth: Truth, positive: Any) -> Self:
        """The metric for this label list. Raises `InputError` if it does not suit the list."""
        return self

    @abstractmethod
    def values(self, truth: Truth, predictions: Predictions, counts: Counts) -> Array:
        """One value per resample, NaN where it is undefined."""

    def trials(self, truth: Truth, predictions: Predictions, counts: Counts) -> float:
        """The most coin tosses that a share can be as steady as, given counts that weigh 1 on average."""
        return float(divide(len(truth) ** 2, (counts.weights**2).sum(), 0.0))

    def centre(self, truth: Truth, predictions: Predictions, counts: Counts) -> float | None:
        """The population's value, from a metric that knows its own bias better than resamples show it."""
        return None

    def errors(self, truth: Truth, predictions: Predictions, counts: Counts) -> Array | None:
        """For a loss, the standard error of its logarithm in each resample."""
        return None

    def can_score(self, predictions: Predictions) -> bool:
        if self.needs == "values":
            return True
        return predictions.scores is not None and (self.needs == "scores" or predictions.probabilities)


def divide(numerator: Any, denominator: Any, otherwise: float = np.nan) -> Array:
    result = np.full(np.broadcast(numerator, denominator).shape, otherwise)
    return np.divide(numerator, denominator, out=result, where=denominator > 0)


def defined_mean(table: Array) -> Array:
    """The mean of each column's numbers; NaN, without a warning, where it has none."""
    return divide(np.nansum(table, axis=0), np.isfinite(table).sum(axis=0))


def positive_code(truth: Truth, positive: Any) -> int:
    """The position of the label that a two-class metric is about."""
    if positive is None:
        return len(truth.labels) - 1
    # A label given on the command line is text, whatever its type in the file.
    for labels, wanted in ((truth.labels, positive), (tuple(map(str, truth.labels)), str(positive))):
        if wanted in labels:
            return labels.index(wanted)
    shown = ", ".join(map(repr, truth.labels[:20]))
    raise InputError(f"The positive label {positive!r} is not in the data. Choose one of: {shown}.")


def score_columns(truth: Truth, predictions: Predictions) -> Array:
    """One column of scores for each label, those that only the test set has included."""
    scores = np.asarray(predictions.scores).reshape(len(truth), -1)
    if scores.shape[1] == 1 and truth.task.single_label and len(truth.labels) > 1:
        scores = scores.astype(np.float64)
        scores = np.hstack([1 - scores if predictions.probabilities else -scores, scores])
    if missing := len(truth.labels) - scores.shape[1]:
        lowest = 0 if predictions.probabilities else scores.min()
        scores = np.pad(scores, ((0, 0), (0, missing)), constant_values=lowest)
    return scores
