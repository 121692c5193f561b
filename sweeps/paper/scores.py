"""Reading the folder of one of the paper's runs: which prompt is which condition, and each question's score."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from statistics import fmean

from stepdial.demos import Demo, Step
from sweeps.paper.setup import PaperRun
from sweeps.runs.files import AnswerRow, Run, answer_rows, saved_prompts
from sweeps.runs.result import PromptRow
from sweeps.space.candidate import Candidate
from sweeps.statistics import Estimate, paired_gain

# By the question's id.
Scores = dict[str, float]


class Measured:
    """A finished run's prompts and answers.

    `lengths` are the prompts of its search with the best first, and `conditions` those that the tables compare.
    """

    def __init__(self, job: PaperRun, run: Run) -> None:
        self.job, self.result, self.saved = job, run.result, saved_prompts(run)
        self.answers: dict[tuple[str, str], list[AnswerRow]] = defaultdict(list)
        self.groups: dict[str, str] = {}
        for answer in answer_rows(run):
            self.answers[answer["phase"], answer["prompt"]].append(answer)
            self.groups[answer["question_id"]] = answer.get("group", "")
        # The search's winner and its best length above 0 were both held out, which breaks a tie as the search did.
        ranked = sorted(
            (row for row in self.result.curve if row.n),
            key=lambda row: (row != self.result.winner, not row.holdout, -(row.accuracy or 0)),
        )
        self.lengths = {row.steps or 0: row for row in ranked}
        self.candidates = job.candidates(list(self.lengths))
        rows = {name: self.prompt(candidate) for name, candidate in self.candidates.items()}
        self.conditions = {name: row for name, row in rows.items() if row and row.holdout}

    def prompt(self, candidate: Candidate) -> PromptRow | None:
        dials = ("steps", "method", "demos", "ablation")
        rows = (row for row in self.result.prompts if all(row.dials.get(dial) == candidate.get(dial) for dial in dials))
        return next(rows, None)

    def scores(self, prompt: PromptRow, phase: str, grade: Callable[[AnswerRow], float] | None = None) -> Scores:
        """Each question's score, as the mean of its repeats. With `grade`, complete replies are graded again by it."""
        found = defaultdict(list)
        for answer in self.answers[phase, prompt.name]:
            if answer["score"] is not None or answer.get("counts_as_wrong"):
                is_whole = answer["outcome"] not in ("truncated", "failed")
                found[answer["question_id"]].append(grade(answer) if grade and is_whole else answer["score"] or 0.0)
        return {question: fmean(scores) for question, scores in found.items()}

    def demos(self, prompt: PromptRow) -> tuple[Demo, ...]:
        demos = self.saved[prompt.name]["demos"]
        return tuple(Demo(**demo | {"steps": tuple(Step(**step) for step in demo["steps"])}) for demo in demos)

    def demos_before_ablation(self, name: str) -> tuple[Demo, ...]:
        return self.demos(self.prompt(self.candidates[name] | {"ablation": None}) or self.conditions[name])


def gain(ours: Scores, theirs: Scores, groups: Mapping[str, str], alpha: float = 0.05) -> Estimate:
    """The paired difference on the questions that both answered. Related questions count as one cluster."""
    shared = [question for question in ours if question in theirs]
    clusters = [groups.get(question, "") for question in shared]
    return paired_gain([ours[q] for q in shared], [theirs[q] for q in shared], alpha=alpha, clusters=clusters)
