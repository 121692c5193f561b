"""Model-written sentences in the manner of a capable hosted model: the guards must not make users pay for good ones."""

import pytest

from stepdial.text.latex import without_latex
from strategies import Expand, MakeEquation, ReadAgain, RepeatState, SelfVerify
from strategies.guards import merge_fault
from strategies.writing import NothingWritten
from tests.strategies.samples import CHOICE, COIN, FERRY, LETTERS, UNITS, YES_NO, added, scripted


def written(strategy, demo, text):
    writer, engine = scripted(lambda prompt: text)
    (step,) = added(Expand([strategy()], writer=writer)(demos=[demo]).demos[0])
    assert len(engine.requests) == 1
    return step


@pytest.mark.parametrize(
    ("strategy", "demo", "text"),
    [
        (ReadAgain, FERRY, "The question asks how many passengers are aboard after the two changes."),
        (RepeatState, YES_NO, "So far, we know two things: a tortoise is slow and a cheetah is fast."),
        (RepeatState, LETTERS, "So far, we have a, n, y."),
        (SelfVerify, UNITS, "To check, 72 * 0.75 = 54, which is 75% of the full price."),
        (SelfVerify, FERRY, "To check, 39 passengers is 7 fewer than 46."),
        (SelfVerify, CHOICE, "To check, 150 + 30 = 180, so 150 matches option (B) and is not option (C)."),
        (SelfVerify, COIN, "To check, three flips is odd, so the coin ends tails up."),
        (SelfVerify, LETTERS, 'To check, "a", "n" and "y" form "any".'),
    ],
)
def test_a_good_step_costs_one_call(strategy, demo, text):
    assert written(strategy, demo, text) == text


@pytest.mark.parametrize(
    ("strategy", "demo", "text", "fault"),
    [
        (ReadAgain, FERRY, "I'm sorry, but I can't help with the ferry.", "declines"),
        (ReadAgain, FERRY, "The question asks about the four passengers.", "brings in 4"),
        (ReadAgain, CHOICE, "The question asks how much is left, which is 150 litres.", "gives the answer"),
        (RepeatState, CHOICE, "So far, the tank has 180 litres, which is option (C).", "announces"),
        (RepeatState, LETTERS, 'So far, the letters give "any".', "gives the answer"),
        (SelfVerify, CHOICE, "To check, 150 + 30 = 180, which matches option (C).", "changes the answer"),
        (SelfVerify, COIN, "To check, the coin ends heads up.", "ends tails"),
        (SelfVerify, LETTERS, 'To check, the letters give "amy".', 'give "any"'),
        (MakeEquation, FERRY, r"With x as those left, \( x = 46 \times 19 = 27 \).", "is false"),
    ],
)
def test_a_bad_step_is_never_used(strategy, demo, text, fault):
    with pytest.raises(NothingWritten, match=fault):
        written(strategy, demo, text)


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        (r"With \( g \) as that, \( g = 12 \times 2 = 24 \).", "With g as that, g = 12 * 2 = 24."),
        (r"So $g = \frac{8 + 4}{2}$ and $h = 6 \div 3$.", "So g = ((8 + 4) / 2) and h = 6 / 3."),
        (r"It is \(\$5 \cdot 20\% \text{ off}\).", "It is $5 * 20% off."),
        *((money, money) for money in ("It is $5+$6=$11.", "It is 5$ + 6$ = 11$.", "It is $2 x$3 or US$4.")),
    ],
)
def test_latex_becomes_plain_and_money_stays(text, plain):
    assert without_latex(text) == plain


@pytest.mark.parametrize(
    ("demo", "at", "text", "fault"),
    [
        (LETTERS, 0, '"Nora" ends in "a" and "Edwin" in "n."', None),
        (LETTERS, 0, '"Nora" ends in "a" and "Edwin" in "m".', 'loses "n"'),
        (COIN, 0, "Nora flips the coin from heads up to tails up.", None),
        (COIN, 1, "Nora flips the coin, so it is tails up.", "leaves out the second"),
        (YES_NO, 0, "A cheetah is the fastest land animal.", "leaves out the first"),
        (CHOICE, 0, "It has 3/4 x 240 = 180, leaving 180 - 30 = 150, option (B).", None),
        (CHOICE, 0, "It has 3/4 x 240 = 180, leaving 180 - 30 = 150, option (D).", "states an answer"),
    ],
)
def test_a_merge_keeps_what_both_steps_say(demo, at, text, fault):
    found = merge_fault(text, demo.steps[at].text, demo.steps[at + 1].text)
    assert found is None if fault is None else fault in found
