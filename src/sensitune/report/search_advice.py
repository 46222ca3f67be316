"""Puts a search into sentences: which params won, and how much that means."""

from sensitune.core.summary import Edge, SearchSummary, Summary
from sensitune.report.queries import (
    above_zero,
    all_tie,
    count_values,
    has_failed,
    is_stopped,
    is_winner,
    param_formats,
    varied_params,
)
from sensitune.report.round_advice import folds_run_low
from sensitune.report.wording import SHARES, Wording, counted, listed, param_value, params_text

# The share of the variance from which a param is said to matter.
_NOTABLE_SHARE = 0.1


def winner(search: SearchSummary) -> str:
    """Name the best candidate by the params that were varied, unless the others are as good."""
    if not varied_params(search):
        only = params_text(search["best"]["params"]) or "the default settings"
        return f"Only one candidate was tried: {only}."
    return (
        "The settings make no clear difference." if all_tie(search) else f"Best settings: {_chosen(search)}."
    )


def reasons(summary: Summary, words: Wording) -> list[str]:
    """Return the sentences that qualify the winner."""
    search = summary["hyperparameters"]
    sentences = [_score(search, words), folds_run_low(summary)]
    if not search["beats_chance"]:
        doubt = "" if all_tie(search) else ", so do not rely on this choice"
        sentences.append(f"No candidate is clearly better than guessing{doubt}.")
    if all_tie(search):
        tie = "Every other candidate ties with the best."
        if search["importance"] == {}:
            tie = "Nothing matters: the differences between the candidates could be chance."
        sentences += [tie, f"The saved model uses {_chosen(search)}."]
    elif len(search["candidates"]) > 1:
        sentences.append(f"{_importance(search)} {_ties(search)}")
    sentences.append(_course(search, words))
    if search["beats_chance"]:
        sentences += [_edge(edge, search) for edge in search["edges"] if not all_tie(search)]
        sentences += [_field_params(summary), _fit(summary, words)]
    sentences.append(_failures(search))
    return [sentence for sentence in sentences if sentence]


def _chosen(search: SearchSummary) -> str:
    varied, formats = varied_params(search), param_formats(search)
    chosen = {
        name: formats[name](value) for name, value in search["best"]["params"].items() if name in varied
    }
    return params_text(chosen) or "the defaults"


def _score(search: SearchSummary, words: Wording) -> str:
    corrected = search["best"]["corrected"]
    if corrected["value"] is None:
        return ""
    correction = ", corrected for the luck of being picked" if len(search["candidates"]) > 1 else ""
    return f"Cross-validated {words.metric} is {words.numbers.estimate(corrected)}{correction}."


def _course(search: SearchSummary, words: Wording) -> str:
    """Say how an adaptive search went, why it ended, and whether a longer one should pay."""
    if not (adaptive := search.get("adaptive")):
        return ""
    stopped = sum(map(is_stopped, search["candidates"]))
    tried = f"The search tried {counted(len(search['candidates']), 'candidate')} in {adaptive['fits']:,} fits"
    tried += f", and stopped {stopped:,} of them early." if stopped else "."
    if adaptive["ended"] == "converged":
        return f"{tried} It ended by itself, because what is left to gain is below the noise."
    if adaptive["ended"] == "exhausted":
        return f"{tried} The space has no others."
    larger = f"--max-fits {2 * adaptive['fits']}"
    if adaptive["ended"] == "time_budget":
        tried, larger = f"{tried} Then the time budget ended.", "the same command again"
    if adaptive["longer_pays"] is None:
        return f"{tried} That is too few to say whether searching longer would pay; {larger} continues."
    if not adaptive["longer_pays"]:
        return f"{tried} Its second half gained nothing clear, so searching longer is unlikely to pay."
    assert adaptive["recent_gain"] is not None
    gain = words.numbers.number(abs(adaptive["recent_gain"]["value"] or 0))
    return f"{tried} Its second half still gained {gain}, so searching longer should pay; {larger} continues."


def _importance(search: SearchSummary) -> str:
    importance = search["importance"]
    if not importance:
        return "Too few candidates ran to say which settings matter."
    shares = {name: importance[name]["value"] or 0 for name in varied_params(search) if name in importance}
    notable = {
        name: share
        for name, share in shares.items()
        if share >= _NOTABLE_SHARE and above_zero(importance[name])
    }
    joint = (search["interaction"]["value"] or 0) if search["interaction"] else 0
    if not notable:
        return "The candidates differ, but no single setting clearly accounts for it."
    if len(shares) == 1:
        return f"The choice of {listed(notable)} matters."
    if len(notable) == 1 and joint < _NOTABLE_SHARE:
        return (
            f"Only {listed(notable)} matters much: {SHARES.number(max(notable.values()))} of the variation."
        )
    parts = [f"{name} ({SHARES.number(share)})" for name, share in notable.items()]
    if joint >= _NOTABLE_SHARE:
        parts.append(f"the way settings combine ({SHARES.number(joint)})")
    return f"The differences come from {listed(parts)}."


def _ties(search: SearchSummary) -> str:
    others = [
        row
        for row in search["candidates"]
        if (row["rank"] or "estimate" in row) and not is_winner(row, search)
    ]
    tied = sum(row["tied_with_best"] for row in others)
    if not others:
        return "No other candidate could be scored."
    if not tied:
        return "No other candidate ties with the best."
    return f"{tied:,} of the other {len(others):,} candidates {'ties' if tied == 1 else 'tie'} with the best."


def _edge(edge: Edge, search: SearchSummary) -> str:
    """Say that the best value is at an end of its range, and what to try beyond it."""
    name, end = edge["setting"], "lowest" if edge["side"] == "low" else "highest"
    sentence = f"The best {name} is the {end} that was tried."
    if "adaptive" in search:
        sentence = f"The best {name} is at the {edge['side']} end of its range."
    if not edge["try_values"]:
        return sentence
    tied = [row for row in search["candidates"] if row["tied_with_best"]]
    doubt = ", but expect little: other values already tie" if count_values(tied, name) > 1 else ""
    return f"{sentence} Try {name}={','.join(map(param_value, edge['try_values']))} too{doubt}."


def _field_params(summary: Summary) -> str:
    own = [f'"{name}"' for name, field in summary.get("fields", {}).items() if field["own_params"]]
    return f"Other settings do better for {listed(own)}, and are used there." if own else ""


def _fit(summary: Summary, words: Wording) -> str:
    """Say whether the winner overfits or underfits."""
    search = summary["hyperparameters"]
    best = next((row for row in search["candidates"] if is_winner(row, search)), None)
    if best is None or best["train_score"] is None:
        return ""
    trained = f"{words.numbers.number(best['train_score'])} on its own training data"
    if search["fit"] == "overfitting" and not all_tie(search):
        return (
            f"The winner overfits, scoring {trained}, and candidates that fit more closely do worse: try "
            "stronger regularisation or a simpler model."
        )
    if search["fit"] == "underfitting" and _could_be_richer(summary):
        return f"The winner scores only {trained}, so it underfits: try a richer model or better features."
    return ""


def _could_be_richer(summary: Summary) -> bool:
    """A model that still gains from data has room left, and boosted trees are as rich as a table needs."""
    still_learning = "dataset" in summary and summary["dataset"]["verdict"] == "more_data_helps"
    tried = [family["name"] for family in summary["families"] if not family["skipped"]]
    return not still_learning and len(tried) < 2 and "boosting" not in tried


def _failures(search: SearchSummary) -> str:
    failed = sum(map(has_failed, search["candidates"]))
    unconverged = [row for row in search["candidates"] if row["rank"] is not None and not row["converged"]]
    sentences = []
    if failed:
        sentences.append(
            f"{counted(failed, 'candidate')} failed and {'is' if failed == 1 else 'are'} not ranked."
        )
    if unconverged:
        winner_too = ", including the best" if any(is_winner(row, search) for row in unconverged) else ""
        sentences.append(f"{counted(len(unconverged), 'candidate')} did not converge{winner_too}.")
    return " ".join(sentences)
