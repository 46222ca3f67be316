"""Lays out the page's sections below the main answers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from sensitune.core.summary import Finding, Summary
from sensitune.report import automation_advice
from sensitune.report.charts.curve import MAX_BARS
from sensitune.report.charts.style import Figure
from sensitune.report.condition_advice import conditions
from sensitune.report.listings import (
    Listing,
    candidates,
    classes,
    failures,
    families,
    field_outlooks,
    field_params,
    field_scores,
    key_values,
    metrics,
    outlook,
    sizes,
)
from sensitune.report.queries import by_severity, label_gains, varied_params
from sensitune.report.quotes import ErrorGroup, confusions, field_errors
from sensitune.report.wording import Wording, confidence_level, counted, file_name

_MAX_CANDIDATES = 50
_LINEAR_PARAMS_NOTE = (
    "A higher cost follows the training data more closely. L2R solvers use every feature a little, and L1R "
    "solvers pick out a few."
)


@dataclass(frozen=True)
class Subsection:
    """Holds a heading, a caption, and any of: a figure's name, a table, error examples and findings."""

    title: str
    caption: str = ""
    figure: str | None = None
    listing: Listing | None = None
    quotes: list[ErrorGroup] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    # Closed on screen until the reader opens it.
    folded: bool = False


@dataclass(frozen=True)
class Section:
    """Holds one part of the page, which the navigation links to by `anchor`."""

    anchor: str
    title: str
    blocks: list[Subsection]


def sections(summary: Summary, figures: Mapping[str, Figure]) -> list[Section]:
    """Return the page's sections in order, without those that have nothing to show."""
    words = Wording.of(summary)

    def shows_something(block: Subsection) -> bool:
        has_rows = block.listing is not None and bool(block.listing.rows)
        return block.figure in figures or has_rows or bool(block.quotes or block.findings)

    outline = [
        ("models", "Models", _families(summary, words)),
        ("data", "More data", _curve(summary, words)),
        ("where", "Where to label", _labels(summary, words)),
        ("settings", "Settings", _search(summary, figures, words)),
        ("errors", "Scores and errors", _errors(summary, words)),
        ("findings", "Findings", [Subsection("", findings=by_severity(summary["findings"]))]),
        ("reproduce", "Reproducing this run", _provenance(summary)),
    ]
    found = [
        Section(anchor, title, list(filter(shows_something, blocks))) for anchor, title, blocks in outline
    ]
    return [section for section in found if section.blocks]


def _batch_note(summary: Summary, analysis: str) -> str:
    own = summary["settings"].get(analysis) or {}
    ratio = own.get("bootstrap_ratio") or summary["settings"].get("bootstrap_ratio")
    batch = f"a batch {ratio:.0%} the size of the scored set" if ratio else "a small batch"
    return f"The batch range is what {batch} may score by chance. It is not a confidence interval."


def _families(summary: Summary, words: Wording) -> Iterator[Subsection]:
    yield Subsection(
        "The models compared",
        f"Each kind of model was tried on the same training {words.item}s. Of those that tie, the cheapest "
        "to run is chosen. The test set has no say in the choice. A difference is from the chosen model.",
        listing=families(summary, words),
    )


def _curve(summary: Summary, words: Wording) -> Iterator[Subsection]:
    if not (curve := summary.get("dataset")):
        return
    level, steps = confidence_level(summary["confidence"]), curve["steps"]
    scored = f"all scored on the same test {words.item}s"
    if curve["scored"] > summary["data"]["test"]:
        scored = f"each experiment held out another fifth, so that {words.items(curve['scored'])} were scored"
    yield Subsection(
        "Learning curve",
        f"Models were trained on smaller parts of the data, and {scored}. "
        f"Shading shows {level} confidence intervals. The forecast assumes that new {words.item}s resemble "
        "today's and are labelled with the same care."
        + " Thin lines are the other models, drawn at their distance from the chosen one on the same rows."
        * any(family["curve"] for family in summary["families"]),
        figure="curve",
        listing=outlook(curve, words),
    )
    yield Subsection(
        f"Close-up: the last {words.items(steps[0]['size'] - steps[-1]['size'])}",
        f"How {words.metric} changes when a few {words.item}s are left out. Each experiment leaves out other "
        "ones. Where the shading includes zero, the change is too small to tell from chance.",
        figure="steps",
    )
    yield Subsection(
        "Every measured size",
        f"Over all the experiments. The change is from the full set. {_batch_note(summary, 'dataset')}",
        listing=sizes([*steps, *curve["ladder"]], curve, words),
        folded=True,
    )


def _labels(summary: Summary, words: Wording) -> Iterator[Subsection]:
    if "dataset" not in summary:
        return
    fields = field_outlooks(summary, words)
    count = len(label_gains(summary))
    largest = f"The chart has the {MAX_BARS} largest of {count:,}. " if count > MAX_BARS else ""
    yield Subsection(
        f"What twice the data should bring each {words.label}" if count else f"Each {words.label} today",
        f"{largest}Thin lines are confidence intervals: where they overlap, the order is uncertain."
        if count
        else "",
        figure="fields" if fields.rows else "classes",
        listing=fields if fields.rows else classes(summary, words),
    )
    yield Subsection(
        "Each field's learning curve",
        "Solid lines are measured, and dashed ones forecast. Each chart has its own scale.",
        figure="field_curves",
    )


def _search(summary: Summary, figures: Mapping[str, Figure], words: Wording) -> Iterator[Subsection]:
    if not (search := summary.get("hyperparameters")):
        return
    varied, count = varied_params(search), len(search["candidates"])
    if "settings" in figures and figures["settings"]["data"][0]["type"] == "heatmap":
        caption = "Darker is better. ★ is the best, and ● ties with it: the data cannot tell them apart."
        caption += " Each cell shows the best candidate over the other settings." if len(varied) > 2 else ""
    else:
        caption = "Each point is one candidate. The data cannot tell those that tie from the best."
    if summary["model"].startswith("built-in") and {"cost", "solver"} & set(varied):
        caption += f" {_LINEAR_PARAMS_NOTE}"
    yield Subsection(f"Cross-validated {words.metric}", caption, figure="settings" if varied else None)
    yield Subsection(
        "Best score against fits spent",
        "The line moves whenever a candidate beats the leader on all folds. Shading shows the confidence "
        "interval of the best score. No score here is corrected for picking, so small steps are mostly luck.",
        figure="progress",
    )
    yield Subsection(
        "Which settings matter",
        "Each setting's share of the variation between candidates, within the ranges that were tried.",
        figure="importance",
    )
    yield Subsection(
        "Each setting's effect",
        f"Mean {words.metric} at each value, over the other settings. Flat means little effect.",
        figure="effects",
    )
    yield Subsection("Settings for each field", listing=field_params(summary, words))
    shown = (
        f"The best {_MAX_CANDIDATES} of {count:,}; the CSV files have all. "
        if count > _MAX_CANDIDATES
        else ""
    )
    if "adaptive" in search:
        shown += "A stopped candidate's score is an estimate from the folds that it ran. "
    yield Subsection(
        "Candidates",
        f"{shown}These scores are not corrected for picking. {_batch_note(summary, 'hyperparameters')}",
        listing=candidates(search, words, _MAX_CANDIDATES),
    )
    yield Subsection("Why candidates failed", listing=failures(search))


def _errors(summary: Summary, words: Wording) -> Iterator[Subsection]:
    yield Subsection("The saved model, by every usual metric", listing=metrics(summary))
    yield Subsection(
        "Where the score does not hold",
        "The chosen model is clearly worse in these cases. Only you know whether they arise in use.",
        listing=conditions(summary, words),
    )
    yield Subsection(
        "Each field",
        "Precision is the share of predicted values that are right, and recall the share of labelled values "
        "that were found. Accuracy counts both kinds of error. The ceiling is the share of labelled values "
        "that are in the text at all.",
        listing=field_scores(summary),
    )
    yield Subsection(
        "How much can be accepted unchecked",
        "Answers are accepted from the most confident down, and a person checks the rest. Each threshold was "
        "chosen on the training data, and is measured here on the test set. A common threshold promises the "
        f"precision of all answers together, and not that of each {words.label}.",
        figure="automation",
        listing=automation_advice.listing(summary, words),
    )
    yield Subsection(
        "Commonest confusions",
        "On the test set. Where a person would make the same mistake, clearer labelling rules may do more "
        "than further labels.",
        quotes=confusions(summary, words),
    )
    yield Subsection(
        "Typical errors", "The commonest kinds in each field, on the test set.", quotes=field_errors(summary)
    )


def _provenance(summary: Summary) -> Iterator[Subsection]:
    data, fits = summary["data"], summary["fits"]
    inputs = {
        "training data": file_name(data["train_source"]),
        "test data": "set aside from the training data"
        if data["held_out"]
        else file_name(data["test_source"]),
        "model": summary["model"],
        "fits": f"{fits['run']:,} run, {fits['reused']:,} reused, {fits['failed']:,} failed",
        "fingerprint": data["fingerprints"],
    }
    trained_here = fits["run"] + fits["reused"] > 0
    if not trained_here:
        del inputs["fits"]
    yield Subsection("Inputs", listing=key_values("Input", inputs), folded=True)
    yield Subsection(
        "Settings of the run",
        "The run folder's config.toml has them in the form that --config reads." if trained_here else "",
        listing=key_values("Setting", summary["settings"]),
        folded=True,
    )
    yield Subsection("Versions", listing=key_values("Package", summary["versions"]), folded=True)


def overview(summary: Summary) -> list[str]:
    """Describe the task and the data's size in a few short phrases."""
    words, data = Wording.of(summary), summary["data"]
    task = {"multilabel": "Multi-label classification", "extraction": "Field extraction"}
    facts = [task.get(summary["task"], summary["task"].capitalize()), words.items(data["train"], "training")]
    if data["test"]:
        facts.append(words.items(data["test"], "test"))
    if data["labels"]:
        facts.append(counted(len(data["labels"]), words.label))
    return facts
