"""The main loop of a worker process. It imports little, so that a worker starts quickly."""

import importlib
import os
import pickle
import signal
import sys
import time
import traceback
from contextlib import suppress
from functools import cache
from multiprocessing import connection
from multiprocessing.connection import Connection
from typing import Any, NoReturn

import cloudpickle

from sensitune.core.errors import SensituneError
from sensitune.parallel.executor import Work
from sensitune.parallel.payload import SharedPayload, WorkerError, describe, unsendable

# A batch that has run this long starts no further chain, which leaves those to idle workers.
BATCH_SECONDS = 0.05
IDLE_SECONDS = 300


def main(handle: int) -> NoReturn:
    """Serve the parent until it goes. Exit outright, whatever threads a model has left running.

    The requests are "import", "load", "keep" and "run". The replies are "loaded", "output", "last output",
    "compiling" and "error". Outputs go one by one, so that a crash is blamed on one step and loses no other.
    """
    try:
        parent = getattr(connection, "PipeConnection", Connection)(handle)
        _tie_to_parent(parent)
        works: dict[bytes, Work] = {}
        while parent.poll(IDLE_SECONDS):
            kind, body = parent.recv()
            try:
                if kind == "run":
                    _run_batch(works[body[0]], pickle.loads(body[1]), parent)
                elif kind == "load":
                    works[body[0].key] = _load(parent, *body)
                elif kind == "keep":
                    works = {key: works[key] for key in body}
                else:
                    with suppress(Exception):  # If it matters, it fails again when the work is loaded.
                        list(map(importlib.import_module, body))
            except Exception as error:
                parent.send(("error", WorkerError.wrapping(error)))
    except SystemExit as error:
        os._exit(error.code if isinstance(error.code, int) else 1)
    except (EOFError, ConnectionError):
        pass
    except BaseException:
        traceback.print_exc()
    os._exit(1)


def _tie_to_parent(parent: Connection) -> None:
    """Make sure that the parent sees this process's death, and that this process dies with the parent."""
    if sys.platform != "win32":
        # A model's own children must not hold the connection open.
        os.set_inheritable(parent.fileno(), False)
        os.register_at_fork(after_in_child=parent.close)
    if sys.platform == "linux":
        import fcntl

        # The kernel kills this process group when the pipe closes, even amid code that holds the GIL.
        pipe = os.dup(0)
        fcntl.fcntl(pipe, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)
        if connection.wait([pipe], 0):
            raise EOFError
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)


def _load(parent: Connection, payload: SharedPayload, import_path: list[str]) -> Work:
    sys.path[:] = import_path
    importlib.invalidate_caches()
    try:
        work = payload.load()
    except Exception as error:
        raise SensituneError(
            f"A worker process cannot load the model: {describe(error)}. "
            "Install what the model imports wherever workers run."
        ) from error
    if "numba" in sys.modules:
        _report_compiling(parent)
    parent.send(("loaded", None))
    return work


def _run_batch(work: Work, chains: list[tuple[Any, int]], parent: Connection) -> None:
    """Run each chain from its given step, and send every output as soon as it exists."""
    batch_end = time.monotonic() + BATCH_SECONDS
    for number, (steps, start) in enumerate(chains, 1):
        carried = None
        for position in range(start, len(steps)):
            output, carried = work(steps[position], carried)
            try:
                output = cloudpickle.dumps(output)
            except Exception as error:
                output, carried = unsendable(error), None
            if position + 1 == len(steps) and (number == len(chains) or time.monotonic() > batch_end):
                return parent.send(("last output", output))
            parent.send(("output", output))


@cache
def _report_compiling(parent: Connection) -> None:
    """Tell the parent when numba compiles, or a short timeout would kill each worker before its first fit."""
    from numba.core import event

    class Reporter(event.Listener):
        def on_start(self, _: object, change: int = 1) -> None:
            if not parent.closed:
                parent.send(("compiling", change))

        def on_end(self, _: object) -> None:
            self.on_start(_, -1)

    event.register("numba:compiler_lock", Reporter())
