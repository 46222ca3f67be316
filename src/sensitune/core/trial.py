"""A candidate, its trial on the folds, and what is kept of one fit."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from sensitune.core.predictions import Predictions
from sensitune.core.types import Params, Rows

# "stopped": the strategy gave it up before its last fold. "unfinished": the time budget ended first.
type TrialState = Literal["complete", "stopped", "failed", "unfinished"]


@dataclass(frozen=True)
class FitResult:
    """A fit's predictions, which are `Predictions` or `SpanPredictions`."""

    # Of the validation rows or the test set; None where there is neither.
    validation: Any
    # Of `training_rows`, a sample of the rows that the model learned from.
    training: Any
    training_rows: Rows
    converged: bool = True
    warnings: tuple[str, ...] = ()
    # Its name in the fit cache.
    key: str = ""

    def without_scores(self) -> Self:
        return replace(
            self, validation=without_scores(self.validation), training=without_scores(self.training)
        )


@dataclass(frozen=True)
class Candidate:
    """A family and its hyperparameters. Two candidates are the same if their families and keys are."""

    family: str
    key: str
    params: Params = field(compare=False)
    # `params` in JSON's types, for the summary. No two candidates of a search are described alike.
    described: Params = field(compare=False)


@dataclass(frozen=True)
class Trial:
    """A candidate with its fits on the first so many folds."""

    candidate: Candidate
    fits: tuple[FitResult, ...]
    state: TrialState = "complete"
    # Why it is not complete.
    error: str | None = None


def without_scores(predictions: Any) -> Any:
    """Drop the class scores, which only AUC and its like read, and which take most of the room."""
    return Predictions(predictions.values) if isinstance(predictions, Predictions) else predictions
