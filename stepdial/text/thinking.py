"""A model's private thinking, where a server leaves it in the reply."""

import re


def _markers(word: str) -> tuple[str, str]:
    """Such as <think>, <seed:think>, [THINK], ◁think▷ and <|begin_of_thought|>, and what closes them."""
    name = rf"(?:[a-z]{{1,12}}[:_])?(?:{word})"
    opens = (
        rf"[<\[◁]\|?(?!end_){name}\|?[>\]▷]|<\|begin_of_thought\|>|<\|channel>thought|<\|inner_prefix\|>"
        r"|<\|channel\|>analysis<\|message\|>"
    )
    closes = (
        rf"[<\[◁]\|?/{name}\|?[>\]▷]|<\|end_(?:of_thought|thinking)\|>|<channel\|>|<\|inner_suffix\|>"
        r"|<\|channel\|>final ?(?:<\|constrain\|>\w+)?<\|message\|>"
    )
    return opens, closes


_EITHER = r"(?=[<\[◁])(?:{}|(?P<closes>{}))"
_MARKER = re.compile(_EITHER.format(*_markers("think|thinking|thought|scratchpad")), re.IGNORECASE)
# The other words are also tags that a prompt may ask for, whose text is reasoning that a program reads.
_MODELS_OWN = re.compile(_EITHER.format(*_markers("think")), re.IGNORECASE)
# What is left of gpt-oss's channels when a server drops their special tokens.
_BARE_OPENING = re.compile(r"\A\s*analysis(?=[A-Z\d])")
_BARE_CLOSING = "assistantfinal"


def split_thinking(written: str) -> tuple[str, str]:
    """The thinking that opens what a model wrote, and its reply. A chat template may have opened the block."""
    thinking, closed, reply = written.rpartition(_BARE_CLOSING)
    if closed or _BARE_OPENING.match(written):
        return (_BARE_OPENING.sub("", thinking), reply.lstrip()) if closed else (written, "")
    markers = _MODELS_OWN.finditer(written)
    if (first := next(markers, None)) is None or (not first["closes"] and written[: first.start()].strip()):
        return "", written
    if first["closes"]:
        return written[: first.start()], written[first.end() :].lstrip()
    end = next((marker for marker in markers if marker["closes"]), None)
    return written[first.end() : end and end.start()], written[end.end() :].lstrip() if end else ""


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
