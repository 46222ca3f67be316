"""Holds a matrix whose first columns are dense, such as an encoder's vectors, and does arithmetic on them.

A dense column needs no index, and its weights lie side by side, so it costs a fraction of a sparse one.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sensitune.core.types import Array
from sensitune.linear.lanes import (
    first_lane,
    inlined,
    inlined_in_any_order,
    load,
    multiply_add,
    prefetch,
    store,
    zeros,
)

_FLOATS_IN_CACHE_LINE = 16


@dataclass(frozen=True)
class MixedMatrix:
    """Holds the columns of `dense`, which are finite, contiguous and float32, then those of `sparse`."""

    dense: Array
    sparse: Any

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.dense), self.dense.shape[1] + self.sparse.shape[1]

    def tocsr(self) -> Any:
        from scipy.sparse import csr_array, hstack

        return hstack([csr_array(self.dense), self.sparse.tocsr()], format="csr")


def dense_and_sparse(X: Any) -> tuple[Array, Any]:
    """Return the two parts of a `MixedMatrix`. Any other matrix counts as sparse."""
    if isinstance(X, MixedMatrix):
        return X.dense, X.sparse
    return np.empty((X.shape[0], 0), np.float32), X


@inlined
def prefetch_dense(dense: Array, row: int) -> None:
    columns = dense.shape[1]
    for column in range(0, columns, _FLOATS_IN_CACHE_LINE):
        prefetch(dense, row * columns + column)


@inlined_in_any_order
def _single_dot(dense: Array, row: int, table: Array, first: int) -> Any:
    weights, total = table.flat, np.float32(0)
    for column in range(dense.shape[1]):
        total += dense[row, column] * weights[first + column]
    return total


@inlined
def dense_dot(dense: Array, row: int, table: Array, first: int, width: Any) -> Any:
    """Multiply a row by the weights that begin at `table[first]`."""
    if len(width) == 1:
        # A single output leaves the lanes free for the columns.
        return zeros(width) + _single_dot(dense, row, table, first)
    # Four sums quarter the wait for each addition.
    a = b = c = d = zeros(width)
    columns = dense.shape[1]
    for quad in range(columns // 4):
        column = 4 * quad
        a = multiply_add(dense[row, column], load(table, first + column, width), a)
        b = multiply_add(dense[row, column + 1], load(table, first + column + 1, width), b)
        c = multiply_add(dense[row, column + 2], load(table, first + column + 2, width), c)
        d = multiply_add(dense[row, column + 3], load(table, first + column + 3, width), d)
    for column in range(columns // 4 * 4, columns):
        a = multiply_add(dense[row, column], load(table, first + column, width), a)
    return (a + b) + (c + d)


@inlined
def add_dense(dense: Array, row: int, amount: Any, table: Array, first: int, width: Any) -> None:
    """Add `amount` times a row to the weights that begin at `table[first]`."""
    if len(width) == 1:
        weights, factor = table.flat, first_lane(amount)
        for column in range(dense.shape[1]):
            weights[first + column] += dense[row, column] * factor
        return
    for column in range(dense.shape[1]):
        item = first + column
        store(table, item, multiply_add(dense[row, column], amount, load(table, item, width)))
