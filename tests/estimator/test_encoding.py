import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from tests.estimator.helpers import family, learner, restore, synthetic_texts, training_data

TEXTS, LABELS = synthetic_texts(240)
TRAIN, HELD = np.arange(180), np.arange(180, 240)
KINDS = {"amount": "number", "kind": "category", "note": "text"}
TABLE = pd.DataFrame({"amount": np.arange(240.0) % 7, "kind": np.char.upper(LABELS), "note": TEXTS})
TABLE.loc[::17, "amount"], TABLE.loc[::19, ["kind", "note"]], TABLE.loc[239, "kind"] = np.nan, None, "unseen"


class OwnSVC(SVC):
    pass


class ReadsTexts(ClassifierMixin, BaseEstimator):
    def fit(self, texts, targets):
        self.inner_ = make_pipeline(CountVectorizer(), MultinomialNB()).fit(texts, targets)
        self.classes_ = self.inner_.classes_
        return self

    def predict(self, texts):
        return self.inner_.predict(texts)


BARE = [
    SVC(),
    OwnSVC(),
    MultinomialNB(),
    GaussianNB(),
    HistGradientBoostingClassifier(max_iter=10, min_samples_leaf=5),
    make_pipeline(StandardScaler(), LogisticRegression()),
]


def accuracy(estimator, inputs):
    bound = learner(estimator, inputs, LABELS, columns=KINDS, test=inputs)
    fit = bound.fit(TRAIN, {}, None)
    stored = restore(fit.state(standalone=True)).predict(inputs)
    np.testing.assert_array_equal(stored.values, fit.predict(None).values)
    return np.mean(fit.predict(HELD).values == bound.y[HELD])


@pytest.mark.parametrize("estimator", BARE, ids=repr)
@pytest.mark.parametrize(
    "inputs", [TEXTS, TABLE, TABLE[["amount", "kind"]]], ids=["texts", "table", "no text"]
)
def test_a_bare_estimator_learns_from_texts_categories_and_missing_cells(estimator, inputs):
    assert accuracy(estimator, inputs) > 0.7


def test_a_users_class_that_reads_texts_gets_them():
    assert accuracy(ReadsTexts(), TEXTS) > 0.7


def test_an_arrays_missing_numbers_are_filled():
    numbers = (LABELS[:, None] == np.unique(LABELS)).astype(float)
    numbers[::11, 0] = np.nan
    assert accuracy(SVC(), numbers) > 0.9


def test_texts_without_spaces_are_read():
    texts = [text.translate(str.maketrans("blhpm", "账单运输广", " ")) for text in TEXTS]
    assert accuracy(SVC(), texts) > 0.7


@pytest.mark.parametrize(
    ("estimator", "inputs"),
    [
        (make_pipeline(CountVectorizer(), SVC()), TEXTS),
        (OneVsRestClassifier(make_pipeline(CountVectorizer(), SVC())), TEXTS),
        (make_pipeline(make_column_transformer((OneHotEncoder(), ["kind"])), SVC()), TABLE),
        (make_pipeline(OneHotEncoder(), SVC()), TABLE),
        (HistGradientBoostingClassifier(), TABLE[["amount"]]),
        (SVC(), TABLE[["amount"]].fillna(0)),
    ],
)
def test_data_that_the_estimator_takes_is_left_alone(estimator, inputs):
    assert not family(estimator, training_data(inputs, LABELS, columns=KINDS)).findings


def test_the_encoding_is_reported_and_shared_by_the_candidates():
    model = family(SVC(), training_data(TEXTS, LABELS))
    assert "TF-IDF" in model.findings[0]["message"]
    assert model.chain_position({"C": 1})[0] == model.chain_position({"C": 2})[0]


@pytest.mark.parametrize("names", [["amount"], list(KINDS)])
def test_held_out_rows_take_no_part_in_the_encoding(names):
    changed = TABLE.copy()
    changed.loc[HELD] = [1e6, "other", "other words"]
    first, second = (
        learner(SVC(), table[names], LABELS, columns=KINDS).fit(TRAIN, {}, None).predict(TRAIN).scores
        for table in (TABLE, changed)
    )
    np.testing.assert_array_equal(first, second)


def test_boosting_takes_a_column_with_more_categories_than_it_has_bins():
    table = pd.DataFrame({"kind": [f"k{row % 300}" for row in range(900)], "size": np.arange(900) % 2})
    fit = learner(HistGradientBoostingClassifier(max_iter=3), table, table["size"]).fit(
        np.arange(900), {}, None
    )
    assert fit.estimator[-1].is_categorical_.tolist() == [True, False]
    np.testing.assert_array_equal(fit.predict(HELD).values, HELD % 2)


class TakesNoText(LogisticRegression):
    def fit(self, inputs, targets):
        if isinstance(inputs, list):
            raise RuntimeError("Nein.")
        return super().fit(inputs, targets)


def test_a_refusal_in_any_words_brings_the_encoding():
    assert accuracy(TakesNoText(), TEXTS) > 0.7


def test_a_model_that_fails_both_ways_reports_both_errors():
    with pytest.raises(ValueError, match=r"(?s)as it is: Nein.*encoded data: The 'C' parameter"):
        learner(TakesNoText(C=-1), TEXTS, LABELS).fit(TRAIN, {}, None)


def test_a_missing_cell_among_the_held_out_rows_alone_is_filled():
    numbers = (LABELS[:, None] == np.unique(LABELS)).astype(float)
    numbers[HELD[3], 0] = np.nan
    assert accuracy(OwnSVC(), numbers) > 0.9
