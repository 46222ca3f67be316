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

EXPONENTS = np.linspace(-0.475, 1.975, 50)
# Forecasts have been checked against real data up to this multiple of the labels owned.
MAX_FACTOR = 4
# They need a score from at most this share of the full set.
MAX_SMALLEST_SHARE = 0.6
# The standard error of the law itself, as a share of the rise, and what a score of a half adds to it.
LAW_ERROR, MIDWAY_LAW_ERROR = 0.15, 0.15
# How far a curve at a score of a half strays from any power law, as a share of its last doubling's rise.
MIDWAY_MISFIT = 0.4
# The luck of a training set, as a multiple of `_training_variance`. On one test set it shows in full. Where
# every row is scored, most of what the models disagree on is noise that new documents average out.
LUCK_ON_A_TEST_SET, LUCK_ON_NEW_ROWS = 1.38, 0.7
# More labels surprise for the better more often than for the worse.
LUCK_SKEW = 0.1


class Prior(NamedTuple):
    """Says which exponents real curves have, since a few noisy sizes can hardly show their own."""

    exponent: float
    # How much lower it is for a share that stands at a half: early curves bend least.
    midway_drop: float
    spread: float

    def log_density(self, midway: float) -> Array:
        """Return Student's t with ten degrees of freedom, whose tails let a curve overrule it."""
        usual = self.exponent - self.midway_drop * midway
        return -5.5 * np.log1p(((EXPONENTS - usual) / self.spread) ** 2 / 10)


# `python -m benchmarks.forecast` fits and judges the first two. The third spans them.
PRIORS: dict[Capacity, Prior] = {
    "growing": Prior(0.45, 0.5, 0.1),
    "fixed": Prior(1.0, 0.6, 0.2),
    "unknown": Prior(0.55, 0.4, 0.25),
}


@dataclass(frozen=True)
class PowerLaw:
    """Models the linked score as `level + slope * (1 - share^-exponent) / exponent`.

    It holds the best slope and the posterior probability for each exponent and each column of scores.
    """

    slopes: Array
    posterior: Array

    @classmethod
    def fit(cls, shares: Array, lines: Array, prior: Prior, midway: float) -> Self:
        """Fit slopes of 0 or more. `lines` has a row per share: the plain score, then the resamples'."""
        # The nearly full sets are almost the same set, so together they count once.
        is_top, log_prior = shares > NEARLY_FULL, prior.log_density(midway)
        weights = np.where(is_top, shares / is_top.sum(), shares)
        weights /= weights.sum()
        shapes = _shapes(shares)
        shapes -= (shapes * weights).sum(axis=1, keepdims=True)
        spreads = (shapes**2 * weights).sum(axis=1, keepdims=True)
        lines = lines - np.einsum("p,pr->r", weights, lines)
        covariances = np.einsum("ep,pr->er", shapes * weights, lines)
        slopes = np.maximum(covariances, 0) / spreads
        # How far resampling alone moves the scores off the usual law sets the likelihood's noise.
        usual, moves = log_prior.argmax(), lines[:, 1:] - lines[:, :1]
        moves -= np.outer(shapes[usual], covariances[usual, 1:] - covariances[usual, 0]) / spreads[usual]
        explained = slopes * covariances
        noise = (weights * (moves**2).mean(axis=1)).sum() + 1e-9 * explained[:, 0].max() + 1e-300
        # An early curve that still climbs fast is no exact power law, so its bend says less.
        half = np.where(shares < 1, np.abs(np.log(2 * shares)), np.inf).argmin()
        noise += (
            MIDWAY_MISFIT * midway**3 * max(lines[0, 0] - lines[half, 0], 0) / np.log2(shares[half])
        ) ** 2
        posterior = np.exp(log_prior[:, None] + (explained - explained.max(axis=0)) / noise)
        return cls(slopes, posterior / posterior.sum(axis=0))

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
        self._margin, lines = measured.margin, measured.lines

        shortfall = float(scale.shortfall(full.value)) if scale.is_share else 0.0
        midway = 4 * shortfall * (1 - shortfall)
        self._lines = lines[0]
        self._law = PowerLaw.fit(np.array([point.share for point in points]), lines, prior, midway)
        slopes, self._exponents = self._law.draw(random)
        normal = normal_scores(len(slopes))
        self._slopes = slopes * np.exp(
            (LAW_ERROR + MIDWAY_LAW_ERROR * midway**3) * random.permutation(normal)
        )

        luck = _training_variance(points) * (LUCK_ON_NEW_ROWS if measured.overlap else LUCK_ON_A_TEST_SET)
        skewed = scale.sign * random.permutation(normal * np.exp(LUCK_SKEW * normal))
        self._luck = math.sqrt(luck + (resolution(bootstrap, full) / 2) ** 2) * skewed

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

        def along(lines: Array, share: float) -> Array:
            rises = self._slopes * (1 - share**-self._exponents) / self._exponents
            return scale.inverse_link(lines + rises, self._margin)

        def luck(growth: float) -> Array:
            # The larger training set holds the smaller, and so shares a part of its luck.
            return (1 - 1 / growth) ** 0.25 * self._luck

        gains = along(self._lines[1:], share) - along(self._lines[1:], self._today) + luck(factor)
        scores = along(self._levels, share) + luck(share)
        return Futures(scale.clip(scores), scale.clip_change(self.expected(1), gains))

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
