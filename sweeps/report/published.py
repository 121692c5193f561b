"""What Jin et al. (2024), "The Impact of Reasoning Step Length on Large Language Models", report."""

CITATION = "Jin et al. (2024)"
TITLE = "The Impact of Reasoning Step Length on Large Language Models"
MODEL = "gpt-3.5-turbo-1106"
CAVEATS = (
    f"The paper's figures are for {MODEL}, and come with no intervals.",
    "It picked the best length on the test set and took demos from the test set, which tends to flatter its gains.",
    "Three cells of its Table 2 fall when steps are added, and later work finds that accuracy peaks and then falls.",
)

# Dataset names, and the headings of the paper's Table 2, in its order.
DATASETS = {
    "multiarith": "MultiArith",
    "gsm8k": "GSM8K",
    "aqua": "AQuA",
    "singleeq": "SingleEq",
    "svamp": "SVAMP",
    "strategyqa": "StrategyQA",
    "letters": "Letter",
    "coin": "Coin",
}
_TABLE_2: dict[str, tuple[float, ...]] = {
    "zero-shot": (40, 30.4, 29.9, 82.7, 56, 59, 43, 79.8),
    "zero-shot-cot": (91.5, 64.1, 55.6, 87.43, 79.99, 58.34, 69, 93),
    "manual": (93.5, 64.7, 55, 92.1, 82.3, 65.3, 75, 92.7),
    "auto": (94, 65.8, 65, 92, 81.9, 65.3, 73.5, 93),
    "think-more": (95.2, 76.1, 62.11, 87.43, 79.99, 72.6, 69, 97),
    "manual+steps": (97, 70.1, 62.5, 88.97, 85.2, 68.86, 77.8, 97.3),
    "auto+steps": (97.2, 78.8, 64.03, 92.71, 83.7, 70.26, 71.2, 99),
}
# Table 5 covers the first two datasets. Its other rows repeat Table 2.
_TABLE_5: dict[str, tuple[float, ...]] = {
    "manual-altered": (92.9, 62.1),
    "auto-altered": (92.5, 63.5),
    "manual+steps-altered": (96.6, 69.6),
    "auto+steps-altered": (95.7, 75.2),
}
# The paper states no best length for any dataset. These are inferred from its authors' demo files.
INFERRED_BEST = {"coin": 6, "letters": 6, "strategyqa": 3}


def accuracy(source: str, prompt: str) -> float | None:
    """The paper's accuracy as a fraction, or None where it gives none."""
    percent = dict(zip(DATASETS, _TABLE_2.get(prompt) or _TABLE_5.get(prompt, ()), strict=False)).get(source)
    return None if percent is None else round(percent / 100, 4)


def best_length(source: str) -> str:
    """What can be said of the paper's best length for a dataset."""
    stated = 'The paper states no best length, only gains "up to six" added steps.'
    if source not in INFERRED_BEST:
        return stated
    return f"{stated} Its authors' demo files suggest +{INFERRED_BEST[source]} here: an inference, not their result."


def comparisons(source: str) -> list[tuple[str, float, float]]:
    """Each of the paper's methods, with its accuracy as it is and then made longer. Empty for any other source."""
    methods = (
        ("Manual-CoT", "manual", "manual+steps"),
        ("Auto-CoT", "auto", "auto+steps"),
        ("Zero-Shot-CoT", "zero-shot-cot", "think-more"),
    )
    figures = ((label, accuracy(source, plain), accuracy(source, longer)) for label, plain, longer in methods)
    return [(label, plain, longer) for label, plain, longer in figures if plain is not None and longer is not None]
