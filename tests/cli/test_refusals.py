from pathlib import Path

import pytest

from sensitune.synthetic import tickets
from tests.commands import QUICK, attempt, sensitune, summary_of, write_csv


def assert_refused(*arguments, says):
    ended = attempt(*arguments, "--out", "refused")
    assert ended.code == 2, ended.err
    assert all(part in ended.err for part in says), ended.err
    assert not Path("refused").exists()


@pytest.mark.parametrize(
    ("options", "says"),
    [
        (["--bootstrap-iterations", 999], ["999", "Choose 1000"]),
        (["--bootstrap-ratio", 0.09], ["0.09", "from 0.1"]),
        (["--label", "lable"], ["lable", '"text", "label"', "--label"]),
        (["--metric", "r2"], ["r2", "f1_macro"]),
        (["--metric", "f1"], ["f1_macro"]),
        (["--metric", "log_loss"], ["probabilities", "L2R_LR"]),
        (["--positive", "nope"], ["nope", "billing"]),
        (["--param", "cost=1", "--param", "cost=2"], ["twice"]),
        (["--param", "C=1"], ['"C"', "cost"]),
        (["--folds", 1000], ["1000 folds", "--folds"]),
        (["--model", "sklearn.naive_bayes:BernoulliNB"], ["--param", "space="]),
        (["--test", "absent.csv"], ["absent.csv"]),
    ],
)
def test_bad_settings(files, options, says):
    assert_refused("run", files.train, *options, says=says)


def test_bad_files():
    Path("empty.csv").touch()
    assert_refused("run", "empty.csv", says=["empty.csv", "empty"])
    write_csv(Path("one.csv"), text=tickets(40)[0], label=["spam"] * 40)
    assert_refused("run", "one.csv", says=["spam", "class"])


def test_the_data_set_analysis_takes_one_value_for_each_setting(files):
    assert_refused("dataset", files.train, "--param", "cost=1,2", says=["sensitune run"])


def test_a_folder_with_other_content_is_left_alone(files):
    Path("mine").mkdir()
    Path("mine/summary.json").write_text("mine")
    assert attempt("tune", files.train, "--out", "mine").code == 2
    assert [(path.name, path.read_text()) for path in Path("mine").iterdir()] == [("summary.json", "mine")]


def test_other_data_in_the_same_folder_is_refused(files):
    sensitune("tune", files.train, "--out", "a", *QUICK)
    refused = attempt("tune", files.train, "--test", files.test, "--out", "a")
    assert refused.code == 2 and "test data" in refused.err and "--out" in refused.err


@pytest.mark.parametrize("ratio", [0.001, 0.999])
def test_the_smallest_legal_values_run(files, ratio):
    options = [
        "--experiments",
        1,
        "--steps",
        1,
        "--folds",
        2,
        "--analysis-ratio",
        ratio,
        "--confidence",
        0.001,
    ]
    summary = summary_of(
        "run", files.train, *options, "--bootstrap-iterations", 1000, "--bootstrap-ratio", 0.1
    )
    assert len(summary["dataset"]["steps"]) == 2


def test_thirty_rows_run():
    texts, labels = tickets(30)
    summary = summary_of("run", write_csv(Path("few.csv"), text=texts, label=labels))
    assert (summary["data"]["train"], summary["data"]["test"]) == (24, 6)
    assert len(summary["dataset"]["steps"]) == 11


def test_a_test_set_from_the_past_is_refused():
    texts, labels = tickets(60)
    write_csv(Path("train.csv"), text=texts[:40], label=labels[:40], day=range(10, 50))
    write_csv(Path("test.csv"), text=texts[40:], label=labels[40:], day=range(40, 60))
    assert_refused("run", "train.csv", "--test", "test.csv", "--time", "day", says=["9 test rows are older"])
