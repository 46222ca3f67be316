"""What a finished run promises, on sentences whose names a model cannot always get right."""

import json
import random
from collections import Counter

import numpy as np
import pytest

from sensitune import Span, dataset_sensitivity, hyperparameter_sensitivity
from sensitune.data.corpus import ReadOptions
from sensitune.data.reading import read_corpus
from tests.commands import QUICK, attempt, sensitune, summary_of
from tests.extraction.synthetic import invoices, joined, name, write_spans

# The words before a name, and the chance that it is then a person. Otherwise it is a place.
CUES = {"We thanked ": 0.98, "We heard of ": 0.7, "We saw ": 0.35, "We flew to ": 0.02}
STEP = "run/dataset/experiment_2/step_02"


def sentences(count, seed):
    rng = random.Random(seed)
    return [
        joined(
            [cue, ("person" if rng.random() < CUES[cue] else "place", name(rng)), f" {rng.randrange(999)}"]
        )
        for cue in rng.choices(list(CUES), k=count)
    ]


TRAIN, TEST = sentences(400, 0), sentences(600, 1)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    files = [write_spans(folder / "train.jsonl", TRAIN), "--test", write_spans(folder / "test.jsonl", TEST)]
    return folder, summary_of("run", *files, *QUICK, "--out", folder / "run")


def judged(folder, model="run"):
    """The confidence of each span that `predict` prints, and whether it is right."""
    lines = sensitune("predict", folder / model, folder / "test.jsonl").lines
    return np.array(
        [
            (span["confidence"], Span(span["label"], span["start"], span["end"]) in gold)
            for line, (_, gold) in zip(lines, TEST, strict=True)
            for span in line["spans"]
        ]
    ).T


def f1_of(right):
    return 2 * right.sum() / (len(right) + len(TEST))


def test_the_reported_score_is_that_of_what_predict_prints(finished):
    folder, summary = finished
    _, right = judged(folder)
    assert 0.6 < f1_of(right) < 0.9
    assert summary["hyperparameters"]["best"]["test"]["value"] == pytest.approx(f1_of(right))
    assert summary["test"]["precision_micro"]["value"] == pytest.approx(right.mean())


def test_a_steps_model_gives_its_stored_predictions_and_score(finished):
    folder, summary = finished
    printed = sensitune("predict", folder / STEP, folder / "test.jsonl").out
    assert printed == (folder / STEP / "predictions.jsonl").read_text()
    reported = summary["dataset"]["steps"][2]["experiments"][1]["score"]["value"]
    assert reported == pytest.approx(f1_of(judged(folder, STEP)[1]))


def test_confidences_are_the_share_of_unseen_values_that_are_right(finished):
    confidences, right = judged(finished[0])
    thirds = np.array_split(np.argsort(confidences), 3)
    said, seen = ([column[third].mean() for third in thirds] for column in (confidences, right))
    assert seen[2] > seen[0] + 0.25
    assert said == pytest.approx(seen, abs=0.09)


def test_another_metric_needs_no_fit(finished):
    folder, summary = finished
    again = summary_of("report", folder / "run", "--metric", "accuracy")
    f1 = summary["test"]["f1_micro"]["value"]
    assert again["dataset"]["steps"][0]["score"]["value"] == pytest.approx(f1 / (2 - f1))
    for field in again["fields"].values():
        assert field["dataset"]["steps"][0]["score"] == field["scores"]["accuracy"]


def test_a_steps_training_set_is_exported_with_its_spans(finished, tmp_path):
    sensitune("export", finished[0] / STEP, tmp_path / "step.jsonl")
    read = read_corpus(tmp_path / "step.jsonl", ReadOptions())
    data = finished[1]["data"]
    assert len(read) == round(0.9 * (len(TRAIN) - data["copies_of_test"]))
    assert Counter(zip(read.inputs, read.targets, strict=True)) <= Counter(TRAIN)


def test_the_python_functions_take_lists_of_spans(finished):
    (texts, spans), (test_texts, test_spans) = (zip(*part, strict=True) for part in (TRAIN, TEST))
    triples = [[(span.start, span.end, span.label) for span in own] for own in spans]
    test = {"X_test": test_texts, "y_test": test_spans}
    tuned = hyperparameter_sensitivity(None, texts, triples, space={"cost": [0.5, 4]}, folds=3, **test)
    assert tuned.summary["hyperparameters"] == finished[1]["hyperparameters"]
    printed = sensitune("predict", finished[0] / "run", finished[0] / "test.jsonl").lines
    assert list(tuned.predict(test_texts)) == [line["spans"] for line in printed]
    drawn = dataset_sensitivity(None, texts, spans, params=tuned.best_params, experiments=2, steps=2, **test)
    assert drawn.summary["dataset"]["steps"] == finished[1]["dataset"]["steps"]


def test_grouping_by_a_field_keeps_each_of_its_values_on_one_side(tmp_path):
    def supplied_by(supplier, document):
        text, spans = document
        return f"{text}\n{supplier}", (spans[1], Span("vendor", len(text) + 1, len(text) + 1 + len(supplier)))

    documents = [supplied_by(f"Firm {row % 10}", one) for row, one in enumerate(invoices(40))]
    train, run = write_spans(tmp_path / "train.jsonl", documents), tmp_path / "run"
    sensitune("tune", train, "--group", "vendor", "--param", "cost=1", "--folds", 2, "--out", run)

    def vendors(file, *options):
        sensitune("export", run, tmp_path / file, *options)
        return {json.loads(line)["text"][-6:] for line in (tmp_path / file).read_text().splitlines()}

    trained, tested = vendors("trained.jsonl"), vendors("tested.jsonl", "--test")
    assert (len(trained), len(tested), len(trained | tested)) == (8, 2, 10)


def test_balanced_weights_reach_the_fits(finished, tmp_path):
    def recall(out, *options):
        arguments = [finished[0] / "train.jsonl", "--param", "cost=0.001", "--folds", 2, "--out", out]
        return summary_of("tune", *arguments, *options)["test"]["recall_micro"]["value"]

    assert recall(tmp_path / "balanced", "--balance-weights") > recall(tmp_path / "plain")


class ThirdWord:
    label = "place"

    def fit(self, texts, spans):
        pass

    def predict(self, texts):
        return [[Span(self.label, 11, text.rindex(" "))] * text.startswith("We thanked") for text in texts]


def test_a_custom_extractor_is_tuned_saved_and_trusted_only_on_request(finished, tmp_path):
    test, run = finished[0] / "test.jsonl", tmp_path / "run"
    options = ["--model", f"{__name__}:ThirdWord", "--param", "label=place,person", "--jobs", 1, "--out", run]
    summary = summary_of("tune", finished[0] / "train.jsonl", "--test", test, *options)
    assert summary["fields"]["person"]["params"] == {"label": "person"}
    assert attempt("predict", run, test).code == 2
    lines = sensitune("predict", run, test, "--trust").lines
    people = [span for line in lines for span in line["spans"] if span["label"] == "person"]
    assert len(people) == sum(text.startswith("We thanked") for text, _ in TEST)
    assert people[0]["confidence"] == pytest.approx(0.98, abs=0.05)


class Lookup:
    """Finds the names after its cues. With `places` it takes them for places, and otherwise for people."""

    places, lazy = False, False

    def fit(self, texts, spans):
        return self

    def predict(self, texts):
        cue, label = ("We flew to ", "place") if self.places else ("We thanked ", "person")
        found = (text.startswith(cue) and not (self.lazy and self.places) for text in texts)
        return [
            [Span(label, len(cue), text.rindex(" "))] if is_found else []
            for text, is_found in zip(texts, found, strict=True)
        ]


@pytest.mark.parametrize(
    "grids", [[{"lazy": [True]}, {"places": [True]}], [{"lazy": [False]}, {"places": [True]}]]
)
def test_a_field_with_its_own_params_inherits_none_from_the_winner(grids):
    documents = [one for one in TRAIN if one[0].startswith("We thanked")]
    documents += [one for one in TRAIN if one[0].startswith("We flew")][:60]
    summary = hyperparameter_sensitivity(Lookup(), *zip(*documents, strict=True), space=grids, jobs=1).summary
    assert summary["hyperparameters"]["best"]["params"] == {"lazy": grids[0]["lazy"][0]}
    assert summary["fields"]["place"]["params"] == {"places": True}
    assert [summary["fields"][label]["own_params"] for label in ("person", "place")] == [False, True]
    assert summary["test"]["f1_micro"]["value"] > 0.9


def test_a_field_is_scored_alike_in_training_and_in_the_test_set():
    # The name stands twice. Training gives its value, and the test set marks its second place.
    def repeated(seed):
        who = name(random.Random(seed))
        return f"We thanked {who} and {who} {seed}", who

    train = [(text, [Span("person", value=who)]) for text, who in map(repeated, range(60))]
    test = [
        (text, [Span("person", text.rindex(who), text.rindex(who) + len(who))])
        for text, who in map(repeated, range(60, 90))
    ]
    (texts, spans), (test_texts, test_spans) = zip(*train, strict=True), zip(*test, strict=True)
    result = dataset_sensitivity(
        None, texts, spans, X_test=test_texts, y_test=test_spans, steps=1, experiments=1
    )
    assert result.summary["fields"]["person"]["scored_by"] == "value"
    assert result.summary["test"]["f1_micro"]["value"] == 1


def test_params_for_an_unknown_field_are_refused():
    with pytest.raises(ValueError, match='"persons", which the training data lacks'):
        dataset_sensitivity(None, *zip(*TRAIN, strict=True), params={"fields": {"persons": {"cost": 2}}})
