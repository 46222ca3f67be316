"""A place for one worker process: what it is running, and whom to blame when it dies or overruns."""

import math
import signal
import time
from collections import deque
from dataclasses import dataclass
from typing import Any

from sensitune.core.errors import SensituneError
from sensitune.parallel import pool
from sensitune.parallel.executor import Finished, Lost
from sensitune.parallel.parcel import Parcel, StepFailed, describe, pack, unpack_error
from sensitune.parallel.resources import kills_for_memory
from sensitune.parallel.worker import BATCH_SECONDS, Message

_KILLED = -9


@dataclass
class Remainder:
    """A task, and how many of its steps have been answered."""

    task: int
    steps: Any
    answered: int = 0
    # The step from which a worker must run it: the first, or the one after a lost one.
    first: int = 0


class Crowded(Exception):
    """A worker was killed for lack of memory while others had some. Its steps are not to blame."""


class Seat:
    def __init__(self, parcel: Parcel, setting: pool.Setting, step_timeout: float | None) -> None:
        self._parcel, self._setting = parcel, setting
        self._step_timeout = step_timeout or math.inf
        self._kills = kills_for_memory()
        self._worker: pool.WorkerProcess | None = None
        self.busy = False
        # Once the seat is no longer busy, this holds what the worker left undone.
        self.batch: deque[Remainder] = deque()
        # How many tasks the next batch should have.
        self.appetite = 1

    @property
    def worker(self) -> pool.WorkerProcess:
        self._worker = self._worker or pool.borrow(self._setting, self._parcel.key)
        return self._worker

    @property
    def is_overdue(self) -> bool:
        return not self._compiling and time.monotonic() > self._due

    def begin(self, batch: deque[Remainder], *, alone: bool) -> None:
        self.batch, self.busy, self._alone = batch, True, alone
        self._compiling, self._due = 0, math.inf
        if self.worker.parcel_key == self._parcel.key:
            self._send_batch()
        else:
            self.worker.send(Message.LOAD, (self._parcel, pool.import_path()))

    def receive(self) -> list[Finished]:
        """Read one message, and give the step that it answers, if any. Its output is still pickled."""
        loaded = self.worker.parcel_key == self._parcel.key
        try:
            kind, body = self.worker.connection.recv()
        except (EOFError, OSError):
            return self._mourn(loaded)
        match kind:
            case Message.READY:
                self.worker.parcel_key = self._parcel.key
                self._send_batch()
            case Message.COMPILING:
                # While any kernel compiles, the clock stands still.
                if self._compiling:
                    self._due += time.monotonic() - self._last_compiling
                self._compiling += body
                self._last_compiling: float = time.monotonic()
            case Message.ERROR if loaded:
                self.busy = False
                raise StepFailed(body)
            case Message.ERROR:
                error = unpack_error(body)
                raise SensituneError(
                    f"A worker process cannot load the model: {describe(error)}. "
                    "Install what the model imports wherever workers run."
                ) from error
            case _:
                return self._answer(body, last=kind == Message.LAST_OUTPUT)
        return []

    def stop_step(self) -> list[Finished]:
        self._dismiss()
        return self._answer(Lost(f"it ran past the time limit of {self._step_timeout:g} s"))

    def leave(self) -> None:
        """Kill the worker if it is busy, and otherwise keep it warm."""
        if self._worker and self.busy:
            self._dismiss()
        elif self._worker:
            pool.give_back(self._worker)
            self._worker = None

    def _send_batch(self) -> None:
        self.worker.send(Message.RUN, pack([(rest.steps, rest.first) for rest in self.batch]))
        self._position, self._taken, self._sent = self.batch[0].first, len(self.batch), time.perf_counter()
        self._due = time.monotonic() + self._step_timeout

    def _answer(self, output: Any, *, last: bool = False) -> list[Finished]:
        rest, step = self.batch[0], self._position
        self._position, self._due = step + 1, time.monotonic() + self._step_timeout
        # A task that is redone repeats the steps that were answered before.
        found = [Finished(rest.task, step, output)] if step == rest.answered else []
        rest.answered += len(found)
        if isinstance(output, Lost):
            rest.first = step + 1
        if self._position == len(rest.steps):
            self.batch.popleft()
            self._position = self.batch[0].first if self.batch else 0
        if last:
            # Quick tasks travel together, so that no worker waits on the pipe between them.
            seconds_each = (time.perf_counter() - self._sent) / (self._taken - len(self.batch))
            self.busy = False
            self.appetite = max(1, min(4 * self.appetite, int(BATCH_SECONDS / 2 / seconds_each)))
        return found

    def _mourn(self, loaded: bool) -> list[Finished]:
        code, before = self._dismiss(), self._kills
        self._kills = kills_for_memory()
        starved = code == _KILLED and self._kills > before
        if starved and not self._alone:
            raise Crowded
        if starved:
            ending = "was killed for lack of memory"
        elif code < 0:
            ending = f"was ended by signal {-code} ({signal.strsignal(-code)})"
        else:
            ending = f"exited with code {code}"
        if not loaded:
            raise SensituneError(
                f"A worker process {ending} while it loaded the model and the data. Try fewer --jobs."
            )
        return self._answer(Lost(f"its process {ending}"))

    def _dismiss(self) -> int:
        worker, self._worker, self.busy = self.worker, None, False
        return worker.close()
