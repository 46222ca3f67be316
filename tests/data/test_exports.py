"""The exports of annotation tools and libraries give what a plain file of the same labels gives."""

import json
import unicodedata

import numpy as np
import pyarrow as pa
import pytest

from sensitune.core.errors import InputError
from sensitune.core.spans import Span
from sensitune.data.arrays import corpus_from_arrays
from sensitune.data.corpus import ReadOptions
from sensitune.data.reading import apply_split, read_test
from tests.data import samples
from tests.data.samples import (
    as_arrow,
    as_csv,
    as_flat_label_studio,
    as_json_lines,
    as_parquet,
    as_zip,
    class_label,
    contents,
    messages,
    read,
    sample_files,
    streamed,
    write,
)

ROWS = sorted(samples.text_rows(30), key=lambda row: row[1])
TEXTS, LABELS = map(list, zip(*ROWS, strict=True))
NAMES = ["billing", "delivery", "other"]
NUMBERED = [{"text": text, "label": NAMES.index(label)} for text, label in ROWS]
FEATURES = {"text": {"dtype": "string", "_type": "Value"}, "label": class_label(*NAMES)}


def records(make):
    return as_json_lines(make(text, label) for text, label in ROWS)


def response(value, status="submitted"):
    return {"value": value, "user_id": "u", "status": status}


CLASSES = {
    "hub.parquet": as_parquet([*NUMBERED, {"text": "new", "label": -1}], FEATURES),
    "hub.feather": as_arrow(NUMBERED, FEATURES, pa.ipc.new_file, "lz4"),
    "saved": {
        "data-00000-of-00002.arrow": as_arrow(NUMBERED[:9], FEATURES),
        "data-00001-of-00002.arrow": as_arrow(NUMBERED[9:], FEATURES),
        "dataset_info.json": "{}",
        "state.json": "{}",
    },
    "folders.zip": as_zip({f"tickets/{label}/{n:02}.txt": text for n, (text, label) in enumerate(ROWS)}),
    "spacy.json": json.dumps([[t, {"cats": {name: float(name == x) for name in NAMES}}] for t, x in ROWS]),
    "argilla.jsonl": records(
        lambda t, x: {
            "fields": {"question": t},
            "suggestions": {"team": {"value": "other"}},
            "responses": {"team": [response("old"), response(x), response("draft", "draft")]},
        }
    ),
    "argilla_flat.jsonl": records(
        lambda t, x: {
            "text": t,
            "status": "completed",
            "team.responses": [x, "no"],
            "team.responses.status": ["submitted", "discarded"],
            "team.suggestion": "other",
            "team.suggestion.score": len(t) / 99,
        }
    ),
    "argilla_1.jsonl": records(lambda t, x: {"text": t, "team": [response(x)], "team-suggestion": "other"}),
    "argilla_0.jsonl": records(
        lambda t, x: {"text": t, "prediction": "other", "annotation": x, "annotation_agent": "ann"}
    ),
    "argilla_inputs.jsonl": as_json_lines(
        {"text": None, "inputs": {"body": t}, "annotation": x, "annotation_agent": "ann", "status": status}
        for t, x, status in [*((*row, "Validated") for row in ROWS), ("new", "other", "Discarded")]
    ),
    "choices_and_binary.jsonl": records(
        lambda t, x: {"text": t, "answer": "accept", **({"label": x} if x == "other" else {"accept": [x]})}
    ),
    "nlu.yml": samples.as_rasa([[text.replace("card", "[card](item)"), label] for text, label in ROWS]),
    "rasa.json": json.dumps(
        {"rasa_nlu_data": {"common_examples": [{"text": t, "intent": x, "entities": []} for t, x in ROWS]}}
    ),
    "doccano.txt": as_csv([f"__label__{label} {text} "] for text, label in ROWS),
    "doccano_1.2.jsonl": records(
        lambda t, x: {"text": t, "annotations": [{"label": x, "user": 1}], "annotation_approver": None}
    ),
    "taxonomy.csv": as_flat_label_studio({"text": t, "team": [{"taxonomy": [[x]]}]} for t, x in ROWS),
    "two_annotators.csv": as_flat_label_studio(
        {"id": n, "text": t, "team": one, "was_cancelled": one == ""}
        for n, (t, x) in enumerate(ROWS)
        for one in ("old", x, "")
    ),
    "teach.jsonl": as_json_lines(
        {"text": t, "label": one, "answer": "accept" if one == x else "reject", "_input_hash": n}
        for one in NAMES
        for n, (t, x) in enumerate(ROWS)
    ),
    "texts.arff": "@relation r\n@attribute text string\n@attribute team {billing,delivery,other}\n@data\n"
    + "".join(f"'{text}',{label}\n" for text, label in ROWS),
}


@pytest.mark.parametrize("name", CLASSES)
def test_classes(tmp_path, name):
    corpus = read(tmp_path, name, CLASSES[name])
    assert (corpus.task, corpus.inputs, corpus.targets.tolist()) == ("classification", TEXTS, LABELS)
    assert read_test(tmp_path / name, corpus, ReadOptions()).targets.tolist() == LABELS
    assert set(streamed(tmp_path / name, corpus)[1]) - {"new"} == set(TEXTS)


DOCUMENTS = samples.entity_documents()
PAIRS = [samples.text_and_spans(*document) for document in DOCUMENTS]
TAGS = ["O", "B-per", "I-per", "B-due-date", "I-due-date"]
TAGGED = [{"tokens": t, "ner_tags": samples.tags(t, e, "IOB2")} for t, e in DOCUMENTS]
TAG_NUMBERS = [one | {"ner_tags": list(map(TAGS.index, one["ner_tags"]))} for one in TAGGED]


def conll(line):
    sentences = (enumerate(zip(*one.values(), strict=True), 1) for one in TAGGED)
    return "\n".join("".join(f"{line(n, *pair)}\n" for n, pair in sentence) for sentence in sentences)


def task(text, spans, view, answer="accept"):
    spans = [span._asdict() for span in spans]
    return {
        "text": text,
        "label": "per",
        "spans": spans,
        "answer": answer,
        "_view_id": view,
        "_input_hash": 1,
    }


def across(spans):
    return {key: [getattr(span, key) for span in spans] for key in ("start", "end", "label")}


SPANS = {
    "sequence.parquet": (as_parquet([{"text": t, "entities": across(s)} for t, s in PAIRS], {}), {}),
    "fine.parquet": (
        as_parquet(
            [{"tokens": one["tokens"], "fine": one["ner_tags"]} for one in TAG_NUMBERS],
            {"fine": {"feature": class_label(*TAGS), "_type": "List"}},
        ),
        {},
    ),
    "argilla_1.jsonl": (
        as_json_lines({"text": t, "q": [response(across(s))], "q-suggestion": None} for t, s in PAIRS),
        {},
    ),
    "groups.jsonl": (
        as_json_lines({"text": t, "spans": {"sc": [x._asdict() for x in s]}} for t, s in PAIRS),
        {},
    ),
    "groups.json": (
        json.dumps(
            [[t, {"spans": {"sc": [[float(x.start), str(x.end), x.label] for x in s]}}] for t, s in PAIRS]
        ),
        {},
    ),
    "review.jsonl": (as_json_lines(task(t, s, "review") | {"view_id": "ner_manual"} for t, s in PAIRS), {}),
    "blocks.jsonl": (
        as_json_lines(task(t, s, "blocks") | {"accept": ["urgent"]} for t, s in PAIRS),
        {"task": "extraction"},
    ),
    "merged.jsonl": (
        as_json_lines(
            (one := task(t, s, "ner"))
            | {"spans": [*one["spans"], {"start": 0, "end": 1, "label": "per", "answer": "reject"}]}
            for t, s in PAIRS
        ),
        {},
    ),
    "ud.txt": (samples.as_conllu(DOCUMENTS), {}),
    "middle.iob2": (conll(lambda n, word, tag: f"{n}\t{word}\t{tag}\t-\tann"), {}),
    "nested.tsv": (conll(lambda n, word, tag: f"{n}\t{word}\t{tag}\tB-x"), {"label": "column_3"}),
    "empty_inner.tsv": (conll(lambda n, word, tag: f"{n}\t{word}\t{tag}\tO"), {}),
    "hub.parquet": (
        as_parquet(TAG_NUMBERS, {"ner_tags": {"feature": class_label(*TAGS), "_type": "List"}}),
        {},
    ),
    "numbers.jsonl": (as_json_lines(TAG_NUMBERS), {"label_names": tuple(TAGS)}),
    "hub.csv": (as_csv([TAGGED[0], *(map(np.array, one.values()) for one in TAGGED)]), {}),
    "with_text.jsonl": (as_json_lines(one | {"text": " ".join(one["tokens"])} for one in TAGGED), {}),
    "spacy.json": (sample_files()["spacy.json"], {}),
    "docs.jsonl": (as_json_lines({"text": t, "ents": [x._asdict() for x in s]} for t, s in PAIRS), {}),
    "argilla.jsonl": (
        as_json_lines(
            {"fields": {"text": t}, "responses": {"names": [response([x._asdict() for x in s])]}}
            for t, s in PAIRS
        ),
        {},
    ),
    "manual.jsonl": (as_json_lines(task(t, own, "ner_manual") for t, s in PAIRS for own in (s[:1], s)), {}),
    "teach.jsonl": (
        as_json_lines(
            one
            for t, s in PAIRS
            for one in (task(t, [Span("per", 0, 1)], "ner", "reject"), *(task(t, [x], "ner") for x in s))
        ),
        {},
    ),
}


@pytest.mark.parametrize("name", SPANS)
def test_spans(tmp_path, name):
    content, options = SPANS[name]
    corpus = read(tmp_path, name, content, **options)
    expected = [pair for pair in PAIRS if pair[1] or name != "teach.jsonl"]
    assert list(zip(corpus.inputs, corpus.targets, strict=True)) == expected
    # The test set needs no option that the training file had.
    assert read_test(tmp_path / name, corpus, ReadOptions()).targets.tolist() == corpus.targets.tolist()


LISTS = [(0,), (1,), (0, 1), ()] * 5
MARKS = [[int(at in labels) for at in range(3)] for labels in LISTS]


def choices(labels):
    return {"choices": list(labels)} if len(labels) > 1 else labels[0] if labels else ""


@pytest.mark.parametrize(
    "content",
    [
        as_json_lines({"text": t, "labels": marks} for t, marks in zip(TEXTS, MARKS, strict=False)),
        as_csv([["text", "labels"], *zip(TEXTS, np.array(MARKS, float), strict=False)]),
        as_flat_label_studio({"text": t, "team": choices(x)} for t, x in zip(TEXTS, LISTS, strict=False)),
        as_json_lines(
            {"text": t, "label": str(one), "answer": "accept" if one in x else "reject", "_input_hash": 7}
            for t, x in zip(TEXTS, LISTS, strict=False)
            for one in (0, 1)
        ),
    ],
    ids=["indicators", "printed by NumPy", "Label Studio", "Prodigy"],
)
def test_lists_of_labels(tmp_path, content):
    assert [tuple(map(int, labels)) for labels in read(tmp_path, "data", content).targets] == LISTS


def test_numbers_are_given_their_names(tmp_path):
    assert corpus_from_arrays(TEXTS[:20], MARKS).targets.tolist() == LISTS
    train = read(tmp_path, "a.parquet", CLASSES["hub.parquet"])
    path = write(tmp_path, "test.jsonl", as_json_lines(NUMBERED))
    assert read_test(path, train, ReadOptions()).targets.tolist() == LABELS
    with pytest.raises(InputError, match="line 21 has the label 2, but there are only 2 names"):
        read(tmp_path, "a.jsonl", as_json_lines(NUMBERED), label_names=("a", "b"))


def test_tags_keep_the_spacing_of_the_text_beside_them(tmp_path):
    record = {"text": "Hi,  New York!", "tokens": ["Hi", ",", "New", "York", "!"]}
    corpus = read(tmp_path, "a.jsonl", as_json_lines([record | {"ner_tags": ["O", "O", "B-x", "I-x", "O"]}]))
    assert (corpus.inputs, corpus.targets[0]) == ([record["text"]], (Span("x", 5, 13),))


HTML_SPAN = {"value": {"start": "/p[1]/text()[1]", "startOffset": 0, "hypertextlabels": ["x"]}}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.tsv", SPANS["nested.tsv"][0], '"column_3", "column_4". Choose one with --label'),
        ("a.jsonl", SPANS["numbers.jsonl"][0], "--label-names"),
        ("a.jsonl", as_json_lines([task("a", [], "ner", "maybe")]), 'line 1 has the answer "maybe"'),
        (
            "a.conllu",
            samples.as_conllu([(tokens, []) for tokens, _ in DOCUMENTS]),
            "CoNLL-U without entities",
        ),
        ("a.json", samples.as_label_studio(["<p>a</p>"], [[HTML_SPAN]]), "HTML spans"),
    ],
    ids=lambda value: value[-20:],
)
def test_what_an_export_leaves_open_is_asked(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, name, content)


def test_a_flat_export_learns_neither_from_its_bookkeeping_nor_from_an_imported_label(tmp_path):
    content = as_flat_label_studio(
        {"text": t, "channel": "xy"[n % 2], "label": NAMES[n % 3], "team": x, "lead_time": n / 7}
        for n, (t, x) in enumerate(ROWS)
    )
    with pytest.raises(InputError, match="Choose one with --label"):
        read(tmp_path, "a.csv", content)
    corpus = read(tmp_path, "a.csv", content, label="team")
    assert (list(corpus.layout.columns), corpus.side_columns) == (["channel", "text"], {})
    assert streamed(write(tmp_path, "new.csv", "text,channel\nlate,x\n"), corpus)[1] == [["x", "late"]]


@pytest.mark.parametrize("name", ["full.json", "flat.csv", "min.json"])
def test_marks_for_testing_survive_label_studio(tmp_path, name):
    data = [{"text": text, "split": "train" if n % 3 else "test"} for n, text in enumerate(TEXTS)]
    pairs = list(zip(data, LABELS, strict=True))
    flat = [one | {"topic": label, "annotator": 1, "annotation_id": 1} for one, label in pairs]
    full = [{"data": one, "annotations": [{"result": samples.choice_result(x)}]} for one, x in pairs]
    content = as_flat_label_studio(flat) if "csv" in name else json.dumps(full if "full" in name else flat)
    train, test = apply_split(read(tmp_path, name, content), None)
    assert (len(train), test.inputs, test.targets.tolist()) == (20, TEXTS[::3], LABELS[::3])


@pytest.mark.parametrize("marks", [{"Comments": []}, {}])
@pytest.mark.parametrize("start", [6, 8])
def test_offsets_count_characters_or_utf16_units(tmp_path, start, marks):
    record = {"text": "📦📦 to Oslo by night", "label": [[start, start + 4, "town"]], **marks}
    assert read(tmp_path, "a.jsonl", as_json_lines([record] * 3)).targets[0] == (Span("town", 6, 10),)


@pytest.mark.parametrize(
    ("marks", "tail", "kept"), [({"Comments": []}, 10, 19), ({"Comments": []}, 2, 22), ({}, 10, 30)]
)
def test_doccanos_unfinished_documents_are_no_negatives(tmp_path, marks, tail, kept):
    lists = [*LISTS, *[()] * tail]
    content = as_json_lines(
        {"text": t, "label": [NAMES[n] for n in x], **marks} for t, x in zip(TEXTS, lists, strict=False)
    )
    corpus = read(tmp_path, "a.jsonl", content)
    assert (len(corpus), bool(messages(corpus.findings, "unfinished_rows"))) == (kept, kept == 19)


def test_rasa_entities_and_intents_that_yaml_would_change(tmp_path):
    content = """nlu:
- intent: yes
  examples:
  - text: |
      to [Oslo](city:OSL) or [Rome]{"entity": "city", "role": "to"} [sic]
    metadata: {a: 1}
"""
    assert read(tmp_path, "a.yaml", content).targets.tolist() == ["yes"]
    corpus = read(tmp_path, "a.yaml", content, task="extraction")
    assert corpus.inputs == ["to Oslo or Rome [sic]"]
    assert corpus.targets[0] == (Span("city", 3, 7), Span("city", 11, 15))


def test_arff_with_gaps_escapes_sparse_rows_and_several_labels(tmp_path):
    header = "@attribute a {0,1}\n@attribute b {0,1}\n@attribute 'the size' real\n@attribute c {7,'it\\'s'}\n"
    rows = "@data\n1,0,?,'it\\047s' % a remark\n{1 1, 2 2.5}\n"
    corpus = read(tmp_path, "a.arff", f"@relation 'music: -C 2'\n{header}{rows}")
    assert (contents(corpus.inputs), corpus.targets.tolist()) == (
        [[None, "it's"], [2.5, "7"]],
        [("a",), ("b",)],
    )


def test_an_archive_writes_nothing_outside_its_folder(tmp_path):
    escaping = {f"../../../{tmp_path}/a.csv": as_csv([["text", "label"], *ROWS])}
    assert read(tmp_path, "a.zip", as_zip(escaping)).inputs == TEXTS
    assert [path.name for path in tmp_path.iterdir()] == ["a.zip"]


def test_offsets_follow_accents_that_were_split_from_their_letters(tmp_path):
    text = unicodedata.normalize("NFD", "déjà vu au café Noir")
    corpus = read(tmp_path, "a.jsonl", as_json_lines([{"text": text, "spans": [[11, 15, "x"]]}] * 2))
    assert text[slice(*corpus.targets[0][0][1:3])] == "cafe\u0301"
