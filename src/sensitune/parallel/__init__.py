"""Executors that run chains of work on threads, processes or a Dask cluster."""
