"""Finds the fields that are extracted worse where their values did not occur in training."""

from collections.abc import Iterator

import numpy as np

from sensitune.core.predictions import Predictions
from sensitune.core.summary import Condition
from sensitune.core.types import Rows
from sensitune.stats.drops import drops_between_sets
from sensitune.stats.inputs import Scoring
from sensitune.stats.scores import estimate
from sensitune.tasks.extraction.by_field import field_predictions, field_truth
from sensitune.tasks.extraction.gold import SpanGold

# Test documents, of each of the two kinds.
_FEWEST = 10


def unseen_value_conditions(
    train: SpanGold, test: SpanGold, tallies: Predictions, scoring: Scoring
) -> Iterator[tuple[Condition, Rows]]:
    """Compare, by field, the test documents that have only known values with those that have only new ones.

    Yields the condition, and the documents with new values.
    """
    seen = {value for _, value in _values(train)}
    known = np.zeros_like(test.counts)
    for document, value in _values(test):
        known[document, test.position[value[0]]] += value in seen
    for field, label in enumerate(test.labels):
        counts = test.counts[:, field]
        old, new = (np.flatnonzero((counts > 0) & (known[:, field] == wanted)) for wanted in (counts, 0))
        truth, own = field_truth(test.truth, field), field_predictions(tallies, field)
        usual, changed = ((truth.take(rows), own.take(rows)) for rows in (old, new))
        if min(len(old), len(new)) >= _FEWEST and drops_between_sets(usual, changed, scoring):
            condition: Condition = {
                "kind": "unseen_values",
                "column": label,
                "other_columns": [],
                "score": estimate(*changed, scoring),
                "otherwise": estimate(*usual, scoring),
                "scored": len(new),
            }
            yield condition, new


def _values(gold: SpanGold) -> Iterator[tuple[int, tuple[str, str]]]:
    for document, (text, spans) in enumerate(zip(gold.corpus.inputs, gold.spans, strict=True)):
        yield from ((document, (span.label, span.plain_value(text))) for span in spans)
