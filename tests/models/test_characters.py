"""The family `characters`."""

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from sensitune.models.features.text import CharacterFeaturizer
from sensitune.synthetic import tickets
from tests.commands import sensitune, summary_of, write_jsonl


def test_features_are_those_of_a_vectorizer_refitted_on_the_subset(monkeypatch):
    monkeypatch.setattr("sensitune.models.features.text.BATCH_CHARACTERS", 2000)
    texts = ["", "a I  ok\n", "Écrit à 12h,\tÉCRIT!", "送餐很快 😀", *tickets(200)[0]]
    rows, everything = np.arange(80), np.arange(len(texts))
    featurizer, parsed = CharacterFeaturizer.start(texts)
    ours = featurizer.encode(parsed, everything, featurizer.learn(parsed, rows, np.ones(len(rows)))).tocsr()
    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    theirs = vectorizer.fit(texts[:80]).transform(texts)
    # The columns come in another order; all inner products agree only if the features do.
    np.testing.assert_allclose((ours @ ours.T).toarray(), (theirs @ theirs.T).toarray(), atol=1e-5)


def inflected(task, seed):
    """Each text has a stem with an ending of its own, so that no word of it occurs twice."""
    random = np.random.default_rng(seed)
    stems = random.choice(["refund", "deliver", "password"], 120).tolist()
    texts = [f"about my {stem}{''.join(random.choice(list('aeioulnrst'), 5))} today" for stem in stems]
    noise = random.normal(size=len(stems)).round(3).tolist()
    return {
        "classification": {"text": texts, "label": stems},
        "multilabel": {"text": texts, "labels": [[stem] + ["money"] * (stem == "refund") for stem in stems]},
        "regression": {"text": texts, "label": [len(s) + x / 20 for s, x in zip(stems, noise, strict=True)]},
        "table": {"size": noise, "note": [f"{text} and so on" for text in texts], "label": stems},
    }[task]


@pytest.mark.parametrize("task", ["classification", "multilabel", "regression", "table"])
def test_spelling_answers_for_new_words_and_the_saved_model_repeats_that(task, tmp_path):
    train, test = (write_jsonl(tmp_path / f"{seed}.jsonl", **inflected(task, seed)) for seed in (0, 1))
    options = ["--family", "characters", "--steps", 2, "--experiments", 2, "--out", tmp_path / "run"]
    summary = summary_of("run", train, "--test", test, *options)
    assert summary["test"][summary["metric"]]["value"] > 0.9
    stored = (tmp_path / "run/model/predictions.jsonl").read_text()
    assert sensitune("predict", tmp_path / "run", test).out == stored
