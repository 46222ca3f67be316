"""Checks and applies a candidate's params."""

import difflib
import inspect
import sys
from contextlib import suppress
from typing import Any

from sklearn.base import clone

from sensitune.core.errors import InputError
from sensitune.core.types import Params


def configured(estimator: Any, params: Params) -> Any:
    """Return an unfitted copy that shares nothing with `estimator` or `params`."""
    return clone(estimator).set_params(**clone(params, safe=False))


def checked_params(estimator: Any, params: Params, model_name: str) -> Params:
    defaults = estimator.get_params()
    typed: Params = {}
    # A candidate may replace a pipeline's step, and then set the new step's own hyperparameters.
    for name in sorted(params, key=lambda name: name.count("__")):
        if name not in defaults and not _takes_keyword(estimator, defaults, name, unlisted=True):
            raise InputError(_unknown_name(name, list(defaults), model_name))
        typed[name] = _typed(name, params[name], defaults.get(name))
        if name == "steps" or hasattr(typed[name], "get_params") or hasattr(defaults.get(name), "get_params"):
            defaults = configured(estimator, typed).get_params()
    return {name: typed[name] for name in params}


def has_param(estimator: Any, name: str) -> bool:
    params = estimator.get_params()
    return name in params or _takes_keyword(estimator, params, name, unlisted=False)


def _takes_keyword(estimator: Any, params: Params, name: str, *, unlisted: bool) -> bool:
    """Return whether `name` is a param that `get_params` lacks, because it goes to `__init__`'s **kwargs.

    With `unlisted`, a class that has no list of those is trusted with any name but a likely misspelling.
    """
    path, _, keyword = name.rpartition("__")
    owner: Any = params.get(path) if path else estimator
    if not hasattr(owner, "get_params") or not inspect.getfullargspec(type(owner)).varkw:
        return False
    if type(owner).__module__.startswith("lightgbm"):
        # It ignores a wrong name, and has no public list of the right ones.
        with suppress(AttributeError):
            aliases = sys.modules["lightgbm.basic"]._ConfigAliases._get_all_param_aliases()
            return any(keyword in names for names in aliases.values())
    return unlisted and not difflib.get_close_matches(keyword, owner.get_params(), cutoff=0.85)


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
