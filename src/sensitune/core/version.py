"""The package's version, and that of the run folders it writes."""

__version__ = "0.1.0"
RUN_FORMAT = 2
