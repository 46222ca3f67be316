"""Reads a training set or a test set, from a file or a folder, as a `Corpus`."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from sensitune.core.errors import InputError
from sensitune.core.types import TaskType
from sensitune.data.columns.cells import is_empty, is_nested, strings, with_lists_parsed
from sensitune.data.columns.roles import Roles
from sensitune.data.columns.targets import (
    combined_cells,
    infer_task,
    labelled_rows,
    read_targets,
    target_array,
    without_totals,
)
from sensitune.data.columns.times import shows_day_first
from sensitune.data.corpus import Corpus, Layout, ReadOptions
from sensitune.data.formats import read_tables
from sensitune.data.formats.exports import from_export
from sensitune.data.formats.tagged import is_tagged
from sensitune.data.inputs import (
    field_groups,
    named_like_training,
    read_documents,
    read_features,
    read_groups,
    read_ids,
    read_texts,
    read_times,
    text_column,
)
from sensitune.data.labels import each_label, match_labels
from sensitune.data.source import name_of
from sensitune.data.table import Request, Table, folded, join_tables
from sensitune.data.wording import counted, listed, note, quoted

# The column that the spans of tagged documents are put in.
_TAGS = "tagged spans"


def read_corpus(path: Path | str, options: ReadOptions) -> Corpus:
    table = _read_table(Path(path), Request(options, task=options.task))
    roles = Roles(table, options, {table.require(name, "--ignore") for name in options.ignore})
    roles.taken |= set(table.find_all(options.group, options.time))
    text = table.require(options.text, "--text") if options.text else table.text
    tagged = None
    if not table.label and options.task in (None, "extraction"):
        tagged = _tagged_column(table, table.find(options.label) if options.label else text)
    text = tagged or text
    roles.taken |= {text} if text else set()
    label = _TAGS if tagged else _label_column(roles, options.label, options.task)
    if label == text:
        raise table.ask(f"cannot have {quoted(label)} as both the text and the label", "--label")
    roles.taken.add(label)
    task = "extraction" if tagged else options.task or table.task or infer_task(table, label)
    if table.matrix is not None and task == "extraction":
        raise InputError(f"{table.source} has no text to extract fields from. Choose another --task.")
    if task == "extraction":
        text = text or roles.text()
    layout = Layout(
        "text",
        label,
        text,
        id=roles.identifier(),
        names=[name for name, cells in table.columns.items() if table.has_header or not is_empty(cells)],
        day_first=_day_first(roles),
        markup=table.markup or bool(text and _has_tags(table, text)),
    )
    corpus = _assemble(table, layout, task, options, roles)
    chosen = note("read", _description(corpus), "Choose otherwise with --task, --label or --text.")
    return replace(corpus, findings=(chosen, *corpus.findings))


def read_test(path: Path | str, train: Corpus, options: ReadOptions) -> Corpus:
    """Read a test set as the training data was read. It may be in another format."""
    layout = train.layout
    table = named_like_training(_read_table(Path(path), Request(options, layout, train.task)), layout)
    taken = set(table.find_all(*layout.columns, options.group, options.time))
    text = table.text or (table.find(layout.text) if layout.text else None)
    tagged = _tagged_column(table, text) if train.task == "extraction" and not table.label else None
    names = filter(None, (options.label, table.label, layout.label))
    given = next((name for name in names if _label_columns(table, name)), None)
    label = _TAGS if tagged else _label_column(Roles(table, options, taken | {text or ""}), given, train.task)
    if layout.form == "text":
        text = tagged or text_column(table, layout, options, taken | {label})
    if text and table.has_header and not table.text and text != table.find(layout.text or text):
        message = f"{table.source} has no column {quoted(layout.text)}, so its text is {quoted(text)}."
        table.note("read", message, "If that is wrong, name the column as the training file does.")
    # Offsets count the characters of the text as it is given.
    markup = bool(tagged) or table.markup or (layout.markup and train.task != "extraction")
    own = replace(layout, label=label, text=text, markup=markup)
    test = match_labels(replace(_assemble(table, own, train.task, options, None), layout=layout), train)
    known, labels = dict.fromkeys(each_label(train)), dict.fromkeys(each_label(test))
    if train.task == "classification" and known.keys().isdisjoint(labels):
        raise InputError(
            f"{table.source} has none of the training labels: it has {listed(labels, 5)}, not "
            f"{listed(known, 5)}. Name the classes alike in both."
        )
    return test


def _read_table(path: Path, request: Request) -> Table:
    return without_totals(from_export(join_tables(read_tables(path, request), name_of(path)), request))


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


def _label_column(roles: Roles, given: str | None, task: TaskType | None) -> str:
    table = roles.table
    given = given or (None if table.label else ",".join(roles.indicator_columns()))
    if given and len(columns := _label_columns(table, given)) > 1:
        roles.taken.update(columns)
        table.columns[given] = combined_cells(table, columns, task)
        return given
    label = table.require(given, "--label") if given else table.label or roles.label()
    table.columns[label] = with_lists_parsed(table.columns[label])
    if task == "extraction" and given and not is_nested(table.columns[label]):
        table.columns[label] = combined_cells(table, [label], task)
    return label


def _day_first(roles: Roles) -> bool | None:
    dates = [name for name, content in roles.contents.items() if content == "date"]
    return shows_day_first(text.strip() for name in dates for text in strings(roles.table.columns[name]))


def _assemble(
    table: Table, layout: Layout, task: TaskType, options: ReadOptions, roles: Roles | None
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
    ids = read_ids(table, layout)[rows]
    if len(rows) < len(table):
        table, targets = table.take(rows), [targets[row] for row in rows]
    if roles:
        layout = _with_inputs(layout, roles if roles.table is table else Roles(table, options, roles.taken))
    text = layout.text if layout.form == "text" else None
    inputs = read_texts(table, text, task) if text else read_features(table, layout)
    corpus = Corpus(task, inputs, target_array(targets, task), ids, layout, source=table.source)
    corpus = _with_splits(corpus, table, options, required=roles is not None)
    return replace(corpus, findings=tuple(table.findings))


def _with_inputs(layout: Layout, roles: Roles) -> Layout:
    if (matrix := roles.table.matrix) is not None:
        first = 0 if (matrix.indices == 0).any() else 1
        return replace(layout, form="matrix", first_index=first, width=matrix.shape[1] - first)
    if layout.text:
        return layout
    kinds = roles.inputs(layout.label)
    if list(kinds.values()) in (["text"], ["category"]):
        return replace(layout, text=next(iter(kinds)))
    return replace(layout, form="table", columns=kinds)


def _with_splits(corpus: Corpus, table: Table, options: ReadOptions, *, required: bool) -> Corpus:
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
    return f"{corpus.source}: {counted(len(corpus), 'row')} for {corpus.task}, with {labels} and {inputs}."
