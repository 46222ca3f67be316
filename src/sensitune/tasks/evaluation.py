"""Lines up fits' stored predictions with the gold answers, in the forms that the statistics take."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from sensitune.core.predictions import Predictions, Truth
from sensitune.core.summary import SearchSummary
from sensitune.core.task import TaskCoding
from sensitune.core.trial import FitResult, Trial
from sensitune.core.types import Array, Params, Rows, State
from sensitune.data.corpus import Corpus, is_sparse
from sensitune.data.labels import encode
from sensitune.data.units import split_units
from sensitune.stats.comparison import FamilyComparison
from sensitune.stats.inputs import (
    Capacity,
    Curve,
    Measurement,
    PooledTrial,
    Questions,
    Scoring,
    SearchHistory,
)
from sensitune.stats.metrics import Metric
from sensitune.stats.scores import plain_score
from sensitune.stats.search import search_optimism


@dataclass(frozen=True)
class StudyScoring:
    """How a study is scored. The search and the learning curve each have their own bootstrap options."""

    metric: Metric
    search: Scoring
    curve: Scoring
    questions: Questions
    # Whether the summary may quote documents.
    examples: bool = True
    # The label that the metric is about, if it is about one.
    positive: Any = None
    # The precision at which answers are to be accepted unchecked.
    precision: float | None = None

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
        if self.truth.task.label_sets and (unknown := len(self.truth.labels) - predictions.values.shape[1]):
            # Labels that only the test set has come last, and the model never gives them.
            return replace(predictions, values=np.pad(predictions.values, ((0, 0), (0, unknown))))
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

    def compare(
        self, winners: Sequence[Trial], searches: Sequence[Sequence[Trial]], scoring: Scoring
    ) -> FamilyComparison:
        """Compare families by their winning trials, each corrected for the search that it won."""
        pooled = ([self.pool(trial) for trial in trials] for trials in searches if len(winners) > 1)
        biases = [search_optimism(self.truth, trials, scoring) for trials in pooled]
        return FamilyComparison(self.truth, list(map(self.scorable, winners)), scoring, biases)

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


class Experiment(NamedTuple):
    """One experiment's fits and its own sizes, by the step's size, and the part that it was scored on."""

    fits: dict[int, FitResult]
    sizes: dict[int, int]
    part: int


@dataclass(frozen=True)
class CurveFits:
    """A learning curve's experiments, by number, with the answers that they learned and were scored on."""

    steps: list[int]
    ladder: list[int]
    experiments: dict[int, Experiment]
    train: Gold
    scored: Gold
    # The rows of `scored` that each part holds.
    parts: list[Rows]
    # The labels that the user owns, held-out ones included.
    owned: int
    capacity: Capacity
    # How many of them a model chose.
    chosen: int

    @cached_property
    def truth(self) -> Truth:
        return self.scored.truth.take(np.concatenate(self.parts))

    @cached_property
    def _predictions(self) -> dict[str, Predictions]:
        fits = {fit.key: (fit, one.part) for one in self.experiments.values() for fit in one.fits.values()}
        return {key: self.scored.scorable(fit.validation, self.parts[at]) for key, (fit, at) in fits.items()}

    def measure(
        self,
        training_score: Callable[[FitResult], float | None],
        search: SearchSummary | None = None,
        select: Callable[[Predictions], Predictions] = lambda predictions: predictions,
    ) -> Curve:
        """Build the curve. `search` is the one that picked its params, and `select` may take out a field."""
        distinct = {fit.key: fit for one in self.experiments.values() for fit in one.fits.values()}
        observed = {
            key: (select(self._predictions[key]), training_score(fit)) for key, fit in distinct.items()
        }

        def at(size: int) -> list[Measurement]:
            return [
                Measurement(number, one.sizes[size], *observed[one.fits[size].key], one.part)
                for number, one in self.experiments.items()
            ]

        # The search saw the rows of every part but the test set.
        optimism = _optimism(search) * (1 - 1 / len(self.parts)) if search else 0.0
        return Curve(
            list(map(at, self.steps)),
            list(map(at, self.ladder)),
            list(map(len, self.parts)),
            self.owned,
            optimism,
            self.capacity,
            self.chosen,
        )


def capacity_of(family: str, corpus: Corpus) -> Capacity:
    """Return how a family grows on this data. On a table, a user's estimator may be of either kind."""
    layout, on_tables = corpus.layout, dict[str, Capacity](linear="fixed", custom="unknown")
    has_text = layout.form == "text" or "text" in layout.columns.values() or is_sparse(corpus.inputs)
    return "growing" if has_text else on_tables.get(family, "growing")


def _optimism(search: SearchSummary) -> float:
    """Return how far the winner's plain score is from its corrected one."""
    best = search["best"]
    winner = next(one for one in search["candidates"] if one["params"] is best["params"])
    plain, corrected = winner["score"]["value"], best["corrected"]["value"]
    return 0.0 if plain is None or corrected is None else abs(plain - corrected)


@dataclass(frozen=True)
class FinalChoice:
    """The trial whose candidate the saved model is trained with, and the calibration learned on it."""

    trial: Trial
    calibration: State | None = None
    # The same candidate's folds, where they had to be fitted again for their class scores.
    rescored: Trial | None = None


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
