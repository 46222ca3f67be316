"""Scores the measured points of a learning curve."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sensitune.core.predictions import Predictions, Truth
from sensitune.core.summary import Estimate
from sensitune.core.types import Array
from sensitune.stats.bootstrap import Bootstrap, ResampledScore
from sensitune.stats.inputs import Curve, Measurement, Scoring
from sensitune.stats.intervals import critical_value, difference_error, enclosing, resolution, score_estimate
from sensitune.stats.metrics.base import divide
from sensitune.stats.significance import beats_chance, chance_score, error_over_chance

# Training sets with more than this share of the data count as full.
NEARLY_FULL = 0.85
# The variance that resamples miss, as a share, where experiments score each other's training rows.
SHARED_ROWS_VARIANCE = 0.4
# With so few, a row is right because a similar one was learned, and the reverse, which doubles the variance.
FEW_ROWS_A_LABEL = 25
# The rows a label that a small stratified subset is worth beyond its size.
STRATIFIED_ROWS = 0.25
# The exponent of a power law through a few sizes, or one label's scores, which cannot show their own.
EXPONENT = 0.3
# In the last doubling's line: the weight of the quarter size, and its own error as a share of the gain.
QUARTER_WEIGHT, LINE_ERROR = 0.08, 0.06


@dataclass(frozen=True)
class CurvePoint:
    """Holds the experiments at one training size, which is `share` of the full set."""

    measurements: Sequence[Measurement]
    # Predictions of all the scored rows, by one experiment or by several joined, and their scores.
    models: Sequence[Predictions]
    draws: Sequence[ResampledScore]
    batches: Array
    share: float

    @property
    def size(self) -> int:
        return _size(self.measurements)

    @cached_property
    def scored(self) -> list[ResampledScore]:
        return [draws for draws in self.draws if not math.isnan(draws.value)]

    @cached_property
    def mean(self) -> ResampledScore:
        return ResampledScore.mean(self.scored or self.draws)

    @cached_property
    def variance(self) -> float:
        """Return the score's variance between experiments, or 0 with fewer than two."""
        values = [draws.value for draws in self.scored]
        return float(np.var(values, ddof=1)) if len(values) > 1 else 0.0

    @property
    def mean_variance(self) -> float:
        return self.variance / max(len(self.scored), 1)


class MeasuredCurve:
    """Scores a curve's sizes on the same resamples, and estimates the differences between them.

    Where each experiment holds out another part, every model learns from the rows that the others are scored
    on. Resampling cannot see that, so the variances are raised as for cross-validation.
    """

    def __init__(self, truth: Truth, curve: Curve, scoring: Scoring) -> None:
        self.bootstrap = bootstrap = Bootstrap(truth, scoring)
        self.points = _measure(bootstrap, [size for size in (*curve.steps, *curve.ladder) if size])
        self.full, self.scored = self.points[0], [point for point in self.points if point.scored]
        self.owned = curve.owned or self.full.size
        # The share of the training rows that are scored too: none with a single test set.
        self.overlap = overlap = min(max(len(curve.parts) - 1, 0) / 4, 1)
        self._change_inflation = 1 + overlap * SHARED_ROWS_VARIANCE
        self._score_inflation, now, model = 1.0, self.full.mean, self.full.models[0]
        if overlap and self.full.scored:
            guessing = error_over_chance(bootstrap, model, now.value) ** 2
            scarcity = min(FEW_ROWS_A_LABEL * len(truth.labels) / len(truth), 1)
            self._score_inflation += overlap * max(guessing, scarcity, SHARED_ROWS_VARIANCE)
            self._score_inflation += float(divide(curve.optimism**2, now.samples.var(), 0.0))
        corrected = replace(self.widened(self.full), value=now.value - bootstrap.scale.sign * curve.optimism)
        self.learned = beats_chance(bootstrap, model, corrected, 1 - scoring.confidence)
        # A curve that may be noise is not measured against chance, and so not taken for one that learns.
        self.chance = chance_score(bootstrap, model) if self.learned else math.nan

    def widened(self, point: CurvePoint) -> ResampledScore:
        return point.mean if self._score_inflation == 1 else point.mean.widened(self._score_inflation)

    def score(self, point: CurvePoint) -> Estimate:
        draws = self.widened(point)
        found = score_estimate(self.bootstrap, draws)
        if not self.overlap or found["low"] is None:
            return found
        # A rare label is as rare among the scored rows as in training, which offsets a macro average's bias.
        plain = score_estimate(self.bootstrap, replace(draws, centre=draws.value))
        return enclosing(
            draws.value,
            *(end for end in (found["low"], found["high"], plain["low"], plain["high"]) if end is not None),
        )

    def change(self, point: CurvePoint) -> Estimate:
        """Estimate a size's score less the full set's."""
        value, scale = point.mean.value - self.full.mean.value, self.bootstrap.scale
        # Small sets repeat the full size among their steps.
        if point.size == self.full.size:
            return enclosing(0 * value)
        variance = point.mean_variance + self.full.mean_variance
        variance += (self._change_inflation - 1) * (point.mean.samples - self.full.mean.samples).var()
        error = difference_error(self.bootstrap, point.mean, self.full.mean, variance)
        reach = critical_value(self.bootstrap) * error
        return enclosing(value, *scale.clip_change(self.full.mean.value, value + np.array([-reach, reach])))

    @cached_property
    def last_doubling(self) -> Estimate:
        """Estimate the gain from half of the full set to all of it, by a line through the sizes around them.

        Where each row is scored by only one model of a size, the quarter-size models steady the line too.
        """
        scale, half, quarter = self.bootstrap.scale, nearest(self.scored, 0.5), nearest(self.scored, 0.25)
        shares = np.array([point.share for point in self.scored])
        is_top = shares > max(NEARLY_FULL, half.share)
        weights = np.where(is_top, 1 / is_top.sum(), shares >= half.share)
        weights[(shares == quarter.share) & (shares < half.share)] = QUARTER_WEIGHT * self.overlap
        shape = -(np.append(shares, [1, 0.5]) ** -EXPONENT)
        shape -= np.average(shape[:-2], weights=weights)
        slope = weights * shape[:-2] / (weights * shape[:-2] ** 2).sum()
        at_ends = weights / weights.sum() + np.outer(shape[-2:], slope)
        after, before = scale.inverse_link(np.einsum("ep,pr->er", at_ends, self.lines), self.margin)
        gain, *resampled = after - before

        between = np.array([point.mean_variance for point in self.scored])
        variance = np.var(resampled) + ((at_ends[0] - at_ends[1]) ** 2 * between).sum()
        variance += resolution(self.bootstrap, self.full.mean) ** 2 + (LINE_ERROR * gain) ** 2
        reach = critical_value(self.bootstrap) * math.sqrt(variance)
        # The half-size score must lie in the metric's range.
        return enclosing(*-scale.clip_change(self.full.mean.value, np.array([0, reach, -reach]) - gain))

    @cached_property
    def leads(self) -> Array:
        """Return how far each scored size is above chance on the link scale, or 0 if that is not known."""
        chance = self.bootstrap.scale.link(self.chance, self.margin)
        return np.asarray(np.fmax(self.lines[:, 0] - chance, 0))

    @cached_property
    def random_shares(self) -> Array:
        """Return, for each scored size, the share of the data that a random sample needs to do as well.

        New labels come at random, but a stratified subset misses no class. That counts if classes are small.
        """
        shares = np.array([point.share for point in self.scored])
        return shares + (1 - shares) * STRATIFIED_ROWS * min(
            len(self.bootstrap.truth.labels) / self.full.size, 1
        )

    @cached_property
    def margin(self) -> float:
        """Return what keeps a perfect score finite on the link scale."""
        scale = self.bootstrap.scale
        if scale.is_loss:
            return 1e-3 * float(scale.shortfall(self.full.mean.value)) + 1e-100
        return 0.5 / len(self.bootstrap.truth)

    @cached_property
    def lines(self) -> Array:
        """Return a row of linked scores for each scored size: the plain one, and then the resamples'."""
        scores = [point.mean.widened(self._change_inflation).recentred for point in self.scored]
        return np.asarray(self.bootstrap.scale.link(np.array(scores), self.margin))


def _measure(bootstrap: Bootstrap, sizes: Sequence[Sequence[Measurement]]) -> list[CurvePoint]:
    """Score the models of every size on the same resamples. The first size is the full set."""
    joined = {tuple(id(one.predictions) for one in size): _joined(size) for size in sizes}
    models = [joined[tuple(id(one.predictions) for one in size)] for size in sizes]
    every = [model for size in models for model in size]
    draws, batches = bootstrap.draws(every), bootstrap.batches(every)
    ends = np.cumsum([len(size) for size in models]).tolist()
    return [
        CurvePoint(size, own, draws[start:end], batches[start:end], _size(size) / _size(sizes[0]))
        for size, own, start, end in zip(sizes, models, [0, *ends], ends, strict=False)
    ]


def _joined(measurements: Sequence[Measurement]) -> list[Predictions]:
    """Join one experiment of each part at a time. A part with fewer experiments than another repeats some."""
    parts = sorted({measured.part for measured in measurements})
    by_part = [[measured.predictions for measured in measurements if measured.part == part] for part in parts]
    if len(parts) == 1:
        return by_part[0]
    rounds = range(max(map(len, by_part)))
    return [Predictions.join([own[turn % len(own)] for own in by_part]) for turn in rounds]


def nearest(points: Sequence[CurvePoint], share: float) -> CurvePoint:
    """Return the point nearest to this share of the data, other than the full set."""
    return min((point for point in points if point.share < 1), key=lambda p: abs(math.log(p.share / share)))


def _size(measurements: Sequence[Measurement]) -> int:
    """Return the first experiment's size. Those that hold out other rows differ from it a little."""
    return measurements[0].size
