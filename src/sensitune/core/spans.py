"""The values of fields in documents."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from sensitune.core.types import Array, Rows, State


class Span(NamedTuple):
    """Gold or predicted. Gold that was given as a bare value has no offsets."""

    label: str
    start: int | None = None
    end: int | None = None
    # Gold has a value only where it has no offsets or is normalised; it is then scored by value.
    value: str | None = None
    # Line items: the values of one table row share a number.
    item: int | None = None
    confidence: float | None = None

    def plain_value(self, text: str) -> str:
        """Return the span's value, or else its part of the text, with no regard to case and spacing."""
        return collapsed(text[self.start : self.end] if self.value is None else self.value).casefold()


# Stands for None in the whole-number columns.
ABSENT = -1
_COLUMNS: dict[str, Any] = {
    "fields": np.int32,
    "starts": np.int32,
    "ends": np.int32,
    "values": object,
    "items": np.int32,
    "confidences": np.float64,
}


@dataclass(frozen=True)
class SpanPredictions:
    """The spans of many documents, a column for each attribute.

    Document d owns the entries from `bounds[d]` up to `bounds[d + 1]`. `fields` are positions in `labels`.
    Every entry has a value; a confidence that the model did not give is NaN.
    """

    labels: tuple[str, ...]
    bounds: Array
    fields: Array
    starts: Array
    ends: Array
    values: Array
    items: Array
    confidences: Array

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @property
    def owners(self) -> Rows:
        """The document of each entry."""
        return np.repeat(np.arange(len(self)), np.diff(self.bounds))

    @classmethod
    def of(cls, labels: Sequence[str], counts: Any, **columns: Any) -> Self:
        """From each document's number of entries, and the columns in the order of the documents."""
        bounds = np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])
        typed = {name: np.asarray(columns[name], dtype) for name, dtype in _COLUMNS.items()}
        return cls(tuple(labels), bounds, **typed)

    @classmethod
    def from_documents(cls, documents: Sequence[Sequence[Span]], labels: Sequence[str]) -> Self:
        spans = [span for document in documents for span in document]
        position = {label: number for number, label in enumerate(labels)}
        return cls.of(
            labels,
            [len(document) for document in documents],
            fields=[position[span.label] for span in spans],
            starts=[ABSENT if span.start is None else span.start for span in spans],
            ends=[ABSENT if span.end is None else span.end for span in spans],
            values=[span.value for span in spans],
            items=[ABSENT if span.item is None else span.item for span in spans],
            confidences=[np.nan if span.confidence is None else span.confidence for span in spans],
        )

    def documents(self) -> list[tuple[Span, ...]]:
        starts, ends, items = (
            [None if number == ABSENT else number for number in column.tolist()]
            for column in (self.starts, self.ends, self.items)
        )
        labels = [self.labels[field] for field in self.fields.tolist()]
        confidences = np.where(np.isnan(self.confidences), np.array(None), self.confidences).tolist()
        spans = list(map(Span, labels, starts, ends, self.values.tolist(), items, confidences, strict=True))
        return [tuple(spans[low:high]) for low, high in pairwise(self.bounds.tolist())]

    def take(self, rows: Rows) -> Self:
        counts = np.diff(self.bounds)[rows]
        entries = ranges(self.bounds[:-1][rows], counts)
        return self.of(self.labels, counts, **{name: getattr(self, name)[entries] for name in _COLUMNS})

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """The parts' documents, one after another. They share their labels."""
        columns = {name: np.concatenate([getattr(part, name) for part in parts]) for name in _COLUMNS}
        return cls.of(parts[0].labels, np.concatenate([np.diff(part.bounds) for part in parts]), **columns)

    def moved(self, place: Callable[[int, int, int], tuple[int, int]]) -> Self:
        """With other offsets: `place(document, start, end)` gives them for each entry that has any."""
        entries = zip(self.owners.tolist(), self.starts.tolist(), self.ends.tolist(), strict=True)
        places = [entry[1:] if entry[1] == ABSENT else place(*entry) for entry in entries]
        starts, ends = np.array(places, np.int32).reshape(-1, 2).T
        return replace(self, starts=starts, ends=ends)

    def state(self) -> State:
        columns = {name: getattr(self, name) for name in _COLUMNS} | {"values": self.values.tolist()}
        return {"labels": list(self.labels), "counts": np.diff(self.bounds).astype(np.int32), **columns}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls.of(**state)


def ranges(starts: Array, lengths: Array) -> Array:
    """`arange(start, start + length)` for each pair, joined."""
    return np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())


def collapsed(value: str) -> str:
    """The form in which values are compared: each run of whitespace is one space."""
    return " ".join(value.split())
