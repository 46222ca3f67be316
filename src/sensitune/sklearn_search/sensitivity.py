"""Turns a search's held-out predictions into the result that `hyperparameter_sensitivity` gives."""

from contextlib import suppress
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier, is_regressor

from sensitune.api.analyses import task_of
from sensitune.api.result import Result
from sensitune.core.errors import InputError
from sensitune.core.predictions import Predictions, Truth
from sensitune.core.summary import Finding, Summary
from sensitune.core.trial import Candidate, FitResult, Trial
from sensitune.data.arrays import corpus_from_arrays, row_count
from sensitune.data.checks import check
from sensitune.models.estimator.family import EstimatorFamily, name_of
from sensitune.models.estimator.outputs import TargetCodec
from sensitune.models.estimator.params import configured
from sensitune.sklearn_search.cross_validation import FinishedSearch, FoldScorer, FoldScores
from sensitune.sklearn_search.results import NoSensitivity
from sensitune.sklearn_search.scorers import SINGLE, Scorers, is_metric_scorer
from sensitune.stats.inputs import PooledTrial, Scoring
from sensitune.stats.search import summarise_search
from sensitune.study.config import Config
from sensitune.study.fit import FitAttempt
from sensitune.study.scoring import resolve_scoring
from sensitune.study.study import library_versions
from sensitune.study.summary import empty_summary
from sensitune.tasks.data_split import DataSplit
from sensitune.tasks.evaluation import OutOfFold, StudyScoring


@dataclass(frozen=True)
class PooledSearch:
    """All that the statistics need of a search. It holds no inputs, so that it may be pickled."""

    outline: Summary
    truth: Truth
    trials: list[PooledTrial]
    scoring: Scoring
    candidates: list[Candidate]
    best: int | None

    @property
    def nbytes(self) -> int:
        made = [trial.predictions for trial in self.trials if trial.predictions is not None]
        return sum(each.values.nbytes + getattr(each.scores, "nbytes", 0) for each in made)

    def result(self) -> Result:
        summary, best = self.outline.copy(), self.best
        if best is not None and self.trials[best].predictions is None:
            best = None
        found = summarise_search(self.truth, self.trials, self.scoring, winner=best)
        first = [candidate["rank"] for candidate in found["candidates"]].index(1)
        best = first if best is None else best
        if found["candidates"][best]["score"]["value"] != found["candidates"][first]["score"]["value"]:
            finding: Finding = {
                "code": "another_winner",
                "severity": "info",
                "message": f"On pooled held-out predictions, {found['candidates'][first]['params']} "
                "ranks first. The winner here is best_params_, which scikit-learn's rules chose.",
                "remedy": "See whether the two are tied: then either will do.",
            }
            summary["findings"] = [*summary["findings"], finding]
        summary["hyperparameters"] = found
        return Result(summary, best_params=self.candidates[best].params)


def pool_search(search: FinishedSearch, *, thorough: bool) -> PooledSearch:
    """Pool each candidate's folds. Only if `thorough`, check the data and refit for missing predictions."""
    validation, data, attempts = search.cross_validation, _data(search), search.attempts
    candidates, estimator = validation.candidates, validation.learner.estimator
    out_of_fold = OutOfFold(data.train_gold, [fold.validation for fold in validation.folds])
    truth = out_of_fold.truth
    scorer, scoring, findings = _scoring(search, data.train_gold.truth)
    needs = scoring.metric.needs
    scored = [attempt.observed for row in attempts for attempt in row if attempt.observed]
    repeated = not all(_serves(each.responses, needs) for each in scored)
    if repeated:
        if not thorough:
            raise NoSensitivity("The predictions were not kept.")
        asking = Scorers.of(estimator, scorer, np.nan)
        attempts = validation.run(FoldScorer(asking, {SINGLE: {}}), keep_all_responses=True)
    codec = TargetCodec(truth.task, truth.labels)
    trials = [
        out_of_fold.pool(_trial(*each, codec, needs)) for each in zip(candidates, attempts, strict=True)
    ]
    if search.scorer.train_scores and not findings:
        rows = zip(trials, search.attempts, strict=True)
        trials = [replace(trial, train_score=_train_score(row, search.metric)) for trial, row in rows]
    summary = empty_summary(scoring, truth.task.name, name_of(estimator), data.describe())
    fits = len(candidates) * len(validation.folds)
    summary["fits"] = {"run": fits * (1 + repeated), "reused": 0, "failed": fits - len(scored)}
    summary["findings"] = [*findings, *(check(data.train, None) if thorough else ())]
    summary["versions"] = library_versions(EstimatorFamily.libraries)
    return PooledSearch(summary, truth, trials, scoring.search, candidates, search.best)


def _data(search: FinishedSearch) -> DataSplit:
    learner = search.cross_validation.learner
    # A pipeline's last step may be left for the candidates to fill.
    estimator = configured(learner.estimator, search.cross_validation.candidates[0].params)
    if learner.y is None or not (is_classifier(estimator) or is_regressor(estimator)):
        raise NoSensitivity("sensitivity_ needs a classifier or a regressor, and a search fitted with y.")
    # Without a frame's column names, several labels go by the numbers of their columns.
    y = learner.y if sparse.issparse(learner.y) else np.asarray(learner.y)
    weights = getattr(search.scorer.params.get(search.metric, {}).get("sample_weight"), "values", None)
    about = {"groups": search.groups, "weights": weights, "task": task_of(estimator, y)}
    try:
        corpus = corpus_from_arrays(learner.X, y, **about, raw=True)
    except InputError as error:
        raise NoSensitivity(f"This search has no sensitivity_. {error}") from error
    if len(corpus) != row_count(learner.X):
        raise NoSensitivity("sensitivity_ needs a label for every row, and some are empty. Leave those out.")
    return DataSplit(corpus, None)


def _scoring(search: FinishedSearch, truth: Truth) -> tuple[Any, StudyScoring, list[Finding]]:
    """Return the search's scorer and our scoring for it, or else the usual ones with a finding."""

    def resolved(metric: Any) -> StudyScoring:
        model = search.cross_validation.learner.estimator
        return resolve_scoring(Config.from_layers({"metric": metric, "model": model}), truth)

    usual = "accuracy" if truth.task.has_labels else "r2"
    if search.scoring is None:
        return usual, resolved(usual), []
    if is_metric_scorer(scorer := search.scorer.scorers.by_name.get(search.metric)):
        for metric in (search.scoring, scorer):
            with suppress(InputError):
                return scorer, resolved(metric), []
    finding: Finding = {
        "code": "another_metric",
        "severity": "warning",
        "message": f"The scorer does not work on stored predictions, so these figures are {usual}.",
        "remedy": "Give scoring as a metric's name, or as make_scorer(metric).",
    }
    return usual, resolved(usual), [finding]


def _serves(responses: dict[str, Any], needs: str) -> bool:
    wanted = {"values": {"predict"}, "probabilities": {"predict_proba"}}
    return not wanted.get(needs, {"predict_proba", "decision_function"}).isdisjoint(responses)


def _trial(candidate: Candidate, row: list[FitAttempt], codec: TargetCodec, needs: str) -> Trial:
    if error := next((attempt.error for attempt in row if attempt.error), None):
        return Trial(candidate, (), "failed", error)
    try:
        parts = [(_predictions(attempt.observed, codec, needs), attempt.converged) for attempt in row]
    except ValueError as failure:
        return Trial(candidate, (), "failed", str(failure))
    # The key tells apart the trials of a candidate that is listed twice.
    fits = (FitResult(part, None, np.zeros(0, int), converged, key=str(id(row))) for part, converged in parts)
    return Trial(candidate, tuple(fits))


def _predictions(scored: FoldScores, codec: TargetCodec, needs: str) -> Predictions:
    if not _serves(scored.responses, needs):
        raise ValueError("The estimator could not predict the held-out rows.")
    # A label that no row has is not in the list.
    used = (slice(None), list(codec.labels)) if codec.task.label_sets else slice(None)
    if needs == "values":
        return Predictions(codec.values(scored.responses["predict"])[used])
    scores, probabilities = codec.scores(scored.responses.get, scored.classes)
    if scores is None:
        raise ValueError("The estimator's scores are not one for each class.")
    # A metric of scores reads no labels, and the scorer asked for none.
    unread = np.zeros(scores.shape, bool) if codec.task.label_sets else np.zeros(len(scores), np.int32)
    return Predictions(unread[used], scores[used], probabilities)


def _train_score(row: list[FitAttempt], metric: str) -> float | None:
    scores = [attempt.observed.train for attempt in row if attempt.observed]
    return fmean(each[metric] if isinstance(each, dict) else each for each in scores) if scores else None
