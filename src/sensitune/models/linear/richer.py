"""The base of the families that give the linear model more features of each text than its words."""

from typing import Any, ClassVar

from sensitune.core.errors import InputError
from sensitune.core.ranges import multiplied_range
from sensitune.core.task import TaskCoding
from sensitune.core.types import Params
from sensitune.data.corpus import Corpus
from sensitune.models.family import ModelOptions
from sensitune.models.linear.family import LinearFamily

# Rare labels seldom reach a margin of 0. A threshold needs no fit of its own.
THRESHOLDS = [-0.6, -0.4, -0.2, 0.0]


def has_text(train: Corpus) -> bool:
    return train.layout.form == "text" or "text" in train.layout.columns.values()


class RicherTextFamily(LinearFamily):
    """Searches one solver along a short chain of costs, since each fit takes longer than on words alone."""

    stores_steps = False
    # Scores no longer change at this distance from the optimum.
    tolerance: ClassVar[float] = 0.01

    def __init__(self, task: TaskCoding, train: Corpus, options: ModelOptions) -> None:
        super().__init__(task, train, options)
        if not has_text(train):
            raise InputError(
                f'The family "{self.name}" reads texts, and the data has none. Choose another with --family.'
            )

    @classmethod
    def compared_by_default(cls, task: TaskCoding, train: Corpus) -> bool:
        return has_text(train)

    def default_space(self) -> dict[str, Any]:
        lowest, highest = (2.0**-3, 8.0) if self.task.has_labels else (2.0**-6, 1.0)
        thresholds = {"threshold": THRESHOLDS} if self.task.label_sets else {}
        return {"cost": multiplied_range(lowest, highest, 2), **thresholds}

    def default_params(self) -> Params:
        if not self.task.has_labels:
            return {"cost": 0.125, "solver": "L2R_L2LOSS_SVR"}
        threshold = {"threshold": -0.4} if self.task.label_sets else {}
        return {"cost": 0.5, "solver": "L2R_L2LOSS_SVC", **threshold}

    @property
    def fit_defaults(self) -> Params:
        return {**self.default_params(), "tolerance": self.tolerance}
