"""Calibrates an extractor's confidences to the chance that a value is right (Platt 1999)."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sensitune.core.spans import SpanPredictions
from sensitune.core.types import Array, State
from sensitune.stats.logit import chance_of, fit_line, log_odds_of

# How firmly all fields' curve is held to the model's own confidences, and each field's to that of all fields.
_OVERALL_PRIOR, _FIELD_PRIOR = 0.3, 2.0


@dataclass(frozen=True)
class Calibration:
    # By field, the slope and the intercept of a line from log odds to log odds.
    lines: Array

    @classmethod
    def learn(cls, predictions: SpanPredictions, hits: Array) -> Self:
        """Fit the lines on out-of-fold predictions. `hits` says which of them are right."""
        odds = _log_odds(predictions)
        overall = _line(odds, hits, np.array([1.0, 0.0]), _OVERALL_PRIOR)
        fields = (predictions.fields == field for field in range(len(predictions.labels)))
        return cls(np.array([_line(odds[own], hits[own], overall, _FIELD_PRIOR) for own in fields]))

    def apply(self, predictions: SpanPredictions) -> SpanPredictions:
        slopes, intercepts = self.lines[predictions.fields].T
        return replace(predictions, confidences=chance_of(slopes * _log_odds(predictions) + intercepts))

    def state(self) -> State:
        return {"lines": self.lines.tolist()}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(np.array(state["lines"], float).reshape(-1, 2))


def _log_odds(predictions: SpanPredictions) -> Array:
    """Without confidences all values rank alike, and each gets its field's precision."""
    return log_odds_of(np.clip(np.nan_to_num(predictions.confidences, nan=0.5), 1e-6, 1 - 1e-6))


def _line(odds: Array, hits: Array, prior: Array, firmness: float) -> Array:
    return fit_line(odds, np.ones(len(odds)), hits.astype(float), prior, np.full(2, firmness))
