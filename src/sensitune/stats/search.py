"""Ranks and summarises a search's candidates from their out-of-fold predictions."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.predictions import Predictions, Truth
from sensitune.core.summary import CandidateSummary, SearchSummary
from sensitune.stats.bootstrap import Bootstrap, ResampledScore
from sensitune.stats.inputs import PooledTrial, Scoring, SearchHistory
from sensitune.stats.intervals import batch_range, enclosing, finite, score_estimate
from sensitune.stats.metrics import bound_metric
from sensitune.stats.metrics.base import Metric
from sensitune.stats.params.advice import edges, fit_diagnosis
from sensitune.stats.params.importance import importance_and_effects
from sensitune.stats.race import imputed, score_stopped, summarise_progress
from sensitune.stats.scores import plain_score
from sensitune.stats.significance import (
    beats_chance,
    corrected_score,
    error_over_chance,
    optimism,
    tied_with_best,
)

# Shared between the candidates, and small because resamples understate the luck of cross-validation.
CHANCE_ALPHA = 0.005


def best_trial(truth: Truth, trials: Sequence[PooledTrial], scoring: Scoring) -> int:
    """Return the position of the best trial. Of equal scores the earlier wins."""
    scores = [trial.predictions and plain_score(truth, trial.predictions, scoring) for trial in trials]
    return _ranks(trials, scores, bound_metric(truth, scoring)).index(1)


def _ranks(trials: Sequence[PooledTrial], scores: Sequence[Any], metric: Metric) -> list[int | None]:
    """Rank the scores from 1, with None where there is none. Raise `InputError` if all are None."""
    scored = [position for position, score in enumerate(scores) if score is not None]
    if not scored:
        reasons = Counter(_failure(trial, metric) for trial in trials).most_common(5)
        listed = "".join(f"\n- {count} of {len(trials)}: {reason}" for reason, count in reasons)
        raise InputError(
            f"No candidate has a finite score. Correct the values, the model or the metric.{listed}"
        )
    # Twelve digits: scores that differ by the order of a sum are equal.
    order = sorted(scored, key=lambda position: float(f"{-metric.scale.sign * scores[position]:.12e}"))
    ranks = {position: place for place, position in enumerate(order, 1)}
    return [ranks.get(position) for position in range(len(trials))]


def summarise_search(
    truth: Truth,
    trials: Sequence[PooledTrial],
    scoring: Scoring,
    winner: int | None = None,
    history: SearchHistory | None = None,
) -> SearchSummary:
    """Summarise a search. `winner` is the candidate to call the best, if another metric picked it.

    Only complete candidates are ranked. Stopped ones count in the ties, the correction and the importance.
    """
    bootstrap = Bootstrap(truth, scoring)
    predicted = {at: trial.predictions for at, trial in enumerate(trials) if trial.predictions is not None}
    drawn = dict(zip(predicted, bootstrap.draws(list(predicted.values())) if predicted else (), strict=True))
    scores = [finite(drawn[at].value) if at in drawn else None for at in range(len(trials))]
    ranks = _ranks(trials, scores, bootstrap.metric)
    candidates = [_unranked(trial, bootstrap.metric) for trial in trials]
    ranked = [position for position, place in enumerate(ranks) if place]
    models, best = [predicted[at] for at in ranked], ranked.index(ranks.index(1))
    draws, batches = [drawn[at] for at in ranked], bootstrap.batches(models)
    # A race seeks out luck, also the kind that resamples cannot see.
    unseen = error_over_chance(bootstrap, models[best], draws[best].value) if history else 0.0
    tied = tied_with_best(bootstrap, draws, best, unseen)
    partial = {at: trial.partial for at, trial in enumerate(trials) if trial.partial}
    by_rank = {at: predicted[at] for at in sorted(ranked, key=lambda at: ranks[at] or 0)}
    stopped = score_stopped(bootstrap, partial, by_rank, drawn, unseen)
    for position, own in stopped.items():
        candidates[position]["estimate"] = score_estimate(bootstrap, own.draws)
        candidates[position]["tied_with_best"] = own.tied_with_best
    if history or any(trial.state == "stopped" for trial in trials):
        for candidate, trial in zip(candidates, trials, strict=True):
            candidate.update({"state": trial.state, "folds": trial.folds})
    for row, position in enumerate(ranked):
        candidates[position].update(
            {
                "score": score_estimate(bootstrap, draws[row]),
                "batch_range": batch_range(bootstrap, batches[row]),
                "rank": ranks[position],
                "tied_with_best": bool(tied[row]),
                "error": None,
            }
        )
    winner = ranked[best] if winner is None else winner
    chosen, corrected = candidates[winner], enclosing(np.nan)
    if winner in ranked:
        row = ranked.index(winner)
        bias = _optimism(bootstrap, models, draws, [partial[at] for at in stopped], best)
        relative_error = error_over_chance(
            bootstrap, models[row], draws[row].value - bootstrap.scale.sign * bias
        )
        corrected = corrected_score(bootstrap, draws[row], bias, relative_error)
    learned = any(
        beats_chance(bootstrap, models[row], draws[row], CHANCE_ALPHA / (len(models) + len(stopped)))
        for row in np.argsort([ranks[position] or 0 for position in ranked])
    )
    # A loss depends on the params even where there is nothing to learn: some predictions are wilder.
    varies = learned or not bootstrap.scale.is_share
    measured, ranges = [trials[at] for at in (*ranked, *stopped)], history["levels"] if history else None
    importance, interaction, effects = importance_and_effects(
        bootstrap,
        [trial.params for trial in measured],
        [*draws, *(own.draws for own in stopped.values())],
        varies,
        [len(trial.partial.values) / len(truth) if trial.partial else 1.0 for trial in measured],
        ranges,
    )
    summary: SearchSummary = {
        "candidates": candidates,
        "best": {"params": chosen["params"], "corrected": corrected, "test": None},
        "beats_chance": learned,
        "importance": importance,
        "interaction": interaction,
        "effects": effects,
        "edges": edges(candidates, chosen, ranges),
        "fit": fit_diagnosis(bootstrap.scale, candidates, chosen),
    }
    if history:
        summary["adaptive"] = summarise_progress(bootstrap, history, {at: drawn[at] for at in ranked})
        # Among many params, one that hardly matters often ends near an edge by chance.
        clear = {name for name, share in (importance or {}).items() if share["low"]}
        summary["edges"] = [edge for edge in summary["edges"] if edge["setting"] in clear]
    return summary


def search_optimism(truth: Truth, trials: Sequence[PooledTrial], scoring: Scoring) -> float:
    """Estimate how much the best trial's score is inflated by being picked from these."""
    bootstrap = Bootstrap(truth, scoring)
    complete = [trial.predictions for trial in trials if trial.predictions is not None]
    pairs = zip(complete, bootstrap.draws(complete) if len(trials) > 1 else (), strict=False)
    scored = [(model, draws) for model, draws in pairs if finite(draws.value) is not None]
    if not scored:
        return 0.0
    models, draws = zip(*scored, strict=True)
    best = int(np.argmax([bootstrap.scale.sign * one.value for one in draws]))
    return _optimism(bootstrap, models, draws, [trial.partial for trial in trials if trial.partial], best)


def _optimism(
    bootstrap: Bootstrap,
    models: Sequence[Predictions],
    draws: Sequence[ResampledScore],
    stopped: Sequence[Predictions],
    best: int,
) -> float:
    """Stopped candidates were rivals too, so they take part with their missing folds filled in."""
    rivals = imputed(stopped, models, bootstrap.scoring.seed)
    all_draws = [*draws, *(bootstrap.draws(rivals) if rivals else ())]
    return optimism(bootstrap, [*models, *rivals], all_draws, winner=best)


def _unranked(trial: PooledTrial, metric: Metric) -> CandidateSummary:
    return {
        "params": trial.params,
        "score": enclosing(np.nan),
        "train_score": finite(trial.train_score),
        "batch_range": None,
        "rank": None,
        "tied_with_best": False,
        "converged": trial.converged,
        "error": None if trial.state == "stopped" else _failure(trial, metric),
    }


def _failure(trial: PooledTrial, metric: Metric) -> str:
    if trial.predictions is None:
        return trial.error or "The fit gave no predictions."
    if not metric.can_score(trial.predictions):
        return (
            f"{metric.name} needs {metric.needs}, and the model gives none. Choose another metric or model."
        )
    return f"{metric.name} is not a finite number for these predictions."
