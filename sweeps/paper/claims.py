"""The paper's findings, each as one difference in accuracy and a rule that is fixed before any call is made."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from sweeps.paper import contrasts
from sweeps.paper.contrasts import Contrast, Runs, ScoredRun, between
from sweeps.runs.paper_result import FindingRow, PartRow, Status
from sweeps.runs.tables import gain_fields
from sweeps.runs.words.warnings import CEILING
from sweeps.statistics import Estimate

Expects = Literal["gain", "loss", "little loss"]

SMALLEST_EFFECT = 0.02
LITTLE = 0.05
_RULES = {
    "gain": "Supported if the 95% interval lies above 0, or else contradicted if it lies below +2 points.",
    "loss": "Supported if the 95% interval lies below 0, or else contradicted if it lies above -2 points.",
    "little loss": "Supported if the 95% interval lies above -5 points, contradicted if it lies below.",
}
_AVERAGED = "(Manual-CoT and Auto-CoT averaged, where both ran)"
_TOO_FAVOURABLE = " Its length was chosen on these same questions, so the interval is too favourable."


def status(expects: Expects, gain: Estimate) -> Status:
    low, high = (-gain.high, -gain.low) if expects == "loss" else (gain.low, gain.high)
    above, below = (-LITTLE, -LITTLE) if expects == "little loss" else (0.0, SMALLEST_EFFECT)
    return "supported" if low > above else "contradicted" if high < below else "undecided"


@dataclass(frozen=True)
class Claim:
    name: str
    claim: str
    section: str
    experiments: tuple[str, ...]
    test: str
    expects: Expects
    measure: Callable[[Runs], Contrast]
    needs: str = "Its prompts were not measured."
    across_models: bool = False
    at_a_chosen_length: bool = False


CLAIMS = (
    Claim(
        "added-steps",
        "Adding steps to the demos raises accuracy.",
        "§4.2",
        ("methods", "steps"),
        f"the best length above 0, less the base demos {_AVERAGED}",
        "gain",
        contrasts.added_steps,
        at_a_chosen_length=True,
    ),
    Claim(
        "linear",
        "Accuracy trends upward with added steps, up to six.",
        "§4.2",
        ("steps",),
        "the longer lengths less the shorter, on the curve, weighted as for a straight line",
        "gain",
        contrasts.trend,
        "It needs three or more lengths from 0 to +6.",
    ),
    Claim(
        "harder-tasks",
        "Harder tasks gain more from added steps.",
        "§1",
        ("steps",),
        "the gain on the source with the lowest base accuracy, less that on the source with the highest",
        "gain",
        contrasts.harder_tasks,
        "It needs two or more sources.",
        at_a_chosen_length=True,
    ),
    Claim(
        "think-more",
        '"You must think more steps" raises zero-shot accuracy.',
        "§3.2",
        ("methods",),
        "Must Think More Steps, less Zero-Shot-CoT",
        "gain",
        between(("think-more", "zero-shot-cot")),
    ),
    Claim(
        "wrong-arithmetic",
        "In arithmetic, an error in each demo hardly matters.",
        "§4.3",
        ("wrong",),
        "demos with one error, less the same without, where answers are numbers or the source is AQuA",
        "little loss",
        between(("wrong", "best"), only=lambda run: run.kind == "number" or run.dataset == "aqua"),
        "It needs an arithmetic source.",
    ),
    Claim(
        "wrong-logic",
        "In logic tasks such as Coin, an error in each demo lowers accuracy.",
        "§4.3",
        ("wrong",),
        "demos with one error, less the same without, on coin",
        "loss",
        between(("wrong", "best"), only=lambda run: run.dataset == "coin"),
        "It needs the coin dataset.",
        at_a_chosen_length=True,
    ),
    Claim(
        "compression",
        "Compressing the demos' steps lowers accuracy.",
        "§4.4",
        ("compress",),
        f"demos merged to one step, less the base demos {_AVERAGED}",
        "loss",
        between(("manual-compressed", "manual"), ("auto-compressed", "auto")),
    ),
    Claim(
        "compression-to-zero-shot",
        "Compressed demos are no better than none.",
        "§4.4",
        ("compress",),
        f"Zero-Shot, less demos merged to one step {_AVERAGED}",
        "little loss",
        between(("zero-shot", "manual-compressed"), ("zero-shot", "auto-compressed")),
    ),
    Claim(
        "weaker-models",
        "The weakest model gains most from added steps.",
        "§4.5",
        ("sizes",),
        "the gain of the model with the lowest base accuracy, less that of the model with the highest",
        "gain",
        contrasts.weaker_models,
        "It needs two or more models.",
        across_models=True,
        at_a_chosen_length=True,
    ),
    Claim(
        "questions",
        "Altering the demos' questions hardly matters.",
        "§4.6",
        ("questions",),
        "demos with altered questions, less the same demos unaltered (the mean of the table's differences)",
        "little loss",
        between(*((f"{name}-altered", name) for name in ("manual", "auto", "manual+steps", "auto+steps"))),
    ),
    Claim(
        "length-alone",
        "It is the length that helps, even with no new information.",
        "§3",
        ("filler",),
        "demos lengthened with filler, less the base demos",
        "gain",
        between(("filler", "base")),
        at_a_chosen_length=True,
    ),
)


def judge(experiments: Sequence[str], runs: Runs, *, held_out: bool = True) -> list[FindingRow]:
    """Judge the experiments' claims for each model, over all its sources. Models share questions, so are not pooled."""
    claims = [claim for claim in CLAIMS if set(claim.experiments) & set(experiments)]
    models = list(dict.fromkeys(run.model.name for run in runs))
    findings = [
        _finding(claim, model, [run for run in runs if run.model.name == model], held_out)
        for model in models
        for claim in claims
        if not claim.across_models
    ]
    everyone = models[0] if len(models) == 1 else "all models"
    return findings + [_finding(claim, everyone, runs, held_out) for claim in claims if claim.across_models and runs]


def _finding(claim: Claim, model: str, runs: Runs, held_out: bool) -> FindingRow:
    found = claim.measure(runs)
    if found.parts:
        reason = _no_room(claim.expects, found)
    else:
        reason = "The run stopped before it could be tested." if any(run.stopped_by for run in runs) else claim.needs
    return FindingRow(
        name=claim.name,
        claim=claim.claim,
        section=claim.section,
        model=model,
        status="undecided" if reason else status(claim.expects, found.gain),
        test=claim.test,
        rule=_RULES[claim.expects] + _TOO_FAVOURABLE * (claim.at_a_chosen_length and not held_out),
        sources=list(dict.fromkeys(run.source for run, _ in found.parts)),
        reason=reason,
        experiments=list(claim.experiments),
        parts=[PartRow(cell=run.name, **gain_fields(gain)) for run, gain in found.parts],
        **gain_fields(found.gain),
    )


def _no_room(expects: Expects, found: Contrast) -> str | None:
    """Why no difference could have shown, if none did and the scores are at chance or at the ceiling."""
    if status(expects, found.gain) != ("supported" if expects == "little loss" else "contradicted"):
        return None
    if all(_best_accuracy(run) < run.chance + LITTLE for run, _ in found.parts):
        return "No prompt is 5 points above chance, so no difference could show."
    if expects == "gain" and found.lower_side >= CEILING:
        return f"Both sides score {CEILING:.0%} or more, so no gain could show."
    return None


def _best_accuracy(run: ScoredRun) -> float:
    return max(fmean(scores.values()) for scores in run.scores.values() if scores)
