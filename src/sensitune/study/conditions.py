"""Fits the chosen model again under conditions that may hold in use, which only the user can know.

Those are new groups, newer rows, and a column that is not known in time. Each is tried only where a cheap
check of the data suggests it. `condition_summary.py` scores the fits.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from sensitune.core.summary import Finding
from sensitune.core.trial import Candidate
from sensitune.core.types import Array, Rows
from sensitune.data.checks.labels import GIVEAWAY, column_strengths
from sensitune.data.columns.cells import first_seen_codes, strings
from sensitune.data.columns.kinds import MOST_CATEGORIES, is_id_name
from sensitune.data.corpus import Corpus
from sensitune.data.units import agreement
from sensitune.data.wording import listed, warning
from sensitune.models.family import TrainingData
from sensitune.storage.fit_cache import digest
from sensitune.storage.manifest import ConditionRecord
from sensitune.study.fit import FitSpec, FitWork, Trainer
from sensitune.study.splits import newest_rows
from sensitune.study.study import FamilyPlan

# The groups of the test set are left out of training in this many parts, a fit for each.
GROUP_PARTS = 5
# The most columns that are tried for each kind of condition.
MOST_COLUMNS = 3
FEWEST_SCORED = 20
# How well labels must agree among the rows of a group, and among those with one value of a column.
GROUP_AGREEMENT, SUSPECT_AGREEMENT = 0.1, 0.6
# A column of numbers is judged by this many rows. No group of them holds over this share.
JUDGED_ROWS, LARGEST_GROUP = 5000, 0.1


@dataclass(frozen=True)
class _Probe:
    """A condition, and the training and validation rows of each of its fits."""

    record: ConditionRecord
    fits: list[tuple[Rows, Rows | None]]


def measure_conditions(
    plan: FamilyPlan, candidate: Candidate, make_trainer: Callable[..., Trainer], deadline: float | None
) -> tuple[list[ConditionRecord], list[Finding]]:
    """Make the fits of each condition that the data suggests. Return their records, and any warning."""
    records, missed = [], []
    for probe in _ConditionFinder(plan).probes() if plan.study.data.test is not None else ():
        columns = probe.record["columns"]
        if probe.record["kind"] == "without":
            trainer = make_trainer(digest(plan.key, "without", columns), lambda: _work_without(plan, columns))  # noqa: B023
        else:
            trainer = make_trainer()
        chains = [[FitSpec((0, number), candidate, *rows)] for number, rows in enumerate(probe.fits)]
        results = trainer.run("Checking the score", chains, deadline).results
        if len(results) < len(chains):
            missed += columns
        else:
            records.append(probe.record | {"keys": [results[place].key for place in sorted(results)]})
    if not missed:
        return records, []
    message = f"The score may depend on {listed(missed)}. The fits to check that failed, or ran out of time."
    remedy = "Run again with more time, or name the column with --group, --time or --ignore."
    return records, [warning("conditions_unchecked", message, remedy)]


def _work_without(plan: FamilyPlan, columns: list[str]) -> FitWork:
    """Bind the family to data with these columns shuffled, since a user's pipeline may fail without them."""
    data, random = plan.study.data, np.random.default_rng(plan.study.config.seed)
    assert data.test is not None
    train, test = data.train.inputs.copy(), data.test.inputs.copy()
    for frame in (train, test):
        order = random.permutation(len(frame))
        for number in (number for number, name in enumerate(frame.columns) if str(name) in columns):
            frame.isetitem(number, frame.iloc[order, number].array)
    targets = data.train_gold.truth.values
    return plan.bind(TrainingData(replace(data.train, inputs=train), data.train_labels, targets, test))


class _ConditionFinder:
    """Looks through a study's columns for those that the test score may depend on."""

    def __init__(self, plan: FamilyPlan) -> None:
        self.study, self.data = plan.study, plan.study.data
        assert self.data.test is not None
        self.train, self.test = self.data.train, self.data.test

    def probes(self) -> Iterator[_Probe]:
        if len(self.test) < FEWEST_SCORED:
            return
        yield from islice(filter(None, map(self._new_groups, self._identifiers)), MOST_COLUMNS)
        if self.train.times is None:
            yield from islice(filter(None, map(self._newest, self._dates)), MOST_COLUMNS)
        if suspects := self._suspects():
            everything = np.arange(len(self.train))
            yield _Probe(_record("without", suspects, np.arange(len(self.test))), [(everything, None)])

    @cached_property
    def _strengths(self) -> dict[str, float]:
        return column_strengths(self.train)

    @cached_property
    def _identifiers(self) -> list[str]:
        train, kinds = self.train, self.train.layout.columns
        names = [name for name, column in train.side_columns.items() if column.kind == "identifier"]
        most = max(MOST_CATEGORIES, 3 * len(self.data.train_labels))
        for name, strength in self._strengths.items():
            groups = (
                (kinds[name] == "category" and strength >= GROUP_AGREEMENT)
                or (
                    kinds[name] == "number" and _number_groups(_column(train, name).to_numpy(), train.targets)
                )
                or (train.layout.raw and is_id_name(name))
            )
            if groups and name not in names + self._dates and len(set(strings(_cells(train, name)))) > most:
                names.append(name)
        return names

    @cached_property
    def _dates(self) -> list[str]:
        train = self.train
        names = [name for name, column in train.side_columns.items() if column.kind == "time"]
        if train.layout.raw and train.layout.form == "table":
            names += [str(name) for name, dtype in train.inputs.dtypes.items() if dtype.kind == "M"]
        return list(dict.fromkeys(names))

    def _new_groups(self, name: str) -> _Probe | None:
        """Score each test row whose group is known by a model that has not seen that group."""
        if name not in (*self.test.side_columns, *self.test.layout.columns):
            return None
        codes = first_seen_codes(strings(_cells(self.train, name)) + strings(_cells(self.test, name)))[0]
        trained, tested = np.split(codes, [len(self.train)])
        rows = np.flatnonzero(np.isin(tested, trained))
        known, sizes = np.unique(tested[rows], return_counts=True)
        if len(rows) < FEWEST_SCORED or len(known) < GROUP_PARTS:
            return None
        order = np.argsort(trained, kind="stable")
        pairs = np.flatnonzero(np.diff(trained[order]) == 0)
        # Spans are never equal, and a few pairs say little.
        judged = not self.data.task.has_spans and len(pairs) >= FEWEST_SCORED
        if judged and agreement(self.train.targets, order[pairs], order[pairs + 1]) < GROUP_AGREEMENT:
            return None
        if self.train.task == "classification" and _holds_whole_classes(trained, self.train.targets):
            return None
        part_of, random = np.full(codes.max() + 1, -1), np.random.default_rng(self.study.config.seed)
        # Stratified, or a part's model would also lack more of its own groups' classes.
        strata = np.zeros(len(part_of), np.int64)
        strata[trained] = self.data.task.strata(self.data.train_gold.truth.values)
        dealt = known[np.lexsort((random.random(len(known)), sizes, strata[known]))]
        part_of[dealt] = np.arange(len(known)) % GROUP_PARTS
        record = _record("group", [name], rows) | {"groups": tested[rows], "parts": part_of[tested[rows]]}
        return _Probe(record, [(np.flatnonzero(part_of[trained] != n), None) for n in range(GROUP_PARTS)])

    def _newest(self, name: str) -> _Probe | None:
        """Learn from the older training rows and score the newest, beside a model of as many random rows."""
        times = _times(self.data.source, name)
        fold = newest_rows(self.study.splitter.unit_of, times[self.data.train_rows], times)
        fold = fold._replace(validation=fold.validation[~self.data.is_chosen[fold.validation]])
        if len(fold.validation) < FEWEST_SCORED or len(fold.train) < len(self.train) / 2:
            return None
        if name in self.test.side_columns and not (_times(self.test, name) < np.nanmax(times)).any():
            # The test set is newer already.
            return None
        as_many = np.sort(self.study.splitter.ordering(0)[: len(fold.train)])
        return _Probe(_record("time", [name], fold.validation), [fold, (as_many, None)])

    def _suspects(self) -> list[str]:
        """Return the inputs that nearly give the label away. Several good measurements are no such thing."""
        # A date that many rows lack is that of an event, such as a cancellation.
        dates = [name for name in self._dates if not np.isnan(_times(self.train, name)).any()]
        kinds, others = self.train.layout.columns, self._identifiers + dates
        strong = {
            name: strength
            for name, strength in self._strengths.items()
            if strength >= SUSPECT_AGREEMENT and name not in others
        }
        several = sum(kinds[name] == "number" for name in strong) > 1 or len(strong) > MOST_COLUMNS
        names = [name for name in strong if not several or strong[name] >= GIVEAWAY]
        return sorted(names, key=lambda name: -strong[name]) if len(names) < len(kinds) else []


def _number_groups(values: Array, targets: Array) -> bool:
    """Return whether whole numbers name groups: equal ones share labels more than close ones do."""
    if values.dtype.kind not in "iuf" or (values[:JUDGED_ROWS] % 1 > 0).any():
        return False
    shuffled = np.random.default_rng(0).permutation(np.flatnonzero(np.isfinite(values)))
    rows = shuffled[np.argsort(values[shuffled], kind="stable")[:JUDGED_ROWS]]
    _, starts, codes, sizes = np.unique(
        values[rows], return_index=True, return_inverse=True, return_counts=True
    )
    paired = np.flatnonzero(np.diff(codes) == 0)
    if len(paired) < max(FEWEST_SCORED, len(rows) / 4) or sizes.max() > LARGEST_GROUP * len(rows):
        return False
    following = (codes[paired] + 1) % len(sizes)
    equal, close = paired + 1, starts[following] + paired % sizes[following]
    labels = targets[rows]
    return agreement(labels, paired, equal) - agreement(labels, paired, close) >= GROUP_AGREEMENT


def _holds_whole_classes(groups: Array, targets: Array) -> bool:
    """Return whether the groups are coarser labels, so that a model without one would lack its classes."""
    classes = targets.tolist()
    return len(set(zip(groups.tolist(), classes, strict=True))) < 2 * len(set(classes))


def _record(kind: Any, columns: list[str], rows: Rows) -> ConditionRecord:
    return {"kind": kind, "columns": columns, "keys": [], "rows": rows, "groups": None, "parts": None}


def _column(corpus: Corpus, name: str) -> Any:
    return corpus.inputs.iloc[:, list(map(str, corpus.inputs.columns)).index(name)]


def _cells(corpus: Corpus, name: str) -> list[Any]:
    return (
        corpus.side_columns[name].values if name in corpus.side_columns else _column(corpus, name)
    ).tolist()


def _times(corpus: Corpus, name: str) -> Array:
    if name in corpus.side_columns:
        return corpus.side_columns[name].values
    return _column(corpus, name).rank(method="dense").to_numpy(np.float64)
