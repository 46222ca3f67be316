"""Looks at one field at a time, and gives a field its own params where they are clearly better."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from sensitune.core.predictions import Predictions, Truth
from sensitune.core.trial import Trial
from sensitune.core.types import Params
from sensitune.models.extraction.params import field_params, shared_params
from sensitune.stats.bootstrap import Bootstrap
from sensitune.stats.inputs import PooledTrial, Scoring
from sensitune.stats.search import best_trial
from sensitune.stats.significance import tied_with_best
from sensitune.tasks.evaluation import OutOfFold


def field_truth(truth: Truth, field: int) -> Truth:
    return replace(truth, labels=(truth.labels[field],), values=truth.values[:, field : field + 1])


def field_predictions(tallies: Predictions, field: int) -> Predictions:
    return Predictions(np.ascontiguousarray(tallies.values[:, field : field + 1]))


def tune_by_field(
    winner: Trial,
    trials: Sequence[Trial],
    out_of_fold: OutOfFold,
    scoring: Scoring,
    cross_validate: Callable[[Params], Trial],
) -> Trial:
    """Return the winner, or the trial of a mixture of candidates by field if that scores higher."""
    if len(trials) < 2:
        return winner
    pooled, truth = [out_of_fold.pool(trial) for trial in trials], out_of_fold.truth
    best = [trial.candidate for trial in trials].index(winner.candidate)
    better = better_by_field(truth, pooled, best, scoring)
    if not better:
        return winner
    own = {label: field_params(trials[number].candidate.params, label) for label, number in better.items()}
    # Fields compete for the same words, so the mixture is measured as a whole before it is trusted.
    mixture = cross_validate(mixed_params(winner.candidate.params, own, truth.labels))
    return (winner, mixture)[best_trial(truth, [pooled[best], out_of_fold.pool(mixture)], scoring)]


def mixed_params(winner: Params, own: dict[str, Params], labels: Sequence[str]) -> Params:
    """Return params under which the fields in `own` have exactly theirs, and the others the winner's."""
    # A field inherits whatever is shared, so only what every field sets may be.
    shared = {
        name: value for name, value in shared_params(winner).items() if all(name in p for p in own.values())
    }
    unshared = {name: value for name, value in shared_params(winner).items() if name not in shared}
    given = winner.get("fields", {})
    others = {label: params for label in labels if (params := {**unshared, **given.get(label, {})})}
    return {**shared, "fields": others | own}


def better_by_field(
    truth: Truth, trials: Sequence[PooledTrial], winner: int, scoring: Scoring
) -> dict[str, int]:
    """Return the fields on which another candidate clearly beats the winner, each with its best."""
    scored = {
        number: trial.predictions for number, trial in enumerate(trials) if trial.predictions is not None
    }
    numbers, better = list(scored), {}
    for field in np.flatnonzero(truth.values.any(axis=0)).tolist():
        bootstrap = Bootstrap(field_truth(truth, field), scoring)
        draws = bootstrap.draws([field_predictions(model, field) for model in scored.values()])
        values = np.array([model.value for model in draws])
        if np.isnan(values).any():
            continue
        best = int(values.argmax())
        if not tied_with_best(bootstrap, draws, best)[numbers.index(winner)]:
            better[truth.labels[field]] = numbers[best]
    return better
