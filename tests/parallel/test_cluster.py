"""What is particular to Dask: lost workers, and clusters that cannot serve."""

import importlib
import os
import signal
import socket
import sys
import threading
import time
from functools import partial

import pytest
from distributed import LocalCluster

from sensitune.core.errors import InputError, SensituneError
from sensitune.parallel import make_executor
from sensitune.parallel.cluster_task import installed_versions
from sensitune.parallel.executor import Lost
from tests.parallel.loopback import Cluster, is_dead, wait_until
from tests.parallel.steps import call, giving, hanging, outputs


def on(cluster):
    return make_executor(jobs=1, threads=False, cluster=cluster)


@pytest.fixture(scope="module")
def spare_cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("spare")) as running:
        yield running


@pytest.fixture
def empty(spare_cluster):
    yield spare_cluster
    for worker in spare_cluster.workers:
        spare_cluster.kill_worker(worker)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("sensitune.parallel.cluster.CONNECT_SECONDS", 2.0)


def test_an_address_works_and_leaves_nothing_on_the_cluster(cluster):
    with on(cluster.address) as executor:
        assert outputs(executor, [[giving(1)]]) == [[(1, 0)]]
    wait_until(lambda: not any(cluster.client.has_what().values()))


def test_a_callers_client_stays_open_and_is_left_clean(cluster):
    with on(cluster.client) as executor:
        outputs(executor, [[giving(1)]])
    wait_until(lambda: not any(cluster.client.has_what().values()))
    assert cluster.client.submit(abs, -1).result() == 1


def test_tasks_are_redone_when_every_holder_of_the_data_dies(empty, tmp_path):
    pid_file = tmp_path / "pid"

    def hang_once():
        return "redone" if pid_file.exists() else hanging(pid_file)()

    empty.add_workers(1)
    with on(empty.client) as executor:
        run = executor.run(call, [[partial(time.sleep, 1.1), hang_once], [giving(1)]])
        first = next(run)
        wait_until(pid_file.exists)
        empty.kill_worker(empty.workers[0])
        wait_until(lambda: is_dead(int(pid_file.read_text())))
        empty.add_workers(1)
        found = sorted((finished.task, finished.step, finished.output) for finished in [first, *run])
    assert found == [(0, 0, (None, 0)), (0, 1, ("redone", 1)), (1, 0, (1, 0))]


def test_a_task_that_brings_down_dask_workers_is_given_up(empty):
    empty.client.run_on_scheduler(lambda dask_scheduler: setattr(dask_scheduler, "allowed_failures", 0))
    empty.add_workers(3)
    with on(empty.client) as executor:
        found = outputs(executor, [[lambda: (os.kill(os.getppid(), signal.SIGKILL), time.sleep(60))]])
        assert found == [[Lost("every Dask worker that ran it died")]]
        assert outputs(executor, [[giving(1)]]) == [[(1, 0)]]


def test_an_adaptive_cluster_scales_up_from_no_workers(tmp_path, capsys):
    def meet():
        """Returns once two steps run at the same time, which takes a second worker."""
        (tmp_path / f"pid-{os.getpid()}").touch()
        while len(list(tmp_path.glob("pid-*"))) < 2:
            time.sleep(0.01)
        return "met"

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path}
    with LocalCluster(n_workers=0, threads_per_worker=1, processes=False, protocol="tcp", **options) as local:
        local.adapt(minimum=0, maximum=2, interval="100ms", target_duration="100ms", wait_count=1000)
        with on(local.scheduler_address) as executor:
            assert outputs(executor, [[meet]] * 8) == [[("met", 0)]] * 8
    assert capsys.readouterr().err.count("has no workers. Waiting for one") == 1


def test_a_frozen_worker(cluster, impatient):
    os.kill(cluster.workers[0].pid, signal.SIGSTOP)
    try:
        with pytest.raises(SensituneError, match="does not answer"), on(cluster.client):
            pass
    finally:
        os.kill(cluster.workers[0].pid, signal.SIGCONT)


def test_workers_with_another_or_no_sensitune(empty, tmp_path):
    version = tmp_path / "sensitune" / "core" / "version.py"
    version.parent.mkdir(parents=True)
    (tmp_path / "sensitune" / "__init__.py").touch()
    empty.add_workers(1, PYTHONPATH=str(tmp_path))
    with pytest.raises(SensituneError, match=r"worker at .* has no sensitune"), on(empty.address):
        pass
    version.write_text('__version__ = "0.0.1"')
    empty.client.run(importlib.invalidate_caches)
    with pytest.raises(SensituneError, match=r"has sensitune 0\.0\.1, but this machine"), on(empty.address):
        pass


def test_each_task_checks_versions_since_workers_may_join_late(cluster, monkeypatch):
    with on(cluster.client) as executor:
        versions = {**installed_versions(), "scipy": "0.1"}
        monkeypatch.setattr("sensitune.parallel.cluster.installed_versions", lambda: versions)
        with pytest.raises(SensituneError, match=r"worker at .* Install scipy==0\.1"):
            outputs(executor, [[giving(1)]])


@pytest.mark.parametrize(("listens", "error"), [(False, "Cannot reach a Dask"), (True, "does not answer")])
def test_a_port_that_is_closed_or_silent(impatient, listens, error):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        if listens:
            reserved.listen()
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(SensituneError, match=error), on(address):
            pass


@pytest.mark.parametrize("cluster", ["tcp://127.0.0.1:port", "pigeon://127.0.0.1:1", 8786])
def test_what_is_no_address(cluster):
    with pytest.raises(InputError, match="address"), on(cluster):
        pass


def test_without_dask_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"sensitune\[dask\]"), on("tcp://127.0.0.1:1"):
        pass


@pytest.mark.parametrize("stuck", [False, True])
def test_a_scheduler_that_dies_midway(stuck, tmp_path, monkeypatch, request):
    pid_file = tmp_path / "pid"
    if stuck:
        # Stands for any call of Dask's that waits for an answer that will never come.
        test_ended = threading.Event()
        request.addfinalizer(test_ended.set)
        monkeypatch.setattr("distributed.Queue.get", lambda *_, **__: test_ended.wait() and sys.exit())
    with Cluster(tmp_path, workers=1) as doomed, on(doomed.address) as executor:
        threading.Thread(target=lambda: wait_until(pid_file.exists) and doomed.scheduler.kill()).start()
        with pytest.raises(SensituneError, match="connection to the Dask scheduler"):
            outputs(executor, [[hanging(pid_file)]])
