"""Models the score as a function of the params, split into main effects and a remainder.

A grid gets an analysis of variance, and a random search a Gaussian process whose covariance is a product over
the params. Each quantity wanted (a candidate, a main effect, a point) is an average under one distribution
per param, so all their covariances are products of small matrices.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sensitune.core.types import Array
from sensitune.stats.params.levels import ABSENT, ParamLevels

# A grid with more holes than this is treated as a random search.
MIN_FILLED = 2 / 3
MIN_CANDIDATES = 20
# The cost is cubic in these: the candidates used at all, and those that choose the length scales.
MAX_CANDIDATES, MAX_FOR_SCALES = 600, 150
MAX_LEVELS = 24
POINTS = 200
LENGTH_SCALES = (0.15, 0.25, 0.4, 0.7, 1.2, 2.0, 4.0, 8.0, 20.0, 100.0)
NOISES = (1e-6, 1e-5, 1e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1.0)


@dataclass(frozen=True)
class ResponseSurface:
    """Holds the main effects. Arrays have a column for the plain scores, then one for each resample."""

    # For each param: some of its values, and the score at each, averaged over the other params.
    values: list[list[Any]]
    effects: list[Array]
    # What the main effects leave unexplained, at evenly spread points of the space.
    remainder: Array
    # How much each value counts in each column; None where all count alike.
    weights: list[Array | None]


def grid_surface(varied: Sequence[ParamLevels], scores: Array) -> ResponseSurface | None:
    """Analyse the variance of a grid. Return None if the candidates do not nearly fill one.

    A candidate that lacks a param stands for all of its values. Holes get the sum of the main effects.
    """
    shape = tuple(len(param.values) for param in varied)
    if math.prod(shape) > max(2 * len(scores), 2000):
        return None
    table, filled = np.zeros((*shape, scores.shape[1])), np.zeros(shape)
    for candidate, row in enumerate(scores):
        codes = (param.codes[candidate] for param in varied)
        cell = tuple(slice(None) if code == ABSENT else code for code in codes)
        table[cell] += row
        filled[cell] += 1
    known = filled > 0
    if known.mean() < MIN_FILLED:
        return None
    table[known] /= filled[known][:, None]
    if not known.all():
        table[~known] = table[known].mean(axis=0)
        for _ in range(20):
            table[~known] = _additive(table)[1][~known]
    effects, additive = _additive(table)
    remainder = (table - additive).reshape(known.size, -1)
    return ResponseSurface([param.values for param in varied], effects, remainder, [None] * len(varied))


def _additive(table: Array) -> tuple[list[Array], Array]:
    """Return the main effects, and the table that they alone would give."""
    axes = range(table.ndim - 1)
    effects = [
        table.mean(axis=tuple(other for other in axes if other != axis), keepdims=True) for axis in axes
    ]
    mean = effects[0].mean(axis=0)
    additive = mean + sum(effect - mean for effect in effects)
    return [effect.reshape(-1, table.shape[-1]) for effect in effects], additive


@dataclass(frozen=True)
class KernelAxis:
    """Holds the distances between a param's levels. Numbers go by rank, which suits any distribution."""

    values: list[Any]
    distances: Array
    # Each candidate's distribution over the levels: one level, or all of them if it lacks the param.
    candidates: Array

    @classmethod
    def of(cls, param: ParamLevels) -> Self:
        numbers, count = len(param.numbers), len(param.values)
        bins = min(numbers, MAX_LEVELS)
        level = np.concatenate(
            [np.arange(numbers) * bins // max(numbers, 1), bins + np.arange(count - numbers)]
        )
        levels = int(level[-1]) + 1
        places = np.eye(levels) / np.sqrt(2)
        places[:bins] = 0
        places[:bins, 0] = np.linspace(-0.5, 0.5, bins)
        distances = np.linalg.norm(places[:, None] - places, axis=2)
        candidates = np.eye(levels)[level[param.codes]]
        candidates[param.codes == ABSENT] = 1 / levels
        values = [param.values[int(np.median(np.flatnonzero(level == each)))] for each in range(levels)]
        return cls(values, distances, candidates)

    def covariance(self, rows: Array, length: float) -> Array:
        """Return the Matern 5/2 covariance between distributions over the levels."""
        reach = np.sqrt(5) * self.distances / length
        return rows @ ((1 + reach + reach**2 / 3) * np.exp(-reach)) @ rows.T


def surrogate_surface(
    varied: Sequence[ParamLevels], scores: Array, variances: Array, seed: int
) -> ResponseSurface | None:
    """Fit the Gaussian process: its mean for the plain scores, and a posterior draw for each resample.

    `variances` says how noisy each candidate's score is beside the others'.
    """
    if len(scores) < MIN_CANDIDATES:
        return None
    from sensitune.core.thread_limits import thread_limit

    rng = np.random.default_rng(seed)
    axes = [KernelAxis.of(param) for param in varied]
    used = rng.permutation(len(scores))[:MAX_CANDIDATES]
    points = [rng.permutation(np.arange(POINTS) % len(axis.values)) for axis in axes]
    mean = scores[used].mean(axis=0)
    centred = scores[used] - mean
    # Threaded factorisations round differently from one machine's core count to the next.
    with thread_limit(1, "blas"):
        first = used[:MAX_FOR_SCALES]
        lengths, noise = _choose_scales(axes, first, centred[:MAX_FOR_SCALES, 0], variances[first])
        covariance = np.ones((1, 1))
        for axis, length, levels in zip(axes, lengths, points, strict=True):
            rows = np.vstack(
                [axis.candidates[used], _effect_rows(axis, axes), np.eye(len(axis.values))[levels]]
            )
            covariance = covariance * axis.covariance(rows, length)
        wanted = mean + _posterior(covariance + 1, noise * variances[used], centred, rng)
    *effects, at_points = np.split(wanted, np.cumsum([len(axis.values) for axis in axes]))
    remainder = at_points - sum(effect[levels] for effect, levels in zip(effects, points, strict=True))
    weights = [_level_weights(*pair, scores.shape[1], rng) for pair in zip(varied, axes, strict=True)]
    return ResponseSurface([axis.values for axis in axes], effects, remainder, weights)


def _level_weights(
    param: ParamLevels, axis: KernelAxis, columns: int, rng: np.random.Generator
) -> Array | None:
    """Resample a param's values if they hardly repeat, since they are then only a sample themselves."""
    counts = axis.candidates.sum(axis=0)[:, None]
    if param.spans_range or len(param.values) < 0.75 * len(param.codes):
        return None
    return np.hstack([counts, rng.gamma(counts, size=(len(counts), columns - 1))])


def _effect_rows(axis: KernelAxis, axes: Sequence[KernelAxis]) -> Array:
    """Return this axis's part in every main effect: one level in its own, evenly spread in the others'."""
    levels = len(axis.values)
    return np.vstack(
        [
            np.eye(levels) if other is axis else np.full((len(other.values), levels), 1 / levels)
            for other in axes
        ]
    )


def _choose_scales(
    axes: Sequence[KernelAxis], used: Array, scores: Array, variances: Array
) -> tuple[list[float], float]:
    """Raise the marginal likelihood one length scale at a time."""
    options = [[axis.covariance(axis.candidates[used], length) for length in LENGTH_SCALES] for axis in axes]
    chosen, noise = [LENGTH_SCALES.index(1.2)] * len(axes), 0.01

    def product(skipped: int | None = None) -> Array:
        parts = [options[axis][choice] for axis, choice in enumerate(chosen) if axis != skipped]
        return np.prod([np.ones((len(used), len(used))), *parts], axis=0)

    for _ in range(3):
        for axis in range(len(axes)):
            others = product(axis)
            chosen[axis] = int(
                np.argmin([_deviance(others * option, noise * variances, scores) for option in options[axis]])
            )
        whole = product()
        noise = NOISES[np.argmin([_deviance(whole, option * variances, scores) for option in NOISES])]
    return [LENGTH_SCALES[choice] for choice in chosen], noise


def _deviance(covariance: Array, noise: Array, scores: Array) -> float:
    """Return twice the negative log likelihood, at the amplitude that fits best."""
    covariance = covariance + 1 + np.diag(noise)
    energy = scores @ np.linalg.solve(covariance, scores)
    return len(scores) * np.log(max(float(energy), 1e-300)) + np.linalg.slogdet(covariance)[1]


def _posterior(covariance: Array, noise: Array, scores: Array, rng: np.random.Generator) -> Array:
    """Predict the quantities that follow the observed candidates in `covariance`, with posterior noise."""
    seen = len(scores)
    inverse = np.linalg.inv(covariance[:seen, :seen] + np.diag(noise))
    weights = covariance[seen:, :seen] @ inverse
    amplitude = max(scores[:, 0] @ inverse @ scores[:, 0], 0) / seen
    spreads, directions = np.linalg.eigh(covariance[seen:, seen:] - weights @ covariance[:seen, seen:])
    normals = rng.standard_normal((len(weights), scores.shape[1]))
    normals[:, 0] = 0
    return (
        weights @ scores + (directions * np.sqrt(amplitude * np.maximum(spreads, 0))) @ directions.T @ normals
    )
