"""Which rows are related, and that a group stays on one side of the split."""

import csv
import random
from collections import Counter
from dataclasses import replace

import pytest

from stepdial import BadInput, Demo
from stepdial.tasks import Question, SheetOptions, Task, load_task, split
from stepdial.tasks.related import by_group, relations
from sweeps.evaluate.auto_demos import _with_pool
from tests.planted import ROOT, problem

POLICY = (
    "Refunds are paid within ten days. Goods must come back unused and in their box. Sale goods are never taken back."
)


def words(seed, count):
    draw = random.Random(seed)
    return " ".join("".join(draw.choices("bcdfglmnprst", k=3)) + draw.choice(["an", "or", "el"]) for _ in range(count))


def passage(number):
    return " ".join(f"{words(f'{number}.{sentence}', 9).capitalize()}." for sentence in range(4))


def pens(count, worded=lambda number, question: question):
    rows = enumerate(map(problem, range(count)))
    return [Question(worded(number, row["question"]), row["answer"], row["rationale"]) for number, row in rows]


def on_passages(passages=12, count=720):
    return pens(count, lambda number, question: f"{passage(number % passages)}\n{question}")


def partition(questions):
    groups = by_group(replace(row, id=str(at)) for at, row in enumerate(relations(questions).marked(questions)))
    return {frozenset(int(row.id) for row in group) for group in groups}


def every(step, count):
    return {frozenset(range(start, count, step)) for start in range(step)}


def groups_in(questions):
    return {row.group or row.id for row in questions}


@pytest.mark.parametrize(
    "worded",
    [
        lambda n, question: f"{passage(n % 12)}\n\n{question}",
        lambda n, question: f"{passage(n % 12)} {question}",
        lambda n, question: f"{question} Use this text: {passage(n % 12)}",
        lambda n, question: f"{POLICY} Ticket {n}: {passage(n % 12)} {question} {POLICY}",
        lambda n, question: f"Report {n % 12}. {POLICY} {question}",
        lambda n, question: f"{words(n % 12, 30)} Question: {question}",
        lambda n, question: f"{POLICY} ({n % 3})\n{passage(n % 12)}\n{question}",
        lambda n, question: "".join(f"{chr(0x4E00 + 9 * (n % 12) + k) * 12}。" for k in range(4)) + question,
    ],
)
def test_a_pasted_passage_makes_a_group(worded):
    assert partition(pens(120, worded)) == every(12, 120)


@pytest.mark.parametrize("options", [SheetOptions(), SheetOptions().with_variables(["plan", "story", "question"])])
def test_a_context_column_of_any_length_makes_groups_and_a_category_does_not(tmp_path, options):
    with (tmp_path / "sheet.csv").open("w", newline="") as file:
        rows = ([f"Shop {n % 12}", f"plan {n % 7}", row.text, row.answer] for n, row in enumerate(pens(120)))
        csv.writer(file).writerows([["story", "plan", "question", "answer"], *rows])
    options = options if options.variables else SheetOptions(context_column=("story",))
    task = load_task(tmp_path / "sheet.csv", options)
    assert partition(task.questions) == every(12, 120)
    demo = Demo.from_text(task.questions[0].text.replace("100", "7"), "It is 30.", "30")
    splits = split(task, demos=[demo])
    assert not any("Shop 0\n" in row.text for row in (*splits.search_order, *splits.holdout_order))


VARIANTS = [
    lambda text, copy, row: f"{text} (variant {copy})",
    lambda text, copy, row: f"[{row}] {text}",
    lambda text, copy, row: f"Ticket {row}: {text}",
    lambda text, copy, row: f"{text} #{row}",
    lambda text, copy, row: f"Item {row} - {text}",
    lambda text, copy, row: ["", "Hi, ", "Hello team. ", "Quick one: "][copy] + text + ["", " Thanks!"][copy % 2],
    lambda text, copy, row: text.replace(" ", ["  ", " really ", " um ", "x "][copy], 1),
]


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("variant", VARIANTS)
def test_near_copies_make_a_group(variant, labelled):
    for bases in (pens(30), [Question(f"Is {words(n, 10)}?", ["yes", "no"][n % 2]) for n in range(30)]):
        texts = [variant(bases[row % 30].text, row // 30, row) for row in range(120)]
        rows = [Question(text, bases[row % 30].answer * labelled) for row, text in enumerate(texts)]
        assert partition(rows) == every(30, 120)


@pytest.mark.parametrize(
    "rows",
    [
        pens(400),
        pens(200, lambda n, question: f"{POLICY}\n{question}"),
        pens(200, lambda n, question: f"{POLICY} {words(n % 9, 1)}! {question} {POLICY}"),
        pens(200, lambda n, question: f"{passage(n % 5 < 2)}\n{question}"),
        pens(200, lambda n, question: f"{passage(n)}\n{words(n % 10, 12)}?"),
        pens(200, lambda n, question: f"{question}\nAnswer Choices: (A) {words(n % 10, 20)} (B) none"),
        [Question(f"Ticket {n}: {passage(n % 6)}", str(n % 6)) for n in range(200)],
        [Question(f"Ticket {n}: {words(n % 20 == 0, 8)}.", str(n % 20 == 0)) for n in range(200)],
        [Question(f"Invoice #{n} came from {words(n % 12, 2)}.", words(n % 12, 2)) for n in range(400)],
        [Question(f"{words(n, 9)}. It has {n % 7} seats for {n % 9 + 7} months.", "yes") for n in range(200)],
        [
            Question(f"Rate {words(n % 40, 1)} for {words(100 + n // 40, 1)} out of 5, 10 or 20, as best you can.", "5")
            for n in range(400)
        ],
        load_task("coin").questions,
        load_task("letters").questions,
        load_task(ROOT / "examples/word_problems.csv").questions,
    ],
)
def test_boilerplate_and_templates_make_no_group(rows):
    assert not relations(rows).groups


def test_no_chain_swallows_a_sheet():
    retrieved = pens(200, lambda n, question: f"{passage(n // 2)}\n{passage((n + 1) // 2)}\n{question}")
    text = words(0, 220).split()
    drifting = [Question(" ".join(text[start : start + 20]), "yes") for start in range(200)]
    for rows in (retrieved, drifting):
        assert 2 <= max(map(len, partition(rows))) <= 10


def test_one_large_passage_among_others_is_a_group_too():
    rows = pens(200, lambda n, question: f"{passage(n % 16 if n >= 60 else 'large')}\n{question}")
    assert frozenset(range(60)) in partition(rows)


@pytest.mark.parametrize("explained", [True, False])
@pytest.mark.parametrize("passages", [6, 12, 120])
def test_each_group_is_on_one_side_at_every_size(passages, explained):
    rows = [row if explained else replace(row, rationale=None) for row in on_passages(passages)]
    splits = split(Task("passages", "number", tuple(rows)))
    assert splits == split(Task("passages", "number", tuple(rows[::-1])))
    search, holdout = splits.take(720, 720)
    demos = [*(demo.question for demo in splits.demos), *(row.text for row in splits.to_draft)]
    sides = [
        {text.partition("\n")[0] for text in part}
        for part in (demos, *([q.text for q in s] for s in (search, holdout)))
    ]
    assert sum(map(len, sides)) == len(set().union(*sides)) <= passages
    assert splits.wanted_demos == 8 and len(sides[2]) >= passages / 2 and len(sides[1]) >= passages / 4
    assert (len(search), len(holdout), splits.capacity) == (
        splits.max_search,
        splits.max_holdout,
        len(search + holdout),
    )
    assert splits.take(9, 30) == (search[:9], holdout[:30])
    assert len(groups_in(holdout[:30])) == min(30, len(sides[2]))
    assert "share a context" in splits.notes[0]


def test_a_few_copies_leave_the_other_rows_in_place_and_are_never_split():
    rows = pens(100)
    plain = split(Task("pens", "number", tuple(rows)))
    copies = [Question(f"Hi. {row.text}", row.answer) for row in plain.search_order[::20]]
    splits = split(Task("pens", "number", (*rows, *copies)))
    assert (splits.demos, splits.shared_pool, splits.capacity) == (plain.demos, True, 97)
    alone = [row for row in splits.search_order if not row.group]
    assert alone == [row for row in plain.search_order if row in alone] and len(alone) == 87
    for size in range(98):
        search, holdout = splits.take(size, 97 - size)
        assert groups_in(search).isdisjoint(groups_in(holdout)) and len(holdout) >= 96 - size


def test_copies_of_a_given_demo_are_not_scored():
    rows = pens(40)
    demo = Demo.from_text(f"Hello. {rows[3].text} Thanks!", "Add them.", rows[3].answer)
    for given in ({"demos": [demo]}, {"shown": [demo]}):
        splits = split(Task("pens", "number", tuple(rows)), **given)
        assert rows[3] not in splits.search_order
    with pytest.raises(BadInput, match=r"related to them.*give fewer demos"):
        rows = on_passages(6, 60)
        split(Task("pens", "number", tuple(rows)), demos=[Demo.from_text(q.text, "Add.", q.answer) for q in rows[:5]])


def test_training_rows_never_share_a_group_with_held_out_ones():
    rows = on_passages(12, 240)
    splits = split(Task("passages", "number", tuple(rows[:120]), train=tuple(rows[120:])))
    assert groups_in(splits.search_order).isdisjoint(groups_in(splits.holdout_order))
    assert set(splits.holdout_order) < set(rows[:120]) and len(groups_in(splits.holdout_order)) == 7


def test_auto_cot_takes_whole_groups(monkeypatch):
    monkeypatch.setattr("stepdial.embeddings.require", lambda: None)
    rows = [Question(f"{row.text} (copy {copy})", row.answer) for row in pens(60) for copy in range(4)]
    splits = _with_pool(split(Task("copies", "number", tuple(rows))), from_scored=False)
    sides = [groups_in(part) for part in (splits.to_draft, splits.search_order, splits.holdout_order)]
    assert max(Counter(group for side in sides for group in side).values()) == 1


def test_a_few_contexts_are_the_population():
    splits = split(Task("policies", "number", tuple(on_passages(3, 90))))
    assert (splits.shared_pool, splits.capacity, len(groups_in(splits.search_order))) == (True, 82, 82)
    assert "says nothing of new ones" in splits.notes[0]
