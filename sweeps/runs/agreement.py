"""The part of a result that only a run with no labels has."""

from __future__ import annotations

from collections.abc import Iterator

from stepdial.tasks.wording import counted
from sweeps.goals.agreement import Agreement
from sweeps.goals.findings import Findings
from sweeps.runs import tables
from sweeps.runs.result import AgreementRow, TrueGainRow
from sweeps.statistics import Estimate
from sweeps.wording import confidence

LABEL_COLUMN = "right_answer"


def agreement_row(findings: Findings) -> AgreementRow | None:
    if not ((agreement := findings.agreement) and (book := findings.book) and (decision := findings.decision)):
        return None
    own, cards = findings.holdout.scores(book.baseline), agreement.cards
    itself = findings.holdout.accuracy(own) if agreement.baseline_samples else None
    unscored = len(findings.holdout.by_question(book.baseline)) - len(own)
    names = agreement.differing if agreement.labelled else ()
    gains = {name: cards[name].gain_over(cards[book.baseline.name], decision.alpha) for name in names}
    gains = {name: gain for name, gain in gains.items() if gain.n}
    return AgreementRow(
        with_itself=tables.rounded(itself.value) if itself else None,
        unscored=unscored,
        disagreements=len(agreement.questions),
        labelled=agreement.labelled,
        labels_decide=agreement.labels_decide,
        true_gains=[
            TrueGainRow(name=name, unlabelled=len(agreement.unlabelled[name]), **tables.gain_fields(gain))
            for name, gain in gains.items()
        ],
        sentences=[
            *_about_the_baseline(itself, unscored),
            *(
                _true_gain(book.named(name).title, gain, len(agreement.unlabelled[name]), decision.alpha)
                for name, gain in gains.items()
            ),
            *_about_the_labels(agreement),
        ],
    )


def _about_the_baseline(itself: Estimate | None, unscored: int) -> Iterator[str]:
    if itself:
        yield (
            f"The baseline samples, and agrees with itself on {itself.value:.1%} of {itself.n} held-out questions (95% "
            f"interval {itself.low:.1%} to {itself.high:.1%}). That is the bar, not 100%. A prompt that agrees more "
            "often than that answers differently too, so a gap either way counts as a loss."
        )
    if unscored:
        yield f"The baseline gave no readable answer to {counted(unscored, 'held-out question')}, where none is scored."


def _true_gain(title: str, gain: Estimate, unlabelled: int, alpha: float) -> str:
    opening = f"By your labels, the true gain of {title} over the baseline is"
    if unlabelled:
        return (
            f"{opening} at least {gain.value * 100:+.1f} points on {gain.n} questions ({confidence(alpha)} interval "
            f"from {gain.low * 100:+.1f}), with {counted(unlabelled, 'unlabelled row')} counted against it."
        )
    return (
        f"{opening} {gain.value * 100:+.1f} points on {gain.n} questions ({confidence(alpha)} interval "
        f"{gain.low * 100:+.1f} to {gain.high * 100:+.1f})."
    )


def _about_the_labels(agreement: Agreement) -> Iterator[str]:
    if missing := len(agreement.questions) - agreement.labelled:
        basis = "" if agreement.labels_decide else "The decision rests on agreement, which cannot tell who is right. "
        yield (
            f"{basis}For the true gain, fill in the {LABEL_COLUMN} column for {counted(missing, 'row')} in "
            f"{' and '.join(map(str, agreement.sheets))} and run the same command again. No question is asked again."
        )
