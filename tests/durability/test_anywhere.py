"""A study gives the same statistics wherever it runs."""

import threading

import pytest

from tests.commands import statistics, summary_of
from tests.durability.processes import stored_fits
from tests.durability.studies import STUDIES
from tests.parallel.loopback import CLIENT_ONLY, Cluster, wait_until


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster"), workers=2) as running:
        yield running


@pytest.mark.parametrize("kind", STUDIES)
def test_one_worker_two_workers_and_dask_without_a_shared_disk_agree(kind, cluster, tmp_path):
    (folder := tmp_path / CLIENT_ONLY).mkdir()
    command = STUDIES[kind](folder)
    with pytest.raises(FileNotFoundError):
        cluster.client.run(command[1].read_bytes)
    places = {"one": ["--jobs", 1], "two": ["--jobs", 2], "dask": ["--cluster", cluster.address]}
    one, two, dask = (summary_of(*command, *where, "--out", folder / name) for name, where in places.items())
    assert statistics(one) == statistics(two) == statistics(dask)
    assert dask["fits"] == one["fits"]
    assert one["fits"]["failed"] == 0


def test_a_built_in_model_under_a_time_limit_agrees(undisturbed, tmp_path):
    summary = summary_of(*undisturbed.command, "--fit-timeout", 600, "--jobs", 1, "--out", tmp_path)
    assert statistics(summary) == undisturbed.statistics


def test_a_dask_worker_killed_midway_changes_nothing(cluster, tmp_path):
    command, run = [*STUDIES["foreign"](tmp_path), "--param", "seconds=0.1"], tmp_path / "dask"
    fits_at_the_kill = []

    def kill():
        fits_at_the_kill.append(len(wait_until(lambda: stored_fits(run))))
        cluster.kill_worker(cluster.workers[0])

    killer = threading.Thread(target=kill)
    killer.start()
    summary = summary_of(*command, "--cluster", cluster.address, "--out", run)
    killer.join()
    cluster.add_workers(1)
    assert fits_at_the_kill[0] < summary["fits"]["run"]
    assert statistics(summary) == statistics(summary_of(*command, "--out", tmp_path / "local"))
