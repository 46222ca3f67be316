"""Estimates which labels more data should help most."""

from collections.abc import Sequence

import numpy as np

from sensitune.core.summary import Estimate, LabelOutlook
from sensitune.core.types import Array
from sensitune.stats.bootstrap import Bootstrap
from sensitune.stats.growth.points import EXPONENT, NEARLY_FULL, CurvePoint
from sensitune.stats.intervals import critical_value, enclosing
from sensitune.stats.label_scores import LabelScores, f1_bootstrap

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
    bootstrap = f1_bootstrap(truth, bootstrap.scoring)
    # Only a few of many small sizes are needed, and each costs a pass over the resamples.
    smaller = sorted((point for point in points if point.share < NEARLY_FULL), key=lambda point: point.share)
    rungs = [points[0], *smaller[:: 1 + len(smaller) // 7]]
    scores = [LabelScores(bootstrap, rung.models) for rung in rungs]
    full, resampled = scores[0], [rung.resampled for rung in scores]
    gains = _gains(bootstrap, rungs, resampled, full.bases, full.tested > 0, owned / points[0].size, factor)
    outlooks: list[LabelOutlook] = []
    for code, row in enumerate(full.rows()):
        outlook: LabelOutlook = {**row, "gain": None}
        if code in gains and row["test"] >= FEWEST_DOCUMENTS:
            outlook["gain"], outlook["doubled"] = gains[code]
        if row["test"] and not truth.task.has_spans:
            outlook["curve"] = [
                {"size": rung.size, "f1": own.f1(code)}
                for rung, own in zip(rungs[1:], scores[1:], strict=True)
            ]
            outlook["curve"].append({"size": rungs[0].size, "f1": row["f1"]})
        outlooks.append(outlook)
    return sorted(outlooks, key=lambda outlook: -(outlook["gain"]["value"] or 0) if outlook["gain"] else 1)


def _gains(
    bootstrap: Bootstrap,
    rungs: Sequence[CurvePoint],
    scores: Sequence[Array],
    bases: Array,
    tested: Array,
    today: float,
    factor: float,
) -> dict[int, tuple[Estimate, float]]:
    """Estimate each label's gain, shrinking its slope in log-odds towards the common one by its noise.

    `today` is the labels owned, as a multiple of the full set. Each gain comes with the F1 that it leads to.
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

    def level(at: Array, share: float) -> Array:
        return np.asarray(scale.inverse_link(scale.link(now, margin) + at * (1 - share**-EXPONENT), margin))

    def gain(at: Array) -> Array:
        return level(at, factor * today) - level(at, today)

    expected, z = np.maximum(gain(slope), 0), critical_value(bootstrap)
    fit_variance = (scores[0] - scores[-1])[tested, 1:].var(axis=1) + (margin / 2) ** 2
    reach = z * np.sqrt((gain(slope + np.sqrt(slope_variance)) - expected) ** 2 + fit_variance)
    ends = np.clip([expected - reach, expected + reach], -now, 1 - now).T
    doubled = np.clip(level(slope, factor * today), 0, 1)
    return {
        int(code): (enclosing(value, *end), float(reached))
        for code, value, end, reached in zip(np.flatnonzero(tested), expected, ends, doubled, strict=True)
    }
