"""Words the conditions under which the test score does not hold, and the option that picks each."""

import shlex

from sensitune.core.summary import Condition, Summary
from sensitune.report.listings import Cell, Listing, estimate_cell, number_cell
from sensitune.report.queries import widest_automation
from sensitune.report.wording import SHARES, Wording, capital, listed, shorten

# The sentences name this many, and the table all.
_MOST_SAID = 3
_LONGEST_NAME = 60
_WHEN = {
    "group": " Expect the second if new ones come up in use.",
    "time": " Expect the second from now on.",
    "without": " Expect the second if that is not known in time.",
    "unseen_values": "",
}


def both_scores(summary: Summary, words: Wording) -> list[str]:
    """Return a sentence for each condition, with both scores and what to do. The worst comes first."""
    said = _worst_first(summary)[:_MOST_SAID]
    parts = [(_scores(condition, words), _option(condition, summary)) for condition in said]
    firsts = {option: scores for scores, option in reversed(parts)}
    return [f"{scores}; {option}." if firsts[option] == scores else f"{scores}." for scores, option in parts]


def plain_scores(summary: Summary, words: Wording) -> list[str]:
    """Return a sentence for each condition, with both scores and no option. The worst comes first."""
    return [f"{_scores(condition, words)}.{_WHEN[condition['kind']]}" for condition in _worst_first(summary)]


def caveat(summary: Summary, words: Wording) -> str:
    """Return the end of a sentence that gives the test score."""
    scores = [
        f"{words.numbers.number(condition['score']['value'])} {_case(condition, words)}"
        for condition in _worst_first(summary)[:_MOST_SAID]
        # A field's score cannot be set beside that of all fields.
        if condition["kind"] != "unseen_values"
    ]
    return f", but {listed(scores)}" if scores else ""


def unchecked_share(summary: Summary, precision: float) -> str:
    """Say how many new values need no check, in the fields where they are harder than known ones."""
    shares = []
    for condition in _worst_first(summary)[:_MOST_SAID]:
        if "automation" in condition:
            point = widest_automation(condition["automation"], precision)
            shares.append(f"{SHARES.number(point['share']) if point else 'none'} of {_names(condition)}")
    return f" Among values not seen in training, that can be shown for {listed(shares)}." if shares else ""


def conditions(summary: Summary, words: Wording) -> Listing:
    rows = [
        [
            Cell(capital(_case(condition, words))),
            estimate_cell(words.numbers, condition["score"]),
            estimate_cell(words.numbers, condition["otherwise"]),
            number_cell(f"{condition['scored']:,}"),
        ]
        for condition in _worst_first(summary)
    ]
    return Listing(
        [
            "Condition",
            capital(words.metric),
            "Otherwise",
            capital(f"{words.item}s"),
        ],
        rows,
    )


def _worst_first(summary: Summary) -> list[Condition]:
    def drop(condition: Condition) -> float:
        return abs((condition["score"]["value"] or 0) - (condition["otherwise"]["value"] or 0))

    return sorted(summary.get("conditions", []), key=drop, reverse=True)


def _columns(condition: Condition) -> list[str]:
    return [condition["column"], *condition["other_columns"]]


def _names(condition: Condition) -> str:
    return listed(f'"{shorten(name, _LONGEST_NAME)}"' for name in _columns(condition))


def _case(condition: Condition, words: Wording) -> str:
    if condition["kind"] == "time":
        return f"on the newest {words.item}s by {_names(condition)}"
    return f"{'without' if condition['kind'] == 'without' else 'for new values of'} {_names(condition)}"


def _scores(condition: Condition, words: Wording) -> str:
    names, numbers = _names(condition), words.numbers
    usual, other = {
        "time": (f"on {words.item}s of any date", f"on the newest by {names}"),
        "without": (f"with {names}", "without"),
    }.get(condition["kind"], (f"for known values of {names}", "for new ones"))
    return (
        f"{capital(words.metric)} is {numbers.number(condition['otherwise']['value'])} {usual}, "
        f"but {numbers.estimate(condition['score'])} {other}"
    )


def _option(condition: Condition, summary: Summary) -> str:
    """Say how to get the other score: on the command line for a file, and otherwise in Python."""
    kind, from_file = condition["kind"], summary["data"]["train_source"] is not None

    def given(flag: str, in_python: str) -> str:
        return (
            " ".join(f"{flag} {shlex.quote(name)}" for name in _columns(condition))
            if from_file
            else in_python
        )

    column = f"X[{condition['column']!r}]"
    if kind == "time":
        return f"{given('--time', f'times={column}')} scores the newest"
    if kind == "without":
        return f"{given('--ignore', 'leaving it out of X')} is right if that is not known in use"
    if kind == "group":
        return f"{given('--group', f'groups={column}')} scores new ones"
    option = "--group" if from_file else "groups="
    return f"to score new sources alone, such as suppliers, name them with {option}"
