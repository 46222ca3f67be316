"""The program of a worker process, and the messages that it exchanges with its parent."""

import importlib
import os
import pickle
import signal
import sys
import time
import traceback
from enum import IntEnum, auto
from functools import cache
from multiprocessing import connection
from typing import Any

import cloudpickle

from sensitune.parallel.executor import Work
from sensitune.parallel.parcel import pack_error, unsendable

# A batch that has run this long starts no further task, which leaves those to idle workers.
BATCH_SECONDS = 0.05
# A resting worker exits after this long.
IDLE_SECONDS = 300


class Message(IntEnum):
    # To the worker.
    LOAD = auto()
    RUN = auto()
    REST = auto()
    UNLOAD = auto()
    # From the worker.
    READY = auto()
    OUTPUT = auto()
    LAST_OUTPUT = auto()
    ERROR = auto()
    # With 1 as numba starts to compile or load a kernel, and -1 as it ends.
    COMPILING = auto()


def main(handle: int) -> None:
    """Answer requests until the parent goes. Exits outright, whatever threads a model has left running."""
    try:
        parent = getattr(connection, "PipeConnection", connection.Connection)(handle)
        if sys.platform != "win32":
            # A model's own children must not hold the connection open, or our death would go unseen.
            os.set_inheritable(handle, False)
            os.register_at_fork(after_in_child=parent.close)
        if sys.platform == "linux":
            _die_when_closed(os.dup(0))
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        _serve(parent)
    except SystemExit as error:
        os._exit(error.code if isinstance(error.code, int) else 1)
    except (EOFError, ConnectionError):
        os._exit(0)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def _die_when_closed(pipe: int) -> None:
    """Have the kernel kill this process group with the parent, even amid code that holds the GIL."""
    import fcntl
    import select

    fcntl.fcntl(pipe, fcntl.F_SETOWN, -os.getpid())
    fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)
    if select.select([pipe], [], [], 0)[0]:
        raise EOFError


def _serve(parent: connection.Connection) -> None:
    work: Any = None
    resting = False
    while not resting or parent.poll(IDLE_SECONDS):
        kind, body = parent.recv()
        resting = kind in (Message.REST, Message.UNLOAD)
        if kind in (Message.LOAD, Message.UNLOAD):
            work = None
        try:
            if kind == Message.RUN:
                _run_batch(work, pickle.loads(body), parent)
            elif kind == Message.LOAD:
                parcel, sys.path[:] = body
                importlib.invalidate_caches()
                work = parcel.open()
                if "numba" in sys.modules:
                    _report_compiling(parent)
                parent.send((Message.READY, None))
        except Exception as error:
            parent.send((Message.ERROR, pack_error(error)))


def _run_batch(work: Work, tasks: list[tuple[Any, int]], parent: connection.Connection) -> None:
    closing_time = time.monotonic() + BATCH_SECONDS
    for number, (steps, first) in enumerate(tasks, 1):
        carried = None
        for position in range(first, len(steps)):
            output, carried = work(steps[position], carried)
            try:
                output = cloudpickle.dumps(output)
            except Exception as error:
                output, carried = unsendable(error), None
            if position + 1 == len(steps) and (number == len(tasks) or time.monotonic() > closing_time):
                parent.send((Message.LAST_OUTPUT, output))
                return
            parent.send((Message.OUTPUT, output))


@cache
def _report_compiling(parent: connection.Connection) -> None:
    """A time limit leaves it out. Otherwise a short one would kill every worker before its first fit."""
    from numba.core import event

    class Reporter(event.Listener):
        def on_start(self, _: object) -> None:
            self._report(1)

        def on_end(self, _: object) -> None:
            self._report(-1)

        def _report(self, change: int) -> None:
            if not parent.closed:
                parent.send((Message.COMPILING, change))

    event.register("numba:compiler_lock", Reporter())
