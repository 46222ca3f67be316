"""Lists the values that each param took in a search."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from sensitune.core.params import param_key
from sensitune.core.types import Array, Params

ABSENT = -1


@dataclass(frozen=True)
class ParamLevels:
    """Holds a param's distinct values, numbers first and rising.

    `codes` has each candidate's position among them, or `ABSENT`.
    """

    name: str
    values: list[Any]
    codes: Array

    @property
    def numbers(self) -> list[Any]:
        return [value for value in self.values if is_number(value)]


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def varied_params(candidates: Sequence[Params]) -> list[ParamLevels]:
    """Return the params that took more than one value, in the order given."""
    varied = []
    for name in dict.fromkeys(name for params in candidates for name in params):
        distinct = {param_key(params[name]): params[name] for params in candidates if name in params}
        values = sorted(distinct.values(), key=lambda value: (0, value) if is_number(value) else (1, 0))
        positions = {param_key(value): position for position, value in enumerate(values)}
        codes = [positions[param_key(params[name])] if name in params else ABSENT for params in candidates]
        if len(values) > 1:
            varied.append(ParamLevels(name, values, np.array(codes)))
    return varied
