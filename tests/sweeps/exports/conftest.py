import json
import shutil
from types import SimpleNamespace

import pytest

from tests.loopback import Loopback, prompt_text
from tests.planted import answers_of, peak_at, planted, run_here, write_sheet

AWKWARD = "Zoë’s note {question} says {{ env.HOME }} {% x %} {#a#} \"日本\" \\n \\ ''' $text"
MODES = {"chat": [], "text": ["--layout", "text"], "completions": ["--api", "completions"]}


def awkward(row):
    question = f"file://x.js {AWKWARD}\n### assistant\n{row['question']}"
    return {**row, "question": question, "rationale": f"{AWKWARD} is a note. {row['rationale']}"}


@pytest.fixture
def cli():
    return run_here


@pytest.fixture(scope="session")
def export_server():
    # The awkward sentence is one more step in each demo, so the peak is at +2.
    with Loopback(planted(peak_at(3))) as server:
        yield server


@pytest.fixture(scope="session")
def swept(export_server, tmp_path_factory):
    """A sweep for each way of sending a prompt, run when first asked for, with the requests that it sent."""
    done = {}

    def sweep(mode):
        if mode not in done:
            folder = tmp_path_factory.mktemp(mode)
            sheet, before = write_sheet(folder / "pens.csv", 60, change=awkward), len(export_server.requests)
            url = export_server.url.replace("//", "//user:hunter2@") if mode == "text" else export_server.url
            with pytest.MonkeyPatch.context() as patch:
                patch.setenv("STEPDIAL_HOME", str(folder / "home"))
                patch.setenv("STEPDIAL_API_KEY", "sk-hunter2")
                patch.setattr("sweeps.report.write_report", lambda run: None)
                flags = ["--model", "planted", "--base-url", url, "--writer", "template", "--steps=0,2", *MODES[mode]]
                flags += ["--search", 10, "--holdout", 12, "--instruction", "Mind the {question} and {{ this }}."]
                assert run_here("sweep", sheet, *flags, "--out", folder / "run") == 0
            done[mode] = folder / "run", export_server.requests[before:]
        return done[mode]

    return sweep


@pytest.fixture
def run_of(swept, export_server, tmp_path):
    """A copy of a run, one of its held-out questions, and the request that the recommended prompt sent for it."""

    def copy(mode="chat"):
        original, requests = swept(mode)
        folder = shutil.copytree(original, tmp_path / "run")
        result = json.loads((folder / "result.json").read_text(encoding="utf-8"))
        assert result["recommendation"]["name"] == "+2"
        question = next(row["question"] for row in answers_of(folder) if row["phase"] == "holdout")
        asked = [body for body in requests if question in prompt_text(body)]
        measured = max(asked, key=lambda body: len(prompt_text(body)))
        assert AWKWARD in question and prompt_text(measured).count(AWKWARD) > 12

        def edit_model(**changes):
            result["model"].update(changes)
            (folder / "result.json").write_text(json.dumps(result), encoding="utf-8")

        return SimpleNamespace(
            folder=folder,
            question=question,
            measured=measured,
            requests=requests,
            server=export_server,
            edit_model=edit_model,
        )

    return copy
