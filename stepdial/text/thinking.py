"""A model's private thinking, where a server leaves it in the reply."""

from __future__ import annotations

import re

# Such as <think>, <seed:think>, [THINK], ◁think▷ and <|begin_of_thought|>.
_NAME = r"(?:[a-z]{1,12}[:_])?(?:think|thinking|thought|scratchpad)"
_OPENS = (
    rf"[<\[◁]\|?(?!end_){_NAME}\|?[>\]▷]|<\|begin_of_thought\|>|<\|channel>thought|<\|inner_prefix\|>"
    r"|<\|channel\|>analysis<\|message\|>"
)
_CLOSES = (
    rf"[<\[◁]\|?/{_NAME}\|?[>\]▷]|<\|end_(?:of_thought|thinking)\|>|<channel\|>|<\|inner_suffix\|>"
    r"|<\|channel\|>final ?(?:<\|constrain\|>\w+)?<\|message\|>"
)
_MARKER = re.compile(rf"(?=[<\[◁])(?:{_OPENS}|(?P<closes>{_CLOSES}))", re.IGNORECASE)
# What is left of gpt-oss's channels when a server drops their special tokens.
_BARE_OPENING = re.compile(r"\A\s*analysis(?=[A-Z\d])")
_BARE_CLOSING = "assistantfinal"


def without_thinking(reply: str) -> str:
    """`reply` without its thinking: each marked block, all ahead of a lone end, and all after a lone start."""
    reply = reply.rpartition(_BARE_CLOSING)[2]
    if _BARE_OPENING.match(reply):
        return ""
    if not ("<" in reply or "[T" in reply or "[/" in reply or "◁" in reply):
        return reply
    kept: list[str] = []
    position, thinking = 0, False
    for marker in _MARKER.finditer(reply):
        if marker["closes"] and not thinking:
            kept.clear()  # the chat template opened the block, ahead of the reply
        elif not thinking:
            kept.append(reply[position : marker.start()])
        position, thinking = marker.end(), not marker["closes"]
    return "\n".join(kept if thinking else [*kept, reply[position:]])
