"""Reads the input of a prediction batch by batch, in constant memory."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sensitune.core.summary import Finding
from sensitune.core.types import Array, TaskType
from sensitune.data.columns.cells import GARBLED_REMEDY, garbled_rows
from sensitune.data.corpus import Inputs, Layout, ReadOptions
from sensitune.data.formats import read_tables
from sensitune.data.formats.exports import from_export
from sensitune.data.inputs import (
    named_like_training,
    odd_cell_findings,
    read_documents,
    read_features,
    read_ids,
    read_texts,
    text_column,
)
from sensitune.data.table import Request, Table


@dataclass(frozen=True)
class Batch:
    # Strings or whole numbers.
    ids: list[Any]
    inputs: Inputs
    # The rows' own cells, as the file has them.
    table: Table
    # For each text that was taken from markup, where each of its characters starts and ends there.
    source_offsets: list[Array | None] | None = None

    def source_span(self, row: int, start: int, end: int) -> tuple[int, int]:
        """Return where a span of `inputs[row]` lies in the document as it was given."""
        offsets = self.source_offsets[row] if self.source_offsets else None
        return (start, end) if offsets is None else (int(offsets[start, 0]), int(offsets[end - 1, 1]))


def stream_inputs(
    path: Path | str,
    task: TaskType,
    layout: Layout,
    options: ReadOptions,
    findings: list[Finding] | None = None,
) -> Iterator[Batch]:
    """Yield every document in order, labelled or not. The path "-" is standard input.

    After the last batch, `findings` holds the warnings about the whole file.
    """
    request = Request(options, layout, task, predicting=True)
    findings = [] if findings is None else findings
    first = 1
    seen: list[str] = []
    odd_cells: dict[tuple[str, str], tuple[int, str]] = {}
    for piece in read_tables(Path(path), request):
        # A key that only earlier records had is an empty column here.
        piece.columns |= {name: [None] * len(piece) for name in seen if name not in piece.columns}
        seen = list(piece.columns)
        if len(piece):
            table = replace(named_like_training(from_export(piece, request), layout), odd_cells=odd_cells)
            batch = _batch(table, task, layout, options, read_ids(table, layout, first).tolist())
            _warn_if_garbled(table, batch, layout)
            codes = {finding["code"] for finding in findings}
            findings += [f for f in table.findings if f["severity"] != "info" and f["code"] not in codes]
            yield batch
            first += len(table)
    findings.extend(odd_cell_findings(odd_cells))


def _warn_if_garbled(table: Table, batch: Batch, layout: Layout) -> None:
    # Garbled categories are counted as unseen.
    names = [name for name, kind in layout.columns.items() if kind == "text"]
    columns = [batch.inputs] if layout.form == "text" else [batch.inputs[name].tolist() for name in names]
    if rows := next(filter(None, map(garbled_rows, columns)), None):
        table.warn("garbled_text", f"Texts look garbled, such as at {table.where(rows[0])}.", GARBLED_REMEDY)


def _batch(table: Table, task: TaskType, layout: Layout, options: ReadOptions, ids: list[Any]) -> Batch:
    # Reading markup replaces its column.
    own = replace(table, columns=dict(table.columns))
    if layout.form != "text":
        return Batch(ids, read_features(table, layout), own)
    if options.text and not table.text and table.has_header:
        table.require(options.text, "--text")
    name = text_column(
        table, layout, options, {table.find(layout.label or "label") or "", *table.bookkeeping}
    )
    offsets = None
    if table.markup or layout.markup:
        offsets = [one.offsets for one in read_documents(table, name, offsets=task == "extraction")]
    return Batch(ids, read_texts(table, name, task), own, offsets if task == "extraction" else None)
