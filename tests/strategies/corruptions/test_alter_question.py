import re

import dspy
import pytest
from hypothesis import given
from hypothesis import strategies as st

from programs import FewShotCoT
from stepdial.demos import Demo
from stepdial.errors import BadInput
from stepdial.tasks.generated import NAMES, coin_demos, letters_demos
from strategies import AlterQuestion, Expand
from strategies.reading.puzzles import coin_flips, last_letter_words
from tests.strategies.samples import CHOICE, EVERY_KIND, FERRY, YES_NO


def altered(question, seed=0):
    return AlterQuestion(seed)(demos=[Demo(question, FERRY.steps, "39")]).demos[0].question


def test_only_the_question_changes_and_the_steps_have_no_say():
    result = AlterQuestion()(demos=EVERY_KIND)
    for old, new, change in zip(EVERY_KIND, result.demos, result.changes, strict=True):
        assert (new.steps, new.answer) == (old.steps, old.answer)
        assert change.kind
        assert change.before == old.question != new.question == change.after
    assert AlterQuestion()(demos=Expand(steps=2)(demos=EVERY_KIND).demos).changes == result.changes
    assert AlterQuestion(seed=1)(demos=EVERY_KIND).changes != result.changes


@pytest.mark.parametrize(
    ("amount", "form"),
    [
        ("$2.50", r"\$\d\.\d0"),
        ("1,250,000", r"\d,\d\d0,000"),
        ("0.05", r"0\.0\d"),
        (".5", r"\.\d"),
        ("25%", r"\d\d%"),
        ("3/4", r"[2-8]/[3-9]"),
        ("Eight", r"Four|Five|Six|Seven|Nine"),
        ("twenty-one", r"[a-z]+(-[a-z]+)?"),
        ("two hundred", r"(three|four) hundred"),
        ("a dozen", r"two dozen"),
        ("one-third", r"one-(half|quarter|fifth|sixth)"),
        ("half of it", r"one (third|quarter) of it"),
        ("twice", r"(three|four) times"),
        ("1 hour", r"2 hours"),
        ("one hour", r"two hours"),
        ("2nd", r"3rd|4th"),
        ("11:30 pm", r"([1-9]|10):30 pm"),
        ("in 1984", r"in 19[5-8]\d"),
        ("7 MP3s of 5 cm^2 for one of them", r"\d MP3s of \d cm\^2 for one of them"),
    ],
)
def test_a_number_keeps_its_form_and_size(amount, form):
    for seed in range(4):
        new = altered(f"It cost {amount} then.", seed).removeprefix("It cost ").removesuffix(" then.")
        assert new != amount
        assert re.fullmatch(form, new)


@given(st.lists(st.integers(0, 10**7), min_size=1, max_size=5), st.integers(0, 99))
def test_every_number_changes_and_equal_numbers_stay_equal(values, seed):
    old = [str(value) for value in values * 2]
    new = re.findall(r"\d+", altered(f"Add {' and '.join(old)}.", seed))
    assert all(a != b and len(a) == len(b) for a, b in zip(old, new, strict=True))
    assert len(set(zip(old, new, strict=True))) == len(set(old)) == len(set(new))


def test_a_number_is_the_same_in_words_and_in_digits():
    assert altered("Two cats ate 2 fish for $2.00.") in (
        "Three cats ate 3 fish for $3.00.",
        "Four cats ate 4 fish for $4.00.",
    )


@pytest.mark.parametrize("options", ["\nAnswer Choices: (A) 12 (B) 15", " (a) 12 (b) 15", "\nA. 12\nB. 15"])
def test_the_options_stay(options):
    assert re.fullmatch(rf"What is (?!12)\d\d squared\?{re.escape(options)}", altered(f"What is 12 squared?{options}"))


def test_the_coin_ends_the_other_way_up():
    for demo in coin_demos():
        old, new = coin_flips(demo.question), coin_flips(altered(demo.question))
        assert [name for name, _ in old.turns] == [name for name, _ in new.turns]
        assert old.face_after(len(old.flippers)) != new.face_after(len(new.flippers))


def test_each_name_ends_in_another_letter_and_is_in_no_scored_question():
    for seed, demo in enumerate(letters_demos() * 5):
        old, new = last_letter_words(demo.question), last_letter_words(altered(demo.question, seed))
        assert all(a[-1] != b[-1] and b not in NAMES for a, b in zip(old, new, strict=True))


def test_key_words_give_way_to_others():
    new = altered(YES_NO.question)
    assert re.fullmatch(r"Could a (?!tortoise)\w+ \w+ a (?!cheetah)\w+ on \w+ \w+\?", new)


def test_a_question_with_nothing_to_alter_says_so():
    demo = Demo("Why?", FERRY.steps, "no")
    result = AlterQuestion()(demos=[demo])
    assert (result.demos, result.changes[0].kind) == ((demo,), "")
    with pytest.raises(BadInput, match="nothing to change"):
        AlterQuestion().rewrite(FewShotCoT([demo]))


def test_rewrite_puts_the_new_questions_into_a_copy():
    program = FewShotCoT(Expand(steps=1)(demos=[FERRY, CHOICE]).demos)
    before = program.demos
    assert AlterQuestion().rewrite(program).demos == AlterQuestion()(demos=before).demos
    assert program.demos == before


def test_several_inputs_are_one_question():
    program = dspy.Predict("story, ask, options -> reasoning, answer")
    given = {"story": "Ann has 12 pens.", "ask": "Are 12 enough?", "options": "12 or 13"}
    program.demos = [{**given, "reasoning": "She has 12.", "answer": "12"}]
    (demo,) = AlterQuestion().rewrite(program).demos
    number = demo["story"].split()[2]
    assert number != "12"
    assert (demo["ask"], demo["options"], demo["reasoning"]) == (f"Are {number} enough?", "12 or 13", "She has 12.")
    assert program.demos[0]["story"] == given["story"]


PIECES = "0 00 1 007 .5 0.0 1,000 3/0 0/0 1/1 99/100 : % th a one half of thirds hundred ninety-nine ٣ İ ſix twıce \n"


@given(st.lists(st.sampled_from([*PIECES.split(" "), " ", " "]), max_size=12).map("".join))
def test_any_text_is_reported_as_changed_only_if_it_is(text):
    result = AlterQuestion()(demos=[Demo(text, (), "1")])
    assert bool(result.changes[0].kind) == (result.demos[0].question != text)
