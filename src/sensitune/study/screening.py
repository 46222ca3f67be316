"""Tries the families on a sample of a large training set, so that hopeless ones need not be tuned."""

import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from sensitune.core.predictions import Predictions
from sensitune.core.trial import FitResult
from sensitune.core.types import Rows
from sensitune.models.family import TrainingData
from sensitune.stats.comparison import FamilyComparison
from sensitune.stats.scores import plain_score
from sensitune.storage.fit_cache import digest
from sensitune.storage.manifest import SampleRecord, ScreenRecord
from sensitune.study.fit import FitSpec, FitWork, Trainer
from sensitune.study.study import FamilyPlan, Study

# With fewer training rows than this, tuning every family costs little more than screening it.
FEWEST_ROWS_TO_SCREEN = 3000
# The sample that trains is an eighth of the rows, within these bounds.
FEWEST_SAMPLE_ROWS, MOST_SAMPLE_ROWS = 2000, 8000
FEWEST_VALIDATION_ROWS = 1500


class Screening:
    """Scores families on a sample of the last fold, which in a split by time learns from the most rows."""

    def __init__(self, study: Study) -> None:
        self.study, fold, ordering = study, study.folds[-1], study.splitter.ordering(1)
        size = int(np.clip(len(ordering) // 8, FEWEST_SAMPLE_ROWS, MOST_SAMPLE_ROWS))
        self.train: Rows = ordering[np.isin(ordering, fold.train)][:size]
        validation = ordering[np.isin(ordering, fold.validation)][: max(size // 2, FEWEST_VALIDATION_ROWS)]
        self.validation: Rows = np.sort(validation)
        # By family: its best screening candidate, on a quarter of the sample and on all of it.
        self._models: dict[str, tuple[Predictions, Predictions]] = {}

    def record(self) -> SampleRecord:
        return {"size": len(self.train), "validation": self.validation}

    def screen(
        self, plan: FamilyPlan, trainer: Callable[[str, Callable[[], FitWork]], Trainer]
    ) -> ScreenRecord | None:
        """Fit a family's screening candidates. Return the best one's fit, or None if none has a score."""
        rows, size = np.concatenate([self.train, self.validation]), len(self.train)
        data, gold = self.study.data, self.study.data.train_gold

        @cache
        def work() -> FitWork:
            # Bound to the sample alone, so that a family that is dropped never prepares the other rows.
            return plan.bind(
                TrainingData(data.train.take(rows), data.train_labels, gold.truth.values[rows], None)
            )

        candidates = list(plan.space.distinct(plan.family.screening_params()))
        held = np.arange(size, len(rows))
        chains = [
            [FitSpec((number, count), candidate, np.arange(count), held)]
            for count in (size, size // 4)
            for number, candidate in enumerate(candidates)
        ]
        fits = (
            trainer(digest(plan.key, rows.tolist()), work)
            .run(f"Screening {plan.family.phrase}", chains)
            .results
        )
        truth, sign = gold.truth.take(self.validation), self.study.scoring.metric.scale.sign

        def scorable(fit: FitResult) -> Predictions:
            return gold.scorable(fit.validation, self.validation)

        scores = {
            number: sign * score
            for number in range(len(candidates))
            if {(number, size), (number, size // 4)} <= fits.keys()
            and (score := plain_score(truth, scorable(fits[number, size]), self.study.scoring.search))
            is not None
        }
        if not scores:
            return None
        best = max(scores, key=scores.__getitem__)
        self._models[plan.family.name] = scorable(fits[best, size // 4]), scorable(fits[best, size])
        return {"params": candidates[best].described, "key": fits[best, size].key}

    def hopeless(self, names: Sequence[str]) -> set[str]:
        """Return those of the screened families that are clearly behind another, and not catching up."""
        names = [name for name in names if name in self._models]
        if len(names) < 2:
            return set()
        truth, scoring = self.study.data.train_gold.truth.take(self.validation), self.study.scoring.search
        quarter, whole = (
            FamilyComparison(truth, models, scoring)
            for models in zip(*map(self._models.get, names), strict=True)
        )
        doublings = math.log2(len(self.study.data.train) / len(self.train))
        return {
            name for name, behind in zip(names, whole.hopeless(quarter, doublings), strict=True) if behind
        }
