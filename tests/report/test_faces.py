"""The terminal, the page, the notebook and the figures, on every shape of summary."""

import io
import json
import random
import re
import subprocess
import sys

import lxml.html
import plotly.graph_objects as go
import pytest
from rich.console import Console

from sensitune.report.figures import figures
from sensitune.report.page import render_notebook, render_page
from sensitune.report.sentences import decisions
from sensitune.report.tables import csv_files
from sensitune.report.terminal import print_comparison, print_findings, print_summary
from tests.report.summaries import (
    HOSTILE,
    MANY,
    SHAPES,
    classification,
    curve,
    estimate,
    grid,
    search,
    thresholds,
)
from tests.report.test_first_screen import family

OPTIONAL = {"train_score", "batch_range", "precision", "recall", "ceiling", "last_doubling", "interaction"}


def printed(printer, content, width=200):
    console = Console(file=io.StringIO(), width=width, color_system=None)
    printer(content, console)
    return console.file.getvalue()


def visible(markup):
    page = lxml.html.fromstring(re.sub(r"(?s)<script>.*</script>", "", markup))
    for hidden in page.xpath("//script | //style"):
        hidden.drop_tree()
    return " ".join(page.text_content().split())


def with_gaps(part, chance, rate):
    """The same summary with some of the numbers unknown."""
    if isinstance(part, list):
        return [with_gaps(item, chance, rate) for item in part]
    if not isinstance(part, dict):
        return part
    if part.keys() == {"value", "low", "high"}:
        return {end: None if chance.random() < rate else number for end, number in part.items()}
    return {
        key: None
        if key in OPTIONAL and not isinstance(value, dict) and chance.random() < rate
        else with_gaps(value, chance, rate)
        for key, value in part.items()
    }


@pytest.mark.parametrize("shape", [shape for shape in SHAPES if "hostile" not in shape])
def test_every_face_says_the_same_and_plotly_accepts_the_figures(shape):
    summary = SHAPES[shape]()
    terminal = " ".join(printed(print_summary, summary).split())
    for face in (terminal, visible(render_page(summary)), visible(render_notebook(summary))):
        for decision in decisions(summary):
            assert all(sentence in face for sentence in [decision.answer, *decision.reasons])
    for figure in figures(summary).values():
        assert go.Figure(figure).data


@pytest.mark.parametrize("rate", [0.2, 0.6, 1])
@pytest.mark.parametrize("shape", ["two classes", "one setting", "trained elsewhere", "extraction"])
def test_any_number_may_be_unknown(shape, rate):
    summary = with_gaps(SHAPES[shape](), random.Random(0), rate)
    shown = (
        printed(print_summary, summary) + visible(render_page(summary)) + visible(render_notebook(summary))
    )
    shown += json.dumps(figures(summary), allow_nan=False) + "".join(csv_files(summary).values())
    assert not re.search(r"\b(None|nan)\b", shown)


def test_the_terminal_summary_is_short_and_keeps_to_a_narrow_window():
    assert len(printed(print_summary, classification(MANY), width=100).splitlines()) <= 45
    assert max(map(len, printed(print_summary, classification(), width=50).splitlines())) <= 50


def test_a_long_aside_leaves_the_headers_words_whole():
    scores = {"score": estimate(0.8), "test": estimate(0.8)}
    sampled = {"sample": 2000, "skipped": "It lost."}
    families = [family("characters", -0.07) | scores | sampled, family("embeddings", 0) | scores]
    text = printed(print_summary, classification(families=families), width=80)
    header = text[: text.index("─")].rpartition("\n\n")[2]
    assert "Family" in header and "Cross-validated" in header and "(on a sample of 2,000)" in text


@pytest.mark.parametrize("text", [*HOSTILE[:6], ":smile:", "[/]"])
def test_users_text_is_not_markup_in_the_terminal_or_the_notebook(text):
    summary = classification([text, "b"], hyperparameters=search([{text: text}, {text: "b"}]))
    for face in (printed(print_summary, summary), visible(render_notebook(summary))):
        assert f"uses {text}={text}." in " ".join(face.split())
        assert f'do most for "{text}"' in face


def test_control_characters_never_reach_the_terminal_and_the_page_can_be_saved():
    text = "a\x1b]0;title\x07\x9b2J\r\u202e\ud800z"
    finding = {"code": text, "severity": "error", "message": text, "remedy": text}
    summary = classification([text, "b"], hyperparameters=search(grid([text, "b"])), findings=[finding])
    run = {"folder": text, "name": text, "note": text, "differs": {text: text}, "score": estimate(0.5)}
    comparison = {"metric": text, "greater_is_better": True, "confidence": 0.9, "findings": [finding]}
    shown = printed(print_summary, summary)
    shown += printed(print_comparison, comparison | {"runs": [run | {"difference": None}]})
    assert shown.replace("\n", "").isprintable()
    assert rb"a\x1b]0;title\x07\x9b2J\r\u202e\ud800z" in render_page(summary).encode()


def test_findings_come_gravest_first_with_their_remedies():
    shown = printed(print_findings, classification()["findings"]).split("\n")
    assert list(filter(None, shown)) == [
        "warning (overlap): 12 texts overlap.",
        "  Drop them.",
        "info (rare): ham is rare.",
        "  Label more.",
    ]


@pytest.mark.parametrize(("greater_is_better", "expected"), [(True, "better"), (False, "worse")])
def test_a_comparison_calls_a_difference_only_when_its_interval_excludes_zero(greater_is_better, expected):
    differences = {"first": None, "up": estimate(0.05), "near": estimate(0.005), "other": None}
    runs = [
        {"folder": name, "name": None, "note": None, "differs": {"cost": 2.0}, "score": estimate(0.8)}
        | {"difference": difference}
        for name, difference in differences.items()
    ]
    comparison = {"metric": "m", "greater_is_better": greater_is_better, "confidence": 0.95, "findings": []}
    lines = printed(print_comparison, comparison | {"runs": runs}).strip().splitlines()[2:6]
    for line, result in zip(
        lines, ["baseline", expected, "no clear difference", "not comparable"], strict=True
    ):
        assert line.rstrip().endswith(result)


def test_the_main_figure_comes_first():
    assert list(figures(classification())) == [
        "curve",
        "steps",
        "classes",
        "settings",
        "effects",
        "importance",
    ]
    assert next(iter(figures(SHAPES["search alone"]()))) == "settings"
    assert list(figures(SHAPES["trained elsewhere"]())) == ["curve"]


def test_the_curve_shades_the_confidence_interval_and_not_the_batch_range():
    summary = classification()
    band, line, *_ = figures(summary)["curve"]["data"]
    today = summary["dataset"]["steps"][0]["score"]
    assert line["y"][-1] == today["value"]
    assert [y for x, y in zip(band["x"], band["y"], strict=True) if x == 8000] == [
        today["high"],
        today["low"],
    ]


def test_no_forecast_is_shown_for_a_model_that_guesses():
    summary = classification(dataset=curve(["ham"], verdict="undecided") | {"beats_chance": False})
    assert "classes" not in figures(summary)
    assert max(x for trace in figures(summary)["curve"]["data"] for x in trace["x"]) == 8000
    assert "16,000" not in printed(print_summary, summary) + visible(render_page(summary))


def test_each_heat_map_cell_holds_its_own_candidate():
    searched = search(grid(), failed=[17])
    figure = figures(classification(hyperparameters=searched))["settings"]
    costs, solvers = (figure["layout"][axis]["ticktext"] for axis in ("yaxis", "xaxis"))
    assert list(map(float, costs)) == [2.0**power for power in range(-3, 6)]
    [heat] = figure["data"]
    for candidate in searched["candidates"]:
        row, column = (
            costs.index(f"{candidate['params']['cost']:g}"),
            solvers.index(candidate["params"]["solver"]),
        )
        assert heat["z"][row][column] == candidate["score"]["value"]
        assert ("★" in heat["text"][row][column]) == (candidate["rank"] == 1)
        assert (heat["text"][row][column] == "failed") == (candidate["rank"] is None)


def test_values_that_round_alike_keep_their_own_cells():
    space = [{"a": a, "b": b} for a in (1.0000001, 1.0000002, "1", None, "None") for b in (True, False)]
    [heat] = figures(classification(hyperparameters=search(space)))["settings"]["data"]
    assert len({score for row in heat["z"] for score in row}) == 10


def test_the_terminal_wraps_a_name_between_its_words():
    name = "balance_not_updated_after_cheque_or_cash_deposit"
    shown = printed(print_summary, classification([name, "b"], thresholds=thresholds([name])), width=80)
    assert re.search(r"(?m)^balance_not_updated_after_ .*\ncheque_or_cash_deposit ", shown)


def test_no_chart_drops_a_field():
    drawn = figures(SHAPES["many fields"]())
    assert len({trace["xaxis"] for trace in drawn["field_curves"]["data"]}) == 14
    assert len(drawn["fields"]["data"][0]["x"]) == 14


def test_a_size_that_several_steps_share_is_listed_once():
    page = lxml.html.fromstring(render_page(classification(dataset=curve(size=40))))
    [table] = page.xpath("//details[summary='Every measured size']//tbody")
    assert table.xpath("tr/th/text()") == ["40", "39", "38", "37", "36", "28", "20", "10", "5"]


def test_captions_speak_only_of_what_is_on_the_page():
    assert "L1R solvers" in visible(render_page(classification()))
    one_solver = classification(hyperparameters=search(grid(["L2R_LR"])))
    assert "solvers" not in visible(render_page(one_solver))
    elsewhere = SHAPES["trained elsewhere"]()
    for step in elsewhere["dataset"]["steps"] + elsewhere["dataset"]["ladder"]:
        step |= {"batch_range": None, "experiments": step["experiments"][:1]}
    assert not re.search("batch range|experiment|threshold", visible(render_page(elsewhere)), re.IGNORECASE)


def test_fields_are_ranked_by_their_gain():
    names = figures(SHAPES["extraction"]())["fields"]["layout"]["yaxis"]["ticktext"]
    assert names[::-1] == ["supplier", "total", "date"]


def test_the_page_is_written_without_heavy_imports():
    script = (
        "import json, sys; from sensitune.report import page, tables, terminal;"
        "page.render_page(json.load(sys.stdin));"
        "print({'plotly', 'pandas', 'sklearn', 'scipy', 'numba'} & set(sys.modules))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script],
        input=json.dumps(classification()),
        capture_output=True,
        text=True,
        check=True,
    )
    assert done.stdout.strip() == "set()"


def test_equal_values_of_different_types_are_different_candidates():
    space = [{"max_features": value} for value in (1.0, 1, True)]
    summary = classification(hyperparameters=search(space))
    assert render_notebook(summary).count("<td>best") == 1
    answer = decisions(summary)[1]
    assert "The saved model uses max_features=1.0." in " ".join(answer.reasons)
    assert "Every other candidate ties with the best." in answer.reasons[1]
    chart = figures(summary)["settings"]
    assert chart["layout"]["xaxis"]["ticktext"] == ["1.0", "1", "True"]
    assert [trace["x"] for trace in chart["data"] if trace["name"] == "Best"] == [[0]]
