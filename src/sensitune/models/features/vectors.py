"""Turns an encoder's vectors into a dense block of features."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from sensitune.core.jit import kernel
from sensitune.core.types import Array, Rows, State

# The length of a vector beside the n-grams, whose length is 1.
VECTOR_LENGTH = 2**0.5


class VectorFeaturizer:
    """Scales each text's vector to one length, and subtracts the subset's mean.

    All vectors of an encoder lean the same way, and the solver takes far longer unless that is removed.
    """

    def __init__(self, identity: State, embed: Callable[[Sequence[str]], Array]) -> None:
        self.identity, self._embed = identity, embed

    def __getstate__(self) -> dict[str, Any]:
        """Leave the encoder behind: a worker gets texts that are parsed already."""
        return {"identity": self.identity}

    def start(self, values: Sequence[str]) -> tuple[Self, State]:
        return self, self.parse(values)

    def parse(self, values: Sequence[str]) -> State:
        vectors = self._embed(values)
        return {"vectors": vectors, "scales": VECTOR_LENGTH * unit_scales(vectors)}

    def learn(self, parsed: State, rows: Rows, weights: Array) -> State:
        total = np.zeros(parsed["vectors"].shape[1])
        _add_rows(parsed["vectors"], rows, weights * parsed["scales"][rows], total)
        return {"mean": (total / weights.sum()).astype(np.float32)}

    def encode(self, parsed: State, rows: Rows, learned: State) -> Array:
        features = np.empty((len(rows), len(learned["mean"])), np.float32)
        _centred_rows(parsed["vectors"], parsed["scales"], rows, learned["mean"], features)
        return features

    def state(self) -> State:
        return {"identity": self.identity}


def as_bytes(vectors: Array) -> Array:
    """Keep only each row's direction, at one byte a number."""
    largest = np.abs(vectors).max(axis=1, keepdims=True)
    return np.rint(vectors * (127 / np.maximum(largest, 1e-30))).astype(np.int8)


def unit_scales(vectors: Array) -> Array:
    """Return what brings each row of bytes to the length 1. Whole numbers add up alike in any order."""
    squares = np.einsum("ij,ij->i", vectors, vectors, dtype=np.int32)
    return (1 / np.sqrt(np.maximum(squares, 1))).astype(np.float32)


@kernel()
def _add_rows(vectors: Array, rows: Rows, amounts: Array, total: Array) -> None:
    for place in range(len(rows)):
        row, amount = rows[place], amounts[place]
        for column in range(len(total)):
            total[column] += amount * vectors[row, column]


@kernel()
def _centred_rows(vectors: Array, scales: Array, rows: Rows, mean: Array, features: Array) -> None:
    for place in range(len(rows)):
        row, scale = rows[place], scales[rows[place]]
        for column in range(len(mean)):
            features[place, column] = scale * np.float32(vectors[row, column]) - mean[column]
