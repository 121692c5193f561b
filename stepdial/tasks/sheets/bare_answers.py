"""Taking the gold answer out of its cell: from a list, an object, an assertion, or working that no reply could match.

Most steps judge the whole column, since one cell of free text may look like anything.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from stepdial.answers import Kind
from stepdial.answers.markup import boxed, with_boxes_joined
from stepdial.errors import BadInput
from stepdial.tasks.sheets.entries import Entry
from stepdial.tasks.sheets.names import is_usual_name
from stepdial.tasks.sheets.nesting import accepted_answers, is_gold_object
from stepdial.tasks.sheets.numbers import read_number
from stepdial.tasks.sheets.options import ReplyFields, SheetOptions
from stepdial.tasks.sheets.table import SheetFindings, as_text, mostly
from stepdial.tasks.wording import counted, quoted
from stepdial.text.objects import field_named, flat_fields, in_json_types, leaves, literal, object_of, without, written
from stepdial.text.sentences import without_calculator_marks

_LONG_ANSWER_WORDS = 12
_WORKING_WORDS = 5
_MOST_LABELS = 7
_NAMES_AN_ANSWER = r"equals|i?contains(?:-any)?|starts-with"
_ASSERTION = re.compile(rf"(?P<type>{_NAMES_AN_ANSWER})(?:\([\d.]+\))?:\s*(?P<value>.+)", re.DOTALL)
_OTHER_ASSERTION = re.compile(
    r"(?:(?:not|is|i?contains|llm|model|context|answer)-[a-z-]+|regex|grade|javascript|fn|eval|python|file|similar"
    r"|factuality|levenshtein|rouge-n|bleu|g-eval|latency|cost)(?:\([\d.]+\))?(?::|$)"
)
_FINAL_ANSWERS = (
    re.compile(r"<answer>\s*([^<]{1,200}?)\s*</answer>", re.IGNORECASE),
    re.compile(r"\banswer(?: is\b|\**:)[\s:*]*+([^\n]{1,200}?)[.*]*(?: I hope it is correct\.)?\Z", re.IGNORECASE),
    re.compile(r"</think>\s*+([^\n]{1,200})\Z"),
)
_VERDICT = re.compile(
    r"\**(yes|no|true|false)(?:(?:[.,:;!*\n—]| [-–—(]|(?= because| since))[\s.*]*+(.*))?", re.IGNORECASE | re.DOTALL
)
_BECAUSE = re.compile(r"(.{1,40}?)[\s.,;:—–(-]+((?:because |since |explanation:).+)", re.IGNORECASE | re.DOTALL)
_UNIT = re.compile(r"([-+−$€£]{0,2}\.?\d[\d.,/ ]*?%?)(?: [(\[]|\((?=[a-z]{3}))([^\d()\[\]+=][^()\[\]+=]{0,40})[)\]]")


def bare_answers(entries: Sequence[Entry], kind: Kind | None, findings: SheetFindings) -> list[Entry]:
    """The entries that have an answer to compare with. Nothing is taken off an object, or with --kind text."""
    kept = list(entries)
    if kind not in ("text", "object"):
        _read_lists(kept, findings)
        kept = _split_working(kept, findings)
        _split_reasons(kept, findings)
        _drop_units(kept, findings)
    _put_numbers_first(kept)
    if several := [entry for entry in kept if entry.aliases]:
        findings.remarks.append(
            f"Any one of several answers counts as right in {counted(len(several), 'row')}, such as "
            f"{quoted(several[0].answer)} or {quoted(several[0].aliases[0])} in row {several[0].row:,}."
        )
    return kept


def is_long(answer: str) -> bool:
    return answer.count(" ") >= _LONG_ANSWER_WORDS


def without_assertions(entries: Sequence[Entry], column: str, findings: SheetFindings) -> list[Entry]:
    """The entries with promptfoo's prefix, such as "equals:", taken off their answers."""
    matches = [_ASSERTION.fullmatch(entry.answer) for entry in entries]
    others = [_OTHER_ASSERTION.match(entry.answer) for entry in entries]
    from_promptfoo = column.startswith("__expected") or column == "assert"
    if not from_promptfoo and not (any(matches) and mostly([a or b for a, b in zip(matches, others, strict=True)])):
        return list(entries)
    kept = []
    for entry, match, other in zip(entries, matches, others, strict=True):
        if match:
            values = match["value"].split(",") if match["type"].endswith("-any") else [match["value"]]
            _set_answers(entry, [value.strip() for value in values])
        elif other:
            findings.skip(entry.row, "with an assertion that names no answer, such as llm-rubric or regex")
            continue
        kept.append(entry)
    if loose := next((match["type"] for match in matches if match and match["type"] != "equals"), None):
        findings.remarks.append(f"The text after {loose}: is compared with a reply's final answer, not with all of it.")
    return kept


def _read_lists(entries: Sequence[Entry], findings: SheetFindings) -> None:
    """Read cells such as ['UK', 'Britain'] as lists of right answers. [3, 4] is one answer in its own right."""
    printed = [(entry, value) for entry in entries if (value := _printed(entry.answer))]
    if printed and all(_lists_answers(value) for _, value in printed):
        findings.remarks.append(
            f"Cells such as {quoted(printed[0][0].answer)} in row {printed[0][0].row:,} are read as lists of right "
            "answers. Pass --kind text if the whole cell is the answer."
        )
        for entry, value in printed:
            _set_answers(entry, accepted_answers(value, entry.row))


def _printed(text: str) -> object:
    """The list or object that a cell spells out, with ('9',) and {"answer": 9} as lists of one answer."""
    value = literal(f"[{text[1:-1]}]" if text.startswith(("('", '("')) and text.endswith(",)") else text)
    return [value["answer"]] if isinstance(value, dict) and list(value) == ["answer"] else value


def _lists_answers(value: object) -> bool:
    if isinstance(value, list):
        return all(isinstance(item, str) for item in value) or (len(value) == 1 and isinstance(value[0], int | float))
    return isinstance(value, dict) and ({"value", "aliases"} <= set(value) or {"text", "answer_start"} <= set(value))


def _set_answers(entry: Entry, answers: Sequence[str]) -> None:
    if distinct := list(filter(None, dict.fromkeys([*answers, *entry.aliases]))):
        entry.answer, entry.aliases = distinct[0], tuple(distinct[1:])


def _put_numbers_first(entries: Sequence[Entry]) -> None:
    """Make the number in a list such as ["nine", "9"] the main answer, if every row has one."""
    if not any(entry.aliases for entry in entries):
        return
    numbers = []
    for entry in entries:
        spellings = (text for text in (entry.answer, *entry.aliases) if read_number(replace(entry, answer=text)))
        if (number := next(spellings, None)) is None:
            return
        numbers.append(number)
    for entry, number in zip(entries, numbers, strict=True):
        _set_answers(entry, [number, entry.answer])


def _split_working(entries: Sequence[Entry], findings: SheetFindings) -> list[Entry]:
    finals = [_final_answer(entry.answer) for entry in entries]
    all_worked, kept = mostly(finals), []
    for entry, final in zip(entries, finals, strict=True):
        has_working = final and len(entry.answer.split()) - len(final.split()) >= _WORKING_WORDS
        if final and (all_worked or has_working or boxed(entry.answer)):
            working = re.sub(r"</?think>|<answer>.*|^####.*", "", entry.answer, flags=re.MULTILINE).strip()
            _separate(entry, final, without_calculator_marks(working) if has_working else "")
        elif all_worked and len(entry.answer.split()) > _WORKING_WORDS:
            findings.skip(entry.row, "whose solution marks no final answer")
            continue
        kept.append(entry)
    return kept


def _final_answer(text: str) -> str | None:
    if "box" in text and (content := boxed(with_boxes_joined(text))):
        return content
    if "nswer" not in text and "NSWER" not in text and "</think>" not in text:
        return None
    # Searching from the last cue keeps "the answer is 5, so the final answer is 6" from matching too early.
    ending = text[max(0, text.lower().rfind("answer", 0, len(text.removesuffix("answer>"))) - 1) :]
    return next((match[1] for form in _FINAL_ANSWERS if (match := form.search(ending))), None)


def _split_reasons(entries: Sequence[Entry], findings: SheetFindings) -> None:
    for form in (_VERDICT, _BECAUSE):
        matches = [form.fullmatch(entry.answer) for entry in entries]
        explained = [(entry, match) for entry, match in zip(entries, matches, strict=True) if match and match[2]]
        in_sentences = form is _BECAUSE or any(entry.answer.endswith(".") for entry, _ in explained)
        if explained and mostly(matches) and (in_sentences or not _are_labels(entries)):
            _say_what_is_graded(explained[0][0], explained[0][1][1], findings)
            for entry, match in explained:
                _separate(entry, match[1], match[2])
            return


def _say_what_is_graded(entry: Entry, part: str, findings: SheetFindings) -> None:
    findings.remarks.append(
        f"Of answers such as {quoted(entry.answer)} in row {entry.row:,}, only {quoted(part)} is graded. "
        "Pass --kind text to grade all the words."
    )


def _separate(entry: Entry, answer: str, rationale: str) -> None:
    entry.answer, entry.rationale = answer, entry.rationale or rationale


def _drop_units(entries: Sequence[Entry], findings: SheetFindings) -> None:
    matches = [(entry, match) for entry in entries if (match := _UNIT.fullmatch(entry.answer))]
    with_unit = [(entry, match[1]) for entry, match in matches if _is_unit(match[2], entry)]
    rows = {entry.row for entry, _ in with_unit}
    if not rows or _are_labels(entries) or not mostly([entry.row in rows or read_number(entry) for entry in entries]):
        return
    _say_what_is_graded(*with_unit[0], findings)
    for entry, number in with_unit:
        entry.answer = number


def _is_unit(words: str, entry: Entry) -> bool:
    """Whether the words are a unit, and do not change the value as in "5 (million)" and "5 (or 6)"."""
    word = re.match(r"[a-z]+", words.lower())
    return not word or read_number(replace(entry, answer=f"1 {word[0]}")) is not None


def _are_labels(entries: Sequence[Entry]) -> bool:
    """Whether a few answers come up again and again, such as "1 (poor)", so that every word of them counts."""
    return len({entry.answer for entry in entries}) <= min(_MOST_LABELS, len(entries) // 4)


def read_objects(
    entries: list[Entry], options: SheetOptions, findings: SheetFindings
) -> tuple[list[Entry], SheetOptions]:
    """The entries with their fields' golds, and the options to read them by. Other answers are left as they are.

    If the objects have the field that holds a reply's answer, that field is the answer. Otherwise the whole object is.
    """
    replies = options.replies
    objects = [in_json_types(e.stored) if isinstance(e.stored, dict) else object_of(e.answer) for e in entries]
    if not any(objects) or not (options.kind == "object" or mostly([is_gold_object(o, options) for o in objects])):
        return entries, options
    objects = [without(data, _reasoning_in(data, replies)) for data in objects]
    answer = _answer_in(objects, replies)
    if not answer and options.kind not in (None, "object"):
        return entries, options
    kept = []
    for entry, data in zip(entries, objects, strict=True):
        if not data and not options.kind and entry.answer != "{}":
            raise BadInput(
                f"{quoted(entry.answer)} in row {entry.row:,} is not a JSON object, though most answers are. Correct "
                "it, or leave the cell empty to skip the row."
            )
        entry.stored = flat_fields(data).get(answer) if answer else data
        if entry.stored in (None, "", [], {}):
            findings.skip(entry.row, f"with no {quoted(answer)} in the answer" if answer else "with no field to grade")
            continue
        entry.answer = as_text(written(entry.stored))
        entry.field_golds |= {_in_replies(name, replies): gold for name, gold in leaves(data).items()}
        kept.append(entry)
    if not all(isinstance(entry.stored, dict) for entry in kept):
        return kept, options
    _remark_on_long_fields(kept, findings)
    return kept, replace(options, kind=options.kind or "object")


def _answer_in(objects: Sequence[dict[str, Any]], replies: ReplyFields) -> str | None:
    names = (name for data in objects for name in flat_fields(data))
    return replies.answer and next((name for name in names if _in_replies(name, replies) == replies.answer), None)


def _in_replies(name: str, replies: ReplyFields) -> str:
    return field_named(name, replies.fields) or name


def _reasoning_in(data: dict[str, Any], replies: ReplyFields) -> list[str]:
    """The names of the fields that hold reasoning, which a gold that was once a reply may still have."""
    return [
        name
        for name in flat_fields(data)
        if not field_named(name, replies.fields)
        and (field_named(name, [replies.reasoning or ""]) or is_usual_name(name, "rationale"))
    ]


def _remark_on_long_fields(entries: Sequence[Entry], findings: SheetFindings) -> None:
    for name in leaves(entries[0].stored) if entries else ():
        golds = (flat_fields(entry.stored).get(name) for entry in entries)
        if mostly([isinstance(gold, str) and is_long(gold) for gold in golds]):
            findings.remarks.append(
                f"The field {quoted(name)} holds long text, and a reply has to match it word for word. Take it out of "
                "the gold answers, or compare by meaning with --scorer judge:MODEL."
            )
