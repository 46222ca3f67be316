"""The slice that a fit stops on respects labels, units and time."""

import numpy as np
import pytest

from sensitune.models.early_stopping import early_stopping_split
from sensitune.tasks import TASKS

ROWS = np.arange(400)


def split(targets, units=ROWS, times=None, seed=0, rows=ROWS):
    return early_stopping_split(TASKS["classification"], rows, targets, units, times, seed)


def test_the_slice_is_a_stratified_tenth_whatever_the_order_of_the_rows():
    targets = (ROWS < 100).astype(int)
    learning, stopping = split(targets)
    assert sorted([*learning, *stopping]) == ROWS.tolist()
    assert np.bincount(targets[stopping]).tolist() == [30, 10]
    assert np.array_equal(split(targets, rows=ROWS[::-1])[1], stopping)
    assert not np.array_equal(split(targets, seed=1)[1], stopping)


@pytest.mark.parametrize("seed", range(10))
def test_units_stay_whole_and_every_label_keeps_a_row(seed):
    random = np.random.default_rng(seed)
    targets, units = random.integers(200, size=400), random.integers(120, size=400)
    learning, stopping = split(targets, units, seed=seed)
    assert not set(units[learning]) & set(units[stopping])
    assert set(targets[learning]) == set(targets)


def test_with_times_the_slice_is_the_newest_rows():
    times = np.random.default_rng(0).permutation(400) // 7
    learning, stopping = split(ROWS % 2, times=times)
    assert times[learning].max() < times[stopping].min()
    assert 40 <= len(stopping) < 47


def test_a_single_unit_leaves_nothing_to_stop_on():
    assert not len(split(ROWS % 2, units=ROWS * 0)[1])
