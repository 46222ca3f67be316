"""The user's options, validated by one model whether they come from flags, TOML or Python keywords."""

import difflib
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from sensitune.core.errors import InputError
from sensitune.core.types import TaskType

# The largest budget of an adaptive search.
MOST_FITS = 10_000


def _not_a_truth_value(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("a number is needed")
    return value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _as_names(value: Any) -> Any:
    return [name.strip() for name in value.split(",")] if isinstance(value, str) else value


Names = Annotated[list[str], BeforeValidator(_as_list)]
Whole = Annotated[int, BeforeValidator(_not_a_truth_value)]
Real = Annotated[float, BeforeValidator(_not_a_truth_value)]


class _Validated(BaseModel):
    """A field's description completes the sentence "Choose ..." in its error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


class BootstrapConfig(_Validated):
    bootstrap_iterations: Whole = Field(
        default=1000,
        ge=1000,
        le=100_000,
        description="1000 to 100000: fewer resamples make intervals unsteady",
    )
    bootstrap_ratio: Real = Field(
        default=0.1, ge=0.1, le=1, description="a share of the test set from 0.1 to 1"
    )


class DatasetConfig(BootstrapConfig):
    experiments: Whole = Field(default=5, ge=1, le=1000, description="a whole number from 1 to 1000")
    steps: Whole = Field(default=10, ge=1, le=1000, description="a whole number from 1 to 1000")
    analysis_ratio: Real = Field(
        default=0.1, gt=0, lt=1, description="a share above 0 and below 1, such as 0.1"
    )
    add: Whole | None = Field(default=None, ge=1, description="a number of labels, at least 1")
    target: Real | None = Field(default=None, description="a score, such as 0.92")
    label_cost: Real | None = Field(
        default=None, gt=0, description="the price of one label as a plain number above 0, such as 0.40"
    )
    budget: Real | None = Field(
        default=None, gt=0, description="the amount to spend as a plain number above 0, such as 1500"
    )
    currency: str | None = Field(
        default=None, max_length=20, description="a sign or a short name, such as $ or EUR"
    )
    worthwhile: Real | None = Field(
        default=None, gt=0, description="a gain in the score above 0, such as 0.01"
    )


class SearchConfig(BootstrapConfig):
    folds: Whole = Field(default=5, ge=2, description="a whole number, at least 2")
    search: str | None = Field(default=None, description="grid, random or adaptive")
    n_iter: Whole | None = Field(default=None, ge=1, description="a number of candidates, at least 1")
    max_fits: Whole | None = Field(
        default=None, ge=2, le=MOST_FITS, description=f"a number of fits from 2 to {MOST_FITS}"
    )
    space: Any = None


SECTIONS: dict[str, type[BootstrapConfig]] = {"dataset": DatasetConfig, "hyperparameters": SearchConfig}


class Config(_Validated):
    label: str | None = None
    text: str | None = None
    task: TaskType | None = Field(
        default=None, description="classification, multilabel, regression or extraction"
    )
    group: str | None = None
    time: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    category: Names = Field(default=[], description="a list of column names")
    number: Names = Field(default=[], description="a list of column names")
    label_names: Annotated[list[str], BeforeValidator(_as_names)] = Field(
        default=[], description="a list of names, in the order of their numbers"
    )
    ignore: Names = Field(default=[], description="a list of column names")
    # "module:name" or, from Python, the object itself.
    model: Any = None
    family: Annotated[list[str] | None, BeforeValidator(_as_names)] = Field(
        default=None, description="one or more names of families, such as linear,embeddings"
    )
    encoder: str | None = Field(default=None, description="a name on the Hugging Face hub, or a folder")
    metric: Any = None
    positive: Any = None
    confidence: Real = Field(
        default=0.95, gt=0, lt=1, description="a level above 0 and below 1, such as 0.95"
    )
    precision: Real | None = Field(
        default=None, gt=0, lt=1, description="a share above 0 and below 1, such as 0.98"
    )
    seed: Whole = Field(default=0, ge=0, lt=2**32, description="a whole number from 0 to 4294967295")
    balance_weights: bool = Field(default=False, description="true or false")
    fit_params: dict[str, Any] | None = Field(default=None, description="a dictionary of keywords for fit")
    early_stopping: Whole | None = Field(default=None, ge=1, description="a number of rounds, at least 1")
    keep_models: Literal["all", "first", "final", "none"] = Field(
        default="all", description="all, first, final or none"
    )
    examples: bool = Field(default=True, description="true or false")
    name: str | None = None
    note: str | None = None
    jobs: Whole | None = Field(
        default=None, ge=1, description="at least 1, or leave it out to use every core"
    )
    max_fields_in_parallel: Whole | None = Field(default=None, ge=1, description="a whole number, at least 1")
    cluster: Any = None
    time_budget: Real | None = Field(default=None, gt=0, description="a number of seconds above 0")
    fit_timeout: Real | None = Field(default=None, gt=0, description="a number of seconds above 0")
    dataset: DatasetConfig = DatasetConfig()
    hyperparameters: SearchConfig = SearchConfig()

    @classmethod
    def from_layers(cls, *layers: Mapping[str, Any]) -> Self:
        """Merge and validate layers of options. Later ones win, and None sets nothing.

        An option of a section may also stand at the top of a layer.
        """
        merged: dict[str, Any] = {section: {} for section in SECTIONS}
        for layer in layers:
            for name, value in layer.items():
                if name not in SECTIONS and value is not None:
                    homes = [merged[title] for title, kind in SECTIONS.items() if name in kind.model_fields]
                    for home in homes or [merged]:
                        home[name] = value
            for title in SECTIONS:
                section = layer.get(title, {})
                if not isinstance(section, Mapping):
                    raise InputError(f'"{title}" is a section of settings. Write it as [{title}].')
                merged[title].update(section)
        try:
            return cls(**merged)
        except ValidationError as error:
            raise InputError("\n".join(dict.fromkeys(map(_explain, error.errors())))) from None


# What scikit-learn's users type.
OUR_NAMES = {
    "scoring": "metric",
    "param_grid": "space",
    "param_distributions": "space",
    "random_state": "seed",
    "n_trials": "max_fits",
}


def _explain(error: Any) -> str:
    *section, name = error["loc"]
    if error["type"] != "extra_forbidden":
        remedy = (SECTIONS[section[0]] if section else Config).model_fields[name].description or "a text"
        return f"{name} (--{name.replace('_', '-')}) cannot be {error['input']!r}. Choose {remedy}."
    known = {*Config.model_fields, *DatasetConfig.model_fields, *SearchConfig.model_fields}
    if name in known:
        return f'The setting "{name}" does not belong in [{section[0]}]. Move it above the first section.'
    near = [OUR_NAMES[name]] if name in OUR_NAMES else difflib.get_close_matches(name, known, 1)
    remedy = f'Did you mean "{near[0]}"?' if near else f"The settings are: {', '.join(sorted(known))}."
    return f'There is no setting "{name}". {remedy}'


def read_config(path: str | Path | None) -> dict[str, Any]:
    """Return the options in a TOML file, or none without a path."""
    if path is None:
        return {}
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path after --config.") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct it, and save it as UTF-8.") from None
