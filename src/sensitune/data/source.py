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
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from itertools import chain, filterfalse, islice
from pathlib import Path
from typing import Any

from sensitune.core.errors import InputError
from sensitune.core.summary import Finding
from sensitune.data import limits
from sensitune.data.wording import listed, quoted, warning

BLOCK_BYTES = 1 << 20
STANDARD_INPUT = Path("-")
_SAMPLE_CELLS = 500
# A few signs such as £ fit many code pages about equally. Within this margin, the usual one wins.
_TIE = 0.05
_CELL_END = re.compile(rb'[,;\t"]')
# The bytes show these encodings, while a code page is a guess.
_SELF_EVIDENT = ("utf", "iso2022")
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
    """Decodes each file in the one encoding that chardet names, and refuses a line that does not fit.

    The user's encoding, or else the training file's, stands in for any code page that chardet names.
    """

    given: str | None = None
    trained: str | None = None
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
        return cls(given, None if (trained or "").startswith(_SELF_EVIDENT) else trained)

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

    def document(self, path: Path, name: str) -> str:
        """Read a file that is one document."""
        text = ""
        with opened(path) as stream:
            # Most documents are short, and each read sets aside its full size.
            for piece in self._pieces(stream, name, _DOCUMENT_BLOCK):
                text += piece
                if len(text) > limits.DOCUMENT_CHARACTERS:
                    raise limits.document_too_long(name)
        return text

    def _pieces(self, stream: Any, name: str, size: int) -> Iterator[str]:
        decoder, encoding, lines, stray = None, "utf-8", 0, 0
        while block := _block(stream, size):
            if decoder is None and not _is_plain(block):
                encoding = self._encoding(block, name)
                decoder = codecs.getincrementaldecoder(encoding)()
            if not (self.given or encoding.startswith("utf")):
                stray = stray or lines + _line_ends(block.decode(errors="replace").partition("\ufffd")[0]) + 1
                if _would_be_garbled(block):
                    raise _misfit(name, stray, "utf-8")
            more = bool(stream.peek(1))
            try:
                text = decoder.decode(block, not more) if decoder else block.decode()
            except UnicodeError as error:
                before = getattr(error, "object", b"")[: getattr(error, "start", 0)]
                line = lines + _line_ends(before.decode(encoding, "replace")) + 1
                raise _misfit(name, line, encoding) from None
            yield text if lines else text.removeprefix("\ufeff")
            if not more:
                return
            lines += _line_ends(text)

    def _encoding(self, block: bytes, name: str) -> str:
        """Choose the file's encoding, at the first block where it makes a difference."""
        from chardet import EncodingEra, detect_all

        # A table's numbers would drown its few words. UTF-16 cannot be split before it is decoded.
        cells = [] if b"\0" in block else _cells_beyond_ascii(block)
        sample = b" ".join([b"", *cells]) if cells else block
        ranking = detect_all(
            sample,
            ignore_threshold=True,
            encoding_era=EncodingEra.MODERN_WEB | EncodingEra.LEGACY_ISO | EncodingEra.LEGACY_MAC,
            max_bytes=len(sample),
            prefer_superset=True,
            compat_names=False,
        )
        usual = self.used or "cp1252"
        best = max(ranking, key=lambda one: one["confidence"] + _TIE * (one["encoding"] == usual))
        encoding = best["encoding"] or ""
        if not encoding.startswith(_SELF_EVIDENT):
            encoding = self.given or self.trained or encoding
            if encoding and not self.given and self.used != encoding:
                self.findings.append(_guess_finding(name, encoding, sample))
        if encoding in ("", "utf-8", "utf-8-sig"):
            return "utf-8"
        self.used = encoding
        return encoding


def _block(stream: Any, size: int) -> bytes:
    """Read a block. One that ends beyond ASCII is extended, so that a character is not judged by its half."""
    block = stream.read(size)
    return block if block[-1:].isascii() else block + stream.readline(1000)


def _is_plain(block: bytes) -> bool:
    """Return whether every encoding gives the same text. UTF-16 and ISO-2022 may use ASCII's bytes alone."""
    return block.isascii() and b"\0" not in block[:4] and not (b"\x1b" in block and b"\x1b$" in block)


def _cells_beyond_ascii(block: bytes) -> list[bytes]:
    lines = filterfalse(bytes.isascii, block.splitlines())
    cells = filterfalse(bytes.isascii, chain.from_iterable(map(_CELL_END.split, lines)))
    return [cell + b" " for cell in dict.fromkeys(islice(cells, _SAMPLE_CELLS))]


def _would_be_garbled(block: bytes) -> bool:
    """Return whether a code page would garble UTF-8 here. One stray byte makes chardet name a code page."""
    cells = _cells_beyond_ascii(block)
    valid = [cell for cell in cells if cell.decode(errors="ignore").encode() == cell]
    return 25 * sum(map(len, valid)) > sum(map(len, cells))


def _line_ends(text: str) -> int:
    return text.count("\n") or text.count("\r")


def _misfit(name: str, line: int, encoding: str) -> InputError:
    return InputError(
        f"{name}, line {line}, has bytes that are not {encoding.upper()}, the file's encoding. "
        "Correct the line, or name another encoding with --encoding."
    )


def _guess_finding(name: str, encoding: str, sample: bytes) -> Finding:
    letters = Counter(filterfalse(str.isascii, sample.decode(encoding, "ignore")))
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
