"""Reads a training set or a test set, from a file or a folder, as a `Corpus`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.types import Array, TaskType
from sensitune.data.columns.cells import is_empty, is_nested, objects, strings, stripped, with_lists_parsed
from sensitune.data.columns.kinds import LABEL_NAMES
from sensitune.data.columns.roles import Roles
from sensitune.data.columns.targets import (
    combined_cells,
    infer_task,
    labelled_rows,
    read_targets,
    target_array,
    with_names,
    without_totals,
)
from sensitune.data.columns.times import shows_day_first
from sensitune.data.corpus import Corpus, Layout, ReadOptions
from sensitune.data.formats import read_tables
from sensitune.data.formats.exports import from_export, other_answers
from sensitune.data.formats.tagged import is_tagged
from sensitune.data.inputs import (
    field_groups,
    learn_categories,
    named_like_training,
    odd_cell_findings,
    read_documents,
    read_features,
    read_groups,
    read_ids,
    read_side_columns,
    read_split,
    read_texts,
    read_times,
    side_kinds,
    text_column,
    unused_categories,
)
from sensitune.data.labels import each_label, match_labels, merge_spellings
from sensitune.data.source import name_of
from sensitune.data.table import SELECTED_BY, ArrowCells, Request, Table, folded, join_tables
from sensitune.data.wording import counted, listed, note, quoted

# The column that the spans of tagged documents are put in.
_TAGS = "tagged spans"


def read_corpus(path: Path | str, options: ReadOptions) -> Corpus:
    """Read every labelled row. `apply_split` parts them as the file's own split column says."""
    table = read_table(path, options)
    roles = Roles(table, options, {table.require(name, "--ignore") for name in options.ignore})
    roles.taken |= {*table.find_all(options.group, options.time), *table.bookkeeping}
    label_named = set(table.find_all(options.label, table.label)) | (set(table.columns) & LABEL_NAMES[0])
    split = replace(roles, taken=roles.taken | label_named).split()
    text = table.require(options.text, "--text") if options.text else table.text
    tagged = None
    if not table.label and options.task in (None, "extraction"):
        tagged = _tagged_column(table, table.find(options.label) if options.label else text)
    text = tagged or text
    roles.taken |= set(filter(None, (text, split)))
    label = _TAGS if tagged else _label_column(roles, options.label, options.task, options.label_names)
    if label == text:
        raise table.ask(f"cannot have {quoted(label)} as both the text and the label", "--label")
    roles.taken |= {label, *other_answers(table, label)}
    task = "extraction" if tagged else options.task or table.task or _task(roles, label)
    if table.matrix is not None and task == "extraction":
        raise InputError(f"{table.source} has no text to extract fields from. Choose another --task.")
    if task == "extraction":
        text = text or roles.text()
    elif text and not options.text and roles.stated.keys() - {label}:
        # A column that the user gives a kind is wanted as an input, beside an export's text.
        roles.taken = set(table.columns) - (roles.stated.keys() - {label}) - {text}
        text = None
    layout = Layout(
        "text",
        label,
        text,
        id=roles.identifier(),
        names=[name for name, cells in table.columns.items() if table.has_header or not is_empty(cells)],
        day_first=_day_first(roles),
        markup=table.markup or bool(text and _has_tags(table, text)),
        label_names=list(options.label_names) or table.class_names.get(label, []),
        encoding=table.encoding,
        group=options.group and table.find(options.group),
        time=options.time and table.find(options.time),
    )
    side = side_kinds(roles, {label, text, layout.group, layout.time})
    corpus = merge_spellings(_assemble(table, layout, task, options, roles, split, side))
    chosen = note("read", _description(corpus), "Choose otherwise with --task, --label or --text.")
    return replace(corpus, findings=(chosen, *corpus.findings))


def apply_split(corpus: Corpus, test: Corpus | None) -> tuple[Corpus, Corpus | None]:
    """Take the rows marked for testing out of the training data. They are the default test set.

    Those of an appended batch are too few for that. They stay, and join the rows that will be held out.
    """
    marked = corpus.marked_for_testing
    if not 0 < marked.sum() < len(corpus) or (test is None and _marks_only_a_batch(corpus)):
        return corpus, test
    rows = f"{corpus.source} marks {counted(int(marked.sum()), 'row')} for testing"
    if test is None:
        test = replace(corpus.take(np.flatnonzero(marked)), findings=())
        message = (
            f"{rows}. They are the test set, and the other {len(corpus) - len(test):,} are learned from."
        )
    else:
        message = f"{rows}. They are not learned from, and the test set is {test.source}."
    finding = note("split_column", message, "To split otherwise, leave that column out with --ignore.")
    return replace(corpus.take(np.flatnonzero(~marked)), findings=(*corpus.findings, finding)), test


def _marks_only_a_batch(corpus: Corpus) -> bool:
    """Return whether the split column came with a batch, and says nothing of the rows before it."""
    assert corpus.split is not None
    tested = corpus.marked_for_testing
    if corpus.selected_by is not None:
        return bool((corpus.selected_by[tested] != "").all() and (corpus.selected_by == "").any())
    # Without `selected_by`, a batch shows by marking both sides, and testing less than the usual fifth.
    unmarked = np.count_nonzero(corpus.split == "")
    return bool(
        (corpus.split == "train").any() and unmarked > tested.sum() and 5 * tested.sum() < len(corpus)
    )


def _task(roles: Roles, label: str) -> TaskType:
    if kind := roles.stated.get(label) or roles.table.kinds.get(label):
        return "regression" if kind == "number" else "classification"
    return infer_task(roles.table, label)


def read_test(path: Path | str, train: Corpus, options: ReadOptions) -> Corpus:
    """Read a test set as the training data was read. It may be in another format."""
    test = corpus_like(read_table_like(path, train, options), train, options)
    if 0 < len(marked := np.flatnonzero(test.marked_for_testing)) < len(test):
        message = f"{test.source} marks {counted(len(marked), 'row')} for testing, and only those are tested."
        finding = note("split_column", message, "To test on all, leave that column out with --ignore.")
        test = replace(test.take(marked), findings=(*test.findings, finding))
    if test.is_chosen.all():
        raise InputError(
            f"A model chose every row of {test.source}, so they are harder than the rest, and a score on "
            "them would be too low. Test on rows that were drawn at random."
        )
    if chosen := int(test.is_chosen.sum()):
        message = f"{test.source} has {counted(chosen, 'row')} that a model chose, which are not tested."
        finding = note("chosen_rows", message, "Move them to the training data.")
        test = replace(test.take(np.flatnonzero(~test.is_chosen)), findings=(*test.findings, finding))
    if train.task == "classification":
        require_shared_labels(test, train)
    return test


def require_shared_labels(other: Corpus, train: Corpus) -> None:
    known, labels = dict.fromkeys(each_label(train)), dict.fromkeys(each_label(other))
    if labels and known.keys().isdisjoint(labels):
        raise InputError(
            f"{other.source} has none of the training labels: it has {listed(labels, 5)}, not "
            f"{listed(known, 5)}. Name the classes alike in both."
        )


def read_table_like(path: Path | str, train: Corpus, options: ReadOptions) -> Table:
    """Read a file's rows, under the names that the training data gives its columns."""
    return named_like_training(read_table(path, _for_later_file(options), train), train.layout)


def _for_later_file(options: ReadOptions) -> ReadOptions:
    """--category and --number have had their effect on the layout."""
    return replace(options, category=(), number=())


def corpus_like(table: Table, train: Corpus, options: ReadOptions) -> Corpus:
    """Convert a table's labelled rows as the training data was converted."""
    layout, options = train.layout, _for_later_file(options)
    taken = set(table.find_all(*layout.columns, options.group, options.time))
    split = Roles(table, options, taken | set(table.find_all(layout.label, *options.ignore))).split()
    taken |= table.bookkeeping | {split or ""}
    text = table.text or (table.find(layout.text) if layout.text else None)
    tagged = _tagged_column(table, text) if train.task == "extraction" and not table.label else None
    names = filter(None, (options.label, table.label, layout.label))
    given = next((name for name in names if _label_columns(table, name)), None)
    roles = Roles(table, options, taken | {text or ""})
    label = _TAGS if tagged else _label_column(roles, given, train.task, layout.label_names)
    if layout.form == "text":
        text = tagged or text_column(table, layout, options, taken | {label})
    if text and table.has_header and not table.text and text != table.find(layout.text or text):
        message = f"{table.source} has no column {quoted(layout.text)}, so its text is {quoted(text)}."
        table.note("read", message, "If that is wrong, name the column as the training file does.")
    # Offsets count the characters of the text as it is given.
    markup = bool(tagged) or table.markup or (layout.markup and train.task != "extraction")
    own = replace(layout, label=label, text=text, markup=markup)
    side = {name: column.kind for name, column in train.side_columns.items()}
    corpus = replace(_assemble(table, own, train.task, options, None, split, side), layout=layout)
    return merge_spellings(match_labels(corpus, train))


def read_table(path: Path | str, options: ReadOptions, train: Corpus | None = None) -> Table:
    """Read all of a file's rows as raw cells, labelled or not. `train` is given for a test set."""
    request = Request(options, train.layout, train.task) if train else Request(options, task=options.task)
    table = join_tables(read_tables(Path(path), request), name_of(Path(path)))
    return without_totals(from_export(table, request))


def _has_tags(table: Table, name: str) -> bool:
    return any(isinstance(cell, str) and is_tagged(cell) for cell in table.columns[name][:100])


def _tagged_column(table: Table, text: str | None) -> str | None:
    found = [name for name in ([text] if text else table.columns) if _has_tags(table, name)]
    if table.markup and not found and not any(map(is_tagged, table.columns["text"])):
        raise InputError(
            f'{table.source} has no element of the class "extraction-tag", so nothing in it is labelled. '
            "Use the tagged documents, or put the files in a subfolder for each class."
        )
    if len(found) > 1:
        raise InputError(f"{table.source} has tagged documents in {listed(found)}. Choose one with --text.")
    return found[0] if found else text if table.markup else None


def _label_columns(table: Table, given: str) -> list[str]:
    """Return the column of this name, or the columns of these comma-separated names."""
    if found := table.find(given):
        return [found]
    several = [table.find(name.strip()) for name in given.split(",")]
    return [name for name in several if name] if all(several) else []


def _label_column(roles: Roles, given: str | None, task: TaskType | None, names: Sequence[str]) -> str:
    table = roles.table
    stated, given = given, given or table.label or ",".join(roles.indicator_columns())
    if given and len(columns := _label_columns(table, given)) > 1:
        roles.taken.update(columns)
        table.columns[given] = combined_cells(table, columns, task)
        return given
    label = table.require(given, "--label") if given else roles.label()
    cells = table.columns[label]
    table.columns[label] = with_lists_parsed(strings(cells) if isinstance(cells, ArrowCells) else cells)
    if task != "extraction":
        table.columns[label] = with_names(table, label, table.class_names.get(label) or names)
    if task == "extraction" and stated and not is_nested(table.columns[label]):
        table.columns[label] = combined_cells(table, [label], task)
    return label


def _day_first(roles: Roles) -> bool | None:
    dates = [name for name, content in roles.contents.items() if content == "date"]
    return shows_day_first(text.strip() for name in dates for text in strings(roles.table.columns[name]))


def _assemble(
    table: Table,
    layout: Layout,
    task: TaskType,
    options: ReadOptions,
    roles: Roles | None,
    split: str | None,
    side: dict[str, Any],
) -> Corpus:
    """Build the corpus from the labelled rows. `roles` is given for training data, to choose its inputs."""
    label = layout.label or ""
    texts: list[str] = []
    if layout.text and layout.markup:
        documents = read_documents(table, layout.text)
        if label == _TAGS:
            table.columns[label] = [document.spans for document in documents]
    if layout.text and task == "extraction":
        texts = read_texts(table, layout.text, task)
    targets = read_targets(table, label, task, texts)
    rows = labelled_rows(table, targets, label)
    positions = np.array(rows)
    ids = read_ids(table, layout)[positions]
    if len(rows) < len(table):
        table, targets = table.take(rows), [targets[row] for row in rows]
    values = target_array(targets, task)
    if roles:
        layout = _with_inputs(layout, roles if roles.table is table else replace(roles, table=table), values)
        side = dict.fromkeys(unused_categories(roles, layout), "identifier") | side
    text = layout.text if layout.form == "text" else None
    inputs = read_texts(table, text, task) if text else read_features(table, layout)
    corpus = Corpus(
        task,
        inputs,
        values,
        ids,
        layout,
        source=table.source,
        split=read_split(table, split) if split else None,
        selected_by=objects(stripped(table.columns[SELECTED_BY]))
        if SELECTED_BY in table.bookkeeping
        else None,
        file_rows=positions,
        side_columns=read_side_columns(table, side, layout.day_first),
    )
    corpus = _with_groups_and_times(corpus, table, options, required=roles is not None)
    return replace(corpus, findings=(*table.findings, *odd_cell_findings(table.odd_cells)))


def _with_inputs(layout: Layout, roles: Roles, targets: Array) -> Layout:
    if (matrix := roles.table.matrix) is not None:
        first = 0 if (matrix.indices == 0).any() else 1
        return replace(layout, form="matrix", first_index=first, width=matrix.shape[1] - first)
    if layout.text:
        return layout
    kinds = roles.inputs(layout.label)
    if list(kinds.values()) in (["text"], ["category"]):
        return replace(layout, text=next(iter(kinds)))
    kinds = roles.with_codes(kinds, targets)
    return replace(layout, form="table", columns=kinds, categories=learn_categories(roles.table, kinds))


def _with_groups_and_times(corpus: Corpus, table: Table, options: ReadOptions, *, required: bool) -> Corpus:
    """Add the groups and the times. A test set may lack their columns, since it is never split."""
    groups = times = None
    if group := options.group:
        fields = {folded(field): field for field in each_label(corpus)} if corpus.task == "extraction" else {}
        if not table.find(group) and folded(group) in fields:
            groups = field_groups(corpus.inputs, corpus.targets, fields[folded(group)])
        elif required or table.find(group):
            groups = read_groups(table.columns[table.require(group, "--group")])
    if options.time and (required or table.find(options.time)):
        times = read_times(table, table.require(options.time, "--time"), corpus.layout.day_first)
    return replace(corpus, groups=groups, times=times)


def _description(corpus: Corpus) -> str:
    layout = corpus.layout
    if layout.form == "text":
        inputs = f"the text in {quoted(layout.text)}"
    elif layout.form == "matrix":
        inputs = counted(layout.width or 0, "feature")
    else:
        kinds = ", ".join(f"{count} {kind}" for kind, count in Counter(layout.columns.values()).items())
        inputs = f"{counted(len(layout.columns), 'column')} ({kinds}): {listed(layout.columns)}"
    labels = "the tags in the markup" if layout.label == _TAGS else f"the label in {quoted(layout.label)}"
    source = f"{corpus.source} ({layout.encoding.upper()})" if layout.encoding else corpus.source
    return f"{source}: {counted(len(corpus), 'row')} for {corpus.task}, with {labels} and {inputs}."
