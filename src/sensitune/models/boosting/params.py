"""The boosting family's hyperparameters, their defaults and their legal values."""

import math
from numbers import Integral, Real
from typing import Any, NamedTuple

from sensitune.core.errors import InputError


class Param(NamedTuple):
    """A hyperparameter's default, whose type it has, and the range of its values, both ends included."""

    default: float
    low: float = 0
    high: float = math.inf

    def checked(self, name: str, value: Any) -> float:
        kind = type(self.default)
        if kind is bool:
            legal, wanted = value in (True, False), "true or false"
        else:
            legal = isinstance(value, Integral if kind is int else Real) and not isinstance(value, bool)
            legal = legal and math.isfinite(value) and self.low <= value <= self.high
            ends = f"from {self.low} to {self.high}" if self.high < math.inf else f"of {self.low} or more"
            wanted = f"a {'whole number' if kind is int else 'number'} {ends}"
        if not legal:
            raise InputError(f"{name} must be {wanted}, not {value!r}.")
        return kind(value)


# LightGBM reads these under the same names.
TREE_PARAMS = {
    "learning_rate": Param(0.1, 0.001, 1),
    "num_leaves": Param(31, 2, 4096),
    "min_child_samples": Param(20, 1, 1_000_000),
    "colsample_bytree": Param(0.7, 0.01, 1),
    "reg_lambda": Param(1.0),
    "extra_trees": Param(False),
    "reg_alpha": Param(0.0),
    "subsample": Param(1.0, 0.1, 1),
    "max_depth": Param(-1, -1, 4096),
    "max_bin": Param(255, 3, 65_535),
    "n_estimators": Param(3000, 1, 1_000_000),
}
PARAMS = {**TREE_PARAMS, "linear_score": Param(False), "balance": Param(0.0, 0, 1)}
