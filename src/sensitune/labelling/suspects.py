"""Turns held-out predictions into the chance that each label is wrong. It touches no file.

A given label is explained in two ways: it is the true one, whose chance follows from the model's scores, or
a mistake was made, at some rate. Both the link from scores to chances and the rate are fitted by maximum
likelihood. The rate shows in how often labels disagree with the model where it is surest.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import isotonic_regression, minimize
from scipy.special import beta

from sensitune.core.predictions import Predictions, Truth
from sensitune.core.types import Array, Rows
from sensitune.stats.logit import chance_of, log_odds_of

# From the link's coefficients, the rates and some cases: how likely each is as a right label, and as a wrong.
type Explanation = Callable[[Array, Array, Rows], tuple[Array, Array]]

# The fit reads a sample of at most so many scores.
MOST_SCORES = 400_000
# The prior of a rate is exponential with this mean. It decides where the model is too weak to.
USUAL_RATE = 0.1
# Wrong labels are even odds once they raise the log-likelihood by this much.
EVIDENCE_NEEDED = 2.0
_LEAST_RATE, _MOST_RATE = 1e-5, 0.45
# Scores below it mark a label that the model never saw.
_ABSENT = -1e30
_TINY = 1e-300
_CLUSTERED_RECALL = 0.7


@dataclass(frozen=True)
class Suspects:
    """Each row's chance of a wrong label, and the likeliest correction."""

    chances: Array
    # Ranks the rows of equal chance: the higher, the more the model disagrees.
    disagreement: Array
    # In plain values: a label, a list of labels, a number or spans.
    suggested: list[Any]
    # What the suggestion changes, where a label has several parts.
    changes: list[str] | None = None

    @property
    def total(self) -> float:
        """The expected number of rows with a wrong label."""
        return float(self.chances.sum())

    def ranking(self) -> Rows:
        return np.lexsort((-self.disagreement, -self.chances))


def fit_mistakes(
    explain: Explanation, start: Array, rates: int, cases: Rows, presumed: float = 0.0
) -> tuple[Array, Array, float]:
    """Return the likeliest coefficients and rates, and the chance that any label is wrong at all.

    The prior counts as if `presumed` mistakes had been seen already.
    """
    width = len(start)

    def loss(point: Array) -> float:
        link, own = point[:width], chance_of(point[width:])
        right, wrong = explain(link, own, cases)
        # A weak prior holds the link where the scores separate the labels perfectly.
        prior = (own / USUAL_RATE - presumed * np.log(own)).sum() + ((link - start) ** 2).sum() / 8
        return float(prior - np.log(right + wrong + _TINY).sum()) / max(len(cases), 1)

    def fitted(first: float, highest: float) -> Any:
        bounds = [(one - 6, one + 6) for one in start] + [
            log_odds_of(np.array([_LEAST_RATE, highest]))
        ] * rates
        point = np.concatenate([start, log_odds_of(np.full(rates, first))])
        return minimize(loss, point, method="L-BFGS-B", bounds=bounds, options={"maxiter": 60, "gtol": 1e-7})

    noisy, clean = fitted(0.05, _MOST_RATE), fitted(_LEAST_RATE, 2 * _LEAST_RATE)
    evidence = (clean.fun - noisy.fun) * len(cases)
    return noisy.x[:width], chance_of(noisy.x[width:]), float(chance_of(evidence - EVIDENCE_NEEDED))


def wrong_share(right: Array, wrong: Array) -> Array:
    return wrong / (right + wrong + _TINY)


def suspect_classes(truth: Truth, predictions: Predictions) -> Suspects:
    """Judge single labels. A mistake may go to any class, or more often to the similar ones."""
    given, count = truth.values.astype(np.intp), len(truth.labels)
    scores, everyone = _class_scores(predictions, count), np.arange(len(truth))
    absent = scores < _ABSENT
    # A row whose class its model never saw cannot be judged.
    judged = ~absent[everyone, given]
    scores = _standardised(scores, absent)
    sizes = np.log(np.bincount(given, minlength=count) + 1).astype(np.float32)
    ranks = _similarity_ranks(scores)
    scores[absent] = -1e4
    least_slope = _least_slope(scores, given)

    def explain(link: Array, rates: Array, rows: Rows) -> tuple[Array, Array]:
        shares = scores[rows] * (least_slope + np.exp(link[0])) + link[1] * sizes
        shares = np.exp(shares - shares.max(axis=1, keepdims=True))
        # The chance of moving to the n-th most similar class falls as a power of n, between 0 and 2.
        moves = ranks ** -(2 * chance_of(link[2])) * (1 - np.eye(count))
        moves /= np.maximum(moves.sum(axis=1, keepdims=True), _TINY)
        moved = np.einsum("nk,nk->n", shares, moves.T[given[rows]])
        kept, totals = shares[np.arange(len(rows)), given[rows]], shares.sum(axis=1)
        return (1 - rates[0]) * kept / totals, rates[0] * moved / totals

    link, rates, belief = fit_mistakes(
        explain, np.array([1.0, 0, 0]), 1, _sample(np.flatnonzero(judged), count)
    )
    chances, leads, others = np.empty(len(truth)), np.empty(len(truth)), np.empty(len(truth), np.intp)
    for rows in np.array_split(everyone, 1 + scores.size // MOST_SCORES):
        chances[rows], own = wrong_share(*explain(link, rates, rows)), scores[rows]
        places = np.arange(len(rows)), given[rows]
        leads[rows], own[places] = -own[places], -np.inf
        others[rows] = own.argmax(axis=1)
        leads[rows] += own.max(axis=1)
    # The best other class's lead ranks more steadily than the chances do, so they are made to follow it.
    order = np.flatnonzero(judged)[np.argsort(leads[judged], kind="stable")]
    chances[order] = isotonic_regression(chances[order]).x
    chances[~judged], leads[~judged] = rates[0], 0
    return Suspects(belief * chances, leads, [truth.labels[code] for code in others.tolist()])


def suspect_label_sets(truth: Truth, predictions: Predictions) -> Suspects:
    """Judge each label of each row, with one rate for labels that were missed and one for needless ones."""
    given = truth.values > 0
    scores = np.where(predictions.values, 1.0, -1.0) if predictions.scores is None else predictions.scores
    scores = log_odds_of(scores) if predictions.probabilities else scores
    given = given[:, : scores.shape[1]]
    absent = scores < _ABSENT
    odds = (given.sum(axis=0) + 1) / ((~given).sum(axis=0) + 1)
    flat, has, width = _standardised(scores, absent).ravel(), given.ravel(), given.shape[1]

    def explain(link: Array, rates: Array, cells: Rows) -> tuple[Array, Array]:
        usual = odds[cells % width]
        applies = chance_of(flat[cells] * np.exp(link[0]) + link[1] + link[2] * np.log(usual))
        # Like the missed ones, the needless ones are a share of a label's uses.
        missed, needless = rates[0], rates[1] * np.minimum(usual, 1)
        right = np.where(has[cells], applies * (1 - missed), (1 - applies) * (1 - needless))
        return right, np.where(has[cells], (1 - applies) * needless, applies * missed)

    judged = np.flatnonzero(~absent.ravel())
    link, rates, belief = fit_mistakes(explain, np.array([1.0, 0, 0.5]), 2, _sample(judged, 4))
    cells = np.zeros(given.shape)
    for part in np.array_split(judged, 1 + len(judged) // MOST_SCORES):
        cells.ravel()[part] = wrong_share(*explain(link, rates, part))
    flips = _corrections(belief * cells, cells)
    names = np.array(truth.labels[:width], object)
    changes = [
        "; ".join(f"{'remove' if own[code] else 'add'} {names[code]}" for code in np.flatnonzero(flipped))
        for own, flipped in zip(given, flips, strict=True)
    ]
    suggested = [names[own].tolist() for own in given ^ flips]
    return Suspects(belief * (1 - np.prod(1 - cells, axis=1)), cells.max(axis=1), suggested, changes)


def suspect_numbers(truth: Truth, predictions: Predictions) -> Suspects:
    """Judge numbers. A right one is near its prediction, and a wrong one could be any row's, or far out."""
    centre = np.median(truth.values)
    spread = np.median(np.abs(truth.values - centre)) or truth.values.std() or 1.0
    given, predicted = (truth.values - centre) / spread, (predictions.values - centre) / spread
    errors, levels = given - predicted, np.argsort(np.argsort(predicted)) / len(given) - 0.5
    typical = max(float(np.median(np.abs(errors))), 1e-6)
    anywhere = 1 / (np.pi * (1 + given**2))

    def explain(link: Array, rates: Array, rows: Rows) -> tuple[Array, Array]:
        # Student's t with at least three degrees of freedom, whose scale may grow with the prediction.
        scale, freedom = typical * np.exp(link[0] + link[1] * levels[rows]), 3 + np.exp(link[2])
        peak = 1 / (np.sqrt(freedom) * beta(0.5, freedom / 2) * scale)
        near = peak * (1 + (errors[rows] / scale) ** 2 / freedom) ** (-(freedom + 1) / 2)
        return (1 - rates[0]) * near, rates[0] * anywhere[rows]

    everyone = np.arange(len(truth))
    link, rates, belief = fit_mistakes(explain, np.array([0.0, 0, 1]), 1, _sample(everyone, 4))
    chances = wrong_share(*explain(link, rates, everyone))
    suggested = [float(f"{value:.6g}") for value in predictions.values.tolist()]
    return Suspects(belief * chances, np.abs(errors), suggested)


def _corrections(chances: Array, ranking: Array) -> Array:
    """Mark each row's most suspect label, and any other that is more likely wrong than right."""
    flips = chances > 0.5
    flips[np.arange(len(flips)), ranking.argmax(axis=1)] = True
    return flips


def _class_scores(predictions: Predictions, count: int) -> Array:
    """Return a column for each class, on a scale like that of logits."""
    scores = predictions.scores
    if scores is None:
        return (predictions.values[:, None] == np.arange(count)).astype(np.float32)
    if scores.shape[1] == 1:
        scores = np.hstack([1 - scores if predictions.probabilities else -scores, scores])
    wide = np.full((len(scores), count), 2 * _ABSENT, np.float32)
    wide[:, : scores.shape[1]] = np.log(np.maximum(scores, 1e-9)) if predictions.probabilities else scores
    return wide


def _standardised(scores: Array, absent: Array) -> Array:
    """Scale the scores to a standard deviation of 1, and put the absent ones at their mean."""
    known = scores[~absent]
    if not len(known):
        return np.zeros(scores.shape, np.float32)
    return (np.where(absent, known.mean(), scores) / (known.std() or 1)).astype(np.float32)


def _least_slope(scores: Array, given: Array) -> float:
    """Return how sure the model must at least be taken to be, where it splits the rows into clear clusters.

    Scores that hardly vary within a class cannot tell mistakes from the model's own errors. A model that errs
    would also hesitate, so if it does that far less often than it disagrees, the fault is the labels'.
    """
    gaps, agrees = np.ptp(np.partition(scores, -2, axis=1)[:, -2:], axis=1), scores.argmax(axis=1) == given
    edge = float(np.median(gaps)) / 2
    hesitates = (np.count_nonzero(gaps <= edge) + 1) / (len(gaps) + 2)
    recall = np.mean([agrees[given == code].mean() for code in np.unique(given)])
    # A model that always gives the commonest class does not hesitate either.
    if hesitates > (1 - agrees.mean()) / 2 or recall < _CLUSTERED_RECALL:
        return 0.0
    return float(log_odds_of(np.array(1 - hesitates))) / edge


def _similarity_ranks(scores: Array) -> Array:
    """Rank, for each class, the others from 1 up by how well their scores go with its own."""
    part = scores[_sample(np.arange(len(scores)), scores.shape[1] // 10 + 1)]
    part = part - part.mean(axis=0)
    part /= np.maximum(np.linalg.norm(part, axis=0), 1e-12)
    similarity = np.einsum("ni,nj->ij", part, part)
    np.fill_diagonal(similarity, -np.inf)
    return 1.0 + np.argsort(np.argsort(-similarity, axis=1, kind="stable"), axis=1)


def _sample(cases: Rows, scores_each: int) -> Rows:
    most = max(MOST_SCORES // scores_each, 1_000)
    return (
        cases if len(cases) <= most else np.sort(np.random.default_rng(0).choice(cases, most, replace=False))
    )
