"""Builds a summary's charts, as plain Plotly figure dictionaries."""

from sensitune.core.summary import Summary
from sensitune.report.charts import automation, curve, plan, rounds, search
from sensitune.report.charts.style import Figure
from sensitune.report.wording import Wording


def figures(summary: Summary) -> dict[str, Figure]:
    """Return the figures by name, the main one first. A figure with nothing to show is left out."""
    words = Wording.of(summary)
    drawn: dict[str, Figure | None] = {}
    if dataset := summary.get("dataset"):
        drawn["curve"] = curve.learning_curve(dataset, words, summary["families"])
        drawn["steps"] = curve.close_up(dataset, words)
        drawn["fields" if summary.get("fields") else "classes"] = curve.gains(summary, words)
        drawn["field_curves"] = curve.field_curves(summary, words)
    if hyperparameters := summary.get("hyperparameters"):
        drawn["settings"] = search.candidate_scores(hyperparameters, words)
        drawn["progress"] = search.progress(hyperparameters, words)
        drawn["effects"] = search.effects(hyperparameters, words)
        drawn["importance"] = search.importance(hyperparameters)
    drawn["levers"], drawn["chances"] = plan.levers(summary, words), plan.chances(summary, words)
    drawn["rounds"] = rounds.scores_by_round(summary, words)
    drawn["automation"] = automation.precision_by_share(summary)
    return {name: figure for name, figure in drawn.items() if figure}
