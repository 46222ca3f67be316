"""Converts records of tokens and tags, as Hugging Face and spaCy 2 store them, to texts and spans."""

from typing import Any

from sensitune.core.errors import InputError
from sensitune.core.spans import Span
from sensitune.data.columns.cells import cell_text, dictionaries, strings, with_lists_parsed
from sensitune.data.columns.targets import named_numbers
from sensitune.data.formats.conll import tagged_sentence
from sensitune.data.formats.json_records import records_table
from sensitune.data.table import Request, Table
from sensitune.data.wording import quoted

_TAG_NAMES = ("ner_tags", "tags", "labels", "ner", "label")


def from_spacy(table: Table) -> Table:
    """Make a record of each paragraph in spaCy 2's training format, with its tags or its categories."""
    records, places = [], []
    for place, paragraphs in zip(table.places, table.columns["paragraphs"], strict=True):
        for paragraph in dictionaries(paragraphs):
            sentences = dictionaries(paragraph.get("sentences"))
            tokens = [token for sentence in sentences for token in dictionaries(sentence.get("tokens"))]
            tags = [token.get("ner") for token in tokens]
            cats = {
                cell_text(cat.get("label")): cat.get("value") for cat in dictionaries(paragraph.get("cats"))
            }
            words = [cell_text(token.get("orth")) for token in tokens]
            # A token that nobody annotated has "-".
            known = None if None in tags or "-" in tags else tags
            text = paragraph.get("raw") or " ".join(words)
            records.append({"text": text, "tokens": words, "ner_tags": known, "cats": cats or None})
            places.append(place)
    result = records_table(records, places, table.source, table.place_kind)
    if not any(tag != "O" for record in records for tag in record["ner_tags"] or ()):
        result.columns = {name: result.columns[name] for name in ("text", "cats") if records}
    result.findings, result.encoding = table.findings, table.encoding
    return result


def from_tokens(table: Table, request: Request) -> Table:
    """Replace tags by spans, if the table has a list of tokens and a list of as many tags in each row."""
    column = next((name for name in ("tokens", "words") if name in table.columns), None)
    if column is None or (request.predicting and "text" in table.columns):
        return table
    all_tokens = with_lists_parsed(table.columns[column])
    if not all(isinstance(tokens, list) and not dictionaries(tokens[:1]) for tokens in all_tokens):
        return table
    label = None if request.predicting else _tag_column(table, all_tokens, request)
    if not label and not request.predicting:
        return table
    label = label or "spans"
    trained = request.layout.label_names if request.layout else ()
    names = table.class_names.get(label) or request.options.label_names or trained
    all_tags = [None] * len(table) if request.predicting else table.columns[label]
    texts = strings(table.columns.get("text") or [""] * len(table))
    rows = enumerate(zip(all_tokens, all_tags, texts, strict=True))
    documents = [_document(*cells, names, table.where(row)) for row, cells in rows]
    table.label, table.text, table.task = label, "text", "extraction"
    table.columns |= {"text": [text for text, _ in documents], label: [spans for _, spans in documents]}
    return table


def _tag_column(table: Table, all_tokens: list[Any], request: Request) -> str | None:
    declared = [name for name, tags in table.class_names.items() if "O" in tags]
    given = request.options.label
    for name in table.find_all(given) if given else table.find_all(*_TAG_NAMES, *declared):
        cells = with_lists_parsed(table.columns[name])
        pairs = [(tags, tokens) for tags, tokens in zip(cells, all_tokens, strict=True) if tags is not None]
        fitting = sum(isinstance(tags, list) and len(tags) == len(tokens) for tags, tokens in pairs)
        if name == "ner_tags" or fitting > len(pairs) / 2:
            table.columns[name] = cells
            return name
    return None


def _document(
    tokens: list[Any], tags: Any, text: str, names: Any, where: str
) -> tuple[str, list[Span] | None]:
    """Return the text and its spans, or None for them in a row without tags."""
    labelled = tags is not None
    tags = tags if labelled else ["O"] * len(tokens)
    if not isinstance(tags, list) or len(tags) != len(tokens):
        raise InputError(f"{where} does not have one tag for each token. Correct the record.")
    tags = strings(tags)
    if numbered := [tag for tag in tags if tag.isdecimal()]:
        if not names:
            raise InputError(
                f"{where}: the tag {quoted(numbered[0])} is a number, and the file has no names for them. "
                "Give them in order, as in --label-names O,B-PER,I-PER."
            )
        tags = [tag or "O" for tag in named_numbers(tags, names, where)]
    joined, spans = tagged_sentence(strings(tokens), tags, lambda _: where)
    if "".join(text.split()) == "".join(joined.split()) and text != joined:
        # The record's own text has the same characters, spaced as they were written.
        own, old = ([at for at, char in enumerate(one) if not char.isspace()] for one in (text, joined))
        moved = dict(zip(old, own, strict=True))
        if all(span.start in moved and (span.end or 0) - 1 in moved for span in spans):
            joined = text
            spans = [s._replace(start=moved[s.start or 0], end=moved[(s.end or 0) - 1] + 1) for s in spans]
    return joined, spans if labelled else None
