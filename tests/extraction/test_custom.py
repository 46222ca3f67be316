import numpy as np
import pytest
from sklearn.svm import SVC

from sensitune.core.errors import InputError
from sensitune.core.spans import Span
from sensitune.models.extraction.custom import CustomExtractorFamily
from tests.extraction.synthetic import f1_of, family_of, invoices, trained, without_offsets

TRAIN, TEST = invoices(10), invoices(5, seed=1)


class AfterCue:
    """Takes the rest of the line, wherever it sees the characters that preceded a field in training."""

    def __init__(self, reach=4):
        self.reach = reach

    def fit(self, texts, spans):
        golds = [(text, span) for text, own in zip(texts, spans, strict=True) for span in own]
        wanted = ("total", "number")
        self.cues = {text[s.start - self.reach : s.start]: s.label for text, s in golds if s.label in wanted}

    def predict(self, texts):
        starts = [
            [(text.index(c) + len(c), label) for c, label in self.cues.items() if c in text] for text in texts
        ]
        return [
            [{"label": label, "start": start, "end": text.index("\n", start)} for start, label in own]
            for text, own in zip(texts, starts, strict=True)
        ]


class Says:
    def __init__(self, answers):
        self.answers = answers

    def fit(self, texts, spans):
        pass

    def predict(self, texts):
        return self.answers


def only(documents, *labels):
    return [(text, tuple(span for span in spans if span.label in labels)) for text, spans in documents]


def test_its_spans_get_the_learned_form_and_it_is_stored():
    fit = trained(TRAIN, TEST, model=AfterCue())
    assert f1_of(fit.predict(None), only(TEST, "total", "number")) == 1
    stored = CustomExtractorFamily.restore(None, fit.state(standalone=True), None)
    assert stored.predict([text for text, _ in TEST]).documents() == fit.predict(None).documents()


def test_values_without_offsets_reach_it_with_offsets():
    fit = trained(without_offsets(only(TRAIN, "number")), TEST, model=AfterCue())
    assert f1_of(fit.predict(None), only(TEST, "number")) == 1


def test_fields_may_have_their_own_settings_and_the_users_object_is_left_alone():
    extractor, params = AfterCue(), {"reach": 4, "fields": {"total": {"reach": 60}}}
    said = trained(TRAIN, TEST, params, model=extractor).predict(None)
    assert f1_of(said, only(TEST, "number")) == 1
    assert vars(extractor) == {"reach": 4}


@pytest.mark.parametrize(
    ("answers", "complaint"),
    [
        ([], "0 answers for 1 texts"),
        ([[Span("other", 0, 1)]], "no training field"),
        ([[Span("total", 0, 10**6)]], "outside its text"),
        ([[Span("total")]], "neither offsets nor a value"),
        ([[Span("total", 0, 1, confidence=7)]], "between 0 and 1"),
        ([["B-total"]], "Return sensitune.Span"),
    ],
)
def test_a_wrong_answer_is_explained(answers, complaint):
    with pytest.raises(InputError, match=complaint):
        trained(TRAIN, model=Says(answers)).predict(np.array([0]))


def test_what_cannot_work_is_refused_before_any_fit():
    with pytest.raises(InputError, match="not an extractor"):
        family_of(TRAIN, SVC())
    with pytest.raises(InputError, match=r'no hyperparameter "raech"\. It has: reach'):
        family_of(TRAIN, AfterCue()).check_params({"raech": 3})
    with pytest.raises(InputError, match="cannot be given weights"):
        trained(TRAIN, model=AfterCue(), balance=True)
