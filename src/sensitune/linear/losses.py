"""Defines the losses, their derivatives and their duals. Every function takes plain numbers or lanes.

A row has a target `y` (+1 or -1 for a class), a score `z`, a cost `c` and a dual coefficient `a`, such that
under the L2 penalty the weights are the sum of `a * x` over the rows. The hinge and the regression losses are
one family: the absolute or squared distance from the score to an interval that is free of charge.
"""

from typing import Any, NamedTuple

from numba import types
from numba.extending import intrinsic

from sensitune.linear.lanes import exp, if_less, inlined, log
from sensitune.linear.solvers import Objective

_FAR = 1e30
_TINY = 1e-30


class Loss(NamedTuple):
    """Holds a loss's parameters. Each kind is a subclass, so a kernel is compiled for only the one in use."""

    # How far the free interval reaches from the target, away from zero and towards it.
    outward: float = _FAR
    inward: float = 0.0
    # Derivatives of the absolute loss are those of Huber's loss with a corner this wide.
    rounding: float = 1.0


class Squared(Loss): ...


class Absolute(Loss): ...


class Logistic(Loss): ...


def loss_of(objective: Objective, epsilon: float) -> Loss:
    kind = {"squared": Squared, "logistic": Logistic}.get(objective.loss, Absolute)
    return kind(float(epsilon), float(epsilon)) if objective.regression else kind()


def margin_aim(loss: Loss, tolerance: float) -> float:
    """Return the margin that steps aim at. A hinge's is a little above 1, using under half the tolerance.

    Aimed at the corner itself, half of the rows would end just short of it, and a high cost multiplies that.
    """
    return 1 + tolerance / 5 if isinstance(loss, Absolute) and loss.outward == _FAR else 1.0


def _test_for(kind: type[Loss]) -> Any:
    @intrinsic
    def is_kind(typing: Any, loss: Any) -> Any:
        return types.boolean(loss), lambda context, *_: context.get_constant(
            types.boolean, loss.instance_class is kind
        )

    return is_kind


# For use in kernels, where they are constants.
is_squared, is_logistic = _test_for(Squared), _test_for(Logistic)


@inlined
def clip(x: Any, low: Any, high: Any) -> Any:
    x = if_less(x, low, low, x)
    return if_less(high, x, high, x)


@inlined
def magnitude(x: Any) -> Any:
    return if_less(x, 0.0, 0.0 - x, x)


@inlined
def _free_interval(loss: Loss, y: Any) -> Any:
    return y - if_less(y, 0.0, loss.outward, loss.inward), y + if_less(y, 0.0, loss.inward, loss.outward)


@inlined
def shortfall(loss: Loss, y: Any, z: Any) -> Any:
    """Return the signed step that would take the score into the free interval."""
    low, high = _free_interval(loss, y)
    return clip(z, low, high) - z


@inlined
def _chance_of_error(y: Any, z: Any) -> Any:
    return 1.0 / (1.0 + exp(clip(y * z, -60.0, 60.0)))


@inlined
def value(loss: Loss, y: Any, z: Any) -> Any:
    if is_logistic(loss):
        return log(1.0 + exp(0.0 - magnitude(z))) - if_less(y * z, 0.0, y * z, 0.0)
    miss = shortfall(loss, y, z)
    return miss * miss if is_squared(loss) else magnitude(miss)


@inlined
def derivatives(loss: Loss, y: Any, z: Any) -> Any:
    """Return the loss's negative gradient and its curvature, both with respect to the score."""
    if is_logistic(loss):
        chance = _chance_of_error(y, z)
        return y * chance, chance * (1.0 - chance)
    miss = shortfall(loss, y, z)
    bent = if_less(0.0, miss * miss, 1.0, 0.0)
    if is_squared(loss):
        return 2.0 * miss, 2.0 * bent
    slope = 1.0 / loss.rounding
    return clip(miss * slope, -1.0, 1.0), if_less(magnitude(miss), loss.rounding, bent * slope, 0.0)


@inlined
def feasible(loss: Loss, y: Any, c: Any, a: Any) -> Any:
    """Return the nearest coefficient that the dual problem allows."""
    most = c * (_FAR if is_squared(loss) else 1.0)
    if loss.outward < _FAR:
        return clip(a, 0.0 - most, most)
    return y * clip(y * a, 0.0, most)


@inlined
def _dual_value(loss: Loss, y: Any, c: Any, a: Any) -> Any:
    """Return the row's term of the dual objective: the minimum over z of `c * value(z) + a * z`."""
    if is_logistic(loss):
        share = clip(y * a / (c + _TINY), 0.0, 1.0)
        return 0.0 - c * (share * log(share + _TINY) + (1.0 - share) * log(1.0 - share + _TINY))
    linear = a * y - loss.inward * magnitude(a)
    return linear - a * a / (4.0 * c + _TINY) if is_squared(loss) else linear


@inlined
def row_gap(loss: Loss, y: Any, c: Any, a: Any, z: Any) -> Any:
    """Return the row's part of the duality gap, which is zero when its coefficient and its score agree."""
    return c * value(loss, y, z) + a * z - _dual_value(loss, y, c, a)


@inlined
def dual_step(loss: Loss, y: Any, c: Any, a: Any, z: Any, norm: Any) -> Any:
    """Improve the coefficient of a row whose score moves by `norm` per unit; exactly, unless logistic."""
    if is_logistic(loss):
        share, wanted = y * a / (c + _TINY), _chance_of_error(y, z)
        # Between the two, the entropy is flattest nearest to a half, which bounds the step.
        flattest = clip(0.5, if_less(share, wanted, share, wanted), if_less(share, wanted, wanted, share))
        return a + (y * c * wanted - a) / (1.0 + norm * c * flattest * (1.0 - flattest))
    miss = shortfall(loss, y, z - norm * a)
    if is_squared(loss):
        return miss * (c / (0.5 + c * norm))
    return clip(miss / (norm + _TINY), 0.0 - c, c)
