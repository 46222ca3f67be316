"""Turns held-out predictions into the chance that each label is wrong. It touches no file."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import beta

from sensitune.core.predictions import Predictions, Truth
from sensitune.core.types import Array, Rows
from sensitune.labelling.mistakes import RATES, Mistakes, floor_likelihood, profile, ranks_of

# Decoys come from a sample of at most so many class scores, and a rate from so many numbers.
MOST_SCORES, MOST_NUMBERS = 2_000_000, 5_000
# Scores below it mark a label that the model never saw.
_ABSENT = -1e30
# A label that applies with no cue that the model knows looks like a needless one. So the labels count against
# a lower rate of those by at most this log-likelihood.
_MOST_EVIDENCE = 4.0
# The share of wrong numbers that is taken to be far out, as from a slip of the decimal point.
_FAR_OUT = 0.1


@dataclass(frozen=True)
class Suspects:
    """Each row's chance of a wrong label, and the likeliest correction."""

    chances: Array
    # Ranks the rows of equal chance: the higher, the more the model disagrees.
    disagreement: Array
    mistakes: Mistakes
    # In plain values: a label, a list of labels, a number or spans.
    suggested: list[Any]
    # What the suggestion changes, where a label has several parts.
    changes: list[str] | None = None

    @property
    def total(self) -> float:
        """The expected number of rows with a wrong label."""
        return float(self.chances.sum())

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval of the total. It reaches down to about 0 if the model may be the one at fault."""
        low, high = np.minimum(self.total * self.mistakes.multiples[[0, -1]], len(self.chances)).tolist()
        return low, high

    @property
    def show_clearly(self) -> bool:
        """Whether the interval stands clear of zero."""
        return self.interval[0] >= max(1, self.total / 10)

    def ranking(self) -> Rows:
        return np.lexsort((-self.disagreement, -self.chances))


def suspect_classes(truth: Truth, predictions: Predictions) -> Suspects:
    """Judge single labels by the best other class's lead. The commonest class has a rate of its own."""
    given, count, everyone = truth.values.astype(np.intp), len(truth.labels), np.arange(len(truth))
    scores = _class_scores(predictions, count)
    # A row whose class its model never saw cannot be judged.
    judged = np.flatnonzero(scores[everyone, given] > _ABSENT)
    best, rivals = scores.argmax(axis=1), scores.copy()
    rivals[everyone, best] = -np.inf
    second = rivals.argmax(axis=1)
    # From here on, a score is how far its class is behind the best of the others.
    scores = scores[everyone, best, None] - scores
    margins = scores[everyone, second]
    scores[everyone, best] = -margins

    sureness = ranks_of(margins, best)
    shares, agrees = np.bincount(given, minlength=count) / len(given), best == given
    kinds = (np.arange(count) != shares.argmax()).astype(np.intp)
    sides = [judged[kinds[best[judged]] == kind] for kind in (0, 1)]
    first, others = (
        floor_likelihood(sureness[rows], agrees[rows], shares[best[rows]].sum() / max(len(rows), 1))
        for rows in sides
    )
    mistakes = Mistakes.of(first, others, shares.max())

    moves = _moves(best[judged], given[judged], sureness[judged] ** 2, shares, kinds, mistakes)
    rates = moves.sum(axis=1)
    # A decoy moves a row's true class, which is known only through its given one.
    weights = np.linalg.solve(moves + np.diag(1 - rates), moves)
    sample = _sample(judged, MOST_SCORES // count)
    chances, leads = rates[given], np.zeros(len(truth))
    leads[judged] = scores[judged, given[judged]]
    decoy_weights = weights[given[sample]].ravel() * len(judged) / max(len(sample), 1)
    decoys = scores[sample].ravel()
    chances[judged] = mistakes.chances(leads[judged], decoys, decoy_weights * (decoys < -_ABSENT))
    suggested = [truth.labels[code] for code in np.where(agrees, second, best).tolist()]
    return Suspects(chances, leads, mistakes, suggested)


def _moves(best: Rows, given: Rows, weights: Array, shares: Array, kinds: Rows, mistakes: Mistakes) -> Array:
    """Return each class's chance of being labelled as each other, by where labels stray from the model."""
    count = len(shares)
    # One mistake and ten right labels are presumed of each class.
    moves = np.full((count, count), 1 / count)
    np.add.at(moves, (best, given), weights)
    np.fill_diagonal(moves, 0)
    moves /= np.bincount(best, weights, count)[:, None] + 10
    for kind, rate in enumerate(mistakes.rates):
        own = kinds == kind
        moves[own] *= rate / np.average(moves[own].sum(axis=1), weights=shares[own] + 1e-12)
    return moves / np.maximum(moves.sum(axis=1, keepdims=True) / RATES[-1], 1)


def suspect_label_sets(truth: Truth, predictions: Predictions) -> Suspects:
    """Judge each label of each row, with one rate for labels that were missed and one for needless ones."""
    scores = predictions.values.astype(np.float32) if predictions.scores is None else predictions.scores
    width, judged = scores.shape[1], scores > _ABSENT
    given, present = truth.values[:, :width] > 0, predictions.values[:, :width] > 0
    # How many of the rows without a label score higher for it. By its score, any rare label would be suspect.
    doubts = np.empty(scores.shape, np.float32)
    for code, (own, has) in enumerate(zip(scores.T, given.T, strict=True)):
        doubts[:, code] = np.searchsorted(np.sort(-own[~has]), -own) / max((~has).sum(), 1)
    # Like the missed ones, the needless ones are a share of a label's uses.
    exposure = np.minimum((given.sum(axis=0) + 1) / ((~given).sum(axis=0) + 1), 1)
    absent = judged & ~present
    floor = floor_likelihood(ranks_of(doubts[absent]), ~given[absent], 1 - given.mean(), exposure.mean())
    mistakes = Mistakes.of(
        floor_likelihood(ranks_of(scores[present]), given[present], given.mean()),
        np.maximum(floor, np.maximum.accumulate(floor[::-1])[::-1] - _MOST_EVIDENCE),
        0.5,
    )
    missed, needless = mistakes.rates[0], mistakes.rates[1] * exposure
    # Whether the label truly applies: right on average, though not 0 or 1.
    applies = (given - needless) / (1 - missed - needless)
    cells, lacking, marked = np.zeros(given.shape), judged & ~given, judged & given
    cells[lacking] = mistakes.chances(scores[lacking], scores[judged], missed * applies[judged])
    cells[marked] = mistakes.chances(doubts[marked], doubts[judged], (needless * (1 - applies))[judged])
    # Each row's most suspect label is changed, and so is any other that is more likely wrong than right.
    disputes, flips = np.where(given, doubts, 1 - doubts) * judged, cells > 0.5
    flips[np.arange(len(flips)), (cells + 1e-9 * disputes).argmax(axis=1)] = True
    names = np.array(truth.labels[:width], object)
    changes = [
        "; ".join(f"{'remove' if own[code] else 'add'} {names[code]}" for code in np.flatnonzero(flipped))
        for own, flipped in zip(given, flips, strict=True)
    ]
    suggested = [names[own].tolist() for own in given ^ flips]
    return Suspects(1 - np.prod(1 - cells, axis=1), disputes.max(axis=1), mistakes, suggested, changes)


def suspect_numbers(truth: Truth, predictions: Predictions) -> Suspects:
    """Judge numbers. A right one is near its prediction, and a wrong one could be any row's, or far out."""
    centre = np.median(truth.values)
    spread = np.median(np.abs(truth.values - centre)) or truth.values.std() or 1.0
    given, predicted = (truth.values - centre) / spread, (predictions.values - centre) / spread
    errors, levels = given - predicted, ranks_of(predicted) - 0.5
    typical = max(float(np.median(np.abs(errors))), 1e-6)
    sample = _sample(np.arange(len(truth)), MOST_NUMBERS)
    others = np.quantile(given, (np.arange(50) + 0.5) / 50)
    usual = sum(_student(given - other, 0.5, 30) for other in others) / len(others)
    anywhere = (1 - _FAR_OUT) * usual + _FAR_OUT * _student(given, 1, 1)

    def near(link: Array, rows: Rows | slice) -> Array:
        """Return the density of a skewed Student's t, whose centre and scale follow the prediction."""
        shift, slope, size, growth, skew, tails = link
        off = errors[rows] - typical * (shift + slope * predicted[rows])
        scale = typical * np.exp(size + growth * levels[rows])
        return np.asarray(_student(off * np.exp(skew * np.sign(off)), scale, 1 / tails) / np.cosh(skew))

    def loss(link: Array, rate: float) -> float:
        return -float(np.log((1 - rate) * near(link, sample) + rate * anywhere[sample]).sum())

    # With fewer than three degrees of freedom, the tails could pass any mistake off as the model's.
    curve, links = profile(loss, [0, 0, 0, 0, 0, 0.2], [*[(-5, 5)] * 4, (-1, 1), (0.02, 1 / 3)])
    mistakes = Mistakes.of(curve)
    chances = np.zeros(len(truth))
    for rate in mistakes.rates[0] * mistakes.multiples:
        right = (1 - rate) * near(links[np.abs(RATES - rate).argmin()], slice(None))
        chances += rate * anywhere / (rate * anywhere + right)
    suggested = [float(f"{value:.6g}") for value in predictions.values.tolist()]
    return Suspects(chances / len(mistakes.multiples), np.abs(errors), mistakes, suggested)


def _student(errors: Array, scale: Array | float, freedom: float) -> Array:
    """Return the density of Student's t."""
    peak = 1 / (np.sqrt(freedom) * beta(0.5, freedom / 2) * scale)
    return np.asarray(peak * (1 + (errors / scale) ** 2 / freedom) ** (-(freedom + 1) / 2))


def _class_scores(predictions: Predictions, count: int) -> Array:
    """Return a column for each class, on a scale like that of logits."""
    scores = predictions.scores
    if scores is None:
        return (predictions.values[:, None] == np.arange(count)).astype(np.float32)
    if scores.shape[1] == 1:
        scores = np.hstack([1 - scores if predictions.probabilities else -scores, scores])
    wide = np.full((len(scores), count), 2 * _ABSENT, np.float32)
    wide[:, : scores.shape[1]] = np.log(np.maximum(scores, 1e-9)) if predictions.probabilities else scores
    return wide.clip(2 * _ABSENT)


def _sample(rows: Rows, most: int) -> Rows:
    return rows if len(rows) <= most else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
