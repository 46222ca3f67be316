"""Parses and writes hyperparameter values and ranges as people type them, after `--param` and in TOML."""

import ast
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.ranges import multiplied_range

WORDS = {"true": True, "false": False, "None": None, "null": None, "inf": math.inf}
RANGE = re.compile(r"(uniform|log[-_]?uniform|int|log[-_]?int|multiplied[-_]range)\s*(?:\((.*)\)|:(.*))")
CALL = re.compile(r"[A-Za-z][\w.]+\(.*\)")
# The values in square brackets, as in Python and TOML. Without a comma it may be a pattern: [a-z].
LIST = re.compile(r"(?=.*,)\[((?:[^][]|\[[^][]*\])*)\]")
# Commas inside brackets belong to one value, as in (1,2).
VALUE = re.compile(r"(?:\([^)]*\)|\[[^\]]*\]|\{[^}]*\}|[^,])+")


@dataclass(frozen=True)
class Range:
    """A range of numbers, both ends included, with the methods of a SciPy distribution."""

    kind: str
    low: float
    high: float

    @property
    def is_whole(self) -> bool:
        return self.kind in ("int", "logint")

    def support(self) -> tuple[float, float]:
        return self.low, self.high

    def ppf(self, share: float) -> float:
        start, end = self._ends()
        value = start + share * (end - start)
        value = math.exp(value) if self.kind.startswith("log") else value
        return min(max(round(value), self.low), self.high) if self.is_whole else value

    def cdf(self, value: float) -> float:
        start, end = self._ends()
        return ((math.log(value) if self.kind.startswith("log") else value) - start) / (end - start)

    def _ends(self) -> tuple[float, float]:
        """Return the ends on the scale that is drawn evenly. A whole number has half a step on each side."""
        start, end = self.low - 0.5 * self.is_whole, self.high + 0.5 * self.is_whole
        return (math.log(start), math.log(end)) if self.kind.startswith("log") else (start, end)

    def rvs(self, random_state: np.random.Generator) -> float:
        if self.kind == "int":
            return int(random_state.integers(int(self.low), int(self.high), endpoint=True))
        return self.ppf(random_state.random())

    def __repr__(self) -> str:
        return f"{self.kind}({self.low!r}, {self.high!r})"


def parse_param(option: str) -> tuple[str, list[Any] | Range]:
    name, _, values = (part.strip() for part in option.partition("="))
    if not name or not values.strip(", "):
        raise InputError(f'--param "{option}" needs a name and values, as in --param cost=0.5,1,2.')
    return name, parse_values(values)


def parse_values(text: str) -> list[Any] | Range:
    if match := RANGE.fullmatch(text.strip()):
        arguments = re.split("[,:]", match[2] or match[3] or "")
        return _parse_range(text, re.sub("[-_]", "", match[1]), [parse_value(part) for part in arguments])
    if CALL.fullmatch(text.strip()):
        raise _not_a_range(text)
    if match := LIST.fullmatch(text.strip()):
        text = match[1]
    return [parse_value(part) for part in VALUE.findall(text) if part.strip()]


def parse_value(text: str) -> Any:
    text = text.strip()
    if text in WORDS:
        return WORDS[text]
    try:
        return ast.literal_eval(text)
    except ValueError, SyntaxError, TypeError:
        return text


def _parse_range(text: str, kind: str, numbers: list[Any]) -> list[Any] | Range:
    legal = int if kind in ("int", "logint") else (int, float)
    numeric = all(isinstance(number, legal) and abs(number) < 2**62 for number in numbers)
    if kind == "multipliedrange" and numeric and len(numbers) == 3:
        return multiplied_range(*numbers)
    if kind != "multipliedrange" and numeric and len(numbers) == 2:
        low, high = numbers
        if low < high and (low > 0 or not kind.startswith("log")):
            return Range(kind, low, high)
    raise _not_a_range(text)


def _not_a_range(text: str) -> InputError:
    return InputError(
        f'"{text}" is not a range. Write uniform(LOW,HIGH), int(LOW,HIGH), loguniform(LOW,HIGH) or '
        "logint(LOW,HIGH) with LOW above 0, or multiplied_range(LOW,HIGH,FACTOR), with LOW below HIGH."
    )


def from_optuna(distribution: Any) -> list[Any] | Range:
    """Return the values or the range that one of Optuna's distributions stands for."""
    if hasattr(distribution, "choices"):
        return list(distribution.choices)
    low, high, step = distribution.low, distribution.high, distribution.step
    whole = isinstance(step, int) and isinstance(low, int)
    if low < high and (step is None or (whole and step == 1)):
        return Range("log" * distribution.log + ("int" if whole else "uniform"), low, high)
    step = step or 1
    values = (low + step * count for count in range(round((high - low) / step) + 1))
    return [value if whole else float(f"{value:.15g}") for value in values]


def plain(value: Any) -> Any:
    """Return the value in JSON's types. Objects become a description that is the same in every process."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, float) and not math.isfinite(value):
        return repr(value)
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if hasattr(value, "dist") and hasattr(value, "args"):
        arguments = [*map(repr, value.args), *(f"{name}={item!r}" for name, item in value.kwds.items())]
        return f"scipy.stats.{value.dist.name}({', '.join(arguments)})"
    return getattr(value, "__name__", None) or " ".join(re.sub(r" at 0x\w+", "", repr(value)).split())


def written(value: Any) -> Any:
    """Return one value as `parse_value` reads it back from TOML, which has no null and no tuple."""
    return repr(value) if value is None or isinstance(value, tuple | dict) else plain(value)
