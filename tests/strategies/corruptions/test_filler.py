import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from programs import FewShotCoT
from stepdial.demos import Step
from stepdial.errors import BadInput
from stepdial.text.sentences import sentences
from strategies import Compress, Expand, Filler
from strategies.corruptions.filler import estimate_tokens
from strategies.reading import numbers, words
from tests.strategies.samples import EVERY_KIND, FERRY, added


def pieces(text):
    return len(re.findall(r"[^\W\d]{1,5}|\S", text))


@pytest.fixture(scope="module")
def longer():
    return Expand(steps=4)(demos=EVERY_KIND).demos


@pytest.mark.parametrize("count", [pieces, None, len, lambda text: len(text) / 4])
def test_each_added_step_gives_way_to_an_empty_sentence_of_its_length(longer, count):
    result = Filler(count)(demos=longer)
    count = count or estimate_tokens
    for old, new, change in zip(longer, result.demos, result.changes, strict=True):
        assert (new.question, new.answer) == (old.question, old.answer)
        for before, after in zip(old.steps, new.steps, strict=True):
            assert after == before if before.origin == "base" else after.origin == "filler"
        assert abs(sum(map(count, added(new))) - sum(map(count, added(old)))) <= 1
        assert (change.kind, change.before, change.after) == ("filler", "\n".join(added(old)), "\n".join(added(new)))
        assert sentences(change.after) == added(new)
        assert not numbers.known(change.after)
        assert not words.content(change.after) & words.content(old.question)


def test_no_sentence_comes_twice_and_a_second_call_gives_the_same(longer):
    demos = Filler()(demos=longer).demos
    written = [text for demo in demos for text in added(demo)]
    assert len(set(written)) == len(written) > 40
    assert Filler()(demos=longer).demos == demos


@given(st.integers(2, 90))
def test_any_length_is_met_exactly(tokens):
    demo = FERRY.with_step(1, Step("9" * tokens, "Mine"))
    assert pieces(Filler(pieces)(demos=[demo]).changes[0].after) == tokens


def test_what_one_step_misses_is_made_up_by_the_next():
    demo = FERRY.with_step(0, Step("9" * 12, "Mine")).with_step(0, Step("9", "Mine"))
    assert list(map(pieces, added(Filler(pieces)(demos=[demo]).demos[0]))) == [2, 11]


def test_demos_with_no_added_steps_are_refused_or_reported(longer):
    with pytest.raises(BadInput, match="Expand"):
        Filler()(demos=Compress(1)(demos=[FERRY]).demos)
    result = Filler()(demos=[FERRY, longer[0]])
    assert (result.demos[0], [change.kind for change in result.changes]) == (FERRY, ["", "filler"])


@pytest.mark.parametrize("count", [7, str.split, lambda text: 0])
def test_a_counter_that_does_not_count_is_refused(longer, count):
    with pytest.raises(BadInput, match="count_tokens"):
        Filler(count)(demos=longer)


def test_rewrite_follows_expand():
    program = Expand(steps=2).rewrite(FewShotCoT([FERRY]))
    assert Filler().rewrite(program).demos == Filler()(demos=program.demos).demos != program.demos
