"""Deciding again by the labels that the user gave to the held-out disagreements.

Where a finalist answers as the baseline does, both are right or both are wrong, so only the other questions need a
label. One that has none yet counts against the finalist. A label can then only raise a gain, and whatever some labels
prove, all of them would prove too: adding labels is no new look at the held-out questions.
"""

from collections.abc import Mapping
from dataclasses import replace
from statistics import fmean

from stepdial.tasks.wording import listed, quoted
from sweeps.evaluate.evaluator import Evaluator
from sweeps.evaluate.scoreboard import Scoreboard
from sweeps.findings.breakdown import Breakdown
from sweeps.findings.findings import Agreement, Findings
from sweeps.goals.comparison import compare
from sweeps.goals.goal import Shortlist
from sweeps.space.prompts import Prompt


def weigh_labels(
    findings: Findings,
    evaluator: Evaluator,
    shortlist: Shortlist,
    breakdown: Breakdown,
    labels: Mapping[str, str],
    look: int,
) -> None:
    """Decide by the labels once none is missing, or sooner if they prove a saving even so."""
    book, board = findings.book, findings.holdout
    assert book is not None
    baseline, finalists = book.baseline, [book.named(name) for name in shortlist.finalists]
    differing = {prompt: disagreements(board, prompt, baseline) for prompt in finalists if prompt is not baseline}
    cells = {(side, place): None for own, places in differing.items() for place in places for side in (own, baseline)}
    labelled = board.blank([replace(each, answer=labels.get(each.id, "")) for each in board.questions])
    evaluator.evaluate(labelled, [cell for cell in cells if labelled.questions[cell[1]].answer])
    truth = {prompt: labelled.scores(prompt) for prompt in finalists}
    known = {prompt: truth[prompt].keys() & truth[baseline].keys() for prompt in finalists}
    cards = {
        prompt.name: replace(
            findings.scorecard(prompt, board), scores=at_worst(board, labelled, prompt, baseline), is_agreement=False
        )
        for prompt in finalists
    }
    unlabelled = {prompt.name: sorted({*places} - known[prompt]) for prompt, places in differing.items()}
    by_agreement = findings.parts, findings.losses
    cards = findings.with_losses(cards, replace(breakdown, labels=labels))
    decision = findings.goal.decide(shortlist, cards, look)
    decides = bool(truth[baseline]) and (decision.reason == "holds" or not any(unlabelled.values()))
    if decides:
        findings.comparison, findings.decision = compare(shortlist, cards, look), decision
    else:
        findings.parts, findings.losses = by_agreement
    matchless = [place for place in truth[baseline] if not any(own.get(place) for own in truth.values())]
    given = {graded.answer for prompt in finalists for graded in board.replies(prompt)}
    if unheard := sorted({labelled.questions[place].answer for place in matchless} - given):
        findings.warnings.append(
            f"No reply in this run gave the answer {listed([*map(quoted, unheard)], 5)}, so every prompt counts as "
            "wrong where that is your label. If it is misspelt, correct it in the sheet and run this again."
        )
    findings.agreement = Agreement(
        baseline_samples=evaluator.scores_baseline_afresh(board),
        differing={prompt.name: places for prompt, places in differing.items()},
        unlabelled=unlabelled,
        cards=cards,
        labels_decide=decides,
    )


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
    """Score by the labels. Without one the baseline is taken to be right, and so is a prompt that does not differ."""
    theirs, their_truth, truth = board.by_question(baseline), labelled.scores(baseline), labelled.scores(prompt)
    differing = set() if prompt is baseline else set(disagreements(board, prompt, baseline))
    answered, scores = board.by_question(prompt).keys(), {}
    differing |= {place for place, _ in board.counted_as_wrong(prompt)} - answered
    for place in (answered | differing) & theirs.keys():
        assumed = their_truth.get(place, fmean(bool(reply.usable_answer) for reply in theirs[place]))
        scores[place] = assumed if place not in differing else truth.get(place, 0.0) if place in their_truth else 0.0
    return scores
