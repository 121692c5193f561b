"""Reading a run of letters, such as the last letters of some names."""

import re

from stepdial.answers.cues import CONCLUSION, FILLER, OR, WITHHELD
from stepdial.answers.kinds import Choices
from stepdial.answers.labels import letters_of
from stepdial.answers.markup import plain

_LETTER = r"[\"']?[^\W\d_][\"']?"
_SPELLED_OUT = re.compile(rf"{_LETTER}(?:(?:,? and |, ?| ?[-+] ?| |\.){_LETTER}(?!\w))+")
_QUOTED = re.compile(r"(?<!\w)([\"'])([^\"'\n]{1,100})\1")
_WORD = re.compile(r"[(\[]?([^\W\d_]+)[)\]]?(?= ?[^\w\s'-]| ?$| - | (?:because|since|as|which|or)\b)")
_NAMES_IT = re.compile(r"(?:that )?(?:the|a) (?:\w+ )?(?:string|word|letters|sequence|concatenation|result)(?: is)?:? ")
_OR = re.compile(OR)
_COMMENTS = frozenset(
    ("correct", "right", "wrong", "incorrect", "confirmed", "verified", "consistent", "valid", "below")
)
_ONE_WORD = re.compile(r"\bletters? (?:of|in) \S+$")
_JOINING = re.compile(r"concatenat|join|combin|together|result|string|spell|\bgives?\b|\bget\b|=")
_LAST_WORD = re.compile(
    r"(?:\b(?:is|gives?|gives us|get|yields|forms?|makes|spells|produces)|[=:→]) ([^\W\d_]+(?:-\w)*)\.?$"
)


def stated(words: str, choices: Choices | None = None) -> str | None:
    if named := _NAMES_IT.match(words):
        words = words[named.end() :]
    letters, rest = _leading(words[1:] if words.startswith(('["', "['")) else words)
    while letters and rest.lstrip().startswith("+"):  # "yn" + "ea"
        more, rest = _leading(rest.lstrip(" +"))
        letters = more and letters + more
    if letters and rest.lstrip().startswith(("=", "→")):
        return _leading(rest.lstrip(" =→"))[0] or letters
    if letters and (joint := _OR.match(rest)) and _leading(rest[joint.end() :])[0] not in (None, letters):
        return WITHHELD
    return letters


def concluded(sentences: list[str], choices: Choices | None = None) -> str | None:
    """The letters that stand alone at the end, or that close a sentence about joining them."""
    for back, sentence in enumerate(reversed(sentences[-3:])):
        text = plain(sentence).strip()
        lower = text.lower()
        letters, rest = _leading(text)
        if letters and not back and not rest.strip(" ."):
            return letters
        if _ONE_WORD.search(lower):
            return None
        if not (_JOINING.search(lower) or CONCLUSION.match(lower)) or text.endswith("?"):
            continue
        quoted = list(_QUOTED.finditer(text))
        if last_word := _LAST_WORD.search(text):
            found = stated(last_word[1])
        elif quoted and not text[quoted[-1].end() :].strip(" .!"):
            found = WITHHELD if text[: quoted[-1].start()].endswith(" or ") else letters_of(quoted[-1][2])
        else:
            return None
        return found if found and len(found) > 1 else None
    return None


def _leading(words: str) -> tuple[str | None, str]:
    filler = FILLER.match(words)
    words = words[filler.end() if filler else 0 :]
    if match := _SPELLED_OUT.match(words):
        return "".join(filter(str.isalpha, match[0].replace(" and ", ""))).lower(), words[match.end() :]
    if match := _QUOTED.match(words):
        return letters_of(match[2].replace(" ", "")), words[match.end() :]
    if (match := _WORD.match(words)) and match[1].lower() not in _COMMENTS:
        return match[1].lower(), words[match.end() :]
    return None, words
