"""Packs the arrays of a fit's predictions into less room.

Answers and row numbers lose nothing. The scores of many classes can be rounded, apart from each row's best.
"""

import math
from compression import zstd
from functools import cache
from typing import Any

import numpy as np

from sensitune.core.jit import kernel
from sensitune.core.types import Array, State

# Scores are rounded to this share of the interquartile range of their class's scores.
STEP = 1 / 8
_SAMPLED_ROWS = 200
# The code of a score that is stored as it is. Other codes count steps from the class's median.
_EXACT = -128
# Scores this many steps above the median stay exact, since they decide a class's average precision.
_OUTSTANDING = 16


def packed(array: Array) -> Array | State:
    """Return booleans as compressed bits, and counts in the smallest type that holds them."""
    if array.dtype == bool:
        return {"bits": _compressed(np.packbits(array)), "shape": array.shape}
    if array.dtype.kind == "i" and array.min(initial=0) >= 0:
        return {"counts": array.astype(np.min_scalar_type(array.max(initial=0))), "type": array.dtype.str}
    return array


def rounded(scores: Array, *, probabilities: bool) -> State:
    """Return a matrix of class scores in about six bits each. Probabilities are rounded as logarithms.

    Each row's three highest scores stay exact, and so does any that is far from its class's others.
    """
    with np.errstate(all="ignore"):
        values = np.ascontiguousarray(np.log(scores) if probabilities else scores, np.float32)
        sample = np.sort(values[:: 1 + len(values) // _SAMPLED_ROWS].T)
        low, median, high = sample[:, len(sample.T) * np.arange(1, 4) // 4].T.copy()
        # Where most of a class's scores are equal, the step is so small that all the others stay exact.
        step = np.fmax((high - low) * STEP, np.float32(1e-30))
    codes = np.empty(values.shape, np.int8)
    _round_kernel()(values, median, step, _dither(len(values)), codes)
    return {
        "codes": _compressed(codes),
        "median": median,
        "step": step,
        "exact": scores[np.divmod(np.flatnonzero(codes == _EXACT), len(step))],
        "logarithms": probabilities,
    }


def unpacked(stored: Array | State) -> Array:
    """Return the array that `packed` or `rounded` was given, as nearly as it was kept."""
    if not isinstance(stored, dict):
        return stored
    if "counts" in stored:
        return stored["counts"].astype(stored["type"])
    if "bits" in stored:
        bits = np.frombuffer(zstd.decompress(stored["bits"]), np.uint8)
        return np.unpackbits(bits, count=math.prod(stored["shape"])).view(bool).reshape(stored["shape"])
    codes = np.frombuffer(zstd.decompress(stored["codes"]), np.int8).reshape(-1, len(stored["step"]))
    scores = np.subtract(codes, _dither(len(codes))[:, None], dtype=stored["exact"].dtype)
    with np.errstate(all="ignore"):
        scores *= stored["step"]
        scores += stored["median"]
        if stored["logarithms"]:
            np.exp(scores, out=scores)
    scores[codes == _EXACT] = stored["exact"]
    return scores


def _compressed(array: Array) -> Array:
    return np.frombuffer(zstd.compress(array.data, level=1), np.uint8)


def _dither(rows: int) -> Array:
    """Return how far each row's steps are shifted. Otherwise rounding would make ties, which bias metrics."""
    return (np.arange(rows) * (5**0.5 - 1) / 2 % 1 - 0.5).astype(np.float32)


@cache
def _round_kernel() -> Any:
    # Not a decorator, so that opening a run does not import numba.
    return kernel()(_round)


def _round(values: Array, median: Array, step: Array, dither: Array, codes: Array) -> None:
    for row in range(len(values)):
        first = second = third = np.float32(-np.inf)
        for value in values[row]:
            third = max(third, min(second, value))
            second = max(second, min(first, value))
            first = max(first, value)
        for column in range(len(step)):
            value = values[row, column]
            steps = np.rint((value - median[column]) / step[column] + dither[row])
            # A score that rounding could lift among the highest stays exact too.
            is_rounded = (
                (steps > _EXACT) & (steps < _OUTSTANDING) & (value + step[column] / np.float32(2) < third)
            )
            codes[row, column] = steps if is_rounded else np.float32(_EXACT)
