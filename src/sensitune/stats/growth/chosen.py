"""Forecasts from a training set of which a model chose some rows.

Subsets of such a set keep its share of chosen rows, so their curve shows what more of that mix would bring.
Labels drawn at random bring less: they are a smaller part of what the model has than their number says.
"""

from sensitune.core.summary import Estimate, Forecast
from sensitune.core.types import Array
from sensitune.stats.growth.forecast import PRIORS, Forecaster
from sensitune.stats.growth.points import MeasuredCurve
from sensitune.stats.inputs import Curve
from sensitune.stats.intervals import enclosing

# How many random labels a chosen one stands for: usually, and at the ends of an interval. The run's own
# test set is too small to tell. `python -m benchmarks.rounds` judges them.
USUAL_WORTH, LEAST_WORTH, MOST_WORTH = 3, 1, 10


def forecaster_for(measured: MeasuredCurve, curve: Curve) -> Forecaster:
    """Return the forecaster of what more random labels bring."""
    if curve.chosen:
        return _AfterChoosing(measured, curve)
    return Forecaster(measured, PRIORS[curve.capacity])


def mixed_worth[Worth: (float, Array)](worth: Worth, chosen_share: float) -> Worth:
    """Return the average worth, in random labels, of labels of which only a share is chosen."""
    return 1 + (worth - 1) * chosen_share


def mixed_factor(factor: float, chosen_share: float, worth: float = USUAL_WORTH) -> float:
    """Return by what factor the mix must grow, to bring as much as random labels that grow it by `factor`."""
    return 1 + (factor - 1) / mixed_worth(worth, chosen_share)


class _AfterChoosing(Forecaster):
    def __init__(self, measured: MeasuredCurve, curve: Curve) -> None:
        super().__init__(measured, PRIORS[curve.capacity])
        self._owned, self._chosen_share = measured.owned, curve.chosen / measured.owned

    def at(self, factor: float) -> Forecast:
        along_the_mix = super().at
        usual, *others = (
            along_the_mix(mixed_factor(factor, self._chosen_share, worth))
            for worth in (USUAL_WORTH, LEAST_WORTH, MOST_WORTH)
        )
        return {
            "factor": factor,
            "size": round(factor * self._owned),
            "score": _spanning(usual["score"], *(one["score"] for one in others)),
            "gain": _spanning(usual["gain"], *(one["gain"] for one in others)),
        }


def _spanning(usual: Estimate, *others: Estimate) -> Estimate:
    if usual["value"] is None:
        return usual
    ends = (end for one in (usual, *others) for end in (one["low"], one["high"]) if end is not None)
    return enclosing(usual["value"], *ends)
