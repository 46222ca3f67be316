"""Derives scores, intervals, comparisons and forecasts from stored predictions. It does no I/O."""
