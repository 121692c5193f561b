"""Which of a model's own rationales may be a demo, by the limits of Zhang et al. (2022)."""

from __future__ import annotations

import re

from stepdial.answers import Kind, same_answer
from stepdial.answers.markup import plain
from stepdial.answers.scope import answering_part
from stepdial.demos import Demo
from stepdial.text.numbers import NUMBER, canonical_form
from stepdial.text.sentences import sentences, split_steps

MOST_WORDS = 60
LAST_WORDS = 10

_HEADING = re.compile(
    r"#{1,6} (?![-$\d.,]+$).*|(?:\d+\. |[-*] )?\*\*[^*=]*[^*=.]\*\*|\**Step \d+\b[^=]*", re.IGNORECASE
)
_ENDED = re.compile(r"(?:[.!。][*_\"'”’)]*|\\boxed\{.*\}[\s$\\\])]*|\\\]|\$\$)\Z")


def most_steps(kind: Kind) -> int:
    return 7 if kind == "letters" else 5


def is_short(question: str) -> bool:
    return len(question.split()) <= MOST_WORDS


def demo_or_fault(question: str, rationale: str, answer: str, kind: Kind) -> Demo | str:
    """The demo, or what is wrong with it, worded to follow a count: "3 had no answer"."""
    if fault := fault_of(rationale, kind):
        return fault
    if not answer.strip():
        return "had no answer"
    text = "\n".join(_lines(answering_part(rationale)))
    if kind == "number" and not _ends_with_number(text, answer):
        return "did not end on their answer"
    return Demo.from_text(question, text, answer)


def fault_of(rationale: str, kind: Kind) -> str | None:
    """What rules a rationale out whatever its answer."""
    rationale = answering_part(rationale)
    lines = _lines(rationale)
    steps = len(split_steps("\n".join(lines)))
    if not steps:
        return "had no reasoning"
    if _counted(lines, steps) > most_steps(kind):
        return f"had more than {most_steps(kind)} steps"
    closes_with_the_answer = steps < sum(len(sentences(line)) for line in lines)
    return None if closes_with_the_answer or _ENDED.search(rationale) else "stopped inside a sentence"


def _lines(rationale: str) -> list[str]:
    """The lines without markup. A heading, or a line that ends in a colon, is one with the line that it introduces."""
    lines: list[str] = []
    for written in map(str.strip, rationale.splitlines()):
        line = " ".join(sentences(plain(written)))
        if not any(map(str.isalnum, line)):
            continue
        if _HEADING.fullmatch(written):
            line = line.rstrip(":.") + ":"
        if lines and lines[-1].endswith(":"):
            line = f"{lines.pop()} {line}"
        lines.append(line)
    if lines:
        lines[-1] = lines[-1].removesuffix(":")
    return lines


def _counted(lines: list[str], kept_sentences: int) -> int:
    """Zhang et al.'s steps are lines. Those that only state the answer are left out of the demo, so do not count."""
    count = 0
    while kept_sentences > 0 and count < len(lines):
        kept_sentences -= len(sentences(lines[count]))
        count += 1
    return count


def _ends_with_number(text: str, answer: str) -> bool:
    ends = (sentences(text)[-1], " ".join(text.split()[-LAST_WORDS:]))
    return any(same_answer(canonical_form(number), answer, "number") for end in ends for number in NUMBER.finditer(end))
