"""Trains a finished run's winner on all of its labels, those of the test set included."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.types import State
from sensitune.data.corpus import Corpus, join_corpora
from sensitune.models.family import Progress
from sensitune.models.registry import CUSTOM, family_class
from sensitune.storage.files import read_state
from sensitune.storage.model_io import SavedModel
from sensitune.storage.snapshot import Snapshot
from sensitune.study.run import run_study
from sensitune.study.stored_study import stored_study
from sensitune.tasks.data_split import DataSplit


def train_on_all(
    run: Snapshot, model: Any, *, trust: bool, jobs: int | None, progress: Progress | None
) -> tuple[bytes, State, int]:
    """Return the content of the new `model.json`, the weights, and the number of rows that they learned from.

    It is the analysis "try" with no test set, so the model is calibrated on folds of all the labels.
    """
    run.require_final()
    name, own = run.chosen["name"], {}
    if name == CUSTOM:
        own = _own_model(run, model, trust=trust)
    elif model is not None:
        raise InputError(f"The winner of {run.folder} is the built-in family {name}. Leave out --model.")
    study = stored_study(run, all_labelled(run.data), jobs=jobs, **own)
    with tempfile.TemporaryDirectory(prefix="sensitune-") as scratch:
        run.copy_prepared(Path(scratch))
        trained, _ = run_study(study, Path(scratch), [], progress)
        files, record = trained.model_files(), trained.chosen["final"]
        assert record is not None and not isinstance(files, InputError)
        state = read_state(trained.fits.path(record["key"], "standalone"))
    return files.description, family_class(name, run.data.task).self_contained(state), len(study.data.train)


def all_labelled(data: DataSplit) -> Corpus:
    """Return the rows that were read for training, followed by those of a given test set."""
    train, test = data.source, data.given_test
    if test is None:
        return train
    joined = join_corpora([train, test])
    if train.groups is not None and test.groups is None:
        own = np.arange(len(train), len(joined))
        joined = replace(joined, groups=np.append(np.unique(train.groups, return_inverse=True)[1], own))
    return replace(joined, ids=np.arange(1, len(joined) + 1), side_columns={})


def _own_model(run: Snapshot, model: Any, *, trust: bool) -> dict[str, Any]:
    """Return the options that give the user's model. A stored estimator has its params already."""
    if any(isinstance(value, str) for value in run.manifest["config"].get("fit_params", {}).values()):
        raise InputError(
            f"{run.folder} was trained with fit_params that a run folder does not keep. "
            "Fit your estimator on all the labels yourself, with the run's best_params."
        )
    if model is not None:
        return {"model": model}
    files = run.model_files()
    if isinstance(files, InputError) or run.data.task.has_spans:
        raise InputError(f"{run.folder} holds no untrained copy of your model. Name it again with --model.")
    from sensitune.models.estimator.learner import EstimatorPredictor, users_estimator

    predictor = SavedModel.open(files, trust=trust).predictor
    assert isinstance(predictor, EstimatorPredictor)
    return {"model": users_estimator(predictor.estimator), "space": {}}
