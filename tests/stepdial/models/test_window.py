"""Ollama drops what does not fit its window, and says nothing."""

import pytest

from stepdial.models.failures import PromptTooLong
from stepdial.models.lm import Call
from stepdial.models.sending import request_for
from tests.loopback import Loopback, prompt_text
from tests.stepdial.models.asking import ask_all, completion


def ollama(window, kept=None, characters_a_token=4.0):
    """Drops the oldest turns until the rest fit. Of one turn that is too long, it keeps `kept` tokens."""

    def respond(body):
        turns = list(body["messages"])

        def count():
            return round(len(prompt_text({"messages": turns})) / characters_a_token) + 3 * len(turns)

        while count() > window and (old := [turn for turn in turns[:-1] if turn["role"] != "system"]):
            turns.remove(old[0])
        usage = {"prompt_tokens": count() if count() <= window else kept or window, "completion_tokens": 1}
        return completion({"content": "4"}, usage=usage, system_fingerprint="fp_ollama")

    return respond


@pytest.mark.parametrize("kept", [4096, 2050])
@pytest.mark.parametrize(("text", "characters_a_token"), [("inventory ", 4), ("商店里有红笔", 1.5), ("warehouse ", 9)])
def test_a_cut_is_seen_in_any_script_and_with_any_tokenizer(connect, ledger, text, characters_a_token, kept):
    prompts = [text * round(tokens * characters_a_token / len(text)) for tokens in (4000, 4150, 4584, 20000)]
    with Loopback(ollama(4096, kept, characters_a_token)) as server:
        outcomes = ask_all(connect(server), prompts, threads=1)
    assert [type(each) for each in outcomes] == [Call, *[PromptTooLong] * 3]
    assert "OLLAMA_CONTEXT_LENGTH" in str(outcomes[1])
    assert ledger.spent.calls == server.answered


def test_one_lost_demo_is_seen_and_a_larger_window_mends_it(connect):
    demo = [{"role": "user", "content": "What is it? " * 10}, {"role": "assistant", "content": "It is so. " * 20}]
    turns = [{"role": "system", "content": "Be exact."}, *demo * 48, demo[0]]
    with Loopback(ollama(4096)) as server:
        model = connect(server)
        request = request_for(model.lm, {"messages": turns, "max_tokens": 50})
        with pytest.raises(PromptTooLong):
            model.lm(request)
        server.respond = ollama(8192)
        assert model.lm(request).text == "4"
    assert [body["max_tokens"] for body in server.requests] == [50, 1] * 2


def test_few_prompts_need_the_check(connect):
    with Loopback(ollama(4096)) as server:
        prompts = ["Short."] + ["word " * (2000 + 7 * n % 40) for n in range(40)]
        assert {type(each) for each in ask_all(connect(server), prompts, threads=1)} == {Call}
    assert len(server.requests) <= 41 + 10
