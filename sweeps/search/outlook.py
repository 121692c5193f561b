"""What the run will cost in all, from the replies so far. The plan could only guess how much a model would think."""

from collections.abc import Sequence
from statistics import fmean

from stepdial.models.ledger import Ledger
from sweeps.callback import Callback
from sweeps.findings.findings import Findings
from sweeps.planning.plan import Plan
from sweeps.space.prompts import Prompt
from sweeps.wording import dollars

WORTH_SAYING = 0.2


class Outlook:
    def __init__(self, planned_cost: float, plan: Plan, ledger: Ledger, callback: Callback) -> None:
        self._said, self._plan, self._ledger, self._callback = planned_cost, plan, ledger, callback
        self._calls = ledger.spent.calls

    def revise(self, findings: Findings, racing: Sequence[Prompt], cells_left: int) -> None:
        """Say so if the estimate has moved. `racing` are the prompts that the search may still ask."""
        book, board, spent = findings.book, findings.search, self._ledger.spent
        has_bought, self._calls = spent.calls > self._calls, spent.calls
        if not (book and self._said and has_bought):
            return
        costs = {
            prompt: fmean(sum(reply.cost or 0.0 for reply in replies) for replies in asked.values())
            for prompt in book.prompts
            if (asked := board.by_question(prompt))
        }
        if book.baseline not in costs or not findings.ranked:
            return
        shortlist = findings.shortlist(self._plan.finalists, self._plan.holdout)
        usual = fmean([costs[prompt] for prompt in racing if prompt in costs] or costs.values())
        held_out = shortlist.questions * sum(costs.get(book.named(name), usual) for name in shortlist.finalists)
        expected = spent.known_cost + cells_left * usual + held_out
        if abs(expected - self._said) <= WORTH_SAYING * min(expected, self._said):
            return
        thinking = f", {spent.reasoning_tokens / spent.calls:,.0f} of them thinking" * bool(spent.reasoning_tokens)
        cap = self._ledger.max_cost
        capped = f" The cap of {dollars(cap)} will cut it short." if cap is not None and expected > cap else ""
        self._callback.note(
            f"Replies average {spent.reply_tokens / spent.calls:,.0f} tokens{thinking}. The run is now expected to "
            f"cost about {dollars(expected)} in all, not {dollars(self._said)}.{capped}"
        )
        self._said = expected
