"""Chooses the confidence from which answers need no check, and measures what comes of it."""

import math
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any, NamedTuple, Self

import numpy as np

from sensitune.core.predictions import Predictions, Truth
from sensitune.core.summary import Estimate, Threshold
from sensitune.core.types import Array, Rows
from sensitune.stats.growth.chosen import forecaster_for
from sensitune.stats.growth.forecast import MAX_SMALLEST_SHARE
from sensitune.stats.growth.points import MeasuredCurve
from sensitune.stats.inputs import Curve, Scoring
from sensitune.stats.intervals import enclosing
from sensitune.stats.metrics.base import Metric, divide
from sensitune.stats.resamples import ResampleCounts, SparseTerms

# A batch meets the goal nine times in ten at 1.28 standard errors. The rest is for taking the lowest.
_BATCH_MARGIN = 1.4
# The test set stands for a batch, within these multiples of the rows that choose the threshold.
_BATCH_SHARES = (0.125, 1.0)
# The forecast tries so many thresholds in each resample.
_FORECAST_BINS = 100


class Answers(NamedTuple):
    """Holds answers that may be accepted unchecked: classes, labels, values of fields, or whole documents."""

    # The position of each answer's document.
    owners: Rows
    labels: Array
    confidences: Array
    hits: Array

    @classmethod
    def of_documents(cls, confidences: Array, hits: Array) -> Self:
        return cls(np.arange(len(hits)), np.zeros(len(hits), np.intp), confidences, hits)

    def where(self, kept: Array) -> Self:
        return type(self)(*(column[kept] for column in self))


def safety_margin(choosing: int, batch: int) -> float:
    """Return how many standard errors cover the luck of the rows that choose, and that of a fresh batch."""
    return _BATCH_MARGIN * math.sqrt(1 + 1 / np.clip(batch / choosing, *_BATCH_SHARES))


def choose_threshold(answers: Answers, truth: Truth, precision: float, margin: float) -> float | None:
    """Return the lowest confidence from which the lower Wilson bound of the precision reaches the goal."""
    if not len(answers.hits):
        return None
    order = np.argsort(-answers.confidences, kind="stable")
    confidences, weights = answers.confidences[order], _weights(answers, truth)[order]
    totals = weights.cumsum()
    sizes = divide(totals**2, (weights**2).cumsum(), 0.0) / _design_effect(answers, answers.hits, truth)
    lows, _ = _wilson(divide((weights * answers.hits[order]).cumsum(), totals, 0.0), sizes, margin)
    # Equal confidences are accepted together.
    safe = np.flatnonzero((lows >= precision) & np.append(np.diff(confidences) < 0, True) & (confidences > 0))
    return float(confidences[safe[-1]]) if len(safe) else None


def confirm(answers: Answers, truth: Truth, threshold: float | None, level: float) -> Threshold:
    """Measure a threshold on rows that had no say in it."""
    kept = answers.confidences >= (math.inf if threshold is None else threshold)
    accepted = answers.where(kept)
    return {
        "threshold": threshold,
        "answers": len(kept),
        "accepted": int(kept.sum()),
        "share": enclosing(0.0, 0.0) if threshold is None else _proportion(answers, kept, truth, level),
        "precision": _proportion(accepted, accepted.hits, truth, level),
    }


def forecast_gains(
    truth: Truth, curve: Curve, precision: float, scoring: Scoring, factors: tuple[int, ...]
) -> list[tuple[int, Estimate]]:
    """Return the labels owned at each factor, and how much the accepted share should grow by then.

    Each of the curve's predictions holds its documents' confidences and hits, as two columns of `values`.
    """
    metric: Any = _AcceptedShare(name="accepted_share", precision=precision)
    measured = MeasuredCurve(truth, curve, replace(scoring, metric=metric))
    if min(point.share for point in measured.points) > MAX_SMALLEST_SHARE:
        return []
    # Shuffling the answers, which is the test for that, means nothing for this metric.
    measured.learned, measured.chance = True, math.nan
    forecasts = map(forecaster_for(measured, curve).at, factors)
    return [(forecast["size"], forecast["gain"]) for forecast in forecasts]


@dataclass(frozen=True, kw_only=True)
class _AcceptedShare(Metric):
    """The largest share of the most confident documents that has this precision."""

    precision: float

    def values(self, truth: Truth, predictions: Predictions, counts: ResampleCounts) -> Array:
        confidences, hits = predictions.values.T
        documents = np.arange(len(hits))
        bins = np.searchsorted(np.sort(-confidences), -confidences) * _FORECAST_BINS // len(hits)
        taken, right = (
            counts.total(SparseTerms(documents, bins, amounts, _FORECAST_BINS)).cumsum(axis=0)
            for amounts in (np.ones(len(hits)), hits)
        )
        return divide(np.where(right >= self.precision * taken, taken, 0).max(axis=0), taken[-1])


def _weights(answers: Answers, truth: Truth) -> Array:
    return np.ones(len(answers.owners)) if truth.weights is None else truth.weights[answers.owners]


def _design_effect(answers: Answers, flags: Array, truth: Truth) -> float:
    """Return how many times the variance grows because answers of one document or group go together."""
    errors = flags - flags.mean()
    units = answers.owners if truth.units is None else truth.units[answers.owners]
    by_unit = np.bincount(np.unique(units, return_inverse=True)[1], errors)
    return max(float(divide((by_unit**2).sum(), (errors**2).sum(), 1.0)), 1.0)


def _proportion(answers: Answers, flags: Array, truth: Truth, level: float) -> Estimate:
    weights = _weights(answers, truth)
    if not weights.any():
        return enclosing(math.nan)
    share = float(np.average(flags, weights=weights))
    size = weights.sum() ** 2 / (weights**2).sum() / _design_effect(answers, flags, truth)
    return enclosing(share, *np.clip(_wilson(share, size, NormalDist().inv_cdf((1 + level) / 2)), 0, 1))


def _wilson(share: Any, size: Any, z: float) -> tuple[Any, Any]:
    middle, reach = share * size + z * z / 2, z * np.sqrt(np.abs(share * (1 - share)) * size + z * z / 4)
    return (middle - reach) / (size + z * z), (middle + reach) / (size + z * z)
