"""Reading a number."""

import re

from stepdial.answers.cues import FILLER, OR, WITHHELD
from stepdial.answers.kinds import Choices
from stepdial.answers.labels import same_number
from stepdial.answers.markup import plain
from stepdial.text.numbers import CURRENCY, NUMBER, SPELLED, canonical_form, number_at, with_decimal_points

_BARE = re.compile(r"\$?([1-9][0-9]{0,30}|0)\.?")
_MIXED_WITH_HYPHEN = re.compile(r"-(?<=\d-)(?=[1-7]/[2348]\b(?!.*=))")
_CLAUSE_END = re.compile(r"[,;:] |—| \((?=[^()]*[a-z]{2})| (?:because|since|as|which|so|but|where|when|if|after|and)\b")
_EQUALS = re.compile(r"(?<![<>!])=|≈| equals ")
_UNIT = r"(?: ?%| ?[a-zA-Z]{1,15}\b){0,2}"
_GOES_ON = re.compile(
    rf"{_UNIT}\)? ?(?:[-+*×÷/·±]|x | plus | minus | times | divided by ) ?[-(]?{CURRENCY}?\.?\d"
    rf"|(?!:00 ?[ap]\.?m)[:,.]\d| ?[\^π√(]\d?(?<! \()(?<! \(\d)|[xy]\b|\*\*|[千万萬亿億만억]\d"
)
_OTHER = re.compile(rf"({_UNIT})(?:(?: if [^,.]{{1,60}})?{OR}| to (?=\$?\d))")
_SEVERAL = re.compile(
    r"(?:, | and )-?\$?\d[\d.]{0,30}(?:$|,? (?:or|and) -?\$?\d|, -?\$?\d)"
    r"| (?:hours?|minutes?|feet|foot|pounds?|years?),? (?:and )?\d{1,2} (?:min|sec|inch|ounce|month)"
)
_TWO_ROOTS = re.compile(r"([a-z]) ?= ?-?[\d./]{1,30},? (?:or|and) \1 ?=")
_AND_CENTS = re.compile(r" (?:dollars?|euros?),? (?:and )?(\d\d?) cents?\b")
_SHARE_OF = re.compile(r"(?:half|[\d.]{1,12}%|\d{1,6}/\d{1,6}) of \$?\d[\d.,]{0,30}(?:$| which| or )")
_COMES_TO = re.compile(r",? (?:which (?:is|gives|makes)|that is,?|giving) |, or ")
_FIRST_WORD = re.compile(r" ?(%|[a-zA-Z]*)")
_OPENING = " \"'[("
_NOT_A_COUNT = re.compile(r" (?:of|that|which|who|more than|less than)\b")

_BOLD = re.compile(r"\*\*([^*]{1,100})\*\*")
_THEN = re.compile(
    r"[,;] (?:and )?(?:so|thus|therefore|hence|leaving|giving|meaning|for a total|or (?=.*=)|which (?!is "
    r"(?!\S+(?: \w+)?$)))"
)
_REASON = re.compile(
    r",? (?:because|since|given that|assuming|rather than|instead of) |, (?:as|not) |, which is (?!.*=)"
)
_PREMISE = re.compile(r"\W*(?:(?:So|Thus|Therefore),? )?(?:[Ss]ince|[Bb]ecause|[Ii]f|[Gg]iven) (?:[^,]|,\d)*, ")
_BRACKETS = re.compile(r"\([^()]*\)")
_SETTING = re.compile(
    r"\b(?:in|after|for|over|on|at|per|than|from|with|by|within|during|all|the|these|those|each|every|his|her|their"
    r"|(?<!total )(?<!profit )(?<!average )of|first|last|next|day|week|year|month|(?<=\d )hours?) $",
    re.IGNORECASE,
)
_NEEDED = re.compile(r"\b(?:needs?|needed|takes?|took|requires?|costs?|spends?) (?:[a-z]+ )?$")
_PURPOSE = re.compile(r" to (?!be )[a-z]+ $")
_DENIALS = ("is not ", "isn't ", "cannot be ", "can't be ")
_ORDINAL = re.compile(r"(?:st|nd|rd|th)\b|-[a-z]")
_COPULA = re.compile(r"\b(?:is|are|be|was|were|has|have|had|only|total of|leaves|makes|gives|get|we find):? $")
_UNFINISHED = re.compile(
    r"^\W*(?:(?:next|now|then|first|finally),? )?(?:let's|let us|let me|(?:we|i) (?:need|must|have) to)\b(?!.*=)"
    r"|(?:[-+×÷/=:,]|\d \*|\b(?:is|the|of|and|to|a)) *$"
)


def stated(words: str, choices: Choices | None = None) -> str | None:
    """The number that `words` open with, or the result of the sum that they open with."""
    if bare := _BARE.fullmatch(words):
        return bare[1]
    words = with_decimal_points(words).replace(" / ", "/")
    words = _MIXED_WITH_HYPHEN.sub(" ", words)
    if "=" in words and _TWO_ROOTS.match(words):
        return WITHHELD
    if "=" in words or "≈" in words or " equals " in words:
        sides = _EQUALS.split(_CLAUSE_END.split(words, maxsplit=1)[0])
        if len(sides) > 1 and sides[0].count("(") <= sides[0].count(")"):
            return next(filter(None, map(_leading, reversed(sides))), WITHHELD)
    first = number_at(words)
    if _SHARE_OF.match(words) or (first and _GOES_ON.match(words, first.end())):
        # "12 + 5, which is 17"
        result = _COMES_TO.search(words)
        return (result and _leading(words[result.end() :])) or WITHHELD
    return _leading(words)


def concluded(sentences: list[str], choices: Choices | None = None) -> str | None:
    """The result in the last sentence that has a number, unless the working breaks off."""
    for back, sentence in enumerate(reversed(sentences[-4:])):
        text = with_decimal_points(plain(sentence).strip())
        if _UNFINISHED.search(text.lower()):
            return None
        if text.endswith("?"):
            continue
        if NUMBER.search(text):
            return _emphasised(sentence) or _result(text, sentences[: -1 - back])
        if not back and (spelled := _spelled_result(text)):
            return spelled
    return None


def _leading(words: str) -> str | None:
    filler = FILLER.match(words)
    words = words[filler.end() if filler else 0 :].lstrip(_OPENING)
    match = number_at(words)
    if not match:
        return None
    value, rest = canonical_form(match), words[match.end() :]
    if match.re is SPELLED and _NOT_A_COUNT.match(rest):
        return None
    if value is None or _GOES_ON.match(rest) or _SEVERAL.match(rest) or _offers_another(match, value):
        return WITHHELD
    if (cents := _AND_CENTS.match(rest)) and value.isdigit():
        return stated(f"{value}.{cents[1]:0>2}")
    return value


def _offers_another(first: re.Match[str], value: str) -> bool:
    """Whether "or" brings a rival ("24 or 30"), and not the same amount again ("90 minutes or 1.5 hours")."""
    joint = _OTHER.match(first.string, first.end())
    second = joint and number_at(first.string, joint.end())
    if not joint or not second or same_number(value, canonical_form(second) or value):
        return False
    units = [_unit(first), _unit(second)]
    return units[0] == units[1] or not (all(units) or (units[1] == "%" and not value.isdigit()))


def _unit(number: re.Match[str]) -> str:
    word = _FIRST_WORD.match(number.string, number.end())
    unit = word[1].removesuffix("s") if word and word[1] not in ("or", "to", "if", "depending") else ""
    return "$" if "$" in number[0] else unit


def _emphasised(sentence: str) -> str | None:
    bold = [with_decimal_points(text) for text in map(plain, _BOLD.findall(sentence)) if NUMBER.search(text)]
    return _result(bold[0], []) if len(bold) == 1 and "=" not in sentence.rpartition("**")[2] else None


def _result(sentence: str, earlier: list[str]) -> str | None:
    if (premise := _PREMISE.match(sentence)) and NUMBER.search(sentence, premise.end()):
        sentence = sentence[premise.end() :]
    clause = next(part for part in reversed(_THEN.split(sentence)) if NUMBER.search(part))
    main = _REASON.split(clause, maxsplit=1)[0]
    for text in (_BRACKETS.sub("", main), main, clause):
        if "=" not in text and "=" in main and not _EQUALS.search("".join(_BRACKETS.findall(main))):
            continue
        *working, last = _EQUALS.split(text)
        if working and (value := stated(last.strip())) is not None:
            return value
        if numbers := [found for found in NUMBER.finditer(last) if not last.endswith(_DENIALS, 0, found.start())]:
            return _chosen(numbers, earlier)
    return None


def _chosen(numbers: list[re.Match[str]], earlier: list[str]) -> str | None:
    """Choose the result among a sentence's numbers: 91, and not the setting, in "After 10 years he has 91 trees"."""
    text = numbers[0].string
    values = [stated(text[number.start() :]) for number in numbers]
    if len(numbers) == 1:
        return values[0]
    worked_out = next((plain(sentence).rpartition("=")[2] for sentence in reversed(earlier) if "=" in sentence), "")
    if any(_offers_another(number, canonical_form(number) or "0") for number in numbers):
        return WITHHELD
    leads = [text[max(0, number.start() - 20) : number.start()] for number in numbers]
    free = [
        place
        for place, number in enumerate(numbers)
        if not _SETTING.search(leads[place]) and not _ORDINAL.match(text, number.end())
    ]
    if free and _NEEDED.search(leads[free[0]]):  # "It takes 4 hours to paint 3 rooms."
        free[1:] = [place for place in free[1:] if not _PURPOSE.search(leads[place])]
    last_result = stated(worked_out.strip())
    if last_result and last_result in [values[place] for place in free or range(len(values))]:
        return last_result
    if WITHHELD in [values[place] for place in free]:
        return WITHHELD
    predicated = [place for place in free if _COPULA.search(leads[place])]
    return values[(predicated or free or [-1])[-1]]


def _spelled_result(sentence: str) -> str | None:
    found = [
        match
        for match in SPELLED.finditer(sentence)
        if _COPULA.search(sentence[max(0, match.start() - 20) : match.start()]) or match[0] == sentence.rstrip(".")
    ]
    return stated(sentence[found[-1].start() :]) if found else None
