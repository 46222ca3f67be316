"""CPU time to read and check synthetic files of rising size, beside pandas' reading alone.

python -m benchmarks.reading
"""

import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sensitune.data.checks import check
from sensitune.data.corpus import ReadOptions
from sensitune.data.reading import read_corpus
from sensitune.data.streaming import stream_inputs

# The first is not shown: it loads libraries and kernels.
SIZES = (100, 10_000, 100_000, 1_000_000)


def files(folder: Path, rows: int) -> Iterator[tuple[Path, Callable[..., Any]]]:
    rng = np.random.default_rng(0)
    words = np.array([f"word{number}" for number in range(5000)], object)
    labels = words[rng.integers(0, 20, rows)]
    texts = pd.DataFrame(
        {"text": map(" ".join, words[rng.integers(0, 5000, (rows, 10))].tolist()), "label": labels}
    )
    texts.to_csv(folder / "texts.csv", index=False)
    yield folder / "texts.csv", pd.read_csv
    texts.to_json(folder / "texts.jsonl", orient="records", lines=True)
    yield folder / "texts.jsonl", partial(pd.read_json, lines=True)
    numbers = {f"n{column}": rng.normal(size=rows).round(4) for column in range(5)}
    categories = {f"c{column}": words[rng.integers(0, 30, rows)] for column in range(5)}
    pd.DataFrame({**numbers, **categories, "label": labels}).to_csv(folder / "table.csv", index=False)
    yield folder / "table.csv", pd.read_csv


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    started = time.process_time()
    return function(*arguments), time.process_time() - started


def main() -> None:
    print(f"{'file':12}{'rows':>10}{'MB':>7}{'read':>8}{'check':>8}{'stream':>8}{'pandas':>8}{'ratio':>7}")
    for rows in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            for path, peer in files(Path(folder), rows):
                corpus, reading = timed(read_corpus, path, ReadOptions())
                checking = timed(check, corpus, None)[1]
                batches = stream_inputs(path, corpus.task, corpus.layout, ReadOptions())
                del corpus
                streaming = timed(sum, (len(batch.ids) for batch in batches))[1]
                other = timed(peer, path)[1]
                if rows > SIZES[0]:
                    seconds = "".join(f"{each:8.3f}" for each in (reading, checking, streaming, other))
                    size = path.stat().st_size / 1e6
                    print(f"{path.name:12}{rows:10,}{size:7.1f}{seconds}{reading / other:7.1f}")


if __name__ == "__main__":
    main()
