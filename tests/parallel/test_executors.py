"""One suite for every executor."""

import _thread
import ctypes
import importlib
import os
import signal
import sys
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from sensitune.core.errors import InputError, SensituneError
from sensitune.parallel import make_executor
from sensitune.parallel.executor import Lost
from sensitune.parallel.resources import usable_cores
from tests.parallel.loopback import is_dead, wait_until
from tests.parallel.steps import call, giving, hanging, outputs

isolated = pytest.mark.parametrize("make", ["processes", "dask"], indirect=True)
background = pytest.mark.parametrize("make", ["threads", "processes", "dask"], indirect=True)
every = pytest.mark.parametrize("make", ["serial", "threads", "processes", "dask"], indirect=True)


@pytest.fixture
def make(request):
    kind = request.param
    client = request.getfixturevalue("cluster").client if kind == "dask" else None
    return partial(
        make_executor, jobs=None if kind == "serial" else 2, threads=kind == "threads", cluster=client
    )


@every
def test_steps_of_a_task_run_in_order_and_carry_state(make):
    lengths = np.random.default_rng(0).integers(0, 5, 120)
    tasks = [[giving((task, step)) for step in range(length)] for task, length in enumerate(lengths)]
    with make() as executor:
        assert outputs(executor, []) == []
        assert outputs(executor, tasks) == [
            [((task, step), step) for step in range(length)] for task, length in enumerate(lengths)
        ]


@every
def test_what_is_carried_need_not_be_picklable(make):
    def work(step, carried):
        return carried is not None, threading.Lock()

    with make() as executor:
        assert outputs(executor, [[1, 2]], work) == [[False, True]]


@every
def test_an_error_in_the_work_reaches_the_caller(make):
    with make() as executor:
        with pytest.raises(ZeroDivisionError, match="division by zero"):
            outputs(executor, [[giving(1), lambda: 1 / 0]])
        assert outputs(executor, [[giving(1)]]) == [[(1, 0)]]


@every
def test_nothing_starts_after_the_deadline(make, tmp_path):
    with make() as executor:
        assert list(executor.run(call, [[(tmp_path / "ran").touch]], time.monotonic())) == []
    assert not (tmp_path / "ran").exists()


@every
def test_large_arrays_arrive_whole(make):
    matrix = np.random.default_rng(0).random((300, 200))
    arrays = [
        matrix,
        np.asfortranarray(matrix),
        matrix[::2, ::3],
        np.arange(70_001, dtype=np.int8),
        matrix + 1,
    ]

    def work(step, carried):
        return (arrays[step], arrays[step].flags.aligned and arrays[step].flags.writeable), None

    with make() as executor:
        [found] = outputs(executor, [range(len(arrays))], work)
    for (array, usable), expected in zip(found, arrays, strict=True):
        np.testing.assert_array_equal(array, expected, strict=True)
        assert usable


@background
def test_two_steps_run_at_once(make, tmp_path):
    def meet(mine, other):
        (tmp_path / mine).touch()
        give_up = time.monotonic() + 60
        while not (tmp_path / other).exists() and time.monotonic() < give_up:
            time.sleep(0.01)
        return (tmp_path / other).exists()

    with make() as executor:
        assert executor.workers == 2
        found = outputs(executor, [[partial(meet, "a", "b")], [partial(meet, "b", "a")]])
    assert found == [[(True, 0)], [(True, 0)]]


@background
def test_no_task_waits_behind_a_long_one(make, tmp_path):
    with make() as executor:
        run = executor.run(call, [[hanging(tmp_path / "pid")], *[[partial(time.sleep, 0.06)]] * 6])
        assert sorted(next(run).task for _ in range(6)) == [1, 2, 3, 4, 5, 6]
        wait_until((tmp_path / "pid").exists)
        (tmp_path / "pid").unlink()
        assert next(run).task == 0


@background
def test_the_deadline_does_not_wait_for_a_running_step(make, tmp_path):
    with make() as executor:
        task = [hanging(tmp_path / "pid"), (tmp_path / "ran").touch]
        assert list(executor.run(call, [task], time.monotonic() + 0.3)) == []
    (tmp_path / "pid").unlink(missing_ok=True)


@background
def test_ctrl_c_stops_a_run_and_no_further_step_starts(make, tmp_path, request):
    # A test run that was started in the background ignores SIGINT.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(partial(signal.signal, signal.SIGINT, before))
    pid_file, earlier = tmp_path / "pid", set(threading.enumerate())
    threading.Thread(target=lambda: wait_until(pid_file.exists) and _thread.interrupt_main()).start()
    with pytest.raises(KeyboardInterrupt), make() as executor:
        outputs(executor, [[hanging(pid_file), (tmp_path / "ran").touch]])
    pid = int(pid_file.read_text())
    wait_until(lambda: pid == os.getpid() or is_dead(pid))
    pid_file.unlink()
    wait_until(
        lambda: "sensitune-worker" not in {thread.name for thread in {*threading.enumerate()} - earlier}
    )
    assert not (tmp_path / "ran").exists()


@background
def test_a_slow_step_is_handed_over_before_its_task_ends(make, tmp_path):
    with make() as executor:
        run = executor.run(call, [[partial(time.sleep, 1.1), hanging(tmp_path / "pid")]])
        assert next(run).output == (None, 0)
        wait_until((tmp_path / "pid").exists)
        (tmp_path / "pid").unlink()
        assert [finished.output for finished in run] == [("released", 1)]


@background
def test_blas_has_one_thread(make):
    def blas_threads():
        np.ones((2, 2)) @ np.ones((2, 2))
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with make() as executor:
        assert outputs(executor, [[blas_threads]]) == [[({1}, 0)]]


@isolated
def test_nested_parallel_code_sees_one_core(make):
    def cores():
        return usable_cores(), os.environ["OMP_NUM_THREADS"], os.environ["NUMBA_NUM_THREADS"]

    with make() as executor:
        assert outputs(executor, [[cores]]) == [[((1, "1", "1"), 0)]]


@isolated
def test_each_work_goes_out_once(make, tmp_path, request):
    if client := make.keywords["cluster"]:
        # Every two seconds, Dask's memory manager drops the copies of data that no task is waiting for.
        client.amm.stop()
        request.addfinalizer(client.amm.start)

    class Work:
        def run(self, step, carried):
            return self.name, None

        def __setstate__(self, state):
            self.name = state["name"]
            with (tmp_path / "loads").open("a") as log:
                print(os.getpid(), self.name, file=log)

    works = [Work(), Work()]
    works[0].name, works[1].name = "a", "b"
    with make() as executor:
        for work in works * 3:
            assert outputs(executor, [[1]] * 10, work.run) == [[work.name]] * 10
    loads = (tmp_path / "loads").read_text().splitlines()
    assert 2 <= len(set(loads)) == len(loads) <= 4


@isolated
def test_workers_do_not_pile_up_old_works(make):
    def count_works(step, carried, data):
        return Path("/proc/self/maps").read_text().count("sensitune-work"), None

    with make() as executor:
        works = (partial(count_works, data=np.zeros(10_000)) for _ in range(16))
        counts = [outputs(executor, [[1]], work)[0][0] for work in works]
    assert 1 <= max(counts) <= 6


def fork_and_die():
    if os.fork() == 0:
        time.sleep(600)
    os._exit(4)


@isolated
@pytest.mark.parametrize(
    ("fatal", "reason"),
    [
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "signal 9"),
        (lambda: ctypes.string_at(0), "signal 11"),
        (lambda: sys.exit(3), "exited with code 3"),
        (fork_and_die, "exited with code 4"),
        (lambda: threading.Lock(), "could not be sent back"),
    ],
)
def test_a_fatal_step_alone_is_lost(make, fatal, reason):
    quick = [[giving(0)]] * 20
    with make() as executor:
        found = outputs(executor, [*quick, [giving(1), fatal, giving(2)], *quick])
    before, lost, after = found.pop(20)
    assert (before, after) == ((1, 0), (2, 0))
    assert reason in lost.reason
    assert found == [[(0, 0)]] * 40


@isolated
def test_an_output_that_cannot_be_unpickled_is_lost(make):
    class Unreadable:
        def __reduce__(self):
            return int, ("no number",)

    with make() as executor:
        [[lost]] = outputs(executor, [[Unreadable]])
    assert "no number" in lost.reason


@every
def test_a_step_that_overruns_is_killed(make, tmp_path):
    with make(step_timeout=1.5) as executor:
        found = outputs(executor, [[giving(1), hanging(tmp_path / "pid"), giving(2)]])
    assert found == [[(1, 0), Lost("it ran past the time limit of 1.5 s"), (2, 0)]]
    assert is_dead(int((tmp_path / "pid").read_text()))


@isolated
def test_printing_and_reading_do_not_disturb_the_messages(make):
    def chatter():
        os.write(1, b"from C code\n")
        return sys.stdin.read()

    with make() as executor:
        assert outputs(executor, [[chatter]]) == [[("", 0)]]


@isolated
def test_an_error_that_cannot_be_pickled_keeps_its_message(make):
    def fail():
        raise ValueError("the cause", threading.Lock())

    with make() as executor, pytest.raises(RuntimeError, match=r"ValueError.*the cause") as raised:
        outputs(executor, [[fail]])
    assert "in fail" in str(raised.value.__cause__)


@isolated
def test_work_that_cannot_travel_is_explained(make):
    class Unloadable:
        def __reduce__(self):
            return importlib.import_module, ("a_module_that_workers_lack",)

    with make() as executor:
        with pytest.raises(InputError, match=r"cannot be sent to a worker.*lock"):
            outputs(executor, [[1]], partial(call, threading.Lock()))
        with pytest.raises(SensituneError, match=r"cannot load the model.*a_module_that_workers_lack"):
            outputs(executor, [[1]], Unloadable())


@isolated
def test_an_edited_module_is_never_answered_by_its_old_code(make, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    for answer in (1, 22):
        (tmp_path / "edited_model.py").write_text(f"def answer(): return {answer}")
        step = importlib.import_module("edited_model").answer
        with make() as executor:
            assert outputs(executor, [[step]] * 8) == [[(answer, 0)]] * 8
        del sys.modules["edited_model"]
        with make() as executor:
            outputs(executor, [[int]] * 8)
