"""The four task types. Outside this package and `data`, code asks a `Task` instead of comparing its name."""

from sensitune.core.types import TaskType
from sensitune.tasks.base import Task
from sensitune.tasks.extraction.task import Extraction
from sensitune.tasks.row_tasks import Classification, Multilabel, Regression

CLASSIFICATION, MULTILABEL = Classification(), Multilabel()
REGRESSION, EXTRACTION = Regression(), Extraction()
TASKS: dict[TaskType, Task] = {
    task.name: task for task in (CLASSIFICATION, MULTILABEL, REGRESSION, EXTRACTION)
}
