"""The paper's findings, each as one difference in accuracy and a rule that is fixed before any call is made."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Literal

from sweeps.paper.rows import Row, gain_fields
from sweeps.statistics import Estimate, paired_gain

Expects = Literal["gain", "loss", "little loss"]
Cells = Sequence[Row]
Tested = tuple[Estimate, list[Row]]

SMALLEST_EFFECT = 0.02
LITTLE = 0.05
MOST_ADDED = 6
_RULES = {
    "gain": "Supported if the 95% interval lies above 0, contradicted if it lies below +2 points.",
    "loss": "Supported if the 95% interval lies below 0, contradicted if it lies above -2 points.",
    "little loss": "Supported if the 95% interval lies above -5 points, contradicted if it lies below.",
}
_NOTHING: Tested = (paired_gain([], []), [])


def status(expects: Expects, gain: Estimate) -> str:
    low, high = (-gain.high, -gain.low) if expects == "loss" else (gain.low, gain.high)
    above, below = (-LITTLE, -LITTLE) if expects == "little loss" else (0.0, SMALLEST_EFFECT)
    return "supported" if low > above else "contradicted" if high < below else "undecided"


def _weighted(cell: Row, weights: Mapping[str, float]) -> list[tuple[float, float]]:
    """For each question with all its scores, their weighted means on the positive and on the negative side."""
    found = []
    for scores in zip(*(cell["scores"][name] for name in weights), strict=True):
        if None not in scores:
            pairs = list(zip(scores, weights.values(), strict=True))
            sides = ([(score, abs(weight)) for score, weight in pairs if weight * sign > 0] for sign in (1, -1))
            ours, theirs = (min(fmean(*zip(*side, strict=True)), 1.0) for side in sides)
            found.append((ours, theirs))
    return found


def _pooled(cells: Cells, weigh: Callable[[Row], Mapping[str, float]]) -> Tested:
    """The question is the unit, so a source with more questions counts for more."""
    pairs = [(cell, _weighted(cell, weigh(cell))) for cell in cells]
    scores = [pair for _, own in pairs for pair in own]
    return paired_gain([a for a, _ in scores], [b for _, b in scores]), [cell for cell, own in pairs if own]


def _between(*pairs: tuple[str, str], only: Callable[[Row], bool] = lambda cell: True) -> Callable[[Cells], Tested]:
    """The mean of whichever of these differences a cell measured."""

    def weigh(cell: Row) -> dict[str, float]:
        weights: dict[str, float] = {}
        for ours, theirs in pairs:
            if only(cell) and {ours, theirs} <= cell["scores"].keys():
                weights |= {ours: weights.get(ours, 0) + 1, theirs: weights.get(theirs, 0) - 1}
        return weights

    return lambda cells: _pooled(cells, weigh)


def _added_steps(cells: Cells) -> Tested:
    in_table_2 = _between(("manual+steps", "manual"), ("auto+steps", "auto"))(cells)
    return in_table_2 if in_table_2[0].n else _between(("added", "base"))(cells)


def _trend(cells: Cells) -> Tested:
    def weigh(cell: Row) -> dict[str, float]:
        lengths = [n for n in range(MOST_ADDED + 1) if str(n) in cell["scores"]]
        return {str(n): n - fmean(lengths) for n in lengths} if len(lengths) > 2 else {}

    return _pooled(cells, weigh)


def _weakest_and_strongest(cells: Cells) -> list[Row]:
    """By the base demos' accuracy on the search questions, so that the held-out gains play no part in the choice."""
    usable = [cell for cell in cells if cell["sweep"] and {"added", "base"} <= cell["scores"].keys()]
    usable.sort(key=lambda cell: next(row["accuracy"] for row in cell["sweep"]["curve"] if row["steps"] == 0) or 0)
    return [usable[0], usable[-1]] if len(usable) > 1 else []


def _harder_tasks(cells: Cells) -> Tested:
    """The two sources share no questions, so their intervals add in quadrature."""
    ends = _weakest_and_strongest(cells)
    gains = [_between(("added", "base"))([cell])[0] for cell in ends]
    if not gains or not all(gain.n for gain in gains):
        return _NOTHING
    hard, easy = gains
    value = hard.value - easy.value
    below = math.hypot(hard.value - hard.low, easy.high - easy.value)
    above = math.hypot(hard.high - hard.value, easy.value - easy.low)
    return Estimate(hard.n + easy.n, value, value - below, value + above), ends


def _weaker_models(cells: Cells) -> Tested:
    pairs = []
    for source in dict.fromkeys(cell["questions"] for cell in cells):
        if ends := _weakest_and_strongest([cell for cell in cells if cell["questions"] == source]):
            shared = min(cell["holdout"] for cell in ends)
            scores = {
                f"{end} {name}": ends[end]["scores"][name][:shared] for end in (0, 1) for name in ("added", "base")
            }
            pairs.append(ends[0] | {"scores": scores})
    half, used = _pooled(pairs, lambda cell: {"0 added": 1, "1 base": 1, "0 base": -1, "1 added": -1})
    return Estimate(half.n, 2 * half.value, 2 * half.low, 2 * half.high), used


@dataclass(frozen=True)
class Claim:
    name: str
    claim: str
    section: str
    experiments: tuple[str, ...]
    test: str
    expects: Expects
    measure: Callable[[Cells], Tested]
    needs: str = "Its prompts were not measured."
    across_models: bool = False


CLAIMS = (
    Claim(
        "added-steps",
        "Adding steps to the demos raises accuracy.",
        "§4.2",
        ("methods", "steps"),
        "the best length above 0, less the base demos (Manual-CoT and Auto-CoT averaged, where both ran)",
        "gain",
        _added_steps,
    ),
    Claim(
        "linear",
        "Accuracy trends upward with added steps, up to six.",
        "§4.2",
        ("steps",),
        "the longer lengths from 0 to +6 less the shorter, on the curve, weighted as for a straight line",
        "gain",
        _trend,
        "It needs three or more lengths from 0 to +6.",
    ),
    Claim(
        "harder-tasks",
        "Harder tasks gain more from added steps.",
        "§1",
        ("steps",),
        "the gain on the source with the lowest base accuracy, less that on the source with the highest",
        "gain",
        _harder_tasks,
        "It needs two or more sources.",
    ),
    Claim(
        "think-more",
        '"You must think more steps" raises zero-shot accuracy.',
        "§3.2",
        ("methods",),
        "Must Think More Steps, less Zero-Shot-CoT",
        "gain",
        _between(("think-more", "zero-shot-cot")),
    ),
    Claim(
        "wrong-arithmetic",
        "In arithmetic, an error in each demo hardly matters.",
        "§4.3",
        ("wrong",),
        "demos with one error, less the same without, where answers are numbers or the source is AQuA",
        "little loss",
        _between(("wrong", "best"), only=lambda cell: cell["kind"] == "number" or cell["dataset"] == "aqua"),
        "It needs an arithmetic source.",
    ),
    Claim(
        "wrong-logic",
        "In logic tasks such as Coin, an error in each demo lowers accuracy.",
        "§4.3",
        ("wrong",),
        "demos with one error, less the same without, on coin",
        "loss",
        _between(("wrong", "best"), only=lambda cell: cell["dataset"] == "coin"),
        "It needs the coin dataset.",
    ),
    Claim(
        "compression",
        "Compressing the demos' steps lowers accuracy.",
        "§4.4",
        ("compress",),
        "demos merged to one step, less the base demos",
        "loss",
        _between(("manual-compressed", "manual"), ("auto-compressed", "auto")),
    ),
    Claim(
        "compression-to-zero-shot",
        "Compressed demos are no better than none.",
        "§4.4",
        ("compress",),
        "Zero-Shot, less demos merged to one step",
        "little loss",
        _between(("zero-shot", "manual-compressed"), ("zero-shot", "auto-compressed")),
    ),
    Claim(
        "weaker-models",
        "The weakest model gains most from added steps.",
        "§4.5",
        ("sizes",),
        "the gain of the model with the lowest base accuracy, less that of the model with the highest",
        "gain",
        _weaker_models,
        "It needs two or more models.",
        across_models=True,
    ),
    Claim(
        "questions",
        "Altering the demos' questions hardly matters.",
        "§4.6",
        ("questions",),
        "demos with altered questions, less the same demos unaltered",
        "little loss",
        _between(*((f"{name}-altered", name) for name in ("manual", "auto", "manual+steps", "auto+steps"))),
    ),
    Claim(
        "length-alone",
        "It is the length that helps, even with no new information.",
        "§3",
        ("filler",),
        "demos lengthened with filler, less the base demos",
        "gain",
        _between(("filler", "base")),
    ),
)


def judge(experiments: Sequence[str], cells: Cells) -> list[Row]:
    """Each model is judged alone, on all its sources together: models share questions, so they cannot be pooled."""
    claims = [claim for claim in CLAIMS if set(claim.experiments) & set(experiments)]
    groups: list[tuple[Claim, str, Cells]] = [
        (claim, model, [cell for cell in cells if cell["model"]["name"] == model])
        for model in dict.fromkeys(cell["model"]["name"] for cell in cells)
        for claim in claims
        if not claim.across_models
    ]
    names = list(dict.fromkeys(cell["model"]["name"] for cell in cells))
    everyone = "all models" if len(names) > 1 else next(iter(names), "")
    groups += [(claim, everyone, cells) for claim in claims if claim.across_models and cells]
    return [_finding(*group) for group in groups]


def _finding(claim: Claim, model: str, cells: Cells) -> dict[str, Any]:
    gain, used = claim.measure(cells)
    stopped = any(cell["stopped_by"] for cell in cells)
    return {
        "name": claim.name,
        "claim": claim.claim,
        "section": claim.section,
        "model": model,
        "status": status(claim.expects, gain) if gain.n else "undecided",
        "test": claim.test,
        "rule": _RULES[claim.expects],
        "sources": list(dict.fromkeys(cell["source"] for cell in used)),
        "n": gain.n,
        **gain_fields(gain, "interval"),
        "reason": None if gain.n else "The run stopped before it could be tested." if stopped else claim.needs,
    }
