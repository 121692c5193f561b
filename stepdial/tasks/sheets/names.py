"""What people, public datasets and other tools call their columns."""

import re
from collections.abc import Container, Sequence
from typing import Any

from stepdial.tasks.sheets.options import SheetOptions
from stepdial.tasks.sheets.table import as_text

_CHAT = "messages, conversations, chat, contents"
_SCORES = "target scores, mc1 targets"
_ALIASES = "aliases, answer aliases, accepted answers, acceptable answers, alternative answers, possible answers"
# For each role, the usual names first. A later group counts only when no name of an earlier one is there.
_NAMES = {
    "question": (
        "question, input, problem, prompt, query, question text, problem statement, word problem",
        "q, text, sentence, instruction, task, stem",
        f"question stem, ctx, {_CHAT}",
    ),
    "answer": (
        "answer, target, label, gold, correct answer, gold answer, gold label, final answer, expected answer, "
        "expected output, expected, ground truth, answer key, correct option, correct choice, right answer, ideal",
        "correct, ans, output, solution, result, response, reference, completion, class, a",
        "reference answer, golden answer, expected 1, assert",
        _SCORES,
        _ALIASES,
    ),
    "rationale": (
        "rationale, reasoning, explanation, chain of thought, cot, worked solution",
        "solution, working, steps",
    ),
    "choices": ("choices, options, answer choices, answer options", "endings"),
    "context": ("context, passage, body, instruction",),
    # These may as well hold a number or a file's name. Evidence, facts and support are absent: they give answers away.
    "context if text": (
        "context, passage, story, table, paragraph, article, document, text, sentence, premise, background, scenario, "
        "situation, narrative, vignette, excerpt, abstract, report, transcript, dialogue, dialog, setup, pre, post",
    ),
    "instruction": ("instruction",),
    "aliases": (_ALIASES,),
    "scores": (_SCORES,),
    "chat": (_CHAT,),
}
_ASIDE = re.compile(r"[(\[][^()\[\]]{0,40}[)\]]$")
_PART = re.compile(r"(?<=.)(?:text|content)?\d*$")


def name_key(name: Any) -> str:
    """A name's key for matching, the same for Correct Answer, correct_answers and "Correct answer (USD)"."""
    text = as_text(name)[:200].casefold()
    key = re.sub(r"[\W_]+", "", _ASIDE.sub("", text)) or re.sub(r"[\W_]+", "", text)
    return key.removesuffix("s") if len(key) > 3 else key


_KEYS = {role: [set(map(name_key, group.split(", "))) for group in groups] for role, groups in _NAMES.items()}


def is_usual_name(name: Any, *roles: str) -> bool:
    return any(name_key(name) in _KEYS[role][0] for role in roles)


def may_name_context(name: str) -> bool:
    """Whether a column of this name is context if it holds text. It may be a part, such as passage_2 or story_text."""
    return is_usual_name(_PART.sub("", name_key(name), count=1), "context if text")


def is_position(name: str | None) -> bool:
    return bool(name and re.fullmatch(r"[1-9][0-9]{0,4}", name))


def candidates(header: Sequence[Any], role: str, name: str | None = None, taken: Container[int] = ()) -> list[int]:
    """The free columns called `name`, or else those with the best names for the role."""
    free = {position: cell for position, cell in enumerate(header) if cell != "" and position not in taken}
    keys = {position: name_key(cell) for position, cell in free.items()}
    if name:
        exact = [position for position, cell in free.items() if as_text(cell) == name]
        return exact or [position for position, key in keys.items() if key and key == name_key(name)]
    for group in _KEYS[role]:
        # "A" is the answer beside "Q", but an option beside "B".
        if found := [at for at, key in keys.items() if key in group and not (key == "a" and "b" in keys.values())]:
            return found
    return []


def header_score(cells: Sequence[Any], options: SheetOptions) -> int:
    """How many of the question and the answer column this row names. A column of chat messages is both."""
    question = options.question_column or next(iter(options.variables), None)
    asked = (("question", question), ("answer", options.answer_column))
    found = [at for role, name in asked for at in candidates(cells, role, None if is_position(name) else name)[:1]]
    if options.no_labels:
        return 2 * bool(candidates(cells, "question", None if is_position(question) else question))
    if len(found) == 1 and cells[found[0]] in ("messages", "conversations"):
        return 2
    # A lone "A" is far more often somebody's answer than a column's name.
    return 0 if len(found) == 1 and len(as_text(cells[found[0]])) == 1 else len(found)
