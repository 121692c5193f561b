"""Made-up results of `stepdial paper`, in its format. No figure here was measured."""

import json
import math
import random

from sweeps.report import published
from tests.sweeps.report.runs import QUESTION_HTML, REPLY_HTML

SPENT = {"calls": 1234, "prompt_tokens": 567_000, "reply_tokens": 89_000, "cost": 1.5}
SPENT |= {"cached_tokens": 0, "reasoning_tokens": 0}
# Each table's prompts, and what each is compared against.
TABLES = {
    "methods": {
        **dict.fromkeys(("zero-shot", "zero-shot-cot", "manual", "auto"), ()),
        "think-more": ("zero-shot-cot",),
        "manual+steps": ("manual", "zero-shot"),
        "auto+steps": ("auto",),
    },
    "steps": {"manual": (), "manual+steps": ("manual",)},
    "wrong": {"manual+steps": (), "manual+steps-wrong": ("manual+steps",)},
    "sizes": {"manual": (), "manual+steps": ("manual",)},
}
EXPERIMENTS = (*TABLES, "activations")


def around(value, reach):
    return [value - reach, value + reach]


def measures(accuracy, n=64):
    replies = {"prompt_tokens": 812.5, "reply_tokens": 96.1, "steps_written": 4.2}
    faults = {"unreadable": 0, "truncated": int(accuracy < 0.4), "failed": 0}
    return {"n": n, "accuracy": accuracy, "interval": around(accuracy, 0.1), **replies, **faults}


def label(name):
    return f"{name.title()} prompt"


def table(prompts, dataset, scores):
    def comparison(name, other):
        gain, theirs = scores[name] - scores[other], [published.accuracy(dataset, each) for each in (name, other)]
        verdict = "better" if gain > 0.08 else "worse" if gain < -0.08 else "no_detectable_gain"
        figures = {"n": 64, "gain": gain, "interval": around(gain, 0.08), "verdict": verdict}
        paper_gain = None if None in theirs else theirs[0] - theirs[1]
        return {"against": other, "label": label(other), **figures, "paper_gain": paper_gain}

    return [
        {"name": name, "label": label(name), "steps": None, "demos": 4 * ("manual" in name), "demo_steps": 5.5}
        | measures(scores[name])
        | {"paper": published.accuracy(dataset, name), "comparisons": [comparison(name, other) for other in others]}
        for name, others in prompts.items()
    ]


def sweep(level):
    curve = []
    for steps in (-2, 0, 2, 4, 6):
        gain = 0.12 - 0.03 * abs(steps - 4) if steps else None
        paired = {"gain": gain, "gain_interval": around(gain, 0.07) if steps else None}
        curve.append({"steps": steps, **measures(level + (gain or 0)), **paired})
    summary = "Better: against the base demos, +4 steps scored +9.0 points on 128 held-out questions."
    holdout = {"n": 128, "gain": 0.09, "interval": [0.01, 0.17], "confidence": 0.95, "look": 1, "fixed": 20, "broke": 8}
    holdout |= {"detectable_gain": 0.1, "power": "", "runner_up": None}
    test = {"verdict": "better", "summary": summary, "holdout": holdout}
    return {"curve": curve, "best": 4, "best_added": 4, "indistinguishable": [2, 4, 6], **test}


def activations(layers=24):
    def measure(size):
        short = [0.2 + 0.08 * math.sin(layer / 4) for layer in range(layers)]
        gaps = [size * math.cos(layer / 3) for layer in range(layers)]
        overall = {"short": 0.2, "long": 0.2012, "difference": 0.0012, "interval": [0.0004, 0.002]}
        long, band = [a + b for a, b in zip(short, gaps, strict=True)], [around(gap, 0.002) for gap in gaps]
        return {"short": short, "long": long, "difference": gaps, "interval": band, "overall": overall}

    about = {"n": 32, "layers": layers, "neurons": 8192, "window": 24, "active": "A neuron is active above 0."}
    sides = {"steps": {"short": 0, "long": 6}, "tokens": {"short": 61.5, "long": 140.2}}
    return about | sides | {"per_token": measure(0.006), "equal_tokens": measure(0.002)}


def cell(number, source, model, experiments, protocol):
    chance, dataset = random.Random(number), source if source in published.DATASETS else None
    level = chance.uniform(0.25, 0.65)
    scores = {name: level + chance.uniform(-0.1, 0.15) for prompts in TABLES.values() for name in prompts}
    optimism = [
        {"prompt": "Auto-CoT with added steps", "how": how, **measures(level), "gain": gain}
        | {"gain_interval": around(gain, 0.05)}
        for how, gain in (("as the paper did", 0.11), ("with the length chosen on other questions", 0.04))
    ]
    return {
        "name": f"cell #{number}",
        "source": source,
        **{"dataset": dataset, "kind": "number", "chance": 0.02, "decoding": {}},
        "model": {"name": model, "identity": model, "description": f"{model}, in process"},
        "experiments": list(experiments),
        **{"stopped_by": None, "search": 64, "holdout": 128, "demos": "manual", "writer": "template"},
        "sweep": sweep(level),
        "tables": {name: table(TABLES[name], dataset, scores) for name in experiments if name in TABLES},
        "flattery": optimism if protocol == "paper" else None,
        "activations": activations() if "activations" in experiments else None,
        **{"warnings": ["Many replies were cut off."] * (number == 0), "notes": ["A note."], "spent": SPENT},
    }


def findings(model, sources):
    outcomes = (("supported", 0.09), ("contradicted", -0.12), ("undecided", None))
    return [
        {"name": status, "claim": f"A claim that ends up {status}.", "section": "§4.2", "model": model}
        | {"status": status, "test": "Added steps against none", "rule": "Supported if the interval is above 0."}
        | {"sources": list(sources), "n": 128 if gain else 0, "gain": gain, "interval": gain and around(gain, 0.05)}
        | {"reason": None if gain else "It needs two models."}
        for status, gain in outcomes
    ]


def made_up(experiments=EXPERIMENTS, sources=("gsm8k",), models=("small",), protocol="held-out"):
    pairs = [(source, model) for model in models for source in sources]
    return {
        **{"format": 1, "experiment": experiments[0] if len(experiments) == 1 else "all", "id": "0"},
        **{"account": "0", "protocol": protocol, "complete": True, "stopped_by": None},
        "experiments": [
            {"name": name, "title": f"The {name} experiment", "section": "§4", "about": "What it runs."}
            | {"paper_says": "Longer is better."}
            for name in experiments
        ],
        "cells": [cell(number, *pair, experiments, protocol) for number, pair in enumerate(pairs)],
        "findings": [finding for model in models for finding in findings(model, sources)],
        **{"skipped": [], "notes": [], "spent": SPENT, "made": {"date": "2026-01-01", "stepdial": "0"}},
        "settings": {"lengths": [], "reader": "default", "repeats": 1, "seed": 0, "strategies": []}
        | {"reasoning_effort": None, "caps": dict.fromkeys(("calls", "cost", "minutes"))},
    }


def written(folder, result, *, ran_here=False):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "result.json").write_text(json.dumps(result))
    steps = [{"text": "A base step.", "origin": "base"}, {"text": REPLY_HTML, "origin": "ReadAgain"}]
    demos = [{"question": f"Demo {number} {QUESTION_HTML}", "steps": steps, "answer": "48"} for number in (1, 2)]
    wrong = [{"kind": "number", "before": "10 + 38 = 48", "after": f"10 + 8 = 48 {REPLY_HTML}"}]
    wrong.append(dict.fromkeys(wrong[0], ""))
    prompts = [
        {"name": name, "label": label(name), "demos": demos, "request": {"prompt": "Q: {question}"}, "changes": []}
        | changed
        for name, changed in (("zero-shot", {"demos": []}), ("manual", {}), ("manual+steps-wrong", {"changes": wrong}))
    ]
    for name in (each["name"] for each in result["cells"] if ran_here):
        files = {
            f"prompts/{name}.jsonl": "".join(json.dumps(prompt) + "\n" for prompt in prompts),
            f"runs/{name}/report.html": "<title>A sweep</title>",
            f"runs/{name}/result.json": "{}",
        }
        for path, text in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text)
    return folder
