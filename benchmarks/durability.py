"""Kills runs at random moments, and measures what resuming and durability cost.

python -m benchmarks.durability [kills] [interrupts] [cost]
"""

import json
import os
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from subprocess import Popen
from unittest.mock import patch

import numpy as np
import psutil

from benchmarks.processes import ROOT, SENSITUNE, corpora_folder, measure
from tests.commands import statistics
from tests.durability.models import STUCK
from tests.durability.processes import finish, published, start, stored_fits, summary_from
from tests.durability.studies import MOODY, write_table, write_tickets
from tests.parallel.loopback import Cluster, is_dead, wait_until

KILLS = 50
REPEATS = 3
# Seconds after the command starts.
INTERRUPTS = {"threads": [0.2, 0.5, 1, 2], "compiling": [1, 2, 4], "processes": [1, 4], "Dask": [1.5, 6]}


def kills(scratch: Path) -> None:
    """The moments are drawn from the time when the run folder exists, since earlier ones test nothing."""

    def started_in(name: str) -> Popen:
        process = start(*command, scratch / name)
        wait_until((scratch / name).exists)
        return process

    command = ["run", write_tickets(scratch, 2500), "--family", "linear", "--json", "--out"]
    expected = summary_from(start(*command, scratch / "expected"))
    process, began = started_in("timed"), time.perf_counter()
    finish(process)
    seconds = time.perf_counter() - began
    random, phases, equal = np.random.default_rng(0), Counter(), 0
    while phases.total() < KILLS:
        process, folder = started_in("killed"), scratch / "killed"
        time.sleep(random.uniform(0, seconds))
        process.kill()
        if finish(process).code != 0:
            stored = len(stored_fits(folder))
            phase = "fitting" if stored < expected["fits"]["run"] else "computing statistics"
            phases["publishing" if (folder / "model").exists() else phase] += 1
            resumed = summary_from(start(*command, folder))
            same_files = published(folder) == published(scratch / "expected")
            equal += same_files and statistics(resumed) == statistics(expected)
        shutil.rmtree(folder)
    print(f"{equal} of {KILLS} killed runs ended as the undisturbed one (2,500 synthetic tickets).")
    print("Killed while", ", ".join(f"{phase}: {count}" for phase, count in phases.items()))
    if equal < KILLS:
        sys.exit(1)


def interrupts(scratch: Path) -> None:
    os.chdir(scratch)
    stuck = ["tune", write_table(scratch), *MOODY, "--param", f"depth={STUCK}"]
    finish(start(*banking77(), "--out", "compiled"))
    with Cluster(scratch, workers=2) as cluster:
        commands = {"processes": stuck, "Dask": [*stuck, "--cluster", cluster.address]}
        for name, moments in INTERRUPTS.items():
            delays, codes, left = [], Counter(), 0
            for moment in moments:
                cache = {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=scratch)} if name == "compiling" else {}
                with patch.dict(os.environ, cache):
                    process = start(*commands.get(name, banking77()), "--out", f"{name}-{moment}")
                time.sleep(moment)
                fitting = [child.pid for child in psutil.Process(process.pid).children(recursive=True)]
                process.send_signal(signal.SIGINT)
                sent = time.perf_counter()
                codes[finish(process).code] += 1
                delays.append(time.perf_counter() - sent)
                time.sleep(1)
                fitting += [int(path.name.removeprefix("stuck-")) for path in scratch.glob("stuck-*")]
                left += sum(not is_dead(pid) for pid in fitting)
            print(
                f"Ctrl-C amid {name}: at most {max(delays):.2f} s; exit {dict(codes)}; {left} left running."
            )
    os.chdir(ROOT)


def cost(scratch: Path) -> None:
    figures, command = [], [*banking77(), "--out", scratch / "run"]
    for _ in range(REPEATS):
        fresh = measure(sys.executable, "-m", "benchmarks.storage_clock", *command)
        rerun = measure(*SENSITUNE, *command)
        figures.append([*map(float, fresh.output.splitlines()[-1].split()), fresh.seconds, rerun.seconds])
        shutil.rmtree(scratch / "run")
    durability, storing, everything, seconds, rerun_seconds = np.median(figures, axis=0)
    print(f"A banking77 run of the linear family takes {seconds:.2f} s, and {everything:.2f} CPU seconds.")
    for name, spent in (("Durability", durability), ("All storing", storing)):
        print(f"{name}: {spent:.3f} s, {spent / everything:.1%} of CPU, {spent / seconds:.1%} of elapsed.")
    print(f"Repeating it takes {rerun_seconds:.2f} s: {json.loads(rerun.output)['fits']}.")


def banking77() -> list[object]:
    folder = corpora_folder() / "banking77"
    return ["run", folder / "train.csv", "--test", folder / "test.csv", "--family", "linear", "--json"]


if __name__ == "__main__":
    parts = {part.__name__: part for part in (kills, interrupts, cost)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as temporary:
            parts[name](Path(temporary))
