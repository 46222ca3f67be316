"""Checks for documents that occur twice, within the training data or in it and the test set."""

from collections.abc import Iterator

import numpy as np

from sensitune.core.summary import Finding
from sensitune.core.types import Array, Rows
from sensitune.data.columns.cells import first_seen_codes
from sensitune.data.corpus import Corpus
from sensitune.data.inputs import NO_GROUP
from sensitune.data.limits import FEWEST_ROWS
from sensitune.data.units import Copies
from sensitune.data.wording import counted, documents, note, warning

# Below this share of the documents, copies hardly move a score.
_NOTABLE_SHARE = 0.01
# Of the training rows, once the copies of the test set are left out.
_LEAST_SHARE_LEFT = 0.1


def check_copies(copies: Copies) -> Iterator[Finding]:
    train, size = copies.train, len(copies.train)
    rows, equal, originals = np.arange(size), copies.equal[:size], copies.originals[:size]
    repeated = np.flatnonzero(equal != rows)
    near = np.flatnonzero((equal == rows) & (originals != rows))
    for code, noun, found, earlier in (
        ("duplicates", "Copies", repeated, equal),
        ("near_duplicates", "Near-copies", near, originals),
    ):
        if len(found):
            yield _graded(
                code,
                f"{noun} of an earlier document: {len(found):,} of {size:,} in the training data, "
                f"such as {documents(train.ids, [earlier[found[0]], found[0]])}.",
                "They stay on one side of every split. Remove them, unless new data will repeat as often.",
                len(found) / size,
            )
    yield from _conflicts(train, repeated, equal)
    if fault := too_many_copies(copies):
        yield fault
    else:
        exact = np.isin(equal[copies.of_test], copies.equal[size:])
        yield from _overlap("test_overlap", "copies", copies, copies.of_test[exact], copies.equal)
        yield from _overlap(
            "test_near_overlap", "near-copies", copies, copies.of_test[~exact], copies.originals
        )
    yield from _shared_groups(train, copies.test)


def too_many_copies(copies: Copies) -> Finding | None:
    """Return an error if the training rows that do not copy the test set are too few to learn from."""
    train, count = copies.train, len(copies.of_test)
    left = np.delete(train.targets, copies.of_test)
    one_class = train.task == "classification" and len(set(left.tolist())) < 2
    if not count or not (one_class or len(left) < max(FEWEST_ROWS, _LEAST_SHARE_LEFT * len(train))):
        return None
    return {
        "code": "test_overlap",
        "severity": "error",
        "message": f"{count:,} of the {len(train):,} training rows copy a test document, which leaves "
        f"{'a single class' if one_class and len(left) else 'too few'} to learn from.",
        "remedy": "Give a test set of other documents, or give none, and a fifth of the rows is held out.",
    }


def _overlap(code: str, noun: str, copies: Copies, rows: Rows, firsts: Rows) -> Iterator[Finding]:
    train, test = copies.train, copies.test
    if test is not None and len(rows):
        copied = np.flatnonzero(np.isin(firsts[len(train) :], firsts[rows]))
        example = documents(train.ids, rows[firsts[rows] == firsts[len(train) + copied[0]]][:1])
        total, others = len(copies.of_test), "near-copies" if noun == "copies" else "exact copies"
        in_all = f" The {others} add {total - len(rows):,}, which makes {total:,}." * (total > len(rows))
        yield _graded(
            code,
            f"Left out of training, as {noun} of {len(copied):,} of {len(test):,} test documents: "
            f"{counted(len(rows), 'row')}, such as {example}, like test {documents(test.ids, copied[:1])}."
            + in_all,
            "The test score is that of new documents. Keep each document in one of the two files.",
            len(copied) / len(test),
        )


def _graded(code: str, message: str, remedy: str, share: float) -> Finding:
    return (warning if share >= _NOTABLE_SHARE else note)(code, message, remedy)


def _conflicts(train: Corpus, repeated: Array, originals: Array) -> Iterator[Finding]:
    differing = repeated[train.targets[repeated] != train.targets[originals[repeated]]]
    if len(differing):
        yield _graded(
            "conflicting_labels",
            f"Conflicting labels: {counted(len(set(originals[differing])), 'document')} whose copies are "
            f"labelled differently, such as {documents(train.ids, [originals[differing[0]], differing[0]])}.",
            "Settle on one label for each. No model can get both copies right.",
            len(differing) / len(train),
        )


def _shared_groups(train: Corpus, test: Corpus | None) -> Iterator[Finding]:
    if test is None or train.groups is None or test.groups is None:
        return
    known = set(train.groups.tolist())
    groups = first_seen_codes(test.groups.tolist())[1]
    if shared := [group for group in groups if group in known and not str(group).startswith(NO_GROUP)]:
        yield warning(
            "group_overlap",
            f"Groups that are in the training data too: {len(shared):,} of the test set's {len(groups):,}, "
            f"such as that of test {documents(test.ids, [test.groups.tolist().index(shared[0])])}.",
            "Put each group on one side, to learn how the model does on new groups.",
        )
