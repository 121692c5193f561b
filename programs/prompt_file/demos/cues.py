"""What a prompt's own words ask of the reasoning, which no variant may contradict."""

import re

_CUE = (
    r"(?:(?:now|first|please|ok(?:ay)?),? )?(?:take a deep breath and )?(?:let['’]?s |let (?:us|me) )?"
    r"(?:think|reason|work|solve|go|break)"
    r"(?: (?:about|through|on|out|down|it|this|that|the|problem|question|carefully|in a))* step.by.step"
    r"(?: way)?(?: first| before (?:you )?(?:answer|respond|reply)(?:ing)?| to be sure we have the right answer)?"
)
# A sentence that says no more than "Let's think step by step".
CUE = re.compile(rf"(?:^|(?<=[.!?:*>}}] )|(?<=>)){_CUE}(?:[.:!]+(?=\s|$|<)|$)", re.IGNORECASE | re.MULTILINE)
_REASONING = r"(?:expla|reason|think|thought|justif|analy|rationale|work\b|steps\b)"
_AT_LENGTH = (
    r"\bin (?:\w+ )?(?:detail|depth)|\b(?:detailed|thorough(?:ly)?|in.depth|at length|exhaustive(?:ly)?)\b"
    r"|\bat least \w+ (?:sentences|steps|words|paragraphs)|\b(?:show|explain|justify) (?:all|every|each)\b"
)
_IN_SHORT = (
    r"\b(?:brief(?:ly)?|concise(?:ly)?|short)\b|\b(?:one|a single|two|1|2) (?:\w+ )?(?:sentences?|lines?)\b"
    r"|\b(?:at most|no more than|under) \w+ (?:sentences|steps|words)"
)
_DENIED = re.compile(r"\b(?:not|never|no|without|avoid)\b(?! more than)|n't", re.IGNORECASE)


def without_cues(text: str) -> str:
    """The text without its bare cues to reason. One that had a line or a paragraph to itself takes that along."""
    for cue in reversed(list(CUE.finditer(text))):
        before, after = text[: cue.start()].rstrip(" "), text[cue.end() :].lstrip(" ")
        if before[-1:] not in ("", "\n"):
            text = before + " " * (after[:1] not in ("", "\n", "<")) + after
        elif after[:1] in ("", "\n"):
            gap = max(before[len(before.rstrip("\n")) :], after.removesuffix(after.lstrip("\n")))
            text = gap.join(filter(None, (before.rstrip("\n"), after.lstrip("\n"))))
        else:
            text = before + after
    return text


def asks_for_length(rules: str) -> str | None:
    """The rule that asks for long reasoning, if there is one."""
    return _rule(rules, _AT_LENGTH)


def asks_for_brevity(rules: str) -> str | None:
    """The rule that asks for short reasoning, if there is one."""
    return _rule(rules, _IN_SHORT)


def asks_for_steps(rules: str) -> str | None:
    """The rule that asks for the working to be shown, and is more than a bare cue, if there is one."""
    return _rule(without_cues(rules), rf"{_AT_LENGTH}|step.by.step|\bshow (?:your|the) work")


def _rule(rules: str, demand: str) -> str | None:
    for sentence in re.split(r"(?<=[.!?}])\s+|\n", rules):
        found = re.search(demand, sentence, re.IGNORECASE)
        if found and re.search(_REASONING, sentence, re.IGNORECASE) and not _DENIED.search(sentence, 0, found.start()):
            return sentence.strip()
    return None
