"""Words the page's first screen: what to do, its price, how sure that is, and what qualifies it."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sensitune.core.summary import CurveSummary, Estimate, Forecast, Summary, Target
from sensitune.report import condition_advice, data_advice, family_advice, plan_advice, round_advice
from sensitune.report.queries import above_zero, held_out_score, next_labels, warnings_and_errors
from sensitune.report.wording import SHARES, Wording, capital, confidence_level, counted, listed

# What fits on the first screen beside the recommendation. Further caveats are only named there.
_MOST_CAVEATS, _MOST_CHARACTERS = 4, 560
_GAIN = "Expected gain"
# These findings quote params or a library's messages, which wait for the section of findings.
_PLAIN_FINDINGS = {
    "another_winner": "By this score, other settings would have been chosen than those of the saved model.",
    "candidates_failed": "Some of the settings could not be tried, so a better model may have been missed.",
    "model_warnings": "The model gave warnings while it was trained.",
    "not_converged": "Some training runs stopped before they had finished, so their scores may be off.",
    "sizes_failed": "Some of the smaller models could not be trained, so the forecast rests on fewer.",
}


class Fact(NamedTuple):
    """Holds one figure of the first screen, with a line that explains it."""

    title: str
    value: str
    note: str


@dataclass(frozen=True)
class Recommendation:
    answer: str
    reasons: list[str]
    facts: list[Fact]
    caveats: list[str] = field(default_factory=list)


def recommendation(summary: Summary) -> Recommendation:
    """Take the plan's first step or, without a plan, advise from the verdict and the models compared."""
    words = Wording.of(summary)
    advice = _from_plan(summary, words) if "actions" in summary else _advice(summary, words)
    previous = summary.get("previous")
    last_round = f"Since the last round: {round_advice.answer(previous, words)}" if previous else ""
    return replace(
        advice,
        reasons=list(filter(None, [*advice.reasons, last_round])),
        facts=[*advice.facts, *_tested(summary, words), *_unchecked(summary, words)],
        caveats=_caveats(summary, words),
    )


def _from_plan(summary: Summary, words: Wording) -> Recommendation:
    (first, *others), curve = summary["actions"], summary["dataset"]
    labels = counted(first["labels"], "label")
    price = Fact("Price", "Nothing", "It takes no labels.")
    if first["labels"]:
        priced = first["price"] is not None and Fact("Price", words.money(first["price"]), f"For {labels}.")
        price = priced or _price_of(first["labels"], None, words)
    if not plan_advice.changes_no_model(first):
        facts = [_expected_gain(first["gain"], words), _how_sure(first["gain"], curve["worthwhile"], words)]
    elif first["kind"] != "nothing" or not curve["beats_chance"]:
        facts = [Fact("How sure", "Not sure", f"The scored {words.item}s cannot show yet what would help.")]
    elif curve["target"] and curve["target"]["status"] == "reached":
        facts = _target_is_met(curve["target"], curve, words).facts[1:]
    else:
        gains = [words.improvement(action["gain"]) for action in others]
        best = max(gains, key=lambda gain: gain["high"] or 0, default=first["gain"])
        sure = "Confident" if (best["high"] or 0) <= (curve["worthwhile"] or 0) else "Not certain"
        facts = [Fact("How sure", sure, f"At best, a step gains {words.gain_parts(best)[2]}{words.unit}.")]
    return Recommendation(
        plan_advice.answer(summary, words), plan_advice.grounds(summary, words), [price, *facts]
    )


def _advice(summary: Summary, words: Wording) -> Recommendation:
    curve, search = summary.get("dataset"), summary.get("hyperparameters")
    if curve is None and search is None and held_out_score(summary) is None:
        reason = "It ended before it had a model. The same command continues where it stopped."
        return Recommendation("Finish the run before you decide.", [reason], [])
    if not (curve or search or {"beats_chance": True})["beats_chance"]:
        return _check_the_data(summary, words)
    advice = _on_labels(summary, curve, words) if curve else _without_curve()
    if better := family_advice.better_family(summary, words):
        rest = advice.answer[0].lower() + advice.answer[1:]
        answer = f"Use {better['phrase']}, and {rest}" if curve else f"Use {better['phrase']}."
        facts = [
            fact._replace(title="Gain from more labels") if fact.title == _GAIN else fact
            for fact in advice.facts
        ]
        return Recommendation(answer, [family_advice.answer(summary, words), *advice.reasons], facts)
    return advice


def _check_the_data(summary: Summary, words: Wording) -> Recommendation:
    reasons = [" ".join(data_advice.no_forecast(summary, words))]
    facts = [
        Fact("Price", "Nothing yet", "No labels should be bought on this result."),
        Fact("How sure", "Not sure", "The labels may be noise, or there may be too few to learn from."),
    ]
    return Recommendation("Check the data before you spend anything.", reasons, facts)


def _without_curve() -> Recommendation:
    reason = "This run did not measure whether more labels would help. sensitune run measures that too."
    facts = [
        Fact("Price", "Nothing", "The model is trained already."),
        Fact("How sure", "Partly", "It is the best of those tried. More labels may do better."),
    ]
    return Recommendation("Use the saved model.", [reason], facts)


def _on_labels(summary: Summary, curve: CurveSummary, words: Wording) -> Recommendation:
    """Advise on the target if labels can reach it, and otherwise on the labels that the verdict is about."""
    ahead, target = next_labels(curve), curve["target"]
    if target and target["status"] == "reached":
        advice = _target_is_met(target, curve, words)
    elif target and target["status"] == "reachable" and not curve["add"]:
        advice = _towards_target(target, curve, words)
    elif ahead and None not in ahead["gain"].values():
        advice = _on_next_labels(summary, curve, ahead, words)
        advice.reasons.append(data_advice.beyond_forecast(curve["add"], words))
        advice.reasons.append(data_advice.target(target, curve, words) if target else "")
    else:
        reason = "There are too few measurements to forecast what more labels would bring."
        facts = [Fact("How sure", "Not sure", "A forecast needs a model of half the data, or less.")]
        return Recommendation("Measure more before you buy labels.", [reason], facts)
    advice.reasons.append(data_advice.two_scores(summary, words))
    return advice


def _target_is_met(target: Target, curve: CurveSummary, words: Wording) -> Recommendation:
    sure = Fact("How sure", "Confident", "Even the low end of the score meets it.")
    if target["labels"] and target["labels"]["high"] != 0:
        sure = Fact("How sure", "Not sure", "The true score may fall short. More test labels would tell.")
    now = words.numbers.number(curve["today"]["score"]["value"])
    return Recommendation(
        "Buy no more labels: the target is met.",
        [f"The target is {target['score']:,.10g}, and today's {words.metric} is {now}."],
        [Fact("Price", "Nothing", "No labels are needed."), sure],
    )


def _towards_target(target: Target, curve: CurveSummary, words: Wording) -> Recommendation:
    assert target["labels"] is not None
    count, today = round(target["labels"]["value"] or 0), curve["today"]["score"]["value"]
    needed = data_advice.target(target, curve, words)
    sure = Fact("How sure", "An even chance", "It may take fewer labels, or more. Buy them in rounds.")
    return Recommendation(
        f"Label about {words.items(count, 'more')} to reach the target.",
        [f"Today's {words.metric} is {words.numbers.number(today)}. {needed}"],
        [_price_of(count, curve["label_cost"], words), sure],
    )


def _on_next_labels(summary: Summary, curve: CurveSummary, ahead: Forecast, words: Wording) -> Recommendation:
    count, gain = ahead["size"] - curve["today"]["size"], words.improvement(ahead["gain"])
    more, best = words.items(count, "more"), words.gain_parts(gain)[2] + words.unit
    outlook, expected = data_advice.plain_outlook(ahead, curve, words), _expected_gain(ahead["gain"], words)
    price, sure = (
        _price_of(count, curve["label_cost"], words),
        _how_sure(ahead["gain"], curve["worthwhile"], words),
    )
    if curve["verdict"] == "more_data_helps":
        return Recommendation(f"Label {more}.", [outlook], [price, expected, sure])
    if curve["verdict"] == "plateau":
        sure = Fact("How sure", "Confident", f"Even at best, the gain is {best}.")
        return Recommendation(
            f"Do not label {more}." if curve["add"] else "Buy no more labels for now.",
            [f"{outlook} A better model or cleaner labels are more likely to pay."],
            [price._replace(title="Price avoided"), expected._replace(title="Gain forgone"), sure],
        )
    # A summary of format 1 does not say what is worthwhile.
    if (gain["value"] or 0) < (curve["worthwhile"] or abs(curve["today"]["score"]["value"] or 0) / 100):
        answer = "Buy more labels only if a small gain is worth the price."
        return Recommendation(answer, [outlook], [price, expected, sure])
    # Without a test set of its own, a run scores every label, so any new ones sharpen the answer.
    data = summary["data"]
    batch, kind = (max(count // 4, 1), "more") if data["held_out"] else (data["test"], "more test")
    return Recommendation(
        f"Label {words.items(batch, kind)}, then run again before you buy more.",
        [f"{outlook} That is too uncertain to order them all at once."],
        [
            _price_of(batch, curve["label_cost"], words),
            expected._replace(title=f"Gain from {count:,} more"),
            Fact("How sure", "Not sure", "The data cannot show yet whether more labels pay."),
        ],
    )


def _price_of(labels: int, each: float | None, words: Wording) -> Fact:
    if each is None:
        return Fact("Price", counted(labels, "label"), "Give --label-cost to see this in money.")
    return Fact(
        "Price", words.money(labels * each), f"For {counted(labels, 'label')} at {words.money(each)} each."
    )


def _expected_gain(gain: Estimate, words: Wording) -> Fact:
    likely, least, most = words.gain_parts(words.improvement(gain))
    title = _GAIN if words.greater_is_better else f"Expected fall in {words.metric}"
    return Fact(title, likely + words.unit, f"Likely between {least} and {most}.")


def _how_sure(gain: Estimate, worthwhile: float | None, words: Wording) -> Fact:
    """Say how much of a gain is left at the low end of its interval."""
    gain = words.improvement(gain)
    least = words.gain_parts(gain)[1] + words.unit
    if not above_zero(gain):
        return Fact("How sure", "Not sure", "It may bring nothing.")
    if worthwhile is not None and (gain["low"] or 0) >= worthwhile:
        return Fact("How sure", "Confident", f"Even the low end, {least}, is worth having.")
    return Fact("How sure", "Fairly sure", f"A gain is likely, but it may be as small as {least}.")


def _tested(summary: Summary, words: Wording) -> list[Fact]:
    if (score := held_out_score(summary)) is None:
        return []
    span = words.numbers.interval(score)
    note = f"On {words.items(summary['data']['test'], 'test')}" + (f"; likely {span}." if span else ".")
    return [Fact(f"Tested {words.metric}", words.numbers.number(score["value"]), note)]


def _unchecked(summary: Summary, words: Wording) -> list[Fact]:
    if not (found := summary.get("thresholds")) or found["documents"]["threshold"] is None:
        return []
    goal, whole = found["goal"], found["documents"]
    note = f"Of {words.item}s, if {confidence_level(goal)} of those must be right."
    if (whole["precision"]["high"] or 1) < goal:
        return []
    return [Fact("Need no check", SHARES.number(whole["share"]["value"]), note)]


def _caveats(summary: Summary, words: Wording) -> list[str]:
    """Return what qualifies the recommendation, gravest first. What does not fit is named in a last one."""
    findings = warnings_and_errors(summary)

    def worded(severity: str) -> list[tuple[str, str]]:
        return [
            (one["code"].replace("_", " "), _PLAIN_FINDINGS.get(one["code"], one["message"]))
            for one in findings
            if one["severity"] == severity
        ]

    untried = [plan_advice.untried_levers(summary)] if "plan" in summary else []
    untried = list(filter(None, untried)) or family_advice.untried(summary, words)
    caveats = [
        *worded("error"),
        *(("other cases with a worse score", text) for text in condition_advice.plain_scores(summary, words)),
        *worded("warning"),
        *(("models that were not tried", text) for text in untried),
    ]
    said: list[str] = []
    named: list[str] = []
    for name, text in dict.fromkeys(caveats):
        fits = len(said) < _MOST_CAVEATS and sum(map(len, [*said, text])) <= _MOST_CHARACTERS
        (said if fits else named).append(text if fits else name)
    if named:
        said.append(capital(f"{'also ' * bool(said)}see below: {listed(dict.fromkeys(named))}."))
    return said
