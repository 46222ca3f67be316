"""Carries out chains of fits: reuses what is stored, runs the rest, and stores each as it ends."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol, TypeAlias

from sensitune.core.summary import FitCounts
from sensitune.parallel.executor import Executor, Lost
from sensitune.storage.files import write_state
from sensitune.study.fitting import Attempt, FitWork
from sensitune.study.keys import FitKeys
from sensitune.study.outcomes import Observer
from sensitune.study.plan import Chain
from sensitune.study.preparing import Study
from sensitune.study.store import FitStore

Place: TypeAlias = tuple[int, int]


class Progress(Protocol):
    def begin(self, title: str, fits: int) -> None: ...

    def advance(self) -> None: ...


@dataclass
class Batch:
    """Each fit's key or its error. A fit that the deadline cut off has neither."""

    keys: dict[Place, str] = field(default_factory=dict)
    errors: dict[Place, str] = field(default_factory=dict)


def work_of(study: Study) -> FitWork:
    observer = Observer(study.sets.test is not None, study.keeps_scores, study.model.built_in)
    return FitWork(study.learner, observer, record_warnings=not study.model.built_in)


class Fitter:
    def __init__(self, study: Study, store: FitStore, executor: Executor, progress: Progress | None) -> None:
        self.study, self.store, self.executor, self.progress = study, store, executor, progress
        self.used: set[str] = set()
        self._ran: set[str] = set()
        self._failed = 0
        self._keys = FitKeys(study.key, warm=study.model.built_in)

    @property
    def counts(self) -> FitCounts:
        ran = len(self._ran) + self._failed
        return {"run": ran, "reused": len(self.used - self._ran), "failed": self._failed}

    @cached_property
    def _work(self) -> FitWork:
        return work_of(self.study)

    def run(self, title: str, chains: Sequence[Chain], deadline: float | None = None) -> Batch:
        batch, tasks, task_keys = Batch(), [], []
        for chain in chains:
            keys = self._keys.along(chain)
            stored = [self.store.holds(key, spec.keep) for key, spec in zip(keys, chain, strict=True)]
            batch.keys |= {chain[step].place: keys[step] for step in range(len(chain)) if stored[step]}
            missing = [step for step in range(len(chain)) if not stored[step]]
            if missing:
                # A warm fit comes out the same only if the fits before it are run again.
                steps = range(missing[-1] + 1) if self._keys.warm else missing
                tasks.append([chain[step] for step in steps])
                task_keys.append([keys[step] for step in steps])
        if tasks:
            self._execute(title, tasks, task_keys, deadline, batch)
        self.used.update(batch.keys.values())
        return batch

    def store_shared(self) -> None:
        """Keep what compact models lean on."""
        if self.store.read(self.study.key, "shared") is None:
            write_state(self.store.path(self.study.key, "shared"), self.study.learner.shared_state())

    def _execute(
        self, title: str, tasks: list[Chain], keys: list[list[str]], deadline: float | None, batch: Batch
    ) -> None:
        if self.progress:
            self.progress.begin(title, sum(map(len, tasks)))
        for finished in self.executor.run(self._work, tasks, deadline):
            chain, step, attempt = tasks[finished.task], finished.step, finished.output
            spec, key = chain[step], keys[finished.task][step]
            if isinstance(attempt, Lost):
                # The fits after it start cold, so they are not those of an unbroken chain.
                keys[finished.task][step + 1 :] = self._keys.along(chain[step + 1 :])
                attempt = Attempt(error=attempt.reason)
            if spec.place in batch.keys:
                self._ran.add(batch.keys[spec.place])
            elif attempt.error is not None:
                self._failed += 1
                batch.errors[spec.place] = attempt.error
            else:
                outcome, model = attempt.observed
                self.store.put(key, replace(outcome, warnings=attempt.warnings), spec.keep, model)
                batch.keys[spec.place] = key
                self._ran.add(key)
            if self.progress:
                self.progress.advance()
