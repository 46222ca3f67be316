"""Judges a stored run's labels, each by a model that did not learn from it."""

from dataclasses import replace
from typing import Any

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.predictions import Predictions
from sensitune.core.types import Rows
from sensitune.labelling.refit import Refitter, can_refit
from sensitune.labelling.span_suspects import suspect_spans
from sensitune.labelling.suspects import Suspects, suspect_classes, suspect_label_sets, suspect_numbers
from sensitune.models.family import Progress
from sensitune.storage.snapshot import Snapshot
from sensitune.study.probabilities import calibration_trial
from sensitune.study.splits import Splitter
from sensitune.study.stored_study import stored_study
from sensitune.tasks.data_split import Fold
from sensitune.tasks.evaluation import Gold
from sensitune.tasks.extraction.gold import SpanGold


def find_suspects(gold: Gold, predictions: Any, rows: Rows) -> Suspects:
    """Judge the labels at `rows`, of any task, by held-out predictions of those rows."""
    if isinstance(gold, SpanGold):
        return suspect_spans(gold, predictions, rows)
    truth = gold.truth.take(rows)
    if not truth.task.has_labels:
        return suspect_numbers(truth, predictions)
    return (suspect_classes if truth.task.single_label else suspect_label_sets)(truth, predictions)


def training_suspects(
    run: Snapshot, jobs: int | None = None, progress: Progress | None = None
) -> tuple[Rows, Suspects]:
    """Return the training rows that could be judged, and what was found of them.

    A model that has learned from wrong labels excuses them, so a built-in one is trained again, on other
    folds and without the likeliest suspects, and the two judge together. That would take too much from a row
    of several labels or spans, which is judged once.
    """
    gold, task, everyone = run.data.train_gold, run.data.task, np.arange(len(run.data.train))
    stored = _stored(run)
    if not can_refit(run):
        if stored is None:
            raise InputError(
                f"{run.folder} has no cross-validated predictions of your model, which a review needs. "
                "Make the run with `sensitune run` or `sensitune try`."
            )
        return stored[0], find_suspects(gold, stored[1], stored[0])
    study = stored_study(run, jobs=jobs)

    def out_of_fold(kept: Rows, seed: int) -> Any:
        # Not by time, which would leave the oldest rows unjudged.
        folds = Splitter.of(gold.truth, None, seed).folds(study.config.hyperparameters.folds)
        # A fold of nothing but suspects must still learn from something.
        trained = [own if len(own := np.intersect1d(fold.train, kept)) else fold.train for fold in folds]
        validation = [fold.validation for fold in folds]
        parts = Refitter(run, study, everyone, progress).predictions(
            "Reviewing", list(map(Fold, trained, validation, strict=True))
        )
        return type(parts[0]).join(parts).take(np.argsort(np.concatenate(validation)))

    covers_all = stored is not None and len(stored[0]) == len(everyone)
    first = stored[1] if stored and covers_all else out_of_fold(everyone, study.config.seed)
    suspects = find_suspects(gold, first, everyone)
    if round(suspects.total) and not (task.has_spans or task.label_sets):
        second = out_of_fold(suspects.ranking()[round(suspects.total) :], study.config.seed + 1)
        suspects = find_suspects(gold, _mean(first, second), everyone)
    return everyone, suspects


def suspects_in_test(run: Snapshot) -> Suspects | None:
    """Judge the test labels, if there are any, by the saved model's predictions of them."""
    gold = run.data.test_gold
    if gold is None:
        return None
    predictions = run.fits[run.require_final()["key"]].validation
    return find_suspects(gold, predictions, np.arange(len(gold.truth)))


def _mean(first: Predictions, second: Predictions) -> Predictions:
    """Average two models' scores of classes, or their predicted numbers."""
    if first.scores is None or second.scores is None:
        return Predictions((first.values + second.values) / 2)
    return replace(first, scores=first.scores / 2 + second.scores / 2)


def _stored(run: Snapshot) -> tuple[Rows, Any] | None:
    """Return the rows of the run's own folds, each once and in order, and their predictions."""
    trial, out_of_fold = calibration_trial(run), run.out_of_fold
    if trial is None or out_of_fold is None:
        return None
    predictions = out_of_fold.joined(trial)
    task = run.data.task
    if can_refit(run) and task.has_labels and not task.has_spans and predictions.scores is None:
        return None
    rows, firsts = np.unique(out_of_fold.rows, return_index=True)
    return rows, predictions.take(firsts)
