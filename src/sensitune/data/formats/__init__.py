"""Chooses a file's reader by its content, and then by its ending. Every reader yields `Table`s."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

from sensitune.core.errors import InputError
from sensitune.data.formats.arff import is_arff, read_arff
from sensitune.data.formats.arrow import read_arrow, read_parquet
from sensitune.data.formats.conll import is_conll, read_conll
from sensitune.data.formats.delimited import NO_SEPARATOR, find_separator, read_delimited
from sensitune.data.formats.excel import read_workbook
from sensitune.data.formats.folders import MARKUP_ENDINGS, data_files, files_in, read_folder
from sensitune.data.formats.json_records import read_json
from sensitune.data.formats.lines import (
    is_fasttext,
    is_libsvm,
    read_document,
    read_fasttext,
    read_libsvm,
    read_lines,
)
from sensitune.data.formats.rasa import read_rasa
from sensitune.data.formats.tagged import is_markup
from sensitune.data.source import (
    STANDARD_INPUT,
    Decoder,
    ending_of,
    is_workbook,
    name_of,
    opened,
    split_lines,
    unzipped,
)
from sensitune.data.table import Request, Table, folded

TextReader = Callable[[Iterator[str], str, Request], Iterator[Table]]
_BY_SIGNATURE = {
    b"PAR1": read_parquet,
    b"ARROW1": read_arrow,
    b"\xff\xff\xff\xff": read_arrow,
    b"\xd0\xcf\x11\xe0": read_workbook,
}
_UNPACK, _AS_CSV = "Unpack it, or pack it with zip or gzip.", "Save the data as CSV, JSON Lines or Parquet."
_EXTRACT = "Extract its text first, as .txt or .html."
# Formats that are not read, by how they start: the name, and the way out.
_REFUSED = {
    rb"%PDF-|\x89PNG|\xff\xd8\xff": ("a PDF or an image", _EXTRACT),
    rb"BZh[1-9]1": ("a bzip2 archive", _UNPACK),
    rb"\xfd7zXZ": ("an xz archive", _UNPACK),
    rb"7z\xbc\xaf": ("a 7-Zip archive", _UNPACK),
    rb"\x28\xb5\x2f\xfd": ("a Zstandard archive", _UNPACK),
    rb"Rar!\x1a": ("a RAR archive", _UNPACK),
    rb"(?s).{257}ustar[\0 ]": ("a tar archive", "Unpack it, and name the file or folder inside."),
    rb"\x80[\x02-\x05]": ("a Python pickle", _AS_CSV),
    rb"\x93NUMPY": ("a NumPy array", _AS_CSV),
    rb"\x89HDF": ("an HDF5 file", _AS_CSV),
    rb"SQLite format 3": ("an SQLite database", _AS_CSV),
    rb"Obj\x01": ("an Avro file", _AS_CSV),
    rb"\$FL[23]@|<stata_dta>|RD[AX][23]\n|X\n\0\0\0": ("a file of SPSS, Stata or R", _AS_CSV),
    rb"x[\x01\x9c]": ("a spaCy DocBin, or another zlib stream", "Write each doc.to_json() on a line."),
    rb"#FORMAT=WebAnno|<\?xml[^>]*>\s*<xmi:XMI": ("a WebAnno TSV or UIMA file", "Export it as CoNLL 2002."),
    rb"\s*## ?intent:": ("in Rasa's Markdown format", "Run `rasa data convert nlu -f yaml`."),
}
_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*([]{"]|\[\s*"))')
# Around data that was copied from a chat or a README.
_FENCE = re.compile(r"\A```\w*(?=[\r\n])|(?<=[\r\n])```\s*+\Z")
_JSON_ENDINGS = {".json", ".jsonl", ".ndjson"}
_TABLE_ENDINGS = {".csv", ".tsv", ".tab"}
_CONLL_ENDINGS = {".conll", ".conllu", ".iob", ".iob2", ".bio"}


def read_tables(path: Path, request: Request) -> Iterator[Table]:
    """Yield the file's rows, in pieces of about a megabyte where the format allows."""
    decoder = Decoder.start(request.options.encoding, request.layout.encoding if request.layout else None)
    for table in _read(path, request, decoder):
        yield replace(table, encoding=decoder.used, findings=[*decoder.findings, *table.findings])


def _read(path: Path, request: Request, decoder: Decoder, *, archived: bool = False) -> Iterator[Table]:
    name = name_of(path)
    if path != STANDARD_INPUT and os.path.isdir(path):  # noqa: PTH112 (`Path.is_dir` raises for a long name)
        parts = data_files(path, files := files_in(path), archive=archived)
        for part in parts:
            yield from _read(path / part, request, decoder, archived=archived)
        yield from () if parts else read_folder(path, files, request, decoder)
        return
    with opened(path) as stream:
        start = stream.peek(512)[:512]
        for signature, (kind, remedy) in _REFUSED.items():
            if re.match(signature, start):
                raise InputError(f"{name} is {kind}, which is not read. {remedy}")
        if reader := _BY_SIGNATURE.get(start[:4]) or _BY_SIGNATURE.get(start[:6]):
            yield from reader(stream.read(), name, request)
        elif not start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            yield from _text_tables(decoder.blocks(stream, name), name, ending_of(path.name), request)
        elif is_workbook(data := stream.read(), name):
            yield from read_workbook(data, name, request)
        elif archived or b"[Content_Types].xml" in data:
            kind, remedy = (
                ("an archive in an archive", "Unpack it.") if archived else ("an Office document", _EXTRACT)
            )
            raise InputError(f"{name} is {kind}, which is not read. {remedy}")
        else:
            with unzipped(data, name) as folder:
                # Archives often hold one folder, with everything in that.
                tops = {file.partition("/")[0] for file in files_in(folder)}
                inner = folder / tops.pop() if len(tops) == 1 else folder
                yield from _read(inner, request, decoder, archived=True)


def _text_tables(blocks: Iterator[str], name: str, ending: str, request: Request) -> Iterator[Table]:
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
    if ending == ".arff" or (ending not in _TABLE_ENDINGS and is_arff(lines)):
        return read_arff
    if ending in (".yml", ".yaml") or (ending not in _TABLE_ENDINGS and "nlu:" in lines[:10]):
        return read_rasa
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
