"""Splits rows into a test set, folds and the orderings of a learning curve.

A unit, which is a group or a set of copies and near-copies, is never divided. Rows that a model chose for
labelling are harder than the rest, so they are learned from and never scored.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.predictions import Truth
from sensitune.core.types import Array, Rows
from sensitune.data.checks.copies import too_many_copies
from sensitune.data.corpus import Corpus
from sensitune.tasks.data_split import DataSplit, Fold

PARTS = 5
TEST_SHARE = 1 / PARTS
# Each use of the seed has its own stream, so that adding experiments leaves the folds as they were.
_HOLD_OUT, _FOLDS, _EXPERIMENT = range(3)
# With fewer units that no model chose, cross-validation has to score the chosen ones too.
FEWEST_UNCHOSEN_UNITS = 20


@dataclass(frozen=True)
class Splitter:
    """Makes seeded, stratified splits. `unit_of` is by document; `sizes` and `strata` are by unit."""

    unit_of: Array
    sizes: Array
    strata: Array
    times: Array | None
    seed: int

    @classmethod
    def of(cls, truth: Truth, times: Array | None, seed: int) -> Self:
        _, unit_of, sizes = np.unique(_units(truth), return_inverse=True, return_counts=True)
        _, strata, counts = np.unique(
            truth.task.strata(truth.values), return_inverse=True, return_counts=True
        )
        # A unit of mixed labels stands with its rarest.
        rarity = np.argsort(np.argsort(counts, kind="stable"))
        of_unit = np.full(len(sizes), len(counts))
        np.minimum.at(of_unit, unit_of, rarity[strata])
        return cls(unit_of, sizes, of_unit, times, seed)

    def ordering(self, experiment: int) -> Rows:
        """Shuffle the rows so that every prefix has the classes in about their overall shares."""
        return self._ordering(np.random.default_rng([self.seed, _EXPERIMENT, experiment]))

    def hold_out(self) -> Fold:
        """Set a fifth aside for testing: a stratified sample or, with times, the newest rows."""
        if self.times is not None:
            return self._forward(np.array([1 - TEST_SHARE]))[0]
        self._require_units(2, "Holding out a test set", "give a test set with --test")
        test, *others = self._fifths()
        return Fold(np.sort(np.concatenate(others)), np.sort(test))

    def rotation(self) -> list[Fold]:
        """Hold out each fifth in turn, beginning with the test set.

        A class's only unit is never held out. There is no rotation with times, where only the newest rows
        may be scored, or where groups are too few or too uneven to make fifths.
        """
        if self.times is not None or len(self.sizes) < PARTS:
            return []
        everything, alone = np.arange(len(self.unit_of)), np.bincount(self.strata)[self.strata] == 1
        test, *others = self._fifths()
        parts = [test, *(rows[~alone[self.unit_of[rows]]] for rows in others)]
        if not all(0 < len(rows) <= 2 * TEST_SHARE * len(everything) for rows in parts):
            return []
        return [Fold(np.delete(everything, rows), np.sort(rows)) for rows in parts]

    def folds(self, count: int) -> list[Fold]:
        if self.times is not None:
            return self._forward(np.arange(1, count + 1) / (count + 1))
        self._require_units(count, f"Making {count} folds", "lower --folds")
        random = np.random.default_rng([self.seed, _FOLDS])
        dealt = np.lexsort((random.random(len(self.sizes)), -self.sizes, self.strata))
        fold_of = np.empty(len(dealt), np.int64)
        fold_of[dealt] = np.arange(len(dealt)) % count
        fold_of = fold_of[self.unit_of]
        return [
            Fold(np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)) for fold in range(count)
        ]

    def _fifths(self) -> list[Rows]:
        rows = self._ordering(np.random.default_rng([self.seed, _HOLD_OUT]))
        return np.split(rows, _nearest_change(self.unit_of[rows], np.arange(1, PARTS) / PARTS))[::-1]

    def _ordering(self, random: np.random.Generator) -> Rows:
        shuffled = np.lexsort((random.random(len(self.sizes)), self.strata))
        strata, sizes = self.strata[shuffled], self.sizes[shuffled]
        totals = np.bincount(strata, sizes)
        before = np.cumsum(sizes) - sizes - (np.cumsum(totals) - totals)[strata]
        jitter = random.random(len(sizes))
        place = np.empty(len(sizes))
        place[shuffled] = np.where(before == 0, jitter - 1, (before + jitter * sizes) / totals[strata])
        return np.lexsort((random.random(len(self.unit_of)), place[self.unit_of]))

    def _forward(self, shares: Array) -> list[Fold]:
        """Learn from all rows up to each share of the time line, and score the stretch that follows."""
        assert self.times is not None
        rows = np.argsort(self.times, kind="stable")
        if self.times[rows[0]] == self.times[rows[-1]]:
            raise InputError("All the training rows have the same time. Choose another column with --time.")
        cuts = np.unique(_nearest_change(self.times[rows], shares)).tolist()
        folds = []
        for cut, end in zip(cuts, [*cuts[1:], len(rows)], strict=True):
            past, following = rows[:cut], rows[cut:end]
            unseen = following[~np.isin(self.unit_of[following], self.unit_of[past])]
            if len(unseen):
                folds.append(Fold(np.sort(past), np.sort(unseen)))
        if not folds:
            raise InputError(
                "Every later row belongs to a group, or repeats a text, that occurs earlier, so none is left "
                "to score. Drop --group to score known groups over time, or --time to score new groups."
            )
        return folds

    def _require_units(self, needed: int, purpose: str, remedy: str) -> None:
        if len(self.sizes) < needed:
            raise InputError(
                f"{purpose} needs at least {needed} different groups or texts, and the training data has "
                f"{len(self.sizes)}. Add data, or {remedy}."
            )


def unchosen_folds(truth: Truth, is_chosen: Array, times: Array | None, seed: int, count: int) -> list[Fold]:
    """Return folds that score only the rows that no model chose, unless those are too few."""
    if not is_chosen.any() or too_few_unchosen(truth, is_chosen, count):
        return Splitter.of(truth, times, seed).folds(count)
    rows = np.flatnonzero(~is_chosen)
    folds = Splitter.of(truth.take(rows), None if times is None else times[rows], seed).folds(count)
    return [_with_other_rows(fold, rows, truth, times) for fold in folds]


def too_few_unchosen(truth: Truth, is_chosen: Array, folds: int) -> bool:
    fewest = max(FEWEST_UNCHOSEN_UNITS, folds)
    return bool(is_chosen.any()) and len(np.unique(_units(truth)[~is_chosen])) < fewest


def _units(truth: Truth) -> Array:
    return np.arange(len(truth)) if truth.units is None else truth.units


def _with_other_rows(fold: Fold, rows: Rows, truth: Truth, times: Array | None) -> Fold:
    """Turn a fold of `rows` into one of all the rows. The others are learned from, unless they leak."""
    scored, units = rows[fold.validation], _units(truth)
    others = np.delete(np.arange(len(truth)), rows)
    others = others[~np.isin(units[others], units[scored])]
    if times is not None:
        others = others[times[others] < times[scored].min()]
    return Fold(np.union1d(rows[fold.train], others), scored)


def _nearest_change(values: Array, shares: Array) -> Array:
    """Return, for each share of the way through `values`, the nearest position where they change."""
    changes = np.flatnonzero(values[1:] != values[:-1]) + 1
    return np.array([changes[np.abs(changes - share * len(values)).argmin()] for share in shares])


def newest_rows(units: Array, times: Array, all_times: Array) -> Fold:
    """Divide rows at the time where `hold_out` would divide `all_times`. Rows with no time are left out."""
    ordered = np.sort(all_times[~np.isnan(all_times)])
    if not len(ordered) or ordered[0] == ordered[-1]:
        return Fold(np.arange(0), np.arange(0))
    cut = ordered[_nearest_change(ordered, np.array([1 - TEST_SHARE]))[0]]
    return Fold(
        np.flatnonzero(times < cut), np.flatnonzero((times >= cut) & ~np.isin(units, units[times < cut]))
    )


def with_test_set(data: DataSplit, seed: int) -> DataSplit:
    """Hold out a fifth of the rows, or leave out the rows that copy the test set that was given."""
    if data.given_test is not None:
        if fault := too_many_copies(data.copies):
            raise InputError("{message} {remedy}".format_map(fault))
        return replace(data, left_out=np.union1d(data.copies.of_test, data.chosen_too_late))
    truth, source = data.train_gold.truth, data.source
    if source.is_chosen.any() or 0 < source.marked_for_testing.sum() < len(source):
        split, rotation = replace(data, holdout=_hold_out_beside_batches(source, truth, seed)), []
    else:
        splitter = Splitter.of(truth, source.times, seed)
        split, rotation = replace(data, holdout=splitter.hold_out()), splitter.rotation()
    if not data.task.single_label or all(np.ptp(truth.values[fold.train]) for fold in rotation):
        split = replace(split, rotation=rotation)
    if data.task.single_label and len(split.train_labels) < 2:
        raise InputError(
            "Once the test set is held out, the training rows have a single class. "
            "Add rows of another class, or give a test set with --test."
        )
    return split


def _hold_out_beside_batches(source: Corpus, truth: Truth, seed: int) -> Fold:
    """Test a batch's marked rows, and the fifth of the rows before it that their own run tested.

    With times, the newest fifth of the rows that no model chose is tested.
    """
    may_test, times = ~source.is_chosen, source.times
    if not may_test.any():
        raise InputError(
            f"A model chose every row of {source.source}, so none can be tested. To add them to the run that "
            "chose them, name it with --after."
        )
    if times is not None:
        rows = np.flatnonzero(may_test)
        return _with_other_rows(
            Splitter.of(truth.take(rows), times[rows], seed).hold_out(), rows, truth, times
        )
    tested, marks = (
        source.marked_for_testing,
        source.split if source.selected_by is None else source.selected_by,
    )
    unmarked = np.flatnonzero(marks == "")
    if len(np.unique(_units(truth)[unmarked])) < PARTS:
        unmarked = np.flatnonzero(may_test & ~tested.any())
    if len(unmarked):
        tested[unmarked[Splitter.of(truth.take(unmarked), None, seed).hold_out().validation]] = True
    rows = np.flatnonzero(tested)
    return _with_other_rows(Fold(rows[:0], np.arange(len(rows))), rows, truth, None)


def among_labelled(cv: Any, labelled: Rows, rows: int) -> Any:
    """Renumber a `cv` of row numbers, which count all the given `rows`, to count the `labelled` ones."""
    if hasattr(cv, "test_fold"):
        # A `PredefinedSplit` is such a list too.
        cv = cv.split()
    if cv is None or hasattr(cv, "split"):
        return cv
    place = np.full(rows, -1)
    place[labelled] = np.arange(len(labelled))

    def pairs() -> Iterator[list[Rows]]:
        for pair in cv:
            yield [part[part >= 0] for part in (place[side] for side in pair)]

    return pairs()


def folds_from(splitter: Any, data: DataSplit) -> list[Fold]:
    """Return the folds of a scikit-learn splitter, or of a list of (training rows, validation rows).

    It splits the data as it was given. Rows that copy the test set are then taken out of each fold.
    """
    source, rows = data.source, np.full(len(data.source), -1)
    rows[data.train_rows] = np.arange(len(data.train))
    truth = replace(data, left_out=None).train_gold.truth
    targets = truth.task.as_typed(truth.values, truth.labels)
    try:
        pairs = (
            splitter.split(source.inputs, targets, source.groups) if hasattr(splitter, "split") else splitter
        )
        folds = [Fold(*(own[own >= 0] for own in (rows[train], rows[held]))) for train, held in pairs]
    except (TypeError, ValueError, IndexError) as error:
        raise InputError(
            f"cv could not split the data: {error}. Give a scikit-learn splitter, or pairs of row numbers."
        ) from error
    if not folds or not all(len(fold.train) and len(fold.validation) for fold in folds):
        raise InputError("cv gave no folds, or an empty one. Each fold needs training and held-out rows.")
    return folds
