"""Trains a finished run's winner on all of its labels, those of the test set included."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.types import Params, State
from sensitune.data.corpus import Corpus, join_corpora
from sensitune.models.family import Progress
from sensitune.models.registry import CUSTOM, family_class
from sensitune.storage.files import read_state
from sensitune.storage.model_io import SavedModel
from sensitune.storage.snapshot import Snapshot
from sensitune.study.config import Config
from sensitune.study.families import ENCODER_FAMILY
from sensitune.study.run import run_study
from sensitune.study.scoring import resolve_scoring
from sensitune.study.study import Study
from sensitune.tasks.data_split import DataSplit

# The options that bear on training, beside the family and its params.
_CARRIED_OVER = ("seed", "balance_weights", "early_stopping", "fit_params")


def train_on_all(
    run: Snapshot, model: Any, *, trust: bool, progress: Progress | None
) -> tuple[bytes, State, int]:
    """Return the content of the new `model.json`, the weights, and the number of rows that they learned from.

    It is the analysis "try" with no test set, so the model is calibrated on folds of all the labels.
    """
    params, name = run.require_final()["params"], run.chosen["name"]
    if name == CUSTOM:
        model, params = _own_model(run, model, params, trust=trust)
    elif model is not None:
        raise InputError(f"The winner of {run.folder} is the built-in family {name}. Leave out --model.")
    data = DataSplit(all_labelled(run.data), None)
    config = Config.from_layers(training_options(run, params), {"model": model})
    study = Study("try", config, data, resolve_scoring(config, data.train_gold.truth))
    with tempfile.TemporaryDirectory(prefix="sensitune-") as scratch:
        run.copy_prepared(Path(scratch))
        trained, _ = run_study(study, Path(scratch), [], progress)
        files, record = trained.model_files(), trained.chosen["final"]
        assert record is not None and not isinstance(files, InputError)
        state = read_state(trained.fits.path(record["key"], "standalone"))
    return files.description, family_class(name, data.task).self_contained(state), len(data.train)


def training_options(run: Snapshot, params: Params) -> dict[str, Any]:
    """Return the options that train the run's chosen family as the run did, with these params."""
    stored, name = run.manifest["config"], run.chosen["name"]
    return {
        **{option: stored.get(option) for option in _CARRIED_OVER},
        "family": None if name == CUSTOM else name,
        "encoder": stored.get("encoder") if name == ENCODER_FAMILY else None,
        "space": {param: [value] for param, value in params.items()},
        "folds": stored["hyperparameters"].get("folds"),
    }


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


def _own_model(run: Snapshot, model: Any, params: Params, *, trust: bool) -> tuple[Any, Params]:
    """Return the user's model and the params still to set on it. A stored estimator has its own already."""
    if any(isinstance(value, str) for value in run.manifest["config"].get("fit_params", {}).values()):
        raise InputError(
            f"{run.folder} was trained with fit_params that a run folder does not keep. "
            "Fit your estimator on all the labels yourself, with the run's best_params."
        )
    if model is not None:
        return model, params
    files = run.model_files()
    if isinstance(files, InputError) or run.data.task.has_spans:
        raise InputError(f"{run.folder} holds no untrained copy of your model. Name it again with --model.")
    from sensitune.models.estimator.learner import EstimatorPredictor, users_estimator

    predictor = SavedModel.open(files, trust=trust).predictor
    assert isinstance(predictor, EstimatorPredictor)
    return users_estimator(predictor.estimator), {}
