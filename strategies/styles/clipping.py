"""Cutting a sentence down to a note. Words only go: negations, comparisons, numbers and quotations all stay."""

import re

from stepdial.text import latex
from strategies.reading import words
from strategies.reading.clauses import without_inner_units, without_lead_in

CONCLUSION = re.compile(r"(?:so|thus|therefore|hence)\b", re.IGNORECASE)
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


def clipped(sentence: str, context: str) -> str:
    """The sentence without its lead-in, articles and padding. Outside English, only units and the full stop go."""
    shield = latex.Shield()
    text = without_inner_units(words.unstopped(shield.hide(sentence)))
    if words.is_english(context):
        concludes = CONCLUSION.match(text) and "=" not in sentence
        first, *rest = _QUOTED.split(_replaced(without_lead_in(text), _PUZZLE_STEPS))
        text = _replaced(first, _CUTS) + "".join(rest)
        if concludes:
            text = f"So {words.uncapitalized(text, context)}"
        elif not re.search(r"[:=]|\b(?:if|because|since|when|while|that|as)\b", text, re.IGNORECASE):
            text = _COPULA.sub(r"\1: ", text)
    return shield.restore(words.capitalized(text))


def _replaced(text: str, replacements: dict[str, str]) -> str:
    for wordy, short in replacements.items():
        text = re.sub(wordy, short, text, flags=re.IGNORECASE)
    return text
