"""Trimming an English step to what it states. Each function leaves alone a sentence that it does not recognise."""

import re
from functools import lru_cache

from stepdial.text import latex
from strategies.reading import words
from strategies.reading.equations import equations, sides

_LEAD_IN = re.compile(
    r"""(?:
        (?:so|thus|therefore|hence|then|and|also|next|finally|lastly|additionally|consequently
          |first(?=\ we|\ find|\ add)|now(?=\ we)|(?:(?:first|second|third)(?:ly)?|now|as\ a\ result)(?=,)
        )(?!\ (?:far|many|much|long)\b)[,:]?
      | (?:(?:that|this|which|it)\ (?:means|implies|tells\ us)|we\ (?:also\ )?(?:know|see|are\ told))
        (?:\ that|,|(?=\ (?:he|she|they|it|there|the|we|each|his|her|their|(?-i:[A-Z]\w+))\b))
    )\ +(?=\S+\ \S)""",
    re.IGNORECASE | re.VERBOSE,
)
_PRONOUN = r"(?:he|she|they|it)\b"
_PREMISE = re.compile(r"(?:since|if|because|as|given that|with) (?P<premise>[^;:=]+?), (?:then,? )?(?P<main>.+)", re.I)
_STARTS_CLAUSE = re.compile(rf"{_PRONOUN}|(?:there|the|each|his|her|their|that|this|we)\b|[A-Z][a-z]+(?:['’]s)? [a-z]")
_NAMED_SUBJECT = re.compile(r"([A-Z][a-z]+) (?!and\b|of\b)[a-z]")
_INSTRUCTION = re.compile(
    r"(?:let|let's|let’s|find|add|subtract|multiply|divide|calculate|figure|convert|determine|take|use|solve|set|plug"
    r"|substitute|combine|simplify|start|note|assume|suppose|say|count|compute|double|triple|sum|work|to|we|you|first"
    r"|now|round|express|write|do|get|consider|check|remember|recall|but|however|that|this|which)\b",
    re.IGNORECASE,
)
_MAY_BE_FRAGMENT = re.compile(r"(?:for|or|with|at|in|on|of|by|from|plus|a total|total|[a-z]+ing)\b", re.IGNORECASE)
_HAS_SUBJECT_OR_VERB = re.compile(
    r"\b(?:he|she|they|it|there|is|are|was|were|has|have|had|will|would|gives|takes)\b|, \w"
)


def without_lead_in(sentence: str) -> str:
    """The sentence without an opening "So", "That means that" or the like."""
    while match := _LEAD_IN.match(sentence):
        sentence = sentence[match.end() :]
    return sentence


def without_premise(sentence: str) -> str:
    """Turn "Since Ann has 3, she needs 5 - 3 = 2" into "Ann needs 5 - 3 = 2". Only a calculation can stand alone."""
    match = _PREMISE.fullmatch(sentence)
    if not match or not equations(match["main"]):
        return sentence
    premise, main = match["premise"], without_lead_in(match["main"])
    if not _STARTS_CLAUSE.match(main) or ", " in main or re.search(r"\b(?:would|could|that|this|them|him)\b", main):
        return sentence
    pronoun = re.match(rf"{_PRONOUN}|(?:his|her|their)\b", main)
    if not pronoun or re.match(rf"{pronoun[0]}\b", premise):
        return main
    subject = _NAMED_SUBJECT.match(premise)
    if subject and re.match("s?he ", main) and len(re.findall(r"\b[A-Z]", premise)) == 1:
        return subject[1] + main[pronoun.end() :]
    return sentence


def without_working(sentence: str) -> str:
    """Turn "Ann has 3 + 4 = 7 pens" into "Ann has 7 pens"."""
    sentence = re.sub(r",? (?:because|since) [^a-wyz]+=.*", "", sentence)
    for equation in reversed(equations(sentence)):
        if equation.exact and equation.left.whole and equation.left.expression.operands:
            sentence = sentence[: equation.left.start] + sentence[equation.right.start :]
    return sentence


def without_inner_units(sentence: str) -> str:
    """Turn "7 pens/box * 6 boxes = 42 pens" into "7 * 6 = 42 pens"."""
    for equation in reversed(equations(sentence)):
        left, right = equation.left, equation.right
        written = sentence[left.start : right.start]
        if equation.exact and left.whole and left.expression.operands and re.search(r"[a-z]{2}.*=", written):
            sentence = f"{sentence[: left.start]}{left.expression} = {sentence[right.start :]}"
    return sentence


@lru_cache(maxsize=4096)
def statement(step: str, context: str) -> str | None:
    """The step as a clause that can follow "we know that", with results in place of sums. None if it makes none."""
    shield = latex.Shield()
    clause = _statement(shield.hide(step), latex.masked(context))
    return clause and shield.restore(clause)


def _statement(step: str, context: str) -> str | None:
    trimmed = without_premise(without_lead_in(words.unstopped(step)))
    reason, joint, conclusion = trimmed.rpartition(" so ")
    if joint and equations(conclusion) and not equations(reason) and _STARTS_CLAUSE.match(conclusion):
        trimmed = conclusion
    clause = re.sub(r"(?<=[a-z]) also\b", "", without_working(trimmed))
    found = words.words(clause)
    if (
        len(found) < 3
        or not words.is_english(context)
        or _INSTRUCTION.match(clause)
        or re.search("[:?=;]|this m(?:any|uch)", clause)
    ):
        return None
    # What is left of "5 + 2 = 7 pens in all" has no verb.
    starts_with_sum = any(side.start == 0 and side.expression.operands for side in sides(trimmed))
    if starts_with_sum or (_MAY_BE_FRAGMENT.match(clause) and not _HAS_SUBJECT_OR_VERB.search(clause)):
        return None
    return words.uncapitalized(clause, context)
