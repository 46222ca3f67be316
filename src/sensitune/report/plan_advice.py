"""Puts a plan into words: one recommendation, the levers beside it, and the chance of the target."""

from sensitune.core.summary import Action, Summary, TargetChance
from sensitune.report.data_advice import check_first, guessing
from sensitune.report.listings import Cell, Listing, estimate_cell, number_cell
from sensitune.report.wording import MISSING, Wording, capital, counted, listed

QUESTION = "What should you do next?"
_LEVERS = {
    "switch_model": "Switch the model",
    "tune": "Search more settings",
    "select_labels": "Label chosen {}s",
    "random_labels": "Label random {}s",
    "review_labels": "Check suspect labels",
    "label_test_set": "Enlarge the test set",
    "nothing": "Do nothing",
}
# The chance of a target that counts as likely.
_LIKELY = 0.8


def answer(summary: Summary, words: Wording) -> str:
    """State the recommendation with its price."""
    first, curve = summary["actions"][0], summary["dataset"]
    if first["kind"] != "nothing":
        return capital(_priced_step(first, summary, words)) + "."
    if not curve["beats_chance"]:
        return f"Spend nothing yet: {guessing(summary, words)}."
    if curve["target"] and curve["target"]["status"] == "reached":
        return f"Spend nothing: the target of {curve['target']['score']:,.10g} is met already."
    return "Spend nothing: no step is expected to gain enough for its price."


def reasons(summary: Summary, words: Wording) -> list[str]:
    """Say what the recommendation should bring, what qualifies it, and how to carry it out."""
    first, *others = summary["actions"]
    sentences = [
        _expectation(first, summary, words),
        untried_levers(summary),
        _target(summary, words),
        _runner_up(first, others, summary, words),
        _beyond_forecast(summary, words),
        _how(first, summary, words),
    ]
    return list(filter(None, sentences))


def grounds(summary: Summary, words: Wording) -> list[str]:
    """Return the reasons that the page's first screen has room for. They name no command or param."""
    first = summary["actions"][0]
    return [_expectation(first, summary, words), _target(summary, words), _beyond_forecast(summary, words)]


def levers(summary: Summary, words: Wording) -> Listing:
    """List every lever that was measured, best first."""
    rows = [
        [
            Cell(_LEVERS[action["kind"]].format(words.item)),
            estimate_cell(words.numbers, None if changes_no_model(action) else action["gain"], signed=True),
            number_cell(f"{action['labels']:,}"),
            number_cell(MISSING if action["price"] is None else words.money(action["price"])),
        ]
        for action in summary.get("actions", [])
    ]
    return Listing(["Step", f"Change in {words.metric}", "Labels", "Price"], rows).without_empty_columns()


def chances(summary: Summary, words: Wording) -> Listing:
    """List the chance of reaching the target at each budget."""
    plan = summary.get("plan")
    rows = [
        [
            number_cell(f"{one['labels']:,}"),
            number_cell(MISSING if one["price"] is None else words.money(one["price"])),
            number_cell(_percent(one["random"])),
            number_cell(_percent(one["selected"]) if plan and plan["chooses"] else MISSING),
        ]
        for one in (plan["chances"] if plan else [])
    ]
    header = ["More labels", "Price", "Chance of the target, at random", "If chosen"]
    return Listing(header, rows).without_empty_columns()


def changes_no_model(action: Action) -> bool:
    return action["kind"] in ("nothing", "label_test_set") or action.get("wrong") == 0


def _step(action: Action, summary: Summary, words: Wording) -> str:
    count = action["labels"]
    match action["kind"]:
        case "switch_model":
            phrase = next(one["phrase"] for one in summary["families"] if one["name"] == action["family"])
            return f"switch to {phrase}"
        case "tune":
            return "search more settings"
        case "select_labels":
            return f"label {words.items(count, 'more')} that the model chooses"
        case "random_labels":
            return f"label {words.items(count, 'more')}, drawn at random"
        case "review_labels":
            return f"check the {counted(count, 'most suspect label')}"
        case _:
            return f"label {words.items(count, 'more')} for testing"


def _priced_step(action: Action, summary: Summary, words: Wording) -> str:
    step = _step(action, summary, words)
    if not action["labels"]:
        return f"{step}, which takes no labels"
    return step if action["price"] is None else f"{step}, at a price of {words.money(action['price'])}"


def _benefit(action: Action, words: Wording) -> tuple[float, float]:
    """Return the least and the likely improvement, whichever way the metric points."""
    gain, sign = action["gain"], 1 if words.greater_is_better else -1
    return sign * (gain["low" if sign > 0 else "high"] or 0), sign * (gain["value"] or 0)


def _change(action: Action, words: Wording) -> str:
    verb = "should" if _benefit(action, words)[0] > 0 else "might"
    return f"{verb} change {words.metric} by {words.gain(action['gain'], signed=True)}"


def _expectation(action: Action, summary: Summary, words: Wording) -> str:
    curve, plan = summary["dataset"], summary["plan"]
    if action["kind"] == "nothing":
        return "" if curve["beats_chance"] else check_first(summary, words)
    if action["kind"] == "label_test_set":
        doubt = "the target is met already" if curve["beats_chance"] else "the model learns anything"
        return (
            f"Too few {words.item}s are scored to tell whether {doubt}. This improves no model, but makes "
            f"the test score's range {1 - action['narrowing']:.0%} narrower."
        )
    sentences = [f"That {_change(action, words)}."]
    if _benefit(action, words)[0] <= 0:
        sentences.append("It is the best bet, but a gain is not certain.")
    if action["kind"] == "review_labels":
        sentences.append(f"About {action['wrong']:,.0f} of them should be wrong.")
    if action["kind"] == "select_labels":
        source = "By typical data and a replay on your labels" if plan["replayed"] else "On typical data"
        worth = "about {value:.1f} random ones ({low:.1f} to {high:.1f})".format_map(plan["worth"])
        sentences.append(f"{source}, a chosen label is worth {worth}.")
    return " ".join(sentences)


def untried_levers(summary: Summary) -> str:
    """Name the free levers that this run could not measure, since they come before any spending."""
    kinds, untried = {action["kind"] for action in summary["actions"]}, summary["plan"]["untried"]
    found = []
    if untried:
        tried = [one["name"] for one in summary["families"] if one["name"] != "custom"]
        found.append(f"other models (--family {','.join([*tried, *untried])})")
    if "tune" not in kinds:
        found.append("other settings (`sensitune run`)")
    return (
        f"This run did not try {listed(found)}. Try them before you spend: they take no labels."
        if found
        else ""
    )


def _runner_up(first: Action, others: list[Action], summary: Summary, words: Wording) -> str:
    """Name the next best lever. Random labels are no alternative to chosen ones."""
    labelling = {"select_labels", "random_labels"}
    rivals = [
        action
        for action in others
        if not {first["kind"], action["kind"]} <= labelling and _benefit(action, words)[1] > 0
    ]
    if first["kind"] != "nothing":
        kinds = [action["kind"] for action in others]
        rivals = [action for action in rivals if kinds.index(action["kind"]) < kinds.index("nothing")]
    if not rivals:
        return ""
    best = (
        max(rivals, key=lambda action: _benefit(action, words)[1])
        if first["kind"] == "nothing"
        else rivals[0]
    )
    opening = "The largest gain would be" if first["kind"] == "nothing" else "The next best step is"
    return f"{opening} to {_priced_step(best, summary, words)}. That {_change(best, words)}."


def _target(summary: Summary, words: Wording) -> str:
    plan, target = summary["plan"], summary["dataset"]["target"]
    if not target or not plan["chances"]:
        return ""
    today, *later = plan["chances"]
    within = [one for one in later if one["labels"] <= plan["labels"]][-1]

    def case(one: TargetChance) -> str:
        price = "" if one["price"] is None else f" for {words.money(one['price'])}"
        labels = counted(one["labels"], "more chosen label" if plan["chooses"] else "more label")
        return f"{_percent(one['selected'])} with {labels}{price}"

    likely = next((one for one in later if one["selected"] >= _LIKELY), later[-1])
    cases = [f"{_percent(today['random'])} today"]
    if today["random"] < _LIKELY:
        cases += [case(one) for one in later if one is within or one is likely]
    return f"The chance of reaching {target['score']:,.10g} is {listed(cases)}."


def _beyond_forecast(summary: Summary, words: Wording) -> str:
    first, affordable = summary["actions"][0], summary["plan"]["labels"]
    if first["kind"] not in ("select_labels", "random_labels") or first["labels"] >= affordable:
        return ""
    return f"The budget buys {affordable:,} labels, more than this data can forecast. Plan again after these."


def _how(action: Action, summary: Summary, words: Wording) -> str:
    count = action["labels"]
    select = f"sensitune select RUN POOL --count {count} --out batch.xlsx"
    match action["kind"]:
        case "select_labels":
            return f"With a pool of {words.items(3 * count, 'unlabelled')} or more, run: {select}"
        case "random_labels":
            return f"To draw them, run: {select} --method random"
        case "label_test_set":
            return f"To draw them, run: {select} --test-share 1"
        case "review_labels":
            return f"To list them, run: sensitune review RUN --count {count} --out check.xlsx"
        case "switch_model" if any(
            one["chosen"] and one["name"] == action["family"] for one in summary["families"]
        ):
            return "It is this run's saved model, and the other gains are measured on it."
        case "switch_model":
            return (
                "The run kept a simpler model, and the other figures here are for that one. To switch, "
                f"repeat it with --family {action['family']}, and plan again."
            )
        case "tune":
            edges = [
                f"--param {edge['setting']}={','.join(f'{value:g}' for value in edge['try_values'])}"
                for edge in summary["hyperparameters"]["edges"]
            ]
            return f"Repeat the run with {' '.join(edges) or 'a larger --max-fits'}."
    return ""


def _percent(chance: float) -> str:
    """Write a chance, which a forecast never makes certain."""
    return "under 1%" if chance < 0.01 else "over 99%" if chance > 0.99 else f"{chance:.0%}"
