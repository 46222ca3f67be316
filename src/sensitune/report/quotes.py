"""Groups the model's errors on the test set, with passages that show each kind."""

import re
from typing import NamedTuple

from sensitune.core.summary import FieldError, Summary
from sensitune.report.wording import Wording, counted, shorten

_KINDS = {
    "boundary": "starts or ends in the wrong place",
    "form": "found, but written in the wrong form",
    "wrong": "another value was taken",
    "surplus": "predicted where none is labelled",
    "missed": "missed",
    "unfindable": "labelled, but not in the text",
}
_KINDS_PER_FIELD = 2
_EXAMPLES = 2
_LONGEST = 300


class Passage(NamedTuple):
    """Holds an excerpt of a document, with the part to highlight."""

    before: str
    marked: str = ""
    after: str = ""
    note: str = ""


class ErrorGroup(NamedTuple):
    """Holds one kind of error, with how often it occurs and some examples."""

    title: str
    extent: str
    examples: list[Passage]


def confusions(summary: Summary, words: Wording) -> list[ErrorGroup]:
    return [
        ErrorGroup(
            f'"{confusion["label"]}" mistaken for "{confusion["predicted"]}"',
            words.items(confusion["count"]),
            [Passage(_one_line(example)) for example in confusion["examples"][:_EXAMPLES]],
        )
        for confusion in summary["confusions"]
    ]


def field_errors(summary: Summary) -> list[ErrorGroup]:
    return [
        ErrorGroup(
            f"{name}: {_KINDS[errors['kind']]}",
            counted(errors["count"], "value"),
            [_in_context(error) for error in errors["examples"][:_EXAMPLES]],
        )
        for name, field in summary.get("fields", {}).items()
        for errors in field["errors"][:_KINDS_PER_FIELD]
    ]


def _in_context(error: FieldError) -> Passage:
    def quoted(value: str | None) -> str:
        return "nothing" if value is None else f'"{_one_line(value)}"'

    expected, predicted = quoted(error["expected"]), quoted(error["predicted"])
    note = f"Document {error['document']}: labelled {expected}, predicted {predicted}."
    return Passage(_one_line(error["before"]), _one_line(error["marked"]), _one_line(error["after"]), note)


def _one_line(text: str) -> str:
    return shorten(re.sub(r"\s+", " ", text), _LONGEST)
