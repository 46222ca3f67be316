"""Words the comparison among model families: which one the answers are about, and what it is worth."""

from sensitune.core.estimates import negated
from sensitune.core.summary import Estimate, FamilySummary, Summary
from sensitune.report.wording import Wording, capital, counted, listed

_MORE_LABELS = {2: "doubling the labels", 4: "quadrupling the labels"}


def answer(summary: Summary, words: Wording) -> str:
    """Name the chosen family, and say by how much it beats the cheapest."""
    chosen = next(family for family in summary["families"] if family["chosen"])
    rivals = [family for family in _compared(summary) if not family["chosen"]]
    if rivals and not any(family["beats_chance"] for family in (chosen, *rivals)):
        return f"No model clearly beats guessing, so the answers are for the simplest: {chosen['phrase']}."
    cheapest = summary["families"][0]
    if better_family(summary, words):
        gain = _lead_over(cheapest, words)
        worth = _labels_worth(cheapest, gain, words)
        lead = f"it beats {cheapest['phrase']} by {words.gain(gain)}{worth}"
        return f"The best model is {chosen['phrase']}: {lead}."
    if not rivals:
        return f"The answers are for {chosen['phrase']}."
    if any(_is_clear(negated(_lead_over(family, words))) for family in rivals):
        # Under another metric than the one that chose.
        return f"The answers are for {chosen['phrase']}, though by {words.metric} another model is better."
    if all(_is_clear(_lead_over(family, words)) for family in rivals):
        return f"The best model is {chosen['phrase']}, which is also the simplest."
    return f"The model to use is {chosen['phrase']}: no other is clearly better."


def reasons(summary: Summary, words: Wording) -> list[str]:
    """Say how each other family did, or why it was not tried."""
    families, compared = summary["families"], _compared(summary)
    said = answer(summary, words)
    others = [
        f"{family['phrase']} {_standing(family, words)}"
        for family in compared
        if not family["chosen"] and f"beats {family['phrase']} by" not in said
    ]
    found = [f"Beside it, {listed(others)}."] if others else []
    return found + [_skipped(family, words) for family in families if family["skipped"]]


def better_family(summary: Summary, words: Wording) -> FamilySummary | None:
    """Return the chosen family, if it clearly beats the cheapest."""
    rivals = [family for family in _compared(summary) if not family["chosen"]]
    if rivals and (cheapest := summary["families"][0]) in rivals and _is_clear(_lead_over(cheapest, words)):
        return next(family for family in summary["families"] if family["chosen"])
    return None


def untried(summary: Summary, words: Wording) -> list[str]:
    """Say that a better model may have been missed, unless the other families lost on a sample."""
    hint = "Another kind of model can gain more than labels would"
    missed = [
        family["phrase"]
        for family in summary["families"]
        if family["skipped"] and not (family["difference"] and _is_clear(_lead_over(family, words)))
    ]
    if missed:
        return [f"Not tried in full: {listed(missed)}. {hint}."]
    if [family["name"] for family in summary["families"]] == ["linear"] and "fields" not in summary:
        return [f"Only the linear model was tried. {hint}."]
    return []


def _compared(summary: Summary) -> list[FamilySummary]:
    return [family for family in summary["families"] if family["difference"] and not family["skipped"]]


def _lead_over(family: FamilySummary, words: Wording) -> Estimate:
    """Return how much better the chosen family is, whichever way the metric points."""
    assert family["difference"] is not None
    return negated(family["difference"]) if words.greater_is_better else family["difference"]


def _is_clear(gain: Estimate) -> bool:
    return gain["low"] is not None and gain["low"] > 0


def _standing(family: FamilySummary, words: Wording) -> str:
    lead = _lead_over(family, words)
    if _is_clear(lead):
        return f"came {words.gain(lead)} behind"
    if _is_clear(negated(lead)):
        return f"came {words.gain(negated(lead))} ahead"
    return f"tied, at {words.gain(negated(lead), signed=True)}"


def _labels_worth(cheapest: FamilySummary, gain: Estimate, words: Wording) -> str:
    """Compare the gain with what more labels are likely to bring the cheapest family."""
    for forecast in reversed(cheapest["forecast"]):
        likely = forecast["gain"]["value"]
        if likely is not None and (gain["low"] or 0) > abs(likely) and forecast["factor"] in _MORE_LABELS:
            return f", which is more than {_MORE_LABELS[int(forecast['factor'])]} should bring"
    return ""


def _skipped(family: FamilySummary, words: Wording) -> str:
    phrase, reason = family["phrase"], family["skipped"]
    if family["sample"] is None or family["difference"] is None:
        return f"Not tried: {phrase}. {reason}"
    measured = capital(f"on a sample of {words.items(family['sample'])}, {phrase} {_standing(family, words)}")
    if family["estimated_seconds"] is None:
        return f"{measured}, and went no further."
    minutes = counted(max(round(family["estimated_seconds"] / 60), 1), "minute")
    return f"{measured}. {reason} On all the data, --family {family['name']} should take about {minutes}."
