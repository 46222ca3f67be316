"""Synthetic populations: endless documents together with one model's predictions of them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sensitune.core.predictions import Predictions, Truth
from sensitune.tasks import TASKS

# `population(rng, documents)` draws a test set.
Population = Callable[[np.random.Generator, int], tuple[Truth, Predictions]]


def classes(count: int, accuracy: float, skew: float = 0.0, group_size: int = 1) -> Population:
    """Class k has a share proportional to k^-skew. Classes differ in difficulty, and rare ones are harder.

    A group's documents share their difficulty, and half of them their class.
    """
    shares = np.arange(1.0, count + 1) ** -skew
    shares /= shares.sum()
    hardness = shares**-0.5 * np.exp(0.6 * np.sin(2.4 * np.arange(count)))
    errors = np.minimum((1 - accuracy) * hardness / (shares @ hardness), 0.9)

    def draw(rng: np.random.Generator, size: int) -> tuple[Truth, Predictions]:
        gold, luck, units = rng.choice(count, size, p=shares), rng.random(size), None
        if group_size > 1:
            units = np.sort(rng.integers(size // group_size, size=size))
            gold = np.where(rng.random(size) < 0.5, gold, rng.choice(count, size, p=shares)[units])
            luck = np.where(rng.random(size) < 0.4, luck, rng.random(size)[units])
        other = rng.choice(count, size, p=shares)
        other = np.where((other == gold) | (rng.random(size) < 0.5), (gold + 1) % count, other)
        said = np.where(luck < errors[gold], other, gold)
        return Truth(TASKS["classification"], tuple(range(count)), gold, units), Predictions(said)

    return draw


def scored(positives: float, separation: float) -> Population:
    """Two classes whose scores are normal and `separation` apart, given as calibrated probabilities."""

    def draw(rng: np.random.Generator, size: int) -> tuple[Truth, Predictions]:
        gold = (rng.random(size) < positives).astype(int)
        margin = rng.normal(size=size) + separation * (gold - 0.5)
        probability = 1 / (1 + (1 - positives) / positives * np.exp(-separation * margin))
        said = Predictions((probability > 0.5).astype(int), probability[:, None], probabilities=True)
        return Truth(TASKS["classification"], (0, 1), gold), said

    return draw


def tags(count: int) -> Population:
    """Several labels a document. Rarer labels are found less often."""
    shares = 0.35 / np.arange(1, count + 1)
    recalls = np.linspace(0.8, 0.3, count)

    def draw(rng: np.random.Generator, size: int) -> tuple[Truth, Predictions]:
        gold = rng.random((size, count)) < shares
        luck = np.where(rng.random((size, count)) < 0.3, rng.random((size, 1)), rng.random((size, count)))
        said = np.where(gold, luck < recalls, luck > 1 - 0.3 * shares)
        return Truth(TASKS["multilabel"], tuple(range(count)), gold), Predictions(said)

    return draw


def fields(count: int, accuracy: float) -> Population:
    """Extraction: two fields repeat, the others occur at most once, and a bad document fails in many."""

    def draw(rng: np.random.Generator, size: int) -> tuple[Truth, Predictions]:
        gold = (rng.random((size, count)) < np.linspace(1, 0.3, count)).astype(int)
        gold[:, :2] = rng.poisson(3, (size, 2))
        quality = rng.beta(3 * accuracy / (1 - accuracy), 3, (size, 1)) ** np.linspace(0.5, 1.5, count)
        found = rng.binomial(gold, quality)
        wrong = rng.binomial(gold - found, 0.6) + rng.poisson(0.1 * (1 - quality))
        said = Predictions(np.stack([found, wrong, gold - found], axis=2))
        return Truth(TASKS["extraction"], tuple(range(count)), gold), said

    return draw


def numbers(tail: float, group_size: int = 1) -> Population:
    """Regression with skewed targets and errors from Student's t with `tail` degrees of freedom."""

    def draw(rng: np.random.Generator, size: int) -> tuple[Truth, Predictions]:
        units = np.arange(size) // group_size
        said = rng.gamma(4, size=size)
        errors = rng.standard_t(tail, size) * np.exp(0.3 * rng.normal(size=size))[units]
        return Truth(TASKS["regression"], (), said + errors, units), Predictions(said)

    return draw


def weighted(population: Population) -> Population:
    def draw(rng: np.random.Generator, size: int) -> tuple[Truth, Predictions]:
        truth, predictions = population(rng, size)
        return replace(truth, weights=rng.gamma(2, size=size)), predictions

    return draw


def copied(population: Population, copies: int) -> Population:
    def draw(rng: np.random.Generator, size: int) -> tuple[Truth, Predictions]:
        truth, predictions = population(rng, size // copies)
        rows = np.arange(size) // copies
        return replace(truth.take(rows), units=rows), predictions.take(rows)

    return draw
