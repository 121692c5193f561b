"""One error in each demo, as in section 4.3 of the paper.

Each way to make an error yields the step with one such error in it, in a seeded order.
"""

import re
from collections.abc import Callable, Iterator, Set
from dataclasses import replace
from fractions import Fraction
from itertools import islice

from stepdial.demos import Demo
from stepdial.text.latex import without_latex
from stepdial.text.numbers import BELOW_HUNDRED, DIGITS, value_of
from strategies.corruptions.change import Chance, Change, Corruption
from strategies.corruptions.lookalikes import cased_like, lookalikes, written_like
from strategies.places import working
from strategies.reading import clauses, numbers, words
from strategies.reading.calculations import calculations
from strategies.reading.equations import Equation, equations
from strategies.reading.puzzles import FACE, is_about_a_coin
from strategies.reading.questions import answer_in_full, read_question

# The name of a kind of error, and what yields the step at an index with one such error in it.
Way = tuple[str, Callable[[Demo, int, Chance], Iterator[str]]]

_MOST_NUMBERS = 24
_TRIES = 4
_LABEL = re.compile(r"(?:\b(?:step|equation|eqn?|statement|case|method|option|part)[ .]*\(?|[^\W\dx]|_\{?)$", re.I)
_NOT_AN_AMOUNT = re.compile(r"(?:st|nd|rd|th)\b|\) [A-Z]")
_REPLACEABLE = re.compile(rf"{DIGITS}|(?a:(?!one\b){BELOW_HUNDRED})", re.IGNORECASE)
_ASSUMES = re.compile(r"\W*(?:let|assume|suppose|say|if we take)\b", re.IGNORECASE)
_SIGN_BEFORE, _SIGN_AFTER = re.compile(r"[-+*/×÷=(] ?[$€£]?$"), re.compile(r"[a-zA-Z]?%? ?[-+*/×÷=)]")

_OTHER_FACE = {"heads": "tails", "tails": "heads"}
_TURN = re.compile(r"\b(?:flip|revers|turn|after|now|stay|remain|still)", re.IGNORECASE)
_NO_STATE = re.compile(r"\?|\b(?:or|vice versa|whether|if the coin is still)\b", re.IGNORECASE)
_MARKS = "\"'“”‘’*`"
_LETTER_OF_WORD = re.compile(
    rf"(?<!\w)(?P<word>[^\W\d_]{{2,40}})[{_MARKS}]{{0,3}}"
    r"(?: is| ends (?:in|with)| gives|,? which is| ?(?:[:=→–—-]|->))"
    rf"[{_MARKS}]{{0,2}}(?: (?:the|its) (?:last )?letter(?: is)?)?:? ?"
    rf"(?:[{_MARKS}]{{1,3}}|(?=\w(?:[.,;)]|$| and )))(?P<letter>[^\W\d_])(?!\w)"
)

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


class WrongStep(Corruption):
    """Puts one error into one step of each demo, of the kind that suits it. Question, answer and step count stay.

    The error is a wrong operand of a calculation, checked to make it false, or else another wrong number, letter or
    side of the coin, or a negated claim. Claims are negated in English only. The error goes into the demo's own
    working, so a demo gets the same one with and without added steps.
    """

    def _corrupt(self, demo: Demo) -> tuple[Demo, Change]:
        own = working(demo)
        added = [index for index in range(len(demo.steps)) if index not in own]
        ways = _ways(demo)
        # The working comes first and alone seeds the choice, so a demo gets the same error at every length.
        # An added step is a last resort, and only for an error that can be checked.
        for indices, tried in (own, ways), (added, [way for way in ways if way not in _QUANTITY + _CLAIM]):
            for kind, spoil in tried:
                chance = Chance(self.seed, demo.question, kind)
                for index in chance.shuffled(indices):
                    step = demo.steps[index]
                    if wrong := next(spoil(demo, index, chance), None):
                        steps = (*demo.steps[:index], replace(step, text=wrong), *demo.steps[index + 1 :])
                        return replace(demo, steps=steps), Change(kind, step.text, wrong)
        return demo, Change()


def _ways(demo: Demo) -> list[Way]:
    """The kinds of error that suit the demo, best first."""
    choices = dict(read_question(demo.question).choices)
    if re.search(r"\d", " ".join((demo.answer, *choices.values()))) or numbers.NUMERAL.fullmatch(demo.answer):
        return _CALCULATION + _QUANTITY + _CLAIM
    if is_about_a_coin(demo.question):
        return _COIN + _CLAIM
    if re.search(r"\b(?:last|first|final) letters?\b", demo.question, re.IGNORECASE) and not choices:
        return (_LETTERS[:1] if demo.answer.lower() in ("yes", "no") else _LETTERS) + _CLAIM
    return _CALCULATION + _CLAIM + _QUANTITY


def _wrong_operand(demo: Demo, index: int, chance: Chance) -> Iterator[str]:
    """Change an operand and keep the result, so that later steps still follow: 10 + 38 = 48 becomes 10 + 27 = 48."""
    text = demo.steps[index].text
    if not any(map(_holds, before := _equations(text))):
        return
    for _, wrong in _with_another_number(text, chance):
        after = _equations(wrong)
        if len(after) == len(before):
            touched = [
                (old, new) for old, new in zip(before, after, strict=True) if str(old) != str(new) and _holds(old)
            ]
            if len(touched) == 1 and _falsified(*touched[0]):
                yield wrong


def _wrong_unwritten_result(demo: Demo, index: int, chance: Chance) -> Iterator[str]:
    """Change a result whose calculation is not written out, as in "That leaves 18"."""
    results = {each.result.value for each in calculations(demo) if each.step == index and not each.written}
    return _wrong_value(demo, index, chance, results - _answer_values(demo))


def _wrong_term(demo: Demo, index: int, chance: Chance) -> Iterator[str]:
    """Change a number in an equation that has unknowns, or that cannot be evaluated for another reason."""
    text = demo.steps[index].text
    if "=" in text and not _ASSUMES.match(text):
        answers = _answer_values(demo)
        for number, wrong in _with_another_number(text, chance):
            in_equation = _SIGN_BEFORE.search(text[: number.start()]) or _SIGN_AFTER.match(text, number.end())
            if in_equation and value_of(number[0]) not in answers:
                yield wrong


def _wrong_number(demo: Demo, index: int, chance: Chance) -> Iterator[str]:
    """Change any amount but the answer. In an assumption, only one that the question gave can be wrong."""
    text = demo.steps[index].text
    values = numbers.known(read_question(demo.question).stem if _ASSUMES.match(text) else text)
    return _wrong_value(demo, index, chance, values - _answer_values(demo))


def _wrong_final_result(demo: Demo, index: int, chance: Chance) -> Iterator[str]:
    return _wrong_value(demo, index, chance, _answer_values(demo))


def _wrong_value(demo: Demo, index: int, chance: Chance, values: Set[Fraction]) -> Iterator[str]:
    for number, wrong in _with_another_number(demo.steps[index].text, chance):
        if value_of(number[0]) in values:
            yield wrong


def _with_another_number(text: str, chance: Chance) -> Iterator[tuple[re.Match[str], str]]:
    # A sum that is false already is left alone: changing it might mend it, and would add no error.
    false = {str(each) for each in _equations(text) if each.false}
    amounts = (number for number in _REPLACEABLE.finditer(text) if _is_amount(number))
    # Changing a 1 would leave "3 hour".
    for number in sorted(chance.shuffled(islice(amounts, _MOST_NUMBERS)), key=lambda number: number[0] == "1"):
        for value in lookalikes(value_of(number[0]), chance)[:_TRIES]:
            wrong = text[: number.start()] + written_like(number[0], value) + text[number.end() :]
            if not false or false <= set(map(str, _equations(wrong))):
                yield number, wrong


def _is_amount(number: re.Match[str]) -> bool:
    text = number.string
    labelled = _LABEL.search(text[max(0, number.start() - 12) : number.start()]) and not re.search(
        r"\\[a-z]+$", text[max(0, number.start() - 8) : number.start()]
    )
    return not (labelled or _NOT_AN_AMOUNT.match(text, number.end()))


def _answer_values(demo: Demo) -> set[Fraction]:
    return numbers.stated(answer_in_full(demo))


def _equations(text: str) -> tuple[Equation, ...]:
    plain = without_latex(re.sub(r"\*\*|\$\$|`|&(?==)|\\[,!; ]", " ", text).replace("{,}", ","))
    return equations(plain)


def _is_false(equation: Equation) -> bool:
    return _sum_first(equation).false


def _holds(equation: Equation) -> bool:
    whole = equation.left.whole and equation.right.whole
    return whole and bool(_sum_first(equation).left.expression.operands) and not _is_false(equation)


def _sum_first(equation: Equation) -> Equation:
    return equation if equation.left.expression.operands else Equation(equation.right, equation.left)


def _falsified(old: Equation, new: Equation) -> bool:
    same_result = _sum_first(old).right.expression == _sum_first(new).right.expression
    return _is_false(new) and same_result


def _wrong_state(demo: Demo, index: int, chance: Chance) -> Iterator[str]:
    """Change the side that is up after somebody's turn. The last step is spared, as it restates the answer."""
    if _TURN.search(demo.steps[index].text) and index not in working(demo)[-1:]:
        yield from _wrong_face(demo, index, chance)


def _wrong_face(demo: Demo, index: int, chance: Chance) -> Iterator[str]:
    text = demo.steps[index].text
    if (faces := list(FACE.finditer(text))) and not _NO_STATE.search(text):
        face = faces[-1]
        yield text[: face.start()] + cased_like(face[0], _OTHER_FACE[face[0].lower()]) + text[face.end() :]


def _wrong_letter(demo: Demo, index: int, chance: Chance) -> Iterator[str]:
    """Change a word's last letter to another of the same word, which is the slip that a model makes."""
    text = demo.steps[index].text
    for claim in chance.shuffled(_LETTER_OF_WORD.finditer(text)):
        word, letter = claim["word"].lower(), claim["letter"]
        if word in demo.question.lower() and letter.lower() in (word[0], word[-1]):
            other = chance.pick([each for each in word if each != letter.lower()] or ["e" if word[0] != "e" else "a"])
            yield text[: claim.start("letter")] + cased_like(letter, other) + text[claim.end("letter") :]


def _dropped_letter(demo: Demo, index: int, chance: Chance) -> Iterator[str]:
    text = demo.steps[index].text
    joined = list(re.finditer(rf"(?<!\w){re.escape(demo.answer)}(?!\w)", text, re.IGNORECASE))
    if joined and len(demo.answer) > 1:
        at = joined[-1].start() + chance.below(len(joined[-1][0]))
        yield text[:at] + text[at + 1 :]


def _opposite_conclusion(demo: Demo, index: int, chance: Chance) -> Iterator[str]:
    """Negate a conclusion such as "..., so you cannot take a taxi there", as the paper's Table 7 does."""
    if _CONCLUSION.search(demo.steps[index].text):
        yield from _opposite_claim(demo, index, chance)


def _opposite_claim(demo: Demo, index: int, chance: Chance) -> Iterator[str]:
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


def _denied_statement(demo: Demo, index: int, chance: Chance) -> Iterator[str]:
    """Put "It is false that" before a statement whose verb cannot be found without a parser."""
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


_CALCULATION: list[Way] = [("wrong operand", _wrong_operand)]
_QUANTITY: list[Way] = [
    ("wrong result", _wrong_unwritten_result),
    ("wrong term", _wrong_term),
    ("wrong number", _wrong_number),
    ("wrong result", _wrong_final_result),
]
_LETTERS: list[Way] = [("wrong letter", _wrong_letter), ("dropped letter", _dropped_letter)]
_COIN: list[Way] = [("wrong state", _wrong_state), ("wrong state", _wrong_face)]
_CLAIM: list[Way] = [
    ("opposite claim", _opposite_conclusion),
    ("opposite claim", _opposite_claim),
    ("opposite claim", _denied_statement),
]
