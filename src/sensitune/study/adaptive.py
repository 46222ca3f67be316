"""The adaptive search: Optuna proposes candidates, and each races the leader fold by fold.

Nothing here reads a clock or the number of workers, and the budget only decides when to stop taking new
candidates. So a resumed search, and one with a larger budget, retrace the same steps from the stored fits.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.summary import SearchEnding
from sensitune.core.trial import Candidate, Trial
from sensitune.core.types import Params
from sensitune.stats.inputs import Scoring, SearchHistory
from sensitune.stats.race import Race
from sensitune.study.config import MOST_FITS, Config
from sensitune.study.sampler import Sampler
from sensitune.study.space import Space
from sensitune.study.strategies import Proposal, Strategy
from sensitune.tasks.evaluation import OutOfFold

# The fits of a round, and the candidates on one fold from which the first leader is picked.
ROUND, FIRST_ROUND = 4, 8
# A search with no leader after this many candidates gives up.
MOST_FAILURES = 24
# A search cannot have converged before it has tried this many candidates, and so many more for each param.
FEWEST_CANDIDATES, CANDIDATES_PER_PARAM = 40, 8


@dataclass
class _Entrant:
    """A candidate in the race."""

    folds: int = 0
    trial: Trial | None = None
    # Its score so far, on the scale of the leader's full score. Higher is better.
    promise: float = -math.inf
    # The fits that the search had spent after its last fold.
    spent: int = 0


class AdaptiveSearch(Strategy):
    """Gives each live candidate one more fold a round, and replaces those that fall behind the leader."""

    name = "adaptive"
    max_fits: int

    def __init__(self, space: Space, config: Config, scoring: Scoring, folds: int = 5) -> None:
        super().__init__(space, config, scoring, folds)
        search = config.hyperparameters
        self._usual_fits = search.max_fits or space.family.fits_per_fold * folds
        if self._usual_fits < folds:
            raise InputError(
                f"--max-fits {search.max_fits} is too few: one candidate takes {folds} fits, one on each "
                "fold. Raise it, or lower --folds."
            )
        # A family's own search finds the same with a time budget as without, if the time is enough.
        by_time = config.time_budget is not None and (search.search or not space.is_adaptive)
        self.max_fits = MOST_FITS if by_time and not search.max_fits else self._usual_fits
        self._fewest_candidates = FEWEST_CANDIDATES + CANDIDATES_PER_PARAM * max(map(len, space.grids))
        self._sampler, self._changes = Sampler(space, config.seed), space.family.promising_changes()
        self._entrants: dict[Candidate, _Entrant] = {}
        self._live: list[Candidate] = []
        # Each candidate that was the best when it was complete.
        self._leaders: list[_Entrant] = []
        self._spent = 0
        self._ending: SearchEnding | None = None
        self._race: Race | None = None

    def ask(self) -> list[Proposal]:
        if not self._entrants:
            proposals = self._first_round()
        elif self._leader is None and self._finishable():
            proposals = [Proposal(self._finishable()[0])]
        else:
            proposals = self._next_round()
        for candidate, folds in proposals:
            entrant = self._entrants[candidate]
            self._spent += (folds or self.folds) - entrant.folds
            entrant.folds, entrant.spent = folds or self.folds, self._spent
        return proposals

    def tell(self, trials: Sequence[Trial], out_of_fold: OutOfFold) -> None:
        race = self._race = self._race or Race(out_of_fold.truth, self.scoring)
        for trial in trials:
            entrant = self._entrants[trial.candidate]
            entrant.trial = trial
            entrant.promise = race.score(out_of_fold.scorable(trial)) if trial.fits else -math.inf
            if trial.state != "stopped":
                self._retire(trial.candidate)
                if entrant.promise > (self._leaders[-1].promise if self._leaders else -math.inf):
                    self._leaders.append(entrant)
        if self._leader is None:
            return
        leader = out_of_fold.scorable(self._leader)
        for candidate in list(self._live):
            entrant = self._entrants[candidate]
            assert entrant.trial is not None
            entrant.promise, behind = race.judge(out_of_fold.scorable(entrant.trial), leader)
            if behind:
                self._retire(candidate)
        if self._ending is None and len(self._entrants) >= self._fewest_candidates:
            halfway = [one.trial for one in self._leaders if one.spent <= self._spent / 2 and one.trial]
            if halfway and race.has_converged(out_of_fold.scorable(halfway[-1]), leader):
                self._ending = "converged"

    def expected(self, first_round: list[Proposal]) -> list[Proposal]:
        drawn = self.space.distinct(self.space.draws(np.random.default_rng(self.config.seed)))
        return list(map(Proposal, islice(drawn, self._usual_fits // self.folds)))

    def history(self, candidates: Sequence[Candidate], *, out_of_time: bool) -> SearchHistory:
        ending = "time_budget" if out_of_time else self._ending or "max_fits"
        spent = [self._entrants[candidate].spent for candidate in candidates]
        return {"ended": ending, "spent": spent, "levels": self._sampler.levels()}

    @property
    def _leader(self) -> Trial | None:
        return self._leaders[-1].trial if self._leaders else None

    def _first_round(self) -> list[Proposal]:
        """Start with the family's good candidates on all folds, or else with random ones on the first."""
        for params in self.space.family.starting_params()[: self.max_fits // self.folds]:
            self._admit(params)
        if self._live:
            return list(map(Proposal, self._live))
        self._fill(min(FIRST_ROUND, self.max_fits - (self.folds - 1)))
        return [Proposal(candidate, 1) for candidate in self._live]

    def _next_round(self) -> list[Proposal]:
        if self._leader is None and len(self._entrants) >= MOST_FAILURES:
            return []
        # Enough is held back to take one newcomer through its other folds.
        room = min(ROUND, self.max_fits - self._spent - (self.folds - 1))
        if self._ending is None and room > 0:
            self._fill(room)
            chosen = self._live[:room]
        else:
            chosen = self._finishable()[:ROUND]
        if room < ROUND:
            self._ending = self._ending or "max_fits"
        return [Proposal(candidate, self._entrants[candidate].folds + 1) for candidate in chosen]

    def _finishable(self) -> list[Candidate]:
        """Return the most promising live candidates whose remaining folds the budget covers together."""
        left, chosen = self.max_fits - self._spent, []
        for candidate in sorted(self._live, key=lambda one: -self._entrants[one].promise):
            if (needed := self.folds - self._entrants[candidate].folds) <= left:
                left -= needed
                chosen.append(candidate)
        return chosen

    def _fill(self, count: int) -> None:
        while len(self._live) < count and self._ending is None:
            if self._changes and self._leader is not None:
                self._admit(self._leader.candidate.params | self._changes.pop(0))
            elif not self._admit(None):
                self._ending = "exhausted"

    def _admit(self, wanted: Params | None) -> bool:
        candidate = self._sampler.ask(wanted)
        if candidate is not None:
            self._entrants[candidate] = _Entrant()
            self._live.append(candidate)
        return candidate is not None

    def _retire(self, candidate: Candidate) -> None:
        self._live.remove(candidate)
        self._sampler.tell(candidate, self._entrants[candidate].promise)
