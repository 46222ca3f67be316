from functools import partial

import pytest
from sklearn import metrics
from sklearn.metrics import get_scorer, make_scorer

from sensitune.stats.metrics.from_sklearn import as_metric
from sensitune.tasks import CLASSIFICATION, REGRESSION


def f1_score(truth, predicted):
    return 0.25


@pytest.mark.parametrize(
    ("given", "name"),
    [
        (metrics.matthews_corrcoef, "matthews_corrcoef"),
        (metrics.roc_auc_score, "roc_auc"),
        (metrics.log_loss, "log_loss"),
        (metrics.mean_absolute_error, "mean_absolute_error"),
        (partial(metrics.f1_score, average="weighted", zero_division=0), "f1_weighted"),
        (make_scorer(metrics.recall_score, average="macro"), "recall_macro"),
        *((get_scorer(name), name) for name in ("f1_macro", "roc_auc", "neg_log_loss", "accuracy")),
        (make_scorer(metrics.mean_squared_error, greater_is_better=False), "neg_mean_squared_error"),
    ],
)
def test_scikit_learns_own_metrics_go_by_their_names(given, name):
    assert as_metric(given, REGRESSION if "error" in name else CLASSIFICATION) == name


@pytest.mark.parametrize(
    "given", [f1_score, partial(metrics.f1_score, labels=[0]), metrics.cohen_kappa_score, "accuracy"]
)
def test_other_functions_stay_as_they_are(given):
    assert as_metric(given, CLASSIFICATION) is given


@pytest.mark.parametrize(
    ("scorer", "value"),
    [
        (make_scorer(f1_score), 0.25),
        (make_scorer(metrics.fbeta_score, beta=0, pos_label=0), 0.5),
        (make_scorer(metrics.roc_auc_score), 5 / 6),
        (make_scorer(metrics.zero_one_loss, greater_is_better=False), -0.25),
    ],
)
def test_other_scorers_are_called_on_the_predictions(scorer, value):
    assert as_metric(scorer, CLASSIFICATION)([0, 1, 1, 1], [0, 0, 1, 1]) == pytest.approx(value)


def test_a_name_that_we_lack_is_scikit_learns_scorer_if_it_suits_the_task():
    assert as_metric("neg_brier_score", CLASSIFICATION)([0, 1], [0.5, 1]) == -0.125
    assert as_metric("neg_brier_score", REGRESSION) == "neg_brier_score"
