"""Builds `cv_results_` from the fits, with scikit-learn's columns, ranks and warnings."""

import warnings
from collections import Counter
from typing import Any

import numpy as np
from sklearn.exceptions import FitFailedWarning

from sensitune.core.errors import InputError
from sensitune.core.types import Array, Params
from sensitune.sklearn_search.cross_validation import Attempts
from sensitune.sklearn_search.scorers import SINGLE, as_number


class NoSensitivity(AttributeError, ValueError):
    """Says why there is no `sensitivity_`. It is an AttributeError too, so that `hasattr` answers."""


def report_trouble(attempts: Attempts, error_score: Any) -> None:
    """Give each distinct warning once, and one summary of the fits that failed."""
    flat = [attempt for row in attempts for attempt in row]
    for category, message in dict.fromkeys(each for attempt in flat for each in attempt.warnings):
        warnings.warn(_warning(category, message), stacklevel=3)
    errors = Counter(attempt.error for attempt in flat if attempt.error is not None)
    details = "".join(
        f"\n{count} fits failed with the following error: {text}" for text, count in errors.items()
    )
    advice = "Set error_score='raise' to see where."
    # Users' warning filters and tests match on scikit-learn's phrases, so the messages keep them.
    if errors.total() == len(flat):
        raise InputError(
            f"All the {len(flat)} fits failed, so your model is misconfigured. {advice}{details}"
        )
    if errors:
        warnings.warn(
            f"\n{errors.total()} fits failed out of a total of {len(flat)}. The score on these train-test "
            f"partitions for these parameters will be set to {error_score}. {advice}{details}",
            FitFailedWarning,
            stacklevel=3,
        )


def _warning(category: type[Warning], message: str) -> Warning:
    try:
        return category(message)
    except TypeError:
        return UserWarning(f"{category.__name__}: {message}")


def metric_names(attempts: Attempts) -> list[str] | None:
    """Return the metrics' names, or None for one metric. A callable shows them only when it is called."""
    scored = (attempt.observed for row in attempts for attempt in row)
    return next((list(each.test) for each in scored if each and isinstance(each.test, dict)), None)


def cv_results(
    candidates: list[Params], attempts: Attempts, error_score: Any, train_scores: bool
) -> dict[str, Any]:
    fit_times = [[attempt.fit_seconds for attempt in row] for row in attempts]
    score_times = [[each.observed.seconds if each.observed else 0.0 for each in row] for row in attempts]
    results: dict[str, Any] = {
        **_mean_and_spread("fit_time", np.array(fit_times)),
        **_mean_and_spread("score_time", np.array(score_times)),
        **_param_columns(candidates),
        "params": candidates,
    }
    for metric in metric_names(attempts) or [SINGLE]:
        for part in ("test", "train") if train_scores else ("test",):
            table = [[_score(each.observed, part, metric, error_score) for each in row] for row in attempts]
            results |= _score_columns(part, metric, np.array(table, dtype=np.float64))
    return results


def _score(scored: Any, part: str, metric: str, error_score: Any) -> Any:
    score = error_score if scored is None else getattr(scored, part)
    return as_number(score[metric] if isinstance(score, dict) else score, metric)


def _score_columns(part: str, metric: str, table: Array) -> dict[str, Array]:
    name = f"{part}_{metric}"
    columns = {f"split{split}_{name}": scores for split, scores in enumerate(table.T)}
    columns |= _mean_and_spread(name, table)
    means = columns[f"mean_{name}"]
    if not np.isfinite(means).all():
        warnings.warn(f"One or more of the {part} scores are non-finite: {means}", stacklevel=4)
    if part == "test":
        # Sorting puts NaN last, and equal means share the best of their ranks.
        columns[f"rank_{name}"] = (np.searchsorted(np.sort(-means), -means) + 1).astype(np.int32)
    return columns


def _mean_and_spread(name: str, table: Array) -> dict[str, Array]:
    with np.errstate(invalid="ignore"):
        return {f"mean_{name}": table.mean(axis=1), f"std_{name}": table.std(axis=1)}


def _param_columns(candidates: list[Params]) -> dict[str, Any]:
    columns = {}
    for name in dict.fromkeys(name for params in candidates for name in params):
        values = {place: params[name] for place, params in enumerate(candidates) if name in params}
        numeric = all(
            isinstance(value, int | float | complex | np.number | np.bool_) for value in values.values()
        )
        dtype = np.array(list(values.values())).dtype if numeric else object
        column = np.ma.masked_all(len(candidates), dtype)
        for place, value in values.items():
            column[place] = value
        columns[f"param_{name}"] = column
    return columns
