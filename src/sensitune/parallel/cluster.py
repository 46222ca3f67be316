"""The executor that runs tasks on a Dask cluster."""

import uuid
from collections.abc import Generator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.own_code import pickled_by_value
from sensitune.parallel.base import BaseExecutor
from sensitune.parallel.cluster_link import connect, disconnect, own_versions
from sensitune.parallel.executor import Finished, Task, Work
from sensitune.parallel.parcel import to_frames, unpacked
from sensitune.parallel.relay import relay
from sensitune.parallel.seat import Remainder

if TYPE_CHECKING:
    from distributed import Client

    from sensitune.parallel.cluster_dispatch import ScatteredWork


class ClusterExecutor(BaseExecutor):
    def __init__(self, cluster: "str | Client", step_timeout: float | None) -> None:
        super().__init__()
        self._cluster = cluster
        self._step_timeout = step_timeout
        self._work: Work | None = None
        self._data: ScatteredWork | None = None

    def __enter__(self) -> Self:
        self._client, self.workers = connect(self._cluster)
        return self

    def __exit__(self, *error: object) -> None:
        super().__exit__(*error)
        self._work = self._data = None
        disconnect(self._client, self._cluster)

    def _run(self, work: Work, tasks: Sequence[Task], deadline: float | None) -> Generator[Finished]:
        # These import Dask, which `connect` has found to be installed.
        from sensitune.parallel.cluster_dispatch import Dispatch, ScatteredWork
        from sensitune.parallel.cluster_task import Shipment

        known = self._data if self._work == work else None
        frames, remainders = _pack_with_own_code(None if known else work, tasks)
        data = known or ScatteredWork(
            self._client, Shipment(uuid.uuid4().hex, frames, own_versions(), self._step_timeout)
        )
        self._work, self._data = work, data
        yield from unpacked(relay([Dispatch(self._client, data, remainders).lane], deadline))


def _pack_with_own_code(work: Work | None, tasks: Sequence[Task]) -> tuple[list[Any], list[Remainder]]:
    from sensitune.parallel.cluster_task import SealedSteps

    def packed() -> tuple[list[Any], list[Remainder]]:
        remainders = [
            Remainder(task, SealedSteps(to_frames(steps), len(steps)))
            for task, steps in enumerate(tasks)
            if len(steps)
        ]
        # As arrays, which Dask sends without copying.
        return [np.frombuffer(frame, np.uint8) for frame in to_frames(work)], remainders

    with suppress(InputError), pickled_by_value():
        return packed()
    # Code that cannot be pickled still runs where the workers can import it.
    return packed()
