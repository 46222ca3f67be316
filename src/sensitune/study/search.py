"""The hyperparameter search: cross-validates what a strategy proposes, all on the same folds."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from sensitune.core.trial import Candidate, Trial
from sensitune.core.types import Params
from sensitune.models.family import Progress
from sensitune.stats.inputs import Scoring, SearchHistory
from sensitune.stats.search import best_trial
from sensitune.study.fit import Chain, FinishedFits, FitSpec, Trainer
from sensitune.study.strategies import Proposal
from sensitune.study.study import FamilyPlan
from sensitune.tasks.data_split import Fold
from sensitune.tasks.evaluation import OutOfFold

GOLDEN_RATIO = (1 + 5**0.5) / 2
OUT_OF_TIME = "The time budget ended before its folds did."


@dataclass(frozen=True)
class SearchResult:
    trials: list[Trial]
    # The position of the winner; None if the deadline came before any trial was complete.
    best: int | None
    # The warm-start chains, as keys of candidates.
    chains: list[list[str]]
    history: SearchHistory | None = None


@dataclass
class _OneStage:
    """Shows the many rounds of a search as one stage."""

    progress: Progress
    max_fits: int
    begun: bool = False

    def begin(self, title: str, steps: int, unit: str = "fit") -> None:
        if not self.begun:
            self.begun = True
            self.progress.begin(f"{title}, at most", self.max_fits, unit)

    def advance(self) -> None:
        self.progress.advance()


@dataclass
class CrossValidator:
    """Fits one family's candidates on a study's folds."""

    plan: FamilyPlan
    trainer: Trainer
    folds: list[Fold]
    deadline: float | None
    # For the progress bar.
    title: str = "Tuning"

    def search(
        self, out_of_fold: OutOfFold, scoring: Scoring, earlier_chains: list[list[str]]
    ) -> SearchResult:
        """Run the strategy to its end. Keeping an earlier search's chains lets its warm fits be reused."""
        trials: dict[Candidate, Trial] = {}
        chains: list[list[str]] = []
        strategy, proposals, validator, out_of_time = self.plan.strategy, self.plan.first_round, self, False
        if strategy.max_fits and (progress := self.trainer.progress):
            trainer = replace(self.trainer, progress=_OneStage(progress, strategy.max_fits))
            validator = replace(self, trainer=trainer)
        while proposals:
            if self.plan.family.warm_start and strategy.max_fits:
                # A warm fit's key names the fits before it, which would differ from round to round.
                groups = [[number] for number in range(len(proposals))]
            else:
                groups = self._groups([proposal.candidate for proposal in proposals], earlier_chains)
                chains += [[proposals[number].candidate.key for number in group] for group in groups]
            told = validator.run(self.title, proposals, groups)
            # A candidate that the deadline cuts off keeps the folds of its earlier rounds.
            trials |= {t.candidate: t for t in told if t.state != "unfinished" or t.candidate not in trials}
            if out_of_time := any(trial.state == "unfinished" for trial in told):
                break
            strategy.tell(told, out_of_fold)
            proposals = strategy.ask()
        found = list(trials.values())
        if out_of_time and all(trial.state != "complete" for trial in found):
            return SearchResult(found, None, chains)
        best = best_trial(out_of_fold.truth, [out_of_fold.pool(trial) for trial in found], scoring)
        return SearchResult(found, best, chains, strategy.history(list(trials), out_of_time=out_of_time))

    def one(self, title: str, params: Params) -> Trial:
        """Cross-validate a single candidate."""
        return self.run(title, [Proposal(self.plan.space.candidate(params))], [[0]])[0]

    def run(self, title: str, proposals: Sequence[Proposal], groups: Sequence[Sequence[int]]) -> list[Trial]:
        """Return each proposal's trial. Each group of positions in `proposals` is one chain on a fold."""
        warm_start = self.plan.family.warm_start
        # Grids list their quick solver first. Slow chains start first, so that quick ones fill the idle end;
        # under a deadline the quick ones do, so that some candidates are complete.
        chains = fold_chains(
            proposals, groups[::-1] if warm_start and self.deadline is None else groups, self.folds
        )
        if not warm_start:
            chains = spread(chains, self.trainer.executor.workers)
        finished = self.trainer.run(title, chains, self.deadline)
        return [self._trial(number, proposal, finished) for number, proposal in enumerate(proposals)]

    def _groups(self, candidates: Sequence[Candidate], earlier: list[list[str]]) -> list[list[int]]:
        position = {candidate.key: number for number, candidate in enumerate(candidates)}
        kept = []
        for chain in earlier if self.plan.family.warm_start else ():
            if all(key in position for key in chain):
                kept.append([position.pop(key) for key in chain])
        return kept + chain_groups(self.plan.family.chain_position, candidates, list(position.values()))

    def _trial(self, number: int, proposal: Proposal, finished: FinishedFits) -> Trial:
        places = [(number, fold) for fold in range(len(self.folds))][: proposal.folds]
        for place in places:
            if place in finished.errors:
                return Trial(proposal.candidate, (), "failed", finished.errors[place])
        if not all(place in finished.results for place in places):
            return Trial(proposal.candidate, (), "unfinished", OUT_OF_TIME)
        trial = Trial(proposal.candidate, tuple(finished.results[place] for place in places))
        if len(places) == len(self.folds):
            return trial
        return replace(
            trial, state="stopped", error=f"Stopped after {len(places)} of {len(self.folds)} folds."
        )


def chain_groups(
    position: Callable[[Params], tuple[Hashable, float]],
    candidates: Sequence[Candidate],
    among: Sequence[int],
) -> list[list[int]]:
    """Group and order the candidates at the positions `among` as `Family.chain_position` says."""
    groups: dict[Hashable, list[tuple[float, int]]] = {}
    for number in among:
        group, order = position(candidates[number].params)
        groups.setdefault(group, []).append((order, number))
    return [[number for _, number in sorted(members)] for members in groups.values()]


def fold_chains(
    proposals: Sequence[Proposal], groups: Sequence[Sequence[int]], folds: Sequence[Fold]
) -> list[Chain]:
    """Return a chain for each group and fold. A group's folds are adjacent, so groups finish one by one."""
    chains = (
        [
            FitSpec((number, at), proposals[number].candidate, *fold)
            for number in group
            if at < (proposals[number].folds or len(folds))
        ]
        for group in groups
        for at, fold in enumerate(folds)
    )
    return [chain for chain in chains if chain]


def spread(chains: list[Chain], workers: int) -> list[Chain]:
    """Split the last chains, which would leave workers idle, into an equal piece for each worker.

    It is for chains that only share work, where no fit's result depends on another's.
    """
    whole = len(chains) - len(chains) % workers
    places = [(chain, step) for chain in range(whole, len(chains)) for step in range(len(chains[chain]))]
    # Fits often slow down along a chain. The golden ratio gives each piece some from all along it.
    places.sort(key=lambda place: (place[0], place[1] * GOLDEN_RATIO % 1))
    ends = [len(places) * worker // workers for worker in range(workers + 1)]
    pieces = [sorted(places[start:end]) for start, end in pairwise(ends) if start < end]
    return chains[:whole] + [[chains[chain][step] for chain, step in piece] for piece in pieces]
