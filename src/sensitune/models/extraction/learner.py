"""Trains the built-in extractor on subsets of one corpus."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import repeat
from typing import Any

import numpy as np

from sensitune.core.spans import SpanPredictions
from sensitune.core.types import Array, Params, Rows, State
from sensitune.models.extraction.examples import FieldExamples, field_examples, overlapping
from sensitune.models.extraction.extractor import Extractor, FieldModel
from sensitune.models.extraction.family import ExtractorFamily
from sensitune.models.extraction.features import EncodedTexts, encode
from sensitune.models.extraction.field_profile import RARE, FieldProfile
from sensitune.models.extraction.mining import FieldFit, FieldTrainingSet, mine
from sensitune.models.extraction.params import DEFAULTS, field_params
from sensitune.models.family import Learner, ModelOptions, TrainingData

# Over all fields. A problem that is kept saves time at the next cost, for about 24 bytes an entry.
_MAX_CACHED_ENTRIES = 10_000_000
# A search comes back to each of its folds with the next solver.
_CACHED_SUBSETS = 5


class ExtractionLearner(Learner):
    def __init__(
        self,
        data: TrainingData,
        options: ModelOptions,
        encode: Callable[[Sequence[str]], EncodedTexts] = encode,
        encoder_state: State | None = None,
    ) -> None:
        """`encoder_state` is stored with each model, for its family to make `encode` again."""
        train, self.encoder_state = data.train, encoder_state or {}
        self.labels, self.balance, self.weights = data.labels, options.balance_weights, train.weights
        self.encoded = encode(train.inputs)
        self.encoded_test = None if data.test_inputs is None else encode(data.test_inputs)
        self.examples = field_examples(train.inputs, self.encoded.tokens, train.targets, self.labels)
        self.overlaps = overlapping(self.examples)
        self.cap = options.max_fields_in_parallel
        self._set_up_process()

    def _set_up_process(self) -> None:
        # Every fit of this learner trains its fields here, whichever thread asks, so the cap holds for all.
        self._pool = ThreadPoolExecutor(self.cap)
        self._training_sets = lru_cache(_CACHED_SUBSETS)(
            partial(_training_sets, self.encoded, self.examples, self.weights, self.balance)
        )

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_pool": None, "_training_sets": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._set_up_process()

    def fit(self, rows: Rows, params: Params, previous: ExtractionFit | None) -> ExtractionFit:
        # Sorted, so that the order of an experiment has no effect on the model.
        rows, sample = np.sort(rows), ExtractorFamily.training_sample(rows)
        settings = [{**DEFAULTS, **field_params(params, label)} for label in self.labels]
        if previous and np.array_equal(previous.rows, rows):
            training_sets, exclusive = (
                [field.training for field in previous.mined],
                previous.extractor.exclusive,
            )
        else:
            training_sets = self._training_sets(rows.astype(np.int64).tobytes())
            exclusive = self._exclusive(rows)
        starts = previous.mined if previous else [None] * len(training_sets)
        mined = list(self._pool.map(mine, training_sets, settings, starts, repeat(sample)))
        fields = [
            FieldModel(one.scorer, own["threshold"], one.training.profile)
            for one, own in zip(mined, settings, strict=True)
        ]
        return ExtractionFit(self, rows, sample, mined, Extractor(self.labels, fields, exclusive))

    def _exclusive(self, rows: Rows) -> Array:
        """Mark the pairs of fields that rarely overlap in these rows, and so may not in predictions."""
        together = np.zeros((len(self.labels),) * 2)
        _, first, second = self.overlaps[np.isin(self.overlaps[:, 0], rows)].T
        np.add.at(together, (first, second), 1)
        documents = np.array([np.count_nonzero(examples.counts[rows]) for examples in self.examples])
        return together + together.T <= RARE * np.minimum.outer(documents, documents)


def _training_sets(
    encoded: EncodedTexts, fields: list[FieldExamples], weights: Array | None, balance: bool, subset: bytes
) -> list[FieldTrainingSet]:
    """Return each field's training set. The rows come as bytes, which a cache can hash."""
    rows, entries = np.frombuffer(subset, np.int64).copy(), _MAX_CACHED_ENTRIES // len(fields)
    return [
        FieldTrainingSet(encoded, field, rows, weights, balance, FieldProfile.learn(field, rows), entries)
        for field in fields
    ]


@dataclass(frozen=True)
class ExtractionFit:
    """Holds an extractor fitted on `rows`, with what the next fit needs for a warm start."""

    learner: ExtractionLearner
    rows: Rows
    # The training rows that the last round of mining scanned.
    sample: Rows
    mined: list[FieldFit]
    extractor: Extractor

    @property
    def converged(self) -> bool:
        return all(field.converged for field in self.mined)

    def predict(self, rows: Rows | None) -> SpanPredictions:
        found = [field.found for field in self.mined if field.found]
        if rows is not None and len(found) == len(self.mined) and np.array_equal(np.sort(rows), self.sample):
            return self.extractor.decode(self.learner.encoded, found).take(rows)
        encoded = self.learner.encoded_test if rows is None else self.learner.encoded
        assert encoded is not None
        return self.extractor.extract(encoded, rows)

    def state(self, *, standalone: bool) -> State:
        return {**self.extractor.state(), **self.learner.encoder_state}
