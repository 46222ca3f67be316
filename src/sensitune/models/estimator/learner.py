"""Fits a scikit-learn estimator on some rows, for the analyses and for the drop-ins alike."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import config_context, get_config
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags

from sensitune.core.class_weights import balanced_class_weights
from sensitune.core.errors import InputError
from sensitune.core.predictions import Predictions
from sensitune.core.types import Array, Params, Rows, State
from sensitune.data.arrays import as_polars
from sensitune.models.estimator.encoding import Contents, Encoding, encoding_for
from sensitune.models.estimator.fit_params import (
    for_rows,
    group_params,
    set_patience,
    stopping_on,
    take_rows,
    wants_eval_set,
    weight_params,
)
from sensitune.models.estimator.outputs import TargetCodec
from sensitune.models.estimator.params import configured, unset_random_states
from sensitune.models.estimator.pickled import Record, pickled_state
from sensitune.models.estimator.pipelines import FittedStep, final_step, fit_steps, step_keys, transformed
from sensitune.models.family import Learner
from sensitune.models.seeding import seeded

ENCODING_STEP = "sensitune_encoding"


@dataclass(frozen=True)
class InputForm:
    """How the corpus's inputs are changed into what a fitted estimator takes."""

    # Of a precomputed kernel, the columns of the rows that it was fitted on.
    kernel_columns: Rows | None = None
    # See `Layout.polars_schema`.
    polars_schema: str | None = None

    def __call__(self, X: Any) -> Any:
        X = X if self.kernel_columns is None else _safe_indexing(X, self.kernel_columns, axis=1)
        return X if self.polars_schema is None else as_polars(X, self.polars_schema)


@dataclass(frozen=True)
class EstimatorLearner(Learner):
    """With the defaults it fits exactly as scikit-learn's searches do. The analyses set the other fields."""

    estimator: Any
    X: Any
    y: Any
    # Those with an entry for each row are `RowValues`.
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
    polars_schema: str | None = None
    seed: int | None = None
    groups: Array | None = None
    weights: Array | None = None
    balance_weights: bool = False
    # Each row's column in a precomputed kernel that has columns for held-out rows too.
    kernel_columns: Rows | None = None
    # Divides a fit's rows into those to learn from and those to stop on.
    stopping_split: Callable[[Rows], tuple[Rows, Rows]] | None = None
    early_stopping: int | None = None

    def fit(self, rows: Rows, params: Params, previous: EstimatorFit | None) -> EstimatorFit:
        with self.environment():
            encoding = (
                None if self.contents.is_plain else encoding_for(self._configured(params), self.contents)
            )
            if encoding is None or not encoding.only_if_refused:
                return self._fit(rows, params, encoding, previous)
            try:
                fit = self._fit(rows, params, None, previous)
                if len(self.contents.gap_rows) and not np.isin(self.contents.gap_rows, rows).any():
                    # Its training rows have not shown whether it takes missing cells.
                    fit.predict(self.contents.gap_rows)
                return fit
            except Exception as error:
                refusal = error
            try:
                return self._fit(rows, params, encoding, previous)
            except Exception as error:
                if repr(error) == repr(refusal):
                    raise
                raise ValueError(f"On the data as it is: {refusal}\nOn the encoded data: {error}") from error

    @contextmanager
    def environment(self) -> Iterator[None]:
        """Make the block behave alike in every process."""
        with seeded(self.seed), config_context(**self.sklearn_config), warnings.catch_warnings():
            warnings.filters = list(self.warning_filters)
            yield

    def inputs(self, rows: Rows | None, form: InputForm) -> Any:
        """Return a copy of these rows, or with None of the test set."""
        return form(deepcopy(self.test_inputs) if rows is None else take_rows(self.X, rows))

    def weights_of(self, rows: Rows) -> tuple[Array | None, Array | None]:
        """Return the user's weights and, with `balance_weights`, those that also balance the classes."""
        weights = take_rows(self.weights, rows)
        if not self.balance_weights or self.codec is None:
            return weights, None
        balanced = balanced_class_weights(self.y[rows], len(self.codec.labels), weights)[self.y[rows]]
        return weights, balanced if weights is None else balanced * weights

    def _configured(self, params: Params) -> Any:
        estimator = configured(self.estimator, params)
        if self.seed is not None and (unset := unset_random_states(estimator)):
            estimator.set_params(**dict.fromkeys(unset, self.seed))
        return estimator

    def _fit(
        self, rows: Rows, params: Params, encoding: Encoding | None, previous: EstimatorFit | None
    ) -> EstimatorFit:
        estimator, fit_params = self._configured(params), self.fit_params
        stopping_rows = rows[:0]
        if self.stopping_split and (self.early_stopping or wants_eval_set(estimator, fit_params)):
            rows, stopping_rows = self.stopping_split(rows)
            if self.early_stopping or not len(stopping_rows):
                set_patience(estimator, self.early_stopping if len(stopping_rows) else None)
        if encoding is not None:
            estimator, fit_params = _with_encoding(estimator, fit_params, encoding)
        columns = None
        if get_tags(estimator).input_tags.pairwise:
            columns = rows if self.kernel_columns is None else self.kernel_columns[rows]
        form = InputForm(columns, None if encoding else self.polars_schema)
        y, codec = take_rows(self.y, rows), self.codec
        stopping: AbstractContextManager[None] = nullcontext()
        if codec is not None:
            codec = codec.suited_to(estimator, y)
            y = codec.targets(y)
            if len(stopping_rows):
                weights, balanced = self.weights_of(stopping_rows)
                stopping = stopping_on(
                    estimator,
                    lambda: self.inputs(stopping_rows, form),
                    codec.targets(self.y[stopping_rows]),
                    weights if balanced is None else balanced,
                )
        fit_params = for_rows(fit_params, rows) | weight_params(estimator, *self.weights_of(rows))
        if self.groups is not None:
            fit_params = group_params(estimator, self.groups[rows]) | fit_params
        keys = encoded_step_keys(self.estimator, params, encoding) if self.share_steps else []
        reusable = previous.steps if keys and previous and np.array_equal(previous.rows, rows) else []
        with stopping, self._explaining_multilabel(estimator):
            steps = fit_steps(
                estimator, keys, lambda: self.inputs(rows, form), y, fit_params, reusable, self.seed
            )
        return EstimatorFit(self, estimator, rows, form, steps, codec)

    @contextmanager
    def _explaining_multilabel(self, estimator: Any) -> Iterator[None]:
        """Add advice to a failure. Tags alone cannot refuse a model, since users' classes seldom set them."""
        try:
            yield
        except ValueError as error:
            if not (self.codec and self.codec.task.label_sets):
                raise
            if getattr(get_tags(final_step(estimator)[1]).classifier_tags, "multi_label", True):
                raise
            raise ValueError(
                f"If it takes one label a row, wrap it in OneVsRestClassifier. {error}"
            ) from error


@dataclass(frozen=True)
class EstimatorFit:
    learner: EstimatorLearner
    estimator: Any
    rows: Rows
    form: InputForm
    steps: list[FittedStep]
    codec: TargetCodec | None
    # An estimator says otherwise by a warning, which the fit loop records.
    converged = True

    def inputs(self, rows: Rows | None) -> Any:
        return self.learner.inputs(rows, self.form)

    def after_shared_steps(self, rows: Rows | None) -> tuple[Any, Any]:
        """Return the rest of the estimator, and the inputs of `rows` as that takes them."""
        if not self.steps:
            return self.estimator, self.inputs(rows)
        name = None if rows is None else rows.tobytes()
        return self.estimator[-1], transformed(self.steps, name, lambda: self.inputs(rows))

    def predict(self, rows: Rows | None) -> Predictions:
        assert self.codec is not None
        with self.learner.environment():
            return self.codec.predictions(*self.after_shared_steps(rows))

    def state(self, *, standalone: bool) -> State:
        assert self.codec is not None
        about = {"labels": self.codec.labels, "config": self.learner.sklearn_config, **vars(self.form)}
        return pickled_state(Record(estimator=self.estimator, **about))


@dataclass(frozen=True)
class EstimatorPredictor:
    estimator: Any
    codec: TargetCodec
    form: InputForm
    sklearn_config: dict[str, Any]

    def predict(self, inputs: Any) -> Predictions:
        try:
            with config_context(**self.sklearn_config):
                return self.codec.predictions(self.estimator, self.form(with_32_bit_indices(inputs)))
        except ValueError as error:
            raise InputError(
                f"The model refused these inputs: {error}\nGive it inputs like those it was trained on."
            ) from error


def _with_encoding(estimator: Any, fit_params: Params, encoding: Encoding) -> tuple[Pipeline, Params]:
    """Return a pipeline that starts with the encoding, and the fit params as that takes them."""
    first = (ENCODING_STEP, deepcopy(encoding.transformer))
    if type(estimator) is Pipeline:
        return Pipeline([first, *estimator.steps]), fit_params
    prefix = "" if get_config()["enable_metadata_routing"] else "estimator__"
    addressed = {prefix + name: value for name, value in fit_params.items()}
    return Pipeline([first, ("estimator", estimator)]), addressed


def users_estimator(fitted: Any) -> Any:
    """Return a stored estimator without the encoding that was put in front of it."""
    if type(fitted) is not Pipeline or fitted.steps[0][0] != ENCODING_STEP:
        return fitted
    return fitted[-1] if [name for name, _ in fitted.steps[1:]] == ["estimator"] else fitted[1:]


def encoded_step_keys(estimator: Any, params: Params, encoding: Encoding | None) -> list[str]:
    """Return `step_keys` for the estimator with the encoding in front."""
    keys = step_keys(estimator, params)
    if encoding is None or (type(estimator) is Pipeline and len(keys) != len(estimator) - 1):
        return keys
    return [encoding.key, *keys]


def with_32_bit_indices(X: Any) -> Any:
    """Narrow a sparse matrix's indices, since several of scikit-learn's estimators refuse 64-bit ones."""
    if not sparse.issparse(X) or max(X.nnz, *X.shape) >= 2**31:
        return X
    indices, starts = (part.astype(np.int32, copy=False) for part in (X.indices, X.indptr))
    return type(X)((X.data, indices, starts), X.shape)
