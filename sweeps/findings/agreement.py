"""What agreement with the baseline shows, and what labels for the held-out disagreements add to it.

Where a finalist answers as the baseline does, both are right or both are wrong, so only the other questions need a
label. One that has none yet counts against the finalist. A label can then only raise a gain, and whatever some labels
prove, all of them would prove too: adding labels is no new look at the held-out questions.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from sweeps.evaluate.scoreboard import Scoreboard
from sweeps.goals.goal import Cards
from sweeps.space.prompts import Prompt


@dataclass(frozen=True)
class Agreement:
    """`differing` has each finalist's held-out disagreements, and `unlabelled` those of them that still lack a label.

    `cards` have scores whose differences from the baseline's are the true ones, or the worst possible without a label.
    Their level means nothing. `sheets` wait for labels.
    """

    baseline_samples: bool
    differing: Mapping[str, Sequence[int]]
    unlabelled: Mapping[str, Sequence[int]]
    cards: Cards
    labels_decide: bool
    sheets: Sequence[Path] = ()

    @property
    def questions(self) -> list[int]:
        return sorted({place for places in self.differing.values() for place in places})

    @property
    def labelled(self) -> int:
        return len(self.questions) - len({place for places in self.unlabelled.values() for place in places})


def disagreements(board: Scoreboard, prompt: Prompt, baseline: Prompt) -> list[int]:
    """The questions that both answered, and on which one of the two may be right and the other wrong."""
    ours, theirs = board.by_question(prompt), board.by_question(baseline)
    both = {place: [*ours[place], *theirs[place]] for place in sorted(ours.keys() & theirs.keys())}
    return [
        place
        for place, replies in both.items()
        if len({reply.usable_answer for reply in replies}) > 1 and any(reply.score != 1 for reply in replies)
    ]


def at_worst(board: Scoreboard, labelled: Scoreboard, prompt: Prompt, baseline: Prompt) -> dict[int, float]:
    """Scores by the labels. Without one the baseline is taken to be right, and so is a prompt that does not differ."""
    theirs, their_truth, truth = board.by_question(baseline), labelled.scores(baseline), labelled.scores(prompt)
    differing = set() if prompt is baseline else set(disagreements(board, prompt, baseline))
    answered, scores = board.by_question(prompt).keys(), {}
    differing |= {place for place, _ in board.counted_as_wrong(prompt)} - answered
    for place in (answered | differing) & theirs.keys():
        assumed = their_truth.get(place, fmean(bool(reply.usable_answer) for reply in theirs[place]))
        scores[place] = assumed if place not in differing else truth.get(place, 0.0) if place in their_truth else 0.0
    return scores
