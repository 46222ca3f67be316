"""One-hot encodes categorical columns."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from sensitune.core.types import Array, Rows, State
from sensitune.linear.matrix import PlainCsr

_UNKNOWN = -1


class CategoryFeaturizer:
    """One-hot encodes a list of columns. A missing cell is the category "".

    A category that a subset lacks leaves an empty column, whose weight stays 0: nothing is left to learn.
    """

    def __init__(self, categories: list[list[str]]) -> None:
        self.categories = categories
        self._columns: list[dict[str, int]] = []
        self._width = 0
        for names in categories:
            self._columns.append({name: column for column, name in enumerate(names, self._width)})
            self._width += len(names)

    @classmethod
    def start(cls, values: Sequence[Sequence[str]]) -> tuple[Self, State]:
        featurizer = cls([list(dict.fromkeys(cells)) for cells in values])
        return featurizer, featurizer.parse(values)

    def parse(self, values: Sequence[Sequence[str]]) -> State:
        codes = [
            np.array([columns.get(cell, _UNKNOWN) for cell in cells], np.int32)
            for columns, cells in zip(self._columns, values, strict=True)
        ]
        return {"codes": np.column_stack(codes)}

    def learn(self, parsed: State, rows: Rows, weights: Array) -> State:
        return {}

    def encode(self, parsed: State, rows: Rows, learned: State) -> PlainCsr:
        codes = parsed["codes"][rows]
        known = codes != _UNKNOWN
        indptr = np.zeros(len(rows) + 1, np.int32)
        np.cumsum(known.sum(axis=1), out=indptr[1:])
        ones = np.ones(indptr[-1], np.float32)
        return PlainCsr(ones, codes[known], indptr, (len(rows), self._width))

    def state(self) -> State:
        return {"categories": self.categories}
