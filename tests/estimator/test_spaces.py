import numpy as np
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, linear_model, neighbors, svm
from sklearn.base import is_classifier
from sklearn.datasets import make_classification
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier, XGBRegressor

from sensitune.study.space import Space
from tests.estimator.helpers import family, learner

X, Y = make_classification(60, 4, random_state=0)
COMMON = [
    LGBMClassifier(verbose=-1, n_jobs=1),
    LGBMRegressor(verbose=-1, n_jobs=1),
    XGBClassifier(n_jobs=1),
    XGBRegressor(n_jobs=1),
    ensemble.HistGradientBoostingClassifier(max_iter=3),
    ensemble.HistGradientBoostingRegressor(max_iter=3),
    ensemble.RandomForestClassifier(3),
    ensemble.RandomForestRegressor(3),
    ensemble.ExtraTreesClassifier(3),
    ensemble.ExtraTreesRegressor(3),
    svm.SVC(),
    svm.SVR(),
    svm.LinearSVC(),
    linear_model.LogisticRegression(),
    linear_model.Ridge(),
    neighbors.KNeighborsClassifier(),
    neighbors.KNeighborsRegressor(),
]


@pytest.mark.parametrize("estimator", COMMON, ids=lambda estimator: type(estimator).__name__)
def test_a_draw_from_the_default_space_of_a_last_step_can_be_fitted(estimator):
    pipeline = make_pipeline(StandardScaler(), estimator)
    space = Space.to_search(family(pipeline), None)
    params = space.candidate(next(space.draws(np.random.default_rng(0)))).params
    task = "classification" if is_classifier(estimator) else "regression"
    fit = learner(pipeline, X, Y, task=task).fit(np.arange(60), params, None)
    assert params and params.items() <= fit.estimator.get_params().items()
    assert len(fit.predict(np.arange(5)).values) == 5


@pytest.mark.parametrize(
    ("estimator", "names"),
    [
        (svm.SVC(), {"C", "gamma"}),
        (svm.SVC(C=5), {"gamma"}),
        (svm.SVC(kernel="linear"), {"C"}),
        (linear_model.LogisticRegression(C=5), {"C"}),
        (
            XGBClassifier(max_depth=2, n_estimators=9, subsample=1, learning_rate=1, reg_lambda=1),
            {"colsample_bytree", "min_child_weight"},
        ),
    ],
)
def test_params_that_the_user_has_set_or_that_do_nothing_are_not_searched(estimator, names):
    assert set(family(estimator).default_space()) == names


def test_logistic_regression_is_searched_by_the_param_that_is_not_deprecated():
    estimator = linear_model.LogisticRegression()
    assert set(family(estimator).default_space()) == {"alpha" if "alpha" in estimator.get_params() else "C"}


def test_a_space_of_single_values_is_one_candidate():
    assert Space.to_search(family(svm.SVC()), {"C": [2]}).size == 1
