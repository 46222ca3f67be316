"""Opens a saved model, and writes its predictions as JSON Lines or as the rows of a table.

In a model's folder, `model.json` says what it is and `model.safetensors` holds its weights.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.summary import Finding, MeasuredScore
from sensitune.core.types import Array, State
from sensitune.core.version import RUN_FORMAT
from sensitune.data.corpus import Inputs, Layout, ReadOptions
from sensitune.models.family import Predictor
from sensitune.models.registry import family_class
from sensitune.storage import migrations
from sensitune.storage.files import DamagedFile, parse_state, read_bytes, write_file
from sensitune.storage.manifest import MANIFEST_FILE
from sensitune.storage.run_dir import (
    SUMMARY_FILE,
    enclosing_run,
    inside,
    read_published,
    require_run,
    require_self_contained,
    unfinished,
)
from sensitune.tasks import TASKS
from sensitune.tasks.base import Task, to_json

DESCRIPTION_FILE = "model.json"
WEIGHTS_FILE = "model.safetensors"
# Positions in the training data as it was read.
ROWS_FILE = "training_rows.npy"
PREDICTIONS_FILE = "predictions.jsonl"


@dataclass(frozen=True)
class ModelFiles:
    """The content of a model's files, read together, so that it outlives changes to the folder."""

    folder: Path
    description: bytes
    weights: bytes

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read the model of a run, of its `model` folder, of a step's folder, or of a copy of one."""
        run = enclosing_run(path)
        if run is not None:
            return read_published(require_run(run), lambda _: cls.read_unchecked(path, run))
        if not (path / DESCRIPTION_FILE).is_file():
            require_run(path)
        require_self_contained(path)
        return cls.read_unchecked(path, None)

    @classmethod
    def read_unchecked(cls, path: Path, run: Path | None) -> Self:
        """The caller has checked that the folder leads nowhere else, and sees that nobody is publishing."""
        folder = next((f for f in (path, path / "model") if (f / DESCRIPTION_FILE).is_file()), None)
        if folder is None and run is not None and not (run / SUMMARY_FILE).exists():
            raise unfinished(run)
        if folder is None:
            raise _no_model(path, run)
        return cls(folder, _content(folder / DESCRIPTION_FILE), _content(folder / WEIGHTS_FILE))

    def write(self, folder: Path) -> None:
        write_file(folder / DESCRIPTION_FILE, self.description)
        write_file(folder / WEIGHTS_FILE, self.weights)


@dataclass(frozen=True)
class SavedModel:
    task: Task
    labels: list[Any]
    layout: Layout
    predictor: Predictor
    calibration: State | None
    is_step: bool = False
    # What `finalize` recorded.
    measured: MeasuredScore | None = None

    @classmethod
    def open(cls, files: ModelFiles, *, trust: bool) -> Self:
        """Restore the model. Only registered families are imported, and a pickle needs `trust`."""
        folder = files.folder
        try:
            described = json.loads(files.description)
            if described["format"] > RUN_FORMAT:
                raise InputError(f"{folder} is from a newer sensitune. Upgrade sensitune to open it.")
            described = migrations.model_description(described)
            task, layout = TASKS[described["task"]], Layout(**described["layout"])
            family, shared = family_class(described["family"], task), described["shared"]
            labels, calibration = described["labels"], described["calibration"]
        except InputError:
            raise
        except (ValueError, KeyError, TypeError) as error:
            raise DamagedFile(f"{folder / DESCRIPTION_FILE} is damaged. Repeat the run's command.") from error
        if family.stores_code and not trust:
            raise InputError(
                f"{folder} holds a custom model, and loading one runs the code stored in it. If you know "
                "where it came from, add --trust. In Python, pass trust=True to sensitune.load_model, "
                "load or finalize."
            )
        state = parse_state(files.weights, folder / WEIGHTS_FILE)
        predictor = family.restore(task, state, None if shared is None else _shared_state(folder, shared))
        return cls(
            task, labels, layout, predictor, calibration, shared is not None, described.get("measured")
        )

    def predict(self, inputs: Inputs) -> Any:
        return self.task.calibrate(self.predictor.predict(inputs), self.calibration)

    def probabilities(self, inputs: Inputs) -> Array:
        """Return each row's calibrated probability of each of `labels`."""
        return self.probabilities_of(self.predictor.predict(inputs))

    def probabilities_of(self, predictions: Any) -> Array:
        if self.is_step:
            raise InputError(
                "Probabilities are calibrated for a run's saved model, not a step's. Give the run."
            )
        return self.task.probabilities(predictions, self.calibration)

    def json_lines(self, source: Path, options: ReadOptions, findings: list[Finding]) -> Iterator[str]:
        """Predict a file, and yield a batch of JSON Lines at a time. Warnings are added to `findings`."""
        for ids, predictions in self.batches(source, options, findings):
            yield prediction_lines(line_starts(ids), self.task, self.labels, predictions)

    def table_rows(
        self, source: Path, options: ReadOptions, findings: list[Finding]
    ) -> Iterator[list[list[Any]]]:
        """Predict a file, and yield a table's header and then a batch of its rows at a time."""
        yield [["id", *self.task.table_columns]]
        for ids, predictions in self.batches(source, options, findings):
            answers = zip(ids, self.task.decode(predictions, self.labels), strict=True)
            yield [[name, *cells] for name, answer in answers for cells in self.task.table_rows(answer)]

    def batches(
        self, source: Path, options: ReadOptions, findings: list[Finding]
    ) -> Iterator[tuple[Any, Any]]:
        # Imported here, so that a model that is given arrays does not wait for the readers of files.
        from sensitune.data.streaming import stream_inputs

        for batch in stream_inputs(source, self.task.name, self.layout, options, findings):
            predictions = self.predict(batch.inputs)
            yield batch.ids, predictions.moved(batch.source_span) if batch.source_offsets else predictions


def line_starts(ids: Any) -> list[str]:
    """Return the start of each row's line of JSON, which all the models of a run share."""
    names = np.asarray(ids, object).tolist()
    return [f'{{"id": {name if type(name) is int else to_json(name)}, ' for name in names]


def prediction_lines(starts: Sequence[str], task: Task, labels: Sequence[Any], predictions: Any) -> str:
    parts = ["", f'"{task.answer_key}": ', "", "}\n"] * len(starts)
    parts[0::4], parts[2::4] = starts, task.json_answers(predictions, labels)
    return "".join(parts)


def _no_model(path: Path, run: Path | None) -> InputError:
    """Name the cause. Each model that was trained has its rows listed, whether or not it was kept."""
    if (path / ROWS_FILE).exists() or (path / "model" / ROWS_FILE).exists():
        return InputError(f"{path} holds no model. Repeat the run's command, with --keep-models all.")
    if run is not None and not path.samefile(run):
        return InputError(f"{path} holds no model. Give the run, {run}, or the folder of one of its steps.")
    if (path / "fits").exists() or (path / MANIFEST_FILE).exists():
        return unfinished(path)
    return InputError(f"{path} holds no model, only a report. Give the folder of the run itself.")


def _content(path: Path) -> bytes:
    try:
        return read_bytes(path)
    except FileNotFoundError:
        raise InputError(f"{path} is missing. Put it back, or repeat the run's command.") from None


def _shared_state(folder: Path, name: str) -> State:
    run = enclosing_run(folder)
    if run is None:
        raise InputError(
            f"{folder} holds a step's model, which works only inside its run folder. Put it back."
        )
    return parse_state(_content(inside(run, name)), run / name)
