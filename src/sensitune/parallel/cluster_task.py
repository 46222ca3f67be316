"""Runs one chain on a Dask worker, in a child process, so that a crash or a timeout spares the worker."""

import importlib.metadata
import pickle
import pkgutil
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any

from distributed import Queue, get_client, get_worker

from sensitune.core.errors import SensituneError
from sensitune.parallel.executor import Lost
from sensitune.parallel.payload import SharedPayload
from sensitune.parallel.pool import Environment
from sensitune.parallel.processes import Seats, WorkerSlot

# How often a running task asks whether it has been cancelled, and how often it sends its outputs ahead.
_CANCEL_CHECK_SECONDS, _STREAM_SECONDS = 0.25, 1.0
# Only standard functions, since the other side may have no sensitune to import.
VERSION_PROBES: dict[str, Callable[[], str]] = {
    "sensitune": partial(pkgutil.resolve_name, "sensitune.core.version:__version__"),
    **{
        name: partial(importlib.metadata.version, name)
        for name in ("numba", "numpy", "scikit-learn", "scipy")
    },
}
_sharing = threading.Lock()


@dataclass
class PickledWork:
    """Goes out to the cluster once. A worker frees its shared memory when Dask drops this object."""

    frames: list[Any]
    versions: dict[str, str]
    step_timeout: float | None
    _shared: tuple[SharedPayload, Environment] | None = None

    def make_slot(self, should_stop: Callable[[], bool]) -> WorkerSlot:
        with _sharing:
            self._shared = self._shared or (SharedPayload(self.frames), Environment.current(inner_threads=1))
        return WorkerSlot(*self._shared, self.step_timeout, should_stop, Seats(1))

    def __reduce__(self) -> tuple[Any, ...]:
        return PickledWork, (self.frames, self.versions, self.step_timeout)

    def __sizeof__(self) -> int:
        return sum(map(len, self.frames))


def run_chain(task: int, steps: bytes, count: int, *, work: PickledWork, stream: str) -> bytes:
    """Run the steps, and return the outputs that have not gone ahead through the queue named `stream`."""
    address = get_worker().contact_address
    # The worker may have joined after the cluster was checked.
    for package, found in installed_versions().items():
        require_version(f"worker at {address}", package, found, work.versions)
    started = last_sent = time.monotonic()

    def is_cancelled() -> bool:
        # Dask does not tell a running task that its client has stopped or died.
        period = time.monotonic() // _CANCEL_CHECK_SECONDS
        return period > started // _CANCEL_CHECK_SECONDS + 1 and (stream, task) not in _wanted(
            address, period
        )

    unsent = []
    with suppress(CancelledError), closing(work.make_slot(is_cancelled)) as slot:
        for finished in slot.run(task, steps, count):
            unsent.append(finished)
            if isinstance(finished.output, Lost):
                # A machine that shuts down may end the child first. That is no fault of the step.
                time.sleep(0.2)
            if finished.step + 1 < count and time.monotonic() - last_sent > _STREAM_SECONDS:
                with closing(Queue(stream)) as queue:
                    queue.put(pickle.dumps(unsent))
                unsent, last_sent = [], time.monotonic()
    return pickle.dumps(unsent)


@lru_cache(maxsize=1)
def _wanted(address: str, period: float) -> set[Any]:
    """Return the keys that the scheduler has assigned to this worker. Its threads share one call a period."""
    return set(get_client().processing(address)[address])


@cache
def installed_versions() -> dict[str, str]:
    return {package: probe() for package, probe in VERSION_PROBES.items()}


def require_version(machine: str, package: str, found: Any, wanted: dict[str, str]) -> None:
    if found != wanted[package]:
        has = f"{package} {found}" if isinstance(found, str) else f"no {package}"
        raise SensituneError(
            f"The Dask {machine} has {has}, but this machine has version {wanted[package]}. "
            f"Install {package}=={wanted[package]} there, and restart it."
        )
