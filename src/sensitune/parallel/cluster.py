"""The executor that runs chains as tasks on a Dask cluster."""

import math
import pickle
import queue
import sys
import threading
import time
import uuid
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from distributed import Client, Future, KilledWorker, Queue

from sensitune.core.errors import InputError, SensituneError
from sensitune.core.own_code import pickled_by_value
from sensitune.parallel.cluster_task import (
    VERSION_PROBES,
    PickledWork,
    installed_versions,
    require_version,
    run_chain,
)
from sensitune.parallel.executor import POLL_SECONDS, Chains, Executor, Finished, Lost, Work
from sensitune.parallel.payload import WorkCache, describe, dumps, to_frames, unpickle_output
from sensitune.parallel.threads import iterate_on_threads

CONNECT_SECONDS = 6.0
_ATTEMPTS = 10
_WAITING = (
    "The Dask cluster at {0} has no workers. Waiting for one; "
    "if the cluster does not start them itself, run `dask worker {0}`."
)


@dataclass
class PendingChain:
    """Holds a pickled chain, and counts its reported steps and the workers that died with it."""

    task: int
    pickled: bytes
    length: int
    reported: int = 0
    deaths: int = 0

    def report(self, step: int, output: Any) -> Generator[Finished]:
        """Yield the step, unless the chain is being redone and has reported it before."""
        if step == self.reported:
            self.reported += 1
            yield Finished(self.task, step, output)


class ClusterExecutor(Executor):
    """Submits one Dask task for each chain, and repeats those that are lost with their workers."""

    def __init__(self, cluster: str | Client, step_timeout: float | None) -> None:
        super().__init__()
        if not isinstance(cluster, str | Client):
            raise InputError(f"The cluster must be a scheduler's address or a Dask Client, not {cluster!r}.")
        self._cluster, self._step_timeout = cluster, step_timeout
        self._works = WorkCache()

    def __enter__(self) -> Self:
        # On a thread, because a frozen machine never answers and Dask would wait for it.
        clients = iterate_on_threads([_connect(self._cluster)], time.monotonic() + 1.5 * CONNECT_SECONDS)
        if (client := next(clients, None)) is None:
            address = self._cluster if isinstance(self._cluster, str) else self._cluster.scheduler.address
            raise SensituneError(
                f"The Dask cluster at {address} does not answer. "
                "Check the address, and restart its scheduler or its workers if they are stuck."
            )
        self._client: Client = client
        try:
            list(self._while_connected(self._wait_for_workers(), math.inf))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        super().__exit__(*error)
        self._works.clear()
        if self._client is not self._cluster:
            # A dead scheduler must not hold up Ctrl-C.
            with suppress(TimeoutError):
                self._client.close(timeout=1)

    def _run(self, work: Work, chains: Chains, deadline: float) -> Generator[Finished]:
        def pack() -> _ScatteredWork:
            # As arrays, which Dask sends without copying.
            frames = [np.frombuffer(frame, np.uint8) for frame in to_frames(work)]
            return _ScatteredWork(PickledWork(frames, installed_versions(), self._step_timeout))

        scattered = self._works.get_or_pack(work, partial(_with_own_code, pack))
        pending = _with_own_code(
            lambda: [PendingChain(task, dumps(c), len(c)) for task, c in enumerate(chains)]
        )
        with closing(self._while_connected(self._dispatch(scattered, pending), deadline)) as results:
            yield from map(unpickle_output, filter(None, results))

    def _while_connected(self, calls: Generator[Any], deadline: float) -> Generator[Any]:
        """Yield the items of a generator that calls Dask, and None as it waits. Raise if the scheduler dies.

        Dask's calls have no time limit, and one that is under way when the scheduler dies may never return.
        So they run on one thread, while another watches the connection.
        """
        ended = threading.Event()

        def call() -> Generator[Any]:
            try:
                yield from calls
            finally:
                ended.set()

        def watch() -> Generator[None]:
            while not ended.wait(POLL_SECONDS):
                with _connected(self._client):
                    yield

        return iterate_on_threads([call(), watch()], deadline)

    def _wait_for_workers(self) -> Generator[None]:
        """Count the cluster's threads, and yield for as long as it has none."""
        demand = None
        while True:
            with _connected(self._client):
                if threads := sum(self._client.nthreads().values()):
                    self.workers = threads
                    return
                if demand is None:
                    # An adaptive cluster starts a worker only for a task that is waiting.
                    demand = self._client.submit(int, pure=False)
                    print(_WAITING.format(self._client.scheduler.address), file=sys.stderr, flush=True)
            time.sleep(POLL_SECONDS)
            yield

    def _dispatch(self, work: _ScatteredWork, chains: list[PendingChain]) -> Generator[Finished | None]:
        """Yield each step once, in its chain's order. Yield None while waiting, so as to be stoppable."""
        for _ in range(_ATTEMPTS):
            if work.future is None or work.future.status != "finished":
                yield from self._wait_for_workers()
                try:
                    [work.future] = self._client.scatter([work.pickled], broadcast=True, hash=False)
                except OSError:  # A worker died during the transfer.
                    continue
            yield from self._submit(work.future, chains)
            if all(chain.reported == chain.length for chain in chains):
                return
        raise SensituneError("The Dask cluster keeps losing its workers. Look at their logs and memory.")

    def _submit(self, work: Future, chains: list[PendingChain]) -> Generator[Finished | None]:
        """Submit all unfinished chains at once, so that an adaptive cluster sees how much there is to do."""
        name = f"sensitune-{uuid.uuid4().hex}"
        unfinished = [chain for chain in chains if chain.reported < chain.length]
        arguments = zip(*((c.task, c.pickled, c.length) for c in unfinished), strict=True)
        ended: queue.SimpleQueue[Future] = queue.SimpleQueue()
        with _connected(self._client), closing(Queue(name, client=self._client)) as stream:
            keys = [(name, chain.task) for chain in unfinished]
            futures = self._client.map(run_chain, *arguments, key=keys, work=work, stream=name)
            chain_of = dict(zip(futures, unfinished, strict=True))
            try:
                for future in futures:
                    future.add_done_callback(ended.put)
                remaining = len(futures)
                while remaining:
                    batch = []
                    with suppress(queue.Empty):
                        batch.append(ended.get(timeout=POLL_SECONDS))
                    batch += [ended.get() for _ in range(ended.qsize())]
                    remaining -= len(batch)
                    with _connected(self._client):
                        last_outputs = self._client.gather(batch, errors="skip") if batch else []
                    for outputs in [*stream.get(batch=True), *last_outputs]:
                        for each in pickle.loads(outputs):
                            yield from chains[each.task].report(each.step, each.output)
                    for future in batch:
                        if future.status == "error":
                            yield from _on_task_error(future, chain_of[future])
                        future.release()
                    yield None
            finally:
                # Dask cancels a task that no future refers to.
                for future in futures:
                    future.release()


def _on_task_error(future: Future, chain: PendingChain) -> Generator[Finished]:
    error = future.exception()
    if isinstance(error, ImportError):
        raise SensituneError(
            f"A Dask worker could not run a task: {describe(error)}. "
            "Check that every worker has this version of sensitune, and what the model imports."
        ) from error
    if not isinstance(error, KilledWorker):
        raise error
    # Dask also blames tasks that only waited on a dying worker, so one such verdict is not enough.
    chain.deaths += 1
    if chain.deaths > 1:
        for step in range(chain.length):
            yield from chain.report(step, Lost("every Dask worker that ran it died"))


def _connect(cluster: str | Client) -> Generator[Client]:
    """Yield a client for a cluster whose machines all have this machine's versions."""
    with ExitStack() as on_failure:
        try:
            client: Any = cluster
            if isinstance(cluster, str):
                client = Client(cluster, timeout=CONNECT_SECONDS, set_as_default=False)
                on_failure.callback(client.close, timeout=1)
        except (ValueError, TypeError) as error:
            raise InputError(
                f"{cluster!r} is not a Dask scheduler's address ({error}). It looks like tcp://HOST:8786."
            ) from error
        except OSError as error:
            raise SensituneError(
                f"Cannot reach a Dask scheduler at {cluster}. "
                "Check the address, and that `dask scheduler` is running there."
            ) from error
        with _connected(client):
            _check_versions(client)
        on_failure.pop_all()
    yield client


@contextmanager
def _connected(client: Client) -> Iterator[None]:
    try:
        if client.status != "running":
            raise ConnectionError
        yield
    except OSError as error:
        raise SensituneError(
            "The connection to the Dask scheduler is closed. Restart it, and repeat the command."
        ) from error


def _check_versions(client: Client) -> None:
    for package, probe in VERSION_PROBES.items():
        for worker, found in client.run(probe, on_error="return").items():
            # A worker that has just died gives no answer, which says nothing of its packages.
            if not isinstance(found, OSError):
                require_version(f"worker at {worker}", package, found, installed_versions())
    # The scheduler imports the function of every task that it is given.
    found = None
    with suppress(ImportError):
        found = client.run_on_scheduler(VERSION_PROBES["sensitune"])
    require_version(f"scheduler at {client.scheduler.address}", "sensitune", found, installed_versions())


def _with_own_code(pack: Callable[[], Any]) -> Any:
    """Pickle the user's modules by value. Code that resists still runs where the workers can import it."""
    with suppress(InputError), pickled_by_value():
        return pack()
    return pack()


@dataclass
class _ScatteredWork:
    pickled: PickledWork
    future: Future | None = None
