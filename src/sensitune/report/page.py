"""Renders the report as one offline HTML file, and in a short form for notebooks."""

import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from sensitune.core.errors import SensituneError
from sensitune.core.summary import Summary
from sensitune.report.figures import figures
from sensitune.report.listings import candidates, failures, field_outlooks, outlook
from sensitune.report.queries import by_severity, warnings_and_errors
from sensitune.report.sections import overview, sections
from sensitune.report.sentences import decisions, interval_note
from sensitune.report.wording import Wording, confidence_level, file_name, metric_meaning, plain

_ASSETS = Path(__file__).with_name("assets")
_PLOTLY_PLACE = "/* plotly.js */"
_NOTEBOOK_CANDIDATES = 5
_INTERVAL = re.compile(r"\([-+.,%e\d]+ to [-+.,%e\d]+\)")


def render_page(summary: Summary) -> str:
    charts = figures(summary)
    page = _render(
        "page.html",
        subject=file_name(summary["data"]["train_source"]) or "",
        overview=overview(summary),
        decisions=decisions(summary),
        meaning=metric_meaning(summary["metric"]),
        level=confidence_level(summary["confidence"]),
        warnings=warnings_and_errors(summary),
        sections=sections(summary, charts),
        figures=charts,
        style=_verbatim(_ASSETS / "page.css"),
        script=_verbatim(_ASSETS / "page.js"),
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
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else plain(value),
    )
    environment.filters["small_intervals"] = _small_intervals
    return environment


def _small_intervals(sentence: str) -> Markup:
    """Set the intervals in small type, so that a sentence can be read past them."""
    return Markup(_INTERVAL.sub(r"<small>\g<0></small>", str(escape(plain(sentence)))))


def _verbatim(path: Path) -> Markup:
    return Markup(path.read_text(encoding="utf-8"))


def _plotly_script() -> Path:
    """Find plotly.js without importing Plotly, which would take longer than the rest of the report."""
    spec = find_spec("plotly")
    if spec is None or spec.origin is None:
        raise SensituneError("The report needs Plotly. Install it with: pip install plotly")
    return Path(spec.origin).with_name("package_data") / "plotly.min.js"
