"""Words the report's main answers, for the terminal, the page and the notebook alike."""

from dataclasses import dataclass

from sensitune.core.summary import Estimate, Summary
from sensitune.report import (
    automation_advice,
    condition_advice,
    data_advice,
    family_advice,
    plan_advice,
    round_advice,
    search_advice,
)
from sensitune.report.queries import held_out_score
from sensitune.report.wording import PERCENTAGES, UNIT_SCORES, Wording, capital, confidence_level


@dataclass(frozen=True)
class Decision:
    """Holds one of the report's questions, with its short answer and the reasons for it."""

    question: str
    answer: str
    reasons: list[str]
    # The section of the page that it heads.
    section: str = "plan"


def decisions(summary: Summary) -> list[Decision]:
    words = Wording.of(summary)
    found = []
    if "actions" in summary:
        found.append(recommendation(summary, words))
    if both := condition_advice.both_scores(summary, words):
        rest = "The answers below are for the test set as it is."
        found.append(Decision("Will the score hold in use?", both[0], [*both[1:], rest], "scores"))
    if previous := summary.get("previous"):
        answer, reasons = round_advice.answer(previous, words), round_advice.reasons(summary, words)
        found.append(Decision(round_advice.QUESTION, answer, reasons, "rounds"))
    if len(summary["families"]) > 1:
        answer, reasons = family_advice.answer(summary, words), family_advice.reasons(summary, words)
        found.append(Decision("Which model is best?", answer, reasons, "models"))
    if curve := summary.get("dataset"):
        answer, reasons = data_advice.verdict(curve), data_advice.reasons(summary, words)
        found.append(Decision("Would more labelled data help?", answer, reasons, "data"))
    if search := summary.get("hyperparameters"):
        answer, reasons = search_advice.winner(search), search_advice.reasons(summary, words)
        found.append(Decision("Which settings are best?", answer, reasons, "settings"))
    if score := held_out_score(summary):
        caveat = condition_advice.caveat(summary, words)
        answer = f"Test {words.metric} is {words.numbers.estimate(score)}{caveat}."
        reasons = [
            _test_set(summary, words),
            _copies_of_test(summary, words),
            "" if both else _disagreement(summary, score),
            _precision_and_recall(summary),
            _ceiling(summary),
        ]
        found.append(Decision("How good is the model?", answer, list(filter(None, reasons)), "scores"))
    if unchecked := automation_advice.sentences(summary, words):
        found.append(Decision("What needs no check?", unchecked[0], unchecked[1:], "unchecked"))
    return found


def recommendation(summary: Summary, words: Wording) -> Decision:
    return Decision(
        plan_advice.QUESTION, plan_advice.answer(summary, words), plan_advice.reasons(summary, words)
    )


def interval_note(confidence: float) -> str:
    return f"Ranges in brackets are {confidence_level(confidence)} confidence intervals."


def _test_set(summary: Summary, words: Wording) -> str:
    data = summary["data"]
    origin = " that were set aside from the training data before anything else" if data["held_out"] else ""
    origin += f", so the saved model learned from the other {data['train']:,}" if data["held_out"] else ""
    direction = "" if words.greater_is_better else f" Lower {words.metric} is better."
    return capital(f"measured on {words.items(data['test'], 'test')}{origin}.{direction}")


def _copies_of_test(summary: Summary, words: Wording) -> str:
    if not (count := summary["data"].get("copies_of_test")):
        return ""
    verb = "copies a test {}, and was" if count == 1 else "copy test {}s, and were"
    return f"{words.items(count, 'training')} {verb.format(words.item)} left out of training."


def _disagreement(summary: Summary, test: Estimate) -> str:
    """Say which score to quote when the cross-validated one is outside the test score's interval."""
    other = summary["hyperparameters"]["best"]["corrected"]["value"] if "hyperparameters" in summary else None
    low, high = test["low"], test["high"]
    if other is None or low is None or high is None or low <= other <= high:
        return ""
    return (
        "Quote this score, not the cross-validated one: that is of models with less data, scored on other "
        "rows."
    )


def _precision_and_recall(summary: Summary) -> str:
    names = ("precision_micro", "recall_micro", "accuracy")
    if summary["task"] != "extraction" or not all(name in summary["test"] for name in names):
        return ""
    precision, recall, accuracy = (UNIT_SCORES.number(summary["test"][name]["value"]) for name in names)
    return f"Precision is {precision} and recall {recall}. Accuracy, which counts both errors, is {accuracy}."


def _ceiling(summary: Summary) -> str:
    ceiling = summary.get("ceiling")
    if ceiling is None or round(ceiling, 3) == 1:
        return ""
    lost, best = PERCENTAGES.number(1 - ceiling), UNIT_SCORES.number(ceiling)
    return f"{lost} of the labelled values are not in the text, so recall cannot pass {best}."
