"""Decides whether more data helps, and answers `--add` and `--target`."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from sensitune.core.summary import Addition, Estimate, Forecast, Target, Verdict
from sensitune.stats.bootstrap import Bootstrap, ResampledScore
from sensitune.stats.growth.forecast import MAX_FACTOR, Forecaster
from sensitune.stats.growth.points import NEARLY_FULL, CurvePoint, nearest
from sensitune.stats.intervals import critical_value, difference_error, enclosing
from sensitune.stats.metrics.base import MetricScale

BandEdge = Literal["high", "value", "low"]


def last_doubling(bootstrap: Bootstrap, points: Sequence[CurvePoint]) -> Estimate:
    """Estimate the gain from half of the data to all of it."""
    gain, error = _slope(bootstrap, points, 0.5)
    reach = critical_value(bootstrap) * error
    return enclosing(
        *np.clip([gain, gain - reach, gain + reach], -bootstrap.scale.span, bootstrap.scale.span)
    )


def still_rises(bootstrap: Bootstrap, points: Sequence[CurvePoint]) -> bool:
    """Test whether the last doubling clearly gained, or likely did and the last two clearly did."""

    def gained(share: float, alpha: float) -> bool:
        gain, error = _slope(bootstrap, points, share)
        return bootstrap.scale.sign * gain > critical_value(bootstrap, 1 - alpha) * error

    alpha = 1 - bootstrap.scoring.confidence
    return gained(0.5, 0.8 * alpha) or (gained(0.5, 0.25) and gained(0.25, 0.2 * alpha))


def decide(bootstrap: Bootstrap, score: float, rises: bool, learned: bool, doubled: Forecast) -> Verdict:
    """Give the verdict.

    On a plateau a doubling brings `MetricScale.small_difference` at most and, if the score still rises,
    likely under a third of that.
    """
    if not learned:
        # The labels may be noise, or the model may be about to start learning them.
        return "undecided"
    scale, gain = bootstrap.scale, doubled["gain"]
    likely, most = gain["value"], gain["high" if scale.sign > 0 else "low"]
    if likely is not None and most is not None:
        point = scale.small_difference(score)
        if scale.sign * most <= point and not (rises and scale.sign * likely > point / 3):
            return "plateau"
    return "more_data_helps" if rises else "undecided"


def _slope(bootstrap: Bootstrap, points: Sequence[CurvePoint], share: float) -> tuple[float, float]:
    """Return the gain per doubling since about this share of the data, and its standard error."""
    start = nearest(points, share)
    # The nearly full sets together are steadier than the one model on all the data.
    top = [point for point in points if point.share > max(NEARLY_FULL, start.share)]
    upper = ResampledScore.mean([point.mean for point in top])
    variance = start.mean_variance + sum(point.mean_variance for point in top) / len(top)
    doublings = math.log2(sum(point.share for point in top) / len(top) / start.share)
    error = difference_error(bootstrap, upper, start.mean, variance)
    return (upper.value - start.mean.value) / doublings, error / doublings


def addition(forecaster: Forecaster | None, size: int, labels: int, price: float | None) -> Addition:
    """Forecast the score with this many more labels, and price them."""
    factor = (size + labels) / size
    forecast = forecaster.at(factor) if forecaster and factor <= MAX_FACTOR else None
    return {"labels": labels, "forecast": forecast, "cost": _cost(labels, price)}


def target(scale: MetricScale, band: Sequence[Forecast], score: float, price: float | None) -> Target:
    """Estimate the labels needed to reach a score.

    The range runs from where the band's better edge meets the score to where its worse edge does.
    """
    edges: tuple[BandEdge, ...] = ("high", "value", "low")
    fewest, likely, most = (_labels_needed(scale, band, edge, score) for edge in edges[:: scale.sign])
    if fewest is None:
        return {
            "score": score,
            "status": "out_of_reach" if band else "cannot_tell",
            "labels": None,
            "cost": None,
        }
    labels: Estimate = {"value": likely, "low": fewest, "high": most}
    cost: Estimate = {"value": _cost(likely, price), "low": _cost(fewest, price), "high": _cost(most, price)}
    status: Literal["reached", "reachable", "cannot_tell"] = "reachable" if likely else "reached"
    if likely is None:
        status = "cannot_tell"
    return {"score": score, "status": status, "labels": labels, "cost": None if price is None else cost}


def _labels_needed(scale: MetricScale, band: Sequence[Forecast], edge: BandEdge, score: float) -> int | None:
    """Interpolate where one edge of the band reaches the score. Return None if it never does."""
    before = None
    for forecast in band:
        value = forecast["score"][edge]
        if value is None:
            return None
        lack = scale.sign * (score - value)
        if lack <= 0:
            size, last_lack = before or (forecast["size"], 1.0)
            return (
                math.ceil(size + (forecast["size"] - size) * last_lack / (last_lack - lack)) - band[0]["size"]
            )
        before = forecast["size"], lack
    return None


def _cost(labels: int | None, price: float | None) -> float | None:
    return None if labels is None or price is None else labels * price
