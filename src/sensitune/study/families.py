"""Decides which model families a study compares, and which of the user's params go to each."""

from dataclasses import dataclass
from typing import Any

from sensitune.core.errors import InputError
from sensitune.data.corpus import Corpus
from sensitune.models.family import Family, FamilyUnavailable, ModelOptions
from sensitune.models.registry import CUSTOM, default_families, family_class
from sensitune.study.config import Config
from sensitune.study.space import Grid, read_space
from sensitune.tasks.base import Task

# The family that `--encoder` is for.
ENCODER_FAMILY = "embeddings"


@dataclass(frozen=True)
class Entry:
    """A family in a study, with the user's space for it, or the reason that it takes no part."""

    family: Family | type[Family]
    # Whether the user asked for it. Such a family is never skipped or dropped.
    named: bool = False
    space: list[Grid] | None = None
    skipped: str | None = None


def enter_families(
    config: Config, task: Task, train: Corpus, options: ModelOptions, compare: bool
) -> list[Entry]:
    """Set up the families, the cheapest first. With none named and no `compare`, only one takes part."""
    space = config.hyperparameters.space
    grids = None if space is None else read_space(space)
    names = _named(config, grids) + [CUSTOM] * (options.model is not None)
    if not names and config.encoder is not None and (any(grids or ()) or not compare):
        names = [ENCODER_FAMILY]
    if names:
        families = [family_class(name, task)(task, train, options) for name in names]
        entries = [Entry(family, True, _own_part(grids, family, families)) for family in families]
    elif any(grids or ()) or not compare:
        entries = [Entry(_first_with_params(grids or [], task, train, options), True, grids)]
    else:
        entries = [_by_default(kind, task, train, options) for kind in default_families(task, train)]
    if config.encoder is not None and all(entry.family.name != ENCODER_FAMILY for entry in entries):
        raise InputError(
            f"--encoder is for the family {ENCODER_FAMILY}, which needs text and is not among those that "
            f"this run tries. Leave it out, or add {ENCODER_FAMILY} to --family."
        )
    return sorted(entries, key=lambda entry: entry.family.expense)


def _named(config: Config, grids: list[Grid] | None) -> list[str]:
    """Return the families named by `family`, or else by a param called so, which is taken out of the grids.

    `best_params` has such a param. A user's estimator may have one of its own.
    """
    as_param: list[Any] = []
    if config.model is None:
        as_param = [name for grid in grids or () for name in grid.pop("family", ())]
    return list(dict.fromkeys(map(str, config.family or as_param)))


def _by_default(kind: type[Family], task: Task, train: Corpus, options: ModelOptions) -> Entry:
    named = kind.name == ENCODER_FAMILY and options.encoder is not None
    try:
        family = kind(task, train, options)
    except FamilyUnavailable as error:
        if named:
            raise
        return Entry(kind, skipped=str(error))
    return Entry(family, named, skipped=None if named else family.reason_to_skip(train))


def _first_with_params(grids: list[Grid], task: Task, train: Corpus, options: ModelOptions) -> Family:
    """Return the cheapest family that has all the params. Failing that, the cheapest names what is wrong."""
    kinds = default_families(task, train)
    # The encoder's family has no param that the linear one lacks, and setting it up may need a download.
    for kind in (kind for kind in kinds if kind.name != ENCODER_FAMILY):
        entry = _by_default(kind, task, train, options)
        if isinstance(entry.family, Family) and all(map(entry.family.has_param, set().union(*grids))):
            return entry.family
    return kinds[0](task, train, options)


def _own_part(grids: list[Grid] | None, family: Family, families: list[Family]) -> list[Grid] | None:
    """Return the user's space without the params that only other families have."""
    if len(families) == 1:
        return grids

    def is_own(name: str) -> bool:
        return family.has_param(name) or not any(other.has_param(name) for other in families)

    return [{name: values for name, values in grid.items() if is_own(name)} for grid in grids or [{}]]
