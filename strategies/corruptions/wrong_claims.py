"""Ways to turn one claim of an English step into its opposite."""

from __future__ import annotations

import re
from collections.abc import Iterator

from stepdial.demos import Demo
from strategies.corruptions.chance import Chance
from strategies.reading import clauses, words

_CONCLUSION = re.compile(r"(?:^\W*|[,;] (?:and )?)(?:so|thus|therefore|hence)\b(?! far| that),? ", re.IGNORECASE)
_CONDITION = re.compile(r"\W*(?:since|because|if|as|although|while|when|given)\b[^,]*, ", re.IGNORECASE)
_ASIDE = re.compile(r"\b(?:because|since|while|although|unless|if|when|who|what|which|whether)\b|(?<=\w )that\b|[(;]")
_NO_CLAIM = re.compile(
    r"\?|:\W*$|\b(?:answer|option|question)\b"
    r"|^\W*(?:let|to|(?:first|next|now|then)?,? ?(?:we|I)\b(?! know)|consider)\b",
    re.IGNORECASE,
)
_QUOTED = re.compile(r'"[^"]*"|“[^”]*”')
_AUXILIARY = "is|are|was|were|can|could|will|would|should|must|does|do|did|has|have|had"
_VERBS = """
    ask attract belong cause come complain contain cost describe eat express fall float give grow happen include
    indicate involve like live love make mean melt mention need occur praise produce refer report require say seem show
    sink sound suggest take use want weigh work
    affect allow eliminate kill offer prevent protect provide reduce sell
    """.split()  # noqa: SIM905
_VERB = re.compile(
    r"(?:(?<=[\w*\"”] )|(?<=\w \*\*))(?<!\bto )(?<!\b[Tt]he )(?<!\b[Aa] )"
    rf"(?:(?P<denied>cannot|(?:{_AUXILIARY})(?: not| never|n['’]t)"
    rf"|can['’]t|won['’]t)|(?P<auxiliary>{_AUXILIARY})|(?P<verb>(?:{'|'.join(_VERBS)})e?s)(?! (?:of|{_AUXILIARY})\b))\b"
)
_PARTICIPLE = re.compile(r" (?:\w+ly |already |also )?(?:been|\w+[^e]ed|\w+[kvt]en|made|won|lost|left|sold|gone)\b")
_DENYING_PREFIX = re.compile(r"( (?:highly |very )?\**)(?:un(?=likely|able|safe|common)|im(?=possible|probable))")
_ALREADY_NEGATIVE = re.compile(r"\b(?:no|not|never|none|nobody|nothing|neither|nor|only)\b|n['’]t\b", re.IGNORECASE)


def opposite_conclusion(demo: Demo, index: int, chance: Chance) -> Iterator[str]:
    """In "..., so you cannot take a taxi there", the step that the paper's Table 7 turns round."""
    if _CONCLUSION.search(demo.steps[index].text):
        yield from opposite_claim(demo, index, chance)


def opposite_claim(demo: Demo, index: int, chance: Chance) -> Iterator[str]:
    """Adds or removes the "not" of the main clause's verb."""
    text = demo.steps[index].text
    unquoted = _QUOTED.sub(lambda quote: "_" * len(quote[0]), text)
    start = max((conclusion.end() for conclusion in _CONCLUSION.finditer(unquoted)), default=0)
    if condition := _CONDITION.match(unquoted, start):
        start = condition.end()
    aside = _ASIDE.search(unquoted, start)
    verb = _VERB.search(unquoted, start, aside.start() if aside else len(text))
    if not verb or _NO_CLAIM.search(unquoted[start:]) or not words.is_english(f"{demo.question} {text}"):
        return
    head, tail = text[: verb.start()], text[verb.end() :]
    if verb["denied"]:
        # Without its "not", "was not built until 1982" is no sentence.
        yield head + _affirmed(verb[0]) + re.sub(r"^( \w+ed )until\b", r"\1before", tail)
    elif prefix := _DENYING_PREFIX.match(tail):
        yield head + verb[0] + prefix[1] + tail[prefix.end() :]
    elif tail.startswith(" no ") and verb["auxiliary"]:
        yield head + verb[0] + re.sub(r"^ no (longer )?", lambda no: " still " if no[1] else " some ", tail)
    elif not _ALREADY_NEGATIVE.search(unquoted[start : verb.end() + 16]):
        yield head + _denied(verb, tail) + re.sub(r"^ (?:also|still|indeed|definitely|certainly)\b", "", tail)


def denied_statement(demo: Demo, index: int, chance: Chance) -> Iterator[str]:
    """For a statement whose verb cannot be found without a parser."""
    text, context = demo.steps[index].text, f"{demo.question}\n{demo.reasoning}"
    claim = clauses.without_lead_in(text)
    compound = _CONCLUSION.search(claim) or _CONDITION.match(claim)
    if clauses.statement(text, context) and not compound and not _NO_CLAIM.search(claim):
        lead_in = text.removesuffix(claim)
        yield f"{lead_in}{'it' if lead_in else 'It'} is false that {words.uncapitalized(claim, context)}"


def _affirmed(denied: str) -> str:
    irregular = {"cannot": "can", "can't": "can", "won't": "will"}
    return irregular.get(words.plain(denied)) or re.sub(r" not| never|n['’]t", "", denied)


def _denied(verb: re.Match[str], tail: str) -> str:
    word = verb[0]
    if verb["verb"]:
        return f"does not {word[:-1] if word[:-1] in _VERBS else word[:-2]}"
    if word in ("has", "have", "had") and not _PARTICIPLE.match(tail):
        return {"has": "does", "have": "do", "had": "did"}[word] + " not have"
    if word in ("does", "do", "did") and re.match(r" (?:an?|the|his|her|their|its?|this|\d)", tail):
        return f"{word} not do"
    return "cannot" if word == "can" else f"{word} not"
