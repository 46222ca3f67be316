"""Finds how many cores and how much memory this process may use, inside a container too."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

# joblib's name for a ceiling on cores. Worker processes set it, so that nested searches stay small.
MAX_CORES_VARIABLE = "LOKY_MAX_CPU_COUNT"

_MEMBERSHIP = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")
_MEMORY_EVENTS = Path("/proc/vmstat")
# The rest is for the main process, and for error in the estimate of a worker's needs.
_WORKERS_SHARE_OF_MEMORY = 0.75


def usable_cores() -> int:
    """Count the cores that the affinity mask and the container's CPU quota allow.

    loky's `cpu_count` takes about 40 ms to import, and misses a quota on a parent control group.
    """
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for group in _control_groups("cpu"):
        match _numbers(group / "cpu.max", group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us"):
            case [quota, period]:
                limits.append(math.ceil(quota / period))
    if (ceiling := os.environ.get(MAX_CORES_VARIABLE, "")).isdecimal():
        limits.append(int(ceiling))
    return max(1, min(limits))


def usable_memory() -> int | None:
    """Return the bytes that both the machine and the container allow, or None if neither is known."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")] if hasattr(os, "sysconf") else []
    for group in _control_groups("memory"):
        limits += _numbers(group / "memory.max", group / "memory.limit_in_bytes")
    return min(limits, default=None)


def workers_that_fit(jobs: int, memory_per_worker: int) -> int:
    """Return how many workers fit in memory: at most `jobs`, and at least one."""
    memory = usable_memory() if memory_per_worker else None
    if memory is None:
        return jobs
    return max(1, min(jobs, int(_WORKERS_SHARE_OF_MEMORY * memory / memory_per_worker)))


def oom_kill_count() -> int:
    """Count the processes that Linux has killed for lack of memory since it started."""
    with suppress(OSError, ValueError):
        words = _MEMORY_EVENTS.read_text().split()
        return int(words[words.index("oom_kill") + 1])
    return 0


def _control_groups(controller: str) -> Iterator[Path]:
    """Yield this process's groups in cgroup v1 and v2, and their ancestors, whose limits bind it too."""
    with suppress(OSError):
        for line in _MEMBERSHIP.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                root = _CGROUPS / controller if controllers else _CGROUPS
                group = Path(name.lstrip("/"))
                yield from (root / ancestor for ancestor in (group, *group.parents))


def _numbers(*paths: Path) -> list[int]:
    """Read the numbers in those files that exist, leaving out "max" and "-1", which mean no limit."""
    words = []
    for path in paths:
        with suppress(OSError):
            words += path.read_text().split()
    return [int(word) for word in words if word.isdecimal()]
