"""Gets each training row's weight to the estimator's `fit`, through pipelines too."""

import inspect
from typing import Any

from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from sensitune.core.errors import InputError
from sensitune.core.types import Array, Params


def weight_params(estimator: Any, weights: Array | None, balanced: Array | None) -> Params:
    """Every stage that can takes the user's `weights`; only the last takes `balanced` ones."""
    last = weights if balanced is None else balanced
    if last is None:
        return {}
    if isinstance(estimator, Pipeline) and not get_config()["enable_metadata_routing"]:
        *stages, (last_name, last_step) = estimator.steps
        params = _under(last_name, weight_params(last_step, weights, balanced))
        for name, step in stages if weights is not None else ():
            params |= _under(name, dict.fromkeys(_stage_takers(step), weights))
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


def _stage_takers(step: Any) -> list[str]:
    if isinstance(step, Pipeline):
        return [f"{name}__{taker}" for name, inner in step.steps for taker in _stage_takers(inner)]
    return ["sample_weight"] if has_fit_parameter(step, "sample_weight") else []


def _under(stage: str, params: Params) -> Params:
    return {f"{stage}__{name}": value for name, value in params.items()}
