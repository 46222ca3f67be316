"""Charts the learning curve, its forecast, and the gain expected for each class or field."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle
from typing import Any

from sensitune.core.summary import CurveSummary, Estimate, FamilySummary, LabelOutlook, Step, Summary
from sensitune.report.charts import style
from sensitune.report.charts.style import BLUE, GREY, INK, ORANGE, Figure, PlotlyDict, axis, values
from sensitune.report.queries import distinct_sizes, fields_by_gain, forecasts, label_gains
from sensitune.report.wording import UNIT_SCORES, Wording, capital, shorten

MAX_BARS = 20
_FAMILY_LINES = [
    {"color": color, "width": 1.5, "dash": dash}
    for color, dash in ((GREY, "solid"), ("#009e73", "dashdot"), ("#cc79a7", "longdash"), (INK, "dot"))
]


def learning_curve(curve: CurveSummary, words: Wording, families: Sequence[FamilySummary] = ()) -> Figure:
    traces, sizes = _curve_traces(curve, words, f"Training {words.item}s (log scale)")
    if others := [family for family in families if family["curve"]]:
        traces[1]["name"] = capital(next(family["phrase"] for family in families if family["chosen"]))
        traces += [_family_line(*pair, curve, words) for pair in zip(others, cycle(_FAMILY_LINES))]
    return style.figure(traces, 380, xaxis=sizes, yaxis=axis(words.axis), shapes=_guides(curve, words))


def _family_line(family: FamilySummary, line: PlotlyDict, curve: CurveSummary, words: Wording) -> PlotlyDict:
    """Draw another family at its paired difference from the chosen one, which is steadier than its score."""
    chosen = {step["size"]: step["score"]["value"] for step in (*curve["steps"], *curve["ladder"])}
    points = [
        (point["size"], base + difference["value"], difference)
        for point in family["curve"]
        if (difference := point["difference"])
        and difference["value"] is not None
        and (base := chosen.get(point["size"])) is not None
    ]
    tips = [
        [capital(family["phrase"]), words.items(size), words.gain(difference, signed=True)]
        for size, _, difference in points
    ]
    sizes, scores = [point[0] for point in points], [point[1] for point in points]
    return style.scatter(sizes, scores, tips, name=capital(family["phrase"]), line=line, marker={"size": 6})


def field_curves(summary: Summary, words: Wording) -> Figure | None:
    charts = [
        (*_curve_traces(curve, words, f"Training {words.item}s"), axis(shorten(name, 30)))
        for name, curve in fields_by_gain(summary)
    ]
    return style.panels(charts) if charts else None


def field_curve(curve: CurveSummary, metric: str, words: Wording) -> Figure:
    traces, sizes = _curve_traces(curve, words, f"Training {words.item}s")
    return style.figure(traces, style.SMALL, xaxis=sizes, yaxis=axis(capital(metric)))


def class_curve(outlook: LabelOutlook, curve: CurveSummary, words: Wording) -> Figure:
    """Chart one class's F1 by training size, and what twice the data should make of it."""
    sizes, scores = [one["size"] for one in outlook["curve"]], [one["f1"] for one in outlook["curve"]]
    line = _score_line(
        sizes, scores, replace(words, numbers=UNIT_SCORES), name="Measured", line={"color": BLUE}
    )
    traces = [style.band(sizes, scores, style.PALE_BLUE), line]
    if forecasts(curve) and "doubled" in outlook:
        ends, levels = [sizes[-1], 2 * curve["today"]["size"]], [scores[-1]["value"], outlook["doubled"]]
        tips = [
            [words.items(size), UNIT_SCORES.number(level)] for size, level in zip(ends, levels, strict=True)
        ]
        look = {
            "line": {"color": ORANGE, "dash": "dash"},
            "marker": {"symbol": "diamond", "size": [0, 10], "opacity": 1},
        }
        traces.append(style.scatter(ends, levels, tips, name="Forecast", **look))
        sizes = [*ends, *sizes]
    return style.figure(
        traces, style.SMALL, xaxis=_size_axis(f"Training {words.item}s", sizes), yaxis=axis("F1")
    )


def measured_points(curve: CurveSummary) -> list[Step]:
    """Return the sizes to draw, smallest first. Steps would hide one another, and have their own chart."""
    return distinct_sizes([curve["steps"][0], *curve["ladder"]] if curve["ladder"] else curve["steps"])[::-1]


def _curve_traces(curve: CurveSummary, words: Wording, title: str) -> tuple[list[PlotlyDict], PlotlyDict]:
    """Return a learning curve's traces and its axis of training sizes."""
    points = measured_points(curve)
    sizes, scores = [point["size"] for point in points], [point["score"] for point in points]
    line = _score_line(sizes, scores, words, name="Measured", marker={"size": 8})
    line["line"] = {"color": BLUE, "width": 2.5}
    named = [curve["today"]["size"], *(ahead["size"] for ahead in forecasts(curve)), *sizes]
    return (
        [style.band(sizes, scores, style.PALE_BLUE), line, *_forecast(curve, words)],
        _size_axis(title, named),
    )


def _size_axis(title: str, sizes: list[int]) -> PlotlyDict:
    ticks = _spaced_ticks(sizes)
    return axis(title, type="log", tickvals=ticks, ticktext=[f"{tick:,}" for tick in ticks], tickangle=0)


def _score_line(
    sizes: list[int], scores: list[Estimate], words: Wording, *, signed: bool = False, **options: Any
) -> PlotlyDict:
    pairs = zip(sizes, scores, strict=True)
    tips = [[words.items(size), words.numbers.estimate(score, signed=signed)] for size, score in pairs]
    return style.scatter(sizes, values(scores), tips, **options)


def _spaced_ticks(sizes: list[int]) -> list[int]:
    """Keep the sizes that leave room for their labels on a phone. Earlier ones take precedence."""
    room = math.log(max(sizes) / min(sizes)) / 7
    kept: list[int] = []
    for size in sizes:
        if all(abs(math.log(size / other)) > room for other in kept):
            kept.append(size)
    return sorted(kept)


def _forecast(curve: CurveSummary, words: Wording) -> list[PlotlyDict]:
    named = forecasts(curve)
    if not named:
        return []
    full = curve["steps"][0]
    by_size = {full["size"]: full["score"]} | {at["size"]: at["score"] for at in [*curve["band"], *named]}
    sizes = sorted(by_size)
    scores = [by_size[size] for size in sizes]
    marked = {curve["today"]["size"], *(ahead["size"] for ahead in named)} - {full["size"]}
    marker = {"symbol": "diamond", "size": [10 * (size in marked) for size in sizes], "opacity": 1}
    line = _score_line(sizes, scores, words, name="Forecast", marker=marker)
    line["line"] = {"color": ORANGE, "width": 2.5, "dash": "dash"}
    return [style.band(sizes, scores, style.PALE_ORANGE), line]


def _guides(curve: CurveSummary, words: Wording) -> list[PlotlyDict]:
    """Draw dotted lines at today's size and at the target score."""
    dotted = {"type": "line", "line": {"color": GREY, "width": 1, "dash": "dot"}}
    label = {"textposition": "start", "textangle": 0, "xanchor": "left", "yanchor": "bottom"}
    owned = curve["today"]["size"]
    upright = {"x0": owned, "x1": owned, "yref": "paper", "y0": 0, "y1": 1}
    # With no forecast, today is at the chart's right edge.
    today = {"text": " today ", "xanchor": "left" if forecasts(curve) else "right"}
    guides = [dotted | upright | {"label": label | today}]
    if target := curve["target"]:
        level = {"xref": "paper", "x0": 0, "x1": 1, "y0": target["score"], "y1": target["score"]}
        name = f"target {words.numbers.number(target['score'])}"
        guides.append(dotted | level | {"label": label | {"text": name, "yanchor": "top"}})
    return guides


def close_up(curve: CurveSummary, words: Wording) -> Figure | None:
    """Chart the last steps as changes from the full set: being paired, those have narrow intervals."""
    steps = distinct_sizes(curve["steps"])
    # Experiments may be scored on different rows, so each is set against its own full set.
    full = {t["experiment"]: t["score"]["value"] for t in steps[0]["experiments"]}
    if len(steps) < 2 or steps[0]["score"]["value"] is None:
        return None
    sizes, changes = [step["size"] for step in steps], [step["change"] for step in steps]
    trained = [
        (t, score - base)
        for step in steps
        for t in step["experiments"]
        if (score := t["score"]["value"]) is not None
        and (base := full.get(t["experiment"], steps[0]["score"]["value"])) is not None
    ]
    singles = style.scatter(
        [t["size"] for t, _ in trained],
        [change for _, change in trained],
        [[f"Experiment {t['experiment']}", words.numbers.estimate(t["score"])] for t, _ in trained],
        name="One experiment",
        mode="markers",
        marker={"color": GREY, "size": 5, "symbol": "circle-open"},
    )
    mean = _score_line(sizes, changes, words, signed=True, name="Mean", line={"color": BLUE, "width": 2.5})
    whole_ticks = {"dtick": 1} if sizes[0] - sizes[-1] < 10 else {}
    return style.figure(
        [style.band(sizes, changes, style.PALE_BLUE), singles, mean],
        300,
        xaxis=axis(f"Training {words.item}s", tickformat=",", tickangle=0, **whole_ticks),
        yaxis=axis(f"Change in {words.metric}", zeroline=True, zerolinecolor=INK, zerolinewidth=1),
    )


def gains(summary: Summary, words: Wording) -> Figure | None:
    """Chart the classes or fields that twice the data should improve most."""
    largest = label_gains(summary)[:MAX_BARS]
    rows = [(name, gain, UNIT_SCORES.estimate(gain, signed=True)) for name, gain in largest]
    return style.bar_chart(rows, f"Gain in {words.metric if 'fields' in summary else 'F1'}", "~f")
