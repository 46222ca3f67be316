import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from sensitune.models.extraction.features import encode
from sensitune.models.extraction.scorer import place_count, scan
from sensitune.models.extraction.span_features import SPAN_PLACES
from sensitune.models.extraction.span_search import weight_table
from sensitune.models.extraction.tokens import tokenize
from sensitune.models.extraction.working_set import WorkingSet
from tests.extraction.synthetic import invoices, trained

quick = settings(max_examples=25)
TEXTS = st.lists(st.text() | st.text("ab1.,9 \n\t中é\u0301\x1c\u00a0"), max_size=5)


def words_of(texts):
    tokens = tokenize(texts)
    return [texts[d][a:b] for d, a, b in zip(tokens.owners, tokens.starts, tokens.ends, strict=True)]


def test_tokens_are_runs_of_letters_or_digits_and_single_characters_of_unspaced_scripts():
    text = "No.A12  cafe\u0301\n東京タ 😀 हिन्दी"
    assert words_of([text]) == ["No", ".", "A", "12", "cafe\u0301", "東", "京", "タ", "😀", "हिन्दी"]


@quick
@given(TEXTS)
def test_offsets_count_characters_and_miss_nothing(texts):
    tokens = tokenize(texts)
    assert words_of(texts) == [tokens.spellings[word] for word in tokens.words]
    assert "".join("".join(words_of(texts)).split()) == "".join("".join(texts).split())


@quick
@given(TEXTS)
def test_a_documents_features_depend_on_no_other(texts):
    together = encode(texts)
    for row, text in enumerate(texts):
        alone, own = encode([text]), together.tokens.of_documents(np.array([row]))
        assert np.array_equal(alone.buckets[alone.features], together.buckets[together.features[own]])
        assert np.array_equal(alone.token_hashes, together.token_hashes[own])


def test_the_search_finds_what_scoring_every_spans_row_finds():
    fit = trained(invoices(20))
    encoded = encode([text for text, _ in invoices(3, seed=1)])
    scorer, bounds = fit.extractor.fields[fit.extractor.labels.index("date")].scorer, encoded.tokens.bounds
    spans = [(a, b) for d in range(3) for a in range(*bounds[d : d + 2]) for b in range(a, bounds[d + 1])]
    spans = np.array([(a, b) for a, b in spans if b - a < scorer.longest])
    rows = WorkingSet.empty().extended(encoded, spans)
    table = (
        weight_table(scorer.keys, scorer.weights, encoded.positions, place_count(encoded))[0] * scorer.unit
    )
    weights, whole = table[rows.places], rows.places < SPAN_PLACES
    matrix = rows.matrix.tocsr()
    margins = matrix @ (weights * ~whole) + np.minimum(matrix @ (weights * whole), scorer.reach)
    margins += scorer.intercept
    best = {first: margins[spans[:, 0] == first].max() for first in np.unique(spans[:, 0])}
    expected = {first: margin for first, margin in best.items() if margin > -0.95}

    found, scores = scan(scorer, encoded, np.arange(3), -0.95)[0]
    assert 3 < len(expected) < len(best)
    assert found[:, 0].tolist() == list(expected)
    np.testing.assert_allclose(scores, list(expected.values()), atol=1e-5)

    again, others = scan(scorer, encoded, np.arange(3), -9.0, known=found)
    assert np.array_equal(again.above(-0.95).spans, found)
    unknown = [span not in found.tolist() for span in spans.tolist()]
    runners_up = [margins[(spans[:, 0] == first) & unknown].max() for first in others.spans[:, 0]]
    np.testing.assert_allclose(others.margins, runners_up, atol=1e-5)
