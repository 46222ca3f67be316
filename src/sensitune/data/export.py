"""Writes a corpus, or any columns, as a file that can be trained on."""

import csv
import io
import json
import os
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.spans import Span
from sensitune.data.columns.cells import cell_text, encodable, is_empty, strings
from sensitune.data.corpus import Corpus, ReadOptions, is_sparse
from sensitune.data.formats.delimited import GUARDED_ID, guarded
from sensitune.data.table import SELECTED_BY, folded
from sensitune.data.wording import quoted

_TARGET_NAMES = {
    "classification": "label",
    "multilabel": "labels",
    "regression": "target",
    "extraction": "spans",
}
# Excel's limits. It keeps 15 digits of a number.
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS, _LARGEST_NUMBER = 1_048_576, 16_384, 32_767, 1e15
_SHEET_FORMATS = {
    datetime: "yyyy-mm-dd hh:mm:ss",
    date: "yyyy-mm-dd",
    time: "hh:mm:ss",
    timedelta: "[h]:mm:ss",
}
Columns = dict[str, list[Any]]


def write_corpus(corpus: Corpus, path: Path | str) -> ReadOptions:
    """Write the format that the ending names. Returns the options that read the file back as it was."""
    path = Path(path)
    ending = path.suffix.lower()
    allowed = [".libsvm"] if is_sparse(corpus.inputs) else list(_WRITERS)
    if ending not in allowed:
        raise InputError(f"{path.name} cannot hold this data. End the name with {' or '.join(allowed)}.")
    try:
        if ending == ".libsvm":
            _write_libsvm(corpus, path)
            return ReadOptions(task=corpus.task)
        columns, options = corpus_columns(corpus)
        if corpus.selected_by is not None and corpus.is_chosen.any():
            columns[SELECTED_BY] = corpus.selected_by.tolist()
        _WRITERS[ending](columns, path)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror or error}. Write elsewhere.") from None
    return options


def require_new_file(path: Path) -> None:
    """Refuse, before any work is done, a path that `write_new_file` could not write."""
    if path.suffix.lower() not in _FOR_LABELLERS:
        raise InputError(
            f"{path.name} has no ending that can be written. End it with .csv, .xlsx, .jsonl, .parquet or, "
            "for Label Studio, .json."
        )
    if os.path.lexists(path):
        raise InputError(f"{path} exists, and was left alone. Choose a new name.")
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"{path} cannot be written: its folder is missing or read-only. Write elsewhere.")


def write_new_file(columns: Columns, path: Path) -> None:
    """Write the format that the ending names, whole or not at all, and never over another file."""
    require_new_file(path)
    try:
        path.touch(exist_ok=False)
        try:
            _FOR_LABELLERS[path.suffix.lower()](columns, path)
        except BaseException:
            path.unlink()
            raise
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror or error}. Write elsewhere.") from None


def corpus_columns(corpus: Corpus) -> tuple[Columns, ReadOptions]:
    """Name the columns as the user's file did, and put them in its order."""
    layout = corpus.layout
    columns: Columns = {}
    own = [] if all(name.startswith("column_") for name in layout.names) else layout.names

    def add(name: str | None, default: str, cells: list[Any]) -> str:
        name = name if name in own else default
        while folded(name) in map(folded, columns):
            name += "_2"
        columns[name] = cells
        return name

    text = add(layout.text, "text", strings(corpus.inputs)) if layout.form == "text" else None
    if layout.form == "table":
        for name, column in corpus.inputs.items():
            add(None, str(name), frame_cells(column))
    elif text is None and not is_sparse(corpus.inputs):
        for position, column in enumerate(np.asarray(corpus.inputs).reshape(len(corpus), -1).T, 1):
            columns[f"feature_{position}"] = [None if cell != cell else cell for cell in column.tolist()]
    targets = corpus.targets.tolist()
    if corpus.task == "extraction":
        targets = [list(map(span_record, spans)) for spans in targets]
    parts = [part.strip() for part in (layout.label or "").split(",")]
    if corpus.task == "multilabel" and len(parts) > 1 and set(parts) <= set(own):
        label = ",".join(add(part, part, [int(part in labels) for labels in targets]) for part in parts)
    else:
        label = add(layout.label, _TARGET_NAMES[corpus.task], targets)
    group = None if corpus.groups is None else add(layout.group, "group", corpus.groups.tolist())
    time = None if corpus.times is None else add(layout.time, "time", corpus.times.tolist())
    identifier = add(None if layout.id in columns else layout.id, "id", corpus.ids.tolist())
    place = {name: position for position, name in enumerate([identifier, *own])}
    columns = {
        name: columns[name] for name in sorted(columns, key=lambda name: place.get(name, len(place) + 1))
    }
    kinds = {} if layout.raw else layout.columns
    category, number = (
        tuple(name for name in kinds if kinds[name] == kind) for kind in ("category", "number")
    )
    return columns, ReadOptions(label, text, corpus.task, group, time, category=category, number=number)


def frame_cells(column: Any) -> list[Any]:
    """Return a data frame's column as Python values, with None for the missing ones."""
    return column.astype(object).where(column.notna(), None).tolist()


def span_record(span: Span) -> dict[str, Any]:
    record = {key: value for key, value in span._asdict().items() if value is not None}
    return record | {"normalised": True} if span.start is not None and span.value is not None else record


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _flat(cell: Any) -> str:
    return _json(cell) if isinstance(cell, list | tuple | dict) else cell_text(cell)


def _records(columns: Columns) -> Iterator[dict[str, Any]]:
    for row in zip(*columns.values(), strict=True):
        # JSON has no NaN.
        cells = (None if isinstance(cell, float) and cell != cell else cell for cell in row)
        yield dict(zip(columns, cells, strict=True))


def _write_json_lines(columns: Columns, path: Path) -> None:
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        file.writelines(f"{_json(record)}\n" for record in _records(columns))


def _write_label_studio(columns: Columns, path: Path) -> None:
    """Write a list of tasks. An empty column is left out, lest it be taken for the answers of an export."""
    filled = {name: cells for name, cells in columns.items() if not is_empty(cells)}
    tasks = ",\n".join(_json({"data": record}) for record in _records(filled))
    path.write_text(f"[\n{tasks}\n]\n", encoding="utf-8", errors="replace", newline="")


def _write_workbook(columns: Columns, path: Path) -> None:
    """Write numbers and dates as such, and all else in cells of the format "Text", never as formulas."""
    from xlsxwriter import Workbook

    if len(columns) > _SHEET_COLUMNS or any(len(cells) >= _SHEET_ROWS for cells in columns.values()):
        raise InputError(f"{path.name} would be larger than a sheet of Excel. End the name with .csv.")
    content = io.BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        sheet, as_text = book.add_worksheet(), book.add_format({"num_format": "@"})
        styles = {kind: book.add_format({"num_format": code}) for kind, code in _SHEET_FORMATS.items()}
        sheet.freeze_panes(1, 0)
        for column, (name, cells) in enumerate(columns.items()):
            texts = [encodable(_flat(cell)) for cell in (name, *cells)]
            if (longest := max(map(len, texts))) > _CELL_CHARACTERS:
                raise InputError(
                    f"A cell of Excel holds {_CELL_CHARACTERS:,} characters, and {quoted(name)} has one of "
                    f"{longest:,}. End the name with .csv or .jsonl."
                )
            sheet.set_column(column, column, min(longest + 2, 80))
            for row, (cell, text) in enumerate(zip((name, *cells), texts, strict=True)):
                if isinstance(cell, bool):
                    sheet.write_boolean(row, column, cell)
                elif isinstance(cell, int | float) and abs(cell) < _LARGEST_NUMBER:
                    sheet.write_number(row, column, cell)
                elif kind := _kind_of_time(cell):
                    sheet.write_datetime(row, column, cell, styles[kind])
                elif text.startswith("<r>") and text.endswith("</r>"):
                    # XlsxWriter would take it for its own markup, and not escape it.
                    sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:], as_text)
                elif text:
                    sheet.write_string(row, column, text, as_text)
    path.write_bytes(content.getvalue())


def _kind_of_time(cell: Any) -> type | None:
    """Return the cell's key in `_SHEET_FORMATS`. Excel has no zones, microseconds or early dates."""
    if getattr(cell, "tzinfo", None) or getattr(cell, "microsecond", 0) % 1000:
        return None
    if isinstance(cell, date) and (cell.year, cell.month) < (1900, 3):
        return None
    return next((kind for kind in _SHEET_FORMATS if isinstance(cell, kind)), None)


def _write_csv(columns: Columns, path: Path) -> None:
    rows = [list(map(_flat, row)) for row in (tuple(columns), *zip(*columns.values(), strict=True))]
    if GUARDED_ID not in columns and any(guarded(cell) != cell for row in rows for cell in row):
        rows = [[str(number or GUARDED_ID), *row] for number, row in enumerate(rows)]
    # Excel needs the byte-order mark. Quotes keep a text whole where a spreadsheet expects semicolons.
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows(map(guarded, row) for row in rows)


def _write_parquet(columns: Columns, path: Path) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    def array(cells: list[Any]) -> Any:
        # Among dates, Arrow would drop the hours of a date and time.
        if {date, datetime} <= set(map(type, cells)):
            cells = [datetime.combine(cell, time()) if type(cell) is date else cell for cell in cells]
        try:
            return pa.array(cells)
        except pa.ArrowException, OverflowError:
            return pa.array(strings(cells))

    parquet.write_table(pa.table({name: array(cells) for name, cells in columns.items()}), path)


_WRITERS = {".jsonl": _write_json_lines, ".csv": _write_csv, ".parquet": _write_parquet}
_FOR_LABELLERS = {**_WRITERS, ".xlsx": _write_workbook, ".json": _write_label_studio}


def _write_libsvm(corpus: Corpus, path: Path) -> None:
    several = corpus.task == "multilabel"
    labels = [strings(target) if several else [cell_text(target)] for target in corpus.targets.tolist()]
    if any(char.isspace() or char in ":#," for row in labels for label in row for char in label):
        raise InputError("LIBSVM files cannot hold labels with spaces, commas, colons or #. Rename them.")
    matrix, first = corpus.inputs.tocsr().sorted_indices(), corpus.layout.first_index
    with path.open("w", encoding="utf-8", newline="") as file:
        for row, names in enumerate(labels):
            cells = slice(*matrix.indptr[row : row + 2])
            pairs = dict(zip(matrix.indices[cells].tolist(), matrix.data[cells].tolist(), strict=True))
            # A written zero keeps the width, and keeps an empty row from being a blank line.
            if row == 0 or not pairs:
                pairs.setdefault(matrix.shape[1] - 1, 0)
            features = " ".join(f"{at + first}:{cell_text(float(value))}" for at, value in pairs.items())
            file.write(f"{','.join(names)} {features}\n")
