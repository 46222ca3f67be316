"""Says whether a score is worse than another, both beyond noise and by enough to matter."""

import math
from dataclasses import replace
from typing import Any

from sensitune.core.predictions import Predictions, Truth
from sensitune.stats.inputs import Scoring
from sensitune.stats.metrics import bound_metric
from sensitune.stats.scores import estimate, paired_differences, plain_score

# A run may make several of these comparisons, and a false alarm would head its answer.
CONFIDENCE = 0.99
# Of a score, and as a share of a loss.
SMALLEST_DROP, SMALLEST_RISE_OF_LOSS = 0.02, 0.05


def drops_on_same_rows(truth: Truth, usual: Predictions, changed: Predictions, scoring: Scoring) -> bool:
    difference: Any = paired_differences(truth, [usual, changed], replace(scoring, confidence=CONFIDENCE))[1]
    score = plain_score(truth, usual, scoring)
    if score is None or None in difference.values():
        return False
    return not difference["low"] <= 0 <= difference["high"] and _matters(
        truth, score, difference["value"], scoring
    )


def drops_between_sets(
    usual: tuple[Truth, Predictions], changed: tuple[Truth, Predictions], scoring: Scoring
) -> bool:
    """Compare scores on different rows, by Newcombe's (1998) sum of the two intervals' facing halves."""
    scores: list[Any] = [estimate(*one, replace(scoring, confidence=CONFIDENCE)) for one in (usual, changed)]
    if any(None in score.values() for score in scores):
        return False
    lower, higher = sorted(scores, key=lambda score: score["value"])
    noise = math.hypot(lower["high"] - lower["value"], higher["value"] - higher["low"])
    change = scores[1]["value"] - scores[0]["value"]
    return abs(change) > noise and _matters(usual[0], scores[0]["value"], change, scoring)


def _matters(truth: Truth, score: float, change: float, scoring: Scoring) -> bool:
    metric = bound_metric(truth, scoring)
    relative = not metric.greater_is_better or score < 0 or score > 1
    drop = -change if metric.greater_is_better else change
    return drop >= (SMALLEST_RISE_OF_LOSS * abs(score) if relative else SMALLEST_DROP)
