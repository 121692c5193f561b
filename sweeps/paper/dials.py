"""The dials that the paper's experiments turn. They offer the search no values: each experiment names its own."""

from dataclasses import replace

from programs.auto_cot import TooFewDemos
from stepdial.demos import Demo
from stepdial.errors import BadInput
from strategies import AlterQuestion, Compress, Filler, WrongStep
from strategies.writing import NothingWritten
from sweeps.evaluate.task import EvalTask
from sweeps.planning.forecast import AUTO_COT_TRIES_A_DEMO
from sweeps.space.dial import Dial, Parts, Size, Writers
from sweeps.space.dials.reference import CLOSING_TOKENS

WITHOUT_AUTO_COT = "The Auto-CoT prompts are left out."
# To add a usual number of steps, or to merge a demo's own.
WRITER_CALLS_A_DEMO = 5


class Method(Dial[str]):
    """A zero-shot method in place of the demos. `PaperTemplate` builds it."""

    name = "method"

    def apply(self, value: str, parts: Parts, writers: Writers) -> Parts:
        return replace(parts, reference=value, demos=())

    def label(self, value: str) -> str:
        return value

    def resize(self, value: str, size: Size) -> Size:
        return replace(size, demos=0, reply=2 * CLOSING_TOKENS, in_two_stages=value != "zero-shot")


class OtherDemos(Dial[str]):
    """The demos of `task` in place of the sweep's own: Auto-CoT's for Manual-CoT's, or the other way round.

    They are made once, and the forecast shares that among the `uses` of the dial.
    """

    name = "demos"
    order = 5

    def __init__(self, task: EvalTask, uses: int) -> None:
        super().__init__(())
        self._task, self._uses, self._failure = task, uses, ""
        self._demos: tuple[Demo, ...] = ()

    def apply(self, value: str, parts: Parts, writers: Writers) -> Parts:
        assert writers.base_demos is not None
        try:
            if not (self._demos or self._failure):
                self._demos = writers.base_demos(self._task)
        except (TooFewDemos, BadInput) as error:
            self._failure = f"{WITHOUT_AUTO_COT} {error}" if self._task.auto_cot else str(error)
        if self._failure:
            raise NothingWritten(self._failure)
        return replace(parts, demos=self._demos)

    def label(self, value: str) -> str:
        return f"{value} demos"

    def calls_a_demo(self, value: str, has_writer: bool) -> float:
        to_make = 0 if self._task.splits.demos else 2 * AUTO_COT_TRIES_A_DEMO
        return (to_make + WRITER_CALLS_A_DEMO * has_writer) / self._uses


class Ablation(Dial[str]):
    """One change to each demo: its steps compressed into one, a wrong step, an altered question, or filler."""

    name = "ablation"

    def apply(self, value: str, parts: Parts, writers: Writers) -> Parts:
        merges = max(len(demo.steps) for demo in parts.demos) - 1
        if value == "compressed":
            if merges < 1:
                raise NothingWritten("The demos have no steps that could be merged.")
            change = Compress(-merges, writer=writers.lm, seed=writers.seed)
        elif value == "filler":
            change = Filler(parts.model.exact_token_counter if parts.model else None)
        else:
            change = (WrongStep if value == "wrong" else AlterQuestion)(seed=writers.seed)
        if (demos := tuple(change(demos=parts.demos).demos)) == parts.demos:
            raise NothingWritten("None of the demos could be changed in this way.")
        return replace(parts, demos=demos)

    def label(self, value: str) -> str:
        return value

    def calls_a_demo(self, value: str, has_writer: bool) -> float:
        return WRITER_CALLS_A_DEMO * (has_writer and value == "compressed")
