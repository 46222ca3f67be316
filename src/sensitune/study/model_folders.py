"""Lays out `model/` and the steps' folders from the stored fits."""

import io
import json
from dataclasses import asdict
from pathlib import Path

import numpy as np

from sensitune.core.types import Rows
from sensitune.core.version import RUN_FORMAT
from sensitune.storage.files import write_file
from sensitune.storage.run_dir import inside
from sensitune.study.ledger import Final
from sensitune.study.plan import keeps_step_models
from sensitune.study.prediction_lines import line_starts, prediction_lines
from sensitune.study.saved_model import DESCRIPTION_FILE, ROWS_FILE, WEIGHTS_FILE, calibrated
from sensitune.study.stored import StoredRun

PREDICTIONS_FILE = "predictions.jsonl"
PATTERNS = [
    f"{folder}/{name}"
    for folder in ("model", "dataset/experiment_*/step_*", "dataset/experiment_*/ladder_*")
    for name in (DESCRIPTION_FILE, WEIGHTS_FILE, ROWS_FILE, PREDICTIONS_FILE)
]


def write_model_folders(run: StoredRun, *, steps: bool = True) -> None:
    final, curve = run.ledger["final"], run.ledger["curve"]
    if final is None:
        return
    writer, keep = _Writer(run, final), run.ledger["settings"]["keep_models"]
    everything = np.arange(len(run.sets.train))
    writer.write(Path("model"), final["key"], everything, with_model=keep != "none")
    if curve is None or not steps:
        return
    names = [(f"step_{step:02}", size) for step, size in enumerate(curve["steps"])]
    names += [(f"ladder_{rung}", size) for rung, size in enumerate(curve["ladder"], 1)]
    for experiment in curve["experiments"]:
        for name, size in names:
            key = experiment["keys"][str(size)]
            rows = everything if key == final["key"] else experiment["ordering"][:size]
            folder = Path("dataset", f"experiment_{experiment['number']}", name)
            writer.write(folder, key, rows, with_model=keeps_step_models(keep, experiment["number"]))


class _Writer:
    def __init__(self, run: StoredRun, final: Final) -> None:
        self.run, self.final = run, final
        sets = run.sets
        self.starts = None if sets.test is None else line_starts(sets.test.ids)
        self.description = {
            "format": RUN_FORMAT,
            "kind": run.ledger["model_kind"],
            "task": sets.train.task,
            "params": final["params"],
            "labels": list(sets.labels[0]),
            "layout": asdict(sets.train.layout),
            "calibration": final["calibration"],
        }

    def write(self, place: Path, key: str, rows: Rows, *, with_model: bool) -> None:
        run, sets, folder = self.run, self.run.sets, inside(self.run.folder, place)
        content = io.BytesIO()
        np.save(content, (rows if sets.division is None else sets.division.train[rows]).astype(np.int32))
        write_file(folder / ROWS_FILE, content.getvalue())
        if self.starts is not None:
            held = calibrated(run.store[key].held, self.final["calibration"])
            write_file(
                folder / PREDICTIONS_FILE,
                prediction_lines(self.starts, sets.train.task, sets.labels[0], held),
            )
        if with_model:
            standalone = key == self.final["key"]
            _share(run.store.path(key, "standalone" if standalone else "compact"), folder / WEIGHTS_FILE)
            shared = run.store.path(run.ledger["key"], "shared").relative_to(run.folder).as_posix()
            description = {**self.description, "shared": None if standalone else shared}
            write_file(folder / DESCRIPTION_FILE, json.dumps(description) + "\n")


def _share(stored: Path, link: Path) -> None:
    """A second name for the stored file, or a copy on file systems that have no hard links."""
    try:
        link.hardlink_to(stored)
    except OSError:
        write_file(link, stored.read_bytes())
