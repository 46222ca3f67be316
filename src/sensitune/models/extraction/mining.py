"""Trains one field's span scorer by hard negative mining."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count

import numpy as np

from sensitune.core.types import Array, Params, Rows
from sensitune.linear.dense import MixedMatrix
from sensitune.linear.matrix import PlainCsr
from sensitune.linear.problem import Classes, Problem, Solution
from sensitune.linear.solvers import gives_probabilities, objective_of
from sensitune.models.extraction.examples import FieldExamples
from sensitune.models.extraction.features import EncodedTexts
from sensitune.models.extraction.field_profile import RARE, FieldProfile
from sensitune.models.extraction.scorer import (
    ScoredSpans,
    SpanScorer,
    scan,
    span_keys,
)
from sensitune.models.extraction.span_search import quantised
from sensitune.models.extraction.working_set import WorkingSet

# In tokens: a value this short is never left out of the search as a stray label.
_MIN_LENGTH_LIMIT = 16
# Spans between -1 and this margin lose too little to be worth a row. An L1 penalty leaves far more there.
_MARGIN_FLOORS = {"l2": -0.95, "l1": -0.8}
# Mining ends when the spans that are wrong, and not yet rows, are this share of the rows.
_STOPPING_SHARE = 0.03
# The most negatives that a fit starts from, and the least that a round is allowed to add.
_MAX_INITIAL_NEGATIVES = _MIN_ADDED = 1000
_MAX_ROUNDS = 40
# This quick model mines the first negatives, from another part of the documents in each round.
_ROUGH_MODEL: Params = {"solver": "L2R_L2LOSS_SVC", "cost": 0.25, "tolerance": 0.05}
_ROUGH_PARTS = 4
# Whole-span features may add as much to a margin as they do for this share of the gold spans.
_REACH_QUANTILE = 0.9
# Brings log odds near the scale of hinge margins, so that one floor and one threshold serve every solver.
_LOGISTIC_SCALE = 1 / 3


@dataclass(frozen=True)
class FieldTrainingSet:
    """Holds one field's training data for a subset of documents, which all solvers and costs share.

    `rows` is sorted, and `weights` has an item for every document of the corpus.
    """

    encoded: EncodedTexts
    examples: FieldExamples
    rows: Rows
    weights: Array | None
    balance: bool
    profile: FieldProfile
    # The most entries of a matrix that is kept only to save time.
    max_cached_entries: int
    # The rough working set, from the first chain of fits that needs it until the second takes it.
    rough: list[WorkingSet] = field(default_factory=list)

    @cached_property
    def gold(self) -> Array:
        return self.examples.spans[np.isin(self.examples.owners, self.rows)]

    @property
    def never_negative(self) -> Array:
        """Return the spans left out of negative mining.

        These are the gold spans and, where a document has one value, its other occurrences.
        """
        return np.concatenate([self.gold, self.examples.echoes]) if self.profile.single else self.gold

    def known(self, working: WorkingSet) -> Array:
        """Return the spans that cannot be new negatives."""
        return np.concatenate([working.spans, self.never_negative])

    @property
    def most_added(self) -> int:
        """Return how many negatives one round may add."""
        return max(_MIN_ADDED, len(self.gold))

    @cached_property
    def longest(self) -> int:
        """Return the longest span to search for, in tokens.

        The search takes time in proportion to it, so a stray label that covers a page must not set it.
        """
        lengths = np.diff(self.gold)[:, 0] + 1
        return int(min(lengths.max(), max(_MIN_LENGTH_LIMIT, 2 * np.quantile(lengths, 1 - RARE))))

    def problem(self, working: WorkingSet, bias: float) -> Problem:
        tokens, balancing = self.encoded.tokens, None
        if self.balance:
            # Balances the question that each token poses: does a value start here?
            asked, values = int(np.diff(tokens.bounds)[self.rows].sum()), len(self.gold)
            balancing = asked / (2 * np.array([max(asked - values, 1), values]))
        weights = None if self.weights is None else self.weights[tokens.owners_of(working.spans)]
        targets = Classes(working.gold.astype(np.int64), 2)
        matrix: PlainCsr | MixedMatrix = working.matrix
        if (vectors := self.encoded.vectors) is not None:
            matrix = MixedMatrix(vectors.span_means(working.spans), working.matrix)
        return Problem(matrix, targets, bias=bias, sample_weight=weights, class_weight=balancing)


@dataclass(frozen=True)
class MiningRound:
    """Holds the working set and the solution of one round of mining."""

    working: WorkingSet
    bias: float
    solution: Solution
    # Kept for the next cost, unless it is too large.
    problem: Problem | None


@dataclass(frozen=True)
class FieldFit:
    """Holds one field's fitted scorer, and the state that warm-starts the next fit."""

    training: FieldTrainingSet
    scorer: SpanScorer
    converged: bool = True
    # Where the next fit of a chain starts. None for a field that had no example.
    last: MiningRound | None = None
    # What the scorer finds above the threshold in the sample of its rows, if the last scan reached that low.
    found: ScoredSpans | None = None


def mine(training: FieldTrainingSet, params: Params, start: FieldFit | None, sample: Rows) -> FieldFit:
    """Fit one field's scorer. `start` is a fit on the same training set, or on some of its rows.

    A random `sample` of the rows shows whether another round is needed. Only then are the others scanned.
    """
    if not len(training.gold):
        return FieldFit(training, SpanScorer(np.empty(0, np.int64), np.empty(0, np.int8), 1.0, 0.0, 0.0, 0))
    floor = _MARGIN_FLOORS[objective_of(params["solver"]).penalty]
    working, last = _initial_working_set(training, start, floor), start.last if start else None
    solver_params = dict(params)
    bias, threshold = solver_params.pop("bias"), solver_params.pop("threshold")
    for round_number in count(1):
        ready = last.problem if last and last.working is working and last.bias == bias else None
        problem = ready or training.problem(working, bias)
        solution = problem.solve(**solver_params, start=last.solution if last else None)
        small = problem.entries <= training.max_cached_entries
        last = MiningRound(working, bias, solution, problem if small else None)
        scorer = _quantised_scorer(training, working, solution, params["solver"])
        known = training.known(working)
        best, wrong = scan(scorer, training.encoded, sample, floor, known)
        settled = len(wrong.spans) * len(training.rows) / len(sample) <= _STOPPING_SHARE * len(working.spans)
        if settled or round_number == _MAX_ROUNDS:
            break
        others = np.setdiff1d(training.rows, sample, assume_unique=True)
        wrong = ScoredSpans.join([wrong, scan(scorer, training.encoded, others, floor, known)[1]])
        working = working.extended(training.encoded, _hardest_negatives(wrong, training))
    found = best.above(threshold) if threshold >= floor else None
    return FieldFit(training, scorer, settled and bool(solution.converged), last, found)


def _initial_working_set(training: FieldTrainingSet, start: FieldFit | None, floor: float) -> WorkingSet:
    """Return the gold spans and the first negatives, building on `start` if there is one."""
    if start is None or start.last is None:
        with suppress(IndexError):
            return training.rough.pop()
        working = _rough_working_set(training)
        if len(working.matrix.data) <= training.max_cached_entries:
            training.rough.append(working)
        return working
    if start.training is training:
        return start.last.working
    # A few new documents have too few wrong spans to start a round. Were only their gold added, the steps
    # of a curve would score lower than fresh fits do.
    added = np.setdiff1d(training.rows, start.training.rows, assume_unique=True)
    _, wrong = scan(start.scorer, training.encoded, added, floor, training.never_negative)
    # A copy, so that its problem is set up anew: the class weights follow the rows.
    working = replace(start.last.working)
    gold = _other_than(training.gold, working.spans)
    return working.extended(training.encoded, _hardest_negatives(wrong, training), gold)


def _rough_working_set(training: FieldTrainingSet) -> WorkingSet:
    """Mine cheaply for as long as wrong spans abound, when any model and any documents yield enough."""
    encoded, solution = training.encoded, None
    negatives = _other_than(_initial_negatives(training), training.never_negative)
    working = WorkingSet.empty().extended(encoded, negatives, training.gold)
    for round_number in range(_MAX_ROUNDS):
        solution = training.problem(working, 1.0).solve(**_ROUGH_MODEL, start=solution)
        scorer = _quantised_scorer(training, working, solution, _ROUGH_MODEL["solver"])
        part = training.rows[round_number % _ROUGH_PARTS :: _ROUGH_PARTS]
        _, wrong = scan(scorer, encoded, part, _MARGIN_FLOORS["l2"], training.known(working))
        working = working.extended(encoded, _hardest_negatives(wrong, training))
        if len(wrong.spans) < 2 * training.most_added:
            break
    return working


def _hardest_negatives(wrong: ScoredSpans, training: FieldTrainingSet) -> Array:
    most = training.most_added
    if len(wrong.spans) <= most:
        return wrong.spans
    return wrong.spans[np.sort(np.argpartition(-wrong.margins, most)[:most])]


def _other_than(spans: Array, known: Array) -> Array:
    return spans[~np.isin(span_keys(spans), span_keys(known))]


def _initial_negatives(training: FieldTrainingSet) -> Array:
    """Return spans as long as the gold ones, at even steps through the documents."""
    bounds, tokens = training.encoded.tokens.bounds, training.encoded.tokens.of_documents(training.rows)
    firsts = tokens[:: max(1, len(tokens) // min(_MAX_INITIAL_NEGATIVES, 100 + 2 * len(training.gold)))]
    document_ends = bounds[np.searchsorted(bounds, firsts, "right")]
    lasts = np.minimum(firsts + np.resize(np.diff(training.gold)[:, 0], len(firsts)), document_ends - 1)
    return np.column_stack([firsts, lasts])


def _quantised_scorer(
    training: FieldTrainingSet, working: WorkingSet, solution: Solution, solver: str
) -> SpanScorer:
    """Round the solution's weights to one byte each, and drop those that become zero."""
    scale = _LOGISTIC_SCALE if gives_probabilities(solver) else 1.0
    scaled = solution.weights[:, 0] * np.float32(scale)
    dense, weights = scaled[: -len(working.places)], scaled[-len(working.places) :]
    keys, levels, unit = quantised(weights, working.places, training.encoded.buckets)
    reaches = np.sort(working.gold_span_scores(weights))
    reach = max(float(reaches[int(_REACH_QUANTILE * len(reaches))]), 0.0)
    intercept, vector_weights = float(solution.intercept[0]) * scale, dense.copy() if len(dense) else None
    return SpanScorer(keys, levels, unit, intercept, reach, training.longest, vector_weights)
