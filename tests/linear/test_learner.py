"""The built-in model, as a study calls it."""

import numpy as np
import pytest

from sensitune.data.arrays import corpus_from_arrays
from sensitune.models.family import ModelOptions, TrainingData
from sensitune.models.linear.family import LinearFamily
from sensitune.synthetic import tickets
from sensitune.tasks import CLASSIFICATION

TEXTS, LABELS = tickets(200)
ROWS = np.arange(len(TEXTS))


def learner(weights=None, balance=False):
    corpus = corpus_from_arrays(TEXTS, LABELS, weights=weights)
    labels, codes = np.unique(LABELS, return_inverse=True)
    family = LinearFamily(CLASSIFICATION, corpus, ModelOptions(balance_weights=balance))
    return family.bind(TrainingData(corpus, tuple(labels), codes, None))


@pytest.mark.parametrize("balance", [False, True])
@pytest.mark.parametrize("solver", ["L2R_L2LOSS_SVC", "L2R_LR"])
def test_whole_weights_equal_repeated_rows(solver, balance):
    weights = np.random.default_rng(0).integers(4, size=len(ROWS))
    # At this tolerance the time grows with the cube of the vocabulary.
    rows, params = ROWS[:50], {"solver": solver, "tolerance": 1e-10}
    weighted = learner(weights.astype(float), balance).fit(rows, params, None)
    repeated = learner(balance=balance).fit(np.repeat(rows, weights[rows]), params, None)
    np.testing.assert_allclose(weighted.predict(ROWS).scores, repeated.predict(ROWS).scores, atol=1e-3)


@pytest.mark.parametrize("solver", ["L2R_L2LOSS_SVC", "L1R_L2LOSS_SVC"])
def test_a_fit_in_a_chain_is_the_fit_on_its_own(solver):
    model, fit = learner(), None
    for size, cost in [(50, 1), (150, 1), (150, 2), (150, 4), (200, 4)]:
        params = {"solver": solver, "cost": cost, "tolerance": 1e-5}
        fit, alone = model.fit(ROWS[:size], params, fit), model.fit(ROWS[:size], params, None)
        assert fit.converged
        np.testing.assert_allclose(
            fit.predict(ROWS[:size]).scores, alone.predict(ROWS[:size]).scores, atol=0.01
        )
