"""Holds a fitted linear model, and converts it to and from its stored form."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sensitune.core.types import Array, State
from sensitune.linear.dense import dense_and_sparse
from sensitune.linear.matrix import PlainCsr, column_counts, training_rows
from sensitune.linear.singletons import ReducedMatrix
from sensitune.linear.weights import Weights


@dataclass(frozen=True)
class Solution:
    """Holds the fitted weights, how well they converged, and what a warm start needs."""

    packed: Weights
    # The largest share of an output's objective that may still be above its optimum.
    gap: float
    converged: bool
    # The most passes or Newton steps that an output took. It is not stored.
    iterations: int = 0
    # Dual coefficients in blocks of lanes, where the weights were made from them.
    coefficients: Array | None = None
    # The costs and weights of the fit before this one, if its cost was lower, and of this one.
    trail: tuple[tuple[float, Weights], ...] = ()
    # What `scores` would give for the training rows, but for rounding. Not every solution has them.
    fitted: Array | None = None

    @cached_property
    def weights(self) -> Array:
        """Return the weights, with shape (features, outputs)."""
        return self.packed.dense()

    @property
    def intercept(self) -> Array:
        return self.packed.intercept

    def extrapolation(self, cost: float) -> tuple[float, Weights]:
        """Return how many of the last cost steps away `cost` is, and the weights before that step.

        Unless the costs have been rising, return 0 and this solution's own weights.
        """
        if len(self.trail) == 2:
            (first_cost, earlier), (last_cost, _) = self.trail
            if last_cost < cost and len(earlier.slots) == len(self.packed.slots):
                return min(math.log(cost / last_cost) / math.log(last_cost / first_cost), 1.5), earlier
        return 0.0, self.packed

    def scores(self, X: Any) -> Array:
        """Return the decision values, as float32 of shape (rows, outputs)."""
        return self.packed.scores(X)

    def state(self, *, standalone: bool = False) -> State:
        """Return the stored form. Unless `standalone`, restoring it may need the training features."""
        state = {"intercept": self.intercept, "gap": self.gap, "converged": self.converged}
        # A weight is stored with its position, so it takes twice the room of a coefficient.
        if standalone or self.coefficients is None or self.coefficients.shape[1] > 2 * len(self.packed.slots):
            sparse = self.packed.sparse()
            arrays = {"starts": sparse.indptr, "columns": sparse.indices, "values": sparse.data}
            return {**state, "features": sparse.shape[1], **arrays}
        flat = self.coefficients.ravel()
        present = flat != 0
        return {**state, "present": np.packbits(present), "coefficients": flat.compress(present)}

    @classmethod
    def from_state(cls, state: State, X_train: Any = None) -> Solution:
        """Restore a solution whose scores equal the stored one's to the last bit."""
        intercept = np.array(state["intercept"], np.float32)
        outcome = float(state["gap"]), bool(state["converged"])
        if "coefficients" not in state:
            arrays = state["values"], state["columns"], state["starts"]
            sparse = PlainCsr(*arrays, (len(intercept), state["features"]))
            return cls(Weights.from_sparse(sparse, intercept), *outcome)
        dense, others = dense_and_sparse(X_train)
        rows, columns = training_rows(others)
        reduced = ReducedMatrix(rows, column_counts(rows, columns), dense)
        table = reduced.new_table(len(intercept))
        coefficients = reduced.coefficients(table)
        present = np.unpackbits(state["present"], count=coefficients.size).view(bool)
        coefficients[present.reshape(coefficients.shape)] = state["coefficients"]
        reduced.fill_weights(table)
        return cls(reduced.weights(table, intercept), *outcome, coefficients=coefficients)


def probabilities(scores: Array, *, exclusive: bool = True) -> Array:
    """Convert the scores of a logistic model to probabilities, in float64.

    Exclusive classes get a column each (two for a single output) and sum to 1, as in LIBLINEAR. Otherwise
    each output is a label of its own.
    """
    scores = np.asarray(scores, float)
    if exclusive and scores.shape[1] == 1:
        scores = np.hstack([-scores, scores])
    logarithms = -np.logaddexp(0, -scores)
    if not exclusive:
        return np.exp(logarithms)
    shares = np.exp(logarithms - logarithms.max(axis=1, keepdims=True))
    return shares / shares.sum(axis=1, keepdims=True)
