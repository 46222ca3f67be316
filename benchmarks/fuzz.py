"""Feed damaged files to each reader. Anything but a result or an `InputError` is a fault, and so is a hang.

python -m benchmarks.fuzz                               ten CPU minutes for each reader, two at a time
python -m benchmarks.fuzz conll --seconds 60 --seed 3   a slice of one; each seed gives other files
"""

import argparse
import gzip
import io
import json
import random
import signal
import tempfile
import time
import traceback
import warnings
import zipfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from itertools import repeat
from pathlib import Path

from sensitune.core.errors import InputError
from sensitune.data import source
from sensitune.data.checks import check
from sensitune.data.corpus import ReadOptions
from sensitune.data.reading import apply_split, read_corpus, read_test
from sensitune.data.storing import fingerprint
from sensitune.data.streaming import stream_inputs
from tests.data.samples import as_zip, sample_files, write

TARGETS = {
    "csv": ["texts.csv", "unnamed.csv", "headerless.tsv", "lists.csv"],
    "table": ["table.csv", "prices.csv", "table.jsonl"],
    "json": [
        *("texts.jsonl", "texts.json", "spans.jsonl", "fields.jsonl", "tokens.jsonl", "doccano.jsonl"),
        *("prodigy.jsonl", "binary.jsonl", "studio_spans.json", "studio_choices.json", "studio_flat.json"),
        *("studio.csv", "argilla.jsonl", "argilla_flat.jsonl", "spacy.json"),
        *("argilla_records.jsonl", "groups.jsonl", "sequence.jsonl"),
    ],
    "conll": ["tokens.conll", "tokens.conllu"],
    "fasttext": ["fasttext.txt", "quoted.txt"],
    "libsvm": ["features.libsvm"],
    "tagged": ["invoices/one.html", "tagged.csv"],
    "brat": ["brat/one.ann", "brat/one.txt"],
    "arff": ["table.arff"],
    "rasa": ["nlu.yml"],
    "binary": ["table.xlsx", "table.parquet", "texts.arrow", "classes.zip"],
}
PIECES = [
    *(bytes([byte]) for byte in b"\"',;\t|\n\r \0:#-[]{}<>&\\.0\xff\x81"),
    *("\r\n", "\n\n", "null", "1e999", "nan", "-1", "99999999999999999999", "\ufeff", "😀", "²", "٣", "%"),
    *("\\ud83d", "<![", "<!--", "&#x110000;", "B-", "qid:", "<a@b>", "<![CDATA[", "-DOCSTART-", "# a = "),
    *("__label__", "sep=", "```", "Total", "31/02/2024", "1,234", "text", "label", "</title>", "<script>"),
    *("\x1b$B", "#N/A", "split", "test", "1-2\t", "@data", "{0 1}", "&a ", "*a", "](", "- ", "!!python/x"),
]
JSON_VALUES = [None, True, -1, 0, 1.5, 10**30, "", "x", [], {}, [[]], [{}], [None], {"choices": 1}, [1, 2, 3]]
HANG_CPU_SECONDS = 5


def mutated_bytes(data: bytes, rng: random.Random) -> bytes:
    for _ in range(rng.choice([1, 1, 2, 4, 12])):
        start = rng.randrange(min(len(data), rng.choice([40, 10**6, 10**6])) + 1)
        end = start + rng.choice([0, 1, 1, 3, 20, len(data)])
        piece = rng.choice(PIECES)
        piece = piece.encode() if isinstance(piece, str) else piece
        middle = rng.choice(
            [b"", piece, piece, piece * rng.choice([2, 3000]), data[start:end] * 2, rng.randbytes(1)]
        )
        everywhere = rng.random() < 0.1 and len(middle) < 30 and len(data) < 50_000 and data[start:end]
        data = data.replace(data[start:end], middle) if everywhere else data[:start] + middle + data[end:]
    return data


def mutated_value(value: object, rng: random.Random, rate: float) -> object:
    """Valid JSON of another shape, which damaged bytes seldom are."""
    if rng.random() < rate:
        return rng.choice([*JSON_VALUES, [value], {"text": value}])
    if isinstance(value, dict):
        return {key: mutated_value(item, rng, rate) for key, item in value.items() if rng.random() > rate}
    return [mutated_value(item, rng, rate) for item in value] if isinstance(value, list) else value


def mutated(name: str, data: bytes, rng: random.Random) -> bytes:
    if ".json" in name and rng.random() < 0.6:
        rate = rng.choice([0.003, 0.02, 0.2])
        lines = data.splitlines()[: rng.choice([1, 3, 99])]
        return "\n".join(json.dumps(mutated_value(json.loads(line), rng, rate)) for line in lines).encode()
    if name.endswith(".xlsx") and rng.random() < 0.9:
        with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(packed := io.BytesIO(), "w") as new:
            chosen = rng.choice([part for part in old.namelist() if part.startswith("xl/")])
            for part in old.namelist():
                new.writestr(part, mutated_bytes(old.read(part), rng) if part == chosen else old.read(part))
        return packed.getvalue()
    if (form := rng.random()) < 0.02:
        return mutated_bytes(gzip.compress(data, mtime=0), rng)
    if form < 0.04:
        return mutated_bytes(as_zip({name: data}), rng)
    if form < 0.1:
        encoding = rng.choice(["cp1252", "utf-16", "utf-16-be", "utf-32", "gb18030"])
        data = data.decode(errors="replace").encode(encoding, "replace")
    return mutated_bytes(data, rng)


def executions(target: str, folder: Path, seed: str) -> Iterator[Path]:
    """Read one damaged file after another: as training data, as a test set and for prediction."""
    rng, source.BLOCK_BYTES = random.Random(seed), 1 << 20
    files = {name: write(folder, name, content).read_bytes() for name, content in sample_files().items()}
    paths = {name: folder / name.partition("/")[0] for name in TARGETS[target]}
    intact = {name: read_corpus(path, ReadOptions()) for name, path in paths.items()}
    while True:
        name = rng.choice(TARGETS[target])
        yield write(folder, name, mutated(name, files[name], rng))
        path, train = paths[name], intact[name]
        # Small blocks are cut inside rows and characters, and send a table's later rows to Arrow.
        source.BLOCK_BYTES = rng.choice([1 << 20, 1 << 20, 700])
        task = rng.choice([None] * 12 + ["classification", "multilabel", "regression", "extraction"])
        with suppress(InputError):
            corpus = read_corpus(path, ReadOptions(task=task, time=rng.choice([None] * 9 + ["day"])))
            fingerprint(corpus)
            check(*apply_split(corpus, None))
        with suppress(InputError):
            check(train, read_test(path, train, ReadOptions()))
        with suppress(InputError):
            list(stream_inputs(path, train.task, train.layout, ReadOptions()))
        write(folder, name, files[name])


def fuzz(target: str, seconds: float, seed: int) -> bool:
    """Prints a report for each place in the code that failed. Returns whether any did."""

    def hang(*_: object) -> None:
        raise RuntimeError(f"no answer in {HANG_CPU_SECONDS} CPU seconds")

    warnings.simplefilter("error")
    signal.signal(signal.SIGVTALRM, hang)
    count, faults, deadline = 0, {}, time.process_time() + seconds
    started = time.process_time()
    while time.process_time() < deadline:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder)
            try:
                for path in executions(target, Path(folder), f"{seed} {count}"):  # noqa: B007
                    count += 1
                    signal.setitimer(signal.ITIMER_VIRTUAL, HANG_CPU_SECONDS)
                    if time.process_time() > deadline:
                        break
            except BaseException as error:
                if isinstance(error, KeyboardInterrupt) or path.is_dir():
                    raise
                place = "".join(traceback.format_tb(error.__traceback__)[-2:])
                if place not in faults:
                    kept = write(
                        Path(tempfile.mkdtemp(prefix="sensitune-fuzz-")), path.name, path.read_bytes()
                    )
                    faults[place] = f"{kept}\n{place}{error!r:.300}"
                    print(faults[place], flush=True)
            finally:
                signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    used = time.process_time() - started
    print(f"{target}: {count:,} files in {used:.0f} CPU seconds, {len(faults)} faults", flush=True)
    return bool(faults)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("targets", nargs="*", default=list(TARGETS), help=", ".join(TARGETS))
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=2)
    given = parser.parse_args()
    with ProcessPoolExecutor(given.jobs) as pool:
        failed = list(pool.map(fuzz, given.targets, repeat(given.seconds), repeat(given.seed)))
    raise SystemExit(any(failed))


if __name__ == "__main__":
    main()
