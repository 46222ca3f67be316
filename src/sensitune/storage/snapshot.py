"""One finished run, as its folder held it. Opening a snapshot runs no code from the folder.

A folder's data never changes and its fits are never replaced, so a manifest that has been read stays valid
when a later run publishes another.
"""

import io
import json
from dataclasses import asdict
from functools import cached_property, partial
from pathlib import Path
from typing import Self, cast

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.params import param_key
from sensitune.core.trial import Candidate, Trial
from sensitune.core.types import Rows, State
from sensitune.core.version import RUN_FORMAT
from sensitune.data.corpus import Corpus
from sensitune.data.storing import corpus_from_state, corpus_state
from sensitune.storage import migrations
from sensitune.storage.files import DamagedFile, link_file, read_state, write_file, write_state
from sensitune.storage.fit_cache import FitCache
from sensitune.storage.manifest import MANIFEST_FILE, FamilyRecord, Manifest, TrialRecord
from sensitune.storage.model_io import (
    DESCRIPTION_FILE,
    PREDICTIONS_FILE,
    ROWS_FILE,
    WEIGHTS_FILE,
    ModelFiles,
    line_starts,
    prediction_lines,
)
from sensitune.storage.run_dir import find_run, inside, read_published, require_run, unfinished
from sensitune.tasks.data_split import DataSplit, Fold
from sensitune.tasks.evaluation import CurveFits, Evaluation, OutOfFold

DATA_FILE = "data/read.safetensors"


def keeps_step_models(keep_models: str, experiment: int) -> bool:
    return keep_models == "all" or (keep_models == "first" and experiment == 1)


def read_manifest(folder: Path) -> Manifest | None:
    """Return None where no run has finished, or the folder holds only a report."""
    if (folder / MANIFEST_FILE).exists():
        return cast(Manifest, read_state(folder / MANIFEST_FILE))
    if (folder / migrations.LEDGER_FILE).exists():
        return migrations.manifest_from_ledger(read_state(folder / migrations.LEDGER_FILE))
    return None


class Snapshot:
    """A manifest with the data and the fits that it names, which are read when they are first needed."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder, self.manifest = folder, manifest
        self.fits = FitCache(folder, with_scores=True)

    @classmethod
    def open(cls, folder: Path) -> Self:
        manifest = read_published(require_run(folder), read_manifest)
        if manifest is None:
            raise unfinished(folder)
        return cls(folder, manifest)

    @property
    def chosen(self) -> FamilyRecord:
        """The family that the run answers for."""
        return self.manifest["families"][self.manifest["chosen"]]

    @cached_property
    def data(self) -> DataSplit:
        try:
            stored = read_state(self.folder / DATA_FILE)
        except FileNotFoundError:
            raise InputError(
                f"{self.folder / DATA_FILE} is missing. Repeat the command that made the run."
            ) from None
        test = None if stored["test"] is None else corpus_from_state(stored["test"])
        holdout, left_out = self.manifest["holdout"], self.manifest["left_out"]
        return DataSplit(
            corpus_from_state(stored["train"]), test, Fold(*holdout) if holdout else None, left_out
        )

    @cached_property
    def out_of_fold(self) -> OutOfFold | None:
        folds = self.manifest["folds"]
        return None if folds is None else OutOfFold(self.data.train_gold, folds)

    def trial(self, family: FamilyRecord, record: TrialRecord) -> Trial:
        params, fits = record["params"], tuple(self.fits[key] for key in record["keys"])
        candidate = Candidate(family["name"], param_key(params), params, params)
        return Trial(candidate, fits, record["state"], record["error"])

    def evaluation(self, family: FamilyRecord) -> Evaluation:
        """Load the fits of a family that has a final model."""
        search, curve, final = family["search"], family["curve"], family["final"]
        assert final is not None

        trial = partial(self.trial, family)
        experiments = {
            experiment["number"]: {int(size): self.fits[key] for size, key in experiment["keys"].items()}
            for experiment in (curve["experiments"] if curve else ())
        }
        return Evaluation(
            train=self.data.train_gold,
            test=self.data.test_gold,
            params=final["params"],
            final=self.fits[final["key"]],
            calibration=final["calibration"],
            final_trial=trial(final["trial"]) if final["trial"] else None,
            out_of_fold=self.out_of_fold if search else None,
            trials=list(map(trial, search["trials"])) if search else [],
            best=search["best"] if search else 0,
            curve=CurveFits(curve["steps"], curve["ladder"], experiments) if curve else None,
            history=search.get("history") if search else None,
        )

    def is_on_disk(self) -> bool:
        """Return whether the folder still holds this run's data and fits."""
        final = self.chosen["final"]
        needed = [self.folder / DATA_FILE, *([self.fits.path(final["key"], "predictions")] if final else [])]
        return all(path.exists() for path in needed)

    def model_files(self) -> ModelFiles | InputError:
        """Return the saved model, or the error to raise if it is asked to predict."""
        final = self.chosen["final"]
        if final is None or self.manifest["config"]["keep_models"] == "none":
            return InputError(
                "This run kept no model. Repeat it with more time, or with --keep-models final."
            )
        weights = self.fits.path(final["key"], "standalone").read_bytes()
        return ModelFiles(self.folder / "model", self._model_description(shared=None).encode(), weights)

    def write_data(self, folder: Path) -> None:
        source, test = self.data.source, self.data.given_test
        write_state(folder / DATA_FILE, {"train": corpus_state(source), "test": test and corpus_state(test)})

    def copy_fits(self, folder: Path) -> None:
        """Copy the stored fits to another run folder, whose lock the caller holds."""
        if not folder.samefile(self.folder):
            for file in self.fits.folder.glob("[!.]*"):
                write_file(folder / file.relative_to(self.folder), file.read_bytes())

    def write_run(self, stage: Path, fits: FitCache) -> None:
        """Write the manifest, the data, `model/` and the steps' folders, with links into `fits`."""
        write_state(stage / MANIFEST_FILE, dict(self.manifest))
        self.write_data(stage)
        final, curve, keep = (
            self.chosen["final"],
            self.chosen["curve"],
            self.manifest["config"]["keep_models"],
        )
        if final is None:
            return
        data, everything = self.data, np.arange(len(self.data.train))
        starts = None if data.test is None else line_starts(data.test.ids)

        def write_model(place: str, key: str, rows: Rows, with_weights: bool) -> None:
            folder, content = inside(stage, place), io.BytesIO()
            np.save(content, data.train_rows[rows].astype(np.int32))
            write_file(folder / ROWS_FILE, content.getvalue())
            if starts is not None:
                tested = data.task.calibrate(self.fits[key].validation, final["calibration"])
                lines = prediction_lines(starts, data.task, data.train_labels, tested)
                write_file(folder / PREDICTIONS_FILE, lines)
            if with_weights:
                standalone = key == final["key"]
                link_file(fits.path(key, "standalone" if standalone else "compact"), folder / WEIGHTS_FILE)
                shared = None if standalone else f"fits/{fits.path(self.chosen['key'], 'shared').name}"
                write_file(folder / DESCRIPTION_FILE, self._model_description(shared))

        write_model("model", final["key"], everything, keep != "none")
        if curve is None:
            return
        names = [(f"step_{step:02}", size) for step, size in enumerate(curve["steps"])]
        names += [(f"ladder_{rung}", size) for rung, size in enumerate(curve["ladder"], 1)]
        for experiment in curve["experiments"]:
            for name, size in names:
                number, key = experiment["number"], experiment["keys"][str(size)]
                rows = everything if key == final["key"] else experiment["ordering"][:size]
                write_model(
                    f"dataset/experiment_{number}/{name}",
                    key,
                    rows,
                    keeps_step_models(keep, number) and self.chosen["stores_steps"],
                )

    def _model_description(self, shared: str | None) -> str:
        final = self.chosen["final"]
        assert final is not None
        description: State = {
            "format": RUN_FORMAT,
            "family": self.chosen["name"],
            "task": self.data.task.name,
            "params": final["params"],
            "labels": list(self.data.train_labels),
            "layout": asdict(self.data.train.layout),
            "calibration": final["calibration"],
            "shared": shared,
        }
        return json.dumps(description) + "\n"


def stored_training_set(folder: Path) -> Corpus:
    """Return what a step's model, or a run's saved model, was trained on, in the order of the file."""
    run = Snapshot.open(find_run(folder))
    if folder.samefile(run.folder):
        return run.data.train
    if not (folder / ROWS_FILE).is_file():
        raise InputError(
            f"{folder} is not a step. Give one such as {run.folder}/dataset/experiment_1/step_03."
        )
    try:
        return run.data.source.take(np.sort(np.load(folder / ROWS_FILE)))
    except (ValueError, EOFError, IndexError) as error:
        raise DamagedFile(f"{folder / ROWS_FILE} is damaged. Repeat the run's command.") from error


def stored_test_set(folder: Path) -> Corpus:
    test = Snapshot.open(find_run(folder)).data.test
    if test is None:
        raise InputError(f"{folder} was cross-validated only, so it has no test set. Leave out --test.")
    return test
