"""The result of an analysis, and loading one from a run folder."""

import copy
import json
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from sensitune.api.publishing import publish_report, publish_run
from sensitune.core.errors import InputError, SensituneError
from sensitune.core.summary import Summary
from sensitune.core.types import Array, Params
from sensitune.data.arrays import inputs_like
from sensitune.models.registry import CUSTOM
from sensitune.report.flat_metrics import flat_metrics
from sensitune.report.tables import candidate_rows, step_rows
from sensitune.storage import migrations
from sensitune.storage.files import DamagedFile
from sensitune.storage.fit_cache import digest
from sensitune.storage.model_io import ModelFiles, SavedModel
from sensitune.storage.run_dir import (
    REPORT_FILE,
    SUMMARY_FILE,
    claim,
    read_published,
    require_run,
    unfinished,
)
from sensitune.storage.snapshot import Snapshot, read_manifest
from sensitune.study.probabilities import with_calibration

if TYPE_CHECKING:
    import pandas as pd
    import plotly.graph_objects as go


class Result:
    """A study's answers. `summary` is shaped like `summary.json`.

    A result stays bound to the run that made it, whatever happens to its folder. A pickle of it holds the
    summary and the saved model, but not the data or the other fits.
    """

    def __init__(
        self,
        summary: Summary,
        run: Snapshot | None = None,
        model: ModelFiles | SensituneError | None = None,
        *,
        trust: bool = False,
        best_params: Params | None = None,
        scratch: object = None,
    ) -> None:
        """`model` may be the reason that there is none. `scratch` keeps a temporary folder alive."""
        self.summary = summary
        # A snapshot that has been used holds the data and all the predictions, which need not stay in memory.
        self._run = None if run is None else (run.folder.resolve(), run.manifest)
        self._model_files, self.trusted, self._scratch = model, trust, scratch
        searched = summary.get("hyperparameters")
        self.best_params = best_params or (searched["best"]["params"] if searched else None)
        family = next((one["name"] for one in summary["families"] if one["chosen"]), "linear")
        if self.best_params is not None and family not in ("linear", CUSTOM):
            # So that it can be passed on as `params`. The linear family and users' models need no name.
            self.best_params = {"family": family, **self.best_params}

    def frame(self, part: str | None = None) -> pd.DataFrame:
        """Return a row per candidate ("hyperparameters") or per step ("dataset"). By default, the first."""
        import pandas as pd

        tables = {"hyperparameters": candidate_rows, "dataset": step_rows}
        return pd.DataFrame(
            tables[_chosen(part, [name for name in tables if name in self.summary])](self.summary)
        )

    def plot(self, name: str | None = None) -> go.Figure:
        """Return one of the report's figures, such as "curve" or "settings". By default the main one."""
        import plotly.graph_objects as go

        from sensitune.report.figures import figures

        drawn = figures(self.summary)
        return go.Figure(drawn[_chosen(name, list(drawn))])

    def predict(self, X: Any) -> list[Any]:
        """Return the saved model's answer for each row: a label, a list of labels, a number or spans."""
        model = self.saved_model
        return model.task.decode(model.predict(inputs_like(X, model.layout)), model.labels)

    def predict_proba(self, X: Any) -> Array:
        """Return the saved model's calibrated probabilities, a column for each of `classes_`."""
        model = self.saved_model
        return model.probabilities(inputs_like(X, model.layout))

    @property
    def classes_(self) -> list[Any]:
        """The labels that the saved model knows."""
        return self.saved_model.labels

    def metrics(self) -> dict[str, float]:
        """Return the main numbers as a flat dictionary, which MLflow's `log_metrics` takes."""
        return flat_metrics(self.summary)

    def save(self, path: str | Path) -> Path:
        """Write the run folder. A folder with other content, or with the other analysis, is refused.

        If the run's fits are gone, as after unpickling on another machine, it holds the report and the model.
        """
        if Path(path).suffix == ".html":
            raise InputError(f"save writes a folder, with {REPORT_FILE} in it. Name a folder, not {path}.")
        run = None if self._run is None else Snapshot(*self._run)
        run = run if run is not None and run.is_on_disk() else None
        fingerprints = {"predictions": digest(self.summary["data"]["fingerprints"])}
        with claim(path, fingerprints if run is None else run.data.read_fingerprints) as folder:
            require_nothing_dropped(folder, "hyperparameters" in self.summary, "dataset" in self.summary)
            if run is None:
                model = self._model_files
                publish_report(folder, self.summary, model if isinstance(model, ModelFiles) else None)
            else:
                run.copy_fits(folder)
                publish_run(folder, run, self.summary)
        return folder

    def snapshot(self) -> Snapshot:
        """Return the run's data and fits, or raise `InputError` if they are not on disk."""
        run = None if self._run is None else Snapshot(*self._run)
        if run is None or not run.is_on_disk():
            raise InputError(
                "This result has only a report, without its data and fits. Give a whole run folder."
            )
        return run

    def with_summary(self, summary: Summary) -> Self:
        """Return a result of the same run and model that gives other answers."""
        result = copy.copy(self)
        # A copy drops the temporary folder that holds the fits, as a pickle does.
        result.summary, result._scratch = summary, self._scratch
        return result

    @cached_property
    def saved_model(self) -> SavedModel:
        if self._model_files is None:
            raise InputError(
                "This result was made from predictions, so it holds no model. Predict with your own."
            )
        if isinstance(self._model_files, SensituneError):
            raise self._model_files
        return SavedModel.open(with_calibration(self._model_files), trust=self.trusted)

    def __getstate__(self) -> dict[str, Any]:
        return {
            **{name: value for name, value in vars(self).items() if name != "saved_model"},
            "_scratch": None,
        }

    def __repr__(self) -> str:
        from rich.console import Console

        from sensitune.report.terminal import print_summary

        console = Console(color_system=None, width=100, force_jupyter=False)
        with console.capture() as captured:
            print_summary(self.summary, console)
        return captured.get().strip("\n")

    def _repr_html_(self) -> str:
        from sensitune.report.page import render_notebook

        return render_notebook(self.summary)


def load(path: str | Path, *, trust: bool = False) -> Result:
    """Open a stored run. Predicting with a custom model runs its stored code, and so needs `trust`."""

    def read(folder: Path) -> Result:
        summary, manifest = _read_summary(folder), read_manifest(folder)
        run = None if manifest is None else Snapshot(folder, manifest)
        has_model = run is not None or (folder / "model").exists()
        return Result(summary, run, stored_model(folder) if has_model else None, trust=trust)

    return read_published(require_run(path), read)


def stored_model(folder: Path) -> ModelFiles | SensituneError:
    """Return a run folder's model, or the error to raise if it is asked to predict."""
    try:
        return ModelFiles.read_unchecked(folder, folder)
    except SensituneError as error:
        return error.with_traceback(None)


def require_nothing_dropped(folder: Path, searches: bool, draws_curve: bool) -> None:
    """Refuse to replace a finished run with one that lacks its search or its learning curve."""
    stored: Any = {}
    with suppress(SensituneError):
        stored = _read_summary(folder)
    for part, kept, name in (
        ("hyperparameters", searches, "a hyperparameter search and its tuned model"),
        ("dataset", draws_curve, "a learning curve"),
    ):
        if part in stored and not kept:
            raise InputError(
                f"{folder} holds {name}, which this would replace. Choose a new folder or, to have both "
                "analyses in this one, use `sensitune run`."
            )


def _read_summary(folder: Path) -> Summary:
    try:
        return migrations.summary(json.loads((folder / SUMMARY_FILE).read_bytes()))
    except FileNotFoundError:
        raise unfinished(folder) from None
    except (ValueError, KeyError, TypeError) as error:
        raise DamagedFile(f"{folder / SUMMARY_FILE} is damaged. Run: sensitune report {folder}") from error


def _chosen(name: str | None, names: list[str]) -> str:
    if name not in (*names, None) or not names:
        raise InputError(f"This result has no {name or 'analysis'!r}. It has: {', '.join(names) or 'none'}.")
    return name or names[0]
