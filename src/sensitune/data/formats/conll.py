"""Reads CoNLL files: a token and its tag on each line, and a blank line after each sentence."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice

from sensitune.core.errors import InputError
from sensitune.core.scripts import JOINED_WITHOUT_SPACES
from sensitune.core.spans import Span
from sensitune.data import limits
from sensitune.data.source import numbered_lines
from sensitune.data.table import Request, Table
from sensitune.data.wording import quoted

_TAGGED_LINE = re.compile(r"\s*\S+(?: *\t| )(?:.*\s)?(O|[A-Z]-\S+)\s*")
_TAG = re.compile(r"([BILUES])-(.+)")
# "# O" is the token "#", and "# text = O" a comment.
_COMMENT = re.compile(r"-DOCSTART-|# ?[\w. ]+ = |#(?=\s|$)(?!.*\s(O|[A-Z]-\S+)$)")
_HEADER = re.compile(r"(word|token)s?\s(.*\s)?(ner_?)?(tag|label|ner)s?", re.IGNORECASE)
_SENTENCES_A_PIECE = 5000
# A line's number and its cells.
_Line = tuple[int, list[str]]


def is_conll(lines: list[str]) -> bool:
    lines = [line.rstrip() for line in lines if not _COMMENT.match(line[:500].rstrip())]
    tags = [match[1] for line in lines if len(line) < 300 and (match := _TAGGED_LINE.fullmatch(line))]
    # A table of texts with classes such as "E-mail" has spaces before its tabs.
    tokens = sum(" " not in line.partition("\t")[0].strip() or "\t" not in line for line in lines)
    return min(len(tags), tokens) > 0.7 * len(lines) and ("O" in tags or any(map(_TAG.fullmatch, tags)))


def tagged_sentence(
    tokens: Sequence[str], tags: Sequence[str], where: Callable[[int], str]
) -> tuple[str, list[Span]]:
    """Join the tokens and decode their tags, in any scheme, to spans. `where` locates a token for errors."""
    pieces: list[str] = []
    spans: list[Span] = []
    open_field, end, spaceless = None, 0, False
    for position, (token, tag) in enumerate(zip(tokens, tags, strict=True)):
        follows_spaceless, spaceless = (
            spaceless,
            not token.isascii() and bool(JOINED_WITHOUT_SPACES.search(token)),
        )
        pieces.append(f" {token}" if position and not (spaceless and follows_spaceless) else token)
        end += len(pieces[-1])
        if tag == "O":
            open_field = None
            continue
        if not (match := _TAG.fullmatch(tag)):
            raise InputError(
                f"{where(position)}: the tag {quoted(tag)} has an unknown prefix. "
                "Use O, or a field's name after B-, I-, L-, U-, E- or S-."
            )
        prefix, field = match.groups()
        if prefix in "ILE" and field == open_field:
            spans[-1] = spans[-1]._replace(end=end)
        else:
            spans.append(Span(field, end - len(token), end))
        open_field = field if prefix in "BI" else None
    return "".join(pieces), spans


def read_conll(blocks: Iterator[str], name: str, request: Request) -> Iterator[Table]:
    sentences = _sentences(blocks, name)
    while part := list(islice(sentences, _SENTENCES_A_PIECE)):
        texts, spans = zip(*(_document(lines, name, request) for lines in part), strict=True)
        columns, places = {"text": list(texts), "spans": list(spans)}, [lines[0][0] for lines in part]
        yield Table(name, columns, places, label="spans", text="text", task="extraction")


def _sentences(blocks: Iterator[str], name: str) -> Iterator[list[_Line]]:
    lines: list[_Line] = []
    numbered = (pair for piece in numbered_lines(blocks) for pair in zip(*piece, strict=True))
    for number, written in chain(numbered, [(0, "")]):
        if not (line := written.rstrip()):
            if lines:
                yield lines
            lines = []
        elif not (line[0] in "#-" and _COMMENT.match(line[:500])) and not (
            number == 1 and _HEADER.fullmatch(line[:500])
        ):
            # Where there are tabs, a token may hold spaces.
            lines.append((number, line.split("\t") if "\t" in line else [*filter(None, line.split(" "))]))
            if len(lines) > limits.SENTENCE_TOKENS:
                raise InputError(
                    f"{name}, line {lines[0][0]}: the sentence is longer than the limit of "
                    f"{limits.SENTENCE_TOKENS:,} tokens. Put a blank line after each sentence."
                )


def _document(lines: list[_Line], name: str, request: Request) -> tuple[str, list[Span]]:
    # CoNLL-U and its relatives number the tokens of a sentence.
    numbered = all(len(cells) > 2 and cells[0] == str(count) for count, (_, cells) in enumerate(lines, 1))
    tokens = [cells[numbered].strip() for _, cells in lines]
    if not request.predicting and (bare := next((line for line in lines if len(line[1]) < 2), None)):
        raise InputError(f"{name}, line {bare[0]}: {quoted(bare[1][0])} has no tag. Put O or a tag after it.")
    tags = ["O" if request.predicting else cells[-1].strip() for _, cells in lines]
    return tagged_sentence(tokens, tags, lambda position: f"{name}, line {lines[position][0]}")
