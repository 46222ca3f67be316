"""Early stopping, fit params and the other needs of LightGBM, XGBoost and imbalanced-learn."""

from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as resampling
from lightgbm import LGBMClassifier
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from xgboost import XGBClassifier

from sensitune.core.errors import InputError
from tests.commands import attempt, summary_of, write_csv
from tests.estimator.helpers import family, learner, restore, training_data

X, Y = make_classification(300, 6, flip_y=0.3, random_state=0)
TRAIN, HELD = np.arange(240), np.arange(240, 300)
LIGHT = LGBMClassifier(n_estimators=300, verbose=-1, n_jobs=1)
XGB = XGBClassifier(n_estimators=300, n_jobs=1)


def fitted(estimator, inputs=X, **options):
    data = training_data(inputs, Y)
    return family(estimator, data, **options).bind(data).fit(TRAIN, {}, None)


def trees(estimator):
    last = estimator[-1] if hasattr(estimator, "steps") else estimator
    return last.get_booster().num_boosted_rounds() if hasattr(last, "get_booster") else last.n_iter_


@pytest.mark.parametrize(
    ("estimator", "options"),
    [
        (LIGHT, {"early_stopping": 3}),
        (XGB, {"early_stopping": 3}),
        (HistGradientBoostingClassifier(max_iter=300), {"early_stopping": 3}),
        (clone(LIGHT).set_params(early_stopping_round=3), {}),
        (clone(XGB).set_params(early_stopping_rounds=3), {}),
        (LIGHT, {"fit_params": {"callbacks": [lightgbm.early_stopping(3, verbose=False)]}}),
        (resampling(StandardScaler(), SMOTE(), XGB), {"early_stopping": 3}),
        (XGB, {"early_stopping": 3, "balance_weights": True}),
    ],
)
def test_boosting_stops_early_and_its_model_can_be_stored(estimator, options):
    fit = fitted(estimator, **options)
    assert trees(fit.estimator) < 100
    stored = restore(fit.state(standalone=True)).predict(X[HELD])
    np.testing.assert_array_equal(stored.scores, fit.predict(HELD).scores)


def test_it_stops_where_xgboost_does_on_the_same_rows_after_the_same_steps():
    fit = fitted(make_pipeline(StandardScaler(), XGB), X * 100 + 50, early_stopping=3)
    rest = np.setdiff1d(TRAIN, fit.rows)
    scaled = StandardScaler().fit(X[fit.rows] * 100 + 50).transform(X * 100 + 50)
    reference = clone(XGB).set_params(early_stopping_rounds=3)
    reference.fit(scaled[fit.rows], Y[fit.rows], eval_set=[(scaled[rest], Y[rest])], verbose=False)
    assert fit.estimator[-1].evals_result() == reference.evals_result()


@pytest.mark.parametrize("estimator", [LIGHT, XGB])
@pytest.mark.parametrize("names", [["no", "yes"], [1, 2]])
def test_the_names_of_the_labels_do_not_change_where_it_stops(estimator, names, recwarn):
    data = training_data(X, np.array(names)[Y])
    named = family(estimator, data, early_stopping=3).bind(data).fit(TRAIN, {}, None)
    expected = fitted(estimator, early_stopping=3).predict(HELD).scores
    np.testing.assert_array_equal(named.predict(HELD).scores, expected)
    assert not recwarn


class Watcher(RegressorMixin, BaseEstimator):
    def __init__(self, early_stopping_rounds=None):
        self.early_stopping_rounds = early_stopping_rounds

    def fit(self, inputs, targets, eval_set=None):
        self.learned_, self.stopped_ = inputs[:, 0].astype(int), eval_set[0][0][:, 0].astype(int)
        return self

    def predict(self, inputs):
        return inputs[:, 0]


@pytest.mark.parametrize("about", ["groups", "times"])
def test_the_slice_is_of_the_training_rows_and_respects_groups_and_time(about):
    values = np.arange(300) * 7 % 40
    data = training_data(np.arange(300.0)[:, None], X[:, 0], task="regression")
    data = replace(data, train=replace(data.train, **{about: values}))
    seen = family(Watcher(), data, early_stopping=2).bind(data).fit(TRAIN, {}, None).estimator
    assert sorted([*seen.learned_, *seen.stopped_]) == TRAIN.tolist()
    assert set(values[seen.learned_]).isdisjoint(values[seen.stopped_])
    assert about == "groups" or values[seen.learned_].max() < values[seen.stopped_].min()


def test_the_users_own_eval_set_is_used_and_no_rows_are_set_aside():
    params = {"eval_set": [(X[HELD], Y[HELD])], "verbose": False}
    estimator = clone(XGB).set_params(early_stopping_rounds=3)
    reference = clone(estimator).fit(X[TRAIN], Y[TRAIN], **params)
    assert fitted(estimator, fit_params=params).estimator.evals_result() == reference.evals_result()


def test_fit_params_and_rounds_are_part_of_a_stored_fits_key():
    options = [{}, {"early_stopping": 2}, {"early_stopping": 3}, {"fit_params": {"verbose": False}}]
    assert len({family(XGB, **each).fingerprint() for each in options}) == 4


@pytest.mark.parametrize(
    ("estimator", "options", "message"),
    [
        (SVC(), {"early_stopping": 3}, "SVC cannot stop early"),
        (XGB, {"early_stopping": 3, "fit_params": {"eval_set": []}}, "Leave out one of them"),
        (resampling(SMOTE(), SVC()), {"balance_weights": True}, "SMOTE resamples the rows"),
    ],
)
def test_what_cannot_work_is_refused_before_any_fit(estimator, options, message):
    data = training_data(X, Y)
    with pytest.raises(InputError, match=message):
        family(estimator, data, **options).bind(data)


def test_the_command_tunes_lightgbm_with_early_stopping_and_no_space(tmp_path):
    rows = write_csv(tmp_path / "a.csv", a=X[:, 0], kind=np.where(X[:, 1] > 0, "up", "down"), label=Y)
    options = ["--early-stopping", 3, "--n-iter", 2, "--folds", 2, "--jobs", 1, "--out", tmp_path / "run"]
    summary = summary_of("tune", rows, "--model", "lightgbm:LGBMClassifier", *options)
    assert summary["fits"]["failed"] == 0
    assert summary["hyperparameters"]["best"]["params"]["n_estimators"] == 2000
    assert "--model" in attempt("tune", rows, *options).err


@pytest.mark.parametrize("estimator", [XGB, CalibratedClassifierCV(XGB, cv=2)])
def test_xgboost_learns_from_rows_that_lack_a_class(estimator):
    labels = np.array(["a", "c"])[Y]
    labels[-1] = "b"
    estimator = clone(estimator).set_params(**{n: 3 for n in estimator.get_params() if "n_estimators" in n})
    predictions = learner(estimator, X, labels).fit(TRAIN, {}, None).predict(HELD)
    reference = estimator.fit(X[TRAIN], Y[TRAIN]).predict_proba(X[HELD])
    np.testing.assert_allclose(predictions.scores, np.insert(reference, 1, 0, axis=1), atol=1e-6)


@pytest.mark.parametrize(
    ("estimator", "right", "wrong"),
    [
        (LIGHT, "scale_pos_weight", "cost"),
        (make_pipeline(LIGHT), "lgbmclassifier__lambda_l1", "lgbmclassifier__lambda_l3"),
        (XGB, "eta", "max_dept"),
    ],
)
def test_keyword_params_are_taken_and_misspelt_ones_refused(estimator, right, wrong):
    assert family(estimator).check_params({right: 0.5}) == {right: 0.5}
    assert not family(estimator).has_param(wrong)
    with pytest.raises(InputError, match="has no hyperparameter"):
        family(estimator).check_params({wrong: 0.5})


def test_a_wrapped_lightgbm_gets_a_files_categories_as_such():
    table = pd.DataFrame({"kind": np.where(Y, "7", "12"), "size": X[:, 0]})
    estimator = CalibratedClassifierCV(clone(LIGHT).set_params(n_estimators=2), cv=2)
    assert fitted(estimator, table).estimator[0].transform(table)["kind"].dtype == "category"
