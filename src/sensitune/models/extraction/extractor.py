"""Predicts with a trained built-in extractor, decoding each field's scored spans into values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Self

import numpy as np

from sensitune.core.spans import ABSENT, SpanPredictions
from sensitune.core.types import Array, Rows, State
from sensitune.models.extraction.features import EncodedTexts, encode
from sensitune.models.extraction.field_profile import FieldProfile
from sensitune.models.extraction.scorer import ScoredSpans, SpanScorer, scan
from sensitune.models.extraction.span_search import without_overlaps

# `predict` encodes about this many characters at a time.
_BATCH = 2_000_000


@dataclass(frozen=True)
class FieldModel:
    """Holds all that is learned for one field."""

    scorer: SpanScorer
    threshold: float
    profile: FieldProfile

    def state(self) -> State:
        return {"scorer": self.scorer.state(), "threshold": self.threshold, "habits": self.profile.state()}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(
            SpanScorer.from_state(state["scorer"]),
            state["threshold"],
            FieldProfile.from_state(state["habits"]),
        )


@dataclass(frozen=True)
class Extractor:
    """Predicts the values of all fields in new texts."""

    labels: tuple[str, ...]
    fields: Sequence[FieldModel]
    # Whether two fields' values may not share a token.
    exclusive: Array
    # Computes the tokens' features, as they were in training.
    encode: Callable[[Sequence[str]], EncodedTexts] = encode

    def predict(self, inputs: Sequence[str]) -> SpanPredictions:
        batches = np.cumsum([len(text) for text in inputs]) // _BATCH
        parts = np.split(np.arange(len(inputs)), np.flatnonzero(np.diff(batches)) + 1)
        encoded = (self.encode([inputs[row] for row in rows.tolist()]) for rows in parts)
        return SpanPredictions.join(list(map(self.extract, encoded)))

    def extract(self, encoded: EncodedTexts, rows: Rows | None = None) -> SpanPredictions:
        """Predict the values in the documents at `rows`, or in all."""
        rows = np.arange(len(encoded.texts)) if rows is None else rows
        rising = np.unique(rows)
        found = [scan(field.scorer, encoded, rising, field.threshold)[0] for field in self.fields]
        return self.decode(encoded, found).take(rows)

    def decode(self, encoded: EncodedTexts, found: Sequence[ScoredSpans]) -> SpanPredictions:
        """Turn each field's scored spans into values: resolve overlaps, normalise, and drop repeats.

        Documents that were not scanned stay empty.
        """
        tokens = encoded.tokens
        spans, margins = ScoredSpans.join(found)
        fields = np.repeat(np.arange(len(found)), [len(field_margins) for _, field_margins in found])
        owners = tokens.owners_of(spans)
        order = np.lexsort((-margins, owners))
        local = (spans - tokens.bounds[owners, None])[order]
        single = np.array([field.profile.single for field in self.fields])
        kept = order[without_overlaps(local, fields[order], owners[order], single, self.exclusive)]

        starts, ends = tokens.starts[spans[:, 0]], tokens.ends[spans[:, 1]]
        profiles = [field.profile for field in self.fields]
        values: dict[int, str] = {}
        seen: set[tuple[int, int, str]] = set()
        columns = (column[kept].tolist() for column in (owners, fields, starts, ends))
        for entry, owner, field, start, end in zip(kept.tolist(), *columns, strict=True):
            value = profiles[field].normaliser(encoded.texts[owner][start:end])
            if profiles[field].distinct:
                if (owner, field, value) in seen:
                    continue
                seen.add((owner, field, value))
            values[entry] = value

        kept = np.fromiter(values, np.int64, len(values))
        kept = kept[np.lexsort((fields[kept], spans[kept, 0]))]
        return SpanPredictions.of(
            self.labels,
            np.bincount(owners[kept], minlength=len(encoded.texts)),
            fields=fields[kept],
            starts=starts[kept],
            ends=ends[kept],
            values=[values[entry] for entry in kept.tolist()],
            items=line_items(owners[kept], fields[kept], np.array([one.itemised for one in profiles])),
            # Only a ranking until it is calibrated.
            confidences=(1 + np.tanh(margins[kept])) / 2,
        )

    def state(self) -> State:
        fields = {str(number): field.state() for number, field in enumerate(self.fields)}
        return {"labels": list(self.labels), "fields": fields, "exclusive": self.exclusive}

    @classmethod
    def from_state(cls, state: State) -> Self:
        fields = [
            FieldModel.from_state(state["fields"][str(number)]) for number in range(len(state["labels"]))
        ]
        return cls(tuple(state["labels"]), fields, np.array(state["exclusive"], bool))


def line_items(owners: Array, fields: Array, itemised: Array) -> Array:
    """Number the table row of each value of an itemised field. Values come in the text's order."""
    items = np.full(len(owners), ABSENT)
    entries = np.flatnonzero(itemised[fields])
    if len(entries):
        for cells in np.split(entries, np.flatnonzero(np.diff(owners[entries])) + 1):
            items[cells] = _numbered(fields[cells].tolist())
    return items


def _numbered(fields: list[int]) -> list[int]:
    """Return the row of each cell of one document's table, given the cells' fields."""
    runs = [len(list(run)) for _, run in groupby(fields)]
    if len(runs) == len(set(fields)):
        # The table was read column by column.
        return [number for length in runs for number in range(length)]
    # A row may lack a value, so a column that is seen late goes after the one that it followed.
    columns = fields[:1]
    for left, field in pairwise(fields):
        if field not in columns:
            columns.insert(columns.index(left) + 1, field)
    starts_over = (columns.index(field) <= columns.index(left) for left, field in pairwise(fields))
    return np.cumsum([0, *starts_over]).tolist()
