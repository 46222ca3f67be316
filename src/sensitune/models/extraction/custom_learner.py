"""Fits a user's extractor on some of a study's documents, and checks what it returns."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from operator import index
from typing import Any

from sensitune.core.errors import InputError
from sensitune.core.spans import Span, SpanPredictions
from sensitune.core.types import Params, Rows, State
from sensitune.data.corpus import take_inputs
from sensitune.models.estimator.pickled import pickled_state
from sensitune.models.extraction.examples import field_examples, place_gold
from sensitune.models.extraction.field_profile import FieldProfile
from sensitune.models.extraction.settings import settings_of
from sensitune.models.extraction.tokens import tokenize
from sensitune.models.protocol import Material
from sensitune.models.seeding import seeded


class CustomLearner:
    def __init__(self, extractor: Any, material: Material) -> None:
        self.extractor, self.material = extractor, material
        texts, targets = material.train.inputs, material.train.targets
        tokens = tokenize(texts)
        self.examples = field_examples(texts, tokens, targets, material.labels)
        # A value without offsets is given once for each place where it stands.
        self.spans: list[list[Span]] = [[] for _ in texts]
        for document, gold, places, _ in place_gold(texts, tokens, targets):
            found = [tokens.characters(document, *place) for place in places if gold.start is None]
            self.spans[document] += [gold._replace(start=start, end=end) for start, end in found] or [gold]

    def fit(self, rows: Rows, params: Params, previous: Any) -> "CustomFit":
        labels = self.material.labels
        settings = [settings_of(params, label) for label in labels]
        distinct = [own for place, own in enumerate(settings) if settings.index(own) == place]
        fitted = [
            (
                self._fitted(rows, own),
                {label for label, other in zip(labels, settings, strict=True) if other == own},
            )
            for own in distinct
        ]
        habits = {
            label: FieldProfile.learn(examples, rows)
            for label, examples in zip(labels, self.examples, strict=True)
        }
        return CustomFit(self.material, CustomPredictor(fitted, habits, self.material.seed))

    def shared_state(self) -> State:
        return {}

    def _fitted(self, rows: Rows, settings: Params) -> Any:
        extractor, settings = deepcopy((self.extractor, settings))
        if hasattr(extractor, "set_params"):
            extractor.set_params(**settings)
        else:
            for name, value in settings.items():
                setattr(extractor, name, value)
        with seeded(self.material.seed):
            extractor.fit(
                take_inputs(self.material.train.inputs, rows), [list(self.spans[row]) for row in rows]
            )
        return extractor


@dataclass(frozen=True)
class CustomPredictor:
    # Each trained extractor, with the fields that are taken from it.
    fitted: list[tuple[Any, set[str]]]
    habits: dict[str, FieldProfile]
    seed: int

    def predict(self, inputs: Sequence[str]) -> SpanPredictions:
        documents: list[list[Span]] = [[] for _ in inputs]
        for extractor, labels in self.fitted:
            with seeded(self.seed):
                answers = list(extractor.predict(list(inputs)))
            if len(answers) != len(inputs):
                raise InputError(
                    f"The extractor's predict gave {len(answers)} answers for {len(inputs)} texts. "
                    "Return one list of spans for each text."
                )
            for document, text, answer in zip(documents, inputs, answers, strict=True):
                spans = (self._completed(given, text) for given in answer)
                document += (span for span in spans if span.label in labels)
        return SpanPredictions.from_documents(list(map(self._once_each, documents)), list(self.habits))

    def _completed(self, given: Any, text: str) -> Span:
        try:
            span = Span(**given) if isinstance(given, Mapping) else Span._make(given)
            if span.label not in self.habits:
                raise ValueError("its label is no training field")
            if span.confidence is not None and not 0 <= span.confidence <= 1:
                raise ValueError("its confidence is not between 0 and 1")
            if span.start is None or span.end is None:
                if span.value is None:
                    raise ValueError("it has neither offsets nor a value")
                return span._replace(start=None, end=None, value=str(span.value))
            if not 0 <= index(span.start) < index(span.end) <= len(text):
                raise ValueError(f"it lies outside its text of {len(text)} characters")
        except (TypeError, ValueError) as error:
            raise InputError(
                f"The extractor's predict gave {given!r:.100}: {error}. Return sensitune.Span objects, or "
                "dictionaries with label, start and end, and if you like value and confidence."
            ) from None
        if span.value is None:
            return span._replace(value=self.habits[span.label].normaliser(text[span.start : span.end]))
        return span._replace(value=str(span.value))

    def _once_each(self, spans: list[Span]) -> list[Span]:
        """Where the gold names a value once, its other occurrences are dropped."""
        kept: dict[tuple[Any, ...], Span] = {}
        for span in sorted(spans, key=lambda span: -(span.confidence or 0)):
            place = (
                ()
                if self.habits[span.label].distinct
                else (span.start, span.end, span.start is None and len(kept))
            )
            kept.setdefault((span.label, span.value, *place), span)
        return sorted(kept.values(), key=lambda span: span.start or 0)


@dataclass(frozen=True)
class CustomFit:
    material: Material
    predictor: CustomPredictor
    converged = True

    def predict(self, rows: Rows | None) -> SpanPredictions:
        inputs: Any = (
            self.material.test_inputs if rows is None else take_inputs(self.material.train.inputs, rows)
        )
        return self.predictor.predict(inputs)

    def state(self, *, standalone: bool) -> State:
        return pickled_state(self.predictor)
