"""Decides whether a run's model may ship, for continuous integration."""

import math
from pathlib import Path
from typing import Any

from sensitune.core.errors import InputError
from sensitune.core.estimates import negated
from sensitune.core.summary import Gate, GateCheck, GateStatus
from sensitune.report.wording import NumberFormat, metric_name
from sensitune.stats.verdicts import no_worse, reaches
from sensitune.storage.snapshot import Snapshot
from sensitune.study.compare_runs import compare_runs

_WORST_FIRST: tuple[GateStatus, ...] = ("failed", "undecided", "passed")
_OF_BOUND = {
    "passed": "All of the interval reaches {}.",
    "failed": "None of the interval reaches {}.",
    "undecided": "The test set is too small to say whether it reaches {}. Label more test rows.",
}
_OF_BASELINE = {
    "passed": "It is not clearly worse.",
    "failed": "It is clearly worse.",
    "undecided": "The test set is too small to compare them. Label more test rows.",
}


def gate(
    run: str | Path,
    *,
    min: float | None = None,
    no_worse_than: str | Path | None = None,
    metric: Any = None,
    confidence: float | None = None,
) -> Gate:
    """Judge a run's test score against the worst acceptable score, `min`, or against another run, or both."""
    if min is None and no_worse_than is None:
        raise InputError("There is nothing to judge by. Give --min SCORE, --no-worse-than RUN, or both.")
    if min is not None and not math.isfinite(min):
        raise InputError(f"--min cannot be {min}. Give a score, such as 0.9.")
    runs = [Snapshot.open(Path(path)) for path in (run, no_worse_than) if path is not None]
    comparison = compare_runs(runs, {"metric": metric, "confidence": confidence})
    (own, *others), rising = comparison["runs"], comparison["greater_is_better"]
    name, numbers = metric_name(comparison["metric"]), NumberFormat.for_score(own["score"])
    checks: list[GateCheck] = []
    if min is not None:
        status = reaches(own["score"], min, greater_is_better=rising)
        message = f"Test {name} is {numbers.estimate(own['score'])}. {_OF_BOUND[status].format(f'{min:g}')}"
        checks.append({"kind": "min", "status": status, "estimate": own["score"], "message": message})
    for other in others:
        if other["difference"] is None:
            (finding,) = comparison["findings"]
            message = f"{finding['message']} {finding['remedy']}"
            checks.append(
                {"kind": "no_worse_than", "status": "undecided", "estimate": None, "message": message}
            )
            continue
        # The comparison gives the other run less this one.
        change = negated(other["difference"])
        status = no_worse(change, greater_is_better=rising)
        message = f"Against {no_worse_than}, {name} changes by {numbers.estimate(change, signed=True)}."
        message += f" {_OF_BASELINE[status]}"
        checks.append({"kind": "no_worse_than", "status": status, "estimate": change, "message": message})
    overall = next(status for status in _WORST_FIRST if any(check["status"] == status for check in checks))
    return {"status": overall, "metric": comparison["metric"], "checks": checks}
