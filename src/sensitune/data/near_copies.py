"""Finds the texts that copy each other, in time that grows with their total length.

Passages that many texts share are a template, and are set aside. What is left is each text's own words. A few
runs of those, chosen by winnowing (Schleimer, Wilkerson and Aiken 2003), and pairs of its rarest words name
the texts to compare it with.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sensitune.core.characters import ALONE, KINDS, LETTER, code_points
from sensitune.core.jit import light_helper, light_kernel
from sensitune.core.types import Array, Rows

# The words in a shingle, by which templates and candidates are found.
_SHINGLE = 5
# A shared passage of n words makes copies of texts of up to n * n / _PASSAGE words, and at most 4 n.
_PASSAGE, _LEAST_SHARE = 10, 0.25
# So does this share of the shorter text, in any number of pieces.
_EDITED_SHARE = 0.75
# Rare words are seldom shared by chance, so one that occurs in just two texts counts as this many words.
_RAREST_WEIGHT = 2.5
# Among fewer texts every word is rare, and counts for less.
_TEXTS_TO_JUDGE = 100
# So many of a text's rarest words are paired.
_PAIRED = 4
# A word with this many digits is a serial number. Texts may differ in a few, if they have enough other words.
_SERIAL_DIGITS, _MOST_SERIALS, _FEWEST_WORDS = 3, 2, 3
_MOST_LENGTH_RATIO = 16
# Winnowing takes about 20 from a long text.
_MOST_ANCHORS = 40
_WORD_COUNTERS = 1 << 20
# The low bits of a word's hash. A character of an unspaced script counts as half a word.
_SERIAL, _HALF = 1, 2
_BATCH_CHARACTERS = 1 << 20
_FACTOR = 0x9E3779B97F4A7C15 - 2**64


class Signatures(NamedTuple):
    """Holds all that is needed of a batch of texts, at four bytes a word."""

    # Each word's hash, and each text's number of words.
    words: Array
    lengths: Array
    # Equal for texts that differ only in case, spacing and punctuation. 0 for an empty text.
    keys: Array


def signatures(texts: Sequence[str]) -> Signatures:
    filled = np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts))) // _BATCH_CHARACTERS
    parts = []
    for first, last in pairwise([0, *(np.flatnonzero(np.diff(filled)) + 1).tolist(), len(texts)]):
        codes, ends = code_points(texts[first:last])
        words, lengths, keys = np.empty(len(codes), np.uint32), np.empty_like(ends), np.empty_like(ends)
        count = _hash_words(codes, ends, KINDS, words, lengths, keys)
        parts.append(Signatures(words[:count].copy(), lengths, keys))
    return _joined(parts)


def _joined(parts: Sequence[Signatures]) -> Signatures:
    return parts[0] if len(parts) == 1 else Signatures(*map(np.concatenate, zip(*parts, strict=True)))


def most_copies(texts: int) -> int:
    """Return how many of so many different texts may share a passage before it counts as a template."""
    return min(max(texts // 20, 10), 50)


class CopyIndex:
    """Collects texts batch by batch, and then finds the copies among them all.

    Texts are numbered in the order in which they were added. How they were batched changes nothing.
    """

    def __init__(self, *batches: Signatures) -> None:
        self._batches = list(batches)

    def add(self, batch: Signatures) -> None:
        self._batches.append(batch)

    def equal(self) -> Rows:
        """Return each text's first equal, whatever the case and punctuation. Empty texts have none."""
        keys = self._all().keys
        _, firsts, codes = np.unique(keys, return_index=True, return_inverse=True)
        return np.where(keys == 0, np.arange(len(keys)), firsts[codes])

    def originals(self, equal: Rows | None = None) -> Rows:
        """Return, for each text, the first of its set of copies and near-copies.

        `equal` replaces the result of `equal()`, for texts that are only a part of their rows.
        """
        equal = self.equal() if equal is None else equal
        words, lengths, _ = self._all()
        starts = np.concatenate([[0], np.cumsum(lengths)])
        distinct = np.flatnonzero(equal == np.arange(len(equal)))
        most = most_copies(len(distinct))
        # A count-min sketch: a shingle adds to two counters, which it shares with a few others.
        counters = np.zeros(max(len(words) // (1 + most // 25), 1 << 20), np.uint8)
        own, bounds = np.empty_like(words), np.zeros(len(distinct) + 1, np.int64)
        counts = np.zeros(_WORD_COUNTERS, np.int32)
        _strip_templates(words, starts, distinct, most, counters, counts, own, bounds)
        sizes = np.diff(bounds)
        slots = int(np.minimum(sizes, _MOST_ANCHORS).sum()) + _PAIRED**2 // 2 * len(distinct) + 1
        parents, longest = np.arange(len(distinct)), int(sizes.max(initial=0)) + _PAIRED**2
        scratch = np.empty(longest, np.int64), np.empty(4 * longest, np.int64)
        whole, holders = sizes == lengths[distinct], np.zeros(slots, np.int64)
        _link(own, bounds, whole, most, counts, holders, *scratch, parents, np.ones_like(parents))
        originals = np.empty(len(equal), np.int64)
        originals[distinct] = distinct[parents]
        return originals[equal]

    def _all(self) -> Signatures:
        self._batches = [_joined(self._batches or [signatures([])])]
        return self._batches[0]


@light_helper(inline="always")
def _mix(key: int, value: int) -> int:
    """Add a value to a hash of 63 bits. The masks make Python's long integers agree with numba's."""
    mixed = (int(key) ^ int(value)) * _FACTOR + 2
    return (mixed >> 1 & 0x7FFFFFFFFFFFFFFF) ^ (mixed >> 30 & 0x3FFFFFFFF)


@light_kernel(lambda codes, *_: 2 * len(codes))
def _hash_words(codes: Array, ends: Array, kinds: Array, words: Array, lengths: Array, keys: Array) -> int:
    position = written = 0
    for text in range(len(ends)):
        first, key, marks = written, 0, 0
        while position < ends[text]:
            kind, word, digits = kinds[codes[position]], 1, 0
            while True:
                word = _mix(word, codes[position])
                digits += 48 <= codes[position] <= 57
                position += 1
                if kind != LETTER or position == ends[text] or kinds[codes[position]] != LETTER:
                    break
            if kind >= LETTER:
                flags = _SERIAL * (digits >= _SERIAL_DIGITS) + _HALF * (kind == ALONE)
                words[written] = (word >> 33) << 2 | flags
                key, written = _mix(key, word), written + 1
            else:
                marks = _mix(marks, word)
        # Punctuation counts where there is nothing else, as in ":)".
        lengths[text], keys[text] = written - first, key if written > first else marks
    return written


@light_helper()
def _shingle(words: Array, start: int, length: int, serials_alike: bool) -> int:
    key = 0
    for position in range(start, start + length):
        key = _mix(key, _SERIAL if serials_alike and words[position] & _SERIAL else words[position])
    return key


@light_helper()
def _counters_of(words: Array, start: int, counters: int) -> tuple[int, int]:
    key = _shingle(words, start, _SHINGLE, True)
    return (key >> 32) * counters >> 31, (key & 0x7FFFFFFF) * counters >> 31


@light_helper(inline="always")
def _counter_of(word: int) -> int:
    return (word >> 2) % _WORD_COUNTERS


@light_helper()
def _weight(word: int, counts: Array, texts: int) -> float:
    """Return how many words this one counts as, which grows with its inverse frequency among the texts."""
    if word & (_SERIAL | _HALF):
        return 0.5 if word & _HALF else 1.0
    rarity = math.log(texts / max(counts[_counter_of(word)], 2)) / math.log(max(texts, _TEXTS_TO_JUDGE) / 2)
    return max(_RAREST_WEIGHT * rarity, 1.0)


@light_kernel(lambda words, *_: 7 * len(words))
def _strip_templates(
    words: Array,
    starts: Array,
    texts: Rows,
    most: int,
    counters: Array,
    counts: Array,
    own: Array,
    bounds: Array,
) -> None:
    """Copy to `own` the serial numbers, and the words outside the shingles that occur over `most` times.

    Count each word in `counts`.
    """
    for text in texts:
        for position in range(starts[text], starts[text + 1]):
            counts[_counter_of(words[position])] += 1
        for position in range(starts[text], starts[text + 1] - _SHINGLE + 1):
            for slot in _counters_of(words, position, len(counters)):
                counters[slot] += counters[slot] <= most
    written = common_until = 0
    for number in range(len(texts)):
        end = starts[texts[number] + 1]
        for position in range(starts[texts[number]], end):
            if position + _SHINGLE <= end:
                first, second = _counters_of(words, position, len(counters))
                if counters[first] > most and counters[second] > most:
                    common_until = position + _SHINGLE
            if position >= common_until or words[position] & _SERIAL:
                own[written] = words[position]
                written += 1
        bounds[number + 1] = written


@light_helper()
def _anchors(words: Array, anchors: Array) -> int:
    """Write the least shingle of each window, and count them. Long texts have long windows, and so few."""
    shingles = len(words) - _SHINGLE + 1
    if len(words) < _PASSAGE:
        return 0
    for position in range(shingles):
        anchors[position] = _shingle(words, position, _SHINGLE, False)
    window, count, least = max(3, len(words) // 10), 0, -1
    for start in range(shingles - window + 1):
        chosen = least
        if least < start:
            least = start
            for position in range(start, start + window):
                least = position if anchors[position] <= anchors[least] else least
        elif anchors[start + window - 1] < anchors[least]:
            least = start + window - 1
        if least != chosen and count < _MOST_ANCHORS:
            anchors[count] = anchors[least]
            count += 1
    return count


@light_helper()
def _rare_pairs(words: Array, counts: Array, texts: int, anchors: Array) -> int:
    """Write the pairs of the rarest words that occur again, and count them. Edits seldom move these."""
    rarest, last, found = anchors[_PAIRED * (_PAIRED - 1) // 2 :], 0, 0
    while found < _PAIRED:
        least = 0
        for word in words:
            count = int(counts[_counter_of(word)])
            rank = count * 2**32 + int(word)
            if count > 1 and not word & (_SERIAL | _HALF) and rank > last and (least == 0 or rank < least):
                least = rank
        if least == 0 or _weight(least & 0xFFFFFFFF, counts, texts) == 1:
            break
        rarest[found], last, found = least, least, found + 1
    written = 0
    for second in range(found):
        for first in range(second):
            anchors[written] = _mix(_mix(0, rarest[first]), rarest[second])
            written += 1
    return written


@light_helper()
def _bare_key(words: Array, fewest: int) -> int:
    """Return a hash of the words without their serial numbers, or 0 if that leaves too little."""
    key = halves = serials = 0
    for word in words:
        if word & _SERIAL:
            serials += 1
        else:
            key, halves = _mix(key, word), halves + (1 if word & _HALF else 2)
    return _mix(key, 0) if serials <= _MOST_SERIALS and halves >= 2 * fewest else 0


@light_helper()
def _slot(table: Array, key: int) -> int:
    """Return where a key is in a hash table, or else the empty slot that it would take."""
    slot = (key >> 31) * len(table) >> 32
    while table[slot] != 0 and table[slot] != key:
        slot = (slot + 1) % len(table)
    return slot


@light_helper()
def _overlap(short: Array, long: Array, counts: Array, texts: int, table: Array) -> bool:
    """Return whether enough of the shorter text is in the longer, as runs of three words or rare words."""
    if len(long) > _MOST_LENGTH_RATIO * len(short):
        return False
    table = table[: 4 * len(long)]
    table[:] = 0
    for length in (1, 3):
        for position in range(len(long) - length + 1):
            key = _shingle(long, position, length, False)
            table[_slot(table, key)] = key
    total = shared = run = longest = 0.0
    shared_until = 0
    for position in range(len(short)):
        if position + 3 <= len(short) and table[_slot(table, _shingle(short, position, 3, False))] != 0:
            shared_until = position + 3
        weight = _weight(short[position], counts, texts)
        run = run + weight if position < shared_until else 0.0
        if run > 0 or (weight > 1 and table[_slot(table, _shingle(short, position, 1, False))] != 0):
            shared += weight
        total, longest = total + weight, max(longest, run)
    if longest * longest >= _PASSAGE * total and longest >= _LEAST_SHARE * total:
        return True
    return shared * shared >= _PASSAGE * total and shared >= _EDITED_SHARE * total


@light_helper()
def _root(parents: Array, text: int) -> int:
    while parents[text] != text:
        text = parents[text]
    return text


@light_kernel(lambda own, *_: 8 * len(own))
def _link(
    own: Array,
    bounds: Array,
    whole: Array,
    most: int,
    counts: Array,
    holders: Array,
    anchors: Array,
    table: Array,
    parents: Array,
    sizes: Array,
) -> None:
    """Compare each text with the last to hold each of its anchors, and join copies in sets of up to `most`.

    `holders` is a hash table: 31 bits of an anchor, and then its text's number plus one.
    """
    for text in range(len(parents)):
        words, compared = own[bounds[text] : bounds[text + 1]], -1
        count, bare = _anchors(words, anchors), _bare_key(words, _FEWEST_WORDS if whole[text] else _PASSAGE)
        count += _rare_pairs(words, counts, len(parents), anchors[count:])
        anchors[count] = bare
        for anchor in anchors[: count + (bare != 0)]:
            # Anchors were chosen for being small, so they are hashed again.
            slot, mark = (_mix(anchor, 1) >> 31) * len(holders) >> 32, anchor & 0x7FFFFFFF
            while holders[slot] != 0 and holders[slot] >> 32 != mark:
                slot = (slot + 1) % len(holders)
            other, holders[slot] = (holders[slot] & 0xFFFFFFFF) - 1, mark << 32 | text + 1
            if other < 0 or (other == compared and anchor != bare):
                continue
            compared, theirs = other, own[bounds[other] : bounds[other + 1]]
            first, second = _root(parents, other), _root(parents, text)
            if first == second or sizes[first] + sizes[second] > most:
                continue
            short, long = (words, theirs) if len(words) <= len(theirs) else (theirs, words)
            if anchor == bare or _overlap(short, long, counts, len(parents), table):
                parents[max(first, second)] = min(first, second)
                sizes[min(first, second)] = sizes[first] + sizes[second]
    for text in range(len(parents)):
        parents[text] = parents[parents[text]]
