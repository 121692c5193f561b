"""Reading yes or no."""

import re

from stepdial.answers.cues import CONCLUSION, FILLER, WITHHELD
from stepdial.answers.kinds import Choices
from stepdial.answers.markup import plain

_MEANING = {"yes": "yes", "true": "yes", "no": "no", "false": "no"}
# "No" before a noun ("no one", "no flips") is not an answer.
_ENDS = (
    r"(?= ?[^\w\s'/-]|'(?!\w)| ?$| - | (?:because|since|as|but|it|they|he|she|the|there|given|if|for|in|based"
    r"|due|unless|and|or)\b|/)"
)
_LEADING = re.compile(rf"(?:an? (?:\w+ )?|that )?[\"'(\[]?(yes\b|(?:no|true|false){_ENDS})[\"')\]]?")
_BOTH = re.compile(
    rf",? ?(?:or|/|and(?! no (?!at |depending )\w)|and(?= no{_ENDS}))(?: maybe)? ?[\"']?(?:yes|no|true|false)\b(?! one)"
    r"| (?:if|for|in|when) .*\b(?:and|but|or) (yes|no) (?:if|for|in|when|otherwise)\b"
)
_CLOSING = re.compile(
    r"(?:[,:—] ?| - |\b(?:so|say|is|it's|be|with) (?:an? )?)[\"']?(yes|no)[\"']?[.!]?$"
    r"|\b(?:statement|claim|it|this|that) is (true|false)[.!]?$|^[\"']?(yes|no)[\"']? is the (?:\w+ )?answer"
)
_INTERJECTION = re.compile(r"\w+\W+(?:wait|let me|that(?:'s| is) (?:right|correct|wrong|not right))")
_BOLD = re.compile(r"\*\*(yes|no|true|false)[.!]?\*\*(?! [a-z])")


def stated(words: str, choices: Choices | None = None) -> str | None:
    match = _LEADING.match(words.lower())
    if not match:
        return WITHHELD if words.lower().startswith(("both yes", "neither yes")) else None
    return WITHHELD if _BOTH.match(match.string, match.end()) else _MEANING[match[1]]


def concluded(sentences: list[str], choices: Choices | None = None) -> str | None:
    """The last yes or no that stands as a verdict. Nothing is inferred from a sentence that has neither word."""
    for place in reversed(range(len(sentences))):
        written = sentences[place].lower()
        if not any(word in written for word in _MEANING):
            continue
        text = plain(written).strip().removeprefix("yes or no:")
        answers_own_question = 1 < place < len(sentences) - 1 and sentences[place - 1].endswith("?")
        if text.endswith("?") or answers_own_question or _INTERJECTION.match(text):
            continue
        concludes = CONCLUSION.match(text)
        filler = FILLER.match(text, concludes.end() if concludes else 0)
        if (verdict := stated(text[filler.end() if filler else 0 :])) is not None:
            return verdict
        if (concludes or place == len(sentences) - 1) and (closing := _CLOSING.search(text) or _BOLD.search(written)):
            return WITHHELD if text.startswith("if ") else _MEANING[closing[closing.lastindex or 0]]
    return None
