"""Small synthetic inputs for the statistics."""

import json

import numpy as np

from sensitune.core.predictions import Predictions, Truth
from sensitune.tasks import TASKS


def truth_of(values, labels=2, **options):
    return Truth(TASKS["classification"], tuple(range(labels)), np.asarray(values), **options)


def with_accuracy(truth, accuracy, luck):
    """Right wherever `luck`, which is uniform on 0 to 1, lies under `accuracy`."""
    return Predictions(np.where(luck < accuracy, truth.values, (truth.values + 1) % len(truth.labels)))


def assert_well_formed(summary):
    """Plain JSON with finite numbers, and every value inside its interval."""

    def check(part):
        if set(part) == {"value", "low", "high"} and None not in part.values():
            assert part["low"] <= part["value"] <= part["high"]
        return part

    json.loads(json.dumps(summary, allow_nan=False), object_hook=check)
