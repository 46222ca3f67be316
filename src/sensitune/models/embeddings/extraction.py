"""Adds the vectors of a frozen pretrained encoder to the features of the extractor's tokens."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from sensitune.core.ranges import multiplied_range
from sensitune.core.task import TaskCoding
from sensitune.core.types import Array, State
from sensitune.data.corpus import Corpus
from sensitune.models.embeddings.encoder import Encoder, encode_all
from sensitune.models.embeddings.family import EncoderFamily
from sensitune.models.extraction.extractor import Extractor
from sensitune.models.extraction.family import ExtractorFamily
from sensitune.models.extraction.features import EncodedTexts, encode
from sensitune.models.extraction.learner import ExtractionLearner
from sensitune.models.extraction.token_vectors import TokenVectors
from sensitune.models.extraction.tokens import JOINED, tokenize
from sensitune.models.family import Learner, Predictor, TrainingData

# Of a default run's fits on two cores.
SECONDS_PER_PIECE_AND_FIELD = 3e-5


class EmbeddingsExtractorFamily(EncoderFamily, ExtractorFamily):
    # Each token's vector is kept.
    most_pieces = 300_000

    @staticmethod
    def text_rows(encoder: Encoder, text: str) -> Array:
        return encoder.word_vectors(_words(text))

    def count_pieces(self, text: str) -> int:
        return sum(len(self.encoder.pieces(word)) for word in _words(text))

    def fitting_seconds(self, train: Corpus) -> float:
        return 2 + SECONDS_PER_PIECE_AND_FIELD * self.total_pieces(train) * len(self.fields)

    def default_space(self) -> dict[str, Any]:
        return {"cost": multiplied_range(2.0**-3, 4.0, 2)}

    def bind(self, data: TrainingData) -> Learner:
        encode = partial(_with_vectors, self.filled_cache(data).look_up)
        return ExtractionLearner(data, self.options, encode, {"encoder": self.encoder.identity})

    @classmethod
    def self_contained(cls, state: State) -> State:
        return {**state, "encoder_files": Encoder.pack(state["encoder"])}

    @classmethod
    def restore(cls, task: TaskCoding, state: State, shared: State | None) -> Predictor:
        encoder = Encoder.of_saved_model(state["encoder"], state.get("encoder_files"))
        embed = partial(encode_all, partial(cls.text_rows, encoder))
        return replace(Extractor.from_state(state), encode=partial(_with_vectors, embed))


def _words(text: str) -> list[str]:
    """Return the extractor's tokens, each with the space before it, which some tokenizers read."""
    tokens = tokenize([text])
    pairs = zip(tokens.words.tolist(), tokens.gaps_before.tolist(), strict=True)
    return [" " * (gap != JOINED) + tokens.spellings[word] for word, gap in pairs]


def _with_vectors(embed: Callable[[Sequence[str]], Array], texts: Sequence[str]) -> EncodedTexts:
    return replace(encode(texts), vectors=TokenVectors.of(embed(texts)))
