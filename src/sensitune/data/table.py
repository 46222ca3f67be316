"""Defines `Table`, the columns of raw cells that every format's reader returns."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.summary import Finding
from sensitune.core.types import Array, TaskType
from sensitune.data import limits
from sensitune.data.corpus import ColumnKind, Layout, ReadOptions
from sensitune.data.wording import listed, note, quoted, warning

# A list of strings or of JSON values, an array of numbers, or `ArrowCells`.
Cells = Any
# The columns that `select` and `review` add to the user's, beside "split". They are never inputs.
SELECTED_BY = "selected_by"
SUGGESTED, CHANGE, CHANCE_WRONG = "suggested", "suggested_change", "chance_wrong"


class ArrowCells(Sequence[str]):
    """Keeps a long column of strings in Arrow, which is much quicker than a Python string for each cell."""

    def __init__(self, array: Any) -> None:
        self.array = array

    def __len__(self) -> int:
        return len(self.array)

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(chunk.to_pylist() for chunk in self.array.chunks)

    def __getitem__(self, rows: Any) -> Any:
        if not isinstance(rows, slice):
            return self.array[rows].as_py()
        start, stop, step = rows.indices(len(self))
        cells, passed = [], 0
        # Arrow would first copy the chunks into one.
        for chunk in self.array[start:stop].chunks:
            cells += chunk[-passed % step :: step].to_pylist()
            passed += len(chunk)
        return cells

    @cached_property
    def factorized(self) -> tuple[Array, list[str]]:
        chunks = self.array.dictionary_encode().chunks
        return np.concatenate([chunk.indices.to_numpy() for chunk in chunks]), chunks[
            -1
        ].dictionary.to_pylist()

    def floats(self, gaps: set[str]) -> Array:
        """Convert to numbers, with NaN for the texts in `gaps`, or raise `ValueError`."""
        import pyarrow as pa
        from pyarrow import compute

        missing = pa.array(gaps, pa.string())
        chunks = (compute.if_else(compute.is_in(chunk, missing), None, chunk) for chunk in self.array.chunks)
        return np.concatenate([chunk.cast(pa.float64()).to_numpy(zero_copy_only=False) for chunk in chunks])


class SheetCells(list[str]):
    """A workbook's column as text. `values` has the same cells with their numbers and dates as such."""

    def __init__(self, texts: Iterable[str], values: list[Any]) -> None:
        super().__init__(texts)
        self.values = values


def folded(name: str) -> str:
    """Normalise a column's name: letter case, spaces, hyphens and underscores do not count."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", name).strip().casefold())


@dataclass(frozen=True)
class Request:
    """Says what a file is read for, which helps to find its format and its header."""

    options: ReadOptions
    # Of the training data, when this file is a test set or the input of a prediction.
    layout: Layout | None = None
    task: TaskType | None = None
    predicting: bool = False

    def expected_names(self) -> set[str]:
        names = [self.options.label, self.options.text, self.options.group, self.options.time]
        if self.layout:
            names += [self.layout.label, self.layout.text, *self.layout.columns]
        return {folded(name) for name in names if name and not name.lstrip("-").isdigit()}


@dataclass
class Table:
    source: str
    columns: dict[str, Cells]
    # Where each row is: the number of a line or a row, or the name of a file.
    places: Sequence[Any]
    place_kind: str = "line"
    has_header: bool = True
    separator: str | None = None
    # What the format itself settles.
    label: str | None = None
    text: str | None = None
    task: TaskType | None = None
    markup: bool = False
    matrix: Any = None
    kinds: dict[str, ColumnKind] = field(default_factory=dict)
    # The names that a column's numbers stand for.
    class_names: dict[str, list[str]] = field(default_factory=dict)
    # Columns that could each be the label, and an annotation tool's own columns, which are no inputs.
    label_choices: list[str] = field(default_factory=list)
    bookkeeping: set[str] = field(default_factory=set)
    # Offsets are expected to count UTF-16 units.
    utf16: bool = False
    # None for UTF-8 and for binary formats.
    encoding: str | None = None
    findings: list[Finding] = field(default_factory=list)
    # By a finding's code and a column, the number of cells that it concerns and where the first is.
    odd_cells: dict[tuple[str, str], tuple[int, str]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.places)

    def where(self, row: int) -> str:
        return f"{self.source}, {self.place_kind} {self.places[row]}"

    def note(self, code: str, message: str, remedy: str) -> None:
        self.findings.append(note(code, message, remedy))

    def warn(self, code: str, message: str, remedy: str) -> None:
        self.findings.append(warning(code, message, remedy))

    def count_odd(self, code: str, name: str, rows: Sequence[int]) -> None:
        if len(rows):
            count, first = self.odd_cells.get((code, name), (0, self.where(rows[0])))
            self.odd_cells[code, name] = count + len(rows), first

    def find(self, name: str) -> str | None:
        """Return the column with this name in any letter case, at this position, or at this dotted path."""
        if name in self.columns:
            return name
        wanted = folded(name)
        for column in self.columns:
            if folded(column) == wanted:
                return column
        if re.fullmatch(r"-?[1-9][0-9]{0,8}", name) and abs(int(name)) <= len(self.columns):
            return list(self.columns)[int(name) - (int(name) > 0)]
        outer, _, inner = name.rpartition(".")
        if outer and name.count(".") < limits.NESTING and (parent := self.find(outer)):
            cells = [cell.get(inner) if isinstance(cell, dict) else None for cell in self.columns[parent]]
            if any(cell is not None for cell in cells):
                self.columns[name] = cells
                return name
        return None

    def find_all(self, *names: str | None) -> list[str]:
        """Return the columns that exist of those named."""
        return [found for name in names if name and (found := self.find(name))]

    def require(self, name: str, option: str) -> str:
        if (column := self.find(name)) is None:
            raise self.ask(f"has no column {quoted(name)}", option)
        return column

    def ask(self, fault: str, option: str) -> InputError:
        """Return an error that lists the columns and asks the user to choose one."""
        columns = listed(self.columns, 30)
        return InputError(f"{self.source} {fault}. Its columns are: {columns}. Choose one with {option}.")

    def take(self, rows: list[int]) -> Self:
        return replace(
            self,
            columns={name: _taken(cells, rows) for name, cells in self.columns.items()},
            places=[self.places[row] for row in rows],
            matrix=None if self.matrix is None else self.matrix[rows],
        )


def join_tables(parts: Iterable[Table], source: str) -> Table:
    """Concatenate the pieces of a file. A column that a piece lacks is empty there."""
    columns: dict[str, Cells] = {}
    places: list[Any] = []
    findings: list[Finding] = []
    matrices = []
    part = None
    for part in parts:
        limits.require_table_size(source, len(places) + len(part), len(columns | part.columns))
        for name in part.columns:
            if name not in columns:
                columns[name] = [[None] * len(places)] if places else []
        for name, pieces in columns.items():
            pieces.append(part.columns.get(name) or [None] * len(part))
        places.extend(part.places)
        findings.extend(finding for finding in part.findings if finding not in findings)
        matrices += [] if part.matrix is None else [part.matrix]
    if part is None or not places:
        raise InputError(f"{source} is empty: it has no rows of data. Check that it was saved in full.")
    if matrices:
        from scipy import sparse

        width = max(matrix.shape[1] for matrix in matrices)
        for matrix in matrices:
            matrix.resize(matrix.shape[0], width)
        part.matrix = sparse.vstack(matrices, format="csr")
    columns = {name: _joined(columns.pop(name)) for name in list(columns)}
    return replace(part, columns=columns, places=places, findings=findings)


def _taken(cells: Cells, rows: list[int]) -> Cells:
    return (
        ArrowCells(cells.array.take(rows)) if isinstance(cells, ArrowCells) else [cells[row] for row in rows]
    )


def _joined(pieces: list[Cells]) -> Cells:
    plain = [piece for piece in pieces if not isinstance(piece, ArrowCells)]
    if len(plain) == len(pieces) or not all(set(map(type, piece)) <= {str} for piece in plain):
        return list(chain.from_iterable(pieces))
    import pyarrow as pa

    chunks = (piece.array.chunks if isinstance(piece, ArrowCells) else [piece] for piece in pieces)
    return ArrowCells(pa.chunked_array(list(chain.from_iterable(chunks)), pa.string()))
