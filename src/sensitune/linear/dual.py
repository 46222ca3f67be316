"""Solves the L2 penalty by dual coordinate descent (Hsieh et al. 2008), on a block of outputs at once.

It minimises `|w|^2 / 2 + sum(c_i * loss(y_i, w . x_i))` through one coefficient a row, and stops on the
duality gap. Two things differ from the paper. Momentum between passes makes the passes needed grow with the
square root of the cost. And the bias, which would tie every row to every other, is held only loosely within a
pass.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sensitune.core.jit import kernel
from sensitune.core.types import Array
from sensitune.linear.dense import prefetch_dense
from sensitune.linear.lanes import (
    any_less,
    if_less,
    inlined,
    load,
    prefetch,
    store,
    to_blocks,
    width_of,
    zeros,
)
from sensitune.linear.losses import (
    Logistic,
    Loss,
    dual_step,
    feasible,
    is_logistic,
    magnitude,
    margin_aim,
    row_gap,
    value,
)
from sensitune.linear.matrix import prefetch_row
from sensitune.linear.method import Convergence, ProblemData, SolveOptions
from sensitune.linear.singletons import (
    INTERCEPT,
    TOTAL,
    ReducedMatrix,
    ReducedRows,
    add_reduced,
    fill_weights,
    reduced_dot,
)
from sensitune.linear.solution import Solution

_PASSES_WITHOUT_MOMENTUM = 4
_MAX_MOMENTUM = 0.95
# Along rising costs, a fit starts this share of the last change further on.
_EXTRAPOLATION = 0.8


class BiasTerm(NamedTuple):
    """Describes how the intercept is tied to the dual coefficients."""

    squared: float
    # How far the intercept follows a coefficient within a pass. Between passes it makes up the rest.
    stiffness: float


class OutputBlock(NamedTuple):
    """Holds the targets and costs of the outputs that are solved together, one in each lane."""

    loss: Loss
    aim: float
    signs: Array
    sizes: Array
    row_weights: Array
    # Lane by lane, the cost of a positive row and of a negative row.
    costs: Array
    # The scores of the training rows, if it is not empty. This block's are the `number`th lanes of each row.
    fitted: Array
    number: int


class DualDescent:
    """Solves the L2 penalty through the dual coefficients, in single precision."""

    def __init__(self, training: ProblemData) -> None:
        self.training = training
        self.reduced = ReducedMatrix(training.rows, training.counts, training.dense)
        self.signs = to_blocks(training.outputs.signs, np.int8)

    def solve(self, options: SolveOptions, start: Solution | None) -> Solution:
        reduced, outputs = self.reduced, self.training.outputs
        table = reduced.new_table(outputs.count)
        if start and start.packed.slots is reduced.slots:
            steps, earlier = start.extrapolation(options.cost)
            if earlier.slots is reduced.slots and not isinstance(options.loss, Logistic):
                np.subtract(start.packed.table, earlier.table, out=table)
                table *= np.float32(_EXTRAPOLATION * steps)
            table += start.packed.table
        elif start and start.coefficients is not None and start.coefficients.shape[1] <= reduced.height:
            reduced.coefficients(table)[:, : start.coefficients.shape[1]] = start.coefficients
            table[:, INTERCEPT] = start.packed.table[:, INTERCEPT] if self.training.bias else 0
            reduced.fill_weights(table)
        blocks, _, width = table.shape
        fitted = np.empty((reduced.height * options.keep_fitted, blocks * width), np.float32)
        outcomes = self._descend(options, table, fitted)
        intercept = table[:, INTERCEPT].flatten()[: outputs.count]
        weights = reduced.weights(table, intercept)
        solution = options.solution(weights, outcomes, start, reduced.coefficients(table))
        return replace(solution, fitted=fitted[:, : outputs.count]) if options.keep_fitted else solution

    def _bias(self, options: SolveOptions) -> BiasTerm:
        usual_cost = options.cost * self.training.outputs.row_weights.mean()
        usual_curvature = self.reduced.rows.norms.mean() + 0.5 / usual_cost
        squared = self.training.bias**2
        return BiasTerm(squared, min(squared, float(usual_curvature) * max(0.05, 20 / self.reduced.height)))

    def _descend(self, options: SolveOptions, table: Array, fitted: Array) -> list[Convergence]:
        outputs, bias, aim = (
            self.training.outputs,
            self._bias(options),
            margin_aim(options.loss, options.tolerance),
        )
        costs = to_blocks(options.cost * np.stack([outputs.positive_weights, outputs.negative_weights]))

        def solve_block(number: int) -> Convergence:
            targets = self.signs[number], outputs.sizes, outputs.row_weights, costs[number]
            block = OutputBlock(options.loss, aim, *targets, fitted, number)
            order, spare = np.arange(self.reduced.height, dtype=np.uint32), np.empty_like(table[number])
            limits = options.tolerance, options.limit
            passes = _descend(
                self.reduced.rows, block, bias, table[number], spare, order, *limits, width_of(table)
            )
            return spare[0].max(), passes

        entries = len(self.reduced.rows.rows.values) + self.training.dense.size
        return options.for_each(solve_block, len(table), entries)


@inlined
def shuffle(order: Array, seed: int) -> None:
    state = np.uint64(seed)
    for last in range(len(order) - 1, 0, -1):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = ((state >> np.uint64(32)) * np.uint64(last + 1)) >> np.uint64(32)
        order[last], order[other] = order[other], order[last]


@inlined
def bias_drift(bias: BiasTerm, table: Array, width: Any) -> Any:
    """Return how far the sum of the coefficients is from the one that the intercept stands for."""
    if bias.squared == 0:
        return zeros(width)
    return load(table, TOTAL, width) - load(table, INTERCEPT, width) / bias.squared


@inlined
def apply_momentum(table: Array, previous: Array, run: int, width: Any) -> None:
    """Apply Nesterov's momentum before pass `run`. It may leave the bounds, which the pass restores."""
    if run >= _PASSES_WITHOUT_MOMENTUM:
        momentum = min((run - _PASSES_WITHOUT_MOMENTUM) / (run - 2), _MAX_MOMENTUM)
        for item in range(len(table)):
            now = load(table, item, width)
            store(table, item, now + momentum * (now - (load(previous, item, width) if momentum else now)))
            store(previous, item, now)


@inlined
def _target_and_cost(block: OutputBlock, row: int, width: Any) -> Any:
    sign = load(block.signs, row, width)
    cost = if_less(sign, 0.0, load(block.costs, 1, width), load(block.costs, 0, width))
    return sign * block.sizes[row], cost * block.row_weights[row]


@inlined
def _make_feasible(
    data: ReducedRows, block: OutputBlock, table: Array, spare: Array, order: Array, width: Any
) -> None:
    """Undo what rounding and momentum have done: the gap is a bound only at feasible coefficients."""
    for row in range(len(order)):
        order[row] = row
        y, c = _target_and_cost(block, row, width)
        store(table, data.first + row, feasible(block.loss, y, c, load(table, data.first + row, width)))
    fill_weights(data, table, spare, width)


@inlined
def _visit(
    data: ReducedRows,
    block: OutputBlock,
    bias: BiasTerm,
    table: Array,
    order: Array,
    improve: bool,
    width: Any,
) -> Any:
    """Pass over these rows, and move to the front those whose coefficients change.

    Return their number, the gap and the objective. The last two are exact for a pass over all the rows
    without `improve`.
    """
    rows, singleton_norms, norms, first, dense = data
    intercept, total = load(table, INTERCEPT, width), load(table, TOTAL, width)
    gap, objective, moving = zeros(width), zeros(width), 0
    for place in range(len(order)):
        row, ahead = order[place], order[min(place + 8, len(order) - 1)]
        prefetch(table, (first + ahead) * len(width))
        prefetch(block.signs, ahead * len(width))
        prefetch(block.sizes, ahead)
        prefetch(block.row_weights, ahead)
        prefetch(singleton_norms, ahead)
        prefetch(norms, ahead)
        prefetch(rows.starts, ahead)
        prefetch_row(rows, order[min(place + 4, len(order) - 1)])
        prefetch_dense(dense, order[min(place + 2, len(order) - 1)])
        y, c = _target_and_cost(block, row, width)
        old = load(table, first + row, width)
        z = reduced_dot(data, row, table, width) + (singleton_norms[row] * old + intercept)
        if not improve and len(block.fitted):
            store(block.fitted, row * (block.fitted.shape[1] // len(width)) + block.number, z)
        gap += magnitude(row_gap(block.loss, y, c, old, z))
        objective += c * value(block.loss, y, z) + 0.5 * old * z
        new = dual_step(block.loss, y * block.aim, c, old, z, norms[row] + bias.stiffness)
        change = new - old
        if any_less(0.0, magnitude(change)):
            order[place], order[moving] = order[moving], row
            moving += 1
            if improve:
                store(table, first + row, new)
                add_reduced(data, row, change, table, width)
                total += change
                intercept += bias.stiffness * change
    store(table, INTERCEPT, intercept)
    store(table, TOTAL, total)
    drift = bias_drift(bias, table, width)
    return moving, gap + 0.5 * bias.squared * drift * drift, objective - 0.5 * intercept * drift + 1e-30


@kernel(_nrt=False)
def _descend(
    data: ReducedRows,
    block: OutputBlock,
    bias: BiasTerm,
    table: Array,
    spare: Array,
    order: Array,
    tolerance: float,
    limit: Array,
    width: Any,
) -> int:
    """Improve the table in place, leave the relative gaps in `spare[0]`, and count the passes."""
    height, logistic = len(order), is_logistic(block.loss)
    active, passes, run, checking = height, 0, 0, False
    objective = lowest = last_whole = zeros(width)
    while True:
        if checking:
            _make_feasible(data, block, table, spare, order, width)
        else:
            passes, run = passes + 1, 0 if logistic else run + 1
            shuffle(order[:active], passes)
            apply_momentum(table, spare, run, width)
            store(
                table,
                INTERCEPT,
                load(table, INTERCEPT, width) + bias.stiffness * bias_drift(bias, table, width),
            )
        whole = active == height
        active, gap, seen = _visit(data, block, bias, table, order[:active], not checking, width)
        if whole:
            objective, last_whole = magnitude(seen), gap
        allowed = tolerance * objective
        if checking and (passes >= limit[0] or not any_less(allowed, gap)):
            store(spare, 0, gap / objective)
            return passes
        if checking or any_less(3.0 * lowest + allowed, gap):
            run = 0
        lowest = gap if whole or run <= _PASSES_WITHOUT_MOMENTUM else if_less(gap, lowest, gap, lowest)
        # The gap met during a pass is about twice that at its end.
        checking = not checking and (passes >= limit[0] or not any_less(2.0 * allowed, gap))
        if checking or not any_less(0.1 * last_whole + allowed, gap):
            active = height
