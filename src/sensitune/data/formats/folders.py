"""Reads folders with a file for each document: a subfolder per class, brat's pairs, or tagged files."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from sensitune.core.errors import InputError
from sensitune.data import limits
from sensitune.data.columns.cells import encodable
from sensitune.data.formats.tagged import is_tagged
from sensitune.data.source import Decoder, ending_of, name_of, split_lines
from sensitune.data.table import Request, Table
from sensitune.data.wording import counted, listed, note, quoted

MARKUP_ENDINGS = {".html", ".htm", ".xhtml", ".xml"}
_DATA_ENDINGS = {
    ".csv", ".tsv", ".json", ".jsonl", ".parquet", ".arrow", ".xlsx", ".conll", ".conllu", ".arff", ".yml",
}  # fmt: skip
# What Hugging Face, Spark and people put beside a data file.
_ABOUT_THE_DATA = re.compile(
    r"(?i)(readme|licen[cs]e).*|dataset_(infos?|dict)\.json|state\.json|cache-.*\.arrow|_success"
)
_SHARD = re.compile(r"-[0-9]{5}(-of-[0-9]{5})?(-[^/]*)?(?=\.)")
_BINARY_ENDINGS = {".pdf", ".doc", ".docx", ".png", ".jpg", ".jpeg", ".gif", ".tif", ".tiff", ".zip", ".xlsx"}
_CLUTTER = re.compile(r"\..*|~\$.*|.*~|__macosx|__pycache__|thumbs\.db|desktop\.ini", re.IGNORECASE)
_SPLIT = re.compile(r"(.*[-_ ])?(train|training|test|testing|dev|val|valid|validation)([-_ ]?(set|data))?")
_FILES_A_BATCH = 500
_TEXT_BOUND = re.compile(r"T\S*\s+(\S+) ([0-9]{1,9} [0-9]{1,9}(?:;[0-9]{1,9} [0-9]{1,9})*)(?:\s(.*))?")


def data_files(folder: Path, files: list[str], *, archive: bool) -> list[str]:
    """Return a folder's one data file, or the shards of one. A folder of documents has none."""
    files = [file for file in files if not _ABOUT_THE_DATA.fullmatch(file.rpartition("/")[2])]
    if not all(ending_of(file) in _DATA_ENDINGS for file in files):
        return files if archive and len(files) == 1 else []
    if len({_SHARD.sub("", file) for file in files}) <= 1:
        return files
    if all("/" in file and ending_of(file) == ".json" for file in files) and len(files) >= limits.FEWEST_ROWS:
        return []
    raise InputError(
        f"{name_of(folder)} holds several data files: {listed(files, 5)}. "
        f"{'Unpack it, and name' if archive else 'Name'} one, and any other with --test."
    )


def read_folder(folder: Path, found: list[str], request: Request, decoder: Decoder) -> Iterator[Table]:
    name = name_of(folder)
    files = [file for file in found if ending_of(file) not in _BINARY_ENDINGS]
    if len(files) < len(found) / 2:
        binary = sorted(set(found) - set(files))
        raise InputError(f"{name} holds binary files: {listed(binary, 3)}. Save each as .txt or .html.")
    if not files:
        return

    def text_of(file: str) -> str:
        return decoder.document(folder / file, f"{name}/{file}")

    tops = {file.partition("/")[0] for file in files if "/" in file}
    if not request.predicting:
        nested = sum(file.count("/") > 1 for file in files) > len(files) / 2
        if len(tops) == 1 and nested and not request.layout:
            # Unpacking an archive often gives a folder within a folder.
            inner = folder / tops.pop()
            yield from read_folder(inner, files_in(inner), request, decoder)
            return
        _refuse_splits(name, tops)
    if any(file.lower().endswith(".ann") for file in files):
        yield _brat_table(name, files, text_of, request)
        return
    markup = [file for file in files if ending_of(file) in MARKUP_ENDINGS]
    is_markup = len(markup) > (0 if request.predicting else len(files) / 2)
    by_class = bool(tops) and not request.predicting and request.task != "extraction"
    if by_class and is_markup and request.task is None:
        by_class = not is_tagged(text_of(markup[0]))
    if by_class:
        files = [file for file in files if "/" in file]
    elif is_markup and not request.predicting:
        files = markup
    elif not request.predicting:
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
        columns = {"id": ids, "text": list(map(text_of, part))}
        table = Table(name, columns, ids, "file", text="text", markup=is_markup, findings=findings)
        if by_class:
            table.columns["label"] = [file.partition("/")[0] for file in ids]
            table.label, table.task = "label", "classification"
        yield table


def _refuse_splits(name: str, subfolders: set[str]) -> None:
    """Refuse subfolders named like train and test, which would become classes."""
    lower = [subfolder.lower() for subfolder in subfolders]
    if len(lower) > 1 and all(map(_SPLIT.fullmatch, lower)) and "train" in "".join(lower):
        raise InputError(f"{name} holds {listed(sorted(subfolders))}. Name one, and the other with --test.")


def files_in(folder: Path) -> list[str]:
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


def _brat_table(name: str, files: list[str], text_of: Callable[[str], str], request: Request) -> Table:
    annotations = {file[:-4]: file for file in files if file.lower().endswith(".ann")}
    documents = {file[:-4]: file for file in files if file.lower().endswith(".txt")}
    if alone := [file for stem, file in annotations.items() if stem not in documents]:
        raise InputError(f"{name} has no .txt file for {listed(alone, 3)}. Put each beside its .ann file.")
    texts, targets = [], []
    for stem, file in documents.items():
        text, spans = text_of(file), None
        if stem in annotations and not request.predicting:
            where = f"{name}/{annotations[stem]}"
            text, spans = _brat_document(text, text_of(annotations[stem]), where)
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
