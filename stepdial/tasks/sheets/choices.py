"""The options of multiple-choice rows, and which of them an answer names."""

import re
from collections.abc import Callable, Sequence
from itertools import zip_longest
from string import ascii_uppercase as LETTERS
from typing import Any

from stepdial.errors import BadInput
from stepdial.tasks.sheets.entries import Entry, check_length
from stepdial.tasks.sheets.options import ChoiceAnswers
from stepdial.tasks.sheets.table import as_text
from stepdial.tasks.task import question_id
from stepdial.tasks.wording import quoted
from stepdial.text.objects import literal

_LETTER = re.compile(r"(?:option |choice )?[(\[]?([a-z])(?:[)\].:]+\s*(.*))?", re.IGNORECASE | re.DOTALL)
_LABEL = re.compile(r"(?<![^\s,;|])\(?([A-Za-z]) ?(?:\)|[.:](?=\s))")


def names_a_letter(answer: str) -> bool:
    return _LETTER.fullmatch(answer) is not None


def options_in_cell(entry: Entry) -> dict[str, str] | None:
    """The options in a cell: a list, a mapping, either as text, or text with labels or separators between them."""
    cell = entry.options
    if isinstance(cell, str):
        check_length(cell, entry.row, "list of options")
        text = as_text(cell)
        cell = literal(text)
        if cell is None:
            separator = next((mark for mark in ("\n", "|", ";", ", ", ",") if mark in text), "\n")
            return labelled_options(text, at_start=True) or _lettered(text.split(separator), entry.row)
    if isinstance(cell, dict) and isinstance(cell.get("text"), list):
        texts, labels = cell["text"], cell.get("label") or ()
        cell = [{"text": text, "label": label} for text, label in zip_longest(texts, labels)][: len(texts)]
    if isinstance(cell, dict):
        by_letter = {str(key).strip("(). ").upper(): option for key, option in cell.items()}
        is_lettered = sorted(by_letter) == list(LETTERS[: len(cell)])
        cell = [by_letter[letter] for letter in sorted(by_letter)] if is_lettered else list(cell.values())
    if not isinstance(cell, list | tuple):
        return None
    # ARC labels the options of some rows 1, 2, ... and those of others A, B, ...
    labels = [as_text(item.get("label")) if isinstance(item, dict) else "" for item in cell]
    entry.letter = next((letter for letter, label in zip(LETTERS, labels, strict=False) if label == entry.answer), None)
    return _lettered([item.get("text", item) if isinstance(item, dict) else item for item in cell], entry.row)


def place_scored_options(entries: Sequence[Entry]) -> None:
    """Rotate the options if the right one is first in every row, which the demos would otherwise teach."""
    always_first = len(entries) > 3 and all(entry.options[0] == entry.answer for entry in entries)
    for entry in entries:
        turn = int(question_id(entry.question), 16) % len(entry.options) if always_first else 0
        entry.options = [{"text": text, "label": text} for text in entry.options[turn:] + entry.options[:turn]]


def labelled_options(text: str, *, at_start: bool = False) -> dict[str, str] | None:
    """The last run of labels A, B, ... in a text, each with the words up to the next."""
    run: list[re.Match[str]] = []
    best = run
    for label in _LABEL.finditer(text):
        letter = label[1].upper()
        if letter == "A" and not (at_start and run):
            run = [label]
        elif run and letter == LETTERS[len(run) : len(run) + 1]:
            run.append(label)
            best = run
    if len(best) < 2 or (at_start and best[0].start()):
        return None
    ends = [label.start() for label in best[1:]] + [len(text)]
    return {label[1].upper(): text[label.end() : end].strip(" \n,;|") for label, end in zip(best, ends, strict=True)}


def _lettered(items: Sequence[Any], row: int) -> dict[str, str] | None:
    if len(items) > len(LETTERS):
        raise BadInput(f"Row {row:,} has {len(items)} options, and the limit is {len(LETTERS)}. Pass --kind text.")
    options = {letter: text for letter, item in zip(LETTERS, items, strict=False) if (text := as_text(item))}
    labels = {letter: _LABEL.match(text) for letter, text in options.items()}
    if all(label and label[1].upper() == letter for letter, label in labels.items()):
        options = {letter: options[letter][label.end() :].strip() for letter, label in labels.items() if label}
    return options if len(options) > 1 else None


def _by_letter(answer: str, choices: dict[str, str]) -> str | None:
    match = _LETTER.fullmatch(answer)
    letter = match[1].upper() if match else ""
    # "B) Paris" names option B, but "C. elegans" does not name option C.
    return letter if match and letter in choices and _fold(match[2] or "") in ("", _fold(choices[letter])) else None


def _by_text(answer: str, choices: dict[str, str]) -> str | None:
    exact = (letter for letter, option in choices.items() if option == answer)
    loose = (letter for letter, option in choices.items() if _fold(option) == _fold(answer))
    return next(exact, None) or next(loose, None)


def _by_position(first: int) -> Callable[[str, dict[str, str]], str | None]:
    def read(answer: str, choices: dict[str, str]) -> str | None:
        match = re.fullmatch(r"([0-9]{1,2})(?:\.0)?", answer)
        position = int(match[1]) - first if match else -1
        return LETTERS[position] if 0 <= position < len(LETTERS) and LETTERS[position] in choices else None

    return read


def _fold(text: str) -> str:
    return " ".join(text.casefold().split()).removesuffix(".")


_READINGS = {"letter": _by_letter, "text": _by_text, "from-0": _by_position(0), "from-1": _by_position(1)}


def choice_golds(entries: Sequence[Entry], reading: ChoiceAnswers | None, skip_misfits: bool) -> list[str | None]:
    """The letter of each row's answer. One way of naming options has to fit the whole column."""

    def read_all(name: str) -> list[str | None]:
        return [_READINGS[name](entry.answer, entry.choices or {}) for entry in entries]

    if reading:
        return read_all(reading)
    labelled = [entry.letter if entry.letter in (entry.choices or ()) else None for entry in entries]
    if all(labelled):
        return labelled
    letters = [label or letter for label, letter in zip(labelled, read_all("letter"), strict=True)]
    if all(letters):
        _refuse_letters_that_are_options(entries, letters)
        return letters
    # A column may mix letters and option texts, since neither can be taken for a position.
    texts = read_all("text")
    if not all(texts):
        texts = [letter or text for letter, text in zip(letters, texts, strict=True)]
    readings = {
        "text": texts,
        "from-0": read_all("from-0"),
        "from-1": read_all("from-1"),
    }
    fewest = min(golds.count(None) for golds in readings.values())
    (name, golds), *rivals = ((name, golds) for name, golds in readings.items() if golds.count(None) == fewest)
    for rival_name, rival in rivals:
        for entry, ours, theirs in zip(entries, golds, rival, strict=True):
            if ours and theirs and ours != theirs:
                raise BadInput(
                    f"The answer {quoted(entry.answer)} in row {entry.row:,} is option {ours} with "
                    f"--choice-answers {name} and option {theirs} with --choice-answers {rival_name}. Pass one of them."
                )
    if fewest and not skip_misfits:
        entry = entries[golds.index(None)]
        cause = "is none of its options" if entry.choices else "has fewer than two options beside it"
        raise BadInput(
            f"The answer {quoted(entry.answer)} in row {entry.row:,} {cause}. Correct it, or pass --kind choice to "
            f"skip such rows ({fewest:,} of {len(entries):,}), or another --kind to leave the options out."
        )
    return golds


def _refuse_letters_that_are_options(entries: Sequence[Entry], letters: Sequence[str | None]) -> None:
    """Refuse answers that name one option as a letter and another as a text, as blood groups and grades can."""
    if not all(_by_text(entry.answer, entry.choices or {}) for entry in entries):
        return
    for entry, letter in zip(entries, letters, strict=True):
        if (text := _by_text(entry.answer, entry.choices or {})) != letter:
            raise BadInput(
                f"The answer {quoted(entry.answer)} in row {entry.row:,} is option {letter} with "
                f"--choice-answers letter and option {text} with --choice-answers text. Pass one of them."
            )
