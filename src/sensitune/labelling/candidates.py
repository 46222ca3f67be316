"""Keeps the best rows of a stream in bounded memory, with no copy of each other or of a labelled row."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sensitune.core.types import Array, Rows
from sensitune.data.columns.cells import first_seen_codes, objects, strings
from sensitune.data.corpus import Corpus, Inputs, Layout, is_frame, join_inputs, take_inputs
from sensitune.data.near_copies import CopyIndex, Signatures, signatures
from sensitune.data.streaming import Batch
from sensitune.data.table import SheetCells, Table
from sensitune.data.units import repeats_by_chance, row_keys

# Copies are looked for once a list has grown to this many times its size, and by so many rows.
_GROWTH, _FEWEST_NEW_ROWS = 3, 2_000


@dataclass(frozen=True)
class Candidates:
    """Rows of the pool. Each field has an entry for each."""

    positions: Rows
    priorities: Array
    # Equal for exact copies.
    keys: Array
    # The pool's own cells, by column.
    records: Array
    inputs: Inputs
    vectors: Array | None

    def __len__(self) -> int:
        return len(self.positions)

    def take(self, rows: Rows) -> Self:
        own: list[Any] = [None if part is None else take_inputs(part, rows) for part in vars(self).values()]
        return type(self)(*own)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Join the parts. The result has vectors only if each part does."""
        fields = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(None if any(one is None for one in own) else join_inputs(own) for own in fields))  # type: ignore[arg-type]


class CopyFilter:
    """Finds the rows that copy a labelled row or an earlier one."""

    def __init__(self, labelled: Sequence[Corpus]) -> None:
        first = labelled[0]
        self.layout: Layout = first.layout
        # Where a table has so few values that different cases look alike, only an id tells a copy.
        self._by_id = False
        if self.layout.form != "text":
            codes = first_seen_codes(row_keys(first.inputs).tolist())[0]
            self._by_id = repeats_by_chance(first.inputs, len(first), codes)
        self.labelled_keys = np.concatenate([self.keys(part.inputs, part.ids.tolist()) for part in labelled])
        self._labelled = [own for part in labelled if (own := self._signatures(part.inputs)) is not None]

    def keys(self, inputs: Inputs, ids: list[Any]) -> Array:
        """Return a number for each row that exact copies share. It is 0 for an empty text."""
        if self.layout.form == "text":
            return signatures(strings(inputs)).keys
        keys = row_keys(inputs) | np.uint64(1)
        return (keys + row_keys(strings(ids)) if self._by_id else keys).view(np.int64)

    def originals(self, rows: Candidates) -> Rows:
        """Return the rows that copy no labelled row and no earlier one."""
        keys, known = np.concatenate([self.labelled_keys, rows.keys]), len(self.labelled_keys)
        _, firsts, codes = np.unique(keys, return_index=True, return_inverse=True)
        originals = firsts[codes]
        if (own := self._signatures(rows.inputs)) is not None:
            originals = CopyIndex(*self._labelled, own).originals(originals)
        return np.flatnonzero(originals[known:] == np.arange(known, len(keys)))

    def _signatures(self, inputs: Inputs) -> Signatures | None:
        if self.layout.form == "text":
            return signatures(strings(inputs))
        names = [name for name, kind in self.layout.columns.items() if kind == "text"]
        if not names or not is_frame(inputs):
            return None
        return signatures(list(map(" ".join, zip(*(strings(list(inputs[n])) for n in names), strict=True))))


class BestRows:
    """Holds the `size` rows of the highest priority that have been offered, apart from copies."""

    def __init__(self, size: int, copies: CopyFilter) -> None:
        self.size, self.copies = size, copies
        self._parts: list[Candidates] = []
        # No row at or below it can be among the best.
        self._floor = -math.inf if size else math.inf
        # The highest priority with which each key has been seen.
        self._seen: dict[int, float] = dict.fromkeys([0, *copies.labelled_keys.tolist()], math.inf)

    def offer(self, batch: Batch, first: int, priorities: Array, vectors: Array | None = None) -> None:
        """Consider a batch that starts at position `first`. A priority of minus infinity bars a row."""
        rows = np.flatnonzero(priorities > self._floor)
        if not len(rows):
            return
        keys = self.copies.keys(take_inputs(batch.inputs, rows), take_inputs(batch.ids, rows))
        new = []
        for number, (key, priority) in enumerate(zip(keys.tolist(), priorities[rows].tolist(), strict=True)):
            if priority > self._seen.get(key, -math.inf):
                self._seen[key] = priority
                new.append(number)
        if not new:
            return
        rows = rows[new]
        inputs, records = take_inputs(batch.inputs, rows), _records(batch.table, rows, first)
        own = None if vectors is None else vectors[rows]
        self._parts.append(Candidates(first + rows, priorities[rows], keys[new], records, inputs, own))
        if sum(map(len, self._parts)) > _GROWTH * self.size + _FEWEST_NEW_ROWS:
            self.best()

    def best(self) -> Candidates | None:
        """Drop the copies and the rows beyond the size, and return the others, best first."""
        if not self._parts:
            return None
        rows = Candidates.join(self._parts)
        rows = rows.take(np.lexsort((rows.positions, -rows.priorities)))
        rows = rows.take(self.copies.originals(rows)[: self.size])
        self._parts = [rows] if len(rows) else []
        if len(rows) == self.size:
            self._floor = float(rows.priorities[-1])
        return rows if len(rows) else None


def _sheet_value(cell: Any) -> Any:
    """A sheet has no gaps and no whole numbers, only empty texts and floats."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return int(cell)
    return None if cell == "" else cell


def _records(table: Table, rows: Rows, first: int) -> Array:
    # A matrix has no cells to show, so its rows are named by their numbers.
    columns = table.take(rows.tolist()).columns if table.matrix is None else {}
    for name in columns:
        if isinstance(cells := table.columns[name], SheetCells):
            columns[name] = [_sheet_value(cells.values[row]) for row in rows]
    columns = columns or {"row": (first + rows + 1).tolist()}
    return objects([dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)])
