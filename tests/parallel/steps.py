"""Work whose steps are functions, and the steps that several tests use."""

import os
import time
from functools import partial


def call(step, carried):
    """Outputs what the step returns with the number of steps before it in the chain."""
    before = carried or 0
    return (step(), before), before + 1


def giving(value):
    return lambda: value


def hanging(pid_file):
    """Writes its process's id, and stays for as long as the file does."""
    return partial(_hang, pid_file)


def _hang(pid_file):
    partial_file = pid_file.with_suffix(".partial")
    partial_file.write_text(str(os.getpid()))
    partial_file.replace(pid_file)
    while pid_file.exists():
        time.sleep(0.01)
    return "released"


def outputs(executor, tasks, work=call):
    """Each task's outputs, having checked that every step came once and in order."""
    found = [[] for _ in tasks]
    for finished in executor.run(work, tasks):
        assert finished.step == len(found[finished.task])
        found[finished.task].append(finished.output)
    assert list(map(len, found)) == list(map(len, tasks))
    return found
