"""Finds the documents that must stay on one side of every split: groups and copies."""

from functools import cached_property
from typing import Any

import numpy as np

from sensitune.core.jit import stop_interpreting
from sensitune.core.types import Array, Rows
from sensitune.data.columns.cells import first_seen_codes, sample, strings
from sensitune.data.columns.kinds import word_count
from sensitune.data.corpus import Corpus, Inputs, is_frame, is_sparse, take_inputs
from sensitune.data.limits import FEWEST_ROWS
from sensitune.data.near_copies import CopyIndex, signatures

_JUDGED_COLUMNS = 200
# Over this many pairs, alike texts whose labels agree less than this only share templates.
_JUDGED_PAIRS, _LEAST_AGREEMENT = 20, 0.2
# Equal rows of a table whose labels agree less than this are different cases that look alike.
_COPIES_AGREEMENT = 0.8
# Unless the share of test rows that recur in training passes that of training rows by this much.
_EXCESS_OVERLAP = 0.15
_FEWEST_OF_A_CLASS = 5
_WORDS_OF_A_TEXT = 5


class Copies:
    """Finds the copies in a training set followed by its test set, which are numbered as one list."""

    def __init__(self, train: Corpus, test: Corpus | None = None) -> None:
        self.train, self.test = train, test
        self._parts = [train] if test is None else [train, test]

    @cached_property
    def equal(self) -> Rows:
        """Each document's first equal. In texts, case and punctuation do not count."""
        if self.train.layout.form == "text":
            return self._index.equal()
        firsts = _firsts(np.concatenate([row_keys(part.inputs) for part in self._parts]))
        by_chance = repeats_by_chance(self.train.inputs, len(self.train), _by_first_appearance(firsts))
        return np.arange(len(firsts)) if by_chance else firsts

    @cached_property
    def originals(self) -> Rows:
        """The first of each document's set of copies and near-copies."""
        if self.train.layout.form != "text" and not self._text_columns:
            return self.equal
        found, size = self._index.originals(self.equal), len(self.train)
        if self.train.task == "extraction":
            # Two receipts of one shop may differ in nothing but their values.
            values = first_seen_codes([own for part in self._parts for own in _gold_values(part)])[0]
            found = _firsts(found * len(found) + values[self.equal])
        elif self.train.task == "classification":
            found = np.where(self._class_templates(found)[found], self.equal, found)
        near = np.flatnonzero((found != self.equal)[:size])
        unrelated = (
            len(near) >= _JUDGED_PAIRS and agreement(self.train.targets, near, found[near]) < _LEAST_AGREEMENT
        )
        return self.equal if unrelated or len(np.unique(found[:size])) < FEWEST_ROWS else found

    @cached_property
    def of_test(self) -> Rows:
        """The training rows that copy a test document."""
        size, originals = len(self.train), self.originals
        if self.test is None or self._only_look_alike():
            return np.arange(0)
        return np.flatnonzero(np.isin(originals[:size], originals[size:]))

    def _only_look_alike(self) -> bool:
        """Return whether a table's equal rows differ in their labels, and recur no more in the test set."""
        size, equal = len(self.train), self.equal
        repeats = np.flatnonzero(equal[:size] != np.arange(size))
        if self.train.layout.form == "text" or len(repeats) < _JUDGED_PAIRS:
            return False
        twinned = np.mean(np.bincount(equal[:size])[equal[:size]] > 1)
        return bool(
            agreement(self.train.targets, repeats, equal[repeats]) < _COPIES_AGREEMENT
            and np.mean(equal[size:] < size) < twinned + _EXCESS_OVERLAP
        )

    @cached_property
    def _text_columns(self) -> list[int]:
        layout = self.train.layout
        if layout.raw and is_frame(self.train.inputs):
            columns = enumerate(_columns(self.train.inputs.iloc[sample(np.arange(len(self.train)))]))
            return [number for number, cells in columns if _holds_texts(cells)]
        return [number for number, kind in enumerate(layout.columns.values()) if kind == "text"]

    @cached_property
    def _index(self) -> CopyIndex:
        if not self.train.layout.raw:
            # The built-in models of texts need numba.
            stop_interpreting()

        def texts(part: Corpus) -> list[str]:
            if part.layout.form == "text":
                return strings(part.inputs)
            columns = (strings(list(part.inputs.iloc[:, number])) for number in self._text_columns)
            return list(map(" ".join, zip(*columns, strict=True)))

        return CopyIndex(*(signatures(texts(part)) for part in self._parts))

    def _class_templates(self, originals: Rows) -> Array:
        """Mark the originals whose sets hold most of a class, as when each class has its form letter."""
        classes, own = first_seen_codes(self.train.targets.tolist())[0], originals[: len(self.train)]
        alike = np.bincount(own[classes == classes[own]], minlength=len(originals))
        alike[: len(own)] *= 2 * alike[: len(own)] > np.bincount(classes)[classes]
        return alike >= _FEWEST_OF_A_CLASS


def split_units(corpus: Corpus, originals: Rows | None = None) -> Array:
    """Number the documents, alike for those that are linked by a group or as copies.

    `originals` are the corpus's part of `Copies.originals`, where those have been found already.
    """
    copies = _by_first_appearance(Copies(corpus).originals if originals is None else originals)
    if corpus.groups is None:
        return copies
    return linked(first_seen_codes(corpus.groups.tolist())[0], copies)


def agreement(targets: Array, rows: Rows, partners: Rows) -> float:
    """Return how well the labels of pairs of rows agree: 1 for always, and 0 for as often as by chance."""
    if targets.dtype.kind == "f":
        found, expected = np.mean((targets[rows] - targets[partners]) ** 2), 2 * targets.var()
    else:
        codes = first_seen_codes(targets.tolist())[0]
        shares = np.bincount(codes) / len(codes)
        found, expected = np.mean(codes[rows] != codes[partners]), 1 - (shares**2).sum()
    return float(1 - found / expected) if expected else 1.0


def _gold_values(corpus: Corpus) -> list[frozenset[tuple[str, str]]]:
    return [
        frozenset((span.label, span.plain_value(text)) for span in spans)
        for text, spans in zip(corpus.inputs, corpus.targets, strict=True)
    ]


def _holds_texts(cells: Array) -> bool:
    texts = [cell for cell in cells.tolist() if isinstance(cell, str)] if cells.dtype == object else []
    return bool(texts) and sum(map(word_count, texts)) >= _WORDS_OF_A_TEXT * len(texts)


def linked(first: Array, second: Array) -> Array:
    """Number the sets of rows that share a code in either array, directly or through other rows."""
    if second.max(initial=-1) + 1 == len(second):
        return first
    from scipy.sparse import coo_matrix, csgraph

    offset = first.max() + 1
    graph = coo_matrix((np.ones(len(first)), (first, second + offset)), [offset + second.max() + 1] * 2)
    return _by_first_appearance(csgraph.connected_components(graph, directed=False)[1][first])


def _firsts(keys: Array) -> Rows:
    """Return, for each key, the position where it first occurs."""
    _, firsts, codes = np.unique(keys, return_index=True, return_inverse=True)
    return firsts[codes]


def _by_first_appearance(keys: Array) -> Array:
    _, firsts, codes = np.unique(keys, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[codes]


def _mixed(keys: Array) -> Array:
    """Apply SplitMix64's finaliser, so that every bit of the result depends on every bit of the key."""
    keys = keys ^ (keys >> np.uint64(30))
    keys *= np.uint64(0xBF58476D1CE4E5B9)
    keys ^= keys >> np.uint64(27)
    keys *= np.uint64(0x94D049BB133111EB)
    keys ^= keys >> np.uint64(31)
    return keys


def _cell_keys(values: Array, columns: Array) -> Array:
    """Hash each value with its column. A zero hashes to zero, so that dense and sparse rows agree."""
    numbers = values.astype(np.float64)
    numbers[np.isnan(numbers)] = np.nan
    keys = _mixed(numbers.view(np.uint64) + _mixed(columns.astype(np.uint64) + 1))
    keys[values == 0] = 0
    return keys


def row_keys(inputs: Inputs) -> Array:
    """Return a 64-bit hash of each row of a table or a matrix."""
    if is_sparse(inputs):
        matrix = inputs.tocsr()
        sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(_cell_keys(matrix.data, matrix.indices))])
        return np.diff(sums[matrix.indptr])
    if _is_numeric(inputs):
        matrix = inputs.reshape(len(inputs), -1)
        # Parts of this size stay in the processor's cache.
        step = max(1, 2**15 // max(matrix.shape[1], 1))
        parts = (matrix[first : first + step] for first in range(0, len(matrix), step))
        return np.concatenate([_cell_keys(part, np.arange(part.shape[1])).sum(axis=1) for part in parts])
    from pandas.util import hash_array

    keys = np.zeros(len(inputs), np.uint64)
    for column in _columns(inputs):
        numeric = _is_numeric(column)
        keys = _mixed(keys + (_cell_keys(column, np.zeros(1)) if numeric else hash_array(_hashable(column))))
    return keys


def _is_numeric(inputs: Inputs) -> bool:
    return isinstance(inputs, np.ndarray) and inputs.dtype.kind in "biuf"


def _hashable(column: Any) -> Array:
    plain = set(map(type, column)) <= {str, type(None)}
    return np.array(column if plain else [str(_as_list(cell)) for cell in column], dtype=object)


def _as_list(cell: Any) -> Any:
    # An array's own text leaves out its middle.
    return cell.tolist() if isinstance(cell, np.ndarray) else cell


def _columns(inputs: Inputs) -> list[Any]:
    if is_frame(inputs):
        return [column.to_numpy() for _, column in inputs.items()]
    return list(inputs.T) if getattr(inputs, "ndim", 1) == 2 else [list(inputs)]


def repeats_by_chance(inputs: Inputs, size: int, codes: Array) -> bool:
    """Return whether the columns have so few values that equal rows need not be copies.

    `codes` number the `size` rows of `inputs`, and then any rows of a test set, alike for equal ones.
    """
    counts = np.bincount(codes).astype(np.float64)
    pairs = (counts * (counts - 1)).sum()
    if not pairs:
        return False
    # Columns that depend on each other have far fewer combinations than the product below.
    if len(counts) < min(20, len(codes) / 10):
        return True
    rows = sample(np.arange(size))
    part = take_inputs(inputs, rows)
    if is_sparse(part):
        part = part.tocsr()
        used, uses = np.unique(part.indices, return_counts=True)
        part = part[:, used[np.argsort(-uses)[:_JUDGED_COLUMNS]]].toarray()
    chance = float(len(codes)) ** 2
    for column in _columns(part):
        shares = np.bincount(first_seen_codes(strings(list(column)))[0]) / len(rows)
        # A column that nearly always differs would not repeat by chance, however few the rows.
        chance *= (shares**2).sum() if len(shares) < len(np.unique(codes[rows])) * 0.9 else 0
        if chance < pairs / 10:
            return False
    return True
