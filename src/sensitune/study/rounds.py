"""Makes the data of a labelling round from the run before it and the files of new labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.summary import AddedLabels, Finding
from sensitune.core.types import Array, Rows
from sensitune.data.corpus import Corpus, ReadOptions
from sensitune.data.merging import MergedLabels, merge_labels, with_columns_as_asked
from sensitune.data.new_labels import NO_MATCH, NewLabels, read_new_labels
from sensitune.data.wording import counted, note, warning
from sensitune.storage.handed_out import read_handed_out
from sensitune.storage.snapshot import Snapshot
from sensitune.tasks.data_split import DataSplit


@dataclass(frozen=True)
class PreviousRun:
    """The run that a round follows, and how the round's rows came from that run's."""

    run: Snapshot
    # As in `MergedLabels`, for the rows of the round's `source` and then those of its `given_test`.
    known_rows: Rows
    is_corrected: Array
    removed: int

    def shared_test_rows(self, data: DataSplit) -> tuple[Rows, Rows]:
        """Return the positions of the rows that both rounds test: in this test set, and in the earlier."""
        _, now, then = np.intersect1d(
            self.known_rows[data.test_rows], self.run.data.test_rows, return_indices=True
        )
        return now, then

    def added(self, data: DataSplit) -> AddedLabels:
        is_new = self.known_rows == NO_MATCH
        trained, tested = is_new[data.train_rows], is_new[data.test_rows]
        return {
            "train": int(trained.sum()),
            "chosen": int((trained & data.is_chosen).sum()),
            "test": int(tested.sum()),
            "left_out": int(is_new.sum() - trained.sum() - tested.sum()),
            "corrected": int(self.is_corrected.sum()),
            "corrected_test": int(self.is_corrected[data.test_rows].sum()),
            "removed": self.removed,
        }


def next_round(
    run: Snapshot, paths: Sequence[Path], test: Path | None, options: ReadOptions, anew: ReadOptions
) -> tuple[Corpus, Corpus | None, PreviousRun]:
    """Return the round's training data and test set. Of its reading `options`, some were given `anew`."""
    data = run.data
    # The run's layout knows its columns and its encoding, and a labelling tool may have its own.
    options = replace(
        options,
        label=anew.label,
        text=anew.text,
        encoding=anew.encoding,
        group=data.source.layout.group or options.group,
        time=data.source.layout.time or options.time,
    )
    files = [file for path in paths for file in read_new_labels(path, data.source, options)]
    if test is not None:
        files += map(_for_testing, read_new_labels(test, data.source, options))
    known = [data.source] if data.given_test is None else [data.source, data.given_test]
    was_test = np.isin(np.arange(sum(map(len, known))), data.test_rows)
    merged = merge_labels(known, was_test, files, read_handed_out(run.fits))
    names = " and ".join(dict.fromkeys(file.corpus.source or "" for file in files))
    if not (merged.removed or merged.is_corrected.any() or NO_MATCH in merged.known_rows):
        raise InputError(
            f"There is nothing new in {names}: {run.folder} has every labelled row already, with the same "
            "label. Give the file that the labellers saved. Corrections go in the label's own column, or in "
            "one that --label names."
        )
    corpus = with_columns_as_asked(merged.corpus, anew)
    corpus = replace(corpus, findings=(*_findings(merged, names), *corpus.findings))
    if data.test is None or (data.holdout and corpus.times is not None):
        # There is no test set to keep, or it must move on to the newest rows.
        marks = np.where(merged.is_test & (corpus.times is None), "test", "").astype(object)
        return (
            replace(corpus, split=marks),
            None,
            PreviousRun(run, merged.known_rows, merged.is_corrected, merged.removed),
        )
    train, tested = np.flatnonzero(~merged.is_test), np.flatnonzero(merged.is_test)
    order = np.r_[train, tested]
    return (
        corpus.take(train),
        replace(corpus.take(tested), source=data.test.source, findings=()),
        PreviousRun(run, merged.known_rows[order], merged.is_corrected[order], merged.removed),
    )


def _for_testing(file: NewLabels) -> NewLabels:
    """Mark the rows of a --test file, unless it marks its own."""
    if file.corpus.marked_for_testing.any():
        return file
    return replace(file, corpus=replace(file.corpus, split=np.full(len(file.corpus), "test", object)))


def _findings(merged: MergedLabels, names: str) -> list[Finding]:
    is_new, corpus = merged.known_rows == NO_MATCH, merged.corpus
    message = (
        f"{names}: {counted(int(is_new.sum()), 'new row')} and "
        f"{counted(int(merged.is_corrected.sum()), 'corrected label')}, making {len(corpus):,} rows."
    )
    found = [note("read", message, "If the labels are in another column, name it with --label.")]
    if merged.removed:
        message = (
            f"The file holds nearly all the earlier labels, so it was taken for the master file, and the "
            f"{counted(merged.removed, 'training row')} that it lacks were dropped."
        )
        found.append(warning("rows_removed", message, "To keep them, add them, or give only the new labels."))
    if unmarked := int((is_new & ~merged.is_test & (corpus.selected_by == "")).sum()):
        message = (
            f"{counted(unmarked, 'new row')} did not come with the marks of `select`, and count as drawn at "
            "random for training."
        )
        remedy = 'If they were picked for being hard, give them a column "selected_by" that says model.'
        found.append(note("unmarked_rows", message, remedy))
    return found
