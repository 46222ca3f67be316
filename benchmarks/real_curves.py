"""Draws learning curves on samples of the public corpora, with what more of the corpus really brings.

A family is bound to a corpus once, so that all the samples share its counts and encodings. The splits, the
sizes and the fits are those of `sensitune dataset --steps 2`.
"""

import math
import pickle
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.processes import corpora_folder
from sensitune.api.analyses import execute, read_files
from sensitune.core.predictions import Truth
from sensitune.core.trial import without_scores
from sensitune.core.types import Params, Rows
from sensitune.data.corpus import ROW_ARRAYS, Corpus
from sensitune.models.family import Fit, Learner, ModelOptions, TrainingData
from sensitune.models.registry import family_class
from sensitune.stats.bootstrap import Bootstrap
from sensitune.stats.growth.points import MeasuredCurve
from sensitune.stats.inputs import Curve, Measurement, Scoring
from sensitune.stats.scores import plain_score
from sensitune.study.config import Config
from sensitune.study.learning_curve import ladder_sizes, step_sizes
from sensitune.study.splits import PARTS, Splitter
from sensitune.study.study import Study
from sensitune.tasks.data_split import DataSplit
from sensitune.tasks.evaluation import capacity_of

# The kind of data, the training file, the test file if there is one, and what must be said about them.
CORPORA: dict[str, tuple[str, str, str | None, dict[str, str]]] = {
    "banking77": ("texts", "banking77/train.csv", "banking77/test.csv", {}),
    "bbc_news": ("texts", "bbc_news", None, {}),
    "sms_spam": ("texts", "sms_spam/SMSSpamCollection", None, {}),
    "waimai": ("texts", "waimai/waimai_10k.csv", None, {}),
    "tweet_irony": ("short posts", "tweet_irony/train.csv", "tweet_irony/test.csv", {}),
    "goemotions": ("short posts", "goemotions/train.jsonl", "goemotions/test.jsonl", {}),
    "adult": ("tables", "adult/adult.data", "adult/adult.test", {}),
    "bank_marketing": ("tables", "bank_marketing/bank-additional.csv", None, {"label": "y"}),
    "california_housing": ("tables", "california_housing/housing.csv", None, {"label": "median_house_value"}),
    "abalone": ("tables", "abalone/abalone.csv", None, {"label": "column_9", "task": "regression"}),
    "wine_quality": (
        "tables",
        "wine_quality/winequality-white.csv",
        None,
        {"label": "quality", "task": "regression"},
    ),
    "restaurants8k": ("extraction", "restaurants8k/train.jsonl", "restaurants8k/test.jsonl", {}),
    "sroie": ("extraction", "sroie/train.jsonl", "sroie/test.jsonl", {}),
    "wnut17": ("extraction", "wnut17/train.conll", "wnut17/test.conll", {}),
}
# Of a corpus's training rows, and of the rows that an outcome is scored on.
MOST_ROWS, MOST_SCORED = 12_000, 8_000
# Fewer than the default, since each curve is forecast under many priors.
RESAMPLES = 400


@dataclass(frozen=True)
class RealCurve:
    corpus: str
    family: str
    size: int
    # Whether the curve was given a test set. The outcomes are then scored on it, and else on unused rows.
    tested: bool
    truth: Truth
    curve: Curve
    # The score of a model on so many times the sample, where the corpus is that large.
    outcomes: dict[int, float]
    # The standard error that the scored rows alone give the gain at four times the sample.
    noise: float
    # With no test set: what the curve's own models of the full and the half size score on the unused rows.
    true_scores: tuple[float, float] | None
    # Whether its params won a search on the same sample, as in `sensitune run`.
    tuned: bool = False

    @property
    def kind(self) -> str:
        return CORPORA[self.corpus][0]

    def measured(self) -> MeasuredCurve:
        scoring = Scoring(self.truth.task.usual_metrics[0], iterations=RESAMPLES)
        return MeasuredCurve(self.truth, self.curve, scoring)

    def gain(self, factor: int) -> float:
        return self.outcomes[factor] - self.outcomes[1]


class Sampler:
    """Draws the curves of one family on one corpus. With a folder, it keeps each for the next call."""

    def __init__(self, corpus: str, family: str, folder: Path | None) -> None:
        self.corpus, self.family_name, self.folder = corpus, family, folder

    @cached_property
    def _read(self) -> tuple[DataSplit, int]:
        """The training rows followed by those of the test file, and the number of the first."""
        _, train, test, options = CORPORA[self.corpus]
        root = corpora_folder()
        first, second = read_files(root / train, test and root / test, Config.from_layers(options))
        first = _sample(first, MOST_ROWS)
        both = first if second is None else _joined(first, _sample(second, MOST_SCORED // 2))
        return DataSplit(both, None), len(first)

    @cached_property
    def _bound(self) -> tuple[Learner, Params]:
        data = self._read[0]
        family = family_class(self.family_name, data.task)(data.task, data.train, ModelOptions())
        self._warm_start = family.warm_start
        inputs = TrainingData(data.train, data.train_labels, data.train_gold.truth.values, None)
        return family.bind(inputs), family.default_params()

    def draw(self, size: int | None, seed: int, *, tested: bool, tuned: bool = False) -> RealCurve:
        """Draw the curve of `size` rows, by default a quarter of those that can be trained on."""
        name = f"{self.corpus}-{self.family_name}-{size}-{seed}{'-tested' * tested}{'-tuned' * tuned}.pickle"
        if self.folder and (self.folder / name).exists():
            return pickle.loads((self.folder / name).read_bytes())
        drawn = self._draw(size, seed, tested, tuned)
        if self.folder:
            self.folder.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_bytes(pickle.dumps(drawn))
        return drawn

    def _draw(self, size: int | None, seed: int, tested: bool, tuned: bool) -> RealCurve:
        data, trainable = self._read
        truth, everything = data.train_gold.truth, np.arange(len(data.train))
        if trainable == len(truth):
            pool, test = Splitter.of(truth, None, seed).hold_out()
        else:
            pool, test = everything[:trainable], everything[trainable:]
        pool = np.random.default_rng(seed).permutation(pool)
        size = size or len(pool) // 4
        sample = np.sort(pool[:size])
        params, optimism = self._tuned(sample, seed) if tuned else (self._bound[1], 0.0)

        def unused(count: int) -> Rows:
            # A test file may differ in kind from the training file, of which a sample's own parts speak.
            return np.append(pool[count:], test[test < trainable])

        scored, outcomes, noise = test if tested else unused(4 * size), {}, math.nan
        if truth.units is not None and not tested:
            # A larger sample would otherwise gain by holding more copies of the scored rows.
            scored = scored[~np.isin(truth.units[scored], truth.units[pool[: 4 * size]])]
        if 4 * size <= len(pool) and len(scored) >= (1 if tested else size):
            outcomes, noise = self._outcomes(pool[: 4 * size], params, scored[-MOST_SCORED:])
        if tested:
            folds = [(sample, test)] * PARTS
        else:
            rotation = Splitter.of(truth.take(sample), None, seed).rotation()
            folds = [(sample[fold.train], sample[fold.validation]) for fold in rotation]
        curve, fits = self._curve(folds, params, seed, tested)
        if tested:
            return RealCurve(
                self.corpus, self.family_name, size, True, truth.take(test), curve, outcomes, noise, None
            )
        curve = replace(curve, parts=[len(held) for _, held in folds], owned=size, optimism=optimism)
        # Copies of the sample stay: texts that repeat are a kind of their own, which the sample holds too.
        rest = unused(size)[-MOST_SCORED:]
        full, half = (float(np.mean([self._score(fit, rest) for fit in same])) for same in fits)
        gold = truth.take(np.concatenate([held for _, held in folds]))
        return RealCurve(
            self.corpus, self.family_name, size, False, gold, curve, outcomes, noise, (full, half), tuned
        )

    def _outcomes(self, rows: Rows, params: Params, scored: Rows) -> tuple[dict[int, float], float]:
        """Score models of a quarter, half and all of the rows. Return also the error of the whole gain."""
        gold, factors = self._read[0].train_gold, (1, 2, 4)
        fits = (self._bound[0].fit(np.sort(rows[: len(rows) * n // 4]), params, None) for n in factors)
        scoring = Scoring(gold.truth.task.usual_metrics[0], iterations=100)
        models = [gold.scorable(fit.predict(scored), scored) for fit in fits]
        draws = Bootstrap(gold.truth.take(scored), scoring).draws(models)
        outcomes = {factor: own.value for factor, own in zip(factors, draws, strict=True)}
        return outcomes, float((draws[-1].samples - draws[0].samples).std())

    def _curve(
        self, folds: list[tuple[Rows, Rows]], params: Params, seed: int, tested: bool
    ) -> tuple[Curve, tuple[list[Fit], list[Fit]]]:
        """Return the curve, and its fits of the full and the half size."""
        gold, learner = self._read[0].train_gold, self._bound[0]
        measured: list[list[Measurement]] = []
        full: list[Fit] = []
        half: list[Fit] = []
        for part, (train, held) in enumerate(folds):
            ordering = train[Splitter.of(gold.truth.take(train), None, seed).ordering(part + 1)]
            fit, own = None, []
            for size in [*step_sizes(len(train), 2, 0.1), *ladder_sizes(len(train))][::-1]:
                if size == len(train) and tested and part:
                    own.append(replace(measured[0][0], experiment=part + 1))
                    continue
                fit = learner.fit(ordering[:size], params, fit if self._warm_start else None)
                predictions = gold.scorable(without_scores(fit.predict(held)), held)
                own.append(Measurement(part + 1, size, predictions, part=0 if tested else part))
                full += [fit] * (size == len(train))
                half += [fit] * (size == round(len(train) / 2))
            measured.append(own[::-1])
        sizes = list(map(list, zip(*measured, strict=True)))
        capacity = capacity_of(self.family_name, gold.corpus)
        return Curve(sizes[:3], sizes[3:], capacity=capacity), (full, half)

    def _tuned(self, sample: Rows, seed: int) -> tuple[Params, float]:
        """Search as `run` does, on all but the sample's first fifth. Return the winner and its optimism."""
        config = Config.from_layers(
            {"family": self.family_name, "seed": seed, "keep_models": "none", "jobs": 1}
        )
        study = Study.prepare("tune", config, self._read[0].train.take(sample), None)
        search = execute(study, None, False).summary["hyperparameters"]
        winner = next(each for each in search["candidates"] if each["rank"] == 1)
        # The search saw four of the five parts.
        return winner["params"], 0.8 * (winner["score"]["value"] - search["best"]["corrected"]["value"])

    def _score(self, fit: Fit, rows: Rows) -> Any:
        gold = self._read[0].train_gold
        scoring = Scoring(gold.truth.task.usual_metrics[0])
        return plain_score(gold.truth.take(rows), gold.scorable(fit.predict(rows), rows), scoring)


def _sample(corpus: Corpus, most: int) -> Corpus:
    return corpus.take(np.sort(np.random.default_rng(0).permutation(len(corpus))[:most]))


def _joined(first: Corpus, second: Corpus) -> Corpus:
    import pandas as pd

    if isinstance(first.inputs, list):
        inputs = first.inputs + second.inputs
    else:
        inputs = pd.concat([first.inputs, second.inputs], ignore_index=True)
    pairs = {name: (getattr(first, name), getattr(second, name)) for name in ROW_ARRAYS}
    arrays = {name: np.concatenate(pair) for name, pair in pairs.items() if pair[0] is not None}
    return replace(first, inputs=inputs, **arrays)
