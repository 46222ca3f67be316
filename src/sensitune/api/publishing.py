"""Publishes a run or its report: renders the files that people read, and swaps them into the folder."""

import json
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import tomli_w

from sensitune.core.summary import Summary
from sensitune.report.tables import csv_files
from sensitune.storage.files import write_file
from sensitune.storage.fit_cache import FitCache
from sensitune.storage.model_io import ModelFiles
from sensitune.storage.run_dir import REPORT_FILE, SUMMARY_FILE, inside, publishing
from sensitune.storage.snapshot import Snapshot


def publish_run(folder: Path, run: Snapshot, summary: Summary) -> None:
    """Replaces the run in `folder`, which holds the snapshot's fits. The caller holds its lock."""
    with publishing(folder, whole_run=True) as stage:
        run.write_run(stage, FitCache(folder, with_scores=False))
        write_file(stage / "config.toml", tomli_w.dumps(run.manifest["config"]))
        _write_report(stage, summary)


def publish_report(folder: Path, summary: Summary, model: ModelFiles | None = None) -> None:
    """Replaces the summary, the report and the CSV files and, given a model, whatever run is there too."""
    with publishing(folder, whole_run=model is not None) as stage:
        if model is not None:
            model.write(stage / "model")
        _write_report(stage, summary)


def progress_bar(shown: bool) -> AbstractContextManager[Any]:
    if not shown:
        return nullcontext()
    # Imported here because it loads numba and rich, which take longer than a small study.
    from sensitune.report.progress import ProgressBar

    return ProgressBar()


def summary_text(summary: object) -> str:
    return json.dumps(summary, indent=1, ensure_ascii=False, allow_nan=False) + "\n"


def _write_report(stage: Path, summary: Summary) -> None:
    # Imported here, so that an analysis with no folder does not wait for the templates and charts.
    from sensitune.report.page import render_page

    for name, text in csv_files(summary).items():
        write_file(inside(stage, name), text)
    write_file(stage / REPORT_FILE, render_page(summary))
    write_file(stage / SUMMARY_FILE, summary_text(summary))
