"""Judges a score, or a paired difference of scores, by its interval."""

from sensitune.core.summary import Estimate, GateStatus


def reaches(score: Estimate, bound: float, *, greater_is_better: bool) -> GateStatus:
    """Pass if the whole interval reaches the bound, and fail if none of it does."""
    if score["low"] is None or score["high"] is None:
        return "undecided"
    sign = 1 if greater_is_better else -1
    worst, best = sorted((sign * score["low"], sign * score["high"]))
    return "passed" if worst >= sign * bound else "failed" if best < sign * bound else "undecided"


def no_worse(difference: Estimate, *, greater_is_better: bool) -> GateStatus:
    """Fail only if the whole interval is a loss, since equal models are never shown to be exactly equal."""
    if difference["low"] is None or difference["high"] is None:
        return "undecided"
    return "failed" if reaches(difference, 0, greater_is_better=greater_is_better) == "failed" else "passed"
