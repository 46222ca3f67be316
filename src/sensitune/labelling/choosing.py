"""Chooses a batch of documents that are uncertain and varied. It works on arrays, and touches no file.

The most uncertain documents form a shortlist. The batch is then picked greedily so that each of them has a
similar one in it, which is the facility location problem of Wei, Iyer and Bilmes (2015).
"""

import heapq
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from sensitune.core.task import TaskCoding
from sensitune.core.types import Array, Rows
from sensitune.data.corpus import Inputs, Layout, take_inputs
from sensitune.models.features.blocks import Features, all_rows

# The shortlist is this many times as long as the batch.
SHORTLIST = 3
# All pairs of a block are compared. A longer shortlist is halved until its parts are no larger.
MOST_IN_BLOCK = 4_000
_ROWS_AT_ONCE = 500
# A class that the model never saw has a score far below it.
_LOWEST_MARGIN = -3


def choose(uncertainty: Array, vectors: Array | None, inputs: Inputs, layout: Layout, count: int) -> Rows:
    """Return the positions of up to `count` rows of a pool, best first.

    Rows are compared by their `vectors` or, without any, by the words, numbers and categories of `inputs`.
    """
    rows = np.argsort(-uncertainty, kind="stable")[: SHORTLIST * count]
    if not len(rows):
        return rows
    features = _input_features(take_inputs(inputs, rows), layout) if vectors is None else vectors[rows]
    weights = np.linspace(1, 0, len(rows), endpoint=False, dtype=np.float32)
    return rows[_pick(features, np.arange(len(rows)), weights, min(count, len(rows)))]


def model_vectors(task: TaskCoding, predictions: Any, encoded: Array | None) -> Array | None:
    """Return the model's view of each row: its encoder's vector, or its scores of three classes or more."""
    if encoded is not None or not task.single_label:
        return encoded
    if predictions.scores is None or predictions.scores.shape[1] < 3:
        return None
    scores = np.maximum(predictions.scores, _LOWEST_MARGIN)
    return scores - scores.mean(axis=1, keepdims=True)


def _input_features(inputs: Inputs, layout: Layout) -> Any:
    rows = all_rows(inputs)
    if layout.raw:
        # Only the user's estimator can read these, so no two count as alike.
        return csr_array((len(rows), 1), dtype=np.float32)
    features, parsed = Features.start(inputs, layout)
    return features.encode(parsed, rows, features.learn(parsed, rows, None)).tocsr()


def _pick(features: Any, rows: Rows, weights: Array, count: int) -> Rows:
    if not count:
        return rows[:0]
    if len(rows) <= MOST_IN_BLOCK:
        return rows[_cover(_cosines(features[rows], features[rows]), weights[rows], count)]
    # Similar rows stay together: each goes to the nearer of two that are far apart.
    own = features[rows]
    to_first = _cosines(own, own[[0]])[:, 0]
    leaning = to_first - _cosines(own, own[[int(to_first.argmin())]])[:, 0]
    left, right = (np.sort(half) for half in np.array_split(rows[np.argsort(leaning, kind="stable")], 2))
    share = round(count * float(weights[left].sum() / weights[rows].sum()))
    share = min(max(share, count - len(right)), len(left))
    parts = [_pick(features, left, weights, share), _pick(features, right, weights, count - share)]
    places = np.concatenate([np.linspace(0, 1, len(part), endpoint=False) for part in parts])
    return np.concatenate(parts)[np.argsort(places, kind="stable")]


def _cosines(left: Any, right: Any) -> Array:
    """Return the cosine of each pair of rows. Products of an encoder's bytes are exact in float32."""
    left, right = left.astype(np.float32), right.astype(np.float32)
    left_lengths, right_lengths = (
        np.sqrt(np.maximum((side * side).sum(axis=1), 1e-30)) for side in (left, right)
    )
    across = right.T.tocsr() if issparse(right) else right.T
    cosines = np.empty((left.shape[0], right.shape[0]), np.float32)
    for first in range(0, len(cosines), _ROWS_AT_ONCE):
        part = slice(first, first + _ROWS_AT_ONCE)
        products = left[part] @ across
        products = products.toarray() if issparse(products) else products
        cosines[part] = products / left_lengths[part, None] / right_lengths
    return cosines


def _cover(similarity: Array, weights: Array, count: int) -> list[int]:
    """Greedily maximise the weighted sum of each row's similarity to the nearest one that is picked."""
    np.fill_diagonal(similarity, 1)
    nearest = np.zeros(len(weights), np.float32)

    def entry(row: int) -> tuple[float, int]:
        return -float(np.einsum("i,i->", np.maximum(similarity[row] - nearest, 0), weights)), row

    # A row's gain only falls, so one that still leads after it is recomputed is the best (Minoux 1978).
    heap, picked = sorted(map(entry, range(len(weights)))), list[int]()
    while len(picked) < count:
        best = entry(heapq.heappop(heap)[1])
        if heap and heap[0] < best:
            heapq.heappush(heap, best)
        else:
            picked.append(best[1])
            np.maximum(nearest, similarity[best[1]], out=nearest)
    return picked
