"""Joins the features of all of a corpus's inputs into one matrix, a block of columns per featurizer."""

from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
from scipy.sparse import csr_array, hstack, issparse

from sensitune.core.types import Array, Rows, State
from sensitune.data.corpus import Inputs, Layout
from sensitune.models.features.categories import CategoryFeaturizer
from sensitune.models.features.numbers import NumberFeaturizer, SparseFeaturizer
from sensitune.models.features.text import TextFeaturizer


class Featurizer(Protocol):
    """Turns one kind of input into features: parse once, then learn and encode for each training subset.

    Parsing fixes the columns, and tells a subset nothing about other rows.
    """

    @classmethod
    def start(cls, values: Any) -> tuple[Self, State]:
        """Create the featurizer for these training values, and return it with the parsed values."""

    def parse(self, values: Any) -> State:
        """Do the work that learns nothing, such as counting n-grams."""

    def learn(self, parsed: State, rows: Rows, weights: Array) -> State:
        """Return the statistics of `rows`, such as idf or means. A row of weight 2 counts as two rows."""

    def encode(self, parsed: State, rows: Rows, learned: State) -> csr_array:
        """Return the feature matrix of `rows`, scaled by the learned statistics."""

    def state(self) -> State:
        """Return the keyword arguments that construct this featurizer again."""


FEATURIZERS: dict[str, type[Featurizer]] = {
    "text": TextFeaturizer,
    "number": NumberFeaturizer,
    "category": CategoryFeaturizer,
    "sparse": SparseFeaturizer,
}


@dataclass(frozen=True)
class FeatureBlock:
    """Pairs a featurizer with the input columns that it reads."""

    kind: str
    # A table's columns. None: the inputs as a whole.
    columns: list[str] | None
    featurizer: Featurizer


@dataclass(frozen=True)
class Features:
    """Applies one `Featurizer` per block. Parsed and learned values are lists with an item per block."""

    blocks: list[FeatureBlock]

    @classmethod
    def start(cls, inputs: Inputs, layout: Layout) -> tuple[Self, list[State]]:
        blocks, parsed = [], []
        for kind, columns in _column_groups(inputs, layout):
            featurizer, values = FEATURIZERS[kind].start(_select(inputs, kind, columns))
            blocks.append(FeatureBlock(kind, columns, featurizer))
            parsed.append(values)
        return cls(blocks), parsed

    def parse(self, inputs: Inputs) -> list[State]:
        return [block.featurizer.parse(_select(inputs, block.kind, block.columns)) for block in self.blocks]

    def learn(self, parsed: list[State], rows: Rows, weights: Array | None) -> list[State]:
        weights = np.ones(len(rows)) if weights is None else weights
        pairs = zip(self.blocks, parsed, strict=True)
        return [block.featurizer.learn(values, rows, weights) for block, values in pairs]

    def encode(self, parsed: list[State], rows: Rows, learned: list[State]) -> csr_array:
        triples = zip(self.blocks, parsed, learned, strict=True)
        parts = [block.featurizer.encode(values, rows, statistics) for block, values, statistics in triples]
        return parts[0] if len(parts) == 1 else hstack(parts, format="csr")

    def state(self) -> list[State]:
        return [
            {"kind": block.kind, "columns": block.columns, "encoder": block.featurizer.state()}
            for block in self.blocks
        ]

    @classmethod
    def from_state(cls, state: list[State]) -> Self:
        return cls(
            [FeatureBlock(b["kind"], b["columns"], FEATURIZERS[b["kind"]](**b["encoder"])) for b in state]
        )


def all_rows(inputs: Inputs) -> Rows:
    return np.arange(inputs.shape[0] if issparse(inputs) else len(inputs))


def _column_groups(inputs: Inputs, layout: Layout) -> list[tuple[str, list[str] | None]]:
    """Return each block's kind and columns: all numbers, all categories, then each text column."""
    if layout.form == "text":
        return [("text", None)]
    if layout.form == "matrix":
        return [("sparse" if issparse(inputs) else "number", None)]
    named = {
        kind: [name for name, column_kind in layout.columns.items() if column_kind == kind]
        for kind in FEATURIZERS
    }
    together = [(kind, named[kind]) for kind in ("number", "category") if named[kind]]
    return [*together, *(("text", [name]) for name in named["text"])]


def _select(inputs: Inputs, kind: str, columns: list[str] | None) -> Any:
    if columns is None:
        return inputs
    if kind == "number":
        return inputs[columns].to_numpy(dtype=np.float64)
    cells = [inputs[name].fillna("").tolist() for name in columns]
    return cells[0] if kind == "text" else cells
