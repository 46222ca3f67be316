import random

import numpy as np
import pytest
from seqeval.metrics import classification_report
from seqeval.scheme import IOB2, Entities

from sensitune.core.predictions import Truth
from sensitune.core.spans import Span, SpanPredictions
from sensitune.data.corpus import ReadOptions
from sensitune.data.reading import read_corpus
from sensitune.stats.inputs import PooledTrial, Scoring
from sensitune.stats.scores import plain_score
from sensitune.tasks import EXTRACTION
from sensitune.tasks.extraction.by_field import better_by_field, field_predictions, field_truth
from sensitune.tasks.extraction.calibration import Calibration
from sensitune.tasks.extraction.gold import count_outcomes
from sensitune.tasks.extraction.mistakes import confusions_by_field, mistakes_by_field, unmatched_values
from sensitune.tasks.extraction.summary import automation_curve
from tests.extraction.synthetic import corpus_of

LABELS = ("LOC", "ORG", "PER")
# A span's first, middle and last tag, and that of a span of one token.
SCHEMES = {"IOB1": "IIII", "IOB2": "BIIB", "BILOU": "BILU", "IOBES": "BIES"}


def random_tags(rng):
    tags = []
    while len(tags) < 8:
        label = rng.choice(LABELS)
        tags += ["O"] if rng.random() < 0.4 else [f"B-{label}"] + [f"I-{label}"] * rng.randrange(3)
    return tags[:8]


def read_as_conll(path, sentences, scheme):
    first, middle, last, unit = SCHEMES[scheme]
    blocks = []
    for number, (sentence, entities) in enumerate(
        zip(sentences, Entities(sentences, IOB2).entities, strict=True)
    ):
        tags = ["O"] * len(sentence)
        for entity in entities:
            length = entity.end - entity.start
            prefixes = [unit] if length == 1 else [first, *middle * (length - 2), last]
            if scheme == "IOB1" and entity.start and tags[entity.start - 1][2:] == entity.tag:
                prefixes[0] = "B"
            tags[entity.start : entity.end] = [f"{prefix}-{entity.tag}" for prefix in prefixes]
        blocks.append("".join(f"w{number}x{place} {tag}\n" for place, tag in enumerate(tags)))
    path.write_text("\n".join(blocks))
    return read_corpus(path, ReadOptions())


@pytest.mark.parametrize("scheme", SCHEMES)
def test_span_scores_equal_seqevals_in_strict_mode_in_every_scheme(tmp_path, scheme):
    rng = random.Random(0)
    true = [random_tags(rng) for _ in range(200)]
    said = [tags if rng.random() < 0.5 else random_tags(rng) for tags in true]
    gold = EXTRACTION.gold(read_as_conll(tmp_path / "true.conll", true, scheme), LABELS)
    spans = read_as_conll(tmp_path / "said.conll", said, scheme).targets
    tallies = gold.scorable(SpanPredictions.from_documents(spans, LABELS))
    truth = Truth(EXTRACTION, LABELS, gold.counts)

    report = classification_report(true, said, mode="strict", scheme=IOB2, output_dict=True)
    for ours, theirs in {"precision": "precision", "recall": "recall", "f1": "f1-score"}.items():
        for average in ("micro", "macro", "weighted"):
            score = plain_score(truth, tallies, Scoring(f"{ours}_{average}"))
            assert score == pytest.approx(report[f"{average} avg"][theirs], abs=1e-12)
        for field, label in enumerate(LABELS):
            score = plain_score(field_truth(truth, field), field_predictions(tallies, field), Scoring(ours))
            assert score == pytest.approx(report[label][theirs], abs=1e-12)


def test_values_match_once_each_and_a_wrong_one_is_both_a_false_positive_and_a_false_negative():
    def values(*rows):
        return [tuple(Span("v", value=value) for value in row) for row in rows]

    documents = [("", spans) for spans in values(["a b"], ["1"], ["1", "1", "2"], [], ["lost"])]
    said = SpanPredictions.from_documents(values(["a\n b"], ["7"], ["1", "2", "2"], ["9"], []), ["v"])
    gold = EXTRACTION.gold(corpus_of(documents), ["v"])
    tallies = gold.scorable(said)
    assert tallies.values[:, 0].tolist() == [[1, 0, 0], [0, 1, 1], [2, 1, 1], [0, 1, 0], [0, 0, 1]]
    assert plain_score(Truth(EXTRACTION, ("v",), gold.counts), tallies, Scoring("accuracy")) == 3 / 9
    rows = np.array([2, 0, 2])
    assert np.array_equal(gold.scorable(said.take(rows), rows).values, tallies.values[rows])


def test_predictions_survive_taking_joining_and_storing():
    documents = [(Span("b", 0, 2, "ab", 1, 0.25), Span("a", value="x")), (), (Span("a", 3, 4, "c"),)]
    predictions = SpanPredictions.from_documents(documents, ["a", "b"])
    parts = [predictions.take(np.array(rows, int)) for rows in ([2, 1], [], [0])]
    assert SpanPredictions.from_state(SpanPredictions.join(parts).state()).documents() == documents[::-1]


def test_each_kind_of_mistake_is_told_apart_and_shown_in_context():
    text, gold_span = "pay 10.50 or 99", Span("sum", 4, 9, "10.5")
    cases = {
        "boundary": ([gold_span], [Span("sum", 4, 6, "10")]),
        "form": ([gold_span], [Span("sum", 4, 9, "10.50")]),
        "wrong": ([gold_span], [Span("sum", 13, 15, "99")]),
        "surplus": ([gold_span], [gold_span, Span("sum", 13, 15, "99")]),
        "missed": ([gold_span], []),
        "unfindable": ([Span("sum", value="42")], []),
    }
    gold = EXTRACTION.gold(corpus_of([(text, tuple(true)) for true, _ in cases.values()]), ["sum"])
    said = SpanPredictions.from_documents([spans for _, spans in cases.values()], ["sum"])
    unmatched = unmatched_values(gold, said, gold.hits(said))
    kinds = mistakes_by_field(gold, unmatched, examples=True)["sum"]
    assert [(kind["kind"], kind["count"]) for kind in kinds] == [(kind, 1) for kind in cases]
    shown = {"document": "0", "expected": "10.5", "predicted": "10", "before": "pay ", "marked": "10"}
    assert kinds[0]["examples"] == [{**shown, "after": ".50 or 99"}]
    assert not any(kind["examples"] for kind in mistakes_by_field(gold, unmatched, examples=False)["sum"])


def test_a_value_that_is_extracted_as_another_field_is_a_confusion():
    text, net, tax = "net 10 tax 2", Span("net", 4, 6), Span("tax", 11, 12)
    gold = EXTRACTION.gold(corpus_of([(text, (net, tax))] * 2), ["net", "tax"])
    documents = [[Span("tax", 4, 6, "10")], [Span("tax", 0, 3, "net")]]
    said = SpanPredictions.from_documents(documents, ["net", "tax"])
    unmatched = unmatched_values(gold, said, gold.hits(said))
    found = confusions_by_field(gold, unmatched, examples=True)
    [confusion] = found["net"]
    assert (confusion["predicted"], confusion["count"], found["tax"]) == ("tax", 1, [])
    assert confusion["examples"][0]["marked"] == "10"
    assert confusions_by_field(gold, unmatched, examples=False)["net"][0]["examples"] == []


def test_calibration_recovers_each_fields_true_chances():
    rng = np.random.default_rng(0)
    odds, fields = rng.normal(size=6000), np.arange(6000) % 2
    chances = 1 / (1 + np.exp(-np.where(fields, 3 * odds + 1, odds / 2 - 1)))
    spans = [
        Span("ab"[f], value="v", confidence=1 / (1 + np.exp(-x))) for f, x in zip(fields, odds, strict=True)
    ]
    said = SpanPredictions.from_documents([spans], ["a", "b", "never"])
    calibration = Calibration.from_state(Calibration.learn(said, rng.random(6000) < chances).state())
    assert np.abs(calibration.apply(said).confidences - chances).mean() < 0.015


def test_a_few_right_values_earn_no_certainty():
    said = SpanPredictions.from_documents([[Span("a", value="v")] * 5], ["a"])
    assert 0.7 < Calibration.learn(said, np.ones(5, bool)).apply(said).confidences[0] < 0.95


def test_the_automation_curve_accepts_the_most_confident_values_first():
    truth = Truth(EXTRACTION, ("a",), np.ones((5, 1), int))
    confidences, hits = np.array([0.9, 0.5, 0.9, 0.7]), np.array([True, False, True, True])
    curve = automation_curve(truth, np.arange(4), confidences, hits, Scoring("f1_micro"))
    points = [(p["confidence"], p["share"], p["precision"]["value"], p["recall"]) for p in curve]
    assert points == [(0.9, 0.5, 1.0, 0.4), (0.7, 0.75, 1.0, 0.6), (0.5, 1.0, 0.75, 0.6)]
    assert curve[0]["precision"]["low"] < 0.6


def test_a_field_leaves_the_winner_on_evidence_and_seldom_by_chance():
    rng, documents, fields = np.random.default_rng(0), 200, 41
    truth = Truth(EXTRACTION, tuple(map(str, range(fields))), np.ones((documents, fields), int))
    owners, columns = np.divmod(np.arange(documents * fields), fields)

    def trial(first_field):
        hits = rng.random(len(owners)) < np.where(columns == 0, first_field, 0.7)
        return PooledTrial({}, count_outcomes(truth.values, owners, columns, hits))

    trials = [trial(0.7), PooledTrial({}, None, error="failed"), trial(0.95), trial(0.7), trial(0.7)]
    better = better_by_field(truth, trials, 0, Scoring("f1_micro"))
    assert better.pop("0") == 2
    assert len(better) <= 5
