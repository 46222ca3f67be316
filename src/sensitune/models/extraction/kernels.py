"""Builds the features of spans and searches for the highest-scoring ones, in numba.

A span's features are its first token's, its last token's, the mean of its tokens' own features, and a few of
the span as a whole. The first three add up from per-token scores, so no span's row is built to score it.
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
_RUN_BITS = 5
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
def _extended(token_hashes: Array, first: int, token: int, line_gap: int, hashes: SpanHashes) -> SpanHashes:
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
def _span_buckets(token_hashes: Array, begin: int, length: int, hashes: SpanHashes) -> tuple[np.uint64, ...]:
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


@inlined
def _total(table: Array, buckets: tuple[np.uint64, ...], dropped_bits: int) -> int:
    # A loop over a tuple would branch for each item.
    (a, b, c, d, e, f, g, h, i, j), by = buckets, np.uint64(dropped_bits)
    half = table[a >> by] + table[b >> by] + table[c >> by] + table[d >> by] + table[e >> by]
    return half + table[f >> by] + table[g >> by] + table[h >> by] + table[i >> by] + table[j >> by]


def span_ceilings(keys: Array, weights: Array) -> Array:
    """Return a bound on the weights in each run of span buckets. Unlike the weights, it fits the L1 cache."""
    ceilings, of_spans = np.zeros(1 << SPAN_BITS >> _RUN_BITS, np.int8), keys < 1 << SPAN_BITS
    np.maximum.at(ceilings, keys[of_spans] >> _RUN_BITS, weights[of_spans])
    return ceilings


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


@kernel()
def span_rows(
    features: Array,
    own: int,
    token_hashes: Array,
    line_gap: int,
    spans: Array,
    column_of: Array,
    columns: int,
) -> tuple[Array, Array, Array, Array]:
    """Return the spans' rows as CSR arrays, and the places of the features that were given new columns.

    A feature's place is its span bucket, or after those its position and role. `column_of` maps places to
    columns counted from 1, and is extended beyond the `columns` that it holds.
    """
    width = features.shape[1]
    lengths = spans[:, 1] - spans[:, 0] + 1
    room = len(spans) * (2 * width + SPAN_FEATURES) + lengths.sum() * own
    pointers, indices = np.zeros(len(spans) + 1, np.int64), np.empty(room, np.int32)
    values, added = np.empty(room, np.float32), np.empty(room, np.int32)
    entry_of = np.empty(columns + room, np.int64)
    entry_of[:columns] = -1
    entries, known = 0, columns
    for row in range(len(spans)):
        first, hashes = spans[row, 0], (0, 0, 0, 0)
        for token in range(first, first + lengths[row]):
            hashes = _extended(token_hashes, first, token, line_gap, hashes)
        buckets = _span_buckets(token_hashes, first, lengths[row], hashes)
        for item in range(SPAN_FEATURES + 2 * width + lengths[row] * own):
            if item < SPAN_FEATURES:
                place, value = np.int64(buckets[item]), SPAN_VALUE
            else:
                role, slot = divmod(item - SPAN_FEATURES, width)
                if role < INSIDE:
                    token, value = spans[row, role], OWN_VALUE if slot < own else CONTEXT_VALUE
                else:
                    offset, slot = divmod(item - SPAN_FEATURES - 2 * width, own)
                    role, token, value = INSIDE, first + offset, OWN_VALUE / lengths[row]
                if features[token, slot] == 0:
                    continue
                place = (1 << SPAN_BITS) + np.int64(features[token, slot]) * ROLES + role
            if column_of[place] == 0:
                added[columns - known], entry_of[columns] = place, -1
                columns += 1
                column_of[place] = columns
            column = column_of[place] - 1
            if entry_of[column] < pointers[row]:
                entry_of[column], indices[entries], values[entries] = entries, column, 0.0
                entries += 1
            values[entry_of[column]] += value
        pointers[row + 1] = entries
    return values[:entries], indices[:entries], pointers, added[: columns - known]


@kernel()
def token_scores(features: Array, own: int, tokens: Array, table: Array, unit: float) -> Array:
    """Score each token in each role. `table` holds weights by place, as whole numbers of `unit`."""
    scores = np.empty((len(tokens), 3), np.float32)
    weights = table[1 << SPAN_BITS :]
    for row in range(len(tokens)):
        seen = features[tokens[row]]
        first = last = inside = first_context = last_context = 0
        for slot in range(own):
            place = np.uint64(seen[slot]) * np.uint64(ROLES)
            first += weights[place]
            last += weights[place + np.uint64(LAST)]
            inside += weights[place + np.uint64(INSIDE)]
        for slot in range(own, len(seen)):
            place = np.uint64(seen[np.uint64(slot)]) * np.uint64(ROLES)
            first_context += weights[place]
            last_context += weights[place + np.uint64(LAST)]
        scores[row, FIRST] = (first * OWN_VALUE + first_context * CONTEXT_VALUE) * unit
        scores[row, LAST] = (last * OWN_VALUE + last_context * CONTEXT_VALUE) * unit
        scores[row, INSIDE] = inside * OWN_VALUE * unit
    return scores


@kernel()
def best_spans(
    scores: Array,
    token_hashes: Array,
    line_gap: int,
    lows: Array,
    highs: Array,
    table: Array,
    ceilings: Array,
    unit: float,
    longest: int,
    reach: float,
    floor: float,
    known: Array,
) -> tuple[Array, Array]:
    """Find for each first token the best span above `floor`, and the best that is not `known`.

    Returns their lengths, or 0, and their scores, each of shape (2, tokens). Documents run from `lows` up to
    `highs`, and `scores` has their tokens in that order. `known` holds `first << 20 | length`, rising. The
    features of a whole span count for at most `reach`, and for at most their `span_ceilings`, by which most
    spans are dismissed.
    """
    lengths, best = np.zeros((2, len(scores)), np.int32), np.empty((2, len(scores)))
    row = 0
    for document in range(len(lows)):
        for first in range(lows[document], highs[document]):
            top, top_length, to_beat, new_length = floor, 0, floor, 0
            opening, inside, hashes = scores[row, FIRST], 0.0, (0, 0, 0, 0)
            for length in range(1, min(longest, highs[document] - first) + 1):
                hashes = _extended(token_hashes, first, first + length - 1, line_gap, hashes)
                last = np.uint64(row + length - 1)
                inside += scores[last, INSIDE]
                ends = opening + scores[last, LAST]
                if (ends + reach - to_beat) * length + inside <= 0:
                    continue
                buckets = _span_buckets(token_hashes, first, length, hashes)
                most = _total(ceilings, buckets, _RUN_BITS) * SPAN_VALUE * unit
                if (ends + most - to_beat) * length + inside < -1e-6:
                    continue
                whole = _total(table, buckets, 0)
                score = ends + inside / length + min(reach, whole * SPAN_VALUE * unit)
                if score > to_beat:
                    if score > top:
                        top, top_length = score, length
                    if not _contains(known, first << 20 | length):
                        to_beat, new_length = score, length
            lengths[0, row], best[0, row], lengths[1, row], best[1, row] = (
                top_length,
                top,
                new_length,
                to_beat,
            )
            row += 1
    return lengths, best


@inlined
def _contains(sorted_keys: Array, key: int) -> bool:
    low, high = 0, len(sorted_keys)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if sorted_keys[middle] < key else (low, middle)
    return low < len(sorted_keys) and sorted_keys[low] == key


@kernel()
def without_overlaps(spans: Array, fields: Array, owners: Array, single: Array, exclusive: Array) -> Array:
    """Mark the spans to keep. They come best first in each document, and count its tokens from 0.

    A `single` field keeps one span in a document. Two fields that are `exclusive` share no token.
    """
    keep = np.zeros(len(spans), np.bool_)
    length = 0
    for span in range(len(spans)):
        length = max(length, spans[span, 1] + 1)
    # Entries hold the number of the document that they were last set for, so nothing needs clearing.
    blocked, filled = np.full((len(single), length), -1, np.int32), np.full(len(single), -1, np.int32)
    for span in range(len(spans)):
        field, owner = fields[span], owners[span]
        keep[span] = not (single[field] and filled[field] == owner)
        for token in range(spans[span, 0], spans[span, 1] + 1):
            keep[span] &= blocked[field, token] != owner
        if keep[span]:
            filled[field] = owner
            for other in range(len(single)):
                if exclusive[field, other]:
                    blocked[other, spans[span, 0] : spans[span, 1] + 1] = owner
    return keep
