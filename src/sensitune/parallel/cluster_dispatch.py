"""Feeds tasks to a Dask cluster, collects their outputs, and makes up for lost workers."""

import pickle
import queue
import threading
import time
import uuid
from collections import Counter, deque
from collections.abc import Generator, Iterator
from concurrent.futures import CancelledError
from contextlib import suppress

from distributed import Client, Future, KilledWorker, Queue

from sensitune.core.errors import SensituneError
from sensitune.parallel.cluster_link import count_threads, scheduler_gone
from sensitune.parallel.cluster_task import Abandoned, Shipment, TaskResult, run_task
from sensitune.parallel.executor import Finished, Lost
from sensitune.parallel.parcel import StepFailed, describe
from sensitune.parallel.seat import Remainder

# Dask gives a task to a worker at once, where it may wait behind a long one while others idle. So only
# quick tasks are submitted ahead, and only enough of them to cover the trip to the scheduler and back.
_TRIP_SECONDS = 0.05
_MOST_AHEAD_PER_THREAD = 16
_CHECK_SECONDS = 0.5
_ATTEMPTS = 10


class ScatteredWork:
    """Sent to the workers once, and again only if all that held it have died."""

    def __init__(self, client: Client, shipment: Shipment) -> None:
        self._client = client
        self._shipment = shipment
        self._future: Future | None = None

    def future(self, stop: threading.Event) -> Future:
        for _ in range(_ATTEMPTS):
            if self._future is not None and self._future.status == "finished":
                return self._future
            count_threads(self._client, stop)
            # A worker may die during the transfer.
            with suppress(OSError):
                [self._future] = self._client.scatter([self._shipment], broadcast=True, hash=False)
        raise SensituneError("The data could not be sent to the Dask workers. Look at their logs and memory.")


class Dispatch:
    """One run's tasks. `lane` yields every step once, in its task's order, with a pickled output."""

    def __init__(self, client: Client, data: ScatteredWork, tasks: list[Remainder]) -> None:
        self._client = client
        self._data = data
        self._name = f"sensitune-{uuid.uuid4().hex}"
        self._tasks = {rest.task: rest for rest in tasks}
        self._waiting = deque(tasks)
        self._out: dict[Future, Remainder] = {}
        self._ended: queue.SimpleQueue[Future] = queue.SimpleQueue()
        self._attempts: Counter[int] = Counter()
        self._suspects: set[int] = set()
        self._ahead_per_thread = 0

    def lane(self, stop: threading.Event) -> Generator[Finished]:
        threads, next_check = count_threads(self._client, stop), time.monotonic() + _CHECK_SECONDS
        self._sent_ahead = Queue(self._name, client=self._client)
        try:
            while (self._waiting or self._out) and not stop.is_set():
                if time.monotonic() >= next_check:
                    threads = count_threads(self._client, stop)
                    yield from self._read_queue()
                    next_check = time.monotonic() + _CHECK_SECONDS
                while self._waiting and len(self._out) < threads * (1 + self._ahead_per_thread):
                    self._submit(self._waiting.popleft(), self._data.future(stop))
                if ended := self._wait():
                    yield from self._collect(ended)
        except OSError as error:
            raise scheduler_gone() from error
        finally:
            # Dask cancels a task that no future refers to.
            for future in self._out:
                future.release()
            self._sent_ahead.close()

    def _submit(self, rest: Remainder, shipment: Future) -> None:
        self._attempts[rest.task] += 1
        if self._attempts[rest.task] > _ATTEMPTS:
            raise SensituneError("The Dask cluster keeps losing its workers. Look at their logs and memory.")
        key = (self._name, rest.task, self._attempts[rest.task])
        task = (rest.task, [bytearray(frame) for frame in rest.steps.frames], len(rest.steps))
        future = self._client.submit(run_task, shipment, *task, self._name, key=key, priority=-rest.task)
        self._out[future] = rest
        future.add_done_callback(self._ended.put)

    def _wait(self) -> list[Future]:
        ended = []
        with suppress(queue.Empty):
            ended.append(self._ended.get(timeout=_CHECK_SECONDS))
            while True:
                ended.append(self._ended.get_nowait())
        return ended

    def _collect(self, ended: list[Future]) -> Iterator[Finished]:
        results = self._gather([future for future in ended if future.status == "finished"])
        for future in ended:
            rest = self._out.pop(future)
            if future in results:
                result = results[future]
                self._ahead_per_thread = min(_MOST_AHEAD_PER_THREAD, int(_TRIP_SECONDS / result.seconds))
                if result.any_sent_ahead:
                    yield from self._read_queue()
                yield from self._new(result.unsent)
            else:
                yield from self._recover(rest, future)
            future.release()

    def _gather(self, futures: list[Future]) -> dict[Future, TaskResult]:
        """Outputs can still be lost with their worker. Those are left out."""
        try:
            return dict(zip(futures, self._client.gather(futures), strict=True))
        except (CancelledError, KilledWorker):
            return {}

    def _recover(self, rest: Remainder, future: Future) -> Iterator[Finished]:
        error = None
        with suppress(CancelledError):
            error = future.exception() if future.status == "error" else None
        yield from self._read_queue()
        # Dask also blames tasks that only waited on a dying worker, so one such verdict is not enough.
        if isinstance(error, KilledWorker) and rest.task not in self._suspects:
            self._suspects.add(rest.task)
            self._waiting.append(rest)
        elif isinstance(error, KilledWorker):
            lost = Lost("every Dask worker that ran it died")
            yield from self._new([Finished(rest.task, step, lost) for step in range(len(rest.steps))])
        elif error is None or isinstance(error, Abandoned):
            self._waiting.appendleft(rest)
        elif isinstance(error, StepFailed | SensituneError):
            raise error
        else:
            raise SensituneError(
                f"A Dask worker could not run a task: {describe(error)}. "
                "Check that every worker has this version of sensitune."
            ) from error

    def _read_queue(self) -> Iterator[Finished]:
        for outputs in self._sent_ahead.get(batch=True):
            yield from self._new(pickle.loads(outputs))

    def _new(self, outputs: list[Finished]) -> Iterator[Finished]:
        """A task that is redone starts again at its first step, so it repeats outputs."""
        for finished in outputs:
            rest = self._tasks[finished.task]
            if finished.step == rest.answered:
                rest.answered += 1
                yield finished
