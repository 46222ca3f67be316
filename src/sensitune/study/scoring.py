"""Resolves the metric and the other options of the statistics, for a new run or a stored one."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sensitune.core.errors import InputError
from sensitune.core.predictions import Truth
from sensitune.core.task import TaskCoding
from sensitune.stats.inputs import Questions, Scoring
from sensitune.stats.metrics import Metric, bound_metric
from sensitune.stats.metrics.base import likely_positive
from sensitune.stats.metrics.from_sklearn import as_metric, positive_label
from sensitune.storage.snapshot import Snapshot
from sensitune.study.config import Config
from sensitune.tasks.evaluation import StudyScoring


def resolve_scoring(config: Config, truth: Truth, *, infer_positive: bool = True) -> StudyScoring:
    """Raise `InputError` if the metric, the positive label or the target does not suit the labels.

    Without `infer_positive`, the default positive label is scikit-learn's: 1, or else the later of two.
    """
    given, positive, labels = given_metric(config, truth.task), config.positive, truth.labels
    metric = as_metric(given, truth.task)
    if callable(given) or config.model is not None:
        positive = positive_label(given, labels, positive)
    if positive is not None:
        matches = [label for label in labels if str(label) == str(positive)]
        if not matches:
            shown = ", ".join(map(str, labels[:20]))
            raise InputError(f'--positive "{positive}" is not a training label. Choose one of: {shown}.')
        positive = matches[0]
    elif infer_positive and truth.task.single_label and len(labels) == 2:
        positive = likely_positive(truth)
    common = Scoring(metric, config.confidence, seed=config.seed, positive=positive)
    search, curve = (
        replace(common, iterations=section.bootstrap_iterations, batch_ratio=section.bootstrap_ratio)
        for section in (config.hyperparameters, config.dataset)
    )
    asked = config.dataset
    questions = Questions(
        asked.add, asked.target, asked.label_cost, asked.worthwhile, asked.budget, asked.currency
    )
    if questions.affordable == 0:
        raise InputError(
            f"A budget of {asked.budget:g} buys no label at {asked.label_cost or 1:g} each. Give --budget "
            "and --label-cost in the same currency."
        )
    # The verdict is about the labels that the user would buy.
    questions = replace(questions, add=questions.add or questions.affordable)
    bound = bound_metric(truth, common)
    _require_in_range(questions.target, bound)
    _require_gain_in_range(questions.worthwhile, bound)
    subject = None if bound.subject is None else labels[bound.subject]
    if config.precision is not None and not truth.task.has_labels:
        raise InputError("--precision is for labels and fields, and these targets are numbers. Leave it out.")
    return StudyScoring(bound, search, curve, questions, config.examples, subject, config.precision)


def stored_scoring(run: Snapshot, changes: dict[str, Any]) -> StudyScoring:
    """Return a stored run's scoring with `changes`, such as another metric, and ready its fits for it."""
    stored = run.manifest["config"]
    metric = stored.get("metric")
    if has_own_metric(run) and changes.get("metric") is None:
        raise InputError(
            f"{run.folder} was scored by your own function, {metric}, and "
            "opening a run runs no code. Name a metric with --metric."
        )
    is_new_metric = changes.get("metric") not in (None, metric)
    if is_new_metric:
        # A target and a worthwhile gain are on the metric that they were given for.
        stored = {**stored, "dataset": {**stored["dataset"], "target": None, "worthwhile": None}}
    # A run records the positive label of its own metric, unless it is of format 1.
    config, truth = Config.from_layers(stored, changes), run.data.train_gold.truth
    scoring = resolve_scoring(config, truth, infer_positive=is_new_metric)
    if scoring.reads_scores and not run.manifest["keeps_scores"]:
        raise InputError(
            f"{scoring.metric.name} needs class scores, which a run this large stores only on request. "
            f"Repeat the run with --metric {scoring.metric.name}."
        )
    run.fits.with_scores = scoring.reads_scores
    return scoring


def has_own_metric(run: Snapshot) -> bool:
    """Return whether a run was scored by a function of the user's, given as such or as "module:name"."""
    return run.manifest["own_metric"] or ":" in str(run.manifest["config"].get("metric"))


def chosen_metric(config: Config, task: TaskCoding) -> str | Callable[..., float]:
    """Return our name for the config's metric, or the user's function."""
    return as_metric(given_metric(config, task), task)


def given_metric(config: Config, task: TaskCoding) -> Any:
    """Return the metric as the user gave it, imported if it was named as "module:name"."""
    metric = config.metric or task.usual_metrics[0]
    if isinstance(metric, str) and ":" in metric:
        from sensitune.models.estimator.loading import load_function

        return load_function(metric)
    return metric


def _require_in_range(target: float | None, metric: Metric) -> None:
    scale = metric.scale
    if target is not None and scale.clip(target) != target:
        low, high = sorted((scale.best, scale.worst))
        percent = scale.best == 1 and 1 < target <= 100
        remedy = f"For {target:g}%, give {target / 100:g}." if percent else "Choose a score in that range."
        raise InputError(
            f"target (--target) cannot be {target:g}: {metric.name} runs from {low:g} to {high:g}. {remedy}"
        )


def _require_gain_in_range(worthwhile: float | None, metric: Metric) -> None:
    if worthwhile is not None and metric.scale.best == 1 and worthwhile >= 1:
        raise InputError(
            f"worthwhile (--worthwhile) cannot be {worthwhile:g}: it is a gain in {metric.name}, whose best "
            f"is 1. For {worthwhile:g} points, give {worthwhile / 100:g}."
        )
