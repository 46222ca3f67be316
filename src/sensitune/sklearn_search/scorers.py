"""Applies scikit-learn's scorers to a fitted estimator."""

import inspect
import numbers
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from dataclasses import dataclass
from functools import wraps
from typing import Any

from sklearn.metrics import check_scoring, get_scorer
from sklearn.utils.metadata_routing import process_routing

from sensitune.core.errors import InputError
from sensitune.core.types import Params
from sensitune.stats.metrics.scorer import Scorer

SINGLE = "score"
_RESPONSES = ("predict", "predict_proba", "decision_function")


@dataclass(frozen=True)
class Scorers:
    """A search's `scoring`, as one scorer or several."""

    # A single scorer goes by the name SINGLE.
    by_name: dict[str, Any]
    several: bool
    # Whether the scorers only ask for responses, so that a pipeline's last step can stand for the whole.
    only_read_responses: bool
    error_score: Any

    @classmethod
    def of(cls, estimator: Any, scoring: Any, error_score: Any) -> Scorers:
        checked = check_scoring(estimator, scoring)
        several = isinstance(scoring, list | tuple | set | dict)
        scorers = {SINGLE: checked}
        if several:
            scorers = {name: check_scoring(estimator, each) for name, each in named(scoring).items()}
        only_read_responses = scoring is None or all(map(is_metric_scorer, scorers.values()))
        return cls(scorers, several, only_read_responses, error_score)

    def weighted(self, estimator: Any, weights: Any) -> dict[str, Params]:
        """Return each scorer's parameters when metadata routing is off."""
        params: dict[str, Params] = {name: {} for name in self.by_name}
        for name, scorer in self.by_name.items() if weights is not None else ():
            if "sample_weight" in inspect.signature(_scoring_function(scorer, estimator)).parameters:
                params[name]["sample_weight"] = weights
            else:
                shown = f"{name}={scorer}" if self.several else scorer
                message = f"The scoring {shown} does not support sample_weight: only the fits are weighted."
                warnings.warn(message, stacklevel=1)
        return params

    def routed(self, estimator: Any, params: Params) -> dict[str, Params]:
        """Return each scorer's parameters when metadata routing is on."""
        if not self.several:
            return {SINGLE: dict(params)}
        routed = process_routing(check_scoring(estimator, self.by_name), "score", **params)
        return {name: dict(routed[name]["score"]) for name in self.by_name}

    def scores(
        self, estimator: Any, inputs: Any, targets: Any, params: dict[str, Params]
    ) -> tuple[Any, dict[str, Any]]:
        """Return the score or a dictionary of scores, and the outputs of the methods that were called."""
        responses: dict[str, Any] = {}
        watched = self.only_read_responses and hasattr(estimator, "__dict__")
        arguments = (estimator, inputs) if targets is None else (estimator, inputs, targets)
        with _recording(estimator, inputs, responses, self.several) if watched else nullcontext():
            scores = {name: self._score(name, arguments, params[name]) for name in self.by_name}
        return scores if self.several else scores[SINGLE], responses

    def _score(self, name: str, arguments: tuple[Any, ...], params: Params) -> Any:
        try:
            return self.by_name[name](*arguments, **params)
        except Exception as error:
            if self.error_score == "raise":
                raise
            warnings.warn(
                f"Scoring failed, so the score is {self.error_score}. {type(error).__name__}: {error}",
                stacklevel=1,
            )
            return self.error_score


def _scoring_function(scorer: Any, estimator: Any) -> Any:
    """Return the function that a scorer passes its keyword arguments to."""
    if hasattr(estimator, "score") and type(scorer) is type(check_scoring(estimator)):
        return estimator.score
    return Scorer.of(scorer).function if is_metric_scorer(scorer) else scorer


def named(several: Any) -> dict[str, Any]:
    return several if isinstance(several, dict) else {name: name for name in several}


def is_metric_scorer(scorer: Any) -> bool:
    """Return whether it has a name in scikit-learn, or came from `make_scorer`."""
    return type(scorer) is type(get_scorer("accuracy"))


def as_number(score: Any, name: str) -> Any:
    if getattr(score, "size", None) == 1 or getattr(score, "ndim", None) == 0:
        score = score.item()
    if not isinstance(score, numbers.Number):
        raise InputError(f"scoring must return a number, but {name} is {score!r}. Correct the scorer.")
    return score


@contextmanager
def _recording(estimator: Any, inputs: Any, responses: dict[str, Any], replay: bool) -> Iterator[None]:
    """Record the estimator's responses to `inputs`. With `replay`, each is computed only once."""
    answering = False

    def recorded(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(method)
        def respond(*arguments: Any, **options: Any) -> Any:
            nonlocal answering
            if answering or options or len(arguments) != 1 or arguments[0] is not inputs:
                return method(*arguments, **options)
            if name not in responses or not replay:
                answering = True
                try:
                    responses[name] = method(inputs)
                finally:
                    answering = False
            return deepcopy(responses[name])

        return respond

    # Attributes of the instance come before the methods of its class, also inside its own `score`.
    own = vars(estimator)
    names = [name for name in _RESPONSES if name not in own and hasattr(estimator, name)]
    own.update({name: recorded(name, getattr(estimator, name)) for name in names})
    try:
        yield
    finally:
        for name in names:
            del own[name]
