"""Measures what wrong labels cost the model, by adding more of the kind that a review finds."""

from dataclasses import replace

import numpy as np

from sensitune.core.summary import Estimate
from sensitune.core.types import Array, Rows
from sensitune.data.corpus import Corpus
from sensitune.labelling.refit import Refitter
from sensitune.labelling.suspects import Suspects
from sensitune.models.family import Progress
from sensitune.stats.inputs import Scoring
from sensitune.stats.intervals import scaled
from sensitune.stats.scores import paired_differences
from sensitune.storage.snapshot import Snapshot
from sensitune.study.splits import unchosen_folds
from sensitune.study.stored_study import stored_study
from sensitune.tasks.base import Task

FOLDS = 5
# Enough wrong labels for their cost to show.
ADDED_SHARE = 0.1
# So many mistakes between any two classes are presumed, beside those that were found.
_PRESUMED_MISTAKES = 10
_SEED_STREAM = 13


def gain_of_one_correction(
    run: Snapshot,
    judged: Rows,
    suspects: Suspects,
    scoring: Scoring,
    *,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Estimate:
    """Return how far the score moves for each wrong label that is put right.

    The model is cross-validated with and without added mistakes, and scored on the labels as they are.
    """
    study, data = stored_study(run, jobs=jobs), run.data
    random, gold = np.random.default_rng([study.config.seed, _SEED_STREAM]), data.train_gold
    noisy = _with_mistakes(data.task, data.train, judged, suspects, random)
    changed = sum(
        new != old for new, old in zip(noisy.targets.tolist(), data.train.targets.tolist(), strict=True)
    )
    count, everyone = min(FOLDS, len(study.splitter.sizes)), np.arange(len(noisy))
    folds = unchosen_folds(gold.truth, data.is_chosen, None, study.config.seed, count)
    held, models = np.concatenate([fold.validation for fold in folds]), []
    for corpus in (noisy, None):
        parts = Refitter(run, study, everyone, progress, corpus).predictions("Adding wrong labels", folds)
        models.append(gold.scorable(type(parts[0]).join(parts), held))
    return scaled(paired_differences(gold.truth.take(held), models, scoring)[1], 1 / max(changed, 1))


def _with_mistakes(
    task: Task, corpus: Corpus, judged: Rows, suspects: Suspects, random: np.random.Generator
) -> Corpus:
    count, targets = max(round(ADDED_SHARE * len(corpus)), 1), corpus.targets.copy()
    if task.single_label:
        return replace(corpus, targets=_moved(targets, judged, suspects, count, random))
    rows, others = random.permutation(len(corpus))[:count], random.integers(len(corpus), size=count)
    for row, other in zip(rows, corpus.targets[others], strict=True):
        own = targets[row]
        if not task.has_labels:
            targets[row] = other
        elif task.label_sets and random.random() < 0.5:
            targets[row] = tuple(dict.fromkeys((*own, *other[:1])))
        elif own:
            missed = random.integers(len(own))
            targets[row] = own[:missed] + own[missed + 1 :]
    return replace(corpus, targets=targets)


def _moved(
    targets: Array, judged: Rows, suspects: Suspects, count: int, random: np.random.Generator
) -> Array:
    """Move rows between the classes that the suspects were moved between, in the same proportions."""
    codes = {
        label: code for code, label in enumerate(dict.fromkeys([*targets.tolist(), *suspects.suggested]))
    }
    given, right = (np.array([codes[one] for one in own]) for own in (targets.tolist(), suspects.suggested))
    sizes = np.bincount(given, minlength=len(codes))
    moves = _PRESUMED_MISTAKES * np.outer(sizes, sizes) / len(given) ** 2
    np.add.at(moves, (right, given[judged]), suspects.chances)
    np.fill_diagonal(moves, 0)
    leaving, labels = moves.sum(axis=1), list(codes)
    # A class keeps most of its rows, or the mistakes would become the rule.
    chances = np.minimum(count * leaving / leaving.sum() / np.maximum(sizes, 1), 1 / 3)
    for row in np.flatnonzero(random.random(len(given)) < chances[given]):
        targets[row] = labels[random.choice(len(labels), p=moves[given[row]] / leaving[given[row]])]
    return targets
