"""Steps are added to a model's own reply, or merged in it, and the rest stays as the model wrote it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from programs import FewShotCoT
from stepdial.demos import Demo, Step
from strategies import Compress, Condense, Expand, SelfVerify

QUESTION = "Ann has 3 boxes of 12 pens. She gives 5 pens away and then buys 2 more. How many pens does she have now?"
HEADED = """\
**Step 1: Find the pens.**
Ann has 3 boxes. That is 3 * 12 = 36 pens.

**Step 2: Give some away.**
She is left with 36 - 5 = 31 pens.

**Step 3: Buy more.**
She now has 31 + 2 = **33** pens.

### Final answer
The answer is **33**."""
LISTED = r"""To count the pens, follow these steps:

1. **The boxes**: They hold:
   \[
   3 \times 12 = 36
   \]
2. **The change:**
   - Given away: 36 - 5 = 31

Thus, Ann has \(\boxed{33}\) pens."""


def demo_of(reply):
    return Demo.word_for_word(QUESTION, reply, "33")


def shown(demo):
    program = FewShotCoT([demo])
    prompt = program.adapter().format(program.predict.signature, program.predict.demos, {"question": "?"})
    return prompt.messages[1].parts[0].text


_PIECES = [*"\n :.|$。", "\n\n", "**", "- ", "1. ", "## ", "Step 1", "\\[", "\\]", "So 1 = 1", "The answer is 3", "1"]


@given(st.lists(st.sampled_from(_PIECES) | st.text(max_size=3)).map("".join))
def test_any_reply_with_a_step_is_shown_word_for_word(reply):
    demo = demo_of(reply)
    assert not demo.steps or shown(demo) == reply.strip()


def test_headings_and_the_closing_are_no_steps_and_a_formula_stays_with_its_sentence():
    assert demo_of(HEADED).reasoning.split("\n") == [
        "Ann has 3 boxes.",
        "That is 3 * 12 = 36 pens.",
        "She is left with 36 - 5 = 31 pens.",
        "She now has 31 + 2 = 33 pens.",
    ]
    assert [step.text for step in demo_of(LISTED).steps[:2]] == [
        r"They hold: \[ 3 \times 12 = 36 \]",
        "Given away: 36 - 5 = 31",
    ]


@pytest.mark.parametrize(
    ("position", "before", "after"),
    [(0, "**Step 1", "New.\n\n**Step 1"), (1, " That", " New. That"), (4, "### Final", "New.\n\n### Final")],
)
def test_an_added_step_is_set_off_as_its_neighbours_are(position, before, after):
    assert shown(demo_of(HEADED).with_step(position, Step("New.", "Mine"))) == HEADED.replace(before, after)


def test_our_closing_follows_only_a_reply_that_has_lost_its_own_end():
    unclosed = "She has 36 - 5 = 31 pens left. Then she has 31 + 2 = 33."
    ends = {HEADED: "answer\nThe answer is **33**.", LISTED: r"\(\boxed{33}\) pens.", unclosed: ".\nThe answer is 33."}
    for reply, end in ends.items():
        (checked,) = Expand([SelfVerify()], steps=1)(demos=[demo_of(reply)]).demos
        assert "To check" in shown(checked) and shown(checked).endswith(end)
    (bare,) = Condense("answer")(demos=[demo_of(HEADED)]).demos
    (sums,) = Condense("equations")(demos=[demo_of(HEADED)]).demos
    assert (shown(bare), shown(sums)) == (
        "The answer is 33.",
        "3 * 12 = 36\n36 - 5 = 31\n31 + 2 = 33\nThe answer is 33.",
    )


def test_merges_stay_under_one_heading_while_they_can_and_then_renumber():
    for seed in range(4):
        (merged,) = Compress(1, seed=seed)(demos=[demo_of(HEADED)]).demos
        assert len(merged.steps) == 3 and shown(merged).endswith(HEADED[HEADED.index("\n\n**Step 2") :])
    assert shown(merged.with_merge(0, "Both.")) == (
        "**Step 1: Find the pens.**\nBoth.\n\n**Step 2" + HEADED[HEADED.index(": Buy more") :]
    )


def test_a_loaded_programs_own_demos_can_be_rewritten_again():
    longer = Expand([SelfVerify()], steps=1).rewrite(FewShotCoT([demo_of(HEADED)]))
    (demo,) = longer.demos
    assert [step.origin for step in demo.steps] == ["base"] * 4 + ["SelfVerify"]
    assert shown(demo).replace(f"{demo.steps[-1].text}\n\n", "") == HEADED
