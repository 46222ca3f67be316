import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import StandardScaler

from sensitune.data.corpus import Layout
from sensitune.models.features.blocks import Features
from sensitune.models.features.ngrams import ngram_keys
from sensitune.synthetic import tickets

TEXT = Layout("text")


def encoded(inputs, layout, rows, others, weights=None):
    features, parsed = Features.start(inputs, layout)
    learned = features.learn(parsed, rows, weights)
    return features.encode(parsed, rows, learned).tocsr(), features.encode(parsed, others, learned).tocsr()


def assert_equals_refitted_vectorizer(texts, token_pattern=r"\w+"):
    rows, others = np.split(np.random.default_rng(0).permutation(len(texts)), [len(texts) // 3])
    ours, ours_held = encoded(texts, TEXT, rows, others)
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, token_pattern=token_pattern)
    theirs = vectorizer.fit_transform([texts[row] for row in rows])
    theirs_held = vectorizer.transform([texts[row] for row in others])
    assert len(np.unique(ours.indices)) == theirs.shape[1]
    assert (ours.nnz, ours_held.nnz) == (theirs.nnz, theirs_held.nnz)
    # The columns come in another order; all inner products agree only if the features do.
    np.testing.assert_allclose((ours @ ours.T).toarray(), (theirs @ theirs.T).toarray(), atol=1e-5)
    np.testing.assert_allclose((ours_held @ ours.T).toarray(), (theirs_held @ theirs.T).toarray(), atol=1e-5)


def test_a_subset_has_the_features_of_a_vectorizer_refitted_on_it(monkeypatch):
    monkeypatch.setattr("sensitune.models.features.text.BATCH_CHARACTERS", 2000)
    assert_equals_refitted_vectorizer([*tickets(600)[0], "", "Écrit à 12h, ÉCRIT écrit_2"])


def test_real_subsets_have_the_features_of_a_refitted_vectorizer(corpora):
    assert_equals_refitted_vectorizer(pd.read_csv(corpora / "banking77/train.csv")["text"][::5].tolist())
    reviews = pd.read_csv(corpora / "waimai/waimai_10k.csv")["review"]
    plain = reviews[reviews.str.fullmatch("[\u4e00-\u9fff][\u4e00-\u9fff，。！a-z0-9]*")][::5].tolist()
    assert_equals_refitted_vectorizer(plain, token_pattern="[\u4e00-\u9fff]|[a-z0-9]+")


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("很好吃", "很 好 吃"),
        ("東京へ行くiPhone15", "東 京 へ 行 く iphone15"),
        ("ｶﾀｶﾅ ＡＢＣ", "カ タ カ ナ abc"),
        ("cafe\u0301 noir", "café noir"),
        ("नमस्ते, दुनिया", "नमस्ते दुनिया"),
        ("love❤️you", "love ❤ you"),
        (":)", ": )"),
        ("Hepatitis A, type 2", "hepatitis a type 2"),
    ],
)
def test_tokens(text, tokens):
    keys, _ = ngram_keys([text])
    assert len(keys) == 2 * len(tokens.split()) - 1
    assert keys[::2].tolist() == [ngram_keys([token])[0][0] for token in tokens.split()]


def test_a_stored_featurizer_keeps_its_rule_for_words_of_one_character():
    features, _ = Features.start(["vitamin c pills", "vitamin pills"], TEXT)
    (block,) = features.state()

    def terms(state):
        return len(Features.from_state([block | {"encoder": state}]).parse(["vitamin c pills"])[0]["indices"])

    assert terms(block["encoder"]) == 5
    assert terms({"keys": block["encoder"]["keys"]}) == 3


@settings(max_examples=60)
@given(st.lists(st.text(st.characters(exclude_categories=())), min_size=1, max_size=8))
def test_any_text_gets_unit_rows_that_do_not_depend_on_its_neighbours(texts):
    keys, ends = ngram_keys(texts)
    assert [part.tolist() for part in np.split(keys, ends[:-1])] == [
        ngram_keys([t])[0].tolist() for t in texts
    ]
    matrix, _ = encoded(texts, TEXT, np.arange(len(texts)), np.arange(0))
    np.testing.assert_allclose(matrix.multiply(matrix).sum(axis=1), np.diff(ends, prepend=0) > 0, atol=1e-5)


@pytest.mark.parametrize("magnitude", [1, 1e200, 1e-200])
def test_numbers_are_scaled_by_the_subset_alone(magnitude):
    values = np.random.default_rng(0).normal(5, 3, (60, 2))
    values[[3, 50], 1], values[55] = np.nan, 1e4
    ours, held = encoded(values * magnitude, Layout("matrix"), np.arange(40), np.arange(40, 60))
    expected = StandardScaler().fit(values[:40]).transform(values)
    found = np.vstack([ours.toarray(), held.toarray()])
    np.testing.assert_allclose(found[:, ::2], np.nan_to_num(expected), rtol=1e-5)
    np.testing.assert_array_equal(found[:, 1::2], np.isnan(values))


def test_sparse_columns_are_scaled_by_the_subset_alone():
    matrix = csr_array(np.array([[0.5, -4], [0.25, 2], [10, 40]]))
    ours, held = encoded(matrix, Layout("matrix"), np.arange(2), np.array([2]))
    assert (ours.toarray().tolist(), held.toarray().tolist()) == ([[0.5, -1], [0.25, 0.5]], [[10, 10]])


def test_whole_weights_equal_repeated_rows():
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {"n": random.normal(size=30), "c": random.choice(["a", "b"], 30), "t": tickets(30)[0]}
    )
    layout = Layout("table", columns={"n": "number", "c": "category", "t": "text"})
    rows, weights = np.arange(30), random.integers(0, 4, 30)
    _, weighted = encoded(table, layout, rows, rows, weights.astype(float))
    _, repeated = encoded(table, layout, np.repeat(rows, weights), rows)
    np.testing.assert_allclose(weighted.toarray(), repeated.toarray(), atol=1e-6)
