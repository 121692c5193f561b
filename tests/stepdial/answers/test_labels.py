import pytest

from stepdial.answers import canonical, same_answer

OPTIONS = {"A": "a ladder", "B": "12 km/h", "C": "A", "D": "twin", "E": "twin"}


@pytest.mark.parametrize(
    ("value", "kind", "expected"),
    [
        ("1,200.50", "number", "1200.5"),
        (" $5 ", "number", "5"),
        ("5 €", "number", "5"),
        ("3/8", "number", "0.375"),
        ("2/3", "number", "0.6666666666666667"),
        ("12.5%", "number", "12.5"),
        ("-0.0", "number", "0"),
        ("1e-05", "number", "0.00001"),
        ("12345678901234567890123", "number", "12345678901234567890123"),
        *((value, "number", None) for value in ("5 apples", "1,5", "1.2.3", "2024-01-05", "3:30", "1/0", "nan", "")),
        ("TRUE", "yes_no", "yes"),
        ("No.", "yes_no", "no"),
        ("no way", "yes_no", None),
        ("(b)", "choice", "B"),
        ("Option c", "choice", "C"),
        ("AB", "choice", None),
        ("N-E-L-A", "letters", "nela"),
        ("two words", "letters", None),
        ("a1", "letters", None),
        ("  Billing \n question ", "text", "Billing question"),
        *((value, "text", value) for value in ("007", "NA", "None", "C++", "?")),
        (" ", "text", None),
    ],
)
def test_canonical(value, kind, expected):
    assert canonical(value, kind) == expected


@pytest.mark.parametrize(
    ("value", "expected"),
    [("b", "B"), ("A Ladder", "A"), ("B) 12 km/h", "B"), ("A", "A"), ("twin", None), ("F", None), ("A) 12 km/h", None)],
)
def test_canonical_option(value, expected):
    assert canonical(value, "choice", OPTIONS) == expected


@pytest.mark.parametrize(
    ("first", "second", "kind"),
    [
        ("18", "18.0", "number"),
        ("2/3", "0.6666666666666666", "number"),
        ("0.67", "0.6666666666666666", "number"),
        ("0.667", "0.6666666666666666", "number"),
        ("-3.33", "-10/3", "number"),
        ("0.3", "0.30000000000000004", "number"),
        ("18", "17.999999999999996", "number"),
        ("25", "25%", "number"),
        ("B", "(b)", "choice"),
        ("yes", "True", "yes_no"),
        ("cévs", "CE\u0301VS", "letters"),
        ('"Billing  Question."', "billing_question", "text"),
        ("STRASSE", "straße", "text"),
        ("ｃ＋＋", "C++", "text"),
        ("Washington, D.C", "Washington, D.C.", "text"),
    ],
)
def test_same(first, second, kind):
    assert same_answer(first, second, kind)
    assert same_answer(second, first, kind)


@pytest.mark.parametrize(
    ("first", "second", "kind"),
    [
        ("0.7", "0.6666666666666666", "number"),
        ("0.66", "0.6666666666666666", "number"),
        ("5", "1501/300", "number"),
        ("0.01", "1/150", "number"),
        ("0.38", "0.375", "number"),
        ("0.25", "25%", "number"),
        ("-5", "5", "number"),
        ("10000000000000001", "10000000000000000", "number"),
        ("007", "7", "text"),
        ("C++", "C#", "text"),
        ("C", "C#", "text"),
        ("A-", "A", "text"),
        ("-5", "5", "text"),
        (".5", "5", "text"),
        ("?", "!", "text"),
    ],
)
def test_different(first, second, kind):
    assert not same_answer(first, second, kind)
    assert not same_answer(second, first, kind)


def test_no_answer_is_not_the_label_none():
    assert not same_answer(None, "None", "text")
