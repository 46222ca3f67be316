"""Reduces the exports of Label Studio, Argilla, Prodigy and doccano to inputs and their labels."""

import re
from collections import defaultdict
from dataclasses import replace
from typing import Any

from sensitune.core.errors import InputError
from sensitune.data import limits
from sensitune.data.columns.cells import (
    cell_text,
    dictionaries,
    is_empty,
    is_nested,
    parsed_cell,
    sample,
    strings,
    stripped,
    with_lists_parsed,
)
from sensitune.data.columns.kinds import HEADER_NAMES, LABEL_NAMES, content_of
from sensitune.data.formats.json_records import records_table
from sensitune.data.formats.tokens import from_spacy, from_tokens
from sensitune.data.table import CHANCE_WRONG, CHANGE, SELECTED_BY, SUGGESTED, Request, Table, folded
from sensitune.data.wording import counted, listed, quoted

# For each question of a labelling form, the labels or spans that were chosen. None: nobody answered.
Answers = dict[str, list[Any]] | None

_STUDIO_COLUMNS = {
    "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement", "was_cancelled",
}  # fmt: skip
_STUDIO_ANSWER = re.compile(r'\s*\[?\s*\{.*"(choices|taxonomy|rating|number|start)"', re.DOTALL)
_ARGILLA_COLUMN = re.compile(
    r".*[.-](responses|suggestion).*|status|_server_id|external_id|(inserted|updated)_at|metadata|vectors"
)
_DOCCANO_LABELS = ("label", "labels", "entities", "cats", "annotations")
_PRODIGY_SPAN_VIEWS = {"ner", "ner_manual", "spans", "spans_manual"}
_MOST_CHOICES = 20
_PRODIGY_ANSWERS = {"accept", "reject", "ignore"}


def from_export(table: Table, request: Request) -> Table:
    """Recognise an export by its columns. For a prediction, all records stay and answers are ignored."""
    _set_own_columns_aside(table)
    columns = table.columns
    if _is_label_studio(table):
        return _from_label_studio(table, request)
    if "annotation_id" in columns and ("annotator" in columns or "lead_time" in columns):
        table.bookkeeping |= _STUDIO_COLUMNS & columns.keys()
        return table if request.predicting else _from_flat_label_studio(table)
    if {"fields", "responses"} <= columns.keys() or any(
        n.endswith((".responses", "-suggestion")) for n in columns
    ):
        return _from_argilla(table)
    if {"annotation", "annotation_agent", "text"} <= columns.keys():
        return _from_argilla_records(table)
    if _is_prodigy(table):
        return replace(table, text="text") if request.predicting else _from_prodigy(table, request)
    if any(dictionaries(cell) for cell in columns.get("paragraphs", ())[:20]) and "text" not in columns:
        table = from_spacy(table)
    elif {"text", "intent", "entities"} <= columns.keys() and not request.options.label:
        # Rasa's examples have both.
        table.text, table.label = "text", "entities" if request.task == "extraction" else "intent"
    elif _is_doccano(table) and not request.predicting:
        return _from_doccano(table, request)
    elif list(columns) in (["id", "text", "label"], ["id", "data", "label"]) and not request.predicting:
        # Some versions of doccano write nothing else.
        _drop_unfinished(table, "label")
    return from_tokens(table, request)


def _set_own_columns_aside(table: Table) -> None:
    """Recognise what `select` and `review` added, so that their files can be trained on."""
    names = table.columns.keys()
    if SELECTED_BY in names and set(stripped(sample(table.columns[SELECTED_BY]))) <= {"model", "random", ""}:
        table.bookkeeping.add(SELECTED_BY)
    if CHANCE_WRONG in names:
        table.bookkeeping |= names & {SUGGESTED, CHANGE, CHANCE_WRONG}


def other_answers(table: Table, label: str) -> list[str]:
    """Return an export's columns that hold another version of the label, such as one that was imported."""
    if not (others := [name for name in table.label_choices if name not in {label, *table.bookkeeping}]):
        return []
    own = _labels_in(table.columns[label])
    others = [n for n in others if folded(n) in LABEL_NAMES[0] or own & _labels_in(table.columns[n])]
    if others:
        message = f"Columns left out (other versions of the label): {listed(others)}."
        table.note("columns_left_out", message, "To learn one of them instead, name it with --label.")
    return others


def _labels_in(cells: Any) -> set[str]:
    labels = (label for cell in sample(cells) for label in (cell if isinstance(cell, list) else [cell]))
    return {cell_text(label).casefold() for label in labels} - {""}


def _with_answers(table: Table, answers: list[Answers]) -> Table:
    """Add a column for each question. Where no answer has two labels, the column holds classes."""
    questions = list(dict.fromkeys(question for answer in answers for question in answer or ()))
    limits.require_table_size(table.source, len(table), len(questions))
    for question in questions:
        cells = [None if answer is None else answer.get(question, []) for answer in answers]
        if all(len(cell) <= 1 and not dictionaries(cell) for cell in cells if cell):
            cells = [cell[0] if cell else None for cell in cells]
        table.columns[question] = cells
    table.label_choices = questions
    table.bookkeeping |= set(questions)
    return table


def _unpacked(table: Table, name: str) -> Table:
    """Return a table of the objects in one column, with the records' ids."""
    records = [cell if isinstance(cell, dict) else {} for cell in with_lists_parsed(table.columns[name])]
    columns = records_table(records, table.places, table.source, table.place_kind).columns
    return replace(
        table, columns={key: table.columns[key] for key in {"id"} & table.columns.keys()} | columns
    )


def _note_repeats(table: Table, count: int, used: str = "the last") -> None:
    if count:
        message = f"Of {counted(count, 'task')} annotated twice or more, {used} was used."
        table.note("several_annotations", message, "Remove the annotations that are wrong.")


def _is_label_studio(table: Table) -> bool:
    cells = table.columns.get("data")
    labelled_here = "annotations" not in table.columns and HEADER_NAMES & table.columns.keys() - {"id"}
    return bool(cells) and not labelled_here and all(isinstance(cell, dict) for cell in cells or [])


def _from_label_studio(table: Table, request: Request) -> Table:
    """Read the full JSON export: a column for each field of the data and each control of the form."""
    result = _unpacked(table, "data")
    _set_own_columns_aside(result)
    result.text = "text" if "text" in result.columns else None
    if request.predicting:
        return result
    given = table.columns.get("annotations") or table.columns.get("completions") or [None] * len(table)
    finished = [[one for one in dictionaries(cell) if not one.get("was_cancelled")] for cell in given]
    answers = [_studio_answers(annotations, table.where(row)) for row, annotations in enumerate(finished)]
    controls = _with_answers(result, answers).label_choices
    named = [name for name in controls if folded(name) in LABEL_NAMES[0] or len(controls) == 1]
    result.label = named[0] if len(named) == 1 else None
    result.text = None if "text" in controls else result.text
    _note_repeats(
        result, sum(len(annotations) > 1 for annotations in finished), "the ground truth or the last"
    )
    return result


def _studio_answers(annotations: list[dict[str, Any]], where: str) -> Answers:
    if not annotations:
        return None
    chosen = next((one for one in annotations if one.get("ground_truth")), annotations[-1])
    answers: dict[str, list[Any]] = {}
    for region in dictionaries(chosen.get("result")):
        if isinstance(value := region.get("value"), dict) and (found := _studio_values(value, where)):
            answers.setdefault(cell_text(region.get("from_name")) or "label", []).extend(found)
    return answers


def _studio_values(value: Any, where: str) -> list[Any]:
    """Return the labels or the span of one result. The flat forms write a single choice as its label."""
    if not isinstance(value, dict):
        return [] if value in (None, "") else [value]
    if "startOffset" in value:
        raise InputError(
            f"{where} has Label Studio's HTML spans, whose offsets count within one element, and "
            "are not read. Label the documents as plain text, with <Text> and <Labels>."
        )
    if "start" in value:
        # Choices that were made for one region are not the document's class.
        return [value] if value.get("labels") else []
    if isinstance(value.get("choices"), list):
        return [" > ".join(strings(one)) if isinstance(one, list) else one for one in value["choices"]]
    if isinstance(value.get("taxonomy"), list):
        return [" > ".join(strings(path)) for path in value["taxonomy"] if isinstance(path, list)]
    return [value[key] for key in ("rating", "number") if key in value]


def _from_flat_label_studio(table: Table) -> Table:
    """Read JSON-MIN or CSV, which have a row for each annotation and do not tell data from answers."""
    done = [bool(cell) for cell in stripped(table.columns["annotation_id"])]
    for row, cancelled in enumerate(stripped(table.columns.get("was_cancelled", []))):
        done[row] &= cancelled.lower() != "true"
    no_answers = {"id", "split", *table.bookkeeping}
    data = {name: cells for name, cells in table.columns.items() if name not in no_answers}
    controls = [name for name, cells in data.items() if any(map(_is_studio_answer, cells))]
    contents = {name: content_of(name, cells) for name, cells in data.items() if name not in controls}
    # A single choice is written as a plain label.
    plain = [name for name, content in contents.items() if content in ("category", "number")]
    plain = [n for n in plain if contents[n] == "category" or len(set(strings(data[n]))) <= _MOST_CHOICES]
    answers: list[Answers] = [
        {name: _flat_values(data[name][row], table.where(row)) for name in controls} if done[row] else None
        for row in range(len(table))
    ]
    _with_answers(table, answers)
    rivals = [name for name in plain if not controls or folded(name) in LABEL_NAMES[0]]
    table.label_choices = controls + rivals if "text" in contents.values() or controls else []
    keys = [strings(table.columns[n]) for n in table.columns if n == "id" or contents.get(n) == "text"]
    tasks = defaultdict(list)
    for row, key in enumerate(zip(*keys, strict=True) if "id" in table.columns else range(len(table))):
        tasks[key].append(row)
    finished = [[row for row in rows if done[row]] for rows in tasks.values()]
    _note_repeats(table, sum(len(rows) > 1 for rows in finished))
    return table.take([(own or rows)[-1] for own, rows in zip(finished, tasks.values(), strict=True)])


def _is_studio_answer(cell: Any) -> bool:
    if isinstance(cell, str):
        return _STUDIO_ANSWER.match(cell[:2000]) is not None
    values = dictionaries(cell if isinstance(cell, list) else [cell])
    return any(not {"choices", "taxonomy", "rating", "number", "start"}.isdisjoint(value) for value in values)


def _flat_values(cell: Any, where: str) -> list[Any]:
    cell = parsed_cell(cell.strip()) if isinstance(cell, str) else cell
    return [
        found
        for value in (cell if isinstance(cell, list) else [cell])
        for found in _studio_values(value, where)
    ]


def _from_argilla(table: Table) -> Table:
    """Use each question's last submitted response, and never a suggestion."""
    columns = table.columns
    given: dict[str, list[Any]] = {}
    if "responses" in columns and "fields" in columns:
        given = _unpacked(replace(table, columns={"responses": columns["responses"]}), "responses").columns
        fields, metadata = _unpacked(table, "fields"), columns.get("metadata")
        table = replace(fields, columns=fields.columns | ({"metadata": metadata} if metadata else {}))
    for name in columns:
        if name.endswith("-suggestion") and name.removesuffix("-suggestion") in columns:
            given[name.removesuffix("-suggestion")] = columns[name.removesuffix("-suggestion")]
        elif name.endswith(".responses"):
            values, states = (
                with_lists_parsed(columns.get(key, columns[name])) for key in (name, f"{name}.status")
            )
            given[name.removesuffix(".responses")] = list(
                map(_argilla_responses, values, states, strict=True)
            )
    submitted = {
        question: [
            [r for r in dictionaries(cell) if r.get("status") not in ("draft", "discarded")] for cell in cells
        ]
        for question, cells in given.items()
    }
    table.bookkeeping |= {name for name in table.columns if _ARGILLA_COLUMN.fullmatch(name)}
    for question, cells in submitted.items():
        table.columns[question] = [responses[-1].get("value") if responses else None for responses in cells]
    table.label_choices = [question for question, cells in submitted.items() if any(cells)]
    table.bookkeeping |= submitted.keys()
    _note_repeats(table, max((sum(len(own) > 1 for own in cells) for cells in submitted.values()), default=0))
    return table


def _from_argilla_records(table: Table) -> Table:
    """Read the records of Argilla 1, which have a model's prediction beside the annotation."""
    states = strings(table.columns.get("status", [""] * len(table)))
    pairs = zip(table.columns["annotation"], states, strict=True)
    annotations = [None if state in ("Discarded", "Edited") else cell for cell, state in pairs]
    # A record of several fields has them in "inputs", and no text.
    if "inputs" in table.columns and is_empty(table.columns["text"]):
        table = _unpacked(table, "inputs")
    else:
        table.text = "text"
    return replace(table, columns=table.columns | {"annotation": annotations}, label="annotation")


def _argilla_responses(values: Any, states: Any) -> list[dict[str, Any]]:
    if not isinstance(values, list):
        return []
    states = states if isinstance(states, list) and len(states) == len(values) else values
    return [{"value": value, "status": state} for value, state in zip(values, states, strict=True)]


def _prodigy_answers(table: Table) -> list[str]:
    return [answer.lower() for answer in stripped(table.columns.get("answer", []))]


def _is_prodigy(table: Table) -> bool:
    marked = not {"_input_hash", "_task_hash", "label", "spans", "accept"}.isdisjoint(table.columns)
    answers = set(_prodigy_answers(table)) - {""}
    hashed = not {"_input_hash", "_task_hash"}.isdisjoint(table.columns)
    return marked and "text" in table.columns and bool(answers) and (hashed or answers <= _PRODIGY_ANSWERS)


def _from_prodigy(table: Table, request: Request) -> Table:
    """Merge the tasks about each input into one row. Tasks that settle nothing leave it unlabelled."""
    columns, answers, nothing = table.columns, _prodigy_answers(table), [None] * len(table)
    if odd := [row for row, answer in enumerate(answers) if answer and answer not in _PRODIGY_ANSWERS]:
        raise InputError(
            f"{table.where(odd[0])} has the answer {quoted(answers[odd[0]])}. Use accept, reject or ignore."
        )
    inputs = defaultdict(list)
    hashes, texts = strings(columns.get("_input_hash", nothing)), strings(columns["text"])
    for row, key in enumerate(hashes):
        inputs[(key, texts[row]) if key else row].append(row)
    accepted = [[row for row in rows if answers[row] == "accept"] for rows in inputs.values()]
    offered, chosen = strings(columns.get("label", nothing)), columns.get("accept", nothing)
    # A reviewed task keeps its first interface in "view_id".
    pairs = zip(*(strings(columns.get(key, nothing)) for key in ("view_id", "_view_id")), strict=True)
    views = [first or last for first, last in pairs]
    result = replace(table.take([rows[0] for rows in inputs.values()]), text="text", label="label")
    # In a task of classification, spans only highlight the words that a pattern matched.
    wants_spans = request.task == "extraction" or request.options.label == "spans"
    if any(chosen) and not wants_spans:
        # A data set may hold binary tasks among the choices.
        lists = [
            own or ([label] if label and own is None else [])
            for own, label in zip(chosen, offered, strict=True)
        ]
        result.columns["label"] = [lists[rows[-1]] if rows else None for rows in accepted]
        _note_repeats(result, sum(len(rows) > 1 for rows in accepted))
    elif any(offered) and not wants_spans and _PRODIGY_SPAN_VIEWS.isdisjoint(views):
        verdicts = [
            {
                offered[row]: answers[row] == "accept"
                for row in rows
                if offered[row] and answers[row] in ("accept", "reject")
            }
            for rows in inputs.values()
        ]
        result.columns["label"] = _prodigy_labels(result, verdicts, set(offered) - {""})
    else:
        # Where binary tasks were merged, each span has its own answer.
        spans = [
            [span for span in dictionaries(cell) if span.get("answer", "accept") == "accept"]
            for cell in columns.get("spans", nothing)
        ]
        # A binary task asks about one span. A manual task holds them all, and replaces what came before.
        single = all(len(cell) == 1 for cell in spans) and len(inputs) < len(table)
        binary = [view in ("ner", "spans") or (single and not view) for view in views]
        kept = [[row for row in rows if binary[row] or row == rows[-1]] for rows in accepted]
        result.columns["spans"] = [
            [span for row in rows for span in spans[row]] if rows else None for rows in kept
        ]
        result.label, result.task = "spans", "extraction"
        if any(binary):
            message = (
                "Binary tasks were merged by input. An entity that was never offered counts as no entity."
            )
            result.warn("prodigy_answers", message, "Complete the documents with ner.silver-to-gold.")
    return result


def _prodigy_labels(table: Table, verdicts: list[dict[str, bool]], offered: set[str]) -> list[Any]:
    """Turn each input's accepted and rejected labels into a class, or into a list of labels."""
    if len(offered) == 1:
        label = min(offered)
        classes = {True: label, False: f"not {label}", None: None}
        message = f"Rejected tasks form the class {quoted(classes[False])}."
        table.note("prodigy_answers", message, 'To leave a task out, answer "ignore".')
        return [classes[verdict.get(label)] for verdict in verdicts]
    message = "Binary tasks were merged by input, which has the labels that were accepted for it."
    table.note("prodigy_answers", message, "Ask about every label for each input.")
    lists = [[label for label in verdict if verdict[label]] for verdict in verdicts]
    # That no label applies is known only once each was rejected.
    cells = [
        own if own or len(verdict) == len(offered) else None
        for own, verdict in zip(lists, verdicts, strict=True)
    ]
    table.task = "classification" if all(len(own) == 1 for own in cells if own is not None) else "multilabel"
    return cells


def _is_doccano(table: Table) -> bool:
    lists = (with_lists_parsed(table.columns.get(name, ())[:20]) for name in ("Comments", "relations"))
    return "annotation_approver" in table.columns or any(map(is_nested, lists))


def _from_doccano(table: Table, request: Request) -> Table:
    columns = table.columns
    table.utf16 = True
    table.bookkeeping |= {"Comments", "annotation_approver", "relations"} & columns.keys()
    if not request.options.label:
        # doccano puts whatever was imported with a text beside it.
        table.text = next((name for name in ("text", "data") if name in columns), None)
        table.label = next((name for name in _DOCCANO_LABELS if any(columns.get(name, ()))), None)
    for name in table.find_all(request.options.label, table.label):
        items = [item for cell in columns[name] for item in dictionaries(cell)]
        if items and not any("start_offset" in item or "start" in item for item in items):
            # Version 1.2 writes an object for each class, with its number and who chose it.
            chosen = (
                dict.fromkeys(cell_text(one.get("label")) for one in dictionaries(c)) for c in columns[name]
            )
            columns[name] = list(map(list, chosen))
            table.task = "multilabel" if max(map(len, columns[name])) > 1 else "classification"
        _drop_unfinished(table, name)
    return table


def _drop_unfinished(table: Table, name: str) -> None:
    """Unlabel the documents after the last that has a label, if so long a run is unlikely to be chance.

    doccano writes [] both where no label applies and where nobody has looked yet.
    """
    cells = table.columns[name]
    last = next((row + 1 for row in reversed(range(len(cells))) if cells[row] != []), 0)
    share = (list(cells[:last]).count([]) + 1) / (last + 2)
    if last and share ** (len(cells) - last) < 0.001:
        table.columns[name] = [*cells[:last], *[None] * (len(cells) - last)]
        table.warn(
            "unfinished_rows",
            f"The last {len(cells) - last:,} documents, from {table.where(last)}, have no annotation, "
            "and were taken for unfinished.",
            "If no label applies to them, move a labelled document to the end of the file.",
        )
