"""Finding the header, and which column holds what."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any

from stepdial.errors import BadInput
from stepdial.tasks.sheets.options import SheetOptions
from stepdial.tasks.sheets.table import HEADER_WITHIN, Row, Table, as_text
from stepdial.tasks.wording import listed, quoted

# For each role, the usual names and then those that count only when no usual one is there.
_NAMES = {
    "question": (
        "question, input, problem, prompt, query, question text, problem statement, word problem",
        "q, text, sentence, instruction, task, stem",
    ),
    "answer": (
        "answer, target, label, gold, correct answer, gold answer, gold label, final answer, expected answer, "
        "expected output, expected, ground truth, answer key, correct option, correct choice, right answer, ideal",
        "correct, ans, output, solution, result, response, reference, completion, class, a",
    ),
    "rationale": (
        "rationale, reasoning, explanation, chain of thought, cot, worked solution",
        "solution, working, steps",
    ),
    "choices": ("choices, options, answer choices, answer options", ""),
    "context": ("context, passage, body", "instruction"),
}
_NO_RATIONALE = "none"
_OPTION_COLUMN = re.compile(r"(?:option|choice|answer|opt|op)?([a-z])|(?:option|choice)(\d{1,2})")
_ASIDE = re.compile(r"[(\[][^()\[\]]{0,40}[)\]]$")


def _key(name: Any) -> str:
    """Correct Answer, correct_answers, correctAnswer and "Correct answer (USD)" are one name."""
    text = as_text(name)[:200].casefold()
    key = re.sub(r"[\W_]+", "", _ASIDE.sub("", text)) or re.sub(r"[\W_]+", "", text)
    return key.removesuffix("s") if len(key) > 3 else key


_KEYS = {role: [{_key(name) for name in tier.split(", ") if name} for tier in tiers] for role, tiers in _NAMES.items()}


@dataclass(frozen=True)
class Columns:
    """Positions in a row. `header` is empty when the file has none."""

    header: tuple[str, ...]
    question: int
    answer: int
    rationale: int | None = None
    context: int | None = None
    choices: int | None = None
    options: tuple[int, ...] = ()

    def name(self, position: int) -> str:
        named = position < len(self.header) and self.header[position]
        return quoted(named) if named else f"column {position + 1}"

    def roles(self) -> dict[str, list[int]]:
        single = {role: getattr(self, role) for role in ("question", "answer", "rationale", "context", "choices")}
        roles = {role: [position] for role, position in single.items() if position is not None}
        return roles | {"choices": list(self.options)} if self.options else roles


def header_score(cells: Sequence[Any], options: SheetOptions) -> int:
    """How many of the question and the answer column this row names."""
    asked = (("question", options.question_column), ("answer", options.answer_column))
    found = [at for role, name in asked for at in _candidates(cells, role, None if _is_position(name) else name)[:1]]
    # A lone "A" is far more often somebody's answer than a column's name.
    return 0 if len(found) == 1 and len(as_text(cells[found[0]])) == 1 else len(found)


def find_header(table: Table, options: SheetOptions) -> tuple[int, int]:
    """The score and index of the row most like a header, which may lie below a title."""
    top = table.rows[: 1 if table.keyed else HEADER_WITHIN]
    ranks = [(header_score(cells, options), sum(map(bool, map(as_text, cells))) > 1) for _, cells in top]
    index = max(range(len(top)), key=lambda at: (ranks[at][1], ranks[at][0]), default=0)
    return (ranks[index][0] if ranks else 0), index


def find_columns(table: Table, options: SheetOptions) -> tuple[Columns, Sequence[Row]]:
    """The columns, and the rows below the header."""
    if not table.rows:
        raise BadInput("It has no rows.")
    score, index = find_header(table, options)
    by_position = _is_position(options.question_column) and _is_position(options.answer_column)
    if by_position and score < 2 and not table.keyed:
        return _without_header(table, options), table.rows
    header = tuple(as_text(cell) for cell in table.rows[index][1])
    body = table.rows[index + 1 :]
    taken: list[int] = []

    def pick(role: str, name: str | None = None) -> int | None:
        found = _candidates(header, role, name, taken)
        if name and not found and _is_position(name) and int(name) <= len(header) and int(name) - 1 not in taken:
            found = [int(name) - 1]
        if not found and (name or role in ("question", "answer")):
            raise _missing(role, name, header, table.keyed)
        if len(found) > 1:
            found = _differing(found, body)
        if len(found) > 1 and role in ("question", "answer", "rationale"):
            names = " and ".join(f"{quoted(header[at])} (column {at + 1})" for at in found[:4])
            raise BadInput(f"{names} could each hold the {role}. Choose one with --{role}-column NAME or NUMBER.")
        taken.extend(found[:1])
        return found[0] if found else None

    named = {"question": options.question_column, "answer": options.answer_column}
    if options.rationale_column != _NO_RATIONALE:
        named["rationale"] = options.rationale_column
    # Columns that the user named come first, so that no other role claims them.
    picked = {role: pick(role, named[role]) for role in sorted(named, key=lambda role: not named[role])}
    question, answer = picked["question"], picked["answer"]
    assert question is not None and answer is not None
    context, choices = pick("context"), pick("choices")
    lettered = _option_columns(header, taken) if choices is None else ()
    return Columns(header, question, answer, picked.get("rationale"), context, choices, lettered), body


def _candidates(header: Sequence[Any], role: str, name: str | None, taken: Sequence[int] = ()) -> list[int]:
    free = {position: cell for position, cell in enumerate(header) if position not in taken}
    keys = {position: _key(cell) for position, cell in free.items()}
    if name:
        exact = [position for position, cell in free.items() if as_text(cell) == name]
        return exact or [position for position, key in keys.items() if key and key == _key(name)]
    for tier in _KEYS[role]:
        # "A" is the answer beside "Q", but an option beside "B".
        if found := [at for at, key in keys.items() if key in tier and not (key == "a" and "b" in keys.values())]:
            return found
    return []


def _differing(positions: list[int], body: Sequence[Row]) -> list[int]:
    """Without empty columns and copies, between which there is nothing to choose."""
    distinct: dict[tuple[str, ...], int] = {}
    for at in positions:
        values = tuple(as_text(cells[at]) if at < len(cells) else "" for _, cells in body)
        if any(values):
            distinct.setdefault(values, at)
    return list(distinct.values()) or positions[:1]


def _option_columns(header: Sequence[str], taken: Sequence[int]) -> tuple[int, ...]:
    found = {}
    for position, name in enumerate(header):
        if position not in taken and (match := _OPTION_COLUMN.fullmatch(_key(name))):
            found[match[1].upper() if match[1] else int(match[2])] = position
    for labels in (ascii_uppercase, range(26), range(1, 27)):
        run = next((count for count, label in enumerate(labels) if label not in found), len(labels))
        if run >= 2:
            return tuple(found[label] for label in labels[:run])
    return ()


def _is_position(name: str | None) -> bool:
    return bool(name and re.fullmatch(r"[1-9][0-9]{0,4}", name))


def _without_header(table: Table, options: SheetOptions) -> Columns:
    width = max(len(cells) for _, cells in table.rows)
    names = [options.question_column, options.answer_column]
    if options.rationale_column not in (None, _NO_RATIONALE):
        names.append(options.rationale_column)
    positions = [int(name) - 1 for name in names if name and _is_position(name) and int(name) <= width]
    if len(set(positions)) < len(names):
        raise BadInput(f"It has no header, so give each column as a different number from 1 to {width}.")
    return Columns((), positions[0], positions[1], positions[2] if len(positions) > 2 else None)


def _missing(role: str, name: str | None, header: Sequence[str], keyed: bool) -> BadInput:
    present = listed([quoted(cell, 30) for cell in header if cell], 12) or "none"
    if name:
        return BadInput(f"--{role}-column {name} matches no column that is free. The columns are {present}.")
    headerless = "" if keyed else " If there is no header, pass --question-column 1 --answer-column 2."
    return BadInput(
        f"No column is named like the {role}; the columns are {present}. Pass --{role}-column NAME.{headerless}"
    )
