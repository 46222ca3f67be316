"""The functions that run in a worker process, and what they keep between calls."""

import ctypes
import importlib
import math
import os
import pickle
import signal
import sys
import threading
import time
from functools import cache
from multiprocessing import util
from types import SimpleNamespace
from typing import Any

import cloudpickle
from joblib.externals.loky import process_executor

from sensitune.core.errors import SensituneError
from sensitune.parallel.executor import Lost, Work
from sensitune.parallel.payload import SharedPayload, describe, unsendable

_works: dict[bytes, Work] = {}
_state = SimpleNamespace(steps=None, carried=None, clock=None)


class Clock(ctypes.Structure):
    """Tells the parent, through shared memory, when the running step must end and when the last one did."""

    _fields_ = (("due", ctypes.c_double), ("used_at", ctypes.c_double))


def initialise(lifeline: Any, clock: Clock) -> None:
    """Prepare a new process, and tie its life to its parent's."""
    _state.clock = clock
    # loky would take data and carried values of over 300 MB for a leak, and restart the process without them.
    process_executor._MEMORY_LEAK_CHECK_DELAY = math.inf
    # Exit outright, whatever threads a model has left running. Python would wait for them first.
    util.Finalize(None, os._exit, (0,), exitpriority=0)
    threading._register_atexit(util._exit_function)  # type: ignore[attr-defined]
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    if sys.platform == "linux":
        import fcntl

        # loky's workers outlive a killed parent. This has the kernel kill the process and its children
        # when the parent's end of the lifeline closes, even amid code that holds the GIL.
        os.setsid()
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
        if lifeline.poll():
            os._exit(1)


def keep(keys: list[bytes]) -> None:
    """Forget all other works."""
    for key in _works.keys() - keys:
        del _works[key]


def load(payload: SharedPayload, import_path: list[str], keys: list[bytes]) -> None:
    """Unpickle a work, and keep it beside those with these keys."""
    keep(keys)
    sys.path[:] = import_path
    importlib.invalidate_caches()
    try:
        _works[payload.key] = payload.load()
    except Exception as error:
        raise SensituneError(
            f"A worker process cannot load the model: {describe(error)}. "
            "Install what the model imports wherever workers run."
        ) from error
    if "numba" in sys.modules:
        _stop_clock_while_compiling()


def run_step(key: bytes, new_chain: bytes | None, position: int, timeout: float) -> bytes | Lost:
    """Run a step of the current chain, or of a new one, and return its pickled output."""
    _state.clock.due = time.monotonic() + timeout
    try:
        if new_chain:
            _state.steps, _state.carried = pickle.loads(new_chain), None
        output, _state.carried = _works[key](_state.steps[position], _state.carried)
    except SystemExit as error:
        os._exit(error.code if isinstance(error.code, int) else 1)
    except Exception as error:
        try:
            pickle.loads(cloudpickle.dumps(error))
        except Exception:  # loky would report a crash, without the error's message.
            raise RuntimeError(describe(error)) from error
        raise
    finally:
        _state.clock.due, _state.clock.used_at = math.inf, time.monotonic()
    if position + 1 == len(_state.steps):
        _state.steps = _state.carried = None
    try:
        return cloudpickle.dumps(output)
    except Exception as error:
        return unsendable(error)


@cache
def _stop_clock_while_compiling() -> None:
    """Leave out numba's compiling, or a short timeout would kill each worker before its first fit."""
    from numba.core import event

    seconds_left: list[float] = []

    class Listener(event.Listener):
        def on_start(self, _: object) -> None:
            seconds_left.append(_state.clock.due - time.monotonic())
            _state.clock.due = math.inf

        def on_end(self, _: object) -> None:
            _state.clock.due = time.monotonic() + seconds_left.pop()

    event.register("numba:compiler_lock", Listener())
