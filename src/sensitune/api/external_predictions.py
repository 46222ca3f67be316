"""Draws the learning curve of a model that was trained elsewhere, from its predictions."""

import hashlib
from dataclasses import replace
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from sensitune.api.result import Result
from sensitune.api.stored_runs import OF_STATISTICS
from sensitune.core.errors import InputError
from sensitune.core.predictions import Predictions, Truth
from sensitune.core.summary import DataSummary, Finding
from sensitune.core.version import __version__
from sensitune.data import limits
from sensitune.data.arrays import frame_table
from sensitune.data.columns.targets import target_array
from sensitune.data.corpus import Corpus, ReadOptions
from sensitune.data.formats import read_tables
from sensitune.data.labels import each_label, encode, label_list, label_order, match_labels
from sensitune.data.source import name_of
from sensitune.data.storing import fingerprint
from sensitune.data.table import Request, Table, join_tables
from sensitune.data.wording import listed, warning
from sensitune.stats.curve import summarise_curve
from sensitune.stats.growth.points import NEARLY_FULL
from sensitune.stats.inputs import Curve, Measurement
from sensitune.stats.metrics import Metric, resolve_metric
from sensitune.stats.metrics.base import positive_code
from sensitune.stats.scores import score_table
from sensitune.study.class_summary import add_classes
from sensitune.study.config import Config
from sensitune.study.external_predictions import ExternalPredictions, align_predictions
from sensitune.study.scoring import chosen_metric, resolve_scoring
from sensitune.study.summary import empty_summary
from sensitune.tasks import TASKS
from sensitune.tasks.evaluation import Gold

OF_READING = ("label", "text", "task", "group", "sheet", "encoding", "seed")


def curve_from_predictions(predictions: Any, **settings: Any) -> Result:
    """Would more labelled data help? From predictions on one test set, at three or more training sizes.

    Args:
        predictions: A data frame or a file. Either the columns `size`, `label` and `prediction`, or `label`
            and a column for each size, named like `500` or `pred_500`. `id` matches documents across sizes,
            and `experiment` tells repeats at one size apart. For `roc_auc`, `average_precision` and
            `log_loss` there must be two classes, and a prediction is the positive label's score.
        **settings: `label`, `text` and `group`, which name columns; `task`, `sheet`, `encoding` and `seed`;
            and those of the statistics, such as `metric`, `confidence`, `add`, `target` and `worthwhile`.
    """
    config = Config.from_layers(settings)
    for name in settings.keys() - {*OF_READING, *OF_STATISTICS}:
        raise InputError(f"{name} is about training, and these models are trained already. Leave it out.")
    external = align_predictions(_table(predictions, config), config)
    test = external.test
    metric = resolve_metric(chosen_metric(config, TASKS[test.task]), TASKS[test.task])
    as_given = metric.needs == "values"
    answers, models, findings = _answers(external) if as_given else _scores(external, metric, config.positive)
    truth = answers.truth
    # Scores are those of the later label, unless the user names another.
    scoring = resolve_scoring(config, truth, infer_positive=as_given)
    measured = [
        Measurement(experiment, size, model)
        for (size, experiment), model in zip(external.answers, models, strict=True)
    ]
    sizes = [list(same) for _, same in groupby(measured, lambda each: each.size)]
    steps = [same for same in sizes if same[0].size > NEARLY_FULL * measured[0].size]
    summary = empty_summary(scoring, test.task, "trained elsewhere", _describe(test, truth, measured))
    summary["test"] = score_table(truth, models[0], scoring.curve)
    examples = config.examples and test.layout.text is not None
    add_classes(summary, answers, models[0], scoring.curve, examples=examples)
    curve = Curve(steps, sizes[len(steps) :])
    summary["dataset"] = summarise_curve(truth, curve, scoring.curve, scoring.questions)
    summary["findings"], summary["versions"] = [*test.findings, *findings], {"sensitune": __version__}
    given = {name: value for name, value in settings.items() if isinstance(value, str | int | float)}
    summary["settings"] = {
        **given,
        "metric": summary["metric"],
        "bootstrap_ratio": scoring.curve.batch_ratio,
    }
    return Result(summary)


def _table(predictions: Any, config: Config) -> Table:
    if isinstance(predictions, str | PathLike):
        path, options = (
            Path(predictions),
            ReadOptions(label=config.label, sheet=config.sheet, encoding=config.encoding),
        )
        return join_tables(read_tables(path, Request(options)), name_of(path))
    frame = predictions.to_pandas() if hasattr(predictions, "to_pandas") else predictions
    if not hasattr(frame, "columns") or not len(frame):
        raise InputError("The predictions must be a data frame with rows, or the path of a file.")
    frame = frame.reset_index() if any(frame.index.names) else frame
    # As objects, whole numbers stay whole and large ids stay exact.
    return replace(frame_table(frame.astype(object)), source="The data frame")


def _answers(external: ExternalPredictions) -> tuple[Gold, list[Predictions], list[Finding]]:
    test = external.test
    given = [answer for answers in external.answers.values() for answer in answers]
    predicted = match_labels(replace(test, targets=target_array(given, test.task), findings=()), test)
    known, labels = label_list(test, predicted)
    findings = []
    if strange := labels[len(known) :]:
        _require_labels(predicted, known, strange)
        message = f"Predicted labels that no test document has count as wrong: {listed(strange)}."
        findings.append(
            warning("unknown_predictions", message, "Spell predictions as the labels are spelled.")
        )
    coded = np.split(encode(predicted, labels), len(external.answers))
    return Gold(TASKS[test.task], test, labels), [Predictions(values) for values in coded], findings


def _require_labels(predicted: Corpus, known: tuple[Any, ...], strange: tuple[Any, ...]) -> None:
    if any(0 < label_order(label)[0] % 1 < 1 for label in strange):
        raise InputError(
            f"{predicted.source} predicts fractions, like {listed(strange[:1])}, for the labels "
            f"{listed(known)}. Give predicted labels, or use --task regression, or for scores of two classes "
            "--metric roc_auc."
        )
    if set(each_label(predicted)).isdisjoint(known) or len(known + strange) > limits.CLASSES:
        raise InputError(
            f"{predicted.source} predicts {listed(strange)}, and its labels are {listed(known)}. "
            "Spell predictions as the labels are spelled."
        )


def _scores(
    external: ExternalPredictions, metric: Metric, positive: Any
) -> tuple[Gold, list[Predictions], list[Finding]]:
    test = external.test
    answers = Gold(TASKS[test.task], test, label_list(test, None)[0])
    scores = np.array([[label_order(score)[0] for score in each] for each in external.answers.values()])
    probabilities = bool(scores.min() >= 0 and scores.max() <= 1)
    needs_probabilities = metric.needs == "probabilities"
    suitable = probabilities if needs_probabilities else np.isfinite(scores).all()
    if not answers.truth.task.single_label or len(answers.truth.labels) != 2 or not suitable:
        raise InputError(
            f"{metric.name} needs two classes, and as each prediction the positive label's "
            f"{'probability' if needs_probabilities else 'score'}. Give those, or choose another metric."
        )
    if positive_code(answers.truth, positive) == 0:
        scores = probabilities - scores
    models = [
        Predictions((row > probabilities / 2).astype(int), row[:, None], probabilities) for row in scores
    ]
    return answers, models, []


def _describe(test: Corpus, truth: Truth, measured: list[Measurement]) -> DataSummary:
    digest = hashlib.sha256()
    for each in measured:
        predicted = each.predictions
        digest.update(f"{each.size} {each.experiment}".encode())
        digest.update((predicted.values if predicted.scores is None else predicted.scores).tobytes())
    return {
        "form": "table",
        "train": measured[0].size,
        "test": len(test),
        "labels": list(truth.labels),
        "label_counts": [],
        "held_out": False,
        "train_source": None,
        "test_source": test.source,
        "fingerprints": {"test": fingerprint(test), "predictions": digest.hexdigest()[:24]},
    }
