"""Scoring with no labels: the baseline is asked first, and its answer stands in for the gold."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from stepdial.errors import BadInput
from stepdial.models.failures import Cap
from stepdial.tasks import Question
from stepdial.tasks.wording import quoted
from sweeps.evaluate.evaluator import SAMPLE_TO_AGREE_WITH, Evaluator
from sweeps.evaluate.scoreboard import Cell, Graded, Outcome, Scoreboard
from sweeps.space.prompts import Prompt

FEWEST_UNREADABLE = 8
_OUTCOMES: dict[Outcome, Outcome] = {"right": "agrees", "wrong": "disagrees"}


class AgreementEvaluator:
    """Measures as `graded` does, once the baseline's answers are on the board as its gold ones.

    A question where the baseline gives no readable answer has no score. The others still answer it, for a later label.
    """

    def __init__(self, graded: Evaluator, baseline: Prompt, baseline_samples: bool) -> None:
        self._evaluator, self._baseline, self.baseline_samples = graded, baseline, baseline_samples
        self.replies_for, self.is_stored, self.ask_again = graded.replies_for, graded.is_stored, graded.ask_again

    def measure(
        self,
        board: Scoreboard,
        cells: Sequence[Cell],
        meanwhile: Callable[[], None] = lambda: None,
        on_bought: Callable[[Prompt, Question, Graded], None] = lambda *_: None,
    ) -> Cap | None:
        """`on_bought` is not told: it looks for faulty gold answers, and there are none."""
        known = board.references
        cap = self._ask_the_baseline(board, sorted({question for _, question in cells} - known.keys()), meanwhile)
        cells = [cell for cell in cells if cell[1] in known]
        its_own = [] if self.baseline_samples else [cell for cell in cells if cell[0] is self._baseline]
        for prompt, question in its_own:
            score = 1.0 if known[question].usable_answer else None
            outcome: Outcome = "agrees" if score else known[question].outcome
            board.add(prompt, question, 0, replace(known[question], outcome=outcome, score=score, steering=score))
        others = [cell for cell in cells if self.baseline_samples or cell[0] is not self._baseline]
        try:
            return self._evaluator.measure(board, others, meanwhile) or cap
        finally:
            for prompt in {prompt for prompt, _ in others}:
                for question, repeat, graded in list(board.rows(prompt)):
                    if graded.outcome in _OUTCOMES:
                        board.add(prompt, question, repeat, replace(graded, outcome=_OUTCOMES[graded.outcome]))

    def against_labels(self, board: Scoreboard, cells: Sequence[Cell], labels: Mapping[str, str]) -> Scoreboard:
        """These cells' stored replies, graded again with `labels` as the gold answers, by question id."""
        labelled = board.blank([replace(each, answer=labels.get(each.id, "")) for each in board.questions])
        self._evaluator.measure(labelled, [cell for cell in cells if labelled.questions[cell[1]].answer])
        return labelled

    def _ask_the_baseline(self, board: Scoreboard, places: Sequence[int], meanwhile: Callable[[], None]) -> Cap | None:
        known, asked = board.references, board.blank()
        samples = [SAMPLE_TO_AGREE_WITH if self.baseline_samples else 0]
        cap = self._evaluator.measure(asked, [(self._baseline, place) for place in places], meanwhile, samples=samples)
        questions = list(board.questions)
        for place, _, graded in asked.rows(self._baseline):
            known[place], questions[place] = graded, replace(questions[place], answer=graded.usable_answer or "")
            if graded.outcome == "failed":
                board.add(self._baseline, place, 0, graded)
        board.questions = tuple(questions)
        replies = [graded for graded in known.values() if graded.outcome != "failed"]
        if len(replies) >= FEWEST_UNREADABLE and not any(graded.usable_answer for graded in replies):
            cut_off = replies[0].outcome == "truncated"
            raise BadInput(
                f"No answer could be read in the baseline's first {len(replies)} replies, so there is nothing to agree "
                f"with. One ends {quoted(replies[0].reply[-200:], 200)}. "
                + ("Raise --max-tokens." if cut_off else "Check --kind, and how the prompt asks for the answer.")
            )
        return cap
