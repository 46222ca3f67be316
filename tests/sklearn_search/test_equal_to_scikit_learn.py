from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
from packaging.version import Version
from scipy import sparse, stats
from sklearn import config_context, model_selection
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification, make_multilabel_classification, make_regression
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import fbeta_score, get_scorer, make_scorer
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeRegressor

from sensitune import sklearn_search as search
from tests.estimator.helpers import synthetic_texts

UNSHUFFLED = {"cv": model_selection.KFold(3)}
if Version(version("scikit-learn")) < Version("1.9"):
    UNSHUFFLED = {"cv": 3, "shuffle": False}

X, Y = make_classification(90, 6, flip_y=0.1, random_state=0)
XR, YR = make_regression(90, 5, noise=20, random_state=0)
XM, YM = make_multilabel_classification(90, n_classes=3, random_state=0)
TEXTS, LABELS = synthetic_texts(90)
WEIGHTS = np.arange(90) % 4 + 1.0
TABLE = pd.DataFrame({"size": X[:, 0], "kind": LABELS}, index=np.arange(90)[::-1])
SCALED = Pipeline([("scale", StandardScaler(copy=False)), ("reduce", PCA(copy=False)), ("last", SVC())])
POWERS = [1, 0.1, 0.01, 0.001]
COSTS = {"C": [0.01, 1]}


def counts_support(estimator, inputs, targets):
    return {"support": -estimator["last"].n_support_.sum(), "right": estimator.score(inputs, targets)}


# The estimator, the space, the search's options, and the arguments of fit.
SETUPS = {
    "textbook": (SVC(), {"gamma": POWERS, "kernel": ["rbf", "linear", "sigmoid"]}, {}, {"X": X, "y": Y}),
    "distributions": (
        SVC(),
        {"C": stats.loguniform(0.01, 100), "gamma": POWERS},
        {"n_iter": 6, "random_state": 3, "scoring": "roc_auc"},
        {"X": X, "y": Y},
    ),
    "sampled lists": (
        DecisionTreeRegressor(random_state=0),
        [{"max_depth": [1, 2, None]}, {"min_samples_leaf": range(1, 9)}],
        {"n_iter": 5, "random_state": 0, "scoring": "neg_mean_absolute_error"},
        {"X": sparse.csr_array(XR), "y": YR},
    ),
    "texts": (
        make_pipeline(TfidfVectorizer(), LinearSVC(random_state=0)),
        {"tfidfvectorizer__ngram_range": [(1, 1), (1, 2)], "linearsvc__C": [0.01, 1]},
        {"scoring": "f1_macro", "return_train_score": True},
        {"X": TEXTS, "y": LABELS},
    ),
    "replaced stages, in processes": (
        SCALED,
        [
            {"reduce__n_components": [2, 4], "last__C": [0.1, 1]},
            {"reduce": ["passthrough"], "last": [KNeighborsClassifier(), LogisticRegression()]},
        ],
        {"n_jobs": 2},
        {"X": X, "y": Y},
    ),
    "several metrics": (
        LogisticRegression(),
        COSTS,
        {
            "scoring": {"f2": make_scorer(fbeta_score, beta=2), "loss": "neg_log_loss", "auc": "roc_auc"},
            "refit": "loss",
            "return_train_score": True,
        },
        {"X": X, "y": Y, "sample_weight": WEIGHTS},
    ),
    "a scorer that looks inside": (
        SCALED,
        {"last__C": [0.1, 1, 10]},
        {"scoring": counts_support, "refit": lambda results: results["rank_test_support"].argmin()},
        {"X": X, "y": Y},
    ),
    "groups and stage weights": (
        make_pipeline(StandardScaler(), Ridge()),
        {"ridge__alpha": [1, 100]},
        {"cv": model_selection.GroupKFold(3)},
        {"X": XR, "y": YR, "groups": np.arange(90) // 7, "standardscaler__sample_weight": list(WEIGHTS)},
    ),
    "a frame, encoded otherwise when fitting": (
        make_pipeline(
            make_column_transformer((TargetEncoder(**UNSHUFFLED), ["kind"]), remainder="passthrough"),
            SVC(),
        ),
        {"svc__C": [0.1, 10]},
        {
            "cv": model_selection.RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
            "return_train_score": True,
        },
        {"X": TABLE, "y": pd.Series(Y, TABLE.index)},
    ),
    "precomputed kernel": (SVC(kernel="precomputed"), COSTS, {}, {"X": X @ X.T, "y": Y}),
    "multilabel": (KNeighborsClassifier(), {"p": [1, 2]}, {"scoring": "f1_micro"}, {"X": XM, "y": YM}),
    "no targets": (KMeans(random_state=0), {"n_clusters": [2, 3]}, {}, {"X": X}),
    "weighted own score": (
        MultinomialNB(),
        {"alpha": [1, 50]},
        {},
        {"X": XM, "y": Y, "sample_weight": WEIGHTS},
    ),
}


def assert_equal_searches(estimator, space, options, data):
    name = "RandomizedSearchCV" if "n_iter" in options else "GridSearchCV"
    ours, theirs = (
        getattr(module, name)(estimator, space, **{"cv": 3, **options, **extra}).fit(**copied(data))
        for module, extra in ((search, {}), (model_selection, {"n_jobs": None}))
    )
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    for column, expected in theirs.cv_results_.items():
        if column.startswith("param"):
            assert repr(ours.cv_results_[column]) == repr(expected)
        elif not column.endswith("_time"):
            np.testing.assert_array_equal(ours.cv_results_[column], expected, strict=True)
    for attribute in ("best_params_", "best_index_", "best_score_", "n_splits_", "multimetric_"):
        assert getattr(ours, attribute, None) == getattr(theirs, attribute, None)
    np.testing.assert_array_equal(ours.predict(copied(data)["X"]), theirs.predict(copied(data)["X"]))


def copied(data):
    return {name: value.copy() for name, value in data.items()}


@pytest.mark.parametrize("setup", SETUPS)
def test_every_score_column_and_the_winner_are_equal(setup):
    assert_equal_searches(*SETUPS[setup])


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_routed_metadata_reaches_each_of_its_consumers(n_jobs):
    with config_context(enable_metadata_routing=True):
        scale = StandardScaler().set_fit_request(sample_weight=False)
        pipeline = make_pipeline(scale, Ridge().set_fit_request(sample_weight="for_fit"))
        scoring = {
            "r2": get_scorer("r2").set_score_request(sample_weight="for_score"),
            "worst": "neg_max_error",
        }
        options = {"scoring": scoring, "refit": "r2", "cv": model_selection.GroupKFold(3), "n_jobs": n_jobs}
        data = {
            "X": XR,
            "y": YR,
            "for_fit": WEIGHTS,
            "for_score": WEIGHTS[::-1],
            "groups": np.arange(90) // 7,
        }
        assert_equal_searches(pipeline, {"ridge__alpha": [1, 100]}, options, data)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("error_score", [np.nan, 0.0])
def test_failed_fits_are_scored_and_ranked_alike(error_score):
    options = {"error_score": error_score, "return_train_score": True}
    pipeline = make_pipeline(StandardScaler(), SVC())
    assert_equal_searches(pipeline, {"svc__C": [-1, 1, -2, 2]}, options, {"X": X, "y": Y})


def test_nested_cross_validation_in_processes_is_equal():
    ours, theirs = (
        model_selection.cross_val_score(module.GridSearchCV(SVC(), COSTS, cv=2, n_jobs=jobs), X, Y, cv=2)
        for module, jobs in ((search, 2), (model_selection, None))
    )
    np.testing.assert_array_equal(ours, theirs)
