"""Takes singleton columns out of the matrix: those that occur in one row only, as most n-grams do.

Under the L2 penalty such a column's weight is its value times the row's dual coefficient. So a row's
singletons reduce to one number, their squared norm, and no pass over the data has to touch them.
"""

from typing import Any, NamedTuple

import numpy as np

from sensitune.core.jit import kernel
from sensitune.core.types import Array
from sensitune.linear.dense import add_dense, dense_dot
from sensitune.linear.lanes import any_less, blocks_of, inlined, load, multiply_add, store, width_of, zeros
from sensitune.linear.losses import magnitude
from sensitune.linear.matrix import SparseRows
from sensitune.linear.weights import Weights

# A table has a row for the intercept, one for the sum of the coefficients, one for each dense or shared
# column's weights, and then one for each training row's coefficients.
INTERCEPT, TOTAL, _FIRST_WEIGHT = range(3)
# Once the coefficients have added up to this, their sums need more than single precision.
_LARGE_SUM = 256.0


class ReducedRows(NamedTuple):
    """Holds the reduced matrix in the form that kernels take."""

    # Over the shared columns, numbered as in a table, and followed by one spare entry.
    rows: SparseRows
    # Squared norms, over a row's singleton columns and over all.
    singleton_norms: Array
    norms: Array
    # Where in a table the coefficients begin.
    first: int
    dense: Array


class ReducedMatrix:
    """Splits a matrix into shared columns and singletons, and maps a solver's table back to weights."""

    def __init__(self, rows: SparseRows, counts: Array, dense: Array) -> None:
        self.height, columns = dense.shape
        self.slots = np.empty(columns + len(counts), np.uint32)
        self.factors = np.empty(len(self.slots), np.float32)
        self.slots[:columns], self.factors[:columns] = _FIRST_WEIGHT + np.arange(columns), 1
        first, size = _number_shared(
            counts, _FIRST_WEIGHT + columns, self.slots[columns:], self.factors[columns:]
        )
        shared = SparseRows(
            np.zeros_like(rows.starts), np.empty(size + 1, np.uint32), np.empty(size + 1, np.float32)
        )
        self.rows = ReducedRows(
            shared, np.empty(self.height, np.float32), np.empty(self.height, np.float32), first, dense
        )
        spare = np.empty((2, len(counts)), np.uint32)
        _reduce(rows, self.slots[columns:], self.factors[columns:], self.rows, spare)
        self.rows.norms[:] += np.einsum("ij,ij->i", dense, dense)

    def new_table(self, outputs: int) -> Array:
        return blocks_of(self.rows.first + self.height, outputs)

    def coefficients(self, table: Array) -> Array:
        return table[:, self.rows.first :]

    def weights(self, table: Array, intercept: Array) -> Weights:
        return Weights(self.slots, self.factors, table, intercept)

    def fill_weights(self, table: Array) -> None:
        for block in table:
            fill_weights(self.rows, block, np.empty_like(block[: self.rows.first]), width_of(table))


@inlined
def row_dot(rows: SparseRows, row: int, weights: Array, width: Any) -> Any:
    starts, indices, values = rows
    # Two sums halve the wait for each addition.
    even, odd = zeros(width), zeros(width)
    entry, end, one = starts[row], starts[row + 1], np.uint64(1)
    while entry + one < end:
        even = multiply_add(values[entry], load(weights, indices[entry], width), even)
        odd = multiply_add(values[entry + one], load(weights, indices[entry + one], width), odd)
        entry += one + one
    last = values[entry] if entry < end else np.float32(0)
    return multiply_add(last, load(weights, indices[entry], width), even) + odd


@inlined
def add_row(rows: SparseRows, row: int, amount: Any, weights: Array, width: Any) -> None:
    starts, indices, values = rows
    for entry in range(starts[row], starts[row + 1]):
        column = indices[entry]
        store(weights, column, multiply_add(values[entry], amount, load(weights, column, width)))


@inlined
def reduced_dot(data: ReducedRows, row: int, table: Array, width: Any) -> Any:
    """Multiply a row's dense and shared columns by their weights."""
    total = row_dot(data.rows, row, table, width)
    return total + dense_dot(data.dense, row, table, _FIRST_WEIGHT, width) if data.dense.shape[1] else total


@inlined
def add_reduced(data: ReducedRows, row: int, amount: Any, table: Array, width: Any) -> None:
    add_row(data.rows, row, amount, table, width)
    add_dense(data.dense, row, amount, table, _FIRST_WEIGHT, width)


@inlined
def _kahan_add(table: Array, errors: Array, item: int, amount: Any, width: Any) -> None:
    """Add with Kahan's summation. Over rows sorted by label, float32 sums grow huge and cancel to noise."""
    old, amount = load(table, item, width), amount - load(errors, item, width)
    new = old + amount
    store(errors, item, (new - old) - amount)
    store(table, item, new)


@kernel(_nrt=False)
def fill_weights(data: ReducedRows, table: Array, spare: Array, width: Any) -> None:
    """Set the weights from the coefficients, in a fixed order: a stored model gets the same bits back."""
    starts, indices, values = data.rows
    for item in range(TOTAL, data.first):
        store(table, item, zeros(width))
    store(spare, TOTAL, zeros(width))
    large = False
    for row in range(len(starts) - 1):
        amount = load(table, data.first + row, width)
        if not any_less(0.0, magnitude(amount)):
            continue
        _kahan_add(table, spare, TOTAL, amount, width)
        if not large and any_less(_LARGE_SUM, magnitude(load(table, TOTAL, width))):
            large = True
            for item in range(_FIRST_WEIGHT, data.first):
                store(spare, item, zeros(width))
        if large:
            for entry in range(starts[row], starts[row + 1]):
                _kahan_add(table, spare, indices[entry], values[entry] * amount, width)
            for column in range(data.dense.shape[1]):
                _kahan_add(table, spare, _FIRST_WEIGHT + column, data.dense[row, column] * amount, width)
        else:
            add_reduced(data, row, amount, table, width)


@kernel(_nrt=False)
def _number_shared(counts: Array, slot: int, slots: Array, factors: Array) -> tuple[int, int]:
    entries = 0
    for column in range(len(counts)):
        shared = counts[column] > 1
        slots[column], factors[column] = slot * shared, shared
        slot += shared
        entries += counts[column] * shared
    return slot, entries


@kernel(_nrt=False)
def _reduce(rows: SparseRows, slots: Array, factors: Array, reduced: ReducedRows, spare: Array) -> None:
    starts, indices, values = rows
    (new_starts, new_indices, new_values), singleton_norms, norms, first, _ = reduced
    size, found, own_places = np.uint64(0), spare[0], spare[1]
    for row in range(len(norms)):
        start, length = starts[row], starts[row + 1] - starts[row]
        # The look-ups come first, so that the processor can wait for many of them at once.
        for place in range(length):
            found[place] = slots[indices[start + place]]
        singleton_norm = norm = np.float32(0)
        singletons = np.uint64(0)
        for place in range(length):
            value, shared = values[start + place], np.uint64(found[place] != 0)
            new_indices[size], new_values[size], own_places[singletons] = found[place], value, place
            size, singletons = size + shared, singletons + np.uint64(1) - shared
            norm += value * value
        for place in own_places[:singletons]:
            column, value = indices[start + place], values[start + place]
            slots[column], factors[column] = first + row, value
            singleton_norm += value * value
        new_starts[row + 1], singleton_norms[row], norms[row] = size, singleton_norm, norm
    new_indices[size] = 0
