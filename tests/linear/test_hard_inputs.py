"""Whatever the data, a fit ends, and it is optimal where it says so."""

import signal
import threading

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.sparse import csr_array, hstack

from sensitune.core.errors import InputError
from sensitune.linear.problem import Classes, Problem, Values
from sensitune.linear.solution import Solution
from tests.linear.cases import case, noisy_classes, one_hot
from tests.linear.reference import DISTINCT, chain, objective, problem_for

CHANGES = {
    "scales": lambda X, random: X * 10 ** random.uniform(-3, 4, X.shape[1]),
    "offsets": lambda X, random: X + 10 ** random.uniform(0, 3, X.shape[1]),
    "one huge column": lambda X, random: X * np.where(np.arange(X.shape[1]), 1, 1e14),
    "minute": lambda X, random: X * 1e-42,
    "all zero": lambda X, random: X * 0,
    "constant columns": lambda X, random: np.where(np.arange(X.shape[1]) % 2, X, 7),
    "equal columns": lambda X, random: X[:, np.arange(X.shape[1]) // 3],
    "conflicting rows": lambda X, random: X[random.integers(len(X) // 4, size=len(X))],
    "one-hot": lambda X, random: one_hot(random, len(X), X.shape[1] // 4),
}
MAY_NOT_CONVERGE = {
    # It has only coordinate descent, which stalls on such features.
    "MCSVM_CS": ("scales", "offsets", "one huge column", "constant columns"),
    # Where every row is fitted exactly, the cost multiplies each row's rounding error.
    "L2R_L1LOSS_SVR_DUAL": ("scales", "offsets"),
}


@pytest.mark.parametrize("shape", [(150, 5), (12, 80)])
@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("solver", DISTINCT)
def test_converged_means_optimal(solver, change, shape):
    random = np.random.default_rng(0)
    X = random.normal(size=shape)
    y = noisy_classes(X, 2 if "SVR" in solver else 3, random)
    X = CHANGES[change](X, random).astype(np.float32).astype(float)
    problem = problem_for(solver, X, y)
    cold = problem.solve(solver, 8, max_iterations=2000) if solver == "MCSVM_CS" else problem.solve(solver, 8)
    others = [problem.solve(solver, 8, start=cold, tolerance=2e-5, max_iterations=500)]
    if solver != "MCSVM_CS":
        others.append(chain(problem, solver, [1 / 8, 1, 8])[8])
    reached = [objective(solver, X, y, 8, fit.weights, fit.intercept) for fit in (cold, *others)]
    assert np.isfinite(reached).all()
    assert not cold.converged or reached[0] <= 1.001 * min(reached)
    assert cold.converged or change in MAY_NOT_CONVERGE.get(solver, ())


@pytest.mark.parametrize("value", [np.inf, -np.inf, np.nan, 1e16, 1e300])
def test_a_value_out_of_range_is_refused_with_its_column(value):
    X = np.ones((4, 3))
    X[1, 2] = value
    with pytest.raises(InputError, match=r"column 2 .* row 1"):
        Problem(X, Classes(np.array([0, 1, 0, 1]), 2))


@pytest.mark.parametrize("bias", [-1, 1])
@pytest.mark.parametrize("shape", [(1, 3), (5, 0)])
@pytest.mark.parametrize("solver", DISTINCT)
def test_one_row_or_no_column(solver, shape, bias):
    X, y = np.ones(shape), np.ones(shape[0], int)
    targets = Values(y) if "SVR" in solver else Classes(y, 3)
    solution = Problem(csr_array(X), targets, bias=bias).solve(solver, 4)
    assert solution.converged
    assert (solution.scores(X)[:, -1 if "SVR" in solver else 1] > 0).all() == (bias > 0 or shape[1] > 0)


def test_entries_given_twice_add_up():
    X, y = case("text", 2)
    halves = csr_array((np.repeat(X.data / 2, 2), np.repeat(X.indices, 2), 2 * X.indptr), X.shape)
    ours, plain = (Problem(matrix, Classes(y, 2)).solve("L2R_L2LOSS_SVC", 1) for matrix in (halves, X))
    np.testing.assert_allclose(ours.weights, plain.weights, atol=1e-5)
    assert halves.nnz == 2 * X.nnz


@pytest.mark.parametrize("name", ["text", "categories"])
@pytest.mark.parametrize("solver", DISTINCT)
def test_a_cap_of_one_iteration_is_reported(solver, name):
    X, y = case(name, 2 if "SVR" in solver else 3)
    solution = problem_for(solver, X, y).solve(solver, 32, max_iterations=1, tolerance=2e-5)
    assert not solution.converged
    assert solution.iterations == 1


@pytest.mark.parametrize("name", ["text", "tall"])
@pytest.mark.parametrize("solver", ["L2R_L2LOSS_SVC", "L1R_L2LOSS_SVC"])
def test_threads_change_nothing(solver, name):
    X, y = case(name, 20)
    one, three = (problem_for(solver, X, y).solve(solver, 1, threads=threads) for threads in (1, 3))
    np.testing.assert_array_equal(one.weights, three.weights)


@pytest.mark.parametrize("standalone", [False, True])
@pytest.mark.parametrize("name", ["text", "numbers"])
@pytest.mark.parametrize("solver", DISTINCT)
def test_a_stored_solution_gives_the_same_scores(solver, name, standalone):
    X, y = case(name, 2 if "SVR" in solver else 3)
    solution = chain(problem_for(solver, X, y), solver, [1, 2, 4])[4]
    restored = Solution.from_state(solution.state(standalone=standalone), None if standalone else X)
    np.testing.assert_array_equal(restored.scores(X), solution.scores(X))
    np.testing.assert_allclose(solution.scores(X), X @ solution.weights + solution.intercept, atol=1e-5)


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
def test_ctrl_c_stops_a_kernel_that_would_run_for_hours():
    random = np.random.default_rng(0)
    X = random.normal(size=(500, 3)) @ random.normal(size=(3, 500)) + 1e-3 * random.normal(size=(500, 500))
    problem = Problem(X, Classes(random.integers(2, size=500), 2))
    start = problem.solve("L1R_L2LOSS_SVC", 1e-3)
    threads = threading.active_count()
    timer = threading.Timer(0.2, signal.pthread_kill, [threading.get_ident(), signal.SIGINT])
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            problem.solve("L1R_L2LOSS_SVC", 1e6, start=start, tolerance=1e-15, max_iterations=2**31)
    finally:
        timer.cancel()
        timer.join()
        signal.signal(signal.SIGINT, before)
    assert threading.active_count() <= threads


@pytest.mark.parametrize("solver", ["L1R_L2LOSS_SVC", "L1R_LR"])
def test_a_few_nearly_equal_columns_in_many_rows_do_not_stall_the_l1_penalty(solver):
    random, rows, cost = np.random.default_rng(0), 20_000, 2
    y = random.integers(2, size=rows)
    cues = (1 + 0.02 * (y[:, None] + random.normal(size=(rows, 8)))).astype(np.float32)
    # Too faint to earn a weight. They make the matrix as wide as a text's.
    words = csr_array((np.full(rows, 2.0**-10), (np.arange(rows), np.arange(rows) % 5000)))
    X = hstack([csr_array(cues), words], format="csr")
    wide = problem_for(solver, X, y).solve(solver, cost)

    def split_objective(parts):
        """Each weight is the difference of two positive parts, which makes the penalty smooth."""
        weights = parts[:9] - parts[9:]
        margins = (2 * y - 1) * (cues @ weights[:8] + weights[8])
        losses = np.logaddexp(0, -margins) if solver == "L1R_LR" else np.maximum(1 - margins, 0) ** 2
        return parts.sum() + cost * losses.sum()

    best = minimize(split_objective, np.zeros(18), method="SLSQP", bounds=[(0, None)] * 18, tol=1e-9)
    assert wide.converged
    assert wide.iterations < 500
    assert objective(solver, X, y, cost, wide.weights, wide.intercept) == pytest.approx(best.fun, rel=1e-3)
