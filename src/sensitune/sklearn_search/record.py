"""What a fitted search keeps, so that `sensitivity_` costs nothing until it is read."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sensitune.core.types import Params
from sensitune.sklearn_search.fits import SearchLearner
from sensitune.sklearn_search.results import Outcomes
from sensitune.tasks.data_split import Fold

if TYPE_CHECKING:
    from sensitune.api.result import Result
    from sensitune.sklearn_search.sensitivity import Evidence

# Bytes of held-out predictions that may go into a pickle of the search.
PICKLE_BUDGET = 1 << 24


class NoSensitivity(AttributeError, ValueError):
    """An AttributeError too, so that `hasattr(search, "sensitivity_")` answers."""


@dataclass(frozen=True)
class Searched:
    learner: SearchLearner
    candidates: list[Params]
    folds: list[Fold]
    outcomes: Outcomes
    groups: Any
    weights: Any
    # The metric that chose the winner: its name in `cv_results_`, and the `scoring` behind it.
    metric: str
    scoring: Any
    best: int | None
    # Runs the same fits under another learner, for predictions that the scorers did not ask for.
    rerun: Callable[[SearchLearner], Outcomes]


@dataclass
class SearchRecord:
    searched: Searched | None
    evidence: "Evidence | None" = None
    result: "Result | None" = None

    def sensitivity(self) -> "Result":
        from sensitune.sklearn_search.sensitivity import gather, summarised

        if self.result is None:
            evidence = self.evidence if self.searched is None else gather(self.searched, thorough=True)
            if evidence is None:
                raise NoSensitivity(
                    "This search was pickled without the predictions that sensitivity_ needs. "
                    "Read sensitivity_ before pickling, or fit again."
                )
            self.result, self.searched, self.evidence = summarised(evidence), None, None
        return self.result

    def __getstate__(self) -> dict[str, Any]:
        """A pickle never holds the training inputs."""
        evidence = self.evidence
        if self.searched is not None:
            from sensitune.sklearn_search.sensitivity import gather

            # Many searches have no sensitivity, such as those without targets, and all must pickle.
            with suppress(Exception):
                evidence = gather(self.searched, thorough=False)
        small = evidence is not None and evidence.size <= PICKLE_BUDGET
        return {"searched": None, "evidence": evidence if small else None, "result": self.result}
