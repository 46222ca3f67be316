"""Where a study's fits run, and how many at once."""

import sys

from sensitune.data.corpus import Inputs
from sensitune.parallel import make_executor
from sensitune.parallel.executor import Executor
from sensitune.study.preparing import Study

# What a fit holds: its subset, encoded and transposed; and solver state and scores for each row and label.
BYTES_PER_INPUT_BYTE = 8
BYTES_PER_ROW_AND_LABEL = 40
# Python with scikit-learn or numba loaded.
PROCESS_BYTES = 150_000_000


def executor_for(study: Study) -> Executor:
    settings, train = study.settings, study.sets.train
    threads = study.model.built_in and settings.fit_timeout is None
    memory = (
        BYTES_PER_INPUT_BYTE * input_bytes(train.inputs)
        + BYTES_PER_ROW_AND_LABEL * len(train) * len(study.sets.labels[0])
        + (0 if threads else PROCESS_BYTES)
    )
    return make_executor(
        jobs=study.jobs,
        threads=threads,
        cluster=settings.cluster,
        step_timeout=settings.fit_timeout,
        memory_per_worker=memory,
    )


def input_bytes(inputs: Inputs) -> int:
    if isinstance(inputs, list):
        return sum(map(sys.getsizeof, inputs))
    if hasattr(inputs, "iloc"):
        return sys.getsizeof(inputs)
    if hasattr(inputs, "nnz"):
        return inputs.nnz * (inputs.dtype.itemsize + 4)
    return getattr(inputs, "nbytes", 0)
