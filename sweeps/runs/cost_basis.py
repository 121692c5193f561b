"""What a result's costs assume, and what they come to in a month, in words."""

from __future__ import annotations

from sweeps.evaluate.costs import ServingCost
from sweeps.goals.findings import Findings
from sweeps.goals.saving import BeforeAfter
from sweeps.wording import dollars


def cost_basis(findings: Findings) -> str | None:
    if findings.book is None:
        return None
    cost_of, baseline = findings.cost_of, findings.book.baseline
    if cost_of.unit == "tokens" and baseline.model.in_process:
        return "Cost is the tokens of the question and the reply, as the demos are read only once."
    told = []
    if cost_of.unit == "tokens":
        told.append("With no --price to go by, cost is the tokens that the model reads afresh or writes.")
    if not all(cost_of.knows(prompt.model) for prompt in findings.prompts):
        told.append("Another model's tokens cannot be set against those, so none counts as a saving.")
    if cost_of.per_month is None:
        told.append("Costs are for a cold prompt cache. If your traffic keeps one warm, give --per-month.")
    elif rate := cost_of.hit_rate(baseline):
        told.append(
            f"Costs are for a warm prompt cache: at {cost_of.per_month:,} questions a month, {rate:.0%} of the calls "
            "find in it whatever the provider caches of the prompt."
        )
    else:
        told.append(f"Costs are for a cold prompt cache, as {cost_of.per_month:,} questions a month keep none warm.")
    return " ".join(told)


def monthly_cost(cost_of: ServingCost, cost: BeforeAfter) -> str:
    """Empty with no price or no traffic to go by."""
    before, after = map(cost_of.dollars_a_month, cost)
    if before is None or after is None:
        return ""
    traffic = f"At {cost_of.per_month:,} questions a month"
    if before == after:
        return f"{traffic}, that is {dollars(after)} a month."
    change = f"saves {dollars(before - after)}" if after < before else f"adds {dollars(after - before)}"
    return f"{traffic}, that {change} a month ({dollars(before)} to {dollars(after)})."
