"""Defines what the bootstrap needs of a metric: its range, and its value in each resample."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.predictions import Predictions, Truth
from sensitune.core.types import Array
from sensitune.stats.resamples import ResampleCounts


@dataclass(frozen=True)
class MetricScale:
    """Describes a metric's range.

    A share, such as F1, has two finite ends, a loss only a finite best, and a metric of unknown kind neither.
    """

    best: float
    worst: float

    @property
    def sign(self) -> int:
        return 1 if self.best > self.worst else -1

    @property
    def is_share(self) -> bool:
        return math.isfinite(self.worst)

    @property
    def is_loss(self) -> bool:
        return math.isfinite(self.best) and not self.is_share

    @property
    def span(self) -> float:
        return abs(self.best - self.worst)

    def small_difference(self, score: float) -> float:
        """Return 0.01 where a perfect score is 1, and otherwise 1% of the score."""
        return 0.01 if self.best == 1 else 0.01 * abs(score)

    def clip(self, values: Any) -> Any:
        return np.minimum(np.maximum(values, min(self.best, self.worst)), max(self.best, self.worst))

    def clip_change(self, score: float, changes: Any) -> Any:
        """Limit changes of a score to those that leave it in the range."""
        return np.clip(changes, min(self.best, self.worst) - score, max(self.best, self.worst) - score)

    def shortfall(self, values: Any) -> Any:
        """Return the distance from a perfect score; for a share, as a part of the whole range."""
        return np.maximum(self.sign * (self.best - values), 0) / (self.span if self.is_share else 1)

    def from_shortfall(self, shortfall: Any) -> Any:
        return self.clip(self.best - self.sign * shortfall * (self.span if self.is_share else 1))

    def link(self, values: Any, margin: Any) -> Any:
        """Map scores onto an unbounded line where higher is better.

        That is the log-odds of a share and the negative logarithm of a loss. `margin` keeps the ends finite.
        """
        if self.is_share:
            shortfall = np.minimum(self.shortfall(values), 1)
            return np.log((1 - shortfall + margin) / (shortfall + margin))
        return -np.log(self.shortfall(values) + margin) if self.is_loss else self.sign * values

    def inverse_link(self, line: Any, margin: Any) -> Any:
        """Map the line of `link` back to scores."""
        if not math.isfinite(self.best):
            return self.sign * line
        if self.is_share:
            return self.from_shortfall((1 + 2 * margin) * (1 - np.tanh(line / 2)) / 2 - margin)
        return self.from_shortfall(np.exp(np.minimum(-line, 700)) - margin)


_POSITIVE_NAMES = ("1", "1.0", "+1", "true", "yes", "y", "positive", "pos")

SHARE = MetricScale(1.0, 0.0)
LOSS = MetricScale(0.0, math.inf)
NEGATED_LOSS = MetricScale(0.0, -math.inf)


@dataclass(frozen=True, kw_only=True)
class Metric(ABC):
    """Computes a score for a whole block of resamples at once."""

    name: str
    scale: MetricScale = SHARE
    needs: Literal["values", "scores", "probabilities"] = "values"
    # What scikit-learn reports where the formula divides by zero.
    undefined: float = np.nan

    @property
    def greater_is_better(self) -> bool:
        return self.scale.sign > 0

    @property
    def subject(self) -> int | None:
        """Return the position of the positive label, if the bound metric depends on which that is."""
        return None

    def bind(self, truth: Truth, positive: Any) -> Self:
        """Return the metric for this label list. Raise `InputError` if it does not suit the list."""
        return self

    @abstractmethod
    def values(self, truth: Truth, predictions: Predictions, counts: ResampleCounts) -> Array:
        """Return one value per resample, NaN where it is undefined."""

    def max_size(self, truth: Truth, predictions: Predictions, counts: ResampleCounts) -> float:
        """Return the upper limit on a share's effective sample size, given weights that average 1."""
        return float(divide(len(truth) ** 2, (counts.weights**2).sum(), 0.0))

    def centre(self, truth: Truth, predictions: Predictions, counts: ResampleCounts) -> float | None:
        """Return a bias-corrected score, if the metric knows its bias better than resamples show it."""
        return None

    def errors(self, truth: Truth, predictions: Predictions, counts: ResampleCounts) -> Array | None:
        """Return the standard error of a loss's logarithm in each resample."""
        return None

    def can_score(self, predictions: Predictions) -> bool:
        if self.needs == "values":
            return True
        return predictions.scores is not None and (self.needs == "scores" or predictions.probabilities)


def divide(numerator: Any, denominator: Any, otherwise: float = np.nan) -> Array:
    result = np.full(np.broadcast(numerator, denominator).shape, otherwise)
    return np.divide(numerator, denominator, out=result, where=denominator > 0)


def defined_mean(table: Array) -> Array:
    """Return the mean of each column's numbers; NaN, without a warning, where it has none."""
    return divide(np.nansum(table, axis=0), np.isfinite(table).sum(axis=0))


def likely_positive(truth: Truth) -> Any:
    """Return the one of two classes that its name shows to be positive, or else the rarer."""
    for label in truth.labels:
        if str(label).casefold() in _POSITIVE_NAMES:
            return label
    first, second = truth.task.label_counts(truth.values, 2)
    return truth.labels[int(second <= first)]


def positive_code(truth: Truth, positive: Any) -> int:
    """Return the position of the label that a two-class metric is about."""
    if positive is None:
        return len(truth.labels) - 1
    # A label given on the command line is text, whatever its type in the file.
    for labels, wanted in ((truth.labels, positive), (tuple(map(str, truth.labels)), str(positive))):
        if wanted in labels:
            return labels.index(wanted)
    shown = ", ".join(map(repr, truth.labels[:20]))
    raise InputError(f"The positive label {positive!r} is not in the data. Choose one of: {shown}.")


def score_columns(truth: Truth, predictions: Predictions) -> Array:
    """Return a column of scores for each label, including those that only the test set has."""
    scores = np.asarray(predictions.scores).reshape(len(truth), -1)
    if scores.shape[1] == 1 and truth.task.single_label and len(truth.labels) > 1:
        scores = scores.astype(np.float64)
        scores = np.hstack([1 - scores if predictions.probabilities else -scores, scores])
    if missing := len(truth.labels) - scores.shape[1]:
        lowest = 0 if predictions.probabilities else scores.min()
        scores = np.pad(scores, ((0, 0), (0, missing)), constant_values=lowest)
    return scores
