"""Shortening demos by writing their reasoning again in a style."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import dspy

from stepdial.demos import Demo, Step
from strategies.binding import Program, find_predictor, rewrite_demos
from strategies.places import WORKING_ORIGINS
from strategies.registry import instantiate_style
from strategies.styles.style import Style
from strategies.writing import NothingWritten, Rejection, model_of


class Condense(dspy.Module):
    """Rewrites each demo in a style: "notes", "equations", "answer", "own", or a `Style`."""

    def __init__(self, style: str | Style = "notes", *, writer: dspy.LM | str | None = None) -> None:
        super().__init__()
        self.style, self.writer = instantiate_style(style), model_of(writer)
        self.style.require(self.writer)
        WORKING_ORIGINS.add(self.style.name)

    def forward(self, demos: Sequence[Demo], task: str = "") -> dspy.Prediction:
        """Gives `demos`, rewritten, and `rejected`: each rewrite turned down and each demo that the style does not fit.

        `task` says what to do with a question that does not say so itself, for a style that has a model answer it.
        """
        name = self.style.name
        outcomes = self.style(demos=demos, writer=self.writer, task=task).outcomes
        rewritten, rejected = [], []
        for demo, (lines, refused) in zip(demos, outcomes, strict=True):
            steps = tuple(Step(line, name) for line in lines or ())
            rewritten.append(demo if lines is None else replace(demo, steps=steps, closing=""))
            rejected += [Rejection(demo.question, name, reason, text) for reason, text in refused]
        if demos and all(lines is None for lines, _ in outcomes):
            ((reason, _),) = Counter(each.reason.partition(";")[0] for each in rejected).most_common(1)
            raise NothingWritten(f'No demo could be written in the style "{name}", because {_of_a_demo(reason)}.')
        return dspy.Prediction(demos=tuple(rewritten), rejected=tuple(rejected))

    def rewrite(self, program: Program, *, predictor: str | None = None) -> Program:
        """A copy of the program with its demos in the style. Name the `predictor` if it has several."""
        instructions = find_predictor(program, predictor)[0].signature.instructions
        task = "" if instructions.startswith("Given the fields") else instructions
        return rewrite_demos(program, lambda demos: self(demos=demos, task=task).demos, predictor=predictor)


def _of_a_demo(reason: str) -> str:
    """A guard's reason with "the rewrite" for its "it", so that it reads well in an error."""
    return f"the rewrite {reason.removeprefix('it ')}" if reason.startswith("it ") else reason
