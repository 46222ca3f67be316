"""Reads the three numbers of an `Estimate`, always as its value, its low end and its high end."""

import numpy as np

from sensitune.core.summary import Estimate
from sensitune.core.types import Array


def as_tuple(estimate: Estimate) -> tuple[float | None, float | None, float | None]:
    return estimate["value"], estimate["low"], estimate["high"]


def as_array(estimate: Estimate) -> Array:
    """Return the three numbers, with NaN for an unknown one."""
    return np.array(as_tuple(estimate), np.float64)


def negated(estimate: Estimate) -> Estimate:
    value, high, low = (None if number is None else -number for number in as_tuple(estimate))
    return {"value": value, "low": low, "high": high}
