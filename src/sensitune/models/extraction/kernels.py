"""Builds the features of spans and searches for the highest-scoring ones, in numba.

A span's features are its first token's, its last token's, the mean of its tokens' own features, and a few of
the span as a whole. The first three add up from per-token scores, so no span's row is built to score it.
"""

from typing import Any

import numpy as np

from sensitune.core.jit import kernel
from sensitune.core.types import Array
from sensitune.linear.lanes import inlined, load, prefetch, store, zeros

# The role in which a token's feature counts; WHOLE marks the features of the span itself.
FIRST, LAST, INSIDE, WHOLE = range(4)
ROLES = 4
SPAN_BITS, SPAN_FEATURES = 20, 10
SPAN_PLACES = 1 << SPAN_BITS
_RUN_BITS = 5
# A lane for each role.
_BY_ROLE = (0,) * ROLES
# How many entries before its use a look-up is started.
_AHEAD = 24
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


@inlined
def _renumbered(place: int, numbers: Array) -> Any:
    """Convert a key to a place, given `EncodedTexts.positions`, or back, given `EncodedTexts.buckets`."""
    feature = max(place - SPAN_PLACES, 0) // ROLES
    # Both numberings start at 0, so span buckets stay as they are.
    return place + (np.int64(numbers[feature]) - feature) * ROLES


@kernel()
def weight_table(keys: Array, weights: Array, positions: Array, size: int) -> tuple[Array, Array]:
    """Return the weights by place, and a ceiling for each run of span buckets.

    Unlike the weights, the ceilings fit the L1 cache.
    """
    runs = SPAN_PLACES >> _RUN_BITS
    # The last ceiling takes the weights of the tokens' features.
    table, ceilings = np.zeros(size, np.int8), np.zeros(runs + 1, np.int8)
    for item in range(len(keys)):
        prefetch(positions, max(keys[min(item + _AHEAD, len(keys) - 1)] - SPAN_PLACES, 0) // ROLES)
        table[_renumbered(keys[item], positions)] = weights[item]
        run = min(keys[item] >> _RUN_BITS, runs)
        ceilings[run] = max(ceilings[run], weights[item])
    # The weights of features that these documents lack have landed on position 0.
    table[SPAN_PLACES : SPAN_PLACES + ROLES] = 0
    return table, ceilings[:runs]


@kernel()
def quantised(weights: Array, places: Array, buckets: Array) -> tuple[Array, Array, float]:
    """Round the weights to one byte each. Return the keys and bytes that are not zero, and the unit."""
    largest = np.float32(0)
    for weight in weights:
        largest = max(largest, abs(weight))
    unit = largest / 127 if largest else 1.0
    keys, levels, count = np.empty(len(weights), np.int64), np.empty(len(weights), np.int8), 0
    for column in range(len(weights)):
        keys[count], levels[count] = places[column], np.rint(weights[column] / np.float32(unit))
        count += levels[count] != 0
    for item in range(count):
        keys[item] = _renumbered(keys[item], buckets)
    return keys[:count].copy(), levels[:count].copy(), unit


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
            hashes = _extended(token_hashes, first, token, line_gap, hashes)
        for bucket in _span_buckets(token_hashes, first, length, hashes):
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


@kernel()
def number_columns(indices: Array, old_places: Array, size: int) -> Array:
    """Replace each of the `size` possible places in `indices` by its column, and return each column's place.

    The columns of `old_places` keep their numbers.
    """
    column_of, columns = np.zeros(size, np.int32), len(old_places)
    places = np.empty(columns + len(indices) + 1, np.int32)
    for column in range(columns):
        prefetch(column_of, old_places[min(column + _AHEAD, columns - 1)])
        column_of[np.uint64(old_places[column])], places[column] = column + 1, old_places[column]
    for entry in range(len(indices)):
        prefetch(column_of, indices[min(entry + _AHEAD, len(indices) - 1)])
        place = np.uint64(indices[entry])
        known, places[np.uint64(columns)] = column_of[place], place
        columns += known == 0
        column_of[place] = known + (known == 0) * columns
        indices[entry] = column_of[place] - 1
    return places[:columns].copy()


@kernel()
def sum_repeats(values: Array, indices: Array, pointers: Array, columns: int) -> None:
    """Add up the entries of a row that share a column, in place. The first of them keeps its position."""
    entry_of = np.zeros(columns, np.uint32)
    size = end = np.uint64(0)
    for row in range(len(pointers) - 1):
        begin, end, row_start = end, np.uint64(pointers[row + 1]), size
        for entry in range(begin, end):
            column = np.uint64(indices[entry])
            if entry_of[column] > row_start:
                values[entry_of[column] - 1] += values[entry]
            else:
                indices[size], values[size] = column, values[entry]
                size += np.uint64(1)
                entry_of[column] = size
        pointers[row + 1] = size


@kernel()
def whole_span_scores(
    values: Array, indices: Array, pointers: Array, places: Array, rows: Array, weights: Array
) -> Array:
    """Return what the features of the whole span, which come first in a row, add to these rows' margins."""
    scores = np.zeros(len(rows), np.float32)
    for item, row in enumerate(rows):
        for entry in range(pointers[row], min(pointers[row] + SPAN_FEATURES, pointers[row + 1])):
            column = indices[entry]
            scores[item] += values[entry] * weights[column] * (places[column] < SPAN_PLACES)
    return scores


@inlined
def _sum_by_role(features: Array, token: int, begin: int, end: int, weights: Array) -> Any:
    # Two sums halve the wait for each addition. Whole numbers add up alike in any order.
    even, odd, at = zeros(_BY_ROLE), zeros(_BY_ROLE), np.uint64(token)
    for slot in range(begin, end - 1, 2):
        even += load(weights, features[at, np.uint64(slot)], _BY_ROLE)
        odd += load(weights, features[at, np.uint64(slot + 1)], _BY_ROLE)
    if (end - begin) % 2:
        even += load(weights, features[at, np.uint64(end - 1)], _BY_ROLE)
    return even + odd


@kernel()
def token_scores(features: Array, own: int, tokens: Array, table: Array, unit: float) -> Array:
    """Score each token in each role. `table` holds weights by place, as whole numbers of `unit`."""
    scores = np.empty((len(tokens), ROLES), np.float32)
    weights, width = table[SPAN_PLACES:], features.shape[1]
    # Only the ends of a span have a context.
    context_values = np.zeros(ROLES, np.float32)
    context_values[FIRST] = context_values[LAST] = CONTEXT_VALUE * unit
    for row in range(len(tokens)):
        # Documents that are left out break the stream, which the processor would otherwise foresee.
        for slot in range(0, width, 16):
            prefetch(features, tokens[min(row + 8, len(tokens) - 1)] * width + slot)
        inner = _sum_by_role(features, tokens[row], 0, own, weights)
        outer = _sum_by_role(features, tokens[row], own, width, weights)
        store(scores, row, inner * (OWN_VALUE * unit) + outer * load(context_values, 0, _BY_ROLE))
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
    features of a whole span count for at most `reach`, and for at most their `ceilings`, by which most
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


@kernel()
def spans_found(tokens: Array, lengths: Array, scores: Array, intercept: float) -> tuple[Array, Array]:
    """Return the (first, last) tokens and the margins of the spans whose length is not 0."""
    count = 0
    for length in lengths:
        count += length > 0
    spans, margins, count = np.empty((count, 2), np.int64), np.empty(count), 0
    for row, length in enumerate(lengths):
        if length:
            spans[count, 0], spans[count, 1] = tokens[row], tokens[row] + length - 1
            margins[count] = scores[row] + intercept
            count += 1
    return spans, margins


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
