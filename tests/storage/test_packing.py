"""Runs with many labels store rounded scores and no steps' models, and still give every answer."""

import json

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, log_loss, roc_auc_score

import sensitune
from sensitune.storage.files import parse_state, state_bytes
from sensitune.storage.model_io import SavedModel
from sensitune.storage.packing import packed, rounded, unpacked
from sensitune.storage.snapshot import Snapshot
from sensitune.study import study
from tests.commands import sensitune as command
from tests.commands import summary_of, write_csv

ROWS, CLASSES = 2000, 40


def restored(stored):
    return unpacked(parse_state(state_bytes({"array": stored}), "")["array"])


@pytest.fixture
def scored():
    """Gold answers, and scores whose classes differ a hundredfold in spread."""
    random = np.random.default_rng(0)
    gold = np.eye(CLASSES, dtype=bool)[random.integers(CLASSES, size=ROWS)]
    scores = (random.normal(size=gold.shape) + 2 * gold) * np.geomspace(0.02, 2, CLASSES) - 1
    return gold, scores.astype(np.float32)


@pytest.mark.parametrize(
    "array",
    [
        np.arange(35).reshape(7, 5) % 3 == 0,
        np.zeros((0, 3), bool),
        np.array([0, 255, 256, 2**40]),
        np.array([3, 255], np.int32),
        np.array([-1, 3]),
        np.array([], np.int64),
        np.array([0.1, np.nan]),
    ],
)
def test_answers_and_rows_come_back_as_they_were(array):
    np.testing.assert_array_equal(restored(packed(array)), array, strict=True)


def test_rounded_scores_take_a_quarter_of_the_room_and_rank_alike(scored):
    gold, scores = scored
    stored = rounded(scores, probabilities=False)
    found, best = restored(stored), np.argsort(-scores)[:, :3]
    assert len(state_bytes(stored)) < 0.27 * scores.nbytes
    assert np.array_equal(np.argsort(-found)[:, :3], best)
    assert np.array_equal(np.take_along_axis(found, best, 1), np.take_along_axis(scores, best, 1))
    # Each margin is at most a third of the metric's own standard error on so many rows.
    for metric, margin in ((roc_auc_score, 1e-3), (average_precision_score, 2e-3)):
        assert metric(gold, found) == pytest.approx(metric(gold, scores), abs=margin)


@pytest.mark.filterwarnings("ignore:The y_prob values do not sum to one")
def test_rounded_probabilities_keep_their_log_loss(scored):
    gold, scores = scored
    chances = softmax(scores.astype(float), axis=1)
    found = restored(rounded(chances, probabilities=True))
    assert found.dtype == chances.dtype
    assert log_loss(gold, found) == pytest.approx(log_loss(gold, chances), abs=2e-3)


@pytest.mark.parametrize("probabilities", [False, True])
def test_absent_labels_and_wild_scores_are_kept(scored, probabilities):
    scores = np.exp(scored[1] - 10) if probabilities else scored[1]
    scores[:, 0] = 0 if probabilities else np.finfo(np.float32).min
    scores[:100, 1] = 1e-30 if probabilities else -1e6
    scores[7, 2] = np.nan
    found = restored(rounded(scores, probabilities=probabilities))
    assert np.array_equal(found[:, 0], scores[:, 0])
    assert np.array_equal(found[:100, 1], scores[:100, 1])
    assert np.argwhere(np.isnan(found)).tolist() == [[7, 2]]


@pytest.fixture
def many_labels(monkeypatch):
    monkeypatch.setattr(study, "FEW_SCORES", 0)
    random = np.random.default_rng(0)
    labels = np.arange(360) % 12
    words = (labels[:, None] * 3 + random.integers(12, size=(len(labels), 5))) % 36
    return [" ".join(f"w{word}" for word in row) for row in words], [f"c{label}" for label in labels]


def test_a_report_by_scores_equals_a_run_by_them(many_labels, tmp_path):
    options = {"params": {"cost": 1}, "family": "linear", "experiments": 2, "steps": 1}
    sensitune.dataset_sensitivity(None, *many_labels, out=tmp_path, **options)
    reported = sensitune.recompute(tmp_path, metric="roc_auc").summary
    fresh = sensitune.dataset_sensitivity(None, *many_labels, metric="roc_auc", **options).summary
    resumed = sensitune.dataset_sensitivity(None, *many_labels, metric="roc_auc", out=tmp_path, **options)
    assert reported["fits"]["run"] == resumed.summary["fits"]["run"] == 0
    assert reported["dataset"] == fresh["dataset"] == resumed.summary["dataset"]


def test_steps_are_trained_again_to_the_same_predictions(many_labels, tmp_path):
    train, run = (
        write_csv(tmp_path / "train.csv", text=many_labels[0], label=many_labels[1]),
        tmp_path / "run",
    )
    summary_of("dataset", train, "--family", "linear", "--experiments", 7, "--steps", 2, "--out", run)
    assert not list(run.glob("dataset/*/*/model.safetensors"))
    for name in ("experiment_1/step_00", "experiment_1/step_01", "experiment_7/step_00"):
        step = run / "dataset" / name
        assert set(json.loads((step / "model.json").read_text())["labels"]) == set(many_labels[1])
        command("export", step, tmp_path / "test.csv", "--test")
        lines = command("predict", step, tmp_path / "test.csv").out, (step / "predictions.jsonl").read_text()
        found, stored = ([json.loads(line)["label"] for line in text.splitlines()] for text in lines)
        assert found == stored
        (tmp_path / "test.csv").unlink()


def test_the_scores_of_the_saved_model_and_of_a_users_estimator_are_exact(many_labels, tmp_path):
    X, y = np.random.default_rng(0).normal(size=(360, 4)), np.array(many_labels[1])
    sensitune.hyperparameter_sensitivity(
        LogisticRegression(),
        X,
        y,
        X_test=X[:50] + 1,
        y_test=y[:50],
        space={"C": [1]},
        jobs=1,
        out=tmp_path / "own",
    )
    run = Snapshot.open(tmp_path / "own")
    held, key = run.manifest["folds"][0], run.chosen["search"]["trials"][0]["keys"][0]
    model = LogisticRegression().fit(np.delete(X, held, 0), np.delete(y, held))
    np.testing.assert_allclose(run.fits[key].validation.scores, model.predict_proba(X[held]), rtol=1e-4)

    sensitune.hyperparameter_sensitivity(
        None, *many_labels, space={"cost": [1]}, family="linear", out=tmp_path / "run"
    )
    run = Snapshot.open(tmp_path / "run")
    saved = SavedModel.open(run.model_files(), trust=False).predictor.predict(run.data.test.inputs)
    assert np.array_equal(run.fits[run.chosen["final"]["key"]].validation.scores, saved.scores)
