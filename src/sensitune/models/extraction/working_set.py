"""Holds the spans that one field is trained on, as a matrix that grows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sensitune.core.jit import kernel
from sensitune.core.types import Array
from sensitune.linear.lanes import prefetch
from sensitune.linear.matrix import PlainCsr
from sensitune.models.extraction.features import OWN_FEATURES, EncodedTexts
from sensitune.models.extraction.scorer import NO_SPANS, place_count
from sensitune.models.extraction.span_features import LOOK_AHEAD, SPAN_FEATURES, SPAN_PLACES, span_entries
from sensitune.models.extraction.tokens import LINE


@dataclass(frozen=True)
class WorkingSet:
    """Holds the spans that a field is trained on, as the rows of a matrix.

    Rows and columns are only ever appended, so each solution warm-starts the next.
    """

    spans: Array
    gold: Array
    matrix: PlainCsr
    # The feature in each column.
    places: Array

    @classmethod
    def empty(cls) -> Self:
        nothing = np.empty(0, np.int32)
        matrix = PlainCsr(np.empty(0, np.float32), nothing, np.zeros(1, np.int64), (0, 0))
        return cls(NO_SPANS, np.empty(0, bool), matrix, nothing)

    def extended(self, encoded: EncodedTexts, negatives: Array, gold: Array = NO_SPANS) -> Self:
        """Return a working set with these spans added."""
        spans, old = np.concatenate([gold, negatives]), self.matrix
        if not len(spans):
            return self
        values, indices, pointers = span_entries(
            encoded.features, OWN_FEATURES, encoded.token_hashes, LINE, spans
        )
        places = _number_columns(indices, self.places, place_count(encoded))
        _sum_repeats(values, indices, pointers, len(places))
        matrix = PlainCsr(
            np.concatenate([old.data, values[: pointers[-1]]]),
            np.concatenate([old.indices, indices[: pointers[-1]]]),
            np.concatenate([old.indptr, len(old.data) + pointers[1:]]),
            (len(self.spans) + len(spans), len(places)),
        )
        labels = np.concatenate([self.gold, np.arange(len(spans)) < len(gold)])
        return type(self)(np.concatenate([self.spans, spans]), labels, matrix, places)

    def gold_span_scores(self, weights: Array) -> Array:
        """Return what the features of the whole span add to each gold row's margin."""
        rows, gold = self.matrix, np.flatnonzero(self.gold)
        return _whole_span_scores(rows.data, rows.indices, rows.indptr, self.places, gold, weights)


@kernel()
def _number_columns(indices: Array, old_places: Array, size: int) -> Array:
    """Replace each of the `size` possible places in `indices` by its column, and return each column's place.

    The columns of `old_places` keep their numbers.
    """
    column_of, columns = np.zeros(size, np.int32), len(old_places)
    places = np.empty(columns + len(indices) + 1, np.int32)
    for column in range(columns):
        prefetch(column_of, old_places[min(column + LOOK_AHEAD, columns - 1)])
        column_of[np.uint64(old_places[column])], places[column] = column + 1, old_places[column]
    for entry in range(len(indices)):
        prefetch(column_of, indices[min(entry + LOOK_AHEAD, len(indices) - 1)])
        place = np.uint64(indices[entry])
        known, places[np.uint64(columns)] = column_of[place], place
        columns += known == 0
        column_of[place] = known + (known == 0) * columns
        indices[entry] = column_of[place] - 1
    return places[:columns].copy()


@kernel()
def _sum_repeats(values: Array, indices: Array, pointers: Array, columns: int) -> None:
    """Add up the entries of a row that share a column, in place. The first of them keeps its position."""
    entry_of = np.zeros(columns, np.uint32)
    size = end = np.uint64(0)
    for row in range(len(pointers) - 1):
        begin, end, row_start = end, np.uint64(pointers[row + 1]), size
        for entry in range(begin, end):
            column = np.uint64(indices[entry])
            if entry_of[column] > row_start:
                values[entry_of[column] - 1] += values[entry]
            else:
                indices[size], values[size] = column, values[entry]
                size += np.uint64(1)
                entry_of[column] = size
        pointers[row + 1] = size


@kernel()
def _whole_span_scores(
    values: Array, indices: Array, pointers: Array, places: Array, rows: Array, weights: Array
) -> Array:
    """Return what the features of the whole span, which come first in a row, add to these rows' margins."""
    scores = np.zeros(len(rows), np.float32)
    for item, row in enumerate(rows):
        for entry in range(pointers[row], min(pointers[row] + SPAN_FEATURES, pointers[row + 1])):
            column = indices[entry]
            scores[item] += values[entry] * weights[column] * (places[column] < SPAN_PLACES)
    return scores
