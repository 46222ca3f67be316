"""Carries a run's settings over to the next labelling round."""

from collections.abc import Collection
from typing import Any

from pydantic import BaseModel

from sensitune.core.errors import InputError
from sensitune.data.table import folded
from sensitune.storage.snapshot import Snapshot
from sensitune.study.config import SECTIONS, Config
from sensitune.study.notation import plain
from sensitune.study.scoring import has_own_metric
from sensitune.study.stored_study import training_options
from sensitune.study.study import is_tuning

# By a setting that changes, the earlier settings that no longer hold.
_OUTDATES = {
    "model": ("family", "encoder", "space", "early_stopping", "fit_params"),
    "family": ("model", "encoder", "space", "early_stopping", "fit_params"),
    "metric": ("target", "worthwhile", "positive"),
}
_OF_A_SEARCH = ("search", "n_iter", "max_fits")


def carried_over(run: Snapshot, anew: Config, analysis: str) -> Config:
    """Return the run's settings, as far as they suit this analysis, under those that are given `anew`."""
    stored, given = run.manifest["config"], _given(anew)
    _require_same_split(run, anew)
    dropped, winner = {"name", "note"}, {}
    tunes, tuned = is_tuning(analysis), is_tuning(run.manifest["analysis"])
    if tuned and not tunes:
        options = training_options(run, run.require_final()["params"])
        winner = {name: options[name] for name in ("family", "encoder", "space")}
    elif tunes and not tuned:
        dropped.add("space")
    if not tunes or anew.hyperparameters.model_fields_set.intersection(_OF_A_SEARCH):
        dropped.update(_OF_A_SEARCH)
    if analysis in ("tune", "try"):
        dropped.add("budget")
    for name, outdated in _OUTDATES.items():
        if name in given and plain(given[name]) != stored.get(name):
            dropped.update(outdated)
    stored, winner = _without(stored, dropped | winner.keys()), _without(winner, dropped)
    _require_own_code_named(run, _without(stored, given))
    ignored = list(dict.fromkeys([*stored.get("ignore", ()), *anew.ignore]))
    return Config.from_layers(stored, winner, given, {"ignore": ignored})


def _given(config: BaseModel) -> dict[str, Any]:
    found = {name: getattr(config, name) for name in config.model_fields_set}
    return {name: _given(value) if name in SECTIONS else value for name, value in found.items()}


def _without(settings: dict[str, Any], names: Collection[str]) -> dict[str, Any]:
    return {
        name: _without(value, names) if name in SECTIONS else value
        for name, value in settings.items()
        if name in SECTIONS or name not in names
    }


def _require_same_split(run: Snapshot, anew: Config) -> None:
    for name in ("task", "group", "time"):
        was = run.data.task.name if name == "task" else run.manifest["config"].get(name)
        if (now := getattr(anew, name)) and folded(now) != folded(was or ""):
            had = f"--{name} {was}" if was else f"no --{name}"
            raise InputError(
                f"{run.folder} has {had}, which cannot change between rounds. To start anew, give a file "
                "with all the labels, and leave out --after."
            )


def _require_own_code_named(run: Snapshot, carried: dict[str, Any]) -> None:
    """Refuse to carry over what would import a module, or what a run folder holds only by its name."""
    for name in carried.keys() & {"model", *["metric"] * has_own_metric(run)}:
        raise InputError(
            f"{run.folder} used your own {name}, {carried[name]}, and opening a run runs no code. "
            f"Name it again with --{name}."
        )
    if any(isinstance(value, str) for value in carried.get("fit_params", {}).values()):
        raise InputError(f"{run.folder} has fit_params that a run folder does not keep. Give them again.")
