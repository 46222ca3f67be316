"""Defines the inputs of the statistics."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

from sensitune.core.predictions import Predictions
from sensitune.core.summary import SearchEnding
from sensitune.core.trial import TrialState
from sensitune.core.types import Params

# Whether a model grows with its data, as a vocabulary or a forest does, or has a few weights and levels off.
type Capacity = Literal["growing", "fixed", "unknown"]


@dataclass(frozen=True)
class Scoring:
    """Holds the metric and the bootstrap's options.

    `metric` is a name or `function(y_true, y_pred, sample_weight=...)`, which gets labels as typed.
    """

    metric: str | Callable[..., float]
    confidence: float = 0.95
    iterations: int = 1000
    batch_ratio: float = 0.1
    seed: int = 0
    # The label that two-class metrics such as `f1` are about. None: the second of the sorted labels.
    positive: Any = None


@dataclass(frozen=True)
class PooledTrial:
    """Holds a candidate's pooled out-of-fold predictions, or the reason that it has none."""

    params: Params
    predictions: Predictions | None
    train_score: float | None = None
    converged: bool = True
    error: str | None = None
    state: TrialState = "complete"
    folds: int = 0
    # A stopped candidate's predictions, which are those of the first so many rows.
    partial: Predictions | None = None


class SearchHistory(TypedDict):
    """Records what an adaptive search's trials do not show."""

    ended: SearchEnding
    # For each trial, the fits that the search had spent after its last fold.
    spent: list[int]
    # For each param that has a range, numbers that are evenly spread over it.
    levels: dict[str, list[Any]]


@dataclass(frozen=True)
class Measurement:
    """Holds one model's test predictions. Experiments may share one `Predictions` object."""

    experiment: int
    size: int
    predictions: Predictions
    train_score: float | None = None
    # Which of `Curve.parts` it predicted.
    part: int = 0


@dataclass(frozen=True)
class Curve:
    """Holds a measurement per experiment at each size, largest first: `steps[0]` is the full set."""

    steps: Sequence[Sequence[Measurement]]
    ladder: Sequence[Sequence[Measurement]]
    # Where experiments held out different rows: the lengths of the gold answers' consecutive parts.
    parts: Sequence[int] = ()
    # The labels that the user owns, where that is more than the full set because some were held out.
    owned: int | None = None
    # How much the score is flattered because the params were picked on some of the scored rows.
    optimism: float = 0.0
    capacity: Capacity = "growing"
    # How many of the full set's rows a model chose for labelling.
    chosen: int = 0


@dataclass(frozen=True)
class Questions:
    """Holds what the user asks about more labels, each under its option's name."""

    add: int | None = None
    target: float | None = None
    label_cost: float | None = None
    worthwhile: float | None = None
    budget: float | None = None
    currency: str | None = None

    @property
    def affordable(self) -> int | None:
        """The labels that the budget buys. Without their price, it counts labels."""
        # 0.3 / 0.1 is just under 3.
        return None if self.budget is None else int(round(self.budget / (self.label_cost or 1), 6))
