"""Times `select` beside `predict` on a large pool of synthetic tickets. The replay's fits are counted."""

import argparse
import csv
import tempfile
from pathlib import Path

from benchmarks.processes import SENSITUNE, measure, print_header, print_row
from sensitune.synthetic import tickets


def write(path: Path, **columns: list[str]) -> Path:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--count", type=int, default=1_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, (texts, labels) = Path(scratch), tickets(2_000, seed=1)
        train, run = write(folder / "train.csv", text=texts, label=labels), folder / "run"
        pool = write(folder / "pool.csv", text=tickets(options.rows, seed=2)[0])
        measure(*SENSITUNE, "try", train, "--family", "linear", "--out", run)
        predict = measure(*SENSITUNE, "predict", run, pool)
        select = measure(
            *SENSITUNE, "select", run, pool, "--count", options.count, "--out", folder / "batch.csv"
        )
    print_header("rows", "predict", "select", "ratio")
    print_row(f"{options.rows:,}", predict, select, f"{select.seconds / predict.seconds:.2f}")
    print(select.output)


if __name__ == "__main__":
    main()
