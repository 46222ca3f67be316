"""How work is handed to threads, processes or a cluster."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

# `work(step, carried) -> (output, carried)`. It holds the data, and goes to each worker once.
# A task's first step is given None as `carried`, and so is the step after a lost one.
Work: TypeAlias = Callable[[Any, Any], tuple[Any, Any]]
# Steps that run in order on one worker.
Task: TypeAlias = Sequence[Any]


@dataclass(frozen=True)
class Lost:
    """Stands for the output of a step that killed its process or ran out of time."""

    reason: str


@dataclass(frozen=True)
class Finished:
    """One step's output, with the positions of its task and of the step in it."""

    task: int
    step: int
    output: Any


class Executor(Protocol):
    """A context manager: leaving it stops whatever still runs."""

    # How many steps run at once. A cluster's is known once it has been entered.
    workers: int

    def run(self, work: Work, tasks: Sequence[Task], deadline: float | None = None) -> Generator[Finished]:
        """Start tasks in order, and yield steps as they finish, until `deadline` on `time.monotonic`."""

    def __enter__(self) -> "Executor": ...

    def __exit__(self, *error: object) -> None: ...
