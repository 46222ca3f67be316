"""Fits an estimator, reusing the pipeline steps that it has in common with the one fitted before it."""

from collections.abc import Callable, Hashable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.pipeline import Pipeline

from sensitune.core.types import Params
from sensitune.models.estimator.fingerprint import fingerprint
from sensitune.models.seeding import seeded

# Bytes of transformed matrices that one chain of fits may keep. What does not fit is computed again.
MEMORY_BUDGET = 1 << 30
_FITTED_ON = object()


def is_passthrough(step: Any) -> bool:
    return step is None or isinstance(step, str)


def final_step(estimator: Any) -> tuple[str, Any]:
    """Return the prefix of the predicting estimator's param names, and that estimator."""
    prefix = ""
    while isinstance(estimator, Pipeline):
        name, estimator = estimator.steps[-1]
        prefix += f"{name}__"
    return prefix, estimator


def flat_steps(estimator: Any) -> list[Any]:
    """Return the steps that do something, with nested pipelines opened."""
    if not isinstance(estimator, Pipeline):
        return [] if is_passthrough(estimator) else [estimator]
    return [step for _, inner in estimator.steps for step in flat_steps(inner)]


def leading_steps(estimator: Any) -> list[Any]:
    return flat_steps(estimator)[:-1]


def inner_estimators(estimator: Any) -> list[Any]:
    """Return the estimators that it holds, at any depth."""
    params = estimator.get_params() if hasattr(estimator, "get_params") else {}
    return [value for value in params.values() if hasattr(value, "fit")]


def step_keys(estimator: Any, params: Params) -> list[str]:
    """Return a digest of the params of each step but the last, or none if steps cannot be shared."""
    # Subclasses may resample, and a pipeline with `memory` has a cache of its own.
    if type(estimator) is not Pipeline or estimator.memory is not None:
        return []
    by_step: dict[str, list[Any]] = {name: [] for name, _ in estimator.steps}
    for name in sorted(params):
        step = name.partition("__")[0]
        if step not in by_step:
            return []
        by_step[step].append((name, params[name]))
    return [fingerprint(by_step[name]) for name, _ in estimator.steps[:-1]]


def chain_position(keys: list[str]) -> tuple[Hashable, float]:
    """Return a chain for each first step, and an order that puts equal later steps side by side."""
    if not keys:
        return object(), 0.0
    return keys[0], sum(int(key[:4], 16) / 65536**depth for depth, key in enumerate(keys[1:4]))


@dataclass
class FittedStep:
    key: str
    transformer: Any
    # Its output for the training rows, and for each set of rows that was predicted.
    outputs: dict[Hashable, Any] = field(default_factory=dict)


def fit_steps(
    estimator: Any,
    keys: list[str],
    inputs: Callable[[], Any],
    y: Any,
    fit_params: Params,
    reusable: Sequence[FittedStep],
    seed: int | None,
) -> list[FittedStep]:
    """Fit `estimator` in place, and return the steps that a later fit on the same rows may reuse."""
    steps: list[FittedStep] = []
    if not keys or not _separable(estimator, fit_params):
        estimator.fit(*((inputs(),) if y is None else (inputs(), y)), **fit_params)
        return steps
    for key, step in zip(keys, reusable, strict=False):
        if key != step.key:
            break
        steps.append(step)
    done, data = _furthest(steps, _FITTED_ON, inputs)
    del steps[done:]
    *transformers, (last_name, last) = estimator.steps
    for key, (name, transformer) in zip(keys[done:], transformers[done:], strict=False):
        steps.append(FittedStep(key, transformer))
        if not is_passthrough(transformer):
            # What later steps draw must not depend on whether this one was reused.
            with seeded(seed):
                data = _fit_transform(transformer, data, y, _addressed_to(name, fit_params))
            data = _keep(steps, steps[-1], _FITTED_ON, data)
    fitted = [(name, step.transformer) for (name, _), step in zip(transformers, steps, strict=False)]
    estimator.steps = [*fitted, (last_name, last)]
    last.fit(data, y, **_addressed_to(last_name, fit_params))
    return steps


def transformed(steps: list[FittedStep], name: Hashable, inputs: Callable[[], Any]) -> Any:
    """Return the inputs after all the steps. Their outputs are kept under `name` for the next fit."""
    done, data = _furthest(steps, name, inputs)
    for step in steps[done:]:
        if not is_passthrough(step.transformer):
            data = _keep(steps, step, name, step.transformer.transform(data))
    return data


def _furthest(steps: list[FittedStep], name: Hashable, inputs: Callable[[], Any]) -> tuple[int, Any]:
    """Return how many steps the kept outputs let us skip, and what comes out of them."""
    for done in range(len(steps), 0, -1):
        if name in steps[done - 1].outputs:
            return done, deepcopy(steps[done - 1].outputs[name])
    return 0, inputs()


def _keep(steps: list[FittedStep], step: FittedStep, name: Hashable, data: Any) -> Any:
    """Keep a step's output if there is room. Only copies go on, since a step may overwrite its input."""
    kept = sum(_size(output) for each in steps for output in each.outputs.values())
    if kept + _size(data) > MEMORY_BUDGET:
        return data
    step.outputs[name] = data
    return deepcopy(data)


def _separable(pipeline: Any, fit_params: Params) -> bool:
    """Return False for whatever only `Pipeline.fit` can route, report or refuse."""
    names, steps = zip(*pipeline.steps, strict=True)
    return (
        not (pipeline.verbose or (fit_params and get_config()["enable_metadata_routing"]))
        and len(set(names)) == len(names)
        and all("__" in name and name.partition("__")[0] in names for name in fit_params)
        and not any(name.rpartition("__")[2] in (pipeline.transform_input or ()) for name in fit_params)
        and all(step is None or step == "passthrough" or hasattr(step, "transform") for step in steps[:-1])
        and hasattr(steps[-1], "fit")
    )


def _addressed_to(step: str, params: Params) -> Params:
    prefix = f"{step}__"
    return {name.removeprefix(prefix): value for name, value in params.items() if name.startswith(prefix)}


def _fit_transform(step: Any, X: Any, y: Any, params: Params) -> Any:
    if hasattr(step, "fit_transform"):
        return step.fit_transform(X, y, **params)
    return step.fit(X, y, **params).transform(X)


def _size(data: Any) -> float:
    """Return its bytes; infinity for what cannot be measured and copied, such as a generator."""
    if isinstance(data, np.ndarray):
        return data.nbytes
    if sparse.issparse(data):
        return data.nnz * (data.dtype.itemsize + 8)
    if hasattr(data, "memory_usage"):
        return float(np.sum(data.memory_usage()))
    if isinstance(data, list):
        return sum(64 + len(item) if isinstance(item, str) else 1024 for item in data)
    return np.inf
