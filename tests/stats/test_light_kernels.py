"""The kernels of the statistics give the same bits as plain Python and compiled."""

import numpy as np
import pytest

from sensitune.stats import resamples
from sensitune.stats.metrics import ranking

RANDOM = np.random.default_rng(0)
TIMES = RANDOM.integers(4, size=(30, 50), dtype=np.uint8)
UNITS, WEIGHTS = RANDOM.integers(30, size=80), RANDOM.random(80)
GOLD, ENDS = RANDOM.random(80) < 0.4, np.append(RANDOM.random(79) < 0.7, True)


@pytest.mark.parametrize(
    ("kernel", "arguments", "output"),
    [
        (resamples._fill, (np.uint64(2**64 - 5), 30, 1000), np.zeros_like(TIMES)),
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
