"""What a study asks of its task type."""

import json
from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar

from sensitune.core.errors import InputError
from sensitune.core.summary import Finding, Summary
from sensitune.core.task import TaskCoding
from sensitune.core.trial import Trial
from sensitune.core.types import Array, Params, Rows, State
from sensitune.data.corpus import Corpus
from sensitune.stats.automation import Answers
from sensitune.stats.inputs import Scoring
from sensitune.tasks.evaluation import Evaluation, FinalChoice, Gold, OutOfFold, StudyScoring

_encode = json.JSONEncoder(ensure_ascii=False).encode
# JSON allows them raw, but some readers of lines break there.
_LINE_BREAKS = {"\x85": "\\u0085", "\u2028": "\\u2028", "\u2029": "\\u2029"}


class Task(TaskCoding):
    """One task type: its gold answers, the form of its output, and its work after a search."""

    # The key of the answer in a line of `predict`'s output.
    answer_key: ClassVar[str]
    # True if the saved model is calibrated on out-of-fold predictions, even where nothing is searched.
    calibrates: ClassVar[bool] = False
    # The precision for which thresholds are chosen unless the user names one.
    usual_precision: ClassVar[float | None] = None

    def gold(
        self,
        corpus: Corpus,
        labels: Sequence[Any],
        source: Sequence[Corpus] = (),
        originals: Rows | None = None,
    ) -> Gold:
        """Code the corpus's answers for scoring. `source` is all the data that was read for the run."""
        return Gold(self, corpus, labels, originals)

    def gold_findings(self, train: Gold, test: Gold | None) -> list[Finding]:
        """Report gold answers that no model can get right."""
        return []

    @abstractmethod
    def decode(self, predictions: Any, labels: Sequence[Any]) -> list[Any]:
        """Return each row's answer in plain values: a label, a list of labels, a number or spans."""

    @abstractmethod
    def uncertainty(self, predictions: Any, params: Params, label_counts: Array) -> Array:
        """Return a number for each row, higher where its label should teach the model more.

        The predictions are uncalibrated, from a model with `params` that has seen so many rows of each label.
        No row's number depends on another row.
        """

    def json_answers(self, predictions: Any, labels: Sequence[Any]) -> Iterable[str]:
        """Return each row's answer as JSON."""
        return (to_json(answer) if answer else "[]" for answer in self.decode(predictions, labels))

    @property
    def table_columns(self) -> list[str]:
        """The columns that follow "id" in `predict --csv`."""
        return [self.answer_key]

    def table_rows(self, answer: Any) -> list[list[Any]]:
        """Return the rows of `table_columns` that one decoded answer fills."""
        return [[answer]]

    def recode(self, predictions: Any, codes: Array, labels: Sequence[Any]) -> Any:
        """Code predictions by another label list, in which their label i has the position `codes[i]`."""
        return predictions

    def after_search(
        self,
        winner: Trial,
        trials: Sequence[Trial],
        out_of_fold: OutOfFold,
        scoring: Scoring,
        cross_validate: Callable[[Params], Trial],
    ) -> FinalChoice:
        """Settle what the saved model is trained with, and how it is calibrated."""
        return FinalChoice(winner)

    def calibrate(self, predictions: Any, calibration: State | None) -> Any:
        """Apply the calibration that `after_search` learned."""
        return predictions

    def probabilities(self, predictions: Any, calibration: State | None) -> Array:
        """Return each row's calibrated probability of each label."""
        raise InputError(
            f"Only classification and multi-label models give probabilities, and this one does {self.name}. "
            "Ask for its predictions alone."
        )

    def is_rated(self, predictions: Any, calibration: State) -> bool:
        """Return whether stored predictions hold what their confidences are made from."""
        return True

    def rate(self, predictions: Any, calibration: State, gold: Any, rows: Rows) -> tuple[Answers, Answers]:
        """Return the confidence of each answer and whether it is right, and the same of whole documents."""
        raise NotImplementedError(f"{self.name} has no confidences.")

    def extend_summary(self, summary: Summary, evaluation: Evaluation, scoring: StudyScoring) -> None:
        """Add the parts of a summary that only this task has."""


def to_json(value: Any) -> str:
    """Return JSON that every reader of lines takes for one line."""
    text = _encode(value)
    if not text.isascii():
        for character, escaped in _LINE_BREAKS.items():
            text = text.replace(character, escaped)
    return text
