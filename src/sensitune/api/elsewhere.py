"""The data set analysis of a model that was trained elsewhere."""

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
from sensitune.stats.families.base import positive_code
from sensitune.stats.growth.points import NEARLY_ALL
from sensitune.stats.inputs import Curve, Measurement
from sensitune.stats.metrics import Metric, resolve_metric
from sensitune.stats.scores import score_table
from sensitune.study.brought import Brought, line_up
from sensitune.study.scoring import Scorings, chosen_metric
from sensitune.study.sets import Answers
from sensitune.study.settings import Settings
from sensitune.study.summarising import describe_confusions, outline

OF_READING = ("label", "text", "task", "group", "sheet", "seed")


def curve_from_predictions(predictions: Any, **settings: Any) -> Result:
    """Would more labelled data help? From predictions on one test set, at three or more training sizes.

    Args:
        predictions: A data frame or a file. Either the columns `size`, `label` and `prediction`, or `label`
            and a column for each size, named like `500` or `pred_500`. `id` matches documents across sizes,
            and `experiment` tells repeats at one size apart. For `roc_auc`, `average_precision` and
            `log_loss` there must be two classes, and a prediction is the positive label's score.
        **settings: `label`, `text` and `group`, which name columns; `task`, `sheet` and `seed`; and those of
            the statistics, such as `metric`, `confidence`, `add`, `target` and `label_cost`.
    """
    chosen = Settings.from_layers(settings)
    for name in settings.keys() - {*OF_READING, *OF_STATISTICS}:
        raise InputError(f"{name} is about training, and these models are trained already. Leave it out.")
    brought = line_up(_table(predictions, chosen), chosen)
    test = brought.test
    metric = resolve_metric(chosen_metric(chosen, test.task), test.task)
    as_given = metric.needs == "values"
    answers, models, findings = _answers(brought) if as_given else _scores(brought, metric, chosen.positive)
    truth = answers.truth
    scorings = Scorings.on(truth, chosen)
    measured = [
        Measurement(experiment, size, model)
        for (size, experiment), model in zip(brought.answers, models, strict=True)
    ]
    sizes = [list(same) for _, same in groupby(measured, lambda each: each.size)]
    steps = [same for same in sizes if same[0].size > NEARLY_ALL * measured[0].size]
    summary = outline(scorings, test.task, "trained elsewhere", _describe(test, truth, measured))
    summary["test"] = score_table(truth, models[0], scorings.curve)
    examples = chosen.examples and test.layout.text is not None
    summary["confusions"] = describe_confusions(answers, models[0], examples=examples)
    curve = Curve(steps, sizes[len(steps) :])
    summary["dataset"] = summarise_curve(truth, curve, scorings.curve, scorings.questions)
    summary["findings"], summary["versions"] = [*test.findings, *findings], {"sensitune": __version__}
    given = {name: value for name, value in settings.items() if isinstance(value, str | int | float)}
    summary["settings"] = {
        **given,
        "metric": summary["metric"],
        "bootstrap_ratio": scorings.curve.batch_ratio,
    }
    return Result(summary)


def _table(predictions: Any, settings: Settings) -> Table:
    if isinstance(predictions, str | PathLike):
        path, options = Path(predictions), ReadOptions(label=settings.label, sheet=settings.sheet)
        return join_tables(read_tables(path, Request(options)), name_of(path))
    frame = predictions.to_pandas() if hasattr(predictions, "to_pandas") else predictions
    if not hasattr(frame, "columns") or not len(frame):
        raise InputError("The predictions must be a data frame with rows, or the path of a file.")
    frame = frame.reset_index() if any(frame.index.names) else frame
    # As objects, whole numbers stay whole and large ids stay exact.
    return replace(frame_table(frame.astype(object)), source="The data frame")


def _answers(brought: Brought) -> tuple[Answers, list[Predictions], list[Finding]]:
    test = brought.test
    given = [answer for answers in brought.answers.values() for answer in answers]
    said = match_labels(replace(test, targets=target_array(given, test.task), findings=()), test)
    known, labels = label_list(test, said)
    findings = []
    if strange := labels[len(known) :]:
        _require_labels(said, known, strange)
        message = f"Predicted labels that no test document has count as wrong: {listed(strange)}."
        findings.append(
            warning("unknown_predictions", message, "Spell predictions as the labels are spelled.")
        )
    coded = np.split(encode(said, labels), len(brought.answers))
    return Answers(test, labels), [Predictions(values) for values in coded], findings


def _require_labels(said: Corpus, known: tuple[Any, ...], strange: tuple[Any, ...]) -> None:
    if any(0 < label_order(label)[0] % 1 < 1 for label in strange):
        raise InputError(
            f"{said.source} predicts fractions, like {listed(strange[:1])}, for the labels {listed(known)}. "
            "Give predicted labels, or use --task regression, or for scores of two classes --metric roc_auc."
        )
    if set(each_label(said)).isdisjoint(known) or len(known + strange) > limits.CLASSES:
        raise InputError(
            f"{said.source} predicts {listed(strange)}, and its labels are {listed(known)}. "
            "Spell predictions as the labels are spelled."
        )


def _scores(
    brought: Brought, metric: Metric, positive: Any
) -> tuple[Answers, list[Predictions], list[Finding]]:
    test = brought.test
    answers = Answers(test, label_list(test, None)[0])
    scores = np.array([[label_order(score)[0] for score in each] for each in brought.answers.values()])
    probabilities = bool(scores.min() >= 0 and scores.max() <= 1)
    needs_probabilities = metric.needs == "probabilities"
    suitable = probabilities if needs_probabilities else np.isfinite(scores).all()
    if test.task != "classification" or len(answers.truth.labels) != 2 or not suitable:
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
        said = each.predictions
        digest.update(f"{each.size} {each.experiment}".encode())
        digest.update((said.values if said.scores is None else said.scores).tobytes())
    return {
        "train": measured[0].size,
        "test": len(test),
        "labels": list(truth.labels),
        "label_counts": [],
        "held_out": False,
        "train_source": None,
        "test_source": test.source,
        "fingerprints": {"test": fingerprint(test), "predictions": digest.hexdigest()[:24]},
    }
