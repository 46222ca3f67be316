"""An extractor's hyperparameters. Under `fields`, single fields may override those that all share."""

from collections.abc import Callable, Collection

from sensitune.core.errors import InputError
from sensitune.core.types import Params

# Of the built-in extractor. Mining stops short of the optimum, so a tighter tolerance would buy nothing.
DEFAULTS: Params = {
    "cost": 1.0,
    "solver": "L2R_L2LOSS_SVC",
    "bias": 1.0,
    "tolerance": 0.01,
    "threshold": -0.4,
}


def shared_params(params: Params) -> Params:
    return {name: value for name, value in params.items() if name != "fields"}


def field_params(params: Params, label: str) -> Params:
    """Return the params that one field is trained with."""
    return {**shared_params(params), **params.get("fields", {}).get(label, {})}


def check_by_field(params: Params, check: Callable[[Params], Params], labels: Collection[str]) -> Params:
    """Apply `check` to the shared params and to each field's own. `labels` are the known fields."""
    typed = check(shared_params(params))
    if "fields" not in params:
        return typed
    fields = params["fields"]
    if not isinstance(fields, dict) or not all(isinstance(own, dict) for own in fields.values()):
        raise InputError(
            f'fields must give settings by field, such as {{"total": {{"cost": 4}}}}, not {fields!r}.'
        )
    for label in fields:
        if label not in labels:
            raise InputError(
                f'fields names "{label}", which the training data lacks. Its fields are: '
                f"{', '.join(sorted(labels))}."
            )
    return {**typed, "fields": {label: check(own) for label, own in fields.items()}}
