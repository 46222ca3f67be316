"""A linear model's scores as columns for the trees: that is how they read texts and very wide inputs."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sensitune.core.task import TaskCoding
from sensitune.core.types import Array, Rows, State
from sensitune.linear.problem import Classes, Labels, Problem, Values
from sensitune.linear.solution import Solution
from sensitune.models.features.blocks import Features

PARTS = 3
_COST, _TOLERANCE = 0.5, 0.01


@dataclass(frozen=True)
class LinearScore:
    """Averages linear models that each left out a part of the training subset."""

    features: Features
    learned: list[State]
    solutions: list[Solution]

    @classmethod
    def fit(
        cls,
        task: TaskCoding,
        features: Features,
        parsed: list[State],
        rows: Rows,
        targets: Array,
        weights: Array,
        parts: Array,
    ) -> tuple[Self, Array]:
        """Return the models, and for each of `rows` the scores of the one that left its part out.

        Trees that learned from a model's scores of its own rows would trust it far too much.
        """
        learned = features.learn(parsed, rows, weights)
        matrix, solutions, scores = features.encode(parsed, rows, learned).tocsr(), [], []
        for part in np.unique(parts):
            left_out = parts == part
            used = np.flatnonzero(~left_out | left_out.all())
            if task.single_label:
                wanted: Classes | Labels | Values = Classes(targets[used], int(targets.max()) + 1)
            else:
                wanted = Labels(targets[used]) if task.has_labels else Values(targets[used])
            problem = Problem(matrix[used], wanted, sample_weight=weights[used])
            solver = "L2R_L2LOSS_SVC" if task.has_labels else "L2R_L2LOSS_SVR"
            solutions.append(problem.solve(solver, _COST, epsilon=0.0, tolerance=_TOLERANCE))
            scores.append(solutions[-1].scores(matrix[np.flatnonzero(left_out)]))
        in_order = np.argsort(np.argsort(parts, kind="stable"))
        return cls(features, learned, solutions), np.concatenate(scores)[in_order]

    def scores(self, parsed: list[State], rows: Rows) -> Array:
        matrix = self.features.encode(parsed, rows, self.learned)
        return np.sum([solution.scores(matrix) for solution in self.solutions], axis=0) / len(self.solutions)

    def state(self) -> State:
        return {"learned": self.learned, "solutions": [one.state(standalone=True) for one in self.solutions]}

    @classmethod
    def from_state(cls, features: Features, state: State) -> Self:
        return cls(features, state["learned"], list(map(Solution.from_state, state["solutions"])))
