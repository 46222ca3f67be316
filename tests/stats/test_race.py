"""The race's rule against a paired t statistic, and a small part of its simulations."""

import numpy as np
import pytest
from scipy import stats

from benchmarks.calibration import races
from sensitune.core.predictions import Predictions, Truth
from sensitune.stats.inputs import Scoring
from sensitune.stats.race import STOPPING_ERRORS, Race
from sensitune.tasks import TASKS


def test_a_candidate_stops_where_a_paired_t_statistic_says():
    random, verdicts = np.random.default_rng(0), []
    gold = random.normal(size=1000)
    race, leader = Race(Truth(TASKS["regression"], (), gold), Scoring("mae")), gold + random.normal(size=1000)
    limit, rivals = STOPPING_ERRORS * np.sqrt(0.8), Predictions(leader)
    for _ in range(60):
        model = leader[:200] + random.uniform(0.05, 0.6) * random.normal(size=200)
        losses = np.abs(model - gold[:200]), np.abs(leader - gold)
        promise, stop = race.judge(Predictions(model), rivals)
        assert -promise == pytest.approx(losses[1].mean() + (losses[0] - losses[1][:200]).mean())
        t = stats.ttest_rel(losses[0], losses[1][:200]).statistic
        if abs(t - limit) > 0.3 * limit:
            assert stop == (t > limit)
            verdicts.append(stop)
    assert set(verdicts) == {True, False}


@pytest.mark.parametrize("case", races.CASES, ids=lambda case: case[0])
def test_the_statistics_of_an_adaptive_search_meet_their_rates(case):
    assert [title for title, rate in races.rates(8, *case) if not rate.plausible] == []


def test_the_correction_removes_most_of_the_winners_luck():
    found = [races.search([1, draw], races.nearly_flat, 500) for draw in range(8)]
    plain = np.mean(
        [one["adaptive"]["progress"][-1]["score"] - one["best"]["corrected"]["value"] for one in found]
    )
    # The best of these candidates scores about 0.02 above its true accuracy.
    assert 0.012 < plain < 0.028
