"""Chooses a file's reader by its content, and then by its ending. Every reader yields `Table`s."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

from sensitune.core.errors import InputError
from sensitune.data.formats.conll import is_conll, read_conll
from sensitune.data.formats.delimited import NO_SEPARATOR, find_separator, read_delimited
from sensitune.data.formats.excel import read_workbook
from sensitune.data.formats.folders import MARKUP_ENDINGS, read_folder
from sensitune.data.formats.json_records import read_json
from sensitune.data.formats.lines import (
    is_fasttext,
    is_libsvm,
    read_document,
    read_fasttext,
    read_libsvm,
    read_lines,
)
from sensitune.data.formats.parquet import read_parquet
from sensitune.data.formats.tagged import is_markup
from sensitune.data.source import STANDARD_INPUT, ending_of, name_of, opened, split_lines, text_blocks
from sensitune.data.table import Request, Table, folded

TextReader = Callable[[Iterator[str], str, Request], Iterator[Table]]
_BY_SIGNATURE = {b"PAR1": read_parquet, b"PK\x03\x04": read_workbook, b"\xd0\xcf\x11\xe0": read_workbook}
_OTHER_SIGNATURES = re.compile(rb"BZh[1-9]1|\xfd7zXZ|7z\xbc\xaf|\x28\xb5\x2f\xfd|Rar!\x1a|\x80[\x02-\x05]")
_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*([]{"]|\[\s*"))')
# Around data that was copied from a chat or a README.
_FENCE = re.compile(r"\A```\w*(?=[\r\n])|(?<=[\r\n])```\s*+\Z")
_JSON_ENDINGS = {".json", ".jsonl", ".ndjson"}
_TABLE_ENDINGS = {".csv", ".tsv", ".tab"}
_CONLL_ENDINGS = {".conll", ".iob", ".iob2", ".bio"}


def read_tables(path: Path, request: Request) -> Iterator[Table]:
    """Yield the file's rows, in pieces of about a megabyte where the format allows."""
    name = name_of(path)
    if path != STANDARD_INPUT and os.path.isdir(path):  # noqa: PTH112 (`Path.is_dir` raises for a long name)
        yield from read_folder(path, request)
        return
    with opened(path) as stream:
        start = stream.peek(8)[:8]
        if reader := _BY_SIGNATURE.get(start[:4]):
            yield from reader(stream.read(), name, request)
        elif start.startswith((b"%PDF-", b"\x89PNG", b"\xff\xd8\xff")):
            raise InputError(f"{name} is a PDF or an image. Extract its text first, as .txt or .html.")
        elif _OTHER_SIGNATURES.match(start):
            raise InputError(f"{name} is in a binary format that is not read. Unpack it, or save it as CSV.")
        else:
            yield from text_tables(text_blocks(stream, name), name, ending_of(path.name), request)


def text_tables(blocks: Iterator[str], name: str, ending: str, request: Request) -> Iterator[Table]:
    head = next(blocks, "")
    if head[:200].count("\0") > len(head[:200]) / 4:
        raise InputError(f"{name} is not text: it is full of zero bytes. Save it as UTF-8.")
    if head.startswith("```") and ending in _JSON_ENDINGS | _TABLE_ENDINGS:
        head = _FENCE.sub("", head)
    if head.strip() or request.predicting:
        reader = _text_reader(head, ending, request)
        markup = reader is read_document and (ending in MARKUP_ENDINGS or _starts_as_markup(head))
        for table in reader(chain([head], blocks), name, request) if head or reader is read_document else ():
            yield replace(table, markup=True) if markup else table


def _starts_as_markup(head: str) -> bool:
    return head.lstrip().startswith("<") and is_markup(head)


def _text_reader(head: str, ending: str, request: Request) -> TextReader:
    lines = [line for line in split_lines(head[:50_000]) if line.strip()][:100]
    if ending in MARKUP_ENDINGS:
        return read_document
    if ending in _JSON_ENDINGS or (ending not in _TABLE_ENDINGS and _JSON_START.match(head)):
        return read_json if lines else read_delimited
    if ending in _CONLL_ENDINGS:
        return read_conll
    if ending != ".csv" and is_fasttext(lines):
        return read_fasttext
    if ending != ".csv" and request.task in (None, "extraction") and is_conll(lines):
        return read_conll
    wants_matrix = request.layout is None or request.layout.form == "matrix"
    if ending in (".libsvm", ".svm") or (ending not in _TABLE_ENDINGS and wants_matrix and is_libsvm(lines)):
        return read_libsvm
    if request.predicting and ending not in _TABLE_ENDINGS and _is_plain_text(head, lines, request):
        whole = request.task == "extraction" or (
            request.layout and request.layout.markup and _starts_as_markup(head)
        )
        return read_document if whole else read_lines
    return read_delimited


def _is_plain_text(head: str, lines: list[str], request: Request) -> bool:
    """Return whether each line is a document. A table needs a header, or the training file's tabs."""
    layout = request.layout
    if layout is None or layout.form != "text":
        return False
    separator = find_separator(head, request)
    if not lines or separator == NO_SEPARATOR or (separator == " " and not lines[0].startswith('"')):
        return True
    rows = [line.split(separator) for line in lines]
    names = {"text"} | request.expected_names()
    if any(len(row) > 1 and names & {folded(cell.strip('"')) for cell in row} for row in rows[:1]):
        return False
    return not (separator == "\t" and request.task != "extraction" and len(rows[0]) == len(layout.names))
