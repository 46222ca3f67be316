"""Implements the metrics that follow from each label's true and false positives and false negatives."""

import math
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, Literal, Self

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.predictions import Predictions, Truth
from sensitune.core.types import Array
from sensitune.stats.metrics.base import Metric, divide, positive_code
from sensitune.stats.resamples import ResampleCounts, SparseTerms

type Ratio = Literal["precision", "recall", "f1", "jaccard"]
UNSEEN_ERROR = 0.25


def label_totals(truth: Truth, predictions: Predictions, counts: ResampleCounts) -> Array:
    """Count true positives, false positives and false negatives, each of shape (labels, resamples)."""
    task, width = truth.task, len(truth.labels)
    if task.has_spans:
        # Spans have been matched already, and their predictions are these three counts.
        tallies = predictions.values.transpose(0, 2, 1).reshape(len(truth), 3 * width)
        return counts.total(SparseTerms.of(tallies)).reshape(3, width, counts.times.shape[1])
    support = counts.shared(
        "support", lambda: counts.total(SparseTerms(*task.label_entries(truth.values), width))
    )
    # Most predictions are right, so a model adds up only its mistakes, in the last two thirds of the columns.
    rows, labels, missed = task.mistakes(truth.values, predictions.values)
    mistakes = SparseTerms.counting(rows, labels + width * (1 + missed.astype(np.intp)), 3 * width)
    totals = counts.total(mistakes).reshape(3, *support.shape)
    np.subtract(support, totals[2], out=totals[0])
    return totals


def ratio_base(ratio: Ratio, totals: Array) -> Array:
    """Return the denominator of a ratio whose numerator is the true positives."""
    tp, fp, fn = totals
    if ratio in ("precision", "recall"):
        return tp + (fp if ratio == "precision" else fn)
    return tp + (fp + fn) * (0.5 if ratio == "f1" else 1)


@dataclass(frozen=True, kw_only=True)
class PooledRatio(Metric):
    """Computes the micro average or, with `binary`, the ratio of the positive label alone."""

    ratio: Ratio
    binary: bool = False
    positive: int = 1
    undefined: float = 0.0

    @property
    def subject(self) -> int | None:
        return self.positive if self.binary else None

    def bind(self, truth: Truth, positive: Any) -> Self:
        if not self.binary:
            return self
        if positive is None and len(truth.labels) > 2:
            raise InputError(
                f"The metric {self.name} is about one of two classes, and there are {len(truth.labels)}. "
                f"Use {self.name}_macro, {self.name}_micro or {self.name}_weighted, or name the "
                "positive label."
            )
        if positive is None:
            # scikit-learn's default, which matters where the labels are 1 and 2.
            positive = next((label for label in truth.labels if label in (1, "1")), None)
        return replace(self, positive=positive_code(truth, positive))

    def values(self, truth: Truth, predictions: Predictions, counts: ResampleCounts) -> Array:
        totals = self._totals(truth, predictions, counts)
        return divide(totals[0], ratio_base(self.ratio, totals))

    def max_size(self, truth: Truth, predictions: Predictions, counts: ResampleCounts) -> float:
        return _size_factor(self.ratio) * float(
            ratio_base(self.ratio, self._totals(truth, predictions, counts))[0]
        )

    def _totals(self, truth: Truth, predictions: Predictions, counts: ResampleCounts) -> Array:
        totals = label_totals(truth, predictions, counts)
        return totals[:, self.positive] if self.binary else totals.sum(axis=1)


@dataclass(frozen=True, kw_only=True)
class AveragedRatio(Metric):
    """Averages the labels' ratios. The `gold` average leaves out labels that were only predicted."""

    ratio: Ratio
    average: Literal["macro", "weighted", "gold"]
    undefined: float = 0.0

    def values(self, truth: Truth, predictions: Predictions, counts: ResampleCounts) -> Array:
        totals = label_totals(truth, predictions, counts)
        ratios = totals[0] / np.maximum(ratio_base(self.ratio, totals), 1e-300)
        weights = self._label_weights(truth, totals)
        if self.average == "weighted":
            ratios *= weights
        return divide(ratios.sum(axis=0), weights.sum(axis=0))

    def max_size(self, truth: Truth, predictions: Predictions, counts: ResampleCounts) -> float:
        totals = label_totals(truth, predictions, counts)[..., 0]
        bases = ratio_base(self.ratio, totals)
        weights = totals[0] + totals[2] if self.average == "weighted" else _represented(self._events(totals))
        if not weights.any():
            return 0.0
        shares = weights / weights.sum()
        # The labels that no document shows may be harder than those that stand for them.
        unseen = 0 if self.average == "weighted" else 1 - np.count_nonzero(weights) / weights.sum()
        variance = (
            divide(shares**2, bases, 0.0).sum() / _size_factor(self.ratio) + (UNSEEN_ERROR * unseen) ** 2
        )
        return float(divide(1, variance, 0.0))

    def centre(self, truth: Truth, predictions: Predictions, counts: ResampleCounts) -> float | None:
        """Correct the bias that labels with few documents cause, most of which resamples miss."""
        if self.average == "weighted":
            return None
        parts = counts.shared("parts", lambda: _independent_parts(truth))
        if parts.shape[1] > 1:
            counts = ResampleCounts(parts, np.arange(len(truth)), counts.weights)
        centres = []
        for totals in label_totals(truth, predictions, counts).transpose(2, 0, 1):
            if (events := self._events(totals)).any():
                ratios = (
                    _unbiased_f1(totals[0], events) if self.ratio == "f1" else divide(totals[0], events, 0.0)
                )
                centres.append(np.average(ratios, weights=_represented(events)))
        return fmean(centres) if centres else None

    def _events(self, totals: Array) -> Array:
        return ratio_base("jaccard" if self.ratio == "f1" else self.ratio, totals)

    def _label_weights(self, truth: Truth, totals: Array) -> Array:
        if self.average == "macro":
            return np.ones(totals[0].shape, bool) if truth.task.label_sets else np.asarray(totals.any(axis=0))
        support = totals[0] + totals[2]
        return support if self.average == "weighted" else support > 0


def _size_factor(ratio: Ratio) -> float:
    """Return 1.5 for F1, which counts a mistake as half and so varies less than a plain share."""
    return 1.5 if ratio == "f1" else 1.0


def _independent_parts(truth: Truth) -> Array:
    """Deal the documents into columns, in each of which a unit has about one document of a label."""
    if truth.units is None or truth.task.has_spans:
        return np.ones((len(truth), 1), np.uint8)
    labels = truth.values if truth.task.single_label else truth.values.argmax(axis=1)
    keys = truth.units.astype(np.int64) * len(truth.labels) + labels
    _, cells, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    count, rng = min(math.ceil(np.median(sizes[cells])), 20), np.random.default_rng(0)
    if count == 1:
        return np.ones((len(truth), 1), np.uint8)
    places = np.argsort(np.argsort(cells, kind="stable")) + rng.integers(count, size=len(sizes))[cells]
    return np.eye(count, dtype=np.uint8)[places % count]


def _represented(events: Array) -> Array:
    """Return how many labels each stands for: those seen least also stand for the unseen."""
    seen = events > 0
    rarest = seen & (events <= events[seen].min(initial=np.inf) + 0.5)
    once, twice = rarest.sum(), np.sum(np.round(events) == 2)
    # A list made from the test set names no unseen label, so their number is estimated (Chao1).
    unseen = np.sum(~seen) or once * (once - 1) / (2 * twice + 2) * (events.min() < 1.5)
    return seen + rarest * min(unseen / max(once, 1), once)


def _unbiased_f1(tp: Array, events: Array) -> Array:
    """Estimate each label's F1 without the bias of a small sample.

    F1 is 1 - sum((q / 2)^k), where q is the chance that one of a label's events is a mistake. The chance that
    k events drawn without replacement are all mistakes estimates q^k without bias. For powers beyond the
    number of events, a label with nothing but mistakes borrows q from the other labels.
    """
    mistakes = events - tp
    pooled = mistakes.sum() / events.sum()
    drawn = np.arange(24)[:, None]
    left = events - drawn
    chances = np.where(
        left > 1e-9,
        np.clip(divide(mistakes - drawn, left, 0.0), 0, 1),
        (6 * pooled + mistakes) / (6 + events),
    )
    return 1 - np.cumprod(chances / 2, axis=0).sum(axis=0)


@dataclass(frozen=True, kw_only=True)
class MatthewsCorrelation(Metric):
    """Computes Matthews' correlation coefficient, for any number of classes."""

    undefined: float = 0.0

    def values(self, truth: Truth, predictions: Predictions, counts: ResampleCounts) -> Array:
        tp, fp, fn = label_totals(truth, predictions, counts)
        gold, predicted = tp + fn, tp + fp
        total = gold.sum(axis=0)
        agreement = tp.sum(axis=0) * total - (gold * predicted).sum(axis=0)
        spreads = [(side * (side.sum(axis=0) - side)).sum(axis=0) for side in (gold, predicted)]
        return np.clip(divide(agreement, np.sqrt(spreads[0] * spreads[1])), -1, 1)

    def max_size(self, truth: Truth, predictions: Predictions, counts: ResampleCounts) -> float:
        shares = np.bincount(truth.values, counts.weights) / len(truth)
        return 2.5 * len(truth) * max(1 - float((shares**2).sum()), 0)


@dataclass(frozen=True, kw_only=True)
class SampleAverage(Metric):
    """Averages over the documents a ratio of their own labels or, without one, exact matches."""

    ratio: Ratio | None = None

    def values(self, truth: Truth, predictions: Predictions, counts: ResampleCounts) -> Array:
        gold, predicted = truth.values, predictions.values
        if self.ratio is None:
            shares = (gold == predicted).reshape(len(gold), -1).all(axis=1)
        else:
            totals = np.array(
                [part.sum(axis=1) for part in (gold & predicted, predicted & ~gold, gold & ~predicted)]
            )
            shares = divide(totals[0], ratio_base(self.ratio, totals), 0.0)
        return divide(counts.weight - counts.sums(1.0 - shares)[0], counts.weight)

    def max_size(self, truth: Truth, predictions: Predictions, counts: ResampleCounts) -> float:
        return super().max_size(truth, predictions, counts) * (1 if self.ratio is None else 2)
