"""Finished fits are reused, and stale ones never."""

import csv
import sys

import pytest

from sensitune.parallel.executor import Lost
from sensitune.study.fit import FitWork
from tests.commands import attempt, sensitune, statistics, summary_of
from tests.durability.processes import stored_fits
from tests.durability.studies import write_table


def test_a_finished_run_fits_nothing_even_after_a_move(undisturbed, run):
    summary = summary_of(*undisturbed.command, "--out", run)
    assert summary["fits"] == {"run": 0, "reused": undisturbed.fits, "failed": 0}
    assert statistics(summary) == undisturbed.statistics
    assert f"Reused {undisturbed.fits} " in sensitune(*undisturbed.command, "--out", run).err


def test_more_experiments_fit_only_what_is_new(undisturbed, run, tmp_path):
    command = [*undisturbed.command, "--experiments", 3]
    extended, fresh = summary_of(*command, "--out", run), summary_of(*command, "--out", tmp_path / "fresh")
    assert statistics(extended) == statistics(fresh)
    assert extended["fits"]["run"] == fresh["fits"]["run"] - undisturbed.fits > 0


def test_a_wider_grid_fits_only_what_is_new(undisturbed, tmp_path):
    command = ["tune", undisturbed.command[1], "--folds", 3, "--out", tmp_path, "--param"]
    narrow, wide = summary_of(*command, "cost=0.5,4"), summary_of(*command, "cost=0.25,0.5,1,4")
    refit = wide["hyperparameters"]["best"]["params"] != narrow["hyperparameters"]["best"]["params"]
    assert wide["fits"]["run"] == narrow["fits"]["run"] - 1 + refit


def test_fits_that_followed_a_lost_one_do_not_pass_for_warm_ones(undisturbed, tmp_path, monkeypatch):
    command, fit = [*undisturbed.command, "--out", tmp_path], FitWork.__call__

    def losing_the_first(work, spec, previous):
        return (Lost("killed"), None) if spec.candidate.params["cost"] == 0.5 else fit(work, spec, previous)

    with monkeypatch.context() as patch:
        patch.setattr(FitWork, "__call__", losing_the_first)
        assert summary_of(*command)["fits"]["failed"] > 0
    assert statistics(summary_of(*command)) == undisturbed.statistics
    for path in stored_fits(undisturbed.folder):
        assert (tmp_path / "fits" / path.name).read_bytes() == path.read_bytes()


def test_one_changed_label_is_refused(undisturbed, run, tmp_path):
    analysis, train, *options = undisturbed.command
    rows = list(csv.reader(train.read_text().splitlines()))
    rows[1][1] = next(label for _, label in rows[1:] if label != rows[1][1])
    with (tmp_path / train.name).open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    ended = attempt(analysis, tmp_path / train.name, *options, "--out", run)
    assert (ended.code, ended.out) == (2, "")
    assert "other data" in ended.err


@pytest.mark.parametrize("change", [["--seed", 1], ["--balance-weights"]])
def test_a_changed_setting_is_fitted_anew(undisturbed, run, tmp_path, change):
    command = [*undisturbed.command, *change]
    changed = summary_of(*command, "--out", run)
    assert changed["fits"]["reused"] == 0
    assert statistics(changed) == statistics(summary_of(*command, "--out", tmp_path / "fresh"))
    assert statistics(changed) != undisturbed.statistics


MODEL = """
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
import rule

class Model(ClassifierMixin, BaseEstimator):
    def fit(self, inputs, targets):
        self.classes_ = np.unique(targets)
        return self

    def predict(self, inputs):
        return self.classes_[rule.is_small(np.asarray(inputs, float)).astype(int)]
"""


def test_an_edit_to_a_module_that_the_model_calls_is_fitted_anew(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "own.py").write_text(MODEL)
    command = ["dataset", write_table(tmp_path), "--model", "own:Model", "--experiments", 1, "--steps", 1]

    def with_rule(test):
        (tmp_path / "rule.py").write_text(f"def is_small(rows): return rows.sum(axis=1) {test} 0")
        try:
            return summary_of(*command, "--jobs", 1, "--out", "run")
        finally:
            del sys.modules["own"], sys.modules["rule"]

    right, same, wrong = with_rule("<"), with_rule("<"), with_rule(">=")
    assert same["fits"]["run"] == wrong["fits"]["reused"] == 0
    scores = [summary["dataset"]["steps"][0]["score"]["value"] for summary in (right, same, wrong)]
    assert scores[0] == scores[1] > 0.5 > scores[2]
