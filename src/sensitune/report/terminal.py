"""Prints results in the terminal. Everything goes out as `Text`, which Rich never reads as markup."""

import re
from collections.abc import Sequence

from rich.box import SIMPLE_HEAD
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sensitune.core.summary import Comparison, Finding, Summary
from sensitune.report import automation_advice, condition_advice, plan_advice
from sensitune.report.listings import (
    Listing,
    candidates,
    compared_runs,
    families,
    field_outlooks,
    field_scores,
    outlook,
)
from sensitune.report.queries import by_severity, warnings_and_errors
from sensitune.report.sentences import Decision, decisions, interval_note, recommendation
from sensitune.report.wording import Wording, params_text, plain

_CANDIDATES = 5
_FIELDS = 20
_LINE = 100
_SEVERITY_STYLES = {"error": "bold red", "warning": "bold yellow", "info": "bold"}


def print_summary(summary: Summary, console: Console) -> None:
    """Print the answers, the main tables and the warnings."""
    words = Wording.of(summary)
    for decision in decisions(summary):
        _print_decision(console, decision)
    _print_plan_tables(console, summary, words)
    _print_table(console, families(summary, words).without_asides(f"Test {words.metric}"))
    if curve := summary.get("dataset"):
        _print_table(console, outlook(curve, words))
    scores = field_scores(summary).without("Ceiling", "In training", "In test")
    _print_table(console, scores.without_asides("Precision", "Recall", "Accuracy"), limit=_FIELDS)
    if curve:
        outlooks = field_outlooks(summary, words)
        _print_table(console, outlooks.without(*outlooks.header[1:2]), limit=_FIELDS)
    if (search := summary.get("hyperparameters")) and len(search["candidates"]) > 1:
        best = candidates(search, words, _CANDIDATES)
        _print_table(console, best.without("On training data", "Batch range"))
    if "fields" not in summary:
        _print_table(console, automation_advice.listing(summary, words), limit=_FIELDS)
    console.print()
    _print_wrapped(console, interval_note(summary["confidence"]), style="dim")
    print_findings(warnings_and_errors(summary), console)


def print_plan(summary: Summary, console: Console) -> None:
    """Print the recommendation and the levers alone, with what qualifies them."""
    words = Wording.of(summary)
    _print_decision(console, recommendation(summary, words))
    for sentence in condition_advice.both_scores(summary, words):
        _print_wrapped(console, sentence, indent=2)
    _print_plan_tables(console, summary, words)
    console.print()
    _print_wrapped(console, interval_note(summary["confidence"]), style="dim")
    print_findings(warnings_and_errors(summary), console)


def _print_decision(console: Console, decision: Decision) -> None:
    console.print()
    _print_wrapped(console, decision.answer, style="bold")
    for reason in decision.reasons:
        _print_wrapped(console, reason, indent=2)


def _print_plan_tables(console: Console, summary: Summary, words: Wording) -> None:
    _print_table(console, plan_advice.levers(summary, words))
    _print_table(console, plan_advice.chances(summary, words))


def print_findings(findings: Sequence[Finding], console: Console) -> None:
    for finding in by_severity(findings):
        console.print()
        label = Text(f"{finding['severity']} ({plain(finding['code'])}): ")
        label.stylize(_SEVERITY_STYLES[finding["severity"]])
        _print_wrapped(console, finding["message"], label=label)
        if finding["remedy"]:
            _print_wrapped(console, finding["remedy"], indent=2)


def print_comparison(comparison: Comparison, console: Console) -> None:
    _print_table(console, compared_runs(comparison))
    console.print()
    for run in comparison["runs"]:
        title = f"{run['name']} ({run['folder']})" if run["name"] else run["folder"]
        _print_wrapped(
            console,
            params_text(run["differs"]) or "same settings",
            label=Text.assemble((plain(title), "bold"), ": "),
        )
        if run["note"]:
            _print_wrapped(console, run["note"], indent=2)
    console.print()
    paired = "Differences are from the first run, on the same resamples of the test set."
    _print_wrapped(console, f"{interval_note(comparison['confidence'])} {paired}", style="dim")
    print_findings(comparison["findings"], console)


def _print_wrapped(
    console: Console, sentence: str, *, style: str = "", indent: int = 0, label: Text | None = None
) -> None:
    text = Text.assemble(label or "", (plain(sentence), style))
    for line in text.wrap(console, max(min(console.width, _LINE) - indent, 10)):
        line.rstrip()
        console.print(Text(" " * indent) + line, soft_wrap=True)


def _wrapped_name(name: str, width: int) -> str:
    """Wrap a name between its words. Rich takes only spaces for their ends."""
    lines = [""]
    for word in re.findall(rf"[^_ ]{{1,{width}}}[_ ]?|[_ ]", name):
        if lines[-1] and len(lines[-1] + word) > width:
            lines.append("")
        lines[-1] += word
    return "\n".join(lines)


def _with_aside(text: str, aside: str, gap: str = " ") -> Text:
    return Text.assemble(text, (f"{gap}({aside})" if aside else "", "dim"))


def _print_table(console: Console, listing: Listing, limit: int | None = None) -> None:
    if not listing.rows:
        return
    table = Table(box=SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for title, cell in zip(listing.header, listing.rows[0], strict=True):
        table.add_column(Text(plain(title)), justify="right" if cell.numeric else "left", overflow="fold")
    shown = listing.rows[:limit]
    room = max(console.width * 2 // 5, 1)
    for name, *others in shown:
        # The first column never shrinks, so a long aside goes below its name.
        gap = "\n" if len(f"{name.text} ({name.aside})") > room else " "
        table.add_row(
            _with_aside(_wrapped_name(plain(name.text), room), name.aside, gap),
            *(_with_aside(plain(cell.text), cell.aside) for cell in others),
        )
    table.columns[0].no_wrap = True
    console.print()
    console.print(table)
    if len(shown) < len(listing.rows):
        _print_wrapped(console, f"and {len(listing.rows) - len(shown):,} more in the report", style="dim")
