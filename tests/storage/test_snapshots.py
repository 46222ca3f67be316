"""A run is published whole or not at all, and a result stays bound to the run that made it."""

import json
import os
import pickle
import shutil
from pathlib import Path

import pytest

import sensitune
from sensitune.synthetic import tickets
from tests.commands import attempt, summary_of, write_csv
from tests.commands import sensitune as command

TEXTS, LABELS = tickets(240)
NEW_TEXTS, NEW_LABELS = tickets(200, seed=1)
# So weak a model that it predicts differently.
WEAK, STRONG = 1e-4, 4


def tune(out, cost):
    space = {"cost": [cost], "solver": ["L2R_L2LOSS_SVC"]}
    return sensitune.hyperparameter_sensitivity(None, TEXTS, LABELS, space=space, cv=2, out=out)


@pytest.fixture
def train(tmp_path):
    return write_csv(tmp_path / "train.csv", text=TEXTS, label=LABELS)


def small(analysis, train, out, cost):
    params = ["--param", f"cost={cost}", "--param", "solver=L2R_L2LOSS_SVC"]
    return [analysis, train, *params, "--folds", 2, "--experiments", 1, "--steps", 1, "--out", out]


@pytest.mark.parametrize("reopened", [False, True])
def test_a_result_keeps_its_model_when_the_folder_is_run_again(tmp_path, reopened):
    expected = tune(None, STRONG).predict(NEW_TEXTS)
    first = tune(tmp_path / "run", STRONG)
    first = sensitune.load(tmp_path / "run") if reopened else first
    assert tune(tmp_path / "run", WEAK).predict(NEW_TEXTS) != expected
    assert first.predict(NEW_TEXTS) == expected
    copy = first.save(tmp_path / "copy")
    assert sensitune.load(copy).predict(NEW_TEXTS) == expected
    assert sensitune.recompute(copy).summary["test"] == first.summary["test"]


@pytest.mark.parametrize("out", [None, "run"])
def test_a_pickled_result_outlives_its_folder(tmp_path, out):
    result = tune(out and tmp_path / out, STRONG)
    expected, pickled = result.predict(NEW_TEXTS), pickle.dumps(result)
    del result
    shutil.rmtree(tmp_path)
    restored = pickle.loads(pickled)
    assert restored.predict(NEW_TEXTS) == expected
    assert sensitune.load(restored.save(tmp_path / "again")).predict(NEW_TEXTS) == expected
    assert TEXTS[0].encode() not in pickled


@pytest.mark.parametrize("analysis", ["dataset", "tune"])
def test_one_analysis_does_not_replace_a_run_of_both(train, tmp_path, analysis):
    before = summary_of(*small("run", train, tmp_path / "run", STRONG))
    ended = attempt(*small(analysis, train, tmp_path / "run", WEAK))
    assert (ended.code, "would replace" in ended.err) == (2, True)
    assert sensitune.load(tmp_path / "run").summary == before


class Killed(BaseException):
    pass


def test_a_rerun_that_is_killed_at_any_rename_leaves_one_whole_run(train, tmp_path, monkeypatch):
    new = write_csv(tmp_path / "new.csv", text=NEW_TEXTS)
    answers = {}
    for cost in (STRONG, WEAK):
        command(*small("tune", train, tmp_path / str(cost), cost))
        answers[cost] = command("predict", tmp_path / str(cost), new).lines
    left, seen = [0], set()

    def dying(function):
        def call(*arguments, **options):
            left[0] -= 1
            if left[0] < 0:
                raise Killed
            return function(*arguments, **options)

        return call

    for allowed in range(100):
        run = shutil.copytree(tmp_path / str(STRONG), tmp_path / f"run{allowed}")
        left[0] = allowed
        with monkeypatch.context() as patch:
            for name in ("rename", "replace"):
                patch.setattr(os, name, dying(getattr(os, name)))
            try:
                command(*small("tune", train, run, WEAK))
                break
            except Killed:
                pass
        predicted = command("predict", run, new).lines
        cost = sensitune.load(run).best_params["cost"]
        assert predicted == answers[cost]
        assert json.loads((run / "model/model.json").read_text())["params"]["cost"] == cost
        assert sensitune.recompute(run).best_params["cost"] == cost
        seen.add(cost)
    assert seen == {STRONG, WEAK}


def test_recompute_holds_the_lock_while_it_reads(tmp_path, monkeypatch):
    tune(tmp_path, STRONG)
    read, refusals = Path.read_bytes, []

    def read_and_rerun(path):
        if path.name == "read.safetensors":
            monkeypatch.undo()
            with pytest.raises(sensitune.SensituneError, match="Another sensitune process") as refusal:
                tune(tmp_path, WEAK)
            refusals.append(refusal)
        return read(path)

    monkeypatch.setattr(Path, "read_bytes", read_and_rerun)
    sensitune.recompute(tmp_path)
    assert refusals


def test_an_unfinished_run_is_called_unfinished(train, tmp_path):
    command(*small("tune", train, tmp_path / "run", STRONG))
    shutil.rmtree(tmp_path / "run/model")
    (tmp_path / "run/summary.json").unlink()
    assert "has not finished" in attempt("predict", tmp_path / "run", train).err
