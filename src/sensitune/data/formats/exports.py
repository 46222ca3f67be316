"""Reduces the records of an annotation tool's export to texts and their labels."""

from typing import Any

from sensitune.core.errors import InputError
from sensitune.data import limits
from sensitune.data.columns.cells import cell_text, strings, stripped, with_lists_parsed
from sensitune.data.columns.kinds import HEADER_NAMES
from sensitune.data.columns.spans import is_annotation
from sensitune.data.formats.conll import tagged_sentence
from sensitune.data.formats.json_records import records_table
from sensitune.data.table import Request, Table
from sensitune.data.wording import counted, quoted

_DOCCANO_MARKS = {"Comments", "annotation_approver", "relations"}
_DOCCANO_LABELS = ("label", "labels", "entities", "cats", "annotations")


def from_export(table: Table, request: Request) -> Table:
    if is_label_studio(table):
        return from_label_studio(table)
    if "annotation_id" in table.columns and not request.predicting:
        return from_flat_export(table)
    if is_prodigy(table):
        return from_prodigy(table)
    if "tokens" in table.columns and "text" not in table.columns:
        return _from_tokens(table, request)
    if not _DOCCANO_MARKS.isdisjoint(table.columns) and not request.options.label:
        # doccano puts whatever was imported with a text beside it.
        table.text = next((name for name in ("text", "data") if name in table.columns), None)
        table.label = next((name for name in _DOCCANO_LABELS if any(table.columns.get(name, ()))), None)
    return table


def _from_tokens(table: Table, request: Request) -> Table:
    """Convert lists of tokens and of tags, as Hugging Face data sets have them, to texts and spans."""
    names = (request.options.label, "ner_tags", "tags", "labels")
    tag_column = None if request.predicting else next((name for name in names if name in table.columns), None)
    all_tokens = table.columns["tokens"]
    if not all(isinstance(tokens, list) for tokens in all_tokens) or not (tag_column or request.predicting):
        return table
    texts: list[str] = []
    targets = []
    for row, tokens in enumerate(all_tokens):
        tags = table.columns[tag_column][row] if tag_column else ["O"] * len(tokens)
        if not isinstance(tags, list) or len(tags) != len(tokens):
            raise InputError(f"{table.where(row)} does not have one tag for each token. Correct the record.")
        text, spans = tagged_sentence(strings(tokens), strings(tags), lambda _: table.where(len(texts)))
        texts.append(text)
        targets.append(spans)
    table.label, table.text, table.task = tag_column or "spans", "text", "extraction"
    table.columns |= {"text": texts, table.label: targets}
    return table


def is_label_studio(table: Table) -> bool:
    cells = table.columns.get("data")
    labelled_here = "annotations" not in table.columns and HEADER_NAMES & table.columns.keys() - {"id"}
    return bool(cells) and not labelled_here and all(isinstance(cell, dict) for cell in cells or [])


def from_flat_export(table: Table) -> Table:
    """Read Label Studio's JSON-MIN or CSV, where a finished task without spans has an empty cell."""
    done = stripped(table.columns["annotation_id"])
    for name, cells in table.columns.items():
        if any(map(is_annotation, parsed := with_lists_parsed(cells))):
            table.columns[name] = [c or ([] if one else None) for c, one in zip(parsed, done, strict=True)]
    return table


def from_label_studio(table: Table) -> Table:
    """Make a column for each field of the tasks' data, and one for each control of the form."""
    given = table.columns.get("annotations") or table.columns.get("completions") or [None] * len(table)
    finished = [[one for one in _objects(cell) if not one.get("was_cancelled")] for cell in given]
    answers = [_answers(annotations) for annotations in finished]
    result = records_table(table.columns["data"], table.places, table.source, table.place_kind)
    if "id" in table.columns:
        result.columns = {"id": table.columns["id"]} | result.columns
    controls = dict.fromkeys(control for answer in answers for control in answer or ())
    limits.require_table_size(table.source, len(table), len(controls))
    for control in controls:
        cells = [None if answer is None else answer.get(control, []) for answer in answers]
        if all(len(cell) <= 1 and not _objects(cell) for cell in cells if cell):
            cells = [cell[0] if cell else None for cell in cells]
        result.columns[control] = cells
    result.label = next(iter(controls)) if len(controls) == 1 else None
    result.text = "text" if "text" in result.columns and "text" not in controls else None
    if several := sum(len(annotations) > 1 for annotations in finished):
        message = (
            f"Of {counted(several, 'task')} annotated twice or more, the ground truth or the last was used."
        )
        result.note("several_annotations", message, "Mark the right one as ground truth.")
    return result


def _objects(cell: Any) -> list[dict[str, Any]]:
    return [item for item in cell if isinstance(item, dict)] if isinstance(cell, list) else []


def _answers(annotations: list[dict[str, Any]]) -> dict[str, list[Any]] | None:
    if not annotations:
        return None
    chosen = next((one for one in annotations if one.get("ground_truth")), annotations[-1])
    answers: dict[str, list[Any]] = {}
    for region in _objects(chosen.get("result")):
        if isinstance(value := region.get("value"), dict) and (found := _values(value)):
            answers.setdefault(cell_text(region.get("from_name")) or "label", []).extend(found)
    return answers


def _values(value: dict[str, Any]) -> list[Any]:
    if "start" in value:
        # Choices that were made for one region are not the document's class.
        return [value] if value.get("labels") else []
    if isinstance(value.get("choices"), list):
        return value["choices"]
    if isinstance(value.get("taxonomy"), list):
        return [" > ".join(map(cell_text, path)) for path in value["taxonomy"] if isinstance(path, list)]
    return [value[key] for key in ("rating", "number") if key in value]


def _prodigy_answers(table: Table) -> list[str]:
    return [answer.lower() for answer in stripped(table.columns.get("answer", []))]


def is_prodigy(table: Table) -> bool:
    columns = table.columns
    marked = not {"_input_hash", "_task_hash", "label", "spans", "accept"}.isdisjoint(columns)
    answers = set(_prodigy_answers(table))
    return marked and "text" in columns and set() < answers - {""} <= {"accept", "reject", "ignore"}


def from_prodigy(table: Table) -> Table:
    """Apply the answers accept, reject and ignore. A task that settles nothing is unlabelled."""
    columns = table.columns
    answers = _prodigy_answers(table)
    offered = set(strings(columns.get("label", []))) - {""}
    table.text, table.label = "text", "label"

    def accepted(name: str, absent: Any) -> list[Any]:
        cells = columns.get(name, [None] * len(table))
        pairs = zip(cells, answers, strict=True)
        return [(absent if cell is None else cell) if answer == "accept" else None for cell, answer in pairs]

    # In a task of classification, spans only highlight the words that a pattern matched.
    if "accept" in columns:
        columns["label"] = accepted("accept", [])
    elif len(offered) == 1 and set(strings(columns.get("_view_id", []))).isdisjoint({"ner", "ner_manual"}):
        label = offered.pop()
        classes = {"accept": label, "reject": f"not {label}"}
        columns["label"] = [classes.get(answer) for answer in answers]
        message = f"Rejected tasks form the class {quoted(classes['reject'])}."
        table.note("prodigy_answers", message, 'To leave a task out, answer "ignore".')
    elif offered:
        columns["label"] = accepted("label", None)
    else:
        columns["spans"] = accepted("spans", [])
        table.label, table.task = "spans", "extraction"
    return table
