"""Learns from a field's training values how to normalise its text, and how many values to expect."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np

from sensitune.core.spans import collapsed
from sensitune.core.types import Rows, State
from sensitune.models.extraction.amounts import AmountForm, amount_forms, usual_affixes
from sensitune.models.extraction.dates import DateForm, date_forms
from sensitune.models.extraction.examples import FieldExamples

_KEEP: dict[str, Callable[[str], str]] = {
    "all": str,
    "words": collapsed,
    "unspaced": lambda text: "".join(text.split()),
    "alphanumeric": lambda text: "".join(filter(str.isalnum, text)),
    "digits": lambda text: "".join(filter(str.isdecimal, text)),
}
_CASES: dict[str, Callable[[str], str]] = {
    "same": str,
    "upper": str.upper,
    "lower": str.lower,
    "title": str.title,
}
# How many pairs propose forms, and how many vote on them.
_PROPOSERS, _VOTERS = 8, 100
# What happens in a smaller share of a field's documents is taken for a labelling mistake.
RARE = 0.02


@dataclass(frozen=True)
class TextForm:
    """Rewrites a text by keeping some of its characters and changing their case."""

    keep: str = "all"
    case: str = "same"

    def __call__(self, text: str) -> str:
        return _CASES[self.case](_KEEP[self.keep](text))


type Form = TextForm | DateForm | AmountForm
_FORMS: dict[str, Any] = {form.__name__: form for form in (TextForm, DateForm, AmountForm)}


@dataclass(frozen=True)
class Normaliser:
    """Turns a field's text into its value, by one form and a table of the exceptions seen in training."""

    form: Form = TextForm()
    exceptions: dict[str, str] = field(default_factory=dict)

    def __call__(self, text: str) -> str:
        if self.exceptions and (value := self.exceptions.get(collapsed(text))) is not None:
            return value
        return self.form(text) or collapsed(text)

    @classmethod
    def learn(cls, pairs: Sequence[tuple[str, str]]) -> Self:
        """Choose the form that explains most of the (text, gold value) pairs."""
        distinct = dict.fromkeys(pairs)
        changed = [pair for pair in distinct if pair[0] != pair[1]]
        if not changed:
            return cls()
        # Changed pairs are sampled apart, so that they count even where they are few.
        weight: dict[tuple[str, str], float] = {}
        for group in (changed, [pair for pair in distinct if pair[0] == pair[1]]):
            voters = _even_sample(group, _VOTERS)
            weight |= {pair: len(group) / len(voters) for pair in voters}

        def agreement(form: Form) -> float:
            return sum(share for (text, value), share in weight.items() if form(text) == value)

        form = max(_candidate_forms(changed, pairs), key=agreement)
        rule = cls(form.with_other_orders(weight) if isinstance(form, DateForm) else form)
        usual: dict[str, str] = {}
        for (text, value), _ in Counter((collapsed(text), value) for text, value in pairs).most_common():
            usual.setdefault(text, value)
        return cls(
            rule.form, {text: value for text, value in usual.items() if rule(text) != collapsed(value)}
        )

    def state(self) -> State:
        form = {"kind": type(self.form).__name__, **asdict(self.form)}
        return {"form": form, "exceptions": [list(pair) for pair in self.exceptions.items()]}

    @classmethod
    def from_state(cls, state: State) -> Self:
        form = dict(state["form"])
        return cls(_FORMS[form.pop("kind")](**form), dict(state["exceptions"]))


def _candidate_forms(changed: Sequence[tuple[str, str]], pairs: Sequence[tuple[str, str]]) -> list[Form]:
    """List the forms to try, simplest first.

    The date and amount parsers are loaded only for pairs that differ in more than spacing and case.
    """
    plain = TextForm("unspaced", "lower")
    forms: list[Form] = [TextForm(keep, case) for keep in _KEEP for case in _CASES]
    proposers = _even_sample([pair for pair in changed if plain(pair[0]) != plain(pair[1])], _PROPOSERS)
    forms += dict.fromkeys(form for pair in proposers for form in date_forms(*pair))
    if amounts := dict.fromkeys(form for pair in proposers for form in amount_forms(*pair)):
        affixes = usual_affixes(pairs)
        forms += [replace(form, affixes=affixes) for form in amounts]
    return forms


def _even_sample(pairs: list[tuple[str, str]], most: int) -> list[tuple[str, str]]:
    return pairs[:: -(-len(pairs) // most) or 1]


@dataclass(frozen=True)
class FieldProfile:
    """Describes a field's values: their format, and whether a document has several."""

    normaliser: Normaliser
    # At most one value in a document; no value twice in a document; values belong to line items.
    single: bool
    distinct: bool
    itemised: bool

    @classmethod
    def learn(cls, examples: FieldExamples, rows: Rows) -> Self:
        inside = np.flatnonzero(np.isin(examples.owners, rows)).tolist()
        counts = examples.counts[rows]
        rare = RARE * np.count_nonzero(counts)
        return cls(
            Normaliser.learn([examples.pairs[entry] for entry in inside]),
            single=bool((counts > 1).sum() < rare),
            # Gold without offsets names a value once, however often the text does.
            distinct=bool(examples.offsetless[rows].any() and examples.repeats[rows].sum() < rare),
            itemised=bool(examples.itemised[rows].any()),
        )

    def state(self) -> State:
        return {**vars(self), "normaliser": self.normaliser.state()}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(**{**state, "normaliser": Normaliser.from_state(state["normaliser"])})
