"""What each experiment measures: its prompts, and the pairs of them that it compares."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from stepdial.tasks.datasets import DATASETS
from sweeps.space.candidate import Candidate


@dataclass(frozen=True)
class Condition:
    """One prompt under test. With no `demos` it is a zero-shot method; "swept" demos are those that --demos names."""

    label: str
    demos: Literal["manual", "auto", "swept"] | None = None
    length: Literal["base", "best", "best added"] = "base"
    ablation: Literal["compressed", "wrong", "altered", "filler"] | None = None

    def candidate(self, name: str, swept: str, ranking: Sequence[int]) -> Candidate | None:
        """The candidate for this condition, given the lengths with the best first. None if no length fits it."""
        if self.demos is None:
            return Candidate(method=name)
        lengths = {"base": [0], "best": ranking, "best added": [steps for steps in ranking if steps > 0]}[self.length]
        demos = None if self.demos in ("swept", swept) else self.demos
        return Candidate(steps=lengths[0] or None, demos=demos, ablation=self.ablation) if lengths else None


CONDITIONS = {
    "zero-shot": Condition("Zero-Shot"),
    "zero-shot-cot": Condition("Zero-Shot-CoT"),
    "think-more": Condition("Must Think More Steps"),
    "manual": Condition("Manual-CoT", "manual"),
    "auto": Condition("Auto-CoT", "auto"),
    "manual+steps": Condition("Manual-CoT, added steps", "manual", "best added"),
    "auto+steps": Condition("Auto-CoT, added steps", "auto", "best added"),
    "manual-compressed": Condition("Manual-CoT, one step", "manual", ablation="compressed"),
    "auto-compressed": Condition("Auto-CoT, one step", "auto", ablation="compressed"),
    "manual-altered": Condition("Manual-CoT, altered questions", "manual", ablation="altered"),
    "auto-altered": Condition("Auto-CoT, altered questions", "auto", ablation="altered"),
    "manual+steps-altered": Condition("Manual-CoT, added steps, altered questions", "manual", "best added", "altered"),
    "auto+steps-altered": Condition("Auto-CoT, added steps, altered questions", "auto", "best added", "altered"),
    "base": Condition("Base demos", "swept"),
    "added": Condition("Added steps", "swept", "best added"),
    "filler": Condition("Filler", "swept", "best added", "filler"),
    "best": Condition("Best length", "swept", "best"),
    "wrong": Condition("Best length, one error a demo", "swept", "best", "wrong"),
}


@dataclass(frozen=True)
class Experiment:
    """One experiment. `rows` maps each of its prompts to those it is compared with, and `sources` are its defaults."""

    title: str
    section: str
    about: str
    paper_says: str | None
    rows: dict[str, tuple[str, ...]]
    sources: tuple[str, ...] = tuple(DATASETS)


EXPERIMENTS = {
    "methods": Experiment(
        "Methods",
        "Table 2",
        "Four baselines, and three of them with more reasoning asked for or shown.",
        "More steps raise accuracy in 18 of Table 2's 24 cells, leave it unchanged in 3 and lower it in 3.",
        {
            "zero-shot": (),
            "zero-shot-cot": ("zero-shot",),
            "think-more": ("zero-shot-cot",),
            "manual": ("zero-shot-cot",),
            "auto": ("zero-shot-cot",),
            "manual+steps": ("manual",),
            "auto+steps": ("auto",),
        },
    ),
    "steps": Experiment(
        "Accuracy against added steps",
        "§4.2",
        "The same demos at each length, on the same questions.",
        "Accuracy rises about linearly on every dataset, for up to six added steps. The text gives no best length.",
        {"base": (), "added": ("base",)},
    ),
    "wrong": Experiment(
        "One wrong step",
        "§4.3, Tables 3 and 7",
        "The demos at the best length, with exactly one error in the reasoning of each.",
        "An error hardly matters in arithmetic, but often breaks the chain in logic tasks such as Coin.",
        {"best": (), "wrong": ("best",)},
    ),
    "compress": Experiment(
        "Compressed reasoning",
        "§4.4",
        "Each demo's steps merged into one.",
        "Compression lowers accuracy to about that of zero-shot prompting.",
        {
            "zero-shot": (),
            "manual": (),
            "manual-compressed": ("manual", "zero-shot"),
            "auto": (),
            "auto-compressed": ("auto", "zero-shot"),
        },
    ),
    "sizes": Experiment(
        "Model sizes",
        "§4.5",
        "The curve and the best length for each model.",
        "On GSM8K the weakest model, text-davinci-002, gains most, and the strongest, GPT-4, never loses.",
        {"base": (), "added": ("base",)},
        ("gsm8k",),
    ),
    "questions": Experiment(
        "Altered questions",
        "§4.6, Tables 4 and 5",
        "The demos' questions changed, so that their reasoning no longer follows from them.",
        "Altering the questions costs 0.4 to 3.6 points.",
        {
            "manual": (),
            "manual-altered": ("manual",),
            "auto": (),
            "auto-altered": ("auto",),
            "manual+steps": ("manual",),
            "manual+steps-altered": ("manual+steps",),
            "auto+steps": ("auto",),
            "auto+steps-altered": ("auto+steps",),
        },
        ("multiarith", "gsm8k"),
    ),
    "filler": Experiment(
        "Filler",
        "ours",
        "Each added step replaced by as many tokens with no content, to tell length from strategy.",
        None,
        {"base": (), "added": ("base",), "filler": ("base", "added")},
    ),
    "activations": Experiment(
        "Active neurons",
        "§5",
        "The share of each layer's MLP neurons that are active in replies to the base demos and to the longest.",
        "It leaves this to future work, and asks whether longer reasoning engages more neurons.",
        {},
        ("multiarith",),
    ),
}
ALL = "all"
