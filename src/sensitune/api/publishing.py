"""Writes what people read in a run folder. All of it can be made again from the stored fits."""

import json
from contextlib import suppress
from pathlib import Path

from sensitune.core.summary import Summary
from sensitune.report.page import render_page
from sensitune.report.tables import csv_files
from sensitune.storage.files import cannot_write, write_file
from sensitune.storage.run_dir import inside
from sensitune.study import model_folders
from sensitune.study.config import config_text
from sensitune.study.stored import StoredRun

SUMMARY_FILE = "summary.json"
REPORT_FILE = "report.html"
TABLES = ["dataset/bootstrapping/**/*.csv", "hyperparameters/bootstrapping/**/*.csv"]


def publish(run: StoredRun, summary: Summary) -> None:
    # The summary goes first and comes back last, so it never stands beside another run's model.
    _remove(run.folder, [SUMMARY_FILE, REPORT_FILE, *model_folders.PATTERNS])
    model_folders.write_model_folders(run)
    write_file(run.folder / "config.toml", config_text(run.ledger["settings"]))
    publish_summary(run.folder, summary)


def publish_summary(folder: Path, summary: Summary) -> None:
    _remove(folder, TABLES)
    for name, text in csv_files(summary).items():
        write_file(inside(folder, name), text)
    write_file(folder / REPORT_FILE, render_page(summary))
    write_file(folder / SUMMARY_FILE, summary_text(summary))


def summary_text(summary: object) -> str:
    return json.dumps(summary, indent=1, ensure_ascii=False, allow_nan=False) + "\n"


def _remove(folder: Path, patterns: list[str]) -> None:
    """Clear what an earlier run wrote. Users' own files, and so their folders, stay."""
    for path in [path for pattern in patterns for path in folder.glob(pattern)]:
        try:
            path.unlink()
        except OSError as error:
            raise cannot_write(path, error) from error
        with suppress(OSError):
            for parent in path.relative_to(folder).parents[:-1]:
                (folder / parent).rmdir()
