"""Provides the colours, axes and traces that all charts share.

The colours are Okabe and Ito's, and never the only thing that tells marks apart.
"""

import html
from collections.abc import Sequence
from typing import Any

from sensitune.core.summary import Estimate
from sensitune.report.wording import plain, shorten

type Figure = dict[str, Any]
type PlotlyDict = dict[str, Any]

BLUE = "#0072b2"
PALE_BLUE = "rgba(0,114,178,0.14)"
ORANGE = "#d55e00"
PALE_ORANGE = "rgba(230,159,0,0.2)"
INK = "#1f2933"
GREY = "#7b8794"
RULE = "#e4e7eb"
# The height of a chart in the details of a class or field.
SMALL = 240
PAPER = "#ffffff"
BAR = "#8cc0dc"
SHADES = ("#f6fafd", "#bcdcee", "#5aa9d6")
# What the page puts in each colour's place in dark mode. The others suit both modes.
DARK_COLOURS = {
    PAPER: "#14181d",
    INK: "#e4e9ee",
    GREY: "#8f9ba8",
    RULE: "#303943",
    BLUE: "#56b4e9",
    PALE_BLUE: "rgba(86,180,233,0.2)",
    ORANGE: "#ff9248",
    BAR: "#2f6f96",
    **dict(zip(SHADES, ("#1a2129", "#1d4560", "#1c6ea4"), strict=True)),
}


def text(value: object, limit: int = 200) -> str:
    """Escape a value for Plotly, which reads tags, entities, and in a notebook TeX between dollars."""
    return html.escape(shorten(plain(value), limit), quote=False).replace("$", "&#36;")


def hover(*points: Sequence[str]) -> PlotlyDict:
    """Set the lines of text to show when the pointer is over each point."""
    return {"hoverinfo": "text", "hovertext": ["<br>".join(map(text, lines)) for lines in points]}


def scatter(x: Sequence[Any], y: Sequence[Any], tips: Sequence[Sequence[str]], **options: Any) -> PlotlyDict:
    """Build a trace of joined points, with each point's lines of hover text in `tips`."""
    return {"type": "scatter", "mode": "lines+markers", "x": x, "y": y, **hover(*tips), **options}


def axis(title: str = "", **options: Any) -> PlotlyDict:
    """Build an axis. Zooming is off, so that a finger on a chart scrolls the page."""
    look = {"gridcolor": RULE, "linecolor": GREY, "zeroline": False, "automargin": True, "fixedrange": True}
    return {
        "title": {"text": text(title, 60), "standoff": 10, "font": {"size": 13}},
        **look,
        "exponentformat": "none",
        **options,
    }


def named_ticks(names: Sequence[str], limit: int = 24) -> PlotlyDict:
    """Put names at 0, 1, 2 and so on, since Plotly would take some of them for numbers or dates."""
    return {
        "tickvals": list(range(len(names))),
        "ticktext": [text(name, limit) for name in names],
        "range": [-0.5, len(names) - 0.5],
        "showgrid": False,
    }


def values(estimates: Sequence[Estimate]) -> list[float | None]:
    return [estimate["value"] for estimate in estimates]


def error_bars(estimates: Sequence[Estimate], colour: str) -> PlotlyDict:
    def reach(start: float | None, end: float | None) -> float | None:
        return None if start is None or end is None else end - start

    return {
        "array": [reach(estimate["value"], estimate["high"]) for estimate in estimates],
        "arrayminus": [reach(estimate["low"], estimate["value"]) for estimate in estimates],
        "color": colour,
        "thickness": 1.3,
        "width": 3,
    }


def band(x: Sequence[float], estimates: Sequence[Estimate], colour: str) -> PlotlyDict:
    """Shade the area between the ends of the intervals."""
    known = [(at, e) for at, e in zip(x, estimates, strict=True) if None not in (e["low"], e["high"])]
    outline = [(at, e["high"]) for at, e in known] + [(at, e["low"]) for at, e in reversed(known)]
    return {
        "type": "scatter",
        "x": [at for at, _ in outline],
        "y": [level for _, level in outline],
        "mode": "none",
        "fill": "toself",
        "fillcolor": colour,
        "hoverinfo": "skip",
        "showlegend": False,
    }


def figure(traces: list[PlotlyDict], height: int, **layout: Any) -> Figure:
    common = {
        "height": height,
        "font": {"family": "system-ui, Helvetica, Arial, sans-serif", "size": 13, "color": INK},
        "margin": {"l": 8, "r": 12, "t": 12, "b": 8},
        "paper_bgcolor": PAPER,
        "plot_bgcolor": PAPER,
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "traceorder": "normal"},
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": PAPER, "bordercolor": GREY, "font": {"color": INK}},
        "dragmode": False,
    }
    return {"data": traces, "layout": common | layout}


def panels(charts: Sequence[tuple[list[PlotlyDict], PlotlyDict, PlotlyDict]], **layout: Any) -> Figure:
    """Arrange small charts two abreast. Each is given as its traces, its x axis and its y axis."""
    placed = []
    for index, (traces, x, y) in enumerate(charts):
        suffix = str(index + 1) if index else ""
        placed += [trace | {"xaxis": f"x{suffix}", "yaxis": f"y{suffix}"} for trace in traces]
        layout |= {f"xaxis{suffix}": x, f"yaxis{suffix}": y}
    columns = min(len(charts), 2)
    rows = -(-len(charts) // columns)
    grid = {"rows": rows, "columns": columns, "pattern": "independent", "xgap": 0.18, "ygap": 0.36}
    return figure(placed, 240 * rows, grid=grid, showlegend=False, **layout)


def bar_chart(rows: Sequence[tuple[str, Estimate, str]], title: str, tickformat: str) -> Figure | None:
    """Draw a bar with its interval for each (name, estimate, hover line). The first is on top."""
    rows = [row for row in reversed(rows) if row[1]["value"] is not None]
    if not rows:
        return None
    estimates = [estimate for _, estimate, _ in rows]
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": values(estimates),
        "y": list(range(len(rows))),
        "width": 0.6,
        "marker": {"color": BAR},
        "error_x": error_bars(estimates, INK),
        **hover(*([name, line] for name, _, line in rows)),
    }
    return figure(
        [bars],
        80 + 28 * len(rows),
        xaxis=axis(title, tickformat=tickformat, zeroline=True, zerolinecolor=GREY, tickangle=0),
        yaxis=axis(**named_ticks([name for name, _, _ in rows], 52), ticklabelstandoff=6),
        showlegend=False,
        # Anywhere in its row, so that a bar of no length answers too.
        hovermode="y",
    )
