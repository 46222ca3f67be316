"""Adds the vectors of a frozen pretrained encoder to the words."""

from collections.abc import Sequence

import numpy as np

from sensitune.core.task import TaskCoding
from sensitune.core.types import Array, State
from sensitune.data.corpus import Corpus
from sensitune.models.embeddings.encoder import MOST_PIECES, Encoder, encode_each
from sensitune.models.embeddings.featurizer import VectorFeaturizer
from sensitune.models.embeddings.files import EncoderFiles
from sensitune.models.embeddings.vector_cache import VectorCache
from sensitune.models.family import Learner, ModelOptions, Predictor, TrainingData
from sensitune.models.features.blocks import FEATURIZERS, texts_of
from sensitune.models.linear.learner import LinearLearner, LinearPredictor
from sensitune.models.linear.richer import RicherTextFamily


class EmbeddingsFamily(RicherTextFamily):
    name = "embeddings"
    expense = 30
    libraries = (*RicherTextFamily.libraries, "onnxruntime", "tokenizers")

    def __init__(self, task: TaskCoding, train: Corpus, options: ModelOptions) -> None:
        super().__init__(task, train, options)
        self.title, self.phrase = "pretrained encoder model", "the pretrained encoder"
        self.encoder = Encoder.open(EncoderFiles.find(options.encoder))
        self._vectors = VectorCache(self.encoder.text_vector, self.fingerprint(), options.jobs)

    def fingerprint(self) -> str:
        return f"{super().fingerprint()} {self.encoder.identity['sha256']} {MOST_PIECES}"

    def bind(self, data: TrainingData) -> Learner:
        parts = (inputs for inputs in (data.train.inputs, data.test_inputs) if inputs is not None)
        self._vectors.fill(
            [t for inputs in parts for t in texts_of(inputs, data.train.layout)], data.workspace
        )
        blocks = {"vectors": VectorFeaturizer(self.encoder.identity, self._vectors.look_up).start}
        return LinearLearner(self.task, data, self.fit_defaults, self.options.balance_weights, blocks)

    @classmethod
    def restore(cls, task: TaskCoding, state: State, shared: State | None) -> Predictor:
        def featurizer(identity: State) -> VectorFeaturizer:
            encoder = Encoder.of_saved_model(identity)

            def embed(texts: Sequence[str]) -> Array:
                return np.concatenate(list(encode_each(encoder.text_vector, texts, None)))

            return VectorFeaturizer(identity, embed)

        return LinearPredictor.from_state(task, state, shared, {**FEATURIZERS, "vectors": featurizer})
