"""The comparison among families, with rules for models whose accuracy is known."""

from dataclasses import dataclass

import numpy as np
import pytest

import sensitune
from sensitune.core.predictions import Predictions, Truth
from sensitune.models import registry
from sensitune.models.family import Family, FamilyUnavailable, Learner
from sensitune.stats.comparison import FamilyComparison
from sensitune.stats.inputs import PooledTrial, Scoring
from sensitune.stats.search import best_trial, search_optimism
from sensitune.study import screening
from sensitune.tasks import CLASSIFICATION


@dataclass
class Voter:
    """Each column is the label, flipped at some rate. The model reads one of them."""

    column: int
    data: object = None
    converged = True

    def predict(self, rows):
        if self.data is not None:
            rows = self.data.test_inputs if rows is None else self.data.train.inputs[rows]
        return Predictions(np.asarray(rows)[:, self.column].astype(int))

    def state(self, *, standalone):
        return {"column": self.column}


@dataclass
class VoterLearner(Learner):
    column: object
    data: object

    def fit(self, rows, params, previous):
        return Voter(self.column(len(rows)), self.data)


def voter(name, expense, column, **members):
    """Register a family that reads this column, or the one that a function of the training size gives."""
    bound = []

    def bind(self, data):
        bound.append(len(data.train))
        return VoterLearner(column if callable(column) else lambda _: column, data)

    members = {
        "name": name,
        "title": name,
        "phrase": f"the {name} model",
        "expense": expense,
        "thread_safe": True,
        "bound": bound,
        "bind": bind,
        "default_space": lambda self: {f"{name}_knob": [1, 2]},
        "compared_by_default": classmethod(lambda *_: True),
        "restore": classmethod(lambda cls, task, state, shared: Voter(state["column"])),
        **members,
    }
    return registry.register_family(type(name, (Family,), members))


def noisy_copies(rows, *accuracies, seed=0):
    random = np.random.default_rng(seed)
    labels = random.integers(2, size=rows)
    columns = [labels ^ (random.random(rows) > accuracy) for accuracy in accuracies]
    return np.column_stack([*columns, random.random(rows)]), labels


@pytest.fixture(autouse=True)
def no_families(monkeypatch, every_family):
    monkeypatch.setattr(registry, "_FAMILIES", {"custom": registry._FAMILIES["custom"]})


def tune(data, **options):
    return sensitune.hyperparameter_sensitivity(None, *data, metric="accuracy", **options)


def by_name(result):
    return {family["name"]: family for family in result.summary["families"]}


def test_a_clearly_better_family_is_chosen_and_leads_the_answer():
    voter("cheap", 0, 0), voter("costly", 1, 1)
    data = noisy_copies(1000, 0.7, 0.9)
    result = tune(data)
    cheap, costly = result.summary["families"]
    assert (cheap["chosen"], costly["chosen"]) == (False, True)
    assert cheap["difference"]["low"] < -0.2 < cheap["difference"]["high"] < 0
    assert cheap["test"]["low"] < 0.7 < cheap["test"]["high"]
    assert result.best_params == {"family": "costly", "costly_knob": 1}
    assert repr(result).startswith("The best model is the costly model: it beats the cheap model by ")
    assert result.predict(data[0]) == data[0][:, 1].astype(int).tolist()
    passed_on = sensitune.dataset_sensitivity(None, *data, params=result.best_params, steps=1, experiments=1)
    assert list(by_name(passed_on)) == ["costly"]


def test_of_families_that_tie_the_cheapest_wins():
    voter("costly", 1, 1), voter("cheap", 0, 0)
    result = tune(noisy_copies(1000, 0.8, 0.82))
    assert by_name(result)["costly"]["difference"]["value"] > 0
    assert by_name(result)["cheap"]["chosen"]
    assert "no other is clearly better" in repr(result)


def test_the_test_set_has_no_say():
    voter("cheap", 0, 0), voter("costly", 1, 1)
    test, labels = noisy_copies(1000, 0.5, 1.0, seed=1)
    assert by_name(tune(noisy_copies(600, 0.8, 0.7), X_test=test, y_test=labels))["cheap"]["chosen"]


def test_a_curve_alone_compares_too_and_shows_each_family(tmp_path):
    voter("cheap", 0, 0), voter("costly", 1, lambda rows: 1 if rows > 300 else 2)
    data = noisy_copies(1000, 0.75, 0.9, 0.55)
    result = sensitune.dataset_sensitivity(None, *data, steps=1, experiments=2, out=tmp_path)
    assert "hyperparameters" not in result.summary
    gaps = [point["difference"]["value"] for point in by_name(result)["cheap"]["curve"]]
    assert gaps[0] > 0 > gaps[-1]
    assert {"The cheap model", "The costly model"} <= {trace.name for trace in result.plot().data}
    assert sensitune.recompute(tmp_path).summary["families"] == result.summary["families"]


def test_a_family_that_is_unavailable_is_named_in_the_answer_or_refused_by_name():
    def unavailable(self, *arguments):
        raise FamilyUnavailable("It needs a download.")

    voter("cheap", 0, 0), voter("costly", 1, 1, __init__=unavailable)
    data = noisy_copies(200, 0.7, 0.9)
    assert "Not tried: the costly model. It needs a download." in repr(tune(data))
    with pytest.raises(sensitune.InputError, match="needs a download"):
        tune(data, family="costly")


def test_a_familys_own_params_mean_that_family_alone():
    voter("cheap", 0, 0), voter("costly", 1, 1)
    data = noisy_copies(200, 0.7, 0.9)
    assert list(by_name(tune(data, space={"cheap_knob": [3, 4]}))) == ["cheap"]
    assert list(by_name(tune(data, space={"costly_knob": [3, 4]}))) == ["costly"]
    both = by_name(tune(data, family="costly, cheap", space={"costly_knob": [3, 4]}))
    assert [family["params"] for family in both.values()] == [{"cheap_knob": 1}, {"costly_knob": 3}]


def test_a_users_model_joins_the_named_families():
    from sklearn.tree import DecisionTreeClassifier

    voter("cheap", 0, 0)
    model, data = DecisionTreeClassifier(max_depth=1), noisy_copies(600, 0.7, 0.9)
    result = sensitune.hyperparameter_sensitivity(
        model, *data, family=["cheap"], space={"max_depth": [1, 2]}, jobs=1
    )
    assert [(one["name"], one["chosen"]) for one in result.summary["families"]] == [
        ("cheap", False),
        ("custom", True),
    ]
    assert "family" not in result.best_params


def test_screening_drops_the_hopeless_but_not_one_that_is_catching_up():
    voter("cheap", 0, 0)
    hopeless = voter("hopeless", 1, 1)
    voter("late", 2, lambda rows: 1 if rows < 1000 else 2 if rows < 3000 else 3)
    result = tune(noisy_copies(10_000, 0.8, 0.55, 0.74, 0.9))
    families = by_name(result)
    assert families["late"]["chosen"]
    assert families["hopeless"]["sample"] == screening.FEWEST_SAMPLE_ROWS
    assert families["hopeless"]["difference"]["high"] < 0
    assert hopeless.bound == [screening.FEWEST_SAMPLE_ROWS + screening.FEWEST_VALIDATION_ROWS]
    assert "and went no further" in " ".join(repr(result).split())


def test_past_its_limit_a_family_is_measured_on_a_sample_and_offered():
    voter("cheap", 0, 0)
    limited = {"size_limit": lambda *_: "100 rows", "estimated_seconds": lambda *_: 600}
    costly, data = voter("costly", 1, 1, **limited), noisy_copies(6000, 0.7, 0.9)
    result = tune(data)
    assert by_name(result)["cheap"]["chosen"]
    assert max(costly.bound) < 4000
    said = " ".join(repr(result).split())
    assert "points (" in said and "ahead" in said and "--family costly should take about 10 minutes" in said
    assert by_name(tune(data, family=["cheap", "costly"]))["costly"]["chosen"]


@pytest.mark.parametrize("accuracy", [0.5, 0.8])
def test_equal_families_are_seldom_told_apart_and_the_choice_is_paid_for(accuracy):
    switched, biases = 0, []
    for seed in range(150):
        columns, labels = noisy_copies(300, *[accuracy] * 3, seed=seed)
        models = [Predictions(column.astype(int)) for column in columns.T[:3]]
        comparison = FamilyComparison(Truth(CLASSIFICATION, (0, 1), labels), models, Scoring("accuracy"))
        chosen = comparison.choose()
        switched += chosen != 0
        if chosen:
            biases.append(comparison.optimism())
    assert switched <= (0.025 if accuracy == 0.5 else 0.08) * 150
    assert all(bias > 0 for bias in biases)


def test_a_long_search_among_equal_candidates_is_no_advantage():
    plain_wins = corrected_wins = 0
    for seed in range(40):
        columns, labels = noisy_copies(200, *[0.8] * 61, seed=seed)
        truth, scoring = Truth(CLASSIFICATION, (0, 1), labels), Scoring("accuracy")
        cheap, *searched = (Predictions(column.astype(int)) for column in columns.T[:61])
        trials = [PooledTrial({}, model) for model in searched]
        models = [cheap, searched[best_trial(truth, trials, scoring)]]
        plain_wins += FamilyComparison(truth, models, scoring).choose()
        biases = [0, search_optimism(truth, trials, scoring)]
        corrected_wins += FamilyComparison(truth, models, scoring, biases).choose()
    assert corrected_wins <= 2 < 8 <= plain_wins
