"""Telling replies that reason their way to a short answer from free text, where no label says which they are."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from programs.prompt_file.replies.prose_format import closing_start, first_clause
from stepdial.answers.cues import CONCLUSION

_WORDS_OF_AN_ANSWER = 3
_WORDS_OF_A_CLOSING = 8
_STATES_IT = re.compile(
    r"\banswer(?: is\b|\**:)|\\boxed|^####|\[\[|\b(?!24/7)\d+ ?(?:/|out of) ?\d+\W*$", re.IGNORECASE
)
_CALCULATES = re.compile(r"[\d)] ?=[ $]*\d")
_A_VALUE = re.compile(r"\W*(?:\d[\d.,/]*|yes|no|true|false|[A-E])\W*", re.IGNORECASE)
_GREETS = re.compile(r"\W*(?:hi|hello|hey|dear|thanks?|sorry|sure|certainly|well|first|okay|ok)\b", re.IGNORECASE)
_SPEAKS_TO_SOMEONE = re.compile(r"\b(?:your?|we|us|our|please)\b", re.IGNORECASE)
_NO_ANSWERS = re.compile(
    r"\b(?:id|ref\w*|(?:ticket|order)(?! (?:total|type))|phone|e?mail|regards|source|confidence|note"
    # These are words of a sentence, which the next reply may put otherwise.
    r"|is|so|thus|therefore)\b",
    re.IGNORECASE,
)
_ENDS_WITH = re.compile(r"\b(?i:end|finish)\b[^.\n]{0,30}\b(?:with|form|line):? [\"'`*]*([A-Z]\w*(?: \w+)?):")
_ENUMERATION = re.compile(r"\b\w+(?:, \w+){0,50},? (?:or|and) \w+")
# A sentence about anything may have one of these.
_COMMON_WORDS = {"the", "a", "an", "to", "it", "is", "in", "of", "be", "that", "this", "for", "with", "on", "not"}
_ASKS_FOR_PROSE = re.compile(
    r"\b(?:summar(?:i[sz]e|y)|translate|rewrite|paraphrase|(?:reply|respond) to)"
    r"|\b(?:support|service) (?:agent|assistant)"
    r"|\b(?:write|draft|compose) (?:an?|the) (?:\w+,? ){0,3}(?:reply|response|e?mail|letter|description|story|post)",
    re.IGNORECASE,
)
_ASKS_FOR_AN_ANSWER = re.compile(
    r"step.by.step|final answer|answer is|classif|categor|\blabel|(?:one|single) word|yes or no", re.IGNORECASE
)


def asks_for_prose(rules: str) -> bool:
    return bool(_ASKS_FOR_PROSE.search(rules) and not _ASKS_FOR_AN_ANSWER.search(rules))


def state_answers(replies: Sequence[str], rules: str) -> bool:
    """Whether most of the replies end on a short answer."""
    closings = [reply[closing_start(reply) :].strip() for reply in replies]
    return 2 * sum(map(_states_an_answer, replies, closings)) > len(replies) or _are_labels(closings, rules)


def closing_label(replies: Sequence[str], labels: Mapping[str, Sequence[str]]) -> str | None:
    """The label of a last line such as "Tier: box", which has a few words that are no reference or signature."""
    for name, values in labels.items():
        is_last = nearly_all(f"{name}:" in reply.replace("*", "").rstrip().rpartition("\n")[2] for reply in replies)
        is_short = nearly_all(0 < len(value.split()) <= _WORDS_OF_AN_ANSWER for value in values)
        if is_last and is_short and not _NO_ANSWERS.search(name):
            return name
    return None


def told_closing_label(rules: str) -> str | None:
    """The label that the rules ask a reply to end with, as in "End with Tier: NAME"."""
    told = None if asks_for_prose(rules) else _ENDS_WITH.search(rules)
    return told[1] if told and not _NO_ANSWERS.search(told[1]) else None


def closing_choices(replies: Sequence[str], rules: str) -> list[str]:
    """The words of the rules that the replies choose among, as in "That goes to the gears bench"."""
    closings = [reply[closing_start(reply) :].casefold() for reply in replies]
    if asks_for_prose(rules) or not nearly_all(not _SPEAKS_TO_SOMEONE.search(each) for each in closings):
        return []
    words = [[word for word in re.findall(r"\w+", closing) if word not in _COMMON_WORDS] for closing in closings]
    listed = [re.split(r",? (?:or|and) |, ", each) for each in _ENUMERATION.findall(rules.casefold())]
    told = {*re.findall(r"\w+", rules.casefold())}
    for choices in (*listed, sorted({each[-1] for each in words if each} & told)):
        named = [{*choices} & {*each} for each in words]
        if nearly_all(len(each) == 1 for each in named) and len(set().union(*named)) > 1:
            return [choice for choice in choices if choice not in _COMMON_WORDS]
    return []


def open_with_answers(replies: Sequence[str], rules: str, golds: Collection[str]) -> bool:
    """Whether the replies give a short answer and then their reasons."""
    heads = list(map(_head, replies))
    known = {_words(gold) for gold in golds} - {""}
    if nearly_all(_words(head) in known or _A_VALUE.fullmatch(head) or _STATES_IT.search(head) for head in heads):
        return True
    return not known and _are_labels(heads, rules)


def nearly_all(cases: Iterable[object]) -> bool:
    """A few logged replies may be odd, so what four in five of them have is the format."""
    truths = list(map(bool, cases))
    return 5 * sum(truths) >= 4 * len(truths)


def _states_an_answer(reply: str, closing: str) -> bool:
    is_brief = len(closing.split()) <= _WORDS_OF_A_CLOSING
    concludes = is_brief and (CONCLUSION.match(closing.lower()) or _A_VALUE.fullmatch(closing))
    is_bare = len(reply.split()) <= _WORDS_OF_AN_ANSWER
    return bool(is_bare or concludes or _STATES_IT.search(closing) or _CALCULATES.search(reply))


def _head(reply: str) -> str:
    """The words that a reply opens with, if they could be its answer."""
    head, start = first_clause(reply)
    rest = reply[start:].strip()
    is_a_list = re.search(r"\n\s*2[.)] ", reply)
    has_a_later_answer = _STATES_IT.search(rest[closing_start(rest) :])
    is_short = len(_words(head).split()) <= _WORDS_OF_AN_ANSWER
    return head if rest and is_short and not (is_a_list or has_a_later_answer or _GREETS.match(head)) else ""


def _are_labels(texts: Sequence[str], rules: str) -> bool:
    """Whether these are words that the rules list. A heading or a signature would be the same in every reply."""
    labels = [words for words in map(_words, texts) if 0 < len(words.split()) <= _WORDS_OF_AN_ANSWER]
    told = {label for label in labels if re.search(rf"(?<!\w){re.escape(label)}(?!\w)", rules, re.IGNORECASE)}
    return len(told) > 1 and nearly_all(_words(text) in told for text in texts)


def _words(text: str) -> str:
    return re.sub(r"(?i)^\W*(?:the )?(?:final )?answer is\W*|^[\W_]+|[\W_]+$", "", text).casefold()
