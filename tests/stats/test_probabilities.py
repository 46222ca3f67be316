import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

from sensitune.core.predictions import Predictions, Truth
from sensitune.stats.logit import fit_line
from sensitune.stats.probabilities import Calibrator
from sensitune.tasks import CLASSIFICATION, MULTILABEL

LOWEST = np.finfo(np.float32).min


def drawn(chances, rng):
    return (chances.cumsum(axis=1) < rng.random((len(chances), 1))).sum(axis=1)


def calibrated(task, targets, predictions, count, weights=None):
    learned = Calibrator.learn(Truth(task, tuple(range(count)), targets, weights=weights), predictions)
    return Calibrator.from_state(learned.state()).apply(predictions)


def test_a_line_is_a_penalised_logistic_regression():
    rng = np.random.default_rng(0)
    odds, weights = rng.normal(size=300), rng.integers(1, 4, 300).astype(float)
    hits = rng.random(300) < expit(2 * odds - 1)
    reference = LogisticRegression(C=0.5, tol=1e-10).fit(odds[:, None], hits, sample_weight=weights)
    line = fit_line(odds, weights, weights * hits, np.zeros(2), np.array([2.0, 0.0]))
    assert line == pytest.approx([reference.coef_[0, 0], reference.intercept_[0]], abs=1e-3)


@pytest.mark.parametrize("count", [2, 3, 77])
@pytest.mark.parametrize("as_probabilities", [False, True])
def test_the_true_chances_of_classes_are_recovered_from_distorted_scores(count, as_probabilities):
    rng = np.random.default_rng(count)
    logits = 3 * rng.normal(size=(6000, count))
    true = softmax(logits, axis=1)
    scores = softmax(logits / 4, axis=1) if as_probabilities else logits / 7
    scores = scores[:, 1:] - scores[:, :1] if count == 2 and not as_probabilities else scores
    predictions = Predictions(logits.argmax(axis=1), scores, as_probabilities)
    found = calibrated(CLASSIFICATION, drawn(true, rng), predictions, count)
    assert found.sum(axis=1) == pytest.approx(1)
    assert np.abs(found - true).max(axis=1).mean() < 0.035


def test_each_label_gets_its_own_rate_and_a_label_never_seen_stays_unlikely():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(8000, 4))
    true = expit(2 * scores + [0, -1, -4, -np.inf])
    scores[:, 3] = LOWEST
    found = calibrated(MULTILABEL, rng.random(true.shape) < true, Predictions(scores > 0, scores), 4)
    assert np.abs(found - true).mean(axis=0).max() < 0.02


@pytest.mark.parametrize("count", [2, 5])
def test_a_model_without_scores_gets_its_accuracy(count):
    rng = np.random.default_rng(0)
    targets = rng.integers(count, size=5000)
    given = np.where(rng.random(5000) < 0.8, targets, (targets + 1) % count)
    found = calibrated(CLASSIFICATION, targets, Predictions(given), count)
    assert found[np.arange(5000), given] == pytest.approx(0.8, abs=0.03)


@pytest.mark.parametrize("seed", range(60))
def test_any_scores_give_a_distribution_that_the_predicted_class_leads(seed):
    rng = np.random.default_rng(seed)
    rows, count = rng.choice([2, 7, 200]), rng.choice([2, 3, 12])
    targets = drawn(np.tile(rng.dirichlet(np.full(count, 0.5)), (rows, 1)), rng)
    scores = rng.standard_cauchy((rows, count)).round(rng.choice([0, 6])) * rng.choice([0, 1e-9, 1, 1e9])
    scores[np.arange(rows), targets] += rng.choice([-1e10, 0, 1e10])
    scores[rng.random(scores.shape) < rng.choice([0, 0.3, 1])] = LOWEST
    given, scores = rng.integers(count, size=rows), scores.astype(np.float32)
    found = calibrated(
        CLASSIFICATION, targets, Predictions(given, scores), count, rng.random(rows).round(1) + 0.1
    )
    assert (found >= 0).all()
    assert found.sum(axis=1) == pytest.approx(1)
    assert (found.argmax(axis=1) == given).all()
    has = targets[:, None] == np.arange(count)
    assert np.isfinite(calibrated(MULTILABEL, has, Predictions(scores > 0, scores), count)).all()
