"""Every task type, interface and size beside its peer, as whole processes on synthetic data.

Usage: python -m benchmarks.matrix [--tasks TASK ...] [--sizes SIZE ...]
"""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks import synthetic
from benchmarks.cases import Case
from benchmarks.processes import SENSITUNE, Measured, measure, peer, print_header, print_row

SIZES = {"small": 100, "usual": 1_000, "large": 10_000}


def library(*arguments: object) -> Measured:
    return measure(sys.executable, "-m", "benchmarks.library", *arguments)


def studies(case: Case, task: str):
    if task == "extraction":
        yield "`tune`", case.run("tune", "--family", "linear"), peer("crf", case.split[0])
        return
    for command, function in {"dataset": "dataset_sensitivity", "tune": "hyperparameter_sensitivity"}.items():
        theirs = peer("scikit", command, *case.split)
        yield f"`{command}`", case.run(command, "--family", "linear"), theirs
        yield f"`{function}`", library(command, *case.split), theirs
    yield "`GridSearchCV`", library("drop-in", *case.split), theirs


def chores(case: Case):
    """On the run that `studies` left."""
    train, test = case.split
    model = case.folder / "model.joblib"
    peer("scikit", "fit", train, model)
    yield (
        "`predict`",
        measure(*SENSITUNE, "predict", case.out, train),
        peer("scikit", "predict", model, train),
    )
    yield (
        "`report`",
        measure(*SENSITUNE, "report", case.out, "--metric", "f1_weighted"),
        peer("chores", "report", test, case.out / "model/predictions.jsonl"),
    )
    yield "`check`", measure(*SENSITUNE, "check", train), peer("chores", "check", train)


def race(folder: Path, task: str, rows: int) -> None:
    train, test = (
        synthetic.write(folder / f"{seed}.jsonl", task, count, seed)
        for seed, count in enumerate([rows, rows // 4])
    )
    case = Case.of(folder, train, "--test", test)
    for races in [studies(case, task), *([chores(case)] if task == "text" else [])]:
        for interface, ours, theirs in races:
            print_row(task, f"{rows:,}", interface, ours, theirs, f"{theirs.seconds / ours.seconds:.1f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=synthetic.TASKS, default=list(synthetic.TASKS))
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    options = parser.parse_args()
    print_header("task", "training rows", "interface", "sensitune", "peer", "ratio")
    for task in options.tasks:
        for size in options.sizes:
            with tempfile.TemporaryDirectory() as folder:
                race(Path(folder), task, SIZES[size])


if __name__ == "__main__":
    main()
