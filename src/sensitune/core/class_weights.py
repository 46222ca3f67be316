"""Weights that balance the classes of a training set."""

import numpy as np

from sensitune.core.types import Array


def balanced_class_weights(codes: Array, class_count: int, weights: Array | None) -> Array:
    """Returns a factor for each class that gives all present classes the same total weight.

    This is scikit-learn's `class_weight="balanced"`. A class with no rows gets 1.
    """
    totals = np.bincount(codes, weights, class_count)
    wanted = totals.sum() / np.count_nonzero(totals)
    return np.divide(wanted, totals, out=np.ones(class_count), where=totals > 0)
