"""Work, steps, outputs and errors as bytes for another process."""

import mmap
import os
import pickle
import traceback
import uuid
import weakref
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import cloudpickle

from sensitune.core.errors import InputError
from sensitune.parallel.executor import Finished, Lost

_LARGE_BYTES = 1 << 16
_ALIGNMENT = 64


class Parcel:
    """Pickled work. On Linux its large arrays lie in memory that all the workers of a machine share."""

    def __init__(self, frames: Sequence[Any], key: str | None = None) -> None:
        self.key = key or uuid.uuid4().hex
        self._path: str | None = None
        self._frames: list[Any] = []
        if sum(map(len, frames)) >= _LARGE_BYTES and _children_can_open_our_files():
            # A limit on the size of files applies to shared memory too.
            with suppress(OSError):
                self._share(frames)
        if self._path is None:
            self._frames = [bytearray(frame) for frame in frames]

    def _share(self, frames: Sequence[Any]) -> None:
        # The file has no name, so not even SIGKILL leaves it behind.
        descriptor = os.memfd_create("sensitune-work")
        weakref.finalize(self, os.close, descriptor)
        with os.fdopen(descriptor, "wb", closefd=False) as file:
            for frame in frames:
                file.write(bytes(-file.tell() % _ALIGNMENT))
                self._frames.append(slice(file.tell(), file.tell() + len(frame)))
                file.write(frame)
        self._path = f"/proc/{os.getpid()}/fd/{descriptor}"

    def open(self) -> Any:
        """The work. A page that it writes to becomes this process's own copy."""
        frames = self._frames
        if self._path:
            with Path(self._path).open("rb") as file:
                memory = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
            frames = [memory[place] for place in frames]
        return from_frames(frames)


class WorkerTraceback(Exception):
    """Shows where in a worker process an error was raised."""


class StepFailed(Exception):
    """Carries, still pickled, the error that a step raised."""


def to_frames(value: Any) -> list[Any]:
    """The pickle, and after it the memory of the large arrays, uncopied."""
    large: list[memoryview] = []

    def stays_in_pickle(buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes < _LARGE_BYTES:
            return True
        large.append(buffer.raw())
        return False

    return [pack(value, buffer_callback=stays_in_pickle), *large]


def from_frames(frames: Sequence[Any]) -> Any:
    return pickle.loads(frames[0], buffers=frames[1:])


def pack(value: Any, **options: Any) -> bytes:
    try:
        return cloudpickle.dumps(value, **options)
    except Exception as error:
        raise InputError(
            f"The model or its settings cannot be sent to a worker process: {describe(error)}. "
            "Create open files, locks and connections inside fit, not before it."
        ) from error


def unpacked(answers: Generator[Finished]) -> Generator[Finished]:
    """The outputs of worker processes, or the error that a step raised, as objects again."""
    try:
        with closing(answers):
            yield from map(_unpack_output, answers)
    except StepFailed as failure:
        error = unpack_error(*failure.args)
        raise error from error.__cause__


def _unpack_output(finished: Finished) -> Finished:
    if isinstance(finished.output, Lost):
        return finished
    try:
        output = pickle.loads(finished.output)
    except Exception as error:
        output = unsendable(error)
    return Finished(finished.task, finished.step, output)


def unsendable(error: Exception) -> Lost:
    return Lost(f"its result could not be sent back from the worker ({describe(error)})")


def pack_error(error: Exception) -> bytes:
    try:
        pickled = cloudpickle.dumps(error)
    except Exception:
        pickled = b""
    return pickle.dumps((pickled, describe(error), "".join(traceback.format_exception(error))))


def unpack_error(packed: bytes) -> Exception:
    pickled, description, trace = pickle.loads(packed)
    try:
        error = pickle.loads(pickled)
    except Exception:
        error = RuntimeError(description)
    error.__cause__ = WorkerTraceback(trace)
    return error


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def _children_can_open_our_files() -> bool:
    # After a change of user, a process's descriptors belong to root.
    descriptors = Path(f"/proc/{os.getpid()}/fd")
    return hasattr(os, "memfd_create") and descriptors.exists() and descriptors.stat().st_uid == os.geteuid()
