"""Implements the areas under the ROC and precision-recall curves, with resamples as weights."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from sensitune.core.jit import every_slice, light_kernel
from sensitune.core.predictions import Predictions, Truth
from sensitune.core.types import Array
from sensitune.stats.metrics.base import Metric, divide, positive_code, score_columns
from sensitune.stats.resamples import ResampleCounts


@dataclass(frozen=True, kw_only=True)
class AreaUnderCurve(Metric):
    """Computes the positive label's area if there are two, and otherwise the one-against-rest mean."""

    curve: Literal["roc", "precision"]
    weighted: bool = False
    needs: Literal["values", "scores", "probabilities"] = "scores"
    positive: int | None = None

    @property
    def subject(self) -> int | None:
        return self.positive if self.curve == "precision" else None

    def bind(self, truth: Truth, positive: Any) -> Self:
        two_classes = truth.task.single_label and len(truth.labels) == 2
        return replace(self, positive=positive_code(truth, positive)) if two_classes else self

    def values(self, truth: Truth, predictions: Predictions, counts: ResampleCounts) -> Array:
        columns = score_columns(truth, predictions.by_margins())
        total = counts.weight
        summed, weight = np.zeros((2, len(total)))
        if np.isnan(columns).any():
            return summed + np.nan
        for label, is_gold in self._labels(truth):
            area, positives = self._area(columns[:, label], is_gold, counts, total)
            if self.curve == "precision" and truth.task.label_sets:
                area = np.nan_to_num(area)
            share = np.isfinite(area) * (positives if self.weighted else 1)
            summed += np.nan_to_num(area) * share
            weight += share
        return np.clip(divide(summed, weight), 0, 1)

    def max_size(self, truth: Truth, predictions: Predictions, counts: ResampleCounts) -> float:
        positives = np.array([counts.weights[is_gold].sum() for _, is_gold in self._labels(truth)])
        sizes = 8 * positives * (1 - positives / len(truth)) if self.curve == "roc" else 1.25 * positives
        sizes = sizes[sizes > 1e-9]
        return float(divide(len(sizes) ** 2, (1 / sizes).sum(), 0.0))

    def _labels(self, truth: Truth) -> Iterator[tuple[int, Array]]:
        for label in range(len(truth.labels)) if self.positive is None else [self.positive]:
            yield label, truth.task.has_label(truth.values, label)

    def _area(
        self, scores: Array, is_gold: Array, counts: ResampleCounts, total: Array
    ) -> tuple[Array, Array]:
        # Documents below every positive count only through the total, and with a good model they are most.
        rows = np.flatnonzero(scores >= scores[is_gold].min(initial=np.inf))
        rows = rows[np.argsort(-scores[rows], kind="stable")]
        ordered = scores[rows]
        ends_tie = np.append(ordered[1:] != ordered[:-1], True)
        state = np.zeros((5, len(total)))
        roc = self.curve == "roc"
        _sweep(counts.times, counts.units[rows], counts.weights[rows], is_gold[rows], ends_tie, roc, state)
        area, positives = state[0], state[1]
        if not roc:
            return divide(area, positives), positives
        negatives = np.where(total - positives > 1e-12 * total, total - positives, 0)
        return 1 - divide(area, positives * negatives), positives


@light_kernel(lambda times, units, *_: 3 * len(units))
def _sweep(
    times: Array, units: Array, weights: Array, is_gold: Array, ends_tie: Array, roc: bool, state: Array
) -> None:
    """Walk down the ranking, summing for each positive the negatives above it, or the precision at it."""
    area, positives, negatives = state[0], state[1], state[2]
    positives_before, negatives_before = state[3], state[4]
    in_tie, pending = False, False
    for row in range(len(units)):
        if not in_tie and (is_gold[row] or not ends_tie[row]):
            for resample in every_slice(len(area)):
                negatives_before[resample] = negatives[resample]
        side, unit, weight = positives if is_gold[row] else negatives, units[row], weights[row]
        for resample in every_slice(len(area)):
            side[resample] += weight * times[unit, resample]
        in_tie, pending = not ends_tie[row], pending or is_gold[row]
        if pending and not in_tie:
            pending = False
            for resample in every_slice(len(area)):
                found, wrong = positives[resample], negatives[resample]
                height = (wrong + negatives_before[resample]) / 2 if roc else found / (found + wrong + 1e-300)
                area[resample] += (found - positives_before[resample]) * height
                positives_before[resample] = found
