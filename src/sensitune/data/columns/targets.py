"""Infers the task from the label column, and converts that column to targets."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.types import Array, TaskType
from sensitune.data.columns.cells import (
    WHOLE_NUMBER,
    cell_text,
    clean_texts,
    is_empty,
    is_nested,
    is_spreadsheet_error,
    objects,
    sample,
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
_TOTAL = re.compile(r"(grand )?totals?:?|sum|summe|gesamt|totaal|totale|合计|合計|итого", re.IGNORECASE)
_SHAPE = re.compile(
    r"(?s)(?P<code>0[0-9]+)|(?P<whole>[-+]?[0-9]+(?:\.0)?)|(?P<fraction>[-+]?[0-9]*\.[0-9]+)|"
    r"(?P<list>[^|;,#]*[|;,#].*)"
)


def infer_task(table: Table, name: str) -> TaskType:
    """Infer the task from a label column. Ask where it is in doubt, or where a few odd cells would decide."""
    cells = table.columns[name]
    if not isinstance(cells, np.ndarray) and is_nested(cells):
        return _nested_task(table, name)
    texts = stripped(cells)
    counts = {text: count for text, count in Counter(texts).items() if not is_missing(text)}
    task = _flat_task(table, name, counts)
    shapes = {text: (match := _SHAPE.fullmatch(text)) and match.lastgroup for text in counts}
    uses: Counter[str | None] = Counter()
    for text, count in counts.items():
        uses[shapes[text]] += count
    odd = {shape for shape, count in uses.items() if _are_few(count, uses.total())}
    usual = {text: count for text, count in counts.items() if shapes[text] not in odd} if odd else counts
    if odd and (other := _flat_task(table, name, usual)) != task:
        row = texts.index(next(text for text in counts if text not in usual))
        raise _odd_cell(table, name, row, other, task)
    return task


def _are_few(count: int, rows: int) -> bool:
    return 0 < count <= min(max(2, rows / 200), rows / 20)


def _odd_cell(table: Table, name: str, row: int, usual: TaskType, task: TaskType) -> InputError:
    return InputError(
        f"{table.where(row)}: {quoted(table.columns[name][row])} is unlike the rest of {quoted(name)}. "
        f"Correct it, or say which task is meant with --task {usual} or --task {task}."
    )


def _flat_task(table: Table, name: str, counts: dict[str, int]) -> TaskType:
    """Infer the task from the distinct cells of a column, and how often each occurs."""
    distinct, rows = list(counts), sum(counts.values())
    separator = _list_separator(distinct, name)
    numeric = mostly_numbers(distinct) or (
        len(distinct) <= 200 and sum(counts[text] for text in distinct if is_number(text)) > 0.95 * rows
    )
    coded = any(map(is_code, distinct))
    if not numeric or coded or (separator and _is_plural(name)):
        return "multilabel" if separator else "classification"

    def doubt(fault: str, other: TaskType = "classification") -> InputError:
        return InputError(
            f"{table.source}: {quoted(name)} {fault}. Say which with --task {other} or --task regression."
        )

    # Decimals that are mostly whole look like numbered labels that mostly stand alone.
    joined = [text for text in distinct if separator in text] if separator else []
    if table.separator != ";" and 0 < sum(counts[text] for text in joined) < rows * 2 / 3:
        raise doubt(f"has {quoted(joined[0])}, which may be several labels or one number", "multilabel")
    values = read_numbers(replace(table, columns=table.columns | {name: distinct}), name).values
    numbers, spellings = np.unique(values[np.isfinite(values)], return_counts=True)
    # Halves and quarters are amounts, but a few much repeated values such as 1.2 may be a chapter's numbers.
    dotted = numbers % 0.25 != 0
    written = any(isinstance(cell, str) for cell in table.columns[name][:100])
    if written and dotted.any() and len(numbers) <= min(rows / 5, 5 * MOST_CLASS_NUMBERS):
        if (spellings[dotted] > 1).any():
            return "classification"
        if len(numbers) <= MOST_CLASS_NUMBERS:
            raise doubt(f"holds only {len(numbers)} distinct numbers, which may be codes or amounts")
    if (numbers % 1).any() or len(numbers) >= FEWEST_REGRESSION_NUMBERS:
        return "regression"
    if len(numbers) > MOST_CLASS_NUMBERS:
        raise doubt(f"holds {len(numbers):,} distinct whole numbers, which may be classes or amounts")
    return "classification"


def _nested_task(table: Table, name: str) -> TaskType:
    cells = table.columns[name]
    if any(map(is_annotation, cells)) or folded(name) in ("spans", "entities", "ents", "fields"):
        return "extraction"
    if _is_plural(name):
        return "multilabel"
    several = [row for row, cell in enumerate(cells) if len(_members(cell, None)) > 1]
    if _are_few(len(several), len(cells)):
        raise _odd_cell(table, name, several[0], "classification", "multilabel")
    # doccano writes a list for each document even where it can hold only one class.
    return "classification" if folded(name) in ("label", "cats") and not several else "multilabel"


def _list_separator(distinct: list[str], name: str, separators: str = _SEPARATORS) -> str | None:
    """Find the mark that joins labels in a cell: most of what it joins also stands alone or moves.

    Under a name such as "tags", one such label is enough, and none for a mark that names seldom contain.
    """
    joined = "".join(distinct)
    for separator in (separator for separator in separators if separator in joined):
        alone = set(map(str.casefold, distinct))
        lists = [[part.strip() for part in text.split(separator)] for text in alone if separator in text]
        parts = {part for members in lists for part in members}
        free = parts & alone | {members[0] for members in lists} & {members[-1] for members in lists}
        plural = _is_plural(name) and (separator in "|;" or (separator == "," and free))
        if parts and (plural or 2 * len(free) > len(parts)):
            return separator
    return None


def _is_plural(name: str) -> bool:
    return folded(name) in ("labels", "tags", "categories", "topics")


def _members(cell: Any, separator: str | None) -> list[Any]:
    if isinstance(cell, dict):
        # Label Studio's {"choices": [...]}, or spaCy's {label: score}.
        chosen = cell.get("choices")
        return chosen if isinstance(chosen, list) else [key for key, value in cell.items() if value == 1]
    if isinstance(cell, (list, tuple)):
        return list(cell)
    joined = separator and isinstance(cell, str) and not is_spreadsheet_error(cell.strip())
    return cell.split(separator) if joined else [cell]


def _typed(table: Table, values: list[Any]) -> list[Any]:
    """Clean labels, with None for an empty one. Labels of mixed types become text, so that they sort."""
    types = set(map(type, values)) - {type(None)}
    if types <= {int} or types == {bool}:
        return values
    if types <= {int, float}:
        return [None if value is None or value != value else _plain_number(value) for value in values]
    texts = strings(values)
    distinct = list(dict.fromkeys(texts))
    cleaned = dict(zip(distinct, _without_gaps(clean_texts(distinct)), strict=True))
    # pandas writes 1 as 1.0 where a column has gaps, and LIBSVM files have both 1 and +1.
    first_spelling: dict[str, str] = {}
    for text, clean in cleaned.items():
        if clean and (whole := WHOLE_NUMBER.fullmatch(clean)):
            cleaned[text] = first_spelling.setdefault(whole[1], clean)
    uses = Counter(cleaned.values())
    if merged := [text for text, clean in cleaned.items() if clean and clean != text and uses[clean] > 1]:
        message = (
            "Labels that differ from another only in outer spacing, encoding or the way a whole number is "
            f"written were read as that label: {listed(merged)}."
        )
        table.note("similar_labels", message, "Spell each label in one way.")
    return list(map(cleaned.__getitem__, texts))


def _without_gaps(labels: list[str]) -> list[str | None]:
    """Replace empty cells and spreadsheet errors by None. Among numbers, "NA" is a gap too."""
    present = [label for label in labels if not is_missing(label)]
    numeric = len(present) > 1 and all(is_number(label) and not is_code(label) for label in present)
    is_gap = is_missing if numeric else is_spreadsheet_error
    return [None if not label or is_gap(label) else label for label in labels]


def with_names(table: Table, name: str, names: Sequence[str]) -> Cells:
    """Return a label column with its numbers replaced by the names that they stand for. -1 is no label.

    Equally long lists of ones and zeros mark labels by position.
    """
    cells = table.columns[name]
    lists = [cell for cell in cells if isinstance(cell, list)] if is_nested(sample(cells)) else []
    if name not in table.class_names and _are_indicators(lists):
        cells = [[at for at, mark in enumerate(c) if mark] if isinstance(c, list) else c for c in cells]
    if not names or is_nested(flat := [m for cell in cells for m in _members(cell, None)]):
        return cells
    # A test set may have the names themselves.
    if all(member in names or member in (None, "") for member in set(flat)):
        return cells
    return [named_numbers(cell, names, table.where(row)) for row, cell in enumerate(cells)]


def _are_indicators(lists: list[list[Any]]) -> bool:
    if not lists or len(lists[0]) < 2 or any(len(marks) != len(lists[0]) for marks in lists):
        return False
    return all(mark in (0, 1) for marks in lists for mark in marks)


def named_numbers(cell: Any, names: Sequence[str], where: str) -> Any:
    """Replace a label's number, or each in a list, by its name."""
    if isinstance(cell, list):
        return [named_numbers(member, names, where) for member in cell]
    if not (whole := WHOLE_NUMBER.fullmatch(cell_text(cell).strip()[:20])):
        return cell
    if int(whole[1]) >= len(names):
        raise InputError(
            f"{where} has the label {whole[1]}, but there are only {counted(len(names), 'name')}. "
            "Give one for each number from 0 with --label-names."
        )
    return names[int(whole[1])] if int(whole[1]) >= 0 else None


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
        distinct = [text for text in dict.fromkeys(stripped(cells)) if not is_spreadsheet_error(text)]
        used = (mark for mark in _SEPARATORS if any(mark in text for text in distinct))
        separator = _list_separator(distinct, name) or next(used, None) or _list_separator(distinct, "", " ")
    lists = _label_lists(table, name, separator)
    order = {label: label_order(label) for label in {label for labels in lists for label in labels}}
    return [
        tuple(sorted(set(labels), key=order.__getitem__))
        if labels or table.matrix is not None or isinstance(cell, list | tuple | dict)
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
