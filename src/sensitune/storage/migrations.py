"""Reads what earlier releases stored as the current format. Nothing is rewritten on disk."""

from typing import Any

from sensitune.core.types import State
from sensitune.storage.manifest import FamilyRecord, Manifest, TrialRecord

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
    search, final = ledger["search"], ledger["final"]
    family: FamilyRecord = {
        "name": _FAMILY_OF_KIND[ledger["model_kind"]],
        "title": ledger["model"],
        "key": ledger["key"],
        "search": search
        and {
            "strategy": "random" if "n_iter" in ledger["settings"]["hyperparameters"] else "grid",
            "trials": list(map(_trial, search["candidates"])),
            "best": search["best"],
            "chains": search["groups"],
        },
        "curve": ledger["curve"],
        "final": final
        and {
            "params": final["params"],
            "key": final["key"],
            "trial": final["cross_validated"] and _trial(final["cross_validated"]),
            "calibration": final["calibration"],
        },
    }
    kept: Any = {name: ledger[name] for name in Manifest.__annotations__ if name in ledger}
    return kept | {
        "config": ledger["settings"],
        "holdout": ledger["division"],
        "folds": search and search["folds"],
        "families": [family],
        "chosen": 0,
    }


def model_description(stored: State) -> State:
    """Return the content of a `model.json` of any released format, in the current one."""
    return {**stored, "family": _FAMILY_OF_KIND[stored["kind"]]} if stored["format"] == 1 else stored


def _trial(entry: State) -> TrialRecord:
    state: Any = "complete" if entry["error"] is None else "failed"
    return {"params": entry["params"], "keys": entry["keys"], "state": state, "error": entry["error"]}
