"""The sentences that may hold the conclusion of a reply that never says "The answer is"."""

from __future__ import annotations

import re

from stepdial.answers.cues import ASIDE, CHECK, CONCLUSION, CONFIRMATION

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
    """A check runs from its cue to the words that confirm it, or else to the next "So ..."."""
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
