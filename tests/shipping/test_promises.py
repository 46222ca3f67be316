"""Simulates what `gate` and `--precision` promise."""

import numpy as np
import pytest

from sensitune.core.predictions import Predictions, Truth
from sensitune.stats.automation import Answers, choose_threshold, safety_margin
from sensitune.stats.inputs import Scoring
from sensitune.stats.scores import paired_differences
from sensitune.stats.verdicts import no_worse, reaches
from sensitune.tasks import CLASSIFICATION


@pytest.mark.parametrize("metric", ["accuracy", "f1_macro"])
def test_gate_passes_equal_models_and_fails_one_three_points_worse(metric):
    rng, passed = np.random.default_rng(0), []
    for _ in range(200):
        targets, hardness = rng.integers(5, size=3000), rng.random(3000)

        def model(accuracy, targets=targets, hardness=hardness):
            # Half of the documents are equally hard for every model.
            luck = np.where(rng.random(3000) < 0.5, hardness, rng.random(3000))
            return Predictions(np.where(luck < accuracy, targets, (targets + 1) % 5))

        truth = Truth(CLASSIFICATION, tuple(range(5)), targets)
        _, *changes = paired_differences(truth, [model(0.9), model(0.9), model(0.87)], Scoring(metric))
        passed.append([no_worse(change, greater_is_better=True) == "passed" for change in changes])
    equal, worse = np.mean(passed, axis=0)
    assert equal >= 0.95
    assert worse <= 0.05


def test_a_loss_must_stay_below_its_bound():
    loss = {"value": 2.0, "low": 1.0, "high": 3.0}
    assert [reaches(loss, bound, greater_is_better=False) for bound in (3, 2, 0.5)] == [
        "passed",
        "undecided",
        "failed",
    ]
    assert no_worse(loss, greater_is_better=False) == "failed"


@pytest.mark.parametrize("size", [200, 4000])
@pytest.mark.parametrize("goal", [0.9, 0.98])
def test_the_precision_is_met_on_fresh_rows(size, goal):
    rng, truth = np.random.default_rng(0), Truth(CLASSIFICATION, (0, 1), np.zeros(size, int))
    population, met, shares = np.sort(rng.beta(3, 0.5, 50_000))[::-1], [], []
    for _ in range(400):
        chances, batch = rng.choice(population, size), rng.choice(population, size // 4)
        answers = Answers.of_documents(chances, rng.random(size) < chances)
        threshold = choose_threshold(answers, truth, goal, safety_margin(size, len(batch)))
        accepted = batch[batch >= (threshold or 2)]
        shares.append(len(accepted) / len(batch))
        right = (rng.random(len(accepted)) < accepted).sum()
        met.append(right >= goal * len(accepted))
    assert np.mean(met) >= 0.9
    # Accepting nothing would keep the promise too.
    possible = np.mean(population.cumsum() >= goal * np.arange(1, len(population) + 1))
    assert size < 4000 or np.mean(shares) > possible / 2
