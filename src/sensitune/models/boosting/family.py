"""The boosting family's search space, its starting candidates and its limits."""

from collections import Counter
from collections.abc import Hashable
from importlib import import_module
from typing import Any

from sensitune.core.errors import InputError
from sensitune.core.params import param_key
from sensitune.core.task import TaskCoding
from sensitune.core.types import Params, State
from sensitune.data.corpus import Corpus, is_sparse
from sensitune.models.boosting.inputs import MOST_CATEGORIES, MOST_SPARSE_COLUMNS
from sensitune.models.boosting.params import PARAMS
from sensitune.models.family import (
    Family,
    FamilyUnavailable,
    Learner,
    ModelOptions,
    Predictor,
    TrainingData,
)

# A fit's time grows with its work: rows, times columns, times the sets of trees that it grows.
MOST_ROWS, MOST_COLUMNS, MOST_LABELS, MOST_WORK = 500_000, 2000, 50, 20_000_000
SECONDS_PER_WORK = 6e-5
# Below this much work, a default search can afford more fits and slower learning.
QUICK_WORK = 100_000
# Below this many rows, smaller trees do better.
FEW_ROWS = 10_000
# Classes count as imbalanced if the commonest has this many times the rows of the rarest.
IMBALANCE = 1.5
BALANCES = (0.0, 0.2, 0.4, 0.6)


class BoostingFamily(Family):
    name = "boosting"
    title = "boosted trees model"
    phrase = "boosted trees"
    revision = 2
    expense = 20
    libraries = (*Family.libraries, "lightgbm")
    thread_safe = True
    stores_steps = False
    convergence_remedy = "With --param, give a larger n_estimators or learning_rate."

    def __init__(self, task: TaskCoding, train: Corpus, options: ModelOptions) -> None:
        super().__init__(task, train, options)
        self._small = len(train) < FEW_ROWS
        self._needs_linear_score = _beyond_trees(train)
        counts = _label_counts(task, train)
        self._outputs = 1 if task.single_label and len(counts) == 2 else max(len(counts), 1)
        # The other side of a multi-label decision is the rows without the label.
        sides = counts + [len(train) - count for count in counts if task.label_sets]
        self._imbalanced = (
            bool(sides) and max(sides) >= IMBALANCE * min(sides) and not options.balance_weights
        )
        self._work = len(train) * _columns(train, self._outputs) * self._outputs
        self._quick = self._work < QUICK_WORK
        self.fits_per_fold = (20 if self._quick else 8) + len(self.starting_params())

    @classmethod
    def compared_by_default(cls, task: TaskCoding, train: Corpus) -> bool:
        if train.layout.form == "table":
            return any(kind != "text" for kind in train.layout.columns.values())
        return train.layout.form == "matrix"

    def size_limit(self, train: Corpus) -> str | None:
        if len(train) > MOST_ROWS:
            return f"{MOST_ROWS:,} rows"
        if _columns(train, self._outputs) > MOST_COLUMNS:
            return f"{MOST_COLUMNS:,} columns"
        if self._outputs > MOST_LABELS:
            return f"{MOST_LABELS} labels"
        if self._work > MOST_WORK:
            return f"{MOST_WORK:,} cells" + (", counted once for each label" if self._outputs > 1 else "")
        return None

    def estimated_seconds(self, train: Corpus) -> float:
        return 5 + SECONDS_PER_WORK * len(train) * _columns(train, self._outputs) * self._outputs

    def default_params(self) -> Params:
        return {
            "learning_rate": 0.1,
            "num_leaves": 8 if self._small else 31,
            "min_child_samples": 20,
            "colsample_bytree": 0.7,
            "reg_lambda": 1.0,
            "extra_trees": False,
            "linear_score": self._needs_linear_score,
            **({"balance": 0.0} if self._imbalanced else {}),
        }

    def default_space(self) -> dict[str, Any]:
        return {
            "learning_rate": "loguniform(0.03, 0.2)" if self._quick else "loguniform(0.07, 0.2)",
            "num_leaves": "logint(4, 64)" if self._small else "logint(8, 128)",
            "min_child_samples": "logint(3, 100)",
            "colsample_bytree": "uniform(0.3, 1.0)",
            "reg_lambda": "loguniform(0.1, 100.0)",
            "extra_trees": [False, True],
            "linear_score": [True] if self._needs_linear_score else [False, True],
            **({"balance": "uniform(0.0, 1.0)"} if self._imbalanced else {}),
        }

    def starting_params(self) -> list[Params]:
        """These share their trees, so together they cost as much as one."""
        default = self.default_params()
        return [default | {"balance": share} for share in BALANCES] if self._imbalanced else [default]

    def promising_changes(self) -> list[Params]:
        leaves = self.default_params()["num_leaves"]
        return [
            {"num_leaves": 2 * leaves, "colsample_bytree": 0.5, "reg_lambda": 10.0},
            {"num_leaves": leaves // 2, "min_child_samples": 5, "colsample_bytree": 0.5},
            {"linear_score": True},
            {"linear_score": True, "extra_trees": True, "num_leaves": 3 * leaves, "colsample_bytree": 1.0},
        ]

    def screening_params(self) -> list[Params]:
        default = self.default_params()
        return [default, {**default, "balance": 0.4}] if self._imbalanced else [default]

    def has_param(self, name: str) -> bool:
        return name in PARAMS and (name != "balance" or self.task.has_labels)

    def check_params(self, params: Params) -> Params:
        for name in params:
            if not self.has_param(name):
                raise InputError(
                    f'The boosted trees model has no setting "{name}". Its settings are: '
                    f"{', '.join(filter(self.has_param, PARAMS))}. For another model, give --model."
                )
        return {name: PARAMS[name].checked(name, value) for name, value in params.items()}

    def chain_position(self, params: Params) -> tuple[Hashable, float]:
        """Candidates that differ only in `balance` share their trees."""
        others = {**self.default_params(), **params}
        balance = others.pop("balance", 0.0)
        return param_key(others), balance

    def gives_probabilities(self, params: Params) -> bool:
        return self.task.has_labels

    def bind(self, data: TrainingData) -> Learner:
        defaults = {name: param.default for name, param in PARAMS.items()} | self.default_params()
        return _learner_module().BoostingLearner(self.task, data, defaults, self.options)

    @classmethod
    def restore(cls, task: TaskCoding, state: State, shared: State | None) -> Predictor:
        return _learner_module().BoostingPredictor.from_state(task, state)


def _learner_module() -> Any:
    try:
        return import_module("sensitune.models.boosting.learner")
    except OSError as error:
        raise FamilyUnavailable(
            f"LightGBM cannot be loaded: {error}. It needs the OpenMP library. Install it with "
            "`apt install libgomp1` or `brew install libomp`."
        ) from error


def _label_counts(task: TaskCoding, train: Corpus) -> list[int]:
    if task.label_sets:
        return list(Counter(label for labels in train.targets for label in labels).values())
    return list(Counter(train.targets.tolist()).values()) if task.has_labels else []


def _columns(train: Corpus, outputs: int) -> int:
    """Return about how many values the trees read of each row."""
    if train.layout.form == "text":
        return outputs
    if is_sparse(train.inputs):
        return min(train.inputs.nnz // len(train) + 1, MOST_SPARSE_COLUMNS) + outputs
    return train.inputs.shape[1]


def _beyond_trees(train: Corpus) -> bool:
    """Return whether a part of the inputs reaches the trees only through the linear score."""
    if train.layout.form != "table":
        sparse = is_sparse(train.inputs)
        return train.layout.form == "text" or (sparse and train.inputs.shape[1] > MOST_SPARSE_COLUMNS)
    return any(
        kind == "text" or (kind == "category" and train.inputs[name].nunique() > MOST_CATEGORIES)
        for name, kind in train.layout.columns.items()
    )
