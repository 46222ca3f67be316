"""Searches for the highest-scoring spans, in numba.

All features but those of the whole span add up from per-token scores, so no span's row is built to score it.
"""

from typing import Any

import numpy as np

from sensitune.core.jit import kernel
from sensitune.core.types import Array
from sensitune.linear.lanes import inlined, load, prefetch, store, zeros
from sensitune.models.extraction.span_features import (
    CONTEXT_VALUE,
    FIRST,
    INSIDE,
    LAST,
    LOOK_AHEAD,
    OWN_VALUE,
    ROLES,
    SPAN_PLACES,
    SPAN_VALUE,
    extended_hashes,
    span_buckets,
)

_RUN_BITS = 5
# A lane for each role.
_BY_ROLE = (0,) * ROLES


@inlined
def _renumbered(place: int, numbers: Array) -> Any:
    """Convert a key to a place, given `EncodedTexts.positions`, or back, given `EncodedTexts.buckets`."""
    feature = max(place - SPAN_PLACES, 0) // ROLES
    # Both numberings start at 0, so span buckets stay as they are.
    return place + (np.int64(numbers[feature]) - feature) * ROLES


@kernel()
def quantised(weights: Array, places: Array, buckets: Array) -> tuple[Array, Array, float]:
    """Round the weights to one byte each. Return the keys and bytes that are not zero, and the unit."""
    largest = np.float32(0)
    for weight in weights:
        largest = max(largest, abs(weight))
    unit = float(np.float64(largest) / 127) or 1.0
    keys, levels, count = np.empty(len(weights), np.int64), np.empty(len(weights), np.int8), 0
    for column in range(len(weights)):
        keys[count], levels[count] = places[column], np.rint(weights[column] / np.float32(unit))
        count += levels[count] != 0
    for item in range(count):
        keys[item] = _renumbered(keys[item], buckets)
    return keys[:count].copy(), levels[:count].copy(), unit


@kernel()
def weight_table(keys: Array, weights: Array, positions: Array, size: int) -> tuple[Array, Array]:
    """Return the weights by place, and a ceiling for each run of span buckets.

    Unlike the weights, the ceilings fit the L1 cache.
    """
    runs = SPAN_PLACES >> _RUN_BITS
    # The last ceiling takes the weights of the tokens' features.
    table, ceilings = np.zeros(size, np.int8), np.zeros(runs + 1, np.int8)
    for item in range(len(keys)):
        prefetch(positions, max(keys[min(item + LOOK_AHEAD, len(keys) - 1)] - SPAN_PLACES, 0) // ROLES)
        table[_renumbered(keys[item], positions)] = weights[item]
        run = min(keys[item] >> _RUN_BITS, runs)
        ceilings[run] = max(ceilings[run], weights[item])
    # The weights of features that these documents lack have landed on position 0.
    table[SPAN_PLACES : SPAN_PLACES + ROLES] = 0
    return table, ceilings[:runs]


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


@inlined
def _total(table: Array, buckets: tuple[np.uint64, ...], dropped_bits: int) -> int:
    # A loop over a tuple would branch for each item.
    (a, b, c, d, e, f, g, h, i, j), by = buckets, np.uint64(dropped_bits)
    half = table[a >> by] + table[b >> by] + table[c >> by] + table[d >> by] + table[e >> by]
    return half + table[f >> by] + table[g >> by] + table[h >> by] + table[i >> by] + table[j >> by]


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
                hashes = extended_hashes(token_hashes, first, first + length - 1, line_gap, hashes)
                last = np.uint64(row + length - 1)
                inside += scores[last, INSIDE]
                ends = opening + scores[last, LAST]
                if (ends + reach - to_beat) * length + inside <= 0:
                    continue
                buckets = span_buckets(token_hashes, first, length, hashes)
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
