"""Lists the values that each param took in a search."""

import math
from collections.abc import Mapping, Sequence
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
    # True if the numbers are evenly spread over the param's range, and each candidate counts as the nearest.
    spans_range: bool = False

    @property
    def numbers(self) -> list[Any]:
        return [value for value in self.values if is_number(value)]


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def varied_params(
    candidates: Sequence[Params], ranges: Mapping[str, list[Any]] | None = None
) -> list[ParamLevels]:
    """Return the params that took more than one value, in the order given.

    An adaptive search crowds around good values. Its `ranges` have evenly spread numbers to use instead.
    """
    varied = []
    for name in dict.fromkeys(name for params in candidates for name in params):
        distinct = {param_key(params[name]): params[name] for params in candidates if name in params}
        values = sorted(distinct.values(), key=lambda value: (0, value) if is_number(value) else (1, 0))
        positions = {param_key(value): position for position, value in enumerate(values)}
        codes = [positions[param_key(params[name])] if name in params else ABSENT for params in candidates]
        if len(values) > 1:
            param = ParamLevels(name, values, np.array(codes))
            varied.append(_on_range(param, ranges[name]) if ranges and name in ranges else param)
    return varied


def _on_range(param: ParamLevels, numbers: list[Any]) -> ParamLevels:
    others = param.values[len(param.numbers) :]
    nearest = np.interp(param.numbers, numbers, np.arange(len(numbers))).round()
    # The last entry is for the code of an absent param.
    codes = np.concatenate([nearest, len(numbers) + np.arange(len(others)), [ABSENT]]).astype(int)
    return ParamLevels(param.name, [*numbers, *others], codes[param.codes], True)
