"""Checks for documents that occur twice, within the training data or in it and the test set."""

from collections.abc import Callable, Iterator

import numpy as np

from sensitune.core.summary import Finding
from sensitune.core.types import Array
from sensitune.data.columns.cells import first_seen_codes, strings
from sensitune.data.corpus import Corpus
from sensitune.data.inputs import NO_GROUP
from sensitune.data.units import copy_codes, repeats_by_chance, row_keys, text_codes
from sensitune.data.wording import counted, documents, note, warning

# Below this share of the documents, copies hardly move a score.
_NOTABLE_SHARE = 0.01


def check_copies(train: Corpus, test: Corpus | None) -> Iterator[Finding]:
    size = len(train)
    total = size + len(test or ())

    def example(row: int, earlier: Array) -> str:
        if test is None or row < size:
            return documents(train.ids, [earlier[row], row])
        return f"test {documents(test.ids, [row - size])} and training {documents(train.ids, [earlier[row]])}"

    texts = _texts(train) + ([] if test is None else _texts(test))
    originals = _originals(text_codes(texts)) if train.layout.form == "text" else _row_originals(train, test)
    copies = np.flatnonzero(originals != np.arange(len(originals)))
    if len(repeated := copies[copies < size]):
        yield _graded(
            "duplicates",
            f"Copies of an earlier document: {len(repeated):,} of {size:,} in the training data, "
            f"such as {example(repeated[0], originals)}.",
            "Copies stay on one side of every split. Remove them, unless new data will repeat as often.",
            len(repeated) / size,
        )
        yield from _conflicts(train, repeated, originals)
    if len(seen := copies[(copies >= size) & (originals[copies] < size)]):
        yield _graded(
            "test_overlap",
            f"Overlap with the training data: {len(seen):,} of {total - size:,} test documents, "
            f"such as {example(seen[0], originals)}. They flatter the test score.",
            "Remove them from the test set, unless new data will repeat the training data as often.",
            len(seen) / (total - size),
        )
    if texts:
        yield from _near_copies(texts, originals, example, size)
    yield from _shared_groups(train, test)


def _texts(corpus: Corpus) -> list[str]:
    """Return the documents' texts, or those of a table's only text column, or nothing."""
    if len(wordy := [name for name, kind in corpus.layout.columns.items() if kind == "text"]) == 1:
        return strings(list(corpus.inputs[wordy[0]]))
    return strings(corpus.inputs) if corpus.layout.form == "text" else []


def _originals(codes: Array) -> Array:
    """Return, for each document, the position of the first that has its code."""
    _, firsts, positions = np.unique(codes, return_index=True, return_inverse=True)
    return firsts[positions]


def _row_originals(train: Corpus, test: Corpus | None) -> Array:
    if test is None:
        return _originals(copy_codes(train))
    firsts = _originals(np.concatenate([row_keys(train.inputs), row_keys(test.inputs)]))
    return np.arange(len(firsts)) if repeats_by_chance(train.inputs, firsts[: len(train)]) else firsts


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


def _near_copies(
    texts: list[str], originals: Array, example: Callable[[int, Array], str], size: int
) -> Iterator[Finding]:
    distinct = np.flatnonzero(originals == np.arange(len(texts)))
    # Imported here because it loads numba, which tables do not need.
    from sensitune.data.checks.similar import nearest_earlier

    found = nearest_earlier([texts[row] for row in distinct.tolist()])
    nearest = np.full(len(texts), -1)
    nearest[distinct[found >= 0]] = distinct[found[found >= 0]]
    if len(inner := np.flatnonzero(nearest[:size] >= 0)):
        yield _graded(
            "near_duplicates",
            f"Near-duplicates of an earlier document: {len(inner):,} of {size:,} in the training data, "
            f"such as {example(inner[0], nearest)}.",
            "If they share a source, name it with --group, so that they stay on one side of every split.",
            len(inner) / size,
        )
    if len(outer := size + np.flatnonzero((nearest[size:] >= 0) & (nearest[size:] < size))):
        yield _graded(
            "test_near_overlap",
            f"Near-duplicates of a training document: {len(outer):,} of {len(texts) - size:,} in the test "
            f"set, such as {example(outer[0], nearest)}.",
            "Remove them from the test set, unless new data will resemble the training data as closely.",
            len(outer) / (len(texts) - size),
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
