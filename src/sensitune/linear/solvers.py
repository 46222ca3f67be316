"""Maps LIBLINEAR's solver names to their objectives, and checks their parameters.

Every objective is `penalty(w) + cost * sum(weight_i * loss(y_i, w . x_i))`. The bias is one more feature, and
is penalised like the rest.
"""

from numbers import Integral, Real
from typing import Literal, NamedTuple

from sensitune.core.errors import InputError

# A little under 0.1%, which leaves room for rounding.
TOLERANCE = 9e-4
MAX_ITERATIONS = 10_000
# Squares of larger numbers, summed over the rows, would overflow single precision.
LARGEST_MAGNITUDE = 1e15


class Objective(NamedTuple):
    """Names the penalty and the loss that a solver minimises."""

    penalty: Literal["l1", "l2"]
    loss: Literal["squared", "absolute", "logistic", "crammer_singer"]
    regression: bool = False


_OBJECTIVES = {
    "L2R_L2LOSS_SVC": Objective("l2", "squared"),
    "L2R_L2LOSS_SVC_DUAL": Objective("l2", "squared"),
    "L2R_L1LOSS_SVC_DUAL": Objective("l2", "absolute"),
    "L1R_L2LOSS_SVC": Objective("l1", "squared"),
    "L2R_LR": Objective("l2", "logistic"),
    "L2R_LR_DUAL": Objective("l2", "logistic"),
    "L1R_LR": Objective("l1", "logistic"),
    "MCSVM_CS": Objective("l2", "crammer_singer"),
    "L2R_L2LOSS_SVR": Objective("l2", "squared", regression=True),
    "L2R_L2LOSS_SVR_DUAL": Objective("l2", "squared", regression=True),
    "L2R_L1LOSS_SVR_DUAL": Objective("l2", "absolute", regression=True),
}
CLASSIFICATION_SOLVERS = tuple(name for name, objective in _OBJECTIVES.items() if not objective.regression)
REGRESSION_SOLVERS = tuple(name for name, objective in _OBJECTIVES.items() if objective.regression)


def objective_of(solver: str) -> Objective:
    """Return what the solver minimises. Names with equal objectives give equal models."""
    _check_name(solver, tuple(_OBJECTIVES))
    return _OBJECTIVES[solver]


def gives_probabilities(solver: str) -> bool:
    return objective_of(solver).loss == "logistic"


def check_parameters(
    solver: str,
    cost: float = 1.0,
    *,
    regression: bool,
    bias: float = 1.0,
    epsilon: float = 0.1,
    tolerance: float = TOLERANCE,
    max_iterations: int = MAX_ITERATIONS,
) -> None:
    """Raise `InputError` for the first parameter that no fit could use."""
    _check_name(solver, REGRESSION_SOLVERS if regression else CLASSIFICATION_SOLVERS)
    smallest, largest = 1 / LARGEST_MAGNITUDE, LARGEST_MAGNITUDE
    _check_number("cost", cost, smallest, largest, "The default is 1.")
    _check_number("epsilon", epsilon, 0, largest, "It is the error that costs nothing, such as 0.1.")
    _check_number("tolerance", tolerance, smallest, 1, f"The default is {TOLERANCE}.")
    _check_number("max_iterations", max_iterations, 1, 2**31, f"The default is {MAX_ITERATIONS}.", Integral)
    check_bias(bias)


def check_bias(bias: float) -> None:
    _check_number("bias", bias, -LARGEST_MAGNITUDE, LARGEST_MAGNITUDE, "Use 1, or -1 for no intercept.")


def _check_name(solver: str, known: tuple[str, ...]) -> None:
    if not isinstance(solver, str) or solver not in known:
        raise InputError(f"The solver cannot be {solver!r} here. Choose one of: {', '.join(known)}.")


def _check_number(name: str, value: float, low: float, high: float, advice: str, kind: type = Real) -> None:
    if isinstance(value, bool) or not isinstance(value, kind) or not low <= value <= high:
        noun = "whole number" if kind is Integral else "number"
        raise InputError(f"{name} must be a {noun} from {low:g} to {high:g}, not {value!r}. {advice}")
