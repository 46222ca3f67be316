"""Opens a saved model as a scikit-learn estimator."""

from copy import copy
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags
from sklearn.utils.metaestimators import available_if

from sensitune.core.types import Array
from sensitune.data.arrays import inputs_like
from sensitune.storage.model_io import ModelFiles, SavedModel
from sensitune.study.probabilities import with_calibration
from sensitune.study.step_models import read_model


def _gives_labels(model: Model) -> bool:
    return model._saved.task.single_label or model._saved.task.label_sets


class Model(BaseEstimator):
    """A trained model. Threads may share it, and its pickle holds its weights.

    Like scikit-learn's `FrozenEstimator` it stays as it is: `fit` does nothing, and a clone is trained too.
    `measured_` is the score that `finalize` recorded, or None.
    """

    def __init__(self, files: ModelFiles, trust: bool = False) -> None:
        self.files, self.trust = files, trust
        self._saved = saved = SavedModel.open(files, trust=trust)
        self.measured_ = saved.measured
        if saved.task.has_labels:
            self.classes_ = np.array(saved.labels, object if len(set(map(type, saved.labels))) > 1 else None)

    def fit(self, X: Any = None, y: Any = None, **params: Any) -> Self:
        return self

    def predict(self, X: Any) -> Any:
        """Return an array of labels or numbers, a matrix of 0 and 1 for multi-label, or lists of spans."""
        saved = self._saved
        predictions = saved.predict(inputs_like(X, saved.layout))
        if saved.task.has_spans:
            return saved.task.decode(predictions, saved.labels)
        if saved.task.single_label:
            return self.classes_[predictions.values]
        return predictions.values.astype(int) if saved.task.label_sets else predictions.values

    @available_if(_gives_labels)
    def predict_proba(self, X: Any) -> Array:
        """Return calibrated probabilities, a column for each of `classes_`."""
        return self._saved.probabilities(inputs_like(X, self._saved.layout))

    @available_if(lambda model: not model._saved.task.has_spans)
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy or R², as scikit-learn's estimators do."""
        metric = accuracy_score if _gives_labels(self) else r2_score
        return float(metric(y, self.predict(X), sample_weight=sample_weight))

    def __sklearn_clone__(self) -> Self:
        return copy(self)

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Any:
        tags, task = super().__sklearn_tags__(), self._saved.task
        tags.input_tags.string = self._saved.layout.form != "matrix"
        if _gives_labels(self):
            tags.estimator_type = "classifier"
            tags.classifier_tags = ClassifierTags(multi_label=task.label_sets)
        elif not task.has_labels:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.files, self.trust)

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return f"load_model({str(self.files.folder)!r})"


def load_model(path: str | Path, *, trust: bool = False) -> Model:
    """Open a finalized model, a run's model or a copy of its `model` folder. A custom one needs `trust`."""
    return Model(with_calibration(read_model(Path(path))), trust)
