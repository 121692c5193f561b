"""The template writer's merge: join two steps, then cut the least that makes them clearly shorter."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from strategies.places import OPENER
from strategies.reading import numbers, words
from strategies.reading.clauses import without_inner_units, without_lead_in, without_premise
from strategies.reading.equations import equations

# A merge stops cutting at this share of the characters, which leaves the next merge something to cut.
_ENOUGH = 0.85
_WORDY = {
    r", (?:so )?that means(?: that)? (?=he|she|they|there|it|the)": ", so ",
    r"(?<!for )\ba total of (?=[$€£\d])": "",
    r"\bthe total (number|amount) of\b": r"the \1 of",
    r"\bin order to\b": "to",
    r"\b(?:is equal to|comes out to(?: be)?)\b": "is",
    r"\bwhich is (?:option|choice) \(": "option (",
    r"(?<=\d) divided by (?=\d)": " / ",
    r"(?<=\d) multiplied by (?=\d)": " * ",
    r"\b(does|do|did|is|are|was|were|has|have|could|would) not\b(?! only)": r"\1n't",
    r"\b(he|she|they|it) (?:also|then) ": r"\1 ",
    r"^(?:in total|in all|altogether|all together),? (?=\w+ \w)": "",
    r"^find the ([^:]+):": r"\1:",
    r"\bturns from (?:heads|tails) up to\b": "turns",
}
_SHARED_OPENING = re.compile(r"(?:\S+ ){2,}(?=of )|(?:\S+ ){1,3}?(?:is|are|was|were|has|have|had) (?=[$€£]?\d)")
_TAIL = re.compile(r" (?:to|in|on|at|for|from|of) (?:the|his|her|their|its) (?:[a-z]+ ?){1,3}$")

Clauses = list[str]


def merge(first: str, second: str, context: str) -> str:
    """One sentence with every number of the two. `context` is the demo's text, which tells names from other words."""
    source = f"{first} {second}"
    kept = [step for step in (first, second) if not OPENER.fullmatch(step)] or [second]
    clauses = [clause for step in kept for clause in words.unstopped(step).split("; ") if clause] or [source]
    clauses = [re.sub(r"[?？]+$", "", clause) for clause in clauses[:-1]] + clauses[-1:]
    needed = numbers.stated(source)
    best = _joined(clauses, context)
    for cut, share in _CUTS:
        for shorter in cut(clauses):
            if is_shorter(best, source) and len(best) <= share * len(source):
                break
            if needed <= numbers.stated(text := _joined(shorter, context)) and len(text) <= len(best):
                clauses[:], best = shorter, text
    return best


def is_shorter(text: str, source: str) -> bool:
    return words.length(text) < words.length(source) and len(text) < len(source)


def _joined(clauses: Clauses, context: str) -> str:
    first, *rest = clauses
    text = words.capitalized(first)
    opening = first
    for clause in rest:
        shared = _SHARED_OPENING.match(opening)
        if (
            shared
            and clause.lower().startswith(shared[0].lower())
            and "=" not in shared[0]
            and _parallel(shared[0], opening, clause)
        ):
            text += f", {clause[shared.end() :]}"
        else:
            text += f"{'；' if words.UNSPACED.match(text[-1:]) else '; '}{words.uncapitalized(clause, context)}"
            opening = clause
    return words.stopped(text)


def _parallel(shared: str, opening: str, clause: str) -> bool:
    """Whether the clause can borrow the shared words. "She has 9 pens, 5 pens" would read as two lots of pens."""
    if numbers.stated(shared) or re.search(r"[,;] (?!of )[a-z]", opening):
        return False
    if opening[len(shared) :].startswith("of "):
        return clause[len(shared) :].startswith("of ")
    ours, theirs = (words.content(text[len(shared) :]) for text in (opening, clause))
    return bool(ours - theirs and theirs - ours) and not re.search(r"\b(?:left|now|total|remain\w*|all)\b|,", clause)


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
        earlier = " ".join(clauses[:at])
        if (
            (tail := _TAIL.search(clauses[at]))
            and tail[0] in earlier
            and re.search(r"\d \w+$", clauses[at][: tail.start()])
        ):
            yield [*clauses[:at], clauses[at][: tail.start()], *clauses[at + 1 :]]
        if "the coin" in earlier.lower():
            yield [*clauses[:at], re.sub(r"\b[Tt]he coin\b(?=,|$| (?:is|was))", "it", clauses[at]), *clauses[at + 1 :]]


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
    clause = re.sub(r", so it (?=stays|turns|is\b)", ", ", clause)
    return re.sub(r"(?<=[a-z\"]) is (?=[$€£\d\"])", ": ", clause, count=1)


# Mildest first, each with the share of the characters at which it is no longer needed.
_CUTS: tuple[tuple[Callable[[Clauses], Iterator[Clauses]], float], ...] = (
    (_each(without_lead_in), 0),
    (_each(_plainer), 0),
    (_each(without_inner_units), _ENOUGH),
    (_repeats, _ENOUGH),
    (_each(without_premise), _ENOUGH),
    (_all(_tight), _ENOUGH),
    (_each(_without_articles), 1),
    (_each(_bare_sum), 1),
    (_each(_terser), 1),
)
