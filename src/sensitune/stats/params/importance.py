"""Measures each param's share of the variance between candidates, and its main effect."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sensitune.core.summary import Effect, Estimate
from sensitune.core.types import Array, Params
from sensitune.stats.bootstrap import Bootstrap, ResampledScore
from sensitune.stats.intervals import central_range, enclosing, score_estimate
from sensitune.stats.metrics.base import divide
from sensitune.stats.params.levels import varied_params
from sensitune.stats.params.surface import ResponseSurface, grid_surface, surrogate_surface

# Stricter than it looks: resamples do not see the luck of the folds' training sets.
EVIDENCE_LEVEL = 0.99


class ImportanceResult(NamedTuple):
    importance: dict[str, Estimate] | None
    interaction: Estimate | None
    effects: dict[str, list[Effect]]


def importance_and_effects(
    bootstrap: Bootstrap,
    candidates: Sequence[Params],
    draws: Sequence[ResampledScore],
    learned: bool,
    row_shares: Sequence[float],
    ranges: Mapping[str, list[Any]] | None = None,
) -> ImportanceResult:
    """Return the params' importances, their interaction and their main effects.

    Nothing matters unless some candidate has `learned`, and the candidates differ by more than noise.
    `row_shares` has the share of the rows that each candidate was scored on.
    """
    varied = varied_params(candidates, ranges)
    if not varied:
        return ImportanceResult(None, None, {})
    # Losses can be large enough for their squares to overflow.
    unit = max(abs(model.value) for model in draws) or 1.0
    scores = np.array([model.recentred for model in draws]) / unit
    surface = grid_surface(varied, scores) or surrogate_surface(
        varied, scores, 1 / np.array(row_shares), bootstrap.scoring.seed
    )
    if surface is None:
        return ImportanceResult(None, None, {})
    typical = ResampledScore.mean(draws)
    effects = {
        param.name: [_effect(bootstrap, typical, *level) for level in zip(values, unit * effect, strict=True)]
        for param, values, effect in zip(varied, surface.values, surface.effects, strict=True)
    }
    # A score's variance is inverse to its rows. These weights keep the noisy scores from drowning the others.
    if not learned or not _differ(scores, EVIDENCE_LEVEL, np.array(row_shares) ** 2):
        return ImportanceResult({}, None, effects)
    *shares, interaction = _shares(surface, bootstrap.scoring.confidence)
    named = zip((param.name for param in varied), shares, strict=True)
    importance = dict(sorted(named, key=lambda item: -(item[1]["value"] or 0)))
    return ImportanceResult(importance, interaction if len(varied) > 1 else None, effects)


def _differ(scores: Array, level: float, weights: Array | None = None) -> bool:
    """Test whether the rows' plain scores are further apart than resampling alone would put them."""
    plain, noise = scores[:, 0], scores[:, 1:] - scores[:, :1]
    return bool(_variance(plain, weights) > np.quantile(_variance(noise, weights), level) + 1e-24)


def _variance(table: Array, weights: Array | None) -> Array:
    return np.average((table - np.average(table, 0, weights)) ** 2, 0, weights)


def _shares(surface: ResponseSurface, confidence: float) -> list[Estimate]:
    """Return each param's share of the variance, and last that of their interaction."""
    parts, weights = [*surface.effects, surface.remainder], [*surface.weights, None]
    variances = np.array(list(map(_variance, parts, weights, strict=True)))
    shares = divide(variances, variances.sum(axis=0), 0.0).round(12)
    # Noise gives every part some variance, so the percentiles alone would never reach zero.
    return [
        enclosing(share[0], *central_range(share[1:], confidence), share[0] * _differ(part, confidence))
        for part, share in zip(parts, shares, strict=True)
    ]


def _effect(bootstrap: Bootstrap, typical: ResampledScore, value: object, scores: Array) -> Effect:
    scores = bootstrap.scale.clip(scores)
    centre = scores[0] + typical.centre - typical.value
    draws = replace(typical, value=scores[0], samples=scores[1:], centre=centre)
    return {"value": value, "score": score_estimate(bootstrap, draws)}
