"""The linear family's hyperparameters, and the order in which its fits warm-start each other."""

import math
from collections.abc import Hashable
from numbers import Real
from typing import Any

from sensitune.core.errors import InputError
from sensitune.core.params import param_key
from sensitune.core.ranges import multiplied_range
from sensitune.core.task import TaskCoding
from sensitune.core.types import Params, State
from sensitune.data.corpus import Corpus
from sensitune.linear.solvers import check_parameters, gives_probabilities, objective_of
from sensitune.models.family import Family, Learner, ModelOptions, Predictor, TrainingData

# WorkFusion's grid.
DEFAULT_SPACE: dict[str, list[Any]] = {
    "cost": multiplied_range(2.0**-3, 2.0**5, 2),
    "solver": ["L2R_L2LOSS_SVC", "L1R_L2LOSS_SVC"],
}
# Noisy targets need more regularisation than classes do.
DEFAULT_REGRESSION_SPACE: dict[str, list[Any]] = {
    "cost": multiplied_range(2.0**-7, 2.0**5, 2),
    "solver": ["L2R_L2LOSS_SVR"],
}


class LinearFamily(Family):
    name = "linear"
    revision = 2
    expense = 0
    thread_safe = warm_start = True
    training_score_rows = 20_000
    probabilities_remedy = "--param solver=L2R_LR"
    convergence_remedy = "With --param, give a larger max_iterations, a lower cost or another solver."

    def __init__(self, task: TaskCoding, train: Corpus, options: ModelOptions) -> None:
        super().__init__(task, train, options)
        self.title = f"built-in {'extraction' if task.has_spans else train.layout.form} model"
        self.phrase = "words alone" if train.layout.form == "text" else "the linear model"

    @classmethod
    def compared_by_default(cls, task: TaskCoding, train: Corpus) -> bool:
        return True

    def default_space(self) -> dict[str, Any]:
        return DEFAULT_SPACE if self.task.has_labels else DEFAULT_REGRESSION_SPACE

    def default_params(self) -> Params:
        space = DEFAULT_SPACE if self.task.has_labels else DEFAULT_REGRESSION_SPACE
        return {"cost": 1.0, "solver": space["solver"][0]}

    @property
    def param_names(self) -> list[str]:
        of_task = [] if self.task.single_label else ["threshold" if self.task.has_labels else "epsilon"]
        return ["cost", "solver", "bias", "tolerance", "max_iterations", *of_task]

    def has_param(self, name: str) -> bool:
        return name in self.param_names

    def check_params(self, params: Params) -> Params:
        known = self.param_names
        for name in params:
            if name not in known:
                raise InputError(
                    f'The built-in model has no setting "{name}". Its settings are: {", ".join(known)}. '
                    "For another model, give --model."
                )
        of_solver = {**self.default_params(), **params}
        threshold = of_solver.pop("threshold", 0.0)
        if isinstance(threshold, bool) or not isinstance(threshold, Real) or not math.isfinite(threshold):
            raise InputError(f"threshold must be a number, such as -0.25, not {threshold!r}.")
        check_parameters(regression=not self.task.has_labels, **of_solver)
        types: dict[str, Any] = {"solver": str, "max_iterations": int}
        return {name: types.get(name, float)(value) for name, value in params.items()}

    def chain_position(self, params: Params) -> tuple[Hashable, float]:
        """Candidates that solve the same objective form a chain along rising cost."""
        others = {**self.default_params(), **params}
        cost, solver, _ = others.pop("cost"), others.pop("solver"), others.pop("threshold", None)
        return (objective_of(solver), param_key(others)), cost

    def gives_probabilities(self, params: Params) -> bool:
        return gives_probabilities({**self.default_params(), **params}["solver"])

    def bind(self, data: TrainingData) -> Learner:
        from sensitune.models.linear.learner import LinearLearner

        return LinearLearner(self.task, data, self.default_params(), self.options.balance_weights)

    @classmethod
    def restore(cls, task: TaskCoding, state: State, shared: State | None) -> Predictor:
        from sensitune.models.linear.learner import LinearPredictor

        return LinearPredictor.from_state(task, state, shared)
