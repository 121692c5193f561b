"""Gold answers that are objects, each of whose fields is graded."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from stepdial.errors import BadInput
from stepdial.tasks.sheets.bare_answers import is_long
from stepdial.tasks.sheets.entries import Entry
from stepdial.tasks.sheets.findings import SheetFindings
from stepdial.tasks.sheets.names import is_usual_name
from stepdial.tasks.sheets.nesting import is_gold_object
from stepdial.tasks.sheets.options import ReplyFields, SheetOptions
from stepdial.tasks.sheets.table import as_text, mostly
from stepdial.tasks.wording import quoted
from stepdial.text.objects import field_named, flat_fields, in_json_types, leaves, object_of, without, written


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
    """A gold that was once a reply may still have its reasoning."""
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
