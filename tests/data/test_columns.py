"""Which column is what, which task it is, and how cells are read."""

import random
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

from sensitune.core.errors import InputError
from sensitune.data.arrays import corpus_from_arrays
from sensitune.data.corpus import ReadOptions
from sensitune.data.reading import apply_split, read_table, read_test
from sensitune.data.storing import corpus_from_state, corpus_state, fingerprint
from tests.data.samples import (
    TABLE_HEADER,
    as_csv,
    as_json_lines,
    as_records,
    contents,
    messages,
    read,
    sentences,
    table_rows,
    text_rows,
    write,
)

TEXTS, LABELS = map(list, zip(*text_rows(), strict=True))
AMOUNTS = [row[0] for row in table_rows()]


def read_columns(folder, columns, separator=",", **options):
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    return read(folder, "data.csv", as_csv(rows, delimiter=separator), **options)


def with_labels(folder, labels, name="label", **options):
    labels = list(labels) * (1 if len(labels) > 20 else 10)
    return read_columns(folder, {"text": sentences(len(labels)), name: labels}, **options)


@pytest.mark.parametrize(
    ("labels", "task"),
    [
        (["ham", "spam"], "classification"),
        (["Food, drink", "Cars, boats", "Toys"], "classification"),
        (["E-mail", "E-commerce", "O"], "classification"),
        (["001", "002", "010"], "classification"),
        (range(20), "classification"),
        (["1.0", "0.0"], "classification"),
        ([0.5, 1, 2], "regression"),
        (["0,5", "1,25", "2,75"], "regression"),
        (range(1001), "regression"),
        (["a", "b", "a|b"], "multilabel"),
        (["a;b", "b;c", "c;a"], "multilabel"),
        (["a", "b", "a#b"], "multilabel"),
        (["['a']", "['a', 'b']", "[]"], "multilabel"),
        (['{"total": "5"}', "{}"], "extraction"),
    ],
)
def test_the_task_follows_from_the_target(tmp_path, labels, task):
    assert with_labels(tmp_path, labels).task == task


@pytest.mark.parametrize("labels", [range(21), range(1000), ["0", "1", "2", "0,1", "1,2"]])
def test_a_target_with_two_readings_asks_for_the_task(tmp_path, labels):
    with pytest.raises(InputError, match="--task regression"):
        with_labels(tmp_path, labels)
    assert with_labels(tmp_path, labels, task="regression").task == "regression"


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        (["1", "2,1", "2"], {"name": "labels"}),
        (["1", "2 1", "2"], {"task": "multilabel"}),
        (["['1']", "['2' '1']", '["2"]'], {"name": "labels"}),
    ],
)
def test_lists_of_labels_in_a_cell(tmp_path, cells, options):
    assert with_labels(tmp_path, cells, **options).targets[:3].tolist() == [("1",), ("1", "2"), ("2",)]


@pytest.mark.parametrize("options", [{}, {"label": "rude,spam,joke"}])
def test_a_column_for_each_label(tmp_path, options):
    marks = {"rude": [1, 0] * 20, "spam": [1, 0, 0, 0] * 10, "joke": [0, 0, 0, 1] * 10}
    corpus = read_columns(tmp_path, {"id": range(40), "comment_text": TEXTS, **marks}, **options)
    assert corpus.inputs == TEXTS
    assert corpus.targets[:4].tolist() == [("rude", "spam"), (), ("rude",), ("joke",)]
    assert (
        read_test(tmp_path / "data.csv", corpus, ReadOptions(**options)).targets.tolist()
        == corpus.targets.tolist()
    )


def test_one_label_in_several_spellings_is_merged_and_reported(tmp_path):
    corpus = with_labels(tmp_path, ["1", "+1", "1.0", " 1 ", "-1", "01", "1.5"], task="classification")
    assert corpus.targets[:7].tolist() == ["1", "1", "1", "1", "-1", "01", "1.5"]
    assert '"+1", "1.0", " 1 "' in messages(corpus.findings, "similar_labels")


def test_rows_without_a_label_are_left_out_and_counted(tmp_path):
    corpus = with_labels(tmp_path, ["a", "", "b", " "])
    assert (len(corpus), corpus.ids[:3].tolist()) == (20, [1, 3, 5])
    assert "20 rows without a label, the first at data.csv, line 3" in messages(
        corpus.findings, "unlabelled_rows"
    )


@pytest.mark.parametrize(
    "columns",
    [
        {"text": TEXTS, "category": LABELS},
        {"Team": LABELS, "Ticket ID": range(40), "Complaint": TEXTS},
        {"sentence": TEXTS, "intent": LABELS, "annotator": "xy" * 20, "created_at": ["2024-01-31"] * 40},
        {"text": TEXTS, "label": LABELS, "language": "de" * 20},
    ],
)
def test_the_text_and_the_label_are_found(tmp_path, columns):
    corpus = read_columns(tmp_path, columns)
    assert (corpus.inputs, corpus.targets.tolist()) == (TEXTS, LABELS)


@pytest.mark.parametrize(
    "columns",
    [
        {"text": TEXTS, "team": LABELS, "priority": "ab" * 20},
        {"survived": "01" * 20, "fare": AMOUNTS, "class": LABELS, "age": AMOUNTS, "deck": "xy" * 20},
        {"x": AMOUNTS, "y": AMOUNTS, "colour": LABELS},
    ],
)
def test_a_doubtful_label_is_asked_for(tmp_path, columns):
    with pytest.raises(InputError, match=r"Its columns are: .* --label"):
        read_columns(tmp_path, columns)


def test_columns_beside_a_text(tmp_path):
    columns = {"text": TEXTS, "amount": AMOUNTS, "region": "xy" * 20, "label": LABELS}
    words = {name: cells for name, cells in columns.items() if name != "amount"}
    assert 'not "region"' in messages(read_columns(tmp_path, words).findings, "columns_left_out")
    kinds = {"text": "text", "amount": "number", "region": "category"}
    assert read_columns(tmp_path, columns).layout.columns == kinds
    assert list(read_columns(tmp_path, words, label="LABEL").layout.columns) == ["text", "region"]
    assert read_columns(tmp_path, columns, label="4", text="1").inputs == TEXTS
    assert list(read_columns(tmp_path, columns, label="label", ignore=("Amount",)).layout.columns) == [
        "text",
        "region",
    ]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("id", [7] * 40),
        ("PassengerId", range(0, 400, 10)),
        ("order_no", range(0, 400, 10)),
        ("n", random.Random(0).sample(range(500, 540), 40)),
        ("reference", [f"A-{n * 37}" for n in range(40)]),
    ],
)
def test_identifiers_are_left_out_and_named(tmp_path, name, cells):
    kept = {"amount": AMOUNTS, "year": range(1980, 2020), "price": range(0, 400, 10), "store_id": "12" * 20}
    corpus = read_columns(tmp_path, {name: cells, **kept, "label": LABELS})
    assert corpus.layout.columns == {
        "amount": "number",
        "year": "number",
        "price": "number",
        "store_id": "category",
    }
    assert f'(identifiers): "{name}"' in messages(corpus.findings, "columns_left_out")


def test_the_label_under_other_names_is_left_out(tmp_path):
    codes = [sorted(set(LABELS)).index(label) for label in LABELS]
    corpus = read_columns(tmp_path, {"amount": AMOUNTS, "label_text": LABELS, "label": codes})
    assert list(corpus.layout.columns) == ["amount"]
    assert '"label_text"' in messages(corpus.findings, "label_giveaway")


@pytest.mark.parametrize(
    ("cells", "separator", "values"),
    [
        (["1,234", "12,345,678"], ",", [1234, 12345678]),
        (["1,234", "7"], ";", [1.234, 7]),
        (["1.234,5", "1.234"], "\t", [1234.5, 1234]),
        (["1.234", "2.5"], ";", [1.234, 2.5]),
        (["1\u202f234,5", "1'000"], ";", [1234.5, 1000]),
        (["$1,200.50", "(3.5)", "−2", "4-"], ",", [1200.5, -3.5, -2, -4]),
        (["12%", "2.5%"], ",", [0.12, 0.025]),
        (["3 kg", "1E+03", "NA", "?", "#DIV/0!"], ",", [3, 1000, None, None, None]),
    ],
)
def test_numbers_as_people_write_them(tmp_path, cells, separator, values):
    corpus = read_columns(tmp_path, {"amount": cells * 2, "label": ["a", "b"] * len(cells)}, separator)
    assert contents(corpus.inputs) == [[value] for value in values * 2]


def test_other_columns_settle_a_decimal_mark_or_it_is_refused(tmp_path):
    columns = {"a": ["1.234", "2.000"], "b": ["0,5", "1,5"], "label": "xy"}
    assert contents(read_columns(tmp_path, columns, "\t").inputs) == [[1234, 0.5], [2000, 1.5]]
    with pytest.raises(InputError, match=r'"1,234" may mark decimals or thousands'):
        read_columns(tmp_path, {"a": ["1,234", "2"], "label": "xy"}, "\t")


def test_slips_in_a_column_of_numbers(tmp_path):
    corpus = read_columns(tmp_path, {"amount": [*AMOUNTS[:39], "ask Ann"], "label": LABELS})
    assert contents(corpus.inputs)[38:] == [[AMOUNTS[38]], [None]]
    assert "first is at data.csv, line 41" in messages(corpus.findings, "not_a_number")
    with pytest.raises(InputError, match='line 41: column "amount" holds an infinite'):
        read_columns(tmp_path, {"amount": [*AMOUNTS[:39], "inf"], "label": LABELS})


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%Y-%m-%dT%H:%M:%SZ",
        "%d/%m/%Y",
        "%m/%d/%y %I:%M %p",
        "%d.%m.%Y %H:%M",
        "%d %b %Y",
        "%B %d, %Y",
        "%Y/%m/%d",
    ],
)
def test_times(tmp_path, form):
    days = [datetime(2023 + n % 2, n % 12 + 1, n % 28 + 1, tzinfo=UTC) for n in range(40)]
    columns = {"text": TEXTS, "label": LABELS, "when": [day.strftime(form) for day in days]}
    corpus = read_columns(tmp_path, columns, time="When")
    assert (corpus.inputs, corpus.times.tolist()) == (TEXTS, [day.timestamp() for day in days])


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["01/02/2024", "03/04/2024"], "line 2: .* the day or the month first"),
        (["13/02/2024", "02/13/2024"], "line 3: .* is not a date"),
        (["2024-01-01", ""], "line 3 has no time"),
    ],
)
def test_doubtful_times_are_refused(tmp_path, cells, cause):
    with pytest.raises(InputError, match=cause):
        read_columns(tmp_path, {"text": TEXTS, "label": LABELS, "when": cells * 20}, time="when")


def test_dates_and_their_serial_numbers_are_one_input(tmp_path):
    dates = read_columns(tmp_path, {"day": ["2024-01-31", "2024-02-01 12:00"], "label": "ab"})
    assert contents(dates.inputs) == [[45322], [45323.5]]


def test_groups_are_no_input_and_an_empty_one_stands_alone(tmp_path):
    corpus = read_columns(
        tmp_path, {"amount": AMOUNTS, "shop": ["a", " a", "", ""] * 10, "label": LABELS}, group="shop"
    )
    assert list(corpus.layout.columns) == ["amount"]
    assert corpus.groups[0] == corpus.groups[1]
    assert len(set(corpus.groups)) == 21


def test_a_group_may_be_a_nested_key_or_a_field(tmp_path):
    records = [
        {"text": t, "fields": {"Shop": " Ab"[n % 2 :]}, "meta": {"user": n % 3}} for n, t in enumerate(TEXTS)
    ]
    for group, count in (("meta.user", 3), ("shop", 1)):
        assert len(set(read(tmp_path, "a.jsonl", as_json_lines(records), group=group).groups)) == count


def test_a_test_file_is_read_like_the_training_file(tmp_path):
    rows = table_rows()
    train = read(tmp_path, "train.csv", as_csv([TABLE_HEADER, *rows]))
    files = {
        "reordered.csv": as_csv([["extra", *TABLE_HEADER[::-1]], *(["x", *row[::-1]] for row in rows)]),
        "bare.csv": "|1x3 Cross validator\n" + "".join(f"{', '.join(map(str, row))}.\n" for row in rows),
        "other.jsonl": as_json_lines(as_records([name.upper() for name in TABLE_HEADER], rows)),
    }
    for name, content in files.items():
        test = read_test(write(tmp_path, name, content), train, ReadOptions())
        assert (contents(test.inputs), test.targets.tolist()) == (
            contents(train.inputs),
            train.targets.tolist(),
        )
        assert ('"a." as "a"' in messages(test.findings, "labels_matched")) == (name == "bare.csv")


@pytest.mark.parametrize("header", [[], [["text", "label"]]])
def test_a_test_file_without_a_header_may_have_its_columns_swapped(tmp_path, header):
    train = read(tmp_path, "train.csv", as_csv(header + text_rows()))
    test = read_test(
        write(tmp_path, "test.csv", as_csv(row[::-1] for row in text_rows())), train, ReadOptions()
    )
    assert (test.inputs, test.targets.tolist()) == (TEXTS, LABELS)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([TABLE_HEADER[1:], [1, "north", "a"]], 'no column "amount"'),
        ([TABLE_HEADER, [1, 1, "north", "yes"]], "none of the training labels"),
    ],
)
def test_a_test_file_that_does_not_fit_is_refused(tmp_path, rows, cause):
    train = read(tmp_path, "train.csv", as_csv([TABLE_HEADER, *table_rows()]))
    with pytest.raises(InputError, match=cause):
        read_test(write(tmp_path, "test.csv", as_csv(rows)), train, ReadOptions())


def test_a_sole_identifier_names_the_rows(tmp_path):
    corpus = read_columns(tmp_path, {"Ticket No": range(700, 1100, 10), "text": TEXTS, "label": LABELS})
    assert corpus.ids[:2].tolist() == ["700", "710"]


@pytest.mark.parametrize("name", ["comments", "notes", "subject", "index", "source"])
def test_a_text_is_an_input_whatever_its_name(tmp_path, name):
    corpus = read_columns(tmp_path, {"text": TEXTS, name: sentences(40, seed=1), "label": LABELS})
    assert corpus.layout.columns == {"text": "text", name: "text"}


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("index", AMOUNTS, "number"),
        ("ID", AMOUNTS, "number"),
        ("index", [n * 37 % 23 for n in range(40)], "number"),
        ("confidence", AMOUNTS, "number"),
        ("index", [*range(20)] * 2, None),
        ("comments", ["ask Ann about this one, it may be the wrong team"] * 2 + [""] * 38, None),
    ],
)
def test_a_measurement_is_an_input_and_a_note_is_not(tmp_path, name, cells, kind):
    corpus = read_columns(tmp_path, {"text": TEXTS, name: cells, "label": LABELS})
    assert corpus.layout.columns.get(name) == kind


@pytest.mark.parametrize(
    ("name", "share", "kind"),
    [
        ("depot", lambda value: 0.9 if value in (1, 4, 5, 9) else 0.1, "category"),
        ("depot", lambda value: value / 12, "number"),
        ("depot", lambda value: value > 7, "number"),
        ("depot", lambda value: 3 < value < 8, "number"),
        ("depot", lambda value: 0.5, "number"),
        ("ZIP", lambda value: 0.5, "category"),
        ("storeCode", lambda value: 0.5, "category"),
    ],
)
def test_whole_numbers_are_codes_by_their_name_or_their_lack_of_order(tmp_path, name, share, kind):
    rng = random.Random(0)
    values = rng.choices(range(12), k=600)
    columns = {name: values, "size": [rng.random() for _ in values]}
    labels = ["ab"[rng.random() < share(value)] for value in values]
    assert read_columns(tmp_path, columns | {"label": labels}).layout.columns[name] == kind
    assert corpus_from_arrays(pd.DataFrame(columns), labels).layout.columns[name] == kind
    other = "number" if kind == "category" else "category"
    assert (
        read_columns(tmp_path, columns | {"label": labels}, **{other: (name,)}).layout.columns[name] == other
    )


def test_a_stated_kind_keeps_a_column_that_would_be_left_out(tmp_path):
    columns = {"text": TEXTS, "id": range(40), "source": "xy" * 20, "label": LABELS}
    corpus = read_columns(tmp_path, columns, number=("ID",), category=("source",))
    assert corpus.layout.columns == {"text": "text", "id": "number", "source": "category"}
    with pytest.raises(InputError, match="both --category and --number"):
        read_columns(tmp_path, columns, number=("id",), category=("id",))


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["card fee", "Card  Fee", "card fee", "late"], {"card fee": 30, "late": 10}),
        (["a", "#N/A", "b", "#REF!", "#WERT!", "Err:502"], {"a": 10, "b": 10}),
        (["#NBA", "#NFL", "NA"], {"#NBA": 10, "#NFL": 10, "NA": 10}),
        (["1", "NA", "2", "n/a"], {"1": 10, "2": 10}),
        (["1.1", "1.10", "2.1"], {"1.1": 10, "1.10": 10, "2.1": 10}),
        (["a|B", "b", "b", "#N/A", "a"], {("a", "b"): 10, ("b",): 20, ("a",): 10}),
    ],
)
def test_what_counts_as_one_label_or_none(tmp_path, labels, expected):
    assert Counter(with_labels(tmp_path, labels).targets.tolist()) == expected


def test_a_comma_in_a_class_makes_no_list(tmp_path):
    assert with_labels(tmp_path, ["Billing, refunds", "Login"], "categories").task == "classification"


@pytest.mark.parametrize(
    ("usual", "odd", "other"),
    [
        (["1", "2", "3"] * 20, "2.5", "regression"),
        (["a", "b", "c"] * 20, "a, b", "multilabel"),
        (["['a']", "['b']"] * 30, "['a', 'b']", "multilabel"),
        ([f"{n}.5" for n in range(60)], "07", "regression"),
    ],
)
def test_one_odd_cell_does_not_decide_the_task(tmp_path, usual, odd, other):
    with pytest.raises(InputError, match=f"line 62: .* --task {other}"):
        with_labels(tmp_path, [*usual, odd])
    assert len(with_labels(tmp_path, [*usual, odd], task=other)) == 61


def test_a_few_dotted_numbers_ask_for_the_task(tmp_path):
    with pytest.raises(InputError, match="may be codes or amounts"):
        with_labels(tmp_path, ["1.1", "1.2", "2.1"])


@pytest.mark.parametrize(
    ("name", "marks", "tested"),
    [
        ("split", ["train", "Train", "train", "TEST"], 10),
        ("Set", ["train", "dev", "train", "test"], 10),
        ("split", ["train", "validation"] * 2, 20),
        ("split", ["", "", "train", "test"], 10),
        ("split", ["", "", "", "test"], 10),
        ("split", ["", "train"] * 2, 0),
        ("split", [""] * 4, 0),
    ],
)
def test_a_split_column_is_the_split(tmp_path, name, marks, tested):
    whole = read_columns(tmp_path, {"Anfrage": TEXTS, name: marks * 10, "Team": LABELS})
    train, test = apply_split(whole, None)
    assert (len(train), len(test or ())) == (40 - tested, tested)
    assert sorted(train.inputs + (test.inputs if test else [])) == sorted(TEXTS)
    if tested:
        assert test.inputs[-1] == TEXTS[-1]
        again = read_test(tmp_path / "data.csv", whole, ReadOptions())
        assert again.inputs == test.inputs
        assert apply_split(whole, again)[0].inputs == train.inputs


def test_other_columns_are_no_split(tmp_path):
    columns = {"split": ["2:1", "3:1"] * 20, "travel": ["train", "bus"] * 20, "label": ["train", "test"] * 20}
    corpus = read_columns(tmp_path, {"amount": AMOUNTS, **columns, "label": ["train"] * 25 + ["test"] * 15})
    assert (corpus.split, list(corpus.layout.columns)) == (None, ["amount", "split", "travel"])
    with pytest.raises(InputError, match='line 41: "split" has "tets"'):
        read_columns(tmp_path, {"text": TEXTS, "split": ["train"] * 39 + ["tets"], "label": LABELS})


def test_unlabelled_rows_can_be_found_again(tmp_path):
    corpus = with_labels(tmp_path, ["a", "", "b", "#N/A"])
    labels = read_table(tmp_path / "data.csv", ReadOptions()).columns["label"]
    assert set(np.delete(labels, corpus.file_rows)) == {"", "#N/A"}


@pytest.mark.parametrize("inputs", [{"text": TEXTS}, {"amount": AMOUNTS}])
def test_repeated_identifiers_and_dates_are_kept_beside_the_inputs(tmp_path, inputs):
    side = {"customer_id": [f"C{n * 3 // 4}" for n in range(40)], "day": ["2024-01-31", ""] * 20}
    corpus = read_columns(tmp_path, {"id": range(40), **inputs, **side, "label": LABELS})
    kept = corpus_from_state(corpus_state(corpus.take(np.array([2, 5])))).side_columns
    assert {name: own.kind for name, own in kept.items()} == {"customer_id": "identifier", "day": "time"}
    assert kept["customer_id"].values.tolist() == ["C1", "C3"]
    np.testing.assert_equal(kept["day"].values, [datetime(2024, 1, 31, tzinfo=UTC).timestamp(), np.nan])
    assert fingerprint(replace(corpus, side_columns={})) == fingerprint(corpus)
    assert read_test(tmp_path / "data.csv", corpus, ReadOptions()).side_columns.keys() == kept.keys()


@pytest.mark.parametrize("last", [lambda n: n % 29, lambda n: n / 7], ids=["counts", "amounts"])
def test_without_a_header_a_first_column_of_classes_may_be_an_input(tmp_path, last):
    content = as_csv(["MFI"[n % 3], n / 9, n / 11, last(n)] for n in range(60))
    with pytest.raises(InputError, match=r"no header.*--label"):
        read(tmp_path, "a.csv", content)
    assert read(tmp_path, "a.csv", content, label="1").targets[:3].tolist() == ["M", "F", "I"]
