"""The fit loop: runs chains of fits on an executor, and stores each result as it arrives.

A chain is a list of fits that run in order on one worker, each given the one before it. That is how a
solver warm-starts along rising cost or size, and how pipelines share their first steps.
"""

import hashlib
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from sensitune.core.trial import Candidate, FitResult, without_scores
from sensitune.core.types import Rows, State
from sensitune.models.family import Fit, Learner, Progress
from sensitune.parallel import Executor, Lost
from sensitune.storage.files import write_state
from sensitune.storage.fit_cache import FitCache, ModelForm, digest, fit_state

# Class scores of training rows are kept up to this many values a fit.
MOST_TRAINING_SCORES = 100_000

# (candidate, fold) in a search, and (experiment, size) on a learning curve.
type Place = tuple[int, int]


@dataclass(frozen=True)
class FitSpec:
    """Train a candidate on `rows`, and predict the `validation` rows or, with None, the test set."""

    place: Place
    candidate: Candidate
    rows: Rows
    validation: Rows | None = None
    # How to store the model, if at all.
    keep: ModelForm | None = None
    # True for the fit of the whole training set, whose class scores are never rounded.
    full_set: bool = False


type Chain = list[FitSpec]


@dataclass(frozen=True)
class FitAttempt:
    """What was observed of a fit, or why it failed."""

    observed: Any = None
    error: str | None = None
    fit_seconds: float = 0.0
    # Each distinct warning once, as its category and its message.
    warnings: tuple[tuple[type[Warning], str], ...] = ()
    # True if the fit killed its process or ran out of time.
    lost: bool = False

    @property
    def converged(self) -> bool:
        return not any(_is_about_convergence(category) for category, _ in self.warnings)

    def with_warnings(self, fit: State) -> State:
        """Add the warnings to a fit. Those of convergence only mark it, as they have their own summary."""
        others = [
            f"{kind.__name__}: {text}" for kind, text in self.warnings if not _is_about_convergence(kind)
        ]
        return fit | {"warnings": others, "converged": fit["converged"] and self.converged}


def _is_about_convergence(category: type[Warning]) -> bool:
    # By name, so that scikit-learn need not be imported.
    return any(base.__name__ == "ConvergenceWarning" for base in category.__mro__)


@dataclass(frozen=True, eq=False)
class FitWork:
    """What a worker does for each fit. `observe` runs there too, so that no fitted model has to travel."""

    learner: Learner
    observe: Callable[[Any, FitSpec], Any]
    # Recording warnings changes the whole process, so fits that share one on threads must not.
    record_warnings: bool = True
    reraise: bool = False

    def __call__(self, spec: FitSpec, previous: Fit | None) -> tuple[FitAttempt, Fit | None]:
        recorder: Any = warnings.catch_warnings(record=True) if self.record_warnings else nullcontext([])
        observed, error, started = None, None, time.perf_counter()
        with recorder as caught:
            try:
                fit: Fit | None = self.learner.fit(spec.rows, spec.candidate.params, previous)
                seconds = time.perf_counter() - started
                observed = self.observe(fit, spec)
            except Exception as failure:
                if self.reraise:
                    raise
                fit, seconds = None, time.perf_counter() - started
                error = f"{type(failure).__name__}: {failure}"
        messages = dict.fromkeys((entry.category, str(entry.message)) for entry in caught or ())
        return FitAttempt(observed, error, seconds, tuple(messages)), fit


def run_chains(
    executor: Executor, work: Callable[..., Any], chains: Sequence[Chain], deadline: float | None = None
) -> Iterator[tuple[int, int, FitAttempt]]:
    """Yield each fit's chain, its position in the chain and its attempt, as the fits finish."""
    for finished in executor.run(work, chains, deadline):
        output = finished.output
        attempt = FitAttempt(error=output.reason, lost=True) if isinstance(output, Lost) else output
        yield finished.task, finished.step, attempt


@dataclass(frozen=True)
class Recorder:
    """Observes what a study stores of a fit: its predictions and, if it is to be kept, its model."""

    has_test: bool
    keep_scores: bool
    training_sample: Callable[[Rows], Rows]
    round_scores: bool = False

    def __call__(self, fit: Fit, spec: FitSpec) -> tuple[State, State | None]:
        validation = fit.predict(spec.validation) if spec.validation is not None or self.has_test else None
        rows = self.training_sample(spec.rows)
        training = fit.predict(rows)
        if np.size(getattr(training, "scores", ())) > MOST_TRAINING_SCORES:
            training = without_scores(training)
        result = FitResult(validation, training, rows.astype(np.int32), bool(fit.converged))
        model = None if spec.keep is None else fit.state(standalone=spec.keep == "standalone")
        # The saved model always keeps them, for its confidence on the test set.
        if not self.keep_scores and spec.keep != "standalone":
            result = result.without_scores()
        return fit_state(result, round_scores=self.round_scores and not spec.full_set), model


class FinishedFits(NamedTuple):
    """Each fit's result or its error. A fit that the deadline cut off has neither."""

    results: dict[Place, FitResult]
    errors: dict[Place, str]


@dataclass
class FitLog:
    """The keys of the fits that a run has used and has computed, and how many failed."""

    # Each with the name of its family.
    used: dict[str, str] = field(default_factory=dict)
    computed: set[str] = field(default_factory=set)
    failed: int = 0


class _Pending(NamedTuple):
    """Fits of a chain that must be run, with their keys."""

    trainer: Trainer
    chain: Chain
    keys: list[str]


@dataclass(eq=False)
class Trainer:
    """Runs one family's chains. It reuses the fits that the cache holds, and stores the others."""

    # A digest of all that the fits depend on, apart from their params and rows.
    key: str
    warm_start: bool
    # Called only if something has to be fitted, since binding a learner to the data takes time.
    make_work: Callable[[], FitWork]
    executor: Executor
    cache: FitCache
    log: FitLog
    progress: Progress | None
    # The name under which the log notes its fits.
    family: str = ""
    # Chains share their folds' rows. Each array is held, so that its id is not given to another.
    _row_digests: dict[int, tuple[Rows, str]] = field(default_factory=dict, init=False)

    def run(self, title: str, chains: Sequence[Chain], deadline: float | None = None) -> FinishedFits:
        return train_together(title, [(self, chains)], deadline)

    def store_shared_state(self) -> None:
        """Store what the compact models have in common."""
        if self.cache.read(self.key, "shared") is None:
            write_state(self.cache.path(self.key, "shared"), self.make_work().learner.shared_state())

    def reuse(self, chains: Sequence[Chain], into: FinishedFits) -> Iterator[_Pending]:
        """Add the fits that the cache holds to `into`, and yield what must still be run of each chain."""
        for chain in chains:
            keys, missing = self._keys(chain), []
            for step, (spec, key) in enumerate(zip(chain, keys, strict=True)):
                if self.cache.holds(key, spec.keep):
                    into.results[spec.place] = self.cache[key]
                else:
                    missing.append(step)
            if missing:
                # A warm fit comes out the same only if the fits before it are run again.
                steps = range(missing[-1] + 1) if self.warm_start else missing
                yield _Pending(self, [chain[step] for step in steps], [keys[step] for step in steps])

    def record(self, pending: _Pending, step: int, attempt: FitAttempt, into: FinishedFits) -> None:
        """Store a fit that has just been run, and add it or its error to `into`."""
        spec, key = pending.chain[step], pending.keys[step]
        if attempt.error is not None:
            # The fits after it start cold, so they are not those of an unbroken chain.
            pending.keys[step + 1 :] = self._keys(pending.chain[step + 1 :])
        if spec.place in into.results:
            self.log.computed.add(into.results[spec.place].key)
        elif attempt.error is not None:
            self.log.failed += 1
            into.errors[spec.place] = attempt.error
        else:
            fit, model = attempt.observed
            self.cache.put(key, attempt.with_warnings(fit), spec.keep, model)
            into.results[spec.place] = self.cache[key]
            self.log.computed.add(key)

    def _keys(self, chain: Chain) -> list[str]:
        """Return each fit's key. A warm fit depends on the fits before it, so its key includes theirs."""
        keys: list[str] = []
        for spec in chain:
            rows = [self._row_digest(spec.rows), self._row_digest(spec.validation)]
            keys.append(digest(self.key, spec.candidate.key, rows, keys[-1:] if self.warm_start else []))
        return keys

    def _row_digest(self, rows: Rows | None) -> str | None:
        if rows is None:
            return None
        if id(rows) not in self._row_digests:
            self._row_digests[id(rows)] = rows, hashlib.sha256(rows.astype("<i4").tobytes()).hexdigest()
        return self._row_digests[id(rows)][1]


@dataclass(frozen=True, eq=False)
class _WorkByPlace:
    """Hands each fit to the work that is bound to its data."""

    works: dict[Place, FitWork]

    def __call__(self, spec: FitSpec, previous: Fit | None) -> tuple[FitAttempt, Fit | None]:
        return self.works[spec.place](spec, previous)


def train_together(
    title: str, parts: Sequence[tuple[Trainer, Sequence[Chain]]], deadline: float | None
) -> FinishedFits:
    """Run the chains of one family's trainers as one stage, which keeps every worker busy."""
    finished, (first, _) = FinishedFits({}, {}), parts[0]
    pending = [one for trainer, chains in parts for one in trainer.reuse(chains, finished)]
    if pending:
        works = {trainer: trainer.make_work() for trainer in dict.fromkeys(one.trainer for one in pending)}
        by_place = _WorkByPlace({spec.place: works[one.trainer] for one in pending for spec in one.chain})
        # A worker process may hold a single work already, from the stage before.
        work = by_place if len(works) > 1 else works[pending[0].trainer]
        chains = [one.chain for one in pending]
        if first.progress:
            first.progress.begin(title, sum(map(len, chains)))
        for number, step, attempt in run_chains(first.executor, work, chains, deadline):
            pending[number].trainer.record(pending[number], step, attempt, finished)
            if first.progress:
                first.progress.advance()
    first.log.used.update((result.key, first.family) for result in finished.results.values())
    return finished
