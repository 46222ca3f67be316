"""Makes a family of any scikit-learn estimator or pipeline."""

import re
from collections.abc import Hashable
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.pipeline import Pipeline

from sensitune.core.errors import InputError
from sensitune.core.summary import Finding
from sensitune.core.task import TaskCoding
from sensitune.core.types import Params, State
from sensitune.data.corpus import Corpus
from sensitune.models.estimator.encoding import Contents, encoding_for
from sensitune.models.estimator.fingerprint import fingerprint
from sensitune.models.estimator.learner import (
    EstimatorLearner,
    EstimatorPredictor,
    encoded_step_keys,
    with_32_bit_indices,
)
from sensitune.models.estimator.outputs import TargetCodec
from sensitune.models.estimator.params import checked_params, configured, unset_random_states
from sensitune.models.estimator.pickled import unpickled
from sensitune.models.estimator.pipelines import chain_position, final_step, is_passthrough
from sensitune.models.family import Family, ModelOptions, Predictor, TrainingData

_NEEDED = ("fit", "predict", "get_params", "set_params", "__sklearn_tags__")
_WHOLE_NUMBER = re.compile("0|-?[1-9][0-9]{0,17}")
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
        self._contents = Contents.of(train)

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
        return fingerprint((self.estimator, get_config()))

    def default_space(self) -> dict[str, list[Any]] | None:
        # Imported here because it loads numba, which other estimators do not need.
        from sensitune.linear.estimators import LinearClassifier, LinearRegressor
        from sensitune.models.linear.family import DEFAULT_REGRESSION_SPACE, DEFAULT_SPACE

        prefix, last = final_step(self.estimator)
        if not isinstance(last, LinearClassifier | LinearRegressor):
            return None
        space = DEFAULT_SPACE if isinstance(last, LinearClassifier) else DEFAULT_REGRESSION_SPACE
        return {prefix + name: values for name, values in space.items()}

    def check_params(self, params: Params) -> Params:
        return checked_params(self.estimator, params, self.title)

    def chain_position(self, params: Params) -> tuple[Hashable, float]:
        encoding = encoding_for(configured(self.estimator, params), self._contents)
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
        train, labels = data.train, data.labels
        if not train.layout.raw and all(_WHOLE_NUMBER.fullmatch(str(label)) for label in labels):
            # A file's labels are text, but code written for that file expects numbers, as pandas gives.
            labels = tuple(map(int, labels))
        square = getattr(train.inputs, "shape", ())[1:] == (len(train),)
        learner = EstimatorLearner(
            estimator,
            with_32_bit_indices(train.inputs),
            data.targets,
            warning_filters=_WARNING_FILTERS,
            codec=TargetCodec(task, labels),
            test_inputs=with_32_bit_indices(data.test_inputs),
            contents=self._contents,
            seed=self.options.seed,
            weights=train.weights,
            balance_weights=self.options.balance_weights,
            # The ids of an array's rows start at 1.
            kernel_columns=None if square or train.ids.dtype.kind != "i" else train.ids - 1,
        )
        if not _is_vacant(estimator):
            learner.weight_params(estimator, np.arange(len(data.train)))
        return learner

    @classmethod
    def restore(cls, task: TaskCoding, state: State, shared: State | None) -> Predictor:
        stored = unpickled(state)
        # Format 1 keeps the labels one level down.
        codec = TargetCodec(task, getattr(stored, "answers", stored).labels)
        return EstimatorPredictor(stored.estimator, codec, stored.kernel_columns, stored.config)


def name_of(estimator: Any) -> str:
    if _is_vacant(estimator):
        return "pipeline"
    return type(final_step(estimator)[1]).__name__ + (" pipeline" if isinstance(estimator, Pipeline) else "")


def _is_vacant(estimator: Any) -> bool:
    """Return whether it is a pipeline that leaves its last step for the candidates to fill."""
    return isinstance(estimator, Pipeline) and is_passthrough(final_step(estimator)[1])
