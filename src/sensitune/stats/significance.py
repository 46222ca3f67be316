"""Tells real differences from chance: against guessing, and among the candidates of a search."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from sensitune.core.predictions import Predictions
from sensitune.core.summary import Estimate
from sensitune.core.types import Array
from sensitune.stats.bootstrap import Bootstrap, ResampledScore, plain_value
from sensitune.stats.intervals import critical_value, difference_error, resolution, score_estimate
from sensitune.stats.metrics.base import defined_mean, divide

SHUFFLES = 4


def beats_chance(bootstrap: Bootstrap, model: Predictions, draws: ResampledScore, alpha: float) -> bool:
    """Test at level `alpha` whether the predictions score higher than they do when shuffled.

    Without this, a model that merely spreads its guesses over more labels would count as better by macro-F1.
    """
    if bootstrap.truth.task.has_spans:
        return draws.value > 0
    chance = ResampledScore.mean(bootstrap.draws(list(_shuffled(bootstrap, model))))
    lead = bootstrap.scale.sign * (draws.value - chance.value)
    return bool(lead > critical_value(bootstrap, 1 - alpha) * difference_error(bootstrap, draws, chance))


def error_over_chance(bootstrap: Bootstrap, model: Predictions, score: float) -> float:
    """Return (1 - score) / (1 - chance), capped at 1, for a share. Other metrics give 0."""
    scale = bootstrap.scale
    if not scale.is_share or bootstrap.truth.task.has_spans:
        return 0.0
    chance = chance_score(bootstrap, model)
    return float(np.fmin(divide(scale.shortfall(score), scale.shortfall(chance), 0.0), 1))


def chance_score(bootstrap: Bootstrap, model: Predictions) -> float:
    """Return the score of the predictions when they are dealt to the documents at random."""
    if bootstrap.truth.task.has_spans:
        return 0.0
    shuffled = next(_shuffled(bootstrap, model))
    return plain_value(bootstrap.metric, bootstrap.truth, shuffled, bootstrap.resamples.plain)


def _shuffled(bootstrap: Bootstrap, model: Predictions) -> Iterator[Predictions]:
    rng = np.random.default_rng(bootstrap.scoring.seed)
    return (model.take(rng.permutation(len(bootstrap.truth))) for _ in range(SHUFFLES))


def optimism(
    bootstrap: Bootstrap,
    models: Sequence[Predictions],
    draws: Sequence[ResampledScore],
    handicaps: Array | float = 0.0,
    winner: int | None = None,
) -> float:
    """Estimate how much the best score is inflated by being picked (BBC-CV, Tsamardinos et al. 2018).

    Each resample picks its own winner, which is scored on the units left out. Those are few, which lowers a
    macro average, so each candidate's left-out scores are first shifted to average its plain score.
    `handicaps` are taken off the scores when a winner is picked, and only then. `winner` is the real one,
    where some of the models only stand in for rivals.
    """
    sign, values = bootstrap.scale.sign, np.array([model.value for model in draws])
    picks = np.argmax(np.array([sign * model.samples for model in draws]).T - handicaps, axis=1)
    picked, rows = np.unique(picks, return_inverse=True)
    if len(picked) == 1:
        return 0.0
    left_out = bootstrap.left_out([models[candidate] for candidate in picked])
    means = defined_mean(left_out.T)
    deviations = np.nan_to_num(left_out[rows, np.arange(len(rows))] - means[rows])
    best = sign * values[np.argmax(sign * values - handicaps) if winner is None else winner]
    return max(float((best - sign * (values[picks] + deviations)).mean()), 0.0)


def corrected_score(
    bootstrap: Bootstrap, winner: ResampledScore, optimism: float, relative_error: float = 0.0
) -> Estimate:
    """Return the winner's score less its optimism, with an interval widened for cross-validation.

    Two documents in different folds each sway the other's prediction, which resamples cannot see. That nearly
    doubles the variance where a model only guesses (`relative_error` is 1), and fades as it learns.
    """
    scale, inflation = bootstrap.scale, 1 + relative_error**2
    value = scale.clip(winner.value - scale.sign * optimism)
    shift, mean = value - winner.value, winner.samples.mean()
    samples = mean + shift + (winner.samples - mean) * math.sqrt(inflation)
    moved = ResampledScore(
        value, samples, winner.centre + shift, winner.max_size / inflation, winner.relative_errors
    )
    return score_estimate(bootstrap, moved)


def tied_with_best(
    bootstrap: Bootstrap, draws: Sequence[ResampledScore], best: int, relative_error: float = 0.0
) -> Array:
    """Mark the candidates that may be the best: those that no other beats by more than chance allows.

    `relative_error` widens chance as it does in `corrected_score`.
    """
    sign = bootstrap.scale.sign
    values = sign * np.array([model.value for model in draws])
    noise = sign * np.array([model.samples - model.samples.mean() for model in draws])
    noise *= math.sqrt(1 + relative_error**2)
    floor = resolution(bootstrap, draws[best]) ** 2
    tied = np.ones(len(draws), bool)
    for candidate in range(len(draws)):
        gaps = noise - noise[candidate]
        spread = np.sqrt(np.einsum("ij,ij->i", gaps, gaps) / gaps.shape[1] + floor)
        spread = np.maximum(spread, 1e-12 * np.abs(values).max() + 1e-300)
        limit = np.quantile((gaps / spread[:, None]).max(axis=0), bootstrap.scoring.confidence)
        tied[candidate] = ((values - values[candidate]) / spread).max() <= limit
    tied[best] = True
    return tied
