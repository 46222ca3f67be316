"""A run's training set and test set."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.summary import DataSummary, Finding
from sensitune.core.types import Array, Rows
from sensitune.data.corpus import Corpus
from sensitune.data.labels import label_list
from sensitune.data.storing import fingerprint
from sensitune.data.units import Copies
from sensitune.data.wording import counted, note, warning
from sensitune.tasks import TASKS
from sensitune.tasks.base import Task
from sensitune.tasks.evaluation import Gold


class Fold(NamedTuple):
    train: Rows
    validation: Rows


@dataclass(frozen=True)
class DataSplit:
    """The data as it was read and, if the test set was held out of it, the rows on each side."""

    source: Corpus
    given_test: Corpus | None
    holdout: Fold | None = None
    # The rows of `source` that are not trained on, since they copy a document of the given test set or,
    # with times, were chosen from among its rows.
    left_out: Rows | None = None
    # What a learning curve's experiments hold out in turn, the test set first. Empty: always the test set.
    rotation: Sequence[Fold] = ()
    # Finding them takes time, so they are handed on to the other splits of the same data.
    copies: Copies = field(default=None, compare=False, repr=False)  # type: ignore[assignment]

    def __post_init__(self) -> None:
        known = self.copies
        if known is None or known.train is not self.source or known.test is not self.given_test:
            object.__setattr__(self, "copies", Copies(self.source, self.given_test))

    @property
    def task(self) -> Task:
        return TASKS[self.source.task]

    @cached_property
    def train_rows(self) -> Rows:
        """Each training row's position in `source`."""
        if self.holdout is not None:
            return self.holdout.train
        everything = np.arange(len(self.source))
        return everything if self.left_out is None else np.delete(everything, self.left_out)

    @property
    def test_rows(self) -> Rows:
        """Each test row's position in `source` followed by `given_test`."""
        if self.holdout is not None:
            return self.holdout.validation
        return len(self.source) + np.arange(len(self.given_test or ()))

    @cached_property
    def train(self) -> Corpus:
        whole = len(self.train_rows) == len(self.source)
        return self.source if whole else self.source.take(self.train_rows)

    @property
    def is_chosen(self) -> Array:
        """Marks the training rows that a model chose for labelling. They are learned from, never scored."""
        return self.train.is_chosen

    @cached_property
    def test(self) -> Corpus | None:
        return self.given_test if self.holdout is None else self.source.take(self.holdout.validation)

    @property
    def train_labels(self) -> tuple[Any, ...]:
        return self._labels[0]

    @property
    def all_labels(self) -> tuple[Any, ...]:
        """The training labels, followed by those that only the test set has."""
        return self._labels[1]

    @cached_property
    def _labels(self) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        return label_list(self.train, self.test)

    @cached_property
    def train_gold(self) -> Gold:
        return self.gold(self.train, self.train_labels, self.train_rows)

    @cached_property
    def test_gold(self) -> Gold | None:
        return None if self.test is None else self.gold(self.test, self.all_labels, self.test_rows)

    @cached_property
    def source_gold(self) -> Gold:
        """The answers of the training rows and the held-out ones together, in the order of the file."""
        return self.gold(self.source, self.all_labels, np.arange(len(self.source)))

    def gold(self, corpus: Corpus, labels: Any, rows: Rows | None = None) -> Gold:
        """Code the answers of a part of this data. Its `rows` are numbered as in `Copies`."""
        read = [self.source] if self.given_test is None else [self.source, self.given_test]
        return self.task.gold(corpus, labels, read, None if rows is None else self.copies.originals[rows])

    @cached_property
    def read_fingerprints(self) -> dict[str, str]:
        """The fingerprints of the data as it was read. A run folder belongs to these."""
        test = "none" if self.given_test is None else fingerprint(self.given_test)
        found = {"training data": fingerprint(self.source), "test data": test}
        marks = np.array([self.source.is_chosen, self.source.marked_for_testing])
        if marks.any():
            found["marks of selected rows"] = hashlib.sha256(marks.tobytes()).hexdigest()
        return found

    @cached_property
    def fingerprints(self) -> dict[str, str]:
        """The fingerprints of the sets as they are used, so that runs match however they got them."""
        if self.train is self.source or self.test is None:
            read = self.read_fingerprints
            return {"train": read["training data"], "test": read["test data"]}
        return {"train": fingerprint(self.train), "test": fingerprint(self.test)}

    def require_test_is_newer(self) -> None:
        """With `--time`, refuses a given test set that has rows older than the training rows."""
        if self.given_test is None or self.source.times is None:
            return
        times = self.given_test.times
        if times is None:
            raise InputError("The training rows have times and the test rows have none. Give them times too.")
        if older := np.count_nonzero(times < self.source.times[~self.source.is_chosen].max(initial=-np.inf)):
            raise InputError(
                f"{older:,} test rows are older than the newest training row, so with --time the model would "
                "be scored on its past. Move them to the training file, or leave out --test or --time."
            )

    @cached_property
    def chosen_too_late(self) -> Rows:
        """With times, the chosen rows of `source` that are newer than a test row. They cannot be used."""
        if self.source.times is None or self.test is None or self.test.times is None:
            return np.arange(0)
        late = np.flatnonzero(self.source.is_chosen & (self.source.times >= self.test.times.min()))
        return late if self.holdout else late[self.source.times[late] > self.test.times.min()]

    def findings(self) -> list[Finding]:
        """Report what reading chose, changed or left out, and which rows were held out."""
        found = list(self.source.findings)
        found += [one for one in (self.given_test.findings if self.given_test else ()) if one not in found]
        if late := len(self.chosen_too_late):
            message = (
                f"{counted(late, 'row')} that a model chose cannot be tested, nor trained on, since with "
                "--time they are no older than the test set. `finalize` learns from them."
            )
            remedy = "To move the test set past them, label newer rows from `select --method random`."
            found.append(warning("chosen_too_late", message, remedy))
        if self.holdout is None:
            return found
        train, held = map(len, self.holdout)
        how = "the newest" if self.source.times is not None else "a stratified sample"
        if self.source.times is None and (marked := int(self.source.marked_for_testing.sum())):
            how = f"the {marked:,} that are marked for testing, and a fifth of the unmarked ones"
        message = f"No test set was given, so {held:,} of the {len(self.source):,} rows were held out: {how}."
        if left_out := len(self.source) - train - held - late:
            message += f" {left_out:,} more were left out, because their group or text occurs in older rows."
        return [*found, note("test_held_out", message, "To train on every row, give a test set with --test.")]

    def describe(self) -> DataSummary:
        counts = self.task.label_counts(self.train_gold.truth.values, len(self.all_labels))
        return {
            "form": self.source.layout.form,
            "train": len(self.train),
            "test": len(self.test or ()),
            "labels": list(self.all_labels),
            "label_counts": counts.tolist(),
            "held_out": self.holdout is not None,
            "copies_of_test": 0
            if self.left_out is None
            else len(np.setdiff1d(self.left_out, self.chosen_too_late)),
            "chosen": int(self.is_chosen.sum()),
            "train_source": self.source.source,
            "test_source": None if self.given_test is None else self.given_test.source,
            "fingerprints": self.fingerprints,
        }
