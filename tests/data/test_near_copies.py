"""Copies are found however they are disguised, and documents that share a template are left apart."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sensitune.data.arrays import corpus_from_arrays
from sensitune.data.corpus import ReadOptions
from sensitune.data.near_copies import CopyIndex, most_copies, signatures
from sensitune.data.reading import read_corpus, read_test
from sensitune.data.units import Copies, split_units
from sensitune.synthetic import SYLLABLES

WORDS = np.array([first + second for first in SYLLABLES[:30] for second in SYLLABLES[:30]])


@pytest.fixture
def say():
    random = np.random.default_rng(0)
    return lambda count: " ".join(random.choice(WORDS, count))


def originals(texts):
    return CopyIndex(signatures(texts)).originals()


def coin_flips(count):
    return np.random.default_rng(1).choice(["a", "b"], count)


def with_word_replaced(text, position, word):
    words = text.split()
    words[position] = word
    return " ".join(words)


DISCLAIMER = " ".join(WORDS[:60])
DISGUISES = {
    "case and punctuation": (
        3,
        lambda text, n, say: [text, text.upper(), f"{text.replace(' ', ', ')}!"][n % 3],
    ),
    "ticket number": (6, lambda text, n, say: f"[#{1000 + n}] {text}"),
    "three words and a ticket number": (3, lambda text, n, say: f"{text} #{1000 + n}"),
    "number inside": (9, lambda text, n, say: with_word_replaced(text, 4, f"INC{1000 + n}")),
    "prefix": (12, lambda text, n, say: f"{['Re:', 'Fwd:', ''][n % 3]} {text}"),
    "quoted": (25, lambda text, n, say: f"{say(30)}\n> {text}"),
    "quoted in a long reply": (30, lambda text, n, say: f"{say(60)} {text}" if n % 3 else text),
    "own signatures": (20, lambda text, n, say: f"{text} -- {say(8)}"),
    "common disclaimer": (12, lambda text, n, say: f"{text} {DISCLAIMER * (n % 2)}"),
    "typos": (40, lambda text, n, say: with_word_replaced(text, 10 + 8 * (n % 3), "oops")),
    "short with a prefix": (7, lambda text, n, say: f"{['Re:', 'Fwd:', 'Re: Re:'][n % 3]} {text}"),
    "short with a small number": (7, lambda text, n, say: f"{text} ticket {n % 97}"),
    "short with a greeting": (10, lambda text, n, say: f"hi {say(1)}, {text} thanks, {say(1)}"),
    "short with a disclaimer": (8, lambda text, n, say: f"{text} ref {1000 + n} {DISCLAIMER}"),
    "short and edited": (14, lambda text, n, say: with_word_replaced(text, 3 + 3 * (n % 3), say(1))),
    "another order": (20, lambda text, n, say: " ".join(np.random.default_rng(n).permutation(text.split()))),
}


@pytest.mark.parametrize("disguise", DISGUISES)
def test_disguised_copies_form_one_unit(disguise, say):
    length, disguised = DISGUISES[disguise]
    messages = [say(length) for _ in range(100)]
    texts = [disguised(messages[n // 3], n, say) for n in range(300)]
    units = split_units(corpus_from_arrays(texts, np.repeat(coin_flips(100), 3)))
    assert units.tolist() == np.repeat(np.arange(100), 3).tolist()


def test_copies_without_spaces():
    text = "送餐速度很快而且味道也很不错下次还会再点这家店"
    assert originals([text, "今天的饭菜太咸了", f"{text}啊", "送餐速度很快而且味道好"]).tolist() == [
        0,
        1,
        0,
        3,
    ]


def test_texts_that_only_look_alike():
    texts = [f"what is the treatment for hepatitis {kind}" for kind in "AB"]
    texts += ["how do I top up my card", "how do I top up my card by cheque", "order 1234", "order 5678"]
    texts += [":)", ":(", "", "", "👍", "👎"]
    assert originals(texts).tolist() == list(range(len(texts)))


@pytest.mark.parametrize(
    "letter",
    [
        lambda n, say: f"{DISCLAIMER} {say(2)}",
        lambda n, say: f"{say(8)} {DISCLAIMER}",
        lambda n, say: f"my parcel number {1000 + n} is late again today",
        lambda n, say: f"invoice {1000 + n} of {say(1)} {DISCLAIMER} total {100 + n % 7}",
    ],
)
def test_a_template_links_nothing(letter, say):
    texts = [letter(n, say) for n in range(200)]
    assert len(set(originals(texts))) == len(set(texts))


def test_many_small_templates_are_told_by_their_labels(say):
    letters = [say(30) for _ in range(100)]
    texts = [f"{letter} hepatitis {kind}" for letter in letters for kind in "ABC"]
    assert len(set(split_units(corpus_from_arrays(texts, list("ABC") * 100)))) == 300


def test_a_class_with_its_own_form_letter_can_be_split(say):
    letters = [say(30) for _ in range(40)]
    texts = [f"dear {say(2)} {letter}" for letter in letters for _ in range(8)]
    labels = [f"class {n // 8}" for n in range(320)]
    assert len(set(split_units(corpus_from_arrays(texts, labels)))) == 320


def test_receipts_are_copies_only_with_the_same_values(say):
    shops = [say(40) for _ in range(30)]
    texts = [f"{shop} total {total}" for shop in shops for total in ("17", "23", "23 copy")]
    spans = [[(text.index("total") + 6, text.index("total") + 8, "total")] for text in texts]
    units = split_units(corpus_from_arrays(texts, spans))
    assert units.tolist() == [2 * shop + own for shop in range(30) for own in (0, 1, 1)]


def test_a_chain_of_quotations_makes_no_giant_unit(say):
    messages = [say(25) for _ in range(401)]
    sizes = np.bincount(originals([f"{messages[n + 1]} {messages[n]}" for n in range(400)]))
    assert sizes.max() == most_copies(400) == 20


@pytest.mark.parametrize("raw", [False, True])
def test_rows_of_a_table_are_linked_by_a_repeated_text_but_not_by_a_stock_phrase(raw, say):
    bodies = np.repeat([say(12) for _ in range(60)], 3).tolist() + ["no comment"] * 6
    frame = pd.DataFrame({"body": bodies, "amount": np.random.default_rng(0).normal(size=186)})
    units = split_units(corpus_from_arrays(frame, np.repeat(coin_flips(62), 3), raw=raw))
    assert units.tolist() == [*np.repeat(np.arange(60), 3), *range(60, 66)]


@settings(max_examples=50)
@given(st.lists(st.text(st.characters(exclude_categories=())), max_size=12), st.integers(0, 12))
def test_batches_change_nothing(texts, cut):
    texts = [f"{text} {DISCLAIMER[: 20 * len(text)]}" for text in texts] + texts
    index = CopyIndex()
    index.add(signatures(texts[:cut]))
    index.add(signatures(texts[cut:]))
    found = index.originals()
    assert found.tolist() == originals(texts).tolist() == found[found].tolist()


def test_rows_that_repeat_by_chance_do_not_copy_the_test_set():
    random = np.random.default_rng(0)

    def left_out(X, y, tested):
        train = corpus_from_arrays(X[:400], y[:400])
        return Copies(train, corpus_from_arrays(X[tested], y[tested], like=train)).of_test.tolist()

    coarse, fine, y = random.integers(0, 4, (600, 3)), random.normal(size=(600, 3)), coin_flips(600)
    assert left_out(coarse, y, np.arange(400, 600)) == []
    assert left_out(fine, y, np.arange(390, 600)) == list(range(390, 400))
    # Columns that depend on each other hide that the repeats are chance, but the labels show it.
    dependent = np.tile(random.integers(0, 8, (600, 3)), 3)
    assert left_out(dependent, y, np.arange(400, 600)) == []
    assert set(left_out(dependent, y, np.arange(100))) >= set(range(100))


@pytest.mark.parametrize(
    ("train", "test", "most"),
    [("banking77/train.csv", "banking77/test.csv", 0.02), ("sroie/train.jsonl", "sroie/test.jsonl", 0.01)],
)
def test_real_templates_stay_in_training(corpora, train, test, most):
    corpus = read_corpus(corpora / train, ReadOptions())
    copies = Copies(corpus, read_test(corpora / test, corpus, ReadOptions()))
    assert 0 < len(copies.of_test) < most * len(corpus)
    assert np.bincount(copies.originals).max() < 10
