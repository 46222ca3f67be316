"""Trains a finished run's chosen model again, on other subsets of its training data."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from sensitune.core.errors import SensituneError
from sensitune.core.params import param_key
from sensitune.core.trial import Candidate
from sensitune.core.types import Params, Rows
from sensitune.data.corpus import Corpus
from sensitune.data.storing import fingerprint
from sensitune.models.family import Progress, TrainingData, sample_of
from sensitune.models.registry import CUSTOM, family_class
from sensitune.storage.fit_cache import FitCache, RunWorkspace, digest
from sensitune.storage.snapshot import Snapshot
from sensitune.study.fit import FitLog, FitSpec, FitWork, Recorder, Trainer
from sensitune.study.study import FamilyPlan, Study, model_options
from sensitune.tasks.data_split import Fold


def can_refit(run: Snapshot) -> bool:
    """Return whether the model is built in. A run folder does not hold the recipe of a user's own."""
    return run.chosen["name"] != CUSTOM


class Refitter:
    """Fits the saved model's family and params on parts of some training rows, and caches the predictions.

    Its folds are positions in `rows`, which are positions in the training set. `relabelled` is the
    training set with other labels, to learn from in its place.
    """

    def __init__(
        self,
        run: Snapshot,
        study: Study,
        rows: Rows,
        progress: Progress | None = None,
        relabelled: Corpus | None = None,
    ) -> None:
        self.run, self.rows, self.progress, self.relabelled = run, rows, progress, relabelled
        self.params: Params = run.require_final()["params"]
        data = study.data
        kind = family_class(run.chosen["name"], data.task)
        self._plan = FamilyPlan(
            study, kind(data.task, data.train, model_options(study.config, study.jobs)), None, True
        )
        self._plan.workspace = RunWorkspace(run.fits, progress)

    @cached_property
    def work(self) -> FitWork:
        data, rows = self.run.data, self.rows
        gold = (
            data.train_gold
            if self.relabelled is None
            else data.gold(self.relabelled, data.train_labels, data.train_rows)
        )
        part = TrainingData(gold.corpus.take(rows), data.train_labels, gold.truth.values[rows], None)
        return replace(self._plan.bind(part), observe=Recorder(False, True, partial(sample_of, size=1)))

    def predictions(self, title: str, folds: Sequence[Fold]) -> list[Any]:
        """Train on each fold, and return its predictions of the fold's validation rows."""
        candidate = Candidate(self._plan.family.name, param_key(self.params), self.params, self.params)
        chains = [[FitSpec((0, number), candidate, *fold)] for number, fold in enumerate(folds)]
        key = digest(
            self._plan.key, "refit", self.rows.tolist(), self.relabelled and fingerprint(self.relabelled)
        )
        read_only = self.run.fits.read_only or not os.access(self.run.fits.folder, os.W_OK)
        cache = FitCache(self.run.folder, with_scores=True, read_only=read_only)
        with self._plan.executor() as executor:
            trainer = Trainer(key, False, lambda: self.work, executor, cache, FitLog(), self.progress)
            results, errors = trainer.run(title, chains)
        for error in errors.values():
            raise SensituneError(f"The model could not be trained on a part of its data: {error}")
        return [results[0, number].validation for number in range(len(folds))]
