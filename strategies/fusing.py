"""Joining two clauses that share words, so that the words are said once."""

import re
from itertools import takewhile
from typing import NamedTuple

from strategies.reading import numbers, words
from strategies.reading.equations import equations, sides

_VERB = re.compile(
    r"there|is|are|was|were|has|have|had|will|would|costs?|takes?|took|amounts?|weighs?|earn(?:s|ed)?|spends?|spent"
    r"|makes?|made|pays?|paid|buys?|bought|gets?|got|needs?|sells?|sold|eats?|ate|uses?|used|receive[sd]?",
)
_ANOTHER_CLAUSE = re.compile(r"\b(?:he|she|they|it|there|which|because|if|but|is|are|was|were|has|have|had|not)\b|n't")
_OF_PHRASE = re.compile(r"(?:the )?((?:[a-z]+ ){1,3})(of \S+(?: \S+)? (?:is|are|was|were) .+)", re.IGNORECASE)
_NO_SUBJECT = words.FUNCTION_WORDS - {"back", "out", "first", "second", "third"}
_LONGEST_VERB = 2
_LONGEST_SUBJECT = 5


class _Parts(NamedTuple):
    """A clause cut where its amount begins: "The ride back takes" and "36 / 18 = 2 hours"."""

    head: list[str]
    rest: str
    unit: str


def fused(first: str, second: str, context: str) -> str | None:
    """The two as one clause, or None if they share nothing that can safely be left out."""
    ours, theirs = _OF_PHRASE.fullmatch(first), _OF_PHRASE.fullmatch(second)
    if ours and theirs and ours[1].lower() == theirs[1].lower() and not re.search(r", (?!of )", first):
        return f"{first}, {theirs[2]}"
    one, two = _parts(first), _parts(second)
    if not one or not two or _ANOTHER_CLAUSE.search(one.rest):
        return None
    same_unit = bool(one.unit) and one.unit == two.unit
    rest = two.rest.removesuffix(f" {two.unit}") if same_unit else two.rest
    if _same_head(one.head, two.head, context) and ", " not in one.rest.replace(", then", "").replace(", so", ""):
        results = {equation.right.expression.value for equation in equations(one.rest)}
        if results & numbers.stated(two.rest.partition("=")[0]) and (same_unit or (one.unit and two.unit)):
            return f"{first}, {'then' if same_unit and rest != two.rest else 'so'} {rest}"
        return f"{first} and {rest}" if one.unit and two.unit and not same_unit else None
    if subject := _without_shared_verb(one.head, two.head):
        return f"{first}{';' if ',' in subject else ','} {words.uncapitalized(subject, context)} {rest}"
    return None


def _parts(clause: str) -> _Parts | None:
    amounts = [equation.left for equation in equations(clause)] or sides(clause)
    if not amounts or not amounts[0].whole or not clause[: amounts[0].start].endswith(" "):
        return None
    head, rest = clause[: amounts[0].start].split(), clause[amounts[0].start :]
    unit = re.search(r"\d ([a-z]+)", rest.partition("=")[2] or rest)
    return _Parts(head, rest, unit[1] if unit and unit[1] not in words.FUNCTION_WORDS else "") if head else None


def _same_head(ours: list[str], theirs: list[str], context: str) -> bool:
    if len(ours) < 2 or ours[1:] != theirs[1:] or numbers.stated(" ".join(ours)):
        return False
    names = {
        re.sub("['’]s$", "", word)
        for word in set(words.words(context))
        if word.istitle() and words.uncapitalized(word, context) == word
    }
    # "She" can only be the subject before it when the demo names nobody else.
    return ours[0].lower() == theirs[0].lower() or (theirs[0].lower() in ("he", "she") and names == {ours[0]})


def _without_shared_verb(ours: list[str], theirs: list[str]) -> str | None:
    """What is left of the second head: "The ride out takes" and "The ride back takes" leave "The ride back"."""
    for shared in range(min(len(ours) - 1, len(theirs) - 1, _LONGEST_VERB), 0, -1):
        if ours[-shared:] != theirs[-shared:] or not _VERB.fullmatch(theirs[-shared]):
            continue
        earlier, subject = ours[:-shared], theirs[:-shared]
        if subject[-1].endswith(","):
            return " ".join(subject)
        # "The cost of the pens is" and "The cost of the ink is" leave "of the ink".
        alike = len(
            list(takewhile(lambda pair: pair[0].lower() == pair[1].lower(), zip(earlier, subject, strict=False)))
        )
        subject = subject[max((n for n in range(1, alike) if subject[n] in ("of", "for")), default=0) :]
        has_verb = any(_VERB.fullmatch(word) and word not in ("cost", "amount") for word in subject)
        ends_in_noun = words.WORD.fullmatch(subject[-1]) and words.plain(subject[-1]) not in _NO_SUBJECT
        fits = ends_in_noun and not has_verb and len(subject) <= _LONGEST_SUBJECT and alike < len(theirs) - shared
        return " ".join(subject) if fits else None
    return None
