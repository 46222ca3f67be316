"""Lays out the page's sections below the main answers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from sensitune.core.summary import Finding, SearchSummary, Summary
from sensitune.report import automation_advice, listings, plan_advice
from sensitune.report.charts.curve import MAX_BARS
from sensitune.report.charts.search import MAX_EFFECTS
from sensitune.report.charts.style import Figure
from sensitune.report.condition_advice import conditions
from sensitune.report.label_details import Details, label_table
from sensitune.report.listings import Listing, key_values
from sensitune.report.queries import by_severity, forecasts, label_gains, varied_params
from sensitune.report.quotes import ErrorGroup, commonest_errors
from sensitune.report.recommendation import Recommendation
from sensitune.report.sentences import Decision, decisions
from sensitune.report.wording import (
    MISSING,
    Wording,
    capital,
    confidence_level,
    counted,
    file_name,
    metric_meaning,
    plural,
)

_MAX_CANDIDATES = 50


@dataclass(frozen=True)
class Subsection:
    """Holds a heading, a caption, and any of: a figure's name, a table, error examples and findings."""

    title: str
    caption: str = ""
    figure: str | None = None
    listing: Listing | None = None
    # What each row of the table opens to.
    details: list[Details] = field(default_factory=list)
    quotes: list[ErrorGroup] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    # Closed on screen until the reader opens it.
    folded: bool = False


@dataclass(frozen=True)
class Section:
    """Holds one part of the page, which the navigation links to by `anchor`."""

    anchor: str
    title: str
    decisions: list[Decision]
    blocks: list[Subsection]


def sections(summary: Summary, figures: Mapping[str, Figure], advice: Recommendation) -> list[Section]:
    """Return the page's sections in order, without those that have nothing to show."""
    words = Wording.of(summary)

    def shows_something(block: Subsection) -> bool:
        has_rows = block.listing is not None and bool(block.listing.rows)
        return block.figure in figures or has_rows or bool(block.quotes or block.findings)

    outline = [
        ("plan", "The plan", _plan(summary, words)),
        ("rounds", "Rounds", _rounds(summary, words)),
        ("data", "More data", _curve(summary, words)),
        ("models", "Models", _families(summary, words)),
        ("scores", "Scores", _scores(summary, words)),
        ("labels", capital(plural(words.label)), _labels(summary, words)),
        ("unchecked", "Automation", _automation(summary, words)),
        ("settings", "Settings", _search(summary, figures, words)),
        ("findings", "Findings", [Subsection("", findings=by_severity(summary["findings"]))]),
        ("reproduce", "Reproducing this run", _provenance(summary)),
    ]
    answers = [_unsaid(decision, advice) for decision in decisions(summary)]
    found = [
        Section(
            anchor,
            title,
            [one for one in answers if one.section == anchor and (one.answer or one.reasons)],
            list(filter(shows_something, blocks)),
        )
        for anchor, title, blocks in outline
    ]
    return [section for section in found if section.decisions or section.blocks]


def _unsaid(decision: Decision, advice: Recommendation) -> Decision:
    """Cut the decision that the first screen holds down to what had no room there."""
    if decision.answer != advice.answer:
        return decision
    rest = [reason for reason in decision.reasons if reason not in (*advice.reasons, *advice.caveats)]
    return replace(decision, question="How, and what else could you do?", answer="", reasons=rest)


def _caption(*sentences: object) -> str:
    """Join sentences, leaving out those that a condition has made false or empty."""
    return " ".join(sentence for sentence in sentences if sentence and isinstance(sentence, str))


def _batch_note(summary: Summary, analysis: str, listing: Listing) -> str:
    if "Batch range" not in listing.header:
        return ""
    own = summary["settings"].get(analysis) or {}
    ratio = own.get("bootstrap_ratio") or summary["settings"].get("bootstrap_ratio")
    batch = f"a batch {ratio:.0%} the size of the scored set" if ratio else "a small batch"
    return f"The batch range is what {batch} may score by chance. It is not a confidence interval."


def _plan(summary: Summary, words: Wording) -> Iterator[Subsection]:
    yield Subsection(
        "Every step, best first",
        "Steps are ranked by their gain for their price, so the first may not be the largest. The range "
        "about each gain is its confidence interval.",
        figure="levers",
        listing=plan_advice.levers(summary, words),
    )
    yield Subsection(
        "The chance of reaching the target",
        "It allows for doubt about today's score, and about what more labels will add.",
        figure="chances",
        listing=plan_advice.chances(summary, words),
    )


def _rounds(summary: Summary, words: Wording) -> Iterator[Subsection]:
    yield Subsection(
        "The rounds so far",
        "Each round is scored on the test set as it was then. To compare the last two, read the change "
        f"above: it is measured on the same {words.item}s, and so is known better than either score.",
        figure="rounds",
        listing=listings.rounds(summary, words),
    )


def _families(summary: Summary, words: Wording) -> Iterator[Subsection]:
    yield Subsection(
        "The models compared",
        f"Each kind of model was tried on the same training {words.item}s. Of those that tie, the cheapest "
        "to run is chosen. The test set has no say in the choice. A difference is from the chosen model, "
        "in the cross-validated score.",
        listing=listings.families(summary, words),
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
        _caption(
            f"Models were trained on smaller parts of the data, and {scored}.",
            f"Shading shows {level} confidence intervals.",
            forecasts(curve)
            and f"The forecast assumes that new {words.item}s resemble today's and are labelled with the "
            "same care.",
            any(family["curve"] for family in summary["families"])
            and "Thin lines are the other models, drawn at their distance from the chosen one on the "
            "same rows.",
        ),
        figure="curve",
        listing=listings.outlook(curve, words),
    )
    yield Subsection(
        "Why today has more than one score",
        f"No test set was given, so some of your {words.item}s were kept from the saved model to test it. "
        "Quote its score for that model. Gains are counted from today's score, which is for a model of all "
        "your labels, such as sensitune finalize makes. That leaves nothing to test on, so it is forecast.",
        listing=listings.scores_of_today(summary, words),
    )
    repeated = len(steps[0]["experiments"]) > 1
    yield Subsection(
        f"Close-up: the last {words.items(steps[0]['size'] - steps[-1]['size'])}",
        _caption(
            f"How {words.metric} changes when a few {words.item}s are left out.",
            repeated and "Each experiment leaves out other ones.",
            "Where the shading includes zero, the change is too small to tell from chance.",
        ),
        figure="steps",
    )
    sizes = listings.sizes([*steps, *curve["ladder"]], curve, words)
    yield Subsection(
        "Every measured size",
        _caption(
            repeated and "Each score is the mean of the experiments.",
            "Change" in sizes.header and "The change is from the full set.",
            _batch_note(summary, "dataset", sizes),
        ),
        listing=sizes,
        folded=True,
    )


def _scores(summary: Summary, words: Wording) -> Iterator[Subsection]:
    yield Subsection(
        "Where the score does not hold",
        "The chosen model is clearly worse in these cases. Only you know whether they arise in use.",
        listing=conditions(summary, words),
    )
    yield Subsection("The test score, by every usual metric", listing=listings.metrics(summary))


def _labels(summary: Summary, words: Wording) -> Iterator[Subsection]:
    listing, details = label_table(summary, words)
    count, is_extraction = len(label_gains(summary)) if "dataset" in summary else 0, "fields" in summary
    answer = "values" if is_extraction else f"{words.item}s"
    yield Subsection(
        f"Every {words.label}",
        _caption(
            f"Open a {words.label} for its details, or sort by any column.",
            f"Precision is the share of the predicted {answer} that are right, recall the share of the "
            "labelled "
            "ones that were found, and F1 weighs both.",
            not is_extraction
            and f"Its errors are the test {words.item}s in which it was missed or wrongly given.",
            not is_extraction
            and "classes" not in summary
            and "This run stored only its commonest confusions: sensitune report adds the others.",
        ),
        listing=listing,
        details=details,
    )
    yield Subsection(
        "Every score of each field",
        "Accuracy counts both kinds of error. The ceiling is the share of labelled values that are in the "
        "text at all.",
        listing=listings.field_scores(summary),
        folded=True,
    )
    yield Subsection(
        f"What twice the data should bring each {words.label}",
        _caption(
            count > MAX_BARS
            and f"The chart has the {MAX_BARS} largest gains of {count:,}; the table above has all.",
            "Thin lines are confidence intervals: where they overlap, the order is uncertain.",
        ),
        figure="fields" if is_extraction else "classes",
    )
    yield Subsection(
        "Commonest errors",
        "On the test set. Where a person would make the same mistake, clearer labelling rules may do more "
        "than further labels.",
        quotes=commonest_errors(summary, words),
    )


def _automation(summary: Summary, words: Wording) -> Iterator[Subsection]:
    yield Subsection(
        "Precision against the share accepted",
        "Values are accepted from the most confident down, and a person checks the rest. Measured on the "
        "test set.",
        figure="automation",
    )
    yield Subsection(
        "The numbers in this chart", listing=automation_advice.curve_listing(summary), folded=True
    )
    thresholds = automation_advice.listing(summary, words)
    yield Subsection(
        f"Each {words.label}'s threshold",
        _caption(
            "Each threshold was chosen on the training data, and is measured here on the test set.",
            any(row[1].aside for row in thresholds.rows)
            and "A common threshold promises the precision of all answers together, and not that of each "
            f"{words.label}.",
        ),
        listing=thresholds.without_empty_columns()
        if any(row[1].text != MISSING for row in thresholds.rows)
        else None,
    )


def _search(summary: Summary, figures: Mapping[str, Figure], words: Wording) -> Iterator[Subsection]:
    if not (search := summary.get("hyperparameters")):
        return
    varied, count = varied_params(search), len(search["candidates"])
    if "settings" in figures and figures["settings"]["data"][0]["type"] == "heatmap":
        caption = _caption(
            "A stronger blue is better. ★ is the best, and ● ties with it: the data cannot tell them apart.",
            len(varied) > 2 and "Each cell shows the best candidate over the other settings.",
        )
    else:
        caption = "Each point is one candidate. The data cannot tell those that tie from the best."
    yield Subsection(
        f"Cross-validated {words.metric}",
        _caption(caption, *_param_notes(summary, search)),
        figure="settings" if varied else None,
    )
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
        _caption(
            f"Mean cross-validated {words.metric} at each value, over the other settings. Flat means "
            "little effect.",
            len(varied) > MAX_EFFECTS and f"These are the {MAX_EFFECTS} that matter most; the table has all.",
        ),
        figure="effects",
    )
    if "effects" in figures:
        yield Subsection(
            "The numbers in these charts", listing=listings.param_effects(search, words), folded=True
        )
    yield Subsection("Settings for each field", listing=listings.field_params(summary, words))
    candidates = listings.candidates(search, words, _MAX_CANDIDATES)
    yield Subsection(
        "Candidates",
        _caption(
            count > _MAX_CANDIDATES and f"The best {_MAX_CANDIDATES} of {count:,}; the CSV files have all.",
            any("estimate" in row for row in search["candidates"])
            and "A stopped candidate's score is an estimate from the folds that it ran.",
            count > 1 and "These scores are not corrected for picking.",
            _batch_note(summary, "hyperparameters", candidates),
        ),
        listing=candidates,
    )
    yield Subsection("Why candidates failed", listing=listings.failures(search))


def _param_notes(summary: Summary, search: SearchSummary) -> Iterator[str]:
    """Explain those params of the built-in models that were varied."""
    if not summary["model"].startswith("built-in"):
        return
    if "cost" in varied_params(search):
        yield "A higher cost follows the training data more closely."
    if {"L1R", "L2R"} <= {str(row["params"].get("solver"))[:3] for row in search["candidates"]}:
        yield "L2R solvers use every feature a little, and L1R solvers pick out a few."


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


def glossary(summary: Summary) -> str:
    """Explain the terms of the first screen."""
    return _caption(
        metric_meaning(summary["metric"]),
        Wording.of(summary).in_points and "A point is 0.01.",
        f"Ranges are {confidence_level(summary['confidence'])} confidence intervals: the true value "
        "is likely "
        "to lie between their ends.",
    )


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
