"""How studies scale on a Dask cluster, and what each executor costs per task.

python -m benchmarks.cluster [scaling] [scheduling] [errors]
"""

import json
import socket
import sys
import tempfile
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

import joblib
import psutil

from benchmarks.processes import SENSITUNE, measure
from sensitune.parallel import make_executor
from tests.commands import statistics
from tests.durability.processes import finish, start
from tests.durability.studies import MOODY, write_table
from tests.parallel.loopback import Cluster

TASKS = 10_000


def scaling(scratch: Path) -> None:
    """The whole command is timed, on workers that have run nothing yet."""
    depths = ",".join(map(str, range(1, 13)))
    command = ["tune", write_table(scratch), *MOODY, "--param", f"depth={depths}", "--param", "seconds=1.0"]
    runs = []
    for workers in (1, 2):
        with Cluster(Path(tempfile.mkdtemp(dir=scratch)), workers) as cluster:
            where = ["--cluster", cluster.address, "--out", scratch / str(workers)]
            runs.append(measure(*SENSITUNE, *command, *where, "--json"))
    one, two = (json.loads(run.output) for run in runs)
    print(
        f"{one['fits']['run']} fits that sleep 1 s: one Dask worker {runs[0].seconds:.1f} s, "
        f"two {runs[1].seconds:.1f} s, {runs[0].seconds / runs[1].seconds:.2f}x. "
        f"Equal statistics: {statistics(one) == statistics(two)}."
    )


def scheduling(scratch: Path) -> None:
    print(f"Milliseconds per task, over {TASKS:,} empty tasks on two warm workers:")
    print(f"{'':22}{'elapsed':>9}{'CPU, all':>10}{'client':>9}{'scheduler':>11}")
    report("threads", lambda count: run_tasks(count, threads=True))
    report("processes", lambda count: run_tasks(count, threads=False))
    report("joblib (peer)", lambda count: joblib.Parallel(2)(map(joblib.delayed(abs), range(count))))
    with Cluster(scratch, workers=2) as cluster:
        client, scheduler = cluster.client, psutil.Process(cluster.scheduler.pid)
        report("Dask", lambda count: run_tasks(count, threads=False, cluster=client), scheduler)
        report("Dask's map (peer)", lambda count: client.gather(client.map(abs, range(count))), scheduler)


def errors(scratch: Path) -> None:
    def refused(what: str, address: str) -> None:
        started = time.perf_counter()
        ended = finish(start("tune", write_table(scratch), "--cluster", address, "--out", scratch / "run"))
        seconds = time.perf_counter() - started
        print(f"{what}: exit {ended.code} in {seconds:.1f} s. {ended.err.splitlines()[-1]}")

    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        refused("A closed port", address)
        reserved.listen()
        refused("A silent port", address)
    with Cluster(scratch) as cluster:
        cluster.add_workers(1)
        cluster.client.run(lambda: setattr(import_module("sensitune.core.version"), "__version__", "0.0.1"))
        refused("Another version", cluster.address)


def run_tasks(count: int, **where: object) -> None:
    with make_executor(jobs=2, **where) as executor:
        answered = list(executor.run(lambda step, carried: (step, None), [[task] for task in range(count)]))
    assert sorted(finished.output for finished in answered) == list(range(count))


def report(name: str, run: Callable[[int], object], scheduler: psutil.Process | None = None) -> None:
    def clocks() -> list[float]:
        own = psutil.Process()
        groups = [[own, *own.children(recursive=True)], [own], [scheduler] if scheduler else []]
        return [time.perf_counter(), *(sum(sum(each.cpu_times()[:2]) for each in group) for group in groups)]

    run(100)
    before = clocks()
    run(TASKS)
    elapsed, everyone, client, central = (
        1000 * (b - a) / TASKS for a, b in zip(before, clocks(), strict=True)
    )
    print(f"{name:22}{elapsed:9.3f}{everyone:10.3f}{client:9.3f}{central:11.3f}", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (scaling, scheduling, errors)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as temporary:
            parts[name](Path(temporary))
