"""Trains a learning curve's step again, where the steps' models were too large to store."""

import re
from pathlib import Path

from sensitune.storage.files import state_bytes
from sensitune.storage.fit_cache import RunWorkspace
from sensitune.storage.manifest import subset_size
from sensitune.storage.model_io import ROWS_FILE, WEIGHTS_FILE, ModelFiles
from sensitune.storage.run_dir import enclosing_run
from sensitune.storage.snapshot import Snapshot, keeps_step_models, read_manifest

_STEP = re.compile(r"experiment_(\d+)/(step|ladder)_(\d+)")


def read_model(path: Path) -> ModelFiles:
    """Return the model in a folder. If it is a step's that was not stored, train it again."""
    place, folder = _STEP.fullmatch("/".join(path.resolve().parts[-2:])), enclosing_run(path)
    lacks_model = (path / ROWS_FILE).is_file() and not (path / WEIGHTS_FILE).exists()
    if place and folder and lacks_model and read_manifest(folder):
        run, number = Snapshot.open(folder), int(place[1])
        curve, wanted = run.chosen["curve"], keeps_step_models(run.manifest["config"]["keep_models"], number)
        if curve and wanted and not run.chosen["stores_steps"]:
            size = curve["steps"][int(place[3])] if place[2] == "step" else curve["ladder"][int(place[3]) - 1]
            return _trained_again(run, number, size, path)
    return ModelFiles.read(path)


def _trained_again(run: Snapshot, number: int, size: int, folder: Path) -> ModelFiles:
    """Repeat the step's fit, after the fits that it started from, so that it has the same digits."""
    # Imported here, so that `predict` on a stored model starts quickly.
    from sensitune.study.stored_study import stored_study

    curve, final, data = run.chosen["curve"], run.chosen["final"], run.data
    assert curve is not None and final is not None
    key = next(one for one in curve["experiments"] if one["number"] == number)["keys"][str(size)]
    if key == final["key"]:
        return ModelFiles.read(run.folder)
    # Experiments with the same full set share the fit of the first.
    experiment = next(one for one in curve["experiments"] if one["keys"][str(size)] == key)
    (plan,) = stored_study(run).plans
    plan.workspace = RunWorkspace(run.fits, None, read_only=True)
    on_test_set, ordering = experiment["held_out"] is None, experiment["ordering"].astype(int)
    learner, fit = (plan.work if on_test_set else plan.rotated_work).learner, None
    earlier = {*curve["steps"], *curve["ladder"]} if plan.family.warm_start else {size}
    for each in sorted(one for one in earlier if one <= size):
        rows = ordering[: subset_size(each, curve["steps"][0], ordering)]
        fit = learner.fit(rows, plan.first_round[0].candidate.params, fit)
    assert fit is not None
    description = run.model_description(data.train_labels if on_test_set else data.all_labels, None)
    return ModelFiles(folder, description.encode(), state_bytes(fit.state(standalone=True)))
