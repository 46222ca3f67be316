"""Reading for a prediction: every document, in order, with its id."""

import io
import re
import sys
import tracemalloc

import pytest

from sensitune.core.errors import InputError
from sensitune.data import source
from sensitune.data.corpus import ReadOptions
from sensitune.data.streaming import stream_inputs
from tests.data.samples import (
    TABLE_HEADER,
    as_csv,
    as_json_lines,
    as_parquet,
    as_workbook,
    messages,
    read,
    sample_files,
    streamed,
    table_rows,
    text_rows,
    write,
)

TEXTS = ["hello, world", "message", "", "one; two, three"]
RECORDS = [{"text": text} for text in TEXTS]


@pytest.fixture(params=[[["id", "text", "label"]], []], ids=["header", "no header"])
def train(tmp_path, request):
    return read(
        tmp_path, "train.csv", as_csv(request.param + [[n, *row] for n, row in enumerate(text_rows())])
    )


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "\n".join(TEXTS)),
        ("a.csv", as_csv([["text"], *zip(TEXTS)])),
        ("a.csv", as_csv(zip(TEXTS))),
        ("a.csv", as_csv([["New tickets"], [], ["Text"], *zip(TEXTS)])),
        ("a.csv", as_csv([["label", "body"], *(["other", text] for text in TEXTS)])),
        ("a.jsonl", as_json_lines(RECORDS)),
        ("a.jsonl", as_json_lines(TEXTS)),
        ("a.json", '["hello, world", "message", "", "one; two, three"]'),
        ("a.xlsx", as_workbook(data=[["text"], *zip(TEXTS)])),
        ("a.parquet", as_parquet(RECORDS)),
    ],
    ids=lambda value: value if len(value) < 10 else "",
)
def test_every_text_comes_once_and_in_order(tmp_path, train, name, content):
    assert streamed(write(tmp_path, name, content), train) == ([1, 2, 3, 4], TEXTS)


def test_a_short_file_without_a_header_keeps_its_first_row(tmp_path, train):
    assert streamed(write(tmp_path, "a.csv", "good day,billing\nlate,other\n"), train)[1] == [
        "good day",
        "late",
    ]


def test_ids_are_kept_as_they_are(tmp_path, train):
    assert streamed(write(tmp_path, "a.csv", "ID,text\n007,a\nx,b\n"), train)[0] == ["007", "x"]
    assert streamed(write(tmp_path, "a.jsonl", '{"id": 9, "text": "a"}\n{"id": 4, "text": "b"}'), train)[
        0
    ] == [9, 4]
    assert streamed(write(tmp_path, "new", {"b.txt": "y", "a/c.txt": "x"}), train) == (
        ["a/c.txt", "b.txt"],
        ["x", "y"],
    )


def test_standard_input(monkeypatch, train):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"one\r\ntwo\r\n")))
    assert streamed("-", train) == ([1, 2], ["one", "two"])


@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a.jsonl"])
def test_an_empty_file_has_no_documents(tmp_path, train, name):
    assert streamed(write(tmp_path, name, ""), train) == ([], [])


def test_raw_text_is_one_document_to_extract_from(tmp_path):
    train = read(tmp_path, "a.conll", sample_files()["tokens.conll"])
    text = " Item,\tPrice\r\nLamp,\t5\r\n\r\n"
    assert streamed(write(tmp_path, "new.txt", text), train) == (["new.txt"], [text])


@pytest.mark.parametrize("header", [[], [TABLE_HEADER[:3]]])
def test_a_single_row_of_a_table(tmp_path, header):
    train = read(tmp_path, "train.csv", as_csv([TABLE_HEADER, *table_rows()]))
    assert streamed(write(tmp_path, "a.csv", as_csv([*header, [2.5, "", "new"]])), train) == (
        [1],
        [[2.5, None, "new"]],
    )
    with pytest.raises(InputError, match='no column "visits"'):
        streamed(write(tmp_path, "a.csv", "amount,region\n1,north\n"), train)


def test_libsvm_features_that_training_never_saw_are_dropped(tmp_path):
    train = read(tmp_path, "a.libsvm", "1 1:1\n0 3:1\n")
    assert streamed(write(tmp_path, "b.libsvm", "2:5 9:1\n0 1:2\n"), train)[1] == [[0, 5, 0], [2, 0, 0]]


@pytest.mark.parametrize("name", ["texts.csv", "texts.jsonl", "fasttext.txt", "features.libsvm", "table.csv"])
def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch, name):
    train = read(tmp_path, name, content := sample_files()[name])
    monkeypatch.setattr(source, "BLOCK_BYTES", 8000)

    def peak(copies):
        path = write(tmp_path, name, content * copies)
        tracemalloc.start()
        count = sum(len(batch.ids) for batch in stream_inputs(path, train.task, train.layout, ReadOptions()))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert count == copies * len(train)
        return most

    assert peak(200) < 1.5 * peak(40)


@pytest.mark.parametrize(
    ("first", "header"),
    [("description", True), ("Customer Message", True), ("Anfrage", True), ("late again", False)],
)
def test_a_single_column_may_have_any_name(tmp_path, train, first, header):
    texts = ["charged twice", "my parcel is late"]
    assert (
        streamed(write(tmp_path, "a.csv", as_csv(zip([first, *texts]))), train)[1] == [first, *texts][header:]
    )


def test_categories_are_spelled_as_in_training_and_odd_cells_are_counted(tmp_path, monkeypatch):
    train = read(tmp_path, "train.csv", as_csv([TABLE_HEADER, *table_rows()]))
    rows = [[1.5, 2, "NORTH"], [1.5, 2, " Süd"], ["about 3", 2, "west"], [1.5, 2, "#N/A"]] * 100
    path = write(tmp_path, "a.csv", as_csv([TABLE_HEADER[:3], *rows]))
    monkeypatch.setattr(source, "BLOCK_BYTES", 1000)
    assert [row[2] for row in streamed(path, train)[1]] == ["north", "süd", "west", None] * 100
    list(stream_inputs(path, train.task, train.layout, ReadOptions(), findings := []))
    for code, column in (("unseen_categories", "region"), ("not_a_number", "amount")):
        assert re.match(f'Column "{column}" has 100 cells .* a.csv, line 4.$', messages(findings, code))
