"""Synthetic documents with known fields, and the shortest ways to train on them."""

import json
import random
from datetime import date, timedelta
from html import escape

import numpy as np

from sensitune.core.spans import Span
from sensitune.data.corpus import Corpus, Layout
from sensitune.models.family import ModelOptions, TrainingData
from sensitune.models.registry import family_class
from sensitune.tasks import EXTRACTION

SYLLABLES = ["ka", "lo", "mir", "den", "tu", "sa", "vel", "or", "ni", "bra"]
SCRIPTS = {
    "chinese": (
        "王李张刘陈杨黄赵周吴伟芳娜敏静",
        ["请把货物寄给", "收件人是", "今天联系了"],
        ["谢谢", "就可以了"],
        "金额为",
    ),
    "japanese": (
        "アイウエオカキクケコサシスセソ",
        ["担当者は", "昨日会ったのは"],
        ["さんです", "様でした"],
        "合計は",
    ),
    "thai": ("กขคงจฉชซญดตถทธน", ["ผู้รับคือ", "ส่งให้"], ["ครับ", "เลยค่ะ"], "ราคา"),
}


def joined(pieces):
    """Pieces are plain text, or (label, text), perhaps followed by a value and an item number."""
    text, spans = "", []
    for piece in pieces:
        if not isinstance(piece, str):
            label, piece, *rest = piece
            spans.append(Span(label, len(text), len(text) + len(piece), *rest))
        text += piece
    return text, tuple(spans)


def name(rng):
    return "".join(rng.choices(SYLLABLES, k=rng.randint(2, 3))).title()


def invoice_pieces(rng):
    day = date(2015, 1, 1) + timedelta(rng.randrange(3000))
    pieces = [("supplier", f"{name(rng)} {name(rng)} {rng.choice(['Ltd', 'Inc', 'GmbH'])}"), "\nInvoice no. "]
    pieces += [("number", f"INV-{rng.randrange(10**5)}"), rng.choice(["\nDate: ", "\nIssued on "])]
    pieces += [("date", f"{day:%B %d, %Y}", day.isoformat()), f"\nDue {day + timedelta(30):%B %d, %Y}\n"]
    prices = [rng.randrange(100, 90_000) / 100 for _ in range(rng.randint(2, 4))]
    for item, price in enumerate(prices):
        pieces += [
            ("product", name(rng).lower(), None, item),
            " at ",
            ("price", f"{price:.2f}", None, item),
            "\n",
        ]
    return [*pieces, "Total $", ("total", f"{sum(prices):,.2f}", f"{sum(prices):.2f} USD"), "\nThank you"]


def invoices(count, seed=0):
    rng = random.Random(seed)
    return [joined(invoice_pieces(rng)) for _ in range(count)]


def unspaced(script, count, seed=0):
    rng, (letters, openings, closings, before_amount) = random.Random(seed), SCRIPTS[script]

    def sentence():
        person = ("person", "".join(rng.choices(letters, k=rng.randint(2, 4))))
        amount = ("amount", str(rng.randrange(10, 9999)))
        return joined([rng.choice(openings), person, rng.choice(closings), before_amount, amount, "。"])

    return [sentence() for _ in range(count)]


def without_offsets(documents):
    return [
        (text, tuple(Span(span.label, value=span.value or text[span.start : span.end]) for span in spans))
        for text, spans in documents
    ]


def markup(pieces, *, tagged):
    def element(label, text, value=None, item=None):
        row = "" if item is None else f' tabnumber="{item}"'
        opening = f'<{label} class="extraction-tag" data-value="{escape(value or text)}"{row}>'
        return f"{opening}{escape(text)}</{label}>" if tagged else escape(text)

    body = "".join(escape(piece) if isinstance(piece, str) else element(*piece) for piece in pieces)
    return "<html><body><p>" + body.replace("\n", "</p><p>") + "</p></body></html>"


def write_spans(path, documents):
    def row(text, spans):
        return {"text": text, "spans": [{"label": s.label, "start": s.start, "end": s.end} for s in spans]}

    path.write_text("".join(json.dumps(row(*document)) + "\n" for document in documents))
    return path


def corpus_of(documents):
    targets = np.fromiter((spans for _, spans in documents), object, len(documents))
    return Corpus(
        "extraction", [text for text, _ in documents], targets, np.arange(len(targets)), Layout("text")
    )


def labels_of(documents):
    return tuple(sorted({span.label for _, spans in documents for span in spans}))


def family_of(documents, model=None, **options):
    family = family_class("linear" if model is None else "custom", EXTRACTION)
    return family(EXTRACTION, corpus_of(documents), ModelOptions(model, **options))


def learner_of(documents, test=(), *, model=None, cap=1, balance=False):
    corpus, labels = corpus_of(documents), labels_of(documents)
    data = TrainingData(corpus, labels, EXTRACTION.gold(corpus, labels).counts, [text for text, _ in test])
    return family_of(documents, model, balance_weights=balance, max_fields_in_parallel=cap).bind(data)


def trained(documents, test=(), params=None, **options):
    return learner_of(documents, test, **options).fit(np.arange(len(documents)), params or {}, None)


def f1_of(predictions, documents):
    right, wrong, missed = (
        EXTRACTION.gold(corpus_of(documents), predictions.labels).scorable(predictions).values.sum((0, 1))
    )
    return 2 * right / (2 * right + wrong + missed)
