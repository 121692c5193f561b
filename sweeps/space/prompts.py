"""The prompts of one sweep. A prompt is known by the request it sends, so none is measured twice under two names."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any

import dspy
from dspy.lm15 import Request

from programs.references import ZERO_SHOT, ZERO_SHOT_COT
from programs.transcript import transcript
from stepdial.demos import Demo
from stepdial.digest import digest
from stepdial.errors import BadInput, ModelError, setting
from stepdial.models.failures import CallFailed, PromptTooLong, Refused
from stepdial.models.limits import OwnLimit
from stepdial.models.model import Model
from stepdial.models.records import request_content
from sweeps.space.candidate import Candidate
from sweeps.space.dial import Parts, Writers
from sweeps.space.dial_set import DialSet, Role
from sweeps.space.dials.shots import Shots
from sweeps.space.dials.steps import length_of
from sweeps.space.template import Template


@dataclass(eq=False)
class Prompt:
    """A candidate once it is written. `title` is what a sentence calls it."""

    candidate: Candidate
    name: str
    title: str
    role: Role
    demos: tuple[Demo, ...]
    program: dspy.Module = field(repr=False)
    preview: Request = field(repr=False)
    model: Model = field(repr=False)
    trial: int | None = None
    ruled_out: str | None = None
    beyond_the_request: str = ""

    @property
    def steps(self) -> int:
        return length_of(self.candidate)

    @property
    def request(self) -> dict[str, Any]:
        """The body as it is sent now, with a placeholder for the question. A model may have rejected a setting."""
        return self.model.request_body(self.preview)

    @property
    def fingerprint(self) -> str:
        return digest(request_content(self.preview)) + self.beyond_the_request

    @property
    def size(self) -> int:
        """The number of characters sent, which orders prompts by cost before any reply."""
        return len(transcript(self.request))


class PromptBook:
    """Writes candidates into prompts. `base` is the base demos, and `baseline` is what the others are compared with."""

    def __init__(self, template: Template, dials: DialSet, base: Parts, writers: Writers, baseline: Candidate) -> None:
        assert base.model is not None
        self._template, self._model, self._writers = template, base.model, writers
        self.base = base.demos
        self._made = {Candidate(): replace(base, strategies=tuple(dials.mix.strategies.values()))}
        self.dials = dials = copy(dials)
        # If the first setting cannot be run, the next is the baseline's.
        dials.controls = sorted(dials.controls, key=lambda each: bool(self._parts(each).ruled_out))
        self._by_fingerprint: dict[str, Prompt] = {}
        self.measure_against(baseline)
        if baseline == template.baseline and (baseline or template.baseline_title):
            for control, prompt in self._controls.items():
                is_plain = prompt is self.baseline and not any(dial.thinks for dial in dials.crossed)
                setting = "" if is_plain else dials.setting(control)
                prompt.title = (template.baseline_title or "the program as given") + setting

    @property
    def prompts(self) -> list[Prompt]:
        return list(self._by_fingerprint.values())

    @property
    def controls(self) -> list[Prompt]:
        """The baseline at each setting of the crossed dials, its own first."""
        return list(self._controls.values())

    @property
    def anchor_demos(self) -> tuple[Demo, ...]:
        """The demos whose lengths are the curve."""
        return self._parts(self.dials.anchor).demos if self.dials.anchor else self.base

    def measure_against(self, baseline: Candidate) -> None:
        self._controls = {control: self.enter(baseline | control)[0] for control in self.dials.controls}
        self.baseline = self._controls[self.dials.controls[0]]

    def anchor_at(self, anchor: Candidate) -> None:
        """Make the lengths of this candidate the curve."""
        self.dials.anchor = anchor
        for prompt in self.prompts:
            prompt.role = self.dials.role(prompt.candidate)

    def named(self, name: str) -> Prompt:
        return next(prompt for prompt in self._by_fingerprint.values() if prompt.name == name)

    def control_of(self, prompt: Prompt) -> Prompt:
        """The baseline at the prompt's own setting of the crossed dials, so that the two differ in length alone."""
        return self._controls[self.dials.control_of(prompt.candidate)]

    def is_new(self, candidate: Candidate) -> bool:
        """Whether the candidate's prompt, once it is written, is none of those entered."""
        return self._written(candidate).fingerprint not in self._by_fingerprint

    def enter(self, candidate: Candidate) -> tuple[Prompt, bool]:
        """Write a candidate, and return its prompt and whether that is new. Unset crossed dials are the baseline's."""
        prompt = self._written(self.dials.controls[0] | candidate)
        entered = self._by_fingerprint.setdefault(prompt.fingerprint, prompt)
        if prompt.steps and entered.demos == self.base and _text(prompt.demos) != _text(self.base):
            raise BadInput(
                "The demos' reasoning never reaches the model: the request is the same at every length. "
                "Use an adapter that shows the reasoning field of the demos."
            )
        return entered, entered is prompt

    def _parts(self, candidate: Candidate) -> Parts:
        try:
            parts = self.dials.parts(candidate, self._made, self._writers)
        except (CallFailed, Refused, PromptTooLong) as error:
            raise ModelError(
                f"The writer failed. {error} Run this again, or use {setting('writer', 'template')}."
            ) from None
        if isinstance(limit := parts.config.get("max_tokens"), OwnLimit):
            # Each prompt ships with the room that its own replies needed.
            return replace(parts, config={**parts.config, "max_tokens": OwnLimit(limit, limit.most)})
        return parts

    def _written(self, candidate: Candidate) -> Prompt:
        dials, parts = self.dials, self._parts(candidate)
        model = parts.model or self._model
        program = self._template.program(parts, model)
        preview = model.preview(lambda: self._template.rehearse(program))
        name, told = dials.name(candidate), dials.mix.as_written(candidate, parts.demos)
        # "No demos" says nothing of a prompt that never had any.
        title = dials.title(told if self.base or parts.demos else told | {Shots.name: None})
        if any(prompt.title == title for prompt in self.prompts):
            title = dials.title(candidate)
        if self._template.is_users_own and parts.reference in (ZERO_SHOT, ZERO_SHOT_COT):
            title += " (yours with no demos)"
        rest = self._template.beyond_the_request(parts) + model.name * (model is not self._model)
        role = dials.role(candidate)
        ruled_out = parts.ruled_out or self._template.contradiction(parts)
        return Prompt(candidate, name, title, role, parts.demos, program, preview, model, None, ruled_out, rest)


def mean_steps(demos: Sequence[Demo]) -> float:
    return fmean(len(demo.steps) for demo in demos) if demos else 0.0


def _text(demos: tuple[Demo, ...]) -> list[str]:
    return [demo.reasoning for demo in demos]
