"""What the statistics are asked about."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from sensitune.core.predictions import Predictions
from sensitune.core.types import Params


@dataclass(frozen=True)
class Scoring:
    """`metric` is a name or `function(y_true, y_pred, sample_weight=...)`, which gets labels as typed."""

    metric: str | Callable[..., float]
    confidence: float = 0.95
    iterations: int = 1000
    batch_ratio: float = 0.1
    seed: int = 0
    # The label that two-class metrics such as `f1` are about. None: the second of the sorted labels.
    positive: Any = None


@dataclass(frozen=True)
class PooledTrial:
    """A candidate and its pooled out-of-fold predictions, or the reason that it has none."""

    params: Params
    predictions: Predictions | None
    train_score: float | None = None
    converged: bool = True
    error: str | None = None


@dataclass(frozen=True)
class Measurement:
    """One model's predictions on the test set. Experiments may share one `Predictions` object."""

    experiment: int
    size: int
    predictions: Predictions
    train_score: float | None = None


@dataclass(frozen=True)
class Curve:
    """Each step and rung holds one measurement per experiment. Largest first: `steps[0]` is the full set."""

    steps: Sequence[Sequence[Measurement]]
    ladder: Sequence[Sequence[Measurement]]


@dataclass(frozen=True)
class Questions:
    """What the user asks of the forecast."""

    add: int | None = None
    target: float | None = None
    label_cost: float | None = None
