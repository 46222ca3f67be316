"""The default search spaces of common estimators."""

import inspect
from typing import Any

_FOREST = {"max_features": "uniform(0.1, 1.0)", "min_samples_leaf": [1, 2, 3, 5, 8, 13, 21, 34]}
_NEIGHBOURS = {"n_neighbors": "int(1, 50)", "weights": ["uniform", "distance"], "p": [1, 2]}
_KERNEL_MACHINE = {"C": "loguniform(0.01, 1000)", "gamma": "loguniform(0.00001, 10)"}
_HISTOGRAM_BOOSTING = {
    "learning_rate": "loguniform(0.02, 0.3)",
    "max_iter": [100, 200, 400],
    "max_leaf_nodes": [4, 8, 16, 32, 64, 128],
    "min_samples_leaf": [2, 5, 10, 20, 50, 100],
    "l2_regularization": "loguniform(0.001, 30)",
    "max_features": "uniform(0.3, 1.0)",
}
_GRADIENT_BOOSTING = {
    "learning_rate": "loguniform(0.02, 0.3)",
    "n_estimators": [100, 200, 400],
    "colsample_bytree": "uniform(0.3, 1.0)",
    "reg_lambda": "loguniform(0.001, 30)",
}
# By the name of a class, so that no library has to be imported. A subclass has its base's space.
_SPACES: dict[str, dict[str, Any]] = {
    "LGBMModel": {
        **_GRADIENT_BOOSTING,
        "num_leaves": [4, 8, 16, 32, 64, 128],
        "min_child_samples": [2, 5, 10, 20, 50, 100],
    },
    "XGBModel": {
        **_GRADIENT_BOOSTING,
        "max_depth": "int(2, 10)",
        "min_child_weight": "loguniform(0.1, 30)",
        "subsample": "uniform(0.5, 1.0)",
    },
    "HistGradientBoostingClassifier": _HISTOGRAM_BOOSTING,
    "HistGradientBoostingRegressor": _HISTOGRAM_BOOSTING,
    "RandomForestClassifier": _FOREST,
    "RandomForestRegressor": _FOREST,
    "ExtraTreesClassifier": _FOREST,
    "ExtraTreesRegressor": _FOREST,
    "SVC": _KERNEL_MACHINE,
    "SVR": _KERNEL_MACHINE,
    "LinearSVC": {"C": "loguniform(0.001, 100)"},
    "LogisticRegression": {"C": "loguniform(0.001, 1000)", "alpha": "loguniform(0.001, 1000)"},
    "Ridge": {"alpha": "loguniform(0.001, 1000)"},
    "KNeighborsClassifier": _NEIGHBOURS,
    "KNeighborsRegressor": _NEIGHBOURS,
}
# With early stopping the number of trees is a ceiling, and is not searched.
_MOST_TREES = 2000


def default_space(estimator: Any, *, stops_early: bool) -> dict[str, Any] | None:
    """Return the estimator's space, without the params that the user has set, unless those are all."""
    kind = next((kind for kind in type(estimator).__mro__ if kind.__name__ in _SPACES), None)
    if kind is None:
        return None
    params, defaults = estimator.get_params(deep=False), inspect.signature(kind).parameters
    space = {name: values for name, values in _SPACES[kind.__name__].items() if name in params}
    if params.get("kernel") in ("linear", "precomputed"):
        space.pop("gamma", None)
    if {"C", "alpha"} <= space.keys():
        # scikit-learn 1.10 replaces C by alpha, and takes only one of them.
        del space["C" if params["C"] == defaults["C"].default else "alpha"]
    if stops_early:
        space |= {name: [_MOST_TREES] for name in ("n_estimators", "max_iter") if name in space}
    unset = {name: values for name, values in space.items() if params[name] == defaults[name].default}
    return unset or space or None
