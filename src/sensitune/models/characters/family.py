"""Adds character 2-5-grams to the words, which helps with misspellings, inflections and short texts."""

from sensitune.core.task import TaskCoding
from sensitune.data.corpus import Corpus
from sensitune.models.family import Learner, ModelOptions, TrainingData
from sensitune.models.features.blocks import texts_of
from sensitune.models.features.text import CharacterFeaturizer
from sensitune.models.linear.richer import RicherTextFamily

# Memory sets it: a run on short texts can take over 600 bytes a character.
MOST_CHARACTERS = 5_000_000
# Of a default run on two cores.
SECONDS_PER_CHARACTER = 2e-6


class CharactersFamily(RicherTextFamily):
    name = "characters"
    expense = 10

    def __init__(self, task: TaskCoding, train: Corpus, options: ModelOptions) -> None:
        super().__init__(task, train, options)
        self.title, self.phrase = "built-in character model", "the model of words and their spelling"

    def size_limit(self, train: Corpus) -> str | None:
        return f"{MOST_CHARACTERS:,} characters" if _characters(train) > MOST_CHARACTERS else None

    def estimated_seconds(self, train: Corpus) -> float:
        return 2 + SECONDS_PER_CHARACTER * _characters(train) * self.passes(train)

    def bind(self, data: TrainingData) -> Learner:
        from sensitune.models.linear.learner import LinearLearner

        blocks = {"characters": CharacterFeaturizer.start}
        return LinearLearner(self.task, data, self.default_params(), self.options.balance_weights, blocks)


def _characters(train: Corpus) -> int:
    return sum(map(len, texts_of(train.inputs, train.layout)))
