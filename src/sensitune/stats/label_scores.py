"""Scores each label on its own."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from sensitune.core.predictions import Predictions, Truth
from sensitune.core.summary import Estimate, LabelScore
from sensitune.core.types import Array
from sensitune.stats.bootstrap import Bootstrap, ResampledScore
from sensitune.stats.inputs import Scoring
from sensitune.stats.intervals import finite, score_estimate
from sensitune.stats.metrics.base import divide
from sensitune.stats.metrics.labels import label_totals, ratio_base
from sensitune.stats.resamples import ResampleCounts


def f1_bootstrap(truth: Truth, scoring: Scoring) -> Bootstrap:
    """Return the bootstrap that labels are scored with, whatever the run's metric."""
    return Bootstrap(truth, replace(scoring, metric="f1_micro"))


class LabelScores:
    """Scores every label from the mean confusion counts of some models. It takes an `f1_bootstrap`."""

    def __init__(self, bootstrap: Bootstrap, models: Sequence[Predictions]) -> None:
        self._bootstrap, self._models = bootstrap, list({id(model): model for model in models}.values())
        self._counted = self._totals(bootstrap.evenly_weighted)[..., 0]
        # The denominator of each label's F1.
        self.bases = ratio_base("f1", self._counted)

    @cached_property
    def tested(self) -> Array:
        """How often each label occurs in the gold answers."""
        truth = self._bootstrap.truth
        _, labels, uses = truth.task.label_entries(truth.values)
        return np.bincount(labels, uses, len(self.bases))

    @cached_property
    def resampled(self) -> Array:
        """A row for each label: its plain F1, and then that of each resample."""
        parts, resamples = [], self._bootstrap.resamples
        for blocks in ([resamples.plain], resamples.blocks()):
            for counts in blocks:
                totals = self._totals(counts)
                parts.append(divide(totals[0], ratio_base("f1", totals)))
        scores = np.hstack(parts)
        return np.where(np.isnan(scores), np.nan_to_num(scores[:, :1]), scores)

    def f1(self, code: int) -> Estimate:
        """Return one label's F1 with its confidence interval."""
        scores, base = self.resampled[code], self.bases[code]
        value = scores[0] if base else np.nan
        draws = ResampledScore(value, scores[1:], 2 * value - scores[1:].mean(), 1.5 * base, np.ones(0))
        return score_estimate(self._bootstrap, draws)

    def rows(self) -> list[LabelScore]:
        """Return each label's scores, in the order of the labels."""
        counted = self._counted
        precisions, recalls = (
            divide(counted[0], ratio_base(one, counted)) for one in ("precision", "recall")
        )
        return [
            {
                "label": label,
                "test": int(self.tested[code]),
                "precision": finite(precisions[code]),
                "recall": finite(recalls[code]),
                "f1": self.f1(code),
            }
            for code, label in enumerate(self._bootstrap.truth.labels)
        ]

    def _totals(self, counts: ResampleCounts) -> Array:
        totals: Any = sum(label_totals(self._bootstrap.truth, model, counts) for model in self._models)
        return totals / len(self._models)
