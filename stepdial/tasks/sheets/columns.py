"""Finding the header, and which column holds what."""

import re
import shlex
from collections.abc import Collection, Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import dropwhile
from string import ascii_uppercase

from stepdial.errors import BadInput, NoAnswers
from stepdial.tasks.sheets.names import candidates, header_score, is_position, is_usual_name, may_name_context, name_key
from stepdial.tasks.sheets.nesting import chat_turns
from stepdial.tasks.sheets.options import SheetOptions
from stepdial.tasks.sheets.table import HEADER_WITHIN, Row, SheetFindings, Table, as_text, cell_at, mostly
from stepdial.tasks.wording import listed, quoted
from stepdial.text.objects import field_named

OFFER_OF_NO_LABELS = "If you have no answers, --no-labels scores prompts by agreement with the one that you run today."
_NONE = "none"
_OPTION_COLUMN = re.compile(r"(?:option|choice|answer|opt|op)?([a-z])|(?:option|choice)(\d{1,2})")
_ROW_ID = re.compile(r"[\w-]*\d")

_SAMPLE_ROWS = 2000
_LONG_TEXT = 30
_IDENTIFIER = re.compile(r"[\w./\\:#?=&%+@-]*(?: [\w.:-]+)?", re.ASCII)


@dataclass(frozen=True)
class Columns:
    """The position of each role in a row. `header` is empty if there is none, and `answer` is None with no labels.

    `fields` are the columns that hold the gold for a field of a reply, by that field's name.
    """

    header: tuple[str, ...]
    question: int
    answer: int | None
    rationale: int | None = None
    context: tuple[int, ...] = ()
    choices: int | None = None
    options: tuple[int, ...] = ()
    aliases: int | None = None
    variables: Mapping[str, int] = field(default_factory=dict)
    fields: Mapping[str, int] = field(default_factory=dict)

    def name(self, position: int) -> str:
        named = position < len(self.header) and self.header[position]
        return quoted(named) if named else f"column {position + 1}"

    def roles(self) -> dict[str, list[int]]:
        single = {role: getattr(self, role) for role in ("question", "answer", "aliases", "rationale", "choices")}
        roles = {role: [position] for role, position in single.items() if position is not None}
        several = {"choices": self.options, "context": self.context, "question": tuple(self.variables.values())}
        return roles | {role: list(positions) for role, positions in several.items() if positions}

    def positions(self) -> dict[str, int]:
        """Each column's position by its name. Of two columns with one name, the first has it."""
        named = {name: self.header.index(name) for name in self.header if name}
        return (named if self.header else {str(at + 1): at for at in self.used()}) | dict(self.variables)

    def used(self) -> set[int]:
        return {at for positions in (*self.roles().values(), self.fields.values()) for at in positions}


def find_header(table: Table, options: SheetOptions) -> tuple[int, int]:
    """The score and index of the row most like a header, which may lie below a title."""
    top = table.rows[: 1 if table.keyed else HEADER_WITHIN]
    ranks = [(header_score(cells, options), sum(map(bool, map(as_text, cells))) > 1) for _, cells in top]
    index = max(range(len(top)), key=lambda at: (ranks[at][1], ranks[at][0]), default=0)
    return (ranks[index][0] if ranks else 0), index


def find_columns(table: Table, options: SheetOptions, findings: SheetFindings) -> tuple[Columns, Sequence[Row]]:
    """The columns, and the rows below the header."""
    if not table.rows:
        raise BadInput("It has no rows.")
    score, index = find_header(table, options)
    given = (options.question_column, options.answer_column)
    if quiz := _headerless_choices(table, options):
        columns, body = quiz
        findings.remarks.append(
            f"It has no header, so each row is read as a question, {len(columns.options)} options and the answer."
        )
    elif all(map(is_position, given)) and score < 2 and not table.keyed and not options.variables:
        columns, body = _without_header(table, options), table.rows
        findings.remarks.append(
            f"Row {body[0][0]} is read as a question. If it is a header, give the columns by name instead of number."
        )
        if _headerless_choices(table, SheetOptions()):
            findings.remarks.append("Its rows look like a question, options and the answer. If so, name no column.")
    else:
        body = table.rows[index + 1 :]
        columns = _with_header(tuple(map(as_text, table.rows[index][1])), body, table.keyed, options)
    if not body:
        raise BadInput("It has a header but no rows.")
    if options.variables:
        return columns if options.no_labels else _with_fields(columns, options.replies.fields), body
    columns = _with_context(columns, body, options)
    if columns.context:
        sent = listed([columns.name(at) for at in columns.context])
        findings.remarks.append(f"Each question starts with the text in {sent}.")
    findings.remarks += _left_out(columns.header, body, [columns.question, *columns.context], columns.used())
    return columns, body


def _with_header(header: tuple[str, ...], body: Sequence[Row], keyed: bool, options: SheetOptions) -> Columns:
    # Columns that the user named come first, so that no other role claims them.
    variables = _variable_columns(header, options)
    taken = [*variables.values(), *_named_context(header, len(header), options)]

    def pick(role: str, name: str | None = None) -> int | None:
        found = _called(name, role, header, len(header), taken) if name else candidates(header, role, None, taken)
        if not found and role in ("question", "answer"):
            raise _missing(role, header, keyed)
        if len(found) > 1:
            found = _differing(found, body)
        if len(found) > 1 and role in ("question", "answer", "rationale"):
            names = " and ".join(f"{quoted(header[at])} (column {at + 1})" for at in found[:4])
            raise BadInput(f"{names} could each hold the {role}. Choose one with --{role}-column NAME or NUMBER.")
        taken.extend(found[:1])
        return found[0] if found else None

    named = {"question": options.question_column, "answer": options.answer_column}
    picked: dict[str, int | None] = {}
    if variables:
        del named["question"]
        picked["question"] = taken[0]
    elif (chat := _chat_column(header, body, options)) is not None:
        named, picked = {}, {"question": chat, "answer": chat}
        taken.append(chat)
    if options.no_labels:
        named.pop("answer", None)
        picked["answer"] = None
    elif options.rationale_column != _NONE:
        named["rationale"] = options.rationale_column
    picked |= {role: pick(role, named[role]) for role in sorted(named, key=lambda role: not named[role])}
    question, answer = picked["question"], picked["answer"]
    assert question is not None
    # A prompt may show the options through variables of its own.
    del taken[1 : len(variables)]
    choices = answer if answer is not None and candidates([header[answer]], "scores") else pick("choices")
    lettered = _option_columns(header, taken) if choices is None else ()
    return Columns(header, question, answer, picked.get("rationale"), (), choices, lettered, pick("aliases"), variables)


def _variable_columns(header: Sequence[str], options: SheetOptions) -> dict[str, int]:
    """The column of each of a prompt's variables. --question-column fills the one that has no column of its name."""
    if options.variables and options.context_columns:
        raise BadInput("The prompt's variables say which columns are sent. Leave out --context-column.")
    found = {name: candidates(header, "question", name) for name in options.variables}
    missing = [name for name, positions in found.items() if not positions]
    if options.question_column and len(open_to_it := missing or list(found)) == 1:
        found[open_to_it[0]] = _called(options.question_column, "question", header, len(header), ())
    elif missing:
        fix = ", or name its column with --question-column" if len(missing) == 1 else ""
        raise BadInput(
            f"No column fills the prompt's {listed([f'{{{{ {name} }}}}' for name in missing])}; the columns are "
            f"{_present(header)}. Give the variable and the column one name{fix}."
        )
    elif options.question_column and found:
        raise BadInput("Each of the prompt's variables has a column of its name. Leave out --question-column.")
    if twice := [name for name, positions in found.items() if len(positions) > 1]:
        raise BadInput(f"Several columns could fill the prompt's {{{{ {twice[0]} }}}}. Rename all but one.")
    return {name: positions[0] for name, positions in found.items()}


def _with_fields(columns: Columns, fields: Sequence[str]) -> Columns:
    """Add the free columns that are named as one of a reply's fields, or as an object of them."""
    names, taken = {*fields, *(name.partition(".")[0] for name in fields)}, columns.used()
    free = {field_named(name, names): at for name, at in columns.positions().items() if at not in taken}
    return replace(columns, fields={name: at for name, at in free.items() if name})


def _chat_column(header: Sequence[str], body: Sequence[Row], options: SheetOptions) -> int | None:
    """The column whose messages are the question and, in their last reply, the answer."""
    if options.answer_column not in (None, options.question_column) or (
        not options.answer_column and candidates(header, "answer")
    ):
        return None
    chats = candidates(header, "chat", options.question_column)
    return next((at for at in chats if any(chat_turns(cell_at(row, at)) for _, row in body[:HEADER_WITHIN])), None)


def _with_context(columns: Columns, body: Sequence[Row], options: SheetOptions) -> Columns:
    """Add the columns that are context by their names, and then those that the user names."""
    taken = columns.used()
    named = _named_context(columns.header, len(columns.header or body[0][1]), options, taken)
    found = _context_columns(columns.header, body, columns.question, {*taken, *named})
    found = [] if _NONE in options.context_columns else _differing(found, body)
    return replace(columns, context=(*found, *named))


def _named_context(header: Sequence[str], width: int, options: SheetOptions, taken: Container[int] = ()) -> list[int]:
    names = [name for name in options.context_columns if name != _NONE]
    return list(dict.fromkeys(_called(name, "context", header, width, taken)[0] for name in names))


def _called(name: str, role: str, header: Sequence[str], width: int, taken: Container[int]) -> list[int]:
    if found := candidates(header, role, name, taken):
        return found
    if is_position(name) and int(name) <= width and int(name) - 1 not in taken:
        return [int(name) - 1]
    present = _present(header) if header else f"numbered from 1 to {width}"
    raise BadInput(f"--{role}-column {name} matches no column that is free. The columns are {present}.")


def _differing(positions: list[int], body: Sequence[Row]) -> list[int]:
    """The positions without empty columns and copies, between which there is nothing to choose."""
    distinct: dict[tuple[str, ...], int] = {}
    for at in positions:
        values = tuple(as_text(cell_at(cells, at)) for _, cells in body)
        if any(values):
            distinct.setdefault(values, at)
    return list(distinct.values()) or positions[:1]


def _option_columns(header: Sequence[str], taken: Sequence[int]) -> tuple[int, ...]:
    found = {}
    for position, name in enumerate(header):
        if position not in taken and (match := _OPTION_COLUMN.fullmatch(name_key(name))):
            found[match[1].upper() if match[1] else int(match[2])] = position
    for labels in (ascii_uppercase, range(26), range(1, 27)):
        run = next((count for count, label in enumerate(labels) if label not in found), len(labels))
        if run >= 2:
            return tuple(found[label] for label in labels[:run])
    return ()


def _headerless_choices(table: Table, options: SheetOptions) -> tuple[Columns, Sequence[Row]] | None:
    """Read MMLU's layout, if the table has it: the question, its options, and the letter or text of the right one."""
    top = list(dropwhile(lambda row: sum(map(bool, row[1])) < 2, table.rows[:HEADER_WITHIN]))
    given = [name for name in (options.question_column, options.answer_column) if name]
    if table.keyed or options.variables or options.no_labels or not top or header_score(top[0][1], options) == 2:
        return None
    if not all(map(is_position, given)) or options.rationale_column not in (None, _NONE):
        return None
    within = range(int(options.question_column or 1) - 1, int(options.answer_column or len(top[0][1])))
    filled = [at for at in within if any(as_text(cell_at(cells, at)) for _, cells in top)]
    rows = [[as_text(cell_at(cells, at)) for at in filled] for _, cells in top]
    if len(filled) < 4:
        return None
    first = int(not options.question_column and all(_ROW_ID.fullmatch(row[0]) for row in rows))
    question, *lettered = filled[first:-1]
    letters = list(ascii_uppercase[: len(lettered)])
    fits = [row[-1].strip("().").upper() in letters or row[-1] in filter(None, row[first + 1 : -1]) for row in rows]
    if len(lettered) < 2 or not fits[0] or not mostly(fits):
        return None
    return Columns((), question, filled[-1], options=tuple(lettered)), table.rows[table.rows.index(top[0]) :]


def _without_header(table: Table, options: SheetOptions) -> Columns:
    width = max(len(cells) for _, cells in table.rows)
    names = [options.question_column, options.answer_column]
    if options.rationale_column not in (None, _NONE):
        names.append(options.rationale_column)
    positions = [int(name) - 1 for name in names if name and is_position(name) and int(name) <= width]
    if len(set(positions)) < len(names):
        raise BadInput(f"It has no header, so give each column as a different number from 1 to {width}.")
    return Columns((), positions[0], positions[1], positions[2] if len(positions) > 2 else None)


def _missing(role: str, header: Sequence[str], keyed: bool) -> BadInput:
    headerless = "" if keyed else " If there is no header, give --question-column and --answer-column as numbers."
    offer = f" {OFFER_OF_NO_LABELS}" if role == "answer" else ""
    return (NoAnswers if offer else BadInput)(
        f"No column is named like the {role}; the columns are {_present(header)}. "
        f"Pass --{role}-column NAME.{headerless}{offer}"
    )


def _present(header: Sequence[str]) -> str:
    return listed([quoted(cell, 30) for cell in header if cell], 12) or "none"


def _context_columns(header: Sequence[str], body: Sequence[Row], question: int, taken: Collection[int]) -> list[int]:
    """The context columns in order. One that repeats the question, like Alpaca's `text`, may give the answer away."""
    free = [at for at in range(len(header)) if at not in taken]
    certain = [at for at in free if is_usual_name(header[at], "context")]
    likely = [at for at in free if at not in certain and may_name_context(header[at])]
    asking = [question, *candidates(header, "instruction")]
    return sorted([*certain, *(at for at in likely if _new_texts(body, at, asking))])


def _left_out(header: Sequence[str], body: Sequence[Row], sent: Sequence[int], taken: Collection[int]) -> list[str]:
    """A warning for each column of long text that has no role."""
    warnings = []
    for at in range(len(header) or len(body[0][1])):
        name = header[at] if header else ""
        # promptfoo's own columns start with two underscores, and a rationale is unused only if the user says so.
        if at in taken or name.startswith("__") or candidates([name], "rationale"):
            continue
        texts = _new_texts(body, at, sent)
        if texts and sum(map(len, texts)) >= _LONG_TEXT * len(texts):
            flag = f"--context-column {shlex.quote(name or str(at + 1))}"
            warnings.append(
                f"The model will not see column {quoted(name) if name else at + 1}, which holds text such as "
                f"{quoted(texts[0])}. If the questions need it, pass {flag}."
            )
    return warnings


def _new_texts(body: Sequence[Row], position: int, others: Sequence[int]) -> list[str]:
    """A sample of the column, unless it mostly holds identifiers or repeats one of the other columns."""
    rows = [row for _, row in body[:: len(body) // _SAMPLE_ROWS + 1] if cell_at(row, position)]
    texts = [as_text(row[position]) for row in rows]
    known = [
        _IDENTIFIER.fullmatch(text) or any(_overlap(text, as_text(cell_at(row, at))) for at in others)
        for text, row in zip(texts, rows, strict=True)
    ]
    return [] if mostly(known) else texts


def _overlap(text: str, other: str) -> bool:
    """Whether one text repeats the other. A short question that is a word of its passage does not count."""
    return text in other or (other.count(" ") > 1 and other in text)
