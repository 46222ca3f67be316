"""Scores any models' predictions on the same resamples of the test set."""

import copy
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from sensitune.core.predictions import Predictions, Truth
from sensitune.core.types import Array
from sensitune.stats.inputs import Scoring
from sensitune.stats.metrics import bound_metric
from sensitune.stats.metrics.base import Metric, divide
from sensitune.stats.resamples import ResampleCounts, Resamples


@dataclass(frozen=True)
class ResampledScore:
    """Holds one model's plain score, NaN if it has none, and what its interval is made from."""

    value: float
    # The score in each resample; the plain score where that is undefined.
    samples: Array
    # The bias-corrected estimate of the population's score.
    centre: float
    # For a share: the upper limit on its effective sample size.
    max_size: float
    # For a loss: each resample's standard error over that of the test set itself.
    relative_errors: Array

    @property
    def recentred(self) -> Array:
        """Return the plain score, followed by the samples shifted so that they average it."""
        return np.append(self.value, self.samples - (self.samples - self.value).mean())

    def widened(self, inflation: float) -> Self:
        """Return the same score with its variance multiplied, for noise that resampling cannot see."""
        mean = self.samples.mean()
        samples = mean + (self.samples - mean) * math.sqrt(inflation)
        return replace(self, samples=samples, max_size=self.max_size / inflation)

    @classmethod
    def mean(cls, parts: Sequence[Self]) -> Self:
        """Average the scores about the first one, so that equal models keep theirs to the last digit."""
        columns: Any = ([getattr(part, field.name) for part in parts] for field in fields(cls))
        return cls(*(column[0] + sum(item - column[0] for item in column) / len(parts) for column in columns))


def plain_value(metric: Metric, truth: Truth, predictions: Predictions, counts: ResampleCounts) -> float:
    """Return the metric without resampling, or NaN if the predictions cannot be scored."""
    if not len(truth) or not metric.can_score(predictions):
        return np.nan
    with np.errstate(all="ignore"):
        value = float(metric.values(truth, predictions, counts)[0])
    return value if np.isfinite(value) else metric.undefined


class Bootstrap:
    """Holds a test set with its resamples and its metric."""

    def __init__(self, truth: Truth, scoring: Scoring) -> None:
        self.truth = truth
        self.scoring = scoring
        self.metric = bound_metric(truth, scoring)
        self.scale = self.metric.scale
        self.resamples = Resamples(truth, scoring.iterations, scoring.seed)

    def head(self, rows: int) -> Bootstrap:
        """Return the same resamples of the first so many documents alone."""
        part, plain = copy.copy(self), self.resamples.plain
        vars(part).pop("evenly_weighted", None)
        part.truth, part.resamples = self.truth.take(np.arange(rows)), copy.copy(self.resamples)
        part.resamples.plain = replace(plain, units=plain.units[:rows], weights=plain.weights[:rows])
        return part

    def draws(self, models: Sequence[Predictions]) -> list[ResampledScore]:
        """Score each model on the test set and on every resample."""
        samples = self._each(self.metric.values, models, self.resamples.blocks())
        errors = np.ones_like(samples)
        if self.scale.is_loss:
            errors = self._each(self.metric.errors, models, self.resamples.blocks())
            errors = divide(errors, self._each(self.metric.errors, models, [self.resamples.plain]))
        return [self._draws(*parts) for parts in zip(models, samples, errors, strict=True)]

    def batches(self, models: Sequence[Predictions]) -> Array:
        """Return each model's score on each batch, NaN where it is undefined."""
        return self._each(self.metric.values, models, self.resamples.blocks(self.scoring.batch_ratio))

    def left_out(self, models: Sequence[Predictions]) -> Array:
        """Return each model's out-of-bag score for each resample, NaN where it is undefined."""
        return self._each(self.metric.values, models, map(ResampleCounts.left_out, self.resamples.blocks()))

    @cached_property
    def evenly_weighted(self) -> ResampleCounts:
        """Return the plain counts, with weights that average 1."""
        plain = self.resamples.plain
        if self.truth.weights is None:
            return plain
        return replace(plain, weights=divide(plain.weights * len(plain.weights), plain.weights.sum(), 0.0))

    def _draws(self, model: Predictions, samples: Array, relative_errors: Array) -> ResampledScore:
        value = plain_value(self.metric, self.truth, model, self.resamples.plain)
        samples = np.where(np.isnan(samples), value, samples)
        if np.isnan(value):
            return ResampledScore(value, samples * np.nan, value, 0.0, relative_errors)
        centre = self.metric.centre(self.truth, model, self.evenly_weighted)
        max_size = self.metric.max_size(self.truth, model, self.evenly_weighted)
        return ResampledScore(
            value,
            samples,
            2 * value - samples.mean() if centre is None else centre,
            max_size,
            relative_errors,
        )

    def _each(
        self, measure: Callable[..., Any], models: Sequence[Predictions], blocks: Iterable[ResampleCounts]
    ) -> Array:
        """Measure each model on each resample. A model that is listed twice is measured once."""
        keys = list(map(id, models))
        distinct = dict(zip(keys, models, strict=True))
        results: dict[int, list[Array]] = {key: [] for key in distinct}
        with np.errstate(all="ignore"):
            for counts in blocks:
                for key, model in distinct.items():
                    scorable = len(self.truth) and self.metric.can_score(model)
                    missing = np.full(counts.times.shape[1], np.nan)
                    results[key].append(measure(self.truth, model, counts) if scorable else missing)
        table = np.array([np.concatenate(results[key]) for key in keys])
        return np.where(np.isfinite(table), table, np.nan)
