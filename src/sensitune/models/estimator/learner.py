"""Fits a scikit-learn estimator on some of a study's rows."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from sensitune.core.class_weights import balanced_class_weights
from sensitune.core.errors import InputError
from sensitune.core.predictions import Predictions
from sensitune.core.task import TaskCoding
from sensitune.core.types import Params, Rows, State
from sensitune.data.corpus import Inputs, take_inputs
from sensitune.models.estimator.answers import Answers
from sensitune.models.estimator.encoding import Contents, Encoding, encoding_for, wants_numbers
from sensitune.models.estimator.pickled import pickled_state
from sensitune.models.estimator.settings import configured, unset_random_states
from sensitune.models.estimator.stages import StagedFit, last_stage, stage_keys
from sensitune.models.estimator.weights import weight_params
from sensitune.models.family import Learner, TrainingData
from sensitune.models.seeding import seeded

ENCODING_STAGE = "sensitune_encoding"
_WHOLE_NUMBER = re.compile("0|-?[1-9][0-9]{0,17}")


@dataclass
class EstimatorLearner(Learner):
    estimator: Any
    contents: Contents
    task: TaskCoding
    data: TrainingData
    seed: int
    balance: bool
    # Worker processes do not inherit what `sklearn.set_config` was told.
    config: dict[str, Any] = field(default_factory=get_config)

    def answers(self, estimator: Any) -> Answers:
        train, labels = self.data.train, self.data.labels
        if type(last_stage(estimator)[1]).__module__.startswith("xgboost"):
            # It takes no labels but 0, 1, 2 and so on.
            labels = tuple(range(len(labels)))
        elif not train.layout.raw and all(_WHOLE_NUMBER.fullmatch(str(label)) for label in labels):
            # A file's labels are text, but code written for that file expects numbers, as pandas gives.
            labels = tuple(map(int, labels))
        return Answers(train.task, labels)

    def fit(self, rows: Rows, params: Params, previous: "EstimatorFit | None") -> "EstimatorFit":
        before = previous.staged if previous else None
        with self.surroundings(), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                staged = self._fit_as_needed(rows, params, before)
            except ValueError as error:
                if self.task.label_sets and "1d array" in str(error):
                    raise ValueError("It takes one label a row. Wrap it in OneVsRestClassifier.") from error
                raise
        # Unconverged fits have a summary of their own.
        others = [each for each in caught if not issubclass(each.category, ConvergenceWarning)]
        for each in others:
            warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)
        return EstimatorFit(self, staged, converged=len(others) == len(caught))

    def weight_params(self, estimator: Any, rows: Rows) -> Params:
        weights = self.data.train.weights
        weights = None if weights is None else weights[rows]
        if not self.balance:
            return weight_params(estimator, weights, None)
        codes = self.data.targets[rows]
        balanced = balanced_class_weights(codes, len(self.data.labels), weights)[codes]
        return weight_params(estimator, weights, balanced if weights is None else balanced * weights)

    def inputs(self, rows: Rows | None, columns: Rows | None) -> Inputs:
        """A copy of these training rows, or of the test set. A kernel keeps only `columns`."""
        train, test = self.data.train.inputs, self.data.test_inputs
        inputs = deepcopy(test) if rows is None else take_inputs(train, rows)
        return _as_taken(inputs, columns)

    def kernel_columns(self, estimator: Any, rows: Rows) -> Rows | None:
        """A precomputed kernel has a column for each row as given, held out or not. Ids start at 1."""
        if not get_tags(estimator).input_tags.pairwise:
            return None
        train = self.data.train
        return rows if train.inputs.shape[1] == len(train) else train.ids[rows].astype(np.intp) - 1

    @contextmanager
    def surroundings(self) -> Iterator[None]:
        with seeded(self.seed), config_context(**self.config):
            yield

    def _fit_as_needed(self, rows: Rows, params: Params, before: StagedFit | None) -> StagedFit:
        estimator = configured(self.estimator, params)
        encoding = encoding_for(estimator, self.contents)
        if encoding is not None and encoding.only_if_refused:
            try:
                return self._fit(clone(estimator), rows, params, before, None)
            except Exception as error:
                if not wants_numbers(error):
                    raise
        return self._fit(estimator, rows, params, before, encoding)

    def _fit(
        self, estimator: Any, rows: Rows, params: Params, before: StagedFit | None, encoding: Encoding | None
    ) -> StagedFit:
        if encoding is not None:
            steps = estimator.steps if type(estimator) is Pipeline else [("estimator", estimator)]
            estimator = Pipeline([(ENCODING_STAGE, encoding.transformer), *steps])
        estimator.set_params(**dict.fromkeys(unset_random_states(estimator), self.seed))
        columns = self.kernel_columns(estimator, rows)
        return StagedFit(
            estimator,
            learner_stage_keys(self.estimator, params, encoding),
            rows,
            lambda: self.inputs(rows, columns),
            self.answers(estimator).targets(self.data.targets[rows]),
            self.weight_params(estimator, rows),
            before,
            self.seed,
        )


def learner_stage_keys(estimator: Any, params: Params, encoding: Encoding | None) -> list[str]:
    keys = stage_keys(estimator, params)
    if encoding is None or (type(estimator) is Pipeline and len(keys) != len(estimator) - 1):
        return keys
    return [encoding.key, *keys]


@dataclass(frozen=True)
class EstimatorFit:
    learner: EstimatorLearner
    staged: StagedFit
    converged: bool

    def predict(self, rows: Rows | None) -> Predictions:
        columns = self.learner.kernel_columns(self.staged.estimator, self.staged.rows)
        with self.learner.surroundings():
            last, inputs = self.staged.last_stage(rows, lambda: self.learner.inputs(rows, columns))
            return self.learner.answers(last).predictions(last, inputs)

    def state(self, *, standalone: bool) -> State:
        learner, estimator = self.learner, self.staged.estimator
        columns = learner.kernel_columns(estimator, self.staged.rows)
        return pickled_state(
            EstimatorPredictor(estimator, learner.answers(estimator), columns, learner.config)
        )


@dataclass(frozen=True)
class EstimatorPredictor:
    estimator: Any
    answers: Answers
    kernel_columns: Rows | None
    config: dict[str, Any]

    def predict(self, inputs: Inputs) -> Predictions:
        try:
            with config_context(**self.config):
                return self.answers.predictions(self.estimator, _as_taken(inputs, self.kernel_columns))
        except ValueError as error:
            raise InputError(
                f"The model refused these inputs: {error}\nGive it inputs like those it was trained on."
            ) from error


def _as_taken(inputs: Inputs, kernel_columns: Rows | None) -> Inputs:
    if kernel_columns is not None:
        return inputs.iloc[:, kernel_columns] if hasattr(inputs, "iloc") else inputs[:, kernel_columns]
    if sparse.issparse(inputs) and max(inputs.nnz, *inputs.shape) < 2**31:
        # Several of scikit-learn's estimators refuse 64-bit indices.
        indices, starts = (part.astype(np.int32, copy=False) for part in (inputs.indices, inputs.indptr))
        return type(inputs)((inputs.data, indices, starts), inputs.shape)
    return inputs
