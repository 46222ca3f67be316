"""The executor that runs steps in worker processes on this machine.

Workers answer fit by fit, which is slower than by the batch, so that a crash loses only one fit.
"""

import math
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from typing import Any

from joblib.externals.loky import BrokenProcessPool

from sensitune.core.errors import SensituneError
from sensitune.parallel import pool, worker
from sensitune.parallel.executor import Chains, Executor, Finished, Lost, Work
from sensitune.parallel.payload import SharedPayload, WorkCache, dumps, to_frames, unpickle_output
from sensitune.parallel.resources import oom_kill_count
from sensitune.parallel.threads import iterate_on_threads


class ProcessExecutor(Executor):
    """Runs code that holds the GIL, may crash, or may have to be stopped. A thread drives each process."""

    def __init__(self, workers: int, step_timeout: float | None, inner_threads: int) -> None:
        super().__init__(workers)
        self._step_timeout, self._inner_threads = step_timeout, inner_threads
        self._payloads = WorkCache()

    def __exit__(self, *error: object) -> None:
        super().__exit__(*error)
        self._payloads.clear()
        pool.unload_unused()

    def _run(self, work: Work, chains: Chains, deadline: float) -> Generator[Finished]:
        def pack() -> tuple[SharedPayload, pool.Environment]:
            return SharedPayload(to_frames(work)), pool.Environment.current(self._inner_threads)

        payload, environment = self._payloads.get_or_pack(work, pack)
        backlog = deque(task for task, steps in enumerate(chains) if len(steps))
        count, stopped = min(self.workers, len(backlog)), threading.Event()
        seats = Seats(count)

        def drive() -> Generator[Finished]:
            slot = WorkerSlot(payload, environment, self._step_timeout, stopped.is_set, seats)
            with closing(slot):
                while (task := _pop(backlog)) is not None:
                    for finished in slot.run(task, dumps(chains[task]), len(chains[task])):
                        yield unpickle_output(finished)

        try:
            yield from iterate_on_threads([drive() for _ in range(count)], deadline)
        finally:
            stopped.set()
        if seats.count < count:
            self.workers = seats.count


class Seats:
    """Counts the slots that memory has room for. All are taken at the start."""

    def __init__(self, count: int) -> None:
        self.count, self.free, self._lock = count, threading.Semaphore(0), threading.Lock()

    def remove_mine(self) -> None:
        """Remove the caller's seat, unless it is the last, and wait for another slot to leave its own."""
        with self._lock:
            if self.count == 1:
                return
            self.count -= 1
        self.free.acquire()


class WorkerSlot:
    """Runs chains in one worker process, and replaces the process when a step crashes it or overruns."""

    def __init__(
        self,
        payload: SharedPayload,
        environment: pool.Environment,
        timeout: float | None,
        should_stop: Callable[[], bool],
        seats: Seats,
    ) -> None:
        self._payload, self._environment, self._timeout = payload, environment, timeout or math.inf
        self._should_stop, self._seats = should_stop, seats
        self._worker: pool.WorkerProcess | None = None
        self._oom_kills = oom_kill_count()

    def run(self, task: int, chain: bytes, length: int) -> Generator[Finished]:
        """Yield each step of a pickled chain, with its output still pickled."""
        start = position = reported = 0
        while position < length and not self._should_stop():
            if self._worker and not self._worker.is_ready():
                self._worker.close()
                self._worker = None
            if self._worker is None:
                # What was carried has gone with the process, so the steps that led to it are redone.
                self._worker, position = pool.acquire(self._environment, self._payload), start
            output = self._run_step(self._worker, chain if position == start else None, position)
            if output is None:
                self._seats.remove_mine()
                continue
            if position == reported:
                reported += 1
                yield Finished(task, position, output)
            position += 1
            if isinstance(output, Lost):
                start = position

    def close(self) -> None:
        if self._worker:
            pool.release(self._worker)
        self._seats.free.release()

    def _run_step(self, process: pool.WorkerProcess, new_chain: bytes | None, position: int) -> Any:
        """Return the step's output, or None if it was killed for lack of memory while others held some."""
        payload, alone = self._payload, self._seats.count == 1
        try:
            if payload not in process.loaded:
                import_path = list(map(str, sys.path))
                process.call(self._should_stop, worker.load, payload, import_path, process.loaded_keys())
                process.loaded.add(payload)
            return process.call(
                self._should_stop, worker.run_step, payload.key, new_chain, position, self._timeout
            )
        except (BrokenProcessPool, pool.Overdue) as error:
            process.close()
            self._worker = None
            if isinstance(error, pool.Overdue):
                return Lost(f"it ran past the time limit of {self._timeout:g} s")
        code, earlier_kills, self._oom_kills = process.process.exitcode, self._oom_kills, oom_kill_count()
        if self._oom_kills > earlier_kills and code == -signal.SIGKILL:
            if not alone:
                return None
            ending = "was killed for lack of memory"
        elif code and code < 0:
            ending = f"was ended by signal {-code} ({signal.strsignal(-code)})"
        else:
            ending = f"exited with code {code}"
        if payload not in process.loaded:
            raise SensituneError(
                f"A worker process {ending} while it loaded the model and the data. Try fewer --jobs."
            )
        return Lost(f"its process {ending}")


def _pop(backlog: deque[int]) -> int | None:
    with suppress(IndexError):
        return backlog.popleft()
    return None
