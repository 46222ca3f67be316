"""Reads CoNLL and CoNLL-U: a token and its tags on each line, and a blank line after each sentence."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice

from sensitune.core.errors import InputError
from sensitune.core.scripts import JOINED_WITHOUT_SPACES
from sensitune.core.spans import Span
from sensitune.data import limits
from sensitune.data.formats.grid import usual_width
from sensitune.data.source import numbered_lines
from sensitune.data.table import Request, Table
from sensitune.data.wording import listed, quoted

_TAGGED_LINE = re.compile(r"\s*\S+(?: *\t| )(?:.*\s)?(O|[A-Z]-\S+)\s*")
_TAG = re.compile(r"([BILUES])-(.+)")
# "# O" is the token "#", and "# text = O" a comment.
_COMMENT = re.compile(r"-DOCSTART-|# ?[\w. ]+ = |#(?=\s|$)(?!.*\s(O|[A-Z]-\S+)$)")
_HEADER = re.compile(r"(word|token)s?\s(.*\s)?(ner_?)?(tag|label|ner)s?", re.IGNORECASE)
_SENTENCES_A_PIECE = 5000
# A line's number and its cells.
_Line = tuple[int, list[str]]
# A line of CoNLL-U, or a numbered token with a tag and further columns.
_NUMBERED_LINE = re.compile(
    r"[0-9][-.0-9]*\t[^\t]+\t(?:(?=.*_\t)(?:[^\t]+\t){4}(?:[0-9]+|_)(?:\t[^\t]+){3}|(?:O|[BI]-\S+)\t\S+\t\S+)"
)
# A word that stands for several tokens, or a token that is only implied.
_NO_TOKEN = re.compile(r"[0-9]+[-.][0-9]+")
_TAG_IN_MISC = re.compile(r"(?:^|\|)(?:(?i:name|ner?|entity|tag)=)?([BILUES]-[^|]+)")
_CHUNKS = {"NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "CONJP", "INTJ", "LST", "UCP", "NC", "VC", "PC"}


def is_conll(lines: list[str]) -> bool:
    lines = [line.rstrip() for line in lines if not _COMMENT.match(line[:500].rstrip())]
    if sum(bool(_NUMBERED_LINE.fullmatch(line[:1000])) for line in lines) > 0.7 * len(lines):
        return True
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
    sentences = map(_token_lines, _sentences(blocks, name))
    label, column = "spans", None
    while part := list(islice(sentences, _SENTENCES_A_PIECE)):
        if column is None and not request.predicting:
            label, column = _tag_column(part, name, request)
        texts, spans = zip(*(_document(*sentence, column, name) for sentence in part), strict=True)
        columns, places = {"text": list(texts), label: list(spans)}, [lines[0][0] for lines, _ in part]
        yield Table(name, columns, places, label=label, text="text", task="extraction")


def _token_lines(lines: list[_Line]) -> tuple[list[_Line], bool]:
    """Return a sentence's lines, and whether they start with the tokens' numbers, as in CoNLL-U."""
    if len(lines[0][1]) < 3:
        return lines, False
    kept = [line for line in lines if not _NO_TOKEN.fullmatch(line[1][0])]
    if not kept or not all(len(c) > 2 and c[0] == str(count) for count, (_, c) in enumerate(kept, 1)):
        return lines, False
    for _, cells in kept:
        if len(cells) == 10 and not re.fullmatch(r"[A-Z]-[^|]+", cells[9]):
            cells[9] = match[1] if (match := _TAG_IN_MISC.search(cells[9])) else "O"
    return kept, True


def _tag_column(sentences: list[tuple[list[_Line], bool]], name: str, request: Request) -> tuple[str, int]:
    """Return a name for the entities' column and its position from the end. Chunk tags do not count."""
    rows = [cells for lines, _ in sentences for _, cells in lines]
    width, first = usual_width(rows), 1 + sentences[0][1]
    wanted = request.options.label or (request.layout and request.layout.label) or ""
    if (number := re.fullmatch(r"(?:column_)?(-?[0-9]{1,3})", wanted)) and width > first + 1:
        position = int(number[1]) - 1 if int(number[1]) > 0 else width + int(number[1])
        if first <= position < width:
            return wanted, position - width
    found = []
    for position in range(first, min(width, 50)) if width > first + 1 else ():
        tags = {cells[position].strip() for cells in rows if len(cells) == width} - {"O"}
        fields = {match and match[2] for match in map(_TAG.fullmatch, tags)}
        found += (
            [position] if fields and None not in fields and 2 * len(fields & _CHUNKS) <= len(fields) else []
        )
    if len(found) > 1:
        columns = listed(f"column_{position + 1}" for position in found)
        raise InputError(f"{name} has tags in {columns}. Choose one with --label.")
    if not found and width == 10 and first == 2 and all(cells[-1] == "O" for cells in rows):
        raise InputError(
            f"{name} is CoNLL-U without entities. Put tags such as name=B-LOC in its last column."
        )
    return "spans", found[0] - width if found else -1


def _sentences(blocks: Iterator[str], name: str) -> Iterator[list[_Line]]:
    lines: list[_Line] = []
    numbered = chain.from_iterable(zip(*piece, strict=True) for piece in numbered_lines(blocks))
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


def _document(lines: list[_Line], numbered: bool, column: int | None, name: str) -> tuple[str, list[Span]]:
    """Return a sentence's text and spans. Without a column of tags, it has no spans."""
    if column and (bare := [line for line in lines if len(line[1]) <= -column]):
        number, cells = bare[0]
        raise InputError(f"{name}, line {number}: {quoted(cells[0])} has no tag. Put O or a tag after it.")
    tokens = [cells[numbered].strip() for _, cells in lines]
    tags = [cells[column].strip() if column else "O" for _, cells in lines]
    return tagged_sentence(tokens, tags, lambda position: f"{name}, line {lines[position][0]}")
