"""Search strategies: which candidates to try, and on how many folds."""

import itertools
import math
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.trial import Candidate, Trial
from sensitune.core.types import Params
from sensitune.stats.inputs import Scoring, SearchHistory
from sensitune.study.config import Config
from sensitune.study.space import Space
from sensitune.tasks.evaluation import OutOfFold

MOST_CANDIDATES = 10_000


class Proposal(NamedTuple):
    """A request to have a candidate fitted on the first so many folds, or with None on all."""

    candidate: Candidate
    folds: int | None = None


class Strategy(ABC):
    """Is asked for a round of proposals and told their trials, until it proposes nothing.

    A round's size must not depend on the number of workers, so that `--jobs` changes no result. A candidate
    may be proposed again with more folds. One that never reaches the last fold counts as stopped.
    """

    # Its name in `--search`.
    name: ClassVar[str]
    # The budget of a strategy that works in many small rounds.
    max_fits: int | None = None

    def __init__(self, space: Space, config: Config, scoring: Scoring, folds: int = 5) -> None:
        self.space, self.config, self.scoring, self.folds = space, config, scoring, folds

    @abstractmethod
    def ask(self) -> list[Proposal]:
        """Return the next round. Raises `InputError` in the first if the space does not suit."""

    def tell(self, trials: Sequence[Trial], out_of_fold: OutOfFold) -> None:  # noqa: B027
        """Receive the trials of the last round, in the order of its proposals."""

    def expected(self, first_round: list[Proposal]) -> list[Proposal]:
        """Return proposals that cost about as much as the whole search will, for a dry run."""
        return first_round

    def history(self, candidates: Sequence[Candidate], *, out_of_time: bool) -> SearchHistory | None:
        """Return what the statistics must know of how these candidates came to be tried."""
        return None


class GridSearch(Strategy):
    """Tries every combination of values, in one round."""

    name = "grid"
    _asked = False

    def ask(self) -> list[Proposal]:
        if self._asked:
            return []
        self._asked, count = True, self._count()
        if count == math.inf:
            raise InputError(
                "A continuous range has no end of values, so it needs an adaptive or a random search. Give "
                "it --max-fits, or say how many candidates to draw with --n-iter (n_iter in Python)."
            )
        if count > MOST_CANDIDATES:
            raise InputError(
                f"The search has {count:,} candidates, and the limit is {MOST_CANDIDATES:,}. "
                "Search adaptively with --max-fits, or draw a random sample, such as --n-iter 100."
            )
        return list(map(Proposal, itertools.islice(self.space.distinct(self._params()), int(count))))

    def _count(self) -> float:
        return self.space.size

    def _params(self) -> Iterator[Params]:
        return self.space.combinations()


class RandomSearch(GridSearch):
    """Tries `n_iter` different candidates drawn at random, or all of them if there are no more."""

    name = "random"
    # As in scikit-learn.
    DEFAULT_DRAWS = 10

    def _count(self) -> float:
        return min(self.space.size, self.config.hyperparameters.n_iter or self.DEFAULT_DRAWS)

    def _params(self) -> Iterator[Params]:
        if self._count() == self.space.size:
            return self.space.combinations()
        return self.space.draws(np.random.default_rng(self.config.seed))


# The adaptive search is imported on first use, and Optuna with it.
_STRATEGIES: dict[str, type[Strategy] | str] = {
    "grid": GridSearch,
    "random": RandomSearch,
    "adaptive": "sensitune.study.adaptive:AdaptiveSearch",
}


def register_strategy(strategy: type[Strategy]) -> type[Strategy]:
    """Make a strategy available under its name, to `--search`."""
    _STRATEGIES[strategy.name] = strategy
    return strategy


def strategy_class(config: Config, space: Space) -> type[Strategy]:
    """Return the strategy that the config names, or else the one that the space and its options imply."""
    search = config.hyperparameters
    by_time = config.time_budget is not None and space.size == math.inf
    unnamed = "adaptive" if search.max_fits or by_time or space.is_adaptive else "grid"
    name = search.search or (unnamed if search.n_iter is None else "random")
    if name not in _STRATEGIES:
        raise InputError(f'There is no search "{name}". Choose one of: {", ".join(_STRATEGIES)}.')
    if name in ("grid", "random") and search.max_fits is not None:
        raise InputError(
            f"--max-fits is for an adaptive search, and this is a {name} one. Leave it out, or use "
            "--search adaptive without --n-iter."
        )
    if name in ("grid", "adaptive") and search.n_iter is not None:
        raise InputError("--n-iter is for a random search. Leave it out, or use --search random.")
    entry = _STRATEGIES[name]
    return pkgutil.resolve_name(entry) if isinstance(entry, str) else entry
