"""Reads a table of predictions from models trained elsewhere, and aligns them on one test set."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.types import TaskType
from sensitune.data.columns.cells import clean_texts, objects, stripped, with_lists_parsed
from sensitune.data.columns.numbers import read_numbers
from sensitune.data.columns.targets import infer_task, labelled_rows, read_targets, target_array
from sensitune.data.corpus import Corpus, Layout
from sensitune.data.inputs import read_groups
from sensitune.data.table import Table, folded
from sensitune.data.wording import counted, listed, note, quoted
from sensitune.study.config import Config
from sensitune.tasks import TASKS

FEWEST_SIZES = 3
# Each column by its usual names.
LABEL = ("label", "labels", "y_true", "gold", "target")
PREDICTION = ("prediction", "predictions", "predicted", "pred", "y_pred")
SIZE = ("size", "train_size", "training_size", "n_train")
EXPERIMENT = ("experiment", "seed", "run", "repeat")
_SIZE_NAME = re.compile(rf"(?:(?:{'|'.join(PREDICTION + SIZE)}|n)_?)?([1-9][0-9]{{0,11}})(k?)")


class ModelId(NamedTuple):
    size: int
    experiment: int


@dataclass(frozen=True)
class ExternalPredictions:
    test: Corpus
    # Each model's answers in the order of `test`, the largest training size first.
    answers: dict[ModelId, list[Any]]


def align_predictions(table: Table, config: Config) -> ExternalPredictions:
    label = table.require(config.label or _named(table, LABEL) or LABEL[0], "--label")
    table.columns[label] = with_lists_parsed(table.columns[label])
    task = config.task or infer_task(table, label)
    if TASKS[task].has_spans:
        raise InputError(
            f"{table.source} holds spans, and predictions made elsewhere must be labels or numbers. "
            "Give an extractor to sensitune dataset with --model."
        )
    gold = read_targets(table, label, task, [])
    models = _models(table, label, labelled_rows(table, gold, label))
    ids = stripped(table.columns[name]) if (name := table.find("id")) else None
    first, (_, order) = next(iter(models.items()))
    predicted = {
        column: _predictions(table, column, task) for column in {column for column, _ in models.values()}
    }
    answers = {}
    for model, (column, rows) in models.items():
        rows = _matched(table, ids, {first: order, model: rows}, model)
        for row, other in zip(rows, order, strict=True):
            _require_comparable(table, gold, predicted[column], row, other)
        answers[model] = [predicted[column][row] for row in rows]
    targets = [gold[row] for row in order]
    if ids is None:
        _require_no_repeats(table, targets)
    return ExternalPredictions(_test_set(table.take(order), targets, task, config), answers)


def _named(table: Table, names: tuple[str, ...]) -> str | None:
    return next(filter(None, map(table.find, names)), None)


def _models(table: Table, label: str, rows: list[int]) -> dict[ModelId, tuple[str, list[int]]]:
    """Return the column and the rows that hold each model's predictions."""
    sizes = _sizes(table, label)
    repeats = stripped(table.columns[name]) if (name := _named(table, EXPERIMENT)) else [""] * len(table)
    numbers = {repeat: number for number, repeat in enumerate(dict.fromkeys(repeats), 1)}
    models: dict[ModelId, tuple[str, list[int]]] = {}
    for column, of_rows in sizes.items():
        found = defaultdict(list)
        for row in rows:
            found[ModelId(of_rows[row], numbers[repeats[row]])].append(row)
        models |= {model: (column, own) for model, own in found.items()}
    distinct = sorted({model.size for model in models})
    if len(distinct) < FEWEST_SIZES:
        raise InputError(
            f"{table.source} has predictions at {counted(len(distinct), 'training size')}, and a curve needs "
            f"{FEWEST_SIZES}. Train on all, a half and a quarter of the data, for example."
        )
    return dict(sorted(models.items(), key=lambda item: (-item[0].size, item[0].experiment)))


def _sizes(table: Table, label: str) -> dict[str, list[int]]:
    """Return, for each column of predictions, the training size in each row."""
    size, prediction = _named(table, SIZE), _named(table, PREDICTION)
    if size and prediction:
        values = read_numbers(table, size).values
        for row in np.flatnonzero(~((values >= 1) & (values < 1e12) & (values == values.round()))).tolist():
            raise InputError(
                f"{table.where(row)}: the size is {quoted(table.columns[size][row])}. "
                "Give the number of training documents, as a whole number."
            )
        return {prediction: values.astype(np.int64).tolist()}
    matches = {name: _SIZE_NAME.fullmatch(folded(name)) for name in table.columns if name != label}
    named = {name: int(match[1]) * (1000 if match[2] else 1) for name, match in matches.items() if match}
    if not named or len(set(named.values())) < len(named):
        raise InputError(
            f'{table.source} needs the columns "size" and "prediction", or one column of predictions for '
            f'each size, named like "500" or "pred_500". Its columns are: {listed(table.columns, 30)}.'
        )
    message = f"Read the predictions in {listed(named, 30)}, of the columns {listed(table.columns, 30)}."
    table.findings.append(note("read", message, "Choose otherwise with --label or --task."))
    return {name: [size] * len(table) for name, size in named.items()}


def _predictions(table: Table, column: str, task: TaskType) -> list[Any]:
    table.columns[column] = with_lists_parsed(table.columns[column])
    predicted = read_targets(table, column, task, [])
    return [labels or () for labels in predicted] if TASKS[task].label_sets else predicted


def _matched(table: Table, ids: list[str] | None, pair: dict[ModelId, list[int]], own: ModelId) -> list[int]:
    """Return the rows of the model `own`, in the order of the pair's first model."""
    (first, order), rows = next(iter(pair.items())), pair[own]
    remedy = "Predict the same test documents with every model."
    if ids is None:
        if len(rows) != len(order):
            raise InputError(
                f"{table.source} has {counted(len(order), 'row')} for {_name(first)} and {len(rows):,} for "
                f'{_name(own)}. {remedy} Tell repeats at one size apart with a column "experiment".'
            )
        return rows
    row_of: dict[str, int] = {}
    for row in rows:
        if row_of.setdefault(ids[row], row) != row:
            raise InputError(
                f"{table.where(row)} repeats the id {quoted(ids[row])} for {_name(own)}. Give each document "
                'its own id, and tell repeats at one size apart with a column "experiment".'
            )
    if odd := sorted(row_of.keys() ^ {ids[row] for row in order}):
        has, lacks = (own, first) if odd[0] in row_of else (first, own)
        raise InputError(
            f"{table.source} has the id {quoted(odd[0])} for {_name(has)} and not for {_name(lacks)}. "
            + remedy
        )
    return [row_of[ids[row]] for row in order]


def _name(model: ModelId) -> str:
    return f"size {model.size:,}" + (f" (experiment {model.experiment})" * (model.experiment > 1))


def _require_comparable(table: Table, gold: list[Any], predicted: list[Any], row: int, other: int) -> None:
    if gold[row] != gold[other]:
        raise InputError(
            f"{table.where(row)} has the label {quoted(gold[row])}, and the same document at "
            f"{table.place_kind} {table.places[other]} has {quoted(gold[other])}. Use one test set at every "
            'size, in one order or with a column "id".'
        )
    if predicted[row] is None:
        raise InputError(f"{table.where(row)} lacks a prediction. Give one for every document and size.")


def _require_no_repeats(table: Table, targets: list[Any]) -> None:
    """Refuse unmarked repeats of the test set, which would make every interval too narrow."""
    periods = (period for period in range(1, len(targets) // 2 + 1) if len(targets) % period == 0)
    period = next((period for period in periods if targets[period:] == targets[:-period]), 0)
    # Generated test sets often cycle through their classes.
    if period >= 20 and (len(set(targets)) < period or isinstance(targets[0], float)):
        raise InputError(
            f"{table.source} repeats the same {period:,} labels at each size. Tell the repeats apart with a "
            'column "experiment" or, if they are different documents, add a column "id".'
        )


def _test_set(table: Table, targets: list[Any], task: TaskType, config: Config) -> Corpus:
    text = table.require(config.text, "--text") if config.text else table.find("text")
    texts = clean_texts(table.columns[text]) if text else [""] * len(table)
    test = Corpus(
        task, texts, target_array(targets, task), objects(range(len(table))), Layout("text", text=text)
    )
    groups = read_groups(table.columns[table.require(config.group, "--group")]) if config.group else None
    return replace(test, groups=groups, source=table.source, findings=tuple(table.findings))
