"""The product's own sweep, with its calls replaced by draws from an accuracy that is known for each prompt."""

import os
import random
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import NormalDist, fmean
from unittest.mock import patch

from stepdial.demos import Demo
from stepdial.tasks import load_task
from sweeps.callback import Callback
from sweeps.evaluate.evaluator import Evaluator
from sweeps.evaluate.scoreboard import Graded
from sweeps.evaluate.task import EvalTask, few_shot_task
from sweeps.findings.findings import Findings
from sweeps.settings import Settings
from sweeps.space.dial import OwnReplies
from sweeps.space.dials.steps import with_steps
from sweeps.space.prompts import Prompt
from sweeps.sweep import sweep

# No call is made, so nothing needs to listen there.
MODEL = {"model": "planted", "base_urls": ("http://127.0.0.1:9/v1",), "writer": "template"}
FREE_REPLY_TOKENS = 200
_written: dict = {}


def sheet_of(rows: int) -> EvalTask:
    """A task of this many sums, each with a rationale of four steps."""
    lines = []
    for had in range(100, 100 + rows):
        bought = had % 17 + 2
        steps = (
            f"Ann starts with {had} pens. She buys {bought} more pens. That makes {had} + {bought} = {had + bought}."
        )
        question = f"Ann has {had} pens and buys {bought}. How many has she now?"
        lines.append(f"{question},{had + bought},{steps} So she has {had + bought} pens.")
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "sums.csv")).write_text("\n".join(["question,answer,rationale", *lines]))
        return few_shot_task(load_task(path))


def _with_steps_once(steps, demos, strategies, writers):
    """Writing the same demos for every sweep would take most of the time."""
    key = (steps, tuple(demos), tuple(strategy.name for strategy in strategies))
    if key not in _written:
        _written[key] = with_steps(steps, demos, strategies, writers)
    return _written[key]


def usual_tokens(prompt: Prompt) -> int:
    return round(fmean([len(demo.reasoning) / 4 for demo in prompt.demos] or [FREE_REPLY_TOKENS])) + 8


def planted_sweep(
    task: EvalTask,
    accuracy: Callable[[Prompt], float],
    seed: int,
    *,
    likeness: float = 0.85,
    tokens: Callable[[Prompt], int] = usual_tokens,
    **settings,
) -> Findings:
    """`likeness` is the share of a score's luck that is the question's own, as in `simulated.outcomes`."""

    def ask(evaluator: Evaluator, board, cells, *_, **__) -> None:
        for prompt in dict.fromkeys(prompt for prompt, _ in cells):
            bar = NormalDist().inv_cdf(accuracy(prompt))
            sizes = {"prompt_tokens": prompt.size // 4, "reply_tokens": tokens(prompt)}
            for place in (place for asked, place in cells if asked is prompt):
                question = f"{seed} {board.questions[place].id}"
                shared, own = (random.Random(key).gauss() for key in (question, question + prompt.name))
                score = float(likeness**0.5 * shared + (1 - likeness) ** 0.5 * own < bar)
                board.add(prompt, place, 0, Graded("right" if score else "wrong", score, score, **sizes))

    def own_replies(task, models, questions, callback) -> OwnReplies:
        steps = [f"This is step {step}: 2 + {step} = {2 + step}." for step in range(1, 7)]
        demos = (
            Demo.from_text(each.text, " ".join(steps[: 3 + n % 3]), each.answer) for n, each in enumerate(questions)
        )
        return OwnReplies(tuple(demos), FREE_REPLY_TOKENS)

    with (
        tempfile.TemporaryDirectory() as folder,
        patch.dict(os.environ, STEPDIAL_HOME=folder),
        patch.object(Evaluator, "_ask", ask),
        patch("sweeps.space.dials.steps.with_steps", _with_steps_once),
        patch("sweeps.sweep.own_replies", own_replies),
        patch("sweeps.sweep.StudyStorage") as storage,
        patch("sweeps.sweep._save", lambda setup, findings, storage: findings),
    ):
        storage.return_value.configure_mock(name="study", trials=[])
        return sweep(task, Settings(**MODEL, **settings, seed=seed, out=Path(folder, "run")), Callback())
