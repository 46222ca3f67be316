"""Decides whether more data helps, and answers `--add` and `--target`."""

import math
from collections.abc import Sequence
from typing import Literal

from sensitune.core.summary import Addition, Estimate, Forecast, Target, Verdict
from sensitune.stats.growth.forecast import MAX_FACTOR, Forecaster
from sensitune.stats.growth.points import MeasuredCurve
from sensitune.stats.intervals import resolution
from sensitune.stats.metrics.base import MetricScale

BandEdge = Literal["high", "value", "low"]


def decide(measured: MeasuredCurve, gain: Estimate, worthwhile: float, *, at_least: bool) -> Verdict:
    """Judge the gain that the next labels should bring.

    With `at_least`, there are more labels than can be forecast, and `gain` is that of only some of them.
    """
    bootstrap, ends = measured.bootstrap, (gain["low"], gain["value"], gain["high"])
    gains = sorted(bootstrap.scale.sign * end for end in ends if end is not None)
    if not measured.learned or len(gains) < len(ends):
        # The labels may be noise, or the model may be about to start learning them.
        return "undecided"
    least, likely, most = gains
    # An interval that all but starts at zero does not show a gain.
    if likely >= worthwhile and least > worthwhile / 20:
        return "more_data_helps"
    # A perfect score leaves no room for a gain, but on a few documents it may be luck.
    is_coarse = resolution(bootstrap, measured.full.mean) > worthwhile
    return "plateau" if most <= worthwhile and not is_coarse and not at_least else "undecided"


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
