"""Blocking work on background threads, so that Ctrl-C and deadlines never wait for it."""

import queue
import threading
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, TypeAlias

# Yields items on a thread of its own. The event is set once nobody wants more of them.
Lane: TypeAlias = Callable[[threading.Event], Generator[Any]]

# The longest that a waiting thread goes without looking for a signal or a request to stop.
POLL_SECONDS = 0.1
_WAITING_ITEMS_PER_LANE = 16


@dataclass(frozen=True)
class _Ended:
    error: BaseException | None


def is_past(deadline: float | None) -> bool:
    return deadline is not None and time.monotonic() >= deadline


def relay(lanes: Sequence[Lane], deadline: float | None) -> Generator[Any]:
    """Yield the lanes' items as they come, and raise their first error."""
    if is_past(deadline):
        return
    items: queue.SimpleQueue[Any] = queue.SimpleQueue()
    # A lane takes a ticket for each item, which bounds the memory held for a slow consumer.
    tickets: queue.SimpleQueue[None] = queue.SimpleQueue()
    for _ in range(_WAITING_ITEMS_PER_LANE * len(lanes)):
        tickets.put(None)
    stop = threading.Event()

    def drive(lane: Lane) -> None:
        try:
            with closing(lane(stop)) as produced:
                for item in produced:
                    items.put(item)
                    tickets.get()
                    if stop.is_set() or is_past(deadline):
                        break
        except BaseException as error:
            items.put(_Ended(error))
        else:
            items.put(_Ended(None))

    try:
        for lane in lanes:
            threading.Thread(target=drive, args=(lane,), name="sensitune-lane", daemon=True).start()
        running = len(lanes)
        # Past the deadline, what has already finished is still handed over.
        while running and not (is_past(deadline) and items.empty()):
            try:
                item = items.get(timeout=POLL_SECONDS)
            except queue.Empty:
                continue
            if not isinstance(item, _Ended):
                tickets.put(None)
                yield item
            elif item.error is None:
                running -= 1
            else:
                raise item.error
    finally:
        stop.set()
        for _ in lanes:
            tickets.put(None)
