"""Reads CSV and its relatives, and escapes cells that a spreadsheet would run as formulas."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from sensitune.core.errors import InputError
from sensitune.data import limits
from sensitune.data.columns.kinds import HEADER_NAMES, TEXT_NAMES
from sensitune.data.columns.numbers import is_number
from sensitune.data.formats.grid import Piece, grid_tables, usual_width
from sensitune.data.source import split_lines
from sensitune.data.table import Request, Table, folded

# In order of preference, since commas also occur in texts and in numbers.
SEPARATORS = "\t;|,"
# For a file of one column.
NO_SEPARATOR = "\x1f"
_SEPARATOR_LINE = re.compile(r'"?sep=([^\w\r\n"])"?[^\w\r\n]*(?=[\r\n])')
# The header of R's write.table, which separates with spaces.
_QUOTED_NAMES = re.compile(r'"[^"]*"( "[^"]*")+')
# The first column of a CSV file in which we escaped a cell. Other files' apostrophes are left as they are.
GUARDED_ID = "sensitune_id"
_FORMULA = re.compile(r"'*(?:\s*[=+\-@＝＋－＠]|[\t\r\n])")
_PLAIN_NUMBER = re.compile(r"[-+][0-9]+(\.[0-9]+)?(e[-+]?[0-9]+)?")
# Longer cells are texts, which must become Python strings anyway.
_SHORT_CELL = 16


def read_delimited(blocks: Iterator[str], name: str, request: Request) -> Iterator[Table]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.DOCUMENT_CHARACTERS))
    head = next(blocks)
    if stated := _SEPARATOR_LINE.match(head):
        separator, head = stated[1], head[stated.end() :]
    else:
        separator = find_separator(head, request)
    rows = _sample_rows(head, separator)
    spaced = separator == " " or any({cell[:1] for cell in row[1:]} == {" "} for row in rows[:2])
    parser = _Parser(name, separator, spaced)
    blank = Table(name, {}, [], separator=separator)
    for table in grid_tables(parser.pieces(chain([head], blocks)), blank, request):
        if GUARDED_ID in table.columns:
            table.columns = {unguarded(key): [*map(unguarded, cells)] for key, cells in table.columns.items()}
        yield table


def _sample_rows(head: str, separator: str, quoting: Any = csv.QUOTE_MINIMAL) -> list[list[str]]:
    lines = io.StringIO(head[:200_000], newline="")
    rows = csv.reader(lines, delimiter=separator, quoting=quoting, skipinitialspace=separator == " ")
    return [row for row in islice(rows, 300) if any(map(str.strip, row))]


def _evenness(rows: list[list[str]], expected: set[str]) -> float:
    """Score a separator: the share of equally wide rows, plus 1 for a header of known names."""
    width = usual_width(rows)
    widths = list(map(len, rows))
    title = widths.index(width) if width in widths[:10] else 0
    headers = rows[:1] + rows[title : title + 1]
    named = any(len(row) > 1 and any(folded(cell[:200]) in expected for cell in row) for row in headers)
    return named + (widths.count(width) / (len(rows) - title) - title / 1e6 if width > 1 else 0)


def find_separator(head: str, request: Request) -> str:
    expected = HEADER_NAMES | request.expected_names()
    lines = [line for line in split_lines(head[:10_000]) if line.strip()][:5]
    names = [[folded(cell.strip('" ')) for cell in re.split(f"[{SEPARATORS}]", line)] for line in lines]
    text_alone = bool(names) and len(names[0]) == 1 and names[0][0] in TEXT_NAMES | request.expected_names()
    if text_alone and not any(len(row) > 1 and expected.issuperset(row) for row in names[1:]):
        return NO_SEPARATOR
    if lines and _QUOTED_NAMES.fullmatch(lines[0]):
        return " "
    present = [separator for separator in SEPARATORS if separator in head]
    scores = {separator: _evenness(_sample_rows(head, separator), expected) for separator in present}
    if "\t" in scores:
        # Texts between tabs often have quotes that do not pair up.
        scores["\t"] = max(scores["\t"], _evenness(_sample_rows(head, "\t", csv.QUOTE_NONE), expected))
    if max(scores.values(), default=0) >= 0.3:
        return max(scores, key=scores.__getitem__)
    rows = _sample_rows(head, " ")
    numeric = rows and sum(map(is_number, rows[-1])) > len(rows[-1]) / 2
    return " " if numeric and _evenness(rows, set()) > 0.9 else NO_SEPARATOR


@dataclass
class _Parser:
    """Splits blocks of text into rows with the `csv` module, trying other dialects where the quotes fail.

    pyarrow.csv gives no line numbers, accepts a quote that never closes, and takes 0.1 s to import. It is
    ten times as quick for a table, so it gets those blocks after the first in which none of that matters.
    """

    name: str
    separator: str
    spaced: bool
    # QUOTE_NONE once quotes prove to be text, as in most files that a script wrote with tabs.
    quoting: int = csv.QUOTE_MINIMAL
    lines_read: int = 0
    # Of the rows so far.
    width: int = 0

    def pieces(self, blocks: Iterator[str]) -> Iterator[Piece]:
        """Yield each block's rows. A row that a block leaves unfinished is read with the next."""
        pending = next(blocks)
        for block in blocks:
            piece, pending = self._packed(pending) or self._parse(pending, last=False)
            yield piece
            if len(pending) > limits.DOCUMENT_CHARACTERS:
                raise limits.document_too_long(f"The cell at {self.name}, line {self.lines_read + 1},")
            pending += block
        yield (self._packed(pending) or self._parse(pending, last=True))[0]

    def _packed(self, text: str) -> tuple[Piece, str] | None:
        """Parse a block with Arrow, if its cells are short, and each line is a full and well-quoted row."""
        lines = text.count("\n") + (not text.endswith("\n"))
        usual = self.quoting == csv.QUOTE_MINIMAL and not self.spaced and self.separator in SEPARATORS
        if not usual or self.width < 3 or len(text) > _SHORT_CELL * self.width * lines or "\ufeff" in text:
            return None
        edge = self.separator + r"\r\n"
        import pyarrow as pa
        from pyarrow import compute
        from pyarrow import csv as arrow_csv

        cell = rf'(?:"(?:[^"\r\n]|"")*"|[^"{edge}]*)'
        if '"' in text and not compute.match_substring_regex(text, rf"^{cell}(?:[{edge}]{cell})*$").as_py():
            return None
        names = list(map(str, range(self.width)))
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(text.encode()),
                arrow_csv.ReadOptions(use_threads=False, block_size=4 * len(text) + 1, column_names=names),
                arrow_csv.ParseOptions(delimiter=self.separator),
                arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
        except pa.ArrowException, UnicodeError:
            return None
        if table.num_rows != lines or ("\r" in text and text.count("\r") != text.count("\r\n")):
            return None
        self.lines_read += lines
        return (table, range(self.lines_read - lines + 1, self.lines_read + 1)), ""

    def _rows(self, lines: list[str], **dialect: Any) -> tuple[list[list[str]], list[int], str]:
        """Return the rows, the count of lines before each and after the last, and any error."""
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=self.spaced, **dialect)
        with suppress(csv.Error):
            if len(rows := list(reader)) == len(lines):
                return rows, list(range(len(lines) + 1)), ""
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=self.spaced, **dialect)
        rows, bounds = [], [0]
        try:
            for row in reader:
                rows.append(row)
                bounds.append(reader.line_num)
        except csv.Error as error:
            if "field limit" in str(error):
                line = self.lines_read + bounds[-1] + 1
                raise limits.document_too_long(f"{self.name}, line {line},") from None
            return rows, bounds, str(error)
        return rows, bounds, ""

    def _parse(self, text: str, *, last: bool) -> tuple[Piece, str]:
        lines = io.StringIO(text, newline="").readlines()
        rows, bounds, error = self._rows(lines, strict=True, quoting=self.quoting)
        if error or (len(rows) < len(lines) and self.separator == "\t"):
            unfinished = not last and "end of data" in error
            regular = None if error and not unfinished else rows
            if other := self._other_reading(lines, text, regular, last=last):
                rows, bounds = other
            elif error and not unfinished:
                raise InputError(
                    f"{self.name}, line {self.lines_read + bounds[-1] + 1}: a quote opens a cell and does "
                    'not close it. Write quotes inside a cell twice (""), or save it from a spreadsheet.'
                )
        first, self.width = self.lines_read + 1, usual_width(rows)
        self.lines_read += bounds[-1]
        places = [first + bound for bound in bounds[:-1]]
        return (rows, places), "".join(lines[bounds[-1] :])

    def _other_reading(
        self, lines: list[str], text: str, regular: list[list[str]] | None, *, last: bool
    ) -> tuple[list[list[str]], list[int]] | None:
        """Try other ways of quoting until the rows are even. `regular` are the rows by the usual way."""
        if regular is None and '\\"' in text:
            rows, bounds, error = self._rows(lines, strict=True, escapechar="\\")
            if (not error or (not last and "end of data" in error)) and _even(rows):
                return rows, bounds
        rows, bounds, _ = self._rows(lines, quoting=csv.QUOTE_NONE)
        if _even(rows) and (regular is None or _were_swallowed(rows, regular)):
            self.quoting = csv.QUOTE_NONE
            return rows, bounds
        if regular is None:
            rows, bounds, _ = self._rows(lines)
            if len(rows) == len(lines) and _even(rows):
                return rows, bounds
        return None


def _were_swallowed(literal: list[list[str]], regular: list[list[str]]) -> bool:
    """Return whether two stray quotes enclosed real rows, with the usual labels, or a text's lines."""
    if (width := usual_width(literal)) < 2:
        return False
    if not regular or not _even(regular):
        return True
    values = [{row[column] for row in regular if len(row) == width} for column in range(width)]
    column = min(range(width), key=lambda column: len(values[column]))
    strange = sum(row[column] not in values[column] for row in literal if len(row) == width)
    return 2 * strange < sum(len(row) == width for row in literal) - sum(len(row) == width for row in regular)


def _even(rows: list[list[str]]) -> bool:
    """Return whether all rows below any title are equally wide."""
    width = usual_width(rows)
    widths = [len(row) for row in rows if any(map(str.strip, row))]
    return width in widths[:30] and set(widths[widths.index(width) :]) == {width}


def guarded(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) and not _PLAIN_NUMBER.fullmatch(text) else text


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
