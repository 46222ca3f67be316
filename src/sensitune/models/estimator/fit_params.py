"""Builds the keyword arguments of an estimator's `fit`: the user's own, weights, groups and an eval set."""

import inspect
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.pipeline import Pipeline

# `_safe_indexing` is public and documented, despite its underscore.
from sklearn.utils import _safe_indexing, indexable
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from sensitune.core.errors import InputError
from sensitune.core.types import Array, Params, Rows
from sensitune.data.arrays import row_count
from sensitune.models.estimator.pipelines import final_step, leading_steps

# XGBoost's and CatBoost's name comes first. LightGBM takes all of them.
_PATIENCE_PARAMS = ("early_stopping_rounds", "early_stopping_round", "early_stopping", "n_iter_no_change")
EVAL_INPUTS = ("eval_X", "eval_set", "X_val")
_EVAL_WEIGHTS = ("eval_sample_weight", "sample_weight_eval_set")


@dataclass(frozen=True)
class RowValues:
    """Marks a fit param that has one entry for each row, and so follows the rows into each fold."""

    values: Any


def mark_row_values(params: Params, rows: int | None) -> Params:
    """Wrap each param that is as long as the data in `RowValues`, which is scikit-learn's rule."""
    return {
        name: RowValues(indexable(value)[0]) if rows and row_count(value) == rows else value
        for name, value in params.items()
    }


def for_rows(params: Params, rows: Rows) -> Params:
    return {
        name: take_rows(value.values, rows) if isinstance(value, RowValues) else value
        for name, value in params.items()
    }


def take_rows(values: Any, rows: Rows) -> Any:
    if type(values) is np.ndarray and values.flags.c_contiguous and rows.dtype.kind == "i":
        # The general way costs a twelfth of a quick fit.
        return values.take(rows, axis=0)
    return None if values is None else _safe_indexing(values, rows)


def weight_params(estimator: Any, weights: Array | None, balanced: Array | None) -> Params:
    """Return the fit params that give `weights` to every step that takes them, and `balanced` to the last."""
    last, routed = weights if balanced is None else balanced, get_config()["enable_metadata_routing"]
    if last is None:
        return {}
    if sampler := next((step for step in leading_steps(estimator) if hasattr(step, "fit_resample")), None):
        raise InputError(
            f"{type(sampler).__name__} resamples the rows, so the steps after it cannot be given each row's "
            "weight. Leave out sample weights and balance_weights, or take that step out of the pipeline."
        )
    if isinstance(estimator, Pipeline) and not routed:
        *steps, (last_name, last_step) = estimator.steps
        params = _under(last_name, weight_params(last_step, weights, balanced))
        for name, step in steps if weights is not None else ():
            params |= _under(name, dict.fromkeys(_weight_names(step), weights))
        return params
    if not _takes_weights(estimator):
        raise InputError(
            f"{type(estimator).__name__}.fit takes no sample_weight, so the weights would be ignored. "
            "Leave out sample weights and balance_weights, or choose an estimator that takes them."
        )
    return {"sample_weight": last}


def group_params(estimator: Any, groups: Array) -> Params:
    """Return the fit params that give the groups to an inner search whose splitter asks for them."""
    if get_config()["enable_metadata_routing"]:
        return dict.fromkeys(get_routing_for_object(estimator).consumes("fit", ["groups"]), groups)
    prefix, last = final_step(estimator)
    asked = get_routing_for_object(getattr(last, "cv", None)).consumes("split", ["groups"])
    return {prefix + name: groups for name in asked}


def wants_eval_set(estimator: Any, fit_params: Params) -> bool:
    """Return whether the estimator is set to stop early, and has been given no rows to stop on."""
    last, given = final_step(estimator)[1], {name.rpartition("__")[2]: v for name, v in fit_params.items()}
    if not has_fit_parameter(last, "eval_set") or not given.keys().isdisjoint(EVAL_INPUTS):
        return False
    params = last.get_params() | given
    callbacks = (type(callback).__name__ for callback in params.get("callbacks") or ())
    return any(map(params.get, _PATIENCE_PARAMS)) or any("EarlyStopping" in name for name in callbacks)


def set_patience(estimator: Any, rounds: int | None) -> None:
    """Make the estimator stop after so many rounds without gain, or with None not stop early."""
    last = final_step(estimator)[1]
    if has_fit_parameter(last, "X_val"):
        last.set_params(early_stopping=rounds is not None, n_iter_no_change=rounds or 1)
    elif has_fit_parameter(last, "eval_set"):
        names = [name for name, value in last.get_params().items() if name in _PATIENCE_PARAMS and value]
        last.set_params(**dict.fromkeys(names or _PATIENCE_PARAMS[:1], rounds))
    else:
        raise InputError(
            f"{type(last).__name__} cannot stop early, since its fit takes no rows to stop on. "
            "Leave out --early-stopping, or use LightGBM, XGBoost or histogram boosting."
        )


@contextmanager
def stopping_on(estimator: Any, inputs: Callable[[], Any], y: Array, weights: Array | None) -> Iterator[None]:
    """While the estimator is fitted, give its last step these rows as the earlier steps transform them."""
    last = final_step(estimator)[1]
    own_fit = last.fit
    takes = inspect.signature(own_fit).parameters

    def fit(*arguments: Any, **params: Any) -> Any:
        X = inputs()
        for step in leading_steps(estimator):
            # A sampler changes only the rows that are learned from.
            X = X if hasattr(step, "fit_resample") else step.transform(X)
        if "X_val" in takes:
            return own_fit(*arguments, **params, X_val=X, y_val=y, sample_weight_val=weights)
        # LightGBM 4.7 asks for `eval_X` and `eval_y` instead, but does not encode the labels in `eval_y`.
        warnings.filterwarnings("ignore", ".*'eval_set' is deprecated", FutureWarning)
        ours: Params = {"eval_set": [(X, y)]}
        ours |= {name: [weights] for name in _EVAL_WEIGHTS if name in takes and weights is not None}
        ours |= {"verbose": False} if "verbose" in takes else {}
        return own_fit(*arguments, **ours | params)

    # A pipeline of any kind fits its last step in place, after the others, so this is where they are ready.
    last.fit = fit
    try:
        with warnings.catch_warnings():
            yield
    finally:
        del last.fit


def _takes_weights(estimator: Any) -> bool:
    if has_fit_parameter(estimator, "sample_weight"):
        return True
    if get_config()["enable_metadata_routing"]:
        return bool(estimator.get_metadata_routing().consumes("fit", ["sample_weight"]))
    # scikit-learn's own wrappers pass their keywords on, or raise. Another class might drop them.
    keywords = inspect.getfullargspec(inspect.unwrap(estimator.fit)).varkw
    return keywords is not None and estimator.fit.__module__.startswith("sklearn.")


def _weight_names(step: Any) -> list[str]:
    if isinstance(step, Pipeline):
        return [f"{name}__{taker}" for name, inner in step.steps for taker in _weight_names(inner)]
    return ["sample_weight"] if has_fit_parameter(step, "sample_weight") else []


def _under(step: str, params: Params) -> Params:
    return {f"{step}__{name}": value for name, value in params.items()}
