"""Trains linear models on subsets of one corpus, and restores them."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, Self

import numpy as np

from sensitune.core.predictions import Predictions
from sensitune.core.task import TaskCoding
from sensitune.core.types import Array, Params, Rows, State
from sensitune.data.corpus import Inputs
from sensitune.linear.problem import Classes, Labels, Problem, Values
from sensitune.linear.solution import Solution, probabilities
from sensitune.linear.solvers import gives_probabilities
from sensitune.models.family import Learner, TrainingData
from sensitune.models.features.blocks import FEATURIZERS, Features, Matrix, Starter, all_rows
from sensitune.models.features.numbers import mean_and_spread
from sensitune.models.linear.family import LinearFamily

LOWEST = np.finfo(np.float32).min


@dataclass(frozen=True)
class OutputRule:
    """Turns a linear model's margins into predictions."""

    logistic: bool
    # Multi-label: a label is given where its margin exceeds this.
    threshold: float
    # The labels that the training subset lacks.
    absent: list[int] | None = None
    # Regression: what undoes the standardising of the targets.
    shift: float = 0.0
    scale: float = 1.0

    def apply(self, task: TaskCoding, margins: Array) -> Predictions:
        if not task.has_labels:
            return Predictions(task.decide(margins) * self.scale + self.shift)
        if self.absent and not (task.single_label and margins.shape[1] == 1):
            margins[:, self.absent] = LOWEST
        values = task.decide(margins, self.threshold)
        if not self.logistic:
            return Predictions(values, margins)
        return Predictions(values, probabilities(margins, exclusive=task.single_label), True)


class LinearLearner(Learner):
    def __init__(
        self,
        task: TaskCoding,
        data: TrainingData,
        defaults: Params,
        balance: bool,
        beside_words: Mapping[str, Starter] | None = None,
    ) -> None:
        self.task, self.defaults, self.balance = task, defaults, balance
        self.targets, self.label_count, self.weights = data.targets, len(data.labels), data.train.weights
        self.features, self.parsed = Features.start(data.train.inputs, data.train.layout, beside_words)
        if data.test_inputs is not None:
            self.parsed_test = self.features.parse(data.test_inputs)
            self.test_rows = all_rows(data.test_inputs)

    def fit(self, rows: Rows, params: Params, previous: LinearFit | None) -> LinearFit:
        options = {**self.defaults, **params}
        solver, cost = options.pop("solver"), options.pop("cost")
        bias, threshold = options.pop("bias", 1.0), options.pop("threshold", 0.0)
        # A chain's subsets are nested, so equal size means equal rows.
        same_rows = previous is not None and len(previous.subset.rows) == len(rows)
        subset = previous.subset if previous and same_rows else TrainingSubset(self, rows, bias)
        if previous and same_rows and previous.cost == cost:
            solution = previous.solution
        else:
            if not self.task.has_labels:
                options.setdefault("epsilon", 0.0)
            start = previous.solution if previous else None
            is_scored_whole = len(rows) <= LinearFamily.training_score_rows
            solution = subset.problem.solve(solver, cost, start=start, keep_fitted=is_scored_whole, **options)
        rule = OutputRule(gives_probabilities(solver), threshold, **subset.target_facts)
        return LinearFit(subset, cost, solution, rule)

    def shared_state(self) -> State:
        return {"features": self.features.state(), "parsed": self.parsed, "weights": self.weights}

    def vectors(self, rows: Rows) -> Array | None:
        return self.features.vectors(self.parsed, rows)


class TrainingSubset:
    """The features and the solver's problem for one set of rows, which the fits on those rows share."""

    def __init__(self, learner: LinearLearner, rows: Rows, bias: float) -> None:
        self.learner, self.rows = learner, rows
        task, targets, count = learner.task, learner.targets[rows], learner.label_count
        weights = None if learner.weights is None else learner.weights[rows]
        self.learned = learner.features.learn(learner.parsed, rows, weights)
        matrix = learner.features.encode(learner.parsed, rows, self.learned)
        solver_targets, self.target_facts = _solver_targets(task, targets, count, weights)
        class_weight = task.class_weights(targets, count, weights) if learner.balance else None
        self.problem = Problem(
            matrix, solver_targets, bias=bias, sample_weight=weights, class_weight=class_weight
        )
        self._matrices: list[tuple[Rows | None, Matrix]] = [(rows, matrix)]

    def matrix(self, rows: Rows | None) -> Matrix:
        """Return the features of these training rows, or of the test set, as this subset sees them."""
        for known, matrix in self._matrices:
            if known is rows or np.array_equal(known, rows):  # type: ignore[arg-type]
                return matrix
        learner = self.learner
        parsed, positions = (
            (learner.parsed_test, learner.test_rows) if rows is None else (learner.parsed, rows)
        )
        matrix = learner.features.encode(parsed, positions, self.learned)
        self._matrices.append((rows, matrix))
        return matrix


def _solver_targets(
    task: TaskCoding, targets: Array, label_count: int, weights: Array | None
) -> tuple[Classes | Labels | Values, dict[str, Any]]:
    """Return a subset's targets as the solver takes them, and what `OutputRule` must know of them."""
    weights = np.ones(len(targets)) if weights is None else weights
    if not task.has_labels:
        # Standardised, so that one grid of costs suits every unit of measurement.
        (mean,), (spread,) = mean_and_spread(targets[:, None], weights)
        return Values((targets - mean) / spread), {"shift": float(mean), "scale": float(spread)}
    absent = np.flatnonzero(task.label_counts(targets[weights > 0], label_count) == 0).tolist()
    return Classes(targets, label_count) if task.single_label else Labels(targets), {"absent": absent}


@dataclass(frozen=True)
class LinearFit:
    subset: TrainingSubset
    cost: float
    solution: Solution
    rule: OutputRule

    @property
    def converged(self) -> bool:
        return bool(self.solution.converged)

    def predict(self, rows: Rows | None) -> Predictions:
        margins = self.solution.fitted
        if margins is None or rows is None or not np.array_equal(rows, self.subset.rows):
            margins = self.solution.scores(self.subset.matrix(rows))
        return self.rule.apply(self.subset.learner.task, margins)

    def state(self, *, standalone: bool) -> State:
        state = {"solution": self.solution.state(standalone=standalone), "outputs": asdict(self.rule)}
        if standalone:
            return {**state, "features": self.subset.learner.features.state(), "learned": self.subset.learned}
        return {**state, "rows": self.subset.rows.astype(np.int32)}


@dataclass(frozen=True)
class LinearPredictor:
    task: TaskCoding
    features: Features
    learned: list[State]
    solution: Solution
    rule: OutputRule

    @classmethod
    def from_state(
        cls, task: TaskCoding, state: State, shared: State | None, kinds: Mapping[str, Any] = FEATURIZERS
    ) -> Self:
        features = Features.from_state((shared or state)["features"], kinds)
        if shared is None:
            learned, matrix = state["learned"], None
        else:
            # A compact model names its training rows; their features follow from the shared counts.
            rows = state["rows"].astype(np.int64)
            weights = None if shared["weights"] is None else shared["weights"][rows]
            learned = features.learn(shared["parsed"], rows, weights)
            matrix = features.encode(shared["parsed"], rows, learned)
        rule = OutputRule(**{field.name: state["outputs"][field.name] for field in fields(OutputRule)})
        return cls(task, features, learned, Solution.from_state(state["solution"], matrix), rule)

    def predict(self, inputs: Inputs) -> Predictions:
        return self.predict_with_vectors(inputs)[0]

    def predict_with_vectors(self, inputs: Inputs) -> tuple[Predictions, Array | None]:
        parsed, rows = self.features.parse(inputs), all_rows(inputs)
        margins = self.solution.scores(self.features.encode(parsed, rows, self.learned))
        return self.rule.apply(self.task, margins), self.features.vectors(parsed, rows)
