"""A matrix with dense columns gives the model that its sparse form does."""

import numpy as np
import pytest

from sensitune.linear.dense import MixedMatrix
from sensitune.linear.solution import Solution
from tests.linear.cases import case
from tests.linear.reference import DISTINCT, Liblinear, chain, objective, problem_for


def mixed(classes, columns=23):
    sparse, y = case("text", classes)
    random = np.random.default_rng(0)
    dense = random.normal(size=(classes, columns))[y] + 3 * random.normal(size=(len(y), columns))
    return MixedMatrix((dense / 15).astype(np.float32), sparse), y


@pytest.mark.parametrize(
    ("solver", "classes"), [*((solver, 2) for solver in DISTINCT), ("L2R_L2LOSS_SVC", 20), ("MCSVM_CS", 3)]
)
def test_the_objective_is_liblinears(solver, classes):
    X, y = mixed(classes)
    ours, plain = chain(problem_for(solver, X, y), solver, [0.5, 1, 2])[2], X.tocsr()
    theirs = objective(solver, plain, y, 2, *Liblinear(plain, y).fit(solver, 2, tightening=10))
    assert ours.converged
    assert objective(solver, plain, y, 2, ours.weights, ours.intercept) <= 1.001 * theirs


@pytest.mark.parametrize("classes", [2, 20])
def test_the_scores_that_descent_leaves_are_those_of_its_weights(classes):
    X, y = mixed(classes)
    problem = problem_for("L2R_L2LOSS_SVC", X, y)
    ours = problem.solve("L2R_L2LOSS_SVC", 2, start=problem.solve("L2R_L2LOSS_SVC", 1), keep_fitted=True)
    np.testing.assert_allclose(ours.fitted, X.tocsr() @ ours.weights + ours.intercept, atol=1e-4)


def test_large_sums_over_rows_sorted_by_label_reach_the_objective():
    X, y = mixed(2)
    order = np.argsort(y)
    X, y = MixedMatrix(X.dense[order] / 4, X.sparse[order][:, :2]), y[order]
    ours, plain = problem_for("L2R_LR", X, y).solve("L2R_LR", 16), X.tocsr()
    theirs = objective("L2R_LR", plain, y, 16, *Liblinear(plain, y).fit("L2R_LR", 16, tightening=100))
    assert ours.coefficients is not None
    assert objective("L2R_LR", plain, y, 16, ours.weights, ours.intercept) <= 1.001 * theirs


@pytest.mark.parametrize("standalone", [False, True])
@pytest.mark.parametrize("classes", [2, 20])
def test_scores_are_the_same_when_stored_and_row_by_row(classes, standalone):
    X, y = mixed(classes)
    solution = problem_for("L2R_L2LOSS_SVC", X, y).solve("L2R_L2LOSS_SVC", 1)
    scores = solution.scores(X)
    np.testing.assert_allclose(scores, X.tocsr() @ solution.weights + solution.intercept, atol=1e-5)
    restored = Solution.from_state(solution.state(standalone=standalone), None if standalone else X)
    alone = [restored.scores(MixedMatrix(X.dense[[row]], X.sparse[[row]])) for row in range(40)]
    np.testing.assert_array_equal(np.concatenate(alone), scores[:40])
