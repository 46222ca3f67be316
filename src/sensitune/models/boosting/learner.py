"""Trains boosted trees on subsets of one corpus, and restores them."""

import threading
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from sensitune.core.predictions import Predictions
from sensitune.core.task import TaskCoding
from sensitune.core.types import Array, Params, Rows, State
from sensitune.data.corpus import Inputs
from sensitune.data.units import Copies, split_units
from sensitune.models.boosting.inputs import TreeInputs
from sensitune.models.boosting.linear_score import PARTS, LinearScore
from sensitune.models.boosting.params import TREE_PARAMS
from sensitune.models.boosting.trees import TreeGrower, Trees
from sensitune.models.early_stopping import early_stopping_split
from sensitune.models.family import Learner, ModelOptions, TrainingData
from sensitune.models.features.blocks import Features, all_rows
from sensitune.models.features.numbers import mean_and_spread

# The loss of fewer rows is too noisy to stop on.
FEWEST_STOPPING_ROWS = 20
# The linear scores of so many subsets are kept, since a search returns to each fold in every round.
KEPT_LINEAR_SCORES = 10
_LEAST_SHARE = 1e-12
_LOCK = threading.Lock()


@dataclass(frozen=True)
class OutputRule:
    """Turns the trees' margins into predictions."""

    # Classification: the classes that the subset has, and how many the study has.
    present: Array | None = None
    label_count: int = 0
    # Each output's margin before any tree: the logarithm of a class's share or of a label's odds, or 0.
    base: Array = field(default_factory=lambda: np.zeros(1))
    # Regression: what undoes the standardising of the targets.
    shift: float = 0.0
    scale: float = 1.0

    def apply(self, task: TaskCoding, margins: Array, balance: float) -> Predictions:
        """`balance` of 1 predicts as if all classes were equally common, as class weights would."""
        if not task.has_labels:
            return Predictions(task.decide(margins) * self.scale + self.shift)
        margins = margins - balance * self.base
        if self.present is None:
            return Predictions(task.decide(margins), _logistic(margins).astype(np.float32), True)
        if len(self.present) == 2:
            margins = np.hstack([np.zeros_like(margins), margins])
        shares = np.exp(margins - margins.max(axis=1, keepdims=True))
        probabilities = np.zeros((len(margins), self.label_count), np.float32)
        probabilities[:, self.present] = shares / shares.sum(axis=1, keepdims=True)
        return Predictions(task.decide(probabilities), probabilities, True)


def _logistic(margins: Array) -> Array:
    return np.exp(-np.logaddexp(0, -margins))


def _log_odds(shares: Array) -> Array:
    shares = np.clip(shares, _LEAST_SHARE, 1 - _LEAST_SHARE)
    return np.log(shares / (1 - shares))


@dataclass(frozen=True)
class BoostedModel:
    """The trees of one training subset, with what prepares their inputs and reads their margins."""

    inputs: TreeInputs
    linear_score: LinearScore | None
    trees: list[Trees]
    rule: OutputRule

    def margins(self, parsed: list[State], rows: Rows) -> Array:
        scores = None if self.linear_score is None else self.linear_score.scores(parsed, rows)
        matrix = self.inputs.matrix(parsed, rows, scores)
        return np.hstack([trees.margins(matrix) for trees in self.trees])


class BoostingLearner(Learner):
    def __init__(self, task: TaskCoding, data: TrainingData, defaults: Params, options: ModelOptions) -> None:
        train = data.train
        self.task, self.defaults = task, defaults
        self.seed, self.balance_weights = options.seed, options.balance_weights
        self.targets, self.label_count, self.times = data.targets, len(data.labels), train.times
        self.weights = np.ones(len(train)) if train.weights is None else train.weights
        copies = Copies(train)
        self.units = split_units(train, copies.originals)
        same = np.column_stack([copies.equal, data.targets])
        self.copies = np.unique(same, axis=0, return_inverse=True)[1].ravel()
        self.features, self.parsed = Features.start(train.inputs, train.layout)
        if data.test_inputs is not None:
            self.parsed_test = self.features.parse(data.test_inputs)
            self.test_rows = all_rows(data.test_inputs)
        self._linear_scores: dict[bytes, tuple[LinearScore, Array]] = {}

    def fit(self, rows: Rows, params: Params, previous: BoostingFit | None) -> BoostingFit:
        options = {**self.defaults, **params}
        balance = options.pop("balance", 0.0)
        if previous and previous.options == options and np.array_equal(previous.rows, rows):
            return BoostingFit(self, rows, options, previous.model, balance, previous.margins)
        return BoostingFit(self, rows, options, TrainingSubset(self, rows).train(options), balance)

    def linear_score(self, subset: TrainingSubset) -> tuple[LinearScore, Array]:
        """Return the subset's linear score, which is the same for every candidate."""
        key = subset.rows.tobytes() + subset.weights.tobytes()
        found = self._linear_scores.get(key) or subset.fit_linear_score()
        with _LOCK:
            kept = self._linear_scores | {key: found}
            self._linear_scores = dict(list(kept.items())[-KEPT_LINEAR_SCORES:])
        return found


class TrainingSubset:
    """A fit's rows, weights and targets, as LightGBM takes them.

    LightGBM's bins and leaf sizes count rows and ignore weights. So the copies of a row are merged into one
    of their total weight, and a weight of 2 then equals a repeated row.
    """

    def __init__(self, learner: BoostingLearner, rows: Rows) -> None:
        self.learner, task = learner, learner.task
        rows = np.sort(rows[learner.weights[rows] > 0])
        if not len(rows):
            raise ValueError("Every sample weight is zero. Give some rows a weight.")
        _, firsts, copy_of = np.unique(learner.copies[rows], return_index=True, return_inverse=True)
        weights = np.bincount(copy_of, learner.weights[rows])[np.argsort(firsts)]
        self.rows, self.weights = rows[np.sort(firsts)], weights / weights.mean()
        self.targets = learner.targets[self.rows]
        self.facts: dict[str, Any] = {}
        if task.single_label:
            present, self.targets = np.unique(self.targets, return_inverse=True)
            self.facts = {"present": present, "label_count": learner.label_count}
        elif not task.has_labels:
            # Standardised, so that one range of penalties suits every unit of measurement.
            (mean,), (spread,) = mean_and_spread(self.targets[:, None], self.weights)
            self.targets = (self.targets - mean) / spread
            self.facts = {"shift": float(mean), "scale": float(spread)}

    def train(self, params: Params) -> BoostedModel:
        learner = self.learner
        inputs = TreeInputs.learn(learner.features, learner.parsed, self.rows)
        wanted = params["linear_score"] and np.any(self.targets != self.targets[0])
        linear_score, scores = learner.linear_score(self) if wanted else (None, None)
        grower = TreeGrower(
            inputs.matrix(learner.parsed, self.rows, scores),
            inputs.categorical,
            *self._split(),
            {name: params[name] for name in TREE_PARAMS},
            learner.seed,
        )
        trees = [grower.grow(*output) for output in self._outputs()]
        base = np.concatenate([each.constant for each in trees])
        return BoostedModel(inputs, linear_score, trees, OutputRule(base=base, **self.facts))

    def fit_linear_score(self) -> tuple[LinearScore, Array]:
        learner = self.learner
        _, firsts, unit_of = np.unique(learner.units[self.rows], return_index=True, return_inverse=True)
        shuffled = np.random.default_rng(learner.seed).random(len(firsts))
        dealt = np.lexsort((shuffled, learner.task.strata(self.targets[firsts])))
        parts = (np.argsort(dealt) % PARTS)[unit_of]
        return LinearScore.fit(
            learner.task, learner.features, learner.parsed, self.rows, self.targets, self.weights, parts
        )

    def _split(self) -> tuple[Rows, Rows]:
        """Return the positions in the subset of the rows to learn from, and of those to stop on.

        The model is not trained again with the latter: it would take twice as long, for no clear gain.
        """
        learner = self.learner
        learning, stopping = early_stopping_split(
            learner.task, self.rows, learner.targets, learner.units, learner.times, learner.seed
        )
        if len(stopping) < FEWEST_STOPPING_ROWS:
            learning, stopping = self.rows, stopping[:0]
        return np.searchsorted(self.rows, learning), np.searchsorted(self.rows, stopping)

    def _outputs(self) -> list[tuple[str, Array, Array, Array]]:
        """Return the objective, the targets, the weights and the base margins of each set of trees."""
        task, targets, weights = self.learner.task, self.targets, self.weights
        if not task.has_labels:
            return [("regression", targets, weights, np.zeros(1))]
        count = len(self.facts["present"]) if task.single_label else self.learner.label_count
        balancing = task.class_weights(targets, count, weights) if self.learner.balance_weights else None
        factors = np.ones(count) if balancing is None else balancing
        if task.single_label:
            weights = weights * factors[targets]
            if count == 2:
                return [_binary(targets, weights)]
            return [("multiclass", targets, weights, np.log(np.bincount(targets, weights) / weights.sum()))]
        columns = zip(targets.T, factors, strict=True)
        return [_binary(column, np.where(column, factor, 1) * weights) for column, factor in columns]


def _binary(targets: Array, weights: Array) -> tuple[str, Array, Array, Array]:
    targets = targets.astype(np.float32)
    return "binary", targets, weights, _log_odds(np.average(targets, weights=weights, keepdims=True))


@dataclass(frozen=True)
class BoostingFit:
    learner: BoostingLearner
    rows: Rows
    options: Params
    model: BoostedModel
    balance: float
    # The margins of the rows predicted so far. Fits that differ only in `balance` share them.
    margins: dict[bytes | None, Array] = field(default_factory=dict)

    @cached_property
    def converged(self) -> bool:
        return all(trees.converged for trees in self.model.trees)

    def predict(self, rows: Rows | None) -> Predictions:
        learner, key = self.learner, None if rows is None else rows.astype(np.int64).tobytes()
        if key not in self.margins:
            source = (learner.parsed_test, learner.test_rows) if rows is None else (learner.parsed, rows)
            self.margins[key] = self.model.margins(*source)
        return self.model.rule.apply(learner.task, self.margins[key], self.balance)

    def state(self, *, standalone: bool) -> State:
        model = self.model
        return {
            "features": model.inputs.features.state(),
            "inputs": model.inputs.learned,
            "linear_score": model.linear_score and model.linear_score.state(),
            "outputs": [trees.state() for trees in model.trees],
            "rule": vars(model.rule),
            "balance": self.balance,
        }


@dataclass(frozen=True)
class BoostingPredictor:
    task: TaskCoding
    model: BoostedModel
    balance: float

    @classmethod
    def from_state(cls, task: TaskCoding, state: State) -> Self:
        features = Features.from_state(state["features"])
        model = BoostedModel(
            TreeInputs(features, state["inputs"]),
            state["linear_score"] and LinearScore.from_state(features, state["linear_score"]),
            list(map(Trees.from_state, state["outputs"])),
            OutputRule(**state["rule"]),
        )
        return cls(task, model, state["balance"])

    def predict(self, inputs: Inputs) -> Predictions:
        margins = self.model.margins(self.model.inputs.features.parse(inputs), all_rows(inputs))
        return self.model.rule.apply(self.task, margins, self.balance)
