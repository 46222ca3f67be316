import os
import signal

import pytest

from sensitune.parallel import make_executor, resources
from sensitune.parallel.executor import Lost
from sensitune.storage.files import write_file
from tests.parallel.steps import giving, outputs

V1 = "4:memory:/pod/box\n2:cpu,cpuacct:/pod/box\n1:name=systemd:/\n"
V2 = "0::/pod/box\n"


@pytest.fixture
def container(tmp_path, monkeypatch):
    monkeypatch.setattr(resources, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(resources, "_CGROUPS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(16), raising=False)
    monkeypatch.delenv(resources.MAX_CORES_VARIABLE, raising=False)

    def describe(membership, files):
        for name, content in {"membership": membership, **files}.items():
            write_file(tmp_path / name, content)

    return describe


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("", {}, 16),
        (V2, {"pod/box/cpu.max": "max 100000\n"}, 16),
        (V2, {"pod/box/cpu.max": "250000 100000\n"}, 3),
        (V2, {"pod/box/cpu.max": "800000 100000\n", "pod/cpu.max": "10000 100000\n"}, 1),
        (V2, {"cpu.max": "6400000 100000\n"}, 16),
        (V1, {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 16),
        (V1, {"cpu/cpu.cfs_quota_us": "400000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 4),
    ],
)
def test_cores(container, membership, files, cores):
    container(membership, files)
    assert resources.usable_cores() == cores


@pytest.mark.parametrize(
    ("membership", "file"), [(V2, "pod/memory.max"), (V1, "memory/pod/box/memory.limit_in_bytes")]
)
def test_workers_fit_the_memory_limit(container, membership, file):
    container(membership, {file: "4000000\n", "memory.max": "max\n"})
    assert [resources.workers_that_fit(8, each) for each in (0, 1000, 10**6, 10**9)] == [8, 8, 3, 1]
    with make_executor(jobs=8, threads=False, memory_per_worker=10**9) as executor:
        assert len({pid for [(pid, _)] in outputs(executor, [[os.getpid]] * 8)}) == 1


@pytest.mark.parametrize(
    ("kills", "output"), [(1, ("fitted", 1)), (9, Lost("its process was killed for lack of memory"))]
)
def test_a_step_killed_for_memory_is_redone_with_fewer_workers(tmp_path, monkeypatch, kills, output):
    events = tmp_path / "vmstat"
    events.write_text("pgfault 5\noom_kill 0\n")
    monkeypatch.setattr(resources, "_MEMORY_EVENTS", events)

    def hungry():
        if (count := int(events.read_text().split()[-1])) < kills:
            events.write_text(f"pgfault 5\noom_kill {count + 1}\n")
            os.kill(os.getpid(), signal.SIGKILL)
        return "fitted"

    with make_executor(jobs=2, threads=False) as executor:
        assert outputs(executor, [[giving(1), hungry], [giving(2)]]) == [[(1, 0), output], [(2, 0)]]
        assert executor.workers == 1
