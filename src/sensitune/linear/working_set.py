"""Minimises `|w|_1 + sum(c_i * loss(y_i, w . x_i))` over many sparse columns, on a working set."""

from typing import NamedTuple

import numpy as np

from sensitune.core.jit import kernel
from sensitune.core.types import Array
from sensitune.linear.curvature import MAX_EXPLICIT_COLUMNS
from sensitune.linear.lanes import ANY_ORDER, inlined
from sensitune.linear.losses import is_logistic
from sensitune.linear.matrix import SparseRows, combine, transposed
from sensitune.linear.method import Convergence, ProblemData, SolveOptions
from sensitune.linear.newton import minimise
from sensitune.linear.primal import PrimalMethod, SingleOutput, differentiate, l1_gap, soft_threshold
from sensitune.linear.solution import Solution

# Rows up to this far beyond the margin, and columns with a gradient of this size, may soon matter.
_NEAR_MARGIN = 0.1
_NEAR_PENALTY = 0.9
_SWEEPS_A_ROUND = 200
_MAX_HALVINGS = 30
_MAX_MOMENTUM = 0.9
_SWEEPS_BETWEEN_REVIEWS = 5


class _Workspace(NamedTuple):
    """Holds the arrays that every round reuses."""

    scores: Array
    neg_grads: Array
    curvatures: Array
    # Where in the state a row's residual is: zero if the row is left out.
    places: Array
    state: Array
    # Beside each residual, the factor of its row in the small problem.
    scales: Array


class WorkingSetDescent(PrimalMethod):
    """Solves the L1 penalty by coordinate descent on a changing subset of the columns."""

    def __init__(self, training: ProblemData) -> None:
        useful = training.counts > 1
        _mark_largest_singletons(training.rows, training.counts, useful)
        super().__init__(training, np.flatnonzero(useful).astype(np.int32))
        self.columns = transposed(self.rows, self.width)

    def first_guess(self, options: SolveOptions, start: Solution) -> tuple[Array, Array]:
        """Extrapolate each weight's last change along rising costs, but not through zero."""
        places, guess = super().first_guess(options, start)
        steps, earlier = start.extrapolation(options.cost)
        onward = guess + 0.5 * steps * (guess - self.weights_at(earlier, places))
        return places, onward * (onward * guess > 0)

    def improve(self, output: SingleOutput, weights: Array, options: SolveOptions) -> Convergence:
        sweeps, height = 0, len(output.targets)
        while True:
            gap, sweeps, stalled = _improve(
                self.rows, self.columns, output, weights, options.tolerance, options.limit, sweeps
            )
            if not len(stalled):
                return gap, sweeps
            # Newton's method does not mind the correlated columns that hold up coordinate descent.
            part = _subproblem_columns(
                self.columns, stalled, np.ones(height + 1), np.arange(1, height + 1, dtype=np.uint32)
            )
            size, few = part.starts[-1], weights[stalled]
            rows = transposed(SparseRows(part.starts, part.indices[:size] - 1, part.values[:size]), height)
            minimise(rows, output, few, options._replace(tolerance=options.tolerance / 4))
            weights[stalled] = few


@kernel()
def _mark_largest_singletons(rows: SparseRows, counts: Array, useful: Array) -> None:
    """Mark the largest of the columns that only one row has: it moves that score for the least penalty."""
    starts, indices, values = rows
    for row in range(len(starts) - 1):
        largest, column = 0.0, 0
        for entry in range(starts[row], starts[row + 1]):
            size = abs(values[entry]) * (counts[indices[entry]] == 1)
            if size > largest:
                largest, column = size, indices[entry]
        useful[column] |= largest > 0


@kernel(_nrt=False)
def _choose_columns(weights: Array, neg_grads: Array, chosen: Array) -> int:
    """Choose the active columns, plus those with the largest gradients, and return their number.

    The set grows about threefold at most.
    """
    count = support = 0
    for column in range(len(weights)):
        chosen[count] = column
        support += weights[column] != 0
        count += (weights[column] != 0) | (abs(neg_grads[column]) > _NEAR_PENALTY)
    strongest = 0.0
    for place in range(count):
        strongest = max(strongest, abs(neg_grads[chosen[place]]) * (weights[chosen[place]] == 0))
    threshold = _NEAR_PENALTY * 1.2
    while count > 3 * support + 30 and threshold < strongest < np.inf:
        candidates, count = count, 0
        for place in range(candidates):
            column = chosen[place]
            chosen[count] = column
            count += (weights[column] != 0) | (abs(neg_grads[column]) > threshold)
        threshold *= 1.2
    return count


@kernel(_nrt=False)
def _choose_rows(output: SingleOutput, near: float, work: _Workspace, size: int) -> int:
    """Append the residuals of the rows that matter to `state[:size]`, and return the new size."""
    loss, targets, costs = output
    scores, neg_grads, curvatures, places, state, scales = work
    for row in range(len(scores)):
        if is_logistic(loss):
            scale = np.sqrt(max(curvatures[row], 1e-3 * abs(neg_grads[row])))
            residual = neg_grads[row] / scale
        else:
            miss = 1 - targets[row] * scores[row]
            scale = np.sqrt(2 * costs[row]) * (miss > -near)
            scale, residual = scale * targets[row], scale * miss
        scales[size], state[size], places[row] = scale, residual, size * (scale != 0)
        size += scale != 0
    return size


@kernel()
def _subproblem_columns(columns: SparseRows, chosen: Array, scales: Array, places: Array) -> SparseRows:
    """Copy out the chosen columns over the chosen rows, each row times its scale."""
    starts, indices, values = columns
    room = np.int64(1)
    for column in chosen:
        room += np.int64(starts[column + 1] - starts[column])
    new_starts, new_indices = np.empty(len(chosen) + 1, np.uint64), np.empty(room, np.uint32)
    new_values = np.empty(room, np.float32)
    new_starts[0] = size = np.uint64(0)
    for place in range(len(chosen)):
        for entry in range(starts[chosen[place]], starts[chosen[place] + 1]):
            residual = places[indices[entry]]
            new_indices[size], new_values[size] = residual, values[entry]
            size += np.uint64(residual != 0)
        new_starts[place + 1] = size
    for entry in range(size):
        new_values[entry] *= scales[new_indices[entry]]
    return SparseRows(new_starts, new_indices, new_values)


@kernel()
def _improve(
    rows: SparseRows,
    columns: SparseRows,
    output: SingleOutput,
    weights: Array,
    tolerance: float,
    limit: Array,
    sweeps: int,
) -> tuple[float, int, Array]:
    """Return the relative gap, the sweeps so far, and the columns on which descent has stalled, if it has."""
    height, width = len(output.targets), len(weights)
    scores, neg_grads, curvatures = np.empty(height), np.empty(height), np.empty(height)
    places, state, scales = np.empty(height, np.uint32), np.empty(width + height), np.empty(width + height)
    weight_neg_grads, before, chosen = np.empty(width), np.empty(width), np.empty(width, np.uint32)
    work = _Workspace(scores, neg_grads, curvatures, places, state, scales)
    floor = -1e300 if is_logistic(output.loss) else 0.0
    count, halvings, near, lowest = 0, 0, _NEAR_MARGIN, np.inf
    while True:
        combine(columns, weights, scores)
        total_loss = differentiate(output, scores, neg_grads, curvatures)
        combine(rows, neg_grads, weight_neg_grads)
        gap, objective, usual = l1_gap(weights, weight_neg_grads, total_loss)
        if not gap > tolerance * objective or sweeps >= limit[0] or halvings == _MAX_HALVINGS:
            return gap / (objective + 1e-300), sweeps, chosen[:0]
        if objective >= lowest:
            # The step upset rows that had been left out, or outran the local model.
            for place in range(count):
                weights[chosen[place]] = 0.5 * (weights[chosen[place]] + before[place])
            halvings, near = halvings + 1, 2 * near
            continue
        halvings, lowest = 0, objective
        count = _choose_columns(weights, weight_neg_grads, chosen)
        for place in range(count):
            state[place] = before[place] = weights[chosen[place]]
        size = _choose_rows(output, near, work, count)
        part = _subproblem_columns(columns, chosen[:count], scales, places)
        target = max(0.05 * gap, 0.5 * tolerance * objective)
        patience = _sweeps_worth_newton(count, np.int64(part.starts[-1]), height)
        most = min(limit[0] - sweeps, _SWEEPS_A_ROUND, patience)
        taken = _solve_subproblem(part, state[:size], floor, usual, target, most)
        sweeps += taken
        for place in range(count):
            weights[chosen[place]] = state[place]
        if taken == patience:
            return np.inf, sweeps, chosen[:count]


@inlined
def _sweeps_worth_newton(columns: int, entries: int, height: int) -> int:
    """Return how many sweeps take as long as Newton's method on the same columns, by rough nanoseconds."""
    newton = 5e6 + 300 * height + entries * (30 + entries / height) + float(columns) ** 3
    return int(newton / (2 * entries + 1)) if columns <= MAX_EXPLICIT_COLUMNS else _SWEEPS_A_ROUND + 1


@kernel(fastmath=ANY_ORDER, _nrt=False)
def _objective(state: Array, count: int, floor: float) -> float:
    total = 0.0
    for place in range(len(state)):
        residual = state[place] if state[place] > floor else floor
        total += abs(state[place]) if place < count else 0.5 * residual * residual
    return total


@kernel(fastmath={*ANY_ORDER, "nnan"}, _nrt=False)
def _sweep(
    columns: SparseRows, state: Array, floor: float, damping: float, usual: float, everything: bool
) -> float:
    """Step along each column once, and return the violations that were met, weighted as in `l1_gap`.

    A row below the floor has no curvature until a step lifts it. It is credited with the share `damping`.
    """
    starts, indices, values = columns
    violations = 0.0
    for column in range(len(starts) - 1):
        weight = state[column]
        if weight == 0 and not everything:
            continue
        neg_grad, curvature, most_curvature = 0.0, 1e-100, 1e-100
        for entry in range(starts[column], starts[column + 1]):
            value, residual = np.float64(values[entry]), state[indices[entry]]
            bent = value if residual > floor else 0.0
            neg_grad += bent * residual
            curvature += bent * value
            most_curvature += value * value
        if weight == 0 and abs(neg_grad) <= 1:
            continue
        curvature += damping * (most_curvature - curvature)
        state[column] = soft_threshold(weight * curvature + neg_grad) / curvature
        change = state[column] - weight
        violations += abs(change) * curvature * (max(abs(weight), abs(state[column])) + 0.5 * usual)
        for entry in range(starts[column], starts[column + 1]):
            state[indices[entry]] -= change * values[entry]
    return violations / 2


@inlined
def _copy(source: Array, target: Array) -> None:
    for place in range(len(source)):
        target[place] = source[place]


@kernel()
def _solve_subproblem(
    columns: SparseRows, state: Array, floor: float, usual: float, target: float, limit: int
) -> int:
    """Minimise `|x|_1 + sum(max(residual_i, floor)^2) / 2` by coordinate descent, and count the sweeps.

    With a floor of zero the rows are squared hinges. With none this is the lasso, the local model of a smooth
    loss. `state` holds x and then the residuals, and the columns' indices point into it. It is improved in
    place until the violations are under `target`.

    Long steps and momentum may raise the objective. A review every few sweeps undoes that, and adds damping.
    """
    count = len(columns.starts) - 1
    previous, best = np.empty(len(state)), np.empty(len(state))
    _copy(state, previous)
    _copy(state, best)
    lowest, damping, run = _objective(state, count, floor), 0.05, 0
    for sweep in range(1, limit + 1):
        momentum = min(run / (run + 3), _MAX_MOMENTUM)
        for place in range(len(state)):
            state[place], previous[place] = (
                state[place] + momentum * (state[place] - previous[place]),
                state[place],
            )
        violations = _sweep(columns, state, floor, damping, usual, run % _SWEEPS_BETWEEN_REVIEWS == 0)
        run += 1
        if sweep == 1:
            target = min(target, 0.3 * violations)
        if violations <= target or sweep == limit or run % _SWEEPS_BETWEEN_REVIEWS == 0:
            objective = _objective(state, count, floor)
            if objective > lowest and damping < 1:
                _copy(best, state)
                damping, run = min(3 * damping, 1.0), 0
            elif violations <= target:
                return sweep
            else:
                _copy(state, best)
                lowest, run = objective, 0 if objective > lowest else run
    return limit
