"""Model-written replies in which the nearest number or word is not the answer."""

import pytest

from stepdial.answers import extract

MOODS = {"A": "positive", "B": "negative", "C": "neutral"}
MAIL = {"A": "spam", "B": "not spam"}


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (r"So the total is $\boxed{12{,}500}$.", "12500"),
        ("The answer is 1{,}250.", "1250"),
        ("The answer is ~~12~~ 14.", "14"),
        ("The answer is $1.5M.", "1500000"),
        ("The answer is 3 hundred.", "300"),
        ("The answer is 5 dollars and 5 cents.", "5.05"),
        ("The answer is 3 hours and 20 minutes.", None),
        ("So he walks 3 miles in 1 hour 30 minutes.", "3"),
        ("The answer is 3 and 5.", None),
        ("The answer is 7, 8 or 9.", None),
        ("The answer is x = 3 or x = 5.", None),
        ("The answer is 12, and 3 are left over.", "12"),
        ("So the product of 2, 3 and 5 is 30.", "30"),
        ("The answer is 50% of 80, which is 40.", "40"),
        ("The answer is 6 times 7, or 42.", "42"),
        ("The answer is half of 10.", None),
        ("The answer is 25% of the class.", "25"),
        ("The answer is not 12.", None),
        ("Final result: 88\nConfidence: 95%", "88"),
        ("Total = 45.\nI am 100% sure.", "45"),
        ("Thus, it takes 4 hours to paint 3 rooms.", "4"),
        ("So 2 friends decide to pay 14 each.", "14"),
        ("She has 9 left.\nLet me verify: 9 + 6 = 15.\nSo she started with 15, as the question says.", "9"),
        ("He earns 12 * 5 = 60.\nTo double-check, 60 / 5 = 12. Therefore the rate of 12 is recovered.", "60"),
        ("The answer is 18. Wait, I counted Monday twice. 18 - 3 = 15.", "15"),
        ("The answer is 18. However, we forgot the tax. 18 + 2 = 20. So the total is 20.", "20"),
        ("The answer is 36. If we forgot the tax, it would be 30.", "36"),
        ("The answer is 36. Check: 36 + 4 = 40, so we forgot nothing.", "36"),
    ],
)
def test_number(reply, expected):
    assert extract(reply, "number") == expected


@pytest.mark.parametrize(
    ("reply", "kind", "choices", "expected"),
    [
        ("The answer is yes. Actually no.", "yes_no", None, "no"),
        ("The answer is yes. Actually no one flips it.", "yes_no", None, "yes"),
        ("The answer is yes. Wait, Ann flips too. So it is tails. No.", "yes_no", None, "no"),
        ("The answer is yes, and no flips were made.", "yes_no", None, "yes"),
        ("The answer is yes and no because it varies.", "yes_no", None, None),
        ('The answer is "yn" + "ea" = "ynea".', "letters", None, "ynea"),
        ('The answer is ["y","n","e","a"].', "letters", None, "ynea"),
        ("The answer is **Oslo** - the capital of Norway.", "text", None, "Oslo"),
        ("The answer is Billing - refund.", "text", None, "Billing - refund"),
        ("The answer is neutral to positive.", "text", MOODS, None),
        ("The film is not long and the review is positive.", "text", MOODS, "positive"),
        ("This email is non-spam.", "choice", MAIL, None),
        ("There is no sign of spam.", "choice", MAIL, None),
        ("This does not look like spam.", "choice", MAIL, None),
        ("This is not spam.", "choice", MAIL, "B"),
    ],
)
def test_other_kinds(reply, kind, choices, expected):
    assert extract(reply, kind, choices) == expected
