"""Stores users' models as pickles that carry their own code, and opens those of earlier releases."""

import io
import pickle
from types import SimpleNamespace
from typing import Any

import cloudpickle
import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.own_code import pickled_by_value
from sensitune.core.types import State

# Where format 1's pickles expect what has since moved, below `sensitune.models`.
_MOVED = {
    "estimator.learner:EstimatorPredictor": "estimator.pickled:Record",
    "estimator.answers:Answers": "estimator.pickled:Record",
    "extraction.custom_learner:CustomPredictor": "extraction.custom:CustomPredictor",
    "extraction.habits:Habits": "extraction.field_profile:FieldProfile",
    "extraction.forms:Normaliser": "extraction.field_profile:Normaliser",
    "extraction.forms:TextForm": "extraction.field_profile:TextForm",
}


class Record(SimpleNamespace):
    """Holds a stored model's parts by name, so that its pickle need not name our other classes."""


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        moved = _MOVED.get(f"{module}:{name}".removeprefix("sensitune.models."))
        return super().find_class(*(f"sensitune.models.{moved}".split(":") if moved else (module, name)))


def pickled_state(value: Any) -> State:
    try:
        with pickled_by_value():
            data = cloudpickle.dumps(value)
    except TypeError, pickle.PicklingError:
        # Code that holds what cannot be pickled, such as a lock, is stored by its name.
        data = cloudpickle.dumps(value)
    return {"pickle": np.frombuffer(data, dtype=np.uint8)}


def unpickled(state: State) -> Any:
    """Open a stored model. This runs its code, so call it only for a run that the user trusts."""
    try:
        return _Unpickler(io.BytesIO(state["pickle"].tobytes())).load()
    except Exception as error:
        raise InputError(
            f"The stored model cannot be opened here ({type(error).__name__}: {error}). "
            "Run from the folder that has its code, with the versions that summary.json lists."
        ) from error
