"""Advises what to change about a search: its ranges, or the model's capacity."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, Literal

import numpy as np

from sensitune.core.summary import CandidateSummary, Edge
from sensitune.stats.metrics.base import MetricScale
from sensitune.stats.params.levels import is_number, varied_params


def edges(
    candidates: Sequence[CandidateSummary],
    winner: CandidateSummary,
    ranges: Mapping[str, list[Any]] | None = None,
) -> list[Edge]:
    """Find the numeric params whose range may have stopped short of the best value."""
    equals = [other["params"] for other in candidates if other["score"]["value"] == winner["score"]["value"]]
    indifferent = {param.name for param in varied_params(equals)}
    found: list[Edge] = []
    for param in varied_params([candidate["params"] for candidate in candidates], ranges):
        numbers, chosen = param.numbers, winner["params"].get(param.name)
        is_seed = param.name.endswith(("random_state", "seed"))
        # 1 and 1.0 are a count and a share, which lie on no common line.
        is_line = len(set(numbers)) == len(numbers) > 1
        if not is_line or not is_number(chosen) or is_seed or param.name in indifferent:
            continue
        # Of many drawn values, the outermost twentieth is the edge.
        rim = 1 + len(numbers) // 20
        if param.spans_range:
            rim, chosen = 1, param.values[param.codes[candidates.index(winner)]]
        if chosen in numbers[:rim] and (further := _next_values(numbers[::-1])):
            found.append({"setting": param.name, "side": "low", "try_values": further[::-1]})
        elif chosen in numbers[-rim:] and (further := _next_values(numbers)):
            found.append({"setting": param.name, "side": "high", "try_values": further})
    return found


def _next_values(numbers: list[Any]) -> list[float]:
    """Continue a list by up to three values, with its own step or factor and its apparent bounds."""
    values = np.array(numbers, dtype=np.float64)
    positive = values[values > 0]
    multiplied = len(positive) > 1 and values[-1] > 0 and values.min() >= 0
    multiplied = multiplied and _unevenness(np.log(positive)) <= _unevenness(values) + 1e-9
    line = np.log(positive) if multiplied else values
    further = line[-1] + (line[-1] - line[0]) / min(len(line) - 1, 10) * np.arange(1, 4)
    if multiplied:
        further = np.exp(further)
    elif values.min() >= 0:
        further = further[(further > 1e-12) & ((further <= 1 + 1e-12) | (values.max() > 1))]
    if all(isinstance(number, Integral) for number in numbers):
        rounded: list[float] = [round(value) for value in further if round(value)]
    else:
        rounded = [float(f"{value:.6g}") for value in further]
    return [value for value in dict.fromkeys(rounded) if value not in numbers]


def _unevenness(line: Any) -> float:
    return float(np.abs((line - line[0]) / (line[-1] - line[0]) - np.linspace(0, 1, len(line))).max())


def fit_diagnosis(
    scale: MetricScale, candidates: Sequence[CandidateSummary], winner: CandidateSummary
) -> Literal["underfitting", "overfitting", "balanced"] | None:
    """Diagnose overfitting or underfitting from the winner's training and held-out errors.

    Most good models score far higher on their training rows. That is overfitting only where the search points
    to more regularisation than it tried, and otherwise there is no diagnosis.
    """
    trained, score = winner["train_score"], winner["score"]
    at_best = score["high" if scale.sign > 0 else "low"]
    if trained is None or score["value"] is None or at_best is None or not np.isfinite(scale.best):
        return None
    own, held_out = scale.shortfall(trained), scale.shortfall(score["value"])
    gap, small = scale.sign * (trained - score["value"]), scale.small_difference(score["value"])
    closer = [
        (scale.sign * (other["train_score"] - trained), other["tied_with_best"])
        for other in candidates
        if other["rank"] is not None and other["train_score"] is not None
    ]
    if own < min(0.7 * held_out, scale.shortfall(at_best)) and gap > 3 * small:
        is_loosest = all(lead >= 0 for lead, _ in closer)
        return (
            "overfitting" if is_loosest and any(lead > small and not tied for lead, tied in closer) else None
        )
    # A loss in the target's units has no level that counts as poor.
    is_poor = scale.best == 1 and own > max(0.8 * held_out, 0.15)
    # Where a closer fit was tried and did no better, the limit lies in the data and not in the model.
    return "underfitting" if is_poor and all(lead <= small for lead, _ in closer) else "balanced"
