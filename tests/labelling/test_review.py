import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

import sensitune as library
from sensitune.core.predictions import Predictions, Truth
from sensitune.data.corpus import ReadOptions
from sensitune.data.reading import read_corpus
from sensitune.labelling.suspects import suspect_classes, suspect_label_sets, suspect_numbers
from sensitune.synthetic import tickets
from sensitune.tasks import CLASSIFICATION, MULTILABEL, REGRESSION
from tests.commands import sensitune, write_csv
from tests.extraction.synthetic import invoices, write_spans

ROWS = 20_000


def simulated(kind, rate):
    """Judge labels that follow known scores, and return what was found and which are really wrong."""
    random = np.random.default_rng(0)
    wrong = random.random(ROWS) < rate
    if kind == "numbers":
        predicted = random.normal(size=ROWS)
        true = predicted + random.normal(size=ROWS) / 10
        given = np.where(wrong, random.permutation(true), true)
        return suspect_numbers(Truth(REGRESSION, (), given), Predictions(predicted)), wrong
    if kind == "sets":
        scores = random.normal(-1, 1.5, (ROWS, 5))
        true = random.random(scores.shape) < expit(4 * scores)
        given = true & (random.random(scores.shape) > rate)
        found = suspect_label_sets(Truth(MULTILABEL, tuple("abcde"), given), Predictions(scores > 0, scores))
        return found, (given != true).any(axis=1)
    scores = random.normal(size=(ROWS, kind))
    true = (softmax(6 * scores, axis=1).cumsum(axis=1) < random.random((ROWS, 1))).sum(axis=1)
    given = (true + wrong * random.integers(1, kind, ROWS)) % kind
    shown = scores[:, 1:] - scores[:, :1] if kind == 2 else scores
    truth = Truth(CLASSIFICATION, tuple(range(kind)), given)
    return suspect_classes(truth, Predictions(scores.argmax(axis=1), shown)), wrong


@pytest.mark.parametrize("kind", [2, 10, "sets", "numbers"])
def test_chances_are_calibrated_in_simulation(kind):
    found, wrong = simulated(kind, 0.08)
    assert found.total == pytest.approx(wrong.sum(), rel=0.1)
    for part in np.array_split(found.ranking()[:2250], 3):
        assert found.chances[part].mean() == pytest.approx(wrong[part].mean(), abs=0.08)


@pytest.mark.parametrize("kind", [2, 10, "sets", "numbers"])
def test_clean_labels_are_hardly_suspected(kind):
    assert simulated(kind, 0)[0].total < 0.003 * ROWS


def two_classes(log_odds, rates):
    """Judge labels by a model that has learned their mistakes, which each class has at its own rate."""
    random = np.random.default_rng(1)
    chances = expit(log_odds(random.normal(size=4000)))
    true = (random.random(4000) < chances).astype(int)
    wrong = random.random(4000) < np.array(rates)[true]
    learned = rates[0] + (1 - sum(rates)) * chances
    predictions = Predictions((learned > 0.5).astype(int), learned[:, None], probabilities=True)
    return suspect_classes(Truth(CLASSIFICATION, (0, 1), true ^ wrong), predictions), wrong


@pytest.mark.parametrize("rates", [(0.03, 0.03), (0.15, 0.15), (0.08, 0)])
def test_mistakes_that_the_model_expects_are_counted_among_unequal_classes(rates):
    found, wrong = two_classes(lambda x: 5 * x - 5, rates)
    listed = found.ranking()[: wrong.sum()]
    assert found.total == pytest.approx(wrong.sum(), rel=0.2)
    assert found.chances[listed].mean() == pytest.approx(wrong[listed].mean(), abs=0.12)
    assert wrong.sum() / 2 < found.interval[0] < wrong.sum() < found.interval[1]


@pytest.mark.parametrize(("slope", "shift"), [(2, 0), (2, -3), (5, -5)])
def test_classes_that_overlap_are_not_taken_for_mistakes(slope, shift):
    found, _ = two_classes(lambda x: slope * x + shift, (0, 0))
    assert found.total < 40 and found.interval[0] < 4


@pytest.mark.parametrize(("slope", "shift"), [(0.5, 0), (0.001, -4)])
def test_a_weak_model_gives_a_wide_interval(slope, shift):
    found, wrong = two_classes(lambda x: slope * x + shift, (0.08, 0.08))
    assert found.interval[0] < 10 and found.interval[1] > wrong.sum()


def test_clear_clusters_blame_the_labels():
    random = np.random.default_rng(0)
    true, wrong = random.integers(2, size=2000), random.random(2000) < 0.08
    scores = (1.7 * true - 0.85 + random.normal(size=2000) / 20)[:, None]
    found = suspect_classes(Truth(CLASSIFICATION, (0, 1), true ^ wrong), Predictions(true, scores))
    assert found.total == pytest.approx(wrong.sum(), rel=0.1)


def test_a_label_that_often_has_no_cue_is_not_taken_for_needless():
    random = np.random.default_rng(0)
    cued = random.random((4000, 5)) < 0.1
    given, scores = (
        cued | (random.random(cued.shape) < 0.06),
        2 * cued - 1 + random.normal(0, 0.1, cued.shape),
    )
    found = suspect_label_sets(Truth(MULTILABEL, tuple("abcde"), given), Predictions(cued, scores))
    assert found.interval[0] < 10 and found.total < (given != cued).any(axis=1).sum() / 3


def test_skewed_errors_are_not_taken_for_mistakes():
    random = np.random.default_rng(0)
    predicted = random.normal(size=4000)
    given = predicted + random.gamma(4, 0.3, 4000) - 1.2
    assert suspect_numbers(Truth(REGRESSION, (), given), Predictions(predicted)).total < 40


@pytest.mark.parametrize("rows", [1, 2, 30])
@pytest.mark.parametrize("answer", [0, 1])
def test_few_rows_and_constant_answers_give_finite_chances(rows, answer):
    given, answers = np.arange(rows) % 2, np.full(rows, answer)
    for found in (
        suspect_classes(Truth(CLASSIFICATION, (0, 1), given), Predictions(answers)),
        suspect_label_sets(Truth(MULTILABEL, ("a",), given[:, None]), Predictions(answers[:, None] > 0)),
        suspect_numbers(Truth(REGRESSION, (), given * answer), Predictions(answers * 1.0)),
    ):
        assert np.all((found.chances >= 0) & (found.chances <= 1))
        assert 0 <= found.interval[0] <= found.total <= found.interval[1] <= rows


def test_a_clean_run_has_hardly_any(tickets_run):
    found = library.review(tickets_run, count=10)
    assert found.wrong < 5 and found.wrong_interval[0] < 1 and "No wrong labels show" in found.message


def test_the_only_row_of_a_class_is_not_suspected_for_that():
    scores = np.array([[1, -1, -3e38], [-1, 1, -3e38]] * 100, np.float32)
    scores[21:, :2] *= np.linspace(0.1, 1, 179)[:, None]
    given = np.array([0, 1] * 100)
    given[0], given[1:21] = 2, 1 - given[1:21]
    found = suspect_classes(Truth(CLASSIFICATION, tuple("abc"), given), Predictions(scores.argmax(1), scores))
    assert found.chances[0] < 0.2 and found.chances[1:21].min() > 0.8


@pytest.mark.parametrize("command", ["try", "dataset"])
def test_wrong_training_labels_come_first_and_the_list_can_be_trained_on(command, tmp_path):
    texts, true = tickets(1500, seed=3)
    given = [true[row - 1] if row % 8 == 0 else label for row, label in enumerate(true)]
    train = write_csv(tmp_path / "train.csv", ticket_id=range(1500), body=texts, topic=given)
    options = ["--experiments", 1, "--steps", 1] * (command == "dataset")
    sensitune(command, train, "--label", "topic", *options, "--out", tmp_path / "run")
    ended = sensitune("review", tmp_path / "run", "--count", 40, "--out", tmp_path / "review.csv")
    listed = pd.read_csv(tmp_path / "review.csv")
    assert list(listed) == ["ticket_id", "body", "topic", "suggested", "chance_wrong"]
    assert listed["chance_wrong"].is_monotonic_decreasing and "An estimated" in ended.out
    assert (listed["suggested"] == np.array(true)[listed["ticket_id"]]).mean() > 0.7
    assert read_corpus(tmp_path / "review.csv", ReadOptions(label="topic")).layout.form == "text"

    held_out = set(library.load(tmp_path / "run").snapshot().data.holdout.validation)
    sample = library.review(tmp_path / "run", count=100, test=True)
    assert held_out.isdisjoint(listed["ticket_id"]) and held_out >= set(sample.rows)
    assert list(sample.columns) == ["ticket_id", "body", "topic"]
    assert np.not_equal(sample.columns["topic"], np.array(true)[sample.rows]).mean() < 0.25


def test_missed_and_wrong_spans_are_found(tmp_path):
    documents = invoices(120)
    true = [spans for _, spans in documents]
    for row in range(0, 120, 10):
        text, (first, *others) = documents[row]
        wrong = [first._replace(label=others[-1].label)] if row % 20 else []
        documents[row] = text, (*wrong, *others)
    write_spans(tmp_path / "train.jsonl", documents)
    write_spans(tmp_path / "test.jsonl", invoices(10, seed=1))
    sensitune("try", tmp_path / "train.jsonl", "--test", tmp_path / "test.jsonl", "--out", tmp_path / "run")
    found = library.review(tmp_path / "run", count=12)
    restored = [
        {(span["label"], span["start"], span["end"]) for span in spans} == {span[:3] for span in true[row]}
        for row, spans in zip(found.rows, found.columns["suggested"], strict=True)
        if row % 10 == 0
    ]
    assert sum(restored) >= 9 and 3 < found.wrong < 24
    assert {"add", "replace"} <= {change.split()[0] for change in found.columns["suggested_change"]}
