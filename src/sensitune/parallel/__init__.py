"""Executors that run chains of steps on threads, worker processes or a Dask cluster."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from sensitune.core.errors import InputError
from sensitune.parallel.executor import Executor, Finished, Lost
from sensitune.parallel.resources import usable_cores, workers_that_fit

if TYPE_CHECKING:
    from distributed import Client

__all__ = ["Executor", "Finished", "Lost", "make_executor", "usable_cores"]


def make_executor(
    *,
    jobs: int | None,
    threads: bool,
    cluster: str | Client | None = None,
    step_timeout: float | None = None,
    memory_per_worker: int = 0,
    inner_threads: int | None = 1,
) -> Executor:
    """Make an executor for `jobs` steps at once, or with None for one at a time on the caller's thread.

    `threads` says that the work is thread-safe and releases the GIL. Only a process can be stopped, so
    a `step_timeout` always gets processes. `memory_per_worker`, in bytes, lowers `jobs` to what fits in
    memory. `inner_threads` caps BLAS, OpenMP and numba in each process; results repeat to the last
    digit only at an equal cap, and None leaves the caller's own thread uncapped.
    A cluster runs one step on each of its threads, whatever `jobs` is.
    """
    # Each executor is imported only when chosen, which keeps start-up quick.
    if cluster is not None:
        if not find_spec("distributed"):
            raise InputError("A cluster needs Dask. Install it with: pip install 'sensitune[dask]'")
        from sensitune.parallel.cluster import ClusterExecutor

        return ClusterExecutor(cluster, step_timeout)
    workers = workers_that_fit(jobs or 1, memory_per_worker)
    if step_timeout is None and (threads or jobs is None):
        from sensitune.parallel.threads import SerialExecutor, ThreadExecutor

        return SerialExecutor(inner_threads) if jobs is None else ThreadExecutor(workers)
    from sensitune.parallel.processes import ProcessExecutor

    return ProcessExecutor(workers, step_timeout, inner_threads or 1)
