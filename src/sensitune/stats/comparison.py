"""Compares model families on the same rows: which to drop early, and which to answer for."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sensitune.core.predictions import Predictions, Truth
from sensitune.core.summary import Estimate
from sensitune.stats.bootstrap import Bootstrap
from sensitune.stats.inputs import Scoring
from sensitune.stats.intervals import (
    critical_value,
    difference_error,
    difference_estimate,
    enclosing,
    score_estimate,
)
from sensitune.stats.significance import beats_chance, error_over_chance, optimism

# The level of the tests that choose. It is fixed, so that `--confidence` changes no model.
CHOICE_CONFIDENCE = 0.95
# Small, because resamples understate the luck of cross-validation.
CHANCE_ALPHA = 0.005


class FamilyComparison:
    """Holds one model of each family, scored on the same resamples. The cheapest family comes first.

    `biases`, the luck that won each model its family's search, are taken off the scores. Otherwise the
    family with the longest search would tend to win on small data.
    """

    def __init__(
        self, truth: Truth, models: Sequence[Predictions], scoring: Scoring, biases: Sequence[float] = ()
    ) -> None:
        self._bootstrap, self._models = Bootstrap(truth, scoring), models
        self._draws = self._bootstrap.draws(models)
        for model, bias in enumerate(biases):
            draws, scale = self._draws[model], self._bootstrap.scale
            shift = float(scale.clip(draws.value - scale.sign * bias)) - draws.value
            self._draws[model] = replace(
                draws, value=draws.value + shift, samples=draws.samples + shift, centre=draws.centre + shift
            )
        self._values = np.nan_to_num(
            [self._bootstrap.scale.sign * draws.value for draws in self._draws], nan=-np.inf
        )

    def score(self, model: int) -> Estimate:
        return score_estimate(self._bootstrap, self._draws[model])

    def difference(self, model: int, base: int) -> Estimate:
        """Estimate one model's score less another's."""
        if not np.isfinite(self._values[[model, base]]).all():
            return enclosing(math.nan)
        pair = self._draws[model], self._draws[base]
        return difference_estimate(self._bootstrap, *pair, self._variance_between_folds(model, base))

    def learned(self, model: int) -> bool:
        """Test whether a model is clearly better than guessing."""
        return beats_chance(self._bootstrap, self._models[model], self._draws[model], CHANCE_ALPHA)

    def choose(self) -> int:
        """Return the cheapest model that no costlier one clearly beats."""
        return int(np.argmax(self._values - self._handicaps()))

    def optimism(self) -> float:
        """Estimate how much the chosen model's score is inflated by the choice among the families."""
        scored = np.flatnonzero(np.isfinite(self._values)).tolist()
        if len(scored) < 2:
            return 0.0
        models, draws = [self._models[at] for at in scored], [self._draws[at] for at in scored]
        return optimism(self._bootstrap, models, draws, self._handicaps()[scored])

    def hopeless(self, smaller: FamilyComparison, doublings: float) -> list[bool]:
        """Mark the models that are so far behind that they should still be after `doublings` of the data.

        `smaller` has the same candidates trained on a quarter of the rows, which shows who is catching up.
        """
        bootstrap, leader = self._bootstrap, int(self._values.argmax())
        margin = 0.5 / len(bootstrap.truth) if bootstrap.scale.is_share else 1e-100
        # On the logit or log scale, where a gap stays about the same as both models improve.
        now, before = (
            bootstrap.scale.link(np.array([draws.value for draws in one._draws]), margin)
            for one in (self, smaller)
        )
        gaps = now - now[leader]
        closing = np.fmax(gaps - (before - before[leader]), 0) / 2 * doublings
        projected = bootstrap.scale.inverse_link(now[leader] + gaps + closing, margin)
        behind = self._values[leader] - bootstrap.scale.sign * projected
        return [bool(behind[model] > self._margin(model, leader)) for model in range(len(gaps))]

    def _handicaps(self) -> np.ndarray:
        """Return what each model must lead by: it has to clearly beat the best cheaper one."""
        handicaps, incumbent = np.zeros(len(self._models)), int(np.isfinite(self._values).argmax())
        for model in range(incumbent + 1, len(handicaps)):
            clear = np.isfinite(self._values[model]) and self.learned(model)
            handicaps[model] = handicaps[incumbent] + (self._margin(model, incumbent) if clear else np.inf)
            if self._values[model] - handicaps[model] > self._values[incumbent] - handicaps[incumbent]:
                incumbent = model
        return handicaps

    def _margin(self, model: int, base: int) -> float:
        """Return the least difference between two models that is more than chance."""
        pair = self._draws[model], self._draws[base]
        error = difference_error(self._bootstrap, *pair, self._variance_between_folds(model, base))
        return critical_value(self._bootstrap, (1 + CHOICE_CONFIDENCE) / 2) * error

    def _variance_between_folds(self, model: int, base: int) -> float:
        """Return what resamples miss because each fold trains on the others' rows; see `corrected_score`."""
        better = max(model, base, key=self._values.__getitem__)
        error = error_over_chance(self._bootstrap, self._models[better], self._draws[better].value)
        return float((self._draws[model].samples - self._draws[base].samples).var() * error**2)
