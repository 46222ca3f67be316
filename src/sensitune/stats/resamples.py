"""Draws resamples as counts of each unit: a document, or a group of them.

They depend only on the seed and the number of units, so all models are paired.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from sensitune.core.jit import every_index, every_slice, kernels_are_loaded, light_kernel
from sensitune.core.predictions import Truth
from sensitune.core.types import Array

# More units than this are dealt at random into as many bundles, which are resampled in their place. That
# leaves a score's variance as it is, and blurs its estimate less than taking 1,000 resamples does.
MAX_BUNDLES = 2048
# Resamples are handled in blocks whose counts, and whose totals, stay under this size.
BLOCK_BYTES = 16 << 20
# Up to so many totals, a matrix product is quick enough to spare a process the loading of numba.
FEW_TOTALS = 60


class SparseTerms(NamedTuple):
    """Lists what each document adds to each of `width` totals, as a sparse table."""

    documents: Array
    columns: Array
    amounts: Array
    width: int

    @classmethod
    def of(cls, table: Array) -> SparseTerms:
        documents, columns = np.divmod(np.flatnonzero(table != 0), table.shape[1])
        return cls(documents, columns, table[documents, columns], table.shape[1])

    @classmethod
    def counting(cls, documents: Array, columns: Array, width: int) -> SparseTerms:
        return cls(documents, columns, np.ones(len(documents)), width)


@dataclass(frozen=True)
class ResampleCounts:
    """Holds a block of resamples. Document d weighs `weights[d] * times[units[d], r]` in resample r."""

    times: Array
    units: Array
    weights: Array
    _shared: dict[str, Array] = field(init=False, default_factory=dict)

    @classmethod
    def once(cls, truth: Truth) -> Self:
        """Count every document once, which gives the plain score."""
        size = len(truth)
        weights = np.ones(size) if truth.weights is None else np.array(truth.weights, dtype=np.float64)
        return cls(np.ones((size, 1), np.uint8), np.arange(size), weights)

    def left_out(self) -> Self:
        """Count once each unit that the resample lacks: its out-of-bag set."""
        return replace(self, times=(self.times == 0).view(np.uint8))

    def total(self, terms: SparseTerms) -> Array:
        """Return the weighted totals, with shape (width, resamples)."""
        units, columns = self.units[terms.documents], np.ascontiguousarray(terms.columns, np.intp)
        amounts = terms.amounts * self.weights[terms.documents]
        if self.times.shape[1] == 1:
            return np.bincount(columns, amounts * self.times[units, 0], terms.width).astype(float)[:, None]
        if not kernels_are_loaded() and terms.width <= FEW_TOTALS and _add_up_exactly(amounts):
            table = np.bincount(columns * len(self.times) + units, amounts, terms.width * len(self.times))
            return table.astype(float).reshape(terms.width, len(self.times)) @ self.times
        if len(units) > len(self.times):
            # Each term costs a pass over the resamples, so those of one unit and column are added first.
            units, columns, amounts = _merged(units * terms.width + columns, amounts, terms.width)
        totals = np.zeros((terms.width, self.times.shape[1]))
        _add_terms(self.times, units, columns, amounts, totals)
        return totals

    def shared(self, name: str, compute: Callable[[], Array]) -> Array:
        """Cache totals of the gold answers alone, which all the models have in common."""
        if name not in self._shared:
            self._shared[name] = compute()
        return self._shared[name]

    @property
    def weight(self) -> Array:
        """Return the total weight of each resample."""
        return self.shared("weight", lambda: self.sums(np.ones(len(self.units)))[0])

    def sums(self, *columns: Array) -> Array:
        """Return the weighted totals of a few numbers that every document has."""
        return np.concatenate([self.total(SparseTerms.of(column[:, None])) for column in columns])


def _add_up_exactly(amounts: Array) -> bool:
    """Return whether these are small whole numbers, whose totals have the same bits in any order."""
    return bool((amounts == amounts.round()).all() and np.abs(amounts).sum() < 2**40)


def _merged(cells: Array, amounts: Array, width: int) -> tuple[Array, Array, Array]:
    if cells.max() > 50 * len(cells):
        return *np.divmod(cells, width), amounts
    sums = np.bincount(cells, amounts)
    filled = np.flatnonzero(sums != 0)
    return *np.divmod(filled, width), sums[filled]


class Resamples:
    """Draws a test set's units with replacement."""

    def __init__(self, truth: Truth, iterations: int, seed: int) -> None:
        plain = ResampleCounts.once(truth)
        units = plain.units if truth.units is None else np.unique(truth.units, return_inverse=True)[1]
        self.unit_count = int(units.max(initial=-1)) + 1
        if self.unit_count > MAX_BUNDLES:
            units = np.random.default_rng(seed).permutation(self.unit_count)[units] % MAX_BUNDLES
        self.plain = replace(plain, times=plain.times[: min(self.unit_count, MAX_BUNDLES)], units=units)
        self.iterations = iterations
        self._seed = seed
        self._block = max(32, BLOCK_BYTES // max(MAX_BUNDLES, 3 * 8 * len(truth.labels)))

    def blocks(self, ratio: float | None = None) -> Iterator[ResampleCounts]:
        """Yield resamples as large as the test set, or batches of `ratio` times its units."""
        units = len(self.plain.times)
        size = units if ratio is None else max(1, round(ratio * units))
        for first in range(0, self.iterations, self._block):
            count = min(self._block, self.iterations - first)
            yield replace(self.plain, times=_draw(self._seed, units, size, first, count))


# A run asks for the same resamples once per table, analysis and field.
@lru_cache(maxsize=4)
def _draw(seed: int, units: int, size: int, first: int, count: int) -> Array:
    times = np.zeros((units, count), np.uint8)
    if units:
        key = np.random.SeedSequence([seed, size]).generate_state(1, np.uint64)[0]
        _fill(key, size, first, count, times.reshape(-1))
    return times


@light_kernel(lambda key, size, *_: 5 * size)
def _fill(key: np.uint64, size: int, first: int, width: int, cells: Array) -> None:
    """Count the draws of each resample. SplitMix64 can start anywhere, so blocks change no resample."""
    step, half, bound = np.uint64(0x9E3779B97F4A7C15), np.uint64(32), np.uint64(len(cells) // width)
    for resample in every_index(width):
        state = key + np.uint64((first + resample) * size) * step
        for _ in range(size):
            state += step
            bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
            bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
            # NumPy indexes faster with one signed number than with two.
            cells[np.int64(((bits >> half) * bound) >> half) * width + resample] += 1


@light_kernel(lambda times, units, *_: len(units))
def _add_terms(times: Array, units: Array, columns: Array, amounts: Array, totals: Array) -> None:
    for term in range(len(units)):
        unit, column, amount = units[term], columns[term], amounts[term]
        for resample in every_slice(times.shape[1]):
            totals[column, resample] += amount * times[unit, resample]
