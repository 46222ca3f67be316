"""Charts the candidates' scores, and each param's effect and importance."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from sensitune.core.params import param_key
from sensitune.core.summary import CandidateSummary, SearchSummary
from sensitune.report.charts import style
from sensitune.report.charts.style import BLUE, GREY, INK, ORANGE, Figure, PlotlyDict, axis, hover, values
from sensitune.report.queries import is_winner, ranked, varied_params, why_unranked
from sensitune.report.wording import SHARES, Wording, params_text, value_format

# A numeric param with more values than this gets a number line, not a name for each.
_MAX_NAMED_TICKS = 14
MAX_EFFECTS = 12
_UNSET = "(not set)"
_SHADES = [list(stop) for stop in zip((0, 0.6, 1), style.SHADES, strict=True)]


class ParamAxis(NamedTuple):
    """Holds an axis and each value's position on it. `names` is empty for a number line."""

    positions: list[Any]
    names: list[str]
    axis: PlotlyDict


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _param_axis(name: str, param_values: Sequence[Any], search: SearchSummary) -> ParamAxis:
    """Place a param's values on a number line if they are many or random, and else at named ticks."""
    given: list[Any] = [row["params"].get(name) for row in search["candidates"]]
    tried = sorted(set(filter(_is_number, given)))
    # Drawn values are each tried once, and have too many digits to serve as names.
    drawn = len(tried) == len(search["candidates"]) > 5 and any(float(f"{n:.4g}") != n for n in tried)
    if drawn or len(tried) > _MAX_NAMED_TICKS:
        positions = [value if _is_number(value) else None for value in param_values]
        # Log-uniform draws crowd towards the low end.
        skewed = tried[0] > 0 and tried[len(tried) // 2] < tried[-1] / 4 and tried[-1] > 30 * tried[0]
        if not skewed:
            return ParamAxis(positions, [], axis(name, nticks=6))
        step = math.ceil(math.log10(tried[-1] / tried[0]) / 6)
        return ParamAxis(positions, [], axis(name, nticks=6, type="log", exponentformat="power", dtick=step))
    numbers = sorted(filter(_is_number, param_values))
    distinct = {param_key(value): value for value in [*numbers, *param_values]}
    names = list(map(value_format(param_values), distinct.values()))
    place = {identity: index for index, identity in enumerate(distinct)}
    positions = [place[param_key(value)] for value in param_values]
    return ParamAxis(positions, names, axis(name, **style.named_ticks(names)))


def candidate_scores(search: SearchSummary, words: Wording) -> Figure | None:
    """Chart the scores as a heat map over the two most important params, or else as points."""
    candidates, varied = ranked(search), varied_params(search)
    axes = [
        _param_axis(name, [row["params"].get(name, _UNSET) for row in candidates], search)
        for name in varied[:2]
    ]
    if "adaptive" not in search and len(axes) == 2 and all(param_axis.names for param_axis in axes):
        across, down = sorted(axes, key=lambda param_axis: len(param_axis.names))
        return _heat_map(candidates, across, down, search, words)
    return _points(candidates, axes, search, words) if candidates[0]["rank"] else None


def _describe(candidate: CandidateSummary, words: Wording) -> list[str]:
    result = words.numbers.estimate(candidate["score"]) if candidate["rank"] else why_unranked(candidate)
    return [*(params_text({name: value}) for name, value in candidate["params"].items()), result]


def _shading(candidates: Sequence[CandidateSummary], words: Wording) -> tuple[float, float]:
    """Return the ends of the colour scale. The worst few share a shade, or they would wash out the rest."""
    scores = [
        score for row in candidates if row["rank"] and (score := row["score"]["value"]) is not None
    ] or [0]
    poor, best = scores[(len(scores) - 1) * 5 // 6], scores[0]
    # Differences well inside the winner's interval must not look dramatic.
    low, high = candidates[0]["score"]["low"], candidates[0]["score"]["high"]
    reach = max(abs(best - poor), (high or 0) - (low or 0)) or 1
    return (best - reach, best) if words.greater_is_better else (best, best + reach)


def _heat_map(
    candidates: Sequence[CandidateSummary],
    across: ParamAxis,
    down: ParamAxis,
    search: SearchSummary,
    words: Wording,
) -> Figure:
    cells: dict[tuple[int, int], CandidateSummary] = {}
    for candidate, column, row in zip(candidates, across.positions, down.positions, strict=True):
        cells.setdefault((row, column), candidate)
    grid = [
        [cells.get((row, column)) for column in range(len(across.names))] for row in range(len(down.names))
    ]

    def label(candidate: CandidateSummary) -> str:
        if candidate["rank"] is None:
            return why_unranked(candidate).partition(" after")[0]
        mark = " ★" if is_winner(candidate, search) else " ●" if candidate["tied_with_best"] else ""
        return words.numbers.number(candidate["score"]["value"]) + mark

    low, high = _shading(list(cells.values()), words)
    heat = {
        "type": "heatmap",
        "z": [[cell["score"]["value"] if cell and cell["rank"] else None for cell in row] for row in grid],
        "text": [[label(cell) if cell else "" for cell in row] for row in grid],
        "texttemplate": "%{text}",
        "textfont": {"color": INK},
        "hoverinfo": "text",
        "hovertext": [
            hover(*(_describe(cell, words) if cell else [] for cell in row))["hovertext"] for row in grid
        ],
        "colorscale": _SHADES,
        "reversescale": not words.greater_is_better,
        "zmin": low,
        "zmax": high,
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
    }
    rows = down.axis | {
        "range": [len(down.names) - 0.5, -0.5],
        "showline": False,
        "ticks": "",
        "ticklabelstandoff": 6,
    }
    columns = across.axis | {"side": "top", "showline": False, "ticks": ""}
    return style.figure([heat], 80 + 32 * len(down.names), xaxis=columns, yaxis=rows)


def _points(
    candidates: Sequence[CandidateSummary], axes: list[ParamAxis], search: SearchSummary, words: Wording
) -> Figure:
    """Plot each candidate's score against the most important param."""
    along = axes[0] if axes else _param_axis("", ["the only candidate"], search)
    groups: dict[str, list[tuple[Any, CandidateSummary]]] = {
        "Stopped early": [],
        "Other": [],
        "Tied with the best": [],
        "Best": [],
    }
    for position, row in zip(along.positions, candidates, strict=True):
        if row["rank"]:
            group = "Tied with the best" if row["tied_with_best"] else "Other"
            groups["Best" if is_winner(row, search) else group].append((position, row))
        elif "estimate" in row:
            groups["Stopped early"].append((position, row))
    markers = [
        {"color": GREY, "symbol": "x-thin-open", "size": 7},
        {"color": GREY, "symbol": "circle-open", "size": 8},
        {"color": BLUE, "size": 8},
        {"color": ORANGE, "symbol": "star", "size": 15, "line": {"color": style.PAPER, "width": 1}},
    ]
    traces = []
    for (name, members), marker in zip(groups.items(), markers, strict=True):
        scores = [row.get("estimate", row["score"]) for _, row in members]
        positions, tips = [at for at, _ in members], [_describe(row, words) for _, row in members]
        trace = style.scatter(positions, values(scores), tips, name=name, mode="markers", marker=marker)
        if name == "Best" or len(candidates) == len(along.names):
            trace["error_y"] = style.error_bars(scores, GREY)
        traces.append(trace)
    return style.figure(
        [trace for trace in traces if trace["x"]], 340, xaxis=along.axis, yaxis=axis(words.axis)
    )


def progress(search: SearchSummary, words: Wording) -> Figure | None:
    """Chart an adaptive search's best score against the fits spent, within the winner's interval."""
    if not (adaptive := search.get("adaptive")):
        return None
    leaders = [search["candidates"][leader["candidate"]] for leader in adaptive["progress"]]
    fits = [*(leader["fits"] for leader in adaptive["progress"]), adaptive["fits"]]
    leaders.append(leaders[-1])
    scores = [leader["score"] for leader in leaders]
    tips = [
        [f"after {count:,} fits", *_describe(row, words)] for count, row in zip(fits, leaders, strict=True)
    ]
    line = style.scatter(fits, values(scores), tips, line={"color": BLUE, "width": 2, "shape": "hv"})
    line["marker"] = {"color": BLUE, "size": [8] * (len(fits) - 1) + [0]}
    noise = style.band([0, fits[-1]], scores[-1:] * 2, style.PALE_BLUE)
    return style.figure(
        [noise, line], 300, xaxis=axis("Fits", rangemode="tozero"), yaxis=axis(words.axis), showlegend=False
    )


def effects(search: SearchSummary, words: Wording) -> Figure | None:
    """Draw a panel per param, all on one score axis so that a flat line looks flat."""
    varied = varied_params(search)
    names = [name for name in varied if len(search["effects"].get(name, [])) > 1]
    if not names or len(varied) < 2:
        return None
    charts = []
    for name in names[:MAX_EFFECTS]:
        points = search["effects"][name]
        param_values, scores = [point["value"] for point in points], [point["score"] for point in points]
        along = _param_axis(name, param_values, search)
        tips = [[params_text({name: p["value"]}), words.numbers.estimate(p["score"])] for p in points]
        trace = style.scatter(along.positions, values(scores), tips, error_y=style.error_bars(scores, INK))
        trace |= {"line": {"color": BLUE, "width": 2}, "marker": {"color": BLUE, "size": 8}}
        if not all(map(_is_number, param_values)):
            trace["mode"] = "markers"
        charts.append(([trace], along.axis, axis(matches="y") if name != names[0] else axis(words.axis)))
    return style.panels(charts)


def importance(search: SearchSummary) -> Figure | None:
    by_name = search["importance"] or {}
    shares = [(name, by_name[name]) for name in varied_params(search) if name in by_name]
    if len(shares) < 2:
        return None
    if search["interaction"]:
        shares.append(("(in combination)", search["interaction"]))
    rows = [(name, share, SHARES.estimate(share)) for name, share in shares]
    return style.bar_chart(rows, "Share of the variation", ".0%")
