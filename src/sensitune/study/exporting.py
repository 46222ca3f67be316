"""A step's reduced training set, or a run's test set, as a corpus of its own."""

from pathlib import Path

import numpy as np

from sensitune.core.errors import InputError
from sensitune.data.corpus import Corpus
from sensitune.storage.files import DamagedFile
from sensitune.storage.run_dir import find_run
from sensitune.study.saved_model import ROWS_FILE
from sensitune.study.stored import StoredRun


def training_set(folder: Path) -> Corpus:
    """Of a step's folder or, given a run, of its saved model. The rows keep the order of the file."""
    run = StoredRun.open(find_run(folder))
    if folder.samefile(run.folder):
        return run.sets.train
    if not (folder / ROWS_FILE).is_file():
        raise InputError(
            f"{folder} is not a step. Give one such as {run.folder}/dataset/experiment_1/step_03."
        )
    try:
        return run.sets.source.take(np.sort(np.load(folder / ROWS_FILE)))
    except (ValueError, EOFError, IndexError) as error:
        raise DamagedFile(f"{folder / ROWS_FILE} is damaged. Repeat the run's command.") from error


def scored_set(folder: Path) -> Corpus:
    test = StoredRun.open(find_run(folder)).sets.test
    if test is None:
        raise InputError(f"{folder} was cross-validated only, so it has no test set. Leave out --test.")
    return test
