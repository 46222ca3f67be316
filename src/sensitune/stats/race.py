"""Judges candidates that have run only the first folds, during a race and after it.

A candidate's predictions are those of the first so many out-of-fold rows. It is compared with others on just
these rows, so that the luck of the rows cancels out.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sensitune.core.predictions import Predictions, Truth
from sensitune.core.summary import AdaptiveSummary
from sensitune.stats.bootstrap import Bootstrap, ResampledScore
from sensitune.stats.inputs import Scoring, SearchHistory
from sensitune.stats.intervals import difference_error, difference_estimate
from sensitune.stats.significance import tied_with_best

# A race needs a standard error to within a tenth, not an interval.
RESAMPLES = 64
# A candidate stops when it trails by this many standard errors, times the root of the share of rows to come.
# A lower bar stops too many: the leader was picked for its luck on the very same rows.
STOPPING_ERRORS = 2.0
# A search has converged when its second half gained less than this many of the score's standard errors.
CONVERGED_ERRORS = 0.2
# A stopped candidate's score is estimated from its distance to the mean of the best so many complete ones.
REFERENCES = 4
# A search with fewer candidates shows no trend.
FEWEST_FOR_TREND = 12


class Judgement(NamedTuple):
    # The full score that the candidate's lead or deficit points to. Higher is better.
    promise: float
    stop: bool


class Race:
    """Compares candidates with a leader. It scores each set of predictions once."""

    def __init__(self, truth: Truth, scoring: Scoring) -> None:
        self._bootstrap = Bootstrap(truth, replace(scoring, iterations=RESAMPLES))
        self._sign = self._bootstrap.scale.sign
        # Each model is held, so that its id is not given to another.
        self._draws: dict[tuple[int, int], tuple[Predictions, ResampledScore]] = {}

    def score(self, model: Predictions) -> float:
        """Return the score of the model's rows, where higher is better, or -inf if it has none."""
        value = self._on_first(model, len(model.values)).value
        return -math.inf if math.isnan(value) else self._sign * value

    def judge(self, model: Predictions, leader: Predictions) -> Judgement:
        rows = len(model.values)
        own, rival = self._on_first(model, rows), self._on_first(leader, rows)
        if math.isnan(rival.value):
            # These rows show nothing, as when they lack the class that an AUC needs.
            return Judgement(self.score(leader), False)
        if math.isnan(own.value):
            return Judgement(-math.inf, True)
        lead, error = self._sign * (own.value - rival.value), difference_error(self._bootstrap, own, rival)
        allowed = STOPPING_ERRORS * error * math.sqrt(1 - rows / len(leader.values))
        return Judgement(self.score(leader) + lead, bool(lead <= -allowed))

    def has_converged(self, halfway: Predictions, leader: Predictions) -> bool:
        """Return whether the leader is hardly better than that of half the fits."""
        error = self._on_first(leader, len(leader.values)).samples.std()
        return bool(self.score(leader) - self.score(halfway) <= CONVERGED_ERRORS * error)

    def _on_first(self, model: Predictions, rows: int) -> ResampledScore:
        if (id(model), rows) not in self._draws:
            self._draws[id(model), rows] = model, _draws_on_first(self._bootstrap, [model], rows)[0]
        return self._draws[id(model), rows][1]


def _draws_on_first(bootstrap: Bootstrap, models: Sequence[Predictions], rows: int) -> list[ResampledScore]:
    return bootstrap.head(rows).draws([model.take(np.arange(rows)) for model in models])


class StoppedScore(NamedTuple):
    # An estimate of its score on all the rows.
    draws: ResampledScore
    tied_with_best: bool


def score_stopped(
    bootstrap: Bootstrap,
    stopped: Mapping[int, Predictions],
    complete: Mapping[int, Predictions],
    complete_draws: Mapping[int, ResampledScore],
    relative_error: float,
) -> dict[int, StoppedScore]:
    """Judge the stopped candidates that have a score. All go by position, the complete ones best first.

    An estimate is the references' full score, plus the candidate's difference from them on its own rows. The
    same holds in every resample, so that estimates have the noise of their few rows, and stay paired. Ties
    are judged among all the candidates that ran those rows, since the survivors alone were lucky on them.
    """
    references, found = list(complete)[:REFERENCES], {}
    whole = ResampledScore.mean([complete_draws[at] for at in references])
    for rows in {len(model.values) for model in stopped.values()}:
        ran = {at: model for at, model in {**complete, **stopped}.items() if len(model.values) >= rows}
        drawn = dict(zip(ran, _draws_on_first(bootstrap, list(ran.values()), rows), strict=True))
        reference = ResampledScore.mean([drawn[at] for at in references])
        if math.isnan(reference.value):
            continue
        drawn = {at: own for at, own in drawn.items() if not math.isnan(own.value)}
        best = int(np.argmax([bootstrap.scale.sign * own.value for own in drawn.values()]))
        ties = tied_with_best(bootstrap.head(rows), list(drawn.values()), best, relative_error)
        for (at, own), tied in zip(drawn.items(), ties.tolist(), strict=True):
            if len(ran[at].values) == rows:
                value = float(bootstrap.scale.clip(whole.value + own.value - reference.value))
                shift, moves = (
                    value - whole.value,
                    own.samples - own.value - reference.samples + reference.value,
                )
                moved = replace(
                    whole, value=value, samples=whole.samples + shift + moves, centre=whole.centre + shift
                )
                found[at] = StoppedScore(moved, tied)
    return dict(sorted(found.items()))


def imputed(stopped: Sequence[Predictions], complete: Sequence[Predictions], seed: int) -> list[Predictions]:
    """Fill each fold that a stopped candidate lacks with the predictions of a random one that ran it.

    The survivors of a race were picked for their luck, so resampling them alone shows too little of it. No
    candidate ran a fold because of that fold's rows, so the filled ones stand for rivals that might have won.
    """
    models, random = [*stopped, *complete], np.random.default_rng(seed)
    parts = [[model] for model in stopped]
    for start, end in pairwise(sorted({len(model.values) for model in models})):
        donors = [model for model in models if len(model.values) >= end]
        for model, own in zip(stopped, parts, strict=True):
            if len(model.values) <= start:
                own.append(donors[random.integers(len(donors))].take(np.arange(start, end)))
    return list(map(Predictions.join, parts))


def summarise_progress(
    bootstrap: Bootstrap, history: SearchHistory, complete: dict[int, ResampledScore]
) -> AdaptiveSummary:
    """Trace the best score against the fits spent. `complete` has the scored trials, by position."""
    sign, spent = bootstrap.scale.sign, history["spent"]
    leaders: list[int] = []
    for at in sorted(complete, key=spent.__getitem__):
        if not leaders or sign * complete[at].value > sign * complete[leaders[-1]].value:
            leaders.append(at)
    halfway = [at for at in leaders if spent[at] <= max(spent) / 2]
    gain = difference_estimate(bootstrap, complete[leaders[-1]], complete[halfway[-1]]) if halfway else None
    pays: bool | None = None
    if history["ended"] in ("converged", "exhausted"):
        pays = False
    elif gain is not None and len(spent) >= FEWEST_FOR_TREND:
        pays = sign * (gain["low" if sign > 0 else "high"] or 0) > 0
    return {
        "fits": max(spent),
        "ended": history["ended"],
        "progress": [{"fits": spent[at], "candidate": at, "score": complete[at].value} for at in leaders],
        "recent_gain": gain,
        "longer_pays": pays,
    }
