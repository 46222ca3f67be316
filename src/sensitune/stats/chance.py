"""Whether a model has learned anything."""

from collections.abc import Iterator

import numpy as np

from sensitune.core.predictions import Predictions
from sensitune.stats.bootstrap import Bootstrap, Draws, plain_value
from sensitune.stats.families.base import divide
from sensitune.stats.intervals import critical_value, difference_error

SHUFFLES = 4


def beats_chance(bootstrap: Bootstrap, model: Predictions, draws: Draws, false_alarms: float) -> bool:
    """Whether the predictions score higher than they do when dealt to the documents at random.

    Without this, a model that merely spreads its guesses over more labels would count as better by macro-F1.
    """
    if bootstrap.truth.task.has_spans:
        return draws.value > 0
    chance = Draws.mean(bootstrap.draws(list(_shuffled(bootstrap, model))))
    lead = bootstrap.scale.sign * (draws.value - chance.value)
    return bool(
        lead > critical_value(bootstrap, 1 - false_alarms) * difference_error(bootstrap, draws, chance)
    )


def guesswork(bootstrap: Bootstrap, model: Predictions, score: float) -> float:
    """What a share lacks of perfection, as a part of what guessing lacks. 0 for other metrics."""
    truth, scale = bootstrap.truth, bootstrap.scale
    if not scale.is_share or truth.task.has_spans:
        return 0.0
    chance = plain_value(
        bootstrap.metric, truth, next(_shuffled(bootstrap, model)), bootstrap.resamples.plain
    )
    return float(np.fmin(divide(scale.shortfall(score), scale.shortfall(chance), 0.0), 1))


def _shuffled(bootstrap: Bootstrap, model: Predictions) -> Iterator[Predictions]:
    rng = np.random.default_rng(bootstrap.scoring.seed)
    return (model.take(rng.permutation(len(bootstrap.truth))) for _ in range(SHUFFLES))
