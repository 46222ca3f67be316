"""Cuts texts into tokens, in any script."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import regex

from sensitune.core.scripts import UNSPACED
from sensitune.core.spans import ranges
from sensitune.core.types import Array, Rows

# A value may begin at any character of a script that has no spaces.
_UNSPACED = UNSPACED.pattern
is_unspaced = UNSPACED.match
_TOKEN = regex.compile(rf"(\d+|[\p{{L}}--{_UNSPACED}][[\p{{L}}\p{{M}}]--{_UNSPACED}]*|\S\p{{M}}*)", regex.V1)
# What lies between two tokens. EDGE is the start or the end of the document.
JOINED, SPACE, WIDE, LINE, EDGE = range(5)


@dataclass(frozen=True)
class Tokens:
    """Holds many documents' tokens, end to end. Document d owns `bounds[d]` up to `bounds[d + 1]`."""

    bounds: Array
    # Characters of the token's own document.
    starts: Array
    ends: Array
    # Positions in `spellings`.
    words: Array
    spellings: list[str]
    gaps_before: Array

    def __len__(self) -> int:
        return len(self.words)

    @property
    def gaps_after(self) -> Array:
        return np.roll(self.gaps_before, -1)

    @property
    def owners(self) -> Rows:
        """Return the document of each token."""
        return np.repeat(np.arange(len(self.bounds) - 1), np.diff(self.bounds))

    def owners_of(self, spans: Array) -> Rows:
        """Return the document of each (first, last) pair of tokens."""
        return np.searchsorted(self.bounds, spans[:, 0], "right") - 1

    def characters(self, document: int, first: int, last: int) -> tuple[int, int]:
        """Return the character offsets of a run of tokens that are counted within their document."""
        return int(self.starts[self.bounds[document] + first]), int(self.ends[self.bounds[document] + last])

    def covering(self, documents: Rows, starts: Array, ends: Array) -> tuple[Array, Array]:
        """Return the first and last token that each range of characters touches. With none, last < first."""
        places, wanted = self.owners << 32, documents.astype(np.int64) << 32
        firsts = np.searchsorted(places + self.ends, wanted + starts, "right")
        return firsts, np.searchsorted(places + self.starts, wanted + ends) - 1

    def of_documents(self, rows: Rows) -> Array:
        return ranges(self.bounds[rows], self.bounds[rows + 1] - self.bounds[rows])


def tokenize(texts: Sequence[str]) -> Tokens:
    """Cut texts into runs of letters, runs of digits, and single characters of any other kind."""
    spellings: dict[str, int] = {}
    gaps: dict[str, int] = {}
    word_numbers: list[int] = []
    gap_numbers: list[int] = []
    bounds = [0]
    for text in texts:
        pieces = _TOKEN.split(text)
        word_numbers += [spellings.setdefault(word, len(spellings)) for word in pieces[1::2]]
        gap_numbers += [gaps.setdefault(gap, len(gaps)) for gap in pieces[:-1:2]]
        bounds.append(len(word_numbers))
    words, gap_of_token, edges = (
        np.array(word_numbers, np.int32),
        np.array(gap_numbers, np.int32),
        np.array(bounds),
    )
    lengths = np.array([len(word) for word in spellings], np.int64)[words]
    reached = np.cumsum(lengths + np.array([len(gap) for gap in gaps], np.int64)[gap_of_token])
    ends = reached - np.repeat(np.concatenate([[0], reached])[edges[:-1]], np.diff(edges))
    gaps_before = np.array([_gap_kind(gap) for gap in gaps], np.uint8)[gap_of_token]
    gaps_before[edges[edges < len(words)]] = EDGE
    return Tokens(
        edges, (ends - lengths).astype(np.int32), ends.astype(np.int32), words, list(spellings), gaps_before
    )


def _gap_kind(gap: str) -> int:
    if not gap:
        return JOINED
    if gap.splitlines() != [gap]:
        return LINE
    return SPACE if len(gap) == 1 and gap != "\t" else WIDE
