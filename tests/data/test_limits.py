"""Input past a limit is refused, and input at the limit is read. `benchmarks.limits` tries the real sizes."""

import gzip
import json

import pytest

from sensitune.core.errors import InputError
from sensitune.data import limits
from sensitune.data.checks import require_trainable
from tests.data.samples import as_arrow, as_parquet, as_workbook, as_zip, read


def nested(depth):
    return f'{{"text": "a", "label": "x", "meta": {"[" * (depth - 1)}{"]" * (depth - 1)}}}'


def record(size):
    return {"text": "a" * size, "label": "x"}


@pytest.mark.parametrize(
    ("limit", "value", "name", "content"),
    [
        ("DOCUMENT_CHARACTERS", 500, "a.csv", lambda size: f"text,label\n{'a' * size},x\n"),
        ("DOCUMENT_CHARACTERS", 500, "a.json", lambda size: json.dumps([record(size)])),
        ("DOCUMENT_CHARACTERS", 500, "a.parquet", lambda size: as_parquet([record(size)])),
        ("DOCUMENT_CHARACTERS", 500, "a.txt", lambda size: f"__label__x {'a' * size}"),
        ("DOCUMENT_CHARACTERS", 500, "folder", lambda size: {"x/a.txt": "a" * size, "y/b.txt": "b"}),
        ("SENTENCE_TOKENS", 50, "a.conll", lambda size: "a B-x\n" * size),
        (
            "UNPACKED_BYTES",
            500,
            "a.csv.gz",
            lambda size: gzip.compress(b"text,label\n" + b"a" * (size - 13) + b",x"),
        ),
        (
            "COLUMNS",
            50,
            "a.csv",
            lambda size: "".join(f"c{n}," for n in range(size - 1)) + "label\n" + "1," * (size - 1) + "x",
        ),
        (
            "SHEET_CELLS",
            50,
            "a.xlsx",
            lambda size: as_workbook(data=[["text", "label"], *[["a", "x"]] * ((size - 1) // 2)]),
        ),
        (
            "UNPACKED_BYTES",
            500,
            "a.zip",
            lambda size: as_zip({"a.csv": f"text,label\n{'a' * (size - 13)},x"}),
        ),
        ("ARCHIVED_FILES", 5, "a.zip", lambda size: as_zip({f"{n % 2}/{n}.txt": "a" for n in range(size)})),
        ("YAML_CHARACTERS", 500, "a.yml", lambda size: "nlu: [{intent: x, examples: '- a'}]".ljust(size)),
        (
            "NESTING",
            9,
            "a.yml",
            lambda size: "nlu: [{intent: x, examples: '- a'}]\nb: " + "[" * (size - 1) + "]" * (size - 1),
        ),
        (
            "COLUMNS",
            50,
            "a.arff",
            lambda size: "".join(f"@attribute a{n} real\n" for n in range(size)) + "@data\n{1 1}",
        ),
        ("FEATURES", 50, "a.libsvm", lambda size: f"1 {size}:1"),
        (
            "NESTING",
            limits.NESTING,
            "a.json",
            lambda size: nested(size if size == limits.NESTING else size + 1),
        ),
    ],
)
def test_a_limit_holds(tmp_path, monkeypatch, limit, value, name, content):
    monkeypatch.setattr(limits, limit, value)
    assert len(read(tmp_path, name, content(value)))
    with pytest.raises(InputError, match="limit of"):
        read(tmp_path, name, content(value + 1))


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "lz4", "zstd"])
def test_packed_files_count_at_their_unpacked_size(tmp_path, monkeypatch, name):
    rows = [record(20_000)] * 9
    content = (
        as_parquet(rows)
        if "parquet" in name
        else as_arrow(rows, compression=name)
        if "." not in name
        else as_workbook(data=[["text", "label"], *([f"{n}{'a' * 20_000}", "x"] for n in range(9))])
    )
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 100_000)
    assert len(content) < 100_000
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        read(tmp_path, name, content)


def test_the_number_of_classes(tmp_path, monkeypatch):
    corpus = read(tmp_path, "a.csv", "text,label\n" + "".join(f"a b,c{n % 6}\n" for n in range(30)))
    monkeypatch.setattr(limits, "CLASSES", 6)
    require_trainable(corpus)
    monkeypatch.setattr(limits, "CLASSES", 5)
    with pytest.raises(InputError, match="6 distinct labels, past the limit"):
        require_trainable(corpus)
