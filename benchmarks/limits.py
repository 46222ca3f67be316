"""Time the refusal of a file past each stated limit, in a process capped at 2 GB.

python -m benchmarks.limits
"""

import gzip
import resource
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path

import openpyxl
import pyarrow as pa
from pyarrow import parquet

from sensitune.data import limits

MEMORY_BYTES = 2_000_000_000
MOST_SECONDS = 5


def oversized_files(folder: Path) -> Iterator[Path]:
    long, deep = "word " * (limits.DOCUMENT_CHARACTERS // 5 + 1), "[" * 1_000_000
    texts = {
        "document.csv": f"text,label\n{long},a\n",
        "document.jsonl": f'{{"text": "{long * 10}", "label": "a"}}\n',
        "document.html": f'<p><a class="extraction-tag">{long}</a></p>',
        "sentence.conll": "word O\n" * (limits.SENTENCE_TOKENS + 1),
        "nesting.json": deep,
        "classes.csv": "text,label\n" + "".join(f"a b,c{n // 2}\n" for n in range(2 * limits.CLASSES + 2)),
        "columns.csv": ("a," * limits.COLUMNS + "label\n") * 30,
        "nesting.yml": "- " * len(deep),
        "length.yml": f"nlu: {long}",
        "cells.arff": "@relation a\n"
        + "".join(f"@attribute a{n} real\n" for n in range(limits.COLUMNS))
        + "@data\n"
        + "{}\n" * 10_000,
        "features.libsvm": f"1 {limits.FEATURES + 1}:1\n",
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
        yield folder / name
    block = b"a text,a\n" * 1_000_000
    blocks = limits.UNPACKED_BYTES // len(block) + 1
    (folder / "unpacked.csv.gz").write_bytes(gzip.compress(block) * 10 * blocks)
    yield folder / "unpacked.csv.gz"
    archive = zipfile.ZipFile(folder / "unpacked.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1)
    with archive, archive.open("xl/sharedStrings.xml", "w") as part:
        for _ in range(blocks):
            part.write(block)
    yield folder / "unpacked.xlsx"
    (folder / "unpacked.zip").write_bytes((folder / "unpacked.xlsx").read_bytes().replace(b"xl/", b"my/"))
    yield folder / "unpacked.zip"
    with zipfile.ZipFile(folder / "files.zip", "w") as archive:
        for number in range(limits.ARCHIVED_FILES + 1):
            archive.writestr(f"a/{number}.txt", "")
    yield folder / "files.zip"
    batch = pa.table({"text": [block.decode()]})
    options = pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_stream(folder / "unpacked.arrow", batch.schema, options=options) as writer:
        for _ in range(blocks):
            writer.write_table(batch)
    yield folder / "unpacked.arrow"
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = workbook.active["XFD1048576"] = "text"
    workbook.save(folder / "cells.xlsx")
    yield folder / "cells.xlsx"
    repeated = pa.DictionaryArray.from_arrays([0] * 100_000, [long[:100_000]])
    parquet.write_table(pa.table({"text": repeated}), folder / "unpacked.parquet")
    yield folder / "unpacked.parquet"
    zeros = pa.chunked_array([pa.repeat(False, limits.CELLS // 100)] * 101)
    parquet.write_table(pa.table({"label": zeros}), folder / "cells.parquet")
    yield folder / "cells.parquet"


def cap_memory() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))


def main() -> None:
    failed = False
    with tempfile.TemporaryDirectory() as folder:
        for path in oversized_files(Path(folder)):
            started = time.perf_counter()
            command = [sys.executable, "-m", "sensitune", "check", path]
            ended = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap_memory)
            seconds, said = time.perf_counter() - started, " ".join(ended.stderr.split())
            failed |= ended.returncode != 2 or seconds > MOST_SECONDS or "limit of" not in said
            print(f"{path.name:20} exit {ended.returncode} in {seconds:.1f} s: {said[-250:]}", flush=True)
    raise SystemExit(failed)


if __name__ == "__main__":
    main()
