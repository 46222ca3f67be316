"""The linear family's extractor: its hyperparameters are those of a multi-label linear model, by field."""

from collections.abc import Hashable

import numpy as np

from sensitune.core.task import TaskCoding
from sensitune.core.types import Params, Rows, State
from sensitune.data.corpus import Corpus
from sensitune.data.labels import each_label
from sensitune.models.extraction.params import DEFAULTS, check_by_field
from sensitune.models.family import Learner, ModelOptions, Predictor, TrainingData, sample_of
from sensitune.models.linear.family import LinearFamily


class ExtractorFamily(LinearFamily):
    convergence_remedy = "With --param, give a lower cost or another solver."
    revision = 7

    def __init__(self, task: TaskCoding, train: Corpus, options: ModelOptions) -> None:
        super().__init__(task, train, options)
        self.fields = set(each_label(train))

    @classmethod
    def supports(cls, task: TaskCoding) -> bool:
        return task.has_spans

    @classmethod
    def training_sample(cls, rows: Rows) -> Rows:
        """Take a fifth, whatever the rows' order. Mining scans these in every round, and seldom the rest."""
        return sample_of(np.sort(rows), max(len(rows) // 5, 10))

    def has_param(self, name: str) -> bool:
        return name == "fields" or super().has_param(name)

    def check_params(self, params: Params) -> Params:
        return check_by_field(params, super().check_params, self.fields)

    def chain_position(self, params: Params) -> tuple[Hashable, float]:
        return super().chain_position({**DEFAULTS, **params})

    def gives_probabilities(self, params: Params) -> bool:
        return False

    def bind(self, data: TrainingData) -> Learner:
        from sensitune.models.extraction.learner import ExtractionLearner

        return ExtractionLearner(data, self.options)

    @classmethod
    def restore(cls, task: TaskCoding, state: State, shared: State | None) -> Predictor:
        from sensitune.models.extraction.extractor import Extractor

        return Extractor.from_state(state)
