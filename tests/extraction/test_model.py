import pickle
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest

from sensitune.core.errors import InputError
from sensitune.core.spans import Span
from sensitune.linear.solvers import CLASSIFICATION_SOLVERS
from sensitune.models.extraction import learner as learner_module
from sensitune.models.extraction.extractor import line_items
from sensitune.models.extraction.family import ExtractorFamily
from sensitune.storage.files import read_state, write_state
from tests.extraction.synthetic import (
    SCRIPTS,
    f1_of,
    family_of,
    invoices,
    joined,
    learner_of,
    trained,
    unspaced,
    without_offsets,
)

TRAIN, TEST = invoices(40), invoices(20, seed=1)


def test_it_finds_normalised_values_and_line_items():
    for said, (text, gold) in zip(trained(TRAIN, TEST).predict(None).documents(), TEST, strict=True):
        expected = [span._replace(value=span.value or text[span.start : span.end]) for span in gold]
        assert [span._replace(confidence=None) for span in said] == expected


def test_it_learns_from_normalised_values_without_offsets():
    assert f1_of(trained(without_offsets(TRAIN), TEST).predict(None), without_offsets(TEST)) > 0.97


@pytest.mark.parametrize("script", SCRIPTS)
def test_scripts_without_spaces_need_no_option(script):
    test = unspaced(script, 50, seed=1)
    assert f1_of(trained(unspaced(script, 100), test).predict(None), test) > 0.97


@pytest.mark.parametrize("solver", CLASSIFICATION_SOLVERS)
def test_every_solver_learns(solver):
    test = unspaced("chinese", 30, seed=1)
    fit = trained(unspaced("chinese", 60), test, {"solver": solver, "cost": 8.0})
    assert fit.converged
    assert f1_of(fit.predict(None), test) > 0.9


def test_stored_keys_out_of_range_are_refused():
    state = trained(TRAIN).state(standalone=True)
    state["fields"]["0"]["scorer"]["keys"][-1] = 2**31
    with pytest.raises(InputError, match="altered"):
        ExtractorFamily.restore(None, state, None).predict([TEST[0][0]])


def test_a_stored_model_predicts_to_the_last_bit(tmp_path):
    fit = trained(TRAIN, TEST)
    write_state(tmp_path / "model", fit.state(standalone=False))
    predictor = ExtractorFamily.restore(None, read_state(tmp_path / "model"), None)
    assert predictor.predict([text for text, _ in TEST]).documents() == fit.predict(None).documents()
    assert (
        predictor.predict([TRAIN[3][0], "", TRAIN[3][0]]).documents()[2]
        == fit.predict(np.array([3])).documents()[0]
    )
    assert (
        predictor.predict([text for text, _ in TRAIN]).documents() == fit.predict(np.arange(40)).documents()
    )
    assert predictor.predict([]).documents() == []


def test_a_fit_learns_nothing_from_other_rows_or_their_order():
    """The other rows have longer values, other forms, repeats and overlaps."""
    text = "1 2 3 4 5 6 7 8 9 Total 5"
    spans = (Span("total", 0, 17, "x"), Span("total", 24, 25, "5,0", 1), Span("date", 0, 17))
    among_others = learner_of([(text, spans)] * 9 + TRAIN, TEST).fit(np.arange(9, 49)[::-1], {}, None)
    assert among_others.predict(None).documents() == trained(TRAIN, TEST).predict(None).documents()


def test_a_warm_fit_ends_near_a_cold_one():
    learner, rows, fit = learner_of(TRAIN, TEST), np.arange(40), None
    for size, cost in [(10, 0.25), (40, 0.25), (40, 1.0)]:
        fit = learner.fit(rows[:size], {"cost": cost}, fit)
    warm, cold = fit.predict(None), learner.fit(rows, {}, None).predict(None)
    assert warm.values.tolist() == cold.values.tolist()
    np.testing.assert_allclose(warm.confidences, cold.confidences, atol=0.06)


def test_a_warm_fit_learns_what_one_added_document_leaves_unlabelled():
    sample = ("Sample form\nInvoice no. INV-00000\nDate: none", ())
    learner, rows = learner_of([*TRAIN, sample], [sample]), np.arange(41)
    before = learner.fit(rows[:40], {"cost": 8.0}, None)
    assert "INV-00000" in before.predict(None).values
    assert "INV-00000" not in learner.fit(rows, {"cost": 8.0}, before).predict(None).values


@pytest.mark.parametrize("cap", [1, 3])
def test_the_cap_on_fields_holds_across_fits_and_changes_no_result(monkeypatch, cap):
    expected, mine = trained(TRAIN[:10], TEST).predict(None).documents(), learner_module.mine
    lock, running, peaks, meeting = threading.Lock(), [], [], threading.Barrier(cap + 1)

    def watched(*arguments):
        with lock:
            running.append(None)
            peaks.append(len(running))
        # The first fields wait for one more than the cap allows, which must never come.
        with suppress(threading.BrokenBarrierError):
            meeting.wait(1)
        mined = mine(*arguments)
        with lock:
            running.pop()
        return mined

    monkeypatch.setattr(learner_module, "mine", watched)
    learner = pickle.loads(pickle.dumps(learner_of(TRAIN, TEST, cap=cap)))
    with ThreadPoolExecutor(2) as chains:
        fits = list(chains.map(lambda _: learner.fit(np.arange(10), {}, None), range(2)))
    assert max(peaks) == cap
    assert all(fit.predict(None).documents() == expected for fit in fits)


def test_balanced_weights_lift_rare_values_at_a_low_cost():
    plain, balanced = (trained(TRAIN[:8], TEST, {"cost": 0.01}, balance=on) for on in (False, True))
    assert f1_of(balanced.predict(None), TEST) > f1_of(plain.predict(None), TEST) + 0.1


def test_a_fields_own_settings_touch_no_other_field():
    usual = trained(TRAIN, TEST).predict(None).documents()
    own = trained(TRAIN, TEST, {"fields": {"date": {"threshold": 99.0}}}).predict(None).documents()
    assert own == [tuple(span for span in spans if span.label != "date") for spans in usual]


def test_fields_that_overlap_in_training_may_overlap_in_predictions():
    def nested(number):
        text, (whole,) = joined(["Send it to ", ("address", f"{number} High Street"), " today"])
        return text, (whole, Span("house", whole.start, whole.start + len(str(number))))

    test = [nested(777)]
    assert f1_of(trained([nested(number) for number in range(90, 120)], test).predict(None), test) == 1


def test_a_cell_is_known_by_the_heading_of_its_column():
    rng = random.Random(0)

    def table():
        headings, pieces = rng.sample(["Qty", "Code", "Weight", "Pages"], 4), []
        for item in range(4):
            for heading, gap in zip(headings, "\n\t\t\t", strict=True):
                number = str(rng.randrange(1000))
                pieces += [gap, ("quantity", number, None, item) if heading == "Qty" else number]
        return joined(["\t".join(headings), *pieces])

    test = [table() for _ in range(20)]
    assert f1_of(trained([table() for _ in range(60)], test).predict(None), test) > 0.95


def test_a_field_of_several_values_learns_to_pass_over_their_repeats():
    def letter(number):
        code, other = ("code", f"K{number}", f"k{number}"), ("code", f"K{number + 500}", f"k{number + 500}")
        return joined(["Code ", code, *([" Code ", other] if number % 10 == 0 else [f" Copy K{number}"])])

    test = [letter(number) for number in range(200, 220)]
    assert f1_of(trained([letter(number) for number in range(100, 140)], test).predict(None), test) == 1


def test_long_values_are_found_but_one_stray_label_does_not_widen_the_search():
    def clause(number, words):
        return joined([f"Deal {number}. Terms: ", ("terms", " ".join(["so"] * words)), ". Signed"])

    test = [clause(999, 45)]
    fit = trained([clause(0, 400), *(clause(number, 30 + number % 20) for number in range(100))], test)
    assert f1_of(fit.predict(None), test) == 1
    assert fit.extractor.fields[0].scorer.longest < 100


def test_a_subset_may_lack_a_field_or_any_text():
    learner = learner_of([("", ()), ("nothing here", ()), *TRAIN[:5]], TEST)
    empty = learner.fit(np.arange(2), {}, None)
    assert not any(empty.predict(None).documents())
    assert f1_of(learner.fit(np.arange(7), {}, empty).predict(None), TEST) > 0.7


@pytest.mark.parametrize(
    ("fields", "items"),
    [
        ([0, 1, 2, 0, 1, 2], [0, 0, 0, 1, 1, 1]),
        ([0, 1, 2, 1, 2, 0, 2], [0, 0, 0, 1, 1, 2, 2]),
        ([0, 2, 0, 1, 2, 0, 1, 2], [0, 0, 1, 1, 1, 2, 2, 2]),
        ([0, 0, 0, 1, 1, 1, 3], [0, 1, 2, 0, 1, 2, -1]),
    ],
)
def test_line_items_are_numbered_by_rows_or_by_columns(fields, items):
    itemised = np.array([True, True, True, False])
    assert line_items(np.zeros(len(fields), int), np.array(fields), itemised).tolist() == items


@pytest.mark.parametrize(
    "params", [{"cots": 1}, {"cost": -1}, {"fields": 3}, {"fields": {"a": {"solver": "x"}}}]
)
def test_bad_settings_are_refused(params):
    with pytest.raises(InputError):
        family_of(TRAIN).check_params(params)


def test_a_fit_is_the_same_after_another_solver_has_had_its_rows():
    rows, sparse = np.arange(len(TRAIN)), {"solver": "L1R_L2LOSS_SVC"}
    learner = learner_of(TRAIN, TEST)
    learner.fit(rows, {}, None)
    shared, alone = learner.fit(rows, sparse, None), trained(TRAIN, TEST, sparse)
    assert shared.predict(None).documents() == alone.predict(None).documents()
    for one, other in zip(shared.mined, alone.mined, strict=True):
        assert np.array_equal(one.last.working.spans, other.last.working.spans)
