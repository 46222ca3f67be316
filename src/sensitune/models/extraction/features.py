"""Computes each token's features, which depend on its own document alone and on no label.

Features are hashed, so no vocabulary is learned or stored.
"""

import re
import unicodedata
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np

from sensitune.core.types import Array
from sensitune.models.extraction.span_features import number_as_met
from sensitune.models.extraction.token_vectors import TokenVectors
from sensitune.models.extraction.tokens import EDGE, LINE, SPACE, WIDE, Tokens, is_unspaced, tokenize

TOKEN_BITS = 22
_LONGEST_AFFIX = 4
# A token's features: first those of the token itself, then those of its surroundings.
OWN_FEATURES, FEATURES = 14, 51
# Places further along than this count as one.
_MAX_POSITION = 8
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_MOST_DIGITS = 18
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class EncodedTexts:
    """Holds tokenised documents with their token features, ready to be scanned for spans."""

    texts: Sequence[str]
    tokens: Tokens
    # (tokens, FEATURES) positions in `buckets`. Position 0 means that the token lacks the feature.
    features: Array
    # The hash buckets that occur in these documents, and the position of every bucket among them, or 0.
    buckets: Array
    positions: Array
    # (tokens, 8) hashes that the features of a whole span are made of; `span_features` names the columns.
    token_hashes: Array
    # A pretrained encoder's view of the tokens, in the family that has one.
    vectors: TokenVectors | None = None


class TokenRuns(NamedTuple):
    """Gives for each token the number of its run, the run's first token, and the token after its last."""

    number: Array
    start: Array
    end: Array


class TokenView:
    """Holds hashes of each token's word and shape, and looks up its neighbours within its document."""

    def __init__(self, tokens: Tokens) -> None:
        self.tokens = tokens
        self.here = np.arange(len(tokens))
        owners = tokens.owners
        self.low, self.high = tokens.bounds[owners], tokens.bounds[owners + 1]
        self.before, self.after = tokens.gaps_before, tokens.gaps_after
        self.folded = [unicodedata.normalize("NFKC", word).casefold() for word in tokens.spellings]
        self.outlines = ["".join(map(_character_class, word[:12])) for word in tokens.spellings]
        self.word = self.by_token(self.folded)
        self.outline = self.by_token(self.outlines)
        self.shape = self.by_token(["".join(kind for kind, _ in groupby(x)) for x in self.outlines])
        self.alphabetic = np.array([word[0].isalpha() for word in tokens.spellings], bool)[tokens.words]

    def by_token(self, by_spelling: Sequence[str]) -> Array:
        """Hash one string per distinct spelling, and return each token's hash."""
        return _hashed(by_spelling)[self.tokens.words]

    def pick(self, values: Array, places: Array) -> Array:
        """Return `values[places]`, with 1 wherever the place is outside the token's document."""
        inside = (places >= self.low) & (places < self.high)
        return np.where(inside, values.take(places, mode="clip"), np.uint64(1))

    def at(self, values: Array, offset: int) -> Array:
        """Return the value of the token `offset` tokens away."""
        return self.pick(values, self.here + offset)

    def nearby_word(self, offset: int) -> Array:
        """Return the hash of the word `offset` words away, counting only words of letters."""
        places = np.concatenate([[-1], np.flatnonzero(self.alphabetic), [len(self.here)]])
        passed = np.cumsum(self.alphabetic)
        anchor = passed if offset > 0 else passed + ~self.alphabetic
        return self.pick(self.word, places.take(anchor + offset, mode="clip"))

    def runs(self, gap: int) -> TokenRuns:
        """Cut the tokens into runs at every gap that is at least this wide."""
        begins = self.before >= gap
        number, edges = np.cumsum(begins) - 1, np.append(np.flatnonzero(begins), len(begins))
        return TokenRuns(number, edges[number], edges[number + 1])


def encode(texts: Sequence[str]) -> EncodedTexts:
    """Tokenise the texts and compute the features of every token."""
    tokens = tokenize(texts)
    view = TokenView(tokens)
    features = np.empty((len(tokens), FEATURES), np.uint32)
    columns = chain(_own_features(view), _context_features(view, texts), _layout_features(view))
    for slot, column in zip(range(FEATURES), columns, strict=True):
        bucket = _mixed(column, np.array(slot + 1)) * _MULTIPLIER >> np.uint64(64 - TOKEN_BITS)
        features[:, slot] = bucket * (column != 0)
    positions = np.zeros(1 << TOKEN_BITS, np.uint32)
    buckets = number_as_met(features.reshape(-1), positions)
    token_hashes = [view.word, view.shape, view.at(view.word, -1), view.at(view.word, 1)]
    token_hashes += [view.at(view.shape, -1), view.at(view.shape, 1), view.before, view.after]
    return EncodedTexts(
        texts,
        tokens,
        features,
        buckets,
        positions,
        np.stack(token_hashes, 1, dtype=np.uint32, casting="unsafe"),
    )


def _own_features(view: TokenView) -> Iterator[Array]:
    """Yield the features of the token itself: its spelling, shape and affixes."""
    yield view.word
    yield view.by_token(view.tokens.spellings)
    yield view.shape
    yield view.outline
    yield from _affixes(view)
    yield _mixed(view.shape, view.before, view.after)
    # The shape of all that stands between the same two spaces.
    chunks = view.runs(SPACE)
    terms = _mixed(view.shape, view.here - chunks.start)
    yield np.add.reduceat(terms, np.flatnonzero(view.before >= SPACE))[chunks.number]


def _affixes(view: TokenView) -> Iterator[Array]:
    """Yield prefixes and suffixes. In an unspaced script they run on into the neighbouring tokens."""
    unspaced = np.array([bool(is_unspaced(word)) for word in view.tokens.spellings], bool)[view.tokens.words]
    for direction in (1, -1):
        run = view.word
        for size in range(1, _LONGEST_AFFIX + 1):
            affix = view.by_token([word[::direction][:size] for word in view.folded])
            if size > 1 and unspaced.any():
                run = _mixed(run, view.at(view.word, direction * (size - 1)))
                affix = np.where(unspaced, run, affix)
            yield affix


def _context_features(view: TokenView, texts: Sequence[str]) -> Iterator[Array]:
    """Yield the features of the tokens nearby."""
    for offset in (-2, -1, 1, 2):
        yield view.at(view.word, offset)
        yield view.at(view.shape, offset)
    for offset in (-2, -1, 0, 1):
        yield _mixed(view.at(view.word, offset), view.at(view.word, offset + 1))
    yield _mixed(view.at(view.shape, -1), view.shape, view.at(view.shape, 1))
    yield _mixed(view.before + 1)
    yield _mixed(view.after + 1)
    for offset in (-4, -3, -2, -1, 1, 2):
        yield view.nearby_word(offset)
    yield _mixed(view.nearby_word(-2), view.nearby_word(-1))
    yield from _number_features(texts, view.tokens, view.nearby_word(-1))


@cache
def _character_class(character: str) -> str:
    """Return a letter's case, or its script if it has no case. Punctuation stands for itself."""
    if character.isdecimal():
        return "0"
    if character.isupper() or character.islower():
        return "A" if character.isupper() else "a"
    category = unicodedata.category(character)
    if category[0] in "LM":
        return unicodedata.name(character, "?")[:2]
    return category if category == "So" else character


def _layout_features(view: TokenView) -> Iterator[Array]:
    """Yield where each token stands in its line, page and table, as a hash per feature or 0.

    Only the first feature applies to a document of one line.
    """
    lines, chunks = view.runs(LINE), view.runs(SPACE).number
    yield view.word[lines.start]
    several_lines = (lines.start > view.low) | (lines.end < view.high)
    places = (
        chunks - chunks[lines.start],
        chunks[lines.end - 1] - chunks,
        lines.number - lines.number[view.low],
    )
    for place in places:
        yield (np.minimum(place, _MAX_POSITION) + 1) * several_lines
    line_above = np.where(lines.start > view.low, lines.start[lines.start - 1], -1)
    yield view.pick(view.word, line_above) * several_lines
    yield view.pick(view.word, lines.end) * several_lines
    yield from _cells_above(view, lines, line_above)


def _cells_above(view: TokenView, lines: TokenRuns, line_above: Array) -> Iterator[Array]:
    """Yield the first word of the column's heading, and of the cell above.

    A table is consecutive lines with the same number of cells.
    """
    cells, openings = view.runs(WIDE).number, view.word[view.before >= WIDE]
    column, last_column = cells - cells[lines.start], cells[lines.end - 1] - cells[lines.start]
    new_table = (view.before == EDGE) | (last_column != np.roll(last_column, 1))
    heading = np.maximum.accumulate(view.here * new_table)
    in_body = (last_column > 0) & (heading < lines.start)
    for line in (heading, line_above):
        yield openings.take(cells[line] + column, mode="clip") * in_body


def _number_features(texts: Sequence[str], tokens: Tokens, words_before: Array) -> list[Array]:
    """Compare each number with the others in its document: a total is large, repeated and late.

    Return one hash per token and feature, 0 outside numbers. `words_before` is each token's nearest word.
    """
    found = [
        (document, match.start(), match.end(), *_decimals_and_size(match[0]))
        for document, text in enumerate(texts)
        for match in _NUMBER.finditer(text)
    ]
    documents, starts, ends, decimals, sizes = np.array(found, np.int64).reshape(-1, 5).T
    # Equal numbers come together in the order of the text, and the largest of each kind comes first.
    order = np.lexsort((-sizes, decimals, documents))
    documents, starts, ends, decimals, sizes = (x[order] for x in (documents, starts, ends, decimals, sizes))
    new_kind = _changes(documents) | _changes(decimals)
    new_number = new_kind | _changes(sizes)
    number = np.cumsum(new_number) - 1
    rank = number - number[new_kind][np.cumsum(new_kind) - 1]
    here = np.arange(len(number))
    first, repeats = here[new_number][number], np.bincount(number)[number]
    last = first + repeats - 1

    first_tokens, last_tokens = tokens.covering(documents, starts, ends)
    context = words_before[first_tokens]
    features = [
        _mixed(decimals + 1, np.minimum(rank, 6)),
        _mixed(decimals + 1, np.minimum(repeats, 5)),
        _mixed(decimals + 1, here == first, here == last),
        _mixed(decimals + 1, np.minimum(rank, 3), np.minimum(repeats, 3)),
        context[first],
        context[np.minimum(first + 1, last)],
        context[last],
    ]
    spread = np.zeros((len(features), len(tokens)), np.uint64)
    spread[:, first_tokens] = spread[:, last_tokens] = features
    return list(spread)


def _decimals_and_size(number: str) -> tuple[int, int]:
    """Return the count of decimals and the digits. Three after the last mark are thousands."""
    groups = number.replace(",", ".").split(".")
    decimals = len(groups[-1]) if len(groups) > 1 and len(groups[-1]) != 3 else 0
    return min(decimals, 5), int("".join(groups)[:_MOST_DIGITS])


def _changes(values: Array) -> Array:
    return np.diff(values, prepend=-1) != 0


def _hashed(strings: Iterable[str]) -> Array:
    """Hash strings the same way in every process, which `hash` does not."""
    return np.array([zlib.crc32(string.encode(errors="surrogatepass")) + 1 for string in strings], np.uint64)


def _mixed(*parts: Array) -> Array:
    """Combine arrays of hashes into one, position by position. Their order matters."""
    total = np.zeros(len(parts[0]), np.uint64)
    for part in parts:
        total += part.astype(np.uint64, copy=False)
        total *= _MULTIPLIER
        total ^= total >> np.uint64(29)
    return total
