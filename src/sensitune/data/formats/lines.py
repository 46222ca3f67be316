"""Reads the formats that have a record on each line: plain text, fastText and LIBSVM."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from sensitune.core.errors import InputError
from sensitune.data import limits
from sensitune.data.source import numbered_lines
from sensitune.data.table import Request, Table
from sensitune.data.wording import quoted

_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)")
_PAIRS = r"(?:[0-9]++:[-+.0-9eE]++(?:[ \t]++|$))*+"
_LINE = re.compile(rf"(?:([^\s:]++)(?:[ \t]++|$))?(?:qid:([0-9]++)(?:[ \t]++|$))?({_PAIRS})")
_REMEDY = "Write each line as: label 1:0.5 7:2"


def is_fasttext(lines: list[str]) -> bool:
    labelled = [line for line in lines if re.search(r'^\s*"?__label__\S|\s__label__\S+\s*$', line)]
    # A quoted record may have many lines.
    return len(labelled) > len(lines) / 2 or any(line.startswith('"__label__') for line in labelled[:5])


def read_fasttext(blocks: Iterator[str], name: str, request: Request) -> Iterator[Table]:
    for numbers, lines in _unquoted(numbered_lines(blocks), name):
        filled = [row for row, line in enumerate(lines) if line.strip()]
        parts = [_FASTTEXT_LABEL.split(lines[row]) for row in filled]
        columns = {
            "text": [" ".join(filter(None, map(str.strip, part[::2]))) for part in parts],
            "label": [part[1::2] or None for part in parts],
        }
        yield Table(name, columns, [numbers[row] for row in filled], label="label", text="text")


def _unquoted(pieces: Iterator[tuple[range, list[str]]], name: str) -> Iterator[tuple[list[int], list[str]]]:
    """Undo the quoting of doccano, which writes each record as a CSV cell that may span several lines."""
    cell: list[str] = []
    first = quotes = size = 0
    for piece in pieces:
        numbers, lines = [], []
        for number, line in zip(*piece, strict=True):
            if cell or line.startswith('"__label__'):
                first, quotes, size = (first, quotes, size) if cell else (number, 0, 0)
                cell.append(line)
                if (size := size + len(line) + 1) > limits.DOCUMENT_CHARACTERS:
                    raise limits.document_too_long(f"{name}, line {first},")
                if (quotes := quotes + line.count('"')) % 2:
                    continue
                number, line = first, "\n".join(cell).rstrip()[1:].removesuffix('"').replace('""', '"')
                cell = []
            numbers.append(number)
            lines.append(line)
        yield numbers, lines
    if cell:
        raise InputError(f"{name}, line {first}: a quote opens a record and does not close it. Correct it.")


def read_lines(blocks: Iterator[str], name: str, request: Request) -> Iterator[Table]:
    """Yield a document for each line, even a blank one, so that the output lines up with the input."""
    for numbers, lines in numbered_lines(blocks):
        yield Table(name, {"text": lines}, numbers, text="text")


def read_document(blocks: Iterator[str], name: str, request: Request) -> Iterator[Table]:
    text = ""
    for block in blocks:
        if len(text := text + block) > limits.DOCUMENT_CHARACTERS:
            raise limits.document_too_long(name)
    yield Table(name, {"id": [name], "text": [text]}, [1], text="text")


def is_libsvm(lines: list[str]) -> bool:
    matches = [_LINE.fullmatch(content) for line in lines if (content := _content(line))]
    return sum(bool(match and match[3]) for match in matches) > len(matches) / 2


def read_libsvm(blocks: Iterator[str], name: str, request: Request) -> Iterator[Table]:
    for numbers, lines in numbered_lines(blocks):
        matches, places = [], []
        for number, content in zip(numbers, map(_content, lines), strict=True):
            if match := content and _LINE.fullmatch(content):
                matches.append(match)
                places.append(number)
            elif content:
                raise InputError(f"{name}, line {number}: {quoted(content)} is not LIBSVM data. {_REMEDY}")
        labels = [match[1].split(",") if "," in (match[1] or "") else match[1] for match in matches]
        table = Table(name, {"label": labels}, places, label="label")
        if any(queries := [match[2] for match in matches]):
            table.columns["qid"] = queries
        table.matrix = _matrix([match[3] for match in matches], table)
        yield table


def _matrix(features: list[str], table: Table) -> Any:
    """Parse index:value pairs to a sparse matrix, with a column for index 0, which only some files use."""
    from scipy import sparse

    indices, values = _numbers(features, list(table.places), table.source).reshape(-1, 2).T
    starts = np.cumsum([0, *(pairs.count(":") for pairs in features)])
    for faults, fault in (
        (indices > limits.FEATURES, f"an index is past the limit of {limits.FEATURES:,}. Number them anew."),
        (~np.isfinite(values), "a value is infinite. Put a finite one there."),
    ):
        if faults.any():
            row = int(np.searchsorted(starts, faults.argmax(), "right")) - 1
            raise InputError(f"{table.where(row)}: {fault}")
    shape = (len(features), int(indices.max(initial=0)) + 1)
    matrix = sparse.csr_matrix((values.copy(), indices.astype(np.int32), starts.copy()), shape=shape)
    matrix.sum_duplicates()
    if len(repeats := np.flatnonzero(matrix.indptr != starts)):
        raise InputError(f"{table.where(int(repeats[0]) - 1)} has an index twice. Give each one value.")
    matrix.eliminate_zeros()
    return matrix


def _numbers(features: list[str], places: list[int], name: str) -> np.ndarray:
    try:
        return np.array(" ".join(features).replace(":", " ").split(), dtype=np.float64)
    except ValueError:
        if len(features) == 1:
            raise InputError(f"{name}, line {places[0]}: a value is not a number. {_REMEDY}") from None
        return np.concatenate([_numbers([pairs], [places[at]], name) for at, pairs in enumerate(features)])


def _content(line: str) -> str:
    return line.partition("#")[0].strip()
