"""A score with its confidence interval, from labels as they were typed."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.predictions import Predictions, Truth
from sensitune.core.types import Array
from sensitune.stats.inputs import Scoring
from sensitune.stats.metrics import named_metrics, resolve_metric
from sensitune.stats.metrics.from_sklearn import as_metric, positive_label
from sensitune.stats.scores import estimate
from sensitune.tasks import CLASSIFICATION, MULTILABEL, REGRESSION
from sensitune.tasks.base import Task

_COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)


class ScoreInterval(NamedTuple):
    """The plain metric, and where the score on endless test data lies. An end that cannot be told is None."""

    value: float
    low: float | None
    high: float | None


def score_interval(
    y_true: Any,
    y_pred: Any,
    metric: str | Callable[..., float] = "f1_macro",
    confidence: float = 0.95,
    seed: int = 0,
    groups: Any = None,
    *,
    sample_weight: Any = None,
    positive: Any = None,
    labels: Sequence[Any] | None = None,
    bootstrap_iterations: int = 1000,
) -> ScoreInterval:
    """Score predictions by one of scikit-learn's metric names or by `function(y_true, y_pred)`.

    `y_true` holds labels, numbers, lists of labels, or a 0/1 matrix. `y_pred` holds the same, except for
    `roc_auc`, `average_precision` and `log_loss`: there it has a column of scores for each of `labels`
    (by default the sorted labels of `y_true`), or for two classes the positive label's scores alone.
    `positive` is by default the later of two labels. Rows with equal `groups` are resampled together.
    """
    _check_settings(confidence, seed, bootstrap_iterations)
    gold = _rows("y_true", y_true)
    said = _rows("y_pred", y_pred, len(gold))
    if callable(metric) and not isinstance(gold[0], _COLLECTIONS):
        positive = positive_label(metric, list(set(gold if labels is None else labels)), positive)
    of_labels = as_metric(metric, MULTILABEL if isinstance(gold[0], _COLLECTIONS) else CLASSIFICATION)
    metric = of_labels if isinstance(of_labels, str) else as_metric(metric, REGRESSION)
    task = _task(gold, said, metric)
    needs = resolve_metric(metric, task).needs
    if not task.has_labels:
        truth, predictions = Truth(task, (), _numbers("y_true", gold)), Predictions(_numbers("y_pred", said))
    elif needs == "values":
        names, (gold_codes, said_codes) = _coded(task, labels, gold, said)
        truth, predictions = Truth(task, names, gold_codes), Predictions(said_codes)
    else:
        names, (gold_codes,) = _coded(task, labels, gold)
        truth = Truth(task, names, gold_codes)
        predictions = _scored(truth, said, needs == "probabilities", positive)
    truth = Truth(
        task, truth.labels, truth.values, _units(groups, len(gold)), _weights(sample_weight, len(gold))
    )
    result = estimate(
        truth, predictions, Scoring(metric, confidence, bootstrap_iterations, seed=seed, positive=positive)
    )
    if result["value"] is None:
        name = resolve_metric(metric, task).name
        raise InputError(
            f"{name} is undefined for these rows. Check that y_true has more than one distinct value."
        )
    return ScoreInterval(result["value"], result["low"], result["high"])


def _check_settings(confidence: float, seed: int, iterations: int) -> None:
    if not 0 < confidence < 1:
        raise InputError(f"confidence is {confidence}. It must lie above 0 and below 1, such as 0.95.")
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"seed is {seed!r}. It must be a whole number, 0 or more.")
    if iterations < 1000:
        raise InputError(f"bootstrap_iterations is {iterations}. An interval's ends need at least 1000.")


def _rows(name: str, given: Any, expected: int | None = None) -> list[Any]:
    if isinstance(given, str) or not hasattr(given, "__iter__"):
        raise InputError(f"{name} is a single {type(given).__name__}. Give one entry for each row.")
    given = given.toarray() if hasattr(given, "toarray") else given
    if hasattr(given, "__array__"):
        given = np.asarray(given)
        given = (given[:, 0] if given.shape[1:] == (1,) else given).tolist()
    rows = list(given)
    if not rows or len(rows) != (expected or len(rows)):
        wanted = f"y_true has {expected}" if expected else "a score needs at least one"
        raise InputError(f"{name} has {len(rows)} rows, and {wanted}. Give one entry for each row.")
    return rows


def _task(gold: list[Any], said: list[Any], metric: str | Callable[..., float]) -> Task:
    if isinstance(metric, str) and metric in named_metrics(REGRESSION):
        return REGRESSION
    if isinstance(gold[0], _COLLECTIONS):
        return MULTILABEL
    return REGRESSION if any(map(_is_fraction, gold + said if callable(metric) else gold)) else CLASSIFICATION


def _numbers(name: str, rows: list[Any], dimensions: int = 1) -> Array:
    try:
        numbers = np.array(rows, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} must hold numbers here ({error}). Check it, or choose another metric."
        ) from None
    if numbers.ndim > dimensions:
        raise InputError(f"{name} has shape {numbers.shape}. Give one number for each row.")
    if len(bad := np.argwhere(~np.isfinite(numbers))):
        raise InputError(f"{name} is missing or infinite in row {bad[0][0]}. Leave such rows out.")
    return numbers


def _coded(task: Task, given: Sequence[Any] | None, *sides: list[Any]) -> tuple[tuple[Any, ...], list[Array]]:
    """The label list, and each side in its positions."""
    several = task.label_sets
    if any(isinstance(row, _COLLECTIONS) != several for side in sides for row in side):
        raise InputError("y_true and y_pred mix single labels with lists. Give every row in the same form.")
    if several and all(_is_indicator(side, len(sides[0][0])) for side in sides):
        return tuple(range(len(sides[0][0]))), [np.array(side, dtype=bool) for side in sides]
    if several and any(len(row) > 2 and set(row) <= {0, 1} for side in sides for row in side):
        raise InputError("y_true and y_pred must be 0/1 matrices of one shape, or both hold lists of labels.")
    found = [{label for row in side for label in row} if several else set(side) for side in sides]
    _check_labels(found)
    names = dict.fromkeys([] if given is None else given)
    names |= dict.fromkeys(sorted(set().union(*found), key=lambda label: (isinstance(label, str), label)))
    if set(names) <= {0, 1} and given is None and not several:
        # As in scikit-learn, 1 is the positive label even where no row has it.
        names = dict.fromkeys(sorted({*names, 0, 1}))
    codes = {label: code for code, label in enumerate(names)}
    if not several:
        return tuple(names), [np.array([codes[label] for label in side]) for side in sides]
    tables = [np.zeros((len(side), len(codes)), bool) for side in sides]
    for table, side in zip(tables, sides, strict=True):
        for position, row in enumerate(side):
            table[position, [codes[label] for label in row]] = True
    return tuple(names), tables


def _is_indicator(side: list[Any], width: int) -> bool:
    return all(
        len(row) == width and not isinstance(row, set | frozenset) and set(row) <= {0, 1} for row in side
    )


def _check_labels(found: list[set[Any]]) -> None:
    for name, labels in zip(("y_true", "y_pred"), found, strict=False):
        # None, NaN and pandas' NA and NaT all mark a gap.
        if any(
            not isinstance(label, str) and str(label) in ("None", "nan", "<NA>", "NaT") for label in labels
        ):
            raise InputError(f"{name} has missing labels. Leave those rows out.")
        if any(map(_is_fraction, labels)):
            raise InputError(
                f"{name} holds fractions, and this metric compares labels. "
                "Give labels, or choose a metric for scores or numbers, such as roc_auc or r2."
            )
    kinds = [{isinstance(label, str) for label in labels} for labels in found]
    if kinds in ([{True}, {False}], [{False}, {True}]):
        raise InputError(
            "One of y_true and y_pred holds text and the other numbers. Give both the same labels."
        )


def _is_fraction(value: Any) -> bool:
    return isinstance(value, float | np.floating) and float(value) % 1 > 0


def _scored(truth: Truth, said: list[Any], probabilities: bool, positive: Any) -> Predictions:
    scores = _numbers("y_pred", said, 2).reshape(len(said), -1)
    if probabilities and (scores.min() < 0 or scores.max() > 1):
        raise InputError("y_pred has values outside 0 to 1. Give probabilities, as from predict_proba.")
    if scores.shape[1] == 1 and len(truth.labels) == 2 and truth.task.single_label:
        if positive == truth.labels[0]:
            scores = 1 - scores if probabilities else -scores
    elif scores.shape[1] != len(truth.labels):
        raise InputError(
            f"y_pred has {scores.shape[1]} columns of scores, and there are {len(truth.labels)} labels. "
            "Give a column for each label, and name the columns with labels= if y_true lacks some."
        )
    return Predictions(truth.values, scores, probabilities)


def _units(groups: Any, rows: int) -> Array | None:
    if groups is None:
        return None
    codes: dict[Any, int] = {}
    return np.array([codes.setdefault(group, len(codes)) for group in _rows("groups", groups, rows)])


def _weights(given: Any, rows: int) -> Array | None:
    if given is None:
        return None
    weights = _numbers("sample_weight", _rows("sample_weight", given, rows))
    if weights.min() < 0 or not weights.any():
        raise InputError("sample_weight must have no negative value, and at least one above 0.")
    return weights
