"""Builds the tables that people read, as rounded text that the terminal and the page both show."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sensitune.core.summary import (
    CandidateSummary,
    Comparison,
    CurveSummary,
    Estimate,
    FamilySummary,
    SearchSummary,
    Step,
    Summary,
)
from sensitune.report.queries import (
    distinct_sizes,
    excludes_zero,
    fields_by_gain,
    forecasts,
    has_failed,
    is_winner,
    next_labels,
    param_formats,
    ranked,
    varied_params,
    why_unranked,
)
from sensitune.report.wording import (
    MISSING,
    SHARES,
    UNIT_SCORES,
    NumberFormat,
    Wording,
    capital,
    metric_name,
    params_text,
    shorten,
)

VERDICTS = {"more_data_helps": "helps", "plateau": "plateau", "undecided": "not clear"}
_SCORES = ("f1", "precision", "recall", "accuracy")


class Cell(NamedTuple):
    """Holds the text of one table cell."""

    text: str
    # Shown small, in brackets: an interval, or a word on the text.
    aside: str = ""
    numeric: bool = False
    # What a numeric cell sorts by, where its text is not a number.
    order: float | None = None


@dataclass(frozen=True)
class Listing:
    """Holds a table of text."""

    header: list[str]
    rows: list[list[Cell]]

    def without(self, *titles: str) -> Listing:
        return self._keeping(lambda column: self.header[column] not in titles)

    def without_asides(self, *titles: str) -> Listing:
        bare = [title in titles for title in self.header]
        rows = [
            [c._replace(aside="") if b else c for c, b in zip(row, bare, strict=True)] for row in self.rows
        ]
        return Listing(self.header, rows)

    def without_empty_columns(self) -> Listing:
        """Without the columns that say nothing."""
        return self._keeping(lambda column: any(row[column].text not in ("", MISSING) for row in self.rows))

    def _keeping(self, wanted: Callable[[int], bool]) -> Listing:
        kept = list(filter(wanted, range(len(self.header))))
        return Listing([self.header[i] for i in kept], [[row[i] for i in kept] for row in self.rows if kept])


def number_cell(text: str) -> Cell:
    return Cell(text or MISSING, numeric=True)


def estimate_cell(numbers: NumberFormat, estimate: Estimate | None, *, signed: bool = False) -> Cell:
    if estimate is None or estimate["value"] is None:
        return number_cell(MISSING)
    return Cell(*numbers.parts(estimate, signed=signed), numeric=True)


def sizes(steps: Sequence[Step], curve: CurveSummary, words: Wording) -> Listing:
    """List the score at each measured training size."""
    numbers, full = words.numbers, curve["steps"][0]
    rows = [
        [
            number_cell(f"{step['size']:,}"),
            number_cell(f"{step['size'] / full['size']:.0%}"),
            estimate_cell(numbers, step["score"]),
            estimate_cell(numbers, None if step is full else step["change"], signed=True),
            number_cell(numbers.number(step["train_score"])),
            number_cell(numbers.span(step["batch_range"])),
        ]
        for step in distinct_sizes(steps)
    ]
    header = [
        capital(f"{words.item}s"),
        "Share",
        capital(words.metric),
        "Change",
        "On training data",
        "Batch range",
    ]
    return Listing(header, rows).without_empty_columns()


def outlook(curve: CurveSummary, words: Wording) -> Listing:
    """List the ladder, the full set, the labels owned and the forecasts, smallest first."""
    numbers, full, owned = words.numbers, curve["steps"][0], curve["today"]
    held_out = owned["size"] > full["size"]
    # A step's change is from the full set, which is today's only if nothing was held out.
    points: list[tuple[int, str, Estimate, Estimate | None]] = [
        (step["size"], "", step["score"], None if held_out else step["change"])
        for step in [*reversed(curve["ladder"]), *[full] * held_out]
    ]
    if forecasts(curve) or not held_out:
        points.append((owned["size"], "today", owned["score"], None))
    points += [(ahead["size"], "forecast", ahead["score"], ahead["gain"]) for ahead in forecasts(curve)]
    rows = [
        [
            Cell(f"{size:,}", kind),
            estimate_cell(numbers, score),
            estimate_cell(numbers, change, signed=True),
        ]
        for size, kind, score, change in points
    ]
    return Listing(
        [capital(f"{words.item}s"), capital(words.metric), "Change from today"], rows
    ).without_empty_columns()


def scores_of_today(summary: Summary, words: Wording) -> Listing:
    """List the scores that a run with a held-out test set has for today's labels, and where each is from."""
    curve, data = summary["dataset"], summary["data"]
    full, today, tested = curve["steps"][0], curve["today"], summary["test"].get(summary["metric"])
    if tested is None or today["size"] == full["size"] or not forecasts(curve):
        return Listing([], [])
    rows = [("The saved model", tested, data["train"], f"{data['test']:,}")]
    if curve["scored"] > data["test"]:
        rows.append(("The curve's largest models", full["score"], full["size"], f"{curve['scored']:,}"))
    rows.append(("Today, as forecast", today["score"], today["size"], "none"))
    cells = [
        [Cell(name), estimate_cell(words.numbers, score), number_cell(f"{size:,}"), number_cell(scored)]
        for name, score, size, scored in rows
    ]
    return Listing(["Score of", capital(words.metric), "Learned from", "Scored on"], cells)


def rounds(summary: Summary, words: Wording) -> Listing:
    """List the labelling rounds so far, each with its score on its own test set."""
    rows = [
        [
            Cell(f"Round {number}"),
            estimate_cell(words.numbers, one["score"]),
            number_cell(f"{one['train']:,}"),
            number_cell(f"{one['chosen']:,}" if one["chosen"] else MISSING),
            number_cell(f"{one['test']:,}"),
            Cell(one["model"]),
        ]
        for number, one in enumerate(summary["previous"]["rounds"] if "previous" in summary else [], 1)
    ]
    header = ["Round", f"Test {words.metric}", "In training", "Chosen by a model", "In test", "Model"]
    return Listing(header, rows).without_empty_columns()


def _result_text(candidate: CandidateSummary, search: SearchSummary) -> str:
    if candidate["rank"] is None:
        return why_unranked(candidate)
    is_tied = candidate["tied_with_best"] or search["importance"] == {}
    place = "best" if is_winner(candidate, search) else "tied" if is_tied else ""
    return ", ".join(filter(None, [place, "" if candidate["converged"] else "not converged"]))


def candidates(search: SearchSummary, words: Wording, limit: int) -> Listing:
    """List the best `limit` candidates. Many params share one column, to keep the table narrow."""
    numbers, varied = words.numbers, sorted(varied_params(search))
    apart, formats = len(varied) <= 3, param_formats(search)

    def param_cells(candidate: CandidateSummary) -> list[Cell]:
        params = candidate["params"]
        texts = {name: formats[name](params[name]) for name in varied if name in params}
        return [Cell(texts.get(name, MISSING)) for name in varied] if apart else [Cell(params_text(texts))]

    rows = [
        [
            number_cell(str(candidate["rank"] or "")),
            *param_cells(candidate),
            estimate_cell(numbers, candidate.get("estimate", candidate["score"])),
            Cell(_result_text(candidate, search)),
            number_cell(numbers.number(candidate["train_score"])),
            number_cell(numbers.span(candidate["batch_range"])),
        ]
        for candidate in ranked(search)[:limit]
    ]
    names = varied if apart else ["Settings"]
    return Listing(
        ["Rank", *names, f"Cross-validated {words.metric}", "Result", "On training data", "Batch range"], rows
    ).without_empty_columns()


def param_effects(search: SearchSummary, words: Wording) -> Listing:
    """List the numbers in the charts of importance and effects."""
    importance = search["importance"] or {}
    rows = [
        [
            Cell(params_text({name: effect["value"]})),
            estimate_cell(words.numbers, effect["score"]),
            estimate_cell(SHARES, importance.get(name)),
        ]
        for name in varied_params(search)
        for effect in search["effects"].get(name, [])
    ]
    header = ["Setting", f"Mean cross-validated {words.metric}", "The setting's share of the variation"]
    return Listing(header, rows).without_empty_columns()


def failures(search: SearchSummary) -> Listing:
    """List each reason for failure once, with the first candidate that gave it."""
    by_reason: dict[str, list[CandidateSummary]] = {}
    for candidate in search["candidates"]:
        if has_failed(candidate):
            by_reason.setdefault(candidate["error"] or "no score", []).append(candidate)
    rows = [
        [number_cell(f"{len(failed):,}"), Cell(params_text(failed[0]["params"])), Cell(shorten(reason, 300))]
        for reason, failed in by_reason.items()
    ]
    return Listing(["Failed", "For example", "Reason"], rows)


def field_metric(words: Wording) -> str:
    return words.metric.removeprefix("micro-").removeprefix("macro-")


def field_gain_title(summary: Summary) -> str:
    """Name the labels that the fields' verdicts are about."""
    for _, curve in fields_by_gain(summary):
        if (ahead := next_labels(curve)) and ahead["factor"] != 2:
            return f"Gain from {ahead['size'] - curve['today']['size']:,} more"
    return "Gain from doubling"


def field_outlooks(summary: Summary, words: Wording) -> Listing:
    """List each field's expected gain from the labels that the verdict is about."""
    rows = []
    for name, curve in fields_by_gain(summary):
        ahead = next_labels(curve)
        gain = estimate_cell(words.numbers, ahead["gain"] if ahead else None, signed=True)
        score = estimate_cell(words.numbers, curve["today"]["score"])
        rows.append([Cell(name), score, gain, Cell(VERDICTS[curve["verdict"]])])
    return Listing(["Field", f"Today's {field_metric(words)}", field_gain_title(summary), "More data"], rows)


def field_scores(summary: Summary) -> Listing:
    rows = [
        [
            Cell(name),
            *(estimate_cell(UNIT_SCORES, field["scores"].get(score)) for score in _SCORES),
            number_cell(UNIT_SCORES.number(field["ceiling"])),
            number_cell(f"{field['train']:,}"),
            number_cell(f"{field['test']:,}"),
        ]
        for name, field in summary.get("fields", {}).items()
    ]
    scores = ["Test F1", *(capital(metric_name(score)) for score in _SCORES[1:])]
    return Listing(["Field", *scores, "Ceiling", "In training", "In test"], rows).without_empty_columns()


def field_params(summary: Summary, words: Wording) -> Listing:
    rows = [
        [
            Cell(name),
            Cell(params_text(field["params"]) if field["own_params"] else "the overall best"),
            Cell(_matters_most(search)),
            estimate_cell(words.numbers, search["best"]["corrected"]),
        ]
        for name, field in summary.get("fields", {}).items()
        if (search := field.get("hyperparameters"))
    ]
    return Listing(
        ["Field", "Settings used", "Matters most", f"Cross-validated {field_metric(words)}"], rows
    ).without_empty_columns()


def _matters_most(search: SearchSummary) -> str:
    importance = search["importance"]
    if not importance:
        return MISSING if importance is None else "nothing"
    name = max(importance, key=lambda name: importance[name]["value"] or 0)
    return f"{name} ({SHARES.number(importance[name]['value'])})"


def metrics(summary: Summary) -> Listing:
    rows = [
        [Cell(capital(metric_name(metric))), estimate_cell(NumberFormat.for_score(score), score)]
        for metric, score in summary["test"].items()
    ]
    return Listing(["Metric", "On the test set"], rows)


def key_values(title: str, values: Mapping[str, Any]) -> Listing:
    """List a nested mapping with dotted names, leaving out what is not set."""

    def flat(prefix: str, nested: Mapping[str, Any]) -> Iterator[list[Cell]]:
        for name, value in nested.items():
            if isinstance(value, Mapping):
                yield from flat(f"{prefix}{name}.", value)
            elif value not in (None, []):
                text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
                yield [Cell(f"{prefix}{name}"), Cell(shorten(text, 1000))]

    return Listing([title, "Value"], list(flat("", values)))


def compared_runs(comparison: Comparison) -> Listing:
    """List each run's score and its difference from the first."""
    runs = comparison["runs"]
    numbers = NumberFormat.for_score(runs[0]["score"])

    def against_first(difference: Estimate | None) -> str:
        if difference is None or difference["value"] is None:
            return "not comparable"
        if not excludes_zero(difference):
            return "no clear difference"
        return "better" if (difference["value"] > 0) == comparison["greater_is_better"] else "worse"

    rows = [
        [
            Cell(run["name"] or run["folder"]),
            estimate_cell(numbers, run["score"]),
            estimate_cell(numbers, run["difference"], signed=True),
            Cell("baseline" if run is runs[0] else against_first(run["difference"])),
        ]
        for run in runs
    ]
    return Listing(
        ["Run", capital(metric_name(comparison["metric"])), "Difference", "Result"], rows
    ).without_empty_columns()


def families(summary: Summary, words: Wording) -> Listing:
    """List the model families that were compared, if there were several."""

    def standing(family: FamilySummary) -> str:
        if family["sample"]:
            return f"on a sample of {family['sample']:,}"
        return "chosen" if family["chosen"] else "not tried" if family["skipped"] else ""

    rows = [
        [
            Cell(family["name"], standing(family)),
            estimate_cell(words.numbers, family["score"]),
            estimate_cell(words.numbers, None if family["chosen"] else family["difference"], signed=True),
            estimate_cell(words.numbers, family["test"]),
        ]
        for family in summary["families"]
    ]
    header = ["Family", f"Cross-validated {words.metric}", "Difference", f"Test {words.metric}"]
    return Listing(header, rows if len(rows) > 1 else [])
