"""Forecasts what more labels bring, whether they are drawn at random or chosen by `select`.

A chosen label is worth some number of random ones. The replay measures that number on a part of the user's
labels, and the learning curve's forecast turns random labels into a gain.
"""

from statistics import NormalDist
from typing import Literal, TypeGuard

import numpy as np

from sensitune.core.estimates import as_array
from sensitune.core.summary import CurveSummary, Estimate, Forecast
from sensitune.core.types import Array
from sensitune.labelling.replay import ChoosingDecision, Replay, judge_choosing
from sensitune.models.family import Progress
from sensitune.stats.growth.chosen import mixed_worth
from sensitune.stats.growth.forecast import MAX_FACTOR
from sensitune.stats.intervals import enclosing, normal_scores
from sensitune.stats.metrics.base import MetricScale
from sensitune.storage.snapshot import Snapshot
from sensitune.study.scoring import stored_scoring
from sensitune.study.summary import summarise_learning_curve

# The replay adds so many times as many random labels as chosen ones, to show the random curve's slope.
MULTIPLES = (1, 3)
# A chosen label's worth in the next batch, before the replay has measured it: log-normal, with this median
# and this standard deviation. `stats.growth.chosen` has its own figure for the rows of earlier rounds.
PRIOR_WORTH, PRIOR_SPREAD = 1.8, 0.6
# How far its logarithm moves between the replay and the user's own size, batch and pool.
WORTH_DRIFT = 0.3
# A chosen batch's outcome strays further from its forecast than a random batch's does, by this factor.
CHOICE_LUCK = 1.3
# The exponent of the power law through the replay's sizes, which are too few to show their own.
_EXPONENT = 0.3
# Chosen labels may be worth more random ones than the forecast reaches. A doubling then brings this share of
# what the one before did.
_LATER_DOUBLING = 0.7
_DRAWS = 200

type _Part = Literal["score", "gain"]


def outcomes(estimate: Estimate, confidence: float) -> Array:
    """Return equally likely values, in rising order, which spread on each side as the interval says."""
    return _spread(as_array(estimate), confidence)


def _spread(ends: Array, confidence: float) -> Array:
    """Add a last axis of outcomes to values, low ends and high ends."""
    value, low, high = ends[..., None]
    places = normal_scores(_DRAWS) / NormalDist().inv_cdf((1 + confidence) / 2)
    return value + np.abs(places) * (np.where(places > 0, high, low) - value)


def central(value: float, draws: Array, confidence: float) -> Estimate:
    return enclosing(value, *np.quantile(draws, (1 + np.array([-1, 1]) * confidence) / 2))


def worth_of_choosing(decision: ChoosingDecision, confidence: float) -> Array:
    """Return equally likely numbers of random labels that one label from `select` is worth."""
    if not decision.chooses:
        return np.ones(1)
    logs = np.linspace(-2, 3, 101)
    log_density = -(((logs - np.log(PRIOR_WORTH)) / PRIOR_SPREAD) ** 2) / 2
    if decision.replay is not None:
        log_density += np.nan_to_num(_log_likelihood(decision.replay, np.exp(logs), confidence))
    density = np.exp(log_density - log_density.max())
    mean = np.average(logs, weights=density)
    spread = np.hypot(np.sqrt(np.average((logs - mean) ** 2, weights=density)), WORTH_DRIFT)
    return np.exp(mean + spread * normal_scores(_DRAWS))


def _log_likelihood(replay: Replay, worths: Array, confidence: float) -> Array:
    """Compare the chosen labels' gain with that of as many random ones as they would be worth."""

    def shape(multiples: Array) -> Array:
        return 1 - (1 + multiples * replay.added / replay.start) ** -_EXPONENT

    sign, shapes = 1 if replay.greater_is_better else -1, shape(np.array(list(replay.random)))
    gains = sign * np.array([gain["value"] for gain in (*replay.random.values(), replay.chosen)], float)
    slope = max(shapes @ gains[:-1] / (shapes @ shapes), 0)
    error = outcomes(replay.advantage[1], confidence).std()
    return -(((gains[-1] - slope * shape(worths)) / max(error, 1e-12)) ** 2) / 2


def has_forecast(curve: CurveSummary | None) -> TypeGuard[CurveSummary]:
    return bool(curve and curve["band"])


class LabelsForecast:
    """Reads a learning curve's forecast at any number of further labels, each worth some random ones."""

    def __init__(self, curve: CurveSummary, scale: MetricScale, confidence: float) -> None:
        known = {one["factor"]: one for one in (*curve["band"], curve["next"]) if one}
        self._points = [known[factor] for factor in sorted(known)]
        self._scale, self._confidence, self.owned = scale, confidence, curve["today"]["size"]
        self.most_labels = round((MAX_FACTOR - 1) * self.owned)

    def at(self, labels: int, worths: Array) -> Forecast:
        """Return the score and the gain. `worths` are equally likely values of one label, in random ones."""
        score, gain = (self._estimate(part, labels, worths) for part in ("score", "gain"))
        return {"factor": 1 + labels / self.owned, "size": self.owned + labels, "score": score, "gain": gain}

    def chance(self, labels: int, worths: Array, target: float) -> float:
        """Return the chance that the score reaches the target."""
        scores = self._outcomes(
            "score", self._edges("score", labels * worths), chosen=len(worths) > 1 and labels > 0
        )
        return float((self._scale.sign * (scores - target) >= 0).mean())

    def _estimate(self, part: _Part, labels: int, worths: Array) -> Estimate:
        edges = self._edges(part, labels * worths)
        if len(worths) == 1:
            return enclosing(*edges[:, 0])
        return central(float(edges[0].mean()), self._outcomes(part, edges, chosen=True), self._confidence)

    def _outcomes(self, part: _Part, edges: Array, *, chosen: bool) -> Array:
        edges = edges[0] + (edges - edges[0]) * (CHOICE_LUCK if chosen else 1)
        return self._in_range(part, _spread(edges, self._confidence))

    def _edges(self, part: _Part, labels: Array) -> Array:
        """Return the value, the low end and the high end at each number of random labels."""
        doublings = np.log2([point["factor"] for point in self._points])
        wanted, last, edges = np.log2(1 + labels / self.owned), doublings[-1], []
        beyond = (
            _LATER_DOUBLING * (1 - _LATER_DOUBLING ** np.maximum(wanted - last, 0)) / (1 - _LATER_DOUBLING)
        )
        for known in np.transpose([as_array(point[part]) for point in self._points]):
            last_doubling = known[-1] - np.interp(last - 1, doublings, known)
            edges.append(np.interp(wanted, doublings, known) + beyond * last_doubling)
        return self._in_range(part, np.array(edges))

    def _in_range(self, part: _Part, values: Array) -> Array:
        today = self._points[0]["score"]["value"] or 0.0
        return self._scale.clip(values) if part == "score" else self._scale.clip_change(today, values)


def labelling_forecast(
    run: Snapshot,
    labels: int,
    *,
    selected_share: float,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Forecast | None:
    """Return what a run expects of so many more labels, or None if it has no forecast that far."""
    scoring = stored_scoring(run, {})
    curve, confidence = summarise_learning_curve(run, scoring), scoring.curve.confidence
    if not has_forecast(curve):
        return None
    forecast, worths = LabelsForecast(curve, scoring.metric.scale, confidence), np.ones(1)
    if labels > forecast.most_labels:
        return None
    if selected_share:
        decision = judge_choosing(run, MULTIPLES, jobs=jobs, progress=progress)
        worths = mixed_worth(
            worth_of_choosing(decision, run.manifest["config"]["confidence"]), selected_share
        )
    return forecast.at(labels, worths)
