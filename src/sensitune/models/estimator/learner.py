"""Fits a scikit-learn estimator on some rows, for the analyses and for the drop-ins alike."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import config_context, get_config
from sklearn.pipeline import Pipeline

# `_safe_indexing` is public and documented, despite its underscore.
from sklearn.utils import _safe_indexing, get_tags, indexable

from sensitune.core.class_weights import balanced_class_weights
from sensitune.core.errors import InputError
from sensitune.core.predictions import Predictions
from sensitune.core.types import Array, Params, Rows, State
from sensitune.models.estimator.encoding import Contents, Encoding, encoding_for, wants_numbers
from sensitune.models.estimator.outputs import TargetCodec
from sensitune.models.estimator.params import configured, unset_random_states, weight_params
from sensitune.models.estimator.pickled import Record, pickled_state
from sensitune.models.estimator.pipelines import FittedStep, final_step, fit_steps, step_keys, transformed
from sensitune.models.family import Learner
from sensitune.models.seeding import seeded

ENCODING_STEP = "sensitune_encoding"


@dataclass(frozen=True)
class EstimatorLearner(Learner):
    """With the defaults it fits exactly as scikit-learn's searches do. The analyses set the other fields."""

    estimator: Any
    X: Any
    y: Any
    fit_params: Params = field(default_factory=dict)
    # False when no two candidates have a step in common, so that nothing is kept or copied.
    share_steps: bool = True
    # Worker processes inherit neither of these from the caller.
    sklearn_config: dict[str, Any] = field(default_factory=get_config)
    warning_filters: list[Any] = field(default_factory=lambda: list(warnings.filters))

    # With a codec, `y` holds coded targets.
    codec: TargetCodec | None = None
    test_inputs: Any = None
    contents: Contents = field(default_factory=Contents)
    seed: int | None = None
    weights: Array | None = None
    balance_weights: bool = False
    # Each row's column in a precomputed kernel that has columns for held-out rows too.
    kernel_columns: Rows | None = None

    def fit(self, rows: Rows, params: Params, previous: "EstimatorFit | None") -> "EstimatorFit":
        encoding = encoding_for(configured(self.estimator, params), self.contents) if self.codec else None
        reusable = previous.steps if previous and np.array_equal(previous.rows, rows) else []
        with self.environment():
            if encoding is not None and encoding.only_if_refused:
                try:
                    return self._fit(rows, params, None, reusable)
                except Exception as error:
                    if not wants_numbers(error):
                        raise
            try:
                return self._fit(rows, params, encoding, reusable)
            except ValueError as error:
                if self.codec and self.codec.task.label_sets and "1d array" in str(error):
                    raise ValueError("It takes one label a row. Wrap it in OneVsRestClassifier.") from error
                raise

    @contextmanager
    def environment(self) -> Iterator[None]:
        """Make the block behave alike in every process."""
        with seeded(self.seed), config_context(**self.sklearn_config), warnings.catch_warnings():
            warnings.filters = list(self.warning_filters)
            yield

    def inputs(self, rows: Rows | None, columns: Rows | None) -> Any:
        """Return a copy of these rows, or with None of the test set. A kernel keeps only `columns`."""
        X = deepcopy(self.test_inputs) if rows is None else take_rows(self.X, rows)
        return X if columns is None else _safe_indexing(X, columns, axis=1)

    def subset(self, params: Params, rows: Rows) -> Params:
        """Cut each param that has one entry for each row down to `rows`. Any other is passed whole."""
        return {
            name: take_rows(indexable(value)[0], rows) if row_count(value) == row_count(self.X) else value
            for name, value in params.items()
        }

    def weight_params(self, estimator: Any, rows: Rows) -> Params:
        weights = None if self.weights is None else self.weights[rows]
        if not self.balance_weights or self.codec is None:
            return weight_params(estimator, weights, None)
        balanced = balanced_class_weights(self.y[rows], len(self.codec.labels), weights)[self.y[rows]]
        return weight_params(estimator, weights, balanced if weights is None else balanced * weights)

    def _fit(
        self, rows: Rows, params: Params, encoding: Encoding | None, reusable: list[FittedStep]
    ) -> "EstimatorFit":
        estimator, codec, y = configured(self.estimator, params), self.codec, take_rows(self.y, rows)
        if encoding is not None:
            steps = estimator.steps if type(estimator) is Pipeline else [("estimator", estimator)]
            estimator = Pipeline([(ENCODING_STEP, deepcopy(encoding.transformer)), *steps])
        if self.seed is not None:
            estimator.set_params(**dict.fromkeys(unset_random_states(estimator), self.seed))
        if codec is not None:
            if type(final_step(estimator)[1]).__module__.startswith("xgboost"):
                # It takes no labels but 0, 1, 2 and so on.
                codec = replace(codec, labels=tuple(range(len(codec.labels))))
            y = codec.targets(y)
        columns = None
        if get_tags(estimator).input_tags.pairwise:
            columns = rows if self.kernel_columns is None else self.kernel_columns[rows]
        keys = encoded_step_keys(self.estimator, params, encoding) if self.share_steps else []
        fit_params = self.subset(self.fit_params, rows) | self.weight_params(estimator, rows)
        fitted = fit_steps(
            estimator, keys, lambda: self.inputs(rows, columns), y, fit_params, reusable, self.seed
        )
        return EstimatorFit(self, estimator, rows, columns, fitted, codec)


@dataclass(frozen=True)
class EstimatorFit:
    learner: EstimatorLearner
    estimator: Any
    rows: Rows
    kernel_columns: Rows | None
    steps: list[FittedStep]
    codec: TargetCodec | None
    # An estimator says otherwise by a warning, which the fit loop records.
    converged = True

    def inputs(self, rows: Rows | None) -> Any:
        return self.learner.inputs(rows, self.kernel_columns)

    def after_shared_steps(self, rows: Rows | None) -> tuple[Any, Any]:
        """Return the rest of the estimator, and the inputs of `rows` as that takes them."""
        X = transformed(self.steps, None if rows is None else rows.tobytes(), lambda: self.inputs(rows))
        return self.estimator[-1] if self.steps else self.estimator, X

    def predict(self, rows: Rows | None) -> Predictions:
        assert self.codec is not None
        with self.learner.environment():
            return self.codec.predictions(*self.after_shared_steps(rows))

    def state(self, *, standalone: bool) -> State:
        assert self.codec is not None
        about = {"kernel_columns": self.kernel_columns, "config": self.learner.sklearn_config}
        return pickled_state(Record(estimator=self.estimator, labels=self.codec.labels, **about))


@dataclass(frozen=True)
class EstimatorPredictor:
    estimator: Any
    codec: TargetCodec
    kernel_columns: Rows | None
    sklearn_config: dict[str, Any]

    def predict(self, inputs: Any) -> Predictions:
        try:
            if self.kernel_columns is not None:
                inputs = _safe_indexing(inputs, self.kernel_columns, axis=1)
            with config_context(**self.sklearn_config):
                return self.codec.predictions(self.estimator, with_32_bit_indices(inputs))
        except ValueError as error:
            raise InputError(
                f"The model refused these inputs: {error}\nGive it inputs like those it was trained on."
            ) from error


def encoded_step_keys(estimator: Any, params: Params, encoding: Encoding | None) -> list[str]:
    """Return `step_keys` for the estimator with the encoding in front."""
    keys = step_keys(estimator, params)
    if encoding is None or (type(estimator) is Pipeline and len(keys) != len(estimator) - 1):
        return keys
    return [encoding.key, *keys]


def take_rows(values: Any, rows: Rows) -> Any:
    if type(values) is np.ndarray and values.flags.c_contiguous and rows.dtype.kind == "i":
        # The general way costs a twelfth of a quick fit.
        return values.take(rows, axis=0)
    return None if values is None else _safe_indexing(values, rows)


def row_count(value: Any) -> int | None:
    """Return the length of an array-like, by scikit-learn's rules, and None for anything else."""
    if isinstance(value, str | bytes | dict) or hasattr(value, "fit"):
        return None
    if hasattr(value, "shape"):
        return value.shape[0] if value.shape else None
    if hasattr(value, "__len__"):
        return len(value)
    return len(np.asarray(value)) if hasattr(value, "__array__") else None


def with_32_bit_indices(X: Any) -> Any:
    """Narrow a sparse matrix's indices, since several of scikit-learn's estimators refuse 64-bit ones."""
    if not sparse.issparse(X) or max(X.nnz, *X.shape) >= 2**31:
        return X
    indices, starts = (part.astype(np.int32, copy=False) for part in (X.indices, X.indptr))
    return type(X)((X.data, indices, starts), X.shape)
