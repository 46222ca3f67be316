"""Turns parsed inputs into the matrix that trees read: scaled numbers, category codes and linear scores."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, hstack, issparse

from sensitune.core.types import Array, Rows, State
from sensitune.models.features.blocks import Features
from sensitune.models.features.numbers import sparse_rows

# Trees read the commonest so many. The linear score reads them all.
MOST_CATEGORIES, MOST_SPARSE_COLUMNS = 250, 1000
_LARGEST = 1e30
_SAMPLED_ROWS = 1000


@dataclass(frozen=True)
class TreeInputs:
    """Holds what a training subset taught about each block of `Features`. Texts have no columns here."""

    features: Features
    learned: list[State]

    @classmethod
    def learn(cls, features: Features, parsed: list[State], rows: Rows) -> Self:
        learned: list[State] = []
        for block, values in zip(features.blocks, parsed, strict=True):
            if block.kind == "number":
                learned.append({"exponents": _exponents(values["values"][_sample(rows)])})
            elif block.kind == "category":
                kept = [_commonest(codes, MOST_CATEGORIES) for codes in values["codes"][rows].T]
                learned.append({"kept": kept})
            elif block.kind == "sparse":
                matrix = sparse_rows(values, rows, **block.featurizer.state())
                columns = _commonest(matrix.indices, MOST_SPARSE_COLUMNS)
                sample = matrix[_sample(np.arange(len(rows)))][:, columns].toarray()
                learned.append({"columns": columns, "exponents": _exponents(sample)})
            else:
                learned.append({})
        return cls(features, learned)

    @property
    def categorical(self) -> list[int]:
        """The positions of the columns that hold categories. They follow those of the numbers."""
        first = sum(len(block.get("exponents", ())) for block in self.learned)
        return list(range(first, first + sum(len(block.get("kept", ())) for block in self.learned)))

    def matrix(self, parsed: list[State], rows: Rows, linear_scores: Array | None) -> Any:
        """Return the columns of `rows`, where NaN is a missing number, or a rare or unknown category."""
        parts: list[Any] = []
        for block, values, learned in zip(self.features.blocks, parsed, self.learned, strict=True):
            if block.kind == "number":
                parts.append(_scaled(values["values"][rows], learned["exponents"]))
            elif block.kind == "category":
                parts += map(_positions, values["codes"][rows].T, learned["kept"], strict=True)
            elif block.kind == "sparse":
                matrix = sparse_rows(values, rows, **block.featurizer.state())[:, learned["columns"]]
                matrix.data = _scaled(matrix.data, learned["exponents"][matrix.indices])
                parts.append(matrix)
        parts += [] if linear_scores is None else [linear_scores]
        if any(map(issparse, parts)):
            return hstack(list(map(csr_array, parts)), format="csr", dtype=np.float64)
        return np.hstack([np.zeros((len(rows), 0)), *parts])


def _sample(rows: Rows) -> Rows:
    return rows[:: 1 + len(rows) // _SAMPLED_ROWS]


def _exponents(values: Array) -> Array:
    """Return the binary exponent of each column's typical magnitude, since LightGBM reads 1e-35 as zero."""
    magnitudes = np.sort(np.where(values == 0, np.nan, np.abs(values)), axis=0)
    middle = np.count_nonzero(~np.isnan(magnitudes), axis=0) // 2
    return np.frexp(np.nan_to_num(magnitudes[middle, np.arange(values.shape[1])]))[1]


def _scaled(values: Array, exponents: Array) -> Array:
    with np.errstate(over="ignore", under="ignore"):
        return np.clip(np.ldexp(values, -exponents), -_LARGEST, _LARGEST)


def _commonest(codes: Array, count: int) -> Array:
    """Return the commonest codes, in order of first appearance, which depends on no other rows."""
    distinct, firsts, counts = np.unique(codes, return_index=True, return_counts=True)
    kept = np.lexsort((firsts, -counts))[:count]
    return distinct[kept[np.argsort(firsts[kept])]]


def _positions(codes: Array, kept: Array) -> Array:
    """Return a column of each code's position among the kept ones."""
    # The table's last entry stays NaN, for the code -1 of an unknown category.
    table = np.full(max(codes.max(initial=0), kept.max()) + 2, np.nan)
    table[kept] = np.arange(len(kept))
    return table[codes, None]
