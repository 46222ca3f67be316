"""Recomputes, plans from and compares finished runs."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from sensitune.api.publishing import progress_bar, publish_report
from sensitune.api.result import Result, stored_model
from sensitune.core.errors import InputError
from sensitune.core.summary import Comparison, Summary
from sensitune.models.family import Progress
from sensitune.storage.run_dir import claim, read_published, require_run, unfinished
from sensitune.storage.snapshot import Snapshot, read_manifest
from sensitune.study.compare_runs import compare_runs
from sensitune.study.scoring import stored_scoring
from sensitune.study.summary import summarise

# The options that can change without new fits.
OF_STATISTICS = (
    "metric",
    "positive",
    "confidence",
    "precision",
    "bootstrap_iterations",
    "bootstrap_ratio",
    "add",
    "target",
    "label_cost",
    "budget",
    "currency",
    "worthwhile",
    "examples",
)


def recompute(run: str | Path, *, out: str | Path | None = None, **changes: Any) -> Result:
    """Recompute a run's answers, as `report` does, under another `metric`, `confidence` or `target`.

    The summary, the report and the CSV files are written to `out`, or else replace those of the run.
    """
    return _republish(run, out, partial(_summary, changes=changes))


def plan(
    run: str | Path | Result,
    *,
    out: str | Path | None = None,
    jobs: int | None = None,
    progress: bool = False,
    **changes: Any,
) -> Result:
    """Rank the ways to a better model. Returns the run's result with `actions`, the recommendation first.

    It takes `budget`, `label_cost`, `currency` and `target`, and whatever else `recompute` does. The plan
    leads a new report, which is written to `out` or, if the run is given as a folder, replaces the one there.
    """
    with progress_bar(progress) as bar:
        planned = partial(_summary, changes=changes, plans=True, jobs=jobs, progress=bar)
        if not isinstance(run, Result):
            return _republish(run, out, planned)
        result = run.with_summary(planned(run.snapshot()))
    if out is not None:
        result.save(out)
    return result


def _summary(
    run: Snapshot,
    changes: dict[str, Any],
    plans: bool = False,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Summary:
    for name in changes.keys() - OF_STATISTICS:
        raise InputError(f"{name} cannot change without new fits. What can: {', '.join(OF_STATISTICS)}.")
    scoring, fits = stored_scoring(run, changes), run.manifest["fits"]
    summary = summarise(run, scoring)
    summary["fits"] = {**fits, "run": 0, "reused": fits["run"] + fits["reused"] - fits["failed"]}
    if plans or scoring.questions.budget:
        from sensitune.labelling.plan import add_plan

        add_plan(summary, run, scoring, jobs=jobs, progress=progress)
    if plans and "plan" not in summary:
        raise InputError("{message} {remedy}".format_map(summary["findings"][-1]))
    return summary


def _republish(run: str | Path, out: str | Path | None, summary_of: Callable[[Snapshot], Summary]) -> Result:
    folder = require_run(run)
    in_place = out is None or Path(out).resolve() == folder.resolve()
    with ExitStack() as locks:
        if in_place:
            # Locked before it is read, so that the report never describes a run that has been replaced.
            locks.enter_context(claim(folder, None))
        manifest, model = read_published(folder, lambda _: (read_manifest(folder), stored_model(folder)))
        if manifest is None:
            raise unfinished(folder)
        stored = Snapshot(folder, manifest)
        summary = summary_of(stored)
        if out is not None and not in_place:
            folder = locks.enter_context(claim(out, stored.data.read_fingerprints))
            if read_manifest(folder) is not None:
                raise InputError(f"{out} holds a run, whose report this would replace. Choose a new folder.")
        publish_report(folder, summary)
    return Result(summary, stored, model)


def compare(*runs: str | Path, metric: Any = None, confidence: float | None = None) -> Comparison:
    """Return each run's test score, and its paired difference from the first if they share a test set."""
    if not runs:
        raise InputError("There is nothing to compare. Give the folders of two or more runs.")
    return compare_runs(
        [Snapshot.open(Path(run)) for run in runs], {"metric": metric, "confidence": confidence}
    )
