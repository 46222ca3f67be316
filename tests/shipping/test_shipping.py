import json
import os
import pickle
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import numpy as np
import pytest
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.metrics import get_scorer, log_loss
from sklearn.svm import LinearSVC

import sensitune as library
from sensitune.report.progress import ProgressBar
from sensitune.synthetic import tickets
from tests.commands import attempt, sensitune, summary_of, write_csv
from tests.extraction.synthetic import invoices, labels_of

TEXTS, LABELS = tickets(1500)
NEW, NEW_LABELS = tickets(300, seed=1)


def tuned(X, y, out=None, cost=1, **options):
    return library.hyperparameter_sensitivity(None, X, y, space={"cost": [cost]}, folds=3, out=out, **options)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ship") / "run"
    library.dataset_sensitivity(None, TEXTS, LABELS, experiments=2, steps=1, out=folder)
    return folder


def test_predict_adds_probabilities_and_keeps_its_labels(run, tmp_path):
    file = write_csv(tmp_path / "new.csv", text=NEW)
    plain, full, top = (
        sensitune("predict", run, file, *more).lines for more in ([], ["--proba"], ["--top", 2])
    )
    result = library.load(run)
    expected = result.predict_proba(NEW)
    for line, whole, best, chances in zip(plain, full, top, expected, strict=True):
        assert whole["probabilities"] == dict(zip(result.classes_, chances, strict=True))
        assert best == line | {
            "confidence": chances.max(),
            "probabilities": dict([*whole["probabilities"].items()][:2]),
        }
        assert next(iter(best["probabilities"])) == line["label"]
    header = sensitune("predict", run, file, "--top", 1, "--csv").out.splitlines()[0]
    assert header == "id,label,confidence,label_1,probability_1"


def test_a_finalized_model_is_a_scikit_learn_estimator_of_all_the_labels(run, tmp_path):
    assert "300 test rows" in sensitune("finalize", run, "--out", tmp_path / "model", "--jobs", 1).err
    assert attempt("finalize", run, "--out", tmp_path / "model").code == 2
    stored = b"".join(file.read_bytes() for file in (tmp_path / "model").iterdir())
    assert not any(word.encode() in stored for word in ("overcharged", "doorstep", "please"))
    model = library.load_model(tmp_path / "model")
    shutil.rmtree(tmp_path / "model")
    assert model.measured_["score"] == library.load(run).summary["test"]["f1_macro"]
    reference = tuned(TEXTS, LABELS, X_test=NEW, y_test=NEW_LABELS)
    assert model.predict(NEW).tolist() == reference.predict(NEW)
    chances = model.predict_proba(NEW)
    assert is_classifier(model)
    assert get_scorer("neg_log_loss")(model, NEW, NEW_LABELS) == -log_loss(NEW_LABELS, chances)
    for other in (clone(model), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(other.predict_proba(NEW), chances)
    with ThreadPoolExecutor(4) as pool:
        assert np.allclose(np.vstack(list(pool.map(lambda text: model.predict_proba([text]), NEW))), chances)


def test_a_label_of_the_test_set_alone_is_learned(tmp_path):
    sets = [
        [label, "short"][: 1 + (len(text) < 80)] for text, label in zip(TEXTS[:400], LABELS, strict=False)
    ]
    result = tuned(
        TEXTS[:400], sets, X_test=[f"zebra {n}" for n in range(30)], y_test=[["zoo"]] * 30, precision=0.8
    )
    assert result.summary["thresholds"]["answers"]["threshold"] is not None
    model = library.load_model(library.finalize(result, tmp_path / "model"))
    assert model.classes_[model.predict(["zebra"])[0] == 1].tolist() == ["zoo"]
    assert model.predict_proba(["zebra"]).shape == (1, 8)


def test_an_extractor_is_finalized_with_each_fields_own_params(tmp_path):
    documents = invoices(40)
    (texts, spans), field = map(list, zip(*documents, strict=True)), labels_of(documents)[0]
    params = {"cost": 1.0, "fields": {field: {"cost": 4.0}}}
    result = library.dataset_sensitivity(
        None, texts, spans, params=params, experiments=1, steps=1, folds=2, precision=0.5
    )
    thresholds = result.summary["thresholds"]
    assert thresholds["documents"]["accepted"] and thresholds["answers"]["precision"]["value"] >= 0.5
    folder = library.finalize(result, tmp_path / "model")
    assert json.loads((folder / "model.json").read_text())["params"].items() >= params.items()
    assert {span["label"] for span in library.load_model(folder).predict(texts)[0]} == {
        span.label for span in spans[0]
    }


def test_a_regression_has_no_probabilities(tmp_path):
    X = np.random.default_rng(0).normal(size=(80, 2))
    model = library.load_model(library.finalize(tuned(X, X[:, 0]), tmp_path / "model"))
    assert is_regressor(model) and not hasattr(model, "predict_proba")
    assert model.score(X, X[:, 0]) > 0.99
    with pytest.raises(library.InputError, match="--precision is for labels"):
        tuned(X, X[:, 0], precision=0.9)


def test_a_custom_model_needs_trust_and_keeps_its_params(tmp_path):
    run, out = tmp_path / "run", tmp_path / "model"
    library.hyperparameter_sensitivity(
        LinearSVC(), NEW, NEW_LABELS, space={"C": [3]}, folds=2, jobs=1, out=run
    )
    assert "--trust" in attempt("finalize", run, "--out", out).err
    assert "pickle" in sensitune("finalize", run, "--out", out, "--trust").err
    with pytest.raises(library.InputError, match="trust=True"):
        library.load_model(out)
    model = library.load_model(out, trust=True)
    assert model._saved.predictor.estimator[-1].C == 3
    assert (model.classes_[model.predict_proba(NEW).argmax(axis=1)] == model.predict(NEW)).all()


def test_a_model_of_format_1_has_probabilities_while_it_lies_in_its_run(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "formats/1/text.zip", tmp_path / "run")
    assert library.load_model(tmp_path / "run").predict_proba(NEW).sum(axis=1) == pytest.approx(1)
    copied = library.load_model(shutil.copytree(tmp_path / "run/model", tmp_path / "copy"))
    assert len(copied.predict(NEW)) == len(NEW)
    with pytest.raises(library.InputError, match="Repeat the run's command"):
        copied.predict_proba(NEW)


def test_the_reported_threshold_accepts_what_the_report_says(run, tmp_path):
    found = summary_of("report", run, "--precision", 0.9, "--out", tmp_path / "report")["thresholds"]
    sensitune("export", run, tmp_path / "test.jsonl", "--test")
    gold = [json.loads(line) for line in (tmp_path / "test.jsonl").read_text().splitlines()]
    lines, documents = sensitune("predict", run, tmp_path / "test.jsonl", "--proba").lines, found["documents"]
    hits = [
        line["label"] in row.values()
        for line, row in zip(lines, gold, strict=True)
        if line["confidence"] >= documents["threshold"]
    ]
    assert (len(hits), np.mean(hits)) == (
        documents["accepted"],
        pytest.approx(documents["precision"]["value"]),
    )
    assert (
        documents["share"]["value"]
        < found["forecast"][0]["share"]["value"]
        <= found["forecast"][1]["share"]["value"]
    )
    assert sum(one["common"]["accepted"] for one in found["labels"]) == len(hits)
    assert sum(one["answers"] for one in found["labels"]) == 300


def test_gate_exits_by_its_verdict(run, tmp_path):
    score = library.load(run).summary["test"]["f1_macro"]
    bounds = score["low"], score["value"], score["high"] + 0.001
    assert [attempt("gate", run, "--min", bound).code for bound in bounds] == [0, 2, 3]
    tuned(TEXTS, LABELS, tmp_path / "weak", cost=1e-5)
    tuned(TEXTS, LABELS, tmp_path / "other", seed=1)
    pairs = (run, run), (run, tmp_path / "weak"), (tmp_path / "weak", run), (tmp_path / "other", run)
    assert [attempt("gate", new, "--no-worse-than", old).code for new, old in pairs] == [0, 0, 3, 2]
    assert attempt("gate", run).code == 2


def test_metrics_are_flat_and_plainly_named(run):
    result = library.load(run)
    score = result.summary["test"]["f1_macro"]
    result.summary["fields"] = {name: {"scores": {"f1": score}} for name in ("../a b", "$$/a:b")}
    metrics = result.metrics()
    assert (metrics["test_f1_macro"], metrics["test_f1_macro_low"]) == (score["value"], score["low"])
    assert sum(name.startswith("field_") for name in metrics) == 6
    assert all(
        re.fullmatch(r"[\w-]{1,250}", name) and type(value) is float for name, value in metrics.items()
    )


def test_the_manuals_mlflow_example_logs_every_metric(run, tmp_path):
    page = (Path(__file__).parents[2] / "docs/shipping.md").read_text(encoding="utf-8")
    (example,) = re.findall(r"```python\n(import mlflow.*?)```", page, re.DOTALL)
    script = (
        example.replace('"tickets"', repr(str(run))) + "print(len(mlflow.last_active_run().data.metrics))"
    )
    local = {"MLFLOW_TRACKING_URI": (tmp_path / "mlruns").as_uri(), "MLFLOW_ALLOW_FILE_STORE": "true"}
    environment = os.environ | local | {"MLFLOW_DISABLE_TELEMETRY": "true"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, cwd=tmp_path)
    assert int(printed) == len(library.load(run).metrics())


def test_a_run_that_ran_out_of_time_is_told_to_continue(tmp_path):
    tuned(TEXTS, LABELS, tmp_path / "run", time_budget=1e-9)
    assert (
        "has not finished"
        in attempt("predict", tmp_path / "run", write_csv(tmp_path / "a.csv", text=NEW)).err
    )


def test_compiling_without_a_cache_is_not_said_to_happen_only_once(capsys):
    with ProgressBar():
        numba.njit(lambda: 1)()
    assert "on every run" in capsys.readouterr().err
