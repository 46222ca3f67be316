"""Reads a stored run's calibration, and its calibrated probabilities on rows that the model had not seen."""

import json
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from sensitune.core.errors import InputError, SensituneError
from sensitune.core.predictions import Predictions, Truth
from sensitune.core.trial import Trial
from sensitune.core.types import Array, Rows, State
from sensitune.stats.probabilities import Calibrator
from sensitune.storage.migrations import LEDGER_FILE
from sensitune.storage.model_io import ModelFiles
from sensitune.storage.run_dir import enclosing_run
from sensitune.storage.snapshot import Snapshot
from sensitune.tasks.row_tasks import UNCALIBRATED, LabelTask


class HeldOutProbabilities(NamedTuple):
    """Each of these has an entry for each of `rows`."""

    rows: Rows
    truth: Truth
    # The answers and the raw scores.
    predictions: Predictions
    # A column for each of the training labels.
    probabilities: Array


def out_of_fold_probabilities(run: Snapshot) -> HeldOutProbabilities:
    """Return the winner's calibrated probabilities of the training rows, each from the fold that held it out.

    `rows` are positions in `run.data.train`, fold by fold. With `--time` the oldest rows are in no fold, and
    a user's splitter may repeat rows. Raises `InputError` where the run has no probabilities.
    """
    trial, out_of_fold = calibration_trial(run), run.out_of_fold
    if trial is None or out_of_fold is None:
        raise InputError(UNCALIBRATED)
    predictions = out_of_fold.joined(trial)
    probabilities = run.data.task.probabilities(predictions, calibration_of(run))
    return HeldOutProbabilities(out_of_fold.rows, out_of_fold.truth, predictions, probabilities)


def calibration_trial(run: Snapshot) -> Trial | None:
    """Return the saved model's cross-validation, with its class scores."""
    final = run.chosen["final"]
    record = final and (final["rescored"] or final["trial"])
    if not record or run.manifest["folds"] is None:
        return None
    return run.fits.scored_trial(run.trial(run.chosen, record))


def calibration_of(run: Snapshot) -> State | None:
    """Return the saved model's calibration. A classifier of format 1 has none, and gets it from its folds."""
    final = run.chosen["final"]
    stored = final["calibration"] if final else None
    if stored or not isinstance(run.data.task, LabelTask) or not run.manifest["keeps_scores"]:
        return stored
    trial, out_of_fold = calibration_trial(run), run.out_of_fold
    if trial is None or out_of_fold is None:
        return None
    return Calibrator.learn(out_of_fold.truth, out_of_fold.joined(trial)).state()


def with_calibration(files: ModelFiles) -> ModelFiles:
    """Add a calibration to a classifier of format 1, if it still lies in its run folder."""
    run = enclosing_run(files.folder)
    if run is None or not (run / LEDGER_FILE).exists() or not files.folder.samefile(run / "model"):
        return files
    # A model predicts even where the rest of its run is damaged, and opening it names its own damage.
    with suppress(SensituneError, ValueError, TypeError):
        described = json.loads(files.description) | {"calibration": calibration_of(Snapshot.open(run))}
        return replace(files, description=json.dumps(described).encode())
    return files
