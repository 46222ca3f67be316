"""Describes what a linear model must predict, and how much each row counts towards each output."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.types import Array
from sensitune.linear.solvers import LARGEST_MAGNITUDE


@dataclass(frozen=True)
class Classes:
    """Holds each row's class, from 0 to `count - 1`. Each has an output, but two classes share class 1's."""

    codes: Array
    count: int


@dataclass(frozen=True)
class Labels:
    """Holds multi-label targets, as booleans of shape (rows, labels)."""

    matrix: Array


@dataclass(frozen=True)
class Values:
    """Holds regression targets."""

    values: Array


Targets = Classes | Labels | Values


class OutputTargets:
    """Splits targets into independent outputs: row i's target for output k is `sizes[i] * signs[i, k]`.

    Its cost there is `row_weights[i]` times `positive_weights[k]` or `negative_weights[k]`, by that sign.
    """

    def __init__(self, targets: Targets, rows: int, sample_weight: Array | None, class_weight: Array | None):
        self.row_weights = checked_weights("sample_weight", sample_weight, rows, "row")
        if not self.row_weights.any():
            raise InputError("There are no rows, or every sample weight is zero. Give some rows a weight.")
        self.sizes = np.ones(rows)
        if isinstance(targets, Values):
            self.sizes = _bounded("The targets", targets.values, -LARGEST_MAGNITUDE)
            positive = np.ones((len(self.sizes), 1), bool)
        elif isinstance(targets, Labels):
            positive = np.asarray(targets.matrix, bool)
        else:
            positive = np.zeros((len(targets.codes), targets.count), bool)
            positive[np.arange(len(positive)), targets.codes] = True
        if len(positive) != rows:
            raise InputError(
                f"There are {rows} rows of features and {len(positive)} targets. Give one a row."
            )
        self.positive_weights = checked_weights("class_weight", class_weight, positive.shape[1], "class")
        self.negative_weights = np.ones_like(self.positive_weights)
        if isinstance(targets, Classes) and targets.count == 2:
            positive = positive[:, 1:]
            self.negative_weights, self.positive_weights = np.split(self.positive_weights, 2)
        self.count = positive.shape[1]
        self.signs = positive.view(np.int8) * np.int8(2) - np.int8(1)

    @cached_property
    def _signs_by_output(self) -> Array:
        return np.ascontiguousarray(self.signs.T)

    def targets_and_costs(self, output: int, cost: float) -> tuple[Array, Array]:
        signs = self._signs_by_output[output]
        positive, negative = cost * self.positive_weights[output], cost * self.negative_weights[output]
        by_sign = positive if positive == negative else np.where(signs > 0, positive, negative)
        return self.sizes * signs, self.row_weights * by_sign


def checked_weights(name: str, weights: Array | None, count: int, unit: str) -> Array:
    if weights is None:
        return np.ones(count)
    weights = np.asarray(weights)
    if weights.shape != (count,):
        raise InputError(f"{name} has the shape {weights.shape}. Give {count} weights, one for each {unit}.")
    return _bounded(name, weights, 0)


def _bounded(name: str, values: Array, lowest: float) -> Array:
    values = np.array(values, float)
    wrong = np.flatnonzero(~((values >= lowest) & (values <= LARGEST_MAGNITUDE)))
    if len(wrong):
        raise InputError(
            f"{name} must be from {lowest:g} to {LARGEST_MAGNITUDE:g}, but item {wrong[0]} "
            f"(counting from 0) is {values[wrong[0]]:g}. Correct or rescale it."
        )
    return values
