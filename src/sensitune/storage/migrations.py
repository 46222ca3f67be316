"""Reads what earlier releases stored as the current format. Nothing is rewritten on disk."""

from typing import Any

from sensitune.core.summary import Summary
from sensitune.core.types import State
from sensitune.storage.manifest import FamilyRecord, Manifest, TrialRecord, family_record

# Format 1's manifest.
LEDGER_FILE = "ledger.safetensors"
# Format 1 named the module of a model.
_FAMILY_OF_KIND = {
    "builtin.model": "linear",
    "extraction.model": "linear",
    "estimator.model": "custom",
    "extraction.custom": "custom",
}


def manifest_from_ledger(ledger: State) -> Manifest:
    search, final, name = ledger["search"], ledger["final"], _FAMILY_OF_KIND[ledger["model_kind"]]
    curve = ledger["curve"]
    # Only extraction recorded the saved model's folds. For other tasks they are the winner's.
    folds = final and (final["cross_validated"] or (search and search["candidates"][search["best"]]))
    family: FamilyRecord = {
        **family_record(name, ledger["model"], ledger["model"], ledger["key"], stores_steps=True),
        "search": search
        and {
            "strategy": "random" if "n_iter" in ledger["settings"]["hyperparameters"] else "grid",
            "trials": list(map(_trial, search["candidates"])),
            "best": search["best"],
            "chains": search["groups"],
        },
        "curve": curve
        and curve
        | {"experiments": [one | {"held_out": None} for one in curve["experiments"]], "rotated_key": None},
        "final": final
        and {
            "params": final["params"],
            "key": final["key"],
            "trial": folds and _trial(folds),
            "calibration": final["calibration"],
            "rescored": None,
        },
    }
    kept: Any = {name: ledger[name] for name in Manifest.__annotations__ if name in ledger}
    return kept | {
        "config": ledger["settings"],
        "holdout": ledger["division"],
        "left_out": None,
        "folds": search and search["folds"],
        "sample": None,
        "families": [family],
        "chosen": 0,
        "conditions": [],
    }


def summary(stored: Any) -> Summary:
    """Return the content of a `summary.json` of any released format, in the current one."""
    if stored["format"] > 1:
        return stored
    for part in (stored, *stored.get("fields", {}).values()):
        if curve := part.get("dataset"):
            today = {name: curve["steps"][0][name] for name in ("size", "score")}
            # Its verdict was about the last doubling, and so has no worthwhile gain to go with it.
            curve |= {"today": today, "next": curve["forecast"][0], "worthwhile": None}
            curve["scored"] = stored["data"]["test"]
    of_text = stored["task"] == "extraction" or stored["model"] == "built-in text model"
    return stored | {"families": [], "data": stored["data"] | {"form": "text" if of_text else "table"}}


def model_description(stored: State) -> State:
    """Return the content of a `model.json` of any released format, in the current one."""
    return {**stored, "family": _FAMILY_OF_KIND[stored["kind"]]} if stored["format"] == 1 else stored


def _trial(entry: State) -> TrialRecord:
    state: Any = "complete" if entry["error"] is None else "failed"
    return {"params": entry["params"], "keys": entry["keys"], "state": state, "error": entry["error"]}
