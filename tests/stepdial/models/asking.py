from concurrent.futures import ThreadPoolExecutor

from dspy.lm15 import Config, Message, Request

from stepdial.errors import StepdialError
from stepdial.models.lm import recording
from tests.loopback import Raw, prompt_text

FEW_SHOT = (Message.user("1 + 1?"), Message.assistant("It is 2."), Message.user("2 + 2?"))


def echo(body):
    return f"You said {prompt_text(body)}"


def completion(message, finish="stop", usage=None, **more):
    return Raw({"choices": [{"message": message, "finish_reason": finish}], "usage": usage, **more})


def error(status, message, code=None, headers=None):
    return Raw({"error": {"message": message, "code": code}}, status, headers or {})


def in_turn(*replies):
    """Gives the replies one after another, then the last for ever."""
    waiting = list(replies)
    return lambda body: waiting.pop(0) if len(waiting) > 1 else waiting[0]


def ask(model, prompt="hello", repeat=0, **config):
    with recording(repeat) as trace:
        model.lm(prompt, **config)
    return trace.calls[0]


def ask_few_shot(model, **config):
    with recording() as trace:
        model.lm(Request(model=model.lm.model, messages=FEW_SHOT, config=Config(**config)))
    return trace.calls[0]


def ask_all(model, prompts, threads=8, **config):
    """For each prompt, its call or its error."""

    def outcome(prompt):
        try:
            return ask(model, str(prompt), **config)
        except StepdialError as failure:
            return failure

    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(outcome, prompts))
