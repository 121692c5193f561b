"""Working out the format of a prompt's replies from its demos or, with none, from its schema and its wording."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from programs.prompt_file.file import PromptFile
from programs.prompt_file.replies import (
    ANY_LABEL,
    JsonFormat,
    ProseFormat,
    ReplyFormat,
    TagFormat,
    is_prose,
    json_in,
)
from programs.prompt_file.shots import asking_in, shots_in
from programs.transcript import text_of
from stepdial.errors import BadInput
from stepdial.tasks.wording import listed, quoted
from stepdial.text.objects import field_key, field_named, flat_fields, is_free_text

_REASONING = re.compile(
    r"reasoning|rationale|think|thought|explanation|analysis|justification|scratchpad|(?:\b|_)cot\b"
    # These count only as a whole name: "refund_reason" and "next_steps" are data.
    r"|(?:^|\.)(?:reasons?|(?:solution.|calculation.)?steps|work(?:ing)?|why)$",
    re.IGNORECASE,
)
_ANSWER = re.compile(
    r"(?:.*[._ -])?(?:answer|label|result|category|class|classification|verdict|decision|prediction|output)",
    re.IGNORECASE,
)
_ASKS_TO_REASON = re.compile(
    r"step.by.step|reasoning|\breason (?:first|through|about|before|it|briefly)|explain|(?<!\bI )(?<!you )think"
    r"|show (?:your|the) work",
    re.IGNORECASE,
)
_TOLD_LABEL = re.compile(r"(?:^|[\"'`])(\w[\w ]{0,20}):(?=.*\S)", re.MULTILINE)
_ONE_OF_A_FEW = re.compile(r"[\w-]+(?: [\w-]+){0,2}")
_FORBIDS_IT = re.compile(r"(?:\bno|not|n't|without|never)(?: \w+){0,2} (?:expla|reason)\w*", re.IGNORECASE)
_ASKS_FOR_NO_MORE = re.compile(
    r"\b(?:reply|respond|answer|output|return|give)\b[^.\n]{0,50}\b(?:only|just|alone|(?:one|single) word)\b"
    r"|nothing else",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Clues:
    """What the user said, and what the sheet shows: its answers, and the names of the columns that hold them.

    `gold_fields` are those of gold objects. `has_labels` is False with --no-labels, and until the sheet is read.
    `replies` are some that the prompt has had, which show their format where it has no demos.
    """

    answer_field: str | None = None
    reasoning_field: str | None = None
    answers: Collection[str] = ()
    columns: Collection[str] = ()
    gold_fields: Collection[str] = ()
    has_labels: bool = True
    replies: Sequence[str] = ()


def reply_format(file: PromptFile, clues: Clues) -> ReplyFormat:
    replies = [shot.reply for shot in shots_in(file, asking_in(file))] or clues.replies
    found = _from_demos(replies, clues) if replies else _from_wording(file, clues)
    reasons = any((parts := found.parts(reply)) and parts.reasoning for reply in replies)
    if isinstance(found, JsonFormat):
        return replace(found, has_room=found.reasoning is not None)
    if found.reasoning or reasons:
        return found
    wording = _wording(file)
    if _ASKS_TO_REASON.search(_FORBIDS_IT.sub("", wording)):
        return found
    return replace(found, has_room=not (replies or _ASKS_FOR_NO_MORE.search(wording) or _FORBIDS_IT.search(wording)))


def _from_demos(replies: Sequence[str], clues: Clues) -> ReplyFormat:
    objects = {reply: found for reply in replies if (found := json_in(reply)) and found[0]}
    if 2 * len(objects) >= len(replies):
        rows = [flat_fields(data) for data, _ in objects.values()]
        values = {name: [row[name] for row in rows if name in row] for row in rows for name in row}
        required = [name for name in values if all(name in data for data, _ in objects.values())]
        is_wrapped = any(reply.strip() != reply[node.start : node.end] for reply, (_, node) in objects.items())
        return JsonFormat(**_fields(values, clues, "field"), required=required, is_wrapped=is_wrapped)
    if tags := _usual([dict(re.findall(r"<([\w-]+)>\s*(.*?)\s*</\1>", reply, re.DOTALL)) for reply in replies]):
        return TagFormat(**_fields(tags, clues, "tag"))
    lines = (ANY_LABEL.split(reply) for reply in replies)
    labels = _usual([dict(zip(split[1::2], map(str.strip, split[2::2]), strict=True)) for split in lines])
    labels = {name: texts for name, texts in labels.items() if not re.fullmatch(r"(?i)step \d+", name)}
    return ProseFormat(**_fields(labels, clues, "label"))


def _from_wording(file: PromptFile, clues: Clues) -> ReplyFormat:
    wording, schema = _wording(file), _schema(file)
    # A name that the user gives is taken on trust, as there is no demo to look for it in.
    named: dict[str, list[Any]] = {name: [] for name in (clues.reasoning_field, clues.answer_field) if name}
    if schema.get("properties"):
        return JsonFormat(**_fields(_properties(schema), clues, "field"), required=schema.get("required") or ())
    if "json" in f"{file.settings.get('response_format')} {wording}".lower():
        keys = re.findall(r'"(\w+)"\s*:', wording)
        # A word in quotes may as well be one of the labels.
        quoted_words = [] if keys else re.findall(r"[\"'`](\w+)[\"'`]", wording)
        keys = keys or quoted_words
        if not keys and (told := re.search(r"(?i)\b(?:keys|fields):? (\w+(?:(?:,? and|,) \w+)+)", wording)):
            keys = re.split(r",? and |, ", told[1])
        fields = _fields({key: [] for key in keys} | named, clues, "field", quoted_words)
        return JsonFormat(**fields, is_wrapped="response_format" not in file.settings)
    tags = [tag for tag in re.findall(r"<([\w-]+)>", wording) if _is_known(tag, clues)]
    # Any other tag may be a reply's, unless the prompt itself puts a variable or a long text in it.
    filled = re.findall(r"<([\w-]+)>(?=(?:(?!<\1>).)*?(?:\{\{|.{80})(?:(?!<\1>).)*?</\1>)", wording, re.DOTALL)
    beside = [tag for tag in re.findall(r"<([\w-]+)>", wording) if tag not in filled]
    if tags:
        tags += beside if any(map(_REASONING.search, tags)) else []
        return TagFormat(**_fields({tag: [] for tag in tags} | named, clues, "tag", beside))
    # The cue that ends a text template is part of the prompt, and the model does not write it again.
    labels = [label for label in _TOLD_LABEL.findall(wording) if _is_known(label, clues)]
    paragraphs = (_TOLD_LABEL.findall(re.sub(r".*\{\{.*", "", text)) for text in wording.split("\n\n"))
    beside = [label for told in paragraphs if {*told} & {*labels} for label in told]
    return ProseFormat(**_fields({label: [] for label in labels} | named, clues, "label", beside))


def _fields(values: Mapping[str, list[Any]], clues: Clues, noun: str, doubtful: Sequence[str] = ()) -> dict[str, Any]:
    """Which of these is the answer and which the reasoning, each given with what the demos put there.

    `doubtful` names are read where a reply has them, but it may have none of them.
    """
    present = f"The replies have {listed([quoted(name) for name in values]) if values else f'no {noun}s'}."
    for flag, name in (("--answer-field", clues.answer_field), ("--reasoning-field", clues.reasoning_field)):
        if name and name not in values:
            raise BadInput(f"{flag} {name} matches no {noun} of the prompt's replies. {present}")
    if clues.answer_field and clues.answer_field == clues.reasoning_field:
        raise BadInput("--answer-field and --reasoning-field name the same field. Name two.")
    prose = [name for name, held in values.items() if name != clues.answer_field and all(map(is_prose, held))]
    if clues.reasoning_field and clues.reasoning_field not in prose:
        raise BadInput(f"--reasoning-field {clues.reasoning_field} must hold a string, or a list of strings.")
    guessed = (name for name in prose if _REASONING.search(name) and not _are_labels(values[name]))
    reasoning = clues.reasoning_field or next(guessed, None)
    others = [name for name, held in values.items() if name != reasoning and not any(isinstance(v, dict) for v in held)]
    fields = [name for name in dict.fromkeys([*values, *doubtful]) if name != reasoning]
    found = {"reasoning": reasoning, "fields": fields}
    has_gold_fields = any(noun == "field" or field_named(name, fields) for name in clues.gold_fields)
    if has_gold_fields and not clues.answer_field:
        return found | {"is_whole": True}
    answers, columns = {answer.casefold() for answer in clues.answers}, {name.casefold() for name in clues.columns}
    guesses = (
        [clues.answer_field] if clues.answer_field else [],
        [name for name in others if name.rpartition(".")[2].casefold() in columns],
        [name for name in others if values[name] and all(str(v).casefold() in answers for v in values[name])],
        list(filter(_ANSWER.fullmatch, others)),
        others if noun == "field" or reasoning else [],
    )
    answer = next((names[0] for names in guesses if len(names) == 1), None)
    is_unclear = answer is None and (noun == "field" or (reasoning and others))
    if not (clues.has_labels or clues.answer_field):
        free_text = [name for name in others if is_free_text(name, values[name])]
        has_several = noun == "field" and answer not in free_text and len({*others} - {*free_text, *doubtful}) > 1
        if is_unclear or has_several:
            return found | {"is_whole": True, "free_text": free_text if free_text != others else []}
    if is_unclear:
        raise BadInput(f"Name the {noun} of a reply that holds its answer, with --answer-field NAME. {present}")
    return found | {"answer": answer}


def _are_labels(values: Sequence[Any]) -> bool:
    return bool(values) and all(isinstance(value, str) and _ONE_OF_A_FEW.fullmatch(value) for value in values)


def _usual(replies: Sequence[Mapping[str, str]]) -> dict[str, list[Any]]:
    """What stands under each name that most of the replies have."""
    counts = Counter(name for reply in replies for name in reply)
    return {name: [r[name] for r in replies if name in r] for name, count in counts.items() if 2 * count > len(replies)}


def _is_known(name: str, clues: Clues) -> bool:
    said = [each for each in (clues.answer_field, clues.reasoning_field, *clues.columns, *clues.gold_fields) if each]
    return bool(field_key(name) in map(field_key, said) or _REASONING.search(name) or _ANSWER.fullmatch(name))


def _schema(file: PromptFile) -> Mapping[str, Any]:
    schema = file.settings
    for key in ("response_format", "json_schema", "schema"):
        schema = inner if isinstance(inner := schema.get(key), dict) else {}
    return schema


def _properties(schema: Mapping[str, Any], prefix: str = "") -> dict[str, list[Any]]:
    """Each field with values that it may hold, as far as they tell a label or reasoning from anything else."""
    found: dict[str, list[Any]] = {}
    for name, field in schema["properties"].items():
        field = field if isinstance(field, dict) else {}
        if field.get("properties"):
            found |= _properties(field, f"{prefix}{name}.")
        else:
            holds_text = "string" in str((field.get("items") or field).get("type"))
            found[prefix + name] = field.get("enum") or ([] if holds_text else [None])
    return found


def _wording(file: PromptFile) -> str:
    return "\n".join(text_of(message) for message in file.messages)
