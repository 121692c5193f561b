"""The checks on every added, merged or restyled step, whoever wrote it. Each returns what is wrong, or None.

The reasons are sent back to a model writer, so they say what to change and never quote the steps further down.
"""

import re
from collections.abc import Callable, Container, Sequence
from fractions import Fraction
from itertools import permutations

from stepdial.demos import MERGED, Demo
from stepdial.text import latex
from stepdial.text.numbers import DIGITS
from stepdial.text.sentences import sentences
from strategies.places import OPENER, text_above, working
from strategies.reading import numbers, puzzles, words
from strategies.reading.calculations import calculations
from strategies.reading.equations import equations, readable
from strategies.reading.questions import answer_in_full, read_question

OPTIONAL = ("length", "arithmetic", "numbers", "answer")
LONGEST_STEP = 60
REPEATED = "it repeats a step that is already there; say something different"
_ANSWER = re.compile(
    rf"(?:\banswer(?: is| would be| will be| must be|:)|####)[\s:*\"“(]*(-?[$€£]?(?:{DIGITS})|\w+)", re.I
)
_CLOSING_LINE = re.compile(r"(?:(?:so|thus|therefore|hence),? )?(?:the )?(?:final |correct )?answer(?: is|:)", re.I)
_PICKED_CHOICE = re.compile(r"\b(?:is|match(?:es|ing)|giv(?:es|ing)) (?:(?:option|choice) \(?|\()([A-J])\b")
_DECLINES = re.compile(r"(?:I(?:['’]m| am) (?:sorry|unable)|Sorry,|I can(?:not|['’]t) (?:help|assist)|As an AI)\b")
# "The two legs of the trip" counts what the text has already named, and is no new quantity.
_TALLY = re.compile(
    r"\b(?:(?:the|all|these|those) (?:two|three|four|five) (?=[a-z])"
    r"|(?:two|three|four|five) (?=(?:things|facts|kinds|types|parts|steps)\b))",
    re.I,
)


def step_fault(text: str, demo: Demo, position: int, skipped: Container[str] = ()) -> str | None:
    """What is wrong with adding `text` at `position`. The guards of `OPTIONAL` that are in `skipped` do not run."""
    if fault := _shape_fault(text):
        return fault
    gist = _gist(text)
    if any(gist == _gist(step.text) or (step.origin == MERGED and gist in _gist(step.text)) for step in demo.steps):
        return REPEATED
    guards: dict[str, Callable[[], str | None]] = {
        "length": lambda: _length_fault(text),
        "arithmetic": lambda: _arithmetic_fault(text, demo.question),
        "numbers": lambda: _number_fault(text, demo, position) or puzzles.misstatement(demo.question, text),
        "answer": lambda: _early_answer(text, demo, position) or _answer_fault(text, demo, position),
    }
    return next(filter(None, (guard() for name, guard in guards.items() if name not in skipped)), None)


def _length_fault(text: str) -> str | None:
    is_too_long = words.length(text) > LONGEST_STEP or len(text) > 10 * LONGEST_STEP
    return "it is too long; use at most 30 words" if is_too_long else None


def merge_fault(text: str, first: str, second: str) -> str | None:
    source = f"{first}\n{second}"
    if words.length(text) > words.length(source):
        return f"it is longer than the two sentences; use fewer than {words.length(source)} words"
    if fault := _shape_fault(text) or _latex_fault(text, source) or _arithmetic_fault(text, source):
        return fault
    if lost := numbers.stated(source) - numbers.known(text):
        return f"it loses {_shown(lost)}; keep every number"
    if new := numbers.stated(_TALLY.sub("", text)) - numbers.known(source):
        return f"it brings in {_shown(new)}; use only the numbers of the two sentences"
    new_choices = set(re.findall(r"(?:\(|\boption )([A-J])(?=[).,])", text)) - set(re.findall(r"\b[A-J]\b", source))
    if new_choices or _answers(text) - _answers(source):
        return "it states an answer that the two sentences do not"
    if words.content(source) and not numbers.stated(source) and not words.content(text) & words.content(source):
        return "it does not say what the two sentences say"
    quoted = re.findall(r'["“](\w+)[.,]?["”]', source)
    if dropped := [each for each in dict.fromkeys(quoted) if not re.search(rf"\b{each}\b", text, re.I)]:
        return f"it loses {words.quoted(dropped)}; keep what is quoted"
    for which, sentence, other in (("first", first, second), ("second", second, first)):
        if _leaves_out(text, sentence, other):
            return f"it leaves out the {which} sentence; keep what both say"
    return None


def _latex_fault(text: str, source: str) -> str | None:
    if not latex.formulas(source):
        return None
    squeezed = "".join(source.split())
    changed = any("".join(formula[0].split()) not in squeezed for formula in latex.formulas(text))
    marks = r"\\[a-zA-Z()\[\]]|[{}$]"
    loose, loose_before = (set(re.findall(marks, latex.masked(each))) for each in (text, source))
    return "it changes the LaTeX; copy each formula exactly" if changed or loose - loose_before else None


def _leaves_out(text: str, sentence: str, other: str) -> bool:
    """Whether all that only this sentence says is gone. One word may be paraphrased away, unless it is a name."""
    if numbers.stated(sentence) or OPENER.fullmatch(sentence):
        return False
    own = words.content(sentence) - words.content(other)
    names = [word for word in words.words(words.uncapitalized(sentence, other)) if word.istitle()]
    return not own & words.content(text) and (len(own) > 2 or any(words.stem(name) in own for name in names))


def _gist(text: str) -> str:
    return re.sub(r"""[\s.,;:!?"']+""", " ", text).strip().casefold()


def _shown(values: set[Fraction]) -> str:
    return words.listed([numbers.show(value) for value in sorted(values)])


def _blank_fault(text: str) -> str | None:
    return "it is empty" if not re.search(r"\w", text) else "it declines the task" if _DECLINES.match(text) else None


def _shape_fault(text: str) -> str | None:
    if fault := _blank_fault(text):
        return fault
    if len(text.splitlines()) > 1 or len(sentences(text)) > 1:
        return "it is more than one sentence"
    return "it starts a new question or reply" if re.match(r"[QA]:", text) else None


def _arithmetic_fault(text: str, source: str) -> str | None:
    """Find a false equation, unless it is quoted from the source."""
    text, source = readable(text), readable(source)
    quoted = {str(equation) for equation in equations(source)}
    wrong = [equation for equation in equations(text) if equation.false and str(equation) not in quoted]
    return f"{wrong[0]} is false" if wrong else None


def _number_fault(text: str, demo: Demo, position: int) -> str | None:
    source = text_above(demo.question, demo, position)
    above = numbers.usable(source)
    new = numbers.stated(_without_tallies(text, demo.question)) - above
    below = [demo.steps[index].text for index in working(demo) if index >= position]
    counts = set(map(Fraction, puzzles.counts(demo.question)))
    if below and (early := (new - counts) & numbers.stated("\n".join((*below, demo.answer)))):
        return f"it gives {_shown(early)} before the working gets there; do not work ahead"
    derived = above | counts | numbers.percent_changes(source) | {Fraction(0), Fraction(1)}
    for equation in equations(text):
        checked = equation.left.whole and equation.right.whole and equation.left.expression.operands
        if checked and not equation.false and numbers.stated(str(equation.left.expression)) <= derived:
            derived |= numbers.stated(str(next(equation.right.expression.leaves())))
    # Words can derive a number too: "1830 is 103 years after 1727".
    for one, other in permutations(numbers.stated(text) & derived, 2):
        derived |= {one + other, one - other}
    if invented := new - derived:
        return f"it brings in {_shown(invented)} without deriving it; use only numbers from the question and the steps"
    return None


def _without_tallies(text: str, question: str) -> str:
    """The text without counts such as "the two legs", except of what the question counts, as that may be the answer."""
    asked = words.content(read_question(question).counted)

    def kept(tally: re.Match[str]) -> str:
        return tally[0] if asked & words.content(" ".join(text[tally.end() :].split()[:1])) else ""

    return _TALLY.sub(kept, text)


def _early_answer(text: str, demo: Demo, position: int) -> str | None:
    """Find an early answer that the guard on numbers cannot see: the right choice's value, or a puzzle's letters."""
    if all(index < position for index in working(demo)):
        return None
    parts = read_question(demo.question)
    above, answer = text_above(parts.stem, demo, position), demo.answer.strip("()\"' .")
    new = numbers.stated(_without_tallies(text, demo.question)) - numbers.usable(above)
    named = [label for label, choice in parts.choices if numbers.stated(choice) & new]
    spelled = re.compile(rf"""["“']{re.escape(answer)}[.,]?["”']""")
    letters = len(puzzles.last_letter_words(demo.question)) > 1 and spelled.search(text) and not spelled.search(above)
    return "it gives the answer before the working gets there" if letters or named == [answer.upper()] else None


def _answers(text: str) -> set[str]:
    return {match[1] for match in _ANSWER.finditer(text)}


def _answer_fault(text: str, demo: Demo, position: int) -> str | None:
    claims = _answers(text) - _answers(demo.question)
    if read_question(demo.question).choices:
        claims |= {*_PICKED_CHOICE.findall(text)} - {*_PICKED_CHOICE.findall(text_above("", demo, position))}
    if _CLOSING_LINE.match(text) or (claims and any(index >= position for index in working(demo))):
        return "it announces the answer; leave that to the end"
    expected = demo.answer.strip("() .").casefold()
    for claim in claims:
        value = numbers.as_number(claim)
        if value is not None and numbers.as_number(expected) not in (None, value):
            return "it changes the answer"
        if re.fullmatch("[A-J]|(?i:yes|no|true|false)", claim) and claim.casefold() != expected:
            return "it changes the answer"
    return None


def rewrite_fault(lines: Sequence[str], demo: Demo) -> str | None:
    text, source = "\n".join(lines), f"{demo.question}\n{demo.reasoning}"
    if fault := reply_fault(lines, demo):
        return fault
    known = numbers.usable(source) | _calculated(demo) | set(map(Fraction, puzzles.counts(demo.question)))
    if invented := numbers.stated(text) - known - numbers.stated(demo.answer):
        return f"it brings in {_shown(invented)}; use only the numbers of the steps"
    claimed = _answers(text) | set(re.findall(r"\(([A-J])\)", text if read_question(demo.question).choices else ""))
    if any(not re.search(rf"(?<!\w){re.escape(claim)}(?!\w)", f"{demo.reasoning} {demo.answer}") for claim in claimed):
        return "it changes the answer"
    return _latex_fault(text, source)


def reply_fault(lines: Sequence[str], demo: Demo) -> str | None:
    """What rules out any reasoning for the demo, even one that goes its own way."""
    text = "\n".join(lines)
    if fault := _blank_fault(text):
        return fault
    if any(re.match(r"(?:Q|Question):", line) for line in lines):
        return "it starts a new question"
    return _arithmetic_fault(text, demo.reasoning) or puzzles.misstatement(demo.question, text)


def lost_number_fault(lines: Sequence[str], demo: Demo) -> str | None:
    """Find a lost number: one of a calculation or the answer, or with no calculation any that the steps brought in."""
    stated = numbers.stated(demo.reasoning)
    needed = _calculated(demo) or stated - numbers.known(demo.question)
    lost = (needed | numbers.stated(answer_in_full(demo))) & stated - numbers.known("\n".join(lines))
    return f"it loses {_shown(lost)}; keep every calculation and its result" if lost else None


def _calculated(demo: Demo) -> set[Fraction]:
    return numbers.stated("\n".join(map(str, calculations(demo))))
