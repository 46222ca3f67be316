"""Turns an encoder's token vectors into dense features of spans: the mean over a span's tokens."""

from typing import NamedTuple, Self

import numpy as np

from sensitune.core.jit import kernel
from sensitune.core.types import Array
from sensitune.linear.lanes import ANY_ORDER
from sensitune.models.features.vectors import unit_scales

# The length of a token's vector, which is about half that of a span's sparse features.
VECTOR_LENGTH = 1.5


class TokenVectors(NamedTuple):
    """Holds a row of bytes for each token, and what scales it to `VECTOR_LENGTH`."""

    vectors: Array
    scales: Array

    @classmethod
    def of(cls, vectors: Array) -> Self:
        return cls(vectors, VECTOR_LENGTH * unit_scales(vectors))

    def span_means(self, spans: Array) -> Array:
        means = np.zeros((len(spans), self.vectors.shape[1]), np.float32)
        _add_means(self.vectors, self.scales, spans, means)
        return means

    def scores(self, tokens: Array, weights: Array) -> Array:
        scores = np.empty(len(tokens), np.float32)
        _score(self.vectors, self.scales, tokens, weights, scores)
        return scores


@kernel(_nrt=False)
def _add_means(vectors: Array, scales: Array, spans: Array, means: Array) -> None:
    for row in range(len(spans)):
        first, end = spans[row, 0], spans[row, 1] + 1
        for token in range(first, end):
            scale = scales[token] / np.float32(end - first)
            for column in range(vectors.shape[1]):
                means[row, column] += scale * np.float32(vectors[token, column])


@kernel(fastmath=ANY_ORDER, _nrt=False)
def _score(vectors: Array, scales: Array, tokens: Array, weights: Array, scores: Array) -> None:
    for row in range(len(tokens)):
        token, total = tokens[row], np.float32(0)
        for column in range(len(weights)):
            total += np.float32(vectors[token, column]) * weights[column]
        scores[row] = scales[token] * total
