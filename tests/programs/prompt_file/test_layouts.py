"""Demos inside a text, in the layouts that people write: finding them, and writing the text again."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from programs.prompt_file.file import PromptFile
from programs.prompt_file.opening import OpenedPrompt
from stepdial import BadInput
from stepdial.demos import Step
from stepdial.tasks import Question, Task
from sweeps.evaluate.prompt_file import prompt_file_task
from sweeps.space.dial import Parts
from sweeps.space.template import Output
from tests.programs.prompt_file.test_formats import SERVER

RULES = "Name the bench: brakes, wheels or gears.\nNote: the first fault decides."
DEMOS = [
    ("I cannot stop.", "The lever is slack. That is the cable.", "brakes"),
    ("The rim wobbles.", "A spoke is loose. It needs truing.", "wheels"),
    ("The chain jumps.", "The cassette is worn. That is the drive.", "gears"),
]
ROWS = tuple(Question(f"Fault {n}.", DEMOS[n % 3][2], fields={"report": f"Fault {n}."}) for n in range(30))


class Layout(NamedTuple):
    """In `demo`, Q is the question, @ the reply and N the number. In `reply`, R is the reasoning and A the answer."""

    demo: str
    reply: str
    gap: str = "\n\n"
    around: str = "@"
    asking: str = "{{ report }}"

    def replied(self, reasoning, answer):
        return self.reply.replace("<A>", answer).replace("<R>", reasoning)

    def text(self, demos):
        indent = self.demo.partition("@")[0].rpartition("\n")[2]
        indent = indent.removesuffix(indent.lstrip(" >"))
        blocks = (
            self.demo.replace("<Q>", question)
            .replace("<N>", str(number))
            .replace("@", self.replied(reasoning, answer).replace("\n", f"\n{indent}"))
            for number, (question, reasoning, answer) in enumerate(demos, 1)
        )
        return f"{RULES}\n\n{self.around.replace('@', self.gap.join(blocks))}\n\nBe kind."

    def file(self, demos, place):
        if place == "text":
            return PromptFile("p.txt", f"{self.text(demos)}\n\n{self.asking}")
        if place == "after":
            return PromptFile("p.txt", f"{self.asking}\n\n{self.text(demos)}")
        turns = [{"role": "system", "content": self.text(demos)}, {"role": "user", "content": self.asking}]
        return PromptFile("p.json", json.dumps(turns))


TAGS, LINES = "<thinking><R></thinking>\n<answer><A></answer>", "Reasoning: <R>\nOutput: <A>"
JSON, PROSE = '{"reasoning": "<R>", "bench": "<A>"}', "<R> The answer is <A>."
WRAPPED = "Here are some examples:\n<examples>\n@\n</examples>"
LAYOUTS = {
    "tags": Layout("<example>\n<input><Q></input>\n@\n</example>", TAGS, "\n", WRAPPED),
    "tags, indented": Layout(
        '  <example id="<N>">\n    <fault><Q></fault>\n    @\n  </example>', TAGS, "\n", "<examples>\n@\n</examples>"
    ),
    "tags, on one line": Layout("<example><input><Q></input>@</example>", TAGS.replace("\n", ""), "\n"),
    "tags, numbered": Layout("<example_<N>>\n<input>\n<Q>\n</input>\n@\n</example_<N>>", TAGS),
    "tags, of any name": Layout("<job>\n<fault><Q></fault>\n@\n</job>", "<why><R></why>\n<bench><A></bench>"),
    "tags, answer first": Layout("<case>\n<fault><Q></fault>\n@\n</case>", "<bench><A></bench>\n<why><R></why>"),
    "tags, no wrapper": Layout("<report><Q></report>\n@", TAGS, asking="<report>{{ report }}</report>"),
    "tags, loose question": Layout("<example>\n<Q>\n@\n</example>", TAGS),
    "ideal output": Layout(
        "<example>\n<REPORT>\n<Q>\n</REPORT>\n<ideal_output>\n@\n</ideal_output>\n</example>", TAGS, "\n", WRAPPED
    ),
    "output of JSON": Layout("<example>\n  <user><Q></user>\n  <output>\n    @\n  </output>\n</example>", JSON),
    "output of prose": Layout("<example>\n<input><Q></input>\n<output>@</output>\n</example>", PROSE),
    "H and A": Layout("<example>\nH: <Q>\nA: @\n</example>", TAGS, around=WRAPPED),
    "H and A, prose": Layout("<example>\nHuman: <Q>\n\nAssistant: @\n</example>", PROSE),
    "labels in a tag": Layout("<example>Input: <Q>\n@</example>", LINES, "\n"),
    "labels in one tag": Layout("Input: <Q>\n@", LINES, around="<examples>\n@\n</examples>"),
    "lines": Layout("Example <N>:\nInput: <Q>\n@", LINES, asking="Input: {{ report }}"),
    "lines, cued": Layout("Input: <Q>\n@", LINES, asking="Input: {{ report }}\nOutput:"),
    "lines, cued to reason": Layout("Fault: <Q>\n@", LINES, asking="Fault: {{ report }}\nReasoning:"),
    "lines, of any name": Layout("Fault: <Q>\n@", "Thought: <R>\nBench: <A>", around="Examples:\n\n@"),
    "lines, answer first": Layout("Text: <Q>\n@", "Output: <A>\nExplanation: <R>"),
    "lines, then JSON": Layout("Input: <Q>\n@", 'Reasoning: <R>\nOutput: {"bench": "<A>"}'),
    "lines, no gap": Layout("Q<N>: <Q>\nA<N>: @", PROSE, "\n"),
    "lines, numbered": Layout("<N>. Input: <Q>\n   @", LINES),
    "lines, ruled": Layout('Input: "<Q>"\n@\n---', LINES, "\n"),
    "lines, under a heading": Layout("Example <N>: <Q>\n@", LINES),
    "bold": Layout(
        "### Example <N>\n\n**Input:** <Q>\n\n@", "**Reasoning:** <R>\n\n**Answer:** <A>", around="## Examples\n\n@"
    ),
    "bold, colon outside": Layout("**Example <N>**\n**Report**: <Q>\n@", "**Analysis**: <R>\n**Bench**: <A>"),
    "bold, no colon": Layout("**Input**\n<Q>\n\n@", "**Reasoning**\n<R>\n\n**Answer**\n<A>"),
    "headings": Layout("## Example <N>\n\n### Input\n<Q>\n\n@", "### Reasoning\n<R>\n\n### Answer\n<A>"),
    "brackets": Layout("[Input]\n<Q>\n@", "[Reasoning]\n<R>\n[Output]\n<A>"),
    "introduced in a tag": Layout("Input: <Q>\n@", LINES, around="<examples>\nHere are some examples:\n@\n</examples>"),
    "numbered twice": Layout("<N>. Example #<N>\n   Input: <Q>\n   @", LINES),
    "nested question": Layout(
        "<example>\n<issue>\n<title><Q></title>\n</issue>\n@\n</example>",
        TAGS,
        asking="<issue>\n<title>{{ report }}</title>\n</issue>",
    ),
    "worded question": Layout("Q: Who mends '<Q>'?\nA: @", PROSE, asking="Q: Who mends '{{ report }}'?\nA:"),
    "reasons after": Layout("<example>\nuser: <Q>\nassistant: @\n</example>", "<A>\n<reasoning><R></reasoning>"),
    "bullets": Layout("Example <N>\n- Input: <Q>\n@", "- Reasoning: <R>\n- Output: <A>"),
    "bold bullets": Layout("- **Input:** <Q>\n  @", "- **Reasoning:** <R>\n- **Output:** `<A>`", "\n"),
    "quoted": Layout("> **Q:** <Q>\n> **A:** @", PROSE),
    "fenced values": Layout("### Example <N>\n\n**Input:**\n```\n<Q>\n```\n\n**Output:**\n@", f"```json\n{JSON}\n```"),
    "fenced demos": Layout("Example <N>:\n```text\nInput: <Q>\n@\n```", LINES),
    "one fence": Layout("Input: <Q>\n@", LINES, around="Examples:\n```\n@\n```"),
}
PLACES = ("text", "system", "after")


def task_of(file):
    return prompt_file_task(Task("benches", "text", ROWS), OpenedPrompt(file, None))


def found(task):
    return [(demo.question, " ".join(step.text for step in demo.steps), demo.answer) for demo in task.splits.demos]


def variant(task, demos, **parts):
    return task.template.program(Parts(tuple(demos), **parts), SERVER).file


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_demos_are_found_and_every_variant_keeps_their_layout(layout):
    for place, count in (("text", 3), ("system", 3), ("after", 2), ("system", 1)):
        if (place == "after" and layout.asking.endswith(":")) or (count == 1 and "</job>" in layout.demo):
            continue
        task = task_of(file := layout.file(DEMOS[:count], place))
        assert found(task) == DEMOS[:count]
        assert variant(task, task.splits.demos) == file

        bare = variant(task, [replace(demo, steps=()) for demo in task.splits.demos]).text
        assert all(question in bare and reasoning[:12] not in bare for question, reasoning, _ in DEMOS[:count])

        replies = [layout.replied(*demo[1:]) for demo in DEMOS[:2]]
        own = [task.template.own_demo_from(ROWS[at], None, Output(reply)) for at, reply in enumerate(replies)]
        assert variant(task, own[:count]) == layout.file(
            [(ROWS[at].text, *DEMOS[at][1:]) for at in (0, 1)][:count], place
        )
        assert task.scorer.grade(ROWS[1], Output(replies[1])).answer == "wheels"

        kept = "<examples>\n</examples>\n\n" * ("<examples>" in layout.around)
        assert f"{RULES}\n\n{kept}Be kind." in "".join(each["content"] for each in variant(task, ()).messages)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.sampled_from([*LAYOUTS.values()]),
    st.sampled_from(PLACES[:2]),
    st.dictionaries(
        st.integers(0, 2), st.lists(st.from_regex(r"Z[a-z]{4,8} [0-9]\.", fullmatch=True), min_size=1), min_size=1
    ),
)
def test_a_variant_is_the_text_that_its_owner_would_write(layout, place, steps):
    task = task_of(layout.file(DEMOS, place))
    demos = [replace(task.splits.demos[at], steps=tuple(map(Step, steps[at]))) for at in sorted(steps)]
    expected = [(DEMOS[at][0], " ".join(steps[at]), DEMOS[at][2]) for at in sorted(steps)]
    assert variant(task, demos) == layout.file(expected, place)


PIECES = (
    *("Input: ", "Q: ", "A: ", "Reasoning: ", "Output: ", "Step 1: ", "Example 1:", "## Examples", "**Answer**", "---"),
    *("<example>", "</example>", "<input>", "</input>", "<answer>", "</answer>", "```", '{"bench": "gears"}', "> "),
    *("It slips.", "brakes", "The answer is gears.", "Let's think step by step.", " ", "\n", "\n", "\n", "\n\n"),
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), min_size=8, max_size=40).map("".join), st.sampled_from(["", "\nA:"]))
def test_any_text_is_kept_as_it_is_or_refused_in_words(text, cue):
    with suppress(BadInput):
        task = task_of(file := PromptFile("p.txt", f"Be kind.\n\n{text}\n\nQ: {{{{ report }}}}{cue}"))
        assert variant(task, task.template.demos) == file
        for demos in ((), [replace(demo, steps=()) for demo in task.template.demos]):
            assert re.fullmatch(r"(?s)Be kind\..*Q: \{\{ report \}\}.*", variant(task, demos).text)


def test_the_hint_stands_with_the_rules_and_a_rule_between_demos_stays():
    text = LAYOUTS["tags"].file(DEMOS, "text").text.replace("</example>\n<", "</example>\nNever guess.\n<", 1)
    task = task_of(PromptFile("p.txt", text))
    hinted = variant(task, task.splits.demos, hint="Be brief.").text
    assert hinted == text.replace("Here", "In <thinking>, be brief. Keep to the format of the reply.\n\nHere")
    for kept in ((), task.splits.demos[:1], task.splits.demos[1:], task.splits.demos[2:]):
        assert "\nNever guess.\n" in variant(task, kept).text


@pytest.mark.parametrize(
    "text",
    [
        "Input: <the report>\nReasoning: <why>\nOutput: <the bench>",
        "<documents><document><source>a.txt</source><content>Pads wear.</content></document>"
        "<document><source>b.txt</source><content>Rims bend.</content></document></documents>",
        "Bench: brakes\nDescription: pads and cables\n\nBench: gears\nDescription: chains",
        "<bad_example>\n<input>I cannot stop.</input>\n<answer>gears</answer>\n</bad_example>",
        "Question: the report\nThought: what you think\nAnswer: the bench",
        "### Task\nName the bench.\n\n### Output\nOne word.",
        "## Input\nA report of a fault.\n\n## Output\nThe name of the bench.",
        "<context>You work in a bicycle shop.</context>\n<output>The name of the bench.</output>",
    ],
)
def test_rules_that_look_like_demos_are_none(text):
    task = task_of(file := PromptFile("p.txt", f"{RULES}\n\n{text}\n\n{{{{ report }}}}"))
    assert not task.template.shots
    assert variant(task, ()) == file


def test_a_description_of_the_input_and_the_output_is_no_first_demo():
    rules = "Input: a report of a fault\nOutput: its bench\n\n"
    task = task_of(PromptFile("p.txt", rules + LAYOUTS["lines"].file(DEMOS, "text").text))
    assert found(task) == DEMOS
    assert variant(task, ()).text.startswith(rules)


@pytest.mark.parametrize("name", ["lines", "bold", "quoted"])
def test_a_rule_between_labelled_demos_stays(name):
    layout = LAYOUTS[name]._replace(gap="\n\nNever guess.\n\n")
    task = task_of(layout.file(DEMOS, "text"))
    assert found(task) == DEMOS
    assert variant(task, ()).text.count("Never guess.") == 2


def test_a_line_that_one_question_has_more_is_no_reasoning():
    demos = [("It squeals.\nIt is new.", "", "brakes"), ("It skips.", "", "gears")]
    layout = Layout("Fault: <Q>\n@", "Bench: <A>", asking="Fault: {{ report }}")
    assert [demo.question for demo in task_of(layout.file(demos, "text")).template.demos] == [d[0] for d in demos]


def test_a_log_whose_last_demo_has_no_clear_end_is_not_refused():
    text = "Q: Who?\nA: One.\n\nTwo.\n\nQ: Why?\nA: Three.\n\nA fourth.\n\nBe kind.\n\nQ: {{ report }}\nA:"
    assert not task_of(
        PromptFile("log.json", json.dumps([{"role": "user", "content": text}]), api="chat")
    ).template.shots


def test_numbered_steps_open_the_reasoning():
    layout = Layout("Input: <Q>\n@", "Step 1: <R>\nStep 2: Go.\nOutput: <A>")
    assert [demo[:2] for demo in found(task_of(layout.file(DEMOS, "text")))] == [(q, f"{r} Go.") for q, r, _ in DEMOS]


def test_options_and_several_fields_stay_in_the_question():
    demo = "Bike: {}\nFault: {}\nA: pads\nB: chain\nReasoning: It is worn.\nAnswer: brakes\n\n"
    text = demo.format("tandem", "It squeals.") + demo.format("racer", "It slips.") + "Fault: {{ report }}"
    task = task_of(PromptFile("p.txt", text))
    bare = variant(task, [replace(each, steps=()) for each in task.splits.demos])
    assert bare.text == text.replace("It is worn.", "")
    assert variant(task, ()).text == "Fault: {{ report }}"


def test_new_demos_of_many_paragraphs_need_no_marks():
    layout = Layout("Q: <Q>\nA: @", PROSE, asking="Q: {{ report }}\nA:")
    task = task_of(layout.file(DEMOS, "text"))
    replies = ["It slips. The answer is brakes.", "It is bent.\n\n---\n\nIt rubs.\n\nThe answer is wheels."]
    own = [task.template.own_demo_from(ROWS[at], None, Output(reply)) for at, reply in enumerate(replies)]
    shipped = variant(task, own)
    assert "{#" not in shipped.text
    assert [demo[1] for demo in found(task_of(shipped))] == ["It slips.", "It is bent. It rubs."]
