"""A model's folder: `model.json` says what it is, and `model.safetensors` holds its weights."""

import importlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from sensitune.core.errors import InputError
from sensitune.core.types import State, TaskType
from sensitune.core.version import RUN_FORMAT
from sensitune.data.corpus import Inputs, Layout
from sensitune.models.protocol import Predictor
from sensitune.storage.files import DamagedFile, read_state
from sensitune.storage.run_dir import find_run, inside, require_run, require_self_contained

DESCRIPTION_FILE = "model.json"
WEIGHTS_FILE = "model.safetensors"
# Positions in the training data as it was read.
ROWS_FILE = "training_rows.npy"
# Only these modules are ever imported for a stored model, and whether each unpickles the user's code.
RUNS_CODE = {
    "builtin.model": False,
    "extraction.model": False,
    "estimator.model": True,
    "extraction.custom": True,
}


@dataclass(frozen=True)
class SavedModel:
    task: TaskType
    labels: list[Any]
    layout: Layout
    predictor: Predictor
    calibration: State | None

    @classmethod
    def open(cls, path: Path, *, trust: bool) -> Self:
        """`path` is a run, its `model` folder, or a step's folder."""
        folder = next((f for f in (path, path / "model") if (f / DESCRIPTION_FILE).is_file()), None)
        if folder is None:
            if not (path / ROWS_FILE).exists():
                require_run(path)
            raise InputError(f"{path} holds no model. Repeat the run's command, with --keep-models all.")
        if folder == path:
            require_self_contained(folder)
        else:
            require_run(path)
        try:
            described = json.loads((folder / DESCRIPTION_FILE).read_bytes())
            if described["format"] > RUN_FORMAT:
                raise InputError(f"{folder} is from a newer sensitune. Upgrade sensitune to open it.")
            if RUNS_CODE[described["kind"]] and not trust:
                raise InputError(
                    f"{folder} holds a custom model, and loading one runs the code stored in it. "
                    "If you know where it came from, add --trust (trust=True in Python)."
                )
            state = read_state(folder / WEIGHTS_FILE)
            shared = None if described["shared"] is None else _shared_state(folder, described["shared"])
            layout = Layout(**described["layout"])
        except InputError:
            raise
        except FileNotFoundError as error:
            raise InputError(
                f"{error.filename} is missing. Put it back, or repeat the run's command."
            ) from None
        except (ValueError, KeyError, TypeError) as error:
            raise DamagedFile(f"{folder / DESCRIPTION_FILE} is damaged. Repeat the run's command.") from error
        predictor = importlib.import_module(f"sensitune.models.{described['kind']}").restore(state, shared)
        return cls(described["task"], described["labels"], layout, predictor, described["calibration"])

    def predict(self, inputs: Inputs) -> Any:
        return calibrated(self.predictor.predict(inputs), self.calibration)


def _shared_state(folder: Path, name: str) -> State:
    try:
        run = find_run(folder)
    except InputError as error:
        raise InputError(f"A step's model works only inside its run folder. {error}") from None
    return read_state(inside(run, name))


def calibrated(predictions: Any, calibration: State | None) -> Any:
    if calibration is None:
        return predictions
    from sensitune.study.extraction.calibration import Calibration

    return Calibration.from_state(calibration).apply(predictions)
