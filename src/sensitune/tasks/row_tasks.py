"""The tasks that give one answer for each row: classification, multi-label and regression."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from sensitune.core.class_weights import balanced_class_weights
from sensitune.core.errors import InputError
from sensitune.core.predictions import Predictions
from sensitune.core.trial import Trial
from sensitune.core.types import Array, Params, Rows, State
from sensitune.stats.automation import Answers
from sensitune.stats.inputs import Scoring
from sensitune.stats.logit import log_odds_of
from sensitune.stats.probabilities import Calibrator
from sensitune.tasks.base import Task, to_json
from sensitune.tasks.evaluation import FinalChoice, Gold, OutOfFold

# A regression's splits keep the shares of this many quantile bands of the target.
TARGET_BANDS = 10
UNCALIBRATED = (
    "This model has no calibrated probabilities. They are learned on folds of the training data, which its "
    "run had too few rows or too little time for, or which an earlier release did not keep. Repeat the "
    "run's command, and use the model that it saves."
)
# Roughly, for a support vector machine.
LOG_ODDS_PER_MARGIN = 3


class LabelTask(Task):
    """What classification and multi-label share: probabilities, which are calibrated out of fold."""

    calibrates = True

    def after_search(
        self,
        winner: Trial,
        trials: Sequence[Trial],
        out_of_fold: OutOfFold,
        scoring: Scoring,
        cross_validate: Callable[[Params], Trial],
    ) -> FinalChoice:
        return FinalChoice(winner, Calibrator.learn(out_of_fold.truth, out_of_fold.joined(winner)).state())

    def probabilities(self, predictions: Predictions, calibration: State | None) -> Array:
        if calibration is None:
            raise InputError(UNCALIBRATED)
        return Calibrator.from_state(calibration).apply(predictions)

    @abstractmethod
    def confidences(self, predictions: Predictions, probabilities: Array) -> Array:
        """Return the chance that each row's whole answer is right."""

    def is_rated(self, predictions: Predictions, calibration: State) -> bool:
        return predictions.scores is not None or calibration["kind"] == "labels"

    def rate(
        self, predictions: Predictions, calibration: State, gold: Gold, rows: Rows
    ) -> tuple[Answers, Answers]:
        chances, targets, given = (
            self.probabilities(predictions, calibration),
            gold.truth.values[rows],
            predictions.values,
        )
        owners, labels, _ = self.label_entries(given)
        if self.single_label:
            hits = whole = targets == given
        else:
            # Labels that only the test set has come last, and are always missed.
            hits, count = targets[owners, labels], given.shape[1]
            whole = (targets[:, :count] == given).all(axis=1) & ~targets[:, count:].any(axis=1)
        documents = Answers.of_documents(self.confidences(predictions, chances), whole)
        return Answers(owners, labels, chances[owners, labels], hits), documents


class Classification(LabelTask):
    name = "classification"
    usual_metrics = ("f1_macro", "accuracy", "balanced_accuracy", "precision_macro", "recall_macro")
    single_label = True
    answer_key = "label"

    def confidences(self, predictions: Predictions, probabilities: Array) -> Array:
        return probabilities.max(axis=1)

    def has_label(self, targets: Array, label: int) -> Array:
        return targets == label

    def label_entries(self, targets: Array) -> tuple[Rows, Array, Array]:
        return np.arange(len(targets)), targets, np.ones(len(targets))

    def mistakes(self, targets: Array, predicted: Array) -> tuple[Rows, Array, Array]:
        wrong = np.flatnonzero(targets != predicted)
        labels = np.concatenate([predicted[wrong], targets[wrong]], dtype=np.intp)
        return np.tile(wrong, 2), labels, np.repeat([False, True], len(wrong))

    def confusions(self, targets: Array, predicted: Array) -> tuple[Rows, Array, Array]:
        rows = np.flatnonzero(targets != predicted)
        return rows, targets[rows], predicted[rows]

    def wrong_answers(self, targets: Array, label_count: int) -> Array:
        return (targets + 1) % label_count

    def as_typed(self, values: Array, labels: Sequence[Any]) -> Array:
        mixed = len(set(map(type, labels))) > 1
        return np.array(labels, dtype=object if mixed else None)[values]

    def decide(self, scores: Array, threshold: float = 0.0) -> Array:
        """Two classes may share one column, which is the second's."""
        return (scores[:, 0] > threshold if scores.shape[1] == 1 else scores.argmax(axis=1)).astype(np.int16)

    def class_weights(self, targets: Array, label_count: int, weights: Array | None) -> Array:
        return balanced_class_weights(targets, label_count, weights)

    def strata(self, targets: Array) -> Array:
        return targets

    def decode(self, predictions: Predictions, labels: Sequence[Any]) -> list[Any]:
        return [labels[code] for code in predictions.values.tolist()]

    def uncertainty(self, predictions: Predictions, params: Params, label_counts: Array) -> Array:
        """The smaller the best class's lead over the next, the more uncertain."""
        scores = predictions.scores
        if scores is None:
            return np.zeros(len(predictions.values))
        if scores.shape[1] == 1:
            return -np.abs(scores[:, 0] - 0.5 * predictions.probabilities)
        best = np.arange(len(scores)), scores.argmax(axis=1)
        others = scores.copy()
        others[best] = -np.inf
        return others.max(axis=1).astype(float) - scores[best]

    def json_answers(self, predictions: Predictions, labels: Sequence[Any]) -> Iterable[str]:
        return np.array([to_json(label) for label in labels], object)[predictions.values].tolist()

    def recode(self, predictions: Predictions, codes: Array, labels: Sequence[Any]) -> Predictions:
        scores = predictions.scores
        if scores is not None and scores.shape[1] == 1 and len(codes) > 1:
            scores = np.hstack([1 - scores if predictions.probabilities else -scores, scores])
        scores = _recoded_scores(scores, predictions.probabilities, codes, len(labels))
        return Predictions(codes[predictions.values], scores, predictions.probabilities)


class Multilabel(LabelTask):
    name = "multilabel"
    usual_metrics = ("f1_macro", "f1_micro", "precision_micro", "recall_micro", "accuracy")
    label_sets = True
    answer_key = "labels"

    def confidences(self, predictions: Predictions, probabilities: Array) -> Array:
        """The labels are taken to be independent."""
        return np.where(predictions.values, probabilities, 1 - probabilities).prod(axis=1)

    def mistakes(self, targets: Array, predicted: Array) -> tuple[Rows, Array, Array]:
        rows, labels = np.divmod(np.flatnonzero(targets != predicted), targets.shape[1])
        return rows, labels, targets[rows, labels]

    def confusions(self, targets: Array, predicted: Array) -> tuple[Rows, Array, Array]:
        """A confusion is a missed label beside a wrongly given one."""
        rows, missed = np.nonzero(targets & ~predicted)
        entries, given = np.nonzero((predicted & ~targets)[rows])
        return rows[entries], missed[entries], given

    def wrong_answers(self, targets: Array, label_count: int) -> Array:
        return ~targets

    def decide(self, scores: Array, threshold: float = 0.0) -> Array:
        return scores > threshold

    def class_weights(self, targets: Array, label_count: int, weights: Array | None) -> Array:
        """Each label's rows come to weigh as much as the rows without it."""
        weights = np.ones(len(targets)) if weights is None else weights
        with_label = np.einsum("d,dl->l", weights, targets)
        without = weights.sum() - with_label
        return np.divide(
            without, with_label, out=np.ones(label_count), where=(with_label > 0) & (without > 0)
        )

    def strata(self, targets: Array) -> Array:
        return rarest_label(targets)

    def decode(self, predictions: Predictions, labels: Sequence[Any]) -> list[Any]:
        answers: list[Any] = [[] for _ in range(len(predictions.values))]
        for row, code in np.argwhere(predictions.values).tolist():
            answers[row].append(labels[code])
        return answers

    def uncertainty(self, predictions: Predictions, params: Params, label_counts: Array) -> Array:
        """Add up how near each label is to its threshold. Rare labels, with most to gain, count more."""
        if predictions.scores is None:
            return np.zeros(len(predictions.values))
        scores, threshold = predictions.scores, params.get("threshold")
        threshold = threshold if isinstance(threshold, float) else 0.0
        if predictions.probabilities:
            distances = np.abs(log_odds_of(scores) - threshold)
        else:
            distances = LOG_ODDS_PER_MARGIN * np.abs(np.maximum(scores, -100) - threshold)
        return (np.exp(-distances) / np.sqrt(label_counts[: scores.shape[1]] + 1)).sum(axis=1)

    def table_rows(self, answer: Any) -> list[list[Any]]:
        return [["|".join(map(str, answer))]]

    def recode(self, predictions: Predictions, codes: Array, labels: Sequence[Any]) -> Predictions:
        scores = _recoded_scores(predictions.scores, predictions.probabilities, codes, len(labels))
        values = _recoded_columns(predictions.values, False, codes, len(labels))
        return Predictions(values, scores, predictions.probabilities)


class Regression(Task):
    name = "regression"
    usual_metrics = ("r2", "mean_absolute_error", "root_mean_squared_error")
    has_labels = False
    answer_key = "value"

    def label_counts(self, targets: Array, label_count: int) -> Array:
        return np.zeros(0, int)

    def wrong_answers(self, targets: Array, label_count: int) -> Array:
        return np.sort(targets)[::-1][np.argsort(np.argsort(targets))]

    def decide(self, scores: Array, threshold: float = 0.0) -> Array:
        return scores[:, 0].astype(np.float64)

    def strata(self, targets: Array) -> Array:
        bands = np.linspace(0, 1, min(TARGET_BANDS, len(targets) // 10 + 1) + 1)[1:-1]
        return np.searchsorted(np.quantile(targets, bands), targets)

    def decode(self, predictions: Predictions, labels: Sequence[Any]) -> list[Any]:
        return predictions.values.tolist()

    def uncertainty(self, predictions: Predictions, params: Params, label_counts: Array) -> Array:
        """A predicted number says nothing of its error, so a batch is chosen for its variety alone."""
        return np.zeros(len(predictions.values))

    def json_answers(self, predictions: Predictions, labels: Sequence[Any]) -> Iterable[str]:
        return (repr(value) if math.isfinite(value) else "null" for value in predictions.values.tolist())


def rarest_label(targets: Array) -> Array:
    """Return the rank in rarity of each row's rarest label, or -1 for a row that has none."""
    present = targets > 0
    rarest_first = np.argsort(present.sum(axis=0), kind="stable")
    return np.where(present.any(axis=1), present[:, rarest_first].argmax(axis=1), -1)


def _recoded_scores(scores: Array | None, probabilities: bool, codes: Array, width: int) -> Array | None:
    if scores is None:
        return None
    return _recoded_columns(scores, 0 if probabilities else scores.min(), codes, width)


def _recoded_columns(columns: Array, absent: Any, codes: Array, width: int) -> Array:
    wide = np.full((len(columns), width), absent, columns.dtype)
    wide[:, codes[: columns.shape[1]]] = columns
    return wide
