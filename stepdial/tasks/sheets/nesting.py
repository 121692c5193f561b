"""Lists and objects inside a row: chat messages, accepted answers, and columns within a column."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from stepdial.errors import BadInput
from stepdial.tasks.sheets.names import candidates, header_score, is_usual_name
from stepdial.tasks.sheets.options import SheetOptions
from stepdial.tasks.sheets.table import Table, as_text, cell_at, is_number
from stepdial.tasks.wording import quoted
from stepdial.text.objects import field_named, literal

_SPEAKERS = {"human": "user", "developer": "system", "gpt": "assistant", "model": "assistant", "bot": "assistant"}
_ANSWER_KEYS = ("value", "text", "answer", "aliases")


def flattened(table: Table, options: SheetOptions) -> Table:
    """The table with a column for each field of an object that wraps the question, answer or options, as in ARC."""
    if not table.keyed:
        return table
    (_, header), *body = table.rows
    wrappers = set(range(len(header)))
    if header_score(header, options) == 2:
        wrappers = {*candidates(header, "question"), *candidates(header, "answer")}
    answers = candidates(header, "answer", options.answer_column)
    fields: list[tuple[int, str | None]] = []
    for at in range(len(header)):
        cells = (cell_at(row, at) for _, row in body if at in wrappers and not is_usual_name(header[at], "scores"))
        keys = dict.fromkeys(key for cell in cells if isinstance(cell, dict) for key in cell)
        wraps = len(keys) < 100 and any(is_usual_name(key, "question", "answer", "choices") for key in keys)
        is_gold = at in answers and _has_reply_fields(keys, options)
        unwrapped = [key for key in keys if wraps and not is_gold]
        # A prompt may take the whole object, as in {{ item.question }}.
        is_sent = any(candidates([header[at]], "question", name) for name in options.data_variables)
        fields += [(at, key) for key in ([None] if is_sent or not unwrapped else [])]
        fields += [(at, key) for key in unwrapped if not (is_sent and key == header[at])]
    if all(key is None for _, key in fields):
        return table
    rows = [(number, [_field(cell_at(row, at), key) for at, key in fields]) for number, row in body]
    return replace(table, rows=[(0, [key or header[at] for at, key in fields]), *rows])


def _field(cell: Any, key: str | None) -> Any:
    if key is None:
        return cell
    return cell.get(key) if isinstance(cell, dict) else None


def is_gold_object(names: Collection[str], options: SheetOptions) -> bool:
    """Whether an answer's object with these keys holds a gold for each, and does not just wrap one answer."""
    if options.kind == "object":
        return bool(names)
    return _has_reply_fields(names, options) or (bool(names) and not any(n.casefold() in _ANSWER_KEYS for n in names))


def _has_reply_fields(names: Collection[str], options: SheetOptions) -> bool:
    """Whether two of the names are a reply's fields, which tells {"value": 5, "unit": "kg"} from a wrapped answer."""
    if "answer_start" in names or (options.kind and not options.replies.answer):
        return options.kind == "object"
    return sum(bool(field_named(name, options.replies.fields)) for name in names) > 1


def chat_turns(cell: Any) -> list[tuple[str, str]]:
    """The speaker and text of each message, in OpenAI's, ShareGPT's or Gemini's form. Empty for any other cell."""
    messages = literal(cell) if isinstance(cell, str) and cell.startswith("[") and "{" in cell[:10] else cell
    turns = []
    for message in messages if isinstance(messages, list) else ():
        if not isinstance(message, dict) or not (speaker := as_text(message.get("role") or message.get("from"))):
            return []
        keys = [key for key in ("content", "value", "parts") if key in message]
        if not keys and speaker not in ("system", "assistant"):
            return []
        content = message[keys[0]] if keys else None
        parts = content if isinstance(content, list) else [content]
        texts = [(part.get("text") or part) if isinstance(part, dict) else part for part in parts]
        # An image or a sound cannot be sent, and the question is nothing without it.
        if any(isinstance(text, dict) for text in texts):
            return []
        turns.append((_SPEAKERS.get(speaker.lower(), speaker.lower()), as_text(texts)))
    return turns


def question_text(cell: Any, row: int) -> str:
    """A cell as a question. Of a chat, that is all before the last reply, with speakers named if they take turns."""
    if turns := chat_turns(cell):
        asked = turns[:-1] if turns[-1][0] == "assistant" else turns
        named = any(speaker not in ("system", "user") for speaker, _ in asked)
        lines = (f"{who.capitalize()}: {text}" if named and who != "system" else text for who, text in asked)
        return "\n".join(lines).strip()
    if isinstance(cell, dict) or (isinstance(cell, list) and cell and all(isinstance(item, dict) for item in cell)):
        raise BadInput(
            f"The question in row {row:,} is nested data, not text: {quoted(cell)}. Make it one string, "
            "or choose another column with --question-column."
        )
    return as_text(cell)


def accepted_answers(cell: Any, row: int) -> list[str]:
    """The distinct answers in a cell, the main one first."""
    if turns := chat_turns(cell):
        return [text for speaker, text in turns[-1:] if speaker == "assistant" and text]
    if isinstance(cell, dict):
        fields = {str(key).casefold(): value for key, value in cell.items()}
        parts = [fields[key] for key in _ANSWER_KEYS if key in fields]
        unclear = not parts
    elif isinstance(cell, list):
        # Two roots or a pair of coordinates are one answer, and two numbers are seldom spellings of one.
        parts, unclear = cell, len({item for item in cell if is_number(item)}) > 1
    else:
        return [text] if (text := as_text(cell)) else []
    if unclear:
        raise BadInput(
            f"The answer in row {row:,} holds several values: {quoted(cell)}. Make it one string, or a list of "
            "strings if any of them is right, or choose another column with --answer-column."
        )
    return list(dict.fromkeys(answer for part in parts for answer in accepted_answers(part, row)))
