"""The answer that a reply commits to: its last statement of one, any correction to that, or else its conclusion."""

import re
from itertools import islice
from typing import Protocol

from stepdial.answers import choice, letters, math, number, text, yes_no
from stepdial.answers.cues import (
    ADMISSION,
    CHECK,
    CONCLUSION,
    CONFIRMATION,
    FILLER,
    NO_ANSWER,
    REFUSAL,
    REPLACEMENT,
    SECOND_THOUGHT,
    WITHHELD,
)
from stepdial.answers.kinds import Choices, Kind
from stepdial.answers.markup import braced, expression_of, lowered, plain, plain_characters, with_boxes_joined
from stepdial.answers.scope import answering_part, closing_sentences
from stepdial.answers.statements import WINDOW, Statement, statements
from stepdial.text.sentences import sentences


class KindReader(Protocol):
    """A module that reads one kind of answer. It gives the answer, WITHHELD, or None if the words say nothing."""

    def stated(self, words: str, choices: Choices | None) -> str | None: ...

    def concluded(self, sentences: list[str], choices: Choices | None) -> str | None: ...


_READERS: dict[Kind, KindReader] = {
    "number": number,
    "choice": choice,
    "yes_no": yes_no,
    "letters": letters,
    "text": text,
    "math": math,
}
_CORRECTION_REACH = 2000
_TAGGED = re.compile(
    r"<(?:(?:final[_ ]?)?answer|\|begin_of_box\|)>((?:(?!<answer>|<final|<\|begin).){0,4000}?)"
    r"<(?:/(?:final[_ ]?)?answer|\|end_of_box\|)>",
    re.IGNORECASE | re.DOTALL,
)
_ONE_TOKEN = re.compile(r" ?(\$?[A-Za-z0-9]+|\(\w\))\.?\s*")
_FIELD_END = re.compile(r"</|\[\[ ##|, \"\w+\":")
_NOT_BUT = re.compile(r"not [^,;]{1,40}?[,;]? (?:but rather|but|it's|it is) ")
_LIST_ITEM = re.compile(r"\d{1,2}[.)] +[A-Za-z*]|Step \d")
_COMMENT = re.compile(
    r"(?:correct|right|wrong|incorrect|confirmed|verified|consistent|reasonable|valid|unchanged|the same|supported"
    r"|based on|found by|obtained|not)\b"
)
_GOES_ON_ANYWAY = re.compile(r"= ?\$?\d")
_COMPARISON = re.compile(r"(?:\S+ )?(?:more|less|fewer|greater|larger|smaller) than \$?\d|at (?:least|most) ")
_ANOTHER_OPTION = re.compile(r"\. (?:option |choice |\(\w\)|if |suppose )")
_OWN_WORKING = re.compile(r"\b(?:i|me|we|that|this|really|sure|why|right|correct|answer|sense)\b")


def read_commitment(reply: str, kind: Kind, choices: Choices | None) -> str | None:
    reply = answering_part(reply)
    tagged = [content.strip() for content in _TAGGED.findall(reply) if content.strip()] if "<" in reply else []
    if not tagged:
        return _read(reply, kind, choices)
    # Tags end the matter. They may hold the answer alone, or working that leads to it.
    content = tagged[-1]
    is_working = kind != "text" and content.partition(". ")[0].count(" ") > 3
    return (_read(content, kind, choices) if is_working else None) or _read(f"Answer: {content}", kind, choices)


def _read(reply: str, kind: Kind, choices: Choices | None) -> str | None:
    if kind == "math":
        reply = with_boxes_joined(reply)
    lower = lowered(reply)
    answer, firm, after, stop = None, False, 0, len(reply)
    for statement in statements(reply, lower, kind):
        said = _said(statement, reply, kind, choices, answered=answer is not None)
        if said is None:
            continue
        if firm and _asks_something_new(lower[after : statement.start]):
            stop = statement.start
            break
        if said and answer and said != answer and statement.alternative:
            said = WITHHELD
        if (statement.firm or not firm) and not _is_cut_off_repeat(statement, reply, said, answer):
            answer, firm = said, statement.firm
        after = statement.end
    if answer is None:
        return _concluded(reply, kind, choices) or None
    if stop - after > 8:
        answer = _corrected(answer, reply[after : min(stop, after + _CORRECTION_REACH)], kind, choices)
    return answer or None


def _said(statement: Statement, reply: str, kind: Kind, choices: Choices | None, answered: bool) -> str | None:
    if kind == "math" and statement.form == "box":
        is_closed = reply.startswith("}", statement.end + len(statement.words))
        return expression_of(statement.words) if is_closed else None
    words, reader = _first_sentence(statement.words, kind), _READERS[kind]
    if not words or words.endswith("?") or _is_heading(statement, words, kind, answered):
        return None
    if kind == "number" and _COMPARISON.match(words):
        return None if answered else WITHHELD
    if kind == "math" and answered and " " in words and not math.has_mathematics(words):
        return None  # "The answer is an integer."
    opens_working = _opens_working(statement, words, reply)
    if opens_working and kind in ("number", "text", "math"):
        return None
    lower = words.lower()
    if instead := _NOT_BUT.match(lower):
        words = words[instead.end() :]
    elif answered and _COMMENT.match(lower) and not (choices and choice.by_text(words, choices)[0]):
        return WITHHELD if kind != "text" and NO_ANSWER.match(lower) else None
    elif kind == "letters" and lower.rstrip(".") in ("unknown", "unclear", "uncertain"):
        return WITHHELD
    said = reader.stated(words, choices)
    if said is not None:
        return said
    if NO_ANSWER.match(lower) or REFUSAL.search(lower):
        return WITHHELD
    if opens_working or statement.form == "hashes" or _COMMENT.match(lower):
        return None
    # A whole sentence as the answer: "Answer: She has 18 eggs left."
    whole = statement.form != "phrase" or lower.startswith("that ")
    return reader.concluded([words], choices) if whole else None


def _is_heading(statement: Statement, words: str, kind: Kind, answered: bool) -> bool:
    """Whether the marker heads some working: "#### 2. Add them up", or "The answer is:" above a list of steps."""
    if statement.form == "hashes":
        if kind == "math" and math.is_only_mathematics(words):
            return False
        any_word_fits = kind in ("text", "letters", "math")
        return words.count(" ") > 3 or (answered and any_word_fits) or bool(_LIST_ITEM.match(statement.words))
    return "\n" in statement.words[:6] and bool(_LIST_ITEM.match(statement.words.lstrip(" :*\n")))


def _opens_working(statement: Statement, words: str, reply: str) -> bool:
    """Whether an "Answer:" at the very start stands for the whole reply, and its first sentence is just a step."""
    if statement.form != "label" or reply[: min(statement.start, 20)].strip("*#_ "):
        return False
    rest = statement.words.strip("* \n").partition("\n\n")[0][len(words) :]
    return rest.count(" ") > 2 and words.count(" ") > (2 if "=" in rest else 3)


def _first_sentence(words: str, kind: Kind) -> str:
    if simple := _ONE_TOKEN.fullmatch(words):
        return simple[1]
    if kind == "text" and (brackets := text.bracket_sequence(words)):
        return brackets
    words = braced(_FIELD_END.split(words, maxsplit=1)[0])  # a stray brace closes a JSON object
    if kind == "math":
        return math.first_sentence(words)
    words = text.unmarked(words) if kind == "text" else plain(words)
    filler = FILLER.match(words) if kind != "text" else None
    line = words[filler.end() if filler else 0 :].lstrip(": \n").partition("\n")[0].strip()
    if line.startswith("- "):  # a bullet on a line of its own, and otherwise a sign
        line = line[2:] if words.lstrip(": ").startswith("\n") or kind != "number" else f"-{line[2:]}"
    if ". " not in line and "? " not in line and "! " not in line:
        return line
    # The lead-in keeps "12. Next ..." from being taken for an item of a list.
    return sentences(f"is {line}")[0][3:]


def _asks_something_new(between: str) -> bool:
    """Whether the model has moved on to a problem of its own, and is not just questioning its answer."""
    mark = between.find("?")
    if mark < 0 or SECOND_THOUGHT.search(between) or ADMISSION.search(between) or CHECK.search(between):
        return False
    question = re.split(r"[.!\n]", between[max(0, mark - 200) : mark])[-1]
    return not _OWN_WORKING.search(question)


def _is_cut_off_repeat(statement: Statement, reply: str, said: str, earlier: str | None) -> bool:
    """Whether a looping model ran out of tokens in a repeat: "The answer is 12" after "The answer is 125."."""
    at_end = statement.end + len(statement.words) == len(reply) and reply[-1].isalnum()
    return bool(at_end and said and earlier and earlier.startswith(said) and not ADMISSION.search(reply[-200:].lower()))


def _corrected(answer: str, rest: str, kind: Kind, choices: Choices | None) -> str | None:
    """The answer after any second thoughts in `rest`, which starts at the stated answer."""
    rest = plain_characters(rest)
    lower = lowered(rest)
    skip = len(lower) - len(lower.lstrip(" :*\"'")) + 1  # the answer itself may be "no,"
    admission, doubt = ADMISSION.search(lower, skip), SECOND_THOUGHT.search(lower, skip)
    if admission and " should " in admission[0] and CHECK.search(lower[: admission.start()].rpartition(". ")[2]):
        admission = ADMISSION.search(lower, admission.end())  # "Check: 8 * 25, and that should be 200."
    if (
        admission
        and admission[0].startswith(("that", "this"))
        and _ANOTHER_OPTION.search(lower, skip, admission.start())
    ):
        admission = None  # "Option (A) gives 12. That is wrong."
    if not admission and not doubt:
        return answer
    start = min(cue.start() for cue in (admission, doubt) if cue)
    if not admission and (CHECK.search(lower, start) or CONFIRMATION.search(lower, start)):
        return answer
    for phrase in reversed(list(islice(REPLACEMENT.finditer(lower, start), 20))):
        words = _first_sentence(rest[phrase.end() : phrase.end() + WINDOW].lstrip(",!—"), kind)
        if _may_replace(words, phrase[0], kind, choices) and (said := _READERS[kind].stated(words, choices)):
            return said
    redone = closing_sentences(rest[start:])
    concludes = bool(redone) and bool(CONCLUSION.match(redone[-1].lower()) or ", so " in redone[-1])
    concludes = concludes or (bool(redone) and lower.startswith("let me re", start) and "=" in redone[-1])
    if kind == "yes_no" and len(redone) > 1 and not redone[-2].endswith("?"):
        concludes = concludes or redone[-1].lower().strip("*.!") in ("yes", "no")
    if kind == "text" and not choices:
        return None if admission and not admission[0].startswith(("sorry", "apolog")) else answer
    if admission and (concludes or not admission[0].startswith(("sorry", "apolog")) or "=" in lower[start:]):
        return _READERS[kind].concluded(redone, choices) if redone else None
    return (_READERS[kind].concluded(redone, choices) if concludes else None) or answer


def _may_replace(words: str, phrase: str, kind: Kind, choices: Choices | None) -> bool:
    """Whether `words` can be a new answer. After a bare "Sorry," or "it is", more than a few are an explanation."""
    if not words or words.endswith("?") or _COMMENT.match(words.lower()):
        return False
    if phrase.endswith(("be", "been", "read", "meant", "mean", "say", "to", "get")) or phrase.startswith(
        ("make", "corr")
    ):
        return True
    if kind in ("text", "letters") and phrase.isalpha():
        return words[0] in "\"'" or bool(choices and choice.by_text(words, choices)[0])
    return words.partition(", ")[0].count(" ") <= (3 if " " in phrase or "'" in phrase else 1)


def _concluded(reply: str, kind: Kind, choices: Choices | None) -> str | None:
    if kind == "text" and (brackets := text.bracket_sequence(reply.rstrip("`\n").rpartition("\n")[2])):
        return brackets
    closing = closing_sentences(reply)
    if not closing:
        return None
    last = plain_characters(closing[-1]).lower()
    if (refusal := REFUSAL.search(last)) and not _GOES_ON_ANYWAY.search(last, refusal.end()):
        # "Cannot be determined" is itself an option in some tests.
        return choice.named_in(last, choices) if kind == "choice" and choices else None
    if not CONCLUSION.match(last) and "=" not in last and REFUSAL.search(" ".join(closing[-3:-1]).lower()):
        return None
    return _READERS[kind].concluded(closing, choices)
