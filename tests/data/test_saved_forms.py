"""A file as people and programs save it gives what the clean file gives: to train, to test and to predict."""

import bz2
import csv
import gzip
import io
import json
import random
import unicodedata
import zipfile
import zlib

import openpyxl
import pandas as pd
import pytest

from sensitune.core.errors import InputError
from sensitune.data import source
from sensitune.data.corpus import ReadOptions
from sensitune.data.formats import delimited
from sensitune.data.reading import read_corpus, read_table, read_test
from sensitune.data.storing import fingerprint
from sensitune.data.table import ArrowCells
from tests.data.samples import (
    TABLE_HEADER,
    as_csv,
    as_workbook,
    as_zip,
    contents,
    messages,
    read,
    sample_files,
    sentences,
    streamed,
    table_rows,
    text_rows,
    write,
)

BROKEN = [
    [f'{text}\nP.S. "so"; a\tb' if row % 7 == 1 else text, label]
    for row, (text, label) in enumerate(text_rows())
]
TABLES = {
    "named": (["text", "label"], BROKEN),
    "label first": (["label", "text"], [row[::-1] for row in text_rows(labels="01")]),
    "own names": (["Anfrage", "Abteilung"], BROKEN),
    "own names, numbered classes": (["Anfrage", "Klasse"], text_rows(labels="012")),
    "no header": (None, text_rows()),
    "no header, label first": (None, [row[::-1] for row in text_rows()]),
    "table": (TABLE_HEADER, table_rows()),
    "table, no header": (None, table_rows()),
    "regression": (["visits", "region", "target"], [[*row[1:3], row[0]] for row in table_rows()]),
}
TITLES = [
    [["Customer tickets"]],
    [["Tickets, March 2024; final"], []],
    [["Export", "support desk"]],
    [["Exported", "2024"], ["Rows", "40"], []],
    [["Report"], ["Made by", "Ann Lee"], []],
]
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"]


def saved(header, rows, rng):
    """The table in a random combination of forms: the file's name and its bytes."""
    separator, rows = rng.choice([",", ";", "\t", "|", "xlsx"]), [list(row) for row in rows]
    if separator in (";", "\t") and rng.random() < 0.5:
        rows = [
            [str(cell).replace(".", ",") if isinstance(cell, float) else cell for cell in row] for row in rows
        ]
    if header and rng.random() < 0.3:
        header, rows = ["", *header], [[number, *row] for number, row in enumerate(rows)]
    rows = [[rng.choice([str, str.upper, str.title])(name) for name in header], *rows] if header else rows
    width = len(rows[0])
    for _ in range(rng.choice([0, 0, 3])):
        rows.insert(rng.randrange(len(rows) + 1), rng.choice([[], [""] * width]))
    if rng.random() < 0.5:
        title, padded = rng.choice(TITLES if header else TITLES[:1]), rng.random() < 0.5
        if header or width > 2 or not (padded or separator == "xlsx"):
            rows = [row + [""] * (width - len(row)) * padded for row in title] + rows
    if separator == "xlsx":
        return "saved.xlsx", as_workbook(data=rows)
    if rng.random() < 0.2:
        rows = [[*row, ""] if len(row) == width else row for row in rows]
    text = as_csv(rows, delimiter=separator, quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    text = f"sep={separator}\n{text}" if rng.random() < 0.1 else text
    return as_bytes(rng.choice(["saved.csv", "SAVED.TSV"]), text, rng)


def as_bytes(name, text, rng):
    text = rng.choice([text, text.rstrip("\n"), text + "\n\n"])
    data = text.replace("\n", rng.choice(["\n", "\r\n", "\r"])).encode(rng.choice(ENCODINGS))
    return (f"{name}.gz", gzip.compress(data)) if rng.random() < 0.2 else zipped(name, data, rng)


def zipped(name, data, rng):
    files = {rng.choice(["", "export/"]) + name: data, "README.md": "Tickets", "__MACOSX/._x": "x"}
    return ("saved.zip", as_zip(files)) if rng.random() < 0.2 else (name, data)


def assert_same(path, clean):
    own, test = read_corpus(path, ReadOptions()), read_test(path, clean, ReadOptions())
    assert (own.task, contents(own.inputs)) == (clean.task, contents(clean.inputs))
    assert fingerprint(own) == fingerprint(test) == fingerprint(clean)
    # A prediction is made for each of Prodigy's tasks, and this file has two for each text.
    step = 2 if clean.source == "binary.jsonl" else 1
    assert streamed(path, clean)[1][::step] == contents(clean.inputs)


@pytest.mark.parametrize("kind", TABLES)
def test_combined_forms_of_a_table(tmp_path, kind):
    header, rows = TABLES[kind]
    clean = read(tmp_path, "clean.csv", as_csv([header, *rows] if header else rows))
    assert len(clean) == len(rows)
    for seed in range(40):
        assert_same(write(tmp_path / str(seed), *saved(header, rows, random.Random(seed))), clean)


@pytest.mark.parametrize(
    "name", [name for name, one in sample_files().items() if isinstance(one, str) and "/" not in name]
)
def test_encodings_line_ends_and_gzip_in_every_text_format(tmp_path, name):
    text = sample_files()[name]
    clean = read(tmp_path, name, text)
    for seed in range(8):
        assert_same(write(tmp_path / str(seed), *as_bytes(name, text, random.Random(seed))), clean)


@pytest.mark.parametrize(
    "name", [name for name, one in sample_files().items() if isinstance(one, str) and "/" not in name]
)
def test_where_the_blocks_are_cut_changes_nothing(tmp_path, monkeypatch, name):
    clean = read(tmp_path, name, sample_files()[name])
    monkeypatch.setattr(source, "BLOCK_BYTES", 700)
    assert_same(write(tmp_path, name, sample_files()[name].replace("\n", "\r\n")), clean)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_folders_as_windows_and_macos_leave_them(tmp_path, encoding):
    files = {
        f"{label}/{row:02}.txt": f"{text}\nend"
        for row, (text, label) in enumerate(text_rows(labels=["süd", "west"]))
    }
    clean = read(tmp_path, "clean", files)
    left = {
        unicodedata.normalize("NFD", name).replace(".txt", ".TXT"): f"{text}\n".replace("\n", "\r\n").encode(
            encoding
        )
        for name, text in files.items()
    }
    left |= {
        ".DS_Store": b"\0\x81",
        "west/Thumbs.db": b"\0\x81",
        "west/._00.txt": b"\0\x81",
        "west/scan.pdf": b"%PDF-",
        "README": "Tickets",
    }
    unpacked = write(tmp_path, "unpacked", {"tickets": left, "__MACOSX/x": "x"})
    corpus = read_corpus(unpacked, ReadOptions())
    assert fingerprint(corpus) == fingerprint(clean)
    assert "left out 2 files" in messages(corpus.findings, "files_left_out")


FRAME_WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path),
    "joined.csv": lambda frame, path: frame.set_axis([*range(20)] * 2).to_csv(path),
    "twice.csv": lambda frame, path: frame.reset_index(names="Unnamed: 0").to_csv(path),
    "german.csv": lambda frame, path: frame.to_csv(path, sep=";", decimal=",", index=False),
    "r.csv": lambda frame, path: frame.set_axis(map(str, range(1, 41))).to_csv(
        path, quoting=csv.QUOTE_NONNUMERIC
    ),
    "r.tsv": lambda frame, path: frame.to_csv(path, sep="\t", index_label=False),
    "r.data": lambda frame, path: frame.to_csv(
        path, sep=" ", index_label=False, quoting=csv.QUOTE_NONNUMERIC
    ),
    "xlsx": lambda frame, path: frame.to_excel(path, startrow=2, startcol=1),
    "parquet": lambda frame, path: (
        frame.set_axis(range(7, 127, 3)).astype({"label": "category"}).to_parquet(path, index=True)
    ),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    **{
        f"{orient}.json": lambda frame, path, orient=orient: frame.to_json(
            path, orient=orient, indent=len(orient) % 2
        )
        for orient in ("records", "columns", "index", "split", "table")
    },
    "lists.json": lambda frame, path: path.write_text(json.dumps(frame.to_dict("list"))),
    "wrapped.json": lambda frame, path: path.write_text(
        json.dumps({"classes": ["a"], "rows": frame.to_dict("records")})
    ),
}


@pytest.mark.parametrize("kind", ["named", "table"])
@pytest.mark.parametrize("ending", FRAME_WRITERS)
def test_what_pandas_and_r_write(tmp_path, kind, ending):
    header, rows = TABLES[kind]
    FRAME_WRITERS[ending](pd.DataFrame(rows, columns=header), path := tmp_path / f"frame.{ending}")
    assert_same(path, read(tmp_path, "clean.csv", as_csv([header, *rows])))


@pytest.mark.parametrize(
    ("header", "row"), [(["text", "label"], 0), (["Anfrage", "Team"], 0), (["Anfrage", "Team"], 1), (None, 1)]
)
def test_a_rare_class_is_not_taken_for_the_header(tmp_path, header, row):
    rows = text_rows()
    rows[row][1] = "rare"
    corpus = read(tmp_path, "rare.csv", as_csv([header, *rows] if header else rows))
    assert list(map(list, zip(corpus.inputs, corpus.targets, strict=True))) == rows


def test_words_above_numbers_are_data(tmp_path):
    corpus = read(tmp_path, "a.csv", "label;amount\nspam;NA\n" + "007;1\n" * 9)
    assert corpus.targets.tolist() == ["spam"] + ["007"] * 9


def test_a_header_that_could_be_a_row_is_reported(tmp_path):
    form = read(tmp_path, "form.csv", as_csv([["Please describe your problem to us", "Team"], *text_rows()]))
    assert (len(form), form.layout.label) == (40, "Team")
    assert "line 1" in messages(form.findings, "header_guessed")


def test_jottings_beside_a_table_are_no_column(tmp_path):
    rows = [["Anfrage", "Team"], *text_rows()]
    rows[5] += ["", "ask Ann"]
    assert read(tmp_path, "a.xlsx", as_workbook(data=rows)).inputs == sentences(40)


def test_opendocument(tmp_path):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'.format
    rows = (f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in text_rows())
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="a">{"".join(rows)}</table:table>')
    assert read_corpus(tmp_path / "a.ods", ReadOptions()).inputs == sentences(40)


def test_titles_and_footnotes_do_not_become_classes(tmp_path):
    rows = [row[::-1] for row in text_rows()]
    corpus = read(tmp_path, "notes.csv", as_csv([["Tickets", ""], *rows, [], ["Source: help desk", ""]]))
    assert corpus.targets.tolist() == [row[0] for row in rows]
    assert "2 rows" in messages(corpus.findings, "unlabelled_rows")


def test_totals_rules_and_repeated_headers_are_not_rows(tmp_path):
    rows = [[region, visits, amount] for amount, visits, region, _ in table_rows()]
    header, total = ["region", "visits", "target"], ["Total", "", round(sum(row[2] for row in rows), 2)]
    joined = [header, ["---"] * 3, *rows[:9], header, *rows[9:], total]
    assert read(tmp_path, "joined.csv", as_csv(joined)).targets.tolist() == [row[2] for row in rows]


@pytest.mark.parametrize("separator", ["\t", ","])
def test_quotes_that_do_not_pair_up_are_text(tmp_path, separator):
    texts = [text.replace(",", "") for text in sentences(30)]
    texts[3], texts[9], texts[20] = '"Hi there', 'it is 5" long', '"Yes" she said'
    corpus = read(tmp_path, "raw.txt", "".join(f"{'ab'[n % 2]}{separator}{t}\n" for n, t in enumerate(texts)))
    assert corpus.inputs == texts


def test_two_stray_quotes_swallow_no_rows(tmp_path):
    texts = sentences(30)
    texts[3], texts[9] = '"Hi there', 'it is 5"'
    assert (
        read(tmp_path, "raw.tsv", "".join(f"{'ab'[n % 2]}\t{t}\n" for n, t in enumerate(texts))).inputs
        == texts
    )


def test_backslashes_before_quotes(tmp_path):
    rows = [[f'{text} "so"', label] for text, label in text_rows()]
    written = as_csv([["text", "label"], *rows], doublequote=False, escapechar="\\", quoting=csv.QUOTE_ALL)
    assert read(tmp_path, "mysql.csv", written).inputs == [row[0] for row in rows]


@pytest.mark.parametrize(
    ("line", "cause"),
    [("one, two,billing", "line 5 has 3 cells"), ('"never closed,billing', "line 5: a quote")],
)
def test_a_broken_row_is_refused_with_its_line(tmp_path, line, cause):
    lines = as_csv([["text", "label"], *text_rows()]).splitlines()
    with pytest.raises(InputError, match=cause):
        read(tmp_path, "broken.csv", "\n".join([*lines[:4], line, *lines[4:]]))


def test_sheets(tmp_path):
    data, notes = [["text", "label"], *text_rows()], [["Made by Ann"]]
    assert len(read(tmp_path, "one.xlsx", as_workbook(notes=notes, data=data))) == 40
    both = as_workbook(train=data, test=data[:21])
    assert [len(read(tmp_path, "two.xlsx", both, sheet=sheet)) for sheet in ("Train", "2")] == [40, 20]
    for sheet in (None, "other"):
        with pytest.raises(InputError, match=r'"train", "test". Choose one with --sheet'):
            read(tmp_path, "two.xlsx", both, sheet=sheet)


def test_a_label_merged_down_holds_for_each_row(tmp_path):
    rows = sorted(text_rows(labels="ab"), key=lambda row: row[1])
    workbook = openpyxl.load_workbook(io.BytesIO(as_workbook(data=[["Tickets"], ["text", "label"], *rows])))
    for cells in ("A1:B1", "B3:B22", "B23:B42"):
        workbook.active.merge_cells(cells)
    workbook.save(tmp_path / "merged.xlsx")
    assert read_corpus(tmp_path / "merged.xlsx", ReadOptions()).targets.tolist() == [row[1] for row in rows]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "text,label\n", "is empty"),
        ("a.csv", '"text,label"\n"a b,x"\n"c d,y"\n', "each whole row in one cell"),
        ("a.json", "[]", "is empty"),
        ("a.jsonl", '{"text": "a", "label": 1}\n{"text": "b",\n', "line 2 is not valid JSON"),
        ("a.csv.gz", gzip.compress(b"text,label\n" * 99)[:-9], "damaged gzip"),
        ("a.xlsx", b"PK\x03\x04 cut", "cannot be read as a workbook"),
        ("a.parquet", b"PAR1 cut", "cannot be read as Parquet"),
        ("a.pdf", b"%PDF-1.7", "Extract its text"),
        ("a.csv", bytes(500), "Save it as UTF-8"),
        ("a.tar.gz", gzip.compress(b"a.csv".ljust(257, b"\0") + b"ustar\0"), "a tar archive"),
        ("a.csv.bz2", bz2.compress(b"text,label"), "a bzip2 archive"),
        ("a.spacy", zlib.compress(b"docs"), "a spaCy DocBin"),
        ("a.db", b"SQLite format 3\0", "an SQLite database"),
        ("a.md", "## intent:greet\n- hello\n", "Rasa's Markdown"),
        ("a.tsv", "#FORMAT=WebAnno TSV 3.3\n", "WebAnno"),
        ("a.docx", as_zip({"[Content_Types].xml": "", "word/document.xml": ""}), "an Office document"),
        ("a.zip", as_zip({"b.zip": as_zip({"a.csv": "a"})}), "an archive in an archive"),
        ("a.zip", as_zip({"train.csv": "a", "test.csv": "b"}), "several data files"),
        ("a.yml", "intents:\n- greet\n", 'without the list "nlu"'),
        ("a.yml", "a: &a [x]\nnlu: *a\n", "line 2, has an alias"),
        ("a.arff", "@relation a\n@attribute b real\n@data\n1\n1,2\n", "line 5 has 2 values"),
        ("a.arff", "@relation a\n@attribute b {x,y\n@data\nx\n", "line 2"),
        ("a.txt", '"__label__a one, two\n__label__b three\n', "line 1: a quote"),
        ("a.libsvm", "1 1:2\n0 2:1 2:3\n", "line 2 has an index twice"),
        ("a.libsvm", "1 1:2\n0 2:x\n", "line 2"),
        ("a", {"train/a/1.txt": "x", "test/a/1.txt": "y"}, "the other with --test"),
    ],
)
def test_unreadable_files_are_refused_with_the_cause(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, name, content)


ODD_LINES = [
    *("", ",,,", '"","","",""', "amount,visits,region,label", "NA,,,a", "1,2,north", "1,2,north,a,"),
    *(
        '"1,200.50",2,"no""rth",a',
        '1,2,"two\nlines",a',
        '1,2,"so" it is,a',
        '1,2,5" long,a',
        " 1 ,2, north ,a",
    ),
    *("1,2,north,a\r1,2,east,b", "1,2,north,", "1_0,0x1,north,a", "1,2,3,4,5", '1,2,"open,a'),
]


@pytest.mark.parametrize("line", ODD_LINES)
def test_arrow_and_the_csv_module_read_a_long_table_alike(tmp_path, monkeypatch, line):
    lines = as_csv([TABLE_HEADER, *table_rows(300)]).splitlines()
    lines.insert(200, line)
    monkeypatch.setattr(source, "BLOCK_BYTES", 1000)

    def outcome():
        try:
            corpus = read(tmp_path, "a.csv", "\n".join(lines))
        except InputError as error:
            return str(error)
        return fingerprint(corpus), corpus.findings, streamed(tmp_path / "a.csv", corpus)

    quick = outcome()
    if not line:
        assert isinstance(read_table(tmp_path / "a.csv", ReadOptions()).columns["amount"], ArrowCells)
    monkeypatch.setattr(delimited, "_SHORT_CELL", 0)
    assert outcome() == quick
