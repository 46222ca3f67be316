"""Joins the features of all of a corpus's inputs into one matrix, a block of columns per featurizer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

from sensitune.core.types import Array, Rows, State
from sensitune.data.corpus import Inputs, Layout, is_sparse
from sensitune.linear.dense import MixedMatrix
from sensitune.linear.matrix import PlainCsr
from sensitune.models.features.categories import CategoryFeaturizer
from sensitune.models.features.numbers import NumberFeaturizer, SparseFeaturizer
from sensitune.models.features.text import CharacterFeaturizer, TextFeaturizer

type Matrix = PlainCsr | MixedMatrix


class Featurizer(Protocol):
    """Turns one kind of input into features: parse once, then learn and encode for each training subset.

    Parsing fixes the columns, and tells a subset nothing about other rows.
    """

    def parse(self, values: Any) -> State:
        """Do the work that learns nothing, such as counting n-grams."""

    def learn(self, parsed: State, rows: Rows, weights: Array) -> State:
        """Return the statistics of `rows`, such as idf or means. A row of weight 2 counts as two rows."""

    def encode(self, parsed: State, rows: Rows, learned: State) -> PlainCsr | Array:
        """Return the features of `rows`, scaled by the learned statistics. Dense ones are float32."""

    def state(self) -> State:
        """Return the keyword arguments that construct this featurizer again."""


# Creates a featurizer for the training values, and returns it with the parsed values.
type Starter = Callable[[Any], tuple[Featurizer, State]]
# By the kind of block. Each class's `start` is a `Starter`.
FEATURIZERS: dict[str, Any] = {
    "text": TextFeaturizer,
    "characters": CharacterFeaturizer,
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
    def start(
        cls, inputs: Inputs, layout: Layout, beside_words: Mapping[str, Starter] | None = None
    ) -> tuple[Self, list[State]]:
        """Return the features and the parsed inputs. `beside_words` adds blocks to each text, by kind."""
        blocks, parsed = [], []
        for group, columns in _column_groups(inputs, layout):
            others = beside_words if beside_words and group == "text" else {}
            for kind, start in {group: FEATURIZERS[group].start, **others}.items():
                featurizer, values = start(_select(inputs, kind, columns))
                blocks.append(FeatureBlock(kind, columns, featurizer))
                parsed.append(values)
        return cls(blocks), parsed

    def parse(self, inputs: Inputs) -> list[State]:
        return [block.featurizer.parse(_select(inputs, block.kind, block.columns)) for block in self.blocks]

    def learn(self, parsed: list[State], rows: Rows, weights: Array | None) -> list[State]:
        weights = np.ones(len(rows)) if weights is None else weights
        pairs = zip(self.blocks, parsed, strict=True)
        return [block.featurizer.learn(values, rows, weights) for block, values in pairs]

    def encode(self, parsed: list[State], rows: Rows, learned: list[State]) -> Matrix:
        triples = zip(self.blocks, parsed, learned, strict=True)
        parts = [block.featurizer.encode(values, rows, statistics) for block, values, statistics in triples]
        dense = [part for part in parts if isinstance(part, np.ndarray)]
        joined = _side_by_side([part for part in parts if isinstance(part, PlainCsr)])
        return MixedMatrix(dense[0] if len(dense) == 1 else np.hstack(dense), joined) if dense else joined

    def vectors(self, parsed: list[State], rows: Rows) -> Array | None:
        """Return the encoder's vectors of `rows`, side by side, if any block holds them."""
        pairs = zip(self.blocks, parsed, strict=True)
        parts = [values["vectors"][rows] for block, values in pairs if block.kind == "vectors"]
        return np.hstack(parts) if parts else None

    def state(self) -> list[State]:
        return [
            {"kind": block.kind, "columns": block.columns, "encoder": block.featurizer.state()}
            for block in self.blocks
        ]

    @classmethod
    def from_state(cls, state: list[State], kinds: Mapping[str, Any] = FEATURIZERS) -> Self:
        return cls([FeatureBlock(b["kind"], b["columns"], kinds[b["kind"]](**b["encoder"])) for b in state])


def _side_by_side(parts: list[PlainCsr]) -> PlainCsr:
    if len(parts) == 1:
        return parts[0]
    from scipy.sparse import hstack

    joined = hstack([part.tocsr() for part in parts], format="csr")
    return PlainCsr(joined.data, joined.indices, joined.indptr, joined.shape)


def all_rows(inputs: Inputs) -> Rows:
    return np.arange(inputs.shape[0] if is_sparse(inputs) else len(inputs))


def texts_of(inputs: Inputs, layout: Layout) -> list[str]:
    """Return the texts, or all the cells of a table's text columns."""
    groups = _column_groups(inputs, layout)
    return [text for kind, columns in groups if kind == "text" for text in _select(inputs, kind, columns)]


def _column_groups(inputs: Inputs, layout: Layout) -> list[tuple[str, list[str] | None]]:
    """Return each block's kind and columns: all numbers, all categories, then each text column."""
    if layout.form == "text":
        return [("text", None)]
    if layout.form == "matrix":
        return [("sparse" if is_sparse(inputs) else "number", None)]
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
    return cells if kind == "category" else cells[0]
