"""Checks and applies a candidate's params, and addresses the rows' weights to the estimator's `fit`."""

import difflib
import inspect
from typing import Any

from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from sensitune.core.errors import InputError
from sensitune.core.types import Array, Params


def configured(estimator: Any, params: Params) -> Any:
    """Return an unfitted copy that shares nothing with `estimator` or `params`."""
    return clone(estimator).set_params(**clone(params, safe=False))


def checked_params(estimator: Any, params: Params, model_name: str) -> Params:
    defaults = estimator.get_params()
    typed: Params = {}
    # A candidate may replace a pipeline's step, and then set the new step's own hyperparameters.
    for name in sorted(params, key=lambda name: name.count("__")):
        if name not in defaults:
            raise InputError(_unknown_name(name, list(defaults), model_name))
        typed[name] = _typed(name, params[name], defaults[name])
        if name == "steps" or hasattr(typed[name], "get_params") or hasattr(defaults[name], "get_params"):
            defaults = configured(estimator, typed).get_params()
    return {name: typed[name] for name in params}


def unset_random_states(estimator: Any) -> list[str]:
    params = estimator.get_params()
    return [name for name in params if _last_part(name) == "random_state" and params[name] is None]


def _last_part(name: str) -> str:
    return name.rpartition("__")[2]


def _unknown_name(name: str, known: list[str], model_name: str) -> str:
    near = [each for each in known if _last_part(each).lower() == _last_part(name).lower()]
    near = near or difflib.get_close_matches(name, known)
    advice = f"Did you mean {' or '.join(near)}?" if near else f"Choose from: {', '.join(sorted(known))}."
    return f'{model_name} has no hyperparameter "{name}". {advice}'


def _typed(name: str, value: Any, default: Any) -> Any:
    """Restore the type that text or TOML lost. An int stays one, since `max_df=5` is not `max_df=5.0`."""
    if isinstance(default, bool):
        return _truth(name, value)
    if isinstance(value, str) and isinstance(default, int | float) and not any(map(str.isalpha, value)):
        raise InputError(f'{name} takes a number, not "{value}". Write several as in {name}=1,10,100.')
    if isinstance(value, str) and value == "none" and default is None:
        return None
    if isinstance(value, list) and isinstance(default, tuple):
        return tuple(value)
    if isinstance(value, dict) and _last_part(name) == "class_weight":
        return {int(label) if str(label).isdecimal() else label: weight for label, weight in value.items()}
    # Up to 1.0 it may be a share, as `min_samples_split=1.0` is of all the rows.
    if isinstance(value, float) and value.is_integer() and value > 1 and isinstance(default, int | None):
        return int(value)
    return value


def _truth(name: str, value: Any) -> Any:
    if type(value) is int and value in (0, 1):
        return bool(value)
    if not isinstance(value, str) or value == "auto":
        return value
    # Any other word would count as true.
    if value.lower() not in ("true", "false"):
        raise InputError(f'{name} is true or false, not "{value}". Write {name}=true or {name}=false.')
    return value.lower() == "true"


def weight_params(estimator: Any, weights: Array | None, balanced: Array | None) -> Params:
    """Return the fit params that give `weights` to every step that takes them, and `balanced` to the last."""
    last = weights if balanced is None else balanced
    if last is None:
        return {}
    if isinstance(estimator, Pipeline) and not get_config()["enable_metadata_routing"]:
        *steps, (last_name, last_step) = estimator.steps
        params = _under(last_name, weight_params(last_step, weights, balanced))
        for name, step in steps if weights is not None else ():
            params |= _under(name, dict.fromkeys(_step_takers(step), weights))
        return params
    if not _takes_weights(estimator):
        raise InputError(
            f"{type(estimator).__name__}.fit takes no sample_weight, so the weights would be ignored. "
            "Leave out sample weights and balance_weights, or choose an estimator that takes them."
        )
    return {"sample_weight": last}


def _takes_weights(estimator: Any) -> bool:
    if has_fit_parameter(estimator, "sample_weight"):
        return True
    if get_config()["enable_metadata_routing"]:
        return bool(estimator.get_metadata_routing().consumes("fit", ["sample_weight"]))
    # scikit-learn's own wrappers pass their keywords on, or raise. Another class might drop them.
    keywords = inspect.getfullargspec(inspect.unwrap(estimator.fit)).varkw
    return keywords is not None and estimator.fit.__module__.startswith("sklearn.")


def _step_takers(step: Any) -> list[str]:
    if isinstance(step, Pipeline):
        return [f"{name}__{taker}" for name, inner in step.steps for taker in _step_takers(inner)]
    return ["sample_weight"] if has_fit_parameter(step, "sample_weight") else []


def _under(step: str, params: Params) -> Params:
    return {f"{step}__{name}": value for name, value in params.items()}
