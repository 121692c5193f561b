"""What commit 2e7343f stored and offered. Run on a checkout of that commit, this script makes both fixtures:

    PYTHONPATH=CHECKOUT python tests/compatibility/released.py

They stand for files on users' disks, so never make them with a later commit.
"""

import importlib
import inspect
import io
import json
import lzma
import os
import random
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tarfile
import tempfile
from contextlib import chdir, contextmanager, redirect_stdout
from hashlib import sha256
from pathlib import Path
from unittest.mock import patch

import dspy
import numpy
import typer

from tests.loopback import Loopback, prompt_text
from tests.planted import ROOT, peak_at, planted, run_here, write_sheet
from tests.sweeps.optimizer import scripted as for_programs
from tests.sweeps.paper import scripted as for_paper

COMMIT = "2e7343f"
ARCHIVE = Path(__file__).resolve().with_name("stored.tar.xz")
SURFACE = ARCHIVE.with_name("surface.json")
URL = "http://127.0.0.1:8000/v1"
QUESTION = "A shop has 7 red pens, 2 blue pens and 1 green pens. How many pens does it have in all?"

_SMALL = "--writer template --exhaustive --search 16 --holdout 24"
COMMANDS = {
    "default": "sweep pens.csv --model pens --price 1,4 --out default",
    "efforts": f"sweep pens.csv --model thinker --reasoning-effort low,high --steps=3 {_SMALL} --out efforts",
    "low": f"sweep pens.csv --model thinker --reasoning-effort low --steps=3 --demos demos.json --seed 1 {_SMALL}",
    "capped": "sweep pens.csv --model capped --writer template --max-calls 200 --out capped",
    "paper": "paper all pens.csv --model paper --writer template --steps=0,2 --search 12 --holdout 24 --out paper",
}


@contextmanager
def serving():
    """The scripted models at URL. A model's identity has its port in it, so connections are led to the free one."""
    connect = socket.socket.connect
    with (
        Loopback(_respond) as server,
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
    return random.Random(request).choice(next(texts for task, texts in sentences.items() if task in request))


def run(name, *more):
    return run_here(*shlex.split(COMMANDS[name]), "--base-url", URL, *more)


def folder_of(name):
    return next(Path("runs").iterdir()) if name == "low" else Path(name)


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


def parameters_of(function):
    """Each as its name, its kind and its default."""
    return [
        [each.name, each.kind.name, "required" if each.default is each.empty else repr(each.default)]
        for each in inspect.signature(function).parameters.values()
    ]


def flags_of(command):
    """Read from the Typer app that the entry point is about to run."""
    from sweeps.cli import main

    with patch.object(typer.Typer, "__call__", autospec=True) as call, patch("sys.argv", ["stepdial", command]):
        main()
    parsed = typer.main.get_command(call.call_args.args[0])
    return {
        name if name.startswith("-") else f"argument {position}": {
            "default": flag.default,
            "required": flag.required,
            "switch": getattr(flag, "is_flag", False),
            "repeats": flag.multiple or flag.nargs < 0,
            "choices": _choices(flag.get_help_record(typer.Context(parsed))),
        }
        for position, flag in enumerate(parsed.params)
        for name in (*flag.opts, *flag.secondary_opts)
    }


def _choices(help_row):
    listed = help_row and re.search(r"<(.+\|.+)>", help_row[0])
    return listed[1].split("|") if listed else []


def _surface():
    from sweeps.cli import COMMANDS

    ours = ("programs", "signatures", "stepdial", "strategies", "sweeps")
    listing = [file for name in ours for file in (ROOT / name).rglob("__init__.py") if "__all__" in file.read_text()]
    modules = sorted(".".join(file.parent.relative_to(ROOT).parts) for file in listing)
    public = {name: importlib.import_module(name).__all__ for name in modules} | {"stepdial.demos": ["Demo", "Step"]}
    manual = "".join(file.read_text() for file in (*ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.py")))
    names = {}
    for module, listed in public.items():
        for name in listed:
            value = getattr(importlib.import_module(module), name)
            names[f"{module}:{name}"] = _described(value)
            # A class's members count as public where the manual shows them.
            for owner in (each for each in getattr(value, "__mro__", ()) if each.__module__.startswith(ours)):
                for member in vars(owner):
                    if not member.startswith("_") and re.search(rf"[.`]{member}[(`\[]|\w\.{member}\b", manual):
                        names[f"{module}:{name}.{member}"] = _described(getattr(value, member))
    flags = {f"{each.__name__} {name}": flag for each in COMMANDS for name, flag in flags_of(each.__name__).items()}
    return {"names": names, "flags": flags}


def _described(value):
    if inspect.isfunction(value) or inspect.ismethod(value):
        return parameters_of(value)
    if inspect.isclass(value) and inspect.isfunction(value.__init__):
        return parameters_of(value.__init__)[1:]
    return None


def _store_everything(server):
    from programs import FewShotCoT, export
    from strategies import Expand, ReadAgain

    write_sheet(Path("pens.csv"), rows=160)
    with Path("demos.json").open("w") as file, redirect_stdout(file):
        assert run_here("demos", "pens.csv", "--seed", 2, "--json") == 0
    for name in COMMANDS:
        assert run(name) == 0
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


def main():
    if not subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT, text=True).startswith(COMMIT):
        sys.exit(f"Set PYTHONPATH to a checkout of commit {COMMIT}.")
    os.environ["STEPDIAL_HOME"] = "home"
    with tempfile.TemporaryDirectory() as folder, chdir(folder), serving() as server:
        _store_everything(server)
        ARCHIVE.write_bytes(_packed())
    # One line an entry.
    parts = (
        f'"{part}": {{\n' + ",\n".join(f" {json.dumps(k)}: {json.dumps(v)}" for k, v in entries.items()) + "\n}"
        for part, entries in _surface().items()
    )
    SURFACE.write_text("{" + ",\n".join(parts) + "}\n")


if __name__ == "__main__":
    main()
