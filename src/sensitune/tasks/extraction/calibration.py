"""Calibrates an extractor's confidences to the chance that a value is right (Platt 1999)."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sensitune.core.spans import SpanPredictions
from sensitune.core.types import Array, State

# How firmly all fields' curve is held to the model's own confidences, and each field's to that of all fields.
_OVERALL_PRIOR, _FIELD_PRIOR = 0.3, 2.0
# A positive slope keeps the order of a field's values.
_LEAST_SLOPE = 0.01
_NEWTON_STEPS = 50


@dataclass(frozen=True)
class Calibration:
    # By field, the slope and the intercept of a line from log odds to log odds.
    lines: Array

    @classmethod
    def learn(cls, predictions: SpanPredictions, hits: Array) -> Self:
        """Fit the lines on out-of-fold predictions. `hits` says which of them are right."""
        odds = _log_odds(predictions)
        overall = _logistic_line(odds, hits, np.array([1.0, 0.0]), _OVERALL_PRIOR)
        fields = (predictions.fields == field for field in range(len(predictions.labels)))
        return cls(np.array([_logistic_line(odds[own], hits[own], overall, _FIELD_PRIOR) for own in fields]))

    def apply(self, predictions: SpanPredictions) -> SpanPredictions:
        slopes, intercepts = self.lines[predictions.fields].T
        return replace(predictions, confidences=_chance(slopes * _log_odds(predictions) + intercepts))

    def state(self) -> State:
        return {"lines": self.lines.tolist()}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(np.array(state["lines"], float).reshape(-1, 2))


def _log_odds(predictions: SpanPredictions) -> Array:
    """Without confidences all values rank alike, and each gets its field's precision."""
    chances = np.clip(np.nan_to_num(predictions.confidences, nan=0.5), 1e-6, 1 - 1e-6)
    return np.log(chances / (1 - chances))


def _chance(log_odds: Array) -> Array:
    return (1 + np.tanh(log_odds / 2)) / 2


def _logistic_line(odds: Array, hits: Array, prior: Array, firmness: float) -> Array:
    """Logistic regression with a normal prior, by Newton's method with steps halved until they help."""
    design = np.column_stack([odds, np.ones(len(odds))])

    def loss(line: Array) -> float:
        margins = np.where(hits, 1, -1) * (design * line).sum(axis=1)
        return float(np.logaddexp(0, -margins).sum() + firmness * ((line - prior) ** 2).sum() / 2)

    line = prior
    for _ in range(_NEWTON_STEPS):
        chances = _chance((design * line).sum(axis=1))
        gradient = np.einsum("ei,e->i", design, chances - hits) + firmness * (line - prior)
        curvature = np.einsum("ei,e,ej->ij", design, chances * (1 - chances), design) + firmness * np.eye(2)
        step, before = np.linalg.solve(curvature, gradient), loss(line)
        if np.abs(step).max() < 1e-6:
            break
        while loss(line - step) > before:
            step /= 2
        line = line - step
    if line[0] >= _LEAST_SLOPE:
        return line
    return np.array([_LEAST_SLOPE, line[1] + (line[0] - _LEAST_SLOPE) * odds.mean()])
