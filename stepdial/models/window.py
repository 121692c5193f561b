"""Whether Ollama read a whole prompt. It drops the start of one that does not fit its window, and says nothing."""

from collections.abc import Callable
from dataclasses import replace

from dspy.lm15 import Message, Request, Response

from stepdial.models.failures import PromptTooLong
from stepdial.models.limits import with_body_keys, with_limit
from stepdial.models.records import estimate_prompt_tokens
from stepdial.models.verbatim import body_in

# No window is set this small.
_SMALL_PROMPT = 500
# How much more text a token may stand for before a prompt is checked.
_SLACK_WHEN_SMALL, _SLACK = 1.4, 1.01
_GREETING = "Hello."


class Window:
    """Asks for one token with a greeting in front of the prompt. If no more is read than before, the start was lost.

    That needs no tokenizer, so it holds in any script. A prompt that was read whole vouches for those like it.
    """

    def __init__(self, tokens_read: Callable[[Request], int]) -> None:
        self._tokens_read = tokens_read
        self._read_whole: list[tuple[int, int]] = []

    def require_whole_prompt(self, request: Request, response: Response) -> None:
        read = response.usage.input_tokens
        if (response.provider_data or {}).get("system_fingerprint") != "fp_ollama" or not read:
            return
        size = estimate_prompt_tokens(request)
        if (read < _SMALL_PROMPT and size < _SLACK_WHEN_SMALL * read) or self._is_vouched_for(size, read):
            return
        try:
            is_cut = self._tokens_read(_greeted(request)) == read
        except PromptTooLong:  # A server that refuses what does not fit has cut nothing.
            is_cut = False
        if is_cut:
            raise PromptTooLong(
                f"Ollama read only {read:,} tokens of the prompt. Start it with a larger OLLAMA_CONTEXT_LENGTH."
            )
        self._read_whole.append((size, read))

    def _is_vouched_for(self, size: int, read: int) -> bool:
        return any(
            size <= whole_size and read <= whole_read and size / read <= _SLACK * whole_size / whole_read
            for whole_size, whole_read in self._read_whole
        )


def _greeted(request: Request) -> Request:
    """The turns go after the instructions, which Ollama keeps while it drops the oldest turns."""
    turns = (body_in(request) or {}).get("messages", [])
    place = next((place for place, turn in enumerate(request.messages) if turn.role != "developer"), 0)
    written = [{"role": role, "content": _GREETING} for role in ("user", "assistant")]
    greeted = with_body_keys(request, {"messages": [*turns[:place], *written, *turns[place:]]})
    greeting = (Message.user(_GREETING), Message.assistant(_GREETING))
    return with_limit(replace(greeted, messages=(*request.messages[:place], *greeting, *request.messages[place:])), 1)
