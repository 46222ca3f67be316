"""Offers the solvers as scikit-learn estimators."""

import warnings
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from sensitune.core.class_weights import balanced_class_weights
from sensitune.core.errors import InputError
from sensitune.core.types import Array
from sensitune.linear.problem import Problem
from sensitune.linear.solution import Solution, probabilities
from sensitune.linear.solvers import CLASSIFICATION_SOLVERS, MAX_ITERATIONS, TOLERANCE, gives_probabilities
from sensitune.linear.targets import Classes, Values, checked_weights

# `Problem` checks the values itself, so that its error can name the column.
_FEATURES = {"accept_sparse": "csr", "dtype": [np.float64, np.float32], "ensure_all_finite": False}


class _LinearModel(BaseEstimator):
    solver: str
    cost: float
    tol: float
    max_iter: int
    warm_start: bool
    coef_: Array
    intercept_: Any

    def _solve(self, problem: Problem, **options: Any) -> Solution:
        start = getattr(self, "_start", None) if self.warm_start else None
        limits: dict[str, Any] = {"tolerance": self.tol, "max_iterations": self.max_iter}
        solution = problem.solve(self.solver, self.cost, start=start, **limits, **options)
        self._start = solution if self.warm_start else None
        self.gap_, self.n_iter_ = solution.gap, solution.iterations
        if not solution.converged:
            # The text holds no figures, so that many fits add up to one warning.
            message = (
                f"{self.solver} did not converge. Raise max_iter, lower cost, or standardise the features."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return solution

    def _scores(self, X: Any) -> Array:
        check_is_fitted(self, "coef_")
        return validate_data(self, X, accept_sparse="csr", reset=False) @ self.coef_.T + self.intercept_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class LinearClassifier(ClassifierMixin, _LinearModel):
    """A linear classifier with LIBLINEAR's objectives and solver names.

    Parameters
    ----------
    solver : one of `CLASSIFICATION_SOLVERS`. Those with `_LR` in their names give probabilities.
    cost : the weight of the summed losses against the penalty; `C` in scikit-learn.
    bias : the value of a constant feature, penalised like any other. Zero or less fits no intercept.
    class_weight : None, "balanced", or a dictionary from class to weight.
    tol : the share of the objective that may remain above its optimum.
    max_iter : the most passes or Newton steps for one class.
    warm_start : start from the last fit, which must have had the same features and classes.
    n_jobs : threads over the classes. The model does not depend on it.

    Attributes
    ----------
    classes_, coef_, intercept_, n_iter_ : as in `sklearn.svm.LinearSVC`.
    gap_ : what was reached, on the scale of `tol`.
    """

    def __init__(
        self,
        solver: str = "L2R_L2LOSS_SVC",
        cost: float = 1.0,
        bias: float = 1.0,
        *,
        class_weight: dict[Any, float] | str | None = None,
        tol: float = TOLERANCE,
        max_iter: int = MAX_ITERATIONS,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.solver = solver
        self.cost = cost
        self.bias = bias
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(self, X, y, **_FEATURES)
        if y.dtype.kind not in "biuU":
            check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError(f"y has only one class, {y[0]}. A classifier needs at least two.")
        weights = checked_weights("sample_weight", sample_weight, len(y), "row")
        targets = Classes(codes, len(self.classes_))
        class_weight = self._class_weights(y, codes, weights)
        problem = Problem(X, targets, bias=self.bias, sample_weight=weights, class_weight=class_weight)
        solution = self._solve(problem, threads=effective_n_jobs(self.n_jobs))
        self.coef_, self.intercept_ = solution.weights.astype(float).T, solution.intercept.astype(float)
        return self

    def _class_weights(self, y: Array, codes: Array, sample_weight: Array) -> Array | None:
        if self.class_weight is None:
            return None
        if self.class_weight == "balanced":
            return balanced_class_weights(codes, len(self.classes_), sample_weight)
        return compute_class_weight(self.class_weight, classes=self.classes_, y=y)

    def decision_function(self, X: Any) -> Array:
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> Array:
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)]

    @available_if(lambda self: self.solver in CLASSIFICATION_SOLVERS and gives_probabilities(self.solver))
    def predict_proba(self, X: Any) -> Array:
        return probabilities(self._scores(X))


class LinearRegressor(RegressorMixin, _LinearModel):
    """Linear support vector regression with LIBLINEAR's objectives and solver names.

    `solver` is one of `REGRESSION_SOLVERS`, and errors up to `epsilon`, in the target's units, cost nothing.
    The other parameters and the attributes are those of `LinearClassifier`.
    """

    def __init__(
        self,
        solver: str = "L2R_L2LOSS_SVR",
        cost: float = 1.0,
        bias: float = 1.0,
        *,
        epsilon: float = 0.1,
        tol: float = TOLERANCE,
        max_iter: int = MAX_ITERATIONS,
        warm_start: bool = False,
    ) -> None:
        self.solver = solver
        self.cost = cost
        self.bias = bias
        self.epsilon = epsilon
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(self, X, y, y_numeric=True, **_FEATURES)
        solution = self._solve(
            Problem(X, Values(y), bias=self.bias, sample_weight=sample_weight), epsilon=self.epsilon
        )
        self.coef_, self.intercept_ = solution.weights[:, 0].astype(float), solution.intercept.astype(float)
        return self

    def predict(self, X: Any) -> Array:
        return self._scores(X)
