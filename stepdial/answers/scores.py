"""Reading a score out of some number, such as "4/5", which is no fraction."""

import re
from collections import Counter
from collections.abc import Sequence

_NUMBER = r"(?<![\d./])(\d{1,3}(?:\.\d{1,2})?)"
_OUT_OF = rf"{_NUMBER}\** ?(?:/|(?:stars? |points? )?out of|of) ?\**"
_END = r"(?![\d/]|\.\d)"
_IN_BRACKETS = re.compile(rf"\[\[ ?{_NUMBER}(?: ?/ ?\d+)? ?\]\]")
_SCORES = re.compile(r"\b(?:scor(?:e|es|ing)|rat(?:e|ing)|grad(?:e|ing)(?! school)|stars|marks?)\b", re.IGNORECASE)
_SCALE = re.compile(
    rf"(?:(?:[>\]}}]|\b[NXnx]) ?/ ?|\bout of |\b[01](?: \([^()]*\))?(?: ?[-–] ?| to | and ))(\d{{1,3}}){_END}"
)


def top_of_scale(rules: str, answers: Sequence[str], are_whole_numbers: bool = False) -> int | None:
    """The top score, if the rules ask for a score and they or the answers show its scale.

    Gold answers that `are_whole_numbers` say as much as the rules' asking does.
    """
    tops = Counter(int(found[-1][1]) for answer in answers if (found := re.findall(rf"{_OUT_OF}(\d+){_END}", answer)))
    is_asked_for = bool(_SCORES.search("\n".join([rules, *answers])))
    if tops:
        ((top, count),) = tops.most_common(1)
        is_one_scale = count >= 0.8 * tops.total() and 2 * count > len(answers)
        if is_one_scale and (is_asked_for or (are_whole_numbers and count > 1)):
            return top
    told = [sentence for sentence in re.split(r"\.\s", rules) if _SCORES.search(sentence) or "scale" in sentence]
    scales = [int(top) for sentence in told for top in _SCALE.findall(sentence)]
    if scales and is_asked_for:
        return max(scales)
    # A judge's "[[4]]" shows no scale, and ten is the usual one.
    return 10 if is_asked_for and _IN_BRACKETS.search("\n".join([rules, *answers])) else None


def scores_in(text: str, top: int) -> list[str]:
    """Each score that is written in double brackets or, with none, as so many out of `top`."""
    return _IN_BRACKETS.findall(text) or re.findall(rf"{_OUT_OF}{top}{_END}", text)
