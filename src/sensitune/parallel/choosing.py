"""Picks the executor for a job. Each is imported only when chosen, which keeps start-up quick."""

from typing import TYPE_CHECKING

from sensitune.parallel.executor import Executor
from sensitune.parallel.resources import workers_that_fit

if TYPE_CHECKING:
    from distributed import Client


def make_executor(
    *,
    jobs: int | None,
    threads: bool,
    cluster: "str | Client | None" = None,
    step_timeout: float | None = None,
    memory_per_worker: int = 0,
    inner_threads: int = 1,
) -> Executor:
    """An executor for `jobs` steps at once, or with None for one at a time on the caller's thread.

    `threads` says that the work is thread-safe and releases the GIL. Only a process can be stopped, so
    a `step_timeout` always gets processes. `memory_per_worker`, in bytes, lowers `jobs` to what fits in
    memory. `inner_threads` caps BLAS, OpenMP and numba in each process; results repeat to the last
    digit only at an equal cap. A cluster runs one step on each of its threads, whatever `jobs` is.
    """
    if cluster is not None:
        from sensitune.parallel.cluster import ClusterExecutor

        return ClusterExecutor(cluster, step_timeout)
    workers = workers_that_fit(jobs or 1, memory_per_worker)
    if step_timeout is None and (threads or jobs is None):
        from sensitune.parallel.threads import SerialExecutor, ThreadExecutor

        return SerialExecutor() if jobs is None else ThreadExecutor(workers)
    from sensitune.parallel.processes import ProcessExecutor

    return ProcessExecutor(workers, step_timeout, inner_threads)
