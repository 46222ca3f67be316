"""Looks up and orders the parts of a summary, so that sentences, tables and charts agree."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from sensitune.core.params import param_key
from sensitune.core.summary import (
    AutomationPoint,
    CandidateSummary,
    CurveSummary,
    Estimate,
    Finding,
    Forecast,
    SearchSummary,
    Step,
    Summary,
)
from sensitune.report.wording import counted, value_format

_SEVERITIES = ("error", "warning", "info")


def held_out_score(summary: Summary) -> Estimate | None:
    """Return the saved model's test score or, without one, that of the full training set's model."""
    score = summary["test"].get(summary["metric"])
    if score is None and "hyperparameters" in summary:
        score = summary["hyperparameters"]["best"]["test"]
    if score is None and "dataset" in summary:
        score = summary["dataset"]["steps"][0]["score"]
    return score if score and score["value"] is not None else None


def forecasts(curve: CurveSummary) -> list[Forecast]:
    """Return the forecasts to show. A model that is no better than guessing has none."""
    known = [forecast for forecast in curve["forecast"] if forecast["score"]["value"] is not None]
    return known if curve["beats_chance"] else []


def distinct_sizes(steps: Sequence[Step]) -> list[Step]:
    """Return the first step of each size, largest first. On a small set, several steps have one size."""
    first = {step["size"]: step for step in reversed(steps)}
    return sorted(first.values(), key=lambda step: -step["size"])


def forecast_at(curve: CurveSummary, factor: float) -> Forecast | None:
    return next((forecast for forecast in forecasts(curve) if forecast["factor"] == factor), None)


def next_labels(curve: CurveSummary) -> Forecast | None:
    """Return the forecast that the verdict is about."""
    return curve["next"] if forecasts(curve) else None


def all_tie(search: SearchSummary) -> bool:
    """Return whether several candidates were scored, and the data tells none of them from the best."""
    ties = [row["tied_with_best"] for row in search["candidates"] if row["rank"] or "estimate" in row]
    return len(ties) > 1 and (all(ties) or search["importance"] == {})


def label_gains(summary: Summary) -> list[tuple[str, Estimate]]:
    """Return the gain expected from twice the data for each field, or else each class, largest first."""
    if summary.get("fields"):
        doubled = [(name, forecast_at(curve, 2)) for name, curve in fields_by_gain(summary)]
        gains = [(name, forecast["gain"]) for name, forecast in doubled if forecast]
    else:
        curve = summary["dataset"]
        gains = [
            (str(row["label"]), row["gain"]) for row in curve["classes"] if row["gain"] and forecasts(curve)
        ]
    return [(name, gain) for name, gain in gains if gain["value"] is not None]


def ranked(search: SearchSummary) -> list[CandidateSummary]:
    """Return the candidates, best first, then the stopped ones by how far they came, and failed last."""
    return sorted(search["candidates"], key=lambda row: (row["rank"] or float("inf"), -row.get("folds", 0)))


def is_stopped(candidate: CandidateSummary) -> bool:
    return candidate.get("state") == "stopped"


def has_failed(candidate: CandidateSummary) -> bool:
    return candidate["rank"] is None and candidate.get("state") not in ("stopped", "unfinished")


def why_unranked(candidate: CandidateSummary) -> str:
    if is_stopped(candidate):
        return f"stopped after {counted(candidate['folds'], 'fold')}"
    return "failed" if has_failed(candidate) else "out of time"


def is_winner(candidate: CandidateSummary, search: SearchSummary) -> bool:
    return param_key(candidate["params"]) == param_key(search["best"]["params"])


def param_names(search: SearchSummary) -> list[str]:
    return list(dict.fromkeys(name for candidate in search["candidates"] for name in candidate["params"]))


def count_values(candidates: Iterable[CandidateSummary], name: str) -> int:
    """Count the distinct values of one param. Leaving it unset counts as a value."""
    return len({param_key(row["params"][name]) if name in row["params"] else None for row in candidates})


def param_formats(search: SearchSummary) -> dict[str, Callable[[Any], str]]:
    """Choose for each param a way to write its values that tells them apart."""
    tried = [row["params"] for row in search["candidates"]]
    return {name: value_format([p[name] for p in tried if name in p]) for name in param_names(search)}


def varied_params(search: SearchSummary) -> list[str]:
    """Return the params that differ between candidates, most important first."""
    shares = {name: share["value"] or 0 for name, share in (search["importance"] or {}).items()}
    varied = [name for name in param_names(search) if count_values(search["candidates"], name) > 1]
    return sorted(varied, key=lambda name: -shares.get(name, 0))


def fields_by_gain(summary: Summary) -> list[tuple[str, CurveSummary]]:
    """Return each field's curve, the largest expected gain from twice the documents first."""

    def shortfall(curve: CurveSummary) -> float:
        doubled = forecast_at(curve, 2)
        gain = doubled["gain"]["value"] if doubled else None
        return float("inf") if gain is None else -gain

    curves = [
        (name, field["dataset"]) for name, field in summary.get("fields", {}).items() if "dataset" in field
    ]
    return sorted(curves, key=lambda pair: shortfall(pair[1]))


def widest_automation(points: Iterable[AutomationPoint], precision: float) -> AutomationPoint | None:
    """Find the point that accepts most values with its whole interval at or above `precision`."""
    safe = (point for point in points if (point["precision"]["low"] or 0) >= precision)
    return max(safe, key=lambda point: point["share"], default=None)


def by_severity(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: _SEVERITIES.index(finding["severity"]))


def warnings_and_errors(summary: Summary) -> list[Finding]:
    """The findings that bear on the answers."""
    return [finding for finding in by_severity(summary["findings"]) if finding["severity"] != "info"]


def above_zero(estimate: Estimate | None) -> bool:
    return estimate is not None and estimate["low"] is not None and estimate["low"] > 0


def excludes_zero(estimate: Estimate) -> bool:
    return above_zero(estimate) or (estimate["high"] is not None and estimate["high"] < 0)
