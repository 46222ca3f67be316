"""Worker processes as their parent sees them: started, kept warm between uses, and killed.

The pools of concurrent.futures and loky cannot stop one step, and a worker's death fails all that they hold.
multiprocessing imports the user's script again, and gives no children to Dask's workers, which are daemons.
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

from sensitune.core.errors import SensituneError
from sensitune.core.own_code import edit_times
from sensitune.parallel.resources import CORE_CEILING
from sensitune.parallel.worker import IDLE_SECONDS, Message

_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    CORE_CEILING,
)
_PROGRAM = (
    "import json, sys; sys.path[:] = json.loads(sys.argv.pop());"
    "from sensitune.parallel.worker import main; main(int(sys.argv.pop()))"
)
_STDERR = 2


@dataclass(frozen=True)
class Setting:
    """What a process takes on for good when it starts."""

    environment: dict[str, str]
    directory: Path
    edit_times: dict[str, int]

    @classmethod
    def current(cls, inner_threads: int) -> "Setting":
        environment = dict(os.environ)
        for name in _THREAD_LIMITS:
            chosen = environment.get(name, "")
            if not (chosen.isdecimal() and 0 < int(chosen) < inner_threads):
                environment[name] = str(inner_threads)
        # pytest rewrites this for each test, which would make every worker stale.
        environment.pop("PYTEST_CURRENT_TEST", None)
        return cls(environment, Path.cwd(), edit_times())

    def can_serve(self, wanted: "Setting") -> bool:
        return (self.environment, self.directory) == (wanted.environment, wanted.directory) and all(
            self.edit_times.get(file, edited) == edited for file, edited in wanted.edit_times.items()
        )


class WorkerProcess:
    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        self.parcel_key: str | None = None
        self.idle_since = 0.0
        self.connection, far_end = Pipe()
        handle = far_end.fileno()
        if sys.platform == "win32":
            os.set_handle_inheritable(handle, True)
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-c", _PROGRAM, str(handle), json.dumps(import_path())],
                # Nothing is written to it: it tells the worker when this process has gone.
                stdin=subprocess.PIPE,
                stdout=_STDERR,
                env=setting.environment,
                close_fds=sys.platform != "win32",
                pass_fds=[] if sys.platform == "win32" else [handle],
                # Ctrl-C then reaches the parent alone, and a kill reaches the model's own children.
                start_new_session=True,
            )
        except OSError as error:
            raise SensituneError(f"Cannot start a worker process: {error}. Try fewer --jobs.") from error
        finally:
            far_end.close()
        _started.add(self)

    def send(self, kind: Message, body: Any = None) -> None:
        """If the process is dead, reading from the connection tells."""
        with suppress(OSError):
            self.connection.send((kind, body))

    def can_serve(self, wanted: Setting) -> bool:
        """One that is about to retire cannot."""
        rested = time.monotonic() - self.idle_since
        return rested < 0.9 * IDLE_SECONDS and self._process.poll() is None and self.setting.can_serve(wanted)

    def kill(self) -> None:
        with suppress(OSError):
            if self._process.returncode is None and hasattr(os, "killpg"):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.kill()

    def close(self) -> int:
        """End the process. Gives its exit code, or minus the signal that ended it."""
        self.kill()
        self._process.communicate()
        self.connection.close()
        _started.discard(self)
        return self._process.returncode


def borrow(setting: Setting, parcel_key: str) -> WorkerProcess:
    while True:
        with _lock:
            if not _idle:
                break
            worker = max(_idle, key=lambda idle: (idle.parcel_key == parcel_key, idle.idle_since))
            _idle.remove(worker)
        if worker.can_serve(setting):
            worker.setting = setting
            return worker
        worker.close()
    return WorkerProcess(setting)


def give_back(worker: WorkerProcess) -> None:
    worker.idle_since = time.monotonic()
    worker.send(Message.REST)
    with _lock:
        _idle.append(worker)


def unload(parcel_key: str) -> None:
    """Free the memory that idle workers hold for this work."""
    with _lock:
        for worker in _idle:
            if worker.parcel_key == parcel_key:
                worker.parcel_key = None
                worker.send(Message.UNLOAD)


@atexit.register
def kill_workers() -> None:
    for worker in list(_started):
        worker.kill()
    while _idle:
        _idle.pop().close()


def import_path() -> list[str]:
    return [str(entry) for entry in sys.path]


def _disown_workers() -> None:
    """A forked copy of the parent lets go of their pipes, and leaves the processes alone."""
    global _lock
    _lock = threading.Lock()
    _idle.clear()
    while _started:
        worker = _started.pop()
        worker._process.returncode = 0
        worker.close()


_started: set[WorkerProcess] = set()
_idle: list[WorkerProcess] = []
_lock = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_workers)
