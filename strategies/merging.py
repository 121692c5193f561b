"""The template writer's merge: join two steps, then make the mildest cuts that leave them clearly shorter."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise, takewhile
from typing import NamedTuple

from stepdial.text import latex
from strategies.places import OPENER
from strategies.reading import numbers, words
from strategies.reading.clauses import without_inner_units, without_lead_in, without_premise
from strategies.reading.equations import equations, sides

# A merge stops cutting at this share of the characters, which leaves the next merge something to cut.
_ENOUGH = 0.85
_WORDY = {
    r", (?:so )?that means(?: that)? (?=he|she|they|there|it|the)": ", so ",
    r"(?<!for )(?<!is )(?<!was )\ba total of (?=[$€£\d])": "",
    r"\b(if [^,]+), then\b": r"\1,",
    r"(?<=, )that is(?= [$€£]?\d)": "that's",
    r"\bin order to\b": "to",
    r"\b(?:is equal to|comes out to(?: be)?)\b": "is",
    r"\bwhich is (?:option|choice) \(": "option (",
    r"(?<=\d) divided by (?=\d)": " / ",
    r"(?<=\d) multiplied by (?=\d)": " * ",
    r"\b(does|do|did|is|are|was|were|has|have|could|would) not\b(?! only)": r"\1n't",
    r"\b(he|she|they|it) (?:also|then) ": r"\1 ",
    r"^(?:in total|in all|altogether|all together),? (?=\w+ \w)": "",
    r"^find the ([^:]+):": r"\1:",
    r"(?<=ing them) in order\b(?! to)": "",
    r"\bturns from (?:heads|tails) up to\b": "turns",
}
_LINK = re.compile(r"(?:(then)|so|thus|therefore|hence|(?:that|this) means)\b", re.IGNORECASE)
_TAIL = re.compile(r" (?:to|in|on|at|for|from|of) (?:the|his|her|their|its) (?:[a-z]+ ?){1,3}$")

Clauses = list[str]

_VERB = re.compile(
    r"there|is|are|was|were|has|have|had|will|would|costs?|takes?|took|amounts?|weighs?|earn(?:s|ed)?|spends?|spent"
    r"|makes?|made|pays?|paid|buys?|bought|gets?|got|needs?|sells?|sold|eats?|ate|uses?|used|receive[sd]?",
)
_ANOTHER_CLAUSE = re.compile(r"\b(?:he|she|they|it|there|which|because|if|but|is|are|was|were|has|have|had|not)\b|n't")
_OF_PHRASE = re.compile(r"(?:the )?((?:[a-z]+ ){1,3})(of \S+(?: \S+)? (?:is|are|was|were) .+)", re.IGNORECASE)
_NO_SUBJECT = words.FUNCTION_WORDS - {"back", "out", "first", "second", "third"}
_LONGEST_VERB = 2
_LONGEST_SUBJECT = 5


def merge(first: str, second: str, context: str) -> str:
    """Two steps as one sentence that keeps every number. `context` is the demo's text, which tells names apart."""
    shield = latex.Shield()
    return shield.restore(_merged(*map(shield.hide, (first, second, context))))


def _merged(first: str, second: str, context: str) -> str:
    source = f"{first} {second}"
    kept = [step for step in (first, second) if not OPENER.fullmatch(step)] or [second]
    clauses = [clause for step in kept for clause in words.unstopped(step).split("; ") if clause] or [source]
    clauses = [re.sub(r"[?？]+$", "", clause) for clause in clauses[:-1]] + clauses[-1:]
    needed = _values(source)
    best = _joined(clauses, context)
    for cut, enough in _cuts(context):
        while not (is_shorter(best, source) and len(best) <= enough * len(source)):
            offers = ((offer, _joined(offer, context)) for offer in cut(clauses))
            taken = next((each for each in offers if len(each[1]) < len(best) and needed <= _values(each[1])), None)
            if taken is None:
                break
            clauses, best = taken
    link = _LINK.match(second) if "; " not in second and words.is_english(context) else None
    return _linked(best, "then" if link[1] else "so", source) if link else best


def _values(text: str) -> set[object]:
    return {*numbers.stated(text), *latex.STAND_IN.findall(text)}


def is_shorter(text: str, source: str) -> bool:
    return words.length(text) < words.length(source) and len(text) < len(source)


def _joined(clauses: Clauses, context: str) -> str:
    text = words.capitalized(clauses[0])
    for clause in clauses[1:]:
        text += f"{'；' if words.UNSPACED.match(text[-1:]) else '; '}{words.uncapitalized(clause, context)}"
    return words.stopped(text)


def _linked(text: str, link: str, source: str) -> str:
    """Put back the "so" or "then" that tied the second step to the first, if there is room for it."""
    start, joint, last = text.rpartition("; ")
    linked = f"{start}; {link} {last}"
    return linked if joint and not re.search(r"\b(?:so|then|means)\b|:", last) and is_shorter(linked, source) else text


def _fusions(clauses: Clauses, context: str) -> Iterator[Clauses]:
    for at in range(len(clauses) - 1):
        if both := _fused(clauses[at], clauses[at + 1], context):
            yield [*clauses[:at], both, *clauses[at + 2 :]]


def _each(change: Callable[[str], str]) -> Callable[[Clauses], Iterator[Clauses]]:
    """A cut that offers the change for one clause at a time."""

    def cut(clauses: Clauses) -> Iterator[Clauses]:
        for at in range(len(clauses)):
            if (changed := change(clauses[at])) and changed != clauses[at]:
                yield [*clauses[:at], changed, *clauses[at + 1 :]]

    return cut


def _all(change: Callable[[str], str]) -> Callable[[Clauses], Iterator[Clauses]]:
    """A cut that makes the change in every clause at once, so that they stay alike."""
    return lambda clauses: iter([[change(clause) for clause in clauses]])


def _repeats(clauses: Clauses) -> Iterator[Clauses]:
    """Drop what an earlier clause has said: a closing "to her journal", or a second "the coin"."""
    for at in range(1, len(clauses)):
        clause, previous = clauses[at], clauses[at - 1]
        tail = _TAIL.search(clause)
        if tail and re.search(rf"{re.escape(tail[0])}\b", previous) and re.search(r"\d \w+$", clause[: tail.start()]):
            yield [*clauses[:at], clause[: tail.start()], *clauses[at + 1 :]]
        if "the coin" in " ".join(clauses[:at]).lower():
            yield [*clauses[:at], re.sub(r"\b[Tt]he coin\b(?=,|$| (?:is|was))", "it", clause), *clauses[at + 1 :]]


def _repeated_units(clauses: Clauses, anywhere: bool = False) -> Iterator[Clauses]:
    """Drop a unit that the amount before it has too: at the end of a clause, or else `anywhere`."""
    text = "; ".join(clauses)
    for earlier, later in pairwise(re.finditer(r"(?<=\d) (?:years old|[a-z]{2,})\b", text)):
        rest = text[later.end() :]
        unit = earlier[0] == later[0] and re.fullmatch(
            r" (?!times|is|was|has|as|plus|minus|less)\w+s(?: old)?", later[0]
        )
        if unit and (re.match("$|;", rest) or (anywhere and not re.match(r" (?:of|per|an?)\b", rest))):
            yield (text[: later.start()] + rest).split("; ")


def _tight(clause: str) -> str:
    return re.sub(
        r"(?:(?<=[\d)%])|(?<=\b[a-zA-Z])|(?<=\d[a-z])) ?([-+*/=–×÷]|x(?= [\d$])) ?(?=[\d$€£(.]|[a-zA-Z]\b)",
        r"\1",
        clause,
    )


def _bare_sum(clause: str) -> str:
    """The clause from its first equation on: "Ann then has 3 + 4 = 7 pens" becomes "3 + 4 = 7 pens"."""
    found = [equation for equation in equations(clause) if equation.exact and equation.left.whole]
    rest = clause[found[0].left.start :] if len(found) == 1 else clause
    return rest if re.fullmatch(r"[^a-wyzA-Z]+(?: [^\W\d]+)?", rest) and rest.count("(") == rest.count(")") else clause


def _without_articles(clause: str) -> str:
    return re.sub(r"(?:^(?:[Tt]he|[Aa]n?)|(?<= )the) (?=[a-z]{2}|\d)", "", clause) if '"' not in clause[:1] else clause


def _terser(clause: str) -> str:
    clause = re.sub(r"(?<=[a-z]) (?:also|actually|simply)(?= )", "", clause)
    clause = re.sub(r", so it (?=stays|turns|is\b)", ", ", clause)
    return re.sub(
        r"(?<=[a-z\"])(?<!that)(?<!here)(?<!this)(?<!which)(?<!\bit)(?<!he) is (?=[$€£\d\"])", ": ", clause, count=1
    )


def _cuts(context: str) -> tuple[tuple[Callable[[Clauses], Iterator[Clauses]], float], ...]:
    """The cuts to try, mildest first, each with the share of the characters at which it is no longer needed."""
    if not words.is_english(context):
        return ((_each(without_inner_units), _ENOUGH), (_all(_tight), _ENOUGH), (_each(_bare_sum), 1))
    fusions = partial(_fusions, context=context)
    return (
        (_each(without_lead_in), 0),
        (_each(partial(words.replaced, replacements=_WORDY)), 0),
        (_each(without_inner_units), _ENOUGH),
        (fusions, _ENOUGH),
        (_each(without_premise), _ENOUGH),
        (fusions, _ENOUGH),
        (_repeats, _ENOUGH),
        (_repeated_units, 1),
        (_all(_without_articles), 1),
        (_all(_tight), 1),
        (_each(_bare_sum), 1),
        (_each(_terser), 1),
        (partial(_repeated_units, anywhere=True), 1),
    )


class _Parts(NamedTuple):
    """A clause cut where its amount begins: "The ride back takes" and "36 / 18 = 2 hours"."""

    head: list[str]
    rest: str
    unit: str


def _fused(first: str, second: str, context: str) -> str | None:
    """Two clauses as one that says their shared words once, or None if they share none that can safely go."""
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
    """The second subject, less a shared verb: "The ride back takes" after "The ride out takes" is "The ride back"."""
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
