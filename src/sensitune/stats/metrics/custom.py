"""Wraps a user's own function as a metric."""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.predictions import Predictions, Truth
from sensitune.core.task import WHOLE_NUMBER, TaskCoding
from sensitune.core.types import Array
from sensitune.stats.metrics.base import Metric, MetricScale, positive_code, score_columns
from sensitune.stats.metrics.scorer import Scorer
from sensitune.stats.resamples import ResampleCounts, SparseTerms

# The arguments of one call: gold, predicted, weights.
Call = tuple[Array, Array, Array | None]


@dataclass(frozen=True, kw_only=True)
class CustomMetric(Metric):
    """Calls a user's function on the rows of each resample, so it need not know about weights."""

    scorer: Scorer
    takes_weights: bool
    needs_weights: bool
    # The labels as the function is given them.
    labels: tuple[Any, ...] = ()
    # The label whose scores alone it is given, if there are two.
    positive: int | None = None

    @classmethod
    def of(cls, function: Callable[..., float], task: TaskCoding) -> Self:
        scorer = Scorer.of(function)
        parameters = scorer.parameters
        weight = parameters.get("sample_weight")
        return cls(
            name=scorer.name,
            needs=scorer.needs if task.has_labels else "values",
            scorer=scorer,
            takes_weights=bool(weight) or any(each.kind is each.VAR_KEYWORD for each in parameters.values()),
            needs_weights=weight is not None and weight.default is weight.empty,
        )

    def bind(self, truth: Truth, positive: Any) -> Self:
        if truth.weights is not None and not self.takes_weights:
            raise InputError(
                f"The rows have weights, and the metric {self.name} takes none. "
                "Give it a sample_weight parameter, or leave the weights out."
            )
        bound = self._with_labels(truth, positive)
        return replace(bound, scale=bound._scale(truth)) if len(truth) else bound

    def can_score(self, predictions: Predictions) -> bool:
        if self.scorer.methods == ("decision_function",) and predictions.by_margins().probabilities:
            return False
        return super().can_score(predictions)

    def _with_labels(self, truth: Truth, positive: Any) -> Self:
        """Settle the labels and the positive one. scikit-learn's functions are told those that they need."""
        scorer, labels, code = self.scorer, truth.labels, None
        if _names_numbers(scorer, labels):
            labels = tuple(map(int, labels))
        told: dict[str, Any] = {}
        if truth.task.single_label and len(labels) == 2:
            # As in scikit-learn, a function without `pos_label` is given the greater label's scores.
            code = 1 if labels is truth.labels else int(labels[0] < labels[1])
            if "pos_label" in scorer.parameters:
                code = positive_code(truth, scorer.keywords.get("pos_label", positive))
                told["pos_label"] = labels[code]
        elif truth.task.single_label and self.needs != "values" and "labels" in scorer.parameters:
            # A resample may lack a class.
            told["labels"] = sorted(labels)
        if scorer.is_sklearns:
            scorer = replace(scorer, keywords=told | scorer.keywords)
        return replace(self, scorer=scorer, labels=labels, positive=code)

    def _response(self, truth: Truth, predictions: Predictions) -> Array:
        """Return the predictions as the method that the function reads would have given them."""
        method = self.scorer.methods[0]
        if self.needs == "values":
            return self._typed(truth, predictions.values)
        columns = score_columns(
            truth, predictions.by_margins() if method == "decision_function" else predictions
        )
        if self.positive is not None:
            columns = columns[:, self.positive]
        elif truth.task.single_label:
            columns = columns[:, np.argsort(self.labels, kind="stable")]
        return np.log(columns) if method == "predict_log_proba" else columns

    def _typed(self, truth: Truth, values: Array) -> Array:
        return truth.task.as_typed(values, self.labels or truth.labels)

    def _scale(self, truth: Truth) -> MetricScale:
        """Infer the direction and the range from the scores for all answers right and all wrong."""

        def call(values: Array) -> Call:
            certain = Predictions(values)
            if self.needs != "values":
                scores = np.column_stack([truth.task.has_label(values, n) for n in range(len(truth.labels))])
                certain = Predictions(values, scores.astype(np.float64), probabilities=True)
            with np.errstate(divide="ignore"):
                return self._typed(truth, truth.values), self._response(truth, certain), self._weights(truth)

        wrong = truth.task.wrong_answers(truth.values, len(truth.labels))
        # scikit-learn's functions take any right answers, so a failure shows that one does not suit the data.
        (best,) = self._call_each([call(truth.values)], strict=self.scorer.is_sklearns and len(truth) > 1)
        (worst,) = self._call_each([call(wrong)])
        stated = True if self.scorer.sign else getattr(self.scorer.function, "greater_is_better", None)
        sign = 1 if (not best < worst if stated is None else stated) else -1
        best, worst = round(best, 9), round(worst, 9)
        if truth.task.has_labels and sign > 0 and best == 1 and -1 <= worst <= 0:
            return MetricScale(1.0, math.floor(worst))
        if truth.task.has_labels and sign < 0 and (best, worst) == (0, 1):
            return MetricScale(0.0, 1.0)
        return MetricScale(sign * math.inf, -sign * math.inf)

    def max_size(self, truth: Truth, predictions: Predictions, counts: ResampleCounts) -> float:
        return 4 * super().max_size(truth, predictions, counts)

    def values(self, truth: Truth, predictions: Predictions, counts: ResampleCounts) -> Array:
        calls = self._repeated_rows(truth, predictions, counts)
        if counts.times.shape[1] == 1 and counts.times.all():
            return self._call_each(calls, strict=True)
        if self.takes_weights and truth.task.single_label and self.needs == "values":
            # Far fewer rows, but only right if the function honours its weights.
            trial = replace(counts, times=np.ascontiguousarray(counts.times[:, :3]))
            ways = (self._repeated_rows, self._weighted_pairs)
            slow, quick = (self._call_each(way(truth, predictions, trial)) for way in ways)
            if np.allclose(slow, quick, rtol=1e-12, atol=0) and np.ptp(slow) > 0:
                calls = self._weighted_pairs(truth, predictions, counts)
        return self._call_each(calls)

    def _weights(self, truth: Truth) -> Array | None:
        return np.ones(len(truth)) if truth.weights is None and self.needs_weights else truth.weights

    def _repeated_rows(
        self, truth: Truth, predictions: Predictions, counts: ResampleCounts
    ) -> Iterator[Call]:
        gold, predicted = self._typed(truth, truth.values), self._response(truth, predictions)
        documents, weights = np.arange(len(truth)), self._weights(truth)
        for times in counts.times.T:
            rows = np.repeat(documents, times[counts.units])
            yield gold[rows], predicted[rows], None if weights is None else weights[rows]

    def _call_each(self, calls: Iterable[Call], *, strict: bool = False) -> Array:
        """Call the function on each resample, with NaN where it fails. If `strict`, a failure raises."""
        values = []
        with warnings.catch_warnings(action="ignore"):
            for gold, predicted, weights in calls:
                try:
                    values.append(float(self.scorer(gold, predicted, weights)))
                except Exception as error:
                    if strict:
                        raise InputError(
                            f"The metric {self.name} failed: {type(error).__name__}: {error}. "
                            "It must take (y_true, y_pred) and return one number."
                        ) from error
                    values.append(math.nan)
        return np.array(values)

    def _weighted_pairs(
        self, truth: Truth, predictions: Predictions, counts: ResampleCounts
    ) -> Iterator[Call]:
        """Yield each resample as its distinct (gold, predicted) pairs, weighted by their rows."""
        labels = len(truth.labels)
        pairs, columns = np.unique(
            truth.values.astype(np.intp) * labels + predictions.values, return_inverse=True
        )
        gold, predicted = (self._typed(truth, codes) for codes in np.divmod(pairs, labels))
        for weights in counts.total(SparseTerms.counting(np.arange(len(truth)), columns, len(pairs))).T:
            drawn = weights > 0
            yield gold[drawn], predicted[drawn], weights[drawn]


def _names_numbers(scorer: Scorer, labels: tuple[Any, ...]) -> bool:
    """Return whether one of scikit-learn's functions should get a file's labels as numbers, as models do."""
    named = [*np.ravel(scorer.keywords.get("labels", [])).tolist(), scorer.keywords.get("pos_label")]
    whole = all(isinstance(label, str) and WHOLE_NUMBER.fullmatch(label) for label in labels)
    return scorer.is_sklearns and whole and not any(isinstance(label, str) for label in named)
