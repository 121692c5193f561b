"""The style in which the demos reason: notes, equations, the model's own words, or the answer alone."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from programs.references import ANSWER_ONLY
from stepdial.demos import Demo
from stepdial.models.model import Model
from strategies import Condense, Style
from strategies.registry import resolve_styles
from sweeps.space.dial import Dial, Parts, Size, Writers
from sweeps.space.dials.reference import CLOSING_TOKENS


def in_style(style: Style, demos: Sequence[Demo], writers: Writers) -> Any:
    """Rewrite the demos' reasoning. The result has the `demos`, and the rewrites that were `rejected`."""
    return Condense(style.using(writers.sample) if writers.sample else style, writer=writers.lm)(demos=demos)


class Styles(Dial[str]):
    name = "style"
    order = 10
    rewrites_demos = True

    def __init__(self, styles: Sequence[str | Style] | None = None) -> None:
        self._styles = resolve_styles(styles) if styles is None or styles else {}
        super().__init__(self._styles)

    def apply(self, value: str, parts: Parts, writers: Writers) -> Parts:
        return replace(parts, demos=in_style(self._styles[value], parts.demos, writers).demos)

    def check(self, model: Model, writers: Writers) -> None:
        for style in self._styles.values():
            style.require(writers.lm)

    def label(self, value: str) -> str:
        # It is the same prompt as the paper's reference, and so has the same name.
        return ANSWER_ONLY if value == "answer" else value

    def resize(self, value: str, size: Size) -> Size:
        share = self._styles[value].usual_share
        return replace(size, reasoning=share * size.reasoning, reply=share * size.reply + (1 - share) * CLOSING_TOKENS)

    def calls_a_demo(self, value: str, has_writer: bool) -> float:
        return self._styles[value].calls_a_demo(has_writer)
