"""Start-up, growth with the data, and streaming: `python -m benchmarks.scale [start] [growth] [predict]`."""

import sys
import tempfile
from pathlib import Path

from benchmarks import synthetic
from benchmarks.processes import SENSITUNE, measure, median_of, peer, print_header, print_row

GROWTH = (10_000, 100_000, 1_000_000)
PREDICTED = (100_000, 1_000_000)


def texts(folder: Path, rows: int) -> Path:
    path = folder / f"{rows}.jsonl"
    return path if path.exists() else synthetic.write(path, "text", rows)


def start(folder: Path) -> None:
    print_header("command", "sensitune")
    print_row("`--help`", median_of(measure, *SENSITUNE, "--help"))
    for title in ("first", "later"):
        demo = measure(*SENSITUNE, "demo", "--out", folder / title, NUMBA_CACHE_DIR=str(folder / "cache"))
        print_row(f"`demo`, {title} run", demo)


def growth(folder: Path) -> None:
    print_header("texts", "default `run`", "time", "memory")
    measure(*SENSITUNE, "run", texts(folder, 2_000), "--family", "linear", "--out", folder / "compiling")
    before = None
    for rows in GROWTH:
        run = measure(
            *SENSITUNE, "run", texts(folder, rows), "--family", "linear", "--out", folder / f"run {rows}"
        )
        factors = [run.seconds / before.seconds, run.megabytes / before.megabytes] if before else []
        print_row(f"{rows:,}", run, *([f"{factor:.1f}x" for factor in factors] or ["", ""]))
        before = run


def predict(folder: Path) -> None:
    train, ours, theirs = texts(folder, 10_000), folder / "ours", folder / "theirs.joblib"
    measure(*SENSITUNE, "try", train, "--test", texts(folder, 2_000), "--out", ours)
    peer("scikit", "fit", train, theirs)
    print_header("texts", "`predict`", "scikit-learn", "ratio")
    for rows in PREDICTED:
        own = median_of(measure, *SENSITUNE, "predict", ours, texts(folder, rows))
        other = median_of(peer, "scikit", "predict", theirs, texts(folder, rows))
        print_row(f"{rows:,}", own, other, f"{other.seconds / own.seconds:.1f}x")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (start, growth, predict)}
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or parts:
            parts[name](Path(scratch))
            print()
