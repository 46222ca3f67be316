"""A model's predictions for some documents, and the gold answers that they are scored against."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from sensitune.core.task import TaskCoding
from sensitune.core.types import Array, Rows


@dataclass(frozen=True)
class Predictions:
    """One row per document.

    `values` by task type:

    - classification: positions in the run's label list, shape (documents,)
    - multilabel: booleans, shape (documents, labels)
    - regression: floats, shape (documents,)
    - extraction: true positives, false positives and false negatives, shape (documents, fields, 3)

    `scores` rank the labels, one column each; two-class margins have a single column, for the second label.
    Labels found only in the test set come last in the list and have no column. A label that a training
    subset lacks has the lowest finite score, or probability 0.
    """

    values: Array
    scores: Array | None = None
    probabilities: bool = False
    # `decision_function` beside probabilities, laid out like `scores`, where the metric prefers it.
    margins: Array | None = None

    def take(self, rows: Rows) -> Self:
        scores, margins = _take(self.scores, rows), _take(self.margins, rows)
        return replace(self, values=self.values[rows], scores=scores, margins=margins)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(
            np.concatenate([part.values for part in parts]),
            _joined([part.scores for part in parts]),
            all(part.probabilities for part in parts),
            _joined([part.margins for part in parts]),
        )

    def by_margins(self) -> Self:
        """Return the predictions with their margins as the scores, if they have both."""
        return self if self.margins is None else type(self)(self.values, self.margins)


@dataclass(frozen=True)
class Truth:
    """Gold answers, coded like `Predictions.values`. Extraction has gold counts, (documents, fields)."""

    task: TaskCoding
    labels: tuple[Any, ...]
    values: Array
    # Documents with the same whole number are resampled together. None: each stands alone.
    units: Array | None = None
    weights: Array | None = None

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Rows) -> Self:
        units, weights = _take(self.units, rows), _take(self.weights, rows)
        return replace(self, values=self.values[rows], units=units, weights=weights)


def _joined(parts: list[Any]) -> Array | None:
    return None if any(part is None for part in parts) else np.concatenate(parts)


def _take(array: Array | None, rows: Rows) -> Array | None:
    return None if array is None else array[rows]
