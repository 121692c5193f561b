"""Working out the format of a prompt's replies from its demos or, with none, from its schema and its wording."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from programs.prompt_file.demos.shots import asking_in, rules_in, shots_in
from programs.prompt_file.file import PromptFile
from programs.prompt_file.names import ANSWER, REASONING, SCORE, plain_name
from programs.prompt_file.replies.base import ReplyFormat
from programs.prompt_file.replies.json_format import JsonFormat, is_prose, json_in
from programs.prompt_file.replies.prose_clues import (
    asks_for_prose,
    closing_choices,
    closing_label,
    nearly_all,
    open_with_answers,
    state_answers,
    told_closing_label,
)
from programs.prompt_file.replies.prose_format import FreeTextFormat, ProseFormat, labelled
from programs.prompt_file.replies.step_objects import are_step_objects
from programs.prompt_file.replies.tag_format import TagFormat
from programs.prompt_file.schemas import asks_for_json, fewest_items, samples, schema_of, with_told_tool
from programs.prompt_file.sections import opening_name
from stepdial.answers import canonical
from stepdial.answers.scores import top_of_scale
from stepdial.errors import BadInput
from stepdial.tasks.wording import listed, quoted
from stepdial.text.objects import field_key, field_named, flat_fields, is_free_text

_ASKS_TO_REASON = re.compile(
    r"step.by.step|reasoning|\breason (?:first|through|about|before|it|briefly)|explain|(?<!\bI )(?<!you )think"
    r"|show (?:your|the) work",
    re.IGNORECASE,
)
_TOLD_LABEL = re.compile(r"(?:^|[\"`]|(?<!\w)'|\bwith )(?!.{0,20}\bwith \w+:)(\w[\w ]{0,20}):(?=.*\S)", re.MULTILINE)
# A key, a label or a tag that a variable follows is one of the question's, as "Answer: {{ response }}" is.
_HOLDS_A_VARIABLE = re.compile(
    r"""(?:(?:"\w+"|\b\w[\w ]{0,20})\**:\**(?: *\n)?|<(?P<tag>[\w-]+)>\s*)[ "'`\[]*(?:(?<=["`])\n)?"""
    r"(?=\{\{-?\s*[^\s'\"-])"
)
_SHOWS_AN_OBJECT = re.compile(
    r"\b(?:reply|respond|answer|output|return|format)\b[^.{]{0,80}\{\s*\"\w+\"\s*:", re.IGNORECASE
)
_DESCRIBED_TAG = re.compile(r"<([\w-]+)>\W*your ([\w ]{1,40})[^\w<]*</\1>", re.IGNORECASE)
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
    asking = asking_in(file)
    shots = shots_in(file, asking)
    rules, stops = rules_in(file, shots), _stops(file)
    # One demo may be a turn that only sets the scene.
    logged = clues.replies if len(shots) < 2 else ()
    ended = FreeTextFormat(stops=stops).completed
    replies = [ended(reply) for reply in (*(shot.reply for shot in shots), *logged) if reply.strip()]
    found = _from_replies(replies, rules, clues) if replies else _from_wording(file, rules, clues)
    found = replace(found, stops=stops)
    if isinstance(found, JsonFormat):
        found = replace(found, fewest_steps=fewest_items(schema_of(file.settings), found.reasoning))
    elif opening_name(asking.cue) in [plain_name(name) for name in (found.answer, found.reasoning) if name]:
        found = replace(found, cue=asking.cue)
    return replace(found, has_room=_has_room(found, replies, rules), out_of=_out_of(found, replies, rules, clues))


def _has_room(found: ReplyFormat, replies: Sequence[str], rules: str) -> bool:
    if found.reasoning or isinstance(found, FreeTextFormat):
        return bool(found.reasoning)
    reasonings = [parts.reasoning for reply in replies if (parts := found.parts(reply))]
    asks_to_reason = bool(_ASKS_TO_REASON.search(_FORBIDS_IT.sub("", rules)))
    if isinstance(found, JsonFormat):
        # "Sure!" is no reasoning.
        reasons = not nearly_all(len(each.split()) < 4 for each in reasonings)
        return found.is_wrapped and (reasons if replies else asks_to_reason and not _ASKS_FOR_NO_MORE.search(rules))
    if not nearly_all(not each for each in reasonings) or asks_to_reason:
        return True
    return not (replies or _ASKS_FOR_NO_MORE.search(rules) or _FORBIDS_IT.search(rules))


def _out_of(found: ReplyFormat, replies: Sequence[str], rules: str, clues: Clues) -> int | None:
    """The top of the scale, if the answer is a score. Gold answers that are fractions or words show that it is not."""
    golds = [] if found.is_whole else [canonical(gold, "number") for gold in clues.answers if gold]
    numbers = [float(Fraction(gold)) for gold in golds if gold]
    are_fractions = any(0 < number < 1 for number in numbers) and max(numbers) <= 1
    if isinstance(found, FreeTextFormat) or None in golds or are_fractions or any("/" in g for g in clues.answers):
        return None
    answers = [f"{found.answer or ''} {parts.answer}" for reply in replies if (parts := found.parts(reply))]
    top = top_of_scale(rules, answers, bool(numbers) and all(number.is_integer() for number in numbers))
    return top if top and max(numbers, default=0) <= top else None


def _stops(file: PromptFile) -> list[str]:
    stops = file.settings.get("stop") or file.settings.get("stop_sequences")
    return [stop for stop in (stops if isinstance(stops, list) else [stops]) if isinstance(stop, str)]


def _from_replies(replies: Sequence[str], rules: str, clues: Clues) -> ReplyFormat:
    objects = [(reply, *found) for reply in replies if (found := json_in(reply))]
    if 2 * len(objects) >= len(replies):
        rows = [flat_fields(data) for _, data, _ in objects]
        values = {name: [row[name] for row in rows if name in row] for row in rows for name in row}
        values = {name: held for name, held in values.items() if 10 * len(held) >= len(rows)}
        required = [name for name in values if nearly_all(name in data for _, data, _ in objects)]
        is_bare = nearly_all(reply.strip() == reply[node.start : node.end] for reply, _, node in objects)
        return _json_format(values, clues, required=required, is_wrapped=not is_bare)
    if tags := _usual([dict(re.findall(r"<([\w-]+)>\s*(.*?)\s*</\1>", reply, re.DOTALL)) for reply in replies]):
        # Other tags are the markup of a text.
        if (tagged := TagFormat(**_fields(tags, clues, "tag"))).answer or tagged.reasoning or tagged.is_whole:
            return tagged
        last = tagged.fields[-1]
        if len(tags) == 1 and nearly_all(reply.rstrip().endswith(f"</{last}>") for reply in replies):
            return replace(tagged, answer=last)
    return _from_prose(replies, rules, clues)


def _from_prose(replies: Sequence[str], rules: str, clues: Clues) -> ReplyFormat:
    plain, marked = (_usual([labelled(reply, is_markdown) for reply in replies]) for is_markdown in (False, True))
    is_markdown = any(_is_known(name, clues) for name in marked.keys() - plain.keys())
    labels = {
        n: texts for n, texts in (marked if is_markdown else plain).items() if not re.fullmatch(r"(?i)step \d+", n)
    }
    is_markdown = is_markdown or any(text.startswith("`") for texts in labels.values() for text in texts)
    found = ProseFormat(**_fields(labels, clues, "label"), is_markdown=is_markdown)
    if found.answer or found.is_whole:
        is_long = found.answer and _takes_free_text(clues) and is_free_text("", labels[found.answer])
        return replace(found, is_long=bool(is_long))
    if {*labels} <= {found.reasoning} and open_with_answers(replies, rules, clues.answers):
        return replace(found, comes_first=True)
    if not clues.has_labels and not labels and (choices := closing_choices(replies, rules)):
        return replace(found, choices=choices)
    if _takes_free_text(clues) and (label := closing_label(replies, labels)):
        return replace(found, answer=label)
    if _takes_free_text(clues) and not state_answers(replies, rules):
        free = FreeTextFormat(reasoning=found.reasoning)
        return free if nearly_all((p := free.parts(reply)) and p.span for reply in replies) else FreeTextFormat()
    return found


def _takes_free_text(clues: Clues) -> bool:
    """Whether there are no gold answers, or they are free text themselves."""
    return not clues.has_labels or is_free_text("", [answer for answer in clues.answers if answer])


def _json_format(values: Mapping[str, list[Any]], clues: Clues, **more: Any) -> JsonFormat:
    fields = _fields(values, clues, "field")
    step_like = next((steps[0] for steps in values.get(fields["reasoning"], ()) if are_step_objects(steps)), None)
    return JsonFormat(**fields, **more, step_like=step_like)


def _from_wording(file: PromptFile, wording: str, clues: Clues) -> ReplyFormat:
    schema = schema_of(with_told_tool(file.settings, wording))
    inputs = {each["tag"] for each in _HOLDS_A_VARIABLE.finditer(wording)}
    wording = _HOLDS_A_VARIABLE.sub("", wording)
    # A name that the user gives is taken on trust, as there is no demo to look for it in.
    named: dict[str, list[Any]] = {name: [] for name in (clues.reasoning_field, clues.answer_field) if name}
    if schema.get("properties"):
        return _json_format(samples(schema), clues, required=schema.get("required") or ())
    if asks_for_json(file.settings) or "json" in wording.lower() or _SHOWS_AN_OBJECT.search(wording):
        keys = re.findall(r'"(\w+)"\s*:', wording)
        # A word in quotes may as well be one of the labels.
        quoted_words = [] if keys else re.findall(r"[\"'`](\w+)[\"'`]", wording)
        keys = keys or quoted_words
        if not keys and (told := re.search(r"(?i)\b(?:keys|fields):? (\w+(?:(?:,? and|,) \w+)+)", wording)):
            keys = re.split(r",? and |, ", told[1])
        fields = _fields({key: [] for key in keys} | named, clues, "field", quoted_words)
        return JsonFormat(**fields, is_wrapped=not asks_for_json(file.settings))
    # In "Score: <points>", what looks like a tag only holds the place of a value.
    named_tags = re.findall(r"<([\w-]+)>", re.sub(r"(?m)^([\w *]+:\** )<([\w-]+)>(?!.*(?:</\2>|tag))", r"\1", wording))
    named_tags = [tag for tag in named_tags if tag not in inputs]
    tags = [tag for tag in named_tags if _is_known(tag, clues)]
    # In "<S2>your score</S2>", the text in a tag says what its name does not.
    described = dict(_DESCRIBED_TAG.findall(wording))
    answers = [tag for tag, text in described.items() if _is_known(text, clues) and not REASONING.search(text)]
    if answers and not tags:
        reasoning = next((tag for tag, text in described.items() if REASONING.search(text)), None)
        tags = [*described]
        clues = replace(
            clues, answer_field=clues.answer_field or answers[-1], reasoning_field=clues.reasoning_field or reasoning
        )
    # Any other tag may be a reply's, unless the prompt itself puts a variable or a long text in it.
    filled = re.findall(r"<([\w-]+)>(?=(?:(?!<\1>).)*?(?:\{\{|.{80})(?:(?!<\1>).)*?</\1>)", wording, re.DOTALL)
    beside = [tag for tag in named_tags if tag not in filled]
    if tags:
        tags += beside if any(map(REASONING.search, tags)) else []
        return TagFormat(**_fields({tag: [] for tag in tags} | named, clues, "tag", beside))
    # The cue that ends a text template is part of the prompt, and the model does not write it again.
    labels = [label for label in _TOLD_LABEL.findall(wording) if _is_known(label, clues)]
    paragraphs = (_TOLD_LABEL.findall(re.sub(r".*\{\{.*", "", text)) for text in wording.split("\n\n"))
    beside = [label for told in paragraphs if {*told} & {*labels} for label in told]
    found = ProseFormat(**_fields({label: [] for label in labels} | named, clues, "label", beside))
    if not (clues.has_labels or found.answer or found.is_whole):
        found = replace(found, answer=told_closing_label(wording))
    is_free = _takes_free_text(clues) and (clues.has_labels or asks_for_prose(wording))
    if is_free and not (found.answer or found.is_whole):
        return FreeTextFormat(reasoning=found.reasoning)
    return replace(found, is_long=is_free)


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
    prose = [name for name, held in values.items() if name != clues.answer_field and nearly_all(map(is_prose, held))]
    if clues.reasoning_field and clues.reasoning_field not in prose:
        raise BadInput(f"--reasoning-field {clues.reasoning_field} must hold a string, or a list of steps.")
    guessed = (name for name in prose if REASONING.search(name) and not _are_labels(values[name]))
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
        list(filter(ANSWER.fullmatch, others)),
        [name for name in others if SCORE.fullmatch(name) and not is_free_text(name, ())],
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
    is_named = REASONING.search(name) or ANSWER.fullmatch(name) or SCORE.fullmatch(name)
    return bool(is_named or field_key(name) in map(field_key, said))
