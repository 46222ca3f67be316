"""Fits the small logistic models that calibration needs, by Newton's method.

It uses no BLAS on the data, so that its result does not depend on the number of threads.
"""

from dataclasses import dataclass

import numpy as np

from sensitune.core.types import Array

_NEWTON_STEPS = 50
# A step that promises to lower the summed loss by less than this is not taken.
_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Prior:
    """A normal prior on the coefficients, and the least value that each may take."""

    mean: Array
    precision: Array
    least: Array


def fit_softmax(features: Array, offsets: Array, weights: Array, observed: Array, prior: Prior) -> Array:
    """Return the likeliest coefficients of a conditional logit model.

    `features` has the shape (coefficients, choices, rows), and `offsets` a row for each choice. `observed`
    is the weighted sum of the features of the choices that were right.
    """

    def evaluate(at: Array) -> tuple[float, Array]:
        logits, away = np.einsum("j,jcn->cn", at, features) + offsets, at - prior.mean
        top = logits.max(axis=0)
        shares = np.exp(logits - top)
        totals = shares.sum(axis=0)
        loss = (weights * (top + np.log(totals))).sum() - at @ observed + away @ prior.precision @ away / 2
        return float(loss), shares / totals

    coefficients = prior.mean
    loss, shares = evaluate(coefficients)
    for _ in range(_NEWTON_STEPS):
        means = np.einsum("jcn,cn->jn", features, shares)
        centred = (features - means[:, None]) * np.sqrt(shares * weights)
        curvature = np.einsum("icn,jcn->ij", centred, centred) + prior.precision
        gradient = (
            np.einsum("jn,n->j", means, weights) - observed + prior.precision @ (coefficients - prior.mean)
        )
        free, step = (coefficients > prior.least) | (gradient < 0), np.zeros(len(gradient))
        step[free] = np.linalg.solve(curvature[np.ix_(free, free)], gradient[free])
        while step @ gradient > _TOLERANCE:
            moved = np.maximum(coefficients - step, prior.least)
            if (found := evaluate(moved))[0] < loss:
                coefficients, (loss, shares) = moved, found
                break
            step /= 2
        else:
            break
    return coefficients


def fit_logistic(features: Array, weights: Array, hits: Array, prior: Prior) -> Array:
    """Return the coefficients of a logistic regression. Of each row's weight, `hits` is the positive part."""
    choices = np.stack([np.zeros_like(features), features], axis=1)
    return fit_softmax(choices, np.zeros((2, 1)), weights, np.einsum("jn,n->j", features, hits), prior)


def fit_line(log_odds: Array, weights: Array, hits: Array, mean: Array, firmness: Array) -> Array:
    """Return the slope and the intercept of Platt's (1999) line. Its positive slope keeps the order."""
    prior = Prior(mean, np.diag(firmness), np.array([0.01, -np.inf]))
    return fit_logistic(np.stack([log_odds, np.ones(len(log_odds))]), weights, hits, prior)


def chance_of(log_odds: Array) -> Array:
    return 1 / (1 + np.exp(-np.clip(log_odds, -30, 30)))


def log_odds_of(chances: Array) -> Array:
    chances = np.clip(np.asarray(chances, float), 1e-7, 1 - 1e-7)
    return np.log(chances / (1 - chances))
