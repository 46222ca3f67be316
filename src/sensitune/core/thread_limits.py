"""Limits the threads of BLAS and OpenMP."""

import sys
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController


def thread_limit(threads: int, user_api: str | None = None) -> AbstractContextManager[Any]:
    """Do as `threadpoolctl.threadpool_limits`, but look for the libraries only after a new import."""
    return _controller(len(sys.modules)).limit(limits=threads, user_api=user_api)


# The look takes longer than a round of small fits.
@lru_cache(maxsize=1)
def _controller(modules: int) -> ThreadpoolController:
    return ThreadpoolController()
