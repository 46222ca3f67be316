"""Matches predicted spans with a corpus's gold values."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from sensitune.core.predictions import Predictions
from sensitune.core.spans import Span, SpanPredictions, collapsed
from sensitune.core.task import TaskCoding
from sensitune.core.types import Array, Rows
from sensitune.data.corpus import Corpus
from sensitune.tasks.evaluation import Gold

if TYPE_CHECKING:
    from sensitune.models.extraction.examples import Placed


class SpanGold(Gold):
    """A field is scored by value if any gold of it in `source` has one, and otherwise by exact offsets."""

    def __init__(
        self,
        task: TaskCoding,
        corpus: Corpus,
        labels: Sequence[str],
        source: Sequence[Corpus] = (),
        originals: Rows | None = None,
    ) -> None:
        self.corpus, self.labels = corpus, tuple(labels)
        self.position = {label: field for field, label in enumerate(self.labels)}
        self.spans = [_without_repeats(spans) for spans in corpus.targets]
        every = (span for one in source or [corpus] for spans in one.targets for span in spans)
        valued = {span.label for span in every if span.value is not None}
        self.by_value = [label in valued for label in self.labels]
        gold = [(document, span) for document, spans in enumerate(self.spans) for span in spans]
        times = Counter(self._key(*one) for one in gold)
        self._numbers = {key: number for number, key in enumerate(times)}
        # Gold that has only offsets cannot say how its value is normalised, so its place is right too.
        self._numbers |= {
            (document, self.position[span.label], span.start, span.end): self._numbers[
                self._key(document, span)
            ]
            for document, span in gold
            if span.value is None and span.label in valued
        }
        # Number -1 is that of any prediction which matches no gold.
        self._times = np.array([*times.values(), 0])
        self.counts = np.zeros((len(corpus), len(self.labels)), np.int32)
        for (document, field, *_), count in times.items():
            self.counts[document, field] += count
        super().__init__(task, corpus, labels, originals, self.counts)

    def number(self, document: int, field: int, start: int | None, end: int | None, value: str) -> int:
        """Return the number of the gold value that a prediction matches, or -1. Equal gold shares one."""
        found = self._numbers.get((document, field, start, end), -1)
        return (
            self._numbers.get((document, field, collapsed(value)), found) if self.by_value[field] else found
        )

    def number_of(self, document: int, span: Span) -> int:
        return self.number(
            document, self.position[span.label], span.start, span.end, self.value(document, span)
        )

    def _key(self, document: int, span: Span) -> tuple[Any, ...]:
        """Return what a gold value is compared by: its document and field, and its value or offsets."""
        field = self.position[span.label]
        if self.by_value[field]:
            return document, field, self.value(document, span)
        return document, field, span.start, span.end

    def value(self, document: int, span: Span) -> str:
        return collapsed(
            self.corpus.inputs[document][span.start : span.end] if span.value is None else span.value
        )

    def hits(self, predictions: SpanPredictions, rows: Rows | None = None) -> Array:
        """Return which predictions are right. Each gold value is matched once, by the most confident.

        The predictions are of `rows`, or of every document. Their labels are the first of ours.
        """
        owners = predictions.owners
        documents = owners if rows is None else rows[owners]
        columns = (documents, predictions.fields, predictions.starts, predictions.ends, predictions.values)
        matched = np.fromiter(
            map(self.number, *(column.tolist() for column in columns), strict=True), np.int64
        )
        # A document may be among the rows twice, so claims are counted within each of them.
        claims = owners * len(self._times) + matched + 1
        order = np.lexsort((-predictions.confidences, claims))
        earlier = np.arange(len(order)) - np.searchsorted(claims[order], claims[order])
        hits = np.empty(len(order), bool)
        hits[order] = earlier < self._times[matched[order]]
        return hits

    def scorable(self, predictions: SpanPredictions, rows: Rows | None = None) -> Predictions:
        """Count true positives, false positives and false negatives by document and field."""
        gold = self.counts if rows is None else self.counts[rows]
        return count_outcomes(gold, predictions.owners, predictions.fields, self.hits(predictions, rows))

    @cached_property
    def placed(self) -> list[Placed]:
        """Each gold value, with the character offsets of the places where it stands."""
        from sensitune.models.extraction.examples import Placed, place_gold
        from sensitune.models.extraction.tokens import tokenize

        placed = [
            Placed(document, span, [(span.start, span.end)], [])
            for document, spans in enumerate(self.spans)
            for span in spans
            if span.start is not None and span.end is not None
        ]
        bare = [[span for span in spans if span.start is None] for spans in self.spans]
        texts = [text if spans else "" for text, spans in zip(self.corpus.inputs, bare, strict=True)]
        tokens = tokenize(texts)
        for one in place_gold(texts, tokens, bare):
            placed.append(
                one._replace(places=[tokens.characters(one.document, *place) for place in one.places])
            )
        return placed

    @cached_property
    def unfindable(self) -> Array:
        """By field, how many gold values are not in their text."""
        fields = [self.position[one.gold.label] for one in self.placed if not one.places]
        return np.bincount(np.array(fields, np.int64), minlength=len(self.labels))


def count_outcomes(gold: Array, owners: Rows, fields: Array, hits: Array) -> Predictions:
    """Count true positives, false positives and false negatives. A wrong value is both of the last two."""
    cells = owners * gold.shape[1] + fields
    right, wrong = (
        np.bincount(cells[kind], minlength=gold.size).reshape(gold.shape) for kind in (hits, ~hits)
    )
    return Predictions(np.stack([right, wrong, gold - right], axis=2, dtype=np.int32, casting="unsafe"))


def _without_repeats(spans: Sequence[Span]) -> list[Span]:
    """The same characters marked twice are one span. A bare value that is listed twice is two."""
    return list(
        {number if span.start is None else span[:3]: span for number, span in enumerate(spans)}.values()
    )
