"""Measures on a run's own labels whether chosen documents teach the model more than random ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from sensitune.core.estimates import as_tuple
from sensitune.core.predictions import Predictions, Truth
from sensitune.core.summary import Estimate
from sensitune.core.types import Rows
from sensitune.data.corpus import Corpus, take_inputs
from sensitune.labelling.choosing import choose, model_vectors
from sensitune.labelling.refit import Refitter, can_refit
from sensitune.models.family import Progress
from sensitune.report.wording import NumberFormat, metric_name
from sensitune.stats.bootstrap import Bootstrap
from sensitune.stats.inputs import Scoring
from sensitune.stats.scores import estimate, paired_differences
from sensitune.stats.significance import beats_chance
from sensitune.storage.snapshot import Snapshot
from sensitune.study.splits import Splitter
from sensitune.study.stored_study import stored_study
from sensitune.tasks.data_split import Fold

FOLDS = 5
# It reads a sample of the training data, to bound its cost. Extractors learn slowly from long texts.
MOST_ROWS, MOST_SPAN_CHARACTERS = 4_000, 300_000
FEWEST_UNITS = 100
# Of each fold's training rows: the share that the first model learns from, and the share that is added.
START_SHARE, ADDED_SHARE = 0.25, 0.25
# A loss in the replay is put down to chance up to this share of its interval: about a standard error.
TOLERATED_LOSS = 0.25
_SEED_STREAM = 10


@dataclass(frozen=True)
class Replay:
    """What adding `added` labels to `start` labels did to the run's metric, out of fold."""

    metric: str
    greater_is_better: bool
    start: int
    added: int
    # The score before any were added, and the change that chosen labels made to it.
    before: Estimate
    chosen: Estimate
    # By a multiple of `added`: the change that so many random labels made, and `chosen` less that change.
    random: dict[int, Estimate]
    advantage: dict[int, Estimate]
    # Whether a model of the start and the random labels clearly beats guessing.
    learns: bool


class ChoosingDecision(NamedTuple):
    """Whether the model should choose, and the reason in a sentence."""

    chooses: bool
    reason: str
    replay: Replay | None


def judge_choosing(
    run: Snapshot,
    multiples: Sequence[int] = (1,),
    *,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> ChoosingDecision:
    """Decide between choosing and drawing at random.

    Choosing wrongly costs little and forgoing it can cost most of a budget, so where the model has a measure
    of uncertainty it gets the benefit of the doubt. In regression it has none, and must prove its worth.
    """
    found, has_doubts = replay(run, multiples, jobs=jobs, progress=progress), run.data.task.has_labels
    if found is None:
        why = "there are too few labels" if can_refit(run) else "the model is your own"
        return ChoosingDecision(
            has_doubts, f"Whether choosing beats chance was not measured, since {why}.", None
        )
    metric = metric_name(found.metric)
    value, low, high = as_tuple(found.advantage[1])
    if value is None or low is None or high is None:
        return ChoosingDecision(
            has_doubts, f"Choosing was not measured against chance: {metric} is undefined.", found
        )
    change = NumberFormat.for_score(found.before).estimate(found.advantage[1], signed=True)
    measured = (
        f"In a replay on your labels, {found.added:,} chosen ones added to {found.start:,} moved "
        f"{metric} by {change} against random ones."
    )
    gain, least = (value, low) if found.greater_is_better else (-value, -high)
    if least > 0:
        return ChoosingDecision(True, measured, found)
    if not found.learns:
        return ChoosingDecision(
            False, "Choosing cannot beat chance here: the model is no better than guessing yet.", found
        )
    if has_doubts and gain > -TOLERATED_LOSS * (high - low):
        doubt = "That is no clear difference, so the model chooses, which helps on typical data."
        return ChoosingDecision(True, f"{measured} {doubt}", found)
    return ChoosingDecision(False, f"Choosing did not beat chance here. {measured}", found)


def replay(
    run: Snapshot,
    multiples: Sequence[int] = (1,),
    *,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Replay | None:
    """Hide most of the labels, and add some back: as `select` would choose them, and at random.

    It takes 10 fits and 5 for each multiple, from 1 to 3, which the run folder keeps. Returns None for a
    user's own model, and where there are too few labels.
    """
    if not can_refit(run):
        return None
    study, data = stored_study(run, jobs=jobs), run.data
    random = np.random.default_rng([study.config.seed, _SEED_STREAM])
    rows = _sample(data.train, random, data.task.has_spans)
    if len(rows) < FEWEST_UNITS:
        return None
    truth, inputs = data.train_gold.truth.take(rows), take_inputs(data.train.inputs, rows)
    splitter = Splitter.of(truth, None, study.config.seed)
    if len(splitter.sizes) < FEWEST_UNITS:
        return None
    refitter, folds = Refitter(run, study, rows, progress), splitter.folds(FOLDS)
    smallest = min(len(fold.train) for fold in folds)
    start, added = max(int(START_SHARE * smallest), 1), max(int(ADDED_SHARE * smallest), 1)
    orders = [random.permutation(fold.train) for fold in folds]

    def batch_for(labelled: Rows, pool: Rows, predictions: Any) -> Rows:
        counts = data.task.label_counts(truth.values[labelled], len(truth.labels))
        uncertainty = data.task.uncertainty(predictions, refitter.params, counts)
        vectors = model_vectors(data.task, predictions, refitter.work.learner.vectors(pool))
        return pool[choose(uncertainty, vectors, take_inputs(inputs, pool), data.train.layout, added)]

    pairs = list(zip(orders, folds, strict=True))
    first = refitter.predictions(
        "Replaying", [Fold(order[:start], np.r_[order[start:], fold.validation]) for order, fold in pairs]
    )
    before, chosen = [], []
    for (order, fold), predictions in zip(pairs, first, strict=True):
        of_pool, held = np.split(np.arange(len(truth) - start), [len(order) - start])
        before.append(predictions.take(held))
        batch = batch_for(order[:start], order[start:], predictions.take(of_pool))
        chosen.append(Fold(np.r_[order[:start], batch], fold.validation))
    drawn = [
        Fold(order[: start + times * added], fold.validation) for times in multiples for order, fold in pairs
    ]
    parts = before + refitter.predictions("Replaying", chosen + drawn)

    held = np.concatenate([fold.validation for fold in folds])
    joined = (type(parts[0]).join(parts[at : at + FOLDS]) for at in range(0, len(parts), FOLDS))
    models = [data.train_gold.scorable(predictions, rows[held]) for predictions in joined]
    truth, scoring, metric = truth.take(held), study.scoring.search, study.scoring.metric
    changes = paired_differences(truth, models, scoring)
    advantages = [paired_differences(truth, [model, models[1]], scoring)[1] for model in models[2:]]
    return Replay(
        metric.name,
        metric.greater_is_better,
        start,
        added,
        estimate(truth, models[0], scoring),
        changes[1],
        dict(zip(multiples, changes[2:], strict=True)),
        dict(zip(multiples, advantages, strict=True)),
        _beats_guessing(truth, models[2], scoring),
    )


def _beats_guessing(truth: Truth, model: Predictions, scoring: Scoring) -> bool:
    """Judge by the task's usual metric, since the run's own may not show what a small model has learned."""
    # A model that never gives a rare class may still rank its rows first.
    ranks = truth.task.single_label and len(truth.labels) == 2 and model.scores is not None
    scoring = replace(scoring, metric="roc_auc" if ranks else truth.task.usual_metrics[0], positive=None)
    bootstrap = Bootstrap(truth, scoring)
    return beats_chance(bootstrap, model, bootstrap.draws([model])[0], (1 - scoring.confidence) / 2)


def _sample(train: Corpus, random: np.random.Generator, has_spans: bool) -> Rows:
    """Draw from the rows that no model chose, which alone stand for the pool and for new documents."""
    rows = random.permutation(np.flatnonzero(~train.is_chosen))[:MOST_ROWS]
    if has_spans:
        fitting = np.searchsorted(np.cumsum([len(train.inputs[row]) for row in rows]), MOST_SPAN_CHARACTERS)
        rows = rows[: max(int(fitting), 2 * FEWEST_UNITS)]
    return np.sort(rows)
