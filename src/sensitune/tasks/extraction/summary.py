"""Adds each field's scores, mistakes, search and learning curve to an extraction run's summary."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from sensitune.core.params import param_key
from sensitune.core.predictions import Predictions, Truth
from sensitune.core.spans import SpanPredictions
from sensitune.core.summary import AutomationPoint, FieldSummary, SearchSummary, Summary
from sensitune.core.trial import FitResult
from sensitune.core.types import Array, Rows
from sensitune.models.extraction.params import field_params
from sensitune.stats.bootstrap import Bootstrap
from sensitune.stats.curve import summarise_curve
from sensitune.stats.inputs import Scoring
from sensitune.stats.intervals import score_estimate
from sensitune.stats.scores import estimate, plain_score
from sensitune.stats.search import summarise_search
from sensitune.stats.significance import corrected_score
from sensitune.tasks.evaluation import CurveFits, Evaluation, OutOfFold, StudyScoring
from sensitune.tasks.extraction.by_field import field_predictions, field_truth
from sensitune.tasks.extraction.gold import SpanGold, count_outcomes
from sensitune.tasks.extraction.mistakes import (
    confusions_by_field,
    mistakes_by_field,
    unmatched_values,
    unreachable_gold,
)
from sensitune.tasks.extraction.unseen import unseen_value_conditions

FIELD_METRICS = ("precision", "recall", "f1", "accuracy")
AUTOMATION_POINTS = 20


def add_fields(
    summary: Summary, evaluation: Evaluation, tested: SpanPredictions | None, scoring: StudyScoring
) -> None:
    """Complete a summary that has the overall results. `tested` is the saved model's calibrated output."""
    train: Any = evaluation.train
    test: Any = evaluation.test
    trained = dict(zip(train.labels, train.counts.sum(axis=0).tolist(), strict=True))
    winner = (
        evaluation.trials[evaluation.best].candidate.described if evaluation.trials else evaluation.params
    )
    fields: dict[str, FieldSummary] = {
        label: {
            "train": trained.get(label, 0),
            "test": 0,
            "scored_by": "value" if by_value else "span",
            "scores": {},
            "ceiling": None,
            "params": field_params(evaluation.params, label),
            "own_params": label in winner.get("fields", {})
            or field_params(evaluation.params, label) != field_params(winner, label),
            "errors": [],
            "automation": [],
        }
        for label, by_value in zip((test or train).labels, (test or train).by_value, strict=True)
    }
    summary["fields"] = fields
    summary["findings"] += unreachable_gold(train, test)
    if tested is not None:
        _add_test_results(summary, train, test, tested, scoring)
    if evaluation.out_of_fold is not None:
        _add_searches(summary, evaluation, evaluation.out_of_fold, scoring.search)
    if evaluation.curve is not None:
        _add_curves(summary, evaluation.curve, scoring)
    summary["fields"] = dict(sorted(fields.items(), key=lambda item: -_gain_from_doubling(item[1])))


def automation_curve(
    truth: Truth, owners: Rows, confidences: Array, hits: Array, scoring: Scoring
) -> list[AutomationPoint]:
    """Return, at falling thresholds of confidence, how many values are accepted and how many are right.

    The arrays give each predicted value's document, its confidence, and whether it is right.
    """
    if not len(hits):
        return []
    confidences = np.nan_to_num(confidences)
    shares = np.arange(AUTOMATION_POINTS) / AUTOMATION_POINTS
    thresholds = np.unique(np.quantile(confidences, shares, method="lower"))[::-1].tolist()
    accepted = [confidences >= threshold for threshold in thresholds]
    pooled = replace(truth, labels=("all",), values=truth.values.sum(axis=1, keepdims=True))
    tallies = [
        count_outcomes(pooled.values, owners[kept], np.zeros(kept.sum(), int), hits[kept])
        for kept in accepted
    ]
    bootstrap = Bootstrap(pooled, replace(scoring, metric="precision_micro"))
    gold = int(truth.values.sum())
    return [
        {
            "confidence": threshold,
            "accepted": int(kept.sum()),
            "share": float(kept.mean()),
            "precision": score_estimate(bootstrap, draws),
            "recall": int(hits[kept].sum()) / gold if gold else None,
        }
        for threshold, kept, draws in zip(thresholds, accepted, bootstrap.draws(tallies), strict=True)
    ]


class _TrainingScores:
    """Scores fits on their own training rows, for one field at a time. Each fit is tallied once."""

    def __init__(self, gold: SpanGold, scoring: Scoring) -> None:
        self._gold, self._scoring = gold, scoring
        self._totals: dict[str, Array] = {}

    def of(self, fit: FitResult, field: int) -> float | None:
        if fit.key not in self._totals:
            tallies = self._gold.scorable(fit.training, fit.training_rows).values
            weights = self._gold.truth.take(fit.training_rows).weights
            weights = np.ones(len(tallies)) if weights is None else weights
            self._totals[fit.key] = np.einsum("d,dfk->fk", weights, tallies)
        # Every metric follows from the totals, which therefore stand in as a single document.
        total = self._totals[fit.key][None, field : field + 1]
        gold = total[..., 0] + total[..., 2]
        if not gold.any():
            return None
        return plain_score(Truth(self._gold.truth.task, (field,), gold), Predictions(total), self._scoring)


def _add_test_results(
    summary: Summary,
    train: SpanGold,
    gold: SpanGold,
    predictions: SpanPredictions,
    study_scoring: StudyScoring,
) -> None:
    truth, scoring = gold.truth, study_scoring.curve
    hits, owners, confidences = gold.hits(predictions), predictions.owners, predictions.confidences
    tallies = count_outcomes(gold.counts, owners, predictions.fields, hits)
    unmatched = unmatched_values(gold, predictions, hits)
    mistakes = mistakes_by_field(gold, unmatched, examples=study_scoring.examples)
    confusions = confusions_by_field(gold, unmatched, examples=study_scoring.examples)
    summary["ceiling"] = _share_findable(gold.unfindable.sum(), int(gold.counts.sum()))
    summary["automation"] = automation_curve(truth, owners, confidences, hits, scoring)
    for number, label in enumerate(gold.labels):
        field, own = summary["fields"][label], predictions.fields == number
        own_truth, own_tallies = field_truth(truth, number), field_predictions(tallies, number)
        field["test"] = int(own_truth.values.sum())
        field["scores"] = {
            metric: estimate(own_truth, own_tallies, replace(scoring, metric=metric))
            for metric in FIELD_METRICS
        }
        field["ceiling"] = _share_findable(gold.unfindable[number], field["test"])
        field["errors"], field["confusions"] = mistakes[label], confusions[label]
        field["automation"] = automation_curve(own_truth, owners[own], confidences[own], hits[own], scoring)
    for condition, rows in unseen_value_conditions(train, gold, tallies, scoring):
        number = gold.position[condition["column"]]
        own = (predictions.fields == number) & np.isin(owners, rows)
        condition["automation"] = automation_curve(
            field_truth(truth, number).take(rows),
            np.searchsorted(rows, owners[own]),
            confidences[own],
            hits[own],
            scoring,
        )
        summary["conditions"].append(condition)


def _add_searches(summary: Summary, evaluation: Evaluation, out_of_fold: OutOfFold, scoring: Scoring) -> None:
    trials, winner, truth = evaluation.trials, evaluation.best, out_of_fold.truth
    assert isinstance(out_of_fold.gold, SpanGold)
    training, optimism = _TrainingScores(out_of_fold.gold, scoring), 0.0
    shares = truth.values.sum(axis=0) / max(truth.values.sum(), 1)
    for number in np.flatnonzero(shares).tolist():
        label = truth.labels[number]
        field = summary["fields"][label]
        keys = [param_key(field_params(trial.candidate.described, label)) for trial in trials]
        used = next(
            (at for at in (winner, *range(len(keys))) if keys[at] == param_key(field["params"])), winner
        )
        pooled = [out_of_fold.pool(trial, lambda fit: training.of(fit, number)) for trial in trials]  # noqa: B023
        pooled = [
            replace(
                one,
                predictions=one.predictions and field_predictions(one.predictions, number),
                partial=one.partial and field_predictions(one.partial, number),
            )
            for one in pooled
        ]
        found = summarise_search(field_truth(truth, number), pooled, scoring, used, evaluation.history)
        field["hyperparameters"] = found
        found["best"]["test"] = field["scores"].get(summary["metric"].partition("_")[0])
        optimism += shares[number] * _optimism(found, used) * (used != winner)
    mixture = evaluation.final_trial
    if mixture is not None and [fit.key for fit in mixture.fits] != [fit.key for fit in trials[winner].fits]:
        # The mixture had the luck of the overall winner, and then that of each field's own choice.
        overall, bootstrap = summary["hyperparameters"], Bootstrap(truth, scoring)
        (draws,) = bootstrap.draws([out_of_fold.scorable(mixture)])
        overall["best"]["corrected"] = corrected_score(
            bootstrap, draws, _optimism(overall, winner) + optimism
        )


def _add_curves(summary: Summary, curve: CurveFits, scoring: StudyScoring) -> None:
    assert isinstance(curve.train, SpanGold)
    training, truth = _TrainingScores(curve.train, scoring.curve), curve.truth
    for number in np.flatnonzero(truth.values.any(axis=0)).tolist():
        field = summary["fields"][truth.labels[number]]
        measured = curve.measure(
            partial(training.of, field=number),
            field.get("hyperparameters"),
            partial(field_predictions, field=number),
        )
        drawn = summarise_curve(field_truth(truth, number), measured, scoring.curve, scoring.questions)
        field["dataset"] = {**drawn, "params": field["params"]}


def _optimism(found: SearchSummary, candidate: int) -> float:
    plain, corrected = found["candidates"][candidate]["score"]["value"], found["best"]["corrected"]["value"]
    return 0.0 if plain is None or corrected is None else plain - corrected


def _share_findable(unfindable: int, values: int) -> float | None:
    return float(1 - unfindable / values) if values else None


def _gain_from_doubling(field: FieldSummary) -> float:
    gain = field["dataset"]["forecast"][0]["gain"]["value"] if "dataset" in field else None
    return -np.inf if gain is None else gain
