"""Reading one of several options, given by its label, its text or its value."""

import re
from functools import lru_cache

from stepdial.answers import number
from stepdial.answers.cues import CONCLUSION, OR, WITHHELD
from stepdial.answers.kinds import Choices
from stepdial.answers.labels import label_named, normalised, option_key, same_number
from stepdial.answers.languages import with_english_endorsements
from stepdial.answers.markup import plain
from stepdial.text.numbers import NUMBER, canonical_form

_NAMED = r"(?i:(?:the )?(?:option|choice|letter|answer):? )"
_ENDS = r"(?![^\W\u3040-\ud7af])"  # Chinese, Japanese and Korean put no space after a label
_MARKED = re.compile(rf"{_NAMED}?[(\[\"']? ?([^\W_]) ?[)\]\"']{_ENDS}|{_NAMED}([^\W_]){_ENDS}")
_BARE = re.compile(
    rf"(?![AI] (?!(?:because|since|as|or|and|which|is|but|given|with|for)\b)[a-z])([A-Z])(?!'){_ENDS}|([a-z])"
    r"(?= ?[^\w '/]|$| (?:or|because|since)\b)"
)
_MENTION = re.compile(
    rf"(?<![\w)])[(\[]([A-Za-z])[)\]]|\b{_NAMED}([A-Z]|[b-z])\b|(?:^|(?<= ))([A-Z])(?=\)| is (?:the )?"
    r"(?:correct|right|best))"
    r"|(?:\b(?:is|be|with|choose|pick|select|so|So|therefore|Therefore|thus|Thus|hence|Hence|or)"
    r"|'s)[,:]? ([A-Z])(?=\.?$|,| or )"
)
_PREDICATE = re.compile(rf"\bis {_NAMED}?\(\w\)")
_JOINED = re.compile(rf"{OR}|,? and |, ?| ?[/&] ?|(?:[选選]?[项項])? ?(?:或者?|[和与、]) ?")
_STARTS_CLAUSE = re.compile(
    r".{0,30}?\b(?:is|are|would|does|do|has|have)(?:n't)?\b| ?[\u4e00-\u9fff]{3}"
    r"|[、和与A-Z项均都]{0,12}(?:[错錯]|不[对正符])"
)
_BEFORE_A_LABEL = re.compile(r"^(?:\$(?=\(?[A-Za-z]\b)|[选選][项項] ?)")
_REJECTED_BEFORE = re.compile(
    r"(?:\bnot|n't|\bnor|\bneither|\bthan|\bout|\beliminat\w+|\bunlike|\binstead of)(?: be)?(?: options?)? $"
)
_REJECTED_AFTER = re.compile(
    r"[^,;(]{0,30}?\b(?:(?:is|are|seems?|would be) (?:too|wrong|incorrect|false|out|ruled|impossible)|not"
    r"|cannot|fails?|\w+n't)\b"
)
# "non-spam", "no sign of spam", "does not look like spam", and the second half of "positive/neutral"
_NEGATED = re.compile(
    r"(?:\bnon[- ]|\banti-|\w/|(?:\bnot|n't|\bnever|\bunlikely|\bno(?= (?:sign|evidence|indication|hint|trace)))"
    r"(?: (?!(?:but|so|and|because|thus|hence|therefore|is|it's|just|only|rather)\b)[\w']+){0,4} )$"
)
_ENDORSED = re.compile(
    r"[^,;(]{0,40}?(?:\bis (?:the )?(?:correct|right|best|answer|closest)|[:-] correct|\(correct|[✓✔✅])"
)
_ARTICLE = re.compile(r"^(?:an?|the) (?=\w)")
_NONE_OF = re.compile(r"none of (?:them|(?:the|these) (?:above|(?:given |listed )?(?:answer )?(?:options|choices)))")
_CONTINUES = re.compile(r"[\w+#%]|[.,/:-]\w| ?[-+*/×=^] ?\d")


def stated(words: str, choices: Choices | None) -> str | None:
    """The option that `words` open with. A label wins over a text that contradicts it."""
    label, rest = _leading(_BEFORE_A_LABEL.sub("", words), choices)
    if not label:
        return _only(_mentioned(words, choices)) or by_value(number.stated(words), choices)
    if rest and choices:
        same, after = by_text(rest.lstrip(".:) -"), {label: choices[label]})
        rest = after if same else rest
    return WITHHELD if has_rival(label, rest, choices) else label


def concluded(sentences: list[str], choices: Choices | None) -> str | None:
    """The option that the closing sentences single out, or else the one that the reply opens with."""
    texts = [with_english_endorsements(plain(sentence)).strip(" -") for sentence in sentences[-8:]]
    listed = sum(bool(_MARKED.match(text)) or text[1:] == "." for text in texts) > 1
    for back, text in enumerate(reversed(texts)):
        if text.endswith("?"):
            continue
        if endorsed := _mentioned(text, choices, endorsed=True):
            return _only(endorsed)
        concludes = CONCLUSION.match(text.lower())
        if concludes or (back < 2 and not listed) or (not back and _PREDICATE.search(text)):
            if mentioned := _mentioned(text, choices):
                return _only(mentioned)
            if concludes:
                break
    opening = _BEFORE_A_LABEL.sub("", plain(sentences[0]).strip())
    label, rest = _leading(opening, choices)
    if label and not listed and not rest.strip(" .)!"):
        return label
    if label and not listed and (_MARKED.match(opening) or opening[1:2] in ":,") and not _REJECTED_AFTER.match(rest):
        return stated(opening, choices)
    if listed or not choices or texts[-1].endswith("?") or texts[-1].startswith("If "):
        return None
    return named_in(texts[-1], choices) or by_value(number.concluded(sentences[-1:]), choices)


def by_text(words: str, choices: Choices) -> tuple[str | None, str]:
    """The option with the longest text that `words` open with, and the words after it."""
    said = _comparable(normalised(words).lstrip("\"'"))
    keys = {label: _key(text) for label, text in choices.items()}
    fits = [
        label for label, key in keys.items() if key and said.startswith(key) and not _CONTINUES.match(said, len(key))
    ]
    if not fits:
        return None, words
    label = max(fits, key=lambda label: len(keys[label]))
    return label, said[len(keys[label]) :].lstrip("\"'")


def has_rival(label: str, rest: str, choices: Choices | None) -> bool:
    """Whether `rest` goes on to offer a second option, as in "(B) or (C)"."""
    joint = _JOINED.match(rest)
    if not joint:
        return False
    words = rest[joint.end() :]
    other, after = _leading(words, choices)
    return other not in (None, label) and ("or" in joint[0] or not _STARTS_CLAUSE.match(after))


def named_in(sentence: str, choices: Choices) -> str | None:
    """The one option whose text `sentence` holds and does not reject. Options that are numbers go by value instead."""
    said, found = _comparable(normalised(sentence)), set()
    for label, text in sorted(choices.items(), key=lambda option: -len(option[1])):
        key = _key(text)
        start = said.find(key) if len(key) > 1 and not NUMBER.fullmatch(key) else -1
        end = start + len(key)
        if start >= 0 and not (start and said[start - 1].isalnum()) and not _CONTINUES.match(said, end):
            before = re.sub(r"\b(?:an?|the) $", "", said[:start])
            if not _rejected(before, said[end:]) and not _NEGATED.search(before[-60:]):
                found.add(label)
            said = said.replace(key, "_")
    return _only(found)


def by_value(value: str | None, choices: Choices | None) -> str | None:
    if not value or not choices:
        return None
    return _only({label for label, text in choices.items() if (own := _value(text)) and same_number(own, value)})


def _leading(words: str, choices: Choices | None) -> tuple[str | None, str]:
    marked = _MARKED.match(words)
    if marked and (label := label_named(marked[1] or marked[2], choices)):
        return label, words[marked.end() :]
    bare = _BARE.match(words)
    letter = label_named(bare[0], choices) if bare else None
    if choices and not (letter and len(words.rstrip(". ")) == 1):
        label, rest = by_text(words, choices)
        if label and not (letter and len(_key(choices[label])) == 1):
            return label, rest
    return letter, words[1:]


def _mentioned(sentence: str, choices: Choices | None, endorsed: bool = False) -> set[str]:
    found = set()
    for match in _MENTION.finditer(sentence):
        label = label_named(match[match.lastindex or 0], choices)
        before, after = sentence[max(0, match.start() - 30) : match.start()].lower(), sentence[match.end() :].lower()
        if label and not _rejected(before, after) and (not endorsed or _ENDORSED.match(after)):
            found.add(label)
            if (
                has_rival(label, sentence[match.end() :], choices)
                or match[0].startswith("or")
                or before.endswith(" or ")
            ):
                found.add("another")
    return found


def _rejected(before: str, after: str) -> bool:
    return bool(_REJECTED_BEFORE.search(before[-30:]) or _REJECTED_AFTER.match(after))


def _only(labels: set[str]) -> str | None:
    return None if not labels else next(iter(labels)) if len(labels) == 1 else WITHHELD


@lru_cache(maxsize=4096)
def _key(option: str) -> str:
    return _comparable(option_key(plain(option)))


def _comparable(text: str) -> str:
    return _ARTICLE.sub("", _NONE_OF.sub("none of these", text))


@lru_cache(maxsize=4096)
def _value(option: str) -> str | None:
    """The value of an option that is one number with a unit or a currency."""
    text = plain(option)
    numbers = list(NUMBER.finditer(text))
    if len(numbers) != 1 or text[: numbers[0].start()].strip() or any(sign in text for sign in "√π^"):
        return None
    return canonical_form(numbers[0])
