"""Turns an encoder's token vectors into dense features of spans."""

from typing import NamedTuple, Self

import numpy as np

from sensitune.core.jit import kernel
from sensitune.core.types import Array
from sensitune.linear.lanes import ANY_ORDER
from sensitune.models.extraction.kernels import FIRST, INSIDE, LAST
from sensitune.models.features.vectors import unit_scales

# The length of a token's vector beside the sparse features, whose length is about 3.
VECTOR_LENGTH = 2.0
USE = np.ones(3, np.float32)


class TokenVectors(NamedTuple):
    """Holds a row of bytes for each token, and what scales it to `VECTOR_LENGTH`."""

    vectors: Array
    scales: Array

    @classmethod
    def of(cls, vectors: Array) -> Self:
        return cls(vectors, VECTOR_LENGTH * unit_scales(vectors))

    def span_rows(self, spans: Array) -> Array:
        """Return each span's first vector, its last, and the mean of all, side by side."""
        rows = np.zeros((len(spans), 3, self.vectors.shape[1]), np.float32)
        _fill_span_rows(self.vectors, self.scales, spans, rows)
        rows *= USE[:, None]
        return rows.reshape(len(spans), -1)

    def add_scores(self, tokens: Array, weights: Array, scores: Array) -> None:
        """Add what the vectors give these tokens to their scores in each role."""
        _add_scores(self.vectors, self.scales, tokens, weights.reshape(3, -1) * USE[:, None], scores)


@kernel(_nrt=False)
def _fill_span_rows(vectors: Array, scales: Array, spans: Array, rows: Array) -> None:
    for row in range(len(spans)):
        first, last = spans[row, 0], spans[row, 1]
        for role, token in ((FIRST, first), (LAST, last)):
            for column in range(vectors.shape[1]):
                rows[row, role, column] = scales[token] * np.float32(vectors[token, column])
        for token in range(first, last + 1):
            scale = scales[token] / np.float32(last - first + 1)
            for column in range(vectors.shape[1]):
                rows[row, INSIDE, column] += scale * np.float32(vectors[token, column])


@kernel(fastmath=ANY_ORDER, _nrt=False)
def _add_scores(vectors: Array, scales: Array, tokens: Array, weights: Array, scores: Array) -> None:
    for row in range(len(tokens)):
        token = tokens[row]
        first = last = inside = np.float32(0)
        for column in range(vectors.shape[1]):
            value = np.float32(vectors[token, column])
            first += value * weights[FIRST, column]
            last += value * weights[LAST, column]
            inside += value * weights[INSIDE, column]
        scores[row, FIRST] += scales[token] * first
        scores[row, LAST] += scales[token] * last
        scores[row, INSIDE] += scales[token] * inside
