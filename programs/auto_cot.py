"""Auto-CoT (Zhang et al., 2022): demos from unlabelled questions, with the model's own reasoning and answers."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from pathlib import Path
from typing import Any, Self

import dspy

from programs.few_shot import FewShotCoT
from programs.zero_shot import ZeroShotCoT
from stepdial import embeddings
from stepdial.answers import Kind, same_answer
from stepdial.answers.kinds import require_kind
from stepdial.answers.markup import plain
from stepdial.answers.scope import answering_part
from stepdial.demos import Demo
from stepdial.errors import BadInput, ModelError
from stepdial.text.numbers import NUMBER, canonical_form
from stepdial.text.sentences import sentences, split_steps

Reason = Callable[[Sequence[str]], Sequence[tuple[str, str] | None]]

MOST_TRIES_A_CLUSTER = 10
FEWEST_DEMOS = 2

MOST_WORDS = 60
LAST_WORDS = 10

_HEADING = re.compile(
    r"#{1,6} (?![-$\d.,]+$).*|(?:\d+\. |[-*] )?\*\*[^*=]*[^*=.]\*\*|\**Step \d+\b[^=]*", re.IGNORECASE
)
_ENDED = re.compile(r"(?:[.!。][*_\"'”’)]*|\\boxed\{.*\}[\s$\\\])]*|\\\]|\$\$)\Z")


class TooFewDemos(ModelError):
    """The model answered, but too few of its rationales were fit to be demos."""


class AutoCoT(FewShotCoT):
    """`FewShotCoT` with demos that the model wrote itself. Build one with `from_questions`."""

    @classmethod
    def from_questions(
        cls, questions: Sequence[str], kind: Kind = "number", *, count: int = 8, seed: int = 0, **options: Any
    ) -> Self:
        """One demo from each of `count` clusters of the questions, written by the configured LM. No label is needed.

        all-MiniLM-L6-v2 embeds the questions, and seeded k-means clusters them. `ZeroShotCoT` answers the question
        nearest each centre, and its rationale and answer become the demo, right or wrong, if they pass the limits of
        Zhang et al.: a question of at most 60 words, at most 5 lines of reasoning (7 for letters), and an answer that
        the rationale ends in. Otherwise the next nearest is tried. A cluster with no such rationale gives no demo, and
        a warning says so. Chat models often write more, so pass `instructions` that ask for short reasoning.

        Unlike Zhang et al., a cluster gets at most 10 tries, the question is embedded without "Q:" and "A:", answers
        are compared as numbers, and the demos leave out "Let's think step by step.", so that the prompt has the same
        form as `ManualCoT`'s.
        """
        reasoner = ZeroShotCoT(kind, **{name: value for name, value in options.items() if name != "cue"})
        if dspy.settings.lm is None:
            raise BadInput("Auto-CoT has a model write its demos. Set one first: dspy.configure(lm=dspy.LM(...)).")
        demos = choose_demos(questions, kind, count, seed, partial(_reason_with, reasoner))
        if len(demos) < count:
            warnings.warn(
                f"Auto-CoT made {len(demos)} of {count} demos: the other clusters had none inside its limits.",
                stacklevel=2,
            )
        return cls(demos, kind, **options)

    @classmethod
    def for_task(cls, source: str | Path, *, seed: int = 0, **options: Any) -> Self:
        """Raise BadInput, as the inherited method would pass a task's base demos off as Auto-CoT's."""
        raise BadInput(
            "Auto-CoT has a model write its demos. Use AutoCoT.from_questions(questions, kind) with questions that "
            "you will not score it on, or ManualCoT.for_task for a task's base demos."
        )


def choose_demos(questions: Sequence[str], kind: Kind, count: int, seed: int, reason: Reason) -> tuple[Demo, ...]:
    """In each cluster, the question nearest the centre whose rationale passes the limits.

    `reason` gets a round of questions, one from each cluster still without a demo, and returns for each its rationale
    and canonical answer, or None. So no rationale is bought that a nearer one would have made needless.
    """
    require_kind(kind)
    distinct = _usable(questions, count, seed)
    clusters = embeddings.clusters(embeddings.embed(distinct), count, seed)
    queues = [[distinct[row] for row in rows if is_short(distinct[row])][:MOST_TRIES_A_CLUSTER] for rows in clusters]
    needed = min(FEWEST_DEMOS, count)
    if sum(map(bool, queues)) < needed:
        raise BadInput(
            f"Auto-CoT takes its demos from questions of at most {MOST_WORDS} words, and fewer than {needed} of the "
            f"{len(clusters)} clusters have one. Add shorter questions, or give the demos yourself."
        )
    demos: dict[int, Demo] = {}
    faults: Counter[str] = Counter()
    while asked := {place: queue.pop(0) for place, queue in enumerate(queues) if queue and place not in demos}:
        for (place, question), reply in zip(asked.items(), reason(list(asked.values())), strict=True):
            found = demo_or_fault(question, *reply, kind) if reply else "were empty, refused or cut off"
            if isinstance(found, Demo):
                demos[place] = found
            else:
                faults[found] += 1
    if len(demos) < needed:
        causes = ", ".join(f"{number} {fault}" for fault, number in faults.most_common())
        raise TooFewDemos(
            f"Auto-CoT needs at least {needed} of the model's rationales to pass its limits, and {len(demos)} of "
            f"{faults.total() + len(demos)} did: {causes}. Give an instruction that asks for brief reasoning, use "
            "another model, or give the demos yourself."
        )
    return tuple(demos[place] for place in sorted(demos))


def _usable(questions: Sequence[str], count: int, seed: int) -> list[str]:
    """Check the arguments, and give the distinct questions sorted, so that their order does not change the demos."""
    for name, value, least in (("count", count, 1), ("seed", seed, 0)):
        if not isinstance(value, int) or value < least:
            raise BadInput(f"Auto-CoT's {name} is a whole number, {least} or more, not {value!r}.")
    given = [] if isinstance(questions, str) else list(questions)
    if isinstance(questions, str) or not all(isinstance(question, str) for question in given):
        raise BadInput("Auto-CoT takes a list of questions, each a string, such as [row.question for row in rows].")
    distinct = sorted({question for question in given if question.strip()})
    if len(distinct) < count:
        raise BadInput(
            f"Auto-CoT cannot make {count} demos from {len(distinct)} different questions. "
            "Give more questions, or ask for fewer demos."
        )
    return distinct


def rationale_and_answer(program: ZeroShotCoT, question: str) -> tuple[str, str] | None:
    """Ask for a rationale and, if it passes the limits, its answer. None if the rationale was empty or cut off."""
    try:
        found = program._forward_if(question, lambda text, cut_off: not (cut_off or _fault_of(text, program.kind)))
    except dspy.AdapterParseError:
        return None
    return None if found.cut_off else (found.reasoning, found.answer)


def _reason_with(program: ZeroShotCoT, questions: Sequence[str]) -> list[tuple[str, str] | None]:
    """Ask the questions side by side. `dspy.Parallel` would turn an outage into rationales that failed the limits."""
    with ThreadPoolExecutor(min(len(questions), dspy.settings.num_threads)) as pool:
        calls = [pool.submit(copy_context().run, rationale_and_answer, program, question) for question in questions]
        return [call.result() for call in calls]


def _most_steps(kind: Kind) -> int:
    return 7 if kind == "letters" else 5


def is_short(question: str) -> bool:
    return len(question.split()) <= MOST_WORDS


def demo_or_fault(question: str, rationale: str, answer: str, kind: Kind) -> Demo | str:
    """The demo, or what is wrong with it, worded to follow a count: "3 had no answer"."""
    if fault := _fault_of(rationale, kind):
        return fault
    if not answer.strip():
        return "had no answer"
    text = "\n".join(_lines(answering_part(rationale)))
    if kind == "number" and not _ends_with_number(text, answer):
        return "did not end on their answer"
    return Demo.from_text(question, text, answer)


def _fault_of(rationale: str, kind: Kind) -> str | None:
    """What rules a rationale out whatever its answer."""
    rationale = answering_part(rationale)
    lines = _lines(rationale)
    steps = len(split_steps("\n".join(lines)))
    if not steps:
        return "had no reasoning"
    if _counted(lines, steps) > _most_steps(kind):
        return f"had more than {_most_steps(kind)} steps"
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
    """Count the lines that hold the kept sentences, as Zhang et al.'s steps are lines."""
    count = 0
    while kept_sentences > 0 and count < len(lines):
        kept_sentences -= len(sentences(lines[count]))
        count += 1
    return count


def _ends_with_number(text: str, answer: str) -> bool:
    ends = (sentences(text)[-1], " ".join(text.split()[-LAST_WORDS:]))
    return any(same_answer(canonical_form(number), answer, "number") for end in ends for number in NUMBER.finditer(end))
