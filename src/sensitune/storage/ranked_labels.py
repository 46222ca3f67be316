"""Writes a model's probabilities beside its answers, likeliest label first."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sensitune.core.summary import Finding
from sensitune.data.corpus import ReadOptions
from sensitune.storage.model_io import SavedModel
from sensitune.tasks.base import to_json
from sensitune.tasks.row_tasks import LabelTask


@dataclass(frozen=True)
class RankedLabels:
    """Gives the output of `SavedModel`, with a confidence and the probabilities of the `top` labels."""

    model: SavedModel
    top: int | None

    def json_lines(self, source: Path, options: ReadOptions, findings: list[Finding]) -> Iterator[str]:
        keys = ("id", self.model.task.answer_key, "confidence", "probabilities")
        for batch in self._batches(source, options, findings):
            yield "".join(to_json(dict(zip(keys, row, strict=True))) + "\n" for row in batch)

    def table_rows(
        self, source: Path, options: ReadOptions, findings: list[Finding]
    ) -> Iterator[list[list[Any]]]:
        task, ranks = self.model.task, range(1, len(self.model.labels[: self.top]) + 1)
        ranked = [f"{name}_{rank}" for rank in ranks for name in ("label", "probability")]
        yield [["id", *task.table_columns, "confidence", *ranked]]
        for batch in self._batches(source, options, findings):
            yield [
                [
                    name,
                    *task.table_rows(answer)[0],
                    sure,
                    *(cell for pair in chances.items() for cell in pair),
                ]
                for name, answer, sure, chances in batch
            ]

    def _batches(self, source: Path, options: ReadOptions, findings: list[Finding]) -> Iterator[Any]:
        model, task, labels = self.model, self.model.task, np.array(self.model.labels, object)
        for ids, predictions in model.batches(source, options, findings):
            chances = model.probabilities_of(predictions)
            assert isinstance(task, LabelTask)
            order = np.argsort(-chances, axis=1, kind="stable")[:, : self.top]
            pairs = zip(
                labels[order].tolist(), np.take_along_axis(chances, order, axis=1).tolist(), strict=True
            )
            yield zip(
                np.asarray(ids, object).tolist(),
                task.decode(predictions, model.labels),
                task.confidences(predictions, chances).tolist(),
                (dict(zip(*pair, strict=True)) for pair in pairs),
                strict=True,
            )
