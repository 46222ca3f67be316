"""What the executors have in common: leaving one ends its runs."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from typing import Self
from weakref import WeakSet

from sensitune.parallel.executor import Finished, Task, Work
from sensitune.parallel.relay import is_past


class BaseExecutor(ABC):
    def __init__(self, workers: int = 1) -> None:
        self.workers = workers
        self._runs: WeakSet[Generator[Finished]] = WeakSet()

    def run(self, work: Work, tasks: Sequence[Task], deadline: float | None = None) -> Generator[Finished]:
        def steps() -> Generator[Finished]:
            if any(map(len, tasks)) and not is_past(deadline):
                yield from self._run(work, tasks, deadline)

        self._runs.add(run := steps())
        return run

    @abstractmethod
    def _run(self, work: Work, tasks: Sequence[Task], deadline: float | None) -> Generator[Finished]:
        """Closing the generator must stop its steps."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        for run in list(self._runs):
            run.close()
