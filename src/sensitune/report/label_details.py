"""Builds the table of every class or field, and the details that each of its rows opens to."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from sensitune.core.summary import (
    CurveSummary,
    Estimate,
    FieldSummary,
    LabelOutlook,
    LabelThreshold,
    Summary,
)
from sensitune.report import automation_advice, quotes
from sensitune.report.charts import automation, curve
from sensitune.report.charts.style import Figure
from sensitune.report.listings import (
    VERDICTS,
    Cell,
    Listing,
    estimate_cell,
    field_gain_title,
    field_metric,
    number_cell,
)
from sensitune.report.queries import fields_by_gain, forecasts, next_labels
from sensitune.report.quotes import ErrorGroup, ErrorList
from sensitune.report.wording import MISSING, PERCENTAGES, UNIT_SCORES, Wording, capital, counted, params_text


@dataclass(frozen=True)
class Details:
    """Holds what one class or field opens to. Each chart comes with its caption."""

    sentences: list[str]
    charts: list[tuple[Figure, str]]
    errors: list[ErrorList]


def label_table(summary: Summary, words: Wording) -> tuple[Listing, list[Details]]:
    """Return a row for each class or field, the largest expected gain first, and each row's details."""
    thresholds = {str(one["label"]): one for one in summary.get("thresholds", {}).get("labels", [])}
    if "fields" in summary:
        header = ["Most often taken for", field_gain_title(summary), "More data"]
        rows = list(_fields(summary, thresholds, words))
    else:
        header = ["Most often taken for", "Gain from doubling"]
        rows = list(_classes(summary, thresholds, words))
    header = [
        capital(words.label),
        "Test F1",
        "Precision",
        "Recall",
        "Errors",
        *header,
        "In training",
        "In test",
    ]
    listing = Listing(header, [cells for cells, _ in rows]).without_empty_columns()
    return listing, [details for _, details in rows]


def _classes(
    summary: Summary, thresholds: Mapping[str, LabelThreshold], words: Wording
) -> Iterator[tuple[list[Cell], Details]]:
    data, dataset = summary["data"], summary.get("dataset")
    trained = dict(zip(map(str, data["labels"]), data["label_counts"], strict=False))
    outlooks = {str(one["label"]): one for one in dataset["classes"]} if dataset else {}
    # A summary of format 1 has the scores in its curve alone, and no count of errors.
    scored: list[Any] = [*(summary.get("classes") or outlooks.values())]
    places = {name: place for place, name in enumerate(outlooks)}
    outgoing: dict[str, list[ErrorGroup]] = defaultdict(list)
    incoming: dict[str, list[ErrorGroup]] = defaultdict(list)
    for confusion in summary["confusions"]:
        label, predicted = str(confusion["label"]), str(confusion["predicted"])
        group = quotes.documents("", confusion["count"], confusion["examples"], words)
        outgoing[label].append(group._replace(title="Taken for", other=predicted))
        incoming[predicted].append(group._replace(title="Should be", other=label))

    for row in sorted(scored, key=lambda row: (places.get(str(row["label"]), 0), row["f1"]["value"] or 0)):
        name = str(row["label"])
        outlook = outlooks.get(name)
        gain = outlook["gain"] if outlook and dataset and forecasts(dataset) else None
        count = row["missed"]["count"] + row["surplus"]["count"] if "missed" in row else None
        count = 0 if row["f1"]["value"] == 1 else count
        cells = [
            Cell(name),
            *_score_cells(row["f1"], row["precision"], row["recall"]),
            _errors_cell(count, row["test"]),
            _commonest(outgoing[name]),
            estimate_cell(UNIT_SCORES, gain, signed=True),
            number_cell(f"{trained[name]:,}" if name in trained else ""),
            number_cell(f"{row['test']:,}"),
        ]
        sentences = [
            _no_errors(count, row["test"], words.items(row["test"], "test")),
            _class_outlook(gain, words) if dataset and forecasts(dataset) else "",
            automation_advice.label_threshold(thresholds.get(name), summary),
        ]
        charts = list(_class_chart(outlook, dataset, summary, words)) if outlook and dataset else []
        if "missed" in row:
            errors = quotes.class_errors(row, outgoing[name], incoming[name], summary["task"], words)
        else:
            both = ErrorList("Missed", outgoing[name]), ErrorList("Wrongly given", incoming[name])
            errors = [one for one in both if one.groups]
        yield cells, Details(list(filter(None, sentences)), charts, errors)


def _class_outlook(gain: Estimate | None, words: Wording) -> str:
    if gain is None:
        return (
            f"Too few {words.item}s of this {words.label} were scored to say what more data would bring it."
        )
    return f"Twice the data should change its F1 by {UNIT_SCORES.estimate(gain, signed=True)}."


def _class_chart(
    outlook: LabelOutlook, dataset: CurveSummary, summary: Summary, words: Wording
) -> Iterator[tuple[Figure, str]]:
    if len(points := outlook.get("curve", [])) > 1:
        scores = [(point["size"], UNIT_SCORES.number(point["f1"]["value"])) for point in points]
        yield curve.class_curve(outlook, dataset, words), _curve_caption("F1", scores, dataset, summary)


def _curve_caption(
    metric: str, scores: list[tuple[int, str]], dataset: CurveSummary, summary: Summary
) -> str:
    measured = ", ".join(f"{score} at {size:,}" for size, score in scores)
    caption = f"{capital(metric)} by the size of the whole training set: {measured}."
    if dataset["scored"] > summary["data"]["test"]:
        caption += " The curve is scored on more than the test set, so it differs from the test score above."
    return caption


def _fields(
    summary: Summary, thresholds: Mapping[str, LabelThreshold], words: Wording
) -> Iterator[tuple[list[Cell], Details]]:
    fields = summary["fields"]
    outgoing: dict[str, list[ErrorGroup]] = defaultdict(list)
    incoming: dict[str, list[ErrorGroup]] = defaultdict(list)
    for name, field in fields.items():
        for confusion in field.get("confusions", []):
            group = quotes.values("", confusion["count"], confusion["examples"])
            outgoing[name].append(group._replace(title="Taken for", other=confusion["predicted"]))
            incoming[confusion["predicted"]].append(group._replace(title="Should be", other=name))

    for name in dict.fromkeys([*dict(fields_by_gain(summary)), *fields]):
        field = fields[name]
        scores, dataset = field["scores"], field.get("dataset")
        ahead = next_labels(dataset) if dataset else None
        count = sum(kind["count"] for kind in field["errors"])
        precision, recall = (
            scores[one]["value"] if one in scores else None for one in ("precision", "recall")
        )
        cells = [
            Cell(name),
            *_score_cells(scores.get("f1"), precision, recall),
            _errors_cell(count, field["test"]),
            _commonest(outgoing[name]),
            estimate_cell(words.numbers, ahead["gain"] if ahead else None, signed=True),
            Cell(VERDICTS[dataset["verdict"]] if dataset else MISSING),
            number_cell(f"{field['train']:,}"),
            number_cell(f"{field['test']:,}"),
        ]
        sentences = [
            _no_errors(count, field["test"], counted(field["test"], "test value")),
            _field_outlook(dataset, words) if dataset else "",
            _ceiling(field),
            automation_advice.label_threshold(thresholds.get(name), summary),
            f"It has its own settings: {params_text(field['params'])}." if field["own_params"] else "",
        ]
        errors = quotes.field_error_lists(field, outgoing[name], incoming[name])
        yield (
            cells,
            Details(list(filter(None, sentences)), list(_field_charts(name, field, summary, words)), errors),
        )


def _field_outlook(dataset: CurveSummary, words: Wording) -> str:
    if (ahead := next_labels(dataset)) is None:
        return "Nothing can be forecast for this field."
    more, gain = words.items(ahead["size"] - dataset["today"]["size"], "more"), ahead["gain"]
    return f"{more} should change its {field_metric(words)} by {words.numbers.estimate(gain, signed=True)}."


def _ceiling(field: FieldSummary) -> str:
    if field["ceiling"] is None or round(field["ceiling"], 3) == 1:
        return ""
    return f"{PERCENTAGES.number(1 - field['ceiling'])} of its labelled values are not in the text."


def _field_charts(
    name: str, field: FieldSummary, summary: Summary, words: Wording
) -> Iterator[tuple[Figure, str]]:
    if dataset := field.get("dataset"):
        points = curve.measured_points(dataset)
        scores = [(point["size"], words.numbers.number(point["score"]["value"])) for point in points]
        yield (
            curve.field_curve(dataset, field_metric(words), words),
            _curve_caption(field_metric(words), scores, dataset, summary),
        )
    if len(field["automation"]) > 1:
        caption = "Precision when values are accepted from the most confident down."
        yield automation.field_precision(name, field["automation"]), caption


def _score_cells(f1: Estimate | None, precision: float | None, recall: float | None) -> list[Cell]:
    return [
        estimate_cell(UNIT_SCORES, f1),
        *(number_cell(UNIT_SCORES.number(one)) for one in (precision, recall)),
    ]


def _errors_cell(count: int | None, tested: int) -> Cell:
    if count == 0:
        return Cell("no errors", numeric=True, order=0) if tested else number_cell("not tested")
    return number_cell(MISSING if count is None else f"{count:,}")


def _no_errors(count: int | None, tested: int, extent: str) -> str:
    if not tested:
        return "It does not occur in the test set."
    return f"The model makes no errors on its {extent}." if count == 0 else ""


def _commonest(groups: list[ErrorGroup]) -> Cell:
    return Cell(groups[0].other or "", f"{groups[0].times:,}") if groups else Cell(MISSING)
