"""The one place where a sweep's findings are put into words."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator

from stepdial.models.ledger import Spent
from sweeps.evaluate.first_replies import NearlyAllWrong
from sweeps.goals.comparison import Comparison
from sweeps.goals.findings import Findings
from sweeps.goals.goal import Decision
from sweeps.goals.saving import BeforeAfter, Saving
from sweeps.planning.budget import Caps
from sweeps.runs.breakdown import loss_in_words
from sweeps.runs.cost_basis import monthly_cost
from sweeps.settings import Settings
from sweeps.statistics import Estimate
from sweeps.wording import confidence, dollars, power_sentence

_STOPS = {
    "interrupt": "the run was interrupted",
    "error": "the run stopped on an error",
    "caps": "the caps allow no sweep",
    None: "too few held-out questions got a reply",
}
_OPENINGS = {"better": "Better", "worse": "Worse", "no_detectable_gain": "No detectable gain"}


def no_verdict(findings: Findings) -> str:
    if findings.wrong_replies:
        return f"No verdict: {_nearly_all_wrong(findings.wrong_replies)}"
    return f"No verdict: {_STOPS.get(findings.stopped_by) or f'--max-{findings.stopped_by} was reached first'}."


def _nearly_all_wrong(wrong: NearlyAllWrong) -> str:
    question, graded = wrong.question, wrong.graded
    reply = " ".join(graded.reply.split())
    read = "no answer could be read" if graded.answer is None else f'its answer was read as "{graded.answer}"'
    if graded.outcome == "truncated":
        read = "it was cut off at the token limit"
        if graded.reasoning_tokens:
            read += f", after {graded.reasoning_tokens:,} tokens of thinking; raise --max-tokens"
    return (
        f"{wrong.right} of the first {wrong.replies} replies were right, so the sweep stopped before spending more.\n"
        f"Question: {textwrap.shorten(question.text, 300)}\n"
        f"Gold answer: {question.answer[:200]}\n"
        f"Reply ({read}): {'... ' * (len(reply) > 400)}{reply[-400:]}\n"
        "Check the gold answers and how replies are read. If the task is just this hard, run the same sweep again."
    )


def caps_passed(spent: Spent, caps: Caps, before: Spent) -> Iterator[str]:
    """`before` is what earlier invocations spent, under caps that may have been higher."""
    if caps.cost is not None and spent.known_cost > max(caps.cost, before.known_cost):
        yield (
            f"The run spent {dollars(spent.known_cost)}, which is past its cap of {dollars(caps.cost)}: the server "
            "billed more tokens than the requests allowed."
        )


class Narrator:
    """For a sweep that reached a verdict."""

    def __init__(
        self, findings: Findings, test: Comparison, decision: Decision, settings: Settings, by: str | None
    ) -> None:
        self._by = by
        self._findings, self._test, self._decision, self._settings = findings, test, decision, settings
        self._titles = {prompt.name: prompt.title for prompt in findings.prompts}
        self._kind = "held-out" if findings.is_held_out else "test"

    def summary(self) -> str:
        """What to ship and what changes, and then how sure that is."""
        month = monthly_cost(self._findings.cost_of, self._findings.saving(self._decision.ship).cost)
        return " ".join(filter(None, (self._change(), month, self.certainty())))

    def certainty(self) -> str:
        found = self.verdict() if self._findings.goal.name == "accuracy" else self._proof()
        return " ".join([found, *self._hidden_losses()])

    def verdict(self) -> str:
        test, control = self._test, self._titles[self._test.control]
        if test.runner_up:
            name, gain = test.runner_up
            runner_up = f"the runner-up, {self._titles[name]}, {self._scored(gain, test.alpha)}."
            if gain.low > 0:
                return f"The search misled: it picked {control}, but {runner_up}"
            return f"No detectable gain: {control} won the search, and {runner_up}"
        if test.winner == test.control:
            return f"No detectable gain: no other prompt was tested against {control}."
        scored = self._scored(test.gain, test.alpha)
        return f"{_OPENINGS[test.verdict]}: against {control}, {self._titles[test.winner]} {scored}."

    def power(self) -> str:
        test = self._test
        if test.winner == test.control and not test.runner_up:
            return "No two prompts were compared."
        return power_sentence(test.gain.n, test.detectable, self._kind, test.differed)

    def advice(self) -> list[str]:
        return [*self._reason(), *self._savings_not_shown(), *self._crossing()]

    def warnings(self) -> Iterator[str]:
        findings, test = self._findings, self._test
        if not findings.is_held_out:
            yield (
                "Nothing was held out: as in the paper, the winner was chosen on the questions that it is scored on, "
                "which flatters its gain."
            )
        if findings.stopped_by and findings.book:
            searched = len(findings.search.scores(findings.book.named(test.winner)))
            planned = len(findings.search.questions)
            chosen = f"chosen on {searched} of its {planned} search questions, and " * bool(planned)
            yield (
                f"--max-{findings.stopped_by} cut the plan short. The winner was {chosen}tested on {test.gain.n} of "
                f"{len(findings.holdout.questions)} held out."
            )

    def repeated_look(self) -> Iterator[str]:
        if (test := self._test).look > 1:
            yield (
                f"This run has looked at held-out questions before: this is look {test.look}. The interval is widened "
                f"to {confidence(self._decision.alpha)}, so that all looks together risk a false claim at most 5% of "
                "the time."
            )

    def _change(self) -> str:
        change = self._findings.saving(self._decision.ship)
        title, (before, after), measure = change.prompt.title, change.accuracy, self._findings.measure
        if self._findings.book and change.prompt is self._findings.book.baseline:
            return (
                f"Ship {title}, with no change: {measure} {after:.1%}, {change.reply_tokens.after:,.0f} reply tokens, "
                f"{self._cost(change.cost.after)}."
            )
        tokens, cost = change.reply_tokens, change.cost
        is_known = self._findings.cost_of.knows(change.prompt.model)
        costs = f"{self._cost(*cost)} ({_percent(cost)})" if is_known else "at a cost that is unknown"
        return (
            f"Ship {title}: {measure} {before:.1%} to {after:.1%}, reply tokens {tokens.before:,.0f} to "
            f"{tokens.after:,.0f} ({_percent(tokens)}), {costs}."
        )

    def _cost(self, *amounts: float) -> str:
        if self._findings.cost_of.unit == "dollars":
            return f"cost {' to '.join(dollars(1000 * amount) for amount in amounts)} for 1,000 questions"
        return f"cost {' to '.join(f'{amount:,.0f}' for amount in amounts)} tokens of work a question"

    def _proof(self) -> str:
        decision = self._decision
        if decision.reason in ("holds", "meets_floor"):
            saving = self._findings.saving(decision.ship)
            return f"It is shown to be {self._bar()}: {self._evidence(saving)}."
        if decision.unproven is None:
            if any(self._findings.losses.values()):
                return "No saving was proven."
            return "No saving was found: no prompt that costs less was in reach."
        saving = self._findings.saving(decision.unproven.name)
        return (
            f"No saving was proven. The likeliest is {saving.prompt.title} (cost {_percent(saving.cost)}), but it is "
            f"not shown to be {self._bar()}: {self._evidence(saving)}."
        )

    def _hidden_losses(self) -> Iterator[str]:
        for name, losses in self._findings.losses.items():
            if losses:
                outcome = "ships, but" if name == self._decision.ship else "does not ship, as"
                yield f"{self._titles[name][0].upper()}{self._titles[name][1:]} {outcome} its mean hides a loss."
                yield loss_in_words(losses[0], self._by)
                if losses[0].aspect == "unlabelled_field":
                    yield "To have a field graded instead, give the sheet a column of its name."

    def _bar(self) -> str:
        if (floor := self._settings.min_accuracy) is not None:
            return f"at least {floor:g}% accurate"
        margin = f"within {self._settings.tolerance:g} points of {self._titles[self._decision.against]}"
        if self._findings.measure != "agreement":
            return margin
        return f"{margin} {'by your labels' if self._findings.labels_decide else 'in agreement'}"

    def _evidence(self, saving: Saving) -> str:
        if self._settings.min_accuracy is None:
            return f"it {self._scored(saving.gain, saving.alpha)}"
        board = self._findings.holdout
        own = board.accuracy(board.scores(saving.prompt), saving.alpha)
        return (
            f"it scored {own.value:.1%} on {own.n} {self._kind} questions ({confidence(saving.alpha)} interval "
            f"{own.low:.1%} to {own.high:.1%})"
        )

    def _reason(self) -> Iterator[str]:
        decision, findings = self._decision, self._findings
        if any(findings.losses.values()) and decision.reason in ("unbeaten", "none_meets_floor"):
            return
        if decision.reason == "none_meets_floor":
            yield f"No prompt was shown to be {self._bar()}, not even {self._titles[decision.ship]}."
        if findings.goal.name != "accuracy":
            return
        if decision.reason == "unbeaten":
            yield f"Nothing was shown to beat {self._titles[decision.ship]}, or to cost less and hold."
            return
        gain = findings.gain(decision.ship, decision.against, decision.alpha)
        shown = self._bar() if decision.reason == "holds" else f"more accurate than {self._titles[decision.against]}"
        if decision.reason == "holds" or (decision.ship, decision.against) != (self._test.winner, self._test.control):
            yield f"The prompt to ship is shown to be {shown}: it {self._scored(gain, decision.alpha)}."

    def _savings_not_shown(self) -> Iterator[str]:
        decision = self._decision
        if unproven := decision.unproven:
            if unproven.more_questions is None:
                yield "More questions are unlikely to prove it, as its own score falls short."
            else:
                cost = self._findings.dollars_to_settle()
                price = f", for about {dollars(cost)}," if cost else ""
                groups = " in new groups" * bool(self._findings.holdout.clusters)
                yield f"About {unproven.more_questions:,} more {self._kind} questions{groups}{price} would settle it."
        elif self._findings.goal.name == "accuracy" and decision.reason != "holds" and self._findings.search.questions:
            margin = f"within {self._settings.tolerance:g} points of {self._titles[decision.ship]}"
            if tested := ", ".join(self._titles[n] for n in decision.cheaper if not self._findings.losses[n]):
                yield f"The data cannot show that a cheaper prompt is {margin} (tested: {tested})."
            elif not decision.cheaper:
                yield f"No cheaper prompt was tested on the {self._kind} questions."

    def _crossing(self) -> Iterator[str]:
        test, book = self._test, self._findings.book
        if test.length:
            name, gain = test.length
            against = self._titles[test.winner]
            yield f"Length alone: against {against}, {self._titles[name]} {self._scored(gain, test.alpha)}."
        if test.crossing and book:
            dials = " and ".join(dial.name.replace("_", " ") for dial in book.dials.crossed).capitalize()
            first, chosen = (
                " and ".join(str(prompt.candidate[dial.name]) for dial in book.dials.crossed)
                for prompt in (book.baseline, book.named(test.control))
            )
            yield f"{dials} alone: against {first}, {chosen} {self._scored(test.crossing, test.alpha)}."

    def _scored(self, gain: Estimate, alpha: float) -> str:
        return (
            f"scored {gain.value * 100:+.1f} points on {gain.n} {self._kind} questions "
            f"({confidence(alpha)} interval {gain.low * 100:+.1f} to {gain.high * 100:+.1f})"
        )


def _percent(change: BeforeAfter) -> str:
    return f"{-change.saved:+z.0%}"
