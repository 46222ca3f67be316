"""Writes files so that each is either whole or absent, and reads them back.

A state is a safetensors file. The tensor "state" holds its JSON, in which each array is a reference to
another tensor. The tensor "crc32" reveals what a power cut tore, so no file has to be synced.
"""

import errno
import json
import os
import threading
import zlib
from collections.abc import Buffer, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load

from sensitune.core.errors import SensituneError
from sensitune.core.types import Array, State

PARTIAL_SUFFIX = ".sensitune-partial"

_REFERENCE = "$tensor"


class DamagedFile(SensituneError):
    """A stored file was cut short or altered."""


def write_file(path: str | Path, content: bytes | str) -> None:
    """Replace `path` at one stroke, creating its folders. Text is stored as UTF-8."""
    _write_parts(
        Path(path), [content.encode(errors="backslashreplace") if isinstance(content, str) else content]
    )


def _write_parts(path: Path, parts: Sequence[Buffer]) -> None:
    partial = path.with_name(f".{os.getpid()}-{threading.get_ident()}{PARTIAL_SUFFIX}")
    try:
        try:
            file = partial.open("wb")
        except FileNotFoundError:
            path.parent.mkdir(parents=True, exist_ok=True)
            file = partial.open("wb")
        with file:
            file.writelines(parts)
        partial.replace(path)
    except BaseException as error:
        with suppress(OSError):
            partial.unlink()
        if isinstance(error, OSError):
            raise cannot_write(path, error) from error
        raise


def write_state(path: str | Path, state: State) -> None:
    """Store JSON values and arrays of plain dtypes, nested in lists and in dictionaries with text keys."""
    _write_parts(Path(path), _state_parts(state))


def state_bytes(state: State) -> bytes:
    """Return the content of the file that `write_state` writes."""
    return b"".join(_state_parts(state))


def _state_parts(state: State) -> list[Buffer]:
    tensors: dict[str, Array] = {}

    def referred_to(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray) or value.dtype.kind not in "biufcmMSU":
            raise TypeError(f"{value!r} cannot be stored.")
        name, dtype = str(len(tensors)), value.dtype
        is_tensor_type = dtype.kind in "biuf" and dtype.isnative and dtype.itemsize <= 8
        tensors[name] = np.asarray(value, order="C") if is_tensor_type else value.ravel().view(np.uint8)
        return {_REFERENCE: name, "dtype": dtype.str, "shape": value.shape}

    text = json.dumps(state, default=referred_to, separators=(",", ":"))
    tensors["state"] = np.frombuffer(text.encode(), np.uint8)
    return _file_parts({**tensors, "crc32": np.array([_checksum(tensors)], np.uint32)})


def _file_parts(tensors: dict[str, Array]) -> list[Buffer]:
    """Return a safetensors file's header, and then the arrays themselves.

    The library's `save` copies all the data twice, and its `save_file` hides why a write failed.
    """
    entries, parts, end = {}, [], 0
    # The widest types come first, so that every array is aligned.
    for name, tensor in sorted(tensors.items(), key=lambda item: -item[1].itemsize):
        kind = "BOOL" if tensor.dtype.kind == "b" else f"{tensor.dtype.kind.upper()}{8 * tensor.itemsize}"
        entries[name] = {"dtype": kind, "shape": tensor.shape, "data_offsets": [end, end + tensor.nbytes]}
        parts.append(tensor.ravel().view(np.uint8).data)
        end += tensor.nbytes
    header = json.dumps(entries, separators=(",", ":")).encode()
    header += b" " * (-len(header) % 8)
    return [len(header).to_bytes(8, "little") + header, *parts]


def link_file(stored: Path, link: Path) -> None:
    """Give a file a second name, or copy it on file systems that have no hard links."""
    try:
        link.hardlink_to(stored)
    except OSError:
        write_file(link, read_bytes(stored))


def read_bytes(path: str | Path) -> bytes:
    """Return a file's content. Only a missing file raises `OSError`; other failures are explained."""
    try:
        return Path(path).read_bytes()
    except FileNotFoundError:
        raise
    except OSError as error:
        raise SensituneError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error


def read_state(path: str | Path) -> State:
    """Return what `write_state` stored, with lists for tuples. Runs no code from the file."""
    return parse_state(read_bytes(path), path)


def parse_state(content: bytes, path: str | Path) -> State:
    """Like `read_state`, for content that has been read already. `path` is for the error message."""

    def resolved(entry: State) -> Any:
        if _REFERENCE not in entry:
            return entry
        return tensors[entry[_REFERENCE]].ravel().view(entry["dtype"]).reshape(entry["shape"])

    try:
        tensors = load(content)
        if tensors.pop("crc32").tolist() != [_checksum(tensors)]:
            raise ValueError("wrong checksum")
        return json.loads(tensors["state"].tobytes(), object_hook=resolved)
    except (SafetensorError, ValueError, TypeError, LookupError, RecursionError) as error:
        raise DamagedFile(
            f"{path} is damaged: it was cut short or altered. Repeat the command that made it."
        ) from error


def cannot_write(path: str | Path, error: OSError) -> SensituneError:
    """The error to show for a failed write, with its remedy."""
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        remedy = "Free some space, or move the folder to a larger disk"
    elif error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
        remedy = "Make the folder writable, or copy it to a place that is"
    else:
        remedy = "Check that place, or choose another"
    return SensituneError(
        f"Cannot write {path}: {error.strerror}. {remedy}, and repeat the command. Finished work is kept."
    )


def _checksum(tensors: dict[str, Array]) -> int:
    checksum = 0
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].data, checksum)
    return checksum
