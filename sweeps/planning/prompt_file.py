"""The dials that a user's own prompt has room for."""

from dataclasses import replace
from typing import Any

from programs.prompt_file.file import PromptFile
from stepdial.errors import BadInput
from stepdial.models.thinking import EFFORTS, claudes_thinking_in, effort_in
from stepdial.models.verbatim import LIMITS
from sweeps.evaluate.task import EvalTask
from sweeps.planning.whole_range import USUAL_HINTS
from sweeps.settings import Settings
from sweeps.space.dial import Dial
from sweeps.space.dials.hint import FREE_TEXT_HINTS, Hint
from sweeps.space.dials.own_demos import OwnDemos
from sweeps.space.dials.shots import Shots
from sweeps.space.dials.style import Styles
from sweeps.space.dials.thinking import Thinking
from sweeps.space.prompt_file_template import PromptFileTemplate

_FEWER_SHOTS = (0, 1, 2, 4, 8)
# Every model that takes an effort takes these.
_COMMON_EFFORTS = ("low", "medium", "high")


def with_dials_for(task: EvalTask, settings: Settings) -> Settings:
    """The settings without the dials that the prompt cannot turn. With no reasoning in its demos, it has no lengths."""
    template = task.template
    assert isinstance(template, PromptFileTemplate)
    file, demos = template.given.file, task.splits.demos
    named = [*settings.dials, *_lower_efforts(file, settings)]
    dials = {dial.name: _beside_the_file(dial, file) for dial in named}
    if not template.can_add_demos:
        dials.pop(OwnDemos.name, None)
    if template.can_reason and (template.drafts or any(demo.steps for demo in demos)):
        return replace(settings, dials=tuple(dials.values()))

    dials.pop(Styles.name, None)
    if template.can_reason or task.is_free_text:
        dials.setdefault(Hint.name, Hint(USUAL_HINTS if template.can_reason else FREE_TEXT_HINTS))
    else:
        dials.pop(Hint.name, None)
    if demos:
        dials.setdefault(Shots.name, Shots(shots for shots in _FEWER_SHOTS if shots < len(demos)))
    turned = (dial for dial in dials.values() if dial.name != Shots.name and len(dial.values) > dial.crossed)
    if not (demos or settings.more_models or any(turned)):
        raise BadInput(
            "The prompt has no demos and no room for reasoning in its replies, so there is nothing to vary. Give "
            'reasoning a place in it, such as a field "reasoning" before the answer, or name the one it has with '
            "--reasoning-field. For a reasoning model, list values of --thinking."
        )
    return replace(settings, steps=(0,), dials=tuple(dials.values()))


def _lower_efforts(file: PromptFile, settings: Settings) -> list[Thinking]:
    """Where a logged request sets an effort, its reasoning is mostly thinking, so the efforts below are swept."""
    own = effort_in(file.settings)
    is_unsaid = settings.steps is None and not any(dial.thinks for dial in settings.dials)
    if not (file.is_from_a_log and own in EFFORTS and is_unsaid):
        return []
    lower = [effort for effort in _COMMON_EFFORTS if EFFORTS.index(effort) < EFFORTS.index(own)]
    return [Thinking(lower)] if lower else []


def _beside_the_file(dial: Dial[Any], file: PromptFile) -> Dial[Any]:
    """Make the file's own effort the baseline's, and refuse a budget that clashes with what the file sets."""
    if not isinstance(dial, Thinking):
        return dial
    if any(0 < (file.settings.get(name) or 0) <= dial.largest_budget for name in LIMITS):
        raise BadInput(f"The token limit in {file.name} counts thinking too. Raise it above {dial.largest_budget:,}.")
    if (effort := effort_in(file.settings)) not in EFFORTS:
        return dial.starting_at(own) if (own := claudes_thinking_in(file.settings)) else dial
    if others := [value for value in dial.values if value not in EFFORTS]:
        raise BadInput(f"{file.name} sets an effort, which would clash with {others[0]}. List efforts only.")
    return dial.starting_at(effort)
