"""One prompt of a log, ready to sweep: its template, its questions and their logged replies."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from programs.logs.calls import LoggedCall
from programs.logs.file import LogFile
from programs.logs.prompts import chosen_calls, prompts_in
from programs.logs.template import question_in, template_of
from programs.prompt_file.file import PromptFile
from stepdial.errors import BadInput
from stepdial.keys import key_among
from stepdial.models.logged import record_of
from stepdial.models.store import Record
from stepdial.models.wire import value_at
from stepdial.tasks import Question, Task
from stepdial.tasks.related import FEWEST_CONTEXTS
from stepdial.tasks.splits import MIN_SCORED
from stepdial.tasks.wording import counted

MOST_CALLS = 20_000
_NO_REPLIES = "The log has requests and no replies, so the baseline is asked for them."


@dataclass(frozen=True)
class OpenedLog:
    """`replies` are by the question's id, and empty if the log has none. `url` is where the calls were posted."""

    file: PromptFile
    task: Task
    replies: Mapping[str, Record]
    url: str | None


def open_log(log: LogFile, choice: str | None = None) -> OpenedLog:
    """Open the prompt that `choice` numbers, or the log's only one."""
    left_out = log.left_out.copy()
    try:
        usable = dict(_usable(log.calls, left_out))
        left_out[f"are older than the last {MOST_CALLS:,}"] = len(usable) - MOST_CALLS
        _require_enough(len(usable), left_out)
        calls = chosen_calls(prompts_in(list(usable)[-MOST_CALLS:]), choice)
        left_out["have another prompt"] = min(len(usable), MOST_CALLS) - len(calls)
        file = template_of(calls)
        file.check()
        asked = {question.id: (question, usable[call]) for call in calls if (question := question_in(call, file))}
        left_out["repeat another's request"] = len(calls) - len(asked)
        _require_enough(len(asked), left_out)
    except BadInput as error:
        raise BadInput(f"{log.path}: {error}") from error
    replies = {name: reply for name, (_, reply) in asked.items() if reply}
    notes = (*_left_out(left_out), *[_NO_REPLIES] * (not replies))
    task = Task(log.path.stem, "text", _in_conversations([question for question, _ in asked.values()]), notes=notes)
    return OpenedLog(file, task, replies, calls[-1].url)


def questions_for(log: LogFile, template: PromptFile) -> list[Question]:
    """The log's questions for the template of an earlier sweep. Since then the log may have grown."""
    found = filter(None, (question_in(call, template) for call in log.calls))
    return list({question.id: replace(question, group="") for question in found}.values())


def _usable(calls: list[LoggedCall], left_out: Counter[str]) -> Iterator[tuple[LoggedCall, Record | None]]:
    """The calls that can be made again, with their replies. Where any call has a reply, all must."""
    has_replies = any(call.response for call in calls)
    for call in calls:
        reply = _reply_to(call)
        faults = {
            "failed": call.has_failed,
            "have no reply": has_replies and not (reply and reply.text),
            "were cut off or refused": reply and reply.finish != "stop",
            "would add to a conversation that the provider keeps": call.settings.get("conversation"),
            "offer MCP tools, which the provider would run again": _offers_mcp(call),
            "have a key among their settings": key_among(call.settings),
        }
        if fault := next((name for name, holds in faults.items() if holds), None):
            left_out[fault] += 1
        else:
            yield call, reply


def _offers_mcp(call: LoggedCall) -> bool:
    tools = call.settings.get("tools") or ()
    return bool(call.settings.get("mcp_servers")) or any(value_at(tool, "type") == "mcp" for tool in tools)


def _reply_to(call: LoggedCall) -> Record | None:
    with suppress(ValueError):
        if call.response:
            return record_of(call.wire.api, call.request, call.response)._replace(seconds=call.seconds)
    return None


def _in_conversations(questions: list[Question]) -> tuple[Question, ...]:
    """The questions, with a group only where several are turns of one conversation. Many may open with "Hello"."""
    sizes, most = Counter(question.group for question in questions), len(questions) // FEWEST_CONTEXTS
    return tuple(each if 1 < sizes[each.group] <= most else replace(each, group="") for each in questions)


def _require_enough(calls: int, left_out: Counter[str]) -> None:
    if calls < MIN_SCORED:
        has = f"It has {counted(calls, 'call')} to sweep, and a sweep needs at least {MIN_SCORED}."
        raise BadInput(" ".join([has, *_left_out(left_out), "Several hundred give a useful test."]))


def _left_out(left_out: Counter[str]) -> Iterator[str]:
    if reasons := [f"those that {reason} ({count:,})" for reason, count in (+left_out).most_common()]:
        yield f"Some of the log's calls are left out: {', '.join(reasons)}."
