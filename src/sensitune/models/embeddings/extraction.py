"""Adds the vectors of a frozen pretrained encoder to the features of the extractor's tokens."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from sensitune.core.ranges import multiplied_range
from sensitune.core.task import TaskCoding
from sensitune.core.types import Array, Params, State
from sensitune.models.embeddings.encoder import Encoder, encode_all
from sensitune.models.embeddings.family import EncoderFamily
from sensitune.models.extraction.extractor import Extractor
from sensitune.models.extraction.family import ExtractorFamily
from sensitune.models.extraction.features import EncodedTexts, encode
from sensitune.models.extraction.learner import ExtractionLearner
from sensitune.models.extraction.token_vectors import TokenVectors
from sensitune.models.extraction.tokens import JOINED, tokenize
from sensitune.models.family import Learner, Predictor, TrainingData


class EmbeddingsExtractorFamily(EncoderFamily, ExtractorFamily):
    @staticmethod
    def text_rows(encoder: Encoder, text: str) -> Array:
        tokens = tokenize([text])
        pairs = zip(tokens.words.tolist(), tokens.gaps_before.tolist(), strict=True)
        # Some tokenizers make the space before a word a part of it.
        return encoder.word_vectors([" " * (gap != JOINED) + tokens.spellings[word] for word, gap in pairs])

    def default_space(self) -> dict[str, Any]:
        return {"cost": multiplied_range(2.0**-3, 1.0, 2)}

    def default_params(self) -> Params:
        return {"cost": 1.0, "solver": "L2R_L2LOSS_SVC"}

    def bind(self, data: TrainingData) -> Learner:
        encode = partial(_with_vectors, self.filled_cache(data).look_up)
        return ExtractionLearner(data, self.options, encode, {"encoder": self.encoder.identity})

    @classmethod
    def restore(cls, task: TaskCoding, state: State, shared: State | None) -> Predictor:
        embed = partial(encode_all, partial(cls.text_rows, Encoder.of_saved_model(state["encoder"])))
        return replace(Extractor.from_state(state), encode=partial(_with_vectors, embed))


def _with_vectors(embed: Callable[[Sequence[str]], Array], texts: Sequence[str]) -> EncodedTexts:
    return replace(encode(texts), vectors=TokenVectors.of(embed(texts)))
