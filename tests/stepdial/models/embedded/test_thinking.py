"""Thinking that is cut at a budget, and budgets that share one trace."""

from functools import cache

import pytest

from stepdial.models.embedded.job import Job, ThinkingBlock
from tests.stepdial.models.embedded.test_batching import FLOAT, batcher_for, tokens
from tests.stepdial.models.embedded.tiny import finish

CUT = (7, 8, 9)


def job(budget, question=0, end=(0, 0, 0, 0), **settings):
    limit = (budget or 80) + len(CUT) + 5
    return Job(
        tuple(tokens(41, 1)), tokens(30, question), limit, str, thinking=ThinkingBlock(end, CUT, budget), **settings
    )


def rows_of(batcher, jobs):
    """The tokens that went through the model."""
    run, fed = batcher._passes.run, []
    batcher._passes.run = lambda going, new: fed.extend(len(each) for _, each in (*going, *new)) or run(going, new)
    batcher._cheap_rows = 0
    finish(batcher, jobs)
    return sum(fed)


@cache
def run_alone(folder, budget, question):
    """The tokens that one job writes with a batcher to itself, and how many went through the model."""
    alone = job(budget, question)
    rows = rows_of(batcher_for(folder, FLOAT), [alone])
    return alone.written, rows


def test_the_thinking_is_closed_at_its_budget_and_the_model_answers(tiny):
    cut = job(10)
    finish(batcher_for(tiny(), FLOAT), [cut])
    assert tuple(cut.written[10:13]) == CUT
    reply = cut.reply.result()
    assert (reply.thinking, reply.thinking_tokens, reply.text) == (str(cut.written[:10]), 13, str(cut.written[13:]))


@pytest.mark.parametrize("budgets", [(20, 40, 80), (80, 20, 40), (40, 80, 20), (None, 20, 40)])
def test_budgets_share_their_thinking_and_write_what_each_would_alone(tiny, budgets):
    together = [job(budget, question) for question in range(2) for budget in budgets]
    shared = rows_of(batcher_for(tiny(), FLOAT), together)
    written, each = zip(
        *(run_alone(tiny(), budget, question) for question in range(2) for budget in budgets), strict=True
    )
    assert tuple(one.written for one in together) == written
    assert shared <= 2 * (max(each) + 2 * (len(CUT) + 5))


def test_thinking_that_ends_early_is_one_reply_for_every_larger_budget(tiny):
    free = job(80)
    finish(batcher_for(tiny(), FLOAT), [free])
    jobs = [job(budget, end=tuple(free.written[:6])) for budget in (3, 20, 40)]
    finish(batcher_for(tiny(), FLOAT), jobs)
    assert [each.reply.result().thinking_tokens for each in jobs] == [3 + len(CUT), 6, 6]
    assert jobs[1].written == free.written[: len(jobs[1].written)]


def test_samples_think_apart(tiny):
    jobs = [job(20, temperature=1.0, seed=seed) for seed in range(2)]
    finish(batcher_for(tiny(), FLOAT), jobs)
    assert jobs[0].written[:20] != jobs[1].written[:20]


def test_a_model_that_ends_inside_its_thinking_has_that_read_as_its_reply(tiny):
    free = job(80)
    finish(batcher_for(tiny(), FLOAT), [free])
    ends = job(80, end_tokens=frozenset(free.written[:1]))
    finish(batcher_for(tiny(), FLOAT), [ends])
    reply = ends.reply.result()
    assert (reply.text, reply.thinking_tokens, reply.finish_reason) == (str(free.written[:1]), 1, "stop")
