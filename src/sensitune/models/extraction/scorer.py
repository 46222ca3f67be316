"""Scores spans with one field's linear model."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import NamedTuple, Self

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.types import Array, Rows, State
from sensitune.models.extraction.features import OWN_FEATURES, TOKEN_BITS, EncodedTexts
from sensitune.models.extraction.span_features import INSIDE, ROLES, SPAN_PLACES
from sensitune.models.extraction.span_search import best_spans, spans_found, token_scores, weight_table
from sensitune.models.extraction.tokens import LINE

NO_SPANS = np.empty((0, 2), np.int64)
_KEYS = SPAN_PLACES + (ROLES << TOKEN_BITS)


@dataclass(frozen=True)
class SpanScorer:
    """Holds one field's weights as one byte each, in multiples of `unit`: small, and exact when stored."""

    # A span bucket, or after those a token bucket and its role.
    keys: Array
    weights: Array
    unit: float
    intercept: float
    # The most that the features of a whole span may add to its margin.
    reach: float
    # In tokens; 0 for a field that had no example.
    longest: int
    # The weights of the tokens' vectors, where there are any.
    vector_weights: Array | None = None

    def state(self) -> State:
        order = np.argsort(self.keys)
        # Small differences compress well.
        steps = np.diff(self.keys[order], prepend=0).astype(np.uint32)
        return {**asdict(self), "keys": steps, "weights": self.weights[order]}

    @classmethod
    def from_state(cls, state: State) -> Self:
        keys = np.cumsum(state["keys"], dtype=np.int64)
        # Kernels check no bounds.
        if keys.shape != state["weights"].shape or not ((keys >= 0) & (keys < _KEYS)).all():
            raise InputError("The model's weights were altered. Repeat the command that made it.")
        return cls(**{**state, "keys": keys})


def place_count(encoded: EncodedTexts) -> int:
    return SPAN_PLACES + len(encoded.buckets) * ROLES


class ScoredSpans(NamedTuple):
    """Holds (first, last) pairs of tokens, and their margins."""

    spans: Array
    margins: Array

    @classmethod
    def join(cls, parts: Sequence[ScoredSpans]) -> Self:
        return cls(*(np.concatenate(column) for column in zip(*parts, strict=True)))

    def above(self, threshold: float) -> ScoredSpans:
        kept = self.margins > threshold
        return ScoredSpans(self.spans[kept], self.margins[kept])


def scan(
    scorer: SpanScorer, encoded: EncodedTexts, rows: Rows, floor: float, known: Array = NO_SPANS
) -> list[ScoredSpans]:
    """Find the best span above `floor` that starts at each token of `rows`, and the best not in `known`."""
    table, ceilings = weight_table(scorer.keys, scorer.weights, encoded.positions, place_count(encoded))
    tokens, bounds = encoded.tokens.of_documents(rows), encoded.tokens.bounds
    by_role = token_scores(encoded.features, OWN_FEATURES, tokens, table, scorer.unit)
    if encoded.vectors is not None and scorer.vector_weights is not None:
        by_role[:, INSIDE] += encoded.vectors.scores(tokens, scorer.vector_weights)
    best = best_spans(
        by_role,
        encoded.token_hashes,
        LINE,
        bounds[rows],
        bounds[rows + 1],
        table,
        ceilings,
        scorer.unit,
        scorer.longest,
        scorer.reach,
        floor - scorer.intercept,
        np.sort(span_keys(known)),
    )
    return [ScoredSpans(*spans_found(tokens, *one, scorer.intercept)) for one in zip(*best, strict=True)]


def span_keys(spans: Array) -> Array:
    """Pack each span's first token and length into one integer."""
    return spans[:, 0] << 20 | spans[:, 1] - spans[:, 0] + 1
