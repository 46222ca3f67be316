"""An analysis gives the score that scikit-learn gives the pooled predictions of the same model and folds."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from imblearn.ensemble import BalancedRandomForestClassifier
from imblearn.over_sampling import SMOTE, SMOTENC
from imblearn.pipeline import make_pipeline as resampling
from imblearn.under_sampling import RandomUnderSampler
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier, VotingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier
from sklearn.metrics import get_scorer, make_scorer
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneGroupOut,
    PredefinedSplit,
    cross_val_predict,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler, TargetEncoder
from sklearn.svm import SVC
from xgboost import XGBClassifier, XGBRegressor

import sensitune
from tests.estimator.helpers import synthetic_texts

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.usefixtures("few_resamples")]

RANDOM = np.random.default_rng(0)
ROWS = 150
X = RANDOM.normal(size=(ROWS, 4))
SHOP = RANDOM.integers(6, size=ROWS)
VALUES = X[:, 0] + X[:, 1] / 2 + (SHOP % 2) + RANDOM.normal(size=ROWS) / 2
Y, THREE = (VALUES > 0.9).astype(int), np.digitize(VALUES, [0, 1])
WORDS = np.array(["ok", "fraud"])[Y]
GAPS = np.where(RANDOM.random(X.shape) < 0.1, np.nan, X)
STRINGS = pd.DataFrame({"shop": [f"s{shop}" for shop in SHOP], "a": X[:, 0], "b": X[:, 1]})
CATEGORIES = STRINGS.astype({"shop": "category"})
POLARS = pl.DataFrame({"shop": pl.Series(STRINGS["shop"].tolist(), dtype=pl.Categorical), "a": X[:, 0]})
TEXTS, TOPICS = synthetic_texts(ROWS)
FOLDS = KFold(3, shuffle=True, random_state=0)

LOGISTIC, HOT = LogisticRegression(), OneHotEncoder(sparse_output=False)
SMALL = {"n_estimators": 5, "n_jobs": 1, "random_state": 0}
LIGHT = {**SMALL, "verbose": -1, "min_child_samples": 5, "min_data_per_group": 5}
HISTOGRAM = HistGradientBoostingClassifier(max_iter=5, min_samples_leaf=5, random_state=0)
# Its probabilities are clipped, so they do not rank rows as its margins do.
CLIPPED = SGDClassifier("modified_huber", random_state=0)
BY_COLUMN = make_column_transformer((HOT, ["shop"]), remainder="passthrough")


def polars_features(frame):
    return frame.select(pl.col("a"), pl.col("shop").cast(pl.String) == "s1").to_numpy()


def of_probabilities(function, **keywords):
    return make_scorer(function, response_method="predict_proba", **keywords)


CASES = {
    "plain": (LOGISTIC, X, Y, "f1"),
    "wrapped LightGBM": (
        CalibratedClassifierCV(LGBMClassifier(**LIGHT), cv=2),
        CATEGORIES,
        Y,
        "neg_log_loss",
    ),
    "LightGBM, categories": (LGBMRegressor(**LIGHT), CATEGORIES, VALUES, "r2"),
    "LightGBM, gaps": (make_pipeline(StandardScaler(), LGBMClassifier(**LIGHT)), GAPS, THREE, "roc_auc_ovr"),
    "XGBoost, categories": (XGBClassifier(**SMALL, enable_categorical=True), CATEGORIES, Y, "roc_auc"),
    "XGBoost, polars": (XGBRegressor(**SMALL), pl.DataFrame(X), pl.Series(VALUES), "explained_variance"),
    "named categories": (
        clone(HISTOGRAM).set_params(categorical_features=["shop"]),
        STRINGS,
        Y,
        "neg_log_loss",
    ),
    "wrapped gaps": (VotingClassifier([("a", HISTOGRAM)], voting="soft"), GAPS, Y, "neg_brier_score"),
    "codes as categories": (SVC(), pd.DataFrame({"shop": pd.Categorical(SHOP), "a": X[:, 0]}), Y, "roc_auc"),
    "SMOTE": (resampling(SMOTE(random_state=0), LOGISTIC), X, Y, "balanced_accuracy"),
    "SMOTENC": (
        resampling(SMOTENC(["shop"], random_state=0), BY_COLUMN, LOGISTIC),
        STRINGS,
        Y,
        "neg_log_loss",
    ),
    "sampler first": (resampling(RandomUnderSampler(random_state=0), BY_COLUMN, LOGISTIC), STRINGS, Y, "f1"),
    "balanced forest": (BalancedRandomForestClassifier(**SMALL), X, THREE, "f1_macro"),
    "imputer first": (
        make_pipeline(SimpleImputer(strategy="most_frequent"), HOT, LOGISTIC),
        STRINGS[["shop"]],
        Y,
        "neg_log_loss",
    ),
    "target encoder": (make_pipeline(TargetEncoder(), Ridge()), STRINGS[["shop"]], VALUES, "r2"),
    "polars expressions": (
        make_pipeline(FunctionTransformer(polars_features), LOGISTIC),
        POLARS,
        Y,
        "roc_auc",
    ),
    "polars columns": (make_pipeline(BY_COLUMN, LOGISTIC), POLARS, pl.DataFrame({"y": Y}), "accuracy"),
    "polars label sets": (
        OneVsRestClassifier(LOGISTIC),
        X,
        pl.DataFrame({"a": Y, "b": (X[:, 2] > 0).astype(int)}),
        "f1_micro",
    ),
    "texts": (make_pipeline(TfidfVectorizer(), MultinomialNB()), TEXTS, TOPICS, "neg_log_loss"),
    "inner search": (GridSearchCV(SVC(), {"C": [0.1, 1]}, cv=2), X, WORDS, "matthews_corrcoef"),
    "transformed target": (
        TransformedTargetRegressor(KNeighborsRegressor(), transformer=StandardScaler()),
        X,
        VALUES,
        "neg_median_absolute_error",
    ),
    "labels 1 and 2": (LOGISTIC, X, Y + 1, "average_precision"),
    "scorer on labels 1 and 2": (LOGISTIC, X, Y + 1, make_scorer(metrics.recall_score)),
    "pos_label": (LOGISTIC, X, WORDS, make_scorer(metrics.f1_score, pos_label="fraud")),
    "pos_label and beta": (LOGISTIC, X, Y, make_scorer(metrics.fbeta_score, beta=2, pos_label=0)),
    "pos_label of scores": (
        LOGISTIC,
        X,
        WORDS,
        of_probabilities(metrics.average_precision_score, pos_label="fraud"),
    ),
    "pos_label of a loss": (
        RandomForestClassifier(**SMALL),
        X,
        WORDS,
        of_probabilities(metrics.brier_score_loss, pos_label="fraud", greater_is_better=False),
    ),
    "margins by name": (CLIPPED, X, Y, "roc_auc"),
    "probabilities asked for": (CLIPPED, X, Y, of_probabilities(metrics.roc_auc_score)),
    "margins asked for": (
        LOGISTIC,
        X,
        Y,
        make_scorer(metrics.hinge_loss, response_method="decision_function", greater_is_better=False),
    ),
    "top two": (LOGISTIC, X, THREE, "top_k_accuracy"),
    "own function": (LOGISTIC, X, Y, of_probabilities(lambda y, chance: np.mean(chance[y == 1]))),
}


class Pooled(ClassifierMixin, BaseEstimator):
    """Answers a scorer with a model's cross-validated predictions."""

    def __init__(self, model, y):
        self.model, self.y, self.classes_ = model, y, np.unique(y)

    def __sklearn_tags__(self):
        return self.model.__sklearn_tags__()

    def __getattr__(self, name):
        if name not in ("predict", "predict_proba", "decision_function") or not hasattr(self.model, name):
            raise AttributeError(name)

        def respond(inputs):
            return cross_val_predict(self.model, inputs, self.y, cv=FOLDS, method=name)

        respond.__name__ = name
        return respond


def our_score(model, inputs, y, metric, cv=FOLDS, **options):
    name, value = next((name, value) for name, value in model.get_params().items() if np.isscalar(value))
    result = sensitune.hyperparameter_sensitivity(
        model, inputs, y, space={name: [value]}, cv=cv, metric=metric, jobs=1, **options
    )
    return result.summary["hyperparameters"]["candidates"][0]["score"]["value"]


@pytest.mark.parametrize("case", CASES)
def test_the_pooled_score(case):
    model, inputs, y, scoring = CASES[case]
    model = clone(model).set_params(
        **{name: 0 for name in model.get_params() if name.endswith("random_state")}
    )
    plain = np.asarray(y).squeeze()
    expected = get_scorer(scoring)(Pooled(model, plain), inputs, plain)
    assert our_score(model, inputs, y, scoring) == pytest.approx(expected, abs=1e-6)


def mean_chance(y_true, y_score):
    return np.mean(y_score[y_true == 1])


@pytest.mark.parametrize(
    "function", [metrics.brier_score_loss, partial(metrics.roc_auc_score, max_fpr=0.3), mean_chance]
)
def test_a_function_of_probabilities_gets_them(function):
    chances = cross_val_predict(LOGISTIC, X, Y, cv=FOLDS, method="predict_proba")[:, 1]
    assert our_score(LOGISTIC, X, Y, function) == pytest.approx(function(Y, chances))


def test_a_scorer_of_a_files_labels_names_them_as_the_model_does(tmp_path):
    pd.DataFrame(X).add_prefix("x").assign(label=np.array([10, 2])[Y]).to_csv(tmp_path / "a.csv", index=False)

    def score(metric, **options):
        result = sensitune.analyse(
            tmp_path / "a.csv", analysis="try", model=LOGISTIC, metric=metric, **options
        )
        return result.summary["test"][result.summary["metric"]]["value"]

    assert score(make_scorer(metrics.fbeta_score, beta=1, pos_label=10)) == pytest.approx(
        score("f1", positive="10")
    )


def test_an_inner_search_gets_its_rows_groups():
    model, groups = GridSearchCV(LOGISTIC, {"C": [0.001, 1]}, cv=GroupKFold(2)), np.arange(ROWS) // 5
    predicted = np.empty(ROWS)
    for train, held in FOLDS.split(X):
        predicted[held] = model.fit(X[train], Y[train], groups=groups[train]).predict(X[held])
    assert our_score(model, X, Y, "accuracy", groups=groups) == pytest.approx(np.mean(predicted == Y))


@pytest.mark.parametrize("splitter", [GroupKFold(4), LeaveOneGroupOut()])
def test_whole_number_groups_give_scikit_learns_folds(splitter):
    groups = np.arange(ROWS) // 10
    expected = metrics.r2_score(VALUES, cross_val_predict(Ridge(), X, VALUES, groups=groups, cv=splitter))
    assert our_score(Ridge(), X, VALUES, "r2", splitter, groups=groups) == pytest.approx(expected)


@pytest.mark.parametrize("form", [lambda cv: cv, lambda cv: list(cv.split())])
def test_row_numbers_count_the_rows_without_a_label_too(form):
    fold_of, kept = np.arange(ROWS) // 50, np.arange(ROWS) % 7 != 2
    weights = RANDOM.random(ROWS)
    predicted = cross_val_predict(
        Ridge(),
        X[kept],
        VALUES[kept],
        cv=PredefinedSplit(fold_of[kept]),
        params={"sample_weight": weights[kept]},
    )
    y, cv = np.where(kept, VALUES, np.nan), form(PredefinedSplit(fold_of))
    score = our_score(Ridge(), X, y, "r2", cv, fit_params={"sample_weight": weights})
    assert score == pytest.approx(metrics.r2_score(VALUES[kept], predicted))


def test_a_model_trained_on_polars_is_given_polars_again(tmp_path):
    model = make_pipeline(FunctionTransformer(polars_features), LOGISTIC)
    sensitune.dataset_sensitivity(
        model,
        POLARS[:100],
        Y[:100],
        X_test=POLARS[100:],
        y_test=Y[100:],
        experiments=1,
        steps=1,
        jobs=1,
        out=tmp_path,
    )
    assert (
        sensitune.load(tmp_path, trust=True).predict(POLARS)
        == model.fit(POLARS[:100], Y[:100]).predict(POLARS).tolist()
    )
