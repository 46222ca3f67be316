import csv
import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sensitune.report.tables import candidate_rows, csv_files, csv_text, step_rows
from tests.report.summaries import SHAPES, classification, extraction, search


def cells(text):
    return list(csv.reader(io.StringIO(text, newline="")))


def records(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t1", "\r1", "-", np.str_("=1")])
def test_a_formula_stays_text_in_the_header_and_in_a_cell(text):
    assert cells(csv_text([[text], [text], [1]])) == [[f"'{text}"], [f"'{text}"], ["1"]]


@pytest.mark.parametrize(
    "value", [-1, -0.5, -1e-9, np.float32(-2), "-1", "+1", "-1.5e-3", "007", "a=b", [-1]]
)
def test_numbers_and_ordinary_text_are_untouched(value):
    assert cells(csv_text([["x"], [value], ["=1"]]))[1] == [str(value)]


@settings(max_examples=60)
@given(st.lists(st.tuples(st.text('a=-@,"\r\n 1'), st.floats(allow_nan=False))))
def test_any_row_reads_back_with_at_most_an_apostrophe_more(rows):
    read = cells(csv_text(iter(rows)))
    for (text, number), (read_text, read_number) in zip(rows, read, strict=True):
        assert read_text.removeprefix("'") == text
        assert not read_text.lstrip().startswith(("=", "@"))
        assert float(read_number) == number


def test_a_long_file_keeps_every_row_and_guards_the_last():
    rows = [*([number, "ham"] for number in range(45_000)), [45_000, "=1+1"]]
    read = cells(csv_text(rows))
    assert [int(number) for number, _ in read] == list(range(45_001))
    assert read[-1][1] == "'=1+1"


def test_there_is_a_file_per_candidate_and_per_experiment_and_step():
    summary = classification()
    files, steps = csv_files(summary), summary["dataset"]["steps"]
    assert len(files) == (18 + 1) + (3 * 11 + 1) + (3 * 4 + 1)
    [row] = records(files["dataset/bootstrapping/experiment_3_step_10.csv"])
    trained = steps[10]["experiments"][2]
    assert float(row["score_low"]) == trained["score"]["low"]
    assert float(row["batch_range_low"]) == trained["batch_range"][0]
    aggregated = records(files["dataset/bootstrapping/aggregated.csv"])
    assert [float(row["change"]) for row in aggregated] == [step["change"]["value"] for step in steps]
    ladder = records(files["dataset/bootstrapping/ladder/aggregated.csv"])
    assert [row["size"] for row in ladder] == ["5600", "4000", "2000", "1000"]
    candidates = records(files["hyperparameters/bootstrapping/aggregated.csv"])
    assert records(files["hyperparameters/bootstrapping/candidate_018.csv"]) == candidates[-1:]


def test_fields_get_folders_of_their_own_whatever_they_are_called():
    files = csv_files(extraction(["../up", "a/b", "a:b", "A:B", "x" * 400]))
    folders = {path.split("/")[3].lower() for path in files if "/fields/" in path}
    assert len(folders) == 5
    assert all(".." not in path and ":" not in path and len(path) < 130 for path in files)


def test_rows_have_the_same_columns_when_candidates_have_other_settings_or_fail():
    rows = candidate_rows(
        classification(hyperparameters=search([{"score": 1}, {"score": 2, "rank": 5}], failed=[1]))
    )
    assert rows[0].keys() == rows[1].keys()
    assert (rows[0]["param_score"], rows[0]["param_rank"], rows[0]["rank"]) == (1, None, 1)
    assert (rows[1]["score"], rows[1]["rank"]) == (None, None)
    assert "no such" in rows[1]["error"]


def test_an_absent_analysis_has_no_rows_and_no_files():
    assert step_rows(SHAPES["search alone"]()) == []
    assert candidate_rows(SHAPES["trained elsewhere"]()) == []
    assert all(path.startswith("dataset/") for path in csv_files(SHAPES["trained elsewhere"]()))


def test_settings_that_look_like_formulas_stay_text():
    assert ",'=1+1," in csv_files(SHAPES["hostile"]())["hyperparameters/bootstrapping/aggregated.csv"]
