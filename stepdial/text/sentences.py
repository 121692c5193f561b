"""Splitting a rationale into steps: one sentence a step, each on one line."""

import re

from stepdial.text.latex import Shield, formulas

_ALWAYS_CONTINUES = frozenset(
    "mr mrs ms dr prof mt sr fr rev gen capt lt sgt col gov sen messrs e.g i.e vs viz cf approx".split()  # noqa: SIM905
)
_BEFORE_NUMBER = frozenset(
    "no nos rs re fig eq eqn vol ch sec p pp ca est jan feb mar apr jun jul aug sep sept oct nov dec".split()  # noqa: SIM905
)
_MAY_END = frozenset("etc inc ltd co corp jr st ave blvd dept bros al".split())  # noqa: SIM905
# After "U.S." or "B.", only a word that usually opens a sentence shows that the stop also ends one.
_OPENERS = frozenset(
    """a adding after all also an and as at because before both but by check each finally first for from hence her
    here his how however i if in it its let next no now on our she he since so step that the their then there therefore
    these they this those thus to we what when which while with yes you""".split()  # noqa: SIM905
)
_NAMES_A_LETTER = frozenset(
    """is are be was in with than to of or and letter option choice point vitamin plan grade class group type train
    pipe car box bag set team machine company""".split()  # noqa: SIM905
)

_CLOSERS = "\"'”’)\\]*_」』）»"
_STOP = re.compile(rf"(?<![.!?…])([.!?…]++)[{_CLOSERS}]*+ |[。！？]++[{_CLOSERS}]*+ ?")
_MARKER = re.compile(
    r"(?:[-*+–](?= )|[•‣◦▪]|#{1,3}(?= )|\(?\d{1,2}\)(?= [^-+*/×÷=])|\d{1,2}\.(?= )"
    r"|(\*\*)?step \d{1,3}(?(1)(?:[:.]\*\*|\*\*:?)|(?:[:)]|\.(?!\d)| [-–—](?= ))))(?: |$)?",
    re.IGNORECASE,
)
_ITEM_NUMBER = re.compile(r"(\d{1,2})\. ")
_LAST_WORD = re.compile(r"(?:(\w+) )?[^\w ]*([^\W\d_]+(?:\.[^\W\d_]+)*)$")
_NEXT_WORD = re.compile(r"[\"'“‘(\[*_]{0,4}(\w{1,20}|.?)(\.?)")
_CLOSING = re.compile(
    r"(?:(?:so|thus|therefore|hence|then|and|finally|in conclusion),? ){0,2}"
    r"(?:(?:(?:the|my|our) )?(?:(?:final|correct|right) )?(?:answer|ans|correct option|correct choice)"
    r"(?: is\b:?| ?[:=]| -)|#### ?|(?=\$?\\boxed))(.*)",
    re.IGNORECASE,
)
_WORKING = re.compile(
    r"[=≈;]|\d ?[+*×÷^] ?[\d$(]|\d [-−/x] [\d$(]|\\(?:times|cdot|div)|, [a-z]{2}"
    r"|\b(?:because|since|as|which|that|so|by|if|when|plus|minus|times)\b(?![\"'”’]?\.?$)"
)


def split_steps(rationale: str) -> list[str]:
    """The sentences of a rationale, without a closing "The answer is ...", which the prompt adds itself."""
    return without_closing(sentences(rationale))


def step_lines(text: str) -> list[str]:
    """Like `split_steps`, for a text that has one step on each line, however many sentences that is."""
    shield = Shield()
    lines = (" ".join(line.split()) for line in shield.hide(text).splitlines())
    steps = (shield.restore(line[_after_markers(line, 0) :]) for line in lines)
    return without_closing([step for step in steps if step])


def without_closing(steps: list[str]) -> list[str]:
    while steps:
        if _stated_answer(steps[-1]) is not None:
            del steps[-1]
        elif len(steps) > 1 and _stated_answer(steps[-2]) == "" and _is_bare(steps[-1], most_words=3):
            del steps[-2:]  # "Answer:" with its value on the next line
        else:
            break
    return steps


def sentences(text: str) -> list[str]:
    """Every sentence of `text`, with single spaces and without list markers. A line break ends one, except in LaTeX."""
    shield = Shield()
    found: list[str] = []
    for line in shield.hide(text).splitlines():
        for sentence in map(shield.restore, _split_line(" ".join(line.split()))):
            leads_up = found and _is_display(sentence) and re.match("[A-Za-z:,]", found[-1][-1:])
            found.append(f"{found.pop()} {sentence}" if leads_up else sentence)
    return found


def _is_display(sentence: str) -> bool:
    return sentence.startswith(("$$", "\\[", "\\begin")) and bool(formulas(sentence))


def _split_line(line: str) -> list[str]:
    found = []
    start = _after_markers(line, 0)
    item = _ITEM_NUMBER.match(line)
    next_item = int(item[1]) + 1 if item else 1 if ". 2. " in line else None
    for stop in _STOP.finditer(line):
        if stop.start() > start and stop.end() < len(line) and _ends_sentence(line, start, stop):
            found.append(line[start : stop.end()].rstrip())
            # Inside a line, "12." is a list's marker only in its turn; otherwise it is a sentence.
            item = _ITEM_NUMBER.match(line, stop.end())
            in_turn = item is not None and int(item[1]) == next_item
            start = _after_markers(line, stop.end()) if in_turn or not item else stop.end()
            next_item = int(item[1]) + 1 if item and in_turn else next_item
    return [*found, line[start:]] if start < len(line) else found


def _after_markers(line: str, position: int) -> int:
    while marker := _MARKER.match(line, position):
        if marker[0][0] in "-+*–" and len(marker[0]) == 2 and _is_sign(line, marker.end()):
            break
        position = marker.end()
    return position


def _is_sign(line: str, position: int) -> bool:
    """Whether the dash ahead of `position` continues a sum, as in "+ 3 = 8", and so is no bullet."""
    return re.match(r"[\d.]+ ?=", line[position : position + 20]) is not None


def _ends_sentence(line: str, start: int, stop: re.Match[str]) -> bool:
    if not stop[1]:
        return True
    following = _NEXT_WORD.match(line, stop.end())
    assert following
    word, dotted = following.groups()
    if _ITEM_NUMBER.fullmatch(line, start, stop.end()):
        return True
    if word[:1] in "=+*/×÷^,;:)" and not _MARKER.match(line, stop.end()):
        return False
    before = _LAST_WORD.search(line[max(start, stop.start() - 24) : stop.start()])
    if stop[1] != "." or stop[0] != ". ":
        factorial = stop[1] == "!" and not before
        return word[:1].isupper() or not (word[:1].islower() or factorial or stop[1][-1] == "…" or ".." in stop[1])
    if not before:
        return True
    previous, last = before[1] or "", before[2]
    name, opens = last.lower(), word[:1].isupper() and word.lower() in _OPENERS and not (dotted and len(word) == 1)
    if name in _ALWAYS_CONTINUES and (name != "ms" or last == "Ms"):
        return False
    if name in _BEFORE_NUMBER and word[:1].isdigit():
        return name in ("no", "sec", "p") and last.islower() and previous.lower() not in ("see", "on")
    if name in ("a.m", "p.m", "etc"):
        return opens or (word[:1].isupper() and not word.isupper() and not word.endswith("day"))
    if "." in name or name in _MAY_END:
        return opens
    if len(last) == 1 and last.isupper():
        names_a_letter = previous.lower() in _NAMES_A_LETTER and last in "ABCDEPQXYZ"
        return opens or word[:1].isdigit() or (names_a_letter and not (dotted and len(word) == 1))
    # A lower-case word after a unit ("5 ft. tall") continues; after a full word, the writer just uses no capitals.
    return not word[:1].islower() or len(word) == 1 or len(last) > 4 or (word in _OPENERS and not previous.isdigit())


def _stated_answer(sentence: str) -> str | None:
    """The value in a sentence that only states the answer."""
    match = _CLOSING.fullmatch(sentence.replace("**", ""))
    return match[1].strip() if match and _is_bare(match[1], most_words=6) else None


def _is_bare(value: str, most_words: int) -> bool:
    return value.count(" ") <= most_words and not _WORKING.search(value)


def without_calculator_marks(rationale: str) -> str:
    """The rationale without GSM8K's marks, such as <<2+2=4>>."""
    return re.sub(r"<<[^<>]*>>", "", rationale)
