"""Reads a pool piece by piece, and says which rows may be chosen for training and drawn for testing."""

import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from sensitune.core.summary import Finding
from sensitune.core.types import Array
from sensitune.data.arrays import indexable, inputs_like
from sensitune.data.columns.cells import factorize, is_spreadsheet_error
from sensitune.data.columns.numbers import is_missing
from sensitune.data.columns.roles import SPLIT_MARKS
from sensitune.data.corpus import ReadOptions, is_frame, take_inputs
from sensitune.data.export import frame_cells
from sensitune.data.inputs import NO_GROUP, read_groups, read_ids, read_times
from sensitune.data.streaming import Batch, stream_inputs
from sensitune.data.table import Table
from sensitune.models.features.blocks import all_rows
from sensitune.tasks.data_split import DataSplit

_ROWS_AT_ONCE = 20_000


def pool_batches(
    pool: Any, data: DataSplit, options: ReadOptions, findings: list[Finding]
) -> Iterator[Batch]:
    """Yield the rows of a file or a folder, or of texts, a data frame or a matrix."""
    layout, task = data.train.layout, data.task.name
    if isinstance(pool, str | Path):
        yield from stream_inputs(pool, task, layout, options, findings)
        return
    pool = indexable(pool)
    rows = all_rows(pool)
    for first in range(0, len(rows), _ROWS_AT_ONCE):
        own = rows[first : first + _ROWS_AT_ONCE]
        part = take_inputs(pool, own)
        columns = {layout.text or "text": list(part)} if layout.form == "text" else {}
        if is_frame(part):
            columns = {str(name): frame_cells(column) for name, column in part.items()}
        table = Table("X", columns, (own + 1).tolist(), "row")
        yield Batch(read_ids(table, layout, first + 1).tolist(), inputs_like(part, layout, task), table)


def without_label(table: Table, data: DataSplit) -> Array:
    """Mark the rows whose label's cells are empty, or all of them if the pool has no such column."""
    label, blank = data.train.layout.label or "label", np.ones(len(table), bool)
    for name in table.find_all(label) or table.find_all(*label.split(",")):
        codes, distinct = factorize(table.columns[name])
        texts = map(str.strip, distinct)
        is_gap = is_spreadsheet_error if data.task.has_labels else is_missing
        blank &= np.array([not text or is_gap(text) for text in texts])[codes]
    return blank


def is_as_new_as_the_test_set(batch: Batch, data: DataSplit) -> bool:
    """Return whether, with --time, most of a piece of the pool is too new to be trained on."""
    layout, test = data.train.layout, data.test
    if test is None or test.times is None or not (name := layout.time and batch.table.find(layout.time)):
        return False
    return bool(np.median(read_times(batch.table, name, layout.day_first)) >= test.times.min())


class Sides:
    """Keeps each group, and each row that the pool marks for testing, on one side."""

    def __init__(self, data: DataSplit, test_share: float) -> None:
        self.column, self.test_share = data.train.layout.group, test_share
        # By group, whether it is tested.
        self.known = {
            group: tested
            for part, tested in ((data.test, True), (data.train, False))
            if part is not None and part.groups is not None
            for group in part.groups.tolist()
            if not str(group).startswith(NO_GROUP)
        }

    def __call__(self, table: Table) -> tuple[Array, Array]:
        """Mark the rows that may be trained on, and those that may be tested."""
        to_train, to_test = np.ones((2, len(table)), bool)
        if self.column and (name := table.find(self.column)):
            codes, groups = factorize(read_groups(table.columns[name]))
            alone = np.array([group.startswith(NO_GROUP) for group in groups])[codes]
            tested = np.array(list(map(self._is_tested, groups)))[codes]
            to_train, to_test = alone | ~tested, alone | tested
        if name := table.find("split"):
            codes, marks = factorize(table.columns[name])
            to_train &= np.array([SPLIT_MARKS.get(mark.strip().lower()) != "test" for mark in marks])[codes]
        return to_train, to_test

    def _is_tested(self, group: str) -> bool:
        """A new group's side follows from its name, so that every piece of the pool agrees on it."""
        if group in self.known:
            return self.known[group]
        checksum = zlib.crc32(group.encode(errors="surrogatepass"))
        # CRCs of names that count upwards are far from random, and a multiplication scatters them.
        return checksum * 0x9E3779B1 % 2**32 < self.test_share * 2**32
