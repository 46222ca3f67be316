"""Builds the features of spans, in numba.

A span's features are its first token's, its last token's, the mean of its tokens' own features, and a few of
the span as a whole.
"""

from typing import Any

import numpy as np

from sensitune.core.jit import kernel
from sensitune.core.types import Array
from sensitune.linear.lanes import inlined

# The role in which a token's feature counts; WHOLE marks the features of the span itself.
FIRST, LAST, INSIDE, WHOLE = range(4)
ROLES = 4
SPAN_BITS, SPAN_FEATURES = 20, 10
SPAN_PLACES = 1 << SPAN_BITS
# How many entries before its use a look-up is started.
LOOK_AHEAD = 24
OWN_VALUE, CONTEXT_VALUE, SPAN_VALUE = 0.3, 0.15, 0.45
# The columns of `EncodedTexts.token_hashes`.
_WORD, _SHAPE, _WORD_BEFORE, _WORD_AFTER, _SHAPE_BEFORE, _SHAPE_AFTER, _GAP_BEFORE, _GAP_AFTER = range(8)
# Hashes of a span's words, of its shapes, and of those without repeats; and its line breaks.
type SpanHashes = tuple[int, int, int, int]


@inlined
def _mix(left: int, right: int) -> Any:
    return (np.int64(left) + np.int64(right)) * -0x61C8864680B583EB


@inlined
def _bucket(slot: int, left: int, right: int) -> np.uint64:
    return np.uint64(_mix(_mix(left, slot << 40), right)) >> np.uint64(64 - SPAN_BITS)


@inlined
def extended_hashes(
    token_hashes: Array, first: int, token: int, line_gap: int, hashes: SpanHashes
) -> SpanHashes:
    """Add the next token to the hashes of the span that starts at `first`."""
    text, shapes, sketch, breaks = hashes
    # An unsigned index needs no test for negatives.
    at, before = np.uint64(token), np.uint64(max(token - 1, first))
    shape = token_hashes[at, _SHAPE]
    is_new = (token == first) | (shape != token_hashes[before, _SHAPE])
    return (
        _mix(text, token_hashes[at, _WORD]),
        _mix(shapes, shape),
        sketch + is_new * (_mix(sketch, shape) - sketch),
        breaks + ((token > first) & (token_hashes[at, _GAP_BEFORE] == line_gap)),
    )


@inlined
def span_buckets(token_hashes: Array, begin: int, length: int, hashes: SpanHashes) -> tuple[np.uint64, ...]:
    """Return the hash buckets of the features of the span as a whole."""
    text, shapes, sketch, breaks = hashes
    first, last = np.uint64(begin), np.uint64(begin + length - 1)
    gaps = token_hashes[first, _GAP_BEFORE] * 8 + token_hashes[last, _GAP_AFTER]
    return (
        _bucket(0, text, 0),
        _bucket(1, shapes, 0),
        _bucket(2, length if length < 8 else 5 + int(np.sqrt(length * 1.5)), 0),
        _bucket(3, min(breaks, 6), gaps),
        _bucket(4, token_hashes[first, _WORD_BEFORE], token_hashes[last, _WORD_AFTER]),
        _bucket(5, shapes, token_hashes[first, _WORD_BEFORE]),
        _bucket(6, shapes, token_hashes[last, _WORD_AFTER]),
        _bucket(7, token_hashes[first, _WORD], token_hashes[last, _WORD]),
        _bucket(8, _mix(sketch, token_hashes[first, _SHAPE_BEFORE]), token_hashes[last, _SHAPE_AFTER]),
        _bucket(9, sketch, gaps),
    )


@kernel()
def number_as_met(buckets: Array, positions: Array) -> Array:
    """Replace each bucket but 0 by its position among the distinct ones, and return those.

    In the order of first use, the weights of common features share a few cache lines, and rare ones are
    read in sequence. `positions` starts as zeros, and is filled by bucket.
    """
    distinct, count = np.zeros(min(len(buckets), len(positions)) + 1, np.int64), 1
    for entry in range(len(buckets)):
        bucket = buckets[entry]
        if bucket and not positions[bucket]:
            positions[bucket], distinct[count] = count, bucket
            count += 1
        buckets[entry] = positions[bucket]
    return distinct[:count].copy()


@inlined
def _append_features(
    seen: Array, role: int, value: float, places: Array, values: Array, entries: np.uint64
) -> np.uint64:
    for feature in seen:
        places[entries], values[entries] = SPAN_PLACES + np.int64(feature) * ROLES + role, value
        entries += np.uint64(feature != 0)
    return entries


@kernel()
def span_entries(
    features: Array, own: int, token_hashes: Array, line_gap: int, spans: Array
) -> tuple[Array, Array, Array]:
    """Return the values and places of the spans' features, and where each span's begin.

    A feature's place is its span bucket, or after those its position and role. The features of the whole
    span come first, and a place may be repeated.
    """
    room = 1
    for row in range(len(spans)):
        room += SPAN_FEATURES + 2 * features.shape[1] + (spans[row, 1] - spans[row, 0] + 1) * own
    values, places = np.empty(room, np.float32), np.empty(room, np.int32)
    pointers, entries = np.zeros(len(spans) + 1, np.int64), np.uint64(0)
    for row in range(len(spans)):
        first, length, hashes = spans[row, 0], spans[row, 1] - spans[row, 0] + 1, (0, 0, 0, 0)
        for token in range(first, first + length):
            hashes = extended_hashes(token_hashes, first, token, line_gap, hashes)
        for bucket in span_buckets(token_hashes, first, length, hashes):
            places[entries], values[entries] = bucket, SPAN_VALUE
            entries += np.uint64(1)
        for role in (FIRST, LAST):
            seen = features[spans[row, role]]
            entries = _append_features(seen[:own], role, OWN_VALUE, places, values, entries)
            entries = _append_features(seen[own:], role, CONTEXT_VALUE, places, values, entries)
        for token in range(first, first + length):
            entries = _append_features(
                features[token, :own], INSIDE, OWN_VALUE / length, places, values, entries
            )
        pointers[row + 1] = entries
    return values[:entries], places[:entries], pointers
