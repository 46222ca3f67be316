"""A real Dask cluster on this machine's loopback interface, and ways to watch processes."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

import sensitune

LOOPBACK_ONLY = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
# To the cluster's processes and their children, no path with this in it exists.
CLIENT_ONLY = "client-only"
BLINDFOLD = f"""
import sys

def hide(event, arguments):
    if (event == "open" or event.startswith("os.")) and "{CLIENT_ONLY}" in str(arguments[:1]):
        raise FileNotFoundError(arguments[0])

sys.addaudithook(hide)
"""


def wait_until(condition, seconds=120):
    give_up = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < give_up, "waited in vain"
        time.sleep(0.01)
    return value


def is_dead(pid):
    try:
        process = psutil.Process(pid)
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
    except psutil.NoSuchProcess:
        return True


class Cluster:
    """Runs `dask scheduler` and `dask worker` in `folder`, where they can import no test module."""

    def __init__(self, folder, workers=0):
        self.folder = folder
        (folder / "site").mkdir()
        (folder / "site" / "sitecustomize.py").write_text(BLINDFOLD)
        self.workers = []
        self._processes = []
        self._initial_workers = workers

    def __enter__(self):
        from distributed import Client

        contact = self.folder / "scheduler.json"

        def address():
            with suppress(OSError, ValueError):
                return json.loads(contact.read_text())["address"]

        try:
            self.scheduler = self._start(["scheduler", "--port", "0", "--scheduler-file", contact])
            self.address = wait_until(address)
            self.client = Client(self.address, set_as_default=False)
            self.add_workers(self._initial_workers)
        except BaseException:
            self._stop()
            raise
        return self

    def __exit__(self, *error):
        # A test may have killed the scheduler.
        with suppress(TimeoutError):
            self.client.close(timeout=2)
        self._stop()

    def add_workers(self, count, **environment):
        command = ["worker", self.address, "--nthreads", "1", "--no-nanny", "--local-directory", self.folder]
        self.workers += [self._start(command, **environment) for _ in range(count)]
        self._wait_for_workers()

    def kill_worker(self, worker):
        worker.kill()
        worker.wait()
        self._wait_for_workers()

    def _wait_for_workers(self):
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        wait_until(lambda: len(self.client.nthreads()) == len(self.workers))

    def _start(self, arguments, **environment):
        path = [self.folder / "site", Path(sensitune.__file__).parents[1]]
        with (self.folder / f"dask-{len(self._processes)}.log").open("w") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *arguments, *LOOPBACK_ONLY],
                cwd=self.folder,
                env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, path)), **environment},
                stdout=log,
                stderr=log,
            )
        self._processes.append(process)
        return process

    def _stop(self):
        for process in reversed(self._processes):
            process.kill()
            process.wait()
