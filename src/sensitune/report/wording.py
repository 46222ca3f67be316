"""Formats numbers, metric names and users' values for people to read."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import Any

from sensitune.core.estimates import as_tuple, negated
from sensitune.core.params import param_key
from sensitune.core.summary import Estimate, Summary

MISSING = "–"
# A change below this is rounding error.
_NEGLIGIBLE = 1e-9

# Control characters, the marks that reorder a line, and surrogates, which cannot be encoded.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_METRIC_NAMES = {
    "f1": "F1",
    "r2": "R²",
    "roc_auc": "ROC AUC",
    "matthews_corrcoef": "MCC",
    "roc_auc_ovr": "ROC AUC",
    "mcc": "MCC",
    "mae": "MAE",
    "mse": "MSE",
    "rmse": "RMSE",
}

_OUT_OF_ONE = re.compile(
    "f1|precision|recall|jaccard|(balanced_)?accuracy|roc_auc|average_precision|r2$|mcc|matthews"
)
_F1 = "is 1 for a perfect model, and falls with every miss and false alarm"
_METRIC_MEANINGS = {
    "f1_macro": f"{_F1}. It counts rare labels as much as common ones",
    "f1_micro": _F1,
    "f1": _F1,
    "accuracy": "is the share of answers that are right",
    "roc_auc": "is 1 when the model ranks perfectly, and 0.5 when it guesses",
    "r2": "is 1 for perfect predictions, and 0 for always predicting the mean",
}


def plain(value: object) -> str:
    """Return one line of printable text. Other characters are escaped, so that labels stay distinct."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(value))


def shorten(text: str, limit: int) -> str:
    """Cut out the middle of a long text, since names tend to differ at their ends."""
    if len(text) <= limit:
        return text
    tail = (limit - 1) // 2
    return f"{text[: limit - 1 - tail]}…{text[-tail:]}"


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def counted(count: float, noun: str) -> str:
    """Write a count with its noun: "1 row", "2 classes"."""
    return f"{count:,.0f} {noun if count == 1 else plural(noun)}"


def plural(noun: str) -> str:
    return noun + ("es" if noun.endswith("s") else "s")


def listed(items: Iterable[str]) -> str:
    """Join items as "a, b and c"."""
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last


def file_name(path: str | None) -> str | None:
    """Drop a path's folders, which mean nothing to someone who is sent the report."""
    # A Windows path splits at either kind of slash.
    return PureWindowsPath(path).name or path if path else None


def metric_name(metric: str) -> str:
    if metric.startswith("neg_"):
        return "negative " + metric_name(metric.removeprefix("neg_"))
    base, _, average = metric.rpartition("_")
    if base and average in ("macro", "micro", "weighted"):
        return f"{average}-{metric_name(base)}"
    return _METRIC_NAMES.get(metric, metric.replace("_", " "))


def metric_meaning(metric: str) -> str:
    """Explain a metric in a sentence. Return "" for those that need more than that."""
    meaning = _METRIC_MEANINGS.get(metric)
    return f"{capital(metric_name(metric))} {meaning}." if meaning else ""


def param_value(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def value_format(values: Sequence[Any]) -> Callable[[Any], str]:
    """Return `param_value`, or `repr` if that would write two different values alike, such as 1 and 1.0."""
    return param_value if len(set(map(param_value, values))) >= len(set(map(param_key, values))) else repr


def params_text(params: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={param_value(value)}" for name, value in params.items())


@dataclass(frozen=True)
class NumberFormat:
    """Writes all the scores of one metric with the same digits. The default suits scores from 0 to 1."""

    spec: str = ",.3f"

    @classmethod
    def for_score(cls, score: Estimate | None) -> NumberFormat:
        """Choose the digits that suit the magnitude of this score."""
        known = as_tuple(score) if score else ()
        size = max((abs(number) for number in known if number), default=1.0)
        if score and score["value"] is not None:
            # The wild interval of a tiny test set must not cost the score its digits.
            size = min(size, max(abs(score["value"]), 1))
        magnitude = math.floor(math.log10(size))
        if not -6 <= magnitude <= 11:
            return cls(".3e")
        return cls(f",.{2 - magnitude if magnitude < 0 else max(0, 3 - magnitude)}f")

    def number(self, value: float | None, *, signed: bool = False) -> str:
        return MISSING if value is None else format(value, f"{'+' * signed}z{self.spec}")

    def span(self, ends: Sequence[float | None] | None, *, signed: bool = False) -> str:
        """Write a range as "low to high", or "" when an end is unknown."""
        if not ends or None in ends:
            return ""
        return " to ".join(self.number(end, signed=signed) for end in ends)

    def for_change(self, change: Estimate) -> NumberFormat:
        """Add the digits without which a small change, or an end of its interval, would look like zero."""
        value, low, high = (end or 0 for end in as_tuple(change))
        sizes = [size for size in map(abs, (value, low, high)) if size >= _NEGLIGIBLE]
        if not self.spec.endswith("f") or all(self.number(size).strip("0.") for size in sizes):
            return self
        # Two digits of the largest number, and one of an end that is clear of zero.
        telling = min(max(sizes) / 10, min(sizes) if low * high > 0 else math.inf)
        digits = len(self.number(0).partition(".")[2])
        return NumberFormat(f",.{max(digits, -math.floor(math.log10(telling)))}f")

    def parts(self, estimate: Estimate, *, signed: bool = False) -> tuple[str, str]:
        """Write the value and the interval. A signed estimate is a change, which may need more digits."""
        if signed and all(end is not None and abs(end) < _NEGLIGIBLE for end in as_tuple(estimate)):
            return "0", ""
        numbers = self.for_change(estimate) if signed else self
        value, *ends = as_tuple(estimate)
        return numbers.number(value, signed=signed), numbers.span(ends, signed=signed)

    def interval(self, estimate: Estimate, *, signed: bool = False) -> str:
        return self.parts(estimate, signed=signed)[1]

    def estimate(self, estimate: Estimate, *, signed: bool = False) -> str:
        value, interval = self.parts(estimate, signed=signed)
        return f"{value} ({interval})" if interval else value


UNIT_SCORES = NumberFormat()
SHARES = NumberFormat(".0%")
PERCENTAGES = NumberFormat(".1%")


@dataclass(frozen=True)
class Wording:
    """Holds the nouns and the number format that one run's report uses."""

    metric: str
    greater_is_better: bool
    # What one labelled item is called, and what one of the run's labels is called.
    item: str
    label: str
    numbers: NumberFormat
    # Whether differences are given in points, which are hundredths of a score whose best is 1.
    in_points: bool = False
    currency: str = ""

    @classmethod
    def of(cls, summary: Summary) -> Wording:
        about = f' for "{shorten(plain(summary["positive"]), 30)}"' if "positive" in summary else ""
        return cls(
            metric=metric_name(summary["metric"]) + about,
            greater_is_better=summary["greater_is_better"],
            item="document" if summary["data"]["form"] == "text" else "row",
            label={"extraction": "field", "multilabel": "label"}.get(summary["task"], "class"),
            numbers=NumberFormat.for_score(_typical_score(summary)),
            in_points=bool(_OUT_OF_ONE.match(summary["metric"])),
            currency=plain(summary.get("currency", "")).strip(),
        )

    def money(self, amount: float) -> str:
        """Write a price. A currency's sign goes before the number, and its name after it."""
        number = f"{amount:,.0f}" if amount >= 100 or amount == round(amount) else f"{amount:,.2f}"
        number = f"{amount:.3g}" if amount < 1 and amount != round(amount, 2) else number
        is_sign = bool(self.currency) and unicodedata.category(self.currency[-1]) == "Sc"
        return f"{self.currency}{number}" if is_sign else f"{number} {self.currency}".strip()

    def items(self, count: float, kind: str = "") -> str:
        return counted(count, f"{kind} {self.item}".strip())

    def gain(self, gain: Estimate, *, signed: bool = False) -> str:
        """Write a difference of scores with its interval: "4.5 points (3.7 to 5.3)"."""
        if None in as_tuple(gain) or not any(as_tuple(gain)):
            return self.numbers.estimate(gain, signed=signed)
        value, low, high = self.gain_parts(gain, signed=signed)
        return f"{value}{self.unit} ({low} to {high})"

    def gain_parts(self, gain: Estimate, *, signed: bool = False) -> list[str]:
        """Write a difference of scores and the ends of its interval, in `unit`s."""
        value, low, high = (end and end * (100 if self.in_points else 1) for end in as_tuple(gain))
        numbers = NumberFormat(".1f") if self.in_points else self.numbers
        numbers = numbers.for_change({"value": value, "low": low, "high": high})
        return [numbers.number(end, signed=signed) for end in (value, low, high)]

    def improvement(self, change: Estimate) -> Estimate:
        """Turn a change of score so that more is better."""
        return change if self.greater_is_better else negated(change)

    @property
    def unit(self) -> str:
        return " points" if self.in_points else ""

    @property
    def axis(self) -> str:
        return capital(self.metric) + ("" if self.greater_is_better else " (lower is better)")


def confidence_level(confidence: float) -> str:
    return f"{confidence * 100:.10g}%"


def _typical_score(summary: Summary) -> Estimate | None:
    if "dataset" in summary:
        return summary["dataset"]["steps"][0]["score"]
    if "hyperparameters" in summary:
        return summary["hyperparameters"]["best"]["corrected"]
    return summary["test"].get(summary["metric"])
