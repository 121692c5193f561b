"""The prompts of one sweep. A prompt is known by the request it sends, so none is measured twice under two names."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import dspy
from dspy.lm15 import Request

from programs.transcript import transcript
from stepdial.demos import Demo
from stepdial.digest import digest
from stepdial.errors import BadInput, ModelError
from stepdial.models.failures import CallFailed, PromptTooLong, Refused
from stepdial.models.model import Model
from stepdial.models.records import request_content
from strategies import Recipe, Strategy
from sweeps.subject import Subject


@dataclass(eq=False)
class Prompt:
    """A recipe's demos in a program, or a reference (which has no recipe)."""

    name: str
    recipe: Recipe | None
    effort: str | None
    demos: tuple[Demo, ...]
    program: dspy.Module = field(repr=False)
    preview: Request = field(repr=False)
    model: Model = field(repr=False)
    on_curve: bool = False
    trial: int | None = None
    ruled_out: str | None = None

    @property
    def request(self) -> dict[str, Any]:
        """The body as it is sent now, with a placeholder for the question. A model may have rejected a setting."""
        return self.model.request_body(self.preview)

    @property
    def fingerprint(self) -> str:
        return digest(request_content(self.preview))

    @property
    def size(self) -> int:
        """Characters sent: an order of cost that needs no reply."""
        return len(transcript(self.request))


class PromptBook:
    def __init__(
        self,
        subject: Subject,
        model: Model,
        config: Mapping[str, Any],
        base: tuple[Demo, ...],
        strategies: Mapping[str, Strategy],
        writer: dspy.LM | None,
        efforts: Sequence[str | None],
        seed: int,
    ) -> None:
        self._subject, self._model, self._config = subject, model, config
        self._writer, self._seed = writer, seed
        self.base, self.strategies, self.efforts = base, strategies, efforts
        self._by_fingerprint: dict[str, Prompt] = {}
        self.baselines = {effort: self.for_length(0, effort)[0] for effort in efforts}
        self.baseline = self.baselines[efforts[0]]

    @property
    def prompts(self) -> list[Prompt]:
        return list(self._by_fingerprint.values())

    @property
    def config(self) -> Mapping[str, Any]:
        """The decoding settings of every prompt that has no recipe."""
        return self._config_at(self.efforts[0])

    def for_length(self, steps: int, effort: str | None) -> tuple[Prompt, bool]:
        return self.for_recipe(Recipe(steps, tuple(self.strategies) if steps > 0 else ()), effort)

    def for_recipe(self, recipe: Recipe, effort: str | None) -> tuple[Prompt, bool]:
        """The prompt, and whether it is new."""
        demos = self._written(recipe)
        program = self._subject.program(demos, self._model, self._config_at(effort))
        default_mix = recipe.steps <= 0 or recipe.strategies == tuple(self.strategies)
        name = f"{recipe.steps:+d}" if recipe.steps else "0"
        name += "" if default_mix else f" {','.join(recipe.strategies)}"
        name += f" effort={effort}" if len(self.efforts) > 1 else ""
        on_curve = default_mix and effort == self.efforts[0]
        prompt, new = self._enter(
            Prompt(name, recipe, effort, demos, program, self._preview(program), self._model, on_curve)
        )
        if not new and demos != prompt.demos and prompt.demos == self.base and _text(demos) != _text(self.base):
            raise BadInput(
                "The demos' reasoning never reaches the model: the request is the same at every length. "
                "Use an adapter that shows the reasoning field of the demos."
            )
        return prompt, new

    def for_reference(self, name: str) -> tuple[Prompt, bool]:
        return self._enter(self.named(name, self._subject.reference(name, self.base, self._model, self.config)))

    def program(self, demos: Sequence[Demo]) -> dspy.Module:
        return self._subject.program(demos, self._model, self.config)

    def named(self, name: str, program: dspy.Module) -> Prompt:
        """A prompt with no recipe, which is not entered in the book."""
        demos = tuple(getattr(program, "demos", ()))
        return Prompt(name, None, self.efforts[0], demos, program, self._preview(program), self._model)

    def _written(self, recipe: Recipe) -> tuple[Demo, ...]:
        try:
            return recipe.apply(self.base, self.strategies, writer=self._writer, seed=self._seed)
        except (CallFailed, Refused, PromptTooLong) as error:
            raise ModelError(f"The writer failed. {error} Run this again, or use --writer template.") from None

    def _config_at(self, effort: str | None) -> Mapping[str, Any]:
        return {**self._config, "reasoning_effort": effort} if effort else self._config

    def _preview(self, program: dspy.Module) -> Request:
        return self._model.preview(lambda: self._subject.rehearse(program))

    def _enter(self, prompt: Prompt) -> tuple[Prompt, bool]:
        entered = self._by_fingerprint.setdefault(prompt.fingerprint, prompt)
        return entered, entered is prompt


def _text(demos: Sequence[Demo]) -> list[str]:
    return [demo.reasoning for demo in demos]
