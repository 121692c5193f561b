import re

import dspy
import pytest
from hypothesis import given
from hypothesis import strategies as st

from programs import FewShotCoT
from stepdial.demos import Demo, Step
from stepdial.errors import BadInput
from strategies import Expand, WrongStep
from strategies.reading.equations import equations
from tests.strategies.samples import ALGEBRA, CHINESE, COIN, EVERY_KIND, FERRY, LABEL, LETTERS, NO_STEPS, UNWRITTEN

BUILT_IN = {
    "multiarith": "wrong operand",
    "aqua": "wrong operand",
    "strategyqa": "opposite claim",
    "letters": "wrong letter",
    "coin": "wrong state",
}


def spoil(demo, seed=0):
    """The change, once it is seen to be the only difference."""
    result = WrongStep(seed)(demos=[demo])
    (wrong,), (change,) = result.demos, result.changes
    assert (wrong.question, wrong.answer) == (demo.question, demo.answer)
    assert [step.origin for step in wrong.steps] == [step.origin for step in demo.steps]
    differing = [(old.text, new.text) for old, new in zip(demo.steps, wrong.steps, strict=True) if old != new]
    assert differing == ([(change.before, change.after)] if change.kind else [])
    return change


def one_step(text, answer="12", question="How many are there?"):
    return Demo(question, (Step(text),), answer)


@pytest.mark.parametrize(("task", "kind"), BUILT_IN.items())
def test_a_built_in_demo_gets_the_same_one_error_with_and_without_added_steps(task, kind):
    demos = FewShotCoT.for_task(task).demos
    changes = [spoil(demo) for demo in demos]
    assert {change.kind for change in changes} == {kind}
    assert all(abs(len(change.after) - len(change.before)) <= 4 for change in changes)
    assert [spoil(demo) for demo in Expand(steps=3)(demos=demos).demos] == changes


@pytest.mark.parametrize("demo", EVERY_KIND)
def test_every_kind_of_demo_gets_an_error(demo):
    assert spoil(demo).kind


@given(st.integers(0, 9999), st.integers(1, 999), st.sampled_from("+-*"), st.integers(0, 99))
def test_the_calculation_becomes_false_and_keeps_its_result(left, right, sign, seed):
    result = {"+": left + right, "-": left - right, "*": left * right}[sign]
    change = spoil(one_step(f"After 3 days she has {left} {sign} {right} = {result} pens.", str(result)), seed)
    a, b, c = map(int, re.fullmatch(r"After 3 days she has (\d+) . (\d+) = (-?\d+) pens\.", change.after).groups())
    assert c == result != {"+": a + b, "-": a - b, "*": a * b}[sign]
    assert (a != left) + (b != right) == 1
    assert len(change.after) == len(change.before)


@pytest.mark.parametrize(
    "written",
    [
        "{} x {} = 12",
        "{}x{}=12",
        "{} times {} is 12",
        "**{} × {} = 12**",
        "{} * {} = **12** pens",
        r"\( {} \times {} = 12 \)",
        r"${}\times{} = 12$",
        r"\[ \text{{Total}} = {} \text{{ boxes}} \cdot {} = \boxed{{12}} \]",
        r"$${} \times {} = 12$$",
        r"\${} \times {} = \$12",
        "12 = {} * {}",
    ],
)
def test_a_chat_models_notation_is_read_and_kept(written):
    change = spoil(one_step(written.format(3, 4)))
    assert change.kind == "wrong operand"
    assert change.after in {written.format(*pair) for n in range(2, 10) for pair in ((n, 4), (3, n))}


def test_a_chain_breaks_in_one_place_and_a_false_sum_is_left_alone():
    for seed in range(12):
        chain = spoil(one_step("2 * (3 + 4) = 2 * 7 = 14"), seed).after
        assert sum(not each.exact for each in equations(chain)) == 1
        assert spoil(one_step("First 5 + 5 = 11, and 3 * 4 = 12."), seed).after.startswith("First 5 + 5 = 11,")


def test_without_a_written_sum_a_result_or_a_term_goes_wrong_and_never_the_answer():
    for seed in range(8):
        assert re.fullmatch(r"That means (?!18)\d\d beads are left for 9 bracelets\.", spoil(UNWRITTEN, seed).after)
        change = spoil(ALGEBRA, seed)
        assert change.kind == "wrong term"
        assert change.before in ("Then 2n + 5 = 17.", "So 2n = 12.")


@pytest.mark.parametrize(
    "written", ['The last letter of "Nora" is "{}".', "**Nora** ends with **{}**.", "Nora -> {}", "In 'Nora': '{}'"]
)
def test_a_last_letter_becomes_another_letter_of_the_word(written):
    change = spoil(one_step(written.format("a"), "any", LETTERS.question))
    assert change.after in {written.format(letter) for letter in "nor"}


def test_a_letter_is_dropped_where_no_step_names_one():
    change = spoil(one_step('Together they spell "any".', "any", LETTERS.question))
    assert change.kind == "dropped letter"
    assert change.after in {f'Together they spell "{rest}".' for rest in ("an", "ay", "ny")}


def test_the_coin_is_wrong_after_a_turn_and_not_at_the_start_or_end():
    changes = {spoil(COIN, seed) for seed in range(20)}
    assert {change.after for change in changes} == {
        "Nora flips the coin, so it is heads up.",
        "Edwin does not flip the coin, so it stays heads up.",
        "Tessa flips the coin, so it is tails up.",
    }


@pytest.mark.parametrize(
    ("claim", "opposite"),
    [
        ("The sea is between them, so you cannot take a taxi.", "The sea is between them, so you can take a taxi."),
        ("Since it is iron, a magnet can lift it.", "Since it is iron, a magnet cannot lift it."),
        ("Owls don’t hunt by day.", "Owls do hunt by day."),
        ("The shop won't be open.", "The shop will be open."),
        ("A spider has eight legs.", "A spider does not have eight legs."),
        ("The river has flooded before.", "The river has not flooded before."),
        ("So a tortoise **could not** win.", "So a tortoise **could** win."),
        ("Therefore, it is unlikely to win.", "Therefore, it is likely to win."),
        ("There is no bridge.", "There is some bridge."),
        ('The song "It is late" was a hit.', 'The song "It is late" was not a hit.'),
        ("The customer reports a double charge.", "The customer does not report a double charge."),
        ("The zip was not invented until 1913.", "The zip was invented before 1913."),
        ("The king died in the spring.", "It is false that the king died in the spring."),
    ],
)
def test_a_claim_becomes_its_opposite(claim, opposite):
    assert spoil(one_step(claim, "no", "Is that the case?")).after == opposite


def test_the_seed_decides():
    assert spoil(FERRY, 1) == spoil(FERRY, 1)
    assert len({spoil(FERRY, seed) for seed in range(6)}) > 3


def test_a_demo_with_nothing_to_get_wrong_says_so():
    foreign = one_step("天空是蓝色的。", "是", "天空是蓝色的吗？")
    result = WrongStep()(demos=[NO_STEPS, foreign, CHINESE])
    assert result.demos[:2] == (NO_STEPS, foreign)
    assert [change.kind for change in result.changes] == ["", "", "wrong operand"]
    with pytest.warns(UserWarning, match="left 1 of 2 demos"):
        WrongStep().rewrite(FewShotCoT([foreign, FERRY]))
    with pytest.raises(BadInput, match="nothing to change"):
        WrongStep().rewrite(FewShotCoT([foreign]))


def test_rewrite_changes_a_copy_of_the_named_predictor():
    program = dspy.Module()
    program.first, program.second = FewShotCoT([FERRY]), FewShotCoT([FERRY, LABEL])
    copy = WrongStep().rewrite(program, predictor="second")
    assert copy.second.demos == WrongStep()(demos=[FERRY, LABEL]).demos != program.second.demos == (FERRY, LABEL)
    assert copy.first.demos == (FERRY,)


PIECES = st.sampled_from(
    [*'0 1 007 .5 1,000 2.50 3/0 = + / ( ) % $ \\frac{ } ** x is not so heads Nora "a" ٣ İ ſix twenty'.split(), " "]  # noqa: SIM905
)


@given(st.lists(PIECES, max_size=14).map(" ".join), st.sampled_from([FERRY, COIN, LETTERS, LABEL]))
def test_any_text_is_changed_in_one_step_or_not_at_all(text, demo):
    assert "\n" not in spoil(one_step(text, demo.answer, demo.question)).after
