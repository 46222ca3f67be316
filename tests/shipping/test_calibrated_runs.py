import shutil
from pathlib import Path

import numpy as np
import pytest

import sensitune
from sensitune.storage.snapshot import Snapshot
from sensitune.study import study
from sensitune.study.probabilities import out_of_fold_probabilities
from sensitune.synthetic import tickets

BRIEF = {"experiments": 1, "steps": 1}


def assert_calibrated(run):
    rows, truth, predictions, probabilities = out_of_fold_probabilities(Snapshot.open(run))
    assert sorted(rows) == list(range(len(rows)))
    assert (probabilities.argmax(axis=1) == predictions.values).all()
    assert probabilities.max(axis=1).mean() == pytest.approx(
        (predictions.values == truth.values).mean(), abs=0.03
    )
    return probabilities


def test_a_run_without_a_search_is_calibrated_and_a_large_one_alike(tmp_path, monkeypatch):
    sensitune.dataset_sensitivity(None, *tickets(600), out=tmp_path / "small", **BRIEF)
    monkeypatch.setattr(study, "MOST_SCORES", 0)
    sensitune.dataset_sensitivity(None, *tickets(600), out=tmp_path / "large", **BRIEF)
    sensitune.hyperparameter_sensitivity(None, *tickets(600), space={"cost": [1]}, out=tmp_path / "tuned")
    small, large, tuned = (assert_calibrated(tmp_path / name) for name in ("small", "large", "tuned"))
    assert not Snapshot.open(tmp_path / "tuned").manifest["keeps_scores"]
    assert np.array_equal(small, large)
    assert np.array_equal(small, tuned)


def test_a_run_of_format_1_is_calibrated_from_its_folds(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "formats/1/text.zip", tmp_path)
    found = out_of_fold_probabilities(Snapshot.open(tmp_path))
    assert found.probabilities.sum(axis=1) == pytest.approx(1)
    assert (found.probabilities.argmax(axis=1) == found.predictions.values).all()


def test_a_regression_has_none(tmp_path):
    X = np.random.default_rng(0).normal(size=(60, 2))
    sensitune.hyperparameter_sensitivity(None, X, X[:, 0], space={"cost": [1]}, out=tmp_path)
    with pytest.raises(sensitune.InputError, match="does regression"):
        out_of_fold_probabilities(Snapshot.open(tmp_path))
