"""One finished run, as its folder held it. Opening a snapshot runs no code from the folder.

A folder's data never changes and its fits are never replaced, so a manifest that has been read stays valid
when a later run publishes another.
"""

import io
import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, Self, cast

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.params import param_key
from sensitune.core.trial import Candidate, FitResult, Trial
from sensitune.core.types import Rows, State
from sensitune.core.version import RUN_FORMAT
from sensitune.data.corpus import Corpus
from sensitune.data.storing import corpus_from_state, corpus_state
from sensitune.storage import migrations
from sensitune.storage.files import DamagedFile, link_file, read_bytes, read_state, write_file, write_state
from sensitune.storage.fit_cache import FitCache
from sensitune.storage.manifest import (
    MANIFEST_FILE,
    CurveRecord,
    FamilyRecord,
    FinalRecord,
    Manifest,
    TrialRecord,
    subset_size,
)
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
from sensitune.tasks.evaluation import CurveFits, Evaluation, Experiment, OutOfFold, capacity_of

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


class _ModelSource(NamedTuple):
    """What the models of one learner share: its key, its labels, and the rows that they predict."""

    key: str
    labels: Sequence[Any]
    line_starts: list[str] | None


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

    def require_final(self) -> FinalRecord:
        """Return the record of the chosen family's final model. Raise InputError if it has none."""
        if (final := self.chosen["final"]) is None:
            raise InputError(
                f"{self.folder} ran out of time before it had a model. Repeat the run's command."
            )
        return final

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

    @property
    def owns_test_set(self) -> bool:
        """Whether the test set was held out of the user's labels, by this run or in an earlier round."""
        previous = self.manifest.get("previous")
        return self.data.holdout is not None or bool(previous and previous["owns_test_set"])

    @property
    def labels_owned(self) -> int:
        """The labels that a forecast starts from. A test set that the user gave is not among them."""
        data = self.data
        if data.holdout:
            return len(data.source)
        return len(data.train) + self.owns_test_set * len(data.test_rows)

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
            curve=self._curve_fits(family["name"], curve) if curve else None,
            history=search.get("history") if search else None,
        )

    def _curve_fits(self, family: str, curve: CurveRecord) -> CurveFits:
        data, steps, records = self.data, curve["steps"], curve["experiments"]
        train, scored = data.train_gold, data.test_gold
        assert scored is not None
        test_rows, rotated = np.arange(len(scored.truth)), any(one["held_out"] is not None for one in records)
        if rotated and data.holdout:
            train, scored, test_rows = data.source_gold, data.source_gold, data.holdout.validation
        # Parts share no row, so each is known by its first.
        parts: dict[int, Rows] = {}
        experiments = {}
        for record in records:
            rows = test_rows if record["held_out"] is None else record["held_out"]
            parts.setdefault(rows[0], rows)
            fits = {int(size): self.fits[key] for size, key in record["keys"].items()}
            if rotated and record["held_out"] is None:
                fits = {size: self._as_of_source(fit) for size, fit in fits.items()}
            sizes = {size: subset_size(size, steps[0], record["ordering"]) for size in fits}
            experiments[record["number"]] = Experiment(fits, sizes, list(parts).index(rows[0]))
        return CurveFits(
            steps,
            curve["ladder"],
            experiments,
            train,
            scored,
            list(parts.values()),
            self.labels_owned,
            capacity_of(family, data.train),
            int(data.is_chosen.sum()),
        )

    def _as_of_source(self, fit: FitResult) -> FitResult:
        """Restate a fit of the training set in the rows and the labels of all the data that was read."""
        data = self.data
        fit = replace(fit, training_rows=data.train_rows[fit.training_rows])
        if data.all_labels == data.train_labels:
            return fit
        recode = partial(data.task.recode, codes=np.arange(len(data.train_labels)), labels=data.all_labels)
        return replace(fit, validation=recode(fit.validation), training=recode(fit.training))

    def is_on_disk(self) -> bool:
        """Return whether the folder still holds this run's data and fits."""
        final = self.chosen["final"]
        needed = [self.folder / DATA_FILE, *([self.fits.path(final["key"], "predictions")] if final else [])]
        return all(path.exists() for path in needed)

    def model_files(self) -> ModelFiles | InputError:
        """Return the saved model, or the error to raise if it is asked to predict."""
        final = self.chosen["final"]
        if final is None:
            return InputError("This run ran out of time before it had a model. Repeat it to continue it.")
        if self.manifest["config"]["keep_models"] == "none":
            return InputError("This run kept no model. Repeat it with --keep-models final.")
        weights = self.fits.path(final["key"], "standalone").read_bytes()
        description = self.model_description(self.data.train_labels, shared=None)
        return ModelFiles(self.folder / "model", description.encode(), weights)

    def write_data(self, folder: Path) -> None:
        source, test = self.data.source, self.data.given_test
        write_state(folder / DATA_FILE, {"train": corpus_state(source), "test": test and corpus_state(test)})

    def copy_fits(self, folder: Path) -> None:
        """Copy the stored fits to another run folder, whose lock the caller holds."""
        if not folder.samefile(self.folder):
            for file in self.fits.folder.glob("[!.]*"):
                write_file(folder / file.relative_to(self.folder), file.read_bytes())

    def copy_prepared(self, folder: Path) -> None:
        """Give another run folder the encoder's vectors and the notes of `select`, which suit any data."""
        for file in self.fits.folder.glob("*.prepared.safetensors"):
            write_file(folder / file.relative_to(self.folder), read_bytes(file))

    def write_run(self, stage: Path, fits: FitCache) -> None:
        """Write the manifest, the data, `model/` and the steps' folders, with links into `fits`."""
        write_state(stage / MANIFEST_FILE, dict(self.manifest))
        self.write_data(stage)
        final, curve = self.chosen["final"], self.chosen["curve"]
        if final is None:
            return
        data, train_rows, keep = self.data, self.data.train_rows, self.manifest["config"]["keep_models"]
        starts = None if data.test is None else line_starts(data.test.ids)
        saved = _ModelSource(self.chosen["key"], data.train_labels, starts)

        def write_model(place: str, key: str, rows: Rows, source: _ModelSource, kept: bool) -> None:
            folder, content = inside(stage, place), io.BytesIO()
            np.save(content, rows.astype(np.int32))
            write_file(folder / ROWS_FILE, content.getvalue())
            if source.line_starts is not None:
                tested = data.task.calibrate(self.fits[key].validation, final["calibration"])
                lines = prediction_lines(source.line_starts, data.task, source.labels, tested)
                write_file(folder / PREDICTIONS_FILE, lines)
            standalone = key == final["key"]
            is_stored = kept and (place == "model" or self.chosen["stores_steps"])
            if is_stored:
                link_file(fits.path(key, "standalone" if standalone else "compact"), folder / WEIGHTS_FILE)
            if kept:
                shares = is_stored and not standalone
                shared = f"fits/{fits.path(source.key, 'shared').name}" if shares else None
                write_file(folder / DESCRIPTION_FILE, self.model_description(source.labels, shared))

        write_model("model", final["key"], train_rows, saved, keep != "none")
        if curve is None:
            return
        names = [(f"step_{step:02}", size) for step, size in enumerate(curve["steps"])]
        names += [(f"ladder_{rung}", size) for rung, size in enumerate(curve["ladder"], 1)]
        for experiment in curve["experiments"]:
            number, ordering, held_out = experiment["number"], experiment["ordering"], experiment["held_out"]
            if held_out is None:
                source, ordering = saved, train_rows[ordering]
            else:
                starts = line_starts(data.source.ids[held_out])
                source = _ModelSource(curve["rotated_key"] or "", data.all_labels, starts)
            kept = keeps_step_models(keep, number)
            for name, size in names:
                key, count = experiment["keys"][str(size)], subset_size(size, curve["steps"][0], ordering)
                rows = train_rows if key == final["key"] else ordering[:count]
                write_model(f"dataset/experiment_{number}/{name}", key, rows, source, kept)

    def model_description(self, labels: Sequence[Any], shared: str | None) -> str:
        """Return the content of `model.json` for one of the chosen family's models."""
        final = self.chosen["final"]
        assert final is not None
        description: State = {
            "format": RUN_FORMAT,
            "family": self.chosen["name"],
            "task": self.data.task.name,
            "params": final["params"],
            "labels": list(labels),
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
    """Return what a step's model, or a run's saved model, was scored on."""
    run = Snapshot.open(find_run(folder))
    curve, test = run.chosen["curve"], run.data.test
    for experiment in curve["experiments"] if curve else ():
        own = run.folder / f"dataset/experiment_{experiment['number']}"
        if experiment["held_out"] is not None and folder.resolve().is_relative_to(own.resolve()):
            return run.data.source.take(experiment["held_out"])
    if test is None:
        raise InputError(f"{folder} was cross-validated only, so it has no test set. Leave out --test.")
    return test
