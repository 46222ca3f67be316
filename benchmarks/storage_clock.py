"""Runs a sensitune command, then prints CPU seconds: of durability, of all storing, and of the whole.

Durability is what a run that could not be resumed would save: the lock, the keys, the checksums and the
renaming. Storing adds the writing of predictions and models, which `report` and `predict` need in any case.
"""

import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path

from sensitune.storage import files
from sensitune.storage import run_dir as folder

spent = Counter()


def clocked(account, function):
    def call(*arguments, **options):
        started = time.thread_time()
        try:
            return function(*arguments, **options)
        finally:
            spent[account] += time.thread_time() - started

    return call


@contextmanager
def clocked_claim(*arguments, claim=folder.claim):
    with ExitStack() as stack:
        yield clocked("beside files", stack.enter_context)(claim(*arguments))


if __name__ == "__main__":
    # Before their users are imported, which bind these names.
    folder.claim = clocked_claim
    files.write_state, files.read_state = (clocked("files", f) for f in (files.write_state, files.read_state))
    from sensitune.study import fit

    for account, owner, name in [
        ("within files", files, "_checksum"),
        ("within files", Path, "replace"),
        ("beside files", fit.Trainer, "_keys"),
    ]:
        setattr(owner, name, clocked(account, getattr(owner, name)))
    from sensitune.cli.main import main

    try:
        main()
    finally:
        beside = spent["beside files"]
        print(beside + spent["within files"], beside + spent["files"], time.process_time())
