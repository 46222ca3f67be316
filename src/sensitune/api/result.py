"""What the analyses return."""

import json
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sensitune.api.publishing import REPORT_FILE, SUMMARY_FILE, publish, publish_summary
from sensitune.core.errors import InputError
from sensitune.core.summary import Summary
from sensitune.core.types import Params
from sensitune.data.arrays import inputs_like
from sensitune.report.figures import figures
from sensitune.report.page import render_notebook
from sensitune.report.tables import candidate_rows, step_rows
from sensitune.storage.files import DamagedFile
from sensitune.storage.run_dir import claim, require_run
from sensitune.study.keys import digest
from sensitune.study.ledger import LEDGER_FILE
from sensitune.study.prediction_lines import decoded
from sensitune.study.saved_model import SavedModel
from sensitune.study.stored import StoredRun

if TYPE_CHECKING:
    import pandas as pd
    import plotly.graph_objects as go


class Result:
    """A study's answers. `summary` is shaped like `summary.json`."""

    def __init__(
        self,
        summary: Summary,
        folder: Path | None = None,
        *,
        trust: bool = False,
        best_params: Params | None = None,
        scratch: object = None,
    ) -> None:
        """Without a folder there are answers and no model. `scratch` keeps a temporary folder alive."""
        self.summary = summary
        self._folder, self._trust, self._scratch = folder, trust, scratch
        searched = summary.get("hyperparameters")
        self.best_params = best_params or (searched["best"]["params"] if searched else None)

    def frame(self, part: str | None = None) -> "pd.DataFrame":
        """A row per candidate ("hyperparameters") or per step ("dataset"). By default the first that ran."""
        import pandas as pd

        tables = {"hyperparameters": candidate_rows, "dataset": step_rows}
        return pd.DataFrame(
            tables[_chosen(part, [name for name in tables if name in self.summary])](self.summary)
        )

    def plot(self, name: str | None = None) -> "go.Figure":
        """One of the report's figures, such as "curve" or "settings". By default the main one."""
        import plotly.graph_objects as go

        drawn = figures(self.summary)
        return go.Figure(drawn[_chosen(name, list(drawn))])

    def predict(self, X: Any) -> list[Any]:
        """The saved model's answer for each row: a label, a list of labels, a number, or a list of spans."""
        model = self._model
        return decoded(model.task, model.labels, model.predict(inputs_like(X, model.layout)))

    def save(self, path: str | Path) -> Path:
        """Write the run folder. A folder with other content, or with the other analysis, is refused."""
        if Path(path).suffix == ".html":
            raise InputError(f"save writes a folder, with {REPORT_FILE} in it. Name a folder, not {path}.")
        for analysis in ("hyperparameters", "dataset") if Path(path, SUMMARY_FILE).exists() else ():
            if analysis not in self.summary and analysis in load(path).summary:
                raise InputError(
                    f"{path} holds a {analysis} analysis, which this would replace. Choose a new folder."
                )
        if self._folder is None:
            with claim(path, {"predictions": digest(self.summary["data"]["fingerprints"])}) as folder:
                publish_summary(folder, self.summary)
        else:
            run = StoredRun.open(self._folder)
            with claim(path, run.sets.folder_fingerprints) as folder:
                publish(run.copy_to(folder), self.summary)
        return folder

    @cached_property
    def _model(self) -> SavedModel:
        if self._folder is None:
            raise InputError(
                "This result was made from predictions, so it holds no model. Predict with your own."
            )
        return SavedModel.open(self._folder, trust=self._trust)

    def __getstate__(self) -> dict[str, Any]:
        """A temporary folder ends with its process, so a pickle holds the answers alone."""
        if self._scratch is None:
            return {name: value for name, value in vars(self).items() if name != "_model"}
        return vars(Result(self.summary, best_params=self.best_params))

    def __repr__(self) -> str:
        from rich.console import Console

        from sensitune.report.terminal import print_summary

        console = Console(color_system=None, width=100, force_jupyter=False)
        with console.capture() as captured:
            print_summary(self.summary, console)
        return captured.get().strip("\n")

    def _repr_html_(self) -> str:
        return render_notebook(self.summary)


def load(path: str | Path, *, trust: bool = False) -> Result:
    """A stored run. Predicting with a custom model runs its stored code, and so needs `trust`."""
    folder = require_run(path)
    try:
        summary = json.loads((folder / SUMMARY_FILE).read_bytes())
    except FileNotFoundError:
        raise InputError(
            f"The run in {folder} has not finished. Repeat its command to continue it."
        ) from None
    except ValueError as error:
        raise DamagedFile(f"{folder / SUMMARY_FILE} is damaged. Run: sensitune report {folder}") from error
    return Result(summary, folder.resolve() if (folder / LEDGER_FILE).exists() else None, trust=trust)


def _chosen(name: str | None, names: list[str]) -> str:
    if name not in (*names, None) or not names:
        raise InputError(f"This result has no {name or 'analysis'!r}. It has: {', '.join(names) or 'none'}.")
    return name or names[0]
