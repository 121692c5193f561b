from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stepdial import BadInput, Demo
from stepdial.tasks import Question, Task, split


def sums(count, start=0, explained=True):
    working = "Start with {0}. Adding one gives {0} + 1 = {1}. That makes {1} in all."
    return tuple(
        Question(f"What is {n} plus one?", str(n + 1), working.format(n, n + 1) if explained else None)
        for n in range(start, start + count)
    )


def texts(questions):
    return {question.text for question in questions}


@given(st.integers(20, 120), st.booleans(), st.integers(-5, 5), st.data())
def test_sets_are_disjoint_and_grow_by_appending(count, explained, seed, data):
    rows = sums(count, explained=explained)
    splits = split(Task("sums", "number", rows + rows[:5]), seed=seed)
    search_size = data.draw(st.integers(0, splits.capacity))
    search, holdout = splits.take(search_size, splits.capacity - search_size)
    parts = [texts(search), texts(holdout), texts(splits.to_draft), {demo.question for demo in splits.demos}]
    assert set().union(*parts) == texts(rows) and sum(map(len, parts)) == count
    assert bool(splits.demos) == explained != bool(splits.to_draft)
    assert 2 <= splits.wanted_demos <= max(len(splits.demos), len(splits.to_draft) // 2)
    assert splits.take(len(search) // 2, len(holdout) // 2) == (
        search[: len(search) // 2],
        holdout[: len(holdout) // 2],
    )


def test_the_seed_decides_and_the_order_of_the_file_does_not():
    task = Task("sums", "number", sums(100))
    assert split(task) == split(replace(task, questions=task.questions[::-1]))
    assert split(task).take(20, 20) != split(task, seed=1).take(20, 20)


def test_search_comes_from_train_and_never_repeats_a_test_question():
    task = Task("sums", "number", sums(30), train=sums(100, start=20))
    splits = split(task)
    search, holdout = splits.take(splits.max_search, splits.max_holdout)
    assert (splits.shared_pool, splits.capacity, texts(holdout)) == (False, 112, texts(task.questions))
    assert texts(search) | {demo.question for demo in splits.demos} == texts(sums(90, start=30))
    with pytest.raises(BadInput, match="30 questions for `holdout`, and 31 are needed"):
        splits.take(1, 31)


def test_a_given_demo_leaves_the_scored_sets_however_it_is_punctuated():
    demo = Demo.from_text("what is 3, plus one", "3 + 1 = 4.", "4")
    splits = split(Task("sums", "number", sums(30)), demos=[demo])
    assert splits.demos == (demo,)
    assert texts(sums(30)) - texts(splits.take(29, 0)[0]) == {"What is 3 plus one?"}


def test_refusals_say_how_many_are_needed():
    with pytest.raises(BadInput, match=r"19 distinct questions.*at least 20"):
        split(Task("sums", "number", sums(19) * 2))
    with pytest.raises(BadInput, match=r"5 distinct questions besides the demos.*at least 15"):
        split(Task("sums", "number", sums(5)), demos=[Demo.from_text("x?", "So it is 1.", "1")])
    with pytest.raises(BadInput, match=r"has 18 questions.*need 19"):
        split(Task("sums", "number", sums(20))).take(10, 9)


def test_a_rationale_that_misses_its_answer_is_no_demo():
    wrong = tuple(replace(row, answer="-1") for row in sums(96, start=4))
    assert {demo.question for demo in split(Task("sums", "number", sums(4) + wrong)).demos} == texts(sums(4))
    splits = split(Task("sums", "number", wrong))
    assert (splits.demos, len(splits.to_draft), splits.wanted_demos) == ((), 24, 8)


def labelled(yes, no, rationale=None):
    answers = ["yes"] * yes + ["no"] * no
    return Task("labels", "yes_no", tuple(Question(f"Is {n}?", a, rationale) for n, a in enumerate(answers)))


def test_labels_are_balanced():
    assert Counter(row.answer for row in split(labelled(40, 160)).to_draft) == {"yes": 12, "no": 12}
    demos = split(labelled(40, 160, "One thing is known. Another follows from it.")).demos
    assert Counter(demo.answer for demo in demos) == {"yes": 4, "no": 4}


def test_a_rationale_that_states_the_other_label_is_no_demo():
    demos = split(labelled(100, 100, "One thing is known. So the answer is no.")).demos
    assert {demo.answer for demo in demos} == {"no"}


def test_drafting_leaves_most_of_a_rare_label_to_be_scored():
    assert Counter(row.answer for row in split(labelled(9, 191)).to_draft) == {"yes": 3, "no": 21}
