"""Loads compiled kernels from disk without setting up numba's compiler."""

from typing import Any

from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys


class KernelCache(FunctionCache):
    """numba's cache on disk, but quicker to start.

    numba's own first imports all that the compiler could need, SciPy's linear algebra included, which takes
    a sixth of a small study's time. Compiled code needs only the runtime that allocates its arrays.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)
