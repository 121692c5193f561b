"""Naming what a calculation finds, in the words of its own step: "That leaves 53 - 5 = 48 mugs" finds "Mugs left"."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from stepdial.text import latex
from strategies.reading import words
from strategies.reading.calculations import Sum
from strategies.reading.clauses import without_lead_in

_BE = r"is|are|was|were|be|been|being|will|would|must|should|can|could|does|do|did|equals?|amounts?|comes?|becomes?"
_BE += r"|gives?|gave|means?|totals"
_LIGHT = r"has|have|had|gets?|got|makes?|made|takes?|took|leaves?|brings?"
_PAST = r"spent|paid|bought|sold|lost|[a-z]{2,}[^e\W]ed"
_ACTION = (
    r"costs?|weighs?|holds?|needs?|earns?|spends?|pays?|buys?|sells?|eats?|ate|uses?|saves?|reads?|runs?|ran|drives?"
    r"|drove|loses?|receives?|contains?|travels?|covers?|exceeds?|starts?"
)
_VERB = re.compile(f"{_BE}|{_LIGHT}|{_PAST}|{_ACTION}")
_NOUN_TOO = re.compile(r"costs?|amounts?|pay|totals|leaves|runs?|\w+ed")
_PRONOUN = r"(?:he|she|they|it|there|that|this|we|you|i|which)(?:['’]\w+)?"
_PADDING = rf"the|his|her|their|its|my|your|also|then|now|already|currently|therefore|thus|so|{_PRONOUN}"
_MEASURE = re.compile(
    r"(?:(?:dollar|cent|euro|pound|ounce|gram|kilogram|mile|(?:kilo)?met(?:er|re)|inche?|yard|lit(?:er|re)|gallon"
    r"|second|minute|hour|day|week|month|year|point|part|degree|lb|percent)s?|feet|[kcm]?[gml]|mph|km/h)"
    r"(?: old| long| tall| more)?"
)
_CIRCUMSTANCE = re.compile(
    r"((?:on|in|at|after|before|for|with|without|during|by|over) [^,]+?|today|yesterday|together|altogether"
    r"|(?:each|every|last|next) (?:day|week|month|year))(?:, | (?=(?-i:s?he|they|it|that|there)\b))"
    r"|(on \w+day|in \d+ \w+s|today|together) ",
    re.IGNORECASE,
)
_SOUGHT = re.compile(r".*\b(?:find|to get|calculate|determine|figure out)(?: out)? (?:how m\w+ )?(.+)", re.IGNORECASE)
_END_OF_CLAUSE = re.compile(r"[,;:(]|\.(?: |$)|\b(?:which|because|since|so|if|when|and(?! \w+\W*$)|but|than|that|as)\b")
_PREPOSITION = "of|for|in|on|at|from|to|with|per|by"
_NEGATIVE = re.compile(r"\b(?:not|no|neither|without)\b|n['’]t\b")
_DANGLING = words.FUNCTION_WORDS - {
    *("all", "first", "second", "third", "one", "each", "out", "back", "off", "on", "today", "yesterday"),
    *("has", "had", "together", "altogether", "neither", "not", "both", "more"),
}


@dataclass(frozen=True)
class _Clause:
    """The parts of a clause around a sum, in the order of "On Monday Nina reads ... pages of the book"."""

    circumstance: str = ""
    subject: str = ""
    verb: str = ""
    unit: str = ""
    rest: str = ""


def labels(sums: Sequence[Sum], context: str, width: int) -> list[str]:
    """A label of about `width` characters at most for each sum. It is empty where the step offers no word."""
    if not words.is_english(context):
        return [words.capitalized("".join(re.findall(r"^ ([^\W\d]{3,})\b", each.after))) for each in sums]
    clauses = [_clause(each, context) for each in sums]
    fitted = [_fitted(_phrases(clause, clauses), width) for clause in clauses]
    found = []
    for label, clause in zip(fitted, clauses, strict=True):
        # Where there is no room for both, what tells a sum from the others goes before what they have in common.
        telling = [phrase for phrase in _phrases(clause, clauses)[1:] if phrase not in label]
        if not telling and clause.subject not in label and fitted.count(label) > 1:
            telling = [clause.subject, clause.verb]
        alike = sum(other.startswith(label) for other in fitted) > 1 and not _NEGATIVE.search(label)
        found.append(words.capitalized(_fitted(telling, width) if alike and telling else label))
    return found


def _clause(found: Sum, context: str) -> _Clause:
    before, after = (latex.STAND_IN.sub("", latex.masked(side)) for side in (found.before, found.after))
    tail = _END_OF_CLAUSE.split(after)[0].split()
    unit = list(takewhile(lambda word: _is_noun(word) and (word == tail[0] or not _VERB.fullmatch(word)), tail))
    rest = _terse([word for word in tail[len(unit) :] if not re.fullmatch(_BE, word)])
    rest = {"on": "", "not": " ".join(tail[len(unit) :])}.get(rest, rest)
    # Words that follow another sum begin with that sum's unit.
    before = re.sub(r"^ (?:(?!and |so |then )\w+ ?){1,3}", "", before)
    before = before.replace(" a total of", "")
    head = words.uncapitalized(without_lead_in(f"{before.strip()} _ _").removesuffix("_ _").strip(" :=$"), context)
    if sought := _SOUGHT.fullmatch(head):
        return _Clause(subject=_terse(re.split(r" by \w+ing|[,:]", sought[1])[0].split()))
    circumstance = ""
    if opening := _CIRCUMSTANCE.match(f"{head} "):
        circumstance, head = _terse((opening[1] or opening[2]).split()), head[opening.end() :]
    circumstance = re.sub(r"^(?:al)?together", "in all", circumstance[:1].lower() + circumstance[1:])
    clauses = re.split(r"(?:^|,? )(?:so|then|because|which) |[,;] (?:and )?|^and ", head)
    subject, verb = _subject_and_verb(next((each for each in reversed(clauses) if each.strip()), "").split())
    return _Clause(circumstance if len(circumstance.split()) <= 4 else "", subject, verb, " ".join(unit), rest)


def _subject_and_verb(head: list[str]) -> tuple[str, str]:
    if head and re.fullmatch(_PRONOUN, head[0], re.IGNORECASE):
        at = 1
    else:
        verbs = [n for n, word in enumerate(head) if n and _VERB.fullmatch(word)]
        # In "the total cost is", the first word that could be a verb is not.
        sure = [n for n in verbs if not _NOUN_TOO.fullmatch(head[n])]
        named = len(head) > 1 and head[0].isalpha() and head[0].istitle() and re.fullmatch("[a-z]+s", head[1])
        at = next(iter(sure or verbs[-1:]), 1 if named else len(head))
    verb = _terse([word for word in head[at:] if not re.fullmatch(f"{_BE}|a|total|first", word)])
    verb += f" {head[-1]}" if verb and head[-1] in ("with", "for") and "left" not in head else ""
    return re.sub(r"^[Aa]n? ", "", _terse(head[:at])), re.sub(r"^(?:leaves?|has left|have left)$", "left", verb)


def _phrases(clause: _Clause, clauses: Sequence[_Clause]) -> list[str]:
    """What the label may say, the most telling first."""
    subject, verb, unit, rest, when = clause.subject, clause.verb, clause.unit, clause.rest, clause.circumstance
    counted = unit not in ("", "more") and not _MEASURE.fullmatch(unit)
    rivals = any(each.subject not in ("", subject) and each.unit == unit for each in clauses)
    if verb == "left" or (unit == "left" and not subject):
        return [unit.removesuffix("left") or rest.removeprefix("of "), "left", when]
    if subject and (not counted or (not rest and (rivals or not verb or re.match("(?i)each |one ", subject)))):
        return [subject, verb, unit if counted and not verb and " " in unit else "", when, re.sub("^of .*", "", rest)]
    if subject.istitle() and rivals:
        return [f"{subject}'s {unit}", rest, when]
    if counted or not verb or re.fullmatch(_LIGHT, verb):
        return [unit, verb if re.fullmatch(f"(?:{_PAST})(?: with)?", verb) and not rest else "", rest, when]
    return [verb, rest, when]


def _fitted(phrases: Sequence[str], width: int) -> str:
    """A label of as many phrases as fit. A negation always stays, or the label would name the opposite."""
    first, *others = [phrase.strip() for phrase in phrases if phrase.strip()] or [""]
    label = _cut(re.sub(r"^((?:total )?)(?:number|amount) of ", r"\1", first), width)
    for phrase in others:
        phrase = _cut(phrase, width - len(label) - 1)
        if phrase not in label and (len(label) + 1 + len(phrase) <= width or _NEGATIVE.search(phrase)):
            label = f"{label} {phrase}"
    return label


def _cut(phrase: str, width: int) -> str:
    """Shorten a phrase to `width`: drop its last prepositional phrases, then its first words, as the noun is last."""
    while len(phrase) > width and (cut := re.match(rf"(.+) (?:{_PREPOSITION}) ", phrase)):
        if _NEGATIVE.search(phrase[cut.end(1) :]):
            break
        phrase = _terse(cut[1].split())
    if len(phrase) <= width or _NEGATIVE.search(phrase) or re.match(rf"(?:{_PREPOSITION}|after|before) ", phrase):
        return phrase
    return _terse(phrase.split()[-3:]) if phrase.count(" ") > 3 else phrase


def _is_noun(word: str) -> bool:
    return word in ("more", "fewer") or (word[0].isalpha() and word not in words.FUNCTION_WORDS)


def _terse(phrase: Sequence[str]) -> str:
    kept = [word for word in phrase if not re.fullmatch(_PADDING, word, re.IGNORECASE) and re.search(r"\w", word)]
    while kept and kept[-1] in _DANGLING:
        kept.pop()
    return " ".join(kept)
