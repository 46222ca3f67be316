"""The one way that kernels are compiled."""

import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np

# Python takes about as long over this many steps of light kernels as numba takes to load.
INTERPRETED_STEPS = 150_000
_interpreted_steps = 0
# No C code calls a kernel, and compiling an entry point for it would slow the first run.
KERNEL_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile a function to run without the GIL, cached on disk where a cache folder is writable."""
    import numba

    from sensitune.core.kernel_cache import KernelCache

    def compile_lazily(function: Callable[..., Any]) -> Any:
        # A kernel holds the code of those that it calls, but numba watches only the file that defines it.
        # The name is part of the cache's key, so it stands in for the other files.
        function.__qualname__ += f"_{_checksum(function.__module__):08x}"
        dispatcher = numba.njit(**{"nogil": True, **KERNEL_OPTIONS, **options})(function)
        with suppress(RuntimeError):
            dispatcher._cache = KernelCache(function)
        return dispatcher

    return compile_lazily


def light_kernel(steps: Callable[..., int]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make a kernel that runs as plain Python until a process has done enough work to pay for loading numba.

    Its longest loop goes over `every_slice` or `every_index`, which NumPy takes in one step and numba as a
    `range`. Both ways give the same bits. `steps` counts the other loops' turns, from the kernel's arguments.
    """

    def decorate(function: Any) -> Callable[..., Any]:
        @wraps(function)
        def run(*arguments: Any) -> Any:
            global _interpreted_steps
            _interpreted_steps += steps(*arguments)
            if _interpreted_steps > INTERPRETED_STEPS or kernels_are_loaded():
                return _compiled(function)(*arguments)
            with np.errstate(all="ignore"):
                return function(*arguments)

        return run

    return decorate


def kernels_are_loaded() -> bool:
    """Return whether some kernel has loaded numba, so that there is little left to save by doing without."""
    return "sensitune.core.kernel_cache" in sys.modules


def stop_interpreting() -> None:
    """Compile light kernels from now on, in a process that is going to load numba anyway."""
    global _interpreted_steps
    _interpreted_steps += INTERPRETED_STEPS + 1


def light_helper(**options: Any) -> Callable[[Any], Any]:
    """Mark a function that light kernels call, to be compiled when they are."""

    def mark(function: Any) -> Any:
        function.kernel_options = options
        return function

    return mark


@cache
def _compiled(function: Any) -> Any:
    names = function.__globals__ | {"every_slice": range, "every_index": range}
    for name in function.__code__.co_names:
        if hasattr(names.get(name), "kernel_options"):
            names[name] = _compiled(function.__globals__[name])
    return kernel(**getattr(function, "kernel_options", {}))(FunctionType(function.__code__, names))


def every_slice(count: int) -> list[Any]:
    """Stand for `range(count)` in a light kernel, where the loop variable only indexes arrays."""
    return [slice(count)]


def every_index(count: int) -> list[Any]:
    """Stand for `range(count)` in a light kernel that also computes with the loop variable."""
    return [np.arange(count)]


@cache
def _checksum(module: str) -> int:
    """Of a module's source, and of the modules beside it that it takes functions or classes from."""
    names = vars(sys.modules[module])
    package = module.rpartition(".")[0]
    homes = {getattr(value, "__module__", None) or "" for value in names.values() if callable(value)}
    checksum = zlib.crc32(Path(names["__file__"]).read_bytes())
    for home in homes - {module}:
        if package and home.startswith(f"{package}."):
            checksum += _checksum(home)
    return checksum % 2**32
