"""Computes one output's Newton step: the minimum of the loss's quadratic model plus the penalty."""

import numpy as np

from sensitune.core.jit import kernel
from sensitune.core.types import Array
from sensitune.linear.lanes import ANY_ORDER
from sensitune.linear.matrix import SparseRows, combine, multiply
from sensitune.linear.primal import l1_gap, soft_threshold

# A row's stored curvature may be off by this share before the matrix is corrected for it.
_STALENESS = 0.1
_MAX_CONJUGATE_STEPS = 500
_SWEEPS_A_SOLVE = 30
# Cells of the dense rows that go through BLAS together.
_MAX_DENSE_CELLS = 2**21
MAX_EXPLICIT_COLUMNS = 3200


def dot(left: Array, right: Array) -> float:
    """Return the dot product. Unlike BLAS, this starts no threads and always adds in the same order."""
    return float(np.einsum("i,i", left, right))


def hessian_time(squared_lengths: float, rows: int, width: int) -> tuple[float, float]:
    """Estimate the nanoseconds to add rows to a Hessian: pair by pair, and densely through BLAS."""
    return squared_lengths / 2, width * (rows * (2 + width / 50) + 5 * width) + 20_000


class ExplicitCurvature:
    """Keeps the Hessian of few columns, updating it only for the rows whose curvature has changed."""

    def __init__(self, rows: SparseRows, width: int, l1: bool) -> None:
        self.rows, self.l1 = rows, l1
        # The Hessian is this plus its transpose, so each pair of a row's columns is visited once.
        self.half = np.zeros((width, width))
        self.held = np.zeros(len(rows.starts) - 1)

    def step(self, weights: Array, weight_neg_grads: Array, curvatures: Array, allowed: float) -> Array:
        """Return the step. `allowed` is the excess over the optimum that the fit may end with."""
        self._correct(curvatures)
        hessian = self.half + self.half.T
        diagonal = np.einsum("ii->i", hessian)
        # One-hot columns sum to the bias, so without the L2 penalty the matrix is singular.
        diagonal[:] = np.maximum(diagonal, 0) * (1 + 1e-11) + (1e-9 if self.l1 else 1)
        if self.l1:
            return _l1_minimum(hessian, weights, weight_neg_grads, allowed / 4) - weights
        return _cholesky_solve(hessian, weight_neg_grads - weights)

    def _correct(self, curvatures: Array) -> None:
        stale, changes, width = np.empty(len(curvatures), np.intp), np.empty(len(curvatures)), len(self.half)
        count, pairs = _stale_rows(self.rows, curvatures, self.held, stale, changes)
        stale, changes = stale[:count], changes[:count]
        by_pairs, by_blas = hessian_time(pairs, count, width)
        at_once = _MAX_DENSE_CELLS // width
        if by_pairs <= by_blas:
            _add_pairs(self.rows, stale, changes, self.half)
            return
        for sign in (1, -1):
            places = np.flatnonzero(sign * changes > 0)
            for first in range(0, len(places), at_once):
                part = places[first : first + at_once]
                dense = np.zeros((len(part), width))
                _densify(self.rows, stale[part], np.sqrt(sign * changes[part] / 2), dense)
                self.half += sign * (dense.T @ dense)


class ImplicitCurvature:
    """Finds steps for many columns under the L2 penalty, by preconditioned conjugate gradients."""

    def __init__(self, rows: SparseRows) -> None:
        self.rows = rows

    def step(self, weights: Array, weight_neg_grads: Array, curvatures: Array, allowed: float) -> Array:
        scale, image, shifts = np.empty_like(weights), np.empty_like(weights), np.empty_like(curvatures)
        combine(self.rows._replace(values=self.rows.values**2), curvatures, scale)
        # Full scaling would spread out the many eigenvalues that the penalty holds at 1 (Hsia et al. 2018).
        scale = 1 / (1 + 0.01 * scale)
        step, residual = np.zeros_like(weights), weight_neg_grads - weights
        direction = scale * residual
        size = first_size = dot(residual, direction)
        for _ in range(_MAX_CONJUGATE_STEPS):
            if size <= 1e-3 * first_size:
                break
            multiply(self.rows, direction, shifts)
            combine(self.rows, curvatures * shifts, image)
            image += direction
            length = size / dot(direction, image)
            step += length * direction
            residual -= length * image
            scaled = scale * residual
            size, last_size = dot(residual, scaled), size
            direction = scaled + size / last_size * direction
        return step


def _l1_minimum(hessian: Array, weights: Array, weight_neg_grads: Array, allowed: float) -> Array:
    """Minimise the quadratic model plus the L1 penalty.

    Coordinate sweeps find the signs, and exact solves on the support cope with any conditioning.
    """
    x, neg_grads = weights.copy(), weight_neg_grads.copy()
    gained = 0.0
    for _ in range(10 + len(x)):
        gain = _sweep(hessian, x, neg_grads)
        if l1_gap(x, neg_grads, 0.0)[0] <= allowed:
            break
        support = np.flatnonzero(x)
        wanted = neg_grads[support] - np.sign(x[support])
        step = _cholesky_solve(hessian[support[:, None], support], wanted)
        crossing = np.flatnonzero(x[support] * (x[support] + step) < 0)
        shares = -x[support[crossing]] / step[crossing]
        share = shares.min(initial=1.0)
        x[support] += share * step
        x[support[crossing[shares == share]]] = 0
        neg_grads -= np.einsum("i,ij", share * step, hessian[support])
        gain += share * (1 - share / 2) * dot(wanted, step)
        gained += gain
        if not len(crossing) and gain <= 1e-4 * gained:
            break
    return x


@kernel(_nrt=False)
def _sweep(hessian: Array, x: Array, neg_grads: Array) -> float:
    gain = 0.0
    for _ in range(_SWEEPS_A_SOLVE):
        for column in range(len(x)):
            curvature = hessian[column, column]
            change = soft_threshold(x[column] * curvature + neg_grads[column]) / curvature - x[column]
            if change != 0:
                x[column] += change
                gain += 0.5 * curvature * change * change
                for other in range(len(x)):
                    neg_grads[other] -= change * hessian[column, other]
    return gain


@kernel(_nrt=False)
def _stale_rows(
    rows: SparseRows, curvatures: Array, held: Array, stale: Array, changes: Array
) -> tuple[int, float]:
    """List the rows whose curvature has changed. Return their number, and their summed squared lengths."""
    count, pairs = 0, 0.0
    for row in range(len(held)):
        change = curvatures[row] - held[row]
        if abs(change) > _STALENESS * held[row]:
            held[row], stale[count], changes[count] = curvatures[row], row, change
            count += 1
            pairs += float(rows.starts[row + 1] - rows.starts[row]) ** 2
    return count, pairs


@kernel(_nrt=False)
def _add_pairs(rows: SparseRows, stale: Array, changes: Array, half: Array) -> None:
    starts, indices, values = rows
    for place in range(len(stale)):
        first = starts[stale[place]]
        for entry in range(first, starts[stale[place] + 1]):
            line, amount = half[indices[entry]], changes[place] * values[entry]
            line[indices[entry]] += 0.5 * amount * values[entry]
            for other in range(first, entry):
                line[indices[other]] += amount * values[other]


@kernel(_nrt=False)
def _densify(rows: SparseRows, chosen: Array, factors: Array, dense: Array) -> None:
    starts, indices, values = rows
    for place in range(len(chosen)):
        for entry in range(starts[chosen[place]], starts[chosen[place] + 1]):
            dense[place, indices[entry]] = factors[place] * values[entry]


def _cholesky_solve(matrix: Array, vector: Array) -> Array:
    """Solve a linear system. Where rounding has ruined a pivot, raise the diagonal until it holds."""
    diagonal, solution = np.einsum("ii->i", matrix), vector.copy()
    for exponent in range(-9, 16, 3):
        try:
            _substitute(np.linalg.cholesky(matrix), solution)
            return solution
        except np.linalg.LinAlgError:
            diagonal *= 1 + 10.0**exponent
    return solution / diagonal


@kernel(fastmath=ANY_ORDER, _nrt=False)
def _substitute(lower: Array, vector: Array) -> None:
    size = len(vector)
    for row in range(size):
        total = vector[row]
        for column in range(row):
            total -= lower[row, column] * vector[column]
        vector[row] = total / lower[row, row]
    for row in range(size - 1, -1, -1):
        vector[row] = solved = vector[row] / lower[row, row]
        for column in range(row):
            vector[column] -= lower[row, column] * solved
