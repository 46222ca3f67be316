"""How a task type lays out its targets and predictions in arrays.

This is all that the statistics and the models know of a task. `sensitune.tasks` implements it.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from sensitune.core.types import Array, Rows, TaskType

# A file's labels are text. Code written for that file expects numbers, as pandas gives, if all match this.
WHOLE_NUMBER = re.compile("0|-?[1-9][0-9]{0,17}")


class TaskCoding(ABC):
    """Works on coded targets and predictions, whose shapes `Predictions` describes."""

    name: ClassVar[TaskType]
    # The default metric comes first.
    usual_metrics: ClassVar[tuple[str, ...]]
    # False where the targets are numbers.
    has_labels: ClassVar[bool] = True
    # True where each row has exactly one of the labels.
    single_label: ClassVar[bool] = False
    # True where each row has any subset of the labels, decided one by one.
    label_sets: ClassVar[bool] = False
    # True where the labels are fields, whose values are spans of a text.
    has_spans: ClassVar[bool] = False

    def __repr__(self) -> str:
        return self.name

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self)

    def __hash__(self) -> int:
        return hash(self.name)

    def has_label(self, targets: Array, label: int) -> Array:
        """Return, for each row, whether it has this label."""
        return targets[:, label] > 0

    def label_entries(self, targets: Array) -> tuple[Rows, Array, Array]:
        """Return the row, the label and the count of every use of a label."""
        rows, labels = np.divmod(np.flatnonzero(targets), targets.shape[1])
        return rows, labels, targets[rows, labels]

    def label_counts(self, targets: Array, label_count: int) -> Array:
        """Return the number of rows that have each label."""
        return np.bincount(self.label_entries(targets)[1], minlength=label_count)

    def mistakes(self, targets: Array, predicted: Array) -> tuple[Rows, Array, Array]:
        """Return the row and the label of every mistake, and whether it is a false negative."""
        raise NotImplementedError(f"{self.name} does not predict labels.")

    def confusions(self, targets: Array, predicted: Array) -> tuple[Rows, Array, Array]:
        """Return the row, the true label and the predicted label wherever one was taken for another."""
        none = np.zeros(0, np.intp)
        return none, none, none

    def wrong_answers(self, targets: Array, label_count: int) -> Array:
        """Return predictions that are as wrong as can be, which show the direction of a user's metric."""
        raise NotImplementedError(f"{self.name} takes no metric function.")

    def as_typed(self, values: Array, labels: Sequence[Any]) -> Array:
        """Return coded targets or predictions in the form that scikit-learn's functions take."""
        return values

    def decide(self, scores: Array, threshold: float = 0.0) -> Array:
        """Return the predictions that a model's raw scores, a column for each output, stand for."""
        raise NotImplementedError(f"{self.name} is not decided row by row.")

    def class_weights(self, targets: Array, label_count: int, weights: Array | None) -> Array | None:
        """Return the weight of each label's rows that balances a training set, if it can be balanced."""
        return None

    @abstractmethod
    def strata(self, targets: Array) -> Array:
        """Return a number for each row. Splits keep the share of each number."""
