"""Converts a table's columns to inputs, ids, groups and times, as a `Layout` describes."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.summary import Finding
from sensitune.core.types import Array, TaskType
from sensitune.data import limits
from sensitune.data.columns.cells import (
    clean_texts,
    factorize,
    is_empty,
    is_nested,
    is_spreadsheet_error,
    objects,
    sample,
    spelling_key,
    strings,
    stripped,
    usual_spellings,
)
from sensitune.data.columns.kinds import (
    LABEL_NAMES,
    MOST_CATEGORIES,
    is_id_name,
    is_row_id_name,
    is_shared_identifier,
    is_unnamed,
    word_count,
)
from sensitune.data.columns.numbers import mostly_numbers, read_numbers
from sensitune.data.columns.roles import SPLIT_MARKS, Roles
from sensitune.data.columns.times import are_dates, are_stamps, read_dates
from sensitune.data.corpus import ColumnKind, Inputs, Layout, ReadOptions, SideColumn
from sensitune.data.table import Cells, Table
from sensitune.data.wording import counted, listed, quoted, renamings, warning

if TYPE_CHECKING:
    from sensitune.data.formats.tagged import Document

_CELL_SPELLINGS = {"": None, "True": "true", "TRUE": "true", "False": "false", "FALSE": "false"}
_SECONDS_A_DAY = 86_400
# Dates are numbered as spreadsheets number them, so that a column saved either way is the same.
_SPREADSHEET_1970 = 25_569
NO_GROUP = "(no group, row "
_ODD_CELLS = {
    "not_a_number": ("with no number, read as missing", "Correct those cells, or leave them empty."),
    "unseen_categories": (
        "with a category that the training data does not have",
        "The model knows nothing of them. Check their spelling, or train on examples of them.",
    ),
}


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
    # Imported here, because its package loads the readers of all files.
    from sensitune.data.formats.tagged import parse_markup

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
    cells = table.columns[name]
    if type(cells[0]) is int and set(map(type, cells)) == {int}:
        return objects(cells)
    ids = stripped(cells)
    return objects(ids if all(ids) else [own or str(number) for number, own in enumerate(ids, first)])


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
            values = _word_column(table, found, layout.categories.get(name))
        columns[name] = pd.Series(values, dtype=values.dtype, copy=False)
    return pd.DataFrame(columns, copy=False)


def _words(cells: Cells) -> tuple[Array, list[Any]]:
    """Return each cell's code and the distinct cells, cleaned, with None for an empty one."""
    codes, distinct = factorize(cells)
    texts = clean_texts(distinct)
    return codes, list(map(_CELL_SPELLINGS.get, texts, texts, strict=True))


def _category_key(text: str) -> str:
    return spelling_key(text).removesuffix(".") or text


def learn_categories(table: Table, kinds: dict[str, ColumnKind]) -> dict[str, list[str]]:
    """List each category column's values. Each has the commonest of its spellings."""
    categories = {}
    for name in (name for name, kind in kinds.items() if kind == "category"):
        codes, words = _words(table.columns[name])
        counts: Counter[str] = Counter()
        for word, count in zip(words, np.bincount(codes).tolist(), strict=True):
            if word and not is_spreadsheet_error(word):
                counts[word] += count
        usual = usual_spellings(counts, _category_key)
        categories[name] = list(dict.fromkeys(usual.values()))
        if merged := {old: new for old, new in usual.items() if old != new}:
            message = f"In {quoted(name)}, spellings of one category were merged: {renamings(merged)}."
            table.note("similar_values", message, "If they are different, give them other names.")
    return categories


def _word_column(table: Table, name: str, categories: list[str] | None) -> Array:
    """Return a column of texts, or one of categories in the training data's spelling."""
    codes, words = _words(table.columns[name])
    if categories is not None and (new := set(words).difference(categories, [None])):
        usual = {_category_key(category): category for category in categories}
        known = {word: usual.get(_category_key(word)) for word in new}
        unseen = {word for word in new if known[word] is None and not is_spreadsheet_error(word)}
        table.count_odd(
            "unseen_categories", name, np.flatnonzero(np.array([w in unseen for w in words])[codes]).tolist()
        )
        words = [word if word in unseen else known.get(word, word) for word in words]
    return objects(words)[codes]


def odd_cell_findings(odd_cells: dict[tuple[str, str], tuple[int, str]]) -> Iterator[Finding]:
    for (code, name), (count, first) in odd_cells.items():
        fault, remedy = _ODD_CELLS[code]
        message = f"Column {quoted(name)} has {counted(count, 'cell')} {fault}. The first is at {first}."
        yield warning(code, message, remedy)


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
    if len(strays) > max(len(values) / 2, 5):
        raise InputError(
            f"{table.where(strays[0])}: column {quoted(name)} should hold numbers, but has "
            f"{quoted(cells[strays[0]])}. Correct its cells."
        )
    table.count_odd("not_a_number", name, strays)
    return values


def read_groups(cells: Cells) -> Array:
    """Return each row's group. A row with an empty cell forms a group of its own."""
    codes, distinct = factorize(cells)
    groups = objects(clean_texts(distinct))[codes]
    empty = np.flatnonzero(groups == "")
    groups[empty] = [f"{NO_GROUP}{row + 1})" for row in empty.tolist()]
    return groups


def field_groups(texts: list[str], targets: Array, field: str) -> Array:
    """Group documents by their first value of a field, ignoring case and spacing."""
    values = (
        next((span.value or text[span.start : span.end] for span in spans if span.label == field), "")
        for text, spans in zip(texts, targets, strict=True)
    )
    return read_groups([" ".join(value.casefold().split()) for value in values])


def _dates_or_numbers(table: Table, name: str, day_first: bool | None) -> Array:
    texts = stripped(sample(table.columns[name]))
    numeric = mostly_numbers(texts) and not are_dates(texts)
    return read_numbers(table, name).values if numeric else read_dates(table, name, day_first)


def read_times(table: Table, name: str, day_first: bool | None) -> Array:
    times = _dates_or_numbers(table, name, day_first)
    if not np.isfinite(times).all():
        raise InputError(
            f"{table.where(int(np.isfinite(times).argmin()))} has no time in {quoted(name)}. "
            "Give every row a date or a number there, or remove the row."
        )
    return times


def read_split(table: Table, name: str) -> Array:
    """Return "train", "test" or "" for each row. Validation rows are tested if no others are."""
    codes, distinct = factorize(table.columns[name])
    sides = [SPLIT_MARKS.get(text.strip().lower()) for text in distinct]
    if None in sides:
        raise InputError(
            f"{table.where(int(np.argmax(codes == sides.index(None))))}: {quoted(name)} has "
            f"{quoted(distinct[sides.index(None)])}, not train or test. Correct it, or use --ignore."
        )
    validation = "train" if "test" in sides else "test"
    return objects([validation if side == "validation" else side for side in sides])[codes]


def side_kinds(roles: Roles, used: set[str | None]) -> dict[str, Any]:
    """Find the columns of dates and of repeated identifiers, apart from those in `used`."""
    table = roles.table
    contents = {
        name: content for name, content in roles.contents.items() if name not in used | table.bookkeeping
    }
    kinds = {}
    for name, content in contents.items():
        cells = table.columns[name]
        if content == "date" or (content != "nested" and are_stamps(name, stripped(sample(cells)[:200]))):
            kinds[name] = "time"
        elif is_shared_identifier(name, content, cells):
            kinds[name] = "identifier"
    return kinds


def unused_categories(roles: Roles, layout: Layout) -> list[str]:
    """Find the columns of many categories that are no inputs. Under any name, they may be groups."""
    used = {layout.label, layout.text, layout.group, layout.time, *layout.columns, *roles.table.bookkeeping}
    names = (name for name, content in roles.contents.items() if content == "category" and name not in used)
    return [name for name in names if len(set(stripped(sample(roles.table.columns[name])))) > MOST_CATEGORIES]


def read_side_columns(table: Table, kinds: dict[str, Any], day_first: bool | None) -> dict[str, SideColumn]:
    """Read those of the columns that the table has. Dates that cannot be read are no fault here."""
    columns = {}
    for name, kind in kinds.items():
        with suppress(InputError):
            found = table.require(name, "")
            values = (
                _dates_or_numbers(table, found, day_first)
                if kind == "time"
                else read_groups(table.columns[found])
            )
            columns[name] = SideColumn(kind, values)
    return columns
