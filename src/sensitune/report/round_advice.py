"""Puts a labelling round into sentences: what the new labels brought, beside what was forecast."""

from sensitune.core.summary import AddedLabels, PreviousRound, Summary
from sensitune.report.wording import Wording, capital, counted, listed, plain

QUESTION = "What did the new labels bring?"


def answer(previous: PreviousRound, words: Wording) -> str:
    change, numbers = previous["change"], words.numbers
    if change["value"] is None or change["low"] is None or change["high"] is None:
        return f"The rounds cannot be compared: they share no test {words.item}s that have a score."
    before, outcome = (numbers.number(score["value"]) for score in (previous["before"], previous["outcome"]))
    scores = f"from {before} to {outcome}"
    size = f"a change of {words.gain(change, signed=True)}"
    if change["low"] <= 0 <= change["high"]:
        return f"{capital(words.metric)} went {scores}, {size}, which may be chance."
    better = (change["value"] > 0) == words.greater_is_better
    return f"{capital(words.metric)} {'improved' if better else 'worsened'} {scores}, {size}."


def reasons(summary: Summary, words: Wording) -> list[str]:
    """Return the sentences that support the answer."""
    previous = summary["previous"]
    found = [
        _against_forecast(previous, words),
        _added(previous["added"], words),
        _corrected(previous["added"]),
        _scored(previous, summary, words),
        _other_model(previous),
        _rounds_so_far(previous, words),
    ]
    return list(filter(None, found))


def _against_forecast(previous: PreviousRound, words: Wording) -> str:
    forecast, outcome = previous["forecast"], previous["outcome"]["value"]
    if outcome is None or not previous["added"]["train"]:
        return ""
    if forecast["low"] is None or forecast["high"] is None:
        return f"The last round has no forecast of {words.metric} for these labels."
    if forecast["low"] <= outcome <= forecast["high"]:
        verdict = "within that range"
    else:
        verdict = "better" if (outcome > forecast["high"]) == words.greater_is_better else "worse"
    corrections = " The forecast did not count on corrections." * (previous["added"]["corrected"] > 0)
    expected = words.numbers.estimate(forecast)
    return f"The last round forecast {expected}, and the outcome is {verdict}.{corrections}"


def _added(added: AddedLabels, words: Wording) -> str:
    chosen = "all" if added["chosen"] == added["train"] else f"{added['chosen']:,}"
    training = words.items(added["train"], "training") + f" ({chosen} chosen by the model)" * (
        added["chosen"] > 0
    )
    parts = [training] * (added["train"] > 0) + [words.items(added["test"], "test")] * (added["test"] > 0)
    sentences = [f"This round added {listed(parts)}."] if parts else []
    if added["left_out"]:
        sentences.append(
            f"It left out {words.items(added['left_out'], 'new')}, to keep the test score honest."
        )
    if added["removed"]:
        sentences.append(f"It dropped {words.items(added['removed'])} that the master file no longer has.")
    return " ".join(sentences)


def _corrected(added: AddedLabels) -> str:
    if not added["corrected"]:
        return ""
    tested = f", {added['corrected_test']:,} of them in the test set" * (added["corrected_test"] > 0)
    return f"It has {counted(added['corrected'], 'corrected label')}{tested}."


def _scored(previous: PreviousRound, summary: Summary, words: Wording) -> str:
    if not previous["scored"]:
        return ""
    corrected = ", with the corrected labels" * (previous["added"]["corrected_test"] > 0)
    rows = words.items(previous["scored"], "test")
    if previous["scored"] == summary["data"]["test"]:
        return f"Both models are scored on the same {rows}{corrected}."
    return (
        f"Both models are scored on the {rows} that the rounds share{corrected}. "
        f"The test score is of all {summary['data']['test']:,}."
    )


def _other_model(previous: PreviousRound) -> str:
    *_, last, now = (plain(one["model"]) for one in previous["rounds"])
    return "" if last == now else f"The model changed too, from {last} to {now}."


def _rounds_so_far(previous: PreviousRound, words: Wording) -> str:
    rounds = [one for one in previous["rounds"] if one["score"]["value"] is not None]
    if len(rounds) < 3:
        return ""
    steps = (f"{words.numbers.number(one['score']['value'])} with {one['train']:,}" for one in rounds)
    return f"Round by round, test {words.metric} was {listed(steps)} training {words.item}s."


def chosen_labels(summary: Summary, words: Wording) -> str:
    """Say how to read the learning curve of a training set that has chosen rows."""
    if not (chosen := summary["data"].get("chosen")):
        return ""
    return (
        f"The model chose {chosen:,} of the {words.items(summary['data']['train'], 'training')}. The "
        "forecast is for labels drawn at random, which bring less than the curve of this mix suggests."
    )


def folds_run_low(summary: Summary) -> str:
    """Say how to read cross-validated scores, if the training set has chosen rows."""
    if not summary["data"].get("chosen"):
        return ""
    return (
        "With chosen labels, cross-validated scores run low, since those labels fill the gaps around the "
        "rows that a fold holds out. Use them to compare, and quote the test score."
    )
