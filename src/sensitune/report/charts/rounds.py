"""Charts the labelling rounds so far."""

from sensitune.core.summary import Summary
from sensitune.report.charts import style
from sensitune.report.charts.style import BLUE, INK, Figure, axis, values
from sensitune.report.wording import Wording


def scores_by_round(summary: Summary, words: Wording) -> Figure | None:
    """Chart each round's test score. Rounds are evenly spaced, since one of corrections adds no rows."""
    if not (previous := summary.get("previous")):
        return None
    rounds = previous["rounds"]
    scores = [one["score"] for one in rounds]
    names = [str(number) for number in range(1, len(rounds) + 1)]
    tips = [
        [f"Round {name}", words.items(one["train"], "training"), words.numbers.estimate(one["score"])]
        for name, one in zip(names, rounds, strict=True)
    ]
    look = {
        "line": {"color": BLUE, "width": 2.5},
        "marker": {"size": 8},
        "error_y": style.error_bars(scores, INK),
    }
    line = style.scatter(list(range(len(rounds))), values(scores), tips, **look)
    return style.figure([line], 260, xaxis=axis("Round", **style.named_ticks(names)), yaxis=axis(words.axis))
