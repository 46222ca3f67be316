"""A run's fits on disk, each under a key that covers everything that can change its result."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from sensitune.core.predictions import Predictions
from sensitune.core.spans import SpanPredictions
from sensitune.core.trial import FitResult, Trial
from sensitune.core.types import State
from sensitune.models.family import Progress, Workspace
from sensitune.storage.files import DamagedFile, read_state, write_state
from sensitune.storage.packing import packed, rounded, unpacked
from sensitune.storage.run_dir import inside

# How a fit's model is stored. A "compact" one needs the "shared" part of its family too.
type ModelForm = Literal["compact", "standalone"]
KEY_DIGITS = 24


def digest(*parts: Any) -> str:
    """Return a short hash of JSON values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:KEY_DIGITS]


class FitCache:
    """Keeps predictions in memory too, with class scores only if `with_scores` is set."""

    def __init__(self, run: Path, *, with_scores: bool, read_only: bool = False) -> None:
        self.folder = run / "fits"
        self.with_scores = with_scores
        # If set, new fits are kept in memory alone.
        self.read_only = read_only
        # How many files failed their checksum.
        self.damaged = 0
        self._results: dict[str, FitResult] = {}

    def path(self, key: str, part: str) -> Path:
        return inside(self.folder, f"{key}.{part}.safetensors")

    def __getitem__(self, key: str) -> FitResult:
        if key not in self._results:
            path = self.path(key, "predictions")
            if not path.exists():
                raise DamagedFile(f"{path} is missing. Repeat the command that made the run.")
            self._remember(key, read_state(path))
        return self._results[key]

    def scored(self, fit: FitResult) -> FitResult:
        """Return a fit with whatever class scores were stored of it, without keeping them in memory."""
        if self.with_scores:
            return fit
        return _from_state(fit.key, read_state(self.path(fit.key, "predictions")), with_scores=True)

    def scored_trial(self, trial: Trial) -> Trial:
        return replace(trial, fits=tuple(map(self.scored, trial.fits)))

    def holds(self, key: str, form: ModelForm | None) -> bool:
        """Return whether the fit's predictions, and its model if a form is named, are there and whole."""
        if key not in self._results and (state := self.read(key, "predictions")) is not None:
            self._remember(key, state)
        return key in self._results and (form is None or self.read(key, form) is not None)

    def read(self, key: str, part: str) -> State | None:
        """Return one stored part of a fit, or None if it is missing or damaged."""
        try:
            return read_state(self.path(key, part))
        except FileNotFoundError:
            return None
        except DamagedFile:
            self.damaged += 1
            return None

    def put(self, key: str, fit: State, form: ModelForm | None, model: State | None) -> None:
        """Store what `fit_state` returned. A run goes on from that too, just as a resumed one would."""
        if not self.read_only:
            if form is not None and model is not None:
                write_state(self.path(key, form), model)
            write_state(self.path(key, "predictions"), fit)
        self._remember(key, fit)

    def _remember(self, key: str, state: State) -> None:
        self._results[key] = _from_state(key, state, with_scores=self.with_scores)


class RunWorkspace(Workspace):
    """Keeps a family's costly preparations, such as the vectors of texts, beside the fits."""

    def __init__(self, cache: FitCache, progress: Progress | None, *, read_only: bool = False) -> None:
        self._cache, self.progress, self._read_only = cache, progress, read_only or cache.read_only

    def names(self, prefix: str) -> list[str]:
        files = self._cache.folder.glob(f"{prefix}*.prepared.safetensors")
        return sorted(file.name.partition(".")[0] for file in files)

    def read(self, name: str) -> State | None:
        return self._cache.read(name, "prepared")

    def write(self, name: str, state: State) -> None:
        if not self._read_only:
            write_state(self._cache.path(name, "prepared"), state)


def predictions_state(predictions: Any, *, round_scores: bool = False) -> State | None:
    if not isinstance(predictions, Predictions):
        return None if predictions is None else {"spans": predictions.state()}
    state = vars(predictions) | {"values": packed(predictions.values)}
    if round_scores and predictions.scores is not None:
        state["scores"] = rounded(predictions.scores, probabilities=predictions.probabilities)
    return state


def predictions_from_state(state: State | None, *, with_scores: bool = True) -> Any:
    if state is None or "spans" in state:
        return state and SpanPredictions.from_state(state["spans"])
    fields: State = {name: unpacked(state[name]) for name in (state if with_scores else ["values"])}
    return Predictions(**fields)


def fit_state(result: FitResult, *, round_scores: bool) -> State:
    """Return the stored form of a fit, apart from its model."""
    return {
        "held": predictions_state(result.validation, round_scores=round_scores),
        "training": predictions_state(result.training, round_scores=round_scores),
        "training_rows": packed(result.training_rows),
        "converged": result.converged,
        "warnings": list(result.warnings),
    }


def _from_state(key: str, state: State, *, with_scores: bool) -> FitResult:
    validation, training = (
        predictions_from_state(state[part], with_scores=with_scores) for part in ("held", "training")
    )
    rows = unpacked(state["training_rows"])
    return FitResult(validation, training, rows, state["converged"], tuple(state["warnings"]), key)
