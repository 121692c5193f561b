"""Answer: no reasoning at all."""

from collections.abc import Sequence

import dspy

from stepdial.demos import Demo
from strategies.styles.style import Restyled, Style


class AnswerOnly(Style):
    """Takes every step out. There is nothing to write, so it calls no writer."""

    name = "answer"
    usual_share = 0.0

    def forward(self, demos: Sequence[Demo], writer: dspy.LM | None = None, task: str = "") -> dspy.Prediction:
        return dspy.Prediction(outcomes=[Restyled(()) for _ in demos])

    def require(self, writer: dspy.LM | None) -> None:
        """Any writer will do, as the style is not written from a template or a signature."""
