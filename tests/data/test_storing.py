"""Arrays in, and corpora out again: as stored state, as a fingerprint and as a file."""

import csv
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from sensitune.core.errors import InputError
from sensitune.data.arrays import corpus_from_arrays
from sensitune.data.export import write_corpus
from sensitune.data.reading import read_corpus
from sensitune.data.storing import corpus_from_state, corpus_state, fingerprint
from tests.data.samples import TABLE_HEADER, as_csv, contents, read, sample_files, sentences, table_rows

NAMES = [
    "texts.csv",
    "table.csv",
    "prices.csv",
    "lists.csv",
    "tagged.csv",
    "spans.jsonl",
    "fields.jsonl",
    "features.libsvm",
]


@pytest.mark.parametrize("name", NAMES)
def test_a_corpus_survives_storing_and_exporting(tmp_path, name):
    corpus = read(tmp_path, name, sample_files()[name])
    copies = [corpus_from_state(corpus_state(corpus))]
    for ending in [".libsvm"] if "libsvm" in name else [".csv", ".jsonl", ".parquet"]:
        path = tmp_path / f"out{ending}"
        copies.append(read_corpus(path, write_corpus(corpus, path)))
    for copy in copies:
        assert (contents(copy.inputs), copy.targets.tolist()) == (
            contents(corpus.inputs),
            corpus.targets.tolist(),
        )
        assert fingerprint(copy) == fingerprint(corpus)


def test_an_exported_text_does_not_run_as_a_formula(tmp_path):
    texts = ["=1+1", "@SUM(A1)", "+a", "-b", "'=c", "'plain"]
    options = write_corpus(corpus_from_arrays(texts, ["=x", "y"] * 3), path := tmp_path / "out.csv")
    cells = [cell for row in csv.reader(path.read_text("utf-8-sig").splitlines()) for cell in row]
    assert not any(cell.startswith(tuple("=@+-")) for cell in cells)
    copy = read_corpus(path, options)
    assert (copy.inputs, copy.targets.tolist()) == (texts, ["=x", "y"] * 3)


def test_the_fingerprint_follows_the_content_alone():
    corpus = corpus_from_arrays(["ab", "c"], ["x", "y"])
    assert fingerprint(replace(corpus, ids=np.array([7, 8]), source="other")) == fingerprint(corpus)
    changed = [(["a", "bc"], "xy", None), (["ab", "c"], "yx", None), (["ab", "c"], "xy", [1, 1])]
    prints = {fingerprint(corpus_from_arrays(X, list(y), groups=groups)) for X, y, groups in changed}
    assert len(prints | {fingerprint(corpus)}) == 4


def test_a_frame_is_read_as_its_file_is(tmp_path):
    frame = pd.DataFrame(table_rows(), columns=TABLE_HEADER)
    frame.loc[3, ["amount", "region"]] = None
    corpus = corpus_from_arrays(frame.drop(columns="label"), frame.label)
    assert fingerprint(corpus) == fingerprint(read(tmp_path, "a.csv", frame.to_csv()))


def test_matrices_of_any_kind_agree():
    dense = np.arange(12).reshape(4, 3) % 5
    frozen = dense.astype(np.float32)
    frozen.flags.writeable = False
    forms = [dense, dense.tolist(), frozen, sparse.csr_array(dense), sparse.coo_matrix(dense)]
    assert len({fingerprint(corpus_from_arrays(X, [0, 1, 0, 1])) for X in forms}) == 1


def test_labels_from_python_stay_as_typed():
    assert corpus_from_arrays(
        list("abcde"), pd.Series(["NA", "None", "null", "007", None])
    ).targets.tolist() == ["NA", "None", "null", "007"]
    assert corpus_from_arrays(list("ab"), np.array([[1, 1], [0, 0]])).targets.tolist() == [(0, 1), ()]


@pytest.mark.parametrize(
    ("X", "y", "cause"),
    [
        ([], [], "X is empty"),
        ("text", ["a"], "X is a str"),
        (["a", "b"], ["a"], "2 rows but y has 1"),
        ([[1, np.inf], [1, 2]], ["a", "b"], "Column 1 of X holds an infinite"),
        ([[1, "a"], [2, "b"]], ["a", "b"], "as a data frame"),
    ],
)
def test_bad_arrays_are_refused(X, y, cause):
    with pytest.raises(InputError, match=cause):
        corpus_from_arrays(X, y)


@pytest.mark.parametrize(
    ("header", "options"),
    [
        (["Ticket ID", "Team", "Anfrage", "Kunde"], {"label": "Team", "group": "Kunde"}),
        (["id", "rude", "Anfrage", "spam"], {"label": "rude,spam"}),
    ],
)
def test_an_export_keeps_the_names_of_the_columns(tmp_path, header, options):
    rows = [[f"T{n}", n % 2, text, int(n % 3 == 0)] for n, text in enumerate(sentences(30))]
    corpus = read(tmp_path, "a.csv", as_csv([header, *rows]), **options)
    write_corpus(corpus, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text("utf-8-sig") == as_csv([header, *rows], quoting=csv.QUOTE_ALL)
