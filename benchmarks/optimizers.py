"""StepSweep beside DSPy's own optimizers, on GSM8K.

python -m benchmarks.optimizers RESULT.json [--only NAME ...] [--model hf/REPO]

Each optimizer gets the same program, model and training questions, and may make about 400 calls. --calls caps
StepSweep, and GEPA at the end of an iteration. MIPROv2's light setting fixes its own number, and BootstrapFewShot
needs only a few. To stay near 400, MIPROv2 and GEPA choose on 32 of the training questions.

What each returns then answers the same test questions, which none of them has seen. RESULT.json is written after each
optimizer, and those that it already holds are skipped. It describes each tuned prompt without GSM8K's text, and
--programs is the folder for the whole programs, which `dspy.ChainOfThought(...).load` reads.
"""

import argparse
import json
import os
import random
import tempfile
import threading
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import dspy

from benchmarks.asking import as_data, ask_all, is_right, measures, stored_model
from stepdial.digest import digest
from stepdial.files import write_json
from stepdial.models.lm import recording
from stepdial.models.records import request_content
from stepdial.tasks import Question, load_task
from sweeps import StepSweep
from sweeps.statistics import paired_gain

START = "as given"
DECODING = {"temperature": 0.0, "max_tokens": 512}
PROPOSING = {"temperature": 1.0, "max_tokens": 1500}
# MIPROv2's light setting scores 11 programs on these, which comes to about 400 calls with its other steps.
VALIDATION = 32


class Meter:
    """An engine that counts one optimizer's calls, whether the reply store replays them or the model answers."""

    def __init__(self, model):
        self._model, self._lock, self._seen = model, threading.Lock(), Counter()
        self.spent = Counter(calls=0, prompt_tokens=0, reply_tokens=0)

    def __deepcopy__(self, memo):
        return self

    def complete(self, request):
        with self._lock:
            key = digest(request_content(request))
            self._seen[key] += 1
            # The store would give a sampled request the same reply each time.
            rollout = self._seen[key] if request.config.temperature else None
        with recording():  # Or a sweep would see this call beside its own, and count the tokens twice.
            response = self._model.complete(request, rollout)
        with self._lock:
            usage = response.usage
            self.spent.update(calls=1, prompt_tokens=usage.input_tokens, reply_tokens=usage.output_tokens)
        return response


def metric(example, prediction, trace=None):
    return is_right(prediction, Question(example.question, example.answer), "number")


def metric_with_feedback(example, prediction, trace=None, pred_name=None, pred_trace=None):
    """GEPA reflects on the feedback, which gives the right answer and the worked solution."""
    right = metric(example, prediction)
    told = f"The answer is {'right' if right else 'wrong'}. It should be {example.answer}, as follows:"
    return dspy.Prediction(score=float(right), feedback=f"{told}\n{example.reasoning}")


@dataclass
class Field:
    """What every optimizer is given. `proposer` is the same model, sampling, for those that write instructions."""

    train: list
    proposer: dspy.LM
    calls: int
    meter: Meter
    threads: int
    folder: Path

    @property
    def split(self):
        return {"trainset": self.train[VALIDATION:], "valset": self.train[:VALIDATION]}


def bootstrap(program, field):
    return dspy.BootstrapFewShot(metric=metric).compile(program, trainset=field.train), {}


def mipro(program, field):
    optimizer = dspy.MIPROv2(metric=metric, auto="light", prompt_model=field.proposer, num_threads=field.threads)
    return optimizer.compile(program, **field.split), {}


def gepa(program, field):
    options = {"max_metric_calls": field.calls, "reflection_lm": field.proposer, "num_threads": field.threads}
    # Metric calls leave out reflections and the adapter's second tries, which StepSweep's cap counts.
    options["gepa_kwargs"] = {"stop_callbacks": lambda state: field.meter.spent["calls"] >= field.calls}
    tuned = dspy.GEPA(metric=metric_with_feedback, track_stats=True, **options).compile(program, **field.split)
    return tuned, {"candidates": len(tuned.detailed_results.candidates)}


def step_sweep(**goal):
    def run(program, field):
        options = {"max_calls": field.calls, "concurrency": field.threads, "out": field.folder / "run"}
        sweep = StepSweep(metric, writer="template", **goal, **options)
        # With an empty store of its own, every call that it makes counts toward its cap.
        with mock.patch.dict(os.environ, STEPDIAL_HOME=str(field.folder)):
            tuned = sweep.compile(program, trainset=field.train)
        return tuned, {"summary": sweep.result.summary, "dials": sweep.result.data["recommendation"]["dials"]}

    return run


OPTIMIZERS = {
    START: lambda program, field: (program, {}),
    "BootstrapFewShot": bootstrap,
    "StepSweep accuracy": step_sweep(goal="accuracy"),
    "StepSweep cheapest": step_sweep(goal="cheapest", tolerance=5),
    "MIPROv2": mipro,
    "GEPA": gepa,
}


def described(predictor, is_model_written):
    """The instruction, and each demo by its id in GSM8K. Its reasoning is kept only if the model wrote it."""
    ids = {question.text: question.id for question in load_task("gsm8k").train}
    demos = [
        {"id": ids[demo["question"]], "reasoning": reasoning_of(demo) if is_model_written else None}
        for demo in predictor.demos
    ]
    return {"instruction": predictor.signature.instructions, "demos": demos}


def reasoning_of(demo):
    """DSPy calls the field `plan` or `reasoning`, by the model."""
    return demo.get("reasoning") or demo.get("plan")


def row_for(name, model, train, test, calls, programs):
    meter, program = Meter(model), dspy.ChainOfThought("question -> answer")
    lm = dspy.LM("local/student", engine=meter, **DECODING)
    proposer = lm.copy(**PROPOSING)
    # DSPy's cache spares an optimizer its own repeated calls, as it would a user. Each starts with an empty one.
    dspy.configure_cache(enable_disk_cache=False)
    dspy.configure(lm=lm)
    with tempfile.TemporaryDirectory() as folder:
        field = Field(train, proposer, calls, meter, model.concurrency, Path(folder))
        tuned, remarks = OPTIMIZERS[name](program, field)
    spent, [before], [after] = dict(meter.spent), program.predictors(), tuned.predictors()
    programs.mkdir(parents=True, exist_ok=True)
    tuned.save(programs / f"{name}.json")
    return {
        "spent": spent,
        "demos": len(after.demos),
        "new_instruction": after.signature.instructions != before.signature.instructions,
        **remarks,
        "prompt": described(after, "own_demos" in remarks.get("dials", ())),
        **measures(ask_all(tuned, test, "number", model, model.lm.copy(**DECODING))),
    }


def pair(rows):
    """Gives each row its gain over every other."""
    scores = {name: [float(digit) for digit in row["scores"]] for name, row in rows.items()}
    for name, row in rows.items():
        row["gain_over"] = {other: as_data(paired_gain(scores[name], scores[other])) for other in rows if other != name}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("result", type=Path)
    parser.add_argument("--only", nargs="+", choices=OPTIMIZERS, default=list(OPTIMIZERS), metavar="NAME")
    parser.add_argument("--programs", type=Path, default=Path("runs/optimizers"))
    parser.add_argument("--model")
    parser.add_argument("--calls", type=int, default=400)
    parser.add_argument("--train", type=int, default=300)
    parser.add_argument("--test", type=int, default=200)
    given, task, shuffle = parser.parse_args(), load_task("gsm8k"), random.Random(0)
    test, train = shuffle.sample(task.questions, given.test), shuffle.sample(task.train, given.train)
    train = [dspy.Example(question=q.text, reasoning=q.rationale, answer=q.answer) for q in train]
    train = [example.with_inputs("question") for example in train]
    with stored_model(given.model) as model:
        about = {"model": model.identity, "dspy": dspy.__version__, "calls": given.calls}
        about |= {"train": given.train, "test": given.test}
        result = json.loads(given.result.read_text()) if given.result.exists() else {"about": about, "rows": {}}
        if result["about"] != about:
            parser.error(f"{given.result} was measured with {result['about']}. Name another file.")
        for name in (START, *given.only):
            if name not in result["rows"]:
                result["rows"][name] = row_for(name, model, train, test, given.calls, given.programs)
                pair(result["rows"])
                write_json(given.result, result)
    for name, row in result["rows"].items():
        gain = row["gain_over"].get(START)
        change = "{:+.1%} ({:+.1%} to {:+.1%})".format(gain["value"], *gain["interval"]) if gain else ""
        print(
            f"{name:<20} {row['accuracy']['value']:.1%}  {change:<26}  "
            f"{row['reply_tokens']:.0f} reply and {row['prompt_tokens']:.0f} prompt tokens  "
            f"{row['spent']['calls']} calls"
        )


if __name__ == "__main__":
    main()
