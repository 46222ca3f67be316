"""Solves a training set at any cost with any solver, choosing the quickest method for each fit."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.types import Array
from sensitune.linear.crammer_singer import CrammerSinger
from sensitune.linear.curvature import MAX_EXPLICIT_COLUMNS, dot, hessian_time
from sensitune.linear.dense import MixedMatrix, dense_and_sparse
from sensitune.linear.dual import DualDescent
from sensitune.linear.lanes import width_for
from sensitune.linear.losses import Absolute, Logistic, loss_of
from sensitune.linear.matrix import column_counts, training_rows
from sensitune.linear.method import Method, ProblemData, SolveOptions
from sensitune.linear.newton import Newton
from sensitune.linear.solution import Solution
from sensitune.linear.solvers import MAX_ITERATIONS, TOLERANCE, check_bias, check_parameters, objective_of
from sensitune.linear.targets import Classes, Labels, OutputTargets, Targets, Values
from sensitune.linear.working_set import WorkingSetDescent

__all__ = ["Classes", "Labels", "Problem", "Solution", "Values"]
# Dual descent works in single precision.
_FINEST_DUAL_TOLERANCE = 1e-5
_MAX_PASSES = 1000
_MAX_L1_COLUMNS = 400
# Up to this many columns a Newton step takes microseconds, and it ends closer to the optimum.
_FEW_COLUMNS = 64


class Problem:
    """Holds features and targets, and caches what each method prepares from them.

    `X` is any dense, sparse or mixed matrix, and is read in single precision. A `bias` of zero or less means
    no intercept. `class_weight` has an item per class or label; with more than two classes, and with labels,
    it weights only the positive rows of that output, as in LIBLINEAR.
    """

    def __init__(
        self,
        X: Any,
        targets: Targets,
        *,
        bias: float = 1.0,
        sample_weight: Array | None = None,
        class_weight: Array | None = None,
    ) -> None:
        check_bias(bias)
        outputs = OutputTargets(targets, X.shape[0], sample_weight, class_weight)
        self._training = _problem_data(X, max(float(bias), 0.0), outputs)
        self._targets, self._mixed = targets, X if isinstance(X, MixedMatrix) else None
        self._methods: dict[type[Method], Method] = {}

    @property
    def entries(self) -> int:
        """Return the size of the features, in sparse entries. A dense one takes a sixth of the memory."""
        return len(self._training.rows.values) + self._training.dense.size // 6

    @cached_property
    def _all_sparse(self) -> ProblemData:
        """Return the data with no dense columns, as every method but dual descent needs it."""
        training = self._training
        return (
            _problem_data(self._mixed.tocsr(), training.bias, training.outputs) if self._mixed else training
        )

    @cached_property
    def _chooser(self) -> MethodChooser:
        return MethodChooser(self._all_sparse)

    def solve(
        self,
        solver: str,
        cost: float,
        *,
        start: Solution | None = None,
        epsilon: float = 0.1,
        tolerance: float = TOLERANCE,
        max_iterations: int = MAX_ITERATIONS,
        threads: int = 1,
        keep_fitted: bool = False,
    ) -> Solution:
        """Minimise the solver's objective until it is within the share `tolerance` of its optimum.

        `start` is a solution with the same outputs: best one at a lower cost, or of the first rows and
        columns.
        """
        regression = isinstance(self._targets, Values)
        check_parameters(
            solver,
            cost,
            regression=regression,
            epsilon=epsilon,
            tolerance=tolerance,
            max_iterations=max_iterations,
        )
        objective = objective_of(solver)
        loss, l1 = loss_of(objective, epsilon), objective.penalty == "l1"
        limit = np.array([max_iterations], np.int64)
        options = SolveOptions(loss, l1, float(cost), float(tolerance), limit, threads, keep_fitted)
        if start is not None:
            self._check_start(start)
        if objective.loss == "crammer_singer":
            if isinstance(self._targets, Classes) and self._targets.count > 2:
                return self._run(CrammerSinger, options._replace(keep_fitted=False), start)
            # With two classes the weight vectors mirror each other, and their difference has a hinge loss.
            options = options._replace(cost=2 * options.cost)
        return self._solve_by_best_method(options, start)

    def _solve_by_best_method(self, options: SolveOptions, start: Solution | None) -> Solution:
        if options.l1 and start is None and self._chooser.has_weak_penalty(options):
            # From zero, a weak L1 penalty lets in many weights that are slow to leave.
            start = self._solve_by_best_method(
                options._replace(cost=options.cost / 8, tolerance=max(options.tolerance, 0.03)), None
            )
        if self._mixed and not options.l1 and options.tolerance >= _FINEST_DUAL_TOLERANCE:
            descent_passes = _MAX_PASSES
        else:
            descent_passes = self._chooser.descent_passes(options, start)
        if not descent_passes:
            return self._run(Newton, options, start)
        # Correlated or badly scaled features stall coordinate descent, and only a try shows it cheaply.
        attempt = options._replace(limit=np.minimum(options.limit, descent_passes))
        solution = self._run(WorkingSetDescent if options.l1 else DualDescent, attempt, start)
        if solution.converged or options.limit[0] <= descent_passes:
            return solution
        second = self._run(Newton, options, solution if solution.gap < 0.5 else start)
        return solution if solution.gap < second.gap else second

    def _check_start(self, start: Solution) -> None:
        theirs = len(start.packed.slots), len(start.intercept)
        ours = self._training.dense.shape[1] + len(self._training.counts), self._training.outputs.count
        if theirs[0] > ours[0] or theirs[1] != ours[1]:
            raise InputError(f"A fit with (features, outputs) = {ours} cannot start from one with {theirs}.")

    def _run(self, method: type[Method], options: SolveOptions, start: Solution | None) -> Solution:
        if method not in self._methods:
            self._methods[method] = method(self._training if method is DualDescent else self._all_sparse)
        return self._methods[method].solve(options, start)


def _problem_data(X: Any, bias: float, outputs: OutputTargets) -> ProblemData:
    dense, sparse = dense_and_sparse(X)
    rows, columns = training_rows(sparse)
    return ProblemData(rows, column_counts(rows, columns), bias, outputs, dense)


class MethodChooser:
    """Chooses between Newton's method and coordinate descent by a rough count of operations.

    Times are estimated in nanoseconds and never measured, so the same data always gets the same method.
    """

    def __init__(self, training: ProblemData) -> None:
        self.training = training
        self.height = len(training.rows.starts) - 1
        self.usual_weight = float(training.outputs.row_weights.mean())
        self.columns = int(np.count_nonzero(training.counts)) + 1

    @cached_property
    def usual_norm(self) -> float:
        """Return the mean of the rows' squared norms."""
        values = self.training.rows.values
        return float(np.einsum("i,i", values, values, dtype=float)) / self.height

    @cached_property
    def _hessian_time(self) -> float:
        lengths = np.diff(self.training.rows.starts).astype(float)
        return min(hessian_time(dot(lengths, lengths), self.height, self.columns))

    def has_weak_penalty(self, options: SolveOptions) -> bool:
        """Return whether one row can outweigh the L1 penalty several times over."""
        return options.cost * self.usual_weight * math.sqrt(self.usual_norm) > 4

    def descent_passes(self, options: SolveOptions, start: Solution | None) -> int:
        """Return how many passes coordinate descent may try before Newton's method takes over."""
        if self.columns <= _FEW_COLUMNS or (not options.l1 and options.tolerance < _FINEST_DUAL_TOLERANCE):
            return 0
        large_support = options.l1 and min(self.columns, self.height) > _MAX_L1_COLUMNS
        if self.columns > MAX_EXPLICIT_COLUMNS or large_support:
            return int(options.limit[0]) if options.l1 else _MAX_PASSES
        rows, outputs = self.training.rows, self.training.outputs
        one_pass, tall = len(rows.values) + 20 * self.height, self.height >= 2 * self.columns
        steps = 20 if isinstance(options.loss, Absolute) else 4
        newton = self._hessian_time + steps * (3 * one_pass + self.columns**2 * (10 + self.columns / 80))
        if options.l1:
            return 0 if tall and newton < 200 * one_pass else 5 * _MAX_PASSES
        blocks = math.ceil(outputs.count / width_for(outputs.count))
        # The passes that take as long as Newton's method.
        even = outputs.count * newton / (blocks * 3 * one_pass)
        # Only dual descent leaves coefficients. Where it lost, it will at a higher cost or with more rows.
        lost_before = start is not None and start.coefficients is None
        if tall and even < _MAX_PASSES and (lost_before or even < self._expected_passes(options, steps)):
            return 0
        return int(min(100 + 2 * even, _MAX_PASSES))

    def _expected_passes(self, options: SolveOptions, steps: int) -> float:
        condition = options.cost * self.usual_weight * self.usual_norm
        return 5 + (condition / 4 if isinstance(options.loss, Logistic) else steps * math.sqrt(2 * condition))
