"""Summarises a learning curve: the measured scores, the forecast and the verdict."""

import statistics

import numpy as np

from sensitune.core.errors import SensituneError
from sensitune.core.predictions import Truth
from sensitune.core.summary import CurveSummary, ExperimentScore, Forecast, Step
from sensitune.stats.bootstrap import Bootstrap
from sensitune.stats.growth.advice import addition, decide, last_doubling, still_rises, target
from sensitune.stats.growth.classes import label_outlooks
from sensitune.stats.growth.forecast import MAX_FACTOR, MAX_SMALLEST_SHARE, Forecaster
from sensitune.stats.growth.points import CurvePoint, measure
from sensitune.stats.inputs import Curve, Questions, Scoring
from sensitune.stats.intervals import batch_range, difference_estimate, enclosing, finite, score_estimate
from sensitune.stats.metrics.base import defined_mean
from sensitune.stats.significance import beats_chance

FACTORS = (2, 4)


def summarise_curve(truth: Truth, curve: Curve, scoring: Scoring, questions: Questions) -> CurveSummary:
    """Summarise the sizes that were measured. A forecast needs a score from about half of the data."""
    if not curve.steps or not curve.steps[0]:
        raise SensituneError("No model was trained on the full set, so there is no curve to draw.")
    bootstrap = Bootstrap(truth, scoring)
    steps, ladder = ([size for size in sizes if size] for sizes in (curve.steps, curve.ladder))
    points = measure(bootstrap, steps + ladder)
    full, scored = points[0], [point for point in points if point.scored]
    rows = [_step(bootstrap, point, full) for point in points]
    learned = beats_chance(bootstrap, full.measurements[0].predictions, full.draws[0], 1 - scoring.confidence)
    summary: CurveSummary = {
        "steps": rows[: len(steps)],
        "ladder": rows[len(steps) :],
        "forecast": [_unknown(factor, full.size) for factor in FACTORS],
        "band": [],
        "verdict": "undecided",
        "beats_chance": learned,
        "last_doubling": None,
        "classes": label_outlooks(bootstrap, points),
        "add": None,
        "target": None,
        "label_cost": questions.label_cost,
    }
    spread = full.scored and min(point.share for point in scored) <= MAX_SMALLEST_SHARE
    forecaster = Forecaster(bootstrap, scored) if spread else None
    if forecaster:
        summary["forecast"] = [forecaster.at(factor) for factor in FACTORS]
        summary["band"] = [forecaster.at(MAX_FACTOR ** (part / 24)) for part in range(25)]
        summary["last_doubling"], rises = last_doubling(bootstrap, scored), still_rises(bootstrap, scored)
        summary["verdict"] = decide(bootstrap, full.mean.value, rises, learned, summary["forecast"][0])
    if questions.add is not None:
        summary["add"] = addition(forecaster, full.size, questions.add, questions.label_cost)
    if questions.target is not None:
        summary["target"] = target(bootstrap.scale, summary["band"], questions.target, questions.label_cost)
    return summary


def _step(bootstrap: Bootstrap, point: CurvePoint, full: CurvePoint) -> Step:
    experiments: list[ExperimentScore] = [
        {
            "experiment": measured.experiment,
            "size": measured.size,
            "score": score_estimate(bootstrap, draws),
            "train_score": finite(measured.train_score),
            "batch_range": batch_range(bootstrap, batches),
        }
        for measured, draws, batches in zip(point.measurements, point.draws, point.batches, strict=True)
    ]
    train_scores = [score for trained in experiments if (score := trained["train_score"]) is not None]
    # Small sets repeat the full size among their steps.
    changed = full if point.size == full.size else point
    return {
        "size": point.size,
        "score": score_estimate(bootstrap, point.mean),
        "train_score": finite(statistics.mean(train_scores)) if train_scores else None,
        "change": difference_estimate(
            bootstrap, changed.mean, full.mean, point.mean_variance + full.mean_variance
        ),
        "batch_range": batch_range(bootstrap, defined_mean(point.batches)),
        "experiments": experiments,
    }


def _unknown(factor: int, size: int) -> Forecast:
    return {"factor": factor, "size": factor * size, "score": enclosing(np.nan), "gain": enclosing(np.nan)}
