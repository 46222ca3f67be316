"""Locates each field's gold values as spans of tokens. Documents are independent, so nothing is learned."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sensitune.core.spans import Span
from sensitune.core.types import Array
from sensitune.models.extraction.locating import Place, ValueLocator
from sensitune.models.extraction.tokens import Tokens

# In tokens. The search for spans takes time in proportion to the longest value.
LONGEST_VALUE = 512


class Placed(NamedTuple):
    """Holds a gold value and all the places where it stands: none when it is not in the text."""

    document: int
    gold: Span
    places: list[Place]
    # Other occurrences of a value that is scored as a value.
    echoes: list[Place]


@dataclass(frozen=True)
class FieldExamples:
    """Holds one field's gold spans, as (first, last) tokens counted over the whole corpus."""

    spans: Array
    owners: Array
    # For each of `spans`: its text and its gold value.
    pairs: list[tuple[str, str]]
    echoes: Array
    # By document: its gold values; whether one has no offsets, so that its every occurrence is in `spans`;
    # whether a value is there twice; whether one belongs to a line item.
    counts: Array
    offsetless: Array
    repeats: Array
    itemised: Array


def place_gold(texts: Sequence[str], tokens: Tokens, targets: Iterable[Sequence[Span]]) -> Iterator[Placed]:
    """Yield every gold value with its places, from its offsets or else by searching the text."""
    for document, (text, golds) in enumerate(zip(texts, targets, strict=True)):
        if not golds:
            continue
        own = slice(tokens.bounds[document], tokens.bounds[document + 1])
        locator = ValueLocator(text, tokens.starts[own].tolist(), tokens.ends[own].tolist())
        in_field = Counter(gold.label for gold in golds)
        for gold in golds:
            if gold.start is None or gold.end is None:
                yield Placed(document, gold, locator.places(gold.value or ""), [])
                continue
            first, last = locator.covering(gold.start, gold.end)
            echoed = gold.value is not None and gold.item is None and in_field[gold.label] == 1
            echoes = locator.occurrences(text[gold.start : gold.end]) if echoed else []
            yield Placed(document, gold, [(first, last)] if first <= last else [], echoes)


def field_examples(
    texts: Sequence[str], tokens: Tokens, targets: Iterable[Sequence[Span]], labels: Sequence[str]
) -> list[FieldExamples]:
    """Collect the examples of each label, leaving out spans longer than `LONGEST_VALUE`."""
    by_field: dict[str, list[Placed]] = defaultdict(list)
    for placed in place_gold(texts, tokens, targets):
        places = [(first, last) for first, last in placed.places if last - first < LONGEST_VALUE]
        by_field[placed.gold.label].append(placed._replace(places=places))
    return [_examples(texts, tokens, by_field[label]) for label in labels]


def _examples(texts: Sequence[str], tokens: Tokens, field: list[Placed]) -> FieldExamples:
    def documents(entries: Sequence[int]) -> Array:
        return np.bincount(np.array(entries, np.int64), minlength=len(texts))

    def corpus_wide(entries: Sequence[tuple[int, int, int]]) -> tuple[Array, Array]:
        table = np.array(entries, np.int64).reshape(-1, 3)
        return table[:, 1:] + tokens.bounds[table[:, :1]], table[:, 0]

    values = {(one.document, *place): one.gold.value for one in field for place in one.places}
    spans, owners = corpus_wide(list(values))
    characters = zip(
        owners.tolist(), tokens.starts[spans[:, 0]].tolist(), tokens.ends[spans[:, 1]].tolist(), strict=True
    )
    pairs = [
        (texts[owner][start:end], value or texts[owner][start:end])
        for (owner, start, end), value in zip(characters, values.values(), strict=True)
    ]
    alike = Counter((one.document, one.gold.value) for one in field if one.gold.start is None)
    return FieldExamples(
        spans,
        owners,
        pairs,
        echoes=corpus_wide([(one.document, *place) for one in field for place in one.echoes])[0],
        counts=documents([one.document for one in field]),
        offsetless=documents([one.document for one in field if one.gold.start is None]) > 0,
        repeats=documents([document for (document, _), times in alike.items() if times > 1]) > 0,
        itemised=documents([one.document for one in field if one.gold.item is not None]) > 0,
    )


def overlapping(fields: Sequence[FieldExamples]) -> Array:
    """Return a row of (document, field, later field) wherever two fields share a token."""
    entries = sorted(
        (first, last, owner, field)
        for field, examples in enumerate(fields)
        for (first, last), owner in zip(examples.spans.tolist(), examples.owners.tolist(), strict=True)
    )
    found: set[tuple[int, int, int]] = set()
    reached: dict[int, int] = {}
    for first, last, owner, field in entries:
        reached = {other: end for other, end in reached.items() if end >= first}
        found.update((owner, min(field, other), max(field, other)) for other in reached if other != field)
        reached[field] = max(last, reached.get(field, last))
    return np.array(sorted(found), np.int64).reshape(-1, 3)
