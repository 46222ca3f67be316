"""A family's search space, and the candidates in it."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import Any, Self

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.params import param_key
from sensitune.core.trial import Candidate
from sensitune.core.types import Params
from sensitune.models.family import Family
from sensitune.storage.fit_cache import digest
from sensitune.study.notation import Range, from_optuna, parse_value, parse_values, plain, written

# Each param's list of values, or a distribution with `rvs`.
type Grid = dict[str, Any]
# This many draws in a row without a new candidate exhaust a distribution of few values.
PATIENCE = 2000


class Space:
    """One or more grids of a family's params."""

    def __init__(self, family: Family, grids: list[Grid]) -> None:
        self.family, self.grids = family, grids
        self._namer = CandidateNamer(family.name)

    @classmethod
    def to_search(cls, family: Family, given: Any) -> Self:
        """Read the user's space. If that only fixes params, the rest of the default space is searched."""
        default = family.default_space()
        if given is None and default is None:
            raise InputError(
                f"{family.title} has no default grid, so give it a space, with its own parameters' names: "
                'as in --param C=0.1,1,10 on the command line, or space={"C": [0.1, 1, 10]} from Python. '
                "In a pipeline a name starts with its step's, as in svc__C."
            )
        grids = read_space({} if given is None else given)
        if any(grids) and not family.completes_space:
            return cls(family, grids)
        if _size(grids) == 1:
            grids = [grid | grids[0] for grid in read_space(default or {})]
        return cls(family, grids)

    @classmethod
    def of_one(cls, family: Family, given: Any) -> Self:
        """Return the space of an analysis that searches nothing: the defaults, and the params given."""
        space = cls(family, read_space({} if given is None else given))
        if space.size != 1:
            raise InputError(
                "This analysis trains with one set of settings, so each --param takes one value. "
                "To choose among several, use `sensitune tune` or `sensitune run`."
            )
        params = family.check_params({**family.default_params(), **next(space.combinations())})
        return cls(family, [{name: [value] for name, value in params.items()}])

    @property
    def size(self) -> float:
        """The number of combinations, which is infinite if a param has a continuous range."""
        return _size(self.grids)

    @property
    def is_adaptive(self) -> bool:
        """True if the family's default space has ranges, and this one has one of them or is infinite."""
        default = _ranges(read_space(self.family.default_space() or {}))
        return bool(default) and (self.size == math.inf or not default.isdisjoint(_ranges(self.grids)))

    def combinations(self) -> Iterator[Params]:
        for grid in self.grids:
            for values in itertools.product(*(_listed(values) or () for values in grid.values())):
                yield dict(zip(grid, values, strict=True))

    def draws(self, random: np.random.Generator) -> Iterator[Params]:
        """Draw params without end, one after another, so that a larger `n_iter` extends a smaller one."""
        sizes = np.array([_size([grid]) for grid in self.grids], dtype=float)
        shares = sizes / sizes.sum() if np.isfinite(sizes.sum()) else None
        while True:
            grid = self.grids[random.choice(len(self.grids), p=shares)]
            yield {name: _draw(values, random) for name, values in grid.items()}

    def candidate(self, params: Params) -> Candidate:
        """Check and type the params, and give them their identity."""
        return self._namer.candidate(self.family.check_params(params))

    def distinct(self, params: Iterable[Params]) -> Iterator[Candidate]:
        """Yield each candidate once, and end when only repeats come."""
        seen: set[Candidate] = set()
        repeats = 0
        for candidate in map(self.candidate, params):
            repeats = repeats + 1 if candidate in seen else 0
            if repeats > PATIENCE:
                return
            if not repeats:
                seen.add(candidate)
                yield candidate

    def written(self) -> Any:
        """Return the space in TOML's types, as `read_space` reads it back."""
        grids = [
            {name: plain(v) if hasattr(v, "rvs") else list(map(written, v)) for name, v in grid.items()}
            for grid in self.grids
        ]
        return grids[0] if len(grids) == 1 else grids


class CandidateNamer:
    """Makes candidates, and numbers the values of a param that differ but would be described alike."""

    def __init__(self, family: str) -> None:
        self._family = family
        self._descriptions: dict[tuple[str, str], Any] = {}
        self._uses: Counter[tuple[str, str]] = Counter()

    def candidate(self, params: Params) -> Candidate:
        keys = {name: _value_key(value) for name, value in params.items()}
        for name, value in params.items():
            if (name, keys[name]) not in self._descriptions:
                shown = plain(value)
                self._uses[name, param_key(shown)] += 1
                number = self._uses[name, param_key(shown)]
                self._descriptions[name, keys[name]] = shown if number == 1 else f"{shown} #{number}"
        described = {name: self._descriptions[name, key] for name, key in keys.items()}
        return Candidate(self._family, digest(keys), params, described)


def _value_key(value: Any) -> str:
    """Return a text that is the same, in every process, for values of the same type, state and code."""
    if isinstance(value, np.generic):
        value = value.item()
    if type(value) in (bool, int, float, str, type(None)):
        return repr(value)
    if type(value) is dict:
        return digest(sorted((_value_key(name), _value_key(item)) for name, item in value.items()))
    from sensitune.models.estimator.fingerprint import fingerprint

    return fingerprint(value)


def read_space(space: Any) -> list[Grid]:
    """Read a dictionary or a list of them, from Python or TOML, and puts each param's values in a list."""
    grids = [space] if isinstance(space, Mapping) else space
    if not isinstance(grids, list | tuple) or not grids or not all(isinstance(g, Mapping) for g in grids):
        raise InputError('The space must be a dictionary, such as {"cost": [0.5, 1, 2]}, or a list of them.')
    return [{name: _read_values(name, values) for name, values in grid.items()} for grid in grids]


def _read_values(name: str, values: Any) -> Any:
    if hasattr(values, "rvs"):
        return values
    if type(values).__module__ == "optuna.distributions":
        values = from_optuna(values)
    elif isinstance(values, str):
        values = parse_values(values)
    elif hasattr(values, "tolist") and np.ndim(values):
        values = values.tolist()
    elif isinstance(values, Set):
        values = sorted(values, key=repr)
    elif isinstance(values, list | tuple):
        # TOML has no null and no tuple: they are written "None" and "(1, 2)".
        values = [
            parse_value(v) if isinstance(v, str) and (v in ("None", "inf") or v.startswith(("(", "{"))) else v
            for v in values
        ]
    elif not isinstance(values, range):
        values = [values]
    if not values:
        raise InputError(f'The setting "{name}" has no values. Give it at least one.')
    return values


def _listed(values: Any) -> Sequence[Any] | None:
    """Return a param's values, or None for a distribution whose values cannot be listed."""
    if isinstance(values, Range) and values.is_whole:
        return range(int(values.low), int(values.high) + 1)
    return None if hasattr(values, "rvs") else values


def _ranges(grids: list[Grid]) -> set[tuple[str, str]]:
    return {(name, plain(v)) for grid in grids for name, v in grid.items() if hasattr(v, "rvs")}


def _size(grids: list[Grid]) -> float:
    listed = [[_listed(values) for values in grid.values()] for grid in grids]
    return sum(math.prod(math.inf if values is None else len(values) for values in grid) for grid in listed)


def _draw(values: Any, random: np.random.Generator) -> Any:
    if not hasattr(values, "rvs"):
        return values[random.integers(len(values))]
    value = values.rvs(random_state=random)
    return value.item() if isinstance(value, np.generic) else value
