"""What the paper's folder says of one run: its row of `result.json`, and its prompts and answers by condition."""

from collections.abc import Iterator, Sequence
from typing import Any

from stepdial.demos import Demo
from sweeps.paper.experiments import CONDITIONS, EXPERIMENTS
from sweeps.paper.scores import Measured, gain
from sweeps.report import published
from sweeps.runs import tables
from sweeps.runs.paper_result import ComparisonRow, ConditionRow, PointRow, SweepRow
from sweeps.runs.words.warnings import COMMON_LOSS
from sweeps.statistics import verdict

ALPHA = 0.05
MILD_COMPRESSION = 0.75
Json = dict[str, Any]


def sweep_row(run: Measured) -> SweepRow | None:
    if 0 not in run.lengths:
        return None
    result, best, curve = run.result, next(iter(run.lengths)), []
    scores = {steps: run.scores(row, "search") for steps, row in sorted(run.lengths.items())}
    for steps, own in scores.items():
        over_base = gain(own, scores[0] if steps else {}, run.groups)
        gains = {"gain": tables.rounded(over_base.value), "gain_interval": tables.interval(over_base)}
        curve.append(PointRow.model_validate(run.lengths[steps].as_data() | gains))
    # Each length is set against the best of several, so the 5% is shared among the comparisons.
    alpha = ALPHA / max(len(scores) - 1, 1)
    return SweepRow(
        curve=curve,
        best=best,
        best_added=next((steps for steps in run.lengths if steps > 0), None),
        indistinguishable=[n for n, own in scores.items() if gain(own, scores[best], run.groups, alpha).high >= 0],
        verdict=result.test.verdict if result.test else result.verdict,
        summary=(result.test and result.test.sentence) or result.summary,
        holdout=result.holdout,
    )


def experiment_tables(run: Measured) -> dict[str, list[ConditionRow]]:
    scores = {name: run.scores(prompt, "holdout") for name, prompt in run.conditions.items()}

    def in_the_paper(name: str) -> float | None:
        if name in ("base", "added"):
            name = ("auto" if run.job.task.auto_cot else "manual") + "+steps" * (name == "added")
        return published.accuracy(run.job.task.dataset or "", name)

    def comparison(name: str, other: str) -> ComparisonRow:
        difference, ours, theirs = gain(scores[name], scores[other], run.groups), *map(in_the_paper, (name, other))
        return ComparisonRow(
            against=other,
            label=CONDITIONS[other].label,
            verdict=verdict(difference),
            paper_gain=None if ours is None or theirs is None else round(ours - theirs, 4),
            **tables.gain_fields(difference),
        )

    def row(name: str, others: tuple[str, ...]) -> ConditionRow:
        prompt = run.conditions[name]
        return ConditionRow(
            name=name,
            label=CONDITIONS[name].label,
            steps=_steps(run, name),
            demos=len(run.demos(prompt)),
            demo_steps=prompt.demo_steps or 0,
            paper=in_the_paper(name),
            comparisons=[comparison(name, other) for other in others if other in scores],
            **prompt.as_data()["holdout"],
        )

    found = {
        experiment: [row(name, others) for name, others in EXPERIMENTS[experiment].rows.items() if name in scores]
        for experiment in run.job.experiments
    }
    return {experiment: table for experiment, table in found.items() if table}


def prompt_lines(run: Measured) -> Iterator[Json]:
    for name, prompt in run.conditions.items():
        saved = {part: run.saved[prompt.name][part] for part in ("demos", "request")}
        yield {"name": name, "label": CONDITIONS[name].label, **saved, "changes": list(_changes(run, name))}


def answer_lines(run: Measured) -> Iterator[Json]:
    for name, prompt in run.conditions.items():
        about = {"prompt": name, "steps": _steps(run, name)}
        yield from (answer | about for answer in run.answers["holdout", prompt.name])


def cautions(run: Measured) -> Iterator[str]:
    """Warnings about a run's tables, besides those of its sweep."""
    if (test := run.result.test) and test.look > 1:
        yield (
            f"The tables and findings do not allow for the {test.look} looks at these questions: extending a run until "
            "a finding appears will find one by luck."
        )
    if (auto := run.conditions.get("auto")) and len(run.demos(auto)) < (wanted := run.job.task.splits.wanted_demos):
        yield (
            f"Auto-CoT made {len(run.demos(auto))} of {wanted} demos: in the other clusters no rationale that was "
            "tried passed its limits."
        )
    # One prompt may serve several conditions, and goes by the first of them.
    for name in reversed({prompt.name: name for name, prompt in reversed(run.conditions.items())}.values()):
        label, prompt, changes = CONDITIONS[name].label, run.conditions[name], list(_changes(run, name))
        outcomes = [answer["outcome"] for answer in run.answers["holdout", prompt.name]]
        for outcome in ("truncated", "unreadable"):
            if (lost := outcomes.count(outcome)) >= COMMON_LOSS * len(outcomes):
                yield f'{lost} of {len(outcomes)} replies to "{label}" were {outcome}, and scored nothing.'
        if untouched := sum(not change["kind"] for change in changes):
            yield f'In "{label}", {untouched} of {len(changes)} demos could not be changed.'
        if CONDITIONS[name].ablation == "compressed":
            yield from _short_of_one_step(label, run.demos(prompt), run.demos_before_ablation(name))


def _short_of_one_step(label: str, merged: Sequence[Demo], base: Sequence[Demo]) -> Iterator[str]:
    if left := sum(len(demo.steps) > 1 for demo in merged):
        yield f'In "{label}", {left} of {len(merged)} demos still have several steps.'
    after, before = (sum(len(demo.reasoning) for demo in demos) for demos in (merged, base))
    if after > MILD_COMPRESSION * before:
        yield (
            f'"{label}" keeps {after / before:.0%} of the reasoning\'s characters, so it tests fewer sentences more '
            "than shorter reasoning. A strong --writer may compress further."
        )


def _steps(run: Measured, name: str) -> int | None:
    """The steps added to each demo, or merged if negative. A zero-shot method has none."""
    if CONDITIONS[name].ablation == "compressed":
        return 1 - max(len(demo.steps) for demo in run.demos_before_ablation(name))
    return run.conditions[name].steps if CONDITIONS[name].demos else None


def _changes(run: Measured, name: str) -> Iterator[dict[str, str]]:
    """For each demo, the text that an ablation replaced and what it put there. `kind` is empty if it changed none."""
    if (kind := CONDITIONS[name].ablation) and kind != "compressed":
        for demos in zip(run.demos_before_ablation(name), run.demos(run.conditions[name]), strict=True):
            old, new = ([demo.question, *(step.text for step in demo.steps)] for demo in demos)
            before, after = ([text for text in one if text not in other] for one, other in ((old, new), (new, old)))
            yield {"kind": kind if old != new else "", "before": "\n".join(before), "after": "\n".join(after)}
