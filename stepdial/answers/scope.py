"""The parts of a reply that count: no private thinking, no question that the model made up, no checks or asides."""

import re
from functools import cache

from stepdial.answers.cues import ASIDE, CHECK, CONCLUSION, CONFIRMATION
from stepdial.answers.languages import ANSWER_WORDS, QUESTION_LABELS, STATEMENT, is_plain_english
from stepdial.answers.markup import lowered
from stepdial.text.thinking import without_thinking

_RESPONSE_START = re.compile(r"<\|(?:START_RESPONSE|begin_of_solution)\|>")
_END_OF_TURN = re.compile(
    r"<(?:\|(?:im_end|im_start|endoftext|eot_id|end|return|user|END_RESPONSE|end_of_solution)\|"
    r"|/s|end_of_turn|turn\||eos)>"
)
_LABEL_WORDS = ("q", "problem", "exercise", "example", "user", "human", "input")
_ALL_LABEL_WORDS = _LABEL_WORDS + QUESTION_LABELS
_LABEL_END = r"(?: ?#?[\d一二三]{1,3}\*{0,2}\s?[:：.)\n]|\*{0,2}(?:\s?[:：]|[\]】])| ## \]\])"
_QUESTION_LABEL = re.compile(
    r"(?:\n[ \t*#>\[【]{0,8}|[.!。] ?\*{0,2})"
    r"(?:(?:next|new|another|practice|nächste|neue|siguiente) |下一[个道]|新)?"
    rf"({'|'.join(_ALL_LABEL_WORDS)}){_LABEL_END}"
)
_ANSWER_LABEL = re.compile(rf"\n[ *#]{{0,8}}(?:a|assistant|output|{'|'.join(ANSWER_WORDS)})\*{{0,2}}\s?[:：]")
# In a language that is not listed, the shape gives it away: a labelled question, and then another label.
_EXCHANGE = re.compile(
    r"\n\n[*# ]{0,8}(?!check|wait|step|follow)\w{1,15}\*{0,2} ?[:：][^\n]{1,1000}(?:[?？؟]|[ά-ω];)"
    r"\s{0,4}\n[*# ]{0,8}\w[\w ]{0,30}\*{0,2}[:：]"
)
_CALCULATION = re.compile(r"\d ?[-+*/×÷] ?\d")
_ANSWERED = re.compile(
    rf"answer(?: is|\*{{0,2}}:)|</answer>|\\boxed|####|label\*{{0,2}}:|{STATEMENT}|(?:{'|'.join(ANSWER_WORDS)}) -?\d"
)
_WORKED = re.compile(r"=|\b(?:so|therefore|thus|hence|yes|no|cannot)\b")
_INTRODUCES = re.compile(r":\**$|\b(?:re-?read|read|restate|again|step by step|sure|here is|here's)\b")

_REACH = 3000
_BREAK = re.compile(r"\n|。| (?<=[.!?] )(?<!Mr\. )(?<!Mrs\. )(?<!Ms\. )(?<!Dr\. )(?<!Rs\. )(?![a-z]{2})")
_LIST_MARKER = re.compile(
    r"^[\s#*]*(?:step \d{1,3}\**[:.]\**|\d{1,2}[.)](?= +[A-Za-z*]))", re.IGNORECASE | re.MULTILINE
)
_DIGITS = re.compile(r"\d+(?:[.,]\d+)*")
_WORD = re.compile(r"\w")
_BACK_AT_THE_GIVENS = re.compile(
    r"\bas (?:the (?:question|problem) (?:says|states|said)|stated|given)\b|\b(?:is|are|we) recover(?:ed)?\b"
    r"|\b(?:get|are|brings us) back (?:to |at )?the\b"
)
_MAY_BE_CHECK = re.compile(
    "check|verif|proof|plugg|back|indeed|testing|confirm|make sure|match|agree|works|fits|holds|correct|right|true"
    "|consistent|as [ergs]|[✓✔✅]"
)


def answering_part(reply: str) -> str:
    reply = without_thinking(reply)
    if "<" in reply:
        reply = _END_OF_TURN.split(_RESPONSE_START.sub("", reply), maxsplit=1)[0]
    reply = reply.replace("\r\n", "\n").strip()
    if reply.startswith("A: "):  # the prompt's own label, and not option A
        reply = reply[3:]
    lower = lowered(reply)
    # Searching only from the first likely label, and for English ones in English, is several times faster.
    words = _LABEL_WORDS if is_plain_english(lower) and "?" not in lower else _ALL_LABEL_WORDS
    places = [label.start() for word in words if word in lower and (label := _as_label(word).search(lower))]
    end = _next_question(lower, max(0, min(places) - 20)) if places else len(reply)
    if words is _ALL_LABEL_WORDS and "the " not in lower and (exchange := _EXCHANGE.search(lower, 0, end)):
        end = end if _lists_the_givens(lower[: exchange.start()]) else exchange.start()
    return reply[:end]


def _lists_the_givens(head: str) -> bool:
    """Whether `head` only lists the givens, as a solution does with "Given: ...", "Question: ...", "Answer: ..."."""
    return (":" in head or "：" in head) and not _CALCULATION.search(head) and not _ANSWERED.search(head)


@cache
def _as_label(word: str) -> re.Pattern[str]:
    return re.compile(f"{word}(?:uestion)?{_LABEL_END}")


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
        if label[1] not in (*_LABEL_WORDS, "question") and _lists_the_givens(text[max(0, start - 2000) : start]):
            continue
        on_new_line = text[start] == "\n"
        if on_new_line and (label[1] in ("q", "user", "human") or _ANSWER_LABEL.search(text, start, start + 1000)):
            return start
        if head.endswith("\n") and (worked or len(head.split()) == 1):
            return start
    return len(text)


def closing_sentences(reply: str) -> list[str]:
    """The last sentences of `reply`, in order and as written, without its checks and its asides."""
    if len(reply) > _REACH:
        reply = _BREAK.split(reply[-_REACH:], maxsplit=1)[-1]
    found = [sentence for sentence in _BREAK.split(_LIST_MARKER.sub("", reply)) if _WORD.search(sentence)]
    if _MAY_BE_CHECK.search(reply.lower()):
        found = _without_checks(found)
    while found and ASIDE.match(found[-1].lower()):
        del found[-1]
    return found


def _without_checks(sentences: list[str]) -> list[str]:
    """The sentences without checks. A check runs from its cue to the words that confirm it, or to the next "So ..."."""
    kept = []
    checking = False
    for sentence in sentences:
        lower = sentence.lower()
        cue, confirmed = CHECK.search(lower), CONFIRMATION.search(lower)
        if cue:
            head = sentence[: cue.start()]
            follows_result = any(map(str.isdigit, head))
            if not checking and follows_result:
                kept.append(head)
            has_ended = confirmed or ("=" in lower and (follows_result or lower.rstrip().endswith(")")))
            checking = bool(kept) and not has_ended
        elif checking and _BACK_AT_THE_GIVENS.search(lower):
            checking = False
        elif CONCLUSION.match(lower) and not ("=" in lower and confirmed):
            kept.append(sentence[: confirmed.start()] if confirmed else sentence)
            checking = False
        elif confirmed:
            if not checking and "=" not in lower and _goes_back_to_a_given(kept):
                del kept[-1]
            elif not checking and (not kept or confirmed[0].endswith(("correct", "right"))) and "=" in lower:
                kept.append(sentence[: confirmed.start()])
            checking = False
        elif not checking:
            kept.append(sentence)
    return kept


def _goes_back_to_a_given(kept: list[str]) -> bool:
    """Whether the last sum only recovers an earlier number, and so was a check with no cue of its own."""
    if len(kept) < 2 or "=" not in kept[-1] or CONCLUSION.match(kept[-1].lower()):
        return False
    result = _DIGITS.search(kept[-1].rpartition("=")[2])
    return result is not None and result[0] in _DIGITS.findall(" ".join(kept[:-1]))
