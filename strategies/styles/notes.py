"""Notes: a few words and the calculation or fact, one line a step."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import dspy

from signatures.styles import WriteNotes
from stepdial.demos import Demo
from stepdial.text import latex
from strategies.guards import lost_number_fault
from strategies.reading import numbers, words
from strategies.reading.calculations import Sum, is_arithmetic, sums
from strategies.reading.clauses import without_inner_units, without_lead_in
from strategies.reading.questions import answer_in_full
from strategies.styles.labels import labels
from strategies.styles.style import Style

# In characters, besides the mathematics. Prose is wordy if half of it leaves room for the least of each note.
_LEAST_LABEL, _ROOMY_LABEL = 18, 30
_LEAST_FACT, _ROOMY_FACT = 30, 40
_LABEL_WIDTHS = (30, 26, 22, 18, 14)
_NEGATION = re.compile(r"\b(?:not|no|never|cannot|neither|nor|none|without)\b|n['’]t\b", re.IGNORECASE)

_CONCLUSION = re.compile(r"(?:so|thus|therefore|hence)\b", re.IGNORECASE)
_PUZZLE_STEPS = {
    r"^the last letter of (\S+) is (\S+)$": r"\1: \2",
    r"^concatenating them(?: in order)? gives": "Joined:",
    r"^the coin starts (heads|tails) up$": r"Start: \1",
    r"^(.+) flips the coin, so it .*\b(heads|tails) up$": r"\1 flips: \2",
    r"^(.+) does not flip the coin, so it .*\b(heads|tails) up$": r"\1 doesn't flip: \2",
}
_CUTS = {
    r"^(?:(?:first|now|next),? )?(?:(?:we|I) (?:can |should |must |need to |have to )?(?:see|note|know|notice|conclude"
    r"|say|observe|remember|recall)|it is (?:\w+ )?(?:known|clear|important to note|worth noting)|note) that ": "",
    r"^(?:in (?:other words|fact|addition|conclusion|this case)|of course|as we know|moreover|furthermore),? ": "",
    r",? which (?:means|shows|suggests|indicates|implies)(?: that)? ": ", so ",
    r"\bin order to\b": "to",
    r"\b(?:is|are) able to\b": "can",
    r"\b(?:because of|due to) the fact that\b": "because",
    r"(?<!not )(?<!n't )\b(?:also|actually|simply|really|clearly|obviously|basically|very|quite|a total of) ": "",
    r"\bthere (?:is|are|was|were) (?=\w)": "",
    r"^(?:that|this|it) is (?=\w)": "",
    r"\b(do|does|did|could|would|should) not\b(?! only)": r"\1n't",
    r"(?:^(?-i:An?) (?!is |has |and )|(?<![\w'’-])(?-i:an?|the|^The) (?!few\b|little\b|and |is |[-+*/=]))(?=\w)": "",
    r"(?<=[a-z]) (?:in|at) (?=(?:about )?\d[\d.,]*s?(?: [\w°]+){0,2}$)": ": ",
    r"\bdegrees (?=Celsius|Fahrenheit)": "",
    r"(?<=\w) (?:which|that|who) (?:is|are|was|were) (?=[a-z]{2})": " ",
}
_COPULA = re.compile(
    r"^((?:[\w'’.-]+ ){0,3}[\w'’-]+)(?<!\bit)(?<!he)(?<!they) (?:is|are|ha(?:s|ve)(?= \d)) (?=\S)", re.I
)
_QUOTED = re.compile(r'("[^"]*"|“[^”]*”)')


class Notes(Style):
    """Writes lines such as "Pages a week: 3 * 4 = 12", in at most half the characters of wordy prose."""

    name = "notes"
    usual_share = 0.7
    signature = WriteNotes
    example = dspy.Example(
        question="Nora buys 3 boxes of a dozen pens and gives 5 pens away. How many pens does she keep?",
        steps="We know that there are 12 pens in a dozen.\n"
        "Nora buys 3 boxes of 12 pens, so she has 3 * 12 = 36 pens in total.\n"
        "Then she gives 5 of the pens away, so she has 36 - 5 = 31 pens left.",
        rewritten="Dozen: 12\nPens bought: 3 * 12 = 36\nPens left: 36 - 5 = 31",
    )

    def template(self, demo: Demo) -> list[str]:
        """The notes, with the fullest labels that fit the allowance."""
        kept = replace(demo, steps=demo.steps[:-1]) if _only_concludes(demo) else demo
        drafts, allowance = [list(_notes(kept, width)) for width in _LABEL_WIDTHS], _allowance(demo)
        if lost_number_fault(drafts[0], demo):
            return [_clipped(step.text, f"{demo.question}\n{demo.reasoning}") for step in demo.steps]
        return next((draft for draft in drafts if len("\n".join(draft)) <= allowance), drafts[1])

    def check(self, lines: Sequence[str], demo: Demo) -> str | None:
        text = "\n".join(lines)
        # The template cannot paraphrase a fact, so a model is only held to what the template reaches.
        limit = max(_allowance(demo), len("\n".join(self.template(demo))))
        if len(text) > limit or _size(text) > _size(demo.reasoning):
            return f"it is too long; use at most {min(limit, len(demo.reasoning)) // 6} words in all"
        return lost_number_fault(lines, demo) or (None if is_arithmetic(demo) else _fact_fault(text, demo))


def _allowance(demo: Demo) -> int:
    """How many characters the notes may have: half, unless the sums and a label for each come to more."""
    made, half = sums(demo), len(demo.reasoning) // 2
    lengths = [len(each.text) for found in made for each in found or ()]
    facts = 0 if is_arithmetic(demo) else sum(not found for found in made)

    def room(label: int, fact: int) -> int:
        return sum(lengths) + label * len(lengths) + fact * facts

    return half if half >= room(_LEAST_LABEL, _LEAST_FACT) else room(_ROOMY_LABEL, _ROOMY_FACT)


def _only_concludes(demo: Demo) -> bool:
    """Whether the last step does no more than put the question, after its facts, as a statement."""
    *facts, last = (step.text for step in demo.steps)
    if len(facts) < 2 or is_arithmetic(demo) or not _CONCLUSION.match(last) or numbers.stated(last):
        return False
    new = words.content(last) - words.content("\n".join((demo.question, *facts, demo.answer)))
    return len(new) <= 2 and not latex.formulas(last)


def _fact_fault(text: str, demo: Demo) -> str | None:
    said, source = words.content(text), words.content(demo.reasoning)
    if source and len(said & (source | words.content(f"{demo.question} {demo.answer}"))) * 2 < max(len(said), 1):
        return "it does not say what the steps say; use their own words"
    if _NEGATION.search(text) and not _NEGATION.search(f"{demo.reasoning} {demo.answer}"):
        return "it denies something that the steps do not"
    return None


def _notes(demo: Demo, width: int) -> Iterator[str]:
    made, arithmetic = sums(demo), is_arithmetic(demo)
    context = f"{demo.question}\n{demo.reasoning}"
    names = iter(labels([each for found in made for each in found or ()], context, width))
    for index, (step, found) in enumerate(zip(demo.steps, made, strict=True)):
        notes = [f"{name}: {each.text}" if (name := next(names)) else each.text for each in found or ()]
        if found is None or not arithmetic or _says_more(demo, index, made):
            yield _clipped(step.text, context)
        elif notes:
            option = re.search(r"\b(?:option|choice|answer|so(?= \()) (\([A-J]\)|[A-J]\b)", step.text)
            yield from (*notes[:-1], f"{notes[-1]}, so {option[1]}" if option else notes[-1])


def _says_more(demo: Demo, index: int, made: Sequence[list[Sum] | None]) -> bool:
    """Whether a step's words hold something that later steps or the answer rest on: a number, a variable, a formula."""
    found, answer = made[index] or [], answer_in_full(demo)
    prose = " ".join(each.before + each.after for each in found) or ("" if found else demo.steps[index].text)
    above = "\n".join((demo.question, *(each.text for sums in made[: index + 1] for each in sums or ())))
    below = "\n".join((*(step.text for step in demo.steps[index + 1 :]), answer))
    if (numbers.stated(prose) - numbers.usable(above)) & numbers.stated(below):
        return True
    if not found and index == len(made) - 1 and not numbers.stated(answer) <= numbers.stated(above):
        return True
    formulas = [each for each in latex.formulas(prose) if each[0] not in above]
    return bool(formulas or re.search(r"\b(?:[Ll]et|[Cc]all)\b(?!['’]s| us).*\b(?![aI] )[A-Za-z]\b(?<!['’]s)", prose))


def _size(text: str) -> int:
    """The number of characters, less the spaces inside sums."""
    return len(re.sub(r" ?([-+*/=]) ?", r"\1", text))


def _clipped(sentence: str, context: str) -> str:
    """The sentence without its lead-in, articles and padding. Negations, comparisons, numbers and quotations stay."""
    shield = latex.Shield()
    text = without_inner_units(words.unstopped(shield.hide(sentence)))
    if words.is_english(context):
        concludes = _CONCLUSION.match(text) and "=" not in sentence
        first, *rest = _QUOTED.split(words.replaced(without_lead_in(text), _PUZZLE_STEPS))
        text = words.replaced(first, _CUTS) + "".join(rest)
        if concludes:
            text = f"So {words.uncapitalized(text, context)}"
        elif not re.search(r"[:=]|\b(?:if|because|since|when|while|that|as)\b", text, re.IGNORECASE):
            text = _COPULA.sub(r"\1: ", text)
    return shield.restore(words.capitalized(text))
