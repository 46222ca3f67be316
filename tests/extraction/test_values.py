import json

import pytest

from sensitune.core.spans import Span
from sensitune.models.extraction.field_profile import Normaliser
from sensitune.tasks import EXTRACTION
from tests.extraction.synthetic import corpus_of


@pytest.mark.parametrize(
    ("pairs", "text", "value"),
    [
        ({"April 03, 2007": "04/03/07", "May 21, 1999": "05/21/99"}, "July 9, 1985", "07/09/85"),
        ({"03/04/2007": "2007-04-03"}, "01/02/2020", "2020-02-01"),
        ({"03/04/2007": "2007-03-04"}, "01/02/2020", "2020-01-02"),
        ({"05/05/2007": "2007-05-05", "25/06/2007": "2007-06-25"}, "01/02/2020", "2020-02-01"),
        (
            {"03/04/2007": "2007-03-04", "5/6/07": "2007-05-06", "03.04.07": "2007-04-03"},
            "1.2.20",
            "2020-02-01",
        ),
        ({"3. März 2020": "03.03.2020", "14. Juli 2021": "14.07.2021"}, "1. Dezember 2019", "01.12.2019"),
        ({"2018年1月11日": "20180111"}, "2020年12月3日", "20201203"),
        ({"20180111": "11 Jan 2018"}, "20201203", "03 Dec 2020"),
        ({"1/2/2020": "2020-01-02T00:00:00"}, "3/4/2021", "2021-03-04T00:00:00"),
        ({"80,790.48": "80790.48 USD", "136.54": "136.54 USD"}, "1,200,000.5", "1200000.50 USD"),
        ({"1.234,50 €": "1234.5", "7,00 €": "7.0"}, "-12.000,25 €", "-12000.25"),
        ({"1234.5": "1.234,50"}, "(9000)", "-9.000,00"),
        ({"$5": "5.00 USD", "€7": "7.00 EUR"}, "€1,000", "1000.00 EUR"),
        ({f"{n}.25": f"{n}.25" for n in range(300)} | {"1,000.25": "1000.25"}, "2,500.75", "2500.75"),
        ({"de89 3704 00": "DE89370400"}, "fr14 2004", "FR142004"),
        ({"(555) 010-99": "55501099"}, "+1 555-01", "155501"),
        ({"Main\nStreet": "Main Street"}, "High\n Road", "High Road"),
        ({"Acme": "Acme", "Bolt": "Bolt", "B. Inc": "Bolt"}, "B.  Inc", "Bolt"),
        ({"007": "007"}, "0042", "0042"),
        ({"April 03, 2007": "04/03/07"}, "on\nreceipt", "on receipt"),
    ],
)
def test_a_fields_form_is_learned_from_its_pairs_and_stored(pairs, text, value):
    normaliser = Normaliser.learn(list(pairs.items()))
    assert normaliser(text) == value
    assert Normaliser.from_state(json.loads(json.dumps(normaliser.state())))(text) == value


@pytest.mark.parametrize(
    ("text", "value", "expected"),
    [
        ("1 Main\nSt , Oslo; 1 main st, oslo", "1 Main St, Oslo", ["1 Main\nSt , Oslo", "1 main st, oslo"]),
        ("paid 112.10 and 12.10 and 1,012.10", "12.10", ["12.10"]),
        ("2 at 6.50 is 13.00", "13", ["13.00"]),
        ("Summe 1.234,50 € netto 1.034,50", "1234.50", ["1.234,50"]),
        ("Total $1,200.00", "1200.00 USD", ["$1,200.00"]),
        ("Dated April 3, 2007, due May 3, 2007", "2007-04-03", ["April 3, 2007"]),
        ("No 12 of 25/12/18 at 10:12", "2018-12-25", ["25/12/18"]),
        ("IBAN DE89-3704-00.", "DE89370400", ["DE89-3704-00"]),
        ("发票号码是北京大学的", "北京大学", ["北京大学"]),
        ("Concatenate", "cat", []),
        ("Total 12.10", "21.10", []),
        ("", "anything", []),
    ],
)
def test_a_value_without_offsets_is_found_in_its_text(text, value, expected):
    gold = EXTRACTION.gold(corpus_of([(text, (Span("field", value=value),))]), ["field"])
    assert [text[start:end] for start, end in gold.placed[0].places] == expected
    assert gold.unfindable.tolist() == [0 if expected else 1]
