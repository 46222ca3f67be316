"""A search's held-out predictions to the result that `hyperparameter_sensitivity` gives."""

from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier, is_regressor
from sklearn.exceptions import ConvergenceWarning

from sensitune.api.analyses import task_of
from sensitune.api.result import Result
from sensitune.core.errors import InputError
from sensitune.core.predictions import Predictions, Truth
from sensitune.core.summary import Finding, Summary
from sensitune.core.types import Params
from sensitune.data.arrays import corpus_from_arrays
from sensitune.data.checks import check
from sensitune.models.estimator.answers import Answers
from sensitune.models.estimator.family import EstimatorFamily, name_of
from sensitune.models.estimator.settings import configured
from sensitune.sklearn_search.fits import Outcome, Scored
from sensitune.sklearn_search.metric import metric_for, scorer_name
from sensitune.sklearn_search.record import NoSensitivity, Searched
from sensitune.sklearn_search.scoring import SINGLE, Scoring
from sensitune.stats import inputs
from sensitune.stats.search import summarise_search
from sensitune.study.config import Config
from sensitune.study.notation import plain
from sensitune.study.scoring import resolve_scoring
from sensitune.study.study import library_versions
from sensitune.study.summary import empty_summary
from sensitune.tasks.data_split import DataSplit
from sensitune.tasks.evaluation import OutOfFold


@dataclass(frozen=True)
class Evidence:
    """All that the statistics need, with no inputs in it."""

    outline: Summary
    truth: Truth
    trials: list[inputs.PooledTrial]
    scoring: inputs.Scoring
    candidates: list[Params]
    best: int | None

    @property
    def size(self) -> int:
        made = [trial.predictions for trial in self.trials if trial.predictions is not None]
        return sum(each.values.nbytes + getattr(each.scores, "nbytes", 0) for each in made)


def gather(searched: Searched, *, thorough: bool) -> Evidence:
    """Only when `thorough` is the data checked, and are fits repeated for predictions that were not kept."""
    learner, sets = searched.learner, _sets(searched)
    truth = OutOfFold(sets.train_gold, [fold.validation for fold in searched.folds]).truth
    metric, findings = metric_for(searched.scoring, learner.scoring.scorers.get(searched.metric), truth)
    scorings = resolve_scoring(Config.from_layers(metric), sets.train_gold.truth)
    outcomes, needs = searched.outcomes, scorings.metric.needs
    scored = [each.attempt.observed for row in outcomes for each in row if each.attempt.observed]
    repeated = not all(_serves(each.responses, needs) for each in scored)
    if repeated:
        if not thorough:
            raise NoSensitivity("The predictions were not kept.")
        asking = Scoring.of(learner.estimator, scorer_name(scorings.metric, truth.task), np.nan)
        outcomes = searched.rerun(
            replace(learner, scoring=asking, score_params={SINGLE: {}}, train_scores=False)
        )
    answers = Answers(truth.task.name, truth.labels)
    trials = [_trial(*each, answers, needs) for each in zip(searched.candidates, outcomes, strict=True)]
    if learner.train_scores and not findings:
        rows = zip(trials, searched.outcomes, strict=True)
        trials = [replace(trial, train_score=_train_score(row, searched.metric)) for trial, row in rows]
    summary = empty_summary(scorings, truth.task.name, name_of(learner.estimator), sets.describe())
    fits = len(searched.candidates) * len(searched.folds)
    summary["fits"] = {"run": fits * (1 + repeated), "reused": 0, "failed": fits - len(scored)}
    summary["findings"] = [*findings, *(check(sets.train, None) if thorough else ())]
    summary["versions"] = library_versions(EstimatorFamily.libraries)
    return Evidence(summary, truth, trials, scorings.search, searched.candidates, searched.best)


def summarised(evidence: Evidence) -> Result:
    summary, best = evidence.outline.copy(), evidence.best
    if best is not None and evidence.trials[best].predictions is None:
        best = None
    found = summarise_search(evidence.truth, evidence.trials, evidence.scoring, winner=best)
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
    return Result(summary, best_params=evidence.candidates[best])


def _sets(searched: Searched) -> DataSplit:
    # A pipeline's last stage may be left for the candidates to fill.
    estimator = configured(searched.learner.estimator, searched.candidates[0])
    sample = searched.learner.sample
    if sample.y is None or not (is_classifier(estimator) or is_regressor(estimator)):
        raise NoSensitivity("sensitivity_ needs a classifier or a regressor, and a search fitted with y.")
    # Without a frame's column names, several labels go by the numbers of their columns.
    targets = sample.y if sparse.issparse(sample.y) else np.asarray(sample.y)
    about = {"groups": searched.groups, "weights": searched.weights, "task": task_of(estimator, targets)}
    try:
        corpus = corpus_from_arrays(sample.X, targets, **about, raw=True)
    except InputError as error:
        raise NoSensitivity(f"This search has no sensitivity_. {error}") from error
    if len(corpus) < len(sample):
        raise NoSensitivity("sensitivity_ needs a label for every row, and some are empty. Leave those out.")
    return DataSplit(corpus, None)


def _serves(responses: dict[str, Any], needs: str) -> bool:
    wanted = {"values": {"predict"}, "probabilities": {"predict_proba"}}
    return not wanted.get(needs, {"predict_proba", "decision_function"}).isdisjoint(responses)


def _trial(params: Params, row: list[Outcome], answers: Answers, needs: str) -> inputs.PooledTrial:
    error = next((outcome.attempt.error for outcome in row if outcome.attempt.error), None)
    if error is None:
        try:
            parts = [_predictions(outcome.attempt.observed, answers, needs) for outcome in row]
        except ValueError as failure:
            error = str(failure)
        else:
            warned = [category for outcome in row for category, _ in outcome.warnings]
            converged = not any(issubclass(category, ConvergenceWarning) for category in warned)
            return inputs.PooledTrial(plain(params), Predictions.join(parts), converged=converged)
    return inputs.PooledTrial(plain(params), None, error=error)


def _predictions(scored: Scored, answers: Answers, needs: str) -> Predictions:
    responses = scored.responses
    if not _serves(responses, needs):
        raise ValueError("The estimator could not predict the held-out rows.")
    # A label that no row has is not in the list.
    used = (slice(None), list(answers.labels)) if answers.task == "multilabel" else slice(None)
    if needs == "values":
        return Predictions(answers.values(responses["predict"])[used])
    scores, probabilities = answers.scores(responses.get, scored.classes)
    if scores is None:
        raise ValueError("The estimator's scores are not one for each class.")
    # A metric of scores reads no labels, and the scorer asked for none.
    unread = np.zeros(scores.shape, bool) if answers.task == "multilabel" else np.zeros(len(scores), np.int32)
    return Predictions(unread[used], scores[used], probabilities)


def _train_score(row: list[Outcome], metric: str) -> float | None:
    scores = [outcome.attempt.observed.train for outcome in row if outcome.attempt.observed]
    return fmean(each[metric] if isinstance(each, dict) else each for each in scores) if scores else None
