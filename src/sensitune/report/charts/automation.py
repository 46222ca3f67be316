"""Charts the share of extracted values accepted unchecked against their precision."""

from collections.abc import Sequence

from sensitune.core.summary import AutomationPoint, Summary
from sensitune.report.charts import style
from sensitune.report.charts.style import BLUE, Figure, PlotlyDict, axis, values
from sensitune.report.wording import PERCENTAGES, SHARES, UNIT_SCORES

_FIELD_COLOURS = ("#d55e00", "#009e73", "#cc79a7", "#e69f00")
_FIELD_DASHES = ("dash", "dot", "dashdot")


def precision_by_share(summary: Summary) -> Figure | None:
    if not (overall := summary.get("automation")):
        return None
    shares, precisions = [point["share"] for point in overall], [point["precision"] for point in overall]
    traces = [style.band(shares, precisions, style.PALE_BLUE)]
    traces.append(_line("All fields", overall, {"color": BLUE, "width": 3}))
    fields = {
        name: field["automation"] for name, field in summary.get("fields", {}).items() if field["automation"]
    }
    # More lines than colours would be a tangle, so the rest wait for a click on the legend.
    for index, (name, points) in enumerate(list(fields.items())[: style.MAX_PANELS]):
        look = {"color": _FIELD_COLOURS[index % 4], "dash": _FIELD_DASHES[index % 3], "width": 1.5}
        traces.append(_line(name, points, look) | {"visible": index < len(_FIELD_COLOURS) or "legendonly"})
    return style.figure(
        traces,
        380,
        xaxis=axis("Share of predicted values accepted", tickformat=".0%", range=[0, 1.01]),
        yaxis=axis("Precision of those accepted", tickformat="~%"),
    )


def _line(name: str, points: Sequence[AutomationPoint], look: PlotlyDict) -> PlotlyDict:
    def describe(point: AutomationPoint) -> list[str]:
        share, least = SHARES.number(point["share"]), UNIT_SCORES.number(point["confidence"])
        return [
            name,
            f"{share} accepted, from confidence {least}",
            f"precision {PERCENTAGES.estimate(point['precision'])}",
        ]

    shares, precisions = [point["share"] for point in points], [point["precision"] for point in points]
    options = {"name": style.text(name, 30), "mode": "lines" if len(points) > 1 else "markers", "line": look}
    return style.scatter(shares, values(precisions), list(map(describe, points)), **options)
