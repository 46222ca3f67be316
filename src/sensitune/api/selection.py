"""`select`: the documents that are worth labelling next."""

from dataclasses import dataclass
from itertools import chain, islice
from numbers import Real
from pathlib import Path
from typing import Any

from sensitune.api.publishing import progress_bar
from sensitune.api.result import Result, load
from sensitune.api.rows_to_label import RowsToLabel, check_request
from sensitune.core.errors import InputError
from sensitune.core.summary import Finding
from sensitune.data.corpus import ReadOptions
from sensitune.data.export import Columns, write_new_file
from sensitune.data.new_labels import document_keys
from sensitune.data.table import SELECTED_BY
from sensitune.data.wording import counted
from sensitune.labelling.pool import is_as_new_as_the_test_set, pool_batches
from sensitune.labelling.replay import ChoosingDecision, Replay, judge_choosing
from sensitune.labelling.selection import Chooser, DrawnBatch, draw_batch
from sensitune.storage.handed_out import note_handed_out
from sensitune.study.splits import TEST_SHARE

METHODS = ("auto", "model", "random")


@dataclass(frozen=True, repr=False, eq=False)
class Selection(RowsToLabel):
    """A batch to label."""

    # How its training rows were picked: "model" or "random".
    method: str
    # What choosing did on the run's own labels, if that was measured.
    replay: Replay | None
    # The warnings about the pool's file.
    findings: list[Finding]
    _numbers: Columns

    def save(self, path: str | Path) -> Path:
        """Write a new .csv, .xlsx, .jsonl or .parquet file, or Label Studio's tasks as .json."""
        # Other formats keep the pool's own spelling, but a sheet cannot sort or add up digits that are text.
        is_sheet = Path(path).suffix.lower() == ".xlsx"
        write_new_file(self.columns | self._numbers if is_sheet else self.columns, Path(path))
        return Path(path)


def select(
    run: str | Path | Result,
    pool: Any,
    *,
    count: int,
    out: str | Path | None = None,
    test_share: float | None = None,
    method: str = "auto",
    seed: int | None = None,
    text: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    trust: bool = False,
    jobs: int | None = None,
    progress: bool = False,
) -> Selection:
    """Pick the `count` rows of a pool that are most worth labelling, and write them to `out` if it is given.

    The pool is a file or a folder, a list of texts, a data frame or a matrix. `test_share` of the rows are
    drawn at random and marked for testing. By default the model chooses the others, unless a replay on the
    run's own labels shows that it cannot beat chance; `method` may also be "model" or "random".
    """
    check_request(count, out)
    if method not in METHODS:
        raise InputError(f"method (--method) cannot be {method!r}. Choose one of: {', '.join(METHODS)}.")
    if test_share is not None and not (isinstance(test_share, Real) and 0 <= test_share <= 1):
        raise InputError(f"test_share (--test-share) cannot be {test_share!r}. Choose a share from 0 to 1.")
    if seed is not None and not (isinstance(seed, int) and seed >= 0):
        raise InputError(f"seed (--seed) cannot be {seed!r}. Choose a whole number, at least 0.")
    result = run if isinstance(run, Result) else load(run, trust=trust)
    stored = result.snapshot()
    data, findings = stored.data, list[Finding]()
    batches = pool_batches(pool, data, ReadOptions(text=text, sheet=sheet, encoding=encoding), findings)
    # A pool that cannot be read, or a model that cannot be opened, says so before any fit.
    first = list(islice(batches, 1))
    batches = chain(first, batches)
    chooser = None
    if method != "random":
        counts = data.task.label_counts(data.train_gold.truth.values, len(data.train_labels))
        chooser = Chooser(result.saved_model.predictor, stored.require_final()["params"], counts)
    by_time = test_share is None and data.source.times is not None
    share = (0.0 if by_time else TEST_SHARE) if test_share is None else float(test_share)
    verdict = ChoosingDecision(chooser is not None, "", None)
    if method == "auto" and any(is_as_new_as_the_test_set(piece, data) for piece in first):
        reason = (
            "The pool is as new as the test set, where a chosen row can be neither tested nor trained on."
        )
        verdict = ChoosingDecision(False, reason, None)
    elif method == "auto" and round(share * count) < count:
        with progress_bar(progress) as bar:
            verdict = judge_choosing(stored, jobs=jobs, progress=bar)
    seed = stored.manifest["config"]["seed"] if seed is None else seed
    batch = draw_batch(batches, data, chooser if verdict.chooses else None, int(count), share, seed)
    message = " ".join(filter(None, _sentences(batch, verdict, count, share, by_time)))
    used = "model" if verdict.chooses else "random"
    selection = Selection(
        batch.columns, batch.positions, message, used, verdict.replay, findings, batch.numbers
    )
    if out is not None:
        selection.save(out)
    keys = document_keys(batch.inputs, data.train.layout)
    note_handed_out(stored.fits, keys, batch.columns[SELECTED_BY], batch.columns["split"])
    return selection


def _sentences(
    batch: DrawnBatch, verdict: ChoosingDecision, count: int, share: float, by_time: bool
) -> list[str]:
    size, tested = len(batch.positions), int(batch.is_test.sum())
    how = "chosen by the model" if verdict.chooses else "drawn at random"
    parts = [f"{size - tested:,} {how} for training"] * (tested < size)
    parts += [f"{tested:,} drawn at random for testing"] * (tested > 0)
    return [
        f"Selected {size:,} of {counted(batch.pool_size - batch.labelled, 'row')}: {', and '.join(parts)}.",
        verdict.reason,
        f"Passed over {counted(batch.labelled, 'row')} with a label." * (batch.labelled > 0),
        "The others are empty, or copy a selected or a labelled row."
        * (size < min(count, batch.pool_size - batch.labelled)),
        "No row is marked for testing, since this run tests on the newest rows." * by_time,
        "Chosen rows that are as new as those cannot be trained on yet." * (by_time and verdict.chooses),
        "Few rows could be tested: the others' groups are trained on." * (tested < int(share * size)),
    ]
