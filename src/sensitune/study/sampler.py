"""Asks Optuna's TPE sampler for the candidates of a space, and tells it how they did."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import optuna

from sensitune.core.params import param_key
from sensitune.core.trial import Candidate
from sensitune.core.types import Params
from sensitune.stats.params.levels import is_number
from sensitune.stats.params.surface import MAX_LEVELS
from sensitune.study.notation import Range, plain
from sensitune.study.space import Space

# So many results come from random candidates before TPE has anything to learn from.
RANDOM_TRIALS = 8
# After this many repeats in a row, an untried candidate is drawn at random.
MOST_REPEATS = 3
# A distribution that can only be drawn from stands as this many draws.
DRAWS = 200
# A distribution is cut off this far from its ends, and its values are rounded to steps of about this share.
TAIL, RESOLUTION = 1e-6, 1e-3
_GRID = "grid"


@dataclass(frozen=True)
class Dimension:
    """One param of one grid. To Optuna, numbers are quantiles from 0 to 1, and other values are choices."""

    # Its name in Optuna. Grids that give a param the same values share it, and so learn from each other.
    key: str
    # A distribution with `ppf` and `cdf`, or a list, which is sorted if it is `ordered`.
    values: Any
    ordered: bool

    @classmethod
    def of(cls, name: str, values: Any, seed: int) -> Self:
        if isinstance(values, range) and values.step == 1 and len(values) > 1:
            values = Range("int", values[0], values[-1])
        key = param_key([name, plain(values)])
        if hasattr(values, "ppf") and hasattr(values, "cdf"):
            return cls(key, values, True)
        if hasattr(values, "rvs"):
            random = np.random.default_rng(seed)
            values = [values.rvs(random_state=random) for _ in range(DRAWS)]
        if len(values) > 2 and all(map(is_number, values)):
            return cls(key, sorted(values), True)
        return cls(key, list(values), False)

    @property
    def is_listed(self) -> bool:
        return isinstance(self.values, list)

    def suggest(self, trial: optuna.Trial) -> Any:
        if self.ordered:
            return self.quantile(trial.suggest_float(self.key, 0, 1))
        return self.values[trial.suggest_categorical(self.key, range(len(self.values)))]

    def quantile(self, share: float) -> Any:
        if self.is_listed:
            return self.values[min(int(share * len(self.values)), len(self.values) - 1)]
        shares = np.clip([0, share - RESOLUTION / 2, share, share + RESOLUTION / 2, 1], TAIL, 1 - TAIL)
        lowest, below, value, above, highest = map(self.values.ppf, shares.tolist())
        if isinstance(value, int) or hasattr(self.values, "pmf"):
            return int(value)
        if isinstance(self.values, Range):
            lowest, highest = self.values.low, self.values.high
        rounded = round(float(value), -math.floor(math.log10(above - below))) if above > below else value
        return float(rounded if lowest <= rounded <= highest else value)

    def position(self, value: Any) -> float | None:
        """Return what stands for this value in Optuna, or None if the param cannot take it."""
        if self.is_listed:
            keys = [param_key(plain(other)) for other in self.values]
            if (key := param_key(plain(value))) not in keys:
                return None
            return (keys.index(key) + 0.5) / len(keys) if self.ordered else keys.index(key)
        low, high = self.values.support()
        return float(self.values.cdf(value)) if is_number(value) and low <= value <= high else None

    def spread(self) -> list[Any]:
        """Return all the choices, or numbers that are evenly spread over the distribution."""
        shares = (np.arange(MAX_LEVELS) + 0.5) / MAX_LEVELS
        return list(map(self.quantile, shares.tolist())) if self.ordered else self.values


class Sampler:
    """Proposes each candidate of a space at most once. The same calls always give the same candidates."""

    def __init__(self, space: Space, seed: int) -> None:
        self._space, self._seed = space, seed
        self._grids: list[dict[str, Dimension]] = [
            {name: Dimension.of(name, values, seed) for name, values in grid.items()} for grid in space.grids
        ]
        self._trials: dict[Candidate, optuna.Trial] = {}
        self._untried = space.distinct(space.draws(np.random.default_rng(seed)))
        for grid in self._grids:
            self._check(grid)

    def ask(self, wanted: Params | None = None) -> Candidate | None:
        """Return a new candidate, with those of the `wanted` values that the space has, or None."""
        for _ in range(1 if wanted else MOST_REPEATS):
            trial, params = self._draw(wanted or {})
            if (candidate := self._space.candidate(params)) not in self._trials:
                self._trials[candidate] = trial
                return candidate
            self._study.tell(trial, state=optuna.trial.TrialState.FAIL)
        untried = None if wanted else next((one for one in self._untried if one not in self._trials), None)
        if untried is not None:
            self._trials[untried] = self._draw(untried.params)[0]
        return untried

    def tell(self, candidate: Candidate, score: float) -> None:
        """Report a candidate's score, where higher is better."""
        self._study.tell(self._trials[candidate], score)

    def levels(self) -> dict[str, list[Any]]:
        """Return, for each numeric param, numbers that are evenly spread over all its values."""
        dimensions = [item for grid in self._grids for item in grid.items()]
        levels = {}
        for name in dict.fromkeys(name for name, dimension in dimensions if dimension.ordered):
            spread = [value for other, one in dimensions if other == name for value in one.spread()]
            numbers = sorted(set(map(plain, filter(is_number, spread))))
            levels[name] = numbers[:: math.ceil(len(numbers) / MAX_LEVELS)]
        return levels

    @cached_property
    def _study(self) -> optuna.Study:
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        try:
            with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
                sampler = optuna.samplers.TPESampler(
                    n_startup_trials=RANDOM_TRIALS,
                    seed=self._seed,
                    multivariate=True,
                    group=len(self._grids) > 1,
                    constant_liar=True,
                )
            return optuna.create_study(sampler=sampler, direction="maximize")
        finally:
            optuna.logging.set_verbosity(verbosity)

    def _draw(self, wanted: Params) -> tuple[optuna.Trial, Params]:
        kept: Params = {}
        if wanted:
            placed = [_positions(grid, wanted) for grid in self._grids]
            number = max(range(len(placed)), key=lambda at: (len(placed[at]), -len(self._grids[at])))
            kept = {name: wanted[name] for name in placed[number]}
            keyed = {self._grids[number][name].key: place for name, place in placed[number].items()}
            self._study.enqueue_trial({_GRID: number, **keyed})
        trial = self._study.ask()
        grid = self._grids[trial.suggest_categorical(_GRID, range(len(self._grids)))]
        return trial, {name: dimension.suggest(trial) for name, dimension in grid.items()} | kept

    def _check(self, grid: dict[str, Dimension]) -> None:
        """Refuse a wrong name or value now, not when the search comes to it."""
        extremes: dict[str, Sequence[Any]] = {
            name: [one.quantile(0), one.quantile(1)] if one.ordered else one.values
            for name, one in grid.items()
        }
        for step in range(max(map(len, extremes.values()), default=0)):
            params = {name: values[step % len(values)] for name, values in extremes.items()}
            self._space.family.check_params(params)


def _positions(grid: dict[str, Dimension], params: Params) -> dict[str, float]:
    places = {name: grid[name].position(value) for name, value in params.items() if name in grid}
    return {name: place for name, place in places.items() if place is not None}
