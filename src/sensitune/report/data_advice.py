"""Puts the learning curve into sentences: whether to label more, how much, and what."""

from collections.abc import Callable

from sensitune.core.summary import Addition, CurveSummary, Estimate, Forecast, Summary, Target
from sensitune.report.queries import above_zero, forecast_at, held_out_score, label_gains, next_labels
from sensitune.report.round_advice import chosen_labels
from sensitune.report.wording import Wording, capital, counted, listed, shorten

_NAMED_LABELS = 3
# A field with fewer test values than this is not named as the place to label.
_MIN_TEST_VALUES = 20


def verdict(curve: CurveSummary) -> str:
    """State the verdict. One that is about `--add` says nothing against a larger number of labels."""
    if curve["verdict"] == "more_data_helps":
        return "More data helps."
    if curve["add"] is None or not curve["beats_chance"]:
        unclear = "It is not clear whether more data helps."
        return "More data is unlikely to help." if curve["verdict"] == "plateau" else unclear
    adding = counted(curve["add"]["labels"], "more label")
    if curve["verdict"] == "plateau":
        return f"Adding {adding} is unlikely to help."
    return f"It is not clear whether adding {adding} helps."


def guessing(summary: Summary, words: Wording) -> str:
    """Say, as a clause, that the model was not seen to beat guessing."""
    if _learns_in_folds(summary):
        scored = counted(summary["dataset"]["scored"], f"scored {words.item}")
        return f"the model beats guessing in cross-validation, but not clearly on the curve's {scored}"
    return "the model is not clearly better than guessing"


def check_first(summary: Summary, words: Wording) -> str:
    """Say what to check where the model was not seen to beat guessing."""
    doubt = (
        f"the test {words.item}s resemble the others"
        if _learns_in_folds(summary)
        else f"a person could tell the labels from the {words.item}s alone"
    )
    return f"Before buying more labels, check that {doubt}, and that there are enough to test on."


def no_forecast(summary: Summary, words: Wording) -> list[str]:
    """Say that a model which was not seen to beat guessing has no forecast, and what to check."""
    clause = capital(guessing(summary, words))
    return [f"{clause}, so there is nothing to forecast from.", check_first(summary, words)]


def _learns_in_folds(summary: Summary) -> bool:
    return "hyperparameters" in summary and summary["hyperparameters"]["beats_chance"]


def reasons(summary: Summary, words: Wording) -> list[str]:
    """Return the sentences that support the verdict."""
    curve = summary["dataset"]
    if not curve["beats_chance"]:
        return no_forecast(summary, words)
    ahead, doubled = next_labels(curve), forecast_at(curve, 2)
    sentences = [beyond_forecast(curve["add"], words)]
    if ahead is None or doubled is None:
        sentences.append("There are too few measurements to forecast from.")
    else:
        sentences += [_outlook(ahead, curve, words), _worth(ahead, summary, words)]
        if ahead["size"] != doubled["size"]:
            sentences.append(_outlook(doubled, curve, words))
        sentences += [_measured(curve, words), chosen_labels(summary, words)]
    # A plan gives the chance of the target instead.
    if curve["target"] and "plan" not in summary:
        sentences.append(target(curve["target"], curve, words))
    sentences.append(_labels_to_collect(summary, words))
    return [sentence for sentence in sentences if sentence]


def _outlook(ahead: Forecast, curve: CurveSummary, words: Wording) -> str:
    """Say what score the labels of one forecast should bring, and at what price."""
    owned = curve["today"]
    added, size = ahead["size"] - owned["size"], words.items(ahead["size"])
    step = f"Doubling to {size}" if added == owned["size"] else counted(added, "more label")
    if curve["label_cost"] is not None:
        step += f", at a price of {words.money(curve['label_cost'] * added)},"
    step += " should" if _is_clear(ahead["gain"], words) or curve["verdict"] == "plateau" else " might"
    now, then = words.numbers.number(owned["score"]["value"]), words.numbers.estimate(ahead["score"])
    if now == words.numbers.number(ahead["score"]["value"]):
        return f"{step} leave {words.metric} at about {then}."
    return (
        f"{step} {'raise' if words.greater_is_better else 'lower'} {words.metric} from {now} to about {then}."
    )


def plain_outlook(ahead: Forecast, curve: CurveSummary, words: Wording) -> str:
    """Say what the labels of one forecast should bring, with no interval or price."""
    now, then = (words.numbers.number(one["score"]["value"]) for one in (curve["today"], ahead))
    more = words.items(ahead["size"] - curve["today"]["size"], "more")
    verb = "should" if _is_clear(ahead["gain"], words) or curve["verdict"] == "plateau" else "might"
    if now == then:
        return f"{more} {verb} leave {words.metric} at about {then}."
    direction = "raise" if words.greater_is_better else "lower"
    return f"{more} {verb} {direction} {words.metric} from {now} to about {then}."


def two_scores(summary: Summary, words: Wording) -> str:
    """Say why a forecast does not start from the test score, where it does not."""
    curve, data, tested = summary["dataset"], summary["data"], held_out_score(summary)
    if tested is None or (today := curve["today"]["score"]["value"]) is None:
        return ""
    now, test = words.numbers.number(today), words.numbers.number(tested["value"])
    if now == test:
        return ""
    if curve["today"]["size"] == curve["steps"][0]["size"]:
        return f"{now} is the mean of the learning curve's largest models; {test} is the score of one model."
    luck = ", so luck moves it more" if curve["scored"] > data["test"] else ""
    return (
        f"Why two scores? {now} is what a model of all your {words.items(curve['today']['size'])} should "
        f"reach. The saved model learned from {data['train']:,}, and its {test} was tested on only "
        f"{data['test']:,} others{luck}."
    )


def _is_clear(gain: Estimate, words: Wording) -> bool:
    least = gain["low" if words.greater_is_better else "high"]
    return least is not None and (least > 0 if words.greater_is_better else least < 0)


def _worth(ahead: Forecast, summary: Summary, words: Wording) -> str:
    """Set the gain that the verdict is about against the smallest that is worthwhile."""
    curve, gain = summary["dataset"], ahead["gain"]
    change = f"That is a change of {words.numbers.estimate(gain, signed=True)}"
    worthwhile, most = curve["worthwhile"], gain["high" if words.greater_is_better else "low"]
    if worthwhile is None or most is None:
        return f"{change}."
    shown = words.numbers.number(worthwhile)
    bar = f"the {shown if shown.strip('0.') else f'{worthwhile:.2g}'} that counts as worthwhile"
    if curve["verdict"] == "more_data_helps":
        return f"{change}, which should reach {bar}."
    if curve["verdict"] == "plateau":
        return f"{change}, which is short of {bar}."
    if (most if words.greater_is_better else -most) >= worthwhile:
        return f"{change}, which may or may not reach {bar}."
    if curve["add"] and not curve["add"]["forecast"]:
        return f"{change}."
    return f"{change}, but {words.items(curve['scored'], 'scored')} cannot show a gain as small as {bar}."


def _measured(curve: CurveSummary, words: Wording) -> str:
    """Say what the forecast rests on."""
    last, full, owned = curve["last_doubling"], curve["steps"][0], curve["today"]
    if last is None or last["value"] is None:
        return ""
    change = f"{words.metric} by {words.numbers.estimate(last, signed=True)}"
    if owned["size"] == full["size"]:
        return f"The last doubling changed {change}."
    return (
        f"Some of your {words.items(owned['size'])} must be held out for scoring, so today's score is a "
        f"forecast too. Models of {full['size']:,} score {words.numbers.number(full['score']['value'])}, and "
        f"the last doubling changed {change}."
    )


def beyond_forecast(add: Addition | None, words: Wording) -> str:
    """Answer an `--add` that is too large to forecast."""
    if add is None or add["forecast"] is not None:
        return ""
    price = "" if add["cost"] is None else f", at a price of {words.money(add['cost'])},"
    labels = counted(add["labels"], "more label")
    return f"{labels}{price} would go beyond what this data can forecast. Label some of them, then run again."


def target(wanted: Target, curve: CurveSummary, words: Wording) -> str:
    """Answer `--target`."""
    goal = f"The target of {wanted['score']:,.10g}"
    labels, cost = wanted["labels"], wanted["cost"]
    furthest = max((forecast["size"] for forecast in curve["band"]), default=None)
    limit = f"{words.items(furthest)}, where the forecast ends" if furthest else "what can be forecast"
    if wanted["status"] == "reached":
        doubt = (
            ", though the confidence interval also holds worse scores"
            if labels and labels["high"] != 0
            else ""
        )
        owned = curve["today"]["size"]
        if owned > curve["steps"][0]["size"]:
            return f"{goal} should be met already by a model of all {words.items(owned)}{doubt}."
        return f"{goal} is already met{doubt}."
    if wanted["status"] == "out_of_reach":
        return f"{goal} is out of reach within {limit}."
    if wanted["status"] == "cannot_tell" or labels is None:
        likely = f" It probably takes more than {limit}." if furthest else ""
        return f"{goal} may or may not be reachable: the data cannot tell.{likely}"
    price = f", at a price of {_amount(cost, words.money)}" if cost else ""
    doubts = [
        "At best it is met already, within the test set's noise." if not labels["low"] else "",
        f"At worst it is not reached within {limit}." if labels["high"] is None else "",
    ]
    return " ".join(
        filter(
            None, [f"{goal} should take {_amount(labels, '{:,.0f}'.format, ' more labels')}{price}.", *doubts]
        )
    )


def _amount(estimate: Estimate, written: Callable[[float], str], unit: str = "") -> str:
    low, high = estimate["low"] or 0, estimate["high"]
    likely = f"about {written(estimate['value'] or 0)}{unit}"
    if high is not None:
        return f"{likely} ({written(low)} to {written(high)})"
    return f"{likely} ({written(low)} or more)" if low else likely


def _labels_to_collect(summary: Summary, words: Wording) -> str:
    """Name the classes or fields that more data should help most."""
    curve, fields = summary["dataset"], summary.get("fields", {})
    measured = label_gains(summary)
    enough = [pair for pair in measured if not fields or fields[pair[0]]["test"] >= _MIN_TEST_VALUES]
    gains = [
        (name, gain)
        for name, gain in enough
        if round(gain["value"] or 0, 3) > 0
        and not (fields and fields[name]["dataset"]["verdict"] == "plateau")
    ]
    if curve["verdict"] != "more_data_helps" or not gains or len(enough) < 2:
        return ""
    top = gains[: _NAMED_LABELS if len(enough) > _NAMED_LABELS else 1]
    names = listed(f'"{shorten(name, 60)}"' for name, _ in top)
    sure = all(above_zero(gain) for _, gain in top)
    doubt = "" if sure else f", though the gain of a single {words.label} is uncertain"
    if len(enough) < len(fields or curve["classes"]):
        doubt += f". Some have too few scored {words.item}s to tell"
    return f"More data should do most for {names}{doubt}."
