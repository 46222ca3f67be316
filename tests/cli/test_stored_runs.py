import csv
import io
import json
import shutil
from pathlib import Path

import pytest
from sklearn.metrics import accuracy_score

from tests.commands import QUICK, attempt, codes, sensitune, statistics, summary_of, write_csv


@pytest.mark.parametrize("metric", ["accuracy", "roc_auc_ovr", "matthews_corrcoef"])
def test_report_equals_a_fresh_run_with_that_metric(files, metric):
    command = ["dataset", files.train, "--test", files.test, "--steps", 2]
    asked = ["--metric", metric, "--confidence", 0.9, "--add", 200, "--target", 0.99, "--label-cost", 2]
    sensitune(*command, "--out", "a")
    fits = {path: path.stat().st_mtime_ns for path in Path("a/fits").iterdir()}
    recomputed = summary_of("report", "a", *asked)
    assert fits == {path: path.stat().st_mtime_ns for path in Path("a/fits").iterdir()}
    assert recomputed["fits"]["run"] == 0
    assert recomputed["dataset"]["add"]["cost"] == 400
    assert statistics(recomputed) == statistics(summary_of(*command, *asked, "--out", "b"))


def test_report_says_when_another_metric_would_pick_another_winner(files):
    labels = ["refund" if label == "technical" else "other" for label in files.labels]
    write_csv(Path("two.csv"), text=files.texts, label=labels)
    grid = ["--param", "cost=0.3,30", "--positive", "refund"]
    tuned = summary_of("tune", "two.csv", *grid, "--metric", "recall_macro", "--out", "a")
    assert "another_winner" not in codes(summary_of("report", "a"))
    other = summary_of("report", "a", "--metric", "recall", "--positive", "other")
    assert "another_winner" in codes(other)
    assert other["hyperparameters"]["best"]["params"] == tuned["hyperparameters"]["best"]["params"]


def test_no_examples_keeps_every_text_out(default_run, files):
    assert any(text in (default_run.folder / "report.html").read_text() for text in files.test_texts)
    sensitune("report", default_run.folder, "--no-examples", "--out", "shared")
    written = "".join(path.read_text() for path in Path("shared").rglob("*.*"))
    assert not any(text[:40] in written for text in files.texts + files.test_texts)


def test_a_wider_study_fits_only_what_is_new(files):
    command = ["run", files.train, "--out", "a", "--steps", 2]
    first = summary_of(*command, "--param", "cost=1,4", "--experiments", 2)
    again = summary_of(*command, "--param", "cost=1,4", "--experiments", 2)
    assert again["fits"] == {"run": 0, "reused": first["fits"]["run"], "failed": 0}
    assert statistics(again) == statistics(first)
    # The third experiment holds out other rows, so it has its own full set too.
    assert summary_of(*command, "--param", "cost=1,4", "--experiments", 3)["fits"]["run"] == 7
    assert summary_of(*command, "--param", "cost=0.0001,1,4", "--experiments", 3)["fits"]["run"] == 5
    assert summary_of(*command, "--param", "cost=0.0001,1,4", "--experiments", 3)["fits"]["run"] == 0


def test_compare_pairs_runs_on_one_test_set(files):
    tested = [files.train, "--test", files.test]
    sensitune("try", *tested, "--param", "cost=4", "--name", "baseline", "--out", "a")
    sensitune(
        "try", *tested, "--param", "cost=0.001", "--name", "weak", "--note", "too cautious?", "--out", "b"
    )
    sensitune("try", files.train, "--out", "c")
    kept = [row for row, label in enumerate(files.labels) if label != "billing"]
    write_csv(
        Path("fewer.csv"), text=[files.texts[row] for row in kept], label=[files.labels[row] for row in kept]
    )
    sensitune("try", "fewer.csv", "--test", files.test, "--out", "d")
    comparison = summary_of("compare", "a", "b", "c", "d", "--metric", "accuracy")
    a, b, c, d = comparison["runs"]
    for run in (b, d):
        predicted = [line["label"] for line in sensitune("predict", run["folder"], files.test).lines]
        expected = accuracy_score(files.test_labels, predicted) - a["score"]["value"]
        assert run["difference"]["value"] == pytest.approx(expected)
        assert run["difference"]["high"] < 0
    assert (b["name"], b["note"], b["differs"]["cost"]) == ("weak", "too cautious?", 0.001)
    assert c["difference"] is None and codes(comparison) == {"different_test_sets"}
    assert "different test set" in " ".join(sensitune("compare", "a", "c").out.split())


def test_the_model_folder_works_alone(default_run, files):
    shutil.copytree(default_run.folder / "model", "alone")
    assert sensitune("predict", "alone", files.test).out == Path("alone/predictions.jsonl").read_text()


def test_a_custom_model_loads_only_when_trusted(files):
    sensitune("try", files.train, "--model", "sklearn.naive_bayes:ComplementNB", "--out", "a", *QUICK[2:])
    refused = attempt("predict", "a", files.test)
    assert refused.code == 2 and "--trust" in refused.err
    assert len(sensitune("predict", "a", files.test, "--trust").lines) == 200


def test_a_stored_model_cannot_name_code_to_import(default_run, files):
    shutil.copytree(default_run.folder / "model", "altered")
    description = Path("altered/model.json")
    description.write_text(json.dumps({**json.loads(description.read_text()), "family": "os:system"}))
    refused = attempt("predict", "altered", files.test)
    assert refused.code == 2 and "no family" in refused.err


@pytest.mark.parametrize("command", [["report"], ["compare"], ["predict", "absent"], ["export", "absent"]])
def test_a_missing_run(command):
    refused = attempt(*command, "absent.csv")
    assert refused.code == 2 and "does not exist" in refused.err


def test_predictions_as_csv_keep_labels_as_text(files):
    labels = ["=1+1" if label == "billing" else label for label in files.labels]
    sensitune("try", write_csv(Path("train.csv"), text=files.texts, label=labels), "--out", "run")
    said = [(str(line["id"]), line["label"]) for line in sensitune("predict", "run", files.test).lines]
    table = list(csv.reader(io.StringIO(sensitune("predict", "run", files.test, "--csv").out)))
    assert table == [["id", "label"], *([name, label.replace("=", "'=")] for name, label in said)]
    assert ["'=1+1"] in [row[1:] for row in table]


def test_a_target_belongs_to_its_metric(files):
    assert summary_of("dataset", files.train, "--target", 0.9, "--out", "run")["dataset"]["target"]
    assert summary_of("report", "run", "--metric", "mcc")["dataset"]["target"] is None
    assert "For 95%, give 0.95" in attempt("report", "run", "--target", 95).err
    assert "such as 0.40" in attempt("report", "run", "--label-cost", "$0.40").err
