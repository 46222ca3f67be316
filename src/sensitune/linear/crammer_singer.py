"""Solves Crammer and Singer's multi-class SVM by dual descent on one row at a time (Keerthi et al. 2008).

It minimises `sum(|w_k|^2) / 2 + sum(c_i * max_k((k != y_i) + w_k . x_i - w_{y_i} . x_i))`. A row's
coefficients sum to zero, that of its own class is at most `c_i`, and the others are at most zero.
"""

from typing import Any

import numpy as np

from sensitune.core.jit import kernel
from sensitune.core.types import Array
from sensitune.linear.dual import BiasTerm, DualDescent, apply_momentum, bias_drift, shuffle
from sensitune.linear.lanes import any_less, inlined, load, store, width_of
from sensitune.linear.losses import magnitude, margin_aim
from sensitune.linear.method import Convergence, SolveOptions
from sensitune.linear.singletons import INTERCEPT, TOTAL, ReducedRows, add_row, row_dot


class CrammerSinger(DualDescent):
    """Runs dual descent on all the classes together, since a row's loss ties them."""

    def _descend(self, options: SolveOptions, table: Array, fitted: Array) -> list[Convergence]:
        outputs, bias, height = self.training.outputs, self._bias(options), self.reduced.height
        codes = outputs.signs.argmax(axis=1)
        costs = options.cost * outputs.row_weights * outputs.positive_weights[codes]
        spare, scratch = np.empty_like(table), np.zeros((4, table.shape[0] * table.shape[2]), np.float32)
        width, order = width_of(table), np.arange(height, dtype=np.uint32)

        def visit(rows: Array, improve: bool) -> tuple[int, float, float]:
            data, beyond = self.reduced.rows, np.float32(margin_aim(options.loss, options.tolerance) - 1)
            return _visit(
                data, codes, costs, outputs.count, beyond, bias, table, scratch, rows, improve, width
            )

        active, run, lowest, last_whole, objective = height, 0, np.inf, 0.0, 0.0
        for passes in range(1, options.limit[0] + 1):
            run, whole = run + 1, active == height
            _prepare(table, spare, order[:active], bias, passes, run, width)
            active, gap, seen = visit(order[:active], True)
            if whole:
                objective, last_whole, lowest = seen, gap, gap
            if gap <= 2 * options.tolerance * objective or passes == options.limit[0]:
                # Momentum may have carried inactive rows out of bounds, where the gap proves nothing.
                visit(order, True)
                self.reduced.fill_weights(table)
                active, gap, objective = visit(order, False)
                if gap <= options.tolerance * objective:
                    break
                run = 0
            elif gap > 3 * lowest:
                run, lowest = 0, gap
            elif gap <= 0.1 * last_whole:
                active = height
            lowest = min(lowest, gap)
        return [(gap / objective, passes)]


@kernel(_nrt=False)
def _prepare(
    table: Array, spare: Array, order: Array, bias: BiasTerm, seed: int, run: int, width: Any
) -> None:
    shuffle(order, seed)
    for number in range(len(table)):
        block = table[number]
        apply_momentum(block, spare[number], run, width)
        store(
            block, INTERCEPT, load(block, INTERCEPT, width) + bias.stiffness * bias_drift(bias, block, width)
        )


@inlined
def _project(wanted: Array, count: int, own: int, cost: float, nearest: Array) -> None:
    """Set `nearest` to the closest feasible coefficients: all lowered by one level, then capped."""
    rivals = 0
    for other in range(count):
        nearest[rivals] = wanted[other]
        rivals += wanted[other] < wanted[own]
    level: Any = np.float64(wanted[own])
    while rivals:
        total, candidates, rivals = 0.0, rivals, 0
        for place in range(candidates):
            total += nearest[place]
        level = min((total + wanted[own]) / (candidates + 1), (total + cost) / candidates)
        for place in range(candidates):
            nearest[rivals] = nearest[place]
            rivals += nearest[place] < level
        if rivals == candidates:
            break
    for other in range(count):
        nearest[other] = min(wanted[other] - np.float32(level), np.float32(0))
    nearest[own] = min(wanted[own] - level, cost)


@kernel(_nrt=False, fastmath={"reassoc", "nnan", "nsz"})
def _visit(
    data: ReducedRows,
    codes: Array,
    costs: Array,
    count: int,
    beyond: float,
    bias: BiasTerm,
    table: Array,
    scratch: Array,
    order: Array,
    improve: bool,
    width: Any,
) -> tuple[int, float, float]:
    """Pass over these rows as `dual._visit` does, and return the same three values."""
    rows, singleton_norms, norms, first, _ = data
    scores, old, wanted, new = scratch[0], scratch[1], scratch[2], scratch[3]
    gap, objective, moving = 0.0, 1e-30, 0
    for place in range(len(order)):
        row = order[place]
        own, cost = codes[row], costs[row]
        # An empty row would take an endless step, which rounding would ruin.
        reach = np.float32(cost / (cost * (norms[row] + bias.stiffness) + 1e-2))
        for number in range(len(table)):
            block = table[number]
            coefficients = load(block, first + row, width)
            store(old, number, coefficients)
            unshared = singleton_norms[row] * coefficients + load(block, INTERCEPT, width)
            store(scores, number, row_dot(rows, row, block, width) + unshared)
        target, worst, product = scores[own], np.float32(0), np.float32(0)
        scores[own] -= 1
        for other in range(count):
            violation = np.float32(1) + scores[other] - target
            worst = max(worst, violation)
            product += old[other] * violation
            wanted[other] = old[other] - reach * (violation + beyond)
        # Rounding must not turn the row's own class into a violation, which the cost would multiply.
        wanted[own] = old[own]
        gap += abs(cost * worst + product)
        objective += cost * worst + 0.5 * (product + old[own])
        _project(wanted, count, own, cost, new)
        moved = False
        for number in range(len(table)):
            block, change = table[number], load(new, number, width) - load(old, number, width)
            if any_less(1e-6 * abs(new[own]), magnitude(change)):
                moved = True
                if improve:
                    store(block, first + row, load(new, number, width))
                    add_row(rows, row, change, block, width)
                    store(block, TOTAL, load(block, TOTAL, width) + change)
                    store(block, INTERCEPT, load(block, INTERCEPT, width) + bias.stiffness * change)
        if moved:
            order[place], order[moving] = order[moving], row
            moving += 1
    for number in range(len(table)):
        store(wanted, number, bias_drift(bias, table[number], width))
        store(scores, number, load(table[number], INTERCEPT, width))
    for other in range(count):
        gap += 0.5 * bias.squared * wanted[other] ** 2
        objective -= 0.5 * scores[other] * wanted[other]
    return moving, gap, objective
