"""Start-up, growth with the data, and streaming: `python -m benchmarks.scale [start] [growth] [predict]`."""

import sys
import tempfile
from pathlib import Path

from benchmarks import synthetic
from benchmarks.processes import SENSITUNE, Measured, measure, median_of, peer, print_header, print_row

GROWTH = (10_000, 100_000)
FAMILIES = {
    "text": ("linear", "characters", "embeddings"),
    "table": ("linear", "boosting"),
    "extraction": ("linear",),
}
PREDICTED = (100_000, 1_000_000)


def data(folder: Path, task: str, rows: int) -> Path:
    path = folder / f"{task} {rows}.jsonl"
    return path if path.exists() else synthetic.write(path, task, rows)


def texts(folder: Path, rows: int) -> Path:
    return data(folder, "text", rows)


def start(folder: Path) -> None:
    print_header("command", "sensitune")
    print_row("`--help`", median_of(measure, *SENSITUNE, "--help"))
    for title in ("first", "later"):
        demo = measure(*SENSITUNE, "demo", "--out", folder / title, NUMBA_CACHE_DIR=str(folder / "cache"))
        print_row(f"`demo`, {title} run", demo)


def growth(folder: Path) -> None:
    def run(task: str, family: str, rows: int) -> Measured:
        with tempfile.TemporaryDirectory() as out:
            return measure(*SENSITUNE, "run", data(folder, task, rows), "--family", family, "--out", out)

    print_header("data", "family", *(f"{rows:,} rows" for rows in GROWTH), "time", "memory")
    for task, families in FAMILIES.items():
        for family in families:
            # Compiles whatever is not compiled yet.
            run(task, family, 300)
            small, large = (run(task, family, rows) for rows in GROWTH)
            factors = large.seconds / small.seconds, large.megabytes / small.megabytes
            print_row(task, f"`{family}`", small, large, *(f"{factor:.1f}x" for factor in factors))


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
