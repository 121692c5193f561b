"""Reading a label or a short answer."""

import re

from stepdial.answers import choice
from stepdial.answers.cues import REFUSAL, WITHHELD
from stepdial.answers.kinds import Choices
from stepdial.answers.labels import trimmed
from stepdial.answers.markup import BRACKET_SEQUENCE, plain, plain_characters

_MOST_WORDS = 6
_QUOTED = re.compile(r"([\"'])(.+?)\1(?!\w)")
_REASON = re.compile(
    r",? (?:because|since|given that) |, (?:as|which|but|so|not|although|though) |; | ?— ?| \((?=[a-z]+ )"
    r"| - (?=(?:the|it|an?|this) )"
)
_LEAD_IN = re.compile(r"(?:[\s:,]|[-—] |(?:therefore|thus|clearly|definitely|probably|most likely|actually)[, ])*+")
_ONLY_BRACKETS = re.compile(
    rf"[\s:*\"'`$]*+({BRACKET_SEQUENCE.pattern}|(?:[()\[\]{{}}<>] )++(?=because|since|which))"
    r"[*\"'`$]*(?:[.,\n]|$|(?<= )[a-z]| [a-z])"
)
_MARKUP = re.compile(r"\\(?:text|math|frac|[(\[])|\$\S[^$]*\$|</?(?:b|i|em|strong)>|~~")


def bracket_sequence(words: str) -> str | None:
    """The brackets that `words` open with, if they are the whole answer."""
    match = _ONLY_BRACKETS.match(words)
    return match and match[1].replace("\\", "").strip()


def unmarked(words: str) -> str:
    """Like `plain`, but leaves alone what may be part of a name: `__init__`, `C:\\temp`."""
    return plain(words) if _MARKUP.search(words) else plain_characters(words).replace("**", "").replace("`", "")


def stated(words: str, choices: Choices | None) -> str | None:
    """The words up to the reason given for them; one of `choices`, when they open with it."""
    if brackets := bracket_sequence(words):
        return brackets
    lead_in = _LEAD_IN.match(words)
    words = words[lead_in.end() if lead_in else 0 :]
    if choices:
        label, rest = choice.by_text(words, choices)
        if label:
            rest = " or " + rest[4:] if rest.startswith(" to ") else rest  # "neutral to positive"
            return WITHHELD if choice.has_rival(label, rest, choices) else choices[label]
    if words.count(" ") > 3 and REFUSAL.search(words.lower()):  # a few words may be a label: "not enough info"
        return WITHHELD
    quoted = _QUOTED.match(words)
    if words.startswith("either ") or (quoted and words.startswith(" or ", quoted.end())):
        return WITHHELD
    answer = quoted[2] if quoted else _REASON.split(words, maxsplit=1)[0]
    if choices and (label := choice.named_in(answer, choices)):
        return choices[label]
    return " ".join(trimmed(answer).split()) or None


def concluded(sentences: list[str], choices: Choices | None) -> str | None:
    """A known label in the last sentence, or else a few words that stand alone."""
    first, last = (unmarked(sentences[place]).strip() for place in (0, -1))
    if last.endswith(("?", ":", " is", "nswer")):
        return None
    if choices:
        label, rest = choice.by_text(first, choices)
        found = label if label and not rest else choice.named_in(last, choices)
        return found and choices[found]
    alone = len(sentences) == 1 or not last.endswith(".") or " " not in last
    if alone and len(last.split()) <= _MOST_WORDS:
        return stated(last, None)
    return stated(first, None) if len(first.split()) <= 2 and not first.endswith(("!", ".", ":")) else None
