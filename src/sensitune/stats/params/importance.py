"""Measures each param's share of the variance between candidates, and its main effect."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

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
    bootstrap: Bootstrap, candidates: Sequence[Params], draws: Sequence[ResampledScore], learned: bool
) -> ImportanceResult:
    """Return the params' importances, their interaction and their main effects.

    Nothing matters unless some candidate has `learned`, and the candidates differ by more than noise.
    """
    varied = varied_params(candidates)
    if not varied:
        return ImportanceResult(None, None, {})
    # Losses can be large enough for their squares to overflow.
    unit = max(abs(model.value) for model in draws) or 1.0
    scores = np.array([model.recentred for model in draws]) / unit
    surface = grid_surface(varied, scores) or surrogate_surface(varied, scores, bootstrap.scoring.seed)
    if surface is None:
        return ImportanceResult(None, None, {})
    typical = ResampledScore.mean(draws)
    effects = {
        param.name: [_effect(bootstrap, typical, *level) for level in zip(values, unit * effect, strict=True)]
        for param, values, effect in zip(varied, surface.values, surface.effects, strict=True)
    }
    if not learned or not _differ(scores, EVIDENCE_LEVEL):
        return ImportanceResult({}, None, effects)
    *shares, interaction = _shares(surface, bootstrap.scoring.confidence)
    named = zip((param.name for param in varied), shares, strict=True)
    importance = dict(sorted(named, key=lambda item: -(item[1]["value"] or 0)))
    return ImportanceResult(importance, interaction if len(varied) > 1 else None, effects)


def _differ(scores: Array, level: float) -> bool:
    """Test whether the rows' plain scores are further apart than resampling alone would put them."""
    plain, noise = scores[:, 0], scores[:, 1:] - scores[:, :1]
    return bool(plain.var() > np.quantile(noise.var(axis=0), level) + 1e-24)


def _shares(surface: ResponseSurface, confidence: float) -> list[Estimate]:
    """Return each param's share of the variance, and last that of their interaction."""
    parts, weights = [*surface.effects, surface.remainder], [*surface.weights, None]
    variances = np.array(
        [
            np.average((part - np.average(part, 0, weight)) ** 2, 0, weight)
            for part, weight in zip(parts, weights, strict=True)
        ]
    )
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
