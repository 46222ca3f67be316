"""Adds to a summary what can be accepted unchecked at a precision. Thresholds are chosen out of fold."""

from dataclasses import replace

import numpy as np

from sensitune.core.estimates import as_array
from sensitune.core.predictions import Predictions
from sensitune.core.summary import LabelThreshold, ShareForecast, Summary, Threshold, Thresholds
from sensitune.core.types import State
from sensitune.data.wording import warning
from sensitune.stats.automation import (
    Answers,
    choose_threshold,
    confirm,
    forecast_gains,
    safety_margin,
)
from sensitune.stats.curve import FACTORS
from sensitune.stats.inputs import Measurement, Scoring
from sensitune.stats.intervals import enclosing
from sensitune.storage.snapshot import Snapshot
from sensitune.study.probabilities import calibration_of, calibration_trial
from sensitune.tasks.evaluation import CurveFits, Evaluation, StudyScoring


def add_thresholds(summary: Summary, run: Snapshot, evaluation: Evaluation, scoring: StudyScoring) -> None:
    task, test, folds = run.data.task, evaluation.test, run.out_of_fold
    if (precision := scoring.precision or task.usual_precision) is None:
        return
    trial, calibration = calibration_trial(run), calibration_of(run)
    final = run.fits.scored(evaluation.final).validation
    if not (test and folds and trial and calibration and task.is_rated(final, calibration)):
        message = (
            "No thresholds were chosen. That takes folds, a test set, and a saved model with its scores."
        )
        remedy = "Repeat the run with a test set, enough time, and --keep-models final or all."
        summary["findings"] += [warning("no_thresholds", message, remedy)] if scoring.precision else []
        return
    known = task.rate(folds.joined(trial), calibration, folds.gold, folds.rows)
    fresh = task.rate(final, calibration, test, np.arange(len(test.truth)))
    margin = safety_margin(len(folds.truth), len(test.truth))

    def measure(choosing: Answers, confirming: Answers) -> Threshold:
        threshold = choose_threshold(choosing, folds.truth, precision, margin)
        return confirm(confirming, test.truth, threshold, scoring.curve.confidence)

    common = measure(known[0], fresh[0])
    labels: list[LabelThreshold] = []
    for code, label in enumerate(run.data.train_labels):
        choosing, confirming = (answers.where(answers.labels == code) for answers, _ in (known, fresh))
        at_common = confirm(confirming, test.truth, common["threshold"], scoring.curve.confidence)
        labels.append({"label": label, **measure(choosing, confirming), "common": at_common})
    thresholds: Thresholds = {
        "goal": precision,
        "answers": common,
        "documents": measure(known[1], fresh[1]),
        "labels": labels,
        "forecast": [],
    }
    if evaluation.curve is not None:
        thresholds["forecast"] = _forecast(thresholds, run, evaluation.curve, calibration, scoring.curve)
    summary["thresholds"] = thresholds


def _forecast(
    thresholds: Thresholds, run: Snapshot, fits: CurveFits, calibration: State, scoring: Scoring
) -> list[ShareForecast]:
    """Forecast the share of whole documents, from how the best possible share grows along the curve."""
    task, today = run.data.task, thresholds["documents"]
    other_labels = len(fits.parts) > 1 and run.data.all_labels != run.data.train_labels
    if today["threshold"] is None or other_labels or not (run.manifest["keeps_scores"] or task.has_spans):
        return []
    rated: dict[str, Predictions] = {}

    def measure(size: list[Measurement], step: int) -> list[Measurement]:
        for one in fits.experiments.values():
            if (fit := one.fits[step]).key not in rated:
                answers = run.fits.scored(fit).validation
                _, documents = task.rate(answers, calibration, fits.scored, fits.parts[one.part])
                rated[fit.key] = Predictions(np.column_stack([documents.confidences, documents.hits]))
        return [
            replace(one, predictions=rated[fits.experiments[one.experiment].fits[step].key]) for one in size
        ]

    curve = fits.measure(lambda fit: None)
    ladder = [measure(list(size), step) for size, step in zip(curve.ladder, fits.ladder, strict=True)]
    curve = replace(curve, steps=[measure(list(curve.steps[0]), fits.steps[0])], ladder=ladder)
    # The threshold keeps a margin, so it works at a higher precision than the goal.
    reached = max(thresholds["goal"], today["precision"]["value"] or 0)
    now = as_array(today["share"])
    found: list[ShareForecast] = []
    for factor, (size, gain) in zip(
        FACTORS, forecast_gains(fits.truth, curve, reached, scoring, FACTORS), strict=False
    ):
        rise = as_array(gain)
        reach = np.hypot(now - now[0], rise - rise[0]) * [0, -1, 1]
        found.append(
            {"factor": factor, "size": size, "share": enclosing(*np.clip(now[0] + rise[0] + reach, 0, 1))}
        )
    return found
