"""Provides what the primal methods share. They solve one output at a time, in double precision."""

from typing import NamedTuple

import numpy as np

from sensitune.core.jit import kernel
from sensitune.core.types import Array
from sensitune.linear.lanes import ANY_ORDER, inlined
from sensitune.linear.losses import Loss, derivatives, value
from sensitune.linear.matrix import PlainCsr, keep_columns
from sensitune.linear.method import Convergence, ProblemData, SolveOptions
from sensitune.linear.solution import Solution
from sensitune.linear.weights import Weights


class SingleOutput(NamedTuple):
    """Holds one output's loss, and each row's target and cost."""

    loss: Loss
    targets: Array
    costs: Array


class PrimalMethod:
    """Solves each output in turn, over the `kept` columns followed by the bias."""

    def __init__(self, training: ProblemData, kept: Array) -> None:
        self.training, self.kept = training, kept
        self.rows = keep_columns(training.rows, training.counts, kept, training.bias)
        self.width = len(kept) + (training.bias > 0)

    def improve(self, output: SingleOutput, weights: Array, options: SolveOptions) -> Convergence:
        """Minimise one output's objective, changing its weights in place."""
        raise NotImplementedError

    def solve(self, options: SolveOptions, start: Solution | None) -> Solution:
        outputs, bias = self.training.outputs, self.training.bias
        intercept = np.zeros(outputs.count)
        nothing = np.empty(0, int), np.empty((0, outputs.count))
        places, guess = self.first_guess(options, start) if start else nothing
        by_output = np.ascontiguousarray(guess.T, float)

        def solve_output(number: int) -> tuple[Array, Array, Convergence]:
            weights = np.zeros(self.width)
            weights[places] = by_output[number]
            output = SingleOutput(options.loss, *outputs.targets_and_costs(number, options.cost))
            outcome = self.improve(output, weights, options)
            intercept[number] = bias * weights[-1] if bias else 0
            used = np.flatnonzero(weights[: len(self.kept)] != 0)
            return weights[used].astype(np.float32), self.kept[used], outcome

        solved = options.for_each(solve_output, outputs.count, len(self.rows.values))
        values, columns, outcomes = zip(*solved, strict=True)
        arrays = np.concatenate(values), np.concatenate(columns), np.cumsum([0, *map(len, values)])
        sparse = PlainCsr(*arrays, (outputs.count, len(self.training.counts)))
        return options.solution(Weights.from_sparse(sparse, intercept), outcomes, start)

    def first_guess(self, options: SolveOptions, start: Solution) -> tuple[Array, Array]:
        """Return positions among this method's columns, and their warm-start weights for each output."""
        known = self.kept[: self.kept.searchsorted(np.int32(len(start.packed.slots)))]
        places = np.flatnonzero(start.packed.factors.take(known) != 0)
        places = np.concatenate([places, np.arange(len(self.kept), self.width)])
        return places, self.weights_at(start.packed, places)

    def weights_at(self, packed: Weights, places: Array) -> Array:
        if not self.training.bias:
            return packed.dense(self.kept[places])
        return np.vstack([packed.dense(self.kept[places[:-1]]), packed.intercept / self.training.bias])


@inlined
def soft_threshold(value: float) -> float:
    return value - min(max(value, -1.0), 1.0)


@kernel(fastmath=ANY_ORDER, _nrt=False)
def differentiate(output: SingleOutput, scores: Array, neg_grads: Array, curvatures: Array) -> float:
    """Set each row's negative gradient and curvature, times its cost, and return the summed loss."""
    loss, targets, costs = output
    total = 0.0
    for row in range(len(scores)):
        neg_grad, curvature = derivatives(loss, targets[row], scores[row])
        neg_grads[row], curvatures[row] = costs[row] * neg_grad, costs[row] * curvature
        total += costs[row] * value(loss, targets[row], scores[row])
    return total


@kernel(fastmath=ANY_ORDER, _nrt=False)
def l1_gap(weights: Array, neg_grads: Array, total_loss: float) -> tuple[float, float, float]:
    """Return an estimate of the L1 objective's excess, the objective, and a typical weight.

    By convexity the excess is at most the sum of each weight's violation of optimality times its distance
    from the optimum. That distance is taken as half the weight, or half the usual one for a weight that
    should grow. The duality gap would be a proof, but it shrinks only as the square root of the excess.
    """
    norm = inside = outside = support = 0.0
    for column in range(len(weights)):
        weight, neg_grad = weights[column], neg_grads[column]
        norm += abs(weight)
        support += weight != 0
        inside += abs(weight * neg_grad - abs(weight))
        outside += max(abs(neg_grad) - 1, 0.0)
    usual = (norm + 1) / (support + 1)
    return (inside + outside * usual) / 2, total_loss + norm, usual
