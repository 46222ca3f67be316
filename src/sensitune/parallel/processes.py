"""The executor that runs steps in worker processes on this machine."""

import math
import signal
import sys
import time
from collections import deque
from collections.abc import Callable, Generator
from dataclasses import dataclass
from multiprocessing.connection import wait
from typing import Any

from sensitune.core.errors import SensituneError
from sensitune.parallel import pool
from sensitune.parallel.executor import POLL_SECONDS, Chains, Executor, Finished, Lost, Work
from sensitune.parallel.payload import SharedPayload, WorkCache, dumps, to_frames, unpickle_outputs
from sensitune.parallel.resources import oom_kill_count
from sensitune.parallel.worker import BATCH_SECONDS


class ProcessExecutor(Executor):
    """Runs code that holds the GIL, may crash, or may have to be stopped."""

    def __init__(self, workers: int, step_timeout: float | None, inner_threads: int) -> None:
        super().__init__(workers)
        self._step_timeout, self._inner_threads = step_timeout, inner_threads
        self._payloads = WorkCache()

    def __exit__(self, *error: object) -> None:
        super().__exit__(*error)
        self._payloads.clear()
        pool.unload_unused()

    def _run(self, work: Work, chains: Chains, deadline: float) -> Generator[Finished]:
        def pack() -> SharedPayload:
            self._environment = pool.Environment.current(self._inner_threads)
            return SharedPayload(to_frames(work))

        payload = self._payloads.get_or_pack(work, pack)
        slots = [WorkerSlot(payload, self._environment, self._step_timeout) for _ in chains[: self.workers]]
        backlog = deque(PendingChain(task, steps) for task, steps in enumerate(chains) if len(steps))
        wanted = len(slots)
        yield from unpickle_outputs(run_chains(slots, backlog, lambda: time.monotonic() >= deadline))
        if len(slots) < wanted:
            self.workers = len(slots)


@dataclass
class PendingChain:
    """Tracks how many steps of a chain have been reported."""

    task: int
    steps: Any
    reported: int = 0
    # The step from which a worker must run it: the first, or the one after a lost one.
    start: int = 0

    def report(self, step: int, output: Any) -> list[Finished]:
        """Return the step as finished, unless the chain is being redone and has reported it before."""
        if step != self.reported:
            return []
        self.reported += 1
        return [Finished(self.task, step, output)]


class WorkerOutOfMemory(Exception):
    """A worker was killed for lack of memory while others held some, so its step is not to blame."""


class WorkerSlot:
    """Tracks one worker's batch of chains, its timeout and its crashes."""

    def __init__(self, payload: SharedPayload, environment: pool.Environment, timeout: float | None) -> None:
        self._payload, self._environment, self._timeout = payload, environment, timeout or math.inf
        self._oom_kills = oom_kill_count()
        self.busy = False
        # Once the slot is no longer busy, this holds what the worker left undone.
        self.batch: deque[PendingChain] = deque()
        self.batch_size = 1

    def start(self, batch: deque[PendingChain], *, alone: bool) -> None:
        self.process = pool.acquire(self._environment, self._payload)
        self.batch, self.busy, self._alone = batch, True, alone
        self._compiling, self._due = 0, math.inf
        if self._payload in self.process.loaded:
            self._send_batch()
        else:
            self.process.unload_unused()
            self.process.send("load", (self._payload, list(map(str, sys.path))))

    def is_overdue(self) -> bool:
        return not self._compiling and time.monotonic() > self._due

    def receive(self) -> list[Finished]:
        """Read one reply, and return the step that it finishes, if any. Its output is still pickled."""
        try:
            kind, body = self.process.connection.recv()
        except (EOFError, OSError):
            return self._on_worker_exit()
        if kind == "loaded":
            self.process.loaded.add(self._payload)
            self._send_batch()
        elif kind == "compiling":
            # While any kernel compiles, the clock stands still.
            if self._compiling:
                self._due += time.monotonic() - self._paused_at
            self._compiling += body
            self._paused_at: float = time.monotonic()
        elif kind == "error":
            self._release()
            raise body
        else:
            return self._finish_step(body, last=kind == "last output")
        return []

    def time_out(self) -> list[Finished]:
        self.kill()
        return self._finish_step(Lost(f"it ran past the time limit of {self._timeout:g} s"))

    def kill(self) -> int:
        self.busy = False
        return self.process.close()

    def _release(self) -> None:
        self.busy = False
        pool.release(self.process)

    def _send_batch(self) -> None:
        self.process.send("run", (self._payload.key, dumps([(c.steps, c.start) for c in self.batch])))
        self._step, self._sent, self._sent_at = self.batch[0].start, len(self.batch), time.perf_counter()
        self._due = time.monotonic() + self._timeout

    def _finish_step(self, output: Any, *, last: bool = False) -> list[Finished]:
        chain = self.batch[0]
        finished = chain.report(self._step, output)
        self._step, self._due = self._step + 1, time.monotonic() + self._timeout
        if isinstance(output, Lost):
            chain.start = self._step
        if self._step == len(chain.steps):
            self.batch.popleft()
            self._step = self.batch[0].start if self.batch else 0
        if last:
            self._release()
            # Quick chains travel together, so that no worker waits on the pipe between them.
            seconds_each = (time.perf_counter() - self._sent_at) / (self._sent - len(self.batch))
            self.batch_size = max(1, min(4 * self.batch_size, int(BATCH_SECONDS / 2 / seconds_each)))
        return finished

    def _on_worker_exit(self) -> list[Finished]:
        code, earlier_kills, self._oom_kills = self.kill(), self._oom_kills, oom_kill_count()
        if self._oom_kills > earlier_kills and code == -signal.SIGKILL:
            if not self._alone:
                raise WorkerOutOfMemory
            ending = "was killed for lack of memory"
        elif code < 0:
            ending = f"was ended by signal {-code} ({signal.strsignal(-code)})"
        else:
            ending = f"exited with code {code}"
        if self._payload not in self.process.loaded:
            raise SensituneError(
                f"A worker process {ending} while it loaded the model and the data. Try fewer --jobs."
            )
        return self._finish_step(Lost(f"its process {ending}"))


def run_chains(
    slots: list[WorkerSlot], backlog: deque[PendingChain], should_stop: Callable[[], bool]
) -> Generator[Finished]:
    """Run the backlog, and yield steps with pickled outputs. Remove slots that memory has no room for."""
    finished: list[Finished] = []
    try:
        while True:
            stopping = should_stop()
            # Before the outputs are handed over, so that no worker waits while they are stored.
            for slot in slots:
                if backlog and not (slot.busy or stopping):
                    # Batches shrink towards the end, so that the workers finish together.
                    count = max(1, min(slot.batch_size, len(backlog) // (2 * len(slots))))
                    slot.start(deque(backlog.popleft() for _ in range(count)), alone=len(slots) == 1)
            yield from finished
            finished, busy = [], [slot for slot in slots if slot.busy]
            # Judged first: an output that has arrived by the time we look is never too late.
            overdue = [slot for slot in busy if slot.is_overdue()]
            timeout = 0 if stopping or overdue or not busy else POLL_SECONDS
            ready = wait([slot.process.connection for slot in busy], timeout)
            if not busy or (stopping and not ready):
                return
            for slot in busy:
                try:
                    if slot.process.connection in ready:
                        finished += slot.receive()
                    elif slot in overdue:
                        finished += slot.time_out()
                except WorkerOutOfMemory:
                    if len(slots) > 1:
                        slots.remove(slot)
                if not slot.busy:
                    backlog.extendleft(reversed(slot.batch))
    finally:
        for slot in slots:
            if slot.busy:
                slot.kill()
