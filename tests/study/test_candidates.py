"""Each candidate has one identity, and a fit is cached under the key of what it really was."""

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline

import sensitune
from sensitune.linear.problem import Problem
from sensitune.synthetic import tickets

X, Y = make_classification(300, 12, n_informative=2, n_redundant=0, shuffle=False, random_state=0)


class KeepColumns:
    """A plain class: no get_params, and the default repr."""

    def __init__(self, first):
        self.first = first

    def fit(self, inputs, targets=None):
        return self

    def transform(self, inputs):
        return np.asarray(inputs)[:, self.first : self.first + 2]


def test_two_instances_of_a_plain_class_are_two_candidates():
    pipeline = Pipeline([("keep", "passthrough"), ("model", LogisticRegression())])
    space = {"keep": [KeepColumns(8), KeepColumns(0), KeepColumns(8)]}
    result = sensitune.hyperparameter_sensitivity(pipeline, X, Y, space=space, cv=3, jobs=1)
    search = result.summary["hyperparameters"]
    assert [candidate["rank"] for candidate in search["candidates"]] == [2, 1]
    assert len({effect["value"] for effect in search["effects"]["keep"]}) == 2
    assert result.best_params["keep"].first == 0


def test_one_and_one_point_zero_are_two_values():
    forest = RandomForestClassifier(10, random_state=0)
    result = sensitune.hyperparameter_sensitivity(
        forest, X, Y, space={"max_features": [1, 1.0]}, cv=3, jobs=1
    )
    effects = result.summary["hyperparameters"]["effects"]["max_features"]
    assert [type(effect["value"]) for effect in effects] == [int, float]


def test_fits_after_one_that_raised_do_not_pass_for_warm_ones(tmp_path, monkeypatch):
    def tune(folder):
        space = {"cost": [0.5, 1, 4], "solver": ["L2R_L2LOSS_SVC"]}
        return sensitune.hyperparameter_sensitivity(
            None, *tickets(200), space=space, cv=2, out=tmp_path / folder
        )

    solve = Problem.solve

    def failing(problem, solver, cost, **options):
        if cost == 1:
            raise MemoryError("for once")
        return solve(problem, solver, cost, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Problem, "solve", failing)
        assert tune("disturbed").summary["fits"]["failed"] == 2
    tune("disturbed"), tune("clean")
    clean = list((tmp_path / "clean/fits").iterdir())
    assert len(clean) > 6
    for fit in clean:
        assert (tmp_path / "disturbed/fits" / fit.name).read_bytes() == fit.read_bytes()


@pytest.mark.parametrize(
    ("options", "message"), [({"family": "oak"}, "no family"), ({"search": "x"}, "no search")]
)
def test_an_unknown_family_or_strategy_is_refused(options, message):
    with pytest.raises(sensitune.InputError, match=message):
        sensitune.hyperparameter_sensitivity(None, X, Y, **options)
