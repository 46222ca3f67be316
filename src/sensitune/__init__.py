"""Would more labelled data help, which settings matter, and how sure is each number?"""

import importlib
from typing import TYPE_CHECKING, Any

from sensitune.core.version import __version__ as __version__

if TYPE_CHECKING:
    from sensitune.api.analyses import analyse as analyse
    from sensitune.api.analyses import dataset_sensitivity as dataset_sensitivity
    from sensitune.api.analyses import hyperparameter_sensitivity as hyperparameter_sensitivity
    from sensitune.api.external_predictions import curve_from_predictions as curve_from_predictions
    from sensitune.api.finalize import finalize as finalize
    from sensitune.api.gate import gate as gate
    from sensitune.api.model import load_model as load_model
    from sensitune.api.result import Result as Result
    from sensitune.api.result import load as load
    from sensitune.api.review import review as review
    from sensitune.api.score_interval import score_interval as score_interval
    from sensitune.api.selection import select as select
    from sensitune.api.stored_runs import compare as compare
    from sensitune.api.stored_runs import plan as plan
    from sensitune.api.stored_runs import recompute as recompute
    from sensitune.core.errors import InputError as InputError
    from sensitune.core.errors import SensituneError as SensituneError
    from sensitune.core.ranges import multiplied_range as multiplied_range
    from sensitune.core.spans import Span as Span
    from sensitune.linear.estimators import LinearClassifier as LinearClassifier
    from sensitune.linear.estimators import LinearRegressor as LinearRegressor
    from sensitune.sklearn_search import GridSearchCV as GridSearchCV
    from sensitune.sklearn_search import RandomizedSearchCV as RandomizedSearchCV

# Imported on first use: scikit-learn alone takes longer to import than a small study takes to run.
_HOMES = {
    "GridSearchCV": "sklearn_search",
    "InputError": "core.errors",
    "LinearClassifier": "linear.estimators",
    "LinearRegressor": "linear.estimators",
    "RandomizedSearchCV": "sklearn_search",
    "Result": "api.result",
    "SensituneError": "core.errors",
    "Span": "core.spans",
    "analyse": "api.analyses",
    "compare": "api.stored_runs",
    "curve_from_predictions": "api.external_predictions",
    "dataset_sensitivity": "api.analyses",
    "finalize": "api.finalize",
    "gate": "api.gate",
    "hyperparameter_sensitivity": "api.analyses",
    "load": "api.result",
    "load_model": "api.model",
    "multiplied_range": "core.ranges",
    "plan": "api.stored_runs",
    "recompute": "api.stored_runs",
    "review": "api.review",
    "score_interval": "api.score_interval",
    "select": "api.selection",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sensitune' has no attribute {name!r}")
    return getattr(importlib.import_module(f"sensitune.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*_HOMES, "__version__"]
