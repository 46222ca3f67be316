"""Turns texts into sublinear TF-IDF features. N-grams are counted once for all training subsets."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, Self

import numpy as np

from sensitune.core.jit import kernel
from sensitune.core.types import Array, Rows, State
from sensitune.linear.lanes import inlined, prefetch
from sensitune.linear.matrix import PlainCsr
from sensitune.models.features.ngrams import character_keys, ngram_keys

BATCH_CHARACTERS = 1 << 19
_FREE = -1
_FEW = 256
# Returns the keys of all the texts' n-grams, and where each text's keys end.
type Analyzer = Callable[[Sequence[str]], tuple[Array, Array]]


class TextFeaturizer:
    """Computes the TF-IDF of word unigrams and bigrams.

    An n-gram that a subset lacks gets an idf of 0, which equals leaving it out of the vocabulary.
    """

    def __init__(self, keys: Array | None = None, shortest_word: int = 2) -> None:
        # Models of format 1 do not state it, and have no words of one character.
        self.shortest_word = shortest_word
        self.vocabulary = Vocabulary(self.analyzer(), keys)

    def analyzer(self) -> Analyzer:
        return partial(ngram_keys, shortest_word=self.shortest_word)

    @classmethod
    def start(cls, values: Sequence[str]) -> tuple[Self, State]:
        featurizer = cls(shortest_word=1)
        return featurizer, featurizer.vocabulary.count(values, grow=True)

    def parse(self, values: Sequence[str]) -> State:
        return self.vocabulary.count(values, grow=False)

    def learn(self, parsed: State, rows: Rows, weights: Array) -> State:
        idf = np.empty(len(self.vocabulary), np.float32)
        spare = np.zeros(len(idf)), np.zeros(_FEW, np.float32)
        _inverse_frequency(parsed["indptr"], parsed["indices"], rows, weights, *spare, idf)
        return {"idf": idf}

    def encode(self, parsed: State, rows: Rows, learned: State) -> PlainCsr:
        starts = parsed["indptr"]
        most = int((starts[rows + 1] - starts[rows]).sum())
        indptr = np.zeros(len(rows) + 1, np.int32)
        indices, data = np.empty(most, np.int32), np.empty(most, np.float32)
        _tfidf_rows(
            starts, parsed["indices"], parsed["frequency"], rows, learned["idf"], indptr, indices, data
        )
        entries = indptr[-1]
        return PlainCsr(data[:entries], indices[:entries], indptr, (len(rows), len(self.vocabulary)))

    def state(self) -> State:
        return {"keys": self.vocabulary.keys, "shortest_word": self.shortest_word}


class CharacterFeaturizer(TextFeaturizer):
    """Computes the TF-IDF of character 2-5-grams within words, as scikit-learn's `char_wb` does."""

    def analyzer(self) -> Analyzer:
        return character_keys


@inlined
def _prefetch_ahead(entries: Array, starts: Array, rows: Rows, position: int) -> None:
    """Start to fetch the entries of a later row, since a subset's rows come in random order."""
    last = len(rows) - 1
    prefetch(starts, rows[min(position + 8, last)])
    start = starts[rows[min(position + 4, last)]]
    for line in range(3):
        prefetch(entries, start + 16 * line)


@kernel(_nrt=False)
def _inverse_frequency(
    starts: Array, columns: Array, rows: Rows, weights: Array, frequency: Array, of_few: Array, idf: Array
) -> None:
    total = 0.0
    for position in range(len(rows)):
        _prefetch_ahead(columns, starts, rows, position)
        weight = weights[position]
        total += weight
        for entry in range(np.uint64(starts[rows[position]]), np.uint64(starts[rows[position] + 1])):
            frequency[np.uint32(columns[entry])] += weight
    # Most n-grams occur a few times, so those logarithms are taken once.
    for count in range(1, _FEW):
        of_few[count] = np.log((1 + total) / (1 + count)) + 1
    for column in range(len(idf)):
        seen = frequency[column]
        few = np.uint32(min(seen, _FEW - 1))
        idf[column] = of_few[few] if few == seen else np.log((1 + total) / (1 + seen)) + 1


@kernel(_nrt=False)
def _tfidf_rows(
    starts: Array,
    columns: Array,
    frequency: Array,
    rows: Rows,
    idf: Array,
    indptr: Array,
    indices: Array,
    data: Array,
) -> None:
    """Write the L2-normalised TF-IDF of `rows` into the CSR arrays `indptr`, `indices` and `data`."""
    written = np.uint64(0)
    for position in range(len(rows)):
        _prefetch_ahead(columns, starts, rows, position)
        _prefetch_ahead(frequency, starts, rows, position)
        first, squares, unseen = written, 0.0, False
        for entry in range(np.uint64(starts[rows[position]]), np.uint64(starts[rows[position] + 1])):
            value = frequency[entry] * idf[np.uint32(columns[entry])]
            indices[written], data[written] = columns[entry], value
            written += np.uint64(1)
            squares += value * value
            unseen |= value == 0
        # Zeros are dropped afterwards, so that no look-up above waits for the one before it.
        if unseen:
            end, written = written, first
            for entry in range(first, end):
                value = data[entry]
                indices[written], data[written] = indices[entry], value
                written += np.uint64(value != 0)
        scale = np.float32(1 / np.sqrt(squares))
        for entry in range(first, written):
            data[entry] *= scale
        indptr[position + 1] = written


class Vocabulary:
    """Maps n-gram keys to columns, in order of first appearance, with an open-addressed hash table."""

    def __init__(self, analyzer: Analyzer, keys: Array | None = None) -> None:
        self._analyzer = analyzer
        self._keys = np.empty(0, np.uint64) if keys is None else keys
        self._size = len(self._keys)
        self._reserve(self._size)

    def __len__(self) -> int:
        return self._size

    @property
    def keys(self) -> Array:
        return self._keys[: self._size]

    def count(self, texts: Sequence[str], *, grow: bool) -> State:
        """Return the CSR arrays of 1 + log(count). Unknown n-grams are added if `grow`, else dropped."""
        lengths, columns, counts = [np.zeros(1, np.int64)], [np.empty(0, np.int32)], [np.empty(0, np.float32)]
        for batch in _batches(texts):
            keys, ends = self._analyzer(batch)
            if grow and self._size + len(keys) > len(self._keys):
                self._reserve(2 * self._size + len(keys))
            found = np.empty(len(keys), np.int32)
            self._size = _look_up(keys, self._slots, self._keys, self._size, grow, found)
            tally, length = np.empty(len(keys), np.float32), np.empty(len(batch), np.int64)
            entries = _merge_repeats(found, ends, np.full(self._size, _FREE, np.int32), tally, length)
            lengths.append(length)
            columns.append(found[:entries])
            counts.append(tally[:entries])
        return {
            "indptr": np.cumsum(np.concatenate(lengths)),
            "indices": np.concatenate(columns),
            "frequency": np.concatenate(counts),
        }

    def _reserve(self, capacity: int) -> None:
        known = np.array(self.keys)
        self._keys = np.empty(capacity, np.uint64)
        self._slots = np.full(1 << (2 * capacity).bit_length(), _FREE, np.int32)
        _look_up(known, self._slots, self._keys, 0, True, np.empty(len(known), np.int32))


def _batches(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    filled = np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts))) // BATCH_CHARACTERS
    bounds = [0, *(np.flatnonzero(np.diff(filled)) + 1).tolist(), len(texts)]
    return (texts[start:end] for start, end in pairwise(bounds))


@inlined
def _first_slot(key: np.uint64, mask: int) -> Any:
    return np.int64(key >> np.uint64(1)) & mask


@kernel()
def _look_up(keys: Array, slots: Array, known: Array, size: int, grow: bool, columns: Array) -> int:
    """Write each key's column into `columns`, and return the vocabulary's new size."""
    mask, last = len(slots) - 1, len(keys) - 1
    for position in range(len(keys)):
        # A large vocabulary outgrows the cache, so each look-up is started early, in its two steps.
        prefetch(slots, _first_slot(keys[min(position + 16, last)], mask))
        prefetch(known, slots[_first_slot(keys[min(position + 8, last)], mask)])
        key = keys[position]
        slot = _first_slot(key, mask)
        while slots[slot] != _FREE and known[slots[slot]] != key:
            slot = (slot + 1) & mask
        if grow and slots[slot] == _FREE:
            slots[slot], known[size] = size, key
            size += 1
        columns[position] = slots[slot]
    return size


@kernel()
def _merge_repeats(columns: Array, ends: Array, entry_of: Array, tally: Array, lengths: Array) -> int:
    """Compact `columns` in place to one entry per text and column, and count the entries."""
    entries, start = 0, 0
    for text in range(len(ends)):
        first = entries
        for position in range(start, ends[text]):
            column = columns[position]
            if column == _FREE:
                continue
            if entry_of[column] >= first:
                tally[entry_of[column]] += 1
            else:
                entry_of[column], columns[entries], tally[entries] = entries, column, 1
                entries += 1
        for entry in range(first, entries):
            if tally[entry] > 1:
                tally[entry] = 1 + np.log(tally[entry])
        lengths[text], start = entries - first, ends[text]
    return entries
