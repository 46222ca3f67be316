"""The data that a search was given, cut by scikit-learn's rules."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

# Public and documented, despite its underscore.
from sklearn.utils import _safe_indexing, get_tags, indexable

from sensitune.core.errors import InputError
from sensitune.core.types import Params, Rows


@dataclass(frozen=True)
class Sample:
    X: Any
    y: Any

    def __len__(self) -> int:
        return _length(self.X) or 0

    def check_kernel(self, estimator: Any) -> bool:
        """Whether `estimator` takes X as a precomputed kernel."""
        if not get_tags(estimator).input_tags.pairwise:
            return False
        if not hasattr(self.X, "shape"):
            raise InputError("A precomputed kernel must be an array or a sparse matrix. Convert X to one.")
        if self.X.shape[0] != self.X.shape[1]:
            raise InputError(f"X should be a square kernel matrix, but its shape is {self.X.shape}.")
        return True

    def inputs(self, rows: Rows, kernel_columns: Rows | None) -> Any:
        if kernel_columns is None:
            return _take(self.X, rows)
        return self.X[np.ix_(rows, kernel_columns)]

    def targets(self, rows: Rows) -> Any:
        return None if self.y is None else _take(self.y, rows)

    def cut(self, params: Params, rows: Rows) -> Params:
        """A parameter with one entry for each row follows the rows. Any other is passed whole."""
        return {
            name: _take(indexable(value)[0], rows) if _length(value) == len(self) else value
            for name, value in params.items()
        }


def _take(values: Any, rows: Rows) -> Any:
    if type(values) is np.ndarray and values.flags.c_contiguous and rows.dtype.kind == "i":
        # The general way costs a twelfth of a quick fit.
        return values.take(rows, axis=0)
    return _safe_indexing(values, rows)


def _length(value: Any) -> int | None:
    if isinstance(value, str | bytes | dict) or hasattr(value, "fit"):
        return None
    if sparse.issparse(value) or hasattr(value, "shape"):
        return value.shape[0] if value.shape else None
    if hasattr(value, "__len__"):
        return len(value)
    return len(np.asarray(value)) if hasattr(value, "__array__") else None
