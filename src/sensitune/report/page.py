"""Renders the report as one offline HTML file, and in a short form for notebooks."""

import html
import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from sensitune.core.errors import SensituneError
from sensitune.core.summary import Summary
from sensitune.report.charts.style import DARK_COLOURS
from sensitune.report.figures import figures
from sensitune.report.listings import candidates, failures, field_outlooks, outlook
from sensitune.report.queries import by_severity, warnings_and_errors
from sensitune.report.recommendation import recommendation
from sensitune.report.sections import glossary, overview, sections
from sensitune.report.sentences import decisions, interval_note
from sensitune.report.wording import Wording, file_name, plain, plural

_ASSETS = Path(__file__).with_name("assets")
_PLOTLY_PLACE = "/* plotly.js */"
_NOTEBOOK_CANDIDATES = 5
_INTERVAL = re.compile(r"\([-+.,%e\d]+ to [-+.,%e\d]+\)")
_OPTION = re.compile(r"(?<!\S)--[a-z][a-z-]{,24}")
_LONG_NAME = re.compile(r"(\S{16,})")
# After a separator, inside camelCase, and within a run too long to be a word, such as a fingerprint.
_BETWEEN_WORDS = re.compile(
    r"[_/\\|:;=]+|[.,](?!\d)|[a-z](?=[A-Z])|(?:[^\W_A-Z]{14}|[A-Z\d]{14})(?=[^\W_]{14})"
)


def render_page(summary: Summary) -> str:
    words, charts = Wording.of(summary), figures(summary)
    advice = recommendation(summary)
    parts = sections(summary, charts, advice)
    blocks = [block for section in parts for block in section.blocks]
    shown = {block.figure: charts[block.figure] for block in blocks if block.figure in charts}
    anchors = {}
    for block in blocks:
        for number, details in enumerate(block.details, 1):
            assert block.listing is not None
            anchors[block.listing.rows[number - 1][0].text] = f"label-{number}"
            shown |= {f"label-{number}-{at}": chart for at, (chart, _) in enumerate(details.charts, 1)}
    page = _render(
        "page.html",
        subject=file_name(summary["data"]["train_source"]) or "",
        overview=overview(summary),
        advice=advice,
        has_warnings=bool(warnings_and_errors(summary)),
        glossary=glossary(summary),
        sections=parts,
        anchors=anchors,
        labels_noun=plural(words.label),
        figures=shown,
        dark_colours=DARK_COLOURS,
        style=_verbatim(_ASSETS / "page.css"),
        tables_script=_verbatim(_ASSETS / "tables.js"),
        charts_script=_verbatim(_ASSETS / "charts.js"),
    )
    # Through the template, these five megabytes would be copied several times.
    before, _, after = page.rpartition(_PLOTLY_PLACE)
    return "".join([before, _plotly_script().read_bytes().decode(), after])


def render_notebook(summary: Summary) -> str:
    """Render the answers and small tables, with no script or style sheet that could affect the notebook."""
    words = Wording.of(summary)
    tables = []
    if curve := summary.get("dataset"):
        tables += [outlook(curve, words), field_outlooks(summary, words)]
    if search := summary.get("hyperparameters"):
        tables += [candidates(search, words, _NOTEBOOK_CANDIDATES), failures(search)]
    return _render(
        "notebook.html",
        decisions=decisions(summary),
        tables=[table for table in tables if table.rows],
        note=interval_note(summary["confidence"]),
        findings=by_severity(summary["findings"]),
    )


def _render(template: str, **context: object) -> str:
    return _environment().get_template(template).render(context)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_ASSETS),
        autoescape=True,
        extensions=["jinja2.ext.do"],
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else plain(value),
    )
    environment.filters |= {"breakable": _breakable, "sentence": _sentence}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def _breakable(text: str) -> Markup:
    """Escape a text. A long name wraps only if it needs more than a line, and then between its words."""
    parts = _LONG_NAME.split(plain(text))
    marked = [html.escape(part) for part in parts]
    for at in range(1, len(parts), 2):
        # No null is left in plain text, so it can hold the places while the name is escaped.
        words = html.escape(_BETWEEN_WORDS.sub("\\g<0>\0", parts[at])).replace("\0", "<wbr>")
        marked[at] = f'<span class="name">{words}</span>'
    return Markup("".join(marked))


def _sentence(sentence: str) -> Markup:
    """Set the intervals in small type, so that a sentence can be read past them, and keep options whole."""
    marked = _INTERVAL.sub(r"<small>\g<0></small>", str(_breakable(sentence)))
    return Markup(_OPTION.sub(r"<code>\g<0></code>", marked))


def _verbatim(path: Path) -> Markup:
    return Markup(path.read_text(encoding="utf-8"))


def _plotly_script() -> Path:
    """Find plotly.js without importing Plotly, which would take longer than the rest of the report."""
    spec = find_spec("plotly")
    if spec is None or spec.origin is None:
        raise SensituneError("The report needs Plotly. Install it with: pip install plotly")
    return Path(spec.origin).with_name("package_data") / "plotly.min.js"
