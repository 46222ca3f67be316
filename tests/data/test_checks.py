"""Each finding appears for the fault that it names, and not for clean data."""

import numpy as np
import pandas as pd
import pytest

from sensitune.data.arrays import corpus_from_arrays
from sensitune.data.checks import check
from sensitune.data.units import split_units
from tests.data.samples import messages

RNG = np.random.default_rng(0)
TEXTS = [" ".join(f"w{word}" for word in words) for words in RNG.integers(0, 999, (400, 20))]
LABELS = ["ham", "spam"] * 100
TRAIN, TEST = TEXTS[:200], TEXTS[200:]


def findings(X=TRAIN, y=LABELS, X_test=TEST, y_test=LABELS, groups=(None, None)):
    train = corpus_from_arrays(X, y, groups=groups[0])
    return check(
        train, None if X_test is None else corpus_from_arrays(X_test, y_test, groups=groups[1], like=train)
    )


def test_clean_data_has_no_findings():
    assert findings(groups=(range(200), range(200, 400))) == []


@pytest.mark.parametrize(
    ("code", "fault", "said"),
    [
        (
            "duplicates",
            {"X": TRAIN[:194] + TRAIN[:6]},
            "6 of 200 in the training data, such as data rows 1, 195",
        ),
        ("conflicting_labels", {"X": TRAIN[:197] + TRAIN[:3]}, "3 documents"),
        (
            "near_duplicates",
            {"X": TRAIN[:196] + [f"{text.upper()}, thanks" for text in TRAIN[:4]]},
            "4 of 200",
        ),
        ("test_overlap", {"X_test": TEST[:195] + TRAIN[:5]}, "5 of 200"),
        ("test_near_overlap", {"X_test": TEST[:198] + [f"Re: {text}" for text in TRAIN[:2]]}, "2 of 200"),
        ("group_overlap", {"groups": (range(200), range(199, 399))}, "1 of the test set's 200"),
        ("rare_classes", {"y": [*LABELS[:197], "a", "a", "b"]}, '"b" (1), "a" (2)'),
        ("similar_labels", {"y": [*LABELS[:199], "Ham"]}, '"Ham" and "ham"'),
        ("similar_labels", {"y": [*LABELS[:199], "ham."]}, '"ham" and "ham."'),
        ("similar_labels", {"y": [*LABELS[:199], "h am"]}, '"h am" and "ham"'),
        ("test_only_labels", {"y_test": [*LABELS[:199], "eggs"]}, '"eggs"'),
        ("untested_labels", {"y_test": ["ham"] * 200}, '"spam"'),
        ("small_test_set", {"X_test": TEST[:30], "y_test": LABELS[:30]}, "30 documents"),
        ("small_test_set", {"X_test": None}, "about 40 documents"),
        ("small_test_set", {"y": [f"c{n % 50}" for n in range(200)]}, "fewer than 5 for each class"),
        (
            "label_giveaway",
            {"X": [f"[{y}] {x}" for x, y in zip(TRAIN, LABELS, strict=True)]},
            "its own label",
        ),
        (
            "empty_documents",
            {"X": [*TRAIN[:198], "", None]},
            "2 empty documents in the training data: data rows 199, 200",
        ),
        ("long_documents", {"X_test": [*TEST[:199], "word " * 30_000]}, "1 long document in the test set"),
        (
            "garbled_text",
            {"X": [f"{'Привет'.encode('cp1251').decode('cp1252')} {x}" for x in TRAIN]},
            "garbled",
        ),
        ("garbled_text", {"X": [f"{'café'.encode().decode('cp1252')} {x}" for x in TRAIN]}, "garbled"),
        ("garbled_text", {"X": [*TRAIN[:196], *(f"{x} cafÃ©" for x in TRAIN[196:])]}, "garbled"),
    ],
)
def test_a_fault_is_found_and_counted(code, fault, said):
    found = findings(**fault)
    assert said in messages(found, code)
    assert not any(word in str(found) for word in ("w1", "w2", "w3"))
    assert all(finding["remedy"] and finding["severity"] in ("info", "warning") for finding in found)


def test_near_misses_are_not_findings():
    assert not messages(findings(X=TRAIN[:194] + TRAIN[:6]), "conflicting_labels")
    assert not messages(findings(X=[*TRAIN[:198], "", ""]), "duplicates")
    assert not messages(findings(y=["1.1", "1.10", "01", "1", "x"] * 40, X_test=None), "rare_classes")
    assert not messages(findings(X=[f"größte Maßnahme ¿qué? {text}" for text in TRAIN]), "garbled_text")


@pytest.mark.parametrize(
    ("spans", "found"), [([(0, 4, "a"), (2, 6, "b")], True), ([(0, 2, "a"), (2, 6, "b")], False)]
)
def test_overlapping_spans(spans, found):
    assert bool(messages(findings(["abcdef"] * 2, [spans] * 2, None), "overlapping_spans")) == found


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_only_a_column_that_gives_the_label_away_is_named(task):
    rng = np.random.default_rng(1)
    signal = np.sort(rng.normal(size=300))
    y = signal if task == "regression" else np.where(signal > 0, "yes", "no")
    X = pd.DataFrame({"useful": signal + rng.normal(0, 0.4, 300), "colour": rng.choice(list("abc"), 300)})
    assert not messages(findings(X, y, None), "label_giveaway")
    leaks = {"refund": np.exp(signal)} | (
        {} if task == "regression" else {"desk": [f"{a}{b}" for a, b in zip(y, X.colour, strict=True)]}
    )
    assert messages(findings(X.assign(**leaks), y, None), "label_giveaway").endswith(
        ", ".join(f'"{name}"' for name in leaks) + "."
    )


@pytest.mark.parametrize(("last", "found"), [("Red", True), ("green", False)])
def test_categories_spelled_in_two_ways(last, found):
    X = pd.DataFrame({"colour": ["red", "blue", None, "red"] * 49 + [last] * 4, "size": RNG.normal(size=200)})
    corpus = corpus_from_arrays(X, LABELS)
    assert ('"Red" as "red"' in messages(corpus.findings, "similar_values")) == found
    assert corpus.inputs.colour.nunique() == (2 if found else 3)


def test_groups_and_copies_join_into_units():
    corpus = corpus_from_arrays(["a", "b", "b", "c", "d", "a"], list("xyxyxy"), groups=[1, 1, 2, 2, 3, 4])
    assert split_units(corpus).tolist() == [0, 0, 0, 0, 1, 0]


def test_equal_rows_are_copies_unless_chance_explains_them():
    rng = np.random.default_rng(3)
    repeated, coarse = np.tile(rng.normal(size=(40, 3)), (5, 1)), rng.integers(0, 3, (200, 3))
    assert len(set(split_units(corpus_from_arrays(repeated, LABELS)))) == 40
    assert len(set(split_units(corpus_from_arrays(coarse, LABELS)))) == 200


def test_near_duplicates_in_the_one_text_of_a_table():
    X = pd.DataFrame(
        {"body": TRAIN[:196] + [f"Re: {text}" for text in TRAIN[:4]], "size": RNG.normal(size=200)}
    )
    assert "4 of 200" in messages(findings(X, X_test=None), "near_duplicates")
