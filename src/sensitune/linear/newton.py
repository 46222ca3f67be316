"""Runs Newton's method on the weights, for tables, badly scaled features and tight tolerances."""

from itertools import count

import numpy as np

from sensitune.core.jit import kernel
from sensitune.core.types import Array
from sensitune.linear.curvature import MAX_EXPLICIT_COLUMNS, ExplicitCurvature, ImplicitCurvature, dot
from sensitune.linear.lanes import ANY_ORDER
from sensitune.linear.losses import Absolute, derivatives, margin_aim, row_gap, value
from sensitune.linear.matrix import SparseRows, combine, multiply
from sensitune.linear.method import Convergence, ProblemData, SolveOptions
from sensitune.linear.primal import PrimalMethod, SingleOutput, differentiate, l1_gap

_MAX_STEPS = 1000
_MAX_LINE_SEARCH_STEPS = 60


class Newton(PrimalMethod):
    """Solves either penalty by Newton steps with a line search."""

    def __init__(self, training: ProblemData) -> None:
        super().__init__(training, np.flatnonzero(training.counts > 0).astype(np.int32))

    def improve(self, output: SingleOutput, weights: Array, options: SolveOptions) -> Convergence:
        return minimise(self.rows, output, weights, options)


def minimise(rows: SparseRows, output: SingleOutput, weights: Array, options: SolveOptions) -> Convergence:
    """Take Newton steps on one output's weights, in place, until they are within the tolerance."""
    width = len(weights)
    explicit = width <= MAX_EXPLICIT_COLUMNS
    model = ExplicitCurvature(rows, width, options.l1) if explicit else ImplicitCurvature(rows)
    scores, shifts, neg_grads, curvatures = np.empty((4, len(output.targets)))
    weight_neg_grads = np.empty(width)
    multiply(rows, weights, scores)
    smoothing = HuberSmoothing(output, options.tolerance) if isinstance(output.loss, Absolute) else None
    for steps in count():
        output = smoothing.rounded if smoothing else output
        total_loss, smoothing_gap = differentiate(output, scores, neg_grads, curvatures), 0.0
        combine(rows, neg_grads, weight_neg_grads)
        if smoothing:
            total_loss, smoothing_gap = smoothing.loss_and_gap(scores, neg_grads)
        gap, objective = (l1_gap if options.l1 else _l2_gap)(weights, weight_neg_grads, total_loss)[:2]
        allowed = options.tolerance * objective
        if gap + smoothing_gap <= allowed or steps >= min(options.limit[0], _MAX_STEPS):
            break
        step = model.step(weights, weight_neg_grads, curvatures, allowed)
        multiply(rows, step, shifts)
        predicted = _predicted_decrease(weights, step, weight_neg_grads, options.l1)
        # Huge features swell the gradient, and so the gap, long after the objective has settled.
        settled = explicit and predicted <= 1e-4 * allowed
        if settled and _stays_quadratic(output, scores + shifts, curvatures):
            gap = min(gap, 1e3 * max(predicted, 0))
            if gap + smoothing_gap <= allowed:
                break
        share = _line_search(output, options.l1, weights, step, scores, shifts)
        weights += share * step
        scores += share * shifts
        if smoothing and smoothing_gap > allowed / 2 and predicted <= 0.1 * smoothing_gap:
            smoothing.sharpen(scores)
        elif not share:
            break
    if smoothing:
        # Weights are kept in single precision, and at a kink even that rounding can cost something.
        multiply(rows, weights.astype(np.float32).astype(float), scores)
        gap += max(smoothing.loss_and_gap(scores - smoothing.offsets, neg_grads)[0] - total_loss, 0)
    return (gap + smoothing_gap) / (objective + 1e-300), max(steps, 1)


def _predicted_decrease(weights: Array, step: Array, weight_neg_grads: Array, l1: bool) -> float:
    """Return how far the step lowers the objective, to first order in the loss."""
    if l1:
        return dot(step, weight_neg_grads) - float((np.abs(weights + step) - np.abs(weights)).sum())
    return dot(step, weight_neg_grads - weights)


def _stays_quadratic(output: SingleOutput, new_scores: Array, curvatures: Array) -> bool:
    """Return whether the quadratic model still holds at the step's end, which is then the optimum."""
    neg_grads, new_curvatures = np.empty((2, len(curvatures)))
    differentiate(output, new_scores, neg_grads, new_curvatures)
    return np.allclose(new_curvatures, curvatures, rtol=0.1, atol=0)


def _l2_gap(weights: Array, weight_neg_grads: Array, total_loss: float) -> tuple[float, float]:
    """Return the duality gap at the coefficients that the scores imply, and the objective."""
    gradient = weights - weight_neg_grads
    return dot(gradient, gradient) / 2, total_loss + dot(weights, weights) / 2


class HuberSmoothing:
    """Rounds off the kink of an absolute loss, which Newton's method needs, without moving the optimum.

    This is the method of multipliers: it solves a series of Huber problems, each shifted by the last one's
    dual coefficients. The scores given to it are those of the rounded problem: the model's, less `offsets`.
    """

    def __init__(self, output: SingleOutput, tolerance: float) -> None:
        self.output = output
        self.usual_target = float(np.average(np.abs(output.targets), weights=output.costs + 1e-300)) or 1.0
        loss = output.loss._replace(rounding=0.3 * self.usual_target)
        self.rounded = SingleOutput(loss, output.targets * margin_aim(loss, tolerance), output.costs)
        self.offsets = np.zeros(len(output.targets))

    def loss_and_gap(self, scores: Array, neg_grads: Array) -> tuple[float, float]:
        """Return the true loss, and the rows' part of the duality gap."""
        return _loss_and_row_gaps(self.output, scores + self.offsets, neg_grads)

    def sharpen(self, scores: Array) -> None:
        """Move on to the next problem, and shift the scores to match."""
        neg_grads, curvatures = np.empty((2, len(scores)))
        differentiate(self.rounded, scores, neg_grads, curvatures)
        rounding = max(self.rounded.loss.rounding / 2, 1e-9 * self.usual_target)
        self.rounded = self.rounded._replace(loss=self.rounded.loss._replace(rounding=rounding))
        scores += self.offsets
        self.offsets = rounding * neg_grads / (self.rounded.costs + 1e-300)
        scores -= self.offsets


@kernel(_nrt=False)
def _loss_and_row_gaps(output: SingleOutput, scores: Array, coefficients: Array) -> tuple[float, float]:
    loss, targets, costs = output
    total = gaps = 0.0
    for row in range(len(scores)):
        total += costs[row] * value(loss, targets[row], scores[row])
        gaps += row_gap(loss, targets[row], costs[row], coefficients[row], scores[row])
    return total, gaps


def _line_search(
    output: SingleOutput, l1: bool, weights: Array, step: Array, scores: Array, shifts: Array
) -> float:
    """Return a share of the step, at most 1, near the lowest objective.

    The step moves the scores by `shifts`. The slope along it rises, so guarded interpolation finds its zero.
    """
    line = output, l1, weights, step, scores, shifts
    first_slope = _slope(*line, 0.0)
    if not first_slope < 0:
        return 0.0
    low, high, slope_low, slope_high, share = 0.0, 1.0, first_slope, 0.0, 1.0
    for tries in range(_MAX_LINE_SEARCH_STEPS):
        slope = _slope(*line, share)
        # Past the lowest point, the slope halfway tells whether the objective is still below where it began.
        if abs(slope) <= -0.1 * first_slope and (slope <= 0 or _slope(*line, share / 2) < -slope):
            return share
        if slope < 0:
            low, slope_low = share, slope
        else:
            high, slope_high = share, slope
        # The L1 penalty makes the slope jump, so it may have no zero.
        if high - low <= (0.05 if l1 else 1e-9) * low:
            break
        between = min(max(slope_low / (slope_low - slope_high), 0.1), 0.9)
        if tries > 1:
            # Interpolation creeps where the slope bends sharply.
            between = 0.5 if low else 0.1
        share = low + (high - low) * between
    return low


@kernel(fastmath=ANY_ORDER, _nrt=False)
def _slope(
    output: SingleOutput, l1: bool, weights: Array, step: Array, scores: Array, shifts: Array, share: float
) -> float:
    loss, targets, costs = output
    slope = 0.0
    for row in range(len(scores)):
        neg_grad, _ = derivatives(loss, targets[row], scores[row] + share * shifts[row])
        slope -= costs[row] * neg_grad * shifts[row]
    for column in range(len(weights)):
        moved = weights[column] + share * step[column]
        # At the kink of the L1 penalty, take the side that lies within the step.
        side = moved if moved != 0 else step[column] * (0.5 - share)
        slope += step[column] * ((1.0 if side > 0 else -1.0) if l1 else moved)
    return slope
