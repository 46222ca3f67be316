"""Makes a family of any scikit-learn estimator or pipeline."""

import sys
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.pipeline import Pipeline

from sensitune.core.errors import InputError
from sensitune.core.summary import Finding
from sensitune.core.task import WHOLE_NUMBER, TaskCoding
from sensitune.core.types import Array, Params, Rows, State
from sensitune.data.corpus import Corpus
from sensitune.data.units import split_units
from sensitune.models.early_stopping import early_stopping_split
from sensitune.models.estimator.encoding import Contents, encoding_for
from sensitune.models.estimator.fingerprint import fingerprint
from sensitune.models.estimator.fit_params import (
    EVAL_INPUTS,
    RowValues,
    set_patience,
    take_rows,
    wants_eval_set,
    weight_params,
)
from sensitune.models.estimator.learner import (
    EstimatorLearner,
    EstimatorPredictor,
    InputForm,
    encoded_step_keys,
    with_32_bit_indices,
)
from sensitune.models.estimator.outputs import TargetCodec
from sensitune.models.estimator.params import checked_params, configured, has_param, unset_random_states
from sensitune.models.estimator.pickled import unpickled
from sensitune.models.estimator.pipelines import chain_position, final_step, is_passthrough
from sensitune.models.estimator.spaces import default_space
from sensitune.models.family import Family, ModelOptions, Predictor, TrainingData

_NEEDED = ("fit", "predict", "get_params", "set_params", "__sklearn_tags__")
# Python's own filters. The caller's would make a run's findings depend on where it was started.
_WARNING_FILTERS = [
    ("ignore", None, category, None, 0)
    for category in (DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning)
]


class EstimatorFamily(Family):
    name = "custom"
    libraries = (*Family.libraries, "scikit-learn", "pandas")
    stores_code = True

    def __init__(self, task: TaskCoding, train: Corpus, options: ModelOptions) -> None:
        super().__init__(task, train, options)
        estimator = options.model
        if isinstance(estimator, type):
            raise InputError(f"The model is the class {estimator.__name__}. Give {estimator.__name__}().")
        missing = [method for method in _NEEDED if not hasattr(estimator, method)]
        if missing and not _is_vacant(estimator):
            raise InputError(
                f"The model, a {type(estimator).__name__}, has no {missing[0]} method. Give a scikit-learn "
                "classifier, regressor or pipeline, or a subclass of its BaseEstimator that predicts."
            )
        try:
            self.estimator = clone(estimator)
        except (TypeError, RuntimeError, AttributeError) as error:
            raise InputError(
                f"scikit-learn cannot clone the model: {error}\n"
                "Its __init__ must store each argument unchanged, under the argument's name."
            ) from error
        self.title = name_of(estimator)
        self.deterministic = not unset_random_states(estimator)
        self._contents, self._polars_schema = Contents.of(train), train.layout.polars_schema
        self._stops_early = bool(options.early_stopping) or wants_eval_set(estimator, options.fit_params)
        # The default grid of our own linear models fills in what a user's single values leave open.
        self.completes_space = self._linear_space() is not None

    @property
    def findings(self) -> tuple[Finding, ...]:
        encoding = encoding_for(self.estimator, self._contents)
        if encoding is None:
            return ()
        when = "If it refuses the data as it is, " if encoding.only_if_refused else ""
        finding: Finding = {
            "code": "inputs_encoded",
            "severity": "info",
            "message": f"{when}{self.title} is given {encoding.description}. "
            "Whatever that takes is learned from each training subset alone.",
            "remedy": "To encode it in another way, give a pipeline that starts with your own encoding.",
        }
        return (finding,)

    def fingerprint(self) -> str:
        options = self.options
        about_fits = options.fit_params, options.early_stopping, options.keep_margins, self._polars_schema
        return fingerprint((self.estimator, get_config(), about_fits))

    def default_space(self) -> dict[str, Any] | None:
        prefix, last = final_step(self.estimator)
        space = self._linear_space() or default_space(last, stops_early=self._stops_early)
        return space and {prefix + name: values for name, values in space.items()}

    def _linear_space(self) -> dict[str, Any] | None:
        # Importing it would load numba, which other estimators do not need.
        linear, last = sys.modules.get("sensitune.linear.estimators"), final_step(self.estimator)[1]
        if linear is None or not isinstance(last, linear.LinearClassifier | linear.LinearRegressor):
            return None
        from sensitune.models.linear.family import DEFAULT_REGRESSION_SPACE, DEFAULT_SPACE

        return DEFAULT_SPACE if isinstance(last, linear.LinearClassifier) else DEFAULT_REGRESSION_SPACE

    def has_param(self, name: str) -> bool:
        return has_param(self.estimator, name)

    def check_params(self, params: Params) -> Params:
        return checked_params(self.estimator, params, self.title)

    def chain_position(self, params: Params) -> tuple[Hashable, float]:
        contents = self._contents
        encoding = None if contents.is_plain else encoding_for(configured(self.estimator, params), contents)
        return chain_position(encoded_step_keys(self.estimator, params, encoding))

    def gives_probabilities(self, params: Params) -> bool:
        return hasattr(configured(self.estimator, params), "predict_proba")

    def bind(self, data: TrainingData) -> EstimatorLearner:
        task, estimator = self.task, self.estimator
        if not _is_vacant(estimator) and (is_regressor if task.has_labels else is_classifier)(estimator):
            raise InputError(
                f"{self.title} does not do {task.name}, which is what the labels were read as. "
                "Choose another model, or another task with --task."
            )
        if self.options.balance_weights and not task.single_label:
            raise InputError(f"balance_weights needs one class for each row. Leave it out for {task.name}.")
        train, labels, options = data.train, data.labels, self.options
        if not train.layout.raw and all(WHOLE_NUMBER.fullmatch(str(label)) for label in labels):
            labels = tuple(map(int, labels))
        square = getattr(train.inputs, "shape", ())[1:] == (len(train),)
        # The ids of an array's rows start at 1.
        given_rows = train.ids - 1 if train.ids.dtype.kind == "i" else None
        fit_params = {
            name: RowValues(take_rows(value.values, train.ids - 1)) if isinstance(value, RowValues) else value
            for name, value in options.fit_params.items()
        }
        learner = EstimatorLearner(
            estimator,
            with_32_bit_indices(train.inputs),
            data.targets,
            fit_params,
            warning_filters=_WARNING_FILTERS,
            codec=TargetCodec(task, labels, options.keep_margins),
            test_inputs=with_32_bit_indices(data.test_inputs),
            contents=self._contents,
            seed=options.seed,
            weights=train.weights,
            balance_weights=options.balance_weights,
            groups=train.groups,
            polars_schema=self._polars_schema,
            kernel_columns=None if square else given_rows,
            stopping_split=_StoppingSplit(task, train, data.targets, options.seed),
            early_stopping=options.early_stopping,
        )
        # What cannot work is refused here, before any fit.
        if options.early_stopping and any(name.endswith(EVAL_INPUTS) for name in fit_params):
            raise InputError(
                "early_stopping sets aside its own rows, and fit_params has some. Leave out one of them."
            )
        if not _is_vacant(estimator):
            if options.early_stopping:
                set_patience(clone(estimator), options.early_stopping)
            weighted = weight_params(estimator, *learner.weights_of(np.arange(len(train))))
            if twice := weighted.keys() & fit_params.keys():
                raise InputError(f"The rows have weights already. Take {min(twice)} out of fit_params.")
        return learner

    @classmethod
    def restore(cls, task: TaskCoding, state: State, shared: State | None) -> Predictor:
        stored = unpickled(state)
        # Format 1 keeps the labels one level down.
        codec = TargetCodec(task, getattr(stored, "answers", stored).labels)
        form = InputForm(stored.kernel_columns, getattr(stored, "polars_schema", None))
        return EstimatorPredictor(stored.estimator, codec, form, stored.config)


@dataclass(frozen=True)
class _StoppingSplit:
    """Calls `early_stopping_split`. It finds the units on first use, since most estimators never stop."""

    task: TaskCoding
    train: Corpus
    targets: Array
    seed: int

    @cached_property
    def units(self) -> Array:
        return split_units(self.train)

    def __call__(self, rows: Rows) -> tuple[Rows, Rows]:
        return early_stopping_split(self.task, rows, self.targets, self.units, self.train.times, self.seed)


def name_of(estimator: Any) -> str:
    if _is_vacant(estimator):
        return "pipeline"
    return type(final_step(estimator)[1]).__name__ + (" pipeline" if isinstance(estimator, Pipeline) else "")


def _is_vacant(estimator: Any) -> bool:
    """Return whether it is a pipeline that leaves its last step for the candidates to fill."""
    return isinstance(estimator, Pipeline) and is_passthrough(final_step(estimator)[1])
