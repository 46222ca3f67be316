"""Reads folders with a file for each document: a subfolder per class, brat's pairs, or tagged files."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from sensitune.core.errors import InputError
from sensitune.data.columns.cells import encodable
from sensitune.data.formats.tagged import is_tagged
from sensitune.data.source import ending_of, name_of, split_lines, whole_text
from sensitune.data.table import Request, Table
from sensitune.data.wording import counted, listed, note, quoted

MARKUP_ENDINGS = {".html", ".htm", ".xhtml", ".xml"}
_DATA_ENDINGS = {".csv", ".tsv", ".json", ".jsonl", ".parquet", ".xlsx", ".conll"}
_BINARY_ENDINGS = {".pdf", ".doc", ".docx", ".png", ".jpg", ".jpeg", ".gif", ".tif", ".tiff", ".zip", ".xlsx"}
_CLUTTER = re.compile(r"\..*|~\$.*|.*~|__macosx|__pycache__|thumbs\.db|desktop\.ini", re.IGNORECASE)
_SPLIT = re.compile(r"(.*[-_ ])?(train|training|test|testing|dev|val|valid|validation)([-_ ]?(set|data))?")
_FILES_A_BATCH = 500
_TEXT_BOUND = re.compile(r"T\S*\s+(\S+) ([0-9]{1,9} [0-9]{1,9}(?:;[0-9]{1,9} [0-9]{1,9})*)(?:\s(.*))?")


def read_folder(folder: Path, request: Request) -> Iterator[Table]:
    name, found = name_of(folder), _files(folder)
    files = [file for file in found if ending_of(file) not in _BINARY_ENDINGS]
    if len(files) < len(found) / 2:
        binary = sorted(set(found) - set(files))
        raise InputError(f"{name} holds binary files: {listed(binary, 3)}. Save each as .txt or .html.")
    if not files:
        return
    tops = {file.partition("/")[0] for file in files if "/" in file}
    if not request.predicting:
        nested = sum(file.count("/") > 1 for file in files) > len(files) / 2
        if len(tops) == 1 and nested and not request.layout:
            # Unpacking an archive often gives a folder within a folder.
            yield from read_folder(folder / tops.pop(), request)
            return
        lower = [top.lower() for top in tops]
        if len(tops) > 1 and all(map(_SPLIT.fullmatch, lower)) and "train" in "".join(lower):
            raise InputError(f"{name} holds {listed(sorted(tops))}. Name one, and the other with --test.")
    if any(file.lower().endswith(".ann") for file in files):
        yield _brat_table(folder, files, request)
        return
    markup = [file for file in files if ending_of(file) in MARKUP_ENDINGS]
    is_markup = len(markup) > (0 if request.predicting else len(files) / 2)
    by_class = bool(tops) and not request.predicting and request.task != "extraction"
    if by_class and is_markup and request.task is None:
        by_class = not is_tagged(whole_text(folder / markup[0], f"{name}/{markup[0]}"))
    if by_class:
        files = [file for file in files if "/" in file]
    elif is_markup and not request.predicting:
        files = markup
    elif not request.predicting or all(ending_of(file) in _DATA_ENDINGS for file in files):
        raise InputError(
            f"{name} has no subfolder for each class, no brat .ann files and no tagged .html files. "
            f"If the data is in one of its files, name that: {listed(files, 5)}."
        )
    findings = []
    if skipped := sorted(set(found) - set(files)):
        message = f"{name}: left out {counted(len(skipped), 'file')}: {listed(skipped, 3)}."
        findings.append(note("files_left_out", message, "Save each document like the others, beside them."))
    for first in range(0, len(files), _FILES_A_BATCH):
        part = files[first : first + _FILES_A_BATCH]
        ids = list(map(encodable, part))
        columns = {"id": ids, "text": [whole_text(folder / file, f"{name}/{file}") for file in part]}
        table = Table(name, columns, ids, "file", text="text", markup=is_markup, findings=findings)
        if by_class:
            table.columns["label"] = [file.partition("/")[0] for file in ids]
            table.label, table.task = "label", "classification"
        yield table


def _files(folder: Path) -> list[str]:
    files, seen, pending = [], set(), [""]
    try:
        for prefix in pending:
            # A link back to an enclosing folder would never end.
            if (real := (folder / prefix).resolve()) not in seen:
                seen.add(real)
                with os.scandir(real) as entries:
                    kept = [entry for entry in entries if not _CLUTTER.fullmatch(entry.name)]
                pending += sorted(f"{prefix}{entry.name}/" for entry in kept if entry.is_dir())
                files += [prefix + entry.name for entry in kept if entry.is_file()]
    except OSError as error:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}. Check permissions.") from None
    return sorted(files)


def _brat_table(folder: Path, files: list[str], request: Request) -> Table:
    name = name_of(folder)
    annotations = {file[:-4]: file for file in files if file.lower().endswith(".ann")}
    documents = {file[:-4]: file for file in files if file.lower().endswith(".txt")}
    if alone := [file for stem, file in annotations.items() if stem not in documents]:
        raise InputError(f"{name} has no .txt file for {listed(alone, 3)}. Put each beside its .ann file.")
    texts, targets = [], []
    for stem, file in documents.items():
        text, spans = whole_text(folder / file, f"{name}/{file}"), None
        if stem in annotations and not request.predicting:
            where = f"{name}/{annotations[stem]}"
            text, spans = _brat_document(text, whole_text(folder / annotations[stem], where), where)
        texts.append(text)
        targets.append(spans)
    ids = list(map(encodable, documents.values()))
    columns = {"id": ids, "text": texts, "spans": targets}
    return Table(name, columns, ids, "file", label="spans", text="text", task="extraction")


def _brat_document(text: str, annotations: str, name: str) -> tuple[str, list[list[object]]]:
    """Return a brat text and its entities. Relations, events, attributes and notes are skipped."""
    entities = []
    for number, line in enumerate(split_lines(annotations), 1):
        if not line.startswith("T"):
            continue
        if not (match := _TEXT_BOUND.fullmatch(line)):
            raise InputError(
                f"{name}, line {number}: {quoted(line)} is not a brat entity. "
                "Write it as T1, a tab, the type, the start and the end, a tab, and the text."
            )
        parts = [[int(offset) for offset in part.split()] for part in match[2].split(";")]
        entities.append((number, match[1], parts, match[3]))
    # The line ends may have changed since the offsets were counted.
    unix = text.replace("\r\n", "\n").replace("\r", "\n")
    readings = [unix, text, unix.replace("\n", "\r\n"), "\ufeff" + text]
    faults = [[entity for entity in entities if not _fits(reading, *entity[2:])] for reading in readings]
    if all(faults):
        number, _, parts, quote = min(faults, key=len)[0]
        raise InputError(
            f"{name}, line {number}: the offsets {parts[0][0]}-{parts[-1][1]} lie outside the text, or do "
            f"not hold {quoted(quote or '')}. Use the text file that was annotated."
        )
    text = readings[faults.index([])]
    return text, [[*part, field] for _, field, parts, _ in entities for part in _joined(text, parts)]


def _fits(text: str, parts: list[list[int]], quote: str | None) -> bool:
    found = " ".join(text[start:end] for start, end in parts)
    return all(a <= b <= len(text) for a, b in parts) and found.split() == (quote or found).split()


def _joined(text: str, parts: list[list[int]]) -> list[list[int]]:
    """Join the parts of an entity that only whitespace divides, as brat breaks one at each line end."""
    spans = [parts[0]]
    for start, end in parts[1:]:
        if start >= spans[-1][1] and not text[spans[-1][1] : start].strip():
            spans[-1] = [spans[-1][0], end]
        else:
            spans.append([start, end])
    return spans
