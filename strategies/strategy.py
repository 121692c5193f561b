"""The base of every strategy: a DSPy module that inserts one step into a demo."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice, zip_longest
from typing import ClassVar

import dspy

from stepdial.demos import Demo, Step
from stepdial.errors import BadInput, setting
from strategies import guards
from strategies.places import PLACES
from strategies.reading.words import stopped
from strategies.writing import Refusal, Rejection, WritingMethod, model_of, write_checked

# A template may be an endless generator.
_MOST_DRAFTS = 200

# A position in the demo, and the sentence to put there.
Draft = tuple[int, str]


class Strategy(WritingMethod):
    """Subclass it with a `place`, and a `template` method, a `signature` or both.

    Attributes:
        name: The origin of its steps. The class name unless you set it.
        place: "before", "inside" or "after" the working.
        signature: What a model writer is asked. Its inputs are among `question`, `steps` and `note`; it has one output.
        example: Values for the signature's fields, shown to a model writer as a finished example.
        skip_guards: The shared guards that do not suit it, among "length", "arithmetic", "numbers" and "answer".
    """

    place: ClassVar[str] = "before"
    skip_guards: ClassVar[Collection[str]] = ()
    _inputs = ("question", "steps", "note")

    def __init__(self) -> None:
        super().__init__()
        if self.place not in PLACES:
            raise BadInput(f'{self.name}.place is {self.place!r}. Set it to "before", "inside" or "after".')
        if not set(self.skip_guards) <= set(guards.OPTIONAL):
            raise BadInput(f"{self.name}.skip_guards is {self.skip_guards!r}. List some of {list(guards.OPTIONAL)}.")

    def forward(self, demo: Demo, writer: dspy.LM | None = None) -> dspy.Prediction:
        """Gives `demo`, one step longer or unchanged; `step`, the new step or None; and `rejected`, the reasons."""
        self.require(writer := model_of(writer))
        positions = self.positions(demo)
        refused: list[Refusal] = []
        if not positions:
            placed = None
        elif writer is None:
            placed, refused = self._from_template(demo)
        else:
            placed, refused = self._from_model(demo, positions[self.uses(demo) % len(positions)], writer)
        rejected = [Rejection(demo.question, self.name, reason, text) for reason, text in refused]
        if placed:
            step = Step(placed[1], self.name)
            return dspy.Prediction(demo=demo.with_step(placed[0], step), step=step, rejected=tuple(rejected))
        reason = "it has nothing more to say about this demo" if self.uses(demo) else "it does not fit this demo"
        return dspy.Prediction(
            demo=demo, step=None, rejected=(*rejected,) or (Rejection(demo.question, self.name, reason),)
        )

    def template(self, question: str, above: Sequence[Step]) -> Iterable[str]:
        """Yield sentences, best first. The first that is new and passes the guards is used; none means no fit."""
        raise NotImplementedError

    def check(self, text: str, demo: Demo, position: int) -> str | None:
        """This strategy's own guard, run after the shared ones: what is wrong with the sentence, or None."""
        return None

    def hint(self, demo: Demo, position: int) -> str:
        """A line that steers a model writer, so that a second use says something different."""
        return "Say something that the steps so far do not." if self.uses(demo) else ""

    def positions(self, demo: Demo) -> list[int]:
        """Where the step may go, best first. Empty if the strategy does not fit the demo."""
        return PLACES[self.place](demo, self.name)

    def drafts(self, demo: Demo) -> Iterator[Draft]:
        """The template's (position, sentence) pairs: every position's best, then every position's second best."""
        positions = self.positions(demo)
        offers = [self.template(demo.question, demo.steps[:position]) or () for position in positions]
        for texts in zip_longest(*([offer] if isinstance(offer, str) else offer for offer in offers)):
            yield from ((position, text) for position, text in zip(positions, texts, strict=True) if text)

    def uses(self, demo: Demo) -> int:
        return sum(step.origin == self.name for step in demo.steps)

    def require(self, writer: dspy.LM | None) -> None:
        """Raise BadInput unless this writer can write the strategy's steps. One never stands in for the other."""
        if writer is None and type(self).template is Strategy.template and type(self).drafts is Strategy.drafts:
            raise BadInput(
                f"{self.name} has no template method, so the template writer cannot write its steps. Add one, or give "
                f"it a signature and name a model with {setting('writer')}."
            )
        if writer is not None and self.signature is None:
            raise BadInput(
                f"{self.name} has no signature, so a model cannot write its steps. Add one, or use "
                f"{setting('writer', 'template')}."
            )

    def _fault(self, text: str, demo: Demo, position: int) -> str | None:
        return guards.step_fault(text, demo, position, self.skip_guards) or self.check(text, demo, position)

    def _from_template(self, demo: Demo) -> tuple[Draft | None, list[Refusal]]:
        refused: list[Refusal] = []
        for position, draft in islice(self.drafts(demo), _MOST_DRAFTS):
            text = stopped(draft)
            if (reason := self._fault(text, demo, position)) is None:
                return (position, text), refused
            if reason != guards.REPEATED:
                refused.append((reason, text))
        return None, refused

    def _from_model(self, demo: Demo, position: int, writer: dspy.LM) -> tuple[Draft | None, list[Refusal]]:
        inputs = {"question": demo.question, "steps": "\n".join(step.text for step in demo.steps[:position])}
        hint = self.hint(demo, position)
        text, refused = write_checked(self.write, writer, inputs, lambda text: self._fault(text, demo, position), hint)
        return (position, text) if text else None, refused
