"""The interface that all executors share."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any, Self
from weakref import WeakSet

# `work(step, carried) -> (output, carried)`. It holds the data, and goes to each worker once.
# A chain's first step is given None as `carried`, and so is the step after a lost one.
type Work = Callable[[Any, Any], tuple[Any, Any]]
# Each chain is one task: its steps run in order on one worker.
type Chains = Sequence[Sequence[Any]]

# The longest that a waiting thread goes without looking for a signal or a request to stop.
POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Lost:
    """Stands for the output of a step that killed its process or ran out of time."""

    reason: str


@dataclass(frozen=True)
class Finished:
    """Holds one step's output, with the index of its chain (`task`) and of the step in that chain."""

    task: int
    step: int
    output: Any


class Executor(ABC):
    """Runs chains of steps. It is a context manager: leaving it stops whatever still runs."""

    def __init__(self, workers: int = 1) -> None:
        # How many steps run at once. A cluster's is known once it has been entered.
        self.workers = workers
        self._runs: WeakSet[Generator[Finished]] = WeakSet()

    def run(self, work: Work, chains: Chains, deadline: float | None = None) -> Generator[Finished]:
        """Start the chains in order, and yield steps as they finish, until `deadline` on `time.monotonic`."""
        end = math.inf if deadline is None else deadline

        def steps() -> Generator[Finished]:
            if any(map(len, chains)) and time.monotonic() < end:
                yield from self._run(work, chains, end)

        self._runs.add(run := steps())
        return run

    @abstractmethod
    def _run(self, work: Work, chains: Chains, deadline: float) -> Generator[Finished]:
        """Run at least one step. Closing the generator must stop the rest."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        for run in list(self._runs):
            run.close()
