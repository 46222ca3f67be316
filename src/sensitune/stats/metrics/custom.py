"""Wraps a user's own function as a metric."""

import inspect
import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.predictions import Predictions, Truth
from sensitune.core.types import Array
from sensitune.stats.metrics.base import Metric, MetricScale
from sensitune.stats.resamples import ResampleCounts, SparseTerms

# The arguments of one call: gold, predicted, weights.
Call = tuple[Array, Array, Array | None]


@dataclass(frozen=True, kw_only=True)
class CustomMetric(Metric):
    """Calls a user's function on the rows of each resample, so it need not know about weights."""

    function: Callable[..., float]
    takes_weights: bool
    needs_weights: bool

    @classmethod
    def of(cls, function: Callable[..., float]) -> Self:
        parameters = inspect.signature(function).parameters
        weight = parameters.get("sample_weight")
        return cls(
            name=getattr(getattr(function, "func", function), "__name__", type(function).__name__),
            function=function,
            takes_weights=bool(weight) or any(each.kind is each.VAR_KEYWORD for each in parameters.values()),
            needs_weights=weight is not None and weight.default is weight.empty,
        )

    def bind(self, truth: Truth, positive: Any) -> Self:
        if truth.weights is not None and not self.takes_weights:
            raise InputError(
                f"The rows have weights, and the metric {self.name} takes none. "
                "Give it a sample_weight parameter, or leave the weights out."
            )
        return replace(self, scale=self._scale(truth)) if len(truth) else self

    def _scale(self, truth: Truth) -> MetricScale:
        """Infer the direction and the range from the scores for all answers right and all wrong."""
        gold, weights = truth.values, self._weights(truth)
        wrong = truth.task.wrong_answers(gold, len(truth.labels))
        calls = (
            (_as_typed(truth, gold), _as_typed(truth, predicted), weights) for predicted in (gold, wrong)
        )
        best, worst = self._call_each(calls)
        sign = 1 if getattr(self.function, "greater_is_better", not best < worst) else -1
        best, worst = round(best, 9), round(worst, 9)
        if truth.task.has_labels and sign > 0 and best == 1 and -1 <= worst <= 0:
            return MetricScale(1.0, math.floor(worst))
        if truth.task.has_labels and sign < 0 and (best, worst) == (0, 1):
            return MetricScale(0.0, 1.0)
        return MetricScale(sign * math.inf, -sign * math.inf)

    def max_size(self, truth: Truth, predictions: Predictions, counts: ResampleCounts) -> float:
        return 4 * super().max_size(truth, predictions, counts)

    def values(self, truth: Truth, predictions: Predictions, counts: ResampleCounts) -> Array:
        calls = self._repeated_rows(truth, predictions, counts)
        if counts.times.shape[1] == 1 and counts.times.all():
            return self._call_each(calls, strict=True)
        if self.takes_weights and truth.task.single_label:
            # Far fewer rows, but only right if the function honours its weights.
            trial = replace(counts, times=np.ascontiguousarray(counts.times[:, :3]))
            ways = (self._repeated_rows, _weighted_pairs)
            slow, quick = (self._call_each(way(truth, predictions, trial)) for way in ways)
            if np.allclose(slow, quick, rtol=1e-12, atol=0) and np.ptp(slow) > 0:
                calls = _weighted_pairs(truth, predictions, counts)
        return self._call_each(calls)

    def _weights(self, truth: Truth) -> Array | None:
        return np.ones(len(truth)) if truth.weights is None and self.needs_weights else truth.weights

    def _repeated_rows(
        self, truth: Truth, predictions: Predictions, counts: ResampleCounts
    ) -> Iterator[Call]:
        gold, predicted = _as_typed(truth, truth.values), _as_typed(truth, predictions.values)
        documents, weights = np.arange(len(truth)), self._weights(truth)
        for times in counts.times.T:
            rows = np.repeat(documents, times[counts.units])
            yield gold[rows], predicted[rows], None if weights is None else weights[rows]

    def _call_each(self, calls: Iterator[Call], *, strict: bool = False) -> Array:
        """Call the function on each resample, with NaN where it fails. If `strict`, a failure raises."""
        values = []
        with warnings.catch_warnings(action="ignore"):
            for gold, predicted, weights in calls:
                options = {} if weights is None else {"sample_weight": weights}
                try:
                    values.append(float(self.function(gold, predicted, **options)))
                except Exception as error:
                    if strict:
                        raise InputError(
                            f"The metric {self.name} failed: {type(error).__name__}: {error}. "
                            "It must take (y_true, y_pred) and return one number."
                        ) from error
                    values.append(math.nan)
        return np.array(values)


def _weighted_pairs(truth: Truth, predictions: Predictions, counts: ResampleCounts) -> Iterator[Call]:
    """Yield each resample as its distinct (gold, predicted) pairs, weighted by their rows."""
    labels = len(truth.labels)
    pairs, columns = np.unique(
        truth.values.astype(np.intp) * labels + predictions.values, return_inverse=True
    )
    gold, predicted = (_as_typed(truth, codes) for codes in np.divmod(pairs, labels))
    for weights in counts.total(SparseTerms.counting(np.arange(len(truth)), columns, len(pairs))).T:
        drawn = weights > 0
        yield gold[drawn], predicted[drawn], weights[drawn]


def _as_typed(truth: Truth, values: Array) -> Array:
    return truth.task.as_typed(values, truth.labels)
