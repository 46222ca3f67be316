import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import make_classification, make_regression
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import cohen_kappa_score, f1_score, make_scorer
from sklearn.model_selection import GroupKFold, KFold, RepeatedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import sensitune
from sensitune.sklearn_search import GridSearchCV, cross_validation

X, CODES = make_classification(120, 8, flip_y=0.15, random_state=0)
Y = np.array(["no", "yes"])[CODES]
GROUPS = np.arange(120) // 4
SPACE = {"C": [1e-3, 0.03, 1]}


class Counted(LogisticRegression):
    fits = 0

    def fit(self, inputs, targets):
        Counted.fits += 1
        return super().fit(inputs, targets)


def scores(result):
    return [candidate["score"] for candidate in result.summary["hyperparameters"]["candidates"]]


@pytest.mark.parametrize("metric", ["f1_macro", "roc_auc", "neg_log_loss"])
def test_it_equals_the_analysis_of_the_same_candidates_and_folds(metric):
    estimator, space = (
        make_pipeline(StandardScaler(), LogisticRegression()),
        {"logisticregression__C": SPACE["C"]},
    )
    folds = list(GroupKFold(3).split(X, Y, GROUPS))
    search = GridSearchCV(estimator, space, cv=folds, scoring=metric).fit(X, Y, groups=GROUPS)
    analysis = sensitune.hyperparameter_sensitivity(
        estimator, X, Y, space=space, cv=folds, groups=GROUPS, metric=metric, jobs=1
    )
    assert scores(search.sensitivity_) == scores(analysis)
    ours, theirs = (each.summary["hyperparameters"] for each in (search.sensitivity_, analysis))
    assert ours["importance"] == theirs["importance"]
    assert search.sensitivity_.best_params == search.best_params_
    assert len(search.sensitivity_.frame()) == 3


@pytest.mark.parametrize("scoring", [None, "roc_auc", ["accuracy", "neg_log_loss"]])
def test_reading_it_fits_nothing(scoring):
    search = GridSearchCV(Counted(), SPACE, cv=3, scoring=scoring, refit=False).fit(X, Y)
    Counted.fits = 0
    assert search.sensitivity_ is search.sensitivity_
    assert Counted.fits == 0


def test_it_is_not_computed_until_it_is_read(monkeypatch):
    monkeypatch.setattr("sensitune.sklearn_search.sensitivity.pool_search", None)
    search = GridSearchCV(LogisticRegression(), SPACE, cv=2).fit(X, Y)
    for name in dir(search):
        getattr(search, name)
    with pytest.raises(TypeError):
        _ = search.sensitivity_


def test_predictions_past_the_budget_are_made_again(monkeypatch):
    kept = GridSearchCV(Counted(), SPACE, cv=2).fit(X, Y).sensitivity_
    monkeypatch.setattr(cross_validation, "RESPONSE_BUDGET", 0)
    again = GridSearchCV(Counted(), SPACE, cv=2).fit(X, Y).sensitivity_
    assert scores(again) == scores(kept)
    assert (kept.summary["fits"]["run"], again.summary["fits"]["run"]) == (6, 12)


def test_a_scorer_of_predictions_gives_its_own_metric():
    scoring = make_scorer(lambda truth, predicted: np.abs(truth - predicted).max(), greater_is_better=False)
    inputs, targets = make_regression(60, 3, noise=9, random_state=0)
    search = GridSearchCV(Ridge(), {"alpha": [1]}, cv=KFold(3), scoring=scoring).fit(inputs, targets)
    predicted = cross_val_predict(Ridge(), inputs, targets, cv=KFold(3))
    assert scores(search.sensitivity_)[0]["value"] == pytest.approx(-np.abs(targets - predicted).max())


def test_the_positive_label_is_scikit_learns():
    search = GridSearchCV(LogisticRegression(), {"C": [1]}, cv=KFold(3), scoring="recall").fit(X, CODES + 1)
    predicted = cross_val_predict(LogisticRegression(), X, CODES + 1, cv=KFold(3))
    assert scores(search.sensitivity_)[0]["value"] == pytest.approx(np.mean(predicted[CODES == 0] == 1))


def test_candidates_may_fill_a_vacant_last_stage():
    space = {"last": [LogisticRegression(), KNeighborsClassifier()]}
    search = GridSearchCV(Pipeline([("last", None)]), space, cv=KFold(3), scoring="accuracy").fit(X, Y)
    values = [score["value"] for score in scores(search.sensitivity_)]
    assert values == pytest.approx(search.cv_results_["mean_test_score"])


def test_several_labels_keep_their_columns_whatever_their_names():
    targets = pd.DataFrame({"z": CODES, "unused": 0, "a": X[:, 0] > 0}).astype(int)
    search = GridSearchCV(KNeighborsClassifier(), {"p": [2]}, cv=KFold(3), scoring="f1_micro").fit(X, targets)
    predicted = cross_val_predict(KNeighborsClassifier(), X, targets, cv=KFold(3))
    expected = f1_score(targets, predicted, average="micro")
    assert scores(search.sensitivity_)[0]["value"] == pytest.approx(expected)


def test_an_opaque_scorer_gives_accuracy_and_says_so():
    def opaque(estimator, inputs, targets):
        return cohen_kappa_score(targets, estimator.predict(inputs))

    summary = GridSearchCV(LogisticRegression(), SPACE, cv=2, scoring=opaque).fit(X, Y).sensitivity_.summary
    assert summary["metric"] == "accuracy"
    assert "another_metric" in [finding["code"] for finding in summary["findings"]]


def test_repeating_the_folds_does_not_pass_for_more_data():
    once, often = (
        scores(GridSearchCV(LogisticRegression(), {"C": [1]}, cv=cv).fit(X, Y).sensitivity_)[0]
        for cv in (KFold(4), RepeatedKFold(n_splits=4, n_repeats=9, random_state=0))
    )
    assert often["high"] - often["low"] > 0.7 * (once["high"] - once["low"])


@pytest.mark.filterwarnings("ignore")
def test_a_failed_candidate_is_unranked_with_its_reason():
    search = GridSearchCV(LogisticRegression(), {"C": [-1, 1]}, cv=2, error_score=2, refit=False).fit(X, Y)
    failed, fitted = search.sensitivity_.summary["hyperparameters"]["candidates"]
    assert (failed["rank"], fitted["rank"]) == (None, 1)
    assert "'C' parameter" in failed["error"]


def test_a_pickle_keeps_it_and_leaves_out_the_inputs():
    search = GridSearchCV(LogisticRegression(), SPACE, cv=2).fit(X, Y)
    pickled = pickle.dumps(search)
    assert X[0].tobytes() not in pickled
    assert scores(pickle.loads(pickled).sensitivity_) == scores(search.sensitivity_)
    assert scores(pickle.loads(pickle.dumps(search)).sensitivity_) == scores(search.sensitivity_)


def test_a_search_without_targets_has_none():
    search = GridSearchCV(KMeans(random_state=0), {"n_clusters": [2]}, cv=2).fit(X)
    with pytest.raises(AttributeError, match="needs a classifier or a regressor"):
        _ = search.sensitivity_
    assert not hasattr(pickle.loads(pickle.dumps(search)), "sensitivity_")
