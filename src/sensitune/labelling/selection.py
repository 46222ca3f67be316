"""Draws a batch to label from a pool: chosen rows for training, and random ones for testing."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.types import Array, Params, Rows
from sensitune.data.corpus import Inputs, is_frame, join_inputs, take_inputs
from sensitune.data.export import Columns
from sensitune.data.streaming import Batch
from sensitune.data.table import SELECTED_BY, folded
from sensitune.labelling.candidates import BestRows, Candidates, CopyFilter
from sensitune.labelling.choosing import SHORTLIST, choose, model_vectors
from sensitune.labelling.pool import Sides, without_label
from sensitune.models.family import Predictor, VectorPredictor
from sensitune.tasks.data_split import DataSplit

_SEED_STREAM = 11
# Small enough to do nothing but break ties of uncertainty.
_TIE_BREAK = 1e-9
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?(e[-+]?[0-9]{1,2})?")


@dataclass(frozen=True)
class Chooser:
    """The model that chooses, its params, and how many rows of each label it learned from."""

    predictor: Predictor
    params: Params
    label_counts: Array


@dataclass(frozen=True)
class DrawnBatch:
    """The rows to label, best first, with those for testing spread evenly among them."""

    positions: Rows
    is_test: Array
    columns: Columns
    inputs: Inputs
    # The columns that the model reads as numbers, with numbers in place of a text file's digits.
    numbers: Columns
    # The pool's rows, and how many of them were passed over for having a label.
    pool_size: int
    labelled: int


def draw_batch(
    batches: Iterable[Batch],
    data: DataSplit,
    chooser: Chooser | None,
    count: int,
    test_share: float,
    seed: int,
) -> DrawnBatch:
    """Read the pool once, and draw up to `count` rows. Without a chooser, all are drawn at random."""
    copies = CopyFilter([part for part in (data.source, data.given_test) if part is not None])
    sides, most_tested = Sides(data, test_share), round(test_share * count)
    # With the number of labels in it, so that each round draws afresh.
    random = np.random.default_rng([seed, _SEED_STREAM, len(data.source)])

    def empty_lists() -> tuple[BestRows, BestRows]:
        return BestRows((SHORTLIST if chooser else 1) * count, copies), BestRows(most_tested, copies)

    (to_train, to_test), size, unlabelled = empty_lists(), 0, 0
    for batch in batches:
        blank = without_label(batch.table, data)
        # Rows with a label are passed over, unless no row lacks one.
        if blank.any() and size and not unlabelled:
            to_train, to_test = empty_lists()
        unlabelled += int(blank.sum())
        may_train, may_test = (side & (blank | (not unlabelled)) for side in sides(batch.table))
        priorities, luck = random.random((len(blank), 2)).T
        vectors = None
        if chooser and may_train.any():
            uncertainty, vectors = _assess(chooser, data, batch.inputs)
            priorities = uncertainty + _TIE_BREAK * priorities
        to_train.offer(batch, size, np.where(may_train, priorities, -np.inf), vectors)
        to_test.offer(batch, size, np.where(may_test, luck, -np.inf))
        size += len(blank)

    train, test = _apart(to_train.best(), to_test.best(), copies, count, test_share)
    if train is not None:
        wanted = min(count - len(test or ()), len(train))
        if chooser:
            train = train.take(
                choose(train.priorities, train.vectors, train.inputs, data.train.layout, wanted)
            )
        else:
            train = train.take(np.arange(wanted))
    if not train and not test:
        raise InputError(
            f"The pool has nothing to label: its {size:,} rows are empty, labelled, or copy labelled ones. "
            "Give a file with new documents."
        )
    return _interleaved(train, test, chooser is not None, data, size, size - unlabelled if unlabelled else 0)


def _assess(chooser: Chooser, data: DataSplit, inputs: Inputs) -> tuple[Array, Array | None]:
    model = chooser.predictor
    predictions, vectors = (
        model.predict_with_vectors(inputs)
        if isinstance(model, VectorPredictor)
        else (model.predict(inputs), None)
    )
    uncertainty = data.task.uncertainty(predictions, chooser.params, chooser.label_counts)
    return uncertainty, model_vectors(data.task, predictions, vectors)


def _apart(
    train: Candidates | None, test: Candidates | None, copies: CopyFilter, count: int, test_share: float
) -> tuple[Candidates | None, Candidates | None]:
    """Fix the test rows first, so that the model has no say in them, and take them out of the others."""
    if train is None or test is None:
        return train, test
    # A pool that is smaller than the batch keeps the share.
    available = min(count, len(np.union1d(train.keys, test.keys)))
    test = test.take(np.arange(min(round(test_share * available), len(test))))
    if not test:
        return train, None
    kept = copies.originals(Candidates.join([test, train])) - len(test)
    return train.take(kept[kept >= 0]), test


def _interleaved(
    train: Candidates | None, test: Candidates | None, chosen: bool, data: DataSplit, size: int, labelled: int
) -> DrawnBatch:
    """Spread the test rows evenly, so that any first part of the batch has its share of them."""
    parts = [part for part in (train, test) if part]
    places = [
        np.arange(len(part)) / len(part) if part is train else np.arange(1, len(part) + 1) / len(part)
        for part in parts
    ]
    order = np.argsort(np.concatenate(places), kind="stable")
    records, is_test = np.concatenate([part.records for part in parts])[order], order >= len(train or ())
    marks = {
        "split": np.where(is_test, "test", "train").tolist(),
        SELECTED_BY: np.where(is_test | (not chosen), "random", "model").tolist(),
    }
    layout = data.train.layout
    for name in marks.keys() & {folded(name or "") for name in (*layout.columns, layout.text, layout.label)}:
        raise InputError(
            f'The batch needs a column "{name}", and the model reads one. Rename it, and run again.'
        )
    names = [
        name for name in dict.fromkeys(n for record in records for n in record) if folded(name) not in marks
    ]
    columns = {name: [record.get(name) for record in records] for name in names}
    positions = np.concatenate([part.positions for part in parts])[order]
    inputs = take_inputs(join_inputs([part.inputs for part in parts]), order)
    numbers = {
        name: list(map(_as_number, columns[name], inputs[name].tolist(), strict=True))
        for name in names
        if layout.columns.get(name) == "number" and is_frame(inputs)
    }
    return DrawnBatch(positions, is_test, columns | marks, inputs, numbers, size, labelled)


def _as_number(cell: Any, read: Any) -> Any:
    """Return the number that a cell spells plainly, if the model `read` the same, and otherwise the cell."""
    is_plain = isinstance(cell, str) and _PLAIN_NUMBER.fullmatch(cell)
    return float(cell) if is_plain and math.isclose(float(cell), read, rel_tol=1e-6) else cell
