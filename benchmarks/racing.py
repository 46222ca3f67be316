"""Runs the adaptive search on any function that predicts a fold, with no run folder and no report."""

from collections.abc import Callable

import numpy as np

from sensitune.core.predictions import Predictions
from sensitune.core.trial import Candidate, FitResult, Trial
from sensitune.models.family import Family
from sensitune.stats.inputs import Scoring, SearchHistory
from sensitune.study.adaptive import AdaptiveSearch
from sensitune.study.config import Config
from sensitune.study.space import Space
from sensitune.tasks.evaluation import OutOfFold


class GivenSpace(Family):
    """A family that is only a space, since the caller makes the fits."""

    name = title = "given"
    bind = restore = None

    def __init__(self, space: dict) -> None:
        self.space = space

    def default_space(self) -> dict:
        return self.space


def adaptive_search(
    family: Family,
    predict: Callable[[dict, int], Predictions],
    out_of_fold: OutOfFold,
    scoring: Scoring,
    max_fits: int,
    seed: int,
) -> tuple[list[Trial], SearchHistory]:
    config, count = Config.from_layers({"max_fits": max_fits, "seed": seed}), len(out_of_fold.validation_rows)
    strategy = AdaptiveSearch(Space.to_search(family, None), config, scoring, count)
    trials: dict[Candidate, Trial] = {}
    while proposals := strategy.ask():
        for candidate, folds in proposals:
            fits = list(trials[candidate].fits if candidate in trials else ())
            for fold in range(len(fits), folds or count):
                fits.append(
                    FitResult(
                        predict(candidate.params, fold), None, np.arange(0), key=f"{candidate.key} {fold}"
                    )
                )
            trials[candidate] = Trial(candidate, tuple(fits), "complete" if len(fits) == count else "stopped")
        strategy.tell([trials[proposal.candidate] for proposal in proposals], out_of_fold)
    return list(trials.values()), strategy.history(list(trials), out_of_time=False)
