"""Opens a file, unpacks it and decodes its text."""

import codecs
import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from sensitune.core.errors import InputError
from sensitune.data import limits

BLOCK_BYTES = 1 << 20
STANDARD_INPUT = Path("-")


def decode(data: bytes, name: str) -> str:
    # With no sample to judge, the first encoding that fits every byte wins. Judged by its look, short
    # or noisy text is refused or taken for another code page.
    match = from_bytes(
        data, cp_isolation=["utf_8", "utf_16", "cp1252"], steps=1, chunk_size=0, preemptive_behaviour=False
    ).best()
    if match is None:
        raise InputError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return str(match)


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


def text_blocks(stream: Any, name: str) -> Iterator[str]:
    """Yield the text in blocks of whole lines, with its line ends unchanged."""
    if stream.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        # A line feed is not a single byte here, so the bytes cannot be cut at one.
        yield decode(stream.read(), name)
        return
    # A JSON array is often one long line.
    one_value = stream.peek(8)[:8].removeprefix(codecs.BOM_UTF8).startswith((b"[{", b"[ {"))
    pending = bytearray()
    while block := stream.read(BLOCK_BYTES):
        # A carriage return at the very end may be half of a line end.
        cut = block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1
        if cut and stream.peek(1):
            yield decode(bytes(pending + block[:cut]), name)
            pending = bytearray(block[cut:])
            continue
        pending += block
        limits.require_unpacked_size(name, len(pending))
        if not one_value and len(pending) > 4 * limits.DOCUMENT_CHARACTERS:
            raise limits.document_too_long(f"A line of {name}")
    if pending:
        yield decode(bytes(pending), name)


def whole_text(path: Path, name: str) -> str:
    """Read a file that is one document."""
    most = 4 * limits.DOCUMENT_CHARACTERS
    with opened(path) as stream:
        data = stream.read(BLOCK_BYTES >> 4)
        if stream.peek(1):
            data += stream.read(most)
    if len(data) > most or len(text := decode(data, name)) > limits.DOCUMENT_CHARACTERS:
        raise limits.document_too_long(name)
    return text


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
