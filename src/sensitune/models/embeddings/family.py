"""Adds the vectors of a frozen pretrained encoder to the words."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property, partial

from sensitune.core.task import TaskCoding
from sensitune.core.types import Array, State
from sensitune.data.corpus import Corpus
from sensitune.models.embeddings.encoder import MOST_PIECES, Encoder, encode_all
from sensitune.models.embeddings.files import EncoderFiles
from sensitune.models.embeddings.vector_cache import VectorCache
from sensitune.models.family import Learner, ModelOptions, Predictor, TrainingData
from sensitune.models.features.blocks import FEATURIZERS, texts_of
from sensitune.models.features.vectors import VectorFeaturizer
from sensitune.models.linear.family import LinearFamily
from sensitune.models.linear.learner import LinearLearner, LinearPredictor
from sensitune.models.linear.richer import RicherTextFamily

# The texts that a quick look at the data reads.
SAMPLE = 300
# The share of the letters that the encoder may fail to know.
MOST_UNKNOWN = 0.2


class EncoderFamily(LinearFamily):
    """Opens the encoder and keeps its vectors, for the family's class of each task."""

    name = "embeddings"
    expense = 30
    stores_steps = False
    libraries = (*LinearFamily.libraries, "onnxruntime", "tokenizers")

    def __init__(self, task: TaskCoding, train: Corpus, options: ModelOptions) -> None:
        super().__init__(task, train, options)
        self.title, self.phrase = "pretrained encoder model", "the pretrained encoder"
        self.encoder = Encoder.open(EncoderFiles.find(options.encoder))

    @staticmethod
    @abstractmethod
    def text_rows(encoder: Encoder, text: str) -> Array:
        """Return the vectors that the model needs of one text."""

    def fingerprint(self) -> str:
        return f"{super().fingerprint()} {self.encoder.identity['sha256']} {self.task.has_spans}"

    @cached_property
    def _cache(self) -> VectorCache:
        return VectorCache(partial(self.text_rows, self.encoder), self.fingerprint(), self.options.jobs)

    def filled_cache(self, data: TrainingData) -> VectorCache:
        parts = (inputs for inputs in (data.train.inputs, data.test_inputs) if inputs is not None)
        self._cache.fill([text for part in parts for text in texts_of(part, data.train.layout)], data.workspace)
        return self._cache


class EmbeddingsFamily(EncoderFamily, RicherTextFamily):
    @staticmethod
    def text_rows(encoder: Encoder, text: str) -> Array:
        return encoder.text_vector(text)

    def bind(self, data: TrainingData) -> Learner:
        blocks = {"vectors": VectorFeaturizer(self.encoder.identity, self.filled_cache(data).look_up).start}
        return LinearLearner(self.task, data, self.fit_defaults, self.options.balance_weights, blocks)

    @classmethod
    def restore(cls, task: TaskCoding, state: State, shared: State | None) -> Predictor:
        def featurizer(identity: State) -> VectorFeaturizer:
            return VectorFeaturizer(identity, partial(encode_all, Encoder.of_saved_model(identity).text_vector))

        return LinearPredictor.from_state(task, state, shared, {**FEATURIZERS, "vectors": featurizer})
