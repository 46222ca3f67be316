"""Implements the mean losses and R², each a ratio of two sums."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from sensitune.core.predictions import Predictions, Truth
from sensitune.core.types import Array
from sensitune.stats.metrics.base import Metric, divide, score_columns
from sensitune.stats.resamples import ResampleCounts


@dataclass(frozen=True, kw_only=True)
class MeanLoss(Metric):
    """Computes the mean of the documents' losses, or its root."""

    loss: Literal["absolute", "squared", "log"]
    root: bool = False

    def values(self, truth: Truth, predictions: Predictions, counts: ResampleCounts) -> Array:
        mean = divide(counts.sums(self._parts(truth, predictions)[0])[0], counts.weight)
        return -self.scale.sign * (np.sqrt(mean) if self.root else mean)

    def errors(self, truth: Truth, predictions: Predictions, counts: ResampleCounts) -> Array:
        """Apply the delta method to each unit's two sums."""
        units = len(counts.times)
        upper, lower = (
            divide(sums, sums.sum(), 0.0)
            for part in self._parts(truth, predictions)
            for sums in [np.bincount(counts.units, part * counts.weights, units)]
        )
        each_unit = ResampleCounts(counts.times, np.arange(units), np.ones(units))
        a, b, aa, ab, bb = each_unit.sums(upper, lower, upper * upper, upper * lower, lower * lower)
        return np.sqrt(np.maximum(divide(aa, a * a) - 2 * divide(ab, a * b) + divide(bb, b * b), 0))

    def _parts(self, truth: Truth, predictions: Predictions) -> tuple[Array, Array]:
        if self.loss == "log":
            losses = _log_losses(truth, predictions)
        else:
            residuals = np.subtract(truth.values, predictions.values, dtype=np.float64)
            losses = np.abs(residuals) if self.loss == "absolute" else residuals * residuals
        return losses, np.ones(len(truth))


@dataclass(frozen=True, kw_only=True)
class R2(MeanLoss):
    """Computes one less the squared error as a share of the targets' variance."""

    def values(self, truth: Truth, predictions: Predictions, counts: ResampleCounts) -> Array:
        error = counts.sums(super()._parts(truth, predictions)[0])[0]
        first, second = counts.shared("moments", lambda: counts.sums(_centred(truth), _centred(truth) ** 2))
        spread = second - divide(first * first, counts.weight)
        # Equal targets leave rounding error, not zero.
        varied = spread > 1e-12 * second
        constant = np.where(error == 0, 1.0, 0.0) if np.ptp(truth.values) == 0 else np.nan
        return np.where(varied, 1 - divide(error, spread), np.where(np.isfinite(error), constant, np.nan))

    def _parts(self, truth: Truth, predictions: Predictions) -> tuple[Array, Array]:
        return super()._parts(truth, predictions)[0], _centred(truth) ** 2


def _centred(truth: Truth) -> Array:
    targets = truth.values.astype(np.float64)
    return targets - np.average(targets, weights=truth.weights)


def _log_losses(truth: Truth, predictions: Predictions) -> Array:
    given = np.asarray(predictions.scores)
    margin = np.finfo(given.dtype if given.dtype.kind == "f" else np.float64).eps
    probabilities = score_columns(truth, predictions)[np.arange(len(truth)), truth.values]
    return -np.log(np.clip(probabilities.astype(np.float64), margin, 1 - margin))
