"""The config, splits, search spaces and strategies, the fit loop, and the two analyses."""
