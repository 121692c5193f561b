"""The commands whose files the archives hold, the scripted models that answered them, and the script that ran them.

    git archive COMMIT programs signatures stepdial strategies sweeps | tar x -C OLD
    PYTHONPATH=OLD:. python -P -m tests.compatibility.released COMMIT

An archive stands for files on users' disks, so it is never made again.
"""

import io
import json
import lzma
import os
import random
import re
import shlex
import shutil
import socket
import sys
import tarfile
import tempfile
from contextlib import chdir, contextmanager, redirect_stdout
from hashlib import sha256
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

import dspy
import numpy

from tests.loopback import prompt_text
from tests.planted import ROOT, peak_at, planted, problem, run_here, write_sheet
from tests.scripted import Scripted
from tests.sweeps.optimizer import scripted as for_programs
from tests.sweeps.paper import scripted as for_paper

FIRST, SECOND = "2e7343f", "4d1a89c"
URL = "http://127.0.0.1:8000/v1"
QUESTION = "A shop has 7 red pens, 2 blue pens and 1 green pens. How many pens does it have in all?"
NOTE = "Ask Sam before this one ships."

_SMALL = "--writer template --exhaustive --search 16 --holdout 24"
_OF_BOTH = {
    "default": "sweep pens.csv --model pens --price 1,4 --out default",
    "efforts": f"sweep pens.csv --model thinker --reasoning-effort low,high --steps=3 {_SMALL} --out efforts",
    "low": f"sweep pens.csv --model thinker --reasoning-effort low --steps=3 --demos demos.json --seed 1 {_SMALL}",
    "capped": "sweep pens.csv --model capped --writer template --max-calls 200 --out capped",
    "paper": "paper all pens.csv --model paper --writer template --steps=0,2 --search 12 --holdout 24 --out paper",
}
_OF_THE_SECOND = {
    "cheapest": "sweep pens.csv --model steady --price 1,4 --writer template --goal cheapest --tolerance 15",
    "file": f"sweep pens.csv --model steady --prompt chat.json --goal cheapest --tolerance 25 {_SMALL} --out file",
    "unlabelled": f"sweep bare.csv --model steady --prompt chat.json --no-labels --tolerance 25 {_SMALL} --out bare",
    "thinking": f"sweep pens.csv --model thinker --thinking low,high --steps=3 --seed 2 {_SMALL}",
}
COMMANDS = {FIRST: _OF_BOTH, SECOND: _OF_BOTH | _OF_THE_SECOND}
# Each release with the name of each of its sweeps, which includes the DSPy optimizer's.
SWEEPS = [(release, name) for release, names in COMMANDS.items() for name in (*names, "program") if name != "paper"]


def archive_of(release):
    return Path(__file__).resolve().with_name(f"{release}.tar.xz")


@contextmanager
def serving():
    """The scripted models at URL. A model's identity has its port in it, so any connection is led to a closed one."""
    connect = socket.socket.connect
    with (
        Scripted(_respond) as server,
        server.also_at(URL),
        patch.object(socket.socket, "connect", lambda self, _: connect(self, ("127.0.0.1", server.port))),
        # Auto-CoT's own embedding model would have to be downloaded.
        patch.multiple("stepdial.embeddings", require=lambda: None, embed=_embed),
    ):
        yield server


def _embed(texts):
    return numpy.array([list(sha256(text.encode()).digest()[:4]) for text in texts]) / 256


def _respond(body):
    if "Reply with one short sentence" in prompt_text(body):
        return _written_step(body["messages"][-1]["content"])
    if body["model"] == "program":
        return for_programs.respond(body)
    if body["model"] == "paper":
        return for_paper.scripted(for_paper.as_the_paper_says)(body)
    if body["model"] == "steady":
        return planted(lambda steps: 1.0)(body)
    if body["model"] == "thinker":
        best = 1.0 if body["reasoning_effort"] == "high" else 0.75
        return planted(lambda steps: best if steps == 3 else 0.1)(body)
    return planted(peak_at(2 if body["model"] == "capped" else 3))(body)


def _written_step(request):
    if merged := re.match(r"First: (.*)\.\nSecond: (.)(.*)", request):
        return f"{merged[1]}; {merged[2].lower()}{merged[3]}"
    red, blue, green = map(int, re.findall(r"\d+", request)[:3])
    sentences = {
        "Say what one word": ['The word "shop" means a place that sells things.', 'The word "all" means the total.'],
        "Read the question": ["The question asks for the total of pens.", f"The question gives {blue} blue pens."],
        "Sum up": [f"So far, we know of {red} red pens.", "So far, we have begun counting the pens of the shop."],
        "Check the result": [f"To check, {red + blue + green} - {green} = {red + blue}."],
        "Write the latest": [f"With x as the pens, x = {red} + {blue} = {red + blue}."],
    }
    fitting = next((texts for task, texts in sentences.items() if task in request), ["The pens are counted."])
    return random.Random(request).choice(fitting)


def run(name, *more):
    return run_here(*shlex.split(COMMANDS[SECOND][name]), "--base-url", URL, *more)


def folder_of(name):
    """Where the command wrote. Those with no --out are told apart by their model and seed."""
    words = shlex.split(COMMANDS[SECOND].get(name, f"--out {name}"))
    flags = dict(pairwise(words))
    if "--out" in flags:
        return Path(flags["--out"])
    runs = sorted(Path("runs").glob(f"*-{flags['--model']}-*/run.json"))
    seed = int(flags.get("--seed", 0))
    return next(run.parent for run in runs if read_json(run)["settings"]["--seed"] == seed)


def contents_of(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


def read_json(path):
    return json.loads(Path(path).read_bytes())


def served_lm(name):
    return dspy.LM(f"hosted_vllm/{name}", api_base=URL, cache=False)


def student():
    return dspy.ChainOfThought("question -> answer")


def optimize():
    from sweeps import StepSweep

    optimizer = StepSweep(metric=for_programs.right, writer="template", search=16, holdout=20, out="program")
    with dspy.context(lm=served_lm("program")):
        best = optimizer.compile(student(), trainset=for_programs.examples(48, reasoning="reasoning"))
    return optimizer, best


def request_of(program, model, server):
    with dspy.context(lm=served_lm(model)):
        program(question=QUESTION)
    return server.requests[-1]


def fingerprint(request):
    return sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()[:12]


def _write_what_the_second_reads():
    write_sheet(Path("bare.csv"), rows=60, columns=("question",))
    turns = [("system", "Count the pens.")]
    for demo in map(problem, (500, 501)):
        working = demo["rationale"].replace(". ", ".\n")
        turns += [("user", demo["question"]), ("assistant", f"{working}\nThe answer is {demo['answer']}.")]
    messages = [{"role": role, "content": text} for role, text in [*turns, ("user", "{{ question }}")]]
    Path("chat.json").write_text(json.dumps({"messages": messages, "temperature": 0}, indent=2))


def _add_what_a_user_would():
    import optuna
    from optuna_dashboard import get_note, save_note

    study = optuna.load_study(study_name=None, storage="sqlite:///default/study.db")
    save_note(study, get_note(study) + NOTE)
    assert run_here("export", "default") == 0


def _store_everything(release, server):
    from programs import FewShotCoT, export
    from strategies import Expand, ReadAgain

    write_sheet(Path("pens.csv"), rows=160)
    with Path("demos.json").open("w") as file, redirect_stdout(file):
        assert run_here("demos", "pens.csv", "--seed", 2, "--json") == 0
    if release == SECOND:
        _write_what_the_second_reads()
    for name in COMMANDS[release]:
        assert run(name) == 0
    if release == SECOND:
        _add_what_a_user_would()
    _, best = optimize()
    longer = Expand([ReadAgain()], steps=1).rewrite(FewShotCoT.for_task("pens.csv"))
    export(longer, "prompt")
    sent = {"bought": sorted(fingerprint(body) for body in server.requests if body["model"] == "capped")}
    sent |= {"prompt": request_of(longer, "pens", server), "program": request_of(best, "program", server)}
    Path("sent.json").write_text(json.dumps(sent))


def _packed():
    """The working directory, without the reports and figures that can be drawn again."""
    for figures in list(Path().rglob("figures")):
        shutil.rmtree(figures)
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for file in sorted(Path().rglob("*")):
            if file.is_file() and file.name != "report.html":
                entry = tarfile.TarInfo(str(file))
                entry.size = file.stat().st_size
                archive.addfile(entry, io.BytesIO(file.read_bytes()))
    assert not any(str(place).encode() in packed.getvalue() for place in (Path.cwd(), ROOT, sys.prefix))
    return lzma.compress(packed.getvalue(), preset=9 | lzma.PRESET_EXTREME)


def main(release):
    import sweeps

    if archive_of(release).exists() or Path(sweeps.__file__).resolve().is_relative_to(ROOT.resolve()):
        sys.exit("An archive is made once, by the code of its own commit.")
    os.environ["STEPDIAL_HOME"] = "home"
    archive = archive_of(release)
    with tempfile.TemporaryDirectory() as folder, chdir(folder), serving() as server:
        _store_everything(release, server)
        archive.write_bytes(_packed())


if __name__ == "__main__":
    main(sys.argv[1])
