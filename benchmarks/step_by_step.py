"""Compares the prompts of a finished sweep with "think step by step", on its first held-out questions.

python -m benchmarks.step_by_step RUN [--questions 64] > result.json
"""

import argparse
import json

from benchmarks.asking import as_data, ask_all, measures, stored_model
from programs.references import ZERO_SHOT_COT, reference
from stepdial.tasks import load_task
from sweeps import Run
from sweeps.statistics import accuracy, paired_gain


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", help="The folder of a sweep of a built-in dataset, in the chat layout.")
    parser.add_argument("--questions", type=int, default=64)
    given = parser.parse_args()
    run = Run(given.run)
    task, held_out = load_task(run.data["task"]["name"]), run.answers.query("phase == 'holdout'")
    if run.data["settings"]["repeats"] > 1 or not run.data["task"]["dataset"]:
        parser.error("Name a sweep of a built-in dataset, with one sample a question.")
    ids = list(held_out.question_id.unique()[: given.questions])
    by_id = {question.id: question for question in task.questions}
    with stored_model(run.data["model"]["name"]) as model:
        if model.identity != run.data["model"]["identity"]:
            parser.error(f"The sweep ran on {run.data['model']['identity']}, and this is {model.identity}.")
        decoding = run.data["settings"]["decoding"]
        program = reference(ZERO_SHOT_COT, (), task.kind, instructions=None, layout="chat", **decoding)
        asked = ask_all(program, [by_id[each] for each in ids], task.kind, model, model.lm)
    step_by_step, compared = measures(asked), {}
    for name, rows in held_out[held_out.question_id.isin(ids)].groupby("prompt"):
        if len(rows) < len(ids):  # A finalist that was dropped early.
            continue
        rows = rows.set_index("question_id").loc[ids]
        compared[name] = {
            "accuracy": as_data(accuracy(rows.score.to_numpy())),
            "gain": as_data(paired_gain(rows.score.to_numpy(), [each.score for each in asked])),
            "prompt_tokens": round(rows.prompt_tokens.mean(), 1),
            "reply_tokens": round(rows.reply_tokens.mean(), 1),
        }
    about = {"task": task.name, "model": run.data["model"]["identity"], "questions": len(ids)}
    print(json.dumps({**about, "step_by_step": step_by_step, "prompts": compared}, indent=2))


if __name__ == "__main__":
    main()
