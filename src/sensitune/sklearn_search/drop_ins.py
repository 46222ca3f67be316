"""scikit-learn's searches, with their fits planned and run by sensitune.

Everything that follows `fit`, such as `predict` and `score`, is inherited.
"""

import numbers
import time
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn import get_config, model_selection
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils import get_tags, indexable
from sklearn.utils.metadata_routing import process_routing

from sensitune.core.errors import InputError
from sensitune.core.types import Params
from sensitune.data.arrays import row_count
from sensitune.models.estimator.fit_params import mark_row_values
from sensitune.models.estimator.learner import EstimatorLearner
from sensitune.models.estimator.params import configured
from sensitune.models.registry import CUSTOM
from sensitune.sklearn_search.cross_validation import CrossValidation, FinishedSearch, FoldScorer
from sensitune.sklearn_search.results import NoSensitivity, cv_results, metric_names, report_trouble
from sensitune.sklearn_search.scorers import SINGLE, Scorers, named
from sensitune.study.space import CandidateNamer
from sensitune.tasks.data_split import Fold

if TYPE_CHECKING:
    from sensitune.api.result import Result
    from sensitune.sklearn_search.sensitivity import PooledSearch

# Bytes of held-out predictions that may go into a pickle of the search.
PICKLE_BUDGET = 1 << 24


@dataclass
class _LazySensitivity:
    """Puts off the statistics, and importing them, until `sensitivity_` is read or the search is pickled."""

    search: FinishedSearch | None
    pooled: PooledSearch | None = None
    result: Result | None = None

    def get(self) -> Result:
        if self.result is None:
            pooled = self._pool(thorough=True)
            if pooled is None:
                raise NoSensitivity(
                    "This search was pickled without the predictions that sensitivity_ needs. "
                    "Read sensitivity_ before pickling, or fit again."
                )
            self.result, self.search, self.pooled = pooled.result(), None, None
        return self.result

    def __getstate__(self) -> dict[str, Any]:
        """Leave the training inputs out of a pickle."""
        state: dict[str, Any] = {"search": None, "pooled": None, "result": self.result}
        # Many searches have no sensitivity, such as those without targets, and all must pickle.
        with suppress(Exception):
            if (pooled := self._pool(thorough=False)) and pooled.nbytes <= PICKLE_BUDGET:
                state["pooled"] = pooled
        return state

    def _pool(self, *, thorough: bool) -> PooledSearch | None:
        from sensitune.sklearn_search.sensitivity import pool_search

        return self.pooled if self.search is None else pool_search(self.search, thorough=thorough)


class _Search(BaseEstimator):
    _has_callbacks = False

    def _candidates(self) -> list[Params]:
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Score every candidate on every split, and refit the best. `params` are as in scikit-learn."""
        self.__dict__.pop("_sensitivity", None)
        if self._has_callbacks:
            return super().fit(X, y, **params)
        self._check_options()
        scorers = Scorers.of(self.estimator, self.scoring, self.error_score)
        if scorers.several:
            self._check_refit(list(scorers.by_name))
        X, y = indexable(X, y)
        fit_params, split_params, score_params = self._route(scorers, params)
        folds = self._folds(X, y, split_params)
        candidates = self._candidates()
        if not folds or not candidates:
            raise InputError("No fits were performed. Was the CV iterator empty? Were there no candidates?")
        for candidate in candidates:
            _check_kernel(configured(self.estimator, candidate), X)
        identified = list(map(CandidateNamer(CUSTOM).candidate, candidates))
        learner = EstimatorLearner(self.estimator, X, y, mark_row_values(fit_params, row_count(X)))
        score_params = {name: mark_row_values(each, row_count(X)) for name, each in score_params.items()}
        validation = CrossValidation(learner, identified, folds, self.n_jobs, self.cluster)
        scorer = FoldScorer(scorers, score_params, self.return_train_score)
        attempts = validation.run(scorer, verbose=self.verbose)
        report_trouble(attempts, self.error_score)
        results = cv_results(candidates, attempts, self.error_score, self.return_train_score)
        metrics = metric_names(attempts)
        if metrics is not None:
            self._check_refit(metrics)
        self.multimetric_, self.n_splits_ = metrics is not None, len(folds)
        if self.refit or not self.multimetric_:
            self._choose(results)
        if self.refit:
            self._refit(X, y, fit_params)
        self.scorer_ = scorers.by_name if scorers.several else scorers.by_name[SINGLE]
        self.cv_results_ = results
        metric = SINGLE if metrics is None else self.refit if self.refit in metrics else metrics[0]
        scoring = named(self.scoring)[metric] if scorers.several else self.scoring
        groups, best = split_params.get("groups"), getattr(self, "best_index_", None)
        self._sensitivity = _LazySensitivity(
            FinishedSearch(validation, scorer, attempts, groups, metric, scoring, best)
        )
        return self

    @property
    def sensitivity_(self) -> Result:
        """Intervals, ties and importance for these candidates and folds. Computed when first read."""
        if not hasattr(self, "_sensitivity"):
            raise NotFittedError(
                f"This {type(self).__name__} has no sensitivity_. Call fit, with no callbacks set."
            )
        return self._sensitivity.get()

    def __dir__(self) -> list[str]:
        # Whatever reads every listed attribute, as debuggers do, must not compute `sensitivity_`.
        return [name for name in object.__dir__(self) if name != "sensitivity_" and hasattr(self, name)]

    def __sklearn_clone__(self) -> Self:
        """A Dask client cannot be copied, so clones share it."""
        twin = super(_Search, copy(self)).__sklearn_clone__()
        twin.cluster = self.cluster
        if self._has_callbacks:
            twin._has_callbacks = True
        return twin

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if hasattr(self.cluster, "scheduler"):
            state["cluster"] = self.cluster.scheduler.address
        return state

    def set_callbacks(self, *callbacks: Any) -> Self:
        """Only scikit-learn can call its experimental callbacks, so a search that has any is left to it."""
        self._has_callbacks = bool(callbacks)
        return super().set_callbacks(*callbacks)

    def _check_options(self) -> None:
        legal = {
            "estimator": (hasattr(self.estimator, "fit"), "an object with a fit method"),
            "n_jobs": (isinstance(self.n_jobs, numbers.Integral | None), "a whole number or None"),
            "refit": (
                isinstance(self.refit, bool | np.bool_ | str) or callable(self.refit),
                "True, False, a metric's name or a function",
            ),
            "error_score": (
                self.error_score == "raise" or isinstance(self.error_score, numbers.Real),
                "'raise' or a number",
            ),
            "return_train_score": (isinstance(self.return_train_score, bool | np.bool_), "True or False"),
        }
        for name, (is_legal, wanted) in legal.items():
            if not is_legal:
                raise InputError(
                    f"The '{name}' parameter of {type(self).__name__} must be {wanted}. "
                    f"Got {getattr(self, name)!r} instead."
                )

    def _check_refit(self, metrics: list[str]) -> None:
        if not (self.refit is False or callable(self.refit) or self.refit in metrics):
            raise InputError(
                "For multi-metric scoring, the parameter refit must be set to a scorer key or a callable to "
                f"refit, or to False, not {self.refit!r}. The keys are: {', '.join(metrics)}."
            )

    def _route(self, scorers: Scorers, params: Params) -> tuple[Params, Params, dict[str, Params]]:
        """Return the parameters of the estimator, of the splitter and of each scorer."""
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", **params)
            score_params = scorers.routed(self.estimator, routed["scorer"]["score"])
            return dict(routed["estimator"]["fit"]), dict(routed["splitter"]["split"]), score_params
        fit_params = {name: value for name, value in params.items() if name != "groups"}
        score_params = scorers.weighted(self.estimator, params.get("sample_weight"))
        return fit_params, {"groups": params.get("groups")}, score_params

    def _folds(self, X: Any, y: Any, split_params: Params) -> list[Fold]:
        splitter = model_selection.check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        expected = splitter.get_n_splits(X, y, **split_params)
        folds = [Fold(*map(np.asarray, pair)) for pair in splitter.split(X, y, **split_params)]
        if len(folds) != expected:
            raise InputError(
                "cv.split and cv.get_n_splits return inconsistent results. "
                f"Expected {expected} splits, got {len(folds)}. Correct the splitter."
            )
        return folds

    def _choose(self, results: dict[str, Any]) -> None:
        if callable(self.refit):
            self.best_index_ = self.refit(results)
            if not isinstance(self.best_index_, numbers.Integral):
                raise TypeError(
                    "best_index_ returned is not an integer. refit must give a candidate's position."
                )
            if not 0 <= int(self.best_index_) < len(results["params"]):
                raise IndexError("best_index_ index out of range. refit must give a candidate's position.")
        else:
            metric = self.refit if self.multimetric_ else SINGLE
            self.best_index_ = results[f"rank_test_{metric}"].argmin()
            self.best_score_ = results[f"mean_test_{metric}"][self.best_index_]
        self.best_params_ = results["params"][self.best_index_]

    def _refit(self, X: Any, y: Any, fit_params: Params) -> None:
        self.best_estimator_ = configured(self.estimator, self.best_params_)
        started = time.perf_counter()
        self.best_estimator_.fit(*((X,) if y is None else (X, y)), **fit_params)
        self.refit_time_ = time.perf_counter() - started
        if hasattr(self.best_estimator_, "feature_names_in_"):
            self.feature_names_in_ = self.best_estimator_.feature_names_in_


class GridSearchCV(_Search, model_selection.GridSearchCV):
    """`sklearn.model_selection.GridSearchCV`, with shared pipeline steps and `sensitivity_`.

    `cluster`, the only new parameter, takes a Dask scheduler's address or a `Client`.
    """

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: Any = np.nan,
        return_train_score: bool = False,
        cluster: Any = None,
    ) -> None:
        _store_arguments(**locals())

    def _candidates(self) -> list[Params]:
        return list(model_selection.ParameterGrid(self.param_grid))


class RandomizedSearchCV(_Search, model_selection.RandomizedSearchCV):
    """`sklearn.model_selection.RandomizedSearchCV`, with shared pipeline steps and `sensitivity_`.

    `cluster`, the only new parameter, takes a Dask scheduler's address or a `Client`.
    """

    def __init__(
        self,
        estimator: Any,
        param_distributions: Any,
        *,
        n_iter: int = 10,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        random_state: Any = None,
        error_score: Any = np.nan,
        return_train_score: bool = False,
        cluster: Any = None,
    ) -> None:
        _store_arguments(**locals())

    def _candidates(self) -> list[Params]:
        if not isinstance(self.n_iter, numbers.Integral) or self.n_iter < 1:
            raise InputError(
                f"The 'n_iter' parameter must be a whole number, at least 1, not {self.n_iter!r}."
            )
        space = self.param_distributions
        return list(model_selection.ParameterSampler(space, self.n_iter, random_state=self.random_state))


def _check_kernel(estimator: Any, X: Any) -> None:
    if get_tags(estimator).input_tags.pairwise:
        if not hasattr(X, "shape"):
            raise InputError("A precomputed kernel must be an array or a sparse matrix. Convert X to one.")
        if X.shape[0] != X.shape[1]:
            raise InputError(f"X should be a square kernel matrix, but its shape is {X.shape}.")


def _store_arguments(self: _Search, **arguments: Any) -> None:
    self.__dict__.update(arguments)
