"""Starts worker processes, keeps them warm between uses, and kills them.

They are plain subprocesses. multiprocessing would import the user's script again, and gives no children to
Dask's workers. loky's executors take five times as long per step, and report leaked semaphores after Ctrl-C;
its processes start 30 to 60 ms later; and importing it beside joblib breaks joblib's memory maps.
"""

import atexit
import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import Pipe
from pathlib import Path
from typing import Any
from weakref import WeakSet

from sensitune.core.errors import SensituneError
from sensitune.core.own_code import edit_times
from sensitune.parallel.payload import SharedPayload
from sensitune.parallel.resources import MAX_CORES_VARIABLE
from sensitune.parallel.worker import IDLE_SECONDS

_PROGRAM = (
    "import json, sys; sys.path[:] = json.loads(sys.argv.pop());"
    "from sensitune.parallel.worker import main; main(int(sys.argv.pop()))"
)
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
    def current(cls, inner_threads: int) -> "Environment":
        # Importing scikit-learn sets these two, which must not make an earlier worker stale.
        variables = {"KMP_DUPLICATE_LIB_OK": "True", "KMP_INIT_AT_FORK": "FALSE", **os.environ}
        for name in _THREAD_LIMITS:
            chosen = variables.get(name, "")
            if not (chosen.isdecimal() and 0 < int(chosen) < inner_threads):
                variables[name] = str(inner_threads)
        # pytest rewrites this for each test, which would make every worker stale.
        variables.pop("PYTEST_CURRENT_TEST", None)
        return cls(variables, Path.cwd(), edit_times())

    def matches(self, other: "Environment") -> bool:
        return self is other or (
            (self.variables, self.directory) == (other.variables, other.directory)
            and all(self.edit_times.get(file, edited) == edited for file, edited in other.edit_times.items())
        )


class WorkerProcess:
    """Owns one worker process and the connection to it."""

    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self.loaded: WeakSet[SharedPayload] = WeakSet()
        self.idle_since = time.monotonic()
        self.connection, child_connection = Pipe()
        handle = child_connection.fileno()
        if sys.platform == "win32":
            os.set_handle_inheritable(handle, True)
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-c", _PROGRAM, str(handle), json.dumps(sys.path, default=str)],
                # Nothing is written to it: its closing tells the worker that this process has gone.
                stdin=subprocess.PIPE,
                stdout=2,
                env=environment.variables,
                close_fds=sys.platform != "win32",
                pass_fds=[] if sys.platform == "win32" else [handle],
                # Ctrl-C then reaches the parent alone, and a kill reaches the model's own children.
                start_new_session=True,
            )
        except OSError as error:
            raise SensituneError(f"Cannot start a worker process: {error}. Try fewer --jobs.") from error
        finally:
            child_connection.close()
        _started.add(self)

    def send(self, kind: str, body: Any) -> None:
        """Send a request. If the process is dead, the next read from the connection says so."""
        with suppress(OSError):
            self.connection.send((kind, body))

    def unload_unused(self) -> None:
        """Have the worker forget the payloads that this process has dropped."""
        self.send("keep", [payload.key for payload in self.loaded])

    def is_reusable(self, environment: Environment) -> bool:
        """Return True if the worker is alive, compatible and not near its idle timeout."""
        fresh = time.monotonic() - self.idle_since < 0.9 * IDLE_SECONDS
        return fresh and self._process.poll() is None and self.environment.matches(environment)

    def kill(self) -> None:
        with suppress(OSError):
            if self._process.returncode is None and hasattr(os, "killpg"):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.kill()

    def close(self) -> int:
        """End the process, and return its exit code, or minus the signal that ended it."""
        self.kill()
        self._process.communicate()
        self.connection.close()
        _started.discard(self)
        return self._process.returncode


def start_worker(*modules: str) -> None:
    """Start a worker, if there is none, that imports these modules while the caller goes on preparing."""
    if not _started:
        process = WorkerProcess(Environment.current(inner_threads=1))
        process.send("import", modules)
        release(process)


def acquire(environment: Environment, payload: SharedPayload) -> WorkerProcess:
    """Take an idle worker, by preference one that has loaded the payload, or else start one."""
    with _lock:
        _idle.sort(key=lambda idle: payload in idle.loaded)
        while _idle:
            if (process := _idle.pop()).is_reusable(environment):
                # The worker still holds modules that this process has since dropped.
                environment.edit_times.update(process.environment.edit_times)
                process.environment = environment
                return process
            process.close()
    return WorkerProcess(environment)


def release(process: WorkerProcess) -> None:
    process.idle_since = time.monotonic()
    with _lock:
        _idle.append(process)


def unload_unused() -> None:
    with _lock:
        for process in _idle:
            process.unload_unused()


@atexit.register
def kill_workers() -> None:
    for process in list(_started):
        process.kill()
    while _idle:
        _idle.pop().close()


def _forget_workers() -> None:
    """Let a forked copy of the parent drop the workers' pipes, and leave the processes alone."""
    global _lock
    _lock = threading.Lock()
    _idle.clear()
    for process in list(_started):
        process._process.returncode = 0
        process.close()


_started: set[WorkerProcess] = set()
_idle: list[WorkerProcess] = []
_lock = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_workers)
