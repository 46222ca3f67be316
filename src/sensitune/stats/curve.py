"""Summarises a learning curve: the measured scores, the forecast and the verdict."""

import statistics
from collections.abc import Sequence

import numpy as np

from sensitune.core.errors import SensituneError
from sensitune.core.predictions import Truth
from sensitune.core.summary import CurveSummary, ExperimentScore, Forecast, Step
from sensitune.core.types import Array
from sensitune.stats.bootstrap import Bootstrap, ResampledScore
from sensitune.stats.growth.advice import addition, decide, target
from sensitune.stats.growth.chosen import forecaster_for, mixed_factor
from sensitune.stats.growth.classes import label_outlooks
from sensitune.stats.growth.forecast import MAX_FACTOR, MAX_SMALLEST_SHARE
from sensitune.stats.growth.points import CurvePoint, MeasuredCurve
from sensitune.stats.inputs import Curve, Measurement, Questions, Scoring
from sensitune.stats.intervals import batch_range, enclosing, finite, score_estimate
from sensitune.stats.metrics.base import defined_mean

FACTORS = (2, 4)


def summarise_curve(truth: Truth, curve: Curve, scoring: Scoring, questions: Questions) -> CurveSummary:
    """Summarise the sizes that were measured. A forecast needs a score from about half of the data."""
    if not curve.steps or not curve.steps[0]:
        raise SensituneError("No model was trained on the full set, so there is no curve to draw.")
    measured = MeasuredCurve(truth, curve, scoring)
    bootstrap, points, full, owned = measured.bootstrap, measured.points, measured.full, measured.owned
    experiments = _experiment_scores(measured, curve.parts)
    rows = [_step(measured, point, own) for point, own in zip(points, experiments, strict=True)]
    steps = sum(map(bool, curve.steps))
    summary: CurveSummary = {
        "steps": rows[:steps],
        "ladder": rows[steps:],
        "scored": len(truth),
        "today": {"size": owned, "score": rows[0]["score"] if owned == full.size else enclosing(np.nan)},
        "forecast": [_unknown(factor, owned) for factor in FACTORS],
        "band": [],
        "verdict": "undecided",
        "next": None,
        "worthwhile": questions.worthwhile or finite(bootstrap.scale.small_difference(full.mean.value)),
        "beats_chance": measured.learned,
        "last_doubling": None,
        "classes": label_outlooks(bootstrap, points, owned, mixed_factor(2, curve.chosen / owned)),
        "add": None,
        "target": None,
        "label_cost": questions.label_cost,
    }
    forecaster = None
    if full.scored and min(point.share for point in measured.scored) <= MAX_SMALLEST_SHARE:
        forecaster = forecaster_for(measured, curve)
        summary["forecast"] = [forecaster.at(factor) for factor in FACTORS]
        summary["band"] = [forecaster.at(MAX_FACTOR ** (part / 24)) for part in range(25)]
        summary["last_doubling"] = measured.last_doubling
        if owned > full.size:
            summary["today"]["score"] = summary["band"][0]["score"]
        factor = (owned + (questions.add or owned)) / owned
        ahead = summary["next"] = forecaster.at(min(factor, MAX_FACTOR))
        summary["verdict"] = decide(
            measured, ahead["gain"], summary["worthwhile"] or 0, at_least=factor > MAX_FACTOR
        )
    if questions.add is not None:
        summary["add"] = addition(forecaster, owned, questions.add, questions.label_cost)
    if questions.target is not None:
        summary["target"] = target(bootstrap.scale, summary["band"], questions.target, questions.label_cost)
    return summary


def _experiment_scores(measured: MeasuredCurve, parts: Sequence[int]) -> list[list[ExperimentScore]]:
    """Score each experiment's model at each size, on the rows that it held out."""
    whole, points = measured.bootstrap, measured.points
    if len(parts) < 2:
        return [_scores(whole, point.measurements, point.draws, point.batches) for point in points]
    found: dict[int, ExperimentScore] = {}
    for part, rows in enumerate(np.split(np.arange(len(whole.truth)), np.cumsum(parts)[:-1])):
        own = [one for point in points for one in point.measurements if one.part == part]
        bootstrap, models = Bootstrap(whole.truth.take(rows), whole.scoring), [one.predictions for one in own]
        scores = _scores(bootstrap, own, bootstrap.draws(models), bootstrap.batches(models))
        found |= zip(map(id, own), scores, strict=True)
    return [[found[id(one)] for one in point.measurements] for point in points]


def _scores(
    bootstrap: Bootstrap, measurements: Sequence[Measurement], draws: Sequence[ResampledScore], batches: Array
) -> list[ExperimentScore]:
    return [
        {
            "experiment": measured.experiment,
            "size": measured.size,
            "score": score_estimate(bootstrap, own_draws),
            "train_score": finite(measured.train_score),
            "batch_range": batch_range(bootstrap, own_batches),
        }
        for measured, own_draws, own_batches in zip(measurements, draws, batches, strict=True)
    ]


def _step(measured: MeasuredCurve, point: CurvePoint, experiments: list[ExperimentScore]) -> Step:
    train_scores = [score for trained in experiments if (score := trained["train_score"]) is not None]
    return {
        "size": point.size,
        "score": measured.score(point),
        "train_score": finite(statistics.mean(train_scores)) if train_scores else None,
        "change": measured.change(point),
        "batch_range": batch_range(measured.bootstrap, defined_mean(point.batches)),
        "experiments": experiments,
    }


def _unknown(factor: int, size: int) -> Forecast:
    return {"factor": factor, "size": factor * size, "score": enclosing(np.nan), "gain": enclosing(np.nan)}
