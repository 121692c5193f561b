import pytest

from stepdial.demos import Demo
from stepdial.text.sentences import sentences
from strategies import Compress, Expand
from strategies.merging import merge
from strategies.reading import numbers
from tests.strategies import samples
from tests.strategies.samples import COIN, EVERY_KIND, FERRY


def compress(demo, steps, seed=0):
    return Compress(steps, seed=seed)(demos=[demo]).demos[0]


@pytest.mark.parametrize("seed", [0, 1, 2])
@pytest.mark.parametrize("demo", EVERY_KIND, ids=lambda demo: ascii(demo.question[:14]))
def test_each_merge_shortens_and_keeps_every_number_down_to_one_step(demo, seed):
    previous = demo
    for merges in range(1, len(demo.steps)):
        current = compress(demo, merges, seed)
        assert current == compress(previous, 1, seed) == compress(demo, -merges, seed)
        assert len(current.steps) == len(demo.steps) - merges
        assert len(current.reasoning) < len(previous.reasoning)
        if demo is not samples.CHINESE:
            assert len(current.reasoning.split()) < len(previous.reasoning.split())
        assert numbers.stated(current.reasoning) == numbers.stated(demo.reasoning)
        assert all(sentences(step.text) == [step.text] for step in current.steps)
        assert (current.question, current.answer) == (demo.question, demo.answer)
        previous = current


def test_it_stops_at_one_step_and_says_so():
    result = Compress(9)(demos=[FERRY, samples.NO_STEPS])
    assert [[step.origin for step in demo.steps] for demo in result.demos] == [["merged"], []]
    assert [each.reason for each in result.rejected] == ["it has no two steps left to merge"] * 2


def test_the_seed_chooses_the_pair():
    assert len({compress(COIN, 1, seed) for seed in range(12)}) > 2


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (
            "The walk out takes 6 / 3 = 2 hours.",
            "The walk back takes 6 / 2 = 3 hours.",
            "The walk out takes 6 / 3 = 2 hours, the walk back 6 / 2 = 3.",
        ),
        ("Ann has 2 + 1 = 3 pens.", "She also has 4 * 2 = 8 pins.", "Ann has 2 + 1 = 3 pens and 4 * 2 = 8 pins."),
        ("Ann has 9 - 2 = 7 pens.", "Then she has 7 - 3 = 4 pens.", "Ann has 9 - 2 = 7 pens, then 7 - 3 = 4."),
        (
            'The last letter of "Ann" is "n".',
            'The last letter of "Bo" is "o".',
            'The last letter of "Ann" is "n", of "Bo" is "o".',
        ),
        (
            "The cost of the pens is 2 * 3 = $6.",
            "The cost of the ink is 4 * 2 = $8.",
            "The cost of the pens is 2 * 3 = $6, of the ink is 4 * 2 = $8.",
        ),
        (
            "The bill is 4 + 5 = $9.",
            "Since Ann pays with $10, she gets 10 - 9 = $1 back.",
            "The bill is 4 + 5 = $9; Ann gets 10 - 9 = $1 back.",
        ),
    ],
)
def test_shared_words_are_said_once(first, second, expected):
    assert merge(first, second, f"What does she have in the end?\n{first}\n{second}") == expected


def test_a_pronoun_is_not_handed_to_the_wrong_person():
    context = "Tom and Ann share a desk. How many things are on it?"
    assert "she has" in merge("Tom has 2 + 1 = 3 pens.", "She has 4 * 2 = 8 pins.", context)


def test_english_cuts_leave_other_languages_alone():
    demo = Demo.from_text("Der Akku hält kaum zwei Stunden.", "Der Text nennt Mängel. Also ist er negativ.", "negativ")
    assert "lso ist er negativ" in compress(demo, 1).reasoning


def test_expand_and_compress_chain_in_either_order():
    longer = Expand(steps=5)(demos=[FERRY]).demos[0]
    assert [len(compress(longer, merges).steps) for merges in (3, 7)] == [5, 1]
    assert len(Expand(steps=5)(demos=[compress(FERRY, 2)]).demos[0].steps) == 6
