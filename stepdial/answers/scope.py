"""The part of a reply that answers the question: no private thinking, and no question that the model made up."""

from __future__ import annotations

import re

from stepdial.answers.markup import lowered

_THINKING = re.compile(
    r"[<\[◁](?:(/?)(?:think|thinking|thought|scratchpad)[>\]▷]|\|channel\|>(?:analysis|(final))<\|message\|>)",
    re.IGNORECASE,
)
_END_OF_TURN = re.compile(r"<(?:\|(?:im_end|im_start|endoftext|eot_id|end|return|user)\||/s|end_of_turn|eos)>")
_LABEL_WORDS = ("q", "problem", "exercise", "example", "user", "human", "input")
_QUESTION_LABEL = re.compile(
    r"(?:\n[ \t*#>\[]{0,8}|[.!] ?\*{0,2})(?:(?:next|new|another|practice) )?"
    r"(q|question|problem|exercise|example|user|human|input)(?: ?#?\d{1,3}\*{0,2}[:.)\n]|\*{0,2}[:\]]| ## \]\])"
)
_ANSWER_LABEL = re.compile(r"\n[ *#]{0,8}(?:a|assistant|output)\*{0,2}:")
_ANSWERED = re.compile(r"answer(?: is|\*{0,2}:)|\\boxed|####|label\*{0,2}:")
_WORKED = re.compile(r"=|\b(?:so|therefore|thus|hence|yes|no|cannot)\b")
_INTRODUCES = re.compile(r":\**$|\b(?:re-?read|read|restate|again|step by step|sure|here is|here's)\b")


def answering_part(reply: str) -> str:
    if "<" in reply or "[T" in reply or "[/" in reply or "◁" in reply:
        reply = _END_OF_TURN.split(_without_thinking(reply), maxsplit=1)[0]
    reply = reply.replace("\r\n", "\n").strip()
    if reply.startswith("A: "):  # the prompt's own label, and not option A
        reply = reply[3:]
    lower = lowered(reply)
    # Searching only just ahead of these words is several times faster than searching the whole reply.
    first = min([place for word in _LABEL_WORDS if (place := lower.find(word)) >= 0], default=None)
    return reply if first is None else reply[: _next_question(lower, max(0, first - 20))]


def _without_thinking(reply: str) -> str:
    kept: list[str] = []
    position, thinking = 0, False
    for tag in _THINKING.finditer(reply):
        closes = bool(tag[1] or tag[2])
        if closes and not thinking:
            kept.clear()  # the chat template opened the block, ahead of the reply
        elif not thinking:
            kept.append(reply[position : tag.start()])
        position, thinking = tag.end(), not closes
    return "\n".join(kept if thinking else [*kept, reply[position:]])


def _next_question(text: str, earliest: int) -> int:
    """Where a further question starts. The reply's own question, quoted before it is answered, is not one."""
    position, answered, worked = 0, False, False
    for label in _QUESTION_LABEL.finditer(text, earliest):
        start = label.start() + (text[label.start()] != "\n")
        head, position = text[position:start], start
        answered = answered or bool(_ANSWERED.search(head))
        worked = worked or bool(_WORKED.search(head))
        if answered:
            return start
        if label[1] == "example" or _INTRODUCES.search(head.rstrip()[-80:].rpartition("\n")[2]):
            continue
        on_new_line = text[start] == "\n"
        if on_new_line and (label[1] in ("q", "user", "human") or _ANSWER_LABEL.search(text, start, start + 1000)):
            return start
        if head.endswith("\n") and (worked or len(head.split()) == 1):
            return start
    return len(text)
