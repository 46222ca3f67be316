"""Words what can be accepted unchecked at the precision that the user asked for."""

from sensitune.core.summary import LabelThreshold, Summary, Threshold
from sensitune.report.condition_advice import unchecked_share
from sensitune.report.listings import Cell, Listing, estimate_cell, number_cell
from sensitune.report.wording import (
    MISSING,
    PERCENTAGES,
    SHARES,
    UNIT_SCORES,
    Wording,
    capital,
    confidence_level,
    counted,
)

_ANSWERS = {"extraction": "predicted values", "multilabel": "predicted labels"}


def sentences(summary: Summary, words: Wording) -> list[str]:
    """Return the answer, followed by its reasons."""
    if not (found := summary.get("thresholds")):
        return []
    goal, items = found["goal"], f"{words.item}s"
    said = [_accepted(found["answers"], _ANSWERS.get(summary["task"], items), goal)]
    said[0] += "\n" + unchecked_share(summary, goal).strip()
    if summary["task"] in _ANSWERS:
        said.append(_accepted(found["documents"], f"whole {items}", goal))
    if lacking := sum(one["threshold"] is None for one in found["labels"]):
        said.append(
            f"For {counted(lacking, words.label)} of {len(found['labels']):,}, too many answers are "
            "wrong or too few are labelled to promise that precision separately."
        )
    for forecast in found["forecast"][:1]:
        said.append(
            f"With {words.items(forecast['size'], 'labelled')}, about {SHARES.estimate(forecast['share'])} "
            f"of {items} should need no check."
        )
    return [part for text in said for part in text.split("\n") if part]


def _accepted(found: Threshold, things: str, goal: float) -> str:
    wanted = f"{confidence_level(goal)} precision"
    if found["threshold"] is None:
        return (
            f"No {things} can be accepted unchecked at {wanted}: too many are wrong, or too few are labelled."
        )
    text = (
        f"At {wanted}, {SHARES.estimate(found['share'])} of {things} need no check: those of confidence "
        f"{_threshold(found)} or more."
    )
    if found["accepted"]:
        text += f"\nOn the test set, {PERCENTAGES.estimate(found['precision'])} of those were right."
    if (found["precision"]["high"] or 1) < goal:
        text += (
            " That clearly misses the goal, so do not rely on it. The data may have changed, or the test "
            "labels may hold mistakes."
        )
    return text


def _threshold(found: Threshold) -> str:
    """Round up, so that the printed threshold is as safe as the exact one."""
    return MISSING if found["threshold"] is None else f"{-(-found['threshold'] * 1e4 // 1) / 1e4:.4f}"


def label_threshold(own: LabelThreshold | None, summary: Summary) -> str:
    """Say what needs no check in one class or field, by its own threshold or else by the common one."""
    if own is None:
        return ""
    goal = f"{confidence_level(summary['thresholds']['goal'])} precision"
    if own["threshold"] is not None:
        return f"Its threshold for {goal} is a confidence of {_threshold(own)}. {_on_test(own)}"
    lacking = (
        f"It has no threshold of its own for {goal}: too many answers are wrong, or too few are labelled."
    )
    if (common := own["common"])["threshold"] is None:
        return lacking
    return f"{lacking} The common threshold is {_threshold(common)}. {_on_test(common)}"


def _on_test(found: Threshold) -> str:
    if not found["accepted"]:
        return "On the test set, none of its answers reach that."
    return (
        f"On the test set, {found['accepted']:,} of its {counted(found['answers'], 'answer')} reach "
        "that, and "
        f"{PERCENTAGES.estimate(found['precision'])} of those are right."
    )


def curve_listing(summary: Summary) -> Listing:
    """List the points of the chart of precision against the share accepted."""
    rows = [
        [
            number_cell(UNIT_SCORES.number(point["confidence"])),
            number_cell(SHARES.number(point["share"])),
            estimate_cell(PERCENTAGES, point["precision"]),
        ]
        for point in summary.get("automation", [])
    ]
    return Listing(["From confidence", "Accepted", "Precision found"], rows)


def listing(summary: Summary, words: Wording) -> Listing:
    """List each label's own threshold or, where it has none, what the common one does to it."""
    rows = []
    for own in summary["thresholds"]["labels"] if "thresholds" in summary else ():
        shown = own if own["threshold"] is not None or own["common"]["threshold"] is None else own["common"]
        rows.append(
            [
                Cell(str(own["label"])),
                Cell(_threshold(shown), "" if shown is own else "common", numeric=True),
                estimate_cell(SHARES, shown["share"]),
                estimate_cell(PERCENTAGES, shown["precision"]),
            ]
        )
    return Listing([capital(words.label), "From confidence", "Accepted", "Precision found"], rows)
