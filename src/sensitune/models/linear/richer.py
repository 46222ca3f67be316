"""The base of the families that give the linear model more features of each text than its words."""

import math
from typing import Any

from sensitune.core.errors import InputError
from sensitune.core.ranges import multiplied_range
from sensitune.core.task import TaskCoding
from sensitune.core.types import Params
from sensitune.data.corpus import Corpus
from sensitune.data.labels import each_label
from sensitune.linear.lanes import WIDEST
from sensitune.models.family import ModelOptions
from sensitune.models.linear.family import LinearFamily

# Rare labels seldom reach a margin of 0. A threshold needs no fit of its own.
THRESHOLDS = [-0.5, -0.25, 0.0]


def has_text(train: Corpus) -> bool:
    return train.layout.form == "text" or "text" in train.layout.columns.values()


class RicherTextFamily(LinearFamily):
    """Searches one solver along a short chain of costs, since each fit takes longer than on words alone."""

    stores_steps = False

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
        if self.task.label_sets:
            return {"cost": multiplied_range(2.0**-3, 2.0, 2), "threshold": THRESHOLDS}
        return {"cost": multiplied_range(*((2.0**-3, 8.0) if self.task.has_labels else (2.0**-5, 2.0)), 2)}

    def default_params(self) -> Params:
        if not self.task.has_labels:
            return {"cost": 0.125, "solver": "L2R_L2LOSS_SVR"}
        threshold = {"threshold": THRESHOLDS[0]} if self.task.label_sets else {}
        return {"cost": 0.5, "solver": "L2R_L2LOSS_SVC", **threshold}

    def screening_params(self) -> list[Params]:
        # Which threshold suits depends on how rare the labels are, and which cost on how noisy.
        usual = self.default_params()
        other = {"threshold": THRESHOLDS[-1]} if self.task.label_sets else {"cost": 4 * usual["cost"]}
        return [usual, {**usual, **other}]

    def passes(self, train: Corpus) -> int:
        """Return how often the solver reads the data to visit every output once."""
        outputs = len(set(each_label(train))) if self.task.has_labels else 1
        return math.ceil(outputs / WIDEST)
