"""Turns any classifier's scores into calibrated probabilities.

One rising, piecewise linear curve takes the scores of all labels to logits. A label adds at most two
numbers of its own, which are held to the common ones, so that many labels and rare ones cost nothing.
"""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from sensitune.core.predictions import Predictions, Truth
from sensitune.core.types import Array, State
from sensitune.stats.logit import Prior, chance_of, fit_line, fit_logistic, fit_softmax, log_odds_of

# What the model gives. "labels": it has no scores, so only its answers are known.
type ScoreKind = Literal["margins", "probabilities", "labels"]

# The curve bends at these quantiles of the scores that compete for a row.
KNOTS = (0, 0.1, 0.3, 0.5, 0.7, 0.9, 1)
# How firmly the slopes, in logits per standard deviation, are held to their start and to their neighbours.
SLOPE_FIRMNESS, BEND_FIRMNESS = 0.02, 0.5
# How firmly a label's own slope and intercept are held to the common curve.
LABEL_FIRMNESS = np.array([25.0, 1.0])
# Yes-or-no scores are counted in so many bins of each segment.
BINS = 32
# Of three or more classes, the curve learns from this many rows, and from each row's best so many classes.
# The other classes are pooled by rank.
MOST_ROWS, EXACT_RANKS = 5_000, 5
# Scores below it mark a label that the model never saw.
_ABSENT = -1e30


@dataclass(frozen=True)
class Calibrator:
    """Maps a score to `slopes * interp(score, knots, logits) + intercepts`, for each column of scores."""

    kind: ScoreKind
    # True where the labels exclude each other.
    exclusive: bool
    knots: Array
    logits: Array
    slopes: Array
    intercepts: Array

    @classmethod
    def learn(cls, truth: Truth, predictions: Predictions) -> Self:
        """Fit it by maximum likelihood, on predictions of rows that the model did not learn from."""
        exclusive, count = truth.task.single_label, len(truth.labels)
        kind: ScoreKind = "probabilities" if predictions.probabilities else "margins"
        kind = "labels" if predictions.scores is None else kind
        weights = np.ones(len(truth)) if truth.weights is None else truth.weights / truth.weights.mean()
        if exclusive and count > 2:
            rows = np.random.default_rng(0).permutation(len(truth))[:MOST_ROWS]
            scores = _raw_scores(predictions.take(rows), kind, exclusive, count)
            sizes = np.bincount(truth.values, weights, count)
            return cls(kind, exclusive, *_learn_classes(scores, truth.values[rows], weights[rows], sizes))
        scores = _raw_scores(predictions, kind, exclusive, count)
        return cls(kind, exclusive, *_learn_labels(scores, truth.values.reshape(scores.shape) > 0, weights))

    def apply(self, predictions: Predictions) -> Array:
        """Return a probability for each row and label. Of classes, the predicted one has the highest."""
        count = max(len(self.slopes), 2 * self.exclusive)
        scores = _raw_scores(predictions, self.kind, self.exclusive, count)
        logits = np.interp(scores, self.knots, self.logits) * self.slopes + self.intercepts
        if not self.exclusive:
            return chance_of(logits)
        if count == 2:
            logits = np.hstack([-logits, logits]) / 2
        shares = np.exp(logits - logits.max(axis=1, keepdims=True))
        return _led_by(predictions.values, shares / shares.sum(axis=1, keepdims=True))

    def state(self) -> State:
        return {name: np.asarray(value).tolist() for name, value in vars(self).items()}

    @classmethod
    def from_state(cls, state: State) -> Self:
        arrays = (np.array(state[name], float) for name in ("knots", "logits", "slopes", "intercepts"))
        return cls(state["kind"], state["exclusive"], *arrays)


def _raw_scores(predictions: Predictions, kind: ScoreKind, exclusive: bool, count: int) -> Array:
    """Return scores on a scale like that of logits. Two classes share one column, which is the second's."""
    scores = predictions.scores
    if kind == "labels":
        given = predictions.values[:, None] == np.arange(count) if exclusive else predictions.values
        scores = np.where(given, 1.0, -1.0)
    assert scores is not None
    if exclusive and count == 2:
        scores = scores[:, -1:]
    if kind != "probabilities":
        return scores
    return np.log(np.maximum(scores, 1e-9)) if exclusive and count > 2 else log_odds_of(scores)


def _learn_classes(scores: Array, targets: Array, weights: Array, sizes: Array) -> tuple[Array, ...]:
    """Fit a softmax over the curve's logits, plus a multiple of the logarithm of each class's size."""
    own = scores[np.arange(len(scores)), targets]
    # A class that its fold never saw says nothing about a model that has seen them all.
    weights, sizes = weights * (own > _ABSENT), np.log(sizes + 1)
    ranked = np.argsort(-scores, axis=1, kind="stable")
    count = scores.shape[1]
    ends = np.unique(np.minimum([*range(EXACT_RANKS), *(EXACT_RANKS * 2 ** np.arange(20))], count))
    classes = ranked[:, (ends[:-1] + ends[1:] - 1) // 2].T
    kept = np.take_along_axis(scores.T, classes, axis=0)
    curve = _Curve.over(scores, kept[0], kept[1])
    features = np.concatenate([curve.features(kept), sizes[classes][None]])
    observed = np.einsum("jn,n->j", np.concatenate([curve.features(own), sizes[targets][None]]), weights)
    found = fit_softmax(features, np.log(np.diff(ends))[:, None], weights, observed, curve.prior(1.0))
    return curve.knots, curve.logits(found[:-1]), np.ones(count), found[-1] * sizes


def _learn_labels(scores: Array, given: Array, weights: Array) -> tuple[Array, ...]:
    """Fit one logistic curve for all the columns, and then a line for each on top of it."""
    curve, count = _Curve.over(scores, scores[given], scores[~given]), scores.shape[1]
    marks = np.arange(len(curve.knots)) * BINS
    centres = np.interp(np.arange(marks[-1] + 1), marks, curve.knots)
    totals, hits = np.zeros((2, count, len(centres)))
    for label, (column, has) in enumerate(zip(scores.T, given.T, strict=True)):
        # A score is shared between its two bins, which keeps each bin's mean at its centre.
        place, seen = np.interp(column, curve.knots, marks), weights * (column > _ABSENT)
        below = np.minimum(place.astype(np.intp), marks[-1] - 1)
        for bins, part in ((below, seen * (below + 1 - place)), (below + 1, seen * (place - below))):
            totals[label] += np.bincount(bins, part, len(centres))
            hits[label] += np.bincount(bins[has], part[has], len(centres))
    features = np.concatenate([curve.features(centres), np.ones((1, len(centres)))])
    found = fit_logistic(features, totals.sum(axis=0), hits.sum(axis=0), curve.prior(0.05))
    logits = curve.logits(found[:-1]) + found[-1]
    common, unchanged = np.interp(centres, curve.knots, logits), np.array([1.0, 0.0])
    lines = [fit_line(common, *own, unchanged, LABEL_FIRMNESS) for own in zip(totals, hits, strict=True)]
    return curve.knots, logits, *np.array(lines).T


@dataclass(frozen=True)
class _Curve:
    """The segments of the curve. Its coefficients are their slopes, for each `scale` of the score."""

    knots: Array
    centre: float
    scale: float

    @classmethod
    def over(cls, scores: Array, *sides: Array) -> Self:
        """Place the knots by the competing scores of two sides, which count equally whatever their sizes."""
        shares = np.linspace(0, 1, 201)
        known = [side[side > _ABSENT] for side in (scores, *sides)]
        marks = [np.quantile(side[:: 1 + len(side) // 20_000], shares) for side in known[1:] if len(side)]
        if not marks or not np.ptp(known[0]):
            return cls(np.array([-1.0, 1.0]), 0.0, 1.0)
        pooled = np.concatenate(marks, dtype=float)
        inner = np.quantile(pooled, KNOTS[1:-1])
        scale = (inner[-1] - inner[0]) / 2.5 or np.ptp(known[0])
        # Beyond its ends the curve is flat, so that one wild score cannot stretch it.
        ends = np.clip([known[0].min(), known[0].max()], inner[0] - 10 * scale, inner[-1] + 10 * scale)
        return cls(np.unique([*inner, *ends]), float(np.median(inner)), float(scale))

    def features(self, scores: Array) -> Array:
        """Return how far each score reaches into each segment, counted from the centre."""
        segments = zip(self.knots[:-1], self.knots[1:], strict=True)
        parts = [np.clip(scores.astype(float), *ends) - np.clip(self.centre, *ends) for ends in segments]
        return np.stack(parts) / self.scale

    def logits(self, slopes: Array) -> Array:
        return slopes @ self.features(self.knots)

    def prior(self, firmness: float) -> Prior:
        """Return the prior of the slopes and of one more coefficient, which `firmness` holds to 0."""
        count = len(self.knots) - 1
        bends = np.diff(np.eye(count, count + 1), axis=0)
        precision = BEND_FIRMNESS * bends.T @ bends + np.diag([SLOPE_FIRMNESS] * count + [firmness])
        return Prior(np.array([1.0] * count + [0.0]), precision, np.array([0.01] * count + [-np.inf]))


def _led_by(predicted: Array, chances: Array) -> Array:
    """Where other classes came out likelier than the predicted one, move it to just above their mean."""
    own = chances[np.arange(len(chances)), predicted]
    rows = np.flatnonzero((chances >= own[:, None]).sum(axis=1) > 1)
    if not len(rows):
        return chances
    rivals, places = chances[rows], (np.arange(len(rows)), predicted[rows])
    rivals[places] = 0
    # The nearest distribution that it leads pools it with every class above the pool's mean.
    falling = -np.sort(-rivals, axis=1)
    level = ((own[rows, None] + falling.cumsum(axis=1)) / np.arange(2, chances.shape[1] + 2)).max(axis=1)
    rivals = np.minimum(rivals, level[:, None])
    rivals[places] = level * 1.004
    chances[rows] = rivals / rivals.sum(axis=1, keepdims=True)
    return chances
