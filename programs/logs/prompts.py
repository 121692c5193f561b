"""Sorting a log's calls by the prompt that they were made with."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any

from programs.logs.calls import LoggedCall
from programs.logs.shared_text import WORD, WORDS_OF_A_SENTENCE, common_start, words_in
from programs.transcript import text_of
from stepdial.errors import BadInput
from stepdial.tasks.splits import MIN_SCORED
from stepdial.tasks.wording import counted, quoted

Calls = Sequence[LoggedCall]

# Calls that differ in one of these were made by different code.
_DECIDING = ("temperature", "tool_choice", "reasoning_effort", "reasoning", "thinking", "service_tier")
_FEWEST_CALLS = 2
# A prompt that others begin alike with is a version of them. More versions than this are retrieved passages.
_MOST_VERSIONS = 8
# The words that some calls must share beyond the others, to be a prompt of their own: in a system message, and after
# one, where questions of one template share words too.
_OWN_WORDS, _OWN_WORDS_OF_A_QUESTION = 5, 40
_SAMPLED = 24
_STRAY_SHARE = 0.05
_MOST_LISTED = 12
_END_OF_SYSTEM = "\n\x00\n"
_SENTENCE_END = re.compile(r"[.!?](?!\S)|。")
_AFTER_A_LABEL = re.compile(r"(?:[:：>]|^#+ .*\n)[^:：>.!?。]{0,60}\Z", re.MULTILINE)


def prompts_in(calls: Calls) -> list[list[LoggedCall]]:
    """The calls of each prompt, the commonest first."""
    texts = {call: _text(call) for call in calls}
    found = (prompt for alike in _grouped(calls, _settings) for prompt in _split(alike, texts))
    return sorted((part for prompt in found for part in _strays_apart(prompt)), key=len, reverse=True)


def chosen_calls(prompts: Sequence[Calls], choice: str | None) -> list[LoggedCall]:
    """The calls of the prompts that `choice` numbers. With none, the log must have one prompt, but for a few strays."""

    def refusal(reason: str) -> BadInput:
        return BadInput(f"{reason}\n{_listing(prompts)}")

    if choice is None:
        if (strays := sum(map(len, prompts[1:]))) >= MIN_SCORED or strays > _STRAY_SHARE * len(prompts[0]):
            raise refusal(
                f"It mixes {len(prompts):,} prompts. Choose one by its number, as in --log-prompt 1, or sweep several "
                "as one, as in --log-prompt 1,2 or --log-prompt all."
            )
        return list(prompts[0])
    known = {str(number): prompt for number, prompt in enumerate(prompts, 1)}
    numbers = dict.fromkeys(known if choice.lower() == "all" else map(str.strip, choice.split(",")))
    if not numbers.keys() <= known.keys():
        raise refusal(f"It has no prompt {quoted(choice)}. Give --log-prompt one of these numbers.")
    calls = [call for number in numbers for call in known[number]]
    if len({(call.wire.api, call.model) for call in calls}) > 1:
        raise refusal(f"--log-prompt {choice} joins calls to different models or APIs. Choose fewer.")
    return calls


def _split(calls: list[LoggedCall], texts: dict[LoggedCall, str]) -> list[list[LoggedCall]]:
    """Part the calls where their texts first differ, if what follows there is instructions and no question."""
    opening = common_start([texts[call] for call in calls])
    is_begun, in_system = words_in(opening) >= WORDS_OF_A_SENTENCE, _END_OF_SYSTEM not in opening
    parts = _grouped(calls, lambda call: tuple(texts[call][len(opening) : len(opening) + 200].split()[:3]))
    repeated = [part for part in parts if len(part) >= _FEWEST_CALLS]

    def shared_by(calls: Calls) -> int:
        return _shared_words([texts[call].partition(_END_OF_SYSTEM)[0] if in_system else texts[call] for call in calls])

    shared, least = shared_by(calls), _OWN_WORDS if in_system or not is_begun else _OWN_WORDS_OF_A_QUESTION
    if in_system and len({len(_SENTENCE_END.findall(texts[p[0]].partition(_END_OF_SYSTEM)[0])) for p in parts}) > 1:
        least = 1  # A name or a date adds no sentence.
    # One question that is asked again and again is no prompt.
    varied = (part for part in repeated if in_system or len({texts[call] for call in part}) > 1)
    own = [part for part in varied if shared_by(part) - shared >= least]
    if len(parts) == 1 or not own:
        return [calls]
    is_data = len(repeated) > _MOST_VERSIONS or len(parts) - len(repeated) > len(calls) / 5
    if shared >= WORDS_OF_A_SENTENCE and (is_data or (is_begun and _AFTER_A_LABEL.search(opening))):
        return [calls]
    if not in_system and is_data and len(max(own, key=len)) < max(MIN_SCORED, len(calls) / 10):
        return [calls]  # Bare questions, some of which come from one template.
    taken = {call for part in own for call in part}
    rest = [call for call in calls if call not in taken]
    return [prompt for part in (*own, rest) if part for prompt in _split(part, texts)]


def _strays_apart(calls: list[LoggedCall]) -> list[list[LoggedCall]]:
    """Set aside the few calls that lack a message which opens all the others, or it would be no part of the prompt."""
    usual = calls
    for place in range(max(call.asking for call in calls)):
        having = [call for call in usual if place < call.asking]
        alike = max(_grouped(having, lambda call: json.dumps(call.messages[place])), key=len, default=[])  # noqa: B023
        if len(calls) - len(alike) > _STRAY_SHARE * len(alike):
            break
        usual = alike
    kept = set(usual)
    return [part for part in (usual, [call for call in calls if call not in kept]) if part]


def _shared_words(texts: Sequence[str]) -> int:
    """About how many words the texts share. Pairs of words are counted, since any two texts share single ones."""
    distinct = list(dict.fromkeys(texts))
    sample = [*distinct[:: len(distinct) // _SAMPLED + 1], distinct[-1]]
    return len(set.intersection(*(set(pairwise(WORD.findall(text))) for text in sample)))


def _text(call: LoggedCall) -> str:
    """The request's text. A system message that differs only in a number, such as a date, is the same."""
    messages = call.messages[: call.asking + 1]
    system = "\n".join(text_of(each) for each in messages if each["role"] in ("system", "developer"))
    rest = "\n".join(text_of(each) for each in messages if each["role"] not in ("system", "developer"))
    return re.sub(r"\d+", "0", system) + _END_OF_SYSTEM + rest


def _settings(call: LoggedCall) -> tuple[str, ...]:
    named = (f"{name} {json.dumps(call.settings[name])}" for name in _DECIDING if name in call.settings)
    return call.model or "no model", f"{call.wire.api} API", *named


def _grouped(calls: Iterable[LoggedCall], key: Callable[[LoggedCall], Any]) -> list[list[LoggedCall]]:
    groups = defaultdict(list)
    for call in calls:
        groups[key(call)].append(call)
    return list(groups.values())


def _listing(prompts: Sequence[Calls]) -> str:
    """A line for each prompt, with its model, the settings that set it apart, and its text from where that does."""
    shown = prompts[:_MOST_LISTED]
    texts = [" ".join(" ".join(map(text_of, calls[0].messages)).split()) for calls in shown]
    settings = [_settings(calls[0]) for calls in shown]
    lines = []
    for number, (calls, text, (model, *own)) in enumerate(zip(shown, texts, settings, strict=True), 1):
        alike = max((len(common_start([text, other])) for other in texts if other != text), default=0)
        start = text.rfind(" ", 0, alike - 15) + 1 if alike > 50 else 0
        apart = ", ".join([model, *(each for each in own if not all(each in other for other in settings))])
        lines.append(
            f"  {number}. {counted(len(calls), 'call')} ({apart}): {quoted('…' * (start > 0) + text[start:], 80)}"
        )
    if others := prompts[_MOST_LISTED:]:
        lines.append(f"  and {len(others):,} more, with {counted(sum(map(len, others)), 'call')} in all")
    return "\n".join(lines)
