"""Converts scikit-learn's metric names, functions and scorers to metrics of stored predictions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sensitune.core.task import TaskCoding
from sensitune.stats.metrics import named_metrics
from sensitune.stats.metrics.scorer import Scorer

# In scikit-learn these are about the label 1 unless told otherwise.
_ABOUT_LABEL_ONE = ("f1", "precision", "recall", "jaccard", "average_precision")
# As scikit-learn's scorers of these names do, they read `decision_function` where there is one.
_PREFER_MARGINS = ("roc_auc", "average_precision")


def as_metric(metric: Any, task: TaskCoding) -> Any:
    """Return the built-in name for a scikit-learn metric if there is one, which is far quicker.

    Any other of its scorers becomes a `Scorer`, and anything else stays as it is.
    """
    if isinstance(metric, str):
        return metric if metric in named_metrics(task) else _scorer_named(metric, task) or metric
    if not callable(metric):
        return metric
    scorer = Scorer.of(metric)
    return _built_in_name(scorer, task) or (metric if scorer.sign is None else scorer)


def positive_label(metric: Any, labels: Sequence[Any], chosen: Any) -> Any:
    """Return the label that scikit-learn would take `metric` to be about, or else the `chosen` one.

    A scorer's own `pos_label` comes before `chosen`, and the default of 1 after it.
    """
    if len(labels) != 2:
        return chosen
    scorer = Scorer.of(metric) if callable(metric) else None
    if scorer and scorer.keywords.get("pos_label") is not None:
        return scorer.keywords["pos_label"]
    about_one = scorer.default_pos_label == 1 if scorer else metric in _ABOUT_LABEL_ONE
    if chosen is not None or not about_one:
        return chosen
    return next((label for label in labels if label in (1, "1")), None)


def reads_margins(metric: Any) -> bool:
    """Return whether scikit-learn would give the metric `decision_function` before `predict_proba`."""
    return (
        Scorer.of(metric).methods[0] == "decision_function" if callable(metric) else metric in _PREFER_MARGINS
    )


def _built_in_name(scorer: Scorer, task: TaskCoding) -> str | None:
    options = {name: value for name, value in scorer.keywords.items() if name != "pos_label"}
    if options.get("zero_division") == 0:
        del options["zero_division"]
    name = scorer.name.removesuffix("_score")
    if name == "roc_auc" and options.get("multi_class") == "ovr":
        name += f"_{options.pop('multi_class')}"
    average = options.pop("average", "binary")
    name += "" if average == "binary" else f"_{average}"
    ours = named_metrics(task).get(f"neg_{name}" if scorer.sign == -1 else name)
    if ours is None or options or not scorer.is_sklearns or (scorer.sign and not ours.greater_is_better):
        return None
    reads = "values" if not task.has_labels else scorer.needs
    return ours.name if reads == ours.needs or (reads, ours.needs) == ("probabilities", "scores") else None


def _scorer_named(name: str, task: TaskCoding) -> Scorer | None:
    """Return scikit-learn's scorer of a name that we lack, if it suits the task."""
    if task.label_sets or task.has_spans or name.startswith(_ABOUT_LABEL_ONE):
        return None
    from sklearn.metrics import get_scorer, get_scorer_names

    if name not in get_scorer_names():
        return None
    scorer = replace(Scorer.of(get_scorer(name)), name=name)
    return scorer if scorer.function.__module__.endswith("regression") != task.has_labels else None
