"""The boosting family, from its learner's side."""

import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from sensitune.core.errors import InputError
from sensitune.data.arrays import corpus_from_arrays
from sensitune.data.corpus import take_inputs
from sensitune.data.units import split_units
from sensitune.models.boosting.family import BoostingFamily
from sensitune.models.early_stopping import early_stopping_split
from sensitune.models.family import ModelOptions, TrainingData
from sensitune.storage.files import read_state, write_state
from sensitune.tasks.data_split import DataSplit

TRAIN, HELD = np.arange(500), np.arange(500, 700)


def table(seed=0):
    """The signal needs a product of a number and a category. One column has gaps, and all have odd names."""
    random = np.random.default_rng(seed)
    size, noise = random.normal(size=(2, 700))
    kind = random.choice(["a", "b", "c"], 700)
    gaps = np.where(random.random(700) < 0.2, np.nan, random.normal(size=700))
    frame = pd.DataFrame({'si"ze [m]': size, "kind: {x},": kind, "größe\n": gaps})
    return frame, size * np.where(kind == "b", -1, 1) + 0.2 * noise


TARGETS = {
    "regression": lambda signal: 1e9 * signal,
    "binary": lambda signal: np.where(signal > 0.8, "rare", "common"),
    "classes": lambda signal: np.array(["low", "middle", "high"])[np.digitize(signal, [-0.5, 0.5])],
    "multilabel": lambda signal: [
        ["any", *["up"] * bool(s > 0), *["far"] * bool(abs(s) > 1)] for s in signal
    ],
}


class Bound:
    def __init__(self, inputs, answers, balance_weights=False, **arrays):
        self.data = DataSplit(corpus_from_arrays(inputs, answers, **arrays), None)
        train, self.truth = self.data.train, self.data.train_gold.truth
        self.family = BoostingFamily(self.data.task, train, ModelOptions(balance_weights=balance_weights))
        self.learner = self.family.bind(TrainingData(train, self.data.train_labels, self.truth.values, None))

    def predict(self, rows=TRAIN, held=HELD, **params):
        return self.learner.fit(rows, params, None).predict(held)

    def accuracy(self, **params):
        return np.mean(self.predict(**params).values == self.truth.values[HELD])


@pytest.mark.parametrize("linear_score", [False, True])
@pytest.mark.parametrize("kind", TARGETS)
def test_it_learns_and_its_stored_model_answers_alike_row_by_row(kind, linear_score, tmp_path):
    frame, signal = table()
    bound = Bound(frame, TARGETS[kind](signal))
    fit = pickle.loads(pickle.dumps(bound.learner)).fit(TRAIN, {"linear_score": linear_score}, None)
    found, gold = fit.predict(HELD), bound.truth.values[HELD]
    assert (
        np.var(found.values - gold) < 0.2 * np.var(gold)
        if kind == "regression"
        else np.mean(found.values == gold) > 0.8
    )
    write_state(tmp_path / "model", fit.state(standalone=True))
    model = BoostingFamily.restore(bound.data.task, read_state(tmp_path / "model"), None)
    for rows in (HELD, HELD[3:4], HELD[:0]):
        again, wanted = model.predict(take_inputs(bound.data.train.inputs, rows)), found.take(rows - HELD[0])
        assert np.array_equal(again.values, wanted.values)
        assert np.array_equal(again.scores, wanted.scores)


def test_it_equals_lightgbm_stopped_on_the_same_slice():
    random = np.random.default_rng(0)
    X = random.normal(size=(700, 3))
    y = (X[:, 0] * X[:, 1] + random.normal(size=700) > 0).astype(int)
    bound, params = Bound(X, y), {"num_leaves": 6, "colsample_bytree": 1.0, "reg_lambda": 2.0}
    learning, stopping = early_stopping_split(
        bound.data.task, TRAIN, y, split_units(bound.data.train), None, 0
    )
    reference = lightgbm.train(
        {**params, "objective": "binary", "verbosity": -1, "num_threads": 1},
        lightgbm.Dataset(X[learning], y[learning]),
        1000,
        [lightgbm.Dataset(X[stopping], y[stopping])],
        callbacks=[lightgbm.early_stopping(25, verbose=False, min_delta=1.4e-4)],
    )
    assert bound.predict(**params).scores[:, 1] == pytest.approx(reference.predict(X[HELD]), abs=1e-6)


@pytest.mark.parametrize("linear_score", [False, True])
def test_rows_outside_the_subset_teach_it_nothing(linear_score):
    (frame, signal), (other, other_signal) = table(0), table(1)
    rows, held = np.arange(200, 600), np.arange(600, 700)
    changed = pd.concat([other[:200], frame[200:]])
    changed.iloc[:200, 0] *= 1e6
    changed.iloc[:200, 1] = ["c", "new", "b", "a"] * 50
    first, second = (
        Bound(inputs, answers).predict(rows, held, linear_score=linear_score).values
        for inputs, answers in [
            (frame, signal),
            (changed, np.r_[other_signal[:200], signal[200:600], -signal[600:]]),
        ]
    )
    assert first == pytest.approx(second, abs=1e-4 * linear_score, rel=0)


@pytest.mark.parametrize("kind", ["regression", "classes"])
def test_whole_weights_equal_repeated_rows(kind):
    frame, signal = table()
    answers, weights = TARGETS[kind](signal), np.r_[np.random.default_rng(0).integers(4, size=500), [1] * 200]
    repeats = np.repeat(np.arange(700), weights)
    weighted = Bound(frame, answers, weights=weights.astype(float)).predict()
    repeated = Bound(frame.iloc[repeats], answers[repeats]).predict(
        *np.split(np.arange(len(repeats)), [-200])
    )
    assert np.array_equal(weighted.values, repeated.values)
    assert np.array_equal(weighted.scores, repeated.scores)
    assert not np.array_equal(weighted.values, Bound(frame, answers).predict().values)


def test_balance_and_balanced_weights_give_the_rare_class_more_often():
    frame, signal = table()
    answers = TARGETS["binary"](signal + np.random.default_rng(1).normal(size=700) - 0.8)
    bound = Bound(frame, answers)
    plain, balanced = bound.predict(), bound.predict(balance=1.0)
    weighted = Bound(frame, answers, balance_weights=True).predict()
    assert min(balanced.values.sum(), weighted.values.sum()) > 1.5 * plain.values.sum()
    assert np.array_equal(balanced.scores.argmax(axis=1), balanced.values)
    shared = bound.learner.fit(TRAIN, {"balance": 1.0}, bound.learner.fit(TRAIN, {}, None))
    assert np.array_equal(shared.predict(HELD).scores, balanced.scores)


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_the_magnitude_of_a_column_does_not_matter(scale):
    X = np.random.default_rng(0).normal(size=(700, 1))
    assert Bound(X * scale, X[:, 0] > 0.3).accuracy() > 0.95


def test_texts_many_categories_and_wide_matrices_reach_the_trees():
    random = np.random.default_rng(0)
    codes = random.integers(2, size=700)
    texts = [
        f"{['bad', 'good'][code]} thing number {row} of the usual kind" for row, code in enumerate(codes)
    ]
    assert Bound(pd.DataFrame({"note": texts, "x": random.random(700)}), codes).accuracy() > 0.95
    wide = sparse.hstack([sparse.random(700, 5000, 0.002, rng=0), codes[:, None]], format="csr")
    assert Bound(wide, codes).accuracy() > 0.95
    places = random.integers(1000, size=8000)
    bound = Bound(
        pd.DataFrame({"place": pd.Categorical([f"p{n}" for n in places]), "x": random.random(8000)}),
        places % 2,
    )
    assert np.mean(bound.predict(np.arange(7000), np.arange(7000, 8000)).values == places[7000:] % 2) > 0.95


@pytest.mark.parametrize("linear_score", [False, True])
@pytest.mark.parametrize("size", [1, 2, 12])
def test_tiny_subsets_give_absent_classes_no_chance(size, linear_score):
    frame, _ = table()
    bound = Bound(frame, [f"c{row % 20:02}" for row in range(700)])
    scores = bound.predict(np.arange(size), linear_score=linear_score).scores
    assert scores.sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert not scores[:, size:].any()


def test_constant_inputs_predict_the_mean():
    bound = Bound(np.ones((700, 2)), np.random.default_rng(0).normal(5, size=700))
    assert bound.predict().values == pytest.approx(bound.truth.values[TRAIN].mean(), abs=0.1)


def test_tiny_gains_on_a_few_stopping_rows_do_not_keep_a_fit_going(monkeypatch):
    X = np.random.default_rng(0).normal(size=(700, 2))
    bound, params = Bound(X, X[:, 0] > 0), {"extra_trees": True, "reg_lambda": 60.0}

    def fitted():
        fit = bound.learner.fit(TRAIN, params, None)
        return fit.model.trees[0].booster.num_trees(), np.mean(fit.predict(HELD).values == (X[HELD, 0] > 0))

    count, accuracy = fitted()
    monkeypatch.setattr("sensitune.models.boosting.trees.RUN_PER_ROW", np.inf)
    unhurried_count, unhurried_accuracy = fitted()
    assert count < 0.7 * unhurried_count
    assert accuracy >= unhurried_accuracy


def test_a_fit_that_meets_its_limit_of_trees_is_marked():
    learner = Bound(*table()).learner
    assert [learner.fit(TRAIN, params, None).converged for params in ({}, {"n_estimators": 2})] == [
        True,
        False,
    ]


@pytest.mark.parametrize(
    "params",
    [{"num_leaves": 1}, {"num_leaves": 7.5}, {"learning_rate": "x"}, {"extra_trees": 3}, {"balance": 0.5}],
)
def test_wrong_params_are_refused(params):
    with pytest.raises(InputError, match=next(iter(params))):
        Bound(*table()).family.check_params(params)
