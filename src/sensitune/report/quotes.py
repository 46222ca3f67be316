"""Groups the model's errors on the test set, with passages that show each kind."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from sensitune.core.summary import ClassErrors, ClassSummary, FieldError, FieldSummary, Summary
from sensitune.report.wording import Wording, capital, counted, shorten

_KINDS = {
    "boundary": "starts or ends in the wrong place",
    "form": "found, but written in the wrong form",
    "wrong": "another value was taken",
    "surplus": "predicted where none is labelled",
    "missed": "missed",
    "unfindable": "labelled, but not in the text",
}
# The overview of the commonest errors. Each class or field has all of its own.
_MOST_GROUPS, _EXAMPLES = 6, 2
_LONGEST = 300
# A context longer than this was cut from more text, perhaps inside a word.
_CUT = 40


class Passage(NamedTuple):
    """Holds an excerpt of a document, with the part to highlight."""

    before: str
    marked: str = ""
    after: str = ""
    note: str = ""


class ErrorGroup(NamedTuple):
    """Holds one kind of error, with how often it occurs and some examples.

    Its heading is `label`, `title` and `other`. The page links the two names to their details.
    """

    title: str
    times: int
    extent: str
    examples: list[Passage]
    label: str | None = None
    other: str | None = None


class ErrorList(NamedTuple):
    """Holds the errors of one class or field in one direction."""

    title: str
    groups: list[ErrorGroup]


def documents(title: str, count: int, examples: Sequence[str], words: Wording) -> ErrorGroup:
    return ErrorGroup(title, count, words.items(count), [Passage(_one_line(text)) for text in examples])


def values(title: str, count: int, examples: Sequence[FieldError]) -> ErrorGroup:
    return ErrorGroup(title, count, counted(count, "value"), list(map(_in_context, examples)))


def commonest_errors(summary: Summary, words: Wording) -> list[ErrorGroup]:
    """Return the commonest confusions of classes, or the commonest kinds of error in any field."""
    groups = [
        documents("taken for", one["count"], one["examples"][:_EXAMPLES], words)._replace(
            label=str(one["label"]), other=str(one["predicted"])
        )
        for one in summary["confusions"][:_MOST_GROUPS]
    ]
    groups += [
        values(f"– {_KINDS[one['kind']]}", one["count"], one["examples"][:_EXAMPLES])._replace(label=name)
        for name, field in summary.get("fields", {}).items()
        for one in field["errors"]
    ]
    return sorted(groups, key=lambda group: -group.times)[:_MOST_GROUPS]


def class_errors(
    scores: ClassSummary, outgoing: list[ErrorGroup], incoming: list[ErrorGroup], task: str, words: Wording
) -> list[ErrorList]:
    """Return where one class is missed, and where it is wrongly given. Empty if it has no errors."""

    def listed(title: str, errors: ClassErrors, groups: list[ErrorGroup], alone: str) -> ErrorList:
        if errors["unpaired"]:
            groups = [*groups, documents(alone, errors["unpaired"], errors["examples"], words)]
        groups = sorted(groups, key=lambda group: -group.times)
        # With several labels, one mistake may be in several confusions, so those do not add up.
        if task == "classification" and (rest := errors["count"] - sum(group.times for group in groups)):
            groups.append(documents("Rarer confusions", rest, [], words))
        return ErrorList(title, groups)

    missed, surplus = scores["missed"], scores["surplus"]
    if not missed["count"] + surplus["count"]:
        return []
    titles = (
        f"Missed in {missed['count']:,} of its {words.items(scores['test'])}"
        if missed["count"]
        else "Never missed",
        f"Wrongly given to {words.items(surplus['count'])}" if surplus["count"] else "Never wrongly given",
    )
    return [
        listed(titles[0], missed, outgoing, "With no other label in its place"),
        listed(titles[1], surplus, incoming, "In the place of no other label"),
    ]


def field_error_lists(
    field: FieldSummary, outgoing: list[ErrorGroup], incoming: list[ErrorGroup]
) -> list[ErrorList]:
    """Return one field's errors by kind, and those of them in which it is confused with another field."""
    kinds = [values(capital(_KINDS[one["kind"]]), one["count"], one["examples"]) for one in field["errors"]]
    lists = [
        ErrorList("Errors by kind", kinds),
        ErrorList(
            "Confused with other fields", [*outgoing, *sorted(incoming, key=lambda group: -group.times)]
        ),
    ]
    return [one for one in lists if one.groups]


def _in_context(error: FieldError) -> Passage:
    def quoted(value: str | None) -> str:
        return "nothing" if value is None else f'"{_one_line(value)}"'

    expected, predicted = quoted(error["expected"]), quoted(error["predicted"])
    note = f"Document {error['document']}: labelled {expected}, predicted {predicted}."
    # A value that was given to another field is the same on both sides.
    note = f"Document {error['document']}." if expected == predicted else note
    before, after = _one_line(error["before"]), _one_line(error["after"])
    before, after = "…" * (len(before) > _CUT) + before, after + "…" * (len(after) > _CUT)
    return Passage(before, _one_line(error["marked"]), after, note)


def _one_line(text: str) -> str:
    return shorten(re.sub(r"\s+", " ", text), _LONGEST)
