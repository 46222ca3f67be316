"""Estimates which labels more data should help most."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sensitune.core.summary import Estimate, LabelOutlook
from sensitune.core.types import Array
from sensitune.stats.bootstrap import Bootstrap, ResampledScore
from sensitune.stats.growth.points import EXPONENT, NEARLY_FULL, CurvePoint
from sensitune.stats.intervals import critical_value, enclosing, finite, score_estimate
from sensitune.stats.metrics.base import divide
from sensitune.stats.metrics.labels import label_totals, ratio_base
from sensitune.stats.resamples import ResampleCounts

# The standard error of the law itself, as a share of the slope.
LAW_ERROR = 0.3
# A label with fewer scored documents than this is given no gain.
FEWEST_DOCUMENTS = 10


def label_outlooks(
    bootstrap: Bootstrap, points: Sequence[CurvePoint], owned: int, factor: float
) -> list[LabelOutlook]:
    """Return each label's F1 and its expected gain from `factor` times the labels owned, largest first."""
    truth = bootstrap.truth
    if not truth.task.has_labels or not len(truth):
        return []
    bootstrap = Bootstrap(truth, replace(bootstrap.scoring, metric="f1_micro"))
    # Only a few of many small sizes are needed, and each costs a pass over the resamples.
    smaller = sorted((point for point in points if point.share < NEARLY_FULL), key=lambda point: point.share)
    rungs = [points[0], *smaller[:: 1 + len(smaller) // 7]]
    totals = _totals(bootstrap, rungs[0], bootstrap.evenly_weighted)[..., 0]
    bases = ratio_base("f1", totals)
    scores = [_f1(bootstrap, rung) for rung in rungs]
    _, labels, uses = truth.task.label_entries(truth.values)
    tested = np.bincount(labels, uses, len(bases))
    gains = _gains(bootstrap, rungs, scores, bases, tested > 0, owned / points[0].size, factor)
    precisions, recalls = (divide(totals[0], ratio_base(ratio, totals)) for ratio in ("precision", "recall"))
    outlooks: list[LabelOutlook] = []
    for code, (label, f1) in enumerate(zip(truth.labels, scores[0], strict=True)):
        value = f1[0] if bases[code] else np.nan
        draws = ResampledScore(value, f1[1:], 2 * value - f1[1:].mean(), 1.5 * bases[code], np.ones(0))
        outlooks.append(
            {
                "label": label,
                "test": int(tested[code]),
                "precision": finite(precisions[code]),
                "recall": finite(recalls[code]),
                "f1": score_estimate(bootstrap, draws),
                "gain": gains.get(code) if tested[code] >= FEWEST_DOCUMENTS else None,
            }
        )
    return sorted(outlooks, key=lambda outlook: -(outlook["gain"]["value"] or 0) if outlook["gain"] else 1)


def _totals(bootstrap: Bootstrap, point: CurvePoint, counts: ResampleCounts) -> Array:
    """Return the labels' confusion counts, averaged over the experiments."""
    models = {id(model): model for model in point.models}
    totals: Any = sum(label_totals(bootstrap.truth, model, counts) for model in models.values())
    return totals / len(models)


def _f1(bootstrap: Bootstrap, point: CurvePoint) -> Array:
    """Return a row for each label: its plain F1, and then that of each resample."""
    parts = []
    for blocks in ([bootstrap.resamples.plain], bootstrap.resamples.blocks()):
        for counts in blocks:
            totals = _totals(bootstrap, point, counts)
            parts.append(divide(totals[0], ratio_base("f1", totals)))
    scores = np.hstack(parts)
    return np.where(np.isnan(scores), np.nan_to_num(scores[:, :1]), scores)


def _gains(
    bootstrap: Bootstrap,
    rungs: Sequence[CurvePoint],
    scores: Sequence[Array],
    bases: Array,
    tested: Array,
    today: float,
    factor: float,
) -> dict[int, Estimate]:
    """Estimate each label's gain, shrinking its slope in log-odds towards the common one by its noise.

    `today` is the labels owned, as a multiple of the full set.
    """
    if len(rungs) < 2 or not tested.any():
        return {}
    scale, bases = bootstrap.scale, bases[tested]
    margin = 1 / np.maximum(bases, 1)
    shares = np.array([rung.share for rung in rungs])
    shape = 1 - shares**-EXPONENT
    shape -= np.average(shape, weights=shares)
    coefficients = shares * shape / (shares * shape**2).sum()
    lines = (scale.link(f1[tested], margin[:, None]) for f1 in scores)
    slopes = np.sum(
        [coefficient * line for coefficient, line in zip(coefficients, lines, strict=True)], axis=0
    )
    # A label that every model gets right, or wrong, looks steadier than its few documents can show.
    slope, noise = slopes[:, 0], slopes[:, 1:].var(axis=1) + (coefficients**2).sum() * margin
    common = np.average(slope, weights=1 / (noise + slope.var()))
    between = max(slope.var() - noise.mean(), common**2 / 4, 1e-12)
    own_weight = between / (between + noise)
    slope = np.maximum(common + own_weight * (slope - common), 0)
    slope_variance = (
        own_weight * noise + (1 - own_weight) ** 2 / (1 / (noise + between)).sum() + (LAW_ERROR * slope) ** 2
    )
    now = scores[0][tested, 0]

    def gain(at: Array) -> Array:
        before, after = (
            scale.inverse_link(scale.link(now, margin) + at * (1 - share**-EXPONENT), margin)
            for share in (today, factor * today)
        )
        return after - before

    expected, z = np.maximum(gain(slope), 0), critical_value(bootstrap)
    fit_variance = (scores[0] - scores[-1])[tested, 1:].var(axis=1) + (margin / 2) ** 2
    reach = z * np.sqrt((gain(slope + np.sqrt(slope_variance)) - expected) ** 2 + fit_variance)
    ends = np.clip([expected - reach, expected + reach], -now, 1 - now).T
    return {
        int(code): enclosing(value, *end)
        for code, value, end in zip(np.flatnonzero(tested), expected, ends, strict=True)
    }
