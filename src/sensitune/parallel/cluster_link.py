"""Connects to a Dask cluster, and checks that it can give the answers that this machine would."""

import importlib.metadata
import pkgutil
import threading
import time
from collections.abc import Callable, Generator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from sensitune.core.errors import InputError, SensituneError
from sensitune.parallel.relay import POLL_SECONDS, relay

if TYPE_CHECKING:
    from distributed import Client

# How long a scheduler may take to answer, and how long a cluster may be without workers at the start.
PATIENCE_SECONDS = 6.0

# Only standard functions, since the other side may have no sensitune to import.
VERSION_PROBES: dict[str, Callable[[], str]] = {
    "sensitune": partial(pkgutil.resolve_name, "sensitune.core.version:__version__"),
    **{
        name: partial(importlib.metadata.version, name)
        for name in ("numba", "numpy", "scikit-learn", "scipy")
    },
}


def connect(cluster: "str | Client") -> "tuple[Client, int]":
    """A client for a cluster whose workers all have this machine's versions, and their number of threads."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A cluster needs Dask. Install it with: pip install 'sensitune[dask]'") from None
    if not isinstance(cluster, str | Client):
        raise InputError(f"The cluster must be a scheduler's address or a Dask Client, not {cluster!r}.")
    # Made in two stages to have a hold on one that fails. Left to the garbage collector, it blocks a thread.
    client = Client.__new__(Client) if isinstance(cluster, str) else cluster

    def check(stop: threading.Event) -> Generator[int]:
        if isinstance(cluster, str):
            _open(client, cluster)
        threads = count_threads(client, stop, midway=False)
        _check_versions(client)
        yield threads

    try:
        # A frozen machine never answers, and Dask would wait for it.
        for threads in relay([check], time.monotonic() + 1.5 * PATIENCE_SECONDS):
            return client, threads
        raise SensituneError(
            f"The Dask cluster at {cluster if isinstance(cluster, str) else address_of(client)} does not "
            "answer. Check the address, and restart its scheduler or its workers if they are stuck."
        )
    except BaseException:
        disconnect(client, cluster)
        raise


def disconnect(client: "Client", cluster: "str | Client") -> None:
    """Close the client, unless it is the user's own. A dead scheduler must not hold up Ctrl-C."""
    if client is not cluster:
        with suppress(TimeoutError):
            client.close(timeout=1)


def count_threads(client: "Client", stop: threading.Event, *, midway: bool = True) -> int:
    """How many steps the cluster can run at once. If it has no workers, waits for some to start."""
    give_up = time.monotonic() + PATIENCE_SECONDS * (2 if midway else 1)
    while True:
        if client.status != "running":
            raise scheduler_gone()
        try:
            threads = sum(client.nthreads().values())
        except OSError as error:
            raise scheduler_gone() from error
        if threads:
            return threads
        if stop.wait(POLL_SECONDS) or time.monotonic() > give_up:
            address = address_of(client)
            raise SensituneError(
                f"The Dask cluster at {address} has no workers. "
                f"Start some with `dask worker {address}`, and repeat the command."
            )


def scheduler_gone() -> SensituneError:
    return SensituneError(
        "The connection to the Dask scheduler is closed. Restart it, and repeat the command."
    )


def own_versions() -> dict[str, str]:
    return {name: probe() for name, probe in VERSION_PROBES.items()}


def require_version(machine: str, package: str, found: Any, wanted: str) -> None:
    if found != wanted:
        has = f"{package} {found}" if isinstance(found, str) else f"no {package}"
        raise SensituneError(
            f"The Dask {machine} has {has}, but this machine has version {wanted}. "
            f"Install {package}=={wanted} there, and restart it."
        )


def address_of(client: "Client") -> str:
    return str(client.scheduler.address)


def _open(client: "Client", address: str) -> None:
    try:
        type(client).__init__(client, address, timeout=PATIENCE_SECONDS, set_as_default=False)
    except (ValueError, TypeError) as error:
        raise InputError(
            f"{address!r} is not a Dask scheduler's address ({error}). It looks like tcp://HOST:8786."
        ) from error
    except OSError as error:
        raise SensituneError(
            f"Cannot reach a Dask scheduler at {address}. "
            "Check the address, and that `dask scheduler` is running there."
        ) from error


def _check_versions(client: "Client") -> None:
    wanted = own_versions()
    for package, probe in VERSION_PROBES.items():
        for worker, found in client.run(probe, on_error="return").items():
            # A worker that has just died gives no answer, which says nothing of its packages.
            if not isinstance(found, OSError):
                require_version(f"worker at {worker}", package, found, wanted[package])
    # The scheduler imports the function of every task that it is given.
    try:
        found = client.run_on_scheduler(VERSION_PROBES["sensitune"])
    except ImportError:
        found = None
    require_version(f"scheduler at {address_of(client)}", "sensitune", found, wanted["sensitune"])
