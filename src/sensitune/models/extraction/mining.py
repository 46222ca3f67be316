"""Trains one field's span scorer by hard negative mining."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from sensitune.core.types import Array, Params, Rows
from sensitune.linear.dense import MixedMatrix
from sensitune.linear.matrix import PlainCsr
from sensitune.linear.problem import Classes, Problem, Solution
from sensitune.linear.solvers import gives_probabilities, objective_of
from sensitune.models.extraction.examples import FieldExamples
from sensitune.models.extraction.features import OWN_FEATURES, EncodedTexts
from sensitune.models.extraction.field_profile import RARE, FieldProfile
from sensitune.models.extraction.kernels import span_rows
from sensitune.models.extraction.scorer import (
    SPAN_PLACES,
    ScoredSpans,
    SpanScorer,
    place_count,
    renumbered,
    scan,
    span_keys,
)
from sensitune.models.extraction.tokens import LINE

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
class WorkingSet:
    """Holds the spans that a field is trained on, as the rows of a matrix.

    Rows and columns are only ever appended, so each solution warm-starts the next.
    """

    spans: Array
    gold: Array
    matrix: csr_array
    # The feature in each column.
    places: Array

    @classmethod
    def empty(cls) -> Self:
        nothing = np.empty(0, np.int64)
        return cls(nothing.reshape(0, 2), np.empty(0, bool), csr_array((0, 0), dtype=np.float32), nothing)

    def extended(self, encoded: EncodedTexts, spans: Array, gold: bool) -> Self:
        """Return a working set with these spans added, as positives if `gold` and else as negatives."""
        if not len(spans):
            return self
        old = self.matrix
        column_of = np.zeros(place_count(encoded), np.int32)
        column_of[self.places] = np.arange(1, len(self.places) + 1)
        values, indices, pointers, added = span_rows(
            encoded.features, OWN_FEATURES, encoded.token_hashes, LINE, spans, column_of, len(self.places)
        )
        places = np.concatenate([self.places, added])
        pointers = np.concatenate([old.indptr, old.nnz + pointers[1:]])
        # SciPy would widen the indices to match wide pointers.
        pointers = pointers.astype(np.int32) if pointers[-1] < 2**31 else pointers
        arrays = np.concatenate([old.data, values]), np.concatenate([old.indices, indices]), pointers
        matrix = csr_array(arrays, (len(pointers) - 1, len(places)))
        labels = np.concatenate([self.gold, np.full(len(spans), gold)])
        return type(self)(np.concatenate([self.spans, spans]), labels, matrix, places)

    @cached_property
    def gold_span_features(self) -> csr_array:
        """Return the gold rows, with only the features of whole spans."""
        rows = self.matrix[self.gold]
        rows.data *= self.places[rows.indices] < SPAN_PLACES
        rows.eliminate_zeros()
        return rows


@dataclass(frozen=True)
class FieldTrainingSet:
    """Holds one field's training data for a subset of documents, which all costs share.

    `rows` is sorted, and `weights` has an item for every document of the corpus.
    """

    encoded: EncodedTexts
    examples: FieldExamples
    rows: Rows
    weights: Array | None
    balance: bool
    profile: FieldProfile
    # The most entries of a matrix whose problem is kept between fits.
    max_cached_entries: int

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
        vectors, rows = self.encoded.vectors, working.matrix
        matrix: PlainCsr | MixedMatrix = PlainCsr(rows.data, rows.indices, rows.indptr, rows.shape)
        if vectors is not None:
            matrix = MixedMatrix(vectors.span_means(working.spans), matrix)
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
        working = working.extended(training.encoded, _hardest_negatives(wrong, training), gold=False)
    found = best.above(threshold) if threshold >= floor else None
    return FieldFit(training, scorer, settled and bool(solution.converged), last, found)


def _initial_working_set(training: FieldTrainingSet, start: FieldFit | None, floor: float) -> WorkingSet:
    """Return the gold spans and the first negatives, building on `start` if there is one."""
    if start is None or start.last is None:
        return _rough_working_set(training)
    if start.training is training:
        return start.last.working
    # A few new documents have too few wrong spans to start a round. Were only their gold added, the steps
    # of a curve would score lower than fresh fits do.
    added = np.setdiff1d(training.rows, start.training.rows, assume_unique=True)
    _, wrong = scan(start.scorer, training.encoded, added, floor, training.never_negative)
    # A copy, so that its problem is set up anew: the class weights follow the rows.
    working = replace(start.last.working)
    working = working.extended(training.encoded, _other_than(training.gold, working.spans), gold=True)
    return working.extended(training.encoded, _hardest_negatives(wrong, training), gold=False)


def _rough_working_set(training: FieldTrainingSet) -> WorkingSet:
    """Mine cheaply for as long as wrong spans abound, when any model and any documents yield enough."""
    encoded, solution = training.encoded, None
    working = WorkingSet.empty().extended(encoded, training.gold, gold=True)
    negatives = _other_than(_initial_negatives(training), training.never_negative)
    working = working.extended(encoded, negatives, gold=False)
    for round_number in range(_MAX_ROUNDS):
        solution = training.problem(working, 1.0).solve(**_ROUGH_MODEL, start=solution)
        scorer = _quantised_scorer(training, working, solution, _ROUGH_MODEL["solver"])
        part = training.rows[round_number % _ROUGH_PARTS :: _ROUGH_PARTS]
        _, wrong = scan(scorer, encoded, part, _MARGIN_FLOORS["l2"], training.known(working))
        working = working.extended(encoded, _hardest_negatives(wrong, training), gold=False)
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
    dense, weights = np.split(solution.weights[:, 0] * np.float32(scale), [-len(working.places)])
    unit = float(np.abs(weights).max()) / np.iinfo(np.int8).max or 1.0
    levels = np.rint(weights / np.float32(unit)).astype(np.int8)
    used = np.flatnonzero(levels != 0)
    reaches = np.sort(working.gold_span_features @ weights)
    reach = max(float(reaches[int(_REACH_QUANTILE * len(reaches))]), 0.0)
    keys = renumbered(working.places[used], training.encoded.buckets)
    intercept, vector_weights = float(solution.intercept[0]) * scale, dense.copy() if len(dense) else None
    return SpanScorer(keys, levels[used], unit, intercept, reach, training.longest, vector_weights)
