"""A user's own extractor as a family: fits it on some documents, and checks what it returns.

It needs `fit(texts, spans)` and `predict(texts)`. Its hyperparameters are set with `set_params`, if it has
that, and otherwise as attributes.
"""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from operator import index
from typing import Any

from sensitune.core.errors import InputError
from sensitune.core.spans import Span, SpanPredictions
from sensitune.core.task import TaskCoding
from sensitune.core.types import Params, Rows, State
from sensitune.data.corpus import Corpus, take_inputs
from sensitune.data.labels import each_label
from sensitune.models.estimator.fingerprint import fingerprint
from sensitune.models.estimator.pickled import pickled_state, unpickled
from sensitune.models.extraction.examples import field_examples, place_gold
from sensitune.models.extraction.field_profile import FieldProfile
from sensitune.models.extraction.params import check_by_field, field_params
from sensitune.models.extraction.tokens import tokenize
from sensitune.models.family import Family, Learner, ModelOptions, Predictor, TrainingData
from sensitune.models.seeding import seeded


def is_extractor(model: Any) -> bool:
    """Return whether it has `fit` and `predict`, and is not a scikit-learn classifier or regressor."""
    if isinstance(model, type) or not all(
        callable(getattr(model, name, None)) for name in ("fit", "predict")
    ):
        return False
    tags = model.__sklearn_tags__() if hasattr(model, "__sklearn_tags__") else None
    return getattr(tags, "estimator_type", None) is None


class CustomExtractorFamily(Family):
    name = "custom"
    stores_code = True
    deterministic = False

    def __init__(self, task: TaskCoding, train: Corpus, options: ModelOptions) -> None:
        super().__init__(task, train, options)
        if not is_extractor(options.model):
            raise InputError(
                f"The labels are fields to extract, and the model, {options.model!r:.60}, is not an "
                "extractor. Give an object with fit(texts, spans) and predict(texts), or leave out --model."
            )
        self.extractor, self.title = options.model, type(options.model).__name__
        self._fields = set(each_label(train))

    @classmethod
    def supports(cls, task: TaskCoding) -> bool:
        return task.has_spans

    def fingerprint(self) -> str:
        return fingerprint(self.extractor)

    def check_params(self, params: Params) -> Params:
        return check_by_field(params, self._check_names, self._fields)

    def bind(self, data: TrainingData) -> Learner:
        if self.options.balance_weights or data.train.weights is not None:
            raise InputError(
                f"{self.title} cannot be given weights. Leave out balance_weights and sample weights, "
                "and make any weighting one of its hyperparameters."
            )
        return CustomLearner(self.extractor, data, self.options.seed)

    @classmethod
    def restore(cls, task: TaskCoding, state: State, shared: State | None) -> Predictor:
        return unpickled(state)

    def _check_names(self, params: Params) -> Params:
        extractor = self.extractor
        if hasattr(extractor, "get_params"):
            known = list(extractor.get_params())
        elif hasattr(extractor, "set_params"):
            return params
        else:
            known = [
                name
                for name in dir(extractor)
                if name[0] != "_" and not callable(getattr(extractor, name, None))
            ]
        for name in params:
            if name not in known:
                raise InputError(
                    f'{self.title} has no hyperparameter "{name}". It has: {", ".join(known) or "none"}. '
                    "To add one, set it as an attribute in __init__."
                )
        return params


class CustomLearner(Learner):
    def __init__(self, extractor: Any, data: TrainingData, seed: int) -> None:
        self.extractor, self.data, self.seed = extractor, data, seed
        texts, targets = data.train.inputs, data.train.targets
        tokens = tokenize(texts)
        self.examples = field_examples(texts, tokens, targets, data.labels)
        # A value without offsets is given once for each place where it stands.
        self.spans: list[list[Span]] = [[] for _ in texts]
        for document, gold, places, _ in place_gold(texts, tokens, targets):
            found = [tokens.characters(document, *place) for place in places if gold.start is None]
            self.spans[document] += [gold._replace(start=start, end=end) for start, end in found] or [gold]

    def fit(self, rows: Rows, params: Params, previous: Any) -> CustomFit:
        labels = self.data.labels
        by_field = [field_params(params, label) for label in labels]
        distinct = [own for place, own in enumerate(by_field) if by_field.index(own) == place]
        fitted = [
            (
                self._fitted(rows, own),
                {label for label, other in zip(labels, by_field, strict=True) if other == own},
            )
            for own in distinct
        ]
        habits = {
            label: FieldProfile.learn(examples, rows)
            for label, examples in zip(labels, self.examples, strict=True)
        }
        return CustomFit(self.data, CustomPredictor(fitted, habits, self.seed))

    def _fitted(self, rows: Rows, params: Params) -> Any:
        extractor, params = deepcopy((self.extractor, params))
        if hasattr(extractor, "set_params"):
            extractor.set_params(**params)
        else:
            for name, value in params.items():
                setattr(extractor, name, value)
        with seeded(self.seed):
            extractor.fit(take_inputs(self.data.train.inputs, rows), [list(self.spans[row]) for row in rows])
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
        """Drop a value's further occurrences, in fields whose gold names each value once."""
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
    data: TrainingData
    predictor: CustomPredictor
    converged = True

    def predict(self, rows: Rows | None) -> SpanPredictions:
        inputs: Any = self.data.test_inputs if rows is None else take_inputs(self.data.train.inputs, rows)
        return self.predictor.predict(inputs)

    def state(self, *, standalone: bool) -> State:
        return pickled_state(self.predictor)
