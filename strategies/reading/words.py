"""Words: which ones carry a text's content, and setting them into a sentence."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import pairwise

from strategies.reading.numbers import NUMERAL, known

WORD = re.compile(r"[^\W\d_](?:[^\W_]|[\u0300-\u036f\u0900-\u0963\u0970-\u0dff]|['’-](?=[^\W\d_]))*")
# Chinese, Japanese and Thai put no spaces between words.
UNSPACED = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")
FUNCTION_WORDS = frozenset(
    """
    a about above across after again against all almost along already also although altogether always am among
    an and another any anyone anything are aren't around as at away back be because been before behind being
    below between both but by can can't cannot could couldn't did didn't do does doesn't doing don't down during
    each either else enough even ever every everyone exactly few first following for from had has hasn't have
    having he he'll he's her here hers herself him himself his how however i i'm i've if in instead into is
    isn't it it's its itself just last later let many may me might more most much must my neither never next no
    none nor not nothing now of off often on once one only onto or other others our out over own per please same
    second several shall she she'll she's should since so some someone something still such than that that's the
    their them themselves then there there's these they they're third this those though through to today
    together too toward towards under unless until up upon us very was wasn't we well were what what's when
    where whether which while who whom whose why will with within without won't would wouldn't yes yesterday yet
    you your
    """.split()  # noqa: SIM905
)
_PLAIN_WORDS = frozenset(
    """
    able amount answer bought buy buys calculate came choices classify come comes decided decides determine end
    find get gets getting give given gives gave go goes going got keep know knows like likely made make makes
    making mean means need needed needs new note number percent put puts question said says see sees take taken
    takes took total use used uses want wanted wants went
    """.split()  # noqa: SIM905
)
_SENTENCE_OPENERS = FUNCTION_WORDS | frozenset(
    """
    adding combined combining concatenating currently dividing eventually finally half initially joining last
    meanwhile multiplying originally overall people putting subtracting taking therefore thus total twice using
    """.split()  # noqa: SIM905
)
_SURELY_ENGLISH = frozenset(
    """
    the of and to is are how what does has have that with it he she they this you would
    """.split()  # noqa: SIM905
)
_KEEPS_CAPITAL = re.compile(r"(?:I|May|Will(?! (?:the|an?|he|she|they|it) ))\b|[A-Z](?: ?[-+*/=]| (?:is|has|and) |\d)")


def words(text: str) -> list[str]:
    return WORD.findall(text)


def plain(word: str) -> str:
    return word.lower().replace("’", "'")


def stem(word: str) -> str:
    """Enough of a word to match its plural, its possessive and most of its tenses."""
    return re.sub(r"(?<=\w\w)(?:'s|ies|es|s|e|y)$|(?<=\w{3})(?:ied|ed|ings?)$", "", plain(word))


def is_content(word: str) -> bool:
    common = plain(word) in FUNCTION_WORDS or plain(word) in _PLAIN_WORDS
    return len(word) > 2 and not common and not NUMERAL.fullmatch(word)


def content(text: str) -> set[str]:
    """What a text talks about, for comparing it with another: word stems, or characters where there are no spaces."""
    return {stem(word) for word in words(UNSPACED.sub(" ", text)) if is_content(word)} | set(UNSPACED.findall(text))


def is_english(text: str) -> bool:
    found = [plain(word) for word in words(text)]
    share = sum(word in FUNCTION_WORDS for word in found) / max(len(found), 1)
    return share >= 0.34 or (share >= 0.15 and not _SURELY_ENGLISH.isdisjoint(found))


def length(text: str) -> int:
    """The number of words. In a script with no spaces, two characters count as one."""
    return len(UNSPACED.sub(" ", text).split()) + len(UNSPACED.findall(text)) // 2


def listed(items: Sequence[str], last: str = "and") -> str:
    return f"{', '.join(items[:-1])} {last} {items[-1]}" if len(items) > 1 else "".join(items)


def quoted(items: Sequence[str]) -> str:
    return listed([f'"{item}"' for item in items])


def unstopped(sentence: str) -> str:
    return re.sub(r"""(?<![ap]\.m)[\s.,;:!。！，；।]+(["”']?)$""", r"\1", sentence.strip())


def stopped(sentence: str) -> str:
    sentence = sentence.strip().rstrip(",;:，；")
    if re.search(r"""[.!?。！？।؟]["”'’)]*$""", sentence):
        return sentence
    return sentence + ("。" if UNSPACED.match(sentence[-1:]) else ".")


def capitalized(sentence: str) -> str:
    """The sentence with a capital, unless it begins with a variable such as x."""
    return sentence if re.match(r"[b-z]\b|a ?[-+*/=]", sentence) else sentence[:1].upper() + sentence[1:]


def uncapitalized(sentence: str, context: str) -> str:
    """The sentence with a small first letter, to go inside another. A word that may be a name keeps its capital."""
    match = WORD.match(sentence)
    if not match or any(map(str.isupper, match[0][1:])) or _KEEPS_CAPITAL.match(sentence):
        return sentence
    word = match[0]
    common = plain(word) in _SENTENCE_OPENERS or NUMERAL.fullmatch(word.partition("-")[0])
    named = re.search(rf"[a-z,] {re.escape(word)}\b", context)
    gerund = re.match(r"\w{3,}ing (?:the|an?|both|by|\d+)\b", sentence)
    if common or (not named and (gerund or word.lower().removesuffix("s") in _lower_case_words(context))):
        return sentence[0].lower() + sentence[1:]
    return sentence


@lru_cache(maxsize=64)
def _lower_case_words(context: str) -> frozenset[str]:
    return frozenset(word.removesuffix("s") for word in words(context) if word.islower())


@lru_cache(maxsize=4096)
def mentions(text: str, source: str) -> bool:
    """Whether the text takes up a word, a number or a run of small words from the source."""
    run = {*pairwise(map(plain, words(text)))} & {*pairwise(map(plain, words(source)))}
    return bool(content(text) & content(source) or known(text) & known(source) or len(run) > 1)


def replaced(text: str, replacements: Mapping[str, str]) -> str:
    """The text with each pattern replaced in turn, whatever its case."""
    for wordy, short in replacements.items():
        text = re.sub(wordy, short, text, flags=re.IGNORECASE)
    return text
