from contextlib import closing

import dspy
import pytest

from stepdial.demos import Demo
from stepdial.errors import BadInput
from stepdial.models.choice import open_model
from stepdial.models.ledger import Ledger
from stepdial.models.store import open_store
from stepdial.tasks import generated, written_demos
from strategies import Compress, Condense, Expand, Filler, Notes, Own, Style
from strategies.reading.equations import equations
from strategies.registry import resolve_styles
from strategies.writing import NothingWritten
from tests.strategies.samples import (
    ALGEBRA,
    CHOICE,
    COIN,
    EVERY_KIND,
    FERRY,
    LABEL,
    LETTERS,
    NO_STEPS,
    SPANISH,
    UNITS,
    UNWRITTEN,
    YES_NO,
    scripted,
)

WORDY = Demo.from_text(
    "Mira writes 3 pages on each of 4 days a week. How many pages does she write in a year?",
    "First we have to work out how much writing Mira gets done in the course of an ordinary week. "
    "Since she writes 3 pages on each of the 4 days, that means she writes 3 * 4 = 12 pages a week. "
    "Because there are 52 weeks in a year, we can see that she writes 12 * 52 = 624 pages a year.",
    "624",
)


def lines(style, demo, writer=None):
    return [step.text for step in Condense(style, writer=writer)(demos=[demo]).demos[0].steps]


@pytest.mark.parametrize(
    ("demo", "notes"),
    [
        (WORDY, ["Pages a week: 3 * 4 = 12", "Pages a year: 12 * 52 = 624"]),
        (FERRY, ["After 19 get off: 46 - 19 = 27", "After 12 get on: 27 + 12 = 39"]),
        (UNITS, ["Seedlings: 6 * 8 = 48", "Full price: 48 * 1.50 = 72", "Pays: 72 - 25% * 72 = 54"]),
        (UNWRITTEN, ["Beads left for 9 bracelets: 45 - 27 = 18", "Each bracelet gets: 18 / 9 = 2"]),
        (ALGEBRA, ["Let n be number", "2n + 5 = 17", "2n = 12", "n = 6"]),
        (CHOICE, ["Tank starts with: 3/4 * 240 = 180", "Litres left: 180 - 30 = 150, so (B)"]),
        (YES_NO, ["Tortoise walks more slowly than person", "Cheetah: fastest animal on land"]),
        (LETTERS, ['"Nora": "a"', '"Edwin": "n"', '"Lucy": "y"', 'Joined: "any"']),
        (LABEL, ["Customer reports duplicate charge", "Problem with payment, not with product"]),
        (SPANISH, ["Manzanas: 12 - 5 = 7"]),
    ],
)
def test_the_template_writes_notes_for_every_kind_of_task(demo, notes):
    assert lines("notes", demo) == notes


@pytest.mark.parametrize(
    "demos",
    [EVERY_KIND, written_demos.ARITHMETIC, written_demos.ALGEBRA, written_demos.COMMONSENSE, generated.coin_demos()],
)
def test_notes_are_shorter_and_true_and_leave_question_and_answer_alone(demos):
    result = Condense("notes")(demos=demos)
    assert result.rejected == ()
    for before, after in zip(demos, result.demos, strict=True):
        assert (after.question, after.answer) == (before.question, before.answer)
        assert len(after.reasoning) < len(before.reasoning)
        assert {step.origin for step in after.steps} == {"notes"}
        assert not any(equation.false for equation in equations(after.reasoning))


def test_a_note_keeps_a_number_that_only_the_words_give_and_a_label_keeps_its_negation():
    demo = Demo.from_text(
        "Of 6 hens and a clutch of chicks, 4 birds have been fed. How many have not?",
        "A clutch is usually 9 chicks. There are 6 + 9 = 15 birds. So 15 - 4 = 11 birds have not been fed today.",
        "11",
    )
    notes = lines("notes", demo)
    assert "9 chicks" in notes[0]
    assert " not " in notes[-1].lower()


def test_equations_are_the_calculations_alone():
    assert lines("equations", UNITS) == ["6 * 8 = 48", "48 * 1.50 = 72", "72 - 25% * 72 = 54"]
    assert lines("equations", UNWRITTEN) == ["45 - 27 = 18", "18 / 9 = 2"]
    assert lines("equations", ALGEBRA) == ["2n + 5 = 17", "2n = 12", "n = 6"]


def test_equations_say_so_where_a_task_has_none_and_spend_no_call():
    writer, engine = scripted([])
    with pytest.raises(NothingWritten, match='style "equations", because the reasoning has no calculations'):
        Condense("equations", writer=writer)(demos=[YES_NO, COIN, LABEL])
    assert engine.requests == []
    result = Condense("equations")(demos=[FERRY, YES_NO])
    assert result.demos[1] == YES_NO
    assert [each.question for each in result.rejected] == [YES_NO.question]


def test_answer_has_no_reasoning_and_calls_no_writer():
    writer, engine = scripted([])
    result = Condense("answer", writer=writer)(demos=[FERRY, NO_STEPS])
    assert result.demos == (Demo(FERRY.question, (), "39"), NO_STEPS)
    assert engine.requests == []


def test_a_models_notes_are_tidied_and_kept():
    writer, _ = scripted(["Here are the notes:\n- **Week**: $3 \\times 4 = 12$\n\n- Year: 12 * 52 = 624\nAnswer: 624"])
    assert lines("notes", WORDY, writer) == ["Week: 3 * 4 = 12", "Year: 12 * 52 = 624"]


@pytest.mark.parametrize(
    ("style", "demo", "reply", "reason"),
    [
        ("notes", WORDY, WORDY.reasoning, "too long"),
        ("notes", WORDY, "Week: 3 * 4 = 12", "loses 52 and 624"),
        ("notes", WORDY, "Week: 3 * 4 = 12\nYear: 12 * 52 = 642", "is false"),
        ("notes", WORDY, "Week: 3 * 4 = 12\nYear: 12 * 52 = 624\nMonth: 48", "brings in 48"),
        ("notes", WORDY, "", "empty"),
        ("notes", YES_NO, "Bananas: yellow fruit", "does not say what the steps say"),
        ("notes", CHOICE, "3/4 * 240 = 180\n180 - 30 = 150, so (C)", "changes the answer"),
        ("equations", WORDY, "She writes these pages: 3 * 4 = 12\n12 * 52 = 624", "has words"),
    ],
)
def test_a_rewrite_that_fails_a_guard_is_retried_and_then_left_to_the_template(style, demo, reply, reason):
    writer, engine = scripted(lambda prompt: reply)
    result = Condense(style, writer=writer)(demos=[demo])
    assert result.demos == Condense(style)(demos=[demo]).demos
    assert [reason in each.reason for each in result.rejected] == [True] * 3
    assert reason in engine.prompts[1]


@pytest.mark.parametrize(
    ("demo", "wrong", "right"),
    [(FERRY, "40", "39"), (CHOICE, "(C)", "(B)"), (YES_NO, "yes", "no"), (LABEL, "shipping", "billing")],
)
def test_own_keeps_the_shortest_sample_that_reasons_and_is_right(demo, wrong, right):
    replies = [("Hm.", wrong), ("A long way round it.", right), ("", right), ("A short way.", right)]
    writer, engine = scripted([f"{reasoning}\nThe answer is {answer}." for reasoning, answer in replies])
    with dspy.context(lm=writer):
        assert lines("own", demo) == ["A short way."]
    assert all(request.config.temperature > 0 and demo.reasoning not in str(request) for request in engine.requests)


def test_own_says_when_it_has_no_model_or_no_right_sample():
    with dspy.context(lm=None), pytest.raises(BadInput, match="needs a model to sample"):
        Condense("own")(demos=[FERRY])
    writer, _ = scripted(lambda prompt: "A guess.\nThe answer is 1.")
    with pytest.raises(NothingWritten, match="did not reach the right answer in 2 samples"):
        Condense(Own(samples=2), writer=writer)(demos=[FERRY])


def test_own_takes_its_samples_from_the_caller_in_one_batch():
    asked = []

    def sample(demos, samples):
        asked.append((demos, samples))
        return [["46 - 19 = 28", "46 - 19 + 12 = 39", "That makes 46 - 19 + 12 = 39 in all."], []]

    style = Own(samples=3)
    result = Condense(style.using(sample))(demos=[FERRY, YES_NO])
    assert asked == [([FERRY, YES_NO], 3)]
    assert (result.demos[0].reasoning, result.demos[1]) == ("46 - 19 + 12 = 39", YES_NO)
    assert style.sample is None


def test_styles_compose_with_the_strategies():
    notes = Condense("notes")(demos=[FERRY]).demos
    longer = Expand(steps=3)(demos=notes).demos
    assert [step.origin for step in longer[0].steps] == ["ReadAgain", "notes", "RepeatState", "notes", "SelfVerify"]
    assert [step.origin for step in Filler()(demos=longer).demos[0].steps].count("notes") == 2
    assert len(Compress(1)(demos=notes).demos[0].steps) == 1
    assert Condense("notes")(demos=Expand(steps=3)(demos=[FERRY]).demos).demos == notes


def test_a_program_is_rewritten_on_a_copy_and_own_is_told_its_instructions():
    program = dspy.ChainOfThought(dspy.Signature("question -> answer", "Name the team for this ticket."))
    program.predict.demos = [dspy.Example(question=LABEL.question, reasoning=LABEL.reasoning, answer="billing")]
    writer, engine = scripted(lambda prompt: "Charged twice.\nThe answer is billing.")
    assert Condense("own", writer=writer).rewrite(program).predict.demos[0].reasoning == "Charged twice."
    assert "Name the team for this ticket." in engine.prompts[0]
    assert Condense("answer").rewrite(program).predict.demos[0].reasoning == ""
    assert program.predict.demos[0].reasoning == LABEL.reasoning


class LastStep(Style):
    def template(self, demo):
        yield demo.steps[-1].text


class Rhymed(Style):
    signature = dspy.Signature("steps -> rhyme", "Put the steps into rhyme.")


def test_users_add_a_style_as_they_add_a_strategy():
    assert list(resolve_styles(None)) == ["answer", "equations", "notes"]
    assert list(resolve_styles([f"{__name__}:LastStep", Notes()])) == ["LastStep", "notes"]
    assert lines(LastStep(), FERRY) == [FERRY.steps[-1].text]
    with pytest.raises(BadInput, match="Choose from answer, equations, notes, own"):
        Condense("haiku")
    with pytest.raises(BadInput, match="Rhymed has no template"):
        Condense(Rhymed())
    assert lines(Rhymed(), FERRY, scripted(["Off go 19,\n39 are seen"])[0]) == ["Off go 19,", "39 are seen"]


def test_each_of_owns_samples_is_stored_apart_and_replays():
    bought = []
    for _ in range(2):
        writer, engine = scripted([f"Way {word}.\nThe answer is 39." for word in ("three", "two", "eleven", "seven")])
        with open_store() as store, closing(open_model(writer, store=store, ledger=Ledger("own"))) as model:
            assert lines("own", FERRY, model.lm) == ["Way two."]
        bought.append(len(engine.requests))
    assert bought == [4, 0]
