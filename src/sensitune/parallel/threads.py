"""Executors that run steps in this process."""

import math
import threading
import time
from collections import deque
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any

from threadpoolctl import threadpool_limits

from sensitune.parallel.base import BaseExecutor
from sensitune.parallel.executor import Finished, Task, Work
from sensitune.parallel.relay import is_past, relay


class SerialExecutor(BaseExecutor):
    """Runs each step on the caller's thread, when its output is asked for."""

    def _run(self, work: Work, tasks: Sequence[Task], deadline: float | None) -> Generator[Finished]:
        for finished in _Turns(work, tasks, shared_end=0).lane():
            yield finished
            if is_past(deadline):
                return


class ThreadExecutor(BaseExecutor):
    """For work that releases the GIL. A step that is abandoned runs to its end in the background."""

    def _run(self, work: Work, tasks: Sequence[Task], deadline: float | None) -> Generator[Finished]:
        # Under a deadline, whole tasks are worth more than an even end.
        turns = _Turns(work, tasks, shared_end=2 * self.workers - 1 if deadline is None else 0)
        # As in worker processes: the number of BLAS threads changes the last digits of sums.
        with threadpool_limits(1):
            yield from relay([lambda stop: turns.lane()] * min(self.workers, len(tasks)), deadline)


@dataclass(eq=False)
class _Underway:
    task: int
    position: int = 0
    carried: Any = None
    seconds_left: float = math.inf


class _Turns:
    """Tasks run in order, until the steps left would make `shared_end` tasks. That end is shared step
    by step, so that five equal tasks on two threads take as long as two and a half, not three."""

    def __init__(self, work: Work, tasks: Sequence[Task], shared_end: int) -> None:
        self._work, self._tasks = work, tasks
        self._steps_left = sum(map(len, tasks))
        self._shared_steps = shared_end * max(map(len, tasks))
        self._waiting = deque(_Underway(task) for task, steps in enumerate(tasks) if len(steps))
        self._lock = threading.Lock()

    def lane(self) -> Generator[Finished]:
        turn = None
        while turn := self._exchange(turn):
            steps, started = self._tasks[turn.task], time.perf_counter()
            output, turn.carried = self._work(steps[turn.position], turn.carried)
            turn.position += 1
            turn.seconds_left = (time.perf_counter() - started) * (len(steps) - turn.position)
            yield Finished(turn.task, turn.position - 1, output)

    def _exchange(self, held: _Underway | None) -> _Underway | None:
        with self._lock:
            if held and held.position < len(self._tasks[held.task]):
                self._waiting.appendleft(held)
            if not self._waiting:
                return None
            turn = self._waiting[0]
            if self._steps_left <= self._shared_steps:
                turn = max(self._waiting, key=lambda each: each.seconds_left)
            self._steps_left -= 1
            self._waiting.remove(turn)
            return turn
