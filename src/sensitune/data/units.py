"""Finds the documents that must stay on one side of every split: groups and copies."""

from typing import Any

import numpy as np

from sensitune.core.types import Array
from sensitune.data.columns.cells import first_seen_codes, sample, strings
from sensitune.data.corpus import Corpus, Inputs, is_frame, is_sparse, take_inputs

_JUDGED_COLUMNS = 200


def split_units(corpus: Corpus) -> Array:
    """Number the documents, alike for those that are linked by a group or by equal inputs."""
    copies = copy_codes(corpus)
    if corpus.groups is None:
        return copies
    return linked(first_seen_codes(corpus.groups.tolist())[0], copies)


def linked(first: Array, second: Array) -> Array:
    """Number the sets of rows that share a code in either array, directly or through other rows."""
    if second.max(initial=-1) + 1 == len(second):
        return first
    from scipy.sparse import coo_matrix, csgraph

    offset = first.max() + 1
    graph = coo_matrix((np.ones(len(first)), (first, second + offset)), [offset + second.max() + 1] * 2)
    return _by_first_appearance(csgraph.connected_components(graph, directed=False)[1][first])


def copy_codes(corpus: Corpus) -> Array:
    """Number the documents, alike for copies."""
    if corpus.layout.form == "text":
        return text_codes(strings(corpus.inputs))
    codes = _by_first_appearance(row_keys(corpus.inputs))
    return np.arange(len(corpus)) if repeats_by_chance(corpus.inputs, codes) else codes


def text_codes(texts: list[str]) -> Array:
    """Number the texts, alike for equal ones. Empty texts are not copies of each other."""
    return first_seen_codes([text or row for row, text in enumerate(texts)])[0]


def _by_first_appearance(keys: Array) -> Array:
    _, firsts, codes = np.unique(keys, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[codes]


def _mixed(keys: Array) -> Array:
    """Apply SplitMix64's finaliser, so that every bit of the result depends on every bit of the key."""
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))


def _cell_keys(values: Array, columns: Array) -> Array:
    """Hash each value with its column. A zero hashes to zero, so that dense and sparse rows agree."""
    bits = np.where(np.isnan(values), np.nan, values).astype(np.float64).view(np.uint64)
    return np.where(values == 0, np.uint64(0), _mixed(bits + _mixed(columns.astype(np.uint64) + 1)))


def row_keys(inputs: Inputs) -> Array:
    """Return a 64-bit hash of each row of a table or a matrix."""
    if is_sparse(inputs):
        matrix = inputs.tocsr()
        sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(_cell_keys(matrix.data, matrix.indices))])
        return np.diff(sums[matrix.indptr])
    if _is_numeric(inputs):
        matrix = inputs.reshape(len(inputs), -1)
        step = max(1, 2**18 // max(matrix.shape[1], 1))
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


def repeats_by_chance(inputs: Inputs, codes: Array) -> bool:
    """Return whether the columns have so few values that equal rows need not be copies."""
    counts = np.bincount(codes).astype(np.float64)
    pairs = (counts * (counts - 1)).sum()
    if not pairs:
        return False
    # Columns that depend on each other have far fewer combinations than the product below.
    if len(counts) < min(20, len(codes) / 10):
        return True
    rows = sample(np.arange(len(codes)))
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
