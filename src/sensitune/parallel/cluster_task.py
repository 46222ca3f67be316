"""One task on a Dask worker. It runs in a child process, so a crash or a time limit spares the worker."""

import time
from collections import deque
from contextlib import closing
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from distributed import Queue, get_worker

from sensitune.parallel.cluster_link import own_versions, require_version
from sensitune.parallel.executor import Finished, Lost
from sensitune.parallel.parcel import Parcel, from_frames, pack
from sensitune.parallel.pool import Setting
from sensitune.parallel.processes import run_on
from sensitune.parallel.seat import Remainder, Seat

# A long task sends its outputs ahead this often, rather than all at its end.
_SEND_AHEAD_SECONDS = 1.0
_SHUTDOWN_SECONDS = 0.2

_installed_versions = cache(own_versions)


@dataclass
class Shipment:
    """What goes out to the cluster once. A worker drops its shared memory when Dask drops the shipment."""

    key: str
    frames: list[Any]
    versions: dict[str, str]
    step_timeout: float | None

    @cached_property
    def parcel(self) -> Parcel:
        return Parcel(self.frames, self.key)

    @cached_property
    def setting(self) -> Setting:
        return Setting.current(inner_threads=1)

    def __reduce__(self) -> tuple[Any, ...]:
        return Shipment, (self.key, self.frames, self.versions, self.step_timeout)

    def __sizeof__(self) -> int:
        return sum(map(len, self.frames))


@dataclass(frozen=True)
class TaskResult:
    # The outputs that did not go ahead through the queue.
    unsent: list[Finished]
    any_sent_ahead: bool
    seconds: float


@dataclass(frozen=True)
class SealedSteps:
    """Only the worker's child opens them, so the worker itself never runs a model's code."""

    frames: list[Any]
    count: int

    def __len__(self) -> int:
        return self.count

    def __reduce__(self) -> tuple[Any, ...]:
        return from_frames, (self.frames,)


class Abandoned(Exception):
    """Dask cancelled the task, as it does when the client stops or dies."""


def run_task(shipment: Shipment, task: int, frames: list[Any], count: int, queue_name: str) -> TaskResult:
    worker = get_worker()
    # The worker may have joined after the cluster was checked.
    for package, found in _installed_versions().items():
        require_version(f"worker at {worker.address}", package, found, shipment.versions[package])
    record, rest = worker.state.tasks[worker.get_current_task()], Remainder(task, SealedSteps(frames, count))
    seat = Seat(shipment.parcel, shipment.setting, shipment.step_timeout)
    unsent: list[Finished] = []
    started = last_sent = time.perf_counter()
    with closing(run_on([seat], deque([rest]), lambda: record.state == "cancelled")) as outputs:
        for finished in outputs:
            unsent.append(finished)
            if isinstance(finished.output, Lost):
                # A machine that shuts down may end the child first. That is no fault of the step.
                time.sleep(_SHUTDOWN_SECONDS)
            if rest.answered < count and time.perf_counter() - last_sent > _SEND_AHEAD_SECONDS:
                _send_ahead(queue_name, unsent)
                unsent, last_sent = [], time.perf_counter()
    if rest.answered < count:
        raise Abandoned
    return TaskResult(unsent, last_sent > started, time.perf_counter() - started)


def _send_ahead(queue_name: str, outputs: list[Finished]) -> None:
    queue = Queue(queue_name)
    try:
        queue.put(pack(outputs))
    finally:
        queue.close()
