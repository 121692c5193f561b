"""A scripted model whose accuracy depends on the length of the demos in a way that the test chooses."""

import csv
import json
import random
import re
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

from stepdial.models import timing
from tests import clock
from tests.loopback import prompt_text

ROOT = Path(__file__).parents[1]
BASE_STEPS = 4
_SUM = re.compile(r"has (\d+) red pens, (\d+) blue pens and (\d+) green pens")
_WITH_NO_REPORT = """
import sweeps.report
from sweeps.cli import main
sweeps.report.write_report = sweeps.report.write_paper_report = lambda *_, **__: None
main()
"""


def problem(number):
    red, blue, green = 100 + number, 20 + number % 17, 3 + number % 7
    question = f"A shop has {red} red pens, {blue} blue pens and {green} green pens. How many pens does it have in all?"
    rationale = (
        f"The shop starts with {red} red pens. With the blue ones it has {red} + {blue} = {red + blue} pens. "
        f"There are also {green} green pens in the shop. "
        f"So in all it has {red + blue} + {green} = {red + blue + green} pens."
    )
    return {"question": question, "rationale": rationale, "answer": str(red + blue + green)}


def write_sheet(path, rows=400, columns=("question", "rationale", "answer"), change=lambda row: row):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(change(problem(number)) for number in range(rows))
    return path


def demo_replies(body):
    if "messages" in body and len(body["messages"]) > 1:
        return [message["content"] for message in body["messages"] if message["role"] == "assistant"]
    return re.findall(r"\nA: (.*?The answer is [^\n]*)\n\nQ:", prompt_text(body), re.DOTALL)


def added_steps(body):
    """The length of the request's demos, or None if they have no reasoning."""
    demos = demo_replies(body)
    return demos[0].count("\n") - BASE_STEPS if demos and "\n" in demos[0] else None


def peak_at(best):
    return lambda steps: 0.2 if steps is None else 0.95 if steps == best else max(0.55 - 0.03 * abs(steps - best), 0.2)


def planted(chance):
    """A `respond` for the loopback server. `chance(steps)` is how often it is right, and it writes as the demos do."""

    def respond(body):
        text, steps = prompt_text(body), added_steps(body)
        total = sum(map(int, _SUM.findall(text)[-1]))
        right = random.Random(text).random() < chance(steps)
        working = "".join(f"This is step {n + 1} of the working.\n" for n in range(BASE_STEPS + (steps or 0)))
        return f"{'' if steps is None else working}The answer is {total + (not right)}."

    return respond


def command(*arguments):
    return [sys.executable, "-m", "sweeps.optimal_steps", *map(str, arguments)]


def command_with_no_report(*arguments):
    """`stepdial ARGUMENTS`. Drawing a report would take as long as all the rest."""
    return [sys.executable, "-c", _WITH_NO_REPORT, *map(str, arguments)]


def served(server, out):
    return ["--model", "planted", "--base-url", server.url, "--writer", "template", "--out", str(out)]


def run_process(*arguments, **options):
    return subprocess.run(command(*arguments), capture_output=True, text=True, cwd=ROOT, check=False, **options)


def run_here(*arguments):
    """`stepdial ARGUMENTS` in this process, which saves the imports. Returns the exit status."""
    from sweeps.cli import main

    with patch.object(sys, "argv", ["stepdial", *map(str, arguments)]):
        try:
            main()
        except SystemExit as ended:
            return ended.code
    raise AssertionError("the command line always exits")


def trials_of(folder):
    from tests.studies import study_in

    return study_in(folder).trials


def result_of(folder):
    return json.loads((Path(folder) / "result.json").read_text(encoding="utf-8"))


def answers_of(folder):
    return [json.loads(line) for line in (Path(folder) / "answers.jsonl").read_text(encoding="utf-8").splitlines()]


def sweep_with_no_report(home, arguments):
    """The target of a child process."""
    with patch.dict("os.environ", STEPDIAL_HOME=home), patch("sweeps.report.write_report"):
        timing.perf_counter = clock.now
        sys.exit(run_here(*arguments))
