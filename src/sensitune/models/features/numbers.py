"""Scales dense and sparse numbers for a linear model."""

from typing import Any, Self

import numpy as np

from sensitune.core.types import Array, Rows, State
from sensitune.linear.matrix import PlainCsr

# A value far outside the training range must not overflow single precision.
_LARGEST_FEATURE = 1e12


def mean_and_spread(values: Array, weights: Array) -> tuple[Array, Array]:
    """Return each column's weighted mean and standard deviation, ignoring missing cells.

    A constant column's spread is 1, or its magnitude if that is larger.
    """
    present = ~np.isnan(values)
    counted = present * weights[:, None]
    total = np.maximum(counted.sum(axis=0), np.finfo(float).tiny)
    filled = np.where(present, values, 0.0)
    # Squares of huge or minute values stay representable in units of the largest.
    unit = np.abs(filled).max(axis=0, initial=np.finfo(float).tiny)
    filled /= unit
    mean = (counted * filled).sum(axis=0) / total
    spread = np.sqrt((counted * (filled - mean) ** 2).sum(axis=0) / total)
    return mean * unit, np.where(spread > 1e-13, spread * unit, np.maximum(unit, 1.0))


class NumberFeaturizer:
    """Standardises each column. A missing cell gets the mean, and a flag in a column of its own."""

    @classmethod
    def start(cls, values: Any) -> tuple[Self, State]:
        featurizer = cls()
        return featurizer, featurizer.parse(values)

    def parse(self, values: Any) -> State:
        dense = values.toarray() if hasattr(values, "toarray") else values
        return {"values": np.asarray(dense, dtype=np.float64)}

    def learn(self, parsed: State, rows: Rows, weights: Array) -> State:
        mean, spread = mean_and_spread(parsed["values"][rows], weights)
        return {"mean": mean, "spread": spread}

    def encode(self, parsed: State, rows: Rows, learned: State) -> PlainCsr:
        values = parsed["values"][rows]
        count, width = values.shape
        missing = np.isnan(values)
        with np.errstate(over="ignore"):
            scaled = np.clip(
                (values - learned["mean"]) / learned["spread"], -_LARGEST_FEATURE, _LARGEST_FEATURE
            )
        data = np.where(missing, 1.0, scaled).astype(np.float32)
        indices = np.arange(0, 2 * width, 2, dtype=np.int32) + missing
        indptr = np.arange(count + 1, dtype=np.int32) * width
        return PlainCsr(data.ravel(), indices.ravel(), indptr, (count, 2 * width))

    def state(self) -> State:
        return {}


class SparseFeaturizer:
    """Scales down the columns of a sparse matrix that exceed 1 in magnitude, and keeps zeros."""

    def __init__(self, width: int) -> None:
        self.width = width

    @classmethod
    def start(cls, values: Any) -> tuple[Self, State]:
        featurizer = cls(values.shape[1])
        return featurizer, featurizer.parse(values)

    def parse(self, values: Any) -> State:
        from scipy.sparse import csr_array

        matrix = csr_array(values, dtype=np.float64, copy=True)
        matrix.resize((matrix.shape[0], self.width))
        matrix.sum_duplicates()
        return {"data": matrix.data, "indices": matrix.indices, "indptr": matrix.indptr}

    def learn(self, parsed: State, rows: Rows, weights: Array) -> State:
        matrix, largest = sparse_rows(parsed, rows[weights > 0], self.width), np.ones(self.width)
        np.maximum.at(largest, matrix.indices, np.abs(matrix.data))
        return {"largest": largest}

    def encode(self, parsed: State, rows: Rows, learned: State) -> PlainCsr:
        matrix = sparse_rows(parsed, rows, self.width)
        scaled = np.clip(
            matrix.data / learned["largest"][matrix.indices], -_LARGEST_FEATURE, _LARGEST_FEATURE
        )
        return PlainCsr(scaled.astype(np.float32), matrix.indices, matrix.indptr, matrix.shape)

    def state(self) -> State:
        return {"width": self.width}


def sparse_rows(parsed: State, rows: Rows, width: int) -> Any:
    """Return these rows of what a `SparseFeaturizer` parsed."""
    shape = (len(parsed["indptr"]) - 1, width)
    return PlainCsr(parsed["data"], parsed["indices"], parsed["indptr"], shape).tocsr()[rows]
