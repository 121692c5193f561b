"""The template writer's merge: join two steps, then cut the least that makes them clearly shorter."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise

from stepdial.text import latex
from strategies.fusing import fused
from strategies.places import OPENER
from strategies.reading import numbers, words
from strategies.reading.clauses import without_inner_units, without_lead_in, without_premise
from strategies.reading.equations import equations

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


def merge(first: str, second: str, context: str) -> str:
    """One sentence with every number of the two. `context` is the demo's text, which tells names from other words."""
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
        if both := fused(clauses[at], clauses[at + 1], context):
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


def _plainer(clause: str) -> str:
    for wordy, plain in _WORDY.items():
        clause = re.sub(wordy, plain, clause, flags=re.IGNORECASE)
    return clause


def _repeats(clauses: Clauses) -> Iterator[Clauses]:
    """Drop what an earlier clause has said: a closing "to her journal", or a second "the coin"."""
    for at in range(1, len(clauses)):
        clause, previous = clauses[at], clauses[at - 1]
        tail = _TAIL.search(clause)
        if tail and re.search(rf"{re.escape(tail[0])}\b", previous) and re.search(r"\d \w+$", clause[: tail.start()]):
            yield [*clauses[:at], clause[: tail.start()], *clauses[at + 1 :]]
        if "the coin" in " ".join(clauses[:at]).lower():
            yield [*clauses[:at], re.sub(r"\b[Tt]he coin\b(?=,|$| (?:is|was))", "it", clause), *clauses[at + 1 :]]


def _intermediate_sums(clauses: Clauses) -> Iterator[Clauses]:
    """A result that the next clause only uses needs no more than its sum and its unit."""
    for at in range(len(clauses) - 1):
        bare = _bare_sum(clauses[at])
        results = {equation.right.expression.value for equation in equations(bare)}
        leans_on_it = re.match(r"(?:he|she|they|it|his|her|their|its)\b", clauses[at + 1], re.IGNORECASE)
        if re.search(r"\d [a-z]+s\b", bare) and results & numbers.stated(clauses[at + 1]) and not leans_on_it:
            yield [*clauses[:at], bare, *clauses[at + 1 :]]


def _repeated_units(clauses: Clauses, anywhere: bool = False) -> Iterator[Clauses]:
    """Drop a unit where the amount before it has the same one. At the end of a clause it is hardly missed."""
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
    """Mildest first, each with the share of the characters at which it is no longer needed."""
    if not words.is_english(context):
        return ((_each(without_inner_units), _ENOUGH), (_all(_tight), _ENOUGH), (_each(_bare_sum), 1))
    fusions = partial(_fusions, context=context)
    return (
        (_each(without_lead_in), 0),
        (_each(_plainer), 0),
        (_each(without_inner_units), _ENOUGH),
        (fusions, _ENOUGH),
        (_each(without_premise), _ENOUGH),
        (fusions, _ENOUGH),
        (_repeats, _ENOUGH),
        (_repeated_units, 1),
        (_all(_without_articles), 1),
        (_all(_tight), 1),
        (_intermediate_sums, 1),
        (_each(_bare_sum), 1),
        (_each(_terser), 1),
        (partial(_repeated_units, anywhere=True), 1),
    )
