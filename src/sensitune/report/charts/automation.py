"""Charts the share of extracted values accepted unchecked against their precision."""

from collections.abc import Sequence

from sensitune.core.summary import AutomationPoint, Summary
from sensitune.report.charts import style
from sensitune.report.charts.style import BLUE, GREY, Figure, PlotlyDict, axis, values
from sensitune.report.wording import PERCENTAGES, SHARES, UNIT_SCORES

_FIELD_COLOURS = ("#d55e00", "#009e73", "#cc79a7", "#e69f00")
_FIELD_DASHES = ("dash", "dot", "dashdot", "longdash")


def precision_by_share(summary: Summary) -> Figure | None:
    if not (overall := summary.get("automation")):
        return None
    fields = {
        name: field["automation"] for name, field in summary.get("fields", {}).items() if field["automation"]
    }
    if len(fields) <= len(_FIELD_COLOURS):
        lines = [
            _line(name, points, {"color": colour, "dash": dash, "width": 1.5})
            for (name, points), colour, dash in zip(
                fields.items(), _FIELD_COLOURS, _FIELD_DASHES, strict=False
            )
        ]
    else:
        # More lines than colours would be a tangle. Hovering names each, and its details show it alone.
        lines = [
            _line(name, points, {"color": GREY, "width": 1})
            | {"name": "Each field", "legendgroup": "fields", "showlegend": index == 0, "opacity": 0.7}
            for index, (name, points) in enumerate(fields.items())
        ]
    return _chart("All fields", overall, lines, 380)


def field_precision(name: str, points: Sequence[AutomationPoint]) -> Figure:
    return _chart(name, points, [], style.SMALL)


def _chart(name: str, points: Sequence[AutomationPoint], others: list[PlotlyDict], height: int) -> Figure:
    shares, precisions = [point["share"] for point in points], [point["precision"] for point in points]
    return style.figure(
        [
            style.band(shares, precisions, style.PALE_BLUE),
            *others,
            _line(name, points, {"color": BLUE, "width": 3}),
        ],
        height,
        xaxis=axis("Share of predicted values accepted", tickformat=".0%", range=[0, 1.01]),
        yaxis=axis("Precision", tickformat="~%"),
        showlegend=bool(others),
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
