"""Charts a plan: what each lever should bring, and the chance of the target by budget."""

from sensitune.core.summary import Summary
from sensitune.report import plan_advice
from sensitune.report.charts import style
from sensitune.report.charts.style import BLUE, GREY, Figure, axis
from sensitune.report.wording import SHARES, Wording, counted


def levers(summary: Summary, words: Wording) -> Figure | None:
    """Chart the levers that change the model, in the plan's order."""
    listing = plan_advice.levers(summary, words)
    rows = [
        (name.text, action["gain"], words.numbers.estimate(action["gain"], signed=True))
        for action, (name, *_) in zip(summary.get("actions", []), listing.rows, strict=True)
        if not plan_advice.changes_no_model(action)
    ]
    return style.bar_chart(rows, f"Change in {words.metric}", ",~f")


def chances(summary: Summary, words: Wording) -> Figure | None:
    if not (plan := summary.get("plan")) or len(points := plan["chances"]) < 2:
        return None
    prices = [one["price"] for one in points]
    is_priced = None not in prices and any(prices)
    budgets = prices if is_priced else [one["labels"] for one in points]
    lines = [("Chosen by the model", [one["selected"] for one in points], {"color": BLUE})] * plan["chooses"]
    look = {"color": GREY, "dash": "dash"} if lines else {"color": BLUE}
    lines.append(("Drawn at random", [one["random"] for one in points], look))
    traces = [
        style.scatter(
            budgets,
            levels,
            [
                [name, counted(one["labels"], "more label"), SHARES.number(level)]
                for one, level in zip(points, levels, strict=True)
            ],
            name=name,
            line=line,
        )
        for name, levels, line in lines
    ]
    title = f"Budget ({words.currency})" if words.currency else "Budget"
    return style.figure(
        traces,
        300,
        xaxis=axis(title if is_priced else "More labels", tickformat=",~f", rangemode="tozero"),
        yaxis=axis("Chance of the target", tickformat=".0%", range=[-0.03, 1.03]),
    )
