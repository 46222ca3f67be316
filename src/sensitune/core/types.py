"""Names for the plain values that cross package borders."""

from typing import Any, Literal

from numpy.typing import NDArray

type TaskType = Literal["classification", "multilabel", "regression", "extraction"]
type Array = NDArray[Any]
# Positions of documents.
type Rows = NDArray[Any]
# One candidate's hyperparameters.
type Params = dict[str, Any]
# What can be stored without pickling: arrays of plain dtypes and JSON values, in nested dictionaries.
type State = dict[str, Any]
