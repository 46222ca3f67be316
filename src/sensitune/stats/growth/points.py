"""Scores the measured points of a learning curve."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sensitune.core.types import Array
from sensitune.stats.bootstrap import Bootstrap, ResampledScore
from sensitune.stats.inputs import Measurement

# Training sets with more than this share of the data count as full.
NEARLY_FULL = 0.85


@dataclass(frozen=True)
class CurvePoint:
    """Holds the experiments at one training size, which is `share` of the full set."""

    measurements: Sequence[Measurement]
    draws: Sequence[ResampledScore]
    batches: Array
    share: float

    @property
    def size(self) -> int:
        return _size(self.measurements)

    @cached_property
    def scored(self) -> dict[int, ResampledScore]:
        """Return the scores by experiment, for those that have one."""
        pairs = zip(self.measurements, self.draws, strict=True)
        return {measured.experiment: draws for measured, draws in pairs if not math.isnan(draws.value)}

    @cached_property
    def mean(self) -> ResampledScore:
        return ResampledScore.mean(list(self.scored.values()) or self.draws)

    @cached_property
    def variance(self) -> float:
        """Return the score's variance between experiments, or 0 with fewer than two."""
        values = [draws.value for draws in self.scored.values()]
        return float(np.var(values, ddof=1)) if len(values) > 1 else 0.0

    @property
    def mean_variance(self) -> float:
        return self.variance / max(len(self.scored), 1)


def measure(bootstrap: Bootstrap, sizes: Sequence[Sequence[Measurement]]) -> list[CurvePoint]:
    """Score the models of every size on the same resamples. The first size is the full set."""
    models = [measured.predictions for size in sizes for measured in size]
    draws, batches = bootstrap.draws(models), bootstrap.batches(models)
    ends = np.cumsum([len(size) for size in sizes])
    return [
        CurvePoint(
            size, draws[end - len(size) : end], batches[end - len(size) : end], _size(size) / _size(sizes[0])
        )
        for size, end in zip(sizes, ends, strict=True)
    ]


def nearest(points: Sequence[CurvePoint], share: float) -> CurvePoint:
    """Return the point nearest to this share of the data, other than the full set."""
    return min((point for point in points if point.share < 1), key=lambda p: abs(math.log(p.share / share)))


def _size(measurements: Sequence[Measurement]) -> int:
    return round(sum(measured.size for measured in measurements) / len(measurements))
