"""The light kernels give the same bits as plain Python and compiled."""

import math

import numpy as np
import pytest

from sensitune.data.near_copies import CopyIndex, signatures
from sensitune.stats import resamples
from sensitune.stats.metrics import ranking

RANDOM = np.random.default_rng(0)
TIMES = RANDOM.integers(4, size=(30, 50), dtype=np.uint8)
UNITS, WEIGHTS = RANDOM.integers(30, size=80), RANDOM.random(80)
GOLD, ENDS = RANDOM.random(80) < 0.4, np.append(RANDOM.random(79) < 0.7, True)


@pytest.mark.parametrize(
    ("kernel", "arguments", "output"),
    [
        (resamples._fill, (np.uint64(2**64 - 5), 30, 1000, 50), np.zeros_like(TIMES).ravel()),
        (resamples._add_terms, (TIMES, UNITS, UNITS % 3, WEIGHTS), np.zeros((3, 50))),
        (ranking._sweep, (TIMES, UNITS, WEIGHTS, GOLD, ENDS, True), np.zeros((5, 50))),
        (ranking._sweep, (TIMES, UNITS, WEIGHTS, GOLD, ENDS, False), np.zeros((5, 50))),
    ],
)
def test_both_ways_agree(kernel, arguments, output, monkeypatch):
    monkeypatch.setattr("sensitune.core.jit.INTERPRETED_STEPS", -1)
    compiled, interpreted = output.copy(), output.copy()
    kernel(*arguments, compiled)
    kernel.__wrapped__(*arguments, interpreted)
    assert compiled.any()
    np.testing.assert_array_equal(compiled, interpreted)


@pytest.mark.parametrize("amounts", [np.round(WEIGHTS * 9 - 3), WEIGHTS, np.round(WEIGHTS * 1e17)])
def test_totals_are_the_same_with_and_without_the_kernel(amounts, monkeypatch):
    counts, found = resamples.ResampleCounts(TIMES, UNITS, np.ones(80)), []
    for loaded in (False, True):
        monkeypatch.setattr(resamples, "kernels_are_loaded", lambda loaded=loaded: loaded)
        found.append(counts.total(resamples.SparseTerms(np.arange(80), np.arange(80) % 3, amounts, 3)))
    np.testing.assert_array_equal(*found)
    np.testing.assert_allclose(found[0][0], amounts[::3] @ TIMES[UNITS[::3]])


def test_both_ways_find_the_same_copies(monkeypatch):
    texts = [" ".join(f"w{word}é" for word in RANDOM.integers(99, size=30)) for _ in range(20)]
    texts += [f"{texts[0]} and 12345", texts[1].upper(), texts[2][20:], "", ":)", "很好吃"]
    texts += [f"a footer that most of these texts share, {text[:40]}" for text in texts[3:18]]

    def found():
        batch = signatures(texts)
        return [*batch, CopyIndex(batch).originals()]

    monkeypatch.setattr("sensitune.core.jit.INTERPRETED_STEPS", -1)
    compiled = found()
    monkeypatch.setattr("sensitune.core.jit.INTERPRETED_STEPS", math.inf)
    monkeypatch.setattr("sensitune.core.jit.kernels_are_loaded", lambda: False)
    np.testing.assert_equal(found(), compiled)
    assert compiled[-1][20:23].tolist() == [0, 1, 2]
