"""Executors that run chains of work on threads, processes or a Dask cluster."""

from sensitune.parallel.choosing import make_executor
from sensitune.parallel.executor import Executor, Finished, Lost
from sensitune.parallel.resources import usable_cores

__all__ = ["Executor", "Finished", "Lost", "make_executor", "usable_cores"]
