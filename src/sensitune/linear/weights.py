"""Stores weights in a form that scores quickly, without a dense row for every feature."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.jit import kernel
from sensitune.core.types import Array
from sensitune.linear.dense import dense_and_sparse, dense_dot
from sensitune.linear.lanes import (
    blocks_of,
    from_blocks,
    load,
    multiply_add,
    store,
    to_blocks,
    width_of,
    zeros,
)
from sensitune.linear.matrix import PlainCsr, SparseRows, as_csr, sparse_of


@dataclass(frozen=True)
class Weights:
    """Holds the weights in blocks of lanes. Those of feature j are `factors[j] * table[:, slots[j]]`."""

    slots: Array
    factors: Array
    table: Array
    intercept: Array

    @classmethod
    def from_sparse(cls, by_output: PlainCsr, intercept: Array) -> Weights:
        """Build the weights from a matrix of shape (outputs, features). NumPy checks its indices."""
        outputs, features = by_output.shape
        factors = np.zeros(features, np.float32)
        factors[by_output.indices] = 1
        used = np.flatnonzero(factors > 0)
        slots = np.zeros(features, np.uint32)
        slots[used] = np.arange(1, len(used) + 1)
        table = blocks_of(len(used) + 1, outputs)
        block, lane = np.divmod(np.repeat(np.arange(outputs), np.diff(by_output.indptr)), table.shape[2])
        table[block, slots[by_output.indices], lane] = by_output.data
        return cls(slots, factors, table, np.asarray(intercept, np.float32))

    def dense(self, features: Array | slice = slice(None)) -> Array:
        """Return the weights of these features, with shape (features, outputs)."""
        return (
            from_blocks(self.table.take(self.slots[features], axis=1), len(self.intercept))
            * self.factors[features, None]
        )

    def sparse(self) -> PlainCsr:
        """Return the weights that are not zero, with shape (outputs, features)."""
        used = np.flatnonzero(self.factors != 0).astype(np.int32)
        weights = np.ascontiguousarray(self.dense(used).T)
        present = weights != 0
        starts = np.concatenate([[0], present.sum(axis=1).cumsum()])
        columns = np.broadcast_to(used, weights.shape)[present]
        return PlainCsr(weights[present], columns, starts, (len(self.intercept), len(self.slots)))

    def scores(self, X: Any) -> Array:
        dense, sparse = dense_and_sparse(X)
        csr, first = as_csr(sparse), dense.shape[1]
        if (columns := first + csr.shape[1]) != len(self.slots):
            raise InputError(f"The model has {len(self.slots)} features and the data has {columns}.")
        blocks, _, width = self.table.shape
        outputs = len(self.intercept)
        intercept = np.zeros(blocks * width, np.float32)
        intercept[:outputs] = self.intercept
        scores = np.empty((csr.shape[0], blocks * width), np.float32)
        slots, factors, lanes = self.slots[first:], self.factors[first:], width_of(self.table)
        _score(sparse_of(csr), slots, factors, self.table, intercept, scores, lanes)
        if first:
            _add_dense_scores(dense, to_blocks(self.dense(slice(first))), scores, lanes)
        return scores[:, :outputs]


@kernel()
def _score(
    rows: SparseRows, slots: Array, factors: Array, table: Array, intercept: Array, scores: Array, width: Any
) -> None:
    starts, indices, values = rows
    blocks, height, _ = table.shape
    for block in range(blocks):
        for row in range(len(starts) - 1):
            total = zeros(width)
            for entry in range(starts[row], starts[row + 1]):
                column = indices[entry]
                weights = factors[column] * load(table, block * height + slots[column], width)
                total = multiply_add(values[entry], weights, total)
            store(scores, row * blocks + block, total + load(intercept, block, width))


@kernel(_nrt=False)
def _add_dense_scores(dense: Array, table: Array, scores: Array, width: Any) -> None:
    """Score row by row, since BLAS would make a row's last digits depend on the rows beside it."""
    blocks, height, _ = table.shape
    for block in range(blocks):
        for row in range(len(dense)):
            total = dense_dot(dense, row, table, block * height, width)
            store(scores, row * blocks + block, load(scores, row * blocks + block, width) + total)
