"""Pickles work for another process, and unpickles its outputs."""

import mmap
import os
import pickle
import sys
import tempfile
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from types import MethodType
from typing import Any

import cloudpickle

from sensitune.core.errors import InputError
from sensitune.parallel.executor import Finished, Lost, Work

_LARGE_BYTES = 1 << 16
_ALIGNMENT = 64
_CACHED_WORKS = 4


class SharedPayload:
    """Holds pickled work. On Linux its large arrays lie in memory that all the workers of a machine share.

    Unlike joblib's memory maps, that memory has no file name, so not even SIGKILL leaves it behind.
    """

    def __init__(self, frames: Sequence[Any]) -> None:
        self.key = os.urandom(16)
        self._path: Path | None = None
        self._frames: list[Any] = []
        if sum(map(len, frames)) >= _LARGE_BYTES and sys.platform == "linux":
            # The disk may be full, or the size of files limited.
            with suppress(OSError):
                self._share(frames)
        if self._path is None:
            self._frames = [bytearray(frame) for frame in frames]

    def _share(self, frames: Sequence[Any]) -> None:
        descriptors = Path(f"/proc/{os.getpid()}/fd")
        # After a change of user they belong to root, and workers cannot open them.
        if descriptors.stat().st_uid == os.geteuid():
            # Not `os.memfd_create`, which portable builds of Python lack.
            descriptor, name = tempfile.mkstemp(prefix="sensitune-work")
            Path(name).unlink()
            weakref.finalize(self, os.close, descriptor)
            with os.fdopen(descriptor, "wb", closefd=False) as file:
                for frame in frames:
                    file.write(bytes(-file.tell() % _ALIGNMENT))
                    self._frames.append(slice(file.tell(), file.tell() + len(frame)))
                    file.write(frame)
            self._path = descriptors / str(descriptor)

    def load(self) -> Any:
        """Unpickle the work. A page that it writes to becomes this process's own copy."""
        frames = self._frames
        if self._path:
            with self._path.open("rb") as file:
                memory = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
            frames = [memory[place] for place in frames]
        return pickle.loads(frames[0], buffers=frames[1:])


class WorkCache(dict[object, Any]):
    """Keeps what was sent out for the most recently used works, so that each goes to a worker once."""

    def get_or_pack(self, work: Work, pack: Callable[[], Any]) -> Any:
        # By identity, except that every access makes a bound method anew. The entry keeps the id in use.
        key = work if isinstance(work, MethodType) else id(work)
        self[key] = self.pop(key, None) or (work, pack())
        if len(self) > _CACHED_WORKS:
            del self[next(iter(self))]
        return self[key][1]


def to_frames(value: Any) -> list[Any]:
    """Return the value's pickle, and after it the memory of its large arrays, uncopied."""
    large: list[memoryview] = []

    def stays_in_pickle(buffer: pickle.PickleBuffer) -> bool:
        if is_large := buffer.raw().nbytes >= _LARGE_BYTES:
            large.append(buffer.raw())
        return not is_large

    return [dumps(value, buffer_callback=stays_in_pickle), *large]


def dumps(value: Any, **options: Any) -> bytes:
    try:
        return cloudpickle.dumps(value, **options)
    except Exception as error:
        raise InputError(
            f"The model or its parameters cannot be sent to a worker process: {describe(error)}. "
            "Create open files, locks and connections inside fit, not before it."
        ) from error


def unpickle_output(finished: Finished) -> Finished:
    """Turn a worker process's output into an object again."""
    if isinstance(finished.output, Lost):
        return finished
    try:
        return Finished(finished.task, finished.step, pickle.loads(finished.output))
    except Exception as error:
        return Finished(finished.task, finished.step, unsendable(error))


def unsendable(error: Exception) -> Lost:
    return Lost(f"its result could not be sent back from the worker ({describe(error)})")


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"
