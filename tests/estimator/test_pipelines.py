from collections import Counter

import numpy as np
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.datasets import make_regression
from sklearn.linear_model import Ridge
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline

from sensitune.core.trial import Candidate
from sensitune.models.estimator import pipelines
from sensitune.study.search import chain_groups
from tests.estimator.helpers import family, learner

X, Y = make_regression(60, 4, noise=3, random_state=0)
TRAIN, HELD = np.arange(40), np.arange(40, 60)
CALLS = Counter()


class ShiftsInPlace(TransformerMixin, BaseEstimator):
    def __init__(self, name, shift=1.0):
        self.name = name
        self.shift = shift

    def fit(self, inputs, targets=None):
        CALLS[self.name] += 1
        self.mean_ = inputs.mean(axis=0)
        return self

    def transform(self, inputs):
        CALLS[f"{self.name} transform"] += 1
        inputs += self.shift * self.mean_
        return inputs


def pipeline():
    last = Ridge(copy_X=False)
    return Pipeline(
        [("a", ShiftsInPlace("a")), ("skip", "passthrough"), ("b", ShiftsInPlace("b")), ("m", last)]
    )


def chains_of(estimator, grid):
    candidates = [Candidate("custom", str(number), params, {}) for number, params in enumerate(grid)]
    return chain_groups(family(estimator).chain_position, candidates, range(len(grid)))


def along_chains(grid):
    CALLS.clear()
    candidates = list(ParameterGrid(grid))
    bound = learner(pipeline(), X.copy(), Y, task="regression", test=X[HELD])
    predictions = {}
    for group in chains_of(pipeline(), candidates):
        fit = None
        for place in group:
            fit = bound.fit(TRAIN, candidates[place], fit)
            predictions[place] = [fit.predict(rows).values for rows in (HELD, None, TRAIN)]
    calls = CALLS.copy()
    for place, params in enumerate(candidates):
        alone = pipeline().set_params(**params).fit(X[TRAIN], Y[TRAIN])
        for values, rows in zip(predictions[place], (HELD, HELD, TRAIN), strict=True):
            np.testing.assert_array_equal(values, alone.predict(X[rows]))
    return calls


def test_each_distinct_step_is_fitted_once_with_the_results_of_separate_fits():
    calls = along_chains({"m__alpha": [1, 9], "b__shift": [1, 2, 3], "a__shift": [1, 2]})
    assert (calls["a"], calls["b"]) == (2, 6)
    assert calls["a transform"] == 2 * 4


def test_a_replaced_step_is_not_taken_for_the_one_before():
    assert along_chains({"b": ["passthrough", ShiftsInPlace("b", 2), ShiftsInPlace("b", 3)]})["a"] == 1


@pytest.mark.parametrize(("budget", "fits"), [(0, (3, 3)), (X[TRAIN].nbytes, (1, 3))])
def test_what_exceeds_the_memory_budget_is_computed_again(monkeypatch, budget, fits):
    monkeypatch.setattr(pipelines, "MEMORY_BUDGET", budget)
    calls = along_chains({"m__alpha": [1, 2, 3]})
    assert (calls["a"], calls["b"]) == fits


def test_steps_fitted_on_other_rows_are_not_reused():
    bound = learner(pipeline(), X, Y, task="regression")
    after = bound.fit(TRAIN, {}, bound.fit(TRAIN[:20], {}, None)).predict(HELD).values
    np.testing.assert_array_equal(after, pipeline().fit(X[TRAIN], Y[TRAIN]).predict(X[HELD]))


@pytest.mark.parametrize(("estimator", "name"), [(Ridge(), "alpha"), (pipeline(), "a__shift")])
def test_with_nothing_to_share_each_candidate_is_its_own_chain(estimator, name):
    candidates = [{name: value} for value in (1, 2, 3)]
    assert chains_of(estimator, candidates) == [[0], [1], [2]]


def test_a_draw_from_the_global_generator_is_the_same_after_a_reused_step():
    class Noisy(Ridge):
        def fit(self, inputs, targets):
            return super().fit(inputs, targets + np.random.normal(size=len(targets)))  # noqa: NPY002

    class Drawing(ShiftsInPlace):
        def fit(self, inputs, targets=None):
            return super().fit(inputs + np.random.normal())  # noqa: NPY002

    bound = learner(Pipeline([("a", Drawing("a")), ("m", Noisy())]), X.copy(), Y, task="regression")
    first = bound.fit(TRAIN, {}, None)
    np.testing.assert_array_equal(
        bound.fit(TRAIN, {}, first).predict(HELD).values, first.predict(HELD).values
    )
