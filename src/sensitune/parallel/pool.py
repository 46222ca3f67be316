"""Runs each worker process in a loky executor of its own, and keeps idle ones warm.

A crash or a kill breaks a whole executor, so with one process in each it costs one step. The loky is
joblib's copy, because importing the separate package after joblib breaks joblib's memory maps.
"""

import math
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from multiprocessing import resource_tracker
from multiprocessing.reduction import ForkingPickler
from multiprocessing.util import Finalize
from pathlib import Path
from typing import Any
from weakref import WeakSet

from joblib.externals import loky

from sensitune.core.errors import SensituneError
from sensitune.core.own_code import edit_times
from sensitune.parallel import worker
from sensitune.parallel.executor import POLL_SECONDS
from sensitune.parallel.payload import SharedPayload
from sensitune.parallel.resources import MAX_CORES_VARIABLE

IDLE_SECONDS = 300
_THREADED_LIBRARIES = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMEXPR", "NUMBA")
_THREAD_LIMITS = [f"{name}_NUM_THREADS" for name in _THREADED_LIBRARIES]
_THREAD_LIMITS += ["VECLIB_MAXIMUM_THREADS", MAX_CORES_VARIABLE]


@dataclass(frozen=True)
class Environment:
    """Holds what a process cannot change once it has started: variables, directory and imported code."""

    variables: dict[str, str]
    directory: Path
    edit_times: dict[str, int]

    @classmethod
    def current(cls, inner_threads: int) -> Environment:
        # Importing scikit-learn sets these two, which must not make an earlier worker stale.
        variables = {"KMP_DUPLICATE_LIB_OK": "True", "KMP_INIT_AT_FORK": "FALSE", **os.environ}
        for name in _THREAD_LIMITS:
            chosen = variables.get(name, "")
            if not (chosen.isdecimal() and 0 < int(chosen) < inner_threads):
                variables[name] = str(inner_threads)
        # pytest rewrites this for each test, which would make every worker stale.
        variables.pop("PYTEST_CURRENT_TEST", None)
        return cls(variables | {"PYTHONUNBUFFERED": "1", "PYTHONSAFEPATH": "1"}, Path.cwd(), edit_times())

    def matches(self, other: Environment) -> bool:
        return self is other or (
            (self.variables, self.directory) == (other.variables, other.directory)
            and all(self.edit_times.get(file, edited) == edited for file, edited in other.edit_times.items())
        )


class WorkerProcess:
    """Calls functions in one worker process."""

    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self.loaded: WeakSet[SharedPayload] = WeakSet()
        self._clock = multiprocessing.RawValue(worker.Clock, math.inf)
        workers_end, self.lifeline = multiprocessing.Pipe(duplex=False)
        _started.add(self)
        self._executor = loky.ProcessPoolExecutor(
            max_workers=1,
            timeout=IDLE_SECONDS,
            initializer=worker.initialise,
            initargs=(workers_end, _Inherited(self._clock)),
            env=environment.variables,
        )
        # Dask's workers are daemons, which may have no children for fear of orphans. Ours leave none.
        multiprocessing.current_process().daemon = False
        if sys.platform == "linux":
            # The process inherits this, so Ctrl-C cannot make it print a traceback as it starts.
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        with workers_end:
            self._submit(int)
        [self.process] = self._executor._processes.values()
        # A forked copy of this process would try to join it at exit.
        multiprocessing.process._children.discard(self.process)  # type: ignore[attr-defined]
        # A child of multiprocessing would wait for it at exit.
        self.close = Finalize(None, self._kill, exitpriority=30)

    def call(self, should_stop: Callable[[], bool], function: Callable[..., Any], *arguments: Any) -> Any:
        """Return the function's result, or raise its error.

        Raise BrokenProcessPool if the process dies, and Overdue if a step overruns. Once `should_stop`
        says so, kill the process and raise CancelledError.
        """
        dead = False
        self._submit(function, *arguments)
        while True:
            with suppress(TimeoutError):
                self._future.exception(POLL_SECONDS)
                break
            if should_stop():
                self.close()
                raise CancelledError
            if time.monotonic() > self._clock.due:
                raise Overdue
            if dead:
                # loky waits for ever if the process died amid an answer, or left a forked child.
                self.lifeline.close()
                self._close_result_pipe()
            dead = not self.process.is_alive()
        return self._future.result()

    def loaded_keys(self) -> list[bytes]:
        return [payload.key for payload in self.loaded]

    def is_ready(self) -> bool:
        """Return True if the process is alive, and not near the idle timeout at which loky replaces it."""
        return time.monotonic() - self._clock.used_at < 0.9 * IDLE_SECONDS and self.process.is_alive()

    def _close_result_pipe(self) -> None:
        """Close our end. That wakes loky's thread, which closes it too, so it must look closed beforehand."""
        writer = self._executor._result_queue._writer
        handle, writer._handle = writer._handle, None
        if handle is not None:
            type(writer)(handle).close()

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._future, self._clock.used_at = self._executor.submit(function, *arguments), time.monotonic()

    def _kill(self) -> None:
        # loky's thread fails if it is shut down with a call that it has not yet taken.
        if not self._future.running():
            loky.wait([self._future], POLL_SECONDS)
        self._executor.shutdown(kill_workers=True)
        self.lifeline.close()


class Overdue(Exception):
    """A step has run past its time limit."""


@dataclass
class _Inherited:
    """Passes shared memory to a new process, which loky's own pickler cannot do."""

    value: Any

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (bytes(ForkingPickler.dumps(self.value)),)


def acquire(environment: Environment, payload: SharedPayload) -> WorkerProcess:
    """Take an idle worker, by preference one that has loaded the payload, or else start one."""
    with _lock:
        _idle.sort(key=lambda idle: payload in idle.loaded)
        while _idle:
            if (process := _idle.pop()).is_ready() and process.environment.matches(environment):
                # The worker still holds modules that this process has since dropped.
                environment.edit_times.update(process.environment.edit_times)
                process.environment = environment
                return process
            process.close()
        try:
            _start_resource_trackers()
            return WorkerProcess(environment)
        except OSError as error:
            raise SensituneError(f"Cannot start a worker process: {error}. Try fewer --jobs.") from error


def release(process: WorkerProcess) -> None:
    with _lock:
        _idle.append(process)


def unload_unused() -> None:
    """Have the idle workers forget the payloads that this process has dropped."""
    with _lock, suppress(loky.BrokenProcessPool):
        for process in filter(WorkerProcess.is_ready, _idle):
            process._submit(worker.keep, process.loaded_keys())


@cache
def _start_resource_trackers() -> None:
    """Start the processes that remove loky's semaphores after Ctrl-C or a kill, and have them do it quietly.

    Like the workers, they must not import a file of the current folder in place of a library.
    """
    settings = {"PYTHONWARNINGS": "ignore", "PYTHONSAFEPATH": "1", "OPENBLAS_NUM_THREADS": "1"}
    before = {name: os.environ[name] for name in settings if name in os.environ}
    os.environ.update(settings)
    try:
        loky.backend.resource_tracker.ensure_running()
        if os.name == "posix":
            resource_tracker.ensure_running()
    finally:
        for name in settings:
            del os.environ[name]
        os.environ.update(before)


def _forget_workers() -> None:
    """Let a forked copy of the parent leave the workers alone, and not keep them alive."""
    global _lock
    _lock = threading.Lock()
    _idle.clear()
    for process in _started:
        process.lifeline.close()


_started: WeakSet[WorkerProcess] = WeakSet()
_idle: list[WorkerProcess] = []
_lock = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_workers)
