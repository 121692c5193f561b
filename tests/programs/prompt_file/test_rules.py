"""Rules and cache marks that stand with the demos, which outlive them in every variant."""

import json
from dataclasses import replace

import pytest

from programs.prompt_file.file import PromptFile
from sweeps.space.template import Output
from tests.programs.prompt_file.test_layouts import DEMOS, LAYOUTS, ROWS, RULES, found, task_of, variant

MARK = {"cache_control": {"type": "ephemeral"}}
LINES = LAYOUTS["lines"]._replace(demo="Input: <Q>\n@")


def part(text, **more):
    return {"type": "text", "text": text, **more}


def chat(*turns):
    return PromptFile("p.json", json.dumps([{"role": role, "content": content} for role, content in turns]))


def block(demo):
    return f"Input: {demo[0]}\n{LINES.replied(*demo[1:])}"


@pytest.mark.parametrize("lead", ["", "Fault: "])
@pytest.mark.parametrize("system", [[], [("system", "Be kind.")]], ids=["alone", "after a system message"])
@pytest.mark.parametrize("gap", ["\n\n", "\n", None], ids=["paragraph", "line", "part"])
def test_rules_in_the_first_turn_outlive_its_demo(gap, system, lead):
    def file(demos):
        turns = [turn for q, *reply in demos for turn in (("user", lead + q), ("assistant", LINES.replied(*reply)))]
        (_, first), *rest = [*turns, ("user", lead + "{{ report }}")]
        return chat(*system, ("user", RULES + gap + first if gap else [part(RULES, **MARK), part(first)]), *rest)

    task = task_of(file(DEMOS))
    assert found(task) == DEMOS
    assert all(variant(task, task.splits.demos[at:]).messages == file(DEMOS[at:]).messages for at in range(4))


@pytest.mark.parametrize("system", [[], [("system", "Be kind.")]], ids=["alone", "after a system message"])
def test_rules_in_the_turn_of_a_lone_demo_outlive_it(system):
    asking = "Fault: {{ report }}"
    demo = ("user", f"{RULES} Fault: It slips."), ("assistant", LINES.replied("It is worn.", "gears"))
    task = task_of(chat(*system, *demo, ("user", asking)))
    assert variant(task, ()).messages == chat(*system, ("user", f"{RULES} {asking}")).messages


def test_a_second_paragraph_of_the_first_question_makes_no_rule_of_the_first():
    questions = ("Hello.\n\nIt squeals.", "The chain jumps.")
    turns = [turn for q in questions for turn in (("user", q), ("assistant", LINES.replied("It is worn.", "gears")))]
    ends = ("system", RULES), ("user", "{{ report }}")
    assert variant(task_of(chat(ends[0], *turns, ends[1])), ()).messages == chat(*ends).messages


@pytest.mark.parametrize("role", ["system", "user"])
def test_demos_are_found_in_a_part_that_is_not_the_last(role):
    def file(demos):
        parts = [part(LAYOUTS["tags"].text(demos), **MARK), part("{{ report }}" if role == "user" else "It is May.")]
        return chat((role, parts), *[("user", "{{ report }}")] * (role == "system"))

    task = task_of(file(DEMOS))
    assert found(task) == DEMOS
    assert variant(task, task.splits.demos[1:]).messages == file(DEMOS[1:]).messages


def test_a_part_goes_with_its_demo_and_leaves_its_cache_mark():
    def file(demos):
        parts = [part(block(demo), **MARK if demo is demos[-1] else {}) for demo in demos]
        system = RULES if demos else [part(RULES, **MARK)]
        return chat(("system", system), ("user", [*parts, part("Input: {{ report }}")]))

    task = task_of(file(DEMOS))
    assert found(task) == DEMOS
    assert all(variant(task, task.splits.demos[:count]).messages == file(DEMOS[:count]).messages for count in range(4))


@pytest.mark.parametrize("at", [0, 2])
@pytest.mark.parametrize(
    ("name", "ending", "rule"),
    [
        ("lines", "N", "Charge 1 hour for 3 faults."),
        ("lines", "N", "Note: never guess"),
        ("bold", "N", "Never guess."),
        ("lines, no gap", "N.", "Never guess."),
        ("fenced demos", "N", "Never guess."),
        ("tags", "N</answer>", "<note>Charge 1 hour for 3 faults.</note>"),
        ("output of prose", "N.</output>", "Never guess."),
    ],
)
def test_a_rule_after_an_answer_stays_and_is_not_copied(name, ending, rule, at):
    layout, ending = LAYOUTS[name], ending.replace("N", DEMOS[at][2])
    before, _, after = layout.file(DEMOS, "text").text.rpartition(ending)
    task = task_of(PromptFile("p.txt", f"{before}{ending}\n{rule}{after}"))
    assert found(task) == DEMOS
    own = task.template.own_demo_from(ROWS[0], None, Output(layout.replied("It is new.", "brakes")))
    bare = [replace(demo, steps=()) for demo in task.splits.demos]
    for demos in ((), bare, bare[1:], bare[:1], [own], [own, *bare]):
        assert variant(task, demos).text.count(rule) == 1


@pytest.mark.parametrize(
    ("warning", "count"),
    [("Bad example, never do this:", 1), ("### Incorrect examples", 2), ("Do not do this:", 1), ("Wrong:", 1)],
)
def test_a_bad_example_is_no_demo(warning, count):
    bad = "\n\n".join([warning, *[block(("It rubs.", "I guess.", "gears"))] * count])
    task = task_of(PromptFile("p.txt", "\n\n".join([RULES, *map(block, DEMOS), bad, LINES.asking])))
    assert found(task) == DEMOS
    assert variant(task, ()).text == f"{RULES}\n\n{bad}\n\n{LINES.asking}"


def test_a_prompty_of_one_system_message_is_sent_as_that():
    task = task_of(PromptFile("p.prompty", "system:\n" + LINES.file(DEMOS, "text").text))
    task.template.given.file.check()
    assert variant(task, task.splits.demos[1:]).messages == [
        {"role": "system", "content": LINES.file(DEMOS[1:], "text").text}
    ]
