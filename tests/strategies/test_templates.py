import re
from dataclasses import replace
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stepdial.demos import Demo, Step
from stepdial.tasks import load_task
from stepdial.text.sentences import sentences
from strategies import Compress, Expand, MakeEquation, ReadAgain, RepeatState, SelfVerify, ThinkAboutWord
from strategies.reading import numbers
from strategies.reading.equations import equations
from tests.strategies import samples
from tests.strategies.samples import EVERY_KIND, FERRY, added

every_kind = pytest.mark.parametrize("demo", EVERY_KIND, ids=lambda demo: ascii(demo.question[:14]))


def expand(demo, steps, *strategies):
    return Expand(strategies or None, steps)(demos=[demo]).demos[0]


def test_one_step_of_each_strategy_reads_as_a_worked_solution():
    assert [(step.origin, step.text) for step in expand(FERRY, 5).steps] == [
        ("ReadAgain", "The question is: How many passengers are aboard now?"),
        ("ThinkAboutWord", 'The key words are "ferry", "passengers" and "island".'),
        ("base", "The ferry starts with 46 passengers."),
        ("base", "After 19 get off, there are 46 - 19 = 27 passengers."),
        ("RepeatState", "So far, we know that after 19 get off, there are 27 passengers."),
        ("MakeEquation", "With x as the unknown, the equation is x = 27 + 12."),
        ("base", "After 12 get on, there are 27 + 12 = 39 passengers."),
        ("SelfVerify", "To check 39, working backwards gives 39 - 12 = 27, which matches."),
    ]


@every_kind
def test_twelve_added_steps_are_different_sentences_and_none_was_turned_down(demo):
    result = Expand(steps=12)(demos=[demo])
    (longer,) = result.demos
    assert len(set(added(longer))) == 12
    assert all(sentences(text) == [text] for text in added(longer))
    assert replace(longer, steps=tuple(step for step in longer.steps if step.origin == "base")) == demo
    assert [each for each in result.rejected if each.text] == []


@every_kind
def test_each_level_is_the_last_plus_one_step_and_chaining_gives_the_same(demo):
    previous = demo
    for level in range(1, 10):
        current = expand(demo, level)
        assert tuple(step for step in current.steps if step in previous.steps) == previous.steps
        assert expand(previous, 1) == current
        previous = current


@every_kind
def test_no_step_states_a_number_before_the_working_reaches_it(demo):
    counts = set(map(Fraction, range(5))) if demo in (samples.COIN, samples.LETTERS) else set()
    above = demo.question
    for step in expand(demo, 30).steps:
        if step.origin != "base":
            assert numbers.stated(step.text) <= numbers.known(above) | counts, step.text
            assert not any(equation.false for equation in equations(step.text))
        above += f"\n{step.text}"


@pytest.mark.parametrize("name", ["coin", "letters"])
def test_the_built_in_symbolic_demos_reach_twelve_steps_with_the_same_frames(name):
    demos = Expand(steps=12)(demos=load_task(name).demos).demos
    assert {len(added(demo)) for demo in demos} == {12}
    assert len({tuple(step.origin for step in demo.steps) for demo in demos}) == 1


@pytest.mark.parametrize(
    ("strategy", "demo", "expected"),
    [
        (SelfVerify, samples.UNITS, "To check 54, working backwards gives 54 + 25% * 72 = 72, which matches."),
        (SelfVerify, samples.UNWRITTEN, "To check 2, working backwards gives 2 * 9 = 18, which matches."),
        (SelfVerify, samples.ALGEBRA, "To check n = 6, putting it back gives 2 * 6 + 5 = 17, which matches."),
        (SelfVerify, samples.CHOICE, "To check against the choices, only (B) has the value 150."),
        (SelfVerify, samples.COIN, "To check, the number of flips is 3, which is odd, so the coin ends tails up."),
        (SelfVerify, samples.LETTERS, 'To check, "any" has 3 letters, one for each of the words.'),
        (MakeEquation, samples.UNWRITTEN, "With y as the next amount, the equation is y = 45 - 27."),
        (MakeEquation, samples.CHOICE, "Written out in full, the equation is x = 3/4 * 240 - 30."),
        (RepeatState, samples.UNITS, "So far, we have reached 48 seedlings."),
        (RepeatState, samples.COIN, "So far, after Tessa, the coin is heads up."),
        (RepeatState, samples.LETTERS, 'So far, the letters are "a", "n" and "y".'),
        (ReadAgain, samples.CHOICE, "The question is: How much is left?"),
        (ReadAgain, samples.CHINESE, "The question is: 他还剩多少个苹果？"),
        (ThinkAboutWord, samples.UNITS, 'Think about "25%": it means 25 out of every hundred.'),
        (ThinkAboutWord, samples.YES_NO, 'The key words are "tortoise", "cheetah" and "open ground".'),
    ],
)
def test_what_each_strategy_says(strategy, demo, expected):
    assert expected in added(expand(demo, 4, strategy()))


@pytest.mark.parametrize("demo", [samples.YES_NO, samples.COIN, samples.LETTERS, samples.LABEL, samples.NO_STEPS])
def test_make_equation_does_not_fit_without_arithmetic(demo):
    result = Expand([MakeEquation()], 2)(demos=[demo])
    assert result.demos == (demo,)
    assert [(each.strategy, each.reason) for each in result.rejected] == [("MakeEquation", "it does not fit this demo")]


@pytest.mark.parametrize(
    "demo",
    [
        replace(samples.COIN, answer="yes"),
        replace(samples.LETTERS, answer="ant"),
        Demo.from_text("What is 7 times 8?", "7 * 8 = 54.", "54"),
    ],
)
def test_self_verify_does_not_vouch_for_a_wrong_demo(demo):
    assert not [text for text in added(expand(demo, 5, SelfVerify())) if re.search("matches|ends|end in|letters", text)]


@pytest.mark.parametrize(
    ("question", "term"),
    [("Is a baker's dozen an odd number?", "dozen"), ("Of 9 guests, how many have left the party?", "left")],
)
def test_a_word_is_not_given_a_meaning_it_lacks_there(question, term):
    steps = added(expand(Demo(question, (), "?"), 9, ThinkAboutWord()))
    assert steps
    assert not [text for text in steps if text.startswith(f'Think about "{term}": it means')]


@pytest.mark.parametrize("step", ["For a total of 3 * 4 = $12", "That leaves 3 * 4 = 12", "3 * 4 = 12 pens in the box"])
def test_a_fragment_is_not_made_into_a_that_clause(step):
    demo = Demo.from_text("What do 3 pens at $4 cost, less $2?", f"{step}\nSo it is 12 - 2 = 10.", "10")
    assert added(expand(demo, 1, RepeatState()))[0].startswith("So far, we have reached ")


def test_a_demo_without_steps_gets_only_what_the_question_supports():
    longer = expand(samples.NO_STEPS, 8)
    assert len(added(longer)) == 8
    assert "24" not in longer.reasoning


def test_a_very_long_question_gives_short_steps():
    rambling = "The clerk files " + "a form and then " * 400 + "rests. "
    longer = expand(replace(FERRY, question=rambling + FERRY.question), 12)
    assert len(added(longer)) == 12
    assert max(len(text.split()) for text in added(longer)) <= 60


PIECES = re.split(
    "[|]",
    "0|1|2|12|3.5|.5|1,000|1/0|3/4|50%|$|x|X|y|+|-|*|/|=|(|)|.|?|!|,|;|:|²|٣|\\1|{|\"|'|\n|So|If|Ann has|she has|the"
    "|pens|of|is|How many|twice|苹果。|(A)|Options: (A)",
)
texts = st.one_of(
    st.lists(st.sampled_from(PIECES), max_size=16).flatmap(
        lambda some: st.sampled_from([" ", ""]).map(lambda gap: gap.join(some))
    ),
    st.text(max_size=30),
)


@given(texts, st.lists(texts, max_size=4), texts)
def test_any_text_can_be_rewritten(question, lines, answer):
    demo = Demo(question, tuple(Step(text) for line in lines for text in sentences(line)), answer)
    longer = expand(demo, 7)
    assert [step for step in longer.steps if step.origin == "base"] == list(demo.steps)
    assert all(len(sentences(text)) == 1 for text in added(longer))
    (shorter,) = Compress(3)(demos=[demo]).demos
    assert numbers.stated(demo.reasoning) <= numbers.known(shorter.reasoning)
    assert len(shorter.reasoning.split()) <= len(demo.reasoning.split())


@given(st.integers(1, 999), st.integers(1, 99), st.integers(1, 99), st.sampled_from("+-*/"), st.sampled_from("+-*/"))
def test_every_check_and_equation_is_true_by_pythons_own_arithmetic(a, b, c, first, second):
    def value(text):
        return eval(re.sub(r"\d+", r"Fraction(\g<0>)", text), {"Fraction": Fraction})

    working = f"{a} {first} {b} {second} {c}"
    demo = Demo.from_text(f"Combine {a}, {b} and {c}.", f"It is {working} = {value(working)}.", str(value(working)))
    checks = added(expand(demo, 2, SelfVerify()))
    sums = [match.groups() for text in checks if (match := re.search(r"(?:gives|way,) (.+) = (.+), which", text))]
    assert sums
    assert all(value(left) == value(right) for left, right in sums)
    (equation,) = added(expand(demo, 1, MakeEquation()))
    assert value(equation.partition("x = ")[2].rstrip(".")) == value(working)
