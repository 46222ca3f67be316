"""What is particular to threads and processes on this machine."""

import multiprocessing.connection
import os
import signal
import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from sensitune.parallel import make_executor
from sensitune.parallel.executor import Lost
from tests.parallel.loopback import is_dead, wait_until
from tests.parallel.steps import call, giving, outputs

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses what only Linux offers")


def processes(jobs=1, **options):
    return make_executor(jobs=jobs, threads=False, **options)


def test_serial_steps_run_on_the_callers_thread():
    with processes(None) as executor:
        assert outputs(executor, [[threading.get_ident]]) == [[(threading.get_ident(), 0)]]


def test_threads_do_not_run_far_ahead_of_the_consumer():
    started = []
    with make_executor(jobs=2, threads=True) as executor:
        run = executor.run(call, [[partial(started.append, None)]] * 1000)
        next(run)
        time.sleep(0.2)
        assert len(started) < 50
    assert list(run) == []


def test_threads_share_the_last_tasks_instead_of_leaving_one_alone():
    tasks = [[partial(time.sleep, 0.001)] * 10] * 5
    with make_executor(jobs=2, threads=True) as executor:
        order = [(finished.task, finished.step) for finished in executor.run(call, tasks)]
    assert len(order) == 50
    assert order.index((4, 0)) < max(order.index((task, 9)) for task in range(4))
    assert order.index((2, 0)) > min(order.index((0, 9)), order.index((1, 9)))


def test_compiling_does_not_count_towards_the_time_limit():
    from numba.core import compiler_lock

    def work(seconds, carried):
        with compiler_lock.global_compiler_lock, compiler_lock.global_compiler_lock:
            time.sleep(seconds)
        return time.sleep(600 * (not seconds)), None

    with processes(step_timeout=2) as executor:
        assert outputs(executor, [[2.5, 0]], work) == [[None, Lost("it ran past the time limit of 2 s")]]


def test_workers_stay_warm_for_the_next_executor():
    with processes() as executor:
        first = outputs(executor, [[os.getpid]])
    with processes() as executor:
        assert outputs(executor, [[os.getpid]]) == first != [[(os.getpid(), 0)]]


def test_a_worker_may_have_workers_of_its_own():
    def nested():
        with processes() as inner:
            return outputs(inner, [[os.getppid]]) == [[(os.getpid(), 0)]]

    with processes() as executor:
        assert outputs(executor, [[nested]]) == [[(True, 0)]]


def test_a_worker_killed_while_idle_costs_no_step():
    with processes() as executor:
        [[(pid, _)]] = outputs(executor, [[os.getpid]])
        os.kill(pid, 9)
        wait_until(lambda: is_dead(pid))
        assert outputs(executor, [[giving(1)]]) == [[(1, 0)]]


def test_workers_follow_the_environment_and_directory(tmp_path, monkeypatch):
    with processes() as executor:
        outputs(executor, [[giving(1)]])
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("A_SETTING", "changed")
    with processes() as executor:
        found = outputs(executor, [[lambda: (Path.cwd(), os.environ["A_SETTING"])]])
    assert found == [[((tmp_path, "changed"), 0)]]


def test_slow_tasks_behind_quick_ones_are_still_shared():
    def slow():
        time.sleep(0.2)
        return os.getpid()

    with processes(2) as executor:
        wait_until(lambda: len({pid for [(pid, _)] in outputs(executor, [[slow]] * 2)}) == 2)
        found = outputs(executor, [[giving(0)]] * 200 + [[slow]] * 4 + [[giving(0)]] * 200)
    assert len({pid for [(pid, _)] in found[200:204]}) == 2


@linux_only
def test_large_arrays_are_mapped_and_a_write_stays_private():
    data = np.zeros(1_000_000)

    def work(step, carried):
        if step == "die":
            os._exit(1)
        data[0] += 1
        return (data[0], "sensitune-work" in Path("/proc/self/maps").read_text()), None

    with processes() as executor:
        [[first, _, in_new_worker]] = outputs(executor, [["write", "die", "write"]], work)
    assert first == in_new_worker == (1, True)


def run_script(tmp_path, body):
    script = tmp_path / "script.py"
    script.write_text(f"import os, sys\nfrom sensitune.parallel import make_executor\n{body}")
    return subprocess.Popen(
        [sys.executable, "-W", "error", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def test_a_script_needs_no_main_guard_and_may_fork(tmp_path):
    body = """
print("start", flush=True)
class Doubler:
    def __call__(self, step, carried):
        return 2 * step, None
def double(number):
    with make_executor(jobs=1, threads=False) as executor:
        print(*[finished.output for finished in executor.run(Doubler(), [[number]])], flush=True)
double(1)
import warnings; warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
if os.fork() == 0:
    double(2)
    sys.exit()
os.wait()
double(3)
"""
    assert run_script(tmp_path, body).communicate(timeout=120) == ("start\n2\n4\n6\n", "")


def test_data_travels_by_pipe_where_it_cannot_be_shared(tmp_path, monkeypatch):
    # Under a limit on file sizes, Python would leave torn bytecode behind.
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    body = """
import numpy, resource
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
data = numpy.ones(100_000)
with make_executor(jobs=1, threads=False) as executor:
    print(next(executor.run(lambda step, carried: (data.sum(), None), [[1]])).output)
"""
    assert run_script(tmp_path, body).communicate(timeout=120) == ("100000.0\n", "")


@linux_only
def test_no_worker_outlives_a_killed_parent(tmp_path):
    body = """
def work(step, carried):
    import subprocess
    child = subprocess.Popen(["sleep", "600"])
    print(os.getpid(), child.pid, flush=True)
    sum(range(10**12))  # Holds the GIL.
with make_executor(jobs=1, threads=False) as executor:
    list(executor.run(work, [[1]]))
"""
    with run_script(tmp_path, body) as parent:
        worker, grandchild = map(int, parent.stderr.readline().split())
        parent.kill()
    wait_until(lambda: is_dead(worker) and is_dead(grandchild), seconds=20)


def test_a_resting_worker_retires(tmp_path):
    body = """
sys.path.append(os.getcwd())
from sensitune.parallel import pool
from tests.parallel.loopback import is_dead, wait_until
pool.IDLE_SECONDS = 0.5
def pid():
    with make_executor(jobs=1, threads=False) as executor:
        [finished] = executor.run(lambda step, carried: (os.getpid(), None), [[1]])
    return finished.output
first = pid()
wait_until(lambda: is_dead(first))
print(pid() != first)
"""
    assert run_script(tmp_path, body).communicate(timeout=120) == ("True\n", "")


@pytest.mark.parametrize("busy", ["hashlib.pbkdf2_hmac('sha1', b'', b'', 2**31 - 1)", "time.sleep(600)"])
def test_ctrl_c_waits_for_no_kernel_and_cannot_be_swallowed(tmp_path, busy):
    body = f"""
import contextlib, hashlib, signal, time
from sensitune.parallel.interrupts import exit_on_ctrl_c
signal.signal(signal.SIGINT, signal.default_int_handler)
exit_on_ctrl_c("Stopped.")
print(flush=True)
while True:
    with contextlib.suppress(BaseException):
        {busy}
"""
    with run_script(tmp_path, body) as process:
        process.stdout.readline()
        time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        try:
            assert (process.communicate(timeout=60), process.returncode) == (("", "Stopped.\n"), 130)
        finally:
            process.kill()


@linux_only
def test_ctrl_c_amid_workers_prints_only_its_message_and_leaves_no_semaphore(tmp_path):
    body = """
import signal, time
from sensitune.parallel.interrupts import exit_on_ctrl_c
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.warnoptions.clear()  # As errors, the resource tracker's warnings would not be printed.
exit_on_ctrl_c("Stopped.")
with make_executor(jobs=1, threads=False) as executor:
    for finished in executor.run(lambda seconds, carried: (time.sleep(seconds), None), [[0, 600]]):
        print(flush=True)
"""
    with run_script(tmp_path, body) as process:
        process.stdout.readline()
        semaphores = list(Path("/dev/shm").glob(f"sem.loky-{process.pid}-*"))
        process.send_signal(signal.SIGINT)
        try:
            assert (process.communicate(timeout=60), process.returncode) == (("", "Stopped.\n"), 130)
        finally:
            process.kill()
    assert semaphores
    assert not any(map(Path.exists, semaphores))


@linux_only
def test_a_daemon_process_may_have_workers_and_does_not_wait_for_them(tmp_path):
    body = """
import multiprocessing
def search():
    with make_executor(jobs=1, threads=False) as executor:
        print(next(executor.run(lambda step, carried: (step, None), [[7]])).output)
child = multiprocessing.get_context("fork").Process(target=search, daemon=True)
child.start()
child.join()
"""
    assert run_script(tmp_path, body).communicate(timeout=60) == ("7\n", "")


def test_no_file_of_the_current_folder_is_imported_for_a_library(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "random.py").write_text("raise SystemExit('the wrong module')")
    body = f"""
os.chdir({str(tmp_path / "data")!r})
with make_executor(jobs=1, threads=False) as executor:
    print(next(executor.run(lambda step, carried: (step, None), [[7]])).output)
"""
    assert run_script(tmp_path, body).communicate(timeout=60) == ("7\n", "")


def test_a_worker_that_grows_large_keeps_what_it_carries():
    def work(seconds, carried):
        time.sleep(seconds)
        return os.getpid(), np.ones(40_000_000) if carried is None else carried

    with processes() as executor:
        [pids] = outputs(executor, [[1.1, 0.5, 0]], work)
    assert len(set(pids)) == 1


def test_a_worker_that_dies_amid_its_answer_costs_one_step():
    def die_amid_answer():
        def send_half(connection, message):
            os.write(connection.fileno(), len(message).to_bytes(4) + message[:10])
            os._exit(5)

        multiprocessing.connection.Connection.send_bytes = send_half

    with processes() as executor:
        found = outputs(executor, [[die_amid_answer, giving(1)]])
    assert found == [[Lost("its process exited with code 5"), (1, 0)]]


def test_a_program_ends_although_a_step_left_a_thread_running():
    program = """if True:
        import threading
        from sensitune.parallel import make_executor

        def work(step, carried):
            threading.Thread(target=threading.Event().wait).start()
            return step, None

        with make_executor(jobs=1, threads=False) as executor:
            print(*(finished.output for finished in executor.run(work, [["done"]])))
    """
    assert subprocess.check_output([sys.executable, "-c", program], text=True, timeout=60) == "done\n"
