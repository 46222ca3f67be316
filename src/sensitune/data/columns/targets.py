"""Infers the task from the label column, and converts that column to targets."""

import re
from collections import Counter
from typing import Any

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.types import Array, TaskType
from sensitune.data.columns.cells import (
    cell_text,
    clean_texts,
    is_empty,
    is_nested,
    objects,
    strings,
    stripped,
)
from sensitune.data.columns.numbers import is_code, is_missing, is_number, mostly_numbers, read_numbers
from sensitune.data.columns.spans import is_annotation, span_targets
from sensitune.data.labels import label_order
from sensitune.data.table import Cells, Table, folded
from sensitune.data.wording import counted, listed, quoted

MOST_CLASS_NUMBERS = 20
FEWEST_REGRESSION_NUMBERS = 1001
_SEPARATORS = "|;,#"
_WHOLE = re.compile(r"\+?(-?(?:0|[1-9][0-9]*))(?:\.0)?")
_TOTAL = re.compile(r"(grand )?totals?:?|sum|summe|gesamt|totaal|totale|合计|合計|итого", re.IGNORECASE)


def infer_task(table: Table, name: str) -> TaskType:
    cells = table.columns[name]
    if not isinstance(cells, np.ndarray) and is_nested(cells):
        return _nested_task(name, cells)
    distinct = [text for text in dict.fromkeys(stripped(cells)) if not is_missing(text)]
    separator = _list_separator(distinct, name)
    if not mostly_numbers(distinct) or any(map(is_code, distinct)) or (separator and _is_plural(name)):
        return "multilabel" if separator else "classification"
    # Decimals that are mostly whole look like numbered labels that mostly stand alone.
    joined = [text for text in stripped(cells) if separator in text] if separator else []
    if table.separator != ";" and 0 < len(joined) < len(cells) * 2 / 3:
        raise InputError(
            f"{table.source}: in {quoted(name)}, {quoted(joined[0])} may be several labels or one number. "
            "Say which with --task multilabel or --task regression."
        )
    values = read_numbers(table, name).values
    numbers = np.unique(values[np.isfinite(values)])
    if (numbers % 1).any() or len(numbers) >= FEWEST_REGRESSION_NUMBERS:
        return "regression"
    if len(numbers) <= MOST_CLASS_NUMBERS:
        return "classification"
    raise InputError(
        f"{table.source}: {quoted(name)} holds {len(numbers):,} distinct whole numbers, which may be classes "
        "or amounts. Say which with --task classification or --task regression."
    )


def _nested_task(name: str, cells: Cells) -> TaskType:
    if any(map(is_annotation, cells)) or folded(name) in ("spans", "entities", "fields"):
        return "extraction"
    # doccano writes a list for each document even where it can hold only one class.
    single = folded(name) in ("label", "cats") and all(len(_members(cell, None)) <= 1 for cell in cells)
    return "classification" if single else "multilabel"


def _list_separator(distinct: list[str], name: str, separators: str = _SEPARATORS) -> str | None:
    """Find the mark that joins labels in a cell: most of what it joins also stands alone or moves."""
    alone = set(distinct)
    for separator in separators:
        lists = [[part.strip() for part in text.split(separator)] for text in distinct if separator in text]
        parts = {part for members in lists for part in members}
        moving = {members[0] for members in lists} & {members[-1] for members in lists}
        if parts and (
            (_is_plural(name) and separator != "#") or 2 * len(parts & alone | moving) > len(parts)
        ):
            return separator
    return None


def _is_plural(name: str) -> bool:
    return folded(name) in ("labels", "tags", "categories", "topics")


def _members(cell: Any, separator: str | None) -> list[Any]:
    if isinstance(cell, dict):
        # Label Studio's {"choices": [...]}, or spaCy's {label: score}.
        chosen = cell.get("choices")
        return chosen if isinstance(chosen, list) else [key for key, value in cell.items() if value == 1]
    if isinstance(cell, list | tuple):
        return list(cell)
    return cell.split(separator) if separator and isinstance(cell, str) else [cell]


def _typed(table: Table, values: list[Any]) -> list[Any]:
    """Clean labels, with None for an empty one. Labels of mixed types become text, so that they sort."""
    types = set(map(type, values)) - {type(None)}
    if types <= {int} or types == {bool}:
        return values
    if types <= {int, float}:
        return [None if value is None or value != value else _plain_number(value) for value in values]
    texts = strings(values)
    distinct = list(dict.fromkeys(texts))
    cleaned = dict(zip(distinct, (text or None for text in clean_texts(distinct)), strict=True))
    # pandas writes 1 as 1.0 where a column has gaps, and LIBSVM files have both 1 and +1.
    first_spelling: dict[str, str] = {}
    for text, clean in cleaned.items():
        if clean and (whole := _WHOLE.fullmatch(clean)):
            cleaned[text] = first_spelling.setdefault(whole[1], clean)
    uses = Counter(cleaned.values())
    if merged := [text for text, clean in cleaned.items() if clean and clean != text and uses[clean] > 1]:
        message = (
            "Labels that differ from another only in outer spacing, encoding or the way a whole number is "
            f"written were read as that label: {listed(merged)}."
        )
        table.note("similar_labels", message, "Spell each label in one way.")
    return list(map(cleaned.__getitem__, texts))


def _plain_number(value: float) -> float:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _label_lists(table: Table, name: str, separator: str | None) -> list[list[Any]]:
    lists = [_members(cell, separator) for cell in table.columns[name]]
    flat = [member for members in lists for member in members]
    if is_nested(flat):
        row = next(row for row, members in enumerate(lists) if is_nested(members))
        raise InputError(
            f"{table.where(row)}: {quoted(name)} holds spans or other objects, not labels. "
            "Use --task extraction, or choose another column with --label."
        )
    typed = iter(_typed(table, flat))
    return [[label for _ in members if (label := next(typed)) is not None] for members in lists]


def _class_targets(table: Table, name: str) -> list[Any]:
    if not is_nested(table.columns[name]):
        return _typed(table, table.columns[name])
    lists = _label_lists(table, name, None)
    for row, labels in enumerate(lists):
        if len(labels) > 1:
            raise InputError(f"{table.where(row)} has the labels {listed(labels)}. Use --task multilabel.")
    return [labels[0] if labels else None for labels in lists]


def _multilabel_targets(table: Table, name: str) -> list[Any]:
    """Return tuples of labels. An empty list means none; an empty cell is unlabelled, except in LIBSVM."""
    cells = table.columns[name]
    separator = None
    if not is_nested(cells):
        distinct = list(dict.fromkeys(stripped(cells)))
        used = (mark for mark in _SEPARATORS if any(mark in text for text in distinct))
        separator = _list_separator(distinct, name) or next(used, None) or _list_separator(distinct, "", " ")
    lists = _label_lists(table, name, separator)
    order = {label: label_order(label) for label in {label for labels in lists for label in labels}}
    return [
        tuple(sorted(set(labels), key=order.__getitem__))
        if labels or table.matrix is not None or cell_text(cell).strip()
        else None
        for cell, labels in zip(cells, lists, strict=True)
    ]


def _regression_targets(table: Table, name: str) -> list[Any]:
    values, strays = read_numbers(table, name)
    if faults := strays or np.flatnonzero(np.isinf(values)).tolist():
        raise InputError(
            f"{table.where(faults[0])}: the target {quoted(table.columns[name][faults[0]])} is not a finite "
            "number. Correct it, or use --task classification."
        )
    return [None if value != value else value for value in values.tolist()]


def combined_cells(table: Table, names: list[str], task: TaskType | None) -> list[Any]:
    """Combine several label columns: one for each field, or one of ones and zeros for each label."""
    rows = zip(*(stripped(table.columns[name]) for name in names), strict=True)
    if task == "extraction":
        return [dict(zip(names, row, strict=True)) for row in rows]
    present = {"1": True, "1.0": True, "true": True, "yes": True, "x": True}
    present |= dict.fromkeys(("0", "0.0", "false", "no", ""), False)
    cells = []
    for position, row in enumerate(rows):
        if odd := [cell for cell in row if cell.lower() not in present]:
            raise InputError(
                f"{table.where(position)}: with a column for each label, cells must be 1 or 0, not "
                f"{quoted(odd[0])}. For a column of values per field, use --task extraction."
            )
        cells.append([name for name, cell in zip(names, row, strict=True) if present[cell.lower()]])
    return cells


def read_targets(table: Table, label: str, task: TaskType, texts: list[str]) -> list[Any]:
    """Return each row's target, or None where it has no label. Only extraction needs `texts`."""
    if task == "extraction":
        return span_targets(table, label, texts)
    readers = {"classification": _class_targets, "multilabel": _multilabel_targets}
    return readers.get(task, _regression_targets)(table, label)


def target_array(targets: list[object], task: TaskType) -> Array:
    return np.array(targets, dtype=np.float64) if task == "regression" else objects(targets)


def labelled_rows(table: Table, targets: list[object], label: str) -> list[int]:
    if table.separator or table.place_kind == "row":
        _drop_remarks(table, targets, label)
    rows = [row for row, target in enumerate(targets) if target is not None]
    if not rows:
        raise table.ask(f"has no label in the column {quoted(label)}", "--label")
    if len(rows) < len(table):
        message = (
            f"Left out {counted(len(table) - len(rows), 'row')} without a label, "
            f"the first at {table.where(targets.index(None))}."
        )
        table.note("unlabelled_rows", message, "Label them to have them used.")
    return rows


def _drop_remarks(table: Table, targets: list[object], label: str) -> None:
    """Unlabel a title or a footnote that stands alone in a first column of labels."""
    first, *others = table.columns
    edges = {*range(len(table))[:5], *range(len(table))[-5:]} if first == label and others else ()
    for row in edges:
        if is_empty([table.columns[name][row] for name in others]) and targets.count(targets[row]) == 1:
            targets[row] = None


def without_totals(table: Table) -> Table:
    """Drop a last row that adds up the others."""
    last = {name: cell_text(cells[-1]).strip() for name, cells in table.columns.items()}
    filled = [cell for cell in last.values() if cell]
    if len(table) < 3 or len(filled) < 2 or not _TOTAL.fullmatch(filled[0]):
        return table
    numbers = [read_numbers(table, name).values for name, cell in last.items() if is_number(cell)]
    with np.errstate(all="ignore"):
        if not any(np.isclose(np.nansum(values[:-1]), values[-1], rtol=1e-3) for values in numbers):
            return table
    message = f"Skipped the row of totals at {table.where(len(table) - 1)}."
    table.note("totals_skipped", message, "If it is data, move it up.")
    return table.take(list(range(len(table) - 1)))
