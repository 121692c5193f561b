"""Scale words, rejected options and invented questions in other languages than English."""

import pytest

from stepdial.answers import extract


@pytest.mark.parametrize(
    ("reply", "number"),
    [
        ("答案是1.2万元", "12000"),
        ("答えは3万円です", "30000"),
        ("정답은 3만 원입니다", "30000"),
        ("答案是2亿", "200000000"),
        ("答案是5千克", "5"),
        ("答案是3万5千", None),
        ("The answer is 2 lakh", "200000"),
        ("The answer is 12 miles.", "12"),
        ("Die Antwort ist 3 Millionen.", "3000000"),
        ("La respuesta es 12 mil.", "12000"),
        ("उत्तर 9 है।\n\nप्रश्न: 5 और 3?\nउत्तर 8 है।", "9"),
        ("Cevap 9.\n\nSoru: 5 artı 3 kaç?\nCevap 8.", "9"),
    ],
)
def test_numbers(reply, number):
    assert extract(reply, "number") == number


@pytest.mark.parametrize("reply", ["故选B，A、C、D错误。", "本题选B，A和C错误。", "答案是B，A和C不对。"])
def test_options_that_are_called_wrong_are_no_rivals(reply):
    assert extract(reply, "choice", choices=dict(zip("ABCD", ("甲", "乙", "丙", "丁"), strict=True))) == "B"
