"""Lines up fits' stored predictions with the gold answers, in the forms that the statistics take."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

import numpy as np

from sensitune.core.predictions import Predictions, Truth
from sensitune.core.task import TaskCoding
from sensitune.core.trial import FitResult, Trial
from sensitune.core.types import Array, Params, Rows, State
from sensitune.data.corpus import Corpus
from sensitune.data.labels import encode
from sensitune.data.units import split_units
from sensitune.stats.inputs import Curve, Measurement, PooledTrial, Questions, Scoring, SearchHistory
from sensitune.stats.metrics import Metric
from sensitune.stats.scores import plain_score


@dataclass(frozen=True)
class StudyScoring:
    """How a study is scored. The search and the learning curve each have their own bootstrap options."""

    metric: Metric
    search: Scoring
    curve: Scoring
    questions: Questions
    # Whether the summary may quote documents.
    examples: bool = True

    @property
    def reads_scores(self) -> bool:
        """True if the metric reads class scores, as AUC does."""
        return self.metric.needs != "values"


class Gold:
    """A corpus with its answers coded as a `Truth`."""

    def __init__(
        self,
        task: TaskCoding,
        corpus: Corpus,
        labels: Sequence[Any],
        originals: Rows | None = None,
        values: Array | None = None,
    ) -> None:
        self.corpus = corpus
        values = encode(corpus, labels) if values is None else values
        self.truth = Truth(task, tuple(labels), values, split_units(corpus, originals), corpus.weights)

    def scorable(self, predictions: Any, rows: Rows | None = None) -> Predictions:
        """Return a model's predictions of `rows`, or of every row, in the form that metrics take."""
        return predictions

    def training_score(self, fit: FitResult, scoring: Scoring) -> float | None:
        """Return a fit's score on rows of this corpus that it learned from."""
        rows = fit.training_rows
        return plain_score(self.truth.take(rows), self.scorable(fit.training, rows), scoring)


class OutOfFold:
    """Joins a trial's folds into one set of out-of-fold predictions. Each trial is joined once."""

    def __init__(self, gold: Gold, validation_rows: Sequence[Rows]) -> None:
        self.gold, self.validation_rows = gold, list(validation_rows)
        self.rows = np.concatenate(validation_rows)
        truth = gold.truth.take(self.rows)
        # A row that is validated more than once is still one row to the bootstrap.
        self.truth = replace(truth, units=self.rows) if truth.units is None else truth
        self._scorable: dict[tuple[str, ...], Predictions] = {}

    def joined(self, trial: Trial) -> Any:
        """Return the predictions of the trial's folds, as the model gave them."""
        parts = [fit.validation for fit in trial.fits]
        return type(parts[0]).join(parts)

    def scorable(self, trial: Trial) -> Predictions:
        """Return the predictions of the trial's folds, which are those of the first so many `rows`."""
        name = tuple(fit.key for fit in trial.fits)
        if name not in self._scorable:
            rows = self.rows[: sum(map(len, self.validation_rows[: len(trial.fits)]))]
            self._scorable[name] = self.gold.scorable(self.joined(trial), rows)
        return self._scorable[name]

    def pool(
        self, trial: Trial, training_score: Callable[[FitResult], float | None] | None = None
    ) -> PooledTrial:
        """Return what the statistics need of a trial, with the mean of its folds' training scores."""
        params, folds = trial.candidate.described, len(trial.fits)
        if trial.state != "complete":
            partial = self.scorable(trial) if folds else None
            return PooledTrial(
                params, None, error=trial.error, state=trial.state, folds=folds, partial=partial
            )
        scores = [
            score for fit in trial.fits if training_score and (score := training_score(fit)) is not None
        ]
        converged = all(fit.converged for fit in trial.fits)
        return PooledTrial(
            params, self.scorable(trial), fmean(scores) if scores else None, converged, folds=folds
        )


@dataclass(frozen=True)
class CurveFits:
    """A learning curve's fits, by experiment and then by training size."""

    steps: list[int]
    ladder: list[int]
    experiments: dict[int, dict[int, FitResult]]

    def measure(self, observe: Callable[[FitResult], tuple[Predictions, float | None]]) -> Curve:
        """Build the curve from what `observe` gives for a fit: its predictions and its training score."""
        distinct = {fit.key: fit for fits in self.experiments.values() for fit in fits.values()}
        observed = {key: observe(fit) for key, fit in distinct.items()}

        def at(size: int) -> list[Measurement]:
            return [Measurement(n, size, *observed[fits[size].key]) for n, fits in self.experiments.items()]

        return Curve([at(size) for size in self.steps], [at(size) for size in self.ladder])


@dataclass(frozen=True)
class FinalChoice:
    """The trial whose candidate the saved model is trained with, and the calibration learned on it."""

    trial: Trial
    calibration: State | None = None


@dataclass(frozen=True)
class Evaluation:
    """Everything that a run measured of one family."""

    train: Gold
    test: Gold | None
    # The saved model: its params, its fit, its calibration and, if it has one, its cross-validation.
    params: Params
    final: FitResult
    calibration: State | None
    final_trial: Trial | None
    # The search, if there was one, with the position of its winner.
    out_of_fold: OutOfFold | None
    trials: list[Trial]
    best: int
    curve: CurveFits | None
    history: SearchHistory | None = None
