"""Estimates how often labels are wrong, and shares the mistakes out among the suspects.

A model's own errors die away as it grows surer, and wrong labels do not. So their rate is the floor that
disagreement settles on. Only the order of the scores is used: a model that has learned from wrong labels
expects them, and by its own probabilities nothing is amiss.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.interpolate import Akima1DInterpolator
from scipy.optimize import isotonic_regression, minimize
from scipy.special import expit, gammainc, logit, logsumexp, ndtri

from sensitune.core.thread_limits import thread_limit
from sensitune.core.types import Array

# The rates that are considered, closer together near zero.
_EDGES = np.linspace(0, 0.45**0.5, 206)
RATES = ((_EDGES[:-1] + _EDGES[1:]) / 2) ** 2
# The prior of a rate is a gamma distribution with a mean of 5% and a median of 2%. It decides where the model
# is too weak to.
_PRIOR = np.diff(gammainc(0.5, _EDGES**2 / 0.1))
# The prior chance that two kinds of mistake are made at one rate.
_SAME_RATE = 0.8
# The log-odds that the model is right rise in step with its sureness. That is usually spread like a normal
# distribution's upper half, and sometimes like its tail, or evenly. Each shape has its prior chance.
_SHAPES: list[tuple[float, Callable[[Array], Array]]] = [
    (0.6, lambda ranks: ndtri((1 + ranks) / 2)),
    (0.3, lambda ranks: -np.log1p(-ranks)),
    (0.1, lambda ranks: 2 * ranks),
]
# No shape is exact, so more disagreements than these do not narrow the interval.
_MOST_DISAGREEMENTS = 5_000
# The first and the last bound a 95% interval.
_QUANTILES = (np.arange(20) + 0.5) / 20


@dataclass(frozen=True)
class Mistakes:
    """The rates of two kinds of mistake, and how far their total may be off."""

    rates: Array
    # Equally likely multiples of the total, in rising order.
    multiples: Array

    @classmethod
    def of(cls, first: Array, second: Array | None = None, share: float = 1.0) -> Self:
        """From each kind's log-likelihood of the `RATES`, and the first kind's share of the cases."""
        second = np.zeros(len(RATES)) if second is None else second
        prior = _SAME_RATE * np.diag(_PRIOR) + (1 - _SAME_RATE) * np.outer(_PRIOR, _PRIOR)
        joint = prior * np.exp(first[:, None] - first.max() + second - second.max())
        joint /= joint.sum()
        totals = share * RATES[:, None] + (1 - share) * RATES
        likely = np.quantile(totals, _QUANTILES, weights=joint, method="inverted_cdf")
        rates = np.array([(joint * RATES[:, None]).sum(), (joint * RATES).sum()])
        return cls(rates, likely / (joint * totals).sum())

    def chances(self, suspicions: Array, decoys: Array, weights: Array) -> Array:
        """Return the chance that each case is a mistake, which rises with its suspicion.

        Decoys are the suspicions that mistakes would raise, each weighted by how many are expected. A chance
        is the weight of the decoys at a level of suspicion, over the number of cases there.
        """
        if not len(suspicions):
            return np.zeros(0)
        levels, level_of, counts = np.unique(suspicions, return_inverse=True, return_counts=True)
        nearest = np.searchsorted((levels[:-1] + levels[1:]) / 2, decoys)
        expected = np.bincount(nearest, weights, len(levels)) / counts
        shares = isotonic_regression(expected, weights=counts).x.clip(0)
        capped = sum(np.minimum(shares * multiple, 1) for multiple in self.multiples)
        return np.asarray(capped)[level_of] / len(self.multiples)


def ranks_of(values: Array, classes: Array | None = None) -> Array:
    """Return ranks between 0 and 1, within each of the `classes`. Equal values share one."""
    classes, ranks = np.zeros(len(values)) if classes is None else classes, np.empty(len(values))
    for code in np.unique(classes):
        own = classes == code
        _, level_of, counts = np.unique(values[own], return_inverse=True, return_counts=True)
        ranks[own] = (counts.cumsum() - counts / 2)[level_of] / len(level_of)
    return ranks


def floor_likelihood(ranks: Array, agrees: Array, guess: float = 0.5, exposure: float = 1.0) -> Array:
    """Return the log-likelihood that disagreement has a floor of `exposure` times each of the `RATES`.

    `ranks` say how sure the model is, within each class, since one that has many wrong labels is never
    predicted as surely. Where it is least sure, it does no better than a coin or than `guess`, the share of
    labels that would agree with its answer anyway.
    """
    if not len(ranks):
        return np.zeros(len(RATES))
    bin_of = np.unique((12 * ndtri(ranks)).round(), return_inverse=True)[1]
    centres = np.bincount(bin_of, ranks) / np.bincount(bin_of)
    weight = min(1, _MOST_DISAGREEMENTS / max(int((~agrees).sum()), 1))
    hits, misses = weight * np.bincount(bin_of, agrees), weight * np.bincount(bin_of, ~agrees)

    def loss(sureness: Array, line: Array, rate: float) -> tuple[float, Array]:
        kept = 1 - exposure * rate
        highest = logit(np.clip(guess / kept, 0.5, 1 - 1e-6))
        right = expit(highest + line[0] + line[1] * sureness)
        agree = kept * right
        pull = (1 - right) * (misses * agree / (1 - agree) - hits)
        value = -(hits * np.log(agree) + misses * np.log1p(-agree)).sum()
        return value, np.array([pull.sum(), (pull * sureness).sum()])

    curves = [
        np.log(chance) + profile(partial(loss, shape(centres)), [0, 1], [(-12, 0), (0, 200)], jac=True)[0]
        for chance, shape in _SHAPES
    ]
    return np.asarray(logsumexp(curves, axis=0))


def profile(
    loss: Callable[[Array, float], Any], start: Any, bounds: Any, jac: bool = False
) -> tuple[Array, list[Array]]:
    """Return the highest log-likelihood at each of the `RATES`, and the coefficients that about reach it."""
    fits: dict[int, Any] = {}

    def fit(places: range, link: Any) -> None:
        for place in places:
            fits[place] = minimize(
                loss, link, args=(RATES[place],), jac=jac, method="L-BFGS-B", bounds=bounds
            )
            link = fits[place].x

    # L-BFGS-B hands its tiny matrices to BLAS's threads, which then mostly wait for each other.
    with thread_limit(1, "blas"):
        # A few rates are fitted, and then more around the likeliest. The rest are interpolated.
        fit(range(0, len(RATES), 12), start)
        best = min(fits, key=lambda place: fits[place].fun)
        fit(range(max(best - 9, 1), min(best + 10, len(RATES)), 3), fits[best].x)
    known, every = np.array(sorted(fits)), np.arange(len(RATES))
    curve = Akima1DInterpolator(known, [-fits[place].fun for place in known], method="makima")(every)
    return curve, [fits[place].x for place in known[np.abs(known - every[:, None]).argmin(axis=1)]]
