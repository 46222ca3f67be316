"""Converts any feature matrix to the one sparse form that kernels take, and does arithmetic on it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.jit import kernel
from sensitune.core.types import Array
from sensitune.linear.lanes import ANY_ORDER, inlined, prefetch
from sensitune.linear.solvers import LARGEST_MAGNITUDE


class SparseRows(NamedTuple):
    """Holds a CSR matrix, or a CSC one as its transpose. Unsigned indices need no test for negatives."""

    starts: Array
    indices: Array
    values: Array


@dataclass(frozen=True)
class PlainCsr:
    """Holds the arrays of a CSR matrix with finite values and no repeated entry.

    Importing SciPy's would take a tenth of a small study's time.
    """

    data: Array
    indices: Array
    indptr: Array
    shape: tuple[int, int]

    def tocsr(self) -> Any:
        from scipy.sparse import csr_array

        return csr_array((self.data, self.indices, self.indptr), self.shape)


def as_csr(X: Any) -> Any:
    if isinstance(X, PlainCsr):
        return X
    from scipy.sparse import csr_array, issparse

    return X if issparse(X) and X.format == "csr" else csr_array(X)


def sparse_of(csr: Any) -> SparseRows:
    with np.errstate(over="ignore"):
        values = np.require(csr.data, np.float32, ["C", "W"])
    indices = np.require(csr.indices, np.int32, ["C", "W"]).view(np.uint32)
    return SparseRows(csr.indptr.astype(np.uint64), indices, values)


def training_rows(X: Any) -> tuple[SparseRows, int]:
    """Check the values of X, and return its rows and the number of its columns."""
    if isinstance(X, PlainCsr):
        return sparse_of(X), X.shape[1]
    csr = as_csr(X)
    if not max(csr.data.max(initial=0), -float(csr.data.min(initial=0))) <= LARGEST_MAGNITUDE:
        entry = np.argmin(np.abs(csr.data.astype(float)) <= LARGEST_MAGNITUDE)
        row = np.searchsorted(csr.indptr, entry, side="right") - 1
        raise InputError(
            f"Feature column {csr.indices[entry]} holds {csr.data[entry]:g} in row {row} "
            f"(both count from 0). Features cannot be NaN, inf or above {LARGEST_MAGNITUDE:g} in size: "
            "fill, rescale or drop that column."
        )
    rows = sparse_of(csr)
    if _repeats_a_column(rows, np.zeros(csr.shape[1], np.uint32)):
        csr = csr.copy()
        csr.sum_duplicates()
        rows = sparse_of(csr)
    return rows, csr.shape[1]


def column_counts(rows: SparseRows, columns: int) -> Array:
    counts = np.zeros(columns, np.uint32)
    _count(rows.indices, counts)
    return counts


def keep_columns(rows: SparseRows, counts: Array, kept: Array, bias: float) -> SparseRows:
    """Return the rows with only the `kept` columns, in that order, then a column of `bias` if positive."""
    size = int(counts[kept].sum()) + (len(rows.starts) if bias > 0 else 1)
    places = np.full(len(counts), -1, np.int32)
    places[kept] = np.arange(len(kept), dtype=np.int32)
    result = SparseRows(np.zeros_like(rows.starts), np.empty(size, np.uint32), np.empty(size, np.float32))
    _keep(rows, places, bias, len(kept), result)
    return SparseRows(result.starts, result.indices[: size - 1], result.values[: size - 1])


def transposed(rows: SparseRows, columns: int) -> SparseRows:
    starts = np.zeros(columns + 1, np.uint64)
    np.cumsum(column_counts(rows, columns), out=starts[1:])
    result = SparseRows(starts, np.empty_like(rows.indices), np.empty_like(rows.values))
    _transpose(rows, starts.copy(), result)
    return result


@inlined
def prefetch_row(rows: SparseRows, row: int) -> None:
    """Start to fetch a row. In a large matrix, waiting for it takes longer than the arithmetic."""
    for line in range(3):
        prefetch(rows.indices, rows.starts[row] + np.uint64(16 * line))
        prefetch(rows.values, rows.starts[row] + np.uint64(16 * line))


@kernel()
def combine(rows: SparseRows, amounts: Array, total: Array) -> None:
    """Set `total` to the sum of the rows, each times its amount. Rows whose amount is zero cost nothing."""
    starts, indices, values = rows
    for column in range(len(total)):
        total[column] = 0
    used, count = np.empty(len(amounts), np.uint32), np.uint64(0)
    for row in range(len(amounts)):
        used[count] = row
        count += np.uint64(amounts[row] != 0)
    for place in range(count):
        row, amount = used[place], amounts[used[place]]
        prefetch_row(rows, used[min(place + np.uint64(4), count - np.uint64(1))])
        for entry in range(starts[row], starts[row + 1]):
            total[indices[entry]] += amount * values[entry]


@kernel(fastmath=ANY_ORDER, _nrt=False)
def multiply(rows: SparseRows, vector: Array, products: Array) -> None:
    starts, indices, values = rows
    for row in range(len(products)):
        total = 0.0
        for entry in range(starts[row], starts[row + 1]):
            total += values[entry] * vector[indices[entry]]
        products[row] = total


@kernel()
def _transpose(rows: SparseRows, next_free: Array, result: SparseRows) -> None:
    starts, indices, values = rows
    for row in range(len(starts) - 1):
        for entry in range(starts[row], starts[row + 1]):
            place = next_free[indices[entry]]
            result.indices[place], result.values[place] = row, values[entry]
            next_free[indices[entry]] += np.uint64(1)


@kernel()
def _repeats_a_column(rows: SparseRows, last_row: Array) -> bool:
    starts, indices, _ = rows
    repeats = False
    for row in range(1, len(starts)):
        for entry in range(starts[row - 1], starts[row]):
            repeats |= last_row[indices[entry]] == row
            last_row[indices[entry]] = row
    return repeats


@kernel()
def _count(indices: Array, counts: Array) -> None:
    for column in indices:
        counts[column] += 1


@kernel()
def _keep(rows: SparseRows, places: Array, bias: float, bias_place: int, result: SparseRows) -> None:
    starts, indices, values = rows
    new_starts, new_indices, new_values = result
    size = np.uint64(0)
    for row in range(len(starts) - 1):
        for entry in range(starts[row], starts[row + 1]):
            # Writing first and counting after needs one spare entry, and no branch to mispredict.
            place = places[indices[entry]]
            new_indices[size], new_values[size] = place, values[entry]
            size += np.uint64(place >= 0)
        if bias > 0:
            new_indices[size], new_values[size] = bias_place, bias
            size += np.uint64(1)
        new_starts[row + 1] = size
