"""Reads the intents and entities of Rasa's NLU data in YAML."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from sensitune.core.errors import InputError
from sensitune.data import limits
from sensitune.data.columns.cells import parse_json
from sensitune.data.formats.json_records import records_table
from sensitune.data.table import Request, Table
from sensitune.data.wording import quoted

# [text](entity), [text](entity:value), [text]{"entity": ...}, or a list of such objects.
_ENTITY = re.compile(r"\[([^][]++)\](?:\(([^():]++)[^()]*+\)|(\{[^{}]*+\}|\[\s*+\{[^][]*+\]))")


def read_rasa(blocks: Iterator[str], name: str, request: Request) -> Iterator[Table]:
    data = _load(blocks, name)
    if not isinstance(data, dict) or not isinstance(data.get("nlu"), list):
        raise InputError(
            f'{name} is YAML without the list "nlu" of Rasa\'s training data. '
            "Name the file that has it, or save the data as JSON Lines."
        )
    records = [
        {**_annotated(example, name), "intent": item["intent"]}
        for item in data["nlu"]
        if isinstance(item, dict) and "intent" in item
        for example in _examples(item.get("examples"), name)
    ]
    yield records_table(records, range(1, len(records) + 1), name, "example")


def _load(blocks: Iterator[str], name: str) -> Any:
    import yaml

    text, depth = "", 0
    for block in blocks:
        if len(text := text + block) > limits.YAML_CHARACTERS:
            raise InputError(
                f"{name} is longer than the limit of {limits.YAML_CHARACTERS:,} characters for YAML. "
                "Save the data as JSON Lines."
            )
    # This loader builds nothing but strings, lists and dictionaries, so an intent "yes" stays a word.
    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    try:
        # Deep nesting would overflow the parser's stack, and aliases could multiply the data without end.
        for event in yaml.parse(text, loader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > limits.NESTING or isinstance(event, yaml.AliasEvent):
                raise InputError(
                    f"{name}, line {event.start_mark.line + 1}, has an alias, or is nested deeper than the "
                    f"limit of {limits.NESTING} levels. Write its examples out plainly."
                )
        return yaml.load(text, loader)
    except (yaml.YAMLError, UnicodeError) as error:
        raise InputError(f"{name} is not valid YAML: {' '.join(str(error).split())}. Correct it.") from None


def _examples(examples: Any, name: str) -> Iterator[str]:
    """Yield the lines of a block of examples, or the texts of a list of examples with metadata."""
    if isinstance(examples, list):
        texts = (example.get("text") if isinstance(example, dict) else example for example in examples)
        yield from (text.strip() for text in texts if isinstance(text, str))
    elif isinstance(examples, str):
        for line in filter(None, map(str.strip, examples.split("\n"))):
            if not line.startswith(("-", "#")):
                raise InputError(f'{name}: the example {quoted(line)} does not start with "-". Add it.')
            yield from [line[1:].strip()] if line[0] == "-" else ()


def _annotated(example: str, name: str) -> dict[str, Any]:
    text, spans, read = "", [], 0
    for match in _ENTITY.finditer(example):
        text, read = text + example[read : match.start()] + match[1], match.end()
        spans += [[len(text) - len(match[1]), len(text), label] for label in _entities(match, name)]
    return {"text": text + example[read:], "entities": spans}


def _entities(match: re.Match[str], name: str) -> list[Any]:
    if match[2]:
        return [match[2]]
    with suppress(ValueError, KeyError, TypeError):
        given = parse_json(match[3])
        return [entity["entity"] for entity in (given if isinstance(given, list) else [given])]
    raise InputError(f'{name}: {quoted(match[0])} names no entity. Write it as [text]{{"entity": "name"}}.')
