import numpy as np
import pytest

from sensitune import InputError
from sensitune.core.predictions import Truth
from sensitune.study.learning_curve import ladder_sizes, step_sizes
from sensitune.study.splits import Splitter
from sensitune.tasks import TASKS


def splitter(codes, units=None, times=None, seed=0):
    return Splitter.of(Truth(TASKS["classification"], tuple(np.unique(codes)), codes, units), times, seed)


def test_default_sizes():
    assert step_sizes(1000, 10, 0.1) == list(range(1000, 899, -10))
    assert ladder_sizes(1000) == [700, 500, 250, 125]


@pytest.mark.parametrize("counts", [(50, 50, 50), (190, 10), (24, 24, 2), (24, 24, 1)])
@pytest.mark.parametrize("seed", range(5))
def test_every_prefix_of_sorted_rows_is_stratified(counts, seed):
    codes = np.repeat(np.arange(len(counts)), counts)
    ordering = splitter(codes, seed=seed).ordering(1)
    assert sorted(ordering) == list(range(len(codes)))
    assert len(set(codes[ordering[: len(counts)]])) == len(counts)
    for size in range(len(codes) // 8, len(codes)):
        expected = np.array(counts) * size / len(codes)
        assert np.abs(np.bincount(codes[ordering[:size]]) - expected).max() < 2


def test_experiments_and_seeds_differ():
    codes = np.arange(100) % 2
    assert splitter(codes).ordering(1).tolist() == splitter(codes).ordering(1).tolist()
    assert splitter(codes).ordering(1).tolist() != splitter(codes).ordering(2).tolist()
    assert splitter(codes).ordering(1).tolist() != splitter(codes, seed=1).ordering(1).tolist()


def test_folds_and_the_test_set_are_stratified():
    codes = np.repeat(np.arange(4), [500, 100, 25, 1])
    for fold in splitter(codes).folds(5):
        assert np.bincount(codes[fold.validation])[:3].tolist() == [100, 20, 5]
    division = splitter(codes).hold_out()
    assert np.abs(np.bincount(codes[division.validation], minlength=4) - [100, 20, 5, 0]).max() <= 1
    assert 3 in codes[division.train]


@pytest.mark.parametrize("seed", range(20))
def test_no_split_divides_a_unit(seed):
    random = np.random.default_rng(seed)
    codes, units = random.integers(3, size=200), random.integers(random.integers(6, 150), size=200)
    made = splitter(codes, units, seed=seed)
    folds = made.folds(5)
    assert sorted(np.concatenate([fold.validation for fold in folds])) == list(range(200))
    for train, held in [*folds, made.hold_out()]:
        assert len(train) + len(held) == 200 and len(held)
        assert set(units[train]).isdisjoint(units[held])
    assert np.count_nonzero(np.diff(units[made.ordering(1)])) == len(set(units)) - 1


@pytest.mark.parametrize("seed", range(10))
def test_with_times_every_scored_row_is_newer_and_of_another_unit(seed):
    random = np.random.default_rng(seed)
    times, units = random.integers(40, size=300), random.integers(400, size=300)
    made = splitter(random.integers(2, size=300), units, times)
    assert len(made.folds(5)) == 5
    for train, held in [*made.folds(5), made.hold_out()]:
        assert times[train].max() < times[held].min()
        assert set(units[train]).isdisjoint(units[held])


def test_impossible_splits_are_refused():
    codes = np.arange(40) % 2
    with pytest.raises(InputError, match=r"5 folds needs at least 5 .* has 4"):
        splitter(codes, np.arange(40) % 4).folds(5)
    with pytest.raises(InputError, match="same time"):
        splitter(codes, times=np.zeros(40)).hold_out()
    with pytest.raises(InputError, match="Drop --group"):
        splitter(codes, np.arange(40) % 4, np.arange(40)).hold_out()
