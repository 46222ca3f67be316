"""Sets aside a slice of a fit's training rows to stop on, so that the scored rows never guide a fit."""

import numpy as np

from sensitune.core.task import TaskCoding
from sensitune.core.types import Array, Rows

STOPPING_SHARE = 0.1


def early_stopping_split(
    task: TaskCoding,
    rows: Rows,
    targets: Array,
    units: Array,
    times: Array | None,
    seed: int,
    share: float = STOPPING_SHARE,
) -> tuple[Rows, Rows]:
    """Split `rows` into those to learn from and those to stop on, both sorted.

    `targets` (coded), `units` (see `split_units`) and `times` cover the whole corpus. The slice is `share` of
    the units: a stratified sample or, with times, those that begin last. Every label keeps a row to learn
    from, so the slice is empty where nothing can be spared.
    """
    rows = np.sort(rows)
    _, firsts, unit_of, sizes = np.unique(
        units[rows], return_index=True, return_inverse=True, return_counts=True
    )
    count = max(1, round(share * len(sizes)))
    if times is None:
        in_slice = _stratified_sample(task.strata(targets[rows[firsts]]), count, seed)
    else:
        starts = np.full(len(sizes), np.inf)
        np.minimum.at(starts, unit_of, times[rows])
        # Rows of one moment stay together, like those of one unit.
        in_slice = (starts >= np.sort(starts)[-count]) & (starts > starts.min())
    in_slice &= 2 * sizes <= len(rows)
    if task.has_labels:
        entries, labels, _ = task.label_entries(targets[rows])
        entry_units = unit_of[entries]
        lost = ~np.isin(labels, labels[~in_slice[entry_units]])
        in_slice[entry_units[lost]] = False
    return rows[~in_slice[unit_of]], rows[in_slice[unit_of]]


def _stratified_sample(strata: Array, count: int, seed: int) -> Array:
    """Mark `count` items, evenly spaced along a shuffle that keeps each stratum together."""
    random = np.random.default_rng(seed)
    order = np.lexsort((random.random(len(strata)), strata))
    chosen = np.zeros(len(strata), bool)
    chosen[order[((np.arange(count) + random.random()) * len(strata) / count).astype(int)]] = True
    return chosen
