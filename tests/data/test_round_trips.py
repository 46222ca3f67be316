"""Whatever an independent writer puts in a file, the reader gives back."""

import csv
import gzip
import io
import json
import tempfile
from html import escape
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import dump_svmlight_file

from sensitune.core.spans import Span
from tests.data import samples
from tests.data.samples import as_csv, as_json_lines, as_label_studio, as_records, read

seeded = settings(max_examples=15)
HEADER = ["text", "label"]
LETTERS = "abZé日本😀09"
words = st.text(LETTERS + "\"',;|\\#<&=-", min_size=1, max_size=6)
texts = st.lists(st.tuples(words, st.sampled_from(" \n\t\u2028")), min_size=1, max_size=6).map(
    lambda pairs: "".join(word + gap for word, gap in pairs).strip()
)
rows = st.lists(
    st.tuples(texts, st.sampled_from(["NA", "None", "null", "007", "süd"])), min_size=2, max_size=12
)


def read_once(name, content, **options):
    with tempfile.TemporaryDirectory() as folder:
        return read(Path(folder), name, content, **options)


CLASS_WRITERS = {
    "a.csv": lambda rows: as_csv([HEADER, *rows]),
    "b.csv": lambda rows: as_csv([HEADER, *rows], delimiter=";", quoting=csv.QUOTE_ALL),
    "a.tsv": lambda rows: as_csv([HEADER, *rows], delimiter="\t"),
    "a.csv.gz": lambda rows: gzip.compress(as_csv([HEADER, *rows]).encode()),
    "a.jsonl": lambda rows: as_json_lines(as_records(HEADER, rows)),
    "a.json": lambda rows: json.dumps(as_records(HEADER, rows), indent=1),
    "a.xlsx": lambda rows: samples.as_workbook(data=[HEADER, *rows]),
    "a.parquet": lambda rows: samples.as_parquet(as_records(HEADER, rows)),
    "folder": lambda rows: {f"{label}/{number}.txt": text for number, (text, label) in enumerate(rows)},
    "fasttext.txt": lambda rows: "".join(
        f"__label__{label} {' '.join(text.split())}\n" for text, label in rows
    ),
    "doccano.jsonl": lambda rows: as_json_lines(
        {"id": 1, "text": t, "label": [x], "Comments": []} for t, x in rows
    ),
    "doccano.csv": lambda rows: as_csv(
        [["id", "text", "Comments", "label"], *([1, t, "[]", x] for t, x in rows)]
    ),
    "prodigy.jsonl": lambda rows: as_json_lines(
        {"text": t, "accept": [x], "answer": "accept"} for t, x in rows
    ),
    "studio.json": lambda rows: as_label_studio(
        [t for t, _ in rows], [samples.choice_result(x) for _, x in rows]
    ),
}


@pytest.mark.parametrize("name", CLASS_WRITERS)
@seeded
@given(rows=rows)
def test_texts_and_classes(name, rows):
    # A spreadsheet takes a text that starts with = for a formula.
    rows = [(text.replace("=", "+") if "xlsx" in name else text, label) for text, label in rows]
    rows += [("last one", label) for label in ("NA", "None", "null", "007")]
    corpus = read_once(name, CLASS_WRITERS[name](rows))
    expected = [(" ".join(text.split()), label) for text, label in rows] if "fast" in name else rows
    found = list(zip(corpus.inputs, corpus.targets, strict=True))
    assert corpus.task == "classification"
    assert sorted(found) == sorted(expected) if name == "folder" else found == expected


TABLE_WRITERS = {
    "a.csv": lambda header, rows: as_csv([header, *rows]),
    "b.csv": lambda header, rows: as_csv(
        [header, *([str(c).replace(".", ",") if isinstance(c, float) else c for c in row] for row in rows)],
        delimiter=";",
    ),
    "a.jsonl": lambda header, rows: as_json_lines(as_records(header, rows)),
    "a.xlsx": lambda header, rows: samples.as_workbook(data=[header, *rows]),
    "a.parquet": lambda header, rows: samples.as_parquet(as_records(header, rows)),
}
numbers = st.floats(-1e12, 1e12).map(lambda number: float(f"{number:.9g}"))


@pytest.mark.parametrize("name", TABLE_WRITERS)
@seeded
@given(
    rows=st.lists(
        st.tuples(st.none() | numbers, st.sampled_from([None, "NA", "007", "süd"]), numbers), max_size=10
    )
)
def test_numbers_categories_and_gaps(name, rows):
    rows = [*map(list, rows), [0.5, "süd", 0.25], [1.5, "süd", 1.25]]
    corpus = read_once(name, TABLE_WRITERS[name](["amount", "region", "target"], rows))
    assert corpus.task == "regression"
    assert [
        [*cells, y] for cells, y in zip(samples.contents(corpus.inputs), corpus.targets, strict=True)
    ] == rows


@pytest.mark.parametrize("zero_based", [False, True])
@pytest.mark.parametrize("several", [False, True])
@seeded
@given(seed=st.integers(0, 999))
def test_libsvm_as_scikit_learn_writes_it(zero_based, several, seed):
    rng = np.random.default_rng(seed)
    matrix = np.round(rng.normal(0, 100, (9, 5)) * (rng.random((9, 5)) < 0.6), 4)
    marks = (rng.random((9, 3)) < 0.4).astype(int)
    matrix[0], marks[0], matrix[:, 2] = 1, 1, 3
    y = marks if several else marks[:, 0] * 2 - 1
    dump_svmlight_file(
        matrix,
        y,
        file := io.BytesIO(),
        zero_based=zero_based,
        multilabel=several,
        comment="x",
        query_id=range(9),
    )
    corpus = read_once("data", file.getvalue())
    assert samples.contents(corpus.inputs) == matrix.tolist()
    expected = [tuple(map(str, np.flatnonzero(row))) for row in y] if several else list(map(str, y))
    assert corpus.targets.tolist() == expected


def test_libsvm_keeps_labels_as_typed():
    labels = ["NA", "None", "null", "007"]
    assert read_once("data", "".join(f"{label} 1:1\n" for label in labels)).targets.tolist() == labels


@st.composite
def documents(draw):
    """Tokens, and entities as `samples.entity_documents` has them."""
    tokens, entities = ["x"], [(0, 0, draw(st.sampled_from(["NA", "None", "null", "007"])))]
    for _ in range(draw(st.integers(0, 4))):
        run = draw(st.lists(st.text('abZé😀09.#"&<', min_size=1, max_size=4), min_size=1, max_size=3))
        if field := draw(st.sampled_from([None, "NA", "007", "due-date"])):
            entities.append((len(tokens), len(tokens) + len(run) - 1, field))
        tokens += run
    return tokens, entities


def pairs(documents):
    return [samples.text_and_spans(*document) for document in documents]


def in_utf16(text, spans):
    def units(offset):
        return len(text[:offset].encode("utf-16-le")) // 2

    values = (
        {"start": units(s.start), "end": units(s.end), "text": text[s.start : s.end], "labels": [s.label]}
        for s in spans
    )
    return [{"from_name": "label", "value": value} for value in values]


SPAN_WRITERS = {
    **{
        f"{scheme}.conll": lambda d, scheme=scheme: samples.as_conll(d, scheme)
        for scheme in ("IOB1", "IOB2", "BILOU", "IOBES")
    },
    "conll2003.txt": lambda d: "-DOCSTART- -X- -X- O\n\n" + samples.as_conll(d, gap=" NN B-NP "),
    "tokens.jsonl": lambda d: as_json_lines(
        {"tokens": t, "ner_tags": samples.tags(t, e, "IOB2")} for t, e in d
    ),
    "spans.jsonl": lambda d: as_json_lines(
        {"text": t, "spans": [x._asdict() for x in s]} for t, s in pairs(d)
    ),
    "spans.csv": lambda d: as_csv(
        [["text", "spans"], *([t, [(*x[1:3], x[0]) for x in s]] for t, s in pairs(d))]
    ),
    "spans.parquet": lambda d: samples.as_parquet(
        [{"text": t, "spans": [x._asdict() for x in s]} for t, s in pairs(d)]
    ),
    "spacy.json": lambda d: json.dumps(
        [[t, {"entities": [[*x[1:3], x[0]] for x in s]}] for t, s in pairs(d)]
    ),
    "doccano.jsonl": lambda d: as_json_lines(
        {
            "text": t,
            "entities": [
                {"label": v["labels"][0], "start_offset": v["start"], "end_offset": v["end"]}
                for v in (region["value"] for region in in_utf16(t, s))
            ],
            "relations": [],
        }
        for t, s in pairs(d)
    ),
    "prodigy.jsonl": lambda d: as_json_lines(
        {"text": t, "spans": [x._asdict() for x in s], "answer": "accept"} for t, s in pairs(d)
    ),
    "studio.json": lambda d: as_label_studio(
        [t for t, _ in pairs(d)], [samples.span_result(*p) for p in pairs(d)]
    ),
    "browser.json": lambda d: as_label_studio([t for t, _ in pairs(d)], [in_utf16(*p) for p in pairs(d)]),
    "brat": lambda d: {
        f"{n}.{ending}": content
        for n, (t, s) in enumerate(pairs(d))
        for ending, content in (("txt", t), ("ann", samples.as_brat(t, s)))
    },
}


@pytest.mark.parametrize("name", SPAN_WRITERS)
@seeded
@given(documents=st.lists(documents(), min_size=1, max_size=4))
def test_spans(name, documents):
    corpus = read_once(name, SPAN_WRITERS[name](documents))
    assert list(zip(corpus.inputs, corpus.targets, strict=True)) == pairs(documents)


@pytest.mark.parametrize("name", ["folder", "tagged.csv"])
@seeded
@given(document=documents())
def test_tagged_documents(name, document):
    text, spans = samples.text_and_spans(*document)
    markup, end = "<p>", 0
    for span in spans:
        markup += f'{escape(text[end : span.start])}<f_{span.label} class="extraction-tag">'
        markup, end = f"{markup}{escape(text[span.start : span.end])}</f_{span.label}>", span.end
    markup += f"{escape(text[end:])}</p>"
    corpus = read_once(name, {"a.html": markup} if name == "folder" else as_csv([["tagged_text"], [markup]]))
    assert corpus.inputs == [text]
    assert corpus.targets[0] == tuple(
        Span(f"f_{s.label.lower()}", s.start, s.end, text[s.start : s.end]) for s in spans
    )
