import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.metrics.pairwise import cosine_similarity

from sensitune.core.predictions import Predictions
from sensitune.data.corpus import Layout
from sensitune.labelling import choosing
from sensitune.labelling.choosing import choose
from sensitune.tasks import CLASSIFICATION, MULTILABEL

TEXT = Layout("text")


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_the_batch_is_that_of_plain_greedy_facility_location(form):
    vectors = np.random.default_rng(0).integers(-20, 100, (60, 8)).astype(np.int8)
    similarity, weights, picked = cosine_similarity(vectors).clip(0), 1 - np.arange(60) / 60, []
    for _ in range(20):
        picked.append(max(range(60), key=lambda row: similarity[[*picked, row]].max(axis=0) @ weights))
    assert choose(-np.arange(60.0), form(vectors), None, TEXT, 20).tolist() == picked


@pytest.mark.parametrize("block", [4000, 7])
def test_a_batch_is_uncertain_and_varied_in_blocks_of_any_size(block, monkeypatch):
    monkeypatch.setattr(choosing, "MOST_IN_BLOCK", block)
    topics = np.repeat(np.arange(20), 3)
    texts = [f"topic{topic} about{topic} word{row}" for row, topic in enumerate(topics)]
    batch = choose(-np.arange(60.0), None, texts, TEXT, 8)
    assert len(set(batch)) == 8 and batch.max() < 24
    # The eight most uncertain rows have three topics.
    assert len(set(topics[batch])) >= 6


def test_uncertainty_is_the_margin():
    scores = np.random.default_rng(0).normal(size=(50, 4))
    found = CLASSIFICATION.uncertainty(Predictions(scores.argmax(axis=1), scores), {}, np.ones(4))
    assert np.allclose(found, np.sort(scores)[:, -2] - scores.max(axis=1))


def test_a_label_is_uncertain_at_its_threshold_and_more_so_if_rare():
    scores = np.array([[0.0, -2], [-0.4, -2], [-2, -0.4]])
    found = MULTILABEL.uncertainty(Predictions(scores > -0.4, scores), {"threshold": -0.4}, np.array([90, 9]))
    assert found[0] < found[1] < found[2]
