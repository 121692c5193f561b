"""The paper's reader: the first thing that fits the format, as Auto-CoT cleans a few-shot reply.

It follows `answer_cleansing` in amazon-science/auto-cot at 63469b8, faults included: only that capitalisation of "The
answer is" counts, and an option's letter is found even inside a word. The paper has no text or math; a line fits those.
"""

import re

from stepdial.answers.kinds import Choices, Kind
from stepdial.answers.labels import canonical, trimmed

_TRIGGER = "The answer is"
_NUMBER = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")
_WORD_BREAK = re.compile(r"""[\s"'.:,]+""")


def read_as_paper(reply: str, kind: Kind, choices: Choices | None) -> str | None:
    """The first fit after the last "The answer is", or the reply's last fit when it has no such words."""
    _, triggered, rest = reply.rpartition(_TRIGGER)
    fits = _fits(rest, kind, choices)
    if not fits:
        return None
    fit = fits[0 if triggered else -1]
    return (fit or None) if kind == "letters" else canonical(fit, kind, choices)


def _fits(text: str, kind: Kind, choices: Choices | None) -> list[str]:
    if kind == "number":
        return _NUMBER.findall(text.replace(",", ""))
    if kind == "choice":
        labels = set(choices or "ABCDE")
        return [character for character in text if character in labels]
    if kind == "yes_no":
        return [word for word in _WORD_BREAK.split(text.lower()) if word in ("yes", "no")]
    if kind == "letters":
        return ["".join(text.replace('"', "").replace("'", "").replace(".", "").split())]
    if kind == "math":
        return [line for line in map(str.strip, text.replace(".\n", "\n").rstrip(". ").splitlines()) if line]
    return [trimmed(line) for line in text.splitlines() if trimmed(line)]
