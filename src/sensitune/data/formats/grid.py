"""Turns the rows of a CSV file or a sheet into tables, finding the header below any title."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from operator import itemgetter
from typing import Any

from sensitune.core.errors import InputError
from sensitune.data import limits
from sensitune.data.columns.kinds import HEADER_NAMES, TEXT_NAMES, word_count
from sensitune.data.columns.numbers import is_missing, is_number
from sensitune.data.table import ArrowCells, Request, Table, folded
from sensitune.data.wording import counted, note, warning

# Rows, as lists of cells or as an Arrow table, and the number of the line on which each starts.
Piece = tuple[Any, Sequence[int]]
_TITLE_ROWS = 30
_JUDGED_COLUMNS = 40
# The line that Markdown and database consoles draw under a header.
_RULE = re.compile(r"[\s:]*+[-=]{3}[-=+:\s]*")
# What a cell says for its row being the header, or against it.
_WORD_AMONG_NUMBERS, _NEW_AMONG_REPEATS, _SENTENCE, _NUMBER_AMONG_NUMBERS, _REPEATED = 5, 4, -5, -4, -8
_WORDS_FOR_TEXT = {*TEXT_NAMES, "description", "comment", "comments", "feedback", "subject", "title"}


def grid_tables(pieces: Iterator[Piece], blank: Table, request: Request) -> Iterator[Table]:
    """Yield a table for each piece. `blank` is an empty table that says where the rows come from."""
    if (head := next((piece for piece in map(_without_blank_rows, pieces) if piece[0]), None)) is None:
        return
    rows, places = head
    width = usual_width(rows)
    header = _header_row(rows, width, request)
    guessed = header is None and width == 1 and request.predicting and _is_lone_name(rows)
    header = 0 if guessed else header
    skipped = _title_rows(rows, width) if header is None else header
    findings = []
    if skipped:
        message = f"{blank.source}: skipped {counted(skipped, 'line')} above the table, taken for a title."
        findings.append(note("title_skipped", message, "If that is data, put a header above it."))
    start = skipped + (header is not None)
    if header is not None and start < len(rows) and _RULE.fullmatch("".join(rows[start])):
        start += 1
    written = None if header is None else rows[header]
    short = written if written and len(written) <= 3 else []
    if guessed or (
        any(map(_is_sentence, short)) and not _known(short, HEADER_NAMES | request.expected_names())
    ):
        place = f"{blank.source}, {blank.place_kind} {places[skipped]}"
        message = f"{place} was taken for the header, though it could be a document."
        findings.append(warning("header_guessed", message, "If it is data, put a header above it."))
    names = _column_names(written, rows[start:], width)
    limits.require_table_size(blank.source, len(rows), len(names))
    for number, (body, lines) in enumerate(chain([(rows[start:], places[start:])], pieces)):
        table = Table(blank.source, {}, lines, blank.place_kind, header is not None, blank.separator)
        table.findings = list(findings)
        if _is_plain(body, len(names), written):
            yield replace(table, columns=dict(zip(names, map(ArrowCells, body.columns), strict=True)))
            continue
        body, lines = _without_blank_rows((body, lines)) if number else (body, lines)
        if written in body and len(names) > 1:
            # Files that were joined repeat their header.
            body, lines = _rows_at([row for row, cells in enumerate(body) if cells != written], body, lines)
        table.places = lines
        if set(map(len, body)) != {len(names)}:
            limits.require_table_size(blank.source, len(body), len(names))
            body = [_fitted(cells, len(names), table, row) for row, cells in enumerate(body)]
        table.columns = {name: _column(body, column) for column, name in enumerate(names)}
        yield table


def _is_plain(rows: Any, width: int, header: list[str] | None) -> bool:
    """Return whether the rows are an Arrow table of this width, with no blank row and no repeated header."""
    if isinstance(rows, list) or rows.num_columns != width:
        return False
    from pyarrow import compute

    for row in ([""] * width, header or [""]):
        alike = rows
        for position, cell in enumerate(row):
            if alike.num_rows:
                alike = alike.filter(
                    compute.equal(compute.utf8_trim_whitespace(alike[position]), cell.strip())
                )
        if alike.num_rows and len(row) == width:
            return False
    return True


def _column(rows: list[list[str]], position: int) -> list[str]:
    """Return one column. Equal cells share one string, which saves most of a table's memory."""
    cells = list(map(itemgetter(position), rows))
    shared: dict[str, str] = {}
    return list(map(shared.setdefault, cells, cells, strict=True)) if len(set(cells[:200])) < 150 else cells


def usual_width(rows: list[list[str]]) -> int:
    counts = Counter(map(len, rows[:1000]))
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _rows_at(kept: list[int], rows: list[list[str]], places: Sequence[int]) -> Piece:
    return [rows[row] for row in kept], [places[row] for row in kept]


def _without_blank_rows(piece: Piece) -> Piece:
    """Drop blank rows. A lone pair of quotes is an empty text in a file of one column, and stays."""
    rows, places = piece
    if not isinstance(rows, list):
        rows = list(map(list, zip(*rows.to_pydict().values(), strict=True)))
    if all(rows) and all(map(str.strip, map(itemgetter(0), rows))):
        return rows, places
    kept = [row for row, cells in enumerate(rows) if cells == [""] or any(map(str.strip, cells))]
    return _rows_at(kept, rows, places)


def _fitted(cells: list[str], width: int, table: Table, row: int) -> list[str]:
    if any(map(str.strip, cells[width:])):
        raise InputError(
            f"{table.where(row)} has {len(cells):,} cells where the table has {counted(width, 'column')}. "
            "Put quotes around each text that holds the separator, or save the file from a spreadsheet."
        )
    return cells[:width] + [""] * (width - len(cells))


def _column_names(header: list[str] | None, body: list[list[str]], width: int) -> list[str]:
    if header is None:
        return [f"column_{column + 1}" for column in range(width)]
    # R writes no name, and no separator, for its column of row names.
    if body and all(len(row) == len(header) + 1 and row[-1] and row[0].isdigit() for row in body[:100]):
        header = ["", *header]
    names: dict[str, None] = {}
    for column, cell in enumerate(header):
        name = cell.strip().lstrip("\ufeff") or f"unnamed_{column + 1}"
        while name in names:
            name += f"_{column + 1}"
        names[name] = None
    return list(names)


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _usually_filled(rows: list[list[str]]) -> int:
    counts = Counter(map(_filled, rows[:200]))
    return max(counts, key=lambda filled: (counts[filled], filled))


def _title_rows(rows: list[list[str]], width: int) -> int:
    """Count the rows of a title above a table that has no header."""
    usual = _usually_filled(rows)
    for position, row in enumerate(rows[:_TITLE_ROWS]):
        if len(row) >= width and (_filled(row) > 1 or usual < 3):
            return position
    return 0


class _Column:
    """Summarises one column's data, to judge whether a cell is its name."""

    def __init__(self, counts: Counter[str]) -> None:
        self.counts = counts
        # The share of rows whose value no other row has.
        self.novelty = sum(count == 1 for count in self.counts.values()) / max(self.counts.total(), 1)
        # The last values to appear are those furthest from any title.
        latest = [cell for cell in list(self.counts)[-60:] if not is_missing(cell)]
        numbers = sum(self.counts[cell] for cell in latest if is_number(cell))
        self.numeric = numbers > 0.6 * sum(self.counts[cell] for cell in latest)

    def vote(self, cell: str) -> int:
        if is_missing(cell):
            return _REPEATED if cell and self.counts[cell] > 1 else 0
        if self.numeric:
            return _NUMBER_AMONG_NUMBERS if is_number(cell) else _WORD_AMONG_NUMBERS
        if self.counts[cell] > 1:
            return _REPEATED
        if self.novelty < 0.2:
            return _NEW_AMONG_REPEATS
        return _SENTENCE if _is_sentence(cell) else 0


def _is_sentence(cell: str) -> bool:
    return word_count(cell) > 4 or len(cell) > 40


def _header_row(rows: list[list[str]], width: int, request: Request) -> int | None:
    """Return the header's position, if any. Below rows that look like data, it needs more evidence."""
    top, expected = rows[:_TITLE_ROWS], HEADER_NAMES | request.expected_names()
    # Joined files repeat their header, which must not make its names look like usual values.
    repeated = top[0] if _known(top[0], expected) else None
    judged = [row for row in top + rows[_TITLE_ROWS :: len(rows) // 500 + 1] if row != repeated]
    columns = [
        _Column(Counter(row[column].strip() for row in judged if len(row) > column))
        for column in range(min(width, _JUDGED_COLUMNS))
    ]
    usual = _usually_filled(rows)
    candidates: list[tuple[int, int, int, int]] = []
    data_rows = 0
    for position, row in enumerate(top):
        cells = [cell.strip() for cell in row]
        votes = [column.vote(cell) for column, cell in zip(columns, cells, strict=False)]
        if not cells[0] and columns[0].numeric and columns[0].novelty > 0.9:
            # Row numbers have no name.
            votes[0] = _WORD_AMONG_NUMBERS
        names = [vote for cell, vote in zip(cells, votes, strict=False) if _known([cell], expected)]
        known, score = sum(vote != _REPEATED for vote in names), sum(votes)
        full = len(row) >= width - 1 and _filled(row) >= max(usual - 1, min(usual, 2))
        if row in top[:position] or not (full or (known and _filled(row) > 1)):
            continue
        first = not (candidates or data_rows)
        novel = any(vote > 0 and column.novelty < 0.05 for vote, column in zip(votes, columns, strict=False))
        if first and request.layout is None and novel:
            # A form's columns are named after its questions.
            score = sum(vote for vote in votes if vote != _SENTENCE)
        if known > 1 or (not data_rows and _counts_columns(cells)):
            likely, score = True, max(score, 0)
        elif known and usual == 1:
            named = _known(cells, {"text", "tagged_text"} | request.expected_names())
            likely = first or bool(named and not candidates and data_rows <= 3)
        elif known:
            likely = (first and _REPEATED not in votes) or (data_rows <= 3 and score > 0)
        elif data_rows:
            likely = data_rows <= 3 and min(votes) >= 0 and score >= _WORD_AMONG_NUMBERS
        else:
            # The header of a file that follows the training data would have its names.
            likely = score > 0 or (score == 0 and first and usual > 1 and request.layout is None)
        if likely:
            candidates.append((known, score, _filled(row), position))
        else:
            data_rows += 1
    return max(candidates)[-1] if candidates else None


def _is_lone_name(rows: list[list[str]]) -> bool:
    """Return whether a single column starts with its name: one word above sentences, or a name for a text."""
    words = folded(rows[0][0][:200]).split("_")
    if len(rows) < 2 or len(words) > 3 or not "".join(words).isalnum():
        return False
    if words[-1] in _WORDS_FOR_TEXT and len(words) <= 2:
        return True
    return word_count(rows[0][0]) <= 1 and all(word_count(row[0]) > 1 for row in rows[1:6] if row[0])


def _known(cells: list[str], names: set[str]) -> int:
    return sum(folded(cell) in names for cell in cells if len(cell) < 200)


def _counts_columns(cells: list[str]) -> bool:
    """Return whether the cells are pandas' header for an array: 0, 1, 2, and perhaps a last name."""
    numbers = [cell for cell in cells[:-1] if cell]
    return len(numbers) >= 3 and numbers == list(map(str, range(len(numbers))))
