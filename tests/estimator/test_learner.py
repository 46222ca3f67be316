import pickle

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.datasets import make_classification, make_multilabel_classification, make_regression
from sklearn.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from sensitune.core.errors import InputError
from sensitune.core.trial import Candidate
from sensitune.study.fit import FitSpec, FitWork
from tests.estimator.helpers import learner, restore

X, CODES = make_classification(90, 6, n_informative=4, n_classes=3, random_state=0)
Y = np.array(["NA", "None", "x"])[CODES]
TRAIN, HELD = np.arange(60), np.arange(60, 90)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, lambda values: values.astype(np.float32)])
def test_predictions_are_the_estimators_own(form):
    weights = {"None": 5, "NA": 1, "x": 1}
    fit = learner(LogisticRegression(class_weight=weights), form(X), Y).fit(TRAIN, {"C": 0.1}, None)
    reference = LogisticRegression(C=0.1, class_weight=weights).fit(form(X[TRAIN]), Y[TRAIN])
    predictions = fit.predict(HELD)
    assert predictions.probabilities
    np.testing.assert_array_equal(reference.classes_[predictions.values], reference.predict(X[HELD]))
    np.testing.assert_array_equal(predictions.scores, reference.predict_proba(form(X[HELD])))


@pytest.mark.parametrize("estimator", [LogisticRegression(), RidgeClassifier()])
def test_a_class_that_the_subset_lacks_keeps_its_column_and_ranks_last(estimator):
    predictions = learner(estimator, X, Y).fit(np.flatnonzero(CODES != 1), {}, None).predict(HELD)
    assert set(predictions.values) == {0, 2}
    assert np.isfinite(predictions.scores).all()
    assert (predictions.scores.argmin(axis=1) == 1).all()
    np.testing.assert_array_equal(predictions.scores.argmax(axis=1), predictions.values)


@pytest.mark.parametrize(
    "estimator",
    [
        KNeighborsClassifier(2),
        KNeighborsClassifier(4, weights="distance"),
        RandomForestClassifier(2, random_state=0),
        ExtraTreesClassifier(2, random_state=0),
        HistGradientBoostingClassifier(max_iter=1),
        DecisionTreeClassifier(max_depth=1),
        LogisticRegression(),
        LGBMClassifier(n_estimators=2, verbose=-1, n_jobs=1),
        XGBClassifier(n_estimators=2, n_jobs=1),
        SVC(),
        SVC(gamma=1e6),
        SVC(kernel="sigmoid", coef0=1e3),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
@pytest.mark.parametrize("classes", [2, 3])
def test_labels_read_from_scores_are_those_of_predict_even_in_ties(estimator, classes):
    targets = np.arange(90) % classes
    predicted = learner(estimator, X, targets).fit(TRAIN, {}, None).predict(HELD).values
    np.testing.assert_array_equal(predicted, clone(estimator).fit(X[TRAIN], targets[TRAIN]).predict(X[HELD]))


def test_a_files_whole_number_labels_reach_the_estimator_as_numbers():
    bound = learner(LogisticRegression(), X, np.array(["10", "2", "-1"])[CODES])
    fit = bound.fit(TRAIN, {}, None)
    assert fit.estimator.classes_.tolist() == [-1, 2, 10]
    predictions = fit.predict(HELD)
    expected = fit.estimator.predict(X[HELD]).astype(str)
    np.testing.assert_array_equal(np.array(["-1", "10", "2"])[predictions.values], expected)
    np.testing.assert_array_equal(predictions.scores.argmax(axis=1), predictions.values)
    coded = learner(LogisticRegression(), X, np.array(["007", "7", "8"])[CODES]).fit(TRAIN, {}, None)
    assert coded.estimator.classes_.tolist() == ["007", "7", "8"]


def test_weights_pass_through_an_ensemble():
    ensemble, weights = VotingClassifier([("one", LogisticRegression())]), np.arange(90) % 3 + 1.0
    fit = learner(ensemble, X, Y, weights=weights).fit(TRAIN, {}, None)
    reference = LogisticRegression().fit(X[TRAIN], Y[TRAIN], sample_weight=weights[TRAIN])
    np.testing.assert_allclose(fit.estimator.estimators_[0].coef_, reference.coef_)


def test_a_classifier_of_one_label_is_told_how_to_take_several():
    with pytest.raises(ValueError, match="OneVsRestClassifier"):
        learner(SVC(), X, np.eye(3)[CODES], task="multilabel").fit(TRAIN, {}, None)


def test_two_class_margins_have_one_column():
    margins = learner(SVC(), X, CODES > 0).fit(TRAIN, {}, None).predict(HELD).scores
    reference = SVC().fit(X[TRAIN], CODES[TRAIN] > 0).decision_function(X[HELD])
    np.testing.assert_array_equal(margins, reference[:, None])


def test_margins_between_pairs_of_classes_are_not_taken_for_class_scores():
    fit = learner(SVC(decision_function_shape="ovo"), X, Y).fit(TRAIN, {}, None)
    assert fit.predict(HELD).scores is None


@pytest.mark.parametrize("estimator", [OneVsRestClassifier(LogisticRegression()), KNeighborsClassifier()])
def test_multilabel_has_a_probability_for_each_label(estimator):
    inputs, targets = make_multilabel_classification(90, n_classes=4, random_state=0)
    predictions = learner(estimator, inputs, targets, task="multilabel").fit(TRAIN, {}, None).predict(HELD)
    reference = estimator.fit(inputs[TRAIN], targets[TRAIN]).predict(inputs[HELD])
    np.testing.assert_array_equal(predictions.values, reference)
    np.testing.assert_array_equal(predictions.scores > 0.5, reference)


def test_a_precomputed_kernel_equals_the_linear_one_after_a_hold_out():
    kept = np.arange(0, 90, 2)
    kernel, rows = X @ X.T, np.arange(5, 40)
    bound = learner(SVC(kernel="precomputed"), kernel[kept], Y[kept], test=kernel[1::2], ids=kept + 1)
    fit = bound.fit(rows, {}, None)
    reference = SVC(kernel="linear").fit(X[kept[rows]], Y[kept[rows]]).decision_function(X[1::2])
    np.testing.assert_allclose(fit.predict(None).scores, reference, atol=1e-6)
    stored = restore(fit.state(standalone=True))
    np.testing.assert_array_equal(stored.predict(kernel[1::2]).scores, fit.predict(None).scores)


def test_integer_weights_equal_repeated_rows_through_a_pipeline():
    inputs, targets = make_regression(60, 4, noise=5, random_state=0)
    weights = np.random.default_rng(0).integers(1, 5, 60)
    pipeline = make_pipeline(make_pipeline(StandardScaler()), make_pipeline(Ridge(alpha=30)))
    weighted = learner(pipeline, inputs, targets, task="regression", weights=weights).fit(TRAIN, {}, None)
    repeated = pipeline.fit(inputs.repeat(weights, axis=0), targets.repeat(weights))
    np.testing.assert_allclose(weighted.predict(TRAIN).values, repeated.predict(inputs))


def test_weights_follow_metadata_routing_when_it_is_on():
    weights = np.random.default_rng(0).integers(1, 5, 90)
    with config_context(enable_metadata_routing=True):
        inner = RidgeClassifier().set_fit_request(sample_weight=True)
        bound = learner(make_pipeline(inner), X, Y, weights=weights)
    reference = RidgeClassifier().fit(X[TRAIN], Y[TRAIN], weights[TRAIN]).decision_function(X[HELD])
    np.testing.assert_allclose(bound.fit(TRAIN, {}, None).predict(HELD).scores, reference)


def test_balance_comes_from_the_subset_alone():
    rows = np.concatenate([np.flatnonzero(CODES == 0)[:4], np.flatnonzero(CODES > 0)])
    fit = learner(RidgeClassifier(), X, Y, balance_weights=True).fit(rows, {}, None)
    reference = RidgeClassifier(class_weight="balanced").fit(X[rows], Y[rows])
    np.testing.assert_allclose(fit.predict(HELD).scores, reference.decision_function(X[HELD]))


@pytest.mark.parametrize("options", [{"weights": np.ones(90)}, {"balance_weights": True}])
def test_weights_that_would_be_dropped_are_refused_before_any_fit(options):
    with pytest.raises(InputError, match=r"KNeighborsClassifier\.fit takes no sample_weight"):
        learner(make_pipeline(StandardScaler(), KNeighborsClassifier()), X, Y, **options)


class Guesser(ClassifierMixin, BaseEstimator):
    def fit(self, inputs, targets):
        self.classes_ = np.unique(targets)
        self.weights_ = np.random.rand(inputs.shape[1], 3)  # noqa: NPY002
        return self

    def predict(self, inputs):
        return self.classes_[(inputs @ self.weights_).argmax(axis=1)]


@pytest.mark.parametrize("estimator", [make_pipeline(RandomForestClassifier(2)), Guesser()])
def test_the_seed_decides_what_the_estimator_leaves_to_chance(estimator):
    first, again, other = (
        learner(estimator, X, Y, seed=seed).fit(TRAIN, {}, None).predict(HELD).values.tolist()
        for seed in (1, 1, 2)
    )
    assert first == again != other


def test_an_unconverged_fit_is_marked():
    bound = learner(LogisticRegression(), X, Y)
    work = FitWork(bound, lambda fit, spec: None)
    for params, converged in [({"max_iter": 2}, False), ({}, True)]:
        attempt, _ = work(FitSpec((0, 0), Candidate("custom", "", params, {}), TRAIN), None)
        assert attempt.converged is converged


def test_predictions_that_are_not_numbers_fail_the_fit():
    class Broken(Ridge):
        def predict(self, inputs):
            return super().predict(inputs) * np.nan

    with pytest.raises(ValueError, match="predict gave NaN"):
        learner(Broken(), X, X[:, 0], task="regression").fit(TRAIN, {}, None).predict(HELD)


def test_an_estimator_for_another_task_is_refused():
    with pytest.raises(InputError, match="Ridge does not do classification"):
        learner(Ridge(), X, Y)


def test_a_stored_model_repeats_the_predictions_and_holds_no_training_data():
    wide = np.tile(X, (100, 1))
    bound = pickle.loads(pickle.dumps(learner(LogisticRegression(), wide, np.tile(Y, 100), test=X)))
    fit = bound.fit(TRAIN, {}, None)
    state = fit.state(standalone=False)
    assert state["pickle"].nbytes < wide.nbytes / 50
    np.testing.assert_array_equal(restore(state).predict(X).scores, fit.predict(None).scores)
    with pytest.raises(InputError, match="refused these inputs"):
        restore(state).predict(X[:, :2])
