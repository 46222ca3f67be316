"""`review`: the labels that are most likely to be wrong."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sensitune.api.publishing import progress_bar
from sensitune.api.result import Result, load
from sensitune.api.rows_to_label import RowsToLabel, check_request
from sensitune.core.errors import InputError
from sensitune.data.export import Columns, corpus_columns
from sensitune.data.table import CHANCE_WRONG, CHANGE, SUGGESTED
from sensitune.data.wording import counted
from sensitune.labelling.review import suspects_in_test, training_suspects
from sensitune.labelling.suspects import Suspects
from sensitune.storage.snapshot import Snapshot

_SEED_STREAM = 12


@dataclass(frozen=True, repr=False, eq=False)
class Review(RowsToLabel):
    """Labelled rows to check."""

    # The estimated number of rows with a wrong label: of all the training rows, or with `test` the test rows.
    wrong: float
    # Its 95% interval.
    wrong_interval: tuple[float, float]


def review(
    run: str | Path | Result,
    *,
    count: int,
    out: str | Path | None = None,
    test: bool = False,
    jobs: int | None = None,
    progress: bool = False,
) -> Review:
    """List the `count` training rows whose labels are most suspect, and write them to `out` if it is given.

    With `test`, the list is a random sample of the test rows, with no suggestion: correcting only the test
    labels that the model disputes would raise its score and not its quality.
    """
    check_request(count, out)
    stored = (run if isinstance(run, Result) else load(run)).snapshot()
    found = _test_sample(stored, count) if test else _most_suspect(stored, count, jobs, progress)
    if out is not None:
        found.save(out)
    return found


def _most_suspect(run: Snapshot, count: int, jobs: int | None, progress: bool) -> Review:
    with progress_bar(progress) as bar:
        judged, suspects = training_suspects(run, jobs, bar)
    data, listed = run.data, suspects.ranking()[:count]
    added: Columns = {SUGGESTED: [suspects.suggested[row] for row in listed]}
    if suspects.changes is not None:
        added[CHANGE] = [suspects.changes[row] for row in listed]
    added[CHANCE_WRONG] = suspects.chances[listed].round(4).tolist()
    own = corpus_columns(data.train.take(judged[listed]))[0]
    for name in own.keys() & added.keys():
        raise InputError(f'The list needs a column "{name}", and the data has one. Rename it, and run again.')
    message = _estimate(suspects, "training")
    if round(suspects.total):
        message += (
            f" The {len(listed):,} listed should hold about {suspects.chances[listed].sum():,.0f} of them."
        )
    if (in_test := suspects_in_test(run)) and in_test.show_clearly:
        message += (
            f" {_estimate(in_test, 'test')} They are not listed, since correcting only "
            "those that the model disputes would flatter it. To check a random sample of them, add --test."
        )
    return Review(own | added, data.train_rows[judged[listed]], message, suspects.total, suspects.interval)


def _test_sample(run: Snapshot, count: int) -> Review:
    data, suspects = run.data, suspects_in_test(run)
    if data.test is None or suspects is None:
        raise InputError(f"{run.folder} was cross-validated only, so it has no test set. Leave out --test.")
    rows = np.random.default_rng([run.manifest["config"]["seed"], _SEED_STREAM]).permutation(len(data.test))
    rows = rows[:count]
    columns = corpus_columns(data.test.take(rows))[0]
    message = (
        f"{_estimate(suspects, 'test')} The {len(rows):,} listed were drawn at random and "
        "have no suggestion, so correcting them favours no model."
    )
    rows = rows if data.holdout is None else data.holdout.validation[rows]
    return Review(columns, rows, message, suspects.total, suspects.interval)


def _estimate(suspects: Suspects, side: str) -> str:
    rows, wrong, (low, high) = len(suspects.chances), suspects.total, suspects.interval
    labelled = counted(rows, f"{side} row")
    if suspects.show_clearly:
        return (
            f"An estimated {wrong:,.0f} of the {labelled} ({wrong / rows:.1%}) have a wrong label, with a "
            f"95% interval of {low:,.0f} to {high:,.0f}."
        )
    return (
        f"No wrong labels show clearly in the {labelled}. Up to {math.ceil(high):,} ({high / rows:.1%}) "
        f"could be hidden among the model's own errors, and the best guess is {wrong:,.0f}."
    )
