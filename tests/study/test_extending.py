"""A new family or strategy takes one class and one registration."""

from dataclasses import dataclass

import numpy as np
import pytest

from sensitune.core.predictions import Predictions
from sensitune.models import registry
from sensitune.models.family import Family, Learner
from sensitune.stats.scores import plain_score
from sensitune.study import strategies
from sensitune.study.strategies import Proposal, Strategy
from tests.commands import sensitune, summary_of, write_csv


@dataclass
class LengthRule:
    """Predicts the second class for texts that are longer than the training mean plus a shift."""

    limit: float
    data: object = None
    converged = True

    def predict(self, rows):
        if self.data is not None:
            rows = self.data.test_inputs if rows is None else [self.data.train.inputs[row] for row in rows]
        return Predictions(np.array([len(text) > self.limit for text in rows], int))

    def state(self, *, standalone):
        return {"limit": self.limit}


@dataclass
class LengthLearner(Learner):
    data: object

    def fit(self, rows, params, previous):
        mean = np.mean([len(self.data.train.inputs[row]) for row in rows])
        return LengthRule(float(mean) + params["shift"], self.data)


class LengthFamily(Family):
    name, title, thread_safe = "length", "length rule", True

    def default_space(self):
        return {"shift": [-40, -20, 0, 20]}

    def bind(self, data):
        return LengthLearner(data)

    @classmethod
    def restore(cls, task, state, shared):
        return LengthRule(state["limit"])


class OneFoldFirst(Strategy):
    """Tries everything on one fold, and the better half on all."""

    name = "halves"
    survivors = None

    def ask(self):
        if self.survivors is None:
            return [Proposal(candidate, 1) for candidate in self.space.distinct(self.space.combinations())]
        return [Proposal(trial.candidate) for trial in self.survivors]

    def tell(self, trials, out_of_fold):
        first = out_of_fold.truth.take(np.arange(len(out_of_fold.validation_rows[0])))
        stopped = [trial for trial in trials if trial.state == "stopped"]
        stopped.sort(key=lambda trial: -plain_score(first, out_of_fold.scorable(trial), self.scoring))
        self.survivors = stopped[: len(stopped) // 2]


@pytest.fixture
def train(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "_FAMILIES", dict(registry._FAMILIES))
    monkeypatch.setattr(strategies, "_STRATEGIES", dict(strategies._STRATEGIES))
    words = np.random.default_rng(0).integers(3, 18, 150)
    texts = [" ".join(f"w{row:03}x{word}" for word in range(count)) for row, count in enumerate(words)]
    return write_csv(tmp_path / "train.csv", text=texts, label=np.where(words > 10, "wordy", "brief"))


def test_a_toy_family_runs_from_the_file_to_the_saved_model(train, tmp_path):
    registry.register_family(LengthFamily)
    summary = summary_of("run", train, "--family", "length", "--steps", 2, "--out", tmp_path / "run")
    assert (summary["model"], summary["hyperparameters"]["best"]["params"]["shift"]) == ("length rule", 0)
    assert summary["dataset"]["steps"][0]["score"]["value"] > 0.9
    for folder in ("run", "run/dataset/experiment_1/step_01"):
        lines = sensitune("predict", tmp_path / folder, train).lines
        assert {line["label"] for line in lines} == {"brief", "wordy"}


def test_a_toy_strategy_stops_candidates_and_reuses_their_folds(train, tmp_path):
    strategies.register_strategy(OneFoldFirst)
    registry.register_family(LengthFamily)
    summary = summary_of("tune", train, "--family", "length", "--search", "halves", "--out", tmp_path / "run")
    assert sorted(bool(one["rank"]) for one in summary["hyperparameters"]["candidates"]) == [0, 0, 1, 1]
    assert summary["hyperparameters"]["best"]["params"]["shift"] == 0
    assert summary["fits"] == {"run": 4 + 2 * 4 + 1, "reused": 0, "failed": 0}
    assert summary_of("report", tmp_path / "run")["hyperparameters"] == summary["hyperparameters"]
