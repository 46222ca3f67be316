"""Forecasts the score on more data with a power law on the link scale, fitted in every resample."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from sensitune.core.summary import Forecast
from sensitune.core.types import Array
from sensitune.stats.growth.points import NEARLY_FULL, CurvePoint, MeasuredCurve, nearest
from sensitune.stats.inputs import Capacity
from sensitune.stats.intervals import enclosing, normal_scores, resolution
from sensitune.stats.metrics.base import divide

EXPONENTS = np.linspace(-0.475, 1.975, 50)
# Forecasts have been checked against real data up to this multiple of the labels owned.
MAX_FACTOR = 4
# They need a score from at most this share of the full set.
MAX_SMALLEST_SHARE = 0.6
# The standard error of the law itself, as a share of the rise.
LAW_ERROR = 0.2
# How far a curve at a score of a half strays from any power law, as a share of its last doubling's rise.
MIDWAY_MISFIT = 0.4
# How far real slopes lie from the usual one, as a share of it.
SLOPE_SPREAD = 0.45
# The luck of a training set, as a multiple of `_training_variance`. A test set adds as much again as that
# variance, since the next model will be right and wrong on other documents of it.
TRAINING_LUCK = 0.6
# A smaller test set adds only what one of this size would. Its noise says nothing of what labels are worth.
FEWEST_TESTED = 500
# More labels surprise for the better more often than for the worse.
LUCK_SKEW = 0.12


class Prior(NamedTuple):
    """Says which exponents and slopes real curves have, since a few noisy sizes can hardly show their own."""

    exponent: float
    # How much lower it is for a share that stands at a half: early curves bend least.
    midway_drop: float
    spread: float
    # The usual slope, as a multiple of the square root of the lead over chance. None if there is no such.
    slope: float | None
    # How far the slope may have changed by four times the labels, times the root of the training size.
    wander: float

    def log_density(self, midway: float) -> Array:
        """Return Student's t with ten degrees of freedom, whose tails let a curve overrule it."""
        usual = self.exponent - self.midway_drop * midway
        return -5.5 * np.log1p(((EXPONENTS - usual) / self.spread) ** 2 / 10)


# `python -m benchmarks.forecast` fits and judges the first two. The third spans them.
PRIORS: dict[Capacity, Prior] = {
    "growing": Prior(0.47, 0.45, 0.1, 0.45, 1.75),
    "fixed": Prior(0.92, 0.45, 0.2, 0.1, 0),
    "unknown": Prior(0.55, 0.4, 0.25, None, 1.75),
}


@dataclass(frozen=True)
class PowerLaw:
    """Models the linked score as `level + slope * (1 - share^-exponent) / exponent`.

    It holds a slope and the posterior probability for each exponent and each column of `MeasuredCurve.lines`.
    """

    slopes: Array
    posterior: Array

    @classmethod
    def fit(cls, measured: MeasuredCurve, prior: Prior, random: np.random.Generator) -> Self:
        """Fit slopes of 0 or more, each drawn towards the usual one as far as its noise warrants."""
        shares = np.array([point.share for point in measured.scored])
        scale, lead = measured.bootstrap.scale, measured.leads[0]
        shortfall = float(scale.shortfall(measured.full.mean.value)) if scale.is_share else 0.0
        midway = 4 * shortfall * (1 - shortfall)
        # The nearly full sets are almost the same set, so together they count once.
        is_top, log_prior = shares > NEARLY_FULL, prior.log_density(midway)
        weights = np.where(is_top, shares / is_top.sum(), shares)
        # A model that has hardly begun to learn says little about how fast it will go on.
        weights *= np.clip(divide(2 * measured.leads, lead, 1.0), 0.05, 1)
        weights /= weights.sum()
        shapes = _shapes(measured.random_shares)
        shapes -= (shapes * weights).sum(axis=1, keepdims=True)
        spreads = (shapes**2 * weights).sum(axis=1, keepdims=True)
        lines = measured.lines - np.einsum("p,pr->r", weights, measured.lines)
        covariances = np.einsum("ep,pr->er", shapes * weights, lines)
        slopes = covariances / spreads
        # How far resampling alone moves the scores off the usual law sets the likelihood's noise.
        usual, moves = log_prior.argmax(), lines[:, 1:] - lines[:, :1]
        moves -= np.outer(shapes[usual], slopes[usual, 1:] - slopes[usual, 0])
        explained = np.maximum(slopes, 0) * covariances
        noise = (weights * (moves**2).mean(axis=1)).sum() + 1e-9 * explained[:, 0].max() + 1e-300
        # An early curve that still climbs fast is no exact power law, so its bend says less.
        half = np.where(shares < 1, np.abs(np.log(2 * shares)), np.inf).argmin()
        noise += (
            MIDWAY_MISFIT * midway**3 * max(lines[0, 0] - lines[half, 0], 0) / np.log2(shares[half])
        ) ** 2
        posterior = np.exp(log_prior[:, None] + (explained - explained.max(axis=0)) / noise)
        # A metric with no best score has no link, so its slopes are in units of its own.
        if prior.slope and lead and math.isfinite(scale.best):
            slopes = _shrunk(slopes, prior.slope * math.sqrt(lead), random)
        return cls(np.maximum(slopes, 0), posterior / posterior.sum(axis=0))

    def expected_rise(self, share: float) -> float:
        """Return the rise from the full set to this multiple of it.

        The slopes are averaged over the resamples, so a curve that only noise flattens still rises.
        """
        return float(
            (self.posterior[:, 0] * self.slopes.mean(axis=1) * _shapes(np.array([share]))[:, 0]).sum()
        )

    def draw(self, random: np.random.Generator) -> tuple[Array, Array]:
        """Return a slope and an exponent for each resample, drawn from its posterior."""
        columns = np.arange(1, self.slopes.shape[1])
        picks = (self.posterior[:-1, 1:].cumsum(axis=0) < random.random(len(columns))).sum(axis=0)
        return self.slopes[picks, columns], EXPONENTS[picks]


def _shapes(shares: Array) -> Array:
    return (1 - shares ** -EXPONENTS[:, None]) / EXPONENTS[:, None]


def _shrunk(slopes: Array, usual: float, random: np.random.Generator) -> Array:
    """Average each resample's slope with a draw from the prior, by precision, which samples the posterior."""
    deviations = np.append(0, random.permutation(normal_scores(slopes.shape[1] - 1)))
    variance, spread = slopes[:, 1:].var(axis=1, keepdims=True), SLOPE_SPREAD * usual
    return slopes + variance / (variance + spread**2) * (usual + spread * deviations - slopes)


class Futures(NamedTuple):
    """Holds equally likely outcomes of training on more labels: the score, and its gain over today's."""

    scores: Array
    gains: Array


class Forecaster:
    """Forecasts from a curve with scores at two or more sizes. A factor multiplies the labels owned."""

    def __init__(self, measured: MeasuredCurve, prior: Prior) -> None:
        bootstrap, points, full = measured.bootstrap, measured.scored, measured.full.mean
        self._measured, self._scale, self._now = measured, bootstrap.scale, full.value
        scale, random = bootstrap.scale, np.random.default_rng(bootstrap.scoring.seed)
        self._today = measured.owned / measured.full.size
        self._tails = (1 + np.array([-1, 1]) * bootstrap.scoring.confidence) / 2
        self._margin, self._lines = measured.margin, measured.lines[0]

        self._law = PowerLaw.fit(measured, prior, random)
        slopes, self._exponents = self._law.draw(random)
        normal = normal_scores(len(slopes))
        self._slopes = slopes * np.exp(LAW_ERROR * random.permutation(normal))

        # The variance is seen on the scored rows, and overstated if they are fewer than the learned ones.
        scored = len(bootstrap.truth)
        luck = TRAINING_LUCK * min(scored / measured.full.size, 1)
        luck += 0 if measured.overlap else min(scored / FEWEST_TESTED, 1)
        luck *= _training_variance(points)
        skewed = scale.sign * random.permutation(normal * np.exp(LUCK_SKEW * normal))
        self._luck = math.sqrt(luck + (resolution(bootstrap, full) / 2) ** 2) * skewed

        # The fewer the rows, the more of the slope is their own luck. It needs a link to have a unit.
        surprises = random.permutation(normal) / math.sqrt(measured.full.size) * math.isfinite(scale.best)
        self._wander = prior.wander * surprises
        # A model that only guesses may be about to start learning, which no slope can show.
        room = scale.best - full.value if scale.is_share and not measured.learned else 0
        self._late_start = room * np.maximum(surprises, 0)

        # The full set's true score, spread as its interval says. Each resample keeps its rank.
        score = measured.score(measured.full)
        self._ends = np.array([score["low"], score["high"]], dtype=np.float64)
        places = normal[np.argsort(np.argsort(full.samples, kind="stable"))] / np.quantile(
            normal, self._tails[1]
        )
        levels = full.value + np.abs(places) * (self._ends[(places > 0).astype(int)] - full.value)
        self._levels = scale.link(scale.clip(levels), self._margin)

    def futures(self, factor: float) -> Futures:
        """Draw the outcomes at `factor` times the labels owned. A gain is negative when a loss falls."""
        scale, share = self._scale, self._today * factor
        reach = math.log(factor, MAX_FACTOR)
        slopes, late_start = np.maximum(self._slopes + reach * self._wander, 0), reach * self._late_start

        def along(lines: Array, share: float) -> Array:
            rises = slopes * (1 - share**-self._exponents) / self._exponents
            return scale.inverse_link(lines + rises, self._margin)

        def luck(growth: float) -> Array:
            # The larger training set holds the smaller, and so shares a part of its luck.
            return (1 - 1 / growth) ** 0.25 * self._luck

        gains = along(self._lines[1:], share) - along(self._lines[1:], self._today) + luck(factor)
        scores = along(self._levels, share) + luck(share)
        return Futures(
            scale.clip(scores + late_start), scale.clip_change(self.expected(1), gains + late_start)
        )

    def expected(self, factor: float) -> float:
        """Return the score to expect at `factor` times the labels owned."""
        line = self._lines[0] + np.array([0, self._law.expected_rise(self._today * factor)])
        before, after = self._scale.inverse_link(line, self._margin)
        return float(self._scale.clip(self._now + (after - before)))

    def at(self, factor: float) -> Forecast:
        """Forecast the score and the gain at `factor` times the labels owned, with their intervals."""
        measured, sign, score = self._measured, self._scale.sign, self.expected(factor)
        scores, gains = np.quantile(self.futures(factor), self._tails, axis=1).T
        # More labels are not expected to do harm, however unsure today's score is.
        scores = sign * np.maximum(sign * scores, (sign * self._ends).min())
        # No gain is certain for a model that only guesses, or whose last doubling brought none.
        if not measured.learned or sign * (measured.last_doubling["value"] or 0) <= 0:
            gains = np.append(gains, 0)
        return {
            "factor": factor,
            "size": round(factor * measured.owned),
            "score": enclosing(score, *scores),
            "gain": enclosing(score - self.expected(1), *gains),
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
        disagreement = np.mean([(draws.samples - full.mean.samples).var() for draws in rung.scored])
        variance = (disagreement + rung.variance * (len(rung.scored) - 1)) / len(rung.scored)
        estimates.append(variance * min(rung.share / (1 - rung.share), 4))
    return max(float(np.mean(estimates)), full.variance)
