"""Finds near-duplicate texts in linear time, by MinHash (Broder 1997) over pairs of words."""

import numpy as np

from sensitune.core.jit import kernel
from sensitune.core.types import Array

# The least share of word pairs that near-duplicates have in common (their Jaccard index).
SIMILARITY = 0.7
# Of pairs at that similarity, 1 - (1 - 0.7^3)^8 = 97% meet in some band.
_BANDS, _HASHES_A_BAND = 8, 3
_CHUNK = 20_000


def nearest_earlier(texts: list[str]) -> Array:
    """Return, for each text, the position of an earlier near-duplicate, or -1."""
    factors = np.random.default_rng(0).integers(0, 2**32, _BANDS * _HASHES_A_BAND, dtype=np.uint32) | 1
    parts = []
    for first in range(0, len(texts), _CHUNK):
        encoded = [text.encode("utf-8", "replace") for text in texts[first : first + _CHUNK]]
        ends = np.cumsum(list(map(len, encoded)), dtype=np.int64)
        data = np.frombuffer(bytearray().join(encoded), dtype=np.uint8)
        pairs = np.empty(len(data) // 2 + 2 * len(ends), np.uint32)
        counts = np.zeros(len(ends), np.int64)
        minima = np.full((len(ends), len(factors)), 2**32 - 1, np.uint32)
        _sketch(data, ends, factors, pairs, counts, minima)
        bands = minima.reshape(len(ends), _BANDS, _HASHES_A_BAND).astype(np.uint64)
        keys = (bands[:, :, 0] << 32 | bands[:, :, 1]) + bands[:, :, 2] * 0x9E3779B97F4A7C15
        parts.append((pairs[: counts.sum()].copy(), counts, keys))
    pairs, counts, keys = (np.concatenate(column) for column in zip(*parts, strict=True))
    bounds = np.concatenate([[0], np.cumsum(counts)])
    matches = np.full(len(texts), -1, np.int64)
    marks = np.zeros(4 * int(counts.max()) + 1, np.int64)
    for band in keys.T:
        order = np.argsort(band)
        starts = np.flatnonzero(np.concatenate([[True], np.diff(band[order]) != 0]))
        leaders = np.empty(len(texts), np.int64)
        leaders[order] = np.repeat(np.minimum.reduceat(order, starts), np.diff(starts, append=len(texts)))
        _confirm(pairs, bounds, leaders, marks, matches)
    return matches


@kernel()
def _sketch(data: Array, ends: Array, factors: Array, pairs: Array, counts: Array, minima: Array) -> None:
    """Hash each word with the one before it. Case and ASCII punctuation do not count."""
    position = filled = 0
    for row in range(len(ends)):
        first, word, previous = filled, 0, 0
        while position <= ends[row]:
            byte = data[position] if position < ends[row] else 32
            position += 1
            if byte >= 128 or 97 <= byte | 32 <= 122 or 48 <= byte <= 57:
                word = (word * 1_000_003 + (byte if byte >= 128 else byte | 32)) & 0xFFFFFFFFFF
                # A Chinese or Japanese character, in three bytes, is a word.
                if byte < 128 or position < 3 or not 0xE3 <= data[position - 3] <= 0xE9:
                    continue
            if word and filled < len(pairs) - 1:
                pairs[filled] = ((previous * 0x5BD1E995 + word) * 0x2545F4914F6CDD1D >> 32) | 1
                filled, previous, word = filled + 1, word, 0
        position -= 1
        counts[row] = filled - first
        least = minima[row]
        for pair in pairs[first:filled]:
            for slot in range(len(factors)):
                least[slot] = min(least[slot], np.uint32(pair * factors[slot]))


@kernel()
def _confirm(pairs: Array, bounds: Array, leaders: Array, marks: Array, matches: Array) -> None:
    """Compare each text with the first of its band. `marks` is a hash table: pair * 4 + who has it."""
    for row in range(len(leaders)):
        leader = leaders[row]
        own, other = bounds[row + 1] - bounds[row], bounds[leader + 1] - bounds[leader]
        if leader == row or matches[row] >= 0 or own == 0 or max(own, other) > 2 * min(own, other):
            continue
        size = 2 * (own + other)
        marks[:size] = 0
        shared = distinct = 0
        for side in range(1, 3):
            text = row if side == 1 else leader
            for pair in pairs[bounds[text] : bounds[text + 1]]:
                slot = (pair >> 1) % size
                while marks[slot] and marks[slot] >> 2 != pair:
                    slot = (slot + 1) % size
                distinct += marks[slot] == 0
                shared += side == 2 and marks[slot] & 3 == 1
                marks[slot] |= pair << 2 | side
        if shared >= SIMILARITY * distinct:
            matches[row] = leader
