"""Grows, applies and stores LightGBM's trees. Every call to LightGBM is here, and runs on one thread."""

import math
import zlib
from dataclasses import dataclass
from typing import Any, Self

import lightgbm
import numpy as np
from scipy.sparse import csr_matrix, issparse

from sensitune.core.types import Array, Params, Rows, State

_FIXED = {
    "num_threads": 1,
    "deterministic": True,
    # Otherwise LightGBM times both layouts, and their sums differ in the last digits.
    "force_col_wise": True,
    "verbosity": -1,
    "subsample_freq": 1,
    "min_data_per_group": 20,
    # A rare class has almost no curvature, so its first steps would overshoot.
    "max_delta_step": 5.0,
}
# Both count trees times the learning rate: how long a fit waits for a better loss, and how long it runs when
# it has no rows to stop on.
PATIENCE, WITHOUT_SLICE = 2.5, 5.0
# A loss counts as better once it has fallen by this share of the first tree's, which is about that of
# guessing.
LEAST_GAIN = 2e-4
# Few stopping rows cannot vouch for a long run of tiny gains. Once trees times the learning rate pass this
# much for each row, the least gain grows in proportion.
RUN_PER_ROW = 0.2


@dataclass(frozen=True)
class Trees:
    """One output's trees: a column of margins, or one for each of several classes."""

    # None where the rows leave nothing to learn, so that `constant` is every row's margins.
    booster: lightgbm.Booster | None
    constant: Array
    # False if `n_estimators` came before the loss stopped falling.
    converged: bool = True

    def margins(self, matrix: Any) -> Array:
        if self.booster is None or not matrix.shape[0]:
            return np.tile(self.constant, (matrix.shape[0], 1))
        margins = self.booster.predict(_accepted(matrix), raw_score=True, num_threads=1, verbosity=-1)
        return np.reshape(margins, (matrix.shape[0], -1))

    def state(self) -> State:
        packed = None if self.booster is None else zlib.compress(self.booster.model_to_string().encode(), 1)
        return {"trees": packed and np.frombuffer(packed, np.uint8), "constant": self.constant}

    @classmethod
    def from_state(cls, state: State) -> Self:
        if state["trees"] is None:
            return cls(None, state["constant"])
        return cls(lightgbm.Booster(model_str=zlib.decompress(state["trees"]).decode()), state["constant"])


class TreeGrower:
    """Bins the rows to learn from once, and grows trees for any targets of the matrix's rows."""

    def __init__(
        self, matrix: Any, categorical: list[int], learning: Rows, stopping: Rows, params: Params, seed: int
    ) -> None:
        self._learning, self._stopping = learning, stopping
        self._options = {**params, **_FIXED, "seed": seed % 2**31}
        self._most_trees = self._options.pop("n_estimators")
        # A leaf size that suits the full set must not forbid every split of a small subset.
        self._options["min_child_samples"] = min(params["min_child_samples"], 1 + len(learning) // 10)
        self._sets: list[lightgbm.Dataset] = []
        for rows in (learning, stopping) if matrix.shape[1] else ():
            if len(rows):
                binned = lightgbm.Dataset(
                    _accepted(matrix[rows]),
                    np.zeros(len(rows)),
                    reference=self._sets[0] if self._sets else None,
                    categorical_feature=categorical,
                    params=self._options,
                )
                self._sets.append(binned.construct())

    def grow(self, objective: str, targets: Array, weights: Array, constant: Array) -> Trees:
        """Grow trees until the loss on the stopping rows stops falling, and keep them up to the best one."""
        if not self._sets or np.ptp(targets[self._learning]) == 0:
            return Trees(None, constant)
        for binned, rows in zip(self._sets, (self._learning, self._stopping), strict=False):
            binned.set_label(targets[rows])
            binned.set_field("weight", weights[rows])
        options = {**self._options, "objective": objective, "num_class": len(constant)}
        if objective == "regression":
            del options["max_delta_step"]
        booster = lightgbm.Booster(options, self._sets[0])
        count, converged = self._boost(booster)
        return Trees(
            lightgbm.Booster(model_str=booster.model_to_string(num_iteration=count)), constant, converged
        )

    def _boost(self, booster: lightgbm.Booster) -> tuple[int, bool]:
        """Return how many rounds to keep, and whether they ended before the limit."""
        rate, stops_early = self._options["learning_rate"], len(self._sets) > 1
        if stops_early:
            booster.add_valid(self._sets[1], "slice")
        best, best_loss, margin = 0, math.inf, 0.0
        for count in range(1, self._most_trees + 1):
            booster.update()
            if stops_early:
                loss = booster.eval_valid()[0][2]
                margin = margin or LEAST_GAIN * loss
                overrun = count * rate / (RUN_PER_ROW * len(self._stopping))
                if loss < best_loss - margin * max(1, overrun):
                    best, best_loss = count, loss
                # The longer the loss has fallen, the more slowly it does.
                if count - best >= max(PATIENCE / rate, best / 8):
                    return best, True
            elif count >= WITHOUT_SLICE / rate:
                return count, True
        return best or self._most_trees, False


def _accepted(matrix: Any) -> Any:
    return csr_matrix(matrix) if issparse(matrix) else matrix
