"""Forecasts the score on more data with a power law on the link scale, fitted in every resample."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from sensitune.core.summary import Forecast
from sensitune.core.types import Array
from sensitune.stats.bootstrap import Bootstrap
from sensitune.stats.growth.points import NEARLY_FULL, CurvePoint, nearest
from sensitune.stats.intervals import critical_value, enclosing, resolution, score_estimate

EXPONENTS = np.linspace(-0.175, 1.975, 44)
# Most real curves have an exponent near this, and a few noisy sizes can hardly show their own.
USUAL_EXPONENT, USUAL_SPREAD = 0.28, 0.1
# Student's t with ten degrees of freedom, so that a curve which clearly bends otherwise is believed.
_LOG_PRIOR = -5.5 * np.log1p(((EXPONENTS - USUAL_EXPONENT) / USUAL_SPREAD) ** 2 / 10)
# Forecasts have been checked against real data up to this multiple of the training set.
MAX_FACTOR = 4
# They need a score from at most this share of it.
MAX_SMALLEST_SHARE = 0.6
# The standard error of the law itself, as a share of the rise.
LAW_ERROR = 0.15


@dataclass(frozen=True)
class PowerLaw:
    """Models the linked score as `level + slope * (1 - share^-exponent) / exponent`.

    It holds the best slope and the posterior probability for each exponent and each column of scores.
    """

    slopes: Array
    posterior: Array

    @classmethod
    def fit(cls, shares: Array, lines: Array) -> Self:
        """Fit slopes of 0 or more. `lines` has a row per share: the plain score, then the resamples'."""
        weights = shares / shares.sum()
        shapes = _shapes(shares)
        shapes -= (shapes * weights).sum(axis=1, keepdims=True)
        spreads = (shapes**2 * weights).sum(axis=1, keepdims=True)
        lines = lines - np.einsum("p,pr->r", weights, lines)
        covariances = np.einsum("ep,pr->er", shapes * weights, lines)
        slopes = np.maximum(covariances, 0) / spreads
        # How far resampling alone moves the scores off the usual law sets the likelihood's noise.
        usual, moves = _LOG_PRIOR.argmax(), lines[:, 1:] - lines[:, :1]
        moves -= np.outer(shapes[usual], covariances[usual, 1:] - covariances[usual, 0]) / spreads[usual]
        explained = slopes * covariances
        noise = (weights * (moves**2).mean(axis=1)).sum() + 1e-9 * explained[:, 0].max() + 1e-300
        posterior = np.exp(_LOG_PRIOR[:, None] + (explained - explained.max(axis=0)) / noise)
        return cls(slopes, posterior / posterior.sum(axis=0))

    def rise(self, factor: float) -> tuple[Array, float]:
        """Return each column's rise at `factor` times the data, and the first's variance over exponents."""
        rises = self.slopes * _shapes(np.array([factor]))
        expected = (self.posterior * rises).sum(axis=0)
        return expected, float((self.posterior[:, 0] * (rises[:, 0] - expected[0]) ** 2).sum())


def _shapes(shares: Array) -> Array:
    return (1 - shares ** -EXPONENTS[:, None]) / EXPONENTS[:, None]


class Forecaster:
    """Forecasts from scored points at two or more sizes, the full set first."""

    def __init__(self, bootstrap: Bootstrap, points: Sequence[CurvePoint]) -> None:
        self._bootstrap, self._full, scale = bootstrap, points[0], bootstrap.scale
        now = score_estimate(bootstrap, self._full.mean)
        self._ends = np.array([now["low"], now["high"]], dtype=np.float64)[:: scale.sign]
        # Scores vary with the training set, and few experiments understate by how much.
        fit_variance = _training_variance(points) * (1 + 1 / len(points[-1].scored))
        self._fit_variance = fit_variance + (resolution(bootstrap, self._full.mean) / 2) ** 2
        scores = np.array([point.mean.recentred for point in points])
        self._margin = 0.5 / len(bootstrap.truth)
        if scale.is_loss:
            self._margin = 1e-3 * float(scale.shortfall(scores[0, 0])) + 1e-100
        lines = scale.link(scores, self._margin)
        self._line, self._law = lines[0], PowerLaw.fit(np.array([point.share for point in points]), lines)

    def at(self, factor: float) -> Forecast:
        """Forecast the score at `factor` times the data. `gain` is negative when a loss falls."""
        scale, margin, now = self._bootstrap.scale, self._margin, self._full.mean.value
        z, line = critical_value(self._bootstrap), self._line
        rises, law_variance = self._law.rise(factor)
        law_variance += (LAW_ERROR * rises[0]) ** 2
        # A small addition leaves the training set much as it is.
        fit_variance = min(math.log2(factor), 1) * self._fit_variance
        gains = scale.inverse_link(line + rises, margin) - scale.inverse_link(line, margin)
        score = float(scale.clip(now + gains[0]))

        # Today's interval rises along the line, and widens there, so it narrows as it nears perfection.
        added = max((line + rises)[1:].var() - line[1:].var(), 0) + law_variance
        added += (line[0] - scale.link(scale.clip(now - scale.sign * math.sqrt(fit_variance)), margin)) ** 2
        reaches = np.sqrt((scale.link(self._ends, margin) - line[0]) ** 2 + z * z * added)
        ends = scale.inverse_link(line[0] + rises[0] + [-1, 1] * reaches, margin)

        law_error = np.ptp(
            scale.inverse_link(line[0] + rises[0] + np.array([-0.5, 0.5]) * math.sqrt(law_variance), margin)
        )
        reach = z * math.sqrt(gains[1:].var() + fit_variance + law_error**2)
        room = np.sort([scale.best, scale.worst] - self._ends)
        return {
            "factor": factor,
            "size": round(factor * self._full.size),
            "score": enclosing(score, *ends),
            "gain": enclosing(score - now, *np.clip([score - now - reach, score - now + reach], *room)),
        }


def _training_variance(points: Sequence[CurvePoint]) -> float:
    """Estimate the score's variance between training sets of the full size.

    Subsets of one set vary less, by the factor 1 - share. Where experiments are too few to show it, the
    documents on which the half-size models and the full one disagree tell the same.
    """
    full, half = points[0], nearest(points, 0.5)
    rungs = [point for point in points if 0.4 < point.share < NEARLY_FULL] or [half]
    estimates = []
    for rung in rungs:
        disagreement = np.mean([(draws.samples - full.mean.samples).var() for draws in rung.scored.values()])
        variance = (disagreement + rung.variance * (len(rung.scored) - 1)) / len(rung.scored)
        estimates.append(variance * min(rung.share / (1 - rung.share), 4))
    return max(float(np.mean(estimates)), full.variance)
