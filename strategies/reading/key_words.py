"""Picking out what a question is about: its names and noun phrases, found from the small words around them."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from stepdial.text.numbers import DIGITS
from strategies.reading import words
from strategies.reading.numbers import NUMERAL
from strategies.reading.questions import AUXILIARY, QuestionParts

_TITLE = r"(?:Mrs?|Ms|Dr|St|Mt)\.? "
_NAME = rf"(?:{_TITLE})?[A-Z][\w'’-]+(?: (?:of (?:the )?|& )?[A-Z][\w'’-]+)*"
_PIECE = re.compile(rf"[$€£]?(?:{DIGITS})(?:-?[a-z]+)*|{_NAME}|{words.WORD.pattern}(?:/\w+)?|\S")
_SINGULAR = ("a", "an", "each", "every", "another", "one")
_DETERMINERS = (*_SINGULAR, "the", "his", "her", "their", "its", "my", "your", "our", "many", "much", "some", "of")
_STARTS_SUBJECT = re.compile(rf"|[,;:]|if|and|but|when|while|that|then|so|because|{AUXILIARY}")
_ENDS_SUBJECT = re.compile(rf"[.?,]|of|in|{AUXILIARY}")
_LONGEST_PHRASE = 3
_LONGEST_TERM = 60
_MAIN = 3


@lru_cache(maxsize=512)
def key_words(question: QuestionParts, main: bool = False) -> tuple[str, ...]:
    """The key words, best first: what is counted, asked about, repeated or named. `main` keeps the top few."""
    find = _english_terms if words.is_english(question.prose) else _long_words
    asked = words.content(question.ask)
    scores: Counter[str] = Counter()
    spelling: dict[str, str] = {}
    terms = [(question.counted, 9)] if question.counted else []
    terms += [term for line in question.prose.splitlines() for term in find(line, question.prose)]
    for term, weight in terms:
        head = words.stem(term.split()[-1])
        if head not in spelling:
            spelling[head] = term
            scores[head] += 2 * (weight > 1 and head in asked)
        scores[head] += weight
    ranked = [spelling[head] for head, _ in scores.most_common() if len(spelling[head]) <= _LONGEST_TERM]
    nouns = [term for term in ranked if any(term == other and weight > 1 for other, weight in terms)] if main else []
    return tuple((nouns if len(nouns) > 1 else ranked)[: _MAIN if main else None])


def _long_words(line: str, stem: str) -> Iterator[tuple[str, int]]:
    """The words of a line, weighted by length, which is the best guide where we do not know the small words."""
    for word in words.words(line):
        if len(word) > 3 and not words.UNSPACED.search(word):
            yield word, min(len(word), 8) - 3


def _english_terms(line: str, stem: str) -> Iterator[tuple[str, int]]:
    pieces = _PIECE.findall(words.uncapitalized(line, stem))
    at = 0
    while at < len(pieces):
        piece = pieces[at]
        phrase = _noun_phrase(pieces, at)
        if phrase:
            yield re.sub(r"['’]s$", "", " ".join(phrase)), 3
        elif piece[0].isupper() and len(piece) > 1 and words.is_content(piece):
            yield re.sub(r"['’]s$", "", piece), 3 + (" " in piece)
        elif _is_word(piece):
            yield re.sub(r"['’]s$", "", piece), 1
        at += len(phrase) or 1


def _is_word(piece: str) -> bool:
    return bool(words.WORD.fullmatch(piece)) and words.is_content(piece)


def _noun_phrase(pieces: list[str], at: int) -> list[str]:
    """The words from `at` that follow a determiner, a preposition or a number, up to where a verb seems to begin."""
    opener = pieces[at - 1] if at else ""
    after_preposition = opener in ("by", "in", "on", "for", "with") and not pieces[at].endswith("ing")
    if not (opener in _DETERMINERS or after_preposition or NUMERAL.fullmatch(opener.lstrip("$€£"))):
        return []
    phrase: list[str] = []
    for piece in pieces[at : at + _LONGEST_PHRASE]:
        plural = bool(re.search(r"[^siu'’]s$|^(?:people|children|men|women)$", piece))
        if not _is_word(piece) or piece[0].isupper() or (phrase and plural and opener in _SINGULAR):
            return _without_verb(phrase, pieces, at) if not _is_word(piece) else phrase
        phrase.append(piece)
        if plural:
            takes_object = pieces[at + len(phrase) :][:1] and pieces[at + len(phrase)] in _DETERMINERS[:-1]
            return phrase[:-1] if takes_object and len(phrase) > 1 else _up_to_past_tense(phrase)
    verb_follows = any(map(_is_word, pieces[at + len(phrase) :][:1]))
    return _up_to_past_tense(phrase) if verb_follows else _without_verb(phrase, pieces, at)


def _without_verb(phrase: list[str], pieces: list[str], at: int) -> list[str]:
    """The phrase without a last word that seems to be its verb, as in "a kitchen magnet pick up"."""
    following = "".join(pieces[at + len(phrase) :][:1])
    verb_follows = following.isalpha() and not words.is_content(following) and following not in words.FUNCTION_WORDS
    subject = _STARTS_SUBJECT.fullmatch(pieces[at - 2] if at > 1 else "") and not _ENDS_SUBJECT.fullmatch(following)
    ends_subject = at == 4 and pieces[3] == "of" and re.fullmatch(AUXILIARY, pieces[0])  # "would a bar of soap float"
    has_verb = subject or ends_subject or following in _DETERMINERS[:-1]
    if phrase and phrase[-1].endswith("ly") and verb_follows:
        return []
    if len(phrase) > 1 and not verb_follows and (has_verb or phrase[-1].endswith(("ing", "ly"))):
        phrase = phrase[:-1]
    return _up_to_past_tense(phrase)


def _up_to_past_tense(phrase: list[str]) -> list[str]:
    verbs = (
        n for n, word in enumerate(phrase) if n and re.search(r"[^e]ed$|^(?:left|sold|ate|spent|paid|cost)$", word)
    )
    return phrase[: next(verbs, len(phrase))]
