"""The model families, by name."""

import pkgutil
from typing import Any

from sensitune.core.errors import InputError
from sensitune.core.task import TaskCoding
from sensitune.data.corpus import Corpus
from sensitune.models.family import Family

# The family of a user's own estimator or extractor.
CUSTOM = "custom"
# A name may have a class for each kind of task. Ours are imported on first use, since some are slow to.
_FAMILIES: dict[str, list[type[Family] | str]] = {
    "linear": [
        "sensitune.models.linear.family:LinearFamily",
        "sensitune.models.extraction.family:ExtractorFamily",
    ],
    "characters": ["sensitune.models.characters.family:CharactersFamily"],
    "embeddings": [
        "sensitune.models.embeddings.family:EmbeddingsFamily",
        "sensitune.models.embeddings.extraction:EmbeddingsExtractorFamily",
    ],
    "boosting": ["sensitune.models.boosting.family:BoostingFamily"],
    CUSTOM: [
        "sensitune.models.estimator.family:EstimatorFamily",
        "sensitune.models.extraction.custom:CustomExtractorFamily",
    ],
}


def register_family(family: type[Family]) -> type[Family]:
    """Make a family available under its name, to `--family` and to stored models."""
    _FAMILIES.setdefault(family.name, []).append(family)
    return family


def family_class(name: str, task: TaskCoding) -> type[Family]:
    """Return the class that implements the named family for this task."""
    if name not in _FAMILIES:
        known = ", ".join(known for known in _FAMILIES if known != CUSTOM)
        raise InputError(f'There is no family "{name}". Choose from: {known}.')
    if family := _implementation(name, task):
        return family
    raise InputError(f'The family "{name}" does not do {task.name}. Choose another with --family.')


def default_families(task: TaskCoding, train: Corpus) -> list[type[Family]]:
    """Return the built-in families that suit the data, the cheapest first."""
    families = (_implementation(name, task) for name in _FAMILIES if name != CUSTOM)
    suited = [family for family in families if family and family.compared_by_default(task, train)]
    return sorted(suited, key=lambda family: family.expense)


def _implementation(name: str, task: TaskCoding) -> type[Family] | None:
    families = (pkgutil.resolve_name(entry) if isinstance(entry, str) else entry for entry in _FAMILIES[name])
    return next((family for family in families if family.supports(task)), None)


def load_own_model(model: Any) -> Any:
    """Return the user's object, imported if it was given as "module:name". None stays None."""
    if not isinstance(model, str):
        return model
    from sensitune.models.estimator.loading import load_object

    return load_object(model)
