"""Adds new and corrected labels to a run's data. Each known row stays on its side of the split."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.types import Array, Rows
from sensitune.data.columns.cells import objects, strings
from sensitune.data.corpus import ColumnKind, Corpus, ReadOptions, SideColumn, join_corpora, take_inputs
from sensitune.data.export import frame_cells
from sensitune.data.inputs import NO_GROUP, input_frame, learn_categories, read_texts
from sensitune.data.new_labels import NO_MATCH, KnownRows, NewLabels, document_keys, label_keys
from sensitune.data.table import Table, folded
from sensitune.data.wording import quoted

# By the key of each row that `select` handed out: its `selected_by` and its `split`.
type HandedOut = Mapping[int, tuple[str, str]]


@dataclass(frozen=True)
class MergedLabels:
    """All the labelled rows, the known ones first. Each array has an entry for each row."""

    corpus: Corpus
    is_test: Array
    # The position among the known rows, or `NO_MATCH` for a new row.
    known_rows: Rows
    is_corrected: Array
    # The known training rows that a master file no longer has.
    removed: int


def merge_labels(
    known: Sequence[Corpus], was_test: Array, files: Sequence[NewLabels], handed_out: HandedOut
) -> MergedLabels:
    """Merge files into the `known` rows, of which `was_test` marks the test set.

    A label that differs from the known one replaces it, so the order of the files does not matter.
    """
    parts = [*known, *(file.corpus for file in files)]
    rows, size = _joined(parts), len(was_test)
    assert rows.selected_by is not None and rows.split is not None
    labels, keys = label_keys(rows), document_keys(rows.inputs, rows.layout).tolist()
    # Each merged row's place in `rows`, and the place of its latest inputs and label.
    origins, latest, kept = np.arange(size), np.arange(size), np.ones(size, bool)
    first, listed, look_alike = size, np.zeros(size, bool), False
    for file in files:
        lookup = KnownRows(rows.take(origins), np.pad(was_test, (0, len(origins) - size)))
        (found, is_master), own = lookup.find(file), first + np.arange(len(file.corpus))
        for row, position in zip(own[found != NO_MATCH], found[found != NO_MATCH], strict=True):
            origin = origins[position]
            if (labels[row], keys[row]) != (labels[origin], keys[origin]):
                latest[position] = row
            if rows.selected_by[row] == "model":
                rows.selected_by[origin] = "model"
        listed[found[(found != NO_MATCH) & (found < size)]] = True
        if is_master:
            kept = was_test
        new = own[found == NO_MATCH]
        if len(new):
            _require_groups_and_times(file.corpus, known[0])
        origins, latest = np.r_[origins, new], np.r_[latest, new]
        first, look_alike = first + len(own), look_alike or lookup.look_alike

    for row in origins[size:].tolist():
        if not rows.selected_by[row] and keys[row] in handed_out:
            rows.selected_by[row], side = handed_out[keys[row]]
            # Where different cases look alike, a key does not say which of them was drawn.
            rows.split[row] = rows.split[row] or ("" if look_alike else side)
    stays = np.pad(kept | listed, (0, len(origins) - size), constant_values=True)
    origins, latest = origins[stays], latest[stays]
    corpus = replace(
        rows.take(origins), inputs=take_inputs(rows.inputs, latest), targets=rows.targets[latest]
    )
    is_new = origins >= size
    is_test = _test_rows(corpus, is_new, was_test[origins[~is_new]])
    findings = {finding["message"]: finding for file in files for finding in file.corpus.findings}
    has_ids = np.concatenate([np.full(len(part), part.ids.dtype == object) for part in parts])
    ids = _numbered_on(corpus.ids, is_new & ~(has_ids[origins] & bool(corpus.layout.id)))
    return MergedLabels(
        replace(corpus, ids=ids, split=None, file_rows=None, findings=tuple(findings.values())),
        is_test,
        np.where(is_new, NO_MATCH, origins),
        np.array([labels[now] != labels[then] for now, then in zip(latest, origins, strict=True)]) & ~is_new,
        int((~stays).sum()),
    )


def _joined(parts: Sequence[Corpus]) -> Corpus:
    """Join the parts, filling in the groups, times and marks that some of them lack."""
    like, completed = parts[0], []
    for part in parts:
        blank, no_times = np.full(len(part), "", object), np.full(len(part), np.nan)
        fillers: dict[str, Any] = {"split": blank, "selected_by": blank}
        fillers |= {} if like.groups is None else {"groups": blank}
        fillers |= {} if like.times is None else {"times": no_times}
        side = {
            name: SideColumn(column.kind, no_times if column.kind == "time" else blank)
            for name, column in like.side_columns.items()
        }
        completed.append(replace(part, side_columns=side | part.side_columns, **fillers | part.row_arrays()))
    rows = join_corpora(completed)
    side = {
        name: column if column.kind == "time" else SideColumn(column.kind, _own_groups(column.values))
        for name, column in rows.side_columns.items()
    }
    return replace(rows, side_columns=side, groups=None if rows.groups is None else _own_groups(rows.groups))


def _own_groups(groups: Array) -> Array:
    """Give each row that has no group one of its own. Those of different files would share their names."""
    names = strings(groups.tolist())
    return objects(
        [n if n and not n.startswith(NO_GROUP) else f"{NO_GROUP}{at})" for at, n in enumerate(names, 1)]
    )


def _require_groups_and_times(file: Corpus, train: Corpus) -> None:
    for name, option in (("groups", "group"), ("times", "time")):
        if getattr(train, name) is not None and getattr(file, name) is None:
            column = getattr(train.layout, option) or option
            raise InputError(
                f"{file.source} has new rows and no column {quoted(column)}, which the run splits by. Add it."
            )


def _test_rows(corpus: Corpus, is_new: Array, was_test: Array) -> Array:
    """Keep the test set, and add the new rows that are marked for it, or that its times or groups claim."""
    is_test = corpus.marked_for_testing
    is_test[~is_new] = was_test
    if corpus.times is not None and was_test.any():
        is_test[is_new] = corpus.times[is_new] >= corpus.times[~is_new][was_test].min()
    elif corpus.groups is not None:
        groups = np.unique(corpus.groups, return_inverse=True)[1]
        trained = np.isin(groups, groups[~is_test & ~is_new])
        is_test[is_new] = (np.isin(groups, groups[is_test]) & ~trained)[is_new]
    return is_test & ~corpus.is_chosen


def _numbered_on(ids: Array, unnamed: Array) -> Array:
    """Give the rows that came without the run's kind of id the numbers after the highest one."""
    numbers = [int(text) for text in strings(ids[~unnamed].tolist()) if text.isdecimal() and len(text) < 18]
    following = max(numbers, default=0) + 1 + np.arange(unnamed.sum())
    ids = ids.copy()
    ids[unnamed] = following.tolist()
    return ids


def with_columns_as_asked(corpus: Corpus, options: ReadOptions) -> Corpus:
    """Apply --ignore, --category, --number and --text to a table, and learn all its rows' categories."""
    layout = corpus.layout
    inputs = layout.columns or {layout.text or "": "text"}
    names = {folded(name): name for name in inputs}
    stated: dict[str, ColumnKind] = dict.fromkeys(options.category, "category")
    stated |= dict.fromkeys(options.number, "number")
    if layout.form == "table" and options.text:
        stated[options.text] = "text"
    for name in stated:
        if folded(name) not in names and folded(name) != folded(layout.label or ""):
            raise InputError(
                f"The last round did not learn from {quoted(name)}, so its run does not hold that column. "
                "To add an input, give a file with all the labels, and leave out --after."
            )
    if layout.form != "table" or layout.raw:
        return corpus
    stated = {names[folded(name)]: kind for name, kind in stated.items() if folded(name) in names}
    ignored = set(map(folded, options.ignore))
    kinds = {name: kind for name, kind in (layout.columns | stated).items() if folded(name) not in ignored}
    if not kinds:
        raise InputError("--ignore leaves no column to learn from. Keep at least one.")
    changed = {
        name: kind for name, kind in kinds.items() if kind != layout.columns[name] or kind == "category"
    }
    cells = {name: frame_cells(corpus.inputs[name]) for name in changed | stated}
    table = Table(corpus.source or "The data", cells, range(1, len(corpus) + 1), "labelled row")
    if options.text:
        text = names[folded(options.text)]
        layout = replace(layout, form="text", text=text, columns={}, categories={})
        return replace(corpus, inputs=read_texts(table, text, corpus.task), layout=layout)
    layout = replace(layout, columns=kinds, categories=learn_categories(table, changed))
    frame = corpus.inputs[list(kinds)].reset_index(drop=True)
    for name, column in input_frame(table, replace(layout, columns=changed)).items():
        frame[name] = column
    return replace(corpus, inputs=frame, layout=layout)
