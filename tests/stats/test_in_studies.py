"""The statistics as the public functions reach them."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

import sensitune
from sensitune.synthetic import tickets

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 3))
AMOUNTS = X.sum(axis=1) + RNG.normal(size=200)
QUICK = {"jobs": 1, "experiments": 1, "steps": 1}


@pytest.mark.parametrize(
    "metric",
    [
        metrics.mean_absolute_error,
        metrics.median_absolute_error,
        metrics.make_scorer(metrics.median_absolute_error, greater_is_better=False),
        lambda gold, said: np.abs(gold - said).mean(),
        lambda gold, said: -np.abs(gold - said).mean(),
    ],
)
def test_the_smaller_error_wins_however_the_metric_is_given(metric, few_resamples):
    space = {"alpha": [1e6, 1.0, 1e5]}
    result = sensitune.hyperparameter_sensitivity(Ridge(), X, AMOUNTS, space=space, metric=metric, jobs=1)
    assert result.best_params == {"alpha": 1.0}


def test_scikit_learns_functions_read_what_they_read_there():
    gold, others = AMOUNTS > 0, X + 0.01
    model = LogisticRegression().fit(others, gold)
    scores = model.decision_function(X)
    expected = pytest.approx(metrics.roc_auc_score(gold, scores))
    options = {"X_test": X, "y_test": gold, "metric": metrics.roc_auc_score, **QUICK}
    assert (
        sensitune.dataset_sensitivity(model, others, gold, **options).summary["test"]["roc_auc"]["value"]
        == expected
    )
    for given, name, said in [
        (metrics.roc_auc_score, "roc_auc", scores),
        (metrics.get_scorer("roc_auc"), "roc_auc", scores),
        (partial(metrics.f1_score, average="macro"), "f1_macro", scores > 0),
        (metrics.get_scorer("neg_mean_absolute_error"), "neg_mean_absolute_error", scores),
    ]:
        assert sensitune.score_interval(gold, said, given) == sensitune.score_interval(gold, said, name)


def test_examples_come_from_the_right_rows_of_a_series_with_its_own_index():
    texts, labels = tickets(300)
    series = pd.Series(texts, index=RNG.permutation(300) + 100)
    model = make_pipeline(TfidfVectorizer(), MultinomialNB())
    found, expected = (
        sensitune.dataset_sensitivity(model, each, labels, **QUICK) for each in (series, texts)
    )
    assert found.summary["confusions"] == expected.summary["confusions"] != []


def test_a_scorer_that_always_gives_nan_is_an_error():
    with pytest.raises(sensitune.InputError, match="No candidate has a finite score"):
        sensitune.hyperparameter_sensitivity(
            Ridge(), X, AMOUNTS, space={"alpha": [1, 2]}, metric=lambda gold, said: np.nan, jobs=1
        )


@pytest.mark.parametrize("rare", [1, 2])
def test_log_loss_with_a_rare_class_finishes(rare):
    labels = ["a"] * 24 + ["b"] * 24 + ["c"] * rare
    space, options = {"C": [0.1, 1]}, {"metric": "log_loss", "jobs": 1}
    summary = sensitune.hyperparameter_sensitivity(
        LogisticRegression(), X[: len(labels)], labels, space=space, **options
    ).summary
    assert all(0 < each["score"]["value"] < 3 for each in summary["hyperparameters"]["candidates"])
    assert any('"c"' in finding["message"] for finding in summary["findings"])


def test_another_metric_fits_nothing_and_equals_a_fresh_run(tmp_path):
    texts, labels = tickets(300)
    sensitune.dataset_sensitivity(None, texts, labels, steps=2, out=tmp_path)
    for metric in ("mcc", "roc_auc"):
        again = sensitune.recompute(tmp_path, metric=metric).summary
        fresh = sensitune.dataset_sensitivity(None, texts, labels, steps=2, metric=metric).summary
        assert (again["fits"]["run"], again["dataset"]) == (0, fresh["dataset"])


def test_a_task_that_is_already_learned_is_a_plateau():
    labels = RNG.integers(3, size=1500)
    texts = [f"topic{label} {' '.join(f'w{word}' for word in RNG.integers(300, size=6))}" for label in labels]
    assert sensitune.dataset_sensitivity(None, texts, labels).summary["dataset"]["verdict"] == "plateau"
