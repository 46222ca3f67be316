"""Converts a table's columns to inputs, ids, groups and times, as a `Layout` describes."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.types import Array, TaskType
from sensitune.data import limits
from sensitune.data.columns.cells import (
    cell_text,
    clean_texts,
    is_empty,
    is_nested,
    objects,
    sample,
    strings,
    stripped,
)
from sensitune.data.columns.kinds import LABEL_NAMES, is_id_name, is_row_id_name, is_unnamed, word_count
from sensitune.data.columns.numbers import mostly_numbers, read_numbers
from sensitune.data.columns.roles import Roles
from sensitune.data.columns.times import are_dates, read_dates
from sensitune.data.corpus import Inputs, Layout, ReadOptions
from sensitune.data.formats.tagged import Document, parse_markup
from sensitune.data.table import Cells, Table
from sensitune.data.wording import counted, listed, quoted

_CELL_SPELLINGS = {"": None, "True": "true", "TRUE": "true", "False": "false", "FALSE": "false"}
_SECONDS_A_DAY = 86_400
# Dates are numbered as spreadsheets number them, so that a column saved either way is the same.
_SPREADSHEET_1970 = 25_569
NO_GROUP = "(no group, row "


def named_like_training(table: Table, layout: Layout) -> Table:
    """Give the columns the training file's names, by position, where either file has no header."""
    if table.matrix is not None and layout.form != "matrix":
        raise InputError(f"{table.source} is a LIBSVM file, but the training data is not. Save both alike.")
    headerless = bool(layout.names) and all(name.startswith("column_") for name in layout.names)
    if table.has_header and (not headerless or layout.form == "text" or table.find(layout.names[0])):
        return table
    unlabelled = [name for name in layout.names if name != layout.label]
    inputs = [name for name in layout.names if name in layout.columns or name in (layout.text, layout.label)]
    orders = [layout.names, unlabelled, inputs, [name for name in inputs if name != layout.label]]
    columns = list(table.columns.values())
    for cells in (columns, [cells for cells in columns if not is_empty(cells)]):
        for named in (dict(zip(order, cells, strict=True)) for order in orders if len(order) == len(cells)):
            if _holds_the_text(named, layout):
                return replace(table, columns=named)
    if layout.form == "table":
        raise InputError(
            f"{table.source} has {counted(len(columns), 'column')} where the training file has "
            f"{len(layout.names):,}, and one of them has no header. Give both the same columns."
        )
    # The numbers that stand for names mean other columns here than in the training file.
    renamed = {name.replace("column_", "cell_"): cells for name, cells in table.columns.items()}
    return replace(table, columns=renamed) if headerless else table


def _holds_the_text(columns: dict[str, Cells], layout: Layout) -> bool:
    """Return whether the column named as the text is the wordiest, so that labels are not taken for texts."""
    words = {name: sum(map(word_count, strings(cells[:50]))) for name, cells in columns.items()}
    rivals = [name for name in words if name == layout.label or len(words) < len(layout.names)]
    return layout.text not in words or all(words[layout.text] >= words[name] for name in rivals)


def text_column(table: Table, layout: Layout, options: ReadOptions, taken: set[str]) -> str:
    if found := table.find_all(options.text, table.text, layout.text):
        return found[0]
    free = [name for name in table.columns if name not in taken and not is_id_name(name)]
    return free[0] if len(free) == 1 else Roles(table, options, taken).text()


def read_texts(table: Table, name: str, task: TaskType) -> list[str]:
    """Return a column's texts, cleaned except for extraction, whose offsets count the characters."""
    cells = table.columns[name]
    if is_nested(cells):
        row = next(row for row, cell in enumerate(cells) if is_nested([cell]))
        raise table.ask(
            f"has a list or an object in {quoted(name)}, at {table.where(row)}, not a text", "--text"
        )
    texts = strings(cells) if task == "extraction" else clean_texts(cells)
    if texts and max(map(len, texts)) > limits.DOCUMENT_CHARACTERS:
        raise limits.document_too_long(table.where(int(np.argmax(list(map(len, texts))))))
    return texts


def read_documents(table: Table, name: str, *, offsets: bool = False) -> list[Document]:
    """Parse a column of markup, and leave its plain texts in the table."""
    texts = read_texts(table, name, "extraction")
    documents = [parse_markup(text, table.where(row), offsets=offsets) for row, text in enumerate(texts)]
    table.columns[name] = [document.text for document in documents]
    return documents


def read_features(table: Table, layout: Layout) -> Inputs:
    """Return the inputs as a data frame or a matrix."""
    if layout.form == "table":
        return input_frame(table, layout)
    if table.matrix is None:
        return _dense_matrix(table, layout)
    # Features that training never saw have no weight.
    matrix = table.matrix[:, layout.first_index :]
    matrix.resize(len(table), layout.width)
    return matrix


def _dense_matrix(table: Table, layout: Layout) -> Array:
    """Take the columns of numbers by position, for a model that was trained on an array."""
    labels = set().union(*LABEL_NAMES)
    columns = [name for name in table.columns if name not in labels and not is_id_name(name)]
    with suppress(InputError):
        numbers = [read_numbers(table, name) for name in columns]
        if len(columns) == layout.width and not any(column.strays for column in numbers):
            return np.column_stack([column.values for column in numbers])
    raise InputError(
        f"{table.source} does not hold the training data's {counted(layout.width or 0, 'column')} of "
        "numbers. Save it in the same form, or in LIBSVM format."
    )


def read_ids(table: Table, layout: Layout, first: int = 1) -> Array:
    """Return the identifier column, or else the rows' numbers."""
    named = [name for name in table.columns if is_row_id_name(name) and not is_unnamed(name)]
    name = (layout.id and table.find(layout.id)) or table.find("id") or next(iter(named), None)
    if name is None or name in layout.columns or name in (layout.text, layout.label):
        return np.arange(first, first + len(table))
    cells: Any = table.columns[name]
    if set(map(type, cells)) == {int}:
        return objects(cells)
    return objects([cell_text(cell).strip() or str(number) for number, cell in enumerate(cells, first)])


def input_frame(table: Table, layout: Layout) -> Any:
    import pandas as pd

    if missing := [name for name in layout.columns if table.find(name) is None]:
        texts = [name for name, kind in layout.columns.items() if kind == "text" and name not in missing]
        alone = f" Or train again with --text {quoted(texts[0])}, to use the text alone." if texts else ""
        raise InputError(
            f"{table.source} has no column {listed(missing, 30)}, which the training data has among its "
            f"inputs. Add each; its cells may be empty.{alone}"
        )
    columns = {}
    for name, kind in layout.columns.items():
        found = table.find(name) or name
        if kind == "number":
            values = _number_column(table, found, layout.day_first)
        else:
            texts = clean_texts(table.columns[found])
            values = objects(list(map(_CELL_SPELLINGS.get, texts, texts)))
        columns[name] = pd.Series(values, dtype=values.dtype, copy=False)
    return pd.DataFrame(columns, copy=False)


def _number_column(table: Table, name: str, day_first: bool | None) -> Array:
    cells = table.columns[name]
    if not isinstance(cells, np.ndarray) and are_dates(stripped(sample(cells))):
        return read_dates(table, name, day_first) / _SECONDS_A_DAY + _SPREADSHEET_1970
    values, strays = read_numbers(table, name)
    if np.isinf(values).any():
        raise InputError(
            f"{table.where(int(np.isinf(values).argmax()))}: column {quoted(name)} holds an infinite number. "
            "Put a finite one there, or leave the cell empty."
        )
    if strays:
        first = table.where(strays[0])
        if len(strays) > max(len(values) / 2, 5):
            raise InputError(
                f"{first}: column {quoted(name)} should hold numbers, but has {quoted(cells[strays[0]])}. "
                "Correct its cells."
            )
        table.warn(
            "not_a_number",
            f"Column {quoted(name)} has {counted(len(strays), 'cell')} with no number, read as missing. "
            f"The first is at {first}.",
            "Correct those cells, or leave them empty.",
        )
    return values


def read_groups(cells: Cells) -> Array:
    """Return each row's group. A row with an empty cell forms a group of its own."""
    return objects([group or f"{NO_GROUP}{row})" for row, group in enumerate(clean_texts(cells), 1)])


def field_groups(texts: list[str], targets: Array, field: str) -> Array:
    """Group documents by their first value of a field, ignoring case and spacing."""
    values = (
        next((span.value or text[span.start : span.end] for span in spans if span.label == field), "")
        for text, spans in zip(texts, targets, strict=True)
    )
    return read_groups([" ".join(value.casefold().split()) for value in values])


def read_times(table: Table, name: str, day_first: bool | None) -> Array:
    texts = stripped(sample(table.columns[name]))
    numeric = mostly_numbers(texts) and not are_dates(texts)
    times = read_numbers(table, name).values if numeric else read_dates(table, name, day_first)
    if not np.isfinite(times).all():
        raise InputError(
            f"{table.where(int(np.isfinite(times).argmin()))} has no time in {quoted(name)}. "
            "Give every row a date or a number there, or remove the row."
        )
    return times
