"""Defines `Corpus`, the labelled data set that every later step works on, and how it was read."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np

from sensitune.core.summary import Finding
from sensitune.core.types import Array, Rows, TaskType

type ColumnKind = Literal["number", "category", "text"]
# A list of texts, a data frame, an array, or a sparse matrix: one row per document.
type Inputs = Any
# The fields of a `Corpus`, beside its inputs, that hold a value for each document.
ROW_ARRAYS = ("targets", "ids", "groups", "times", "weights", "split", "selected_by", "file_rows")


@dataclass(frozen=True)
class ReadOptions:
    """Holds the user's options for reading a file. What is None is inferred."""

    label: str | None = None
    text: str | None = None
    task: TaskType | None = None
    group: str | None = None
    time: str | None = None
    sheet: str | None = None
    # Columns that are not to be inputs.
    ignore: tuple[str, ...] = ()
    # Columns to read as categories, and as numbers, whatever they look like.
    category: tuple[str, ...] = ()
    number: tuple[str, ...] = ()
    # The names of labels or tags that the file gives as numbers, from 0.
    label_names: tuple[str, ...] = ()
    # Of text that is not UTF-8.
    encoding: str | None = None


@dataclass(frozen=True)
class Layout:
    """Records how the training data was read, so that other files are read alike. Holds JSON values only."""

    form: Literal["text", "table", "matrix"]
    label: str | None = None
    text: str | None = None
    # A table's input columns. Numbers are floats with NaN for missing; the others are strings or None.
    columns: dict[str, ColumnKind] = field(default_factory=dict)
    id: str | None = None
    # Every column of the training file, in order, to name those of a file without a header.
    names: list[str] = field(default_factory=list)
    # Whether 01/02/2024 is in February, where the training file showed it.
    day_first: bool | None = None
    # The texts were taken from HTML or XML.
    markup: bool = False
    # A matrix's number of columns, and the number that a LIBSVM file gives the first.
    width: int | None = None
    first_index: int = 1
    # The inputs are as the user passed them, for an estimator of their own.
    raw: bool = False
    # If those were a polars frame: an empty one like it, as Arrow bytes in hexadecimal.
    polars_schema: str | None = None
    # The values of each category column, in the spelling that the model knows.
    categories: dict[str, list[str]] = field(default_factory=dict)
    label_names: list[str] = field(default_factory=list)
    encoding: str | None = None
    group: str | None = None
    time: str | None = None


@dataclass(frozen=True)
class SideColumn:
    """Holds a column that may tie documents together, whether or not it is an input.

    Identifiers are strings, and each empty cell has one of its own. Times are numbers, or NaN.
    """

    kind: Literal["identifier", "time"]
    values: Array


@dataclass(frozen=True)
class Corpus:
    """Holds inputs and targets. By task, a target is a label, a tuple of labels, a float or `Span`s."""

    task: TaskType
    inputs: Inputs
    targets: Array
    ids: Array
    layout: Layout
    groups: Array | None = None
    # Numbers that rise with time.
    times: Array | None = None
    weights: Array | None = None
    # The file's name, without its folder.
    source: str | None = None
    # What reading chose, changed or left out.
    findings: tuple[Finding, ...] = ()
    # What the file's split column says of each document: "train", "test" or "".
    split: Array | None = None
    # Who picked each document for labelling, as `select` marks it: "model", "random" or "".
    selected_by: Array | None = None
    # Each document's position in `reading.read_table`. The rows that a whole corpus lacks are unlabelled.
    file_rows: Array | None = None
    side_columns: dict[str, SideColumn] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def is_chosen(self) -> Array:
        """Marks the documents that a model chose. They are harder than the rest, so none is scored."""
        return np.zeros(len(self), bool) if self.selected_by is None else self.selected_by == "model"

    @property
    def marked_for_testing(self) -> Array:
        return np.zeros(len(self), bool) if self.split is None else (self.split == "test") & ~self.is_chosen

    def row_arrays(self) -> dict[str, Any]:
        return {name: values for name in ROW_ARRAYS if (values := getattr(self, name)) is not None}

    def take(self, rows: Rows) -> Self:
        arrays = {name: values[rows] for name, values in self.row_arrays().items()}
        side = {name: SideColumn(own.kind, own.values[rows]) for name, own in self.side_columns.items()}
        return replace(self, inputs=take_inputs(self.inputs, rows), side_columns=side, **arrays)


def take_inputs(inputs: Inputs, rows: Rows) -> Inputs:
    if isinstance(inputs, list):
        return [inputs[row] for row in rows.tolist()]
    return inputs.iloc[rows] if hasattr(inputs, "iloc") else inputs[rows]


def join_inputs(parts: Sequence[Inputs]) -> Inputs:
    """Put the rows of inputs of one form end to end."""
    if isinstance(parts[0], list):
        return [row for part in parts for row in part]
    if hasattr(parts[0], "iloc"):
        return sys.modules["pandas"].concat(parts, ignore_index=True)
    if is_sparse(parts[0]):
        return sys.modules["scipy.sparse"].vstack(parts, format="csr")
    return np.concatenate(parts)


def join_corpora(parts: Sequence[Corpus]) -> Corpus:
    """Put corpora end to end, under the first one's layout.

    A part that lacks marks gets empty ones, and one that lacks weights gets the mean. Any other array or side
    column that a part lacks is dropped.
    """
    first, arrays = parts[0], dict[str, Any]()
    blanks: dict[str, Any] = {"split": np.array("", object), "selected_by": np.array("", object)}
    blanks |= {} if first.weights is None else {"weights": first.weights.mean()}
    for name in ROW_ARRAYS:
        found = [getattr(part, name) for part in parts]
        if name in blanks and any(own is not None for own in found):
            pairs = zip(parts, found, strict=True)
            found = [np.full(len(part), blanks[name]) if own is None else own for part, own in pairs]
        arrays[name] = None if any(own is None for own in found) else np.concatenate(found)
    side = {
        name: SideColumn(own.kind, np.concatenate([part.side_columns[name].values for part in parts]))
        for name, own in first.side_columns.items()
        if all(name in part.side_columns for part in parts)
    }
    return replace(first, inputs=join_inputs([part.inputs for part in parts]), side_columns=side, **arrays)


def is_frame(X: Any) -> bool:
    return hasattr(X, "iloc") and X.ndim == 2


def is_sparse(X: Any) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(X)
