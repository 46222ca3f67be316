"""Opens a file, unpacks it and decodes its text."""

import codecs
import gzip
import io
import re
import sys
import tempfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from sensitune.core.errors import InputError
from sensitune.core.summary import Finding
from sensitune.data import limits
from sensitune.data.wording import listed, quoted, warning

BLOCK_BYTES = 1 << 20
STANDARD_INPUT = Path("-")
# chardet looks at no more than this.
_SAMPLE_BYTES = 200_000
# A table with a few signs such as £ fits many encodings about equally, and this one is the commonest.
_PRIOR = {"cp1252": 0.05}
_CELL_END = re.compile(rb'[,;\t\r\n"]')
_DOCUMENT_BLOCK = 1 << 16


def name_of(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else path.name or path.resolve().name


def ending_of(name: str) -> str:
    _, dot, ending = name.lower().removesuffix(".gz").rpartition(".")
    return dot + ending if dot else ""


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """Open a buffered stream of the file's unpacked bytes. A failure to read becomes an `InputError`."""
    try:
        stream: Any
        with nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else path.open("rb") as stream:
            stream = stream if hasattr(stream, "peek") else io.BufferedReader(stream)
            if stream.peek(2)[:2] != b"\x1f\x8b":
                yield stream
                return
            with gzip.GzipFile(fileobj=stream) as unpacked:
                if stream.seekable():
                    # The size that a gzip file states wraps at 4 GiB, so it has to be counted.
                    while unpacked.read(BLOCK_BYTES):
                        limits.require_unpacked_size(name_of(path), unpacked.tell())
                    unpacked.seek(0)
                yield unpacked
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the name and the folder.") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{name_of(path)} is a damaged gzip file ({error}). Copy it again.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check its permissions.") from None


def split_lines(block: str) -> list[str]:
    """Split at line ends only: `str.splitlines` also splits at form feeds and Unicode's separators."""
    if "\r" in block:
        block = block.replace("\r\n", "\n").replace("\r", "\n")
    return block.removesuffix("\n").split("\n")


def numbered_lines(blocks: Iterator[str]) -> Iterator[tuple[range, list[str]]]:
    first = 1
    for block in blocks:
        lines = split_lines(block)
        yield range(first, first + len(lines)), lines
        first += len(lines)


@dataclass
class Decoder:
    """Decodes a file in one encoding, and refuses it at the first line that does not fit.

    Text is UTF-8 if most of its characters beyond ASCII are. For other text, the encoding is the one that the
    user gave or that the training file had, or else chardet's guess. The files of a folder share that guess.
    """

    given: str | None = None
    code_page: str | None = None
    # The last encoding used that was not UTF-8.
    used: str | None = None
    findings: list[Finding] = field(default_factory=list)

    @classmethod
    def start(cls, given: str | None, trained: str | None) -> Decoder:
        """Check the encoding that the user gave. `trained` is that of the training file."""
        try:
            if given:
                "a".encode(given).decode(given, "replace")
                given = codecs.lookup(given).name
        except LookupError, ValueError:
            raise InputError(
                f"--encoding {quoted(given)} is not known. Give one such as cp1252, cp1251 or shift_jis."
            ) from None
        return cls(given, None if (trained or "").startswith(("utf", "iso2022")) else trained)

    def blocks(self, stream: Any, name: str) -> Iterator[str]:
        """Yield the text in blocks of whole lines, with its line ends unchanged."""
        pending: list[str] = []
        size, one_value = 0, None
        for text in self._pieces(stream, name, BLOCK_BYTES):
            # A JSON array is often one long line.
            one_value = text.startswith(("[{", "[ {")) if one_value is None else one_value
            # A carriage return at the very end may be half of a line end.
            cut = text.rfind("\n") + 1 or text.rfind("\r", 0, -1) + 1
            if cut and stream.peek(1):
                yield "".join([*pending, text[:cut]])
                pending, size, text = [], 0, text[cut:]
            pending.append(text)
            limits.require_unpacked_size(name, size := size + len(text))
            if not one_value and size > 4 * limits.DOCUMENT_CHARACTERS:
                raise limits.document_too_long(f"A line of {name}")
        if size:
            yield "".join(pending)

    def document(self, path: Path, name: str, others: Iterable[Path] = ()) -> str:
        """Read a file that is one document. `others` are the files that share its encoding."""
        text = ""
        with opened(path) as stream:
            # Most documents are short, and each read sets aside its full size.
            for piece in self._pieces(stream, name, _DOCUMENT_BLOCK, others):
                text += piece
                if len(text) > limits.DOCUMENT_CHARACTERS:
                    raise limits.document_too_long(name)
        return text

    def _pieces(self, stream: Any, name: str, size: int, others: Iterable[Path] = ()) -> Iterator[str]:
        decoder, lines = None, 0
        while stream.peek(1) and (block := _block(stream, size)):
            if decoder is None and (not block.isascii() or _is_not_ascii_based(block)):
                encoding = self._encoding(block, stream, name, others)
                decoder = codecs.getincrementaldecoder(encoding)()
            try:
                text = decoder.decode(block, not stream.peek(1)) if decoder else block.decode()
            except UnicodeError as error:
                before = getattr(error, "object", b"")[: getattr(error, "start", 0)].decode(
                    encoding, "replace"
                )
                line = lines + (before.count("\n") or before.count("\r")) + 1
                raise InputError(
                    f"{name}, line {line}, has bytes that are not {encoding.upper()}, the file's encoding. "
                    "Correct the line, or name another encoding with --encoding."
                ) from None
            yield text if lines else text.removeprefix("\ufeff")
            lines += (text.count("\n") or text.count("\r")) if stream.peek(1) else 0

    def _encoding(self, block: bytes, stream: Any, name: str, others: Iterable[Path]) -> str:
        """Choose the encoding at the first block that is not ASCII."""
        if _is_not_ascii_based(block):
            self.used = self.given or _guessed(block)
            return self.used
        if _is_utf8(block, faults=0):
            return "utf-8"
        if not self.given:
            with closing(_rest(stream)) as rest:
                cells = _cells_beyond_ascii(chain([block], rest))
            # Long cells are not UTF-8 by chance, so a few of them show a file that mixes two encodings.
            mixed = sum(len(cell) > 12 and _is_utf8(cell, faults=0) for cell in cells) >= 3
            if mixed or _is_utf8(sample := b"".join(cells), faults=0.5):
                return "utf-8"
            if not self.code_page:
                more = _cells_beyond_ascii(data for data in map(_start, others) if _has_code_page(data))
                sample = b"".join(cells + more)
                self.code_page = _guessed(sample)
            if self.used != self.code_page:
                self.findings.append(_guess_finding(name, self.code_page, sample))
        self.used = self.given or self.code_page
        return self.used or "utf-8"


def _block(stream: Any, size: int) -> bytes:
    """Read a block. One that ends beyond ASCII is extended, so that a character is not judged by its half."""
    block = stream.read(size)
    return block if block[-1:].isascii() else block + stream.readline(1000)


def _is_not_ascii_based(block: bytes) -> bool:
    """Return whether the bytes are UTF-16, UTF-32 or ISO-2022-JP, though they may all look like ASCII."""
    wide = block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or 4 * block[:200].count(0) > len(
        block[:200]
    )
    return wide or (b"\x1b" in block and b"\x1b$B" in block)


def _is_utf8(data: bytes, faults: float) -> bool:
    """Return whether at most this share of the characters beyond ASCII are not UTF-8."""
    text = codecs.utf_8_decode(data, "replace", False)[0]
    bad = text.count("\ufffd") - data.count("\ufffd".encode())
    return not text.isascii() and (
        not bad or bad <= faults * (len(text) - len(text.encode("ascii", "ignore")))
    )


def _has_code_page(data: bytes) -> bool:
    return not (_is_not_ascii_based(data) or _is_utf8(data, faults=0.5))


def _start(path: Path) -> bytes:
    with opened(path) as stream:
        return stream.read(_SAMPLE_BYTES)


def _rest(stream: Any) -> Generator[bytes]:
    """Yield the blocks that follow, unless the stream is a pipe, and then go back to where it was."""
    if getattr(stream, "fileobj", stream).seekable():
        position = stream.tell()
        try:
            yield from iter(lambda: _block(stream, BLOCK_BYTES), b"")
        finally:
            stream.seek(position)


def _cells_beyond_ascii(blocks: Iterable[bytes]) -> list[bytes]:
    """Collect the distinct lines or cells that are not ASCII. A table's numbers would drown its few words."""
    cells: dict[bytes, None] = {}
    for block in (block for block in blocks if not block.isascii()):
        cells |= dict.fromkeys(cell for cell in _CELL_END.split(block) if not cell.isascii())
        if sum(map(len, cells)) >= _SAMPLE_BYTES:
            break
    return [cell + b" " for cell in cells]


def _guessed(sample: bytes) -> str:
    import chardet

    # In a very long line, what is not ASCII may come late.
    start = max(0, len(sample) - len(sample.lstrip(bytes(range(128)))) - _SAMPLE_BYTES // 2) // 4 * 4
    guesses = chardet.detect_all(
        sample[start:], ignore_threshold=True, prefer_superset=True, compat_names=False
    )
    best = max(guesses, key=lambda guess: guess["confidence"] + _PRIOR.get(guess["encoding"] or "", 0))
    return best["encoding"] or "utf-8"


def _guess_finding(name: str, encoding: str, sample: bytes) -> Finding:
    letters = Counter(
        char for char in sample[:_SAMPLE_BYTES].decode(encoding, "ignore") if not char.isascii()
    )
    return warning(
        "encoding_guessed",
        f"{name} is not UTF-8, and was read as {encoding.upper()}. Its commonest characters beyond ASCII are "
        f"then {listed(letter for letter, _ in letters.most_common(6))}.",
        "If they are wrong, name the encoding with --encoding.",
    )


def is_workbook(data: bytes, name: str) -> bool:
    """Return whether a zip archive is a workbook. Refuse one that is damaged, locked or past a limit."""
    with _archive(data, name) as archive:
        return any(part.startswith("xl/") or part == "content.xml" for part in archive.namelist())


@contextmanager
def unzipped(data: bytes, name: str) -> Iterator[Path]:
    """Unpack a zip archive to a temporary folder of the same name."""
    with tempfile.TemporaryDirectory(prefix="sensitune-") as scratch:
        (folder := Path(scratch, name)).mkdir()
        with _archive(data, name) as archive:
            # This keeps every file inside the folder, makes no links, and stops each file at its stated size.
            archive.extractall(folder)
        yield folder


@contextmanager
def _archive(data: bytes, name: str) -> Iterator[zipfile.ZipFile]:
    try:
        if data.count(b"PK\x01\x02") > limits.ARCHIVED_FILES:
            raise InputError(
                f"{name} holds more than the limit of {limits.ARCHIVED_FILES:,} files. Unpack it."
            )
        try:
            # macOS writes the files' names in UTF-8 without saying so.
            archive = zipfile.ZipFile(io.BytesIO(data), metadata_encoding="utf-8")
        except UnicodeError:
            archive = zipfile.ZipFile(io.BytesIO(data))
        with archive:
            limits.require_unpacked_size(name, sum(part.file_size for part in archive.infolist()))
            if any(part.flag_bits & 1 for part in archive.infolist()):
                raise InputError(f"{name} has a password. Unpack it, and name the file or folder inside.")
            if any(
                part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
                for part in archive.infolist()
            ):
                raise InputError(f"{name} is packed by a method that is not read. Unpack it.")
            yield archive
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, OSError, NotImplementedError) as error:
        raise InputError(
            f"{name} cannot be read as a workbook or a zip archive ({error}). Copy it again."
        ) from None
