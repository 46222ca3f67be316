"""`sensitune check`, and what a run does with the same files."""

import re
import subprocess
import sys

import pytest

from sensitune.api.checking import check_files
from tests.commands import QUICK, attempt, codes, sensitune, summary_of
from tests.data.samples import as_csv, messages, sample_files, text_rows, write


@pytest.mark.parametrize("command", ["check", "run"])
@pytest.mark.parametrize(
    ("rows", "options", "said"),
    [
        (
            text_rows(),
            ["--label", "lable"],
            'no column "lable". Its columns are: "text", "label". Choose one with --label',
        ),
        (text_rows(), ["--group", "shop"], "Choose one with --group"),
        ([], [], "is empty"),
        (text_rows(labels=["a"]), [], 'a single class, "a"'),
        ([["", label] for _, label in text_rows()], ["--text", "text"], "Every text in a.csv is empty"),
    ],
)
def test_bad_data_exits_2_before_any_fit(tmp_path, monkeypatch, command, rows, options, said):
    monkeypatch.chdir(tmp_path)
    ended = attempt(command, write(tmp_path, "a.csv", as_csv([["text", "label"], *rows])), *options)
    assert ended.code == 2
    assert said in " ".join(ended.err.split())
    assert [path.name for path in tmp_path.iterdir()] == ["a.csv"]


def test_thirty_rows_run_and_show_the_findings_of_check(tmp_path):
    rows = [*text_rows(27), *text_rows(2), ["a last one", "other."]]
    path = write(tmp_path, "a.csv", as_csv([["text", "label"], *rows]))
    checked, run = (
        summary_of("check", path),
        summary_of("run", path, "--out", tmp_path / "run", *QUICK, "--param", "solver=L2R_L2LOSS_SVC"),
    )
    assert (checked["task"], checked["data"]["train"]) == ("classification", 30)
    assert {"duplicates", "rare_classes", "similar_labels", "small_test_set"} <= codes(checked)
    assert all(finding in run["findings"] for finding in checked["findings"])


def test_check_reports_gold_that_is_not_in_the_text(tmp_path):
    checked = check_files(write(tmp_path, "a.jsonl", sample_files()["fields.jsonl"]))
    assert "gold_not_in_text" in codes(checked)


def test_check_shows_how_a_few_rows_are_read(tmp_path):
    path = write(tmp_path, "a.csv", as_csv([["text", "label"], *text_rows(3)]))
    assert codes(summary_of("check", path)) == {"read", "too_few_rows"}
    assert attempt("run", path, "--out", tmp_path / "run").code == 2


def test_reading_and_checking_texts_needs_no_heavy_library(tmp_path):
    paths = [
        str(write(tmp_path, name, sample_files()[name]))
        for name in ("texts.csv", "texts.jsonl", "texts.xlsx")
    ]
    script = (
        f"import sys; from sensitune.api.checking import check_files; [*map(check_files, {paths!r})];"
        "print(*{'pandas', 'sklearn', 'pyarrow'} & set(sys.modules))"
    )
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.strip() == b""
    )


@pytest.mark.parametrize(
    ("train", "test", "task", "rows", "labels"),
    [
        ("adult/adult.data", "adult/adult.test", "classification", (32561, 16281), 2),
        ("bank_marketing/bank-additional.csv", None, "classification", (4119, 0), 2),
        ("banking77/train.csv", "banking77/test.csv", "classification", (10003, 3080), 77),
        ("bbc_news", None, "classification", (2225, 0), 5),
        ("california_housing/housing.csv", None, "regression", (20640, 0), 0),
        ("exports/brat", None, "extraction", (20, 0), 1),
        ("exports/doccano_classes.jsonl", None, "multilabel", (3, 0), 2),
        ("exports/doccano_spans.jsonl", None, "extraction", (454, 0), 7),
        ("exports/prodigy_classes.jsonl", None, "classification", (200, 0), 2),
        ("exports/prodigy_spans.jsonl", None, "extraction", (200, 0), 1),
        ("goemotions/train.jsonl", "goemotions/test.jsonl", "multilabel", (43410, 5427), 28),
        ("libsvm/a9a", "libsvm/a9a.t", "classification", (32560, 16281), 2),
        ("libsvm/heart_scale", None, "classification", (270, 0), 2),
        ("restaurants8k/train.jsonl", "restaurants8k/test.jsonl", "extraction", (8198, 3731), 5),
        ("sms_spam/SMSSpamCollection", None, "classification", (5574, 0), 2),
        ("sroie/train.jsonl", "sroie/test.jsonl", "extraction", (476, 150), 4),
        ("tagged_invoices/train", "tagged_invoices/test", "extraction", (36, 14), 13),
        ("waimai/waimai_10k.csv", None, "classification", (11987, 0), 2),
        ("wnut17/train.conll", "wnut17/test.conll", "extraction", (3394, 1287), 6),
    ],
)
def test_public_corpora_are_read_as_stored(corpora, train, test, task, rows, labels):
    label = "median_house_value" if task == "regression" else None
    checked = check_files(corpora / train, test=test and corpora / test, label=label)
    data = checked["data"]
    assert (checked["task"], (data["train"], data["test"]), len(data["labels"])) == (task, rows, labels)
    assert ("labels_matched" in codes(checked)) == train.startswith("adult")


@pytest.fixture(scope="module")
def table_run(tmp_path_factory):
    """A run on a file in Windows-1250, with numbered classes, a split column and a column of codes."""
    folder = tmp_path_factory.mktemp("table")
    rows = [
        [
            f"K\x1b[2J\x9b{n}",
            n / 7,
            n % 3,
            ["Győr", "Pécs", "Győr", "Érd"][n % 4],
            "test" if n < 12 else "train",
            n % 2,
        ]
        for n in range(60)
    ]
    header = ["id", "size", "depot", "town", "split", "Team"]
    write(folder, "new.csv", as_csv([header, *rows]))
    path = write(
        folder, "a.csv", as_csv([header, *([n, *row[1:]] for n, row in enumerate(rows))]).encode("cp1250")
    )
    options = ["--label", "Team", "--encoding", "cp1250", "--category", "depot", "--label-names", "no,yes"]
    summary = summary_of("run", path, "--out", folder / "run", *options, "--family", "linear", *QUICK)
    assert summary["data"] == summary_of("check", path, *options)["data"]
    return folder, summary


def test_the_options_for_reading_reach_a_run(table_run):
    data, findings = table_run[1]["data"], table_run[1]["findings"]
    assert (data["train"], data["test"], data["labels"]) == (48, 12, ["no", "yes"])
    assert re.search(r"a.csv \(CP1250\).* \(1 number, 2 category\)", messages(findings, "read"))


def test_predict_reads_as_training_did_and_counts_what_it_cannot(table_run):
    rows = [["size", "depot", "town"], [1, "1.0", "GYŐR"], ["big", 2, "pécs"], [1, 7, "Pécs"]]
    path = write(table_run[0], "odd.csv", as_csv(rows).encode("cp1250"))
    ended = sensitune("predict", table_run[0] / "run", path, "--encoding", "cp1250")
    assert [line["label"] for line in ended.lines] == ["no", "yes", "yes"]
    assert re.findall(r'Column "(\w+)" has 1 cell', ended.err) == ["size", "depot"]


@pytest.mark.parametrize("form", [[], ["--csv"]])
def test_no_escape_code_reaches_the_terminal(table_run, form):
    ended = sensitune("predict", table_run[0] / "run", table_run[0] / "new.csv", *form)
    assert ended.out.count("[2J") == 60
    assert not set("\x1b\x9b") & set(ended.out + ended.err)
