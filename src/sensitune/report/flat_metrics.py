"""Flattens a summary's main numbers into names and floats, as experiment trackers take them."""

import re
from collections.abc import Iterator
from typing import Any

from sensitune.core.summary import Summary

# MLflow takes up to 250 characters, and may use a name as a file's.
_LONGEST_NAME = 200
_ENDS = {"value": "", "low": "_low", "high": "_high"}


def flat_metrics(summary: Summary) -> dict[str, float]:
    """Return each number that exists. An estimate gives three: NAME, NAME_low and NAME_high."""
    flat = {"train_size": float(summary["data"]["train"]), "test_size": float(summary["data"]["test"])}
    for name, estimate in _estimates(summary):
        name = re.sub(r"[^\w-]", "_", name)[:_LONGEST_NAME]
        while name in flat:
            name += "_"
        flat |= {
            name + ending: float(estimate[end]) for end, ending in _ENDS.items() if estimate[end] is not None
        }
    return flat


def _estimates(summary: Summary) -> Iterator[tuple[str, Any]]:
    metric = summary["metric"]
    yield from ((f"test_{name}", score) for name, score in summary["test"].items())
    if search := summary.get("hyperparameters"):
        yield f"cv_{metric}", search["best"]["corrected"]
    for forecast in summary["dataset"]["forecast"] if "dataset" in summary else ():
        yield f"forecast_{forecast['factor']:g}x_{metric}", forecast["score"]
        yield f"gain_{forecast['factor']:g}x_{metric}", forecast["gain"]
    yield from (
        (f"family_{one['name']}_{metric}", one["score"]) for one in summary["families"] if one["score"]
    )
    for label, field in summary.get("fields", {}).items():
        yield from ((f"field_{label}_{name}", score) for name, score in field["scores"].items())
    if thresholds := summary.get("thresholds"):
        yield "unchecked_documents", thresholds["documents"]["share"]
        yield "unchecked_answers", thresholds["answers"]["share"]
