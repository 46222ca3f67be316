"""What can be asked of finished runs, with no refit."""

from pathlib import Path
from typing import Any

from sensitune.api.publishing import publish_summary
from sensitune.api.result import Result
from sensitune.core.errors import InputError
from sensitune.core.summary import Comparison
from sensitune.storage.run_dir import claim
from sensitune.study.comparing import compare_runs
from sensitune.study.stored import StoredRun
from sensitune.study.summarising import summarise

OF_STATISTICS = (
    "metric",
    "positive",
    "confidence",
    "bootstrap_iterations",
    "bootstrap_ratio",
    "add",
    "target",
    "label_cost",
    "examples",
)


def recompute(run: str | Path, *, out: str | Path | None = None, **changes: Any) -> Result:
    """The `report` command: a run's answers under another `metric`, `confidence`, `add` or `target`.

    The summary, the report and the CSV files are written to `out`, or else replace those of the run.
    """
    for name in changes.keys() - OF_STATISTICS:
        raise InputError(f"{name} cannot change without new fits. What can: {', '.join(OF_STATISTICS)}.")
    stored = StoredRun.open(Path(run))
    settings, scorings = stored.scorings(changes)
    summary = summarise(stored, scorings, examples=settings.examples)
    fits = summary["fits"]
    summary["fits"] = {
        "run": 0,
        "reused": fits["run"] + fits["reused"] - fits["failed"],
        "failed": fits["failed"],
    }
    with claim(run if out is None else out, stored.sets.folder_fingerprints) as folder:
        publish_summary(folder, summary)
    return Result(summary, stored.folder.resolve())


def compare(*runs: str | Path, metric: Any = None, confidence: float | None = None) -> Comparison:
    """Each run's test score, and its paired difference from the first run where they share a test set."""
    if not runs:
        raise InputError("There is nothing to compare. Give the folders of two or more runs.")
    return compare_runs(
        [StoredRun.open(Path(run)) for run in runs], {"metric": metric, "confidence": confidence}
    )
