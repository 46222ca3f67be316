"""Writes a corpus as a file that can be trained on."""

import csv
import json
from pathlib import Path
from typing import Any

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.spans import Span
from sensitune.data.columns.cells import cell_text, strings
from sensitune.data.corpus import Corpus, ReadOptions, is_sparse
from sensitune.data.formats.delimited import GUARDED_ID, guarded
from sensitune.data.table import folded

_TARGET_NAMES = {
    "classification": "label",
    "multilabel": "labels",
    "regression": "target",
    "extraction": "spans",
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
        columns, options = _columns(corpus)
        _WRITERS[ending](columns, path)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror or error}. Write elsewhere.") from None
    return options


def _columns(corpus: Corpus) -> tuple[Columns, ReadOptions]:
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
            add(None, str(name), column.astype(object).where(column.notna(), None).tolist())
    elif text is None:
        for position, column in enumerate(np.asarray(corpus.inputs).reshape(len(corpus), -1).T, 1):
            columns[f"feature_{position}"] = [None if cell != cell else cell for cell in column.tolist()]
    targets = corpus.targets.tolist()
    if corpus.task == "extraction":
        targets = [list(map(_span_record, spans)) for spans in targets]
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


def _span_record(span: Span) -> dict[str, Any]:
    record = {key: value for key, value in span._asdict().items() if value is not None}
    return record | {"normalised": True} if span.start is not None and span.value is not None else record


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _write_json_lines(columns: Columns, path: Path) -> None:
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        for row in zip(*columns.values(), strict=True):
            print(_json(dict(zip(columns, row, strict=True))), file=file)


def _write_csv(columns: Columns, path: Path) -> None:
    rows = [
        [_json(cell) if isinstance(cell, list | tuple) else cell_text(cell) for cell in row]
        for row in (tuple(columns), *zip(*columns.values(), strict=True))
    ]
    if GUARDED_ID not in columns and any(guarded(cell) != cell for row in rows for cell in row):
        rows = [[str(number or GUARDED_ID), *row] for number, row in enumerate(rows)]
    # Excel needs the byte-order mark. Quotes keep a text whole where a spreadsheet expects semicolons.
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows(map(guarded, row) for row in rows)


def _write_parquet(columns: Columns, path: Path) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    def array(cells: list[Any]) -> Any:
        try:
            return pa.array(cells)
        except (pa.ArrowException, OverflowError):
            return pa.array(strings(cells))

    parquet.write_table(pa.table({name: array(cells) for name, cells in columns.items()}), path)


_WRITERS = {".jsonl": _write_json_lines, ".csv": _write_csv, ".parquet": _write_parquet}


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
