"""CRFsuite as an extractor. As a program, its grid search: `python -m benchmarks.peers.crf TRAIN`.

It gets the built-in model's tokens and, as a custom extractor, the same placing of values that have no
offsets and the same normalisation. Like that model it keeps one span of a field that documents have once.
"""

import re
import sys
import tempfile
from bisect import bisect_left, bisect_right
from collections import Counter
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pycrfsuite
from joblib import Parallel, delayed

from sensitune.core.spans import Span
from sensitune.data.corpus import ReadOptions
from sensitune.data.reading import read_corpus
from sensitune.models.extraction.field_profile import RARE
from sensitune.models.extraction.tokens import tokenize
from sensitune.models.family import ModelOptions, TrainingData
from sensitune.models.registry import family_class
from sensitune.tasks.data_split import DataSplit

GRID = [{"c1": c1, "c2": c2} for c1, c2 in product((0.01, 0.03, 0.1, 0.3, 1.0, 3.0), (0.01, 0.1, 1.0))]
FOLDS = 5


@cache
def sequence(text):
    """The tokens' starts, ends and features. Like the built-in model's, they are computed only once."""
    tokens = tokenize([text])
    words = [tokens.spellings[word] for word in tokens.words]
    shapes = [re.sub(r"(.)\1+", r"\1", "".join(map(character_class, word))) for word in words]
    items = []
    for here, word in enumerate(map(str.lower, words)):
        features = ["bias", f"gap={tokens.gaps_before[here]}", f"length={min(len(word), 12)}"]
        features += [
            f"{name}={affix}" for n in (2, 3) for name, affix in (("head", word[:n]), ("tail", word[-n:]))
        ]
        for offset in range(-2, 3):
            if 0 <= here + offset < len(words):
                features += [
                    f"word{offset}={words[here + offset].lower()}",
                    f"shape{offset}={shapes[here + offset]}",
                ]
            else:
                features.append(f"edge{offset}")
        items.append(features)
    return tokens.starts.tolist(), tokens.ends.tolist(), pycrfsuite.ItemSequence(items)


def character_class(character):
    if character.isalpha():
        return "A" if character.isupper() else "a"
    return "0" if character.isdigit() else character


def tags_of(starts, ends, spans):
    tags = ["O"] * len(starts)
    for span in spans:
        inside = range(bisect_right(ends, span.start), bisect_left(starts, span.end))
        if all(tags[n] == "O" for n in inside):
            for n in inside:
                tags[n] = ("B-" if n == inside[0] else "I-") + span.label
    return tags


class Crf:
    def __init__(self, c1=0.1, c2=0.1):
        self.c1, self.c2 = c1, c2

    def fit(self, texts, spans):
        trainer = pycrfsuite.Trainer(
            params={"c1": self.c1, "c2": self.c2, "max_iterations": 100}, verbose=False
        )
        present, repeated = Counter(), Counter()
        for text, golds in zip(texts, spans, strict=True):
            starts, ends, items = sequence(text)
            trainer.append(items, tags_of(starts, ends, [span for span in golds if span.start is not None]))
            values = Counter(label for label, *_ in {(s.label, s.item, s.value or s.start) for s in golds})
            present.update(list(values))
            repeated.update(label for label, count in values.items() if count > 1)
        self.single = {label for label in present if repeated[label] < RARE * present[label]}
        with tempfile.TemporaryDirectory() as folder:
            trainer.train(f"{folder}/model")
            self.model = Path(folder, "model").read_bytes()

    def predict(self, texts):
        tagger = pycrfsuite.Tagger()
        tagger.open_inmemory(self.model)
        return [self._spans(tagger, *sequence(text)) for text in texts]

    def _spans(self, tagger, starts, ends, items):
        spans, before = [], "O"
        for n, tag in enumerate(tagger.tag(items) if starts else ()):
            chance = min(tagger.marginal(tag, n), 1.0) if tag != "O" else None
            if tag[0] == "I" and tag[1:] == before[1:]:
                spans[-1] = spans[-1]._replace(end=ends[n], confidence=min(spans[-1].confidence, chance))
            elif tag != "O":
                spans.append(Span(tag[2:], starts[n], ends[n], confidence=chance))
            before = tag
        best = {span.label: span for span in sorted(spans, key=lambda span: span.confidence)}
        return [span for span in spans if span.label not in self.single or best[span.label] is span]


def bind(extractor, sets):
    """The learner of a custom extractor or, with None, of the built-in one."""
    truth, family = sets.train_gold.truth, family_class("custom" if extractor else "linear", sets.task)
    data = TrainingData(sets.train, truth.labels, truth.values, sets.test and sets.test.inputs)
    return family(sets.task, sets.train, ModelOptions(extractor)).bind(data)


def micro_f1(tallies):
    right, wrong, missed = tallies.sum(axis=(0, 1))
    return 2 * right / (2 * right + wrong + missed)


@cache
def prepared(path):
    sets = DataSplit(read_corpus(path, ReadOptions()), None)
    return sets.train_gold, bind(Crf(), sets)


def fold_tallies(path, params, fold):
    answers, learner = prepared(path)
    rows = np.random.default_rng(0).permutation(len(answers.truth))
    held = rows[fold::FOLDS]
    return answers.scorable(learner.fit(np.setdiff1d(rows, held), params, None).predict(held), held).values


if __name__ == "__main__":
    # Workers find the function by its module's name, and so keep their features between fits.
    from benchmarks.peers.crf import fold_tallies as in_worker

    jobs = [delayed(in_worker)(Path(sys.argv[1]), params, fold) for params in GRID for fold in range(FOLDS)]
    tallies = Parallel(n_jobs=-1)(jobs)
    scores = [micro_f1(np.concatenate(tallies[n : n + FOLDS])) for n in range(0, len(tallies), FOLDS)]
    print(*GRID[int(np.argmax(scores))].values())
