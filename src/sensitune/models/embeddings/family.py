"""Adds the vectors of a frozen pretrained encoder to the words."""

import re
from abc import abstractmethod
from functools import cached_property, partial
from importlib import metadata
from statistics import fmean
from typing import ClassVar

from sensitune.core.task import TaskCoding
from sensitune.core.types import Array, State
from sensitune.data.corpus import Corpus
from sensitune.models.embeddings.encoder import Encoder, encode_all
from sensitune.models.embeddings.files import MULTILINGUAL_ENCODER, EncoderFiles
from sensitune.models.embeddings.vector_cache import VectorCache
from sensitune.models.family import Learner, ModelOptions, Predictor, TrainingData
from sensitune.models.features.blocks import FEATURIZERS, texts_of
from sensitune.models.features.vectors import VectorFeaturizer
from sensitune.models.linear.family import LinearFamily
from sensitune.models.linear.learner import LinearLearner, LinearPredictor
from sensitune.models.linear.richer import RicherTextFamily

# How many texts a quick look at the data reads, and how many words of each.
SAMPLE_TEXTS, SAMPLE_WORDS = 300, 20
# Shorter words take a piece for each letter in any language.
_WORD = re.compile(r"[^\W\d_]{4,40}")
MOST_ROWS = 100_000
# Of a default run on two cores: encoding a piece with the default encoder, and all the fits of a row.
SECONDS_PER_PIECE, SECONDS_PER_ROW = 3e-5, 1.2e-4


class EncoderFamily(LinearFamily):
    """Opens the encoder and keeps its vectors, for the family's class of each task."""

    name = "embeddings"
    expense = 30
    stores_steps = False
    libraries = (*LinearFamily.libraries, "onnxruntime", "tokenizers")
    # The most pieces, which users know as tokens, that a default comparison encodes.
    most_pieces: ClassVar[int]

    def __init__(self, task: TaskCoding, train: Corpus, options: ModelOptions) -> None:
        super().__init__(task, train, options)
        self.title, self.phrase = "pretrained encoder model", "the pretrained encoder"
        self.encoder = Encoder.open(EncoderFiles.find(options.encoder))

    @staticmethod
    @abstractmethod
    def text_rows(encoder: Encoder, text: str) -> Array:
        """Return the vectors that the model needs of one text."""

    @abstractmethod
    def count_pieces(self, text: str) -> int:
        """Return how many pieces of a text the encoder reads."""

    @abstractmethod
    def fitting_seconds(self, train: Corpus) -> float:
        """Estimate the part of `estimated_seconds` that follows encoding."""

    def reason_to_skip(self, train: Corpus) -> str | None:
        sample = _sample(texts_of(train.inputs, train.layout))
        words = [word for text in sample for word in _WORD.findall(text)[:SAMPLE_WORDS]]
        if 2 * sum(len(word) for word in words if self.encoder.can_read(word)) >= sum(map(len, words)):
            return None
        return (
            "The encoder cannot read the script of most of these words. Choose one that can with --encoder, "
            f"such as {MULTILINGUAL_ENCODER}."
        )

    def size_limit(self, train: Corpus) -> str | None:
        if len(train) > MOST_ROWS:
            return f"{MOST_ROWS:,} rows"
        return f"{self.most_pieces:,} tokens" if self.total_pieces(train) > self.most_pieces else None

    def estimated_seconds(self, train: Corpus) -> float:
        # A network's work grows with the square of its width. A test set adds about a quarter.
        slowness = (self.encoder.piece_dimensions / 384) ** 2 * self.encoder.network.slowness
        return 1.25 * slowness * SECONDS_PER_PIECE * self.total_pieces(train) + self.fitting_seconds(train)

    def total_pieces(self, train: Corpus) -> float:
        """Estimate the pieces of the distinct texts from a sample of them."""
        texts = list(dict.fromkeys(texts_of(train.inputs, train.layout)))
        return len(texts) * fmean(map(self.count_pieces, _sample(texts)))

    def fingerprint(self) -> str:
        versions = " ".join(map(metadata.version, self.encoder.network.libraries))
        return f"{super().fingerprint()} {self.encoder.identity['sha256']} {versions}"

    @cached_property
    def _cache(self) -> VectorCache:
        fingerprint = f"{self.fingerprint()} {self.text_rows.__qualname__}"
        return VectorCache(partial(self.text_rows, self.encoder), fingerprint, self.options.jobs)

    def filled_cache(self, data: TrainingData) -> VectorCache:
        parts = (inputs for inputs in (data.train.inputs, data.test_inputs) if inputs is not None)
        self._cache.fill(
            [text for part in parts for text in texts_of(part, data.train.layout)], data.workspace
        )
        return self._cache


class EmbeddingsFamily(EncoderFamily, RicherTextFamily):
    most_pieces = 2_000_000

    @staticmethod
    def text_rows(encoder: Encoder, text: str) -> Array:
        return encoder.text_vector(text)

    def count_pieces(self, text: str) -> int:
        return len(self.encoder.pieces(text))

    def fitting_seconds(self, train: Corpus) -> float:
        return 2 + SECONDS_PER_ROW * len(train) * self.passes(train)

    def bind(self, data: TrainingData) -> Learner:
        blocks = {"vectors": VectorFeaturizer(self.encoder.identity, self.filled_cache(data).look_up).start}
        return LinearLearner(self.task, data, self.default_params(), self.options.balance_weights, blocks)

    @classmethod
    def self_contained(cls, state: State) -> State:
        block = next(block for block in state["features"] if block["kind"] == "vectors")
        return {**state, "encoder_files": Encoder.pack(block["encoder"]["identity"])}

    @classmethod
    def restore(cls, task: TaskCoding, state: State, shared: State | None) -> Predictor:
        def featurizer(identity: State) -> VectorFeaturizer:
            return VectorFeaturizer(
                identity,
                partial(encode_all, Encoder.of_saved_model(identity, state.get("encoder_files")).text_vector),
            )

        return LinearPredictor.from_state(task, state, shared, {**FEATURIZERS, "vectors": featurizer})


def _sample(texts: list[str]) -> list[str]:
    return texts[:: 1 + len(texts) // SAMPLE_TEXTS]
