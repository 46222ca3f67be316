"""Executors that run steps in this process."""

import math
import queue
import threading
import time
from collections import deque
from collections.abc import Generator, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass
from typing import Any

from sensitune.core.thread_limits import thread_limit
from sensitune.parallel.executor import POLL_SECONDS, Chains, Executor, Finished, Work

_QUEUED_ITEMS_PER_THREAD = 16


class SerialExecutor(Executor):
    """Runs each step on the caller's thread, when its output is asked for."""

    def __init__(self, inner_threads: int | None = None) -> None:
        super().__init__()
        self._inner_threads = inner_threads

    def _run(self, work: Work, chains: Chains, deadline: float) -> Generator[Finished]:
        with nullcontext() if self._inner_threads is None else thread_limit(self._inner_threads):
            for finished in _StepQueue(work, chains, interleaved=0).run_steps():
                yield finished
                if time.monotonic() >= deadline:
                    return


class ThreadExecutor(Executor):
    """Runs work that releases the GIL. A step that is abandoned runs to its end in the background."""

    def _run(self, work: Work, chains: Chains, deadline: float) -> Generator[Finished]:
        # Under a deadline, whole chains are worth more than an even end.
        steps = _StepQueue(work, chains, interleaved=2 * self.workers - 1 if deadline == math.inf else 0)
        # As in worker processes: the number of BLAS threads changes the last digits of sums.
        with thread_limit(1):
            yield from iterate_on_threads([steps.run_steps() for _ in chains[: self.workers]], deadline)


def iterate_on_threads(generators: Sequence[Generator[Any]], deadline: float) -> Generator[Any]:
    """Run each generator on a thread, yield their items as they come, and raise their first error.

    The threads are daemons, unlike those of concurrent.futures, so Ctrl-C and deadlines never wait for them.
    """
    items: queue.SimpleQueue[Any] = queue.SimpleQueue()
    # A thread takes a ticket for each item, which bounds the memory held for a slow consumer.
    tickets: queue.SimpleQueue[None] = queue.SimpleQueue()
    for _ in range(_QUEUED_ITEMS_PER_THREAD * len(generators)):
        tickets.put(None)

    def produce(generator: Generator[Any]) -> None:
        try:
            with closing(generator):
                while time.monotonic() < deadline:
                    items.put(next(generator))
                    tickets.get()
            raise StopIteration
        except BaseException as end:
            items.put(end)

    try:
        for generator in generators:
            threading.Thread(target=produce, args=(generator,), name="sensitune-worker", daemon=True).start()
        running = len(generators)
        # Past the deadline, what has already finished is still handed over.
        while running and not (time.monotonic() >= deadline and items.empty()):
            try:
                item = items.get(timeout=POLL_SECONDS)
            except queue.Empty:
                continue
            if isinstance(item, StopIteration):
                running -= 1
            elif isinstance(item, BaseException):
                raise item
            else:
                tickets.put(None)
                yield item
    finally:
        deadline = -math.inf  # Stops the threads.
        for _ in generators:
            tickets.put(None)


@dataclass(eq=False)
class _ChainState:
    task: int
    position: int = 0
    carried: Any = None
    seconds_left: float = math.inf


class _StepQueue:
    """Hands out steps chain by chain, but interleaves the last `interleaved` chains, longest first.

    Five equal chains on two threads then take as long as two and a half, not three.
    """

    def __init__(self, work: Work, chains: Chains, interleaved: int) -> None:
        self._work, self._chains = work, chains
        self._steps_left = sum(map(len, chains))
        self._interleaved_steps = interleaved * max(map(len, chains))
        self._waiting = deque(_ChainState(task) for task, steps in enumerate(chains) if len(steps))
        self._lock = threading.Lock()

    def run_steps(self) -> Generator[Finished]:
        chain = None
        while chain := self._next_chain(chain):
            steps, started = self._chains[chain.task], time.perf_counter()
            output, chain.carried = self._work(steps[chain.position], chain.carried)
            chain.position += 1
            chain.seconds_left = (time.perf_counter() - started) * (len(steps) - chain.position)
            yield Finished(chain.task, chain.position - 1, output)

    def _next_chain(self, previous: _ChainState | None) -> _ChainState | None:
        with self._lock:
            if previous and previous.position < len(self._chains[previous.task]):
                self._waiting.appendleft(previous)
            if not self._waiting:
                return None
            chain = self._waiting[0]
            if self._steps_left <= self._interleaved_steps:
                chain = max(self._waiting, key=lambda each: each.seconds_left)
            self._steps_left -= 1
            self._waiting.remove(chain)
            return chain
