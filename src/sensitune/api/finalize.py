"""Writes the model to ship: a run's winner, trained on all the labels, in a folder of its own."""

import json
import shutil
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from sensitune.api.result import Result, load
from sensitune.core.errors import InputError
from sensitune.core.summary import MeasuredScore, Summary
from sensitune.storage.files import write_file, write_state
from sensitune.storage.model_io import DESCRIPTION_FILE, WEIGHTS_FILE
from sensitune.study.finalize import train_on_all


def finalize(
    run: str | Path | Result,
    out: str | Path,
    *,
    model: Any = None,
    trust: bool = False,
    jobs: int | None = None,
    progress: bool = False,
) -> Path:
    """Train a run's winner on its training and test labels together, and write it to the new folder `out`.

    Args:
        model: Your own model, untrained. It is needed for an extractor, or if the run kept no model.
        trust: Unpickle your own estimator from the run folder, which runs its code.
        jobs: How many fits run at once. By default, one for each usable core.
    """
    from sensitune.report.progress import ProgressBar

    result, folder = run if isinstance(run, Result) else load(run), Path(out)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists, and was left alone. Choose a new name, or remove it.")
    with ProgressBar() if progress else nullcontext() as bar:
        described, state, rows = train_on_all(
            result.snapshot(), model, trust=trust or result.trusted, jobs=jobs, progress=bar
        )
    about = {
        "trained_on": rows,
        "measured": _measured(result.summary),
        "versions": result.summary["versions"],
    }
    try:
        write_state(folder / WEIGHTS_FILE, state)
        write_file(folder / DESCRIPTION_FILE, json.dumps(json.loads(described) | about, indent=1) + "\n")
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    return folder


def _measured(summary: Summary) -> MeasuredScore:
    data, metric = summary["data"], summary["metric"]
    if metric in summary["test"]:
        score, fingerprint = summary["test"][metric], data["fingerprints"]["test"]
        on = f"{data['test']:,} test rows, with the same settings trained on {data['train']:,} other rows"
    else:
        score, fingerprint = summary["hyperparameters"]["best"]["corrected"], data["fingerprints"]["train"]
        on = f"{data['train']:,} rows by cross-validation, corrected for picking the settings"
    level = summary["confidence"]
    return {"metric": metric, "score": score, "confidence": level, "on": on, "fingerprint": fingerprint}
