"""Small synthetic data sets, and the same data written in each format."""

import csv
import io
import json
import random
import zipfile
from functools import cache

import openpyxl
import pyarrow as pa
from pyarrow import parquet

from sensitune.core.spans import Span
from sensitune.data.corpus import ReadOptions
from sensitune.data.reading import read_corpus
from sensitune.data.streaming import stream_inputs

WORDS = [
    *("card", "café", "late", "refund", "größe", "parcel", "open", "close"),
    *("account", "fee", "señor", "blocked", "today", "please", "why", "€5"),
]


def sentences(count, seed=0):
    rng = random.Random(seed)
    return [
        " ".join(rng.choices(WORDS, k=4)) + ", " + " ".join(rng.choices(WORDS, k=4)) for _ in range(count)
    ]


def text_rows(count=40, labels=("billing", "delivery", "other")):
    return [[text, labels[row % len(labels)]] for row, text in enumerate(sentences(count))]


TABLE_HEADER = ["amount", "visits", "region", "label"]


def table_rows(count=40):
    rng = random.Random(1)
    return [
        [
            rng.randrange(100, 500_000) / 100,
            rng.randrange(30),
            rng.choice(["north", "süd", "east"]),
            rng.choice("ab"),
        ]
        for _ in range(count)
    ]


def entity_documents(count=12):
    """Tokens, and entities as (first token, last token, field). Some entities of one field touch."""
    rng = random.Random(2)
    documents = []
    for _ in range(count):
        tokens, entities = [], []
        for _ in range(rng.randrange(2, 6)):
            words = rng.choices(WORDS, k=rng.randrange(1, 4))
            if field := rng.choice([None, "per", "per", "due-date"]):
                entities.append((len(tokens), len(tokens) + len(words) - 1, field))
            tokens += words
        documents.append((tokens, entities))
    return documents


def text_and_spans(tokens, entities):
    def start(token):
        return sum(len(word) + 1 for word in tokens[:token])

    return " ".join(tokens), tuple(
        Span(field, start(first), start(last + 1) - 1) for first, last, field in entities
    )


def tags(tokens, entities, scheme):
    result = ["O"] * len(tokens)
    for first, last, field in entities:
        prefixes = ["B"] + ["I"] * (last - first)
        if scheme == "IOB1" and not (first and result[first - 1][2:] == field):
            prefixes[0] = "I"
        if scheme in ("BILOU", "IOBES"):
            single, end = "UL" if scheme == "BILOU" else "SE"
            prefixes[-1] = single if first == last else end
        result[first : last + 1] = [f"{prefix}-{field}" for prefix in prefixes]
    return result


def as_conll(documents, scheme="IOB2", gap="\t"):
    blocks = (zip(tokens, tags(tokens, entities, scheme), strict=True) for tokens, entities in documents)
    return "\n".join("".join(f"{token}{gap}{tag}\n" for token, tag in block) for block in blocks)


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue().replace("\r\n", "\n")


def as_json_lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def as_records(header, rows):
    return [dict(zip(header, row, strict=True)) for row in rows]


def as_workbook(**sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(data := io.BytesIO())
    return data.getvalue()


def as_parquet(records, features=None):
    parquet.write_table(arrow_table(records, features), data := io.BytesIO())
    return data.getvalue()


def arrow_table(records, features):
    """`features` are the columns' types as Hugging Face describes them."""
    metadata = features and {"huggingface": json.dumps({"info": {"features": features}})}
    return pa.Table.from_pylist(records, metadata=metadata)


def as_arrow(records, features=None, writer=pa.ipc.new_stream, compression=None):
    table, options = arrow_table(records, features), pa.ipc.IpcWriteOptions(compression=compression)
    with writer(data := io.BytesIO(), table.schema, options=options) as file:
        file.write_table(table)
    return data.getvalue()


def class_label(*names):
    return {"names": names, "_type": "ClassLabel"}


def as_zip(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return data.getvalue()


def as_flat_label_studio(records):
    """Label Studio's CSV, which has its columns in alphabetical order and objects as JSON."""
    about = {"annotator": 1, "created_at": "2024-01-31T10:00:00Z", "lead_time": 2.5}
    rows = [{"id": n, "annotation_id": 100 + n, **about, **record} for n, record in enumerate(records)]
    names = sorted(rows[0])
    cells = (
        [json.dumps(c) if isinstance(c, dict | list) else c for c in map(row.get, names)] for row in rows
    )
    return as_csv([names, *cells], quoting=csv.QUOTE_NONNUMERIC)


def as_conllu(documents):
    lines = []
    for tokens, entities in documents:
        lines += [f"# text = {' '.join(tokens)}", "1-2\tboth" + "\t_" * 8]
        for number, (token, own) in enumerate(zip(tokens, tags(tokens, entities, "IOB2"), strict=True), 1):
            misc = "_" if own == "O" else f"SpaceAfter=Yes|name={own}"
            lines.append(f"{number}\t{token}\t{token}\tX\t_\t_\t0\tdep\t_\t{misc}")
        lines.append("")
    return "\n".join(lines)


def as_rasa(rows):
    intents = dict.fromkeys(label for _, label in rows)
    blocks = (
        f"- intent: {intent}\n  examples: |\n"
        + "".join(f"    - {t}\n" for t, label in rows if label == intent)
        for intent in intents
    )
    return 'version: "3.1"\nnlu:\n' + "".join(blocks) + "- synonym: fee\n  examples: |\n    - charge\n"


def as_label_studio(texts, results):
    tasks = zip(texts, results, strict=True)
    return json.dumps(
        [
            {
                "id": number,
                "data": {"text": text},
                "annotations": [{"was_cancelled": False, "result": result}],
            }
            for number, (text, result) in enumerate(tasks, 1)
        ],
        ensure_ascii=False,
    )


def choice_result(*labels):
    return [{"from_name": "topic", "to_name": "text", "type": "choices", "value": {"choices": list(labels)}}]


def span_result(text, spans):
    values = (
        {"start": s.start, "end": s.end, "text": text[s.start : s.end], "labels": [s.label]} for s in spans
    )
    return [{"from_name": "label", "to_name": "text", "type": "labels", "value": value} for value in values]


def as_brat(text, spans):
    return "".join(
        f"T{n}\t{s.label} {s.start} {s.end}\t{text[s.start : s.end]}\n" for n, s in enumerate(spans, 1)
    )


def tag(field, text, value=None, row=None):
    attributes = f' data-value="{value or text}"' + ("" if row is None else f' tabnumber="{row}"')
    return f'<{field} class="extraction-tag" tagorder="1"{attributes}>{text}</{field}>'


INVOICE = f"""<html><head><title>scan 7</title><style>p {{margin: 0}}</style></head><body>
<p>{tag("supplier", "Müller &amp; Sons")}</p>
<p>Date: {tag("date", "April 03,&nbsp;2007", "04/03/07")}, No.{tag("title", "7")}/B,
{tag("address", "Elm St")} 4</p>
<table><tr><td><p>{tag("product", "Oak table", row=0)}</p></td>
<td>${tag("price", "1,200.50", "1200.50", 0)}</td></tr>
<tr><td>{tag("product", "Lamp", row=1)}</td><td>${tag("price", "8", row=1)}</td></tr></table>
<meta-manual-answer data-code="email" data-na="true"></meta-manual-answer>
</body></html>
"""


def write(folder, name, content):
    """`content` is text, bytes, or for a folder a dictionary of its files."""
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, dict):
        for inner, part in content.items():
            write(path, inner, part)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read(folder, name, content, **options):
    return read_corpus(write(folder, name, content), ReadOptions(**options))


def messages(findings, code):
    return " ".join(finding["message"] for finding in findings if finding["code"] == code)


@cache
def sample_files():
    """One valid file for each reader, by its name."""
    rows, documents = text_rows(), entity_documents()
    texts, spans = zip(*(text_and_spans(*document) for document in documents), strict=True)
    pairs = list(zip(texts, spans, strict=True))
    dated = [
        [*row[:3], f"2024-{n % 12 + 1:02}-{n % 28 + 1:02}", row[3]] for n, row in enumerate(table_rows())
    ]
    return {
        "texts.csv": as_csv([["text", "label"], *rows]),
        "unnamed.csv": as_csv([["Anfrage", "Abteilung"], *rows]),
        "headerless.tsv": as_csv([row[::-1] for row in rows], delimiter="\t"),
        "table.csv": as_csv([[*TABLE_HEADER[:3], "day", "label"], *dated]),
        "prices.csv": as_csv(
            [["visits", "region", "target"], *([*row[1:3], row[0]] for row in table_rows())]
        ),
        "lists.csv": as_csv([["text", "labels"], *([text, str([label, "x"])] for text, label in rows)]),
        "tagged.csv": as_csv([["tagged_text"], *([INVOICE.replace("Lamp", word)] for word in WORDS[:3])]),
        "texts.jsonl": as_json_lines(as_records(["text", "label"], rows)),
        "table.jsonl": as_json_lines(as_records(TABLE_HEADER, table_rows())),
        "texts.json": json.dumps(as_records(["text", "label"], rows), ensure_ascii=False),
        "spans.jsonl": as_json_lines({"text": t, "spans": [span._asdict() for span in s]} for t, s in pairs),
        "fields.jsonl": as_json_lines({"text": t, "fields": {"a": t[:4], "rows": [{"b": 1}]}} for t in texts),
        "doccano.jsonl": as_json_lines(
            {"id": 1, "text": t, "label": [[*span[1:3], span.label] for span in s], "Comments": []}
            for t, s in pairs
        ),
        "prodigy.jsonl": as_json_lines(
            {"text": text, "accept": [label], "_task_hash": 1, "answer": "accept"} for text, label in rows
        ),
        "studio_spans.json": as_label_studio(texts, [span_result(*pair) for pair in pairs]),
        "studio_choices.json": as_label_studio(
            [row[0] for row in rows], [choice_result(row[1]) for row in rows]
        ),
        "studio_flat.json": json.dumps(
            [
                {"text": t, "annotation_id": 1, "label": [one["value"] for one in span_result(t, s)]}
                for t, s in pairs
            ]
        ),
        "tokens.jsonl": as_json_lines({"tokens": t, "ner_tags": tags(t, e, "IOB2")} for t, e in documents),
        "tokens.conll": as_conll(documents),
        "fasttext.txt": "".join(f"__label__{label} {text}\n" for text, label in rows),
        "features.libsvm": "".join(f"{row[1] % 2} 1:{row[0]} {row[1] + 2}:1\n" for row in table_rows()),
        "texts.xlsx": as_workbook(data=[["text", "label"], *rows]),
        "table.xlsx": as_workbook(data=[TABLE_HEADER, *table_rows()]),
        "table.parquet": as_parquet(as_records(TABLE_HEADER, table_rows())),
        "table.arff": "% Shops\n@RELATION shops\n@attribute amount numeric\n@attribute 'visits' integer\n"
        "@attribute region {north, 'süd', east}\n@attribute class {a,b}\n\n@data\n"
        + "".join(f"{row[0]}, {row[1]},'{row[2]}',{row[3]}\n" for row in table_rows()),
        "nlu.yml": as_rasa([[t.replace("card", "[card](item)"), label] for t, label in rows]).replace(
            "fee ", '[fee]{"entity": "cost"} '
        ),
        "tokens.conllu": as_conllu(documents),
        "quoted.txt": as_csv([f"__label__{label} {text}\nend "] for text, label in rows),
        "studio.csv": as_flat_label_studio(
            {"text": text, "topic": {"choices": [label, "x"]} if n % 2 else label}
            for n, (text, label) in enumerate(rows)
        ),
        "argilla.jsonl": as_json_lines(
            {"id": "r", "fields": {"text": text}, "responses": {"team": [{"value": label, "user_id": "u"}]}}
            for text, label in rows
        ),
        "argilla_flat.jsonl": as_json_lines(
            {"text": text, "status": "completed", "team.responses": [label], "team.suggestion": "other"}
            for text, label in rows
        ),
        "argilla_records.jsonl": as_json_lines(
            {
                "text": None,
                "inputs": {"body": t},
                "annotation": x,
                "annotation_agent": "a",
                "status": "Validated",
            }
            for t, x in rows
        ),
        "groups.jsonl": as_json_lines(
            {"text": t, "spans": {"sc": [x._asdict() for x in s]}} for t, s in pairs
        ),
        "sequence.jsonl": as_json_lines(
            {"text": t, "entities": {key: [getattr(x, key) for x in s] for key in ("start", "end", "label")}}
            for t, s in pairs
        ),
        "binary.jsonl": as_json_lines(
            {"text": text, "label": x, "answer": "accept" if x == label else "reject", "_input_hash": n}
            for n, (text, label) in enumerate(rows)
            for x in ("billing", "delivery")
        ),
        "spacy.json": json.dumps(
            [
                {"paragraphs": [{"sentences": [{"tokens": [{"orth": w, "ner": x} for w, x in own]}]}]}
                for own in (zip(t, tags(t, e, "BILOU"), strict=True) for t, e in documents)
            ]
        ),
        "texts.arrow": as_arrow(
            [{"text": text, "label": n % 3} for n, (text, _) in enumerate(rows)],
            {"label": class_label("billing", "delivery", "other")},
        ),
        "classes.zip": as_zip({f"{label}/{n}.txt": text for n, (text, label) in enumerate(rows[:12])}),
        "invoices/one.html": INVOICE,
        "brat/one.txt": texts[0],
        "brat/one.ann": as_brat(*pairs[0]) + "A1\tNegated T1\n",
    }


def contents(inputs):
    """Inputs of any form as plain lists, to compare."""
    if hasattr(inputs, "iloc"):
        return inputs.astype(object).where(inputs.notna(), None).to_numpy().tolist()
    return inputs.toarray().tolist() if hasattr(inputs, "toarray") else list(inputs)


def streamed(path, train, **options):
    """The ids and the inputs that a prediction would get."""
    batches = list(stream_inputs(path, train.task, train.layout, ReadOptions(**options)))
    return [i for batch in batches for i in batch.ids], [x for b in batches for x in contents(b.inputs)]
