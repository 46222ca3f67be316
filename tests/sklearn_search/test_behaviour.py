import os
import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC

from sensitune.core.errors import SensituneError
from sensitune.sklearn_search import GridSearchCV, RandomizedSearchCV
from sensitune.study.search import spread
from tests.estimator.helpers import synthetic_texts

X, Y = make_classification(60, 5, random_state=0)


class Fatal(SVC):
    def fit(self, inputs, targets):
        if self.C == 13:
            os._exit(3)
        return super().fit(inputs, targets)


class CountedWords(TfidfVectorizer):
    fits = 0

    def fit_transform(self, texts, targets=None):
        CountedWords.fits += 1
        return super().fit_transform(texts)


def test_a_common_stage_is_fitted_once_for_each_fold_and_once_for_the_refit():
    CountedWords.fits = 0
    pipeline = make_pipeline(CountedWords(), MultinomialNB())
    GridSearchCV(pipeline, {"multinomialnb__alpha": [0.1, 1, 10]}, cv=4).fit(*synthetic_texts(60))
    assert CountedWords.fits == 5


def test_a_fit_that_kills_its_process_fails_alone():
    with pytest.warns(UserWarning, match="non-finite"), pytest.warns(FitFailedWarning, match="code 3"):
        search = GridSearchCV(Fatal(), {"C": [13, 1]}, cv=2, n_jobs=2).fit(X, Y)
    assert search.best_params_ == {"C": 1}
    with pytest.raises(SensituneError, match="was lost"):
        GridSearchCV(Fatal(), {"C": [13]}, cv=2, n_jobs=2, error_score="raise").fit(X, Y)


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_a_warning_of_many_fits_comes_once(n_jobs):
    with pytest.warns(ConvergenceWarning) as caught:
        GridSearchCV(
            LogisticRegression(max_iter=2), {"tol": [1e-4, 1e-5, 1e-6]}, n_jobs=n_jobs, refit=False
        ).fit(X, Y)
    assert len(caught) == 1


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_errors_keep_their_type_when_raised(n_jobs):
    with pytest.raises(ZeroDivisionError):
        GridSearchCV(SVC(), {"C": [1]}, scoring=lambda *_: 1 / 0, error_score="raise", n_jobs=n_jobs).fit(
            X, Y
        )


def test_an_unknown_name_is_refused_whatever_the_error_score():
    with pytest.raises(ValueError, match="Invalid parameter 'c'"):
        GridSearchCV(SVC(), [{"C": [1]}, {"c": [1]}]).fit(X, Y)


def test_a_stage_that_cannot_transform_held_out_rows_is_a_failure_of_scoring():
    pipeline = make_pipeline(OneHotEncoder(), SVC())
    with pytest.warns(UserWarning, match="Scoring failed"):
        search = GridSearchCV(pipeline, {"svc__C": [1, 2]}, error_score=-1).fit(X, Y)
    assert search.cv_results_["mean_test_score"].tolist() == [-1, -1]


def test_a_scorer_without_weights_still_scores_and_says_so():
    scoring = make_scorer(lambda truth, predicted: np.mean(truth == predicted))
    with pytest.warns(UserWarning, match="does not support sample_weight"):
        search = GridSearchCV(SVC(), {"C": [1]}, scoring=scoring).fit(X, Y, sample_weight=np.ones(60))
    assert search.best_score_ == GridSearchCV(SVC(), {"C": [1]}).fit(X, Y).best_score_


def test_a_space_smaller_than_n_iter_repeats_no_candidate():
    with pytest.warns(UserWarning, match="smaller than n_iter"):
        search = RandomizedSearchCV(SVC(), {"C": [1, 2, 3]}, n_iter=10, cv=2).fit(X, Y)
    assert sorted(search.cv_results_["param_C"]) == [1, 2, 3]


@pytest.mark.parametrize(
    "options", [{"error_score": "rase"}, {"refit": None}, {"n_jobs": 1.5}, {"n_iter": 0}]
)
def test_illegal_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        RandomizedSearchCV(SVC(), {"C": [1]}, **options).fit(X, Y)


def test_a_search_is_cloned_unfitted_and_pickled_fitted():
    search = GridSearchCV(SVC(), {"C": [1, 2]}, cv=2).fit(X, Y)
    assert not hasattr(clone(search), "best_params_")
    assert not hasattr(clone(search), "sensitivity_")
    assert clone(search).estimator is not search.estimator
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))


def test_verbose_prints_a_line_for_each_fit(capsys):
    GridSearchCV(SVC(), {"C": [1, 2]}, cv=2, verbose=3).fit(X, Y)
    assert capsys.readouterr().out.count("score=") == 4


@pytest.mark.parametrize("workers", [1, 2, 3, 8, 16, 200])
def test_every_worker_gets_an_equal_share_of_fits_from_few_folds(workers):
    chains = [[(fold, candidate) for candidate in range(18)] for fold in range(5)]
    tasks = spread(chains, workers)
    assert sorted(fit for task in tasks for fit in task) == [fit for chain in chains for fit in chain]
    loads = [sum(map(len, tasks[worker::workers])) for worker in range(workers)]
    assert max(loads) == -(-90 // workers)
    assert all(len({fold for fold, _ in task}) <= 2 for task in tasks)
