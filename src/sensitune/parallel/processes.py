"""The executor that runs steps in worker processes on this machine."""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from functools import partial
from multiprocessing.connection import wait

from sensitune.parallel import pool
from sensitune.parallel.base import BaseExecutor
from sensitune.parallel.executor import Finished, Task, Work
from sensitune.parallel.parcel import Parcel, to_frames, unpacked
from sensitune.parallel.relay import POLL_SECONDS, is_past
from sensitune.parallel.seat import Crowded, Remainder, Seat


class ProcessExecutor(BaseExecutor):
    """For code that holds the GIL, may crash, or may have to be stopped."""

    def __init__(self, workers: int, step_timeout: float | None, inner_threads: int) -> None:
        super().__init__(workers)
        self._step_timeout = step_timeout
        self._inner_threads = inner_threads
        self._packed: tuple[Work, Parcel] | None = None

    def __exit__(self, *error: object) -> None:
        super().__exit__(*error)
        if self._packed:
            pool.unload(self._packed[1].key)
            self._packed = None

    def _run(self, work: Work, tasks: Sequence[Task], deadline: float | None) -> Generator[Finished]:
        if self._packed is None or self._packed[0] != work:
            self._packed = work, Parcel(to_frames(work))
        setting = pool.Setting.current(self._inner_threads)
        seats = [Seat(self._packed[1], setting, self._step_timeout) for _ in tasks[: self.workers]]
        backlog = deque(Remainder(task, steps) for task, steps in enumerate(tasks) if len(steps))
        wanted = len(seats)
        yield from unpacked(run_on(seats, backlog, partial(is_past, deadline)))
        if len(seats) < wanted:
            self.workers = len(seats)


def run_on(seats: list[Seat], backlog: deque[Remainder], is_over: Callable[[], bool]) -> Generator[Finished]:
    """Yields pickled outputs. Seats that memory has no room for are taken out of the list."""
    found: list[Finished] = []
    try:
        while True:
            # Before the outputs are handed over, so that no worker waits while they are stored.
            if not (over := is_over()):
                _hand_out(seats, backlog)
            yield from found
            found = []
            busy = [seat for seat in seats if seat.busy]
            # Judged first: an output that has arrived by the time we look is never too late.
            overdue = [seat for seat in busy if seat.is_overdue]
            patience = 0 if over or overdue else POLL_SECONDS
            ready = wait([seat.worker.connection for seat in busy], patience) if busy else []
            if not busy or (over and not ready):
                return
            for seat in busy:
                try:
                    if seat.worker.connection in ready:
                        found += seat.receive()
                    elif seat in overdue:
                        found += seat.stop_step()
                except Crowded:
                    if len(seats) > 1:
                        seats.remove(seat)
                if not seat.busy:
                    backlog.extendleft(reversed(seat.batch))
    finally:
        for seat in seats:
            seat.leave()


def _hand_out(seats: list[Seat], backlog: deque[Remainder]) -> None:
    for seat in seats:
        if backlog and not seat.busy:
            # Batches shrink towards the end, so that the workers finish together.
            count = max(1, min(seat.appetite, len(backlog) // (2 * len(seats))))
            seat.begin(deque(backlog.popleft() for _ in range(count)), alone=len(seats) == 1)
