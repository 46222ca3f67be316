"""Puts the learning curve into sentences: whether to label more, how much, and what."""

from sensitune.core.summary import Addition, CurveSummary, Estimate, Summary, Target
from sensitune.report.queries import above_zero, excludes_zero, forecast_at, label_gains
from sensitune.report.wording import Wording, counted, listed, shorten

_VERDICTS = {
    "more_data_helps": "More data helps.",
    "plateau": "More data is unlikely to help.",
    "undecided": "It is not clear whether more data helps.",
}
_NAMED_LABELS = 3
# A field with fewer test values than this is not named as the place to label.
_MIN_TEST_VALUES = 20


def verdict(curve: CurveSummary) -> str:
    return _VERDICTS[curve["verdict"]]


def reasons(summary: Summary, words: Wording) -> list[str]:
    """Return the sentences that support the verdict."""
    curve = summary["dataset"]
    if not curve["beats_chance"]:
        return [
            "The model is not clearly better than guessing, so there is nothing to forecast from.",
            "Before buying more labels, check that the labels follow from the inputs and that the test set "
            "is large enough.",
        ]
    sentences = [_outlook(curve, words), _evidence(curve, words)]
    if (
        curve["steps"][0]["score"]["value"] == int(words.greater_is_better)
        and curve["verdict"] == "undecided"
    ):
        sentences = [f"Test {words.metric} is already perfect, so only a larger test set could show a gain."]
    if curve["add"]:
        sentences.append(_addition(curve["add"], words))
    if curve["target"]:
        sentences.append(_target(curve["target"], curve, words))
    sentences.append(_labels_to_collect(summary, words))
    return [sentence for sentence in sentences if sentence]


def _money(amount: float) -> str:
    return f"{amount:,.0f}" if amount >= 100 or amount == round(amount) else f"{amount:,.2f}"


def _outlook(curve: CurveSummary, words: Wording) -> str:
    """Say what doubling the data should bring."""
    doubled, full = forecast_at(curve, 2), curve["steps"][0]
    if doubled is None:
        return "There are too few measurements to forecast from."
    now, then = words.numbers.number(full["score"]["value"]), words.numbers.estimate(doubled["score"])
    price = ""
    if curve["label_cost"] is not None:
        price = f", at a price of {_money(curve['label_cost'] * (doubled['size'] - full['size']))},"
    verb = "might" if curve["verdict"] == "undecided" else "should"
    doubling = f"Doubling to {words.items(doubled['size'])}{price} {verb}"
    if now == words.numbers.number(doubled["score"]["value"]):
        return f"{doubling} leave {words.metric} at about {then}."
    direction = "raise" if words.greater_is_better else "lower"
    only = " only" if curve["verdict"] == "plateau" else ""
    return f"{doubling} {direction} {words.metric}{only} from {now} to about {then}."


def _evidence(curve: CurveSummary, words: Wording) -> str:
    """Say what the last doubling brought, which the verdict rests on, and how sure the next one is."""
    last, doubled = curve["last_doubling"], forecast_at(curve, 2)
    if last is None or last["value"] is None:
        return ""
    past = f"The last doubling changed {words.metric} by {words.numbers.estimate(last, signed=True)}"
    if curve["verdict"] == "undecided":
        return (
            f"{past}, which is no clear gain. Four times the test {words.item}s would about halve that range."
        )
    if curve["verdict"] == "more_data_helps" and not excludes_zero(last):
        past += ", and over the last two doublings the gain is beyond chance"
    if doubled is None or doubled["gain"]["value"] is None:
        return f"{past}."
    gain = doubled["gain"]
    utmost = gain["high"] if words.greater_is_better else gain["low"]
    if curve["verdict"] == "plateau" and utmost is not None:
        return f"{past}. The next should bring {words.numbers.number(utmost, signed=True)} at best."
    if excludes_zero(gain):
        return f"{past}."
    return f"{past}. The next is less certain: {words.numbers.estimate(gain, signed=True)}."


def _addition(add: Addition, words: Wording) -> str:
    """Answer `--add`."""
    labels = counted(add["labels"], "more label")
    if add["cost"] is not None:
        labels += f", at a price of {_money(add['cost'])},"
    forecast = add["forecast"]
    if forecast is None or forecast["score"]["value"] is None:
        return f"{labels} would go beyond what this data can forecast. Label some of them, then run again."
    return f"{labels} should bring {words.metric} to about {words.numbers.estimate(forecast['score'])}."


def _target(target: Target, curve: CurveSummary, words: Wording) -> str:
    """Answer `--target`."""
    goal = f"The target of {target['score']:,.10g}"
    labels, cost = target["labels"], target["cost"]
    furthest = max((forecast["size"] for forecast in curve["band"]), default=None)
    limit = f"{words.items(furthest)}, where the forecast ends" if furthest else "what can be forecast"
    if target["status"] == "reached":
        doubt = (
            ", though the confidence interval also holds worse scores"
            if labels and labels["high"] != 0
            else ""
        )
        return f"{goal} is already met{doubt}."
    if target["status"] == "out_of_reach":
        return f"{goal} is out of reach within {limit}."
    if target["status"] == "cannot_tell" or labels is None:
        likely = f" It probably takes more than {limit}." if furthest else ""
        return f"{goal} may or may not be reachable: the data cannot tell.{likely}"
    price = f", at a price of {_amount(cost)}" if cost else ""
    doubts = [
        "At best it is met already, within the test set's noise." if not labels["low"] else "",
        f"At worst it is not reached within {limit}." if labels["high"] is None else "",
    ]
    return " ".join(filter(None, [f"{goal} should take {_amount(labels, ' more labels')}{price}.", *doubts]))


def _amount(estimate: Estimate, unit: str = "") -> str:
    low, high = estimate["low"] or 0, estimate["high"]
    likely = f"about {_money(estimate['value'] or 0)}{unit}"
    if high is not None:
        return f"{likely} ({_money(low)} to {_money(high)})"
    return f"{likely} ({_money(low)} or more)" if low else likely


def _labels_to_collect(summary: Summary, words: Wording) -> str:
    """Name the classes or fields that more data should help most."""
    scarce = {name for name, field in summary.get("fields", {}).items() if field["test"] < _MIN_TEST_VALUES}
    gains = [
        (name, gain)
        for name, gain in label_gains(summary)
        if round(gain["value"] or 0, 3) > 0 and name not in scarce
    ]
    if summary["dataset"]["verdict"] != "more_data_helps" or not gains:
        return ""
    top = gains[: _NAMED_LABELS if len(summary["data"]["labels"]) > _NAMED_LABELS else 1]
    names = listed(f'"{shorten(name, 60)}"' for name, _ in top)
    sure = all(above_zero(gain) for _, gain in top)
    doubt = "" if sure else f", though the gain of a single {words.label} is uncertain"
    return f"More data should do most for {names}{doubt}."
