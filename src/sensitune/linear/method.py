"""Defines the interface of an optimisation method: it gets the data once, and options for each fit."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import current_thread, main_thread
from typing import NamedTuple, Protocol

import numpy as np

from sensitune.core.types import Array
from sensitune.linear.losses import Loss
from sensitune.linear.matrix import SparseRows
from sensitune.linear.solution import Solution
from sensitune.linear.targets import OutputTargets
from sensitune.linear.weights import Weights

# The relative gap that was reached, and the iterations that it took.
Convergence = tuple[float, int]
# Visits to entries that take about a second.
_LONG_KERNEL = 5e8


class ProblemData(NamedTuple):
    """Holds the features and targets that all fits of a problem share."""

    rows: SparseRows
    # How many rows have each column.
    counts: Array
    # The value of the constant feature; 0 for none.
    bias: float
    outputs: OutputTargets
    # The columns that come before those of `rows`. Only dual descent is given any.
    dense: Array


class SolveOptions(NamedTuple):
    """Holds one fit's objective, stopping rule and threads."""

    loss: Loss
    l1: bool
    cost: float
    tolerance: float
    # The most iterations, as an array of one item: setting it to zero stops the kernels that are running.
    limit: Array
    threads: int
    # Whether to keep the scores of the training rows, if the method computes them anyway.
    keep_fitted: bool

    def for_each[Result](self, solve: Callable[[int], Result], count: int, entries: int) -> list[Result]:
        """Solve `count` independent parts of a problem whose matrix has this many entries.

        How the parts are cut never depends on the threads, so neither does the result.
        """
        # Ctrl-C reaches only the main thread, and only between kernels, so it leaves long ones to others.
        blocks_ctrl_c = entries * int(self.limit[0]) > _LONG_KERNEL and current_thread() is main_thread()
        if min(self.threads, count) <= 1 and not blocks_ctrl_c:
            return [solve(part) for part in range(count)]
        with ThreadPoolExecutor(self.threads) as pool:
            try:
                return list(pool.map(solve, range(count)))
            except BaseException:
                self.limit[0] = 0
                raise

    def solution(
        self,
        weights: Weights,
        outcomes: Sequence[Convergence],
        start: Solution | None,
        coefficients: Array | None = None,
    ) -> Solution:
        """Assemble the solution, which has converged only if every output has."""
        gap, iterations = np.max(outcomes, axis=0).tolist()
        before = [fit for fit in start.trail[-1:] if fit[0] < self.cost] if start else []
        trail = (*before, (self.cost, weights))
        return Solution(weights, gap, gap <= self.tolerance, int(iterations), coefficients, trail)


class Method(Protocol):
    """Minimises objectives on one training set."""

    def __init__(self, training: ProblemData) -> None:
        """Prepare what all costs share."""

    def solve(self, options: SolveOptions, start: Solution | None) -> Solution: ...
