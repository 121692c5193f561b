"""A folder from someone else reaches no file outside it."""

import json
import os
import shutil
import sqlite3
import struct
from contextlib import closing
from hashlib import sha256

import pytest

import programs
from stepdial.errors import BadInput
from stepdial.files import OutputFolder
from sweeps.report.dashboard import dashboard_server
from tests.planted import problem, result_of, write_sheet
from tests.sweeps.regression.test_command import edit, files_in
from tests.sweeps.report.runs import blank_picture


@pytest.fixture(autouse=True)
def no_drawing(monkeypatch):
    monkeypatch.setattr("sweeps.report.canvas.rendered", blank_picture)


@pytest.fixture
def outside(tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/mine").write_text("mine")
    return tmp_path / "outside"


@pytest.fixture
def resume(swept):
    return [*swept.sweep[:-1], swept.run, "--holdout", 4]


def link(place, target):
    """What was in the link's place is moved to its target, so that following the link would work."""
    if place.exists():
        place.rename(target)
    place.parent.mkdir(exist_ok=True)
    place.symlink_to(target)


@pytest.mark.parametrize("make_link", [os.symlink, os.link])
def test_a_link_in_a_drafts_place_is_not_written_through(swept, stepdial, outside, make_link):
    for name in ("report.html", ".written.json"):
        make_link(outside / "mine", swept.run / f".{name}.draft")
    assert stepdial("report", swept.run).status == 0
    assert (outside / "mine").read_text() == "mine" and "</html>" in (swept.run / "report.html").read_text()


def test_force_replaces_a_link_and_not_its_target(swept, stepdial, outside):
    (swept.run / "report.html").symlink_to(outside / "mine")
    assert stepdial("report", swept.run).status == 2
    assert stepdial("report", swept.run, "--force").status == 0
    assert (outside / "mine").read_text() == "mine" and not (swept.run / "report.html").is_symlink()


@pytest.mark.real_study
@pytest.mark.parametrize(
    ("name", "command"),
    [
        *((name, ["report", "--csv", "--force"]) for name in ("figures", "tables", "result.json", "answers.jsonl")),
        ("exports", ["export"]),
        ("prompts.jsonl", ["ask", "Why?"]),
        *((name, ["test"]) for name in ("prompt", "prompt/messages.json")),
        *((name, []) for name in ("run.json", ".lock", "study.db", "study.db-journal", "prompt", "predictors")),
        *((name, ["--fresh"]) for name in ("earlier", "prompt/prompt.txt", "figures/deep")),
    ],
)
def test_a_link_out_of_a_run_folder_is_refused(swept, stepdial, outside, resume, name, command):
    link(swept.run / name, outside / "moved")
    if not (outside / "moved").exists():
        (outside / "moved").mkdir()
    before = files_in(outside)
    is_a_sweep = command in ([], ["--fresh"])
    ran = stepdial(*resume, *command) if is_a_sweep else stepdial(command[0], swept.run, *command[1:])
    assert ran.status == 2 and "leads out of its folder" in ran.err
    assert files_in(outside) == before and not swept.server.requests


@pytest.mark.parametrize("name", ["holdout.json", "messages.json", "program.json", "about.json"])
def test_a_link_out_of_a_prompt_folder_is_not_read(swept, stepdial, outside, name):
    link(swept.prompt / name, outside / "moved")
    command = ["check", swept.sheet, "--prompt", swept.prompt]
    ran = stepdial("test", swept.prompt, swept.sheet) if name == "holdout.json" else stepdial(*command)
    assert ran.status == 2 and "leads out of its folder" in ran.err and not swept.server.requests


def test_load_reads_no_file_outside(sorter, stepdial, tickets, example, tmp_path, outside):
    run, sizes = tmp_path / "run", ("--steps=0", "--no-references", "--search=2", "--holdout=4", "--writer=template")
    served = ("--model", "sorter", "--base-url", sorter.url)
    assert stepdial("sweep", tickets, "--prompt", example, *served, *sizes, "--out", run).status == 0
    for number, name in enumerate((f"prompt/{example.name}", "prompt/program.json", "prompt")):
        copy = shutil.copytree(run, tmp_path / f"copy{number}")
        link(copy / name, outside / str(number))
        with pytest.raises(BadInput, match="leads out"):
            programs.load(copy)
        assert "leads out" in stepdial("test", copy / "prompt" if number < 2 else copy, tickets).err
        assert "leads out" in stepdial("check", tickets, "--prompt", copy).err


def test_a_pipe_is_refused_and_not_waited_for(swept, stepdial):
    (swept.run / "answers.jsonl").unlink()
    os.mkfifo(swept.run / "answers.jsonl")
    assert "neither a plain file" in stepdial("report", swept.run).err


@pytest.mark.real_study
def test_hard_links_keep_their_content(swept, stepdial, outside, resume):
    (swept.run / ".lock").unlink(missing_ok=True)
    os.link(outside / "mine", swept.run / ".lock")
    os.link(swept.run / "study.db", outside / "backup.db")
    before = files_in(outside)
    assert stepdial(*resume).status == 0
    kept = swept.run / "earlier" / json.loads((swept.run / "run.json").read_bytes())["id"]
    kept.mkdir(parents=True)
    os.link(outside / "mine", kept / "result.json")
    assert stepdial(*resume, "--fresh").status == 0
    assert files_in(outside) == before and result_of(kept)["holdout"] and (kept / "prompt/about.json").is_file()


@pytest.mark.real_study
def test_a_journal_cannot_have_sqlite_delete_a_file(swept, stepdial, outside, resume):
    magic, name = bytes.fromhex("d9d505f920a163d7"), os.fsencode(outside / "mine")
    with closing(sqlite3.connect(swept.run / "study.db")) as study:
        pages, size = (study.execute(f"PRAGMA {each}").fetchone()[0] for each in ("page_count", "page_size"))
    header = (magic + struct.pack(">5I", 0, 0, pages, 512, size)).ljust(512, b"\0")
    ending = struct.pack(">I", 2**30 // size + 1) + name + struct.pack(">2I", len(name), sum(name)) + magic
    (swept.run / "study.db-journal").write_bytes(header + ending)
    ran = stepdial(*resume)
    assert (outside / "mine").exists() and "names another file" in ran.err
    with pytest.raises(BadInput, match="names another file"):
        dashboard_server(str(swept.run), 0)


@pytest.mark.parametrize("run_id", ["../../outside", "{outside}", ".."])
def test_a_runs_id_is_no_path(swept, stepdial, outside, resume, run_id):
    edit(swept.run / "run.json", lambda state: state.update(id=run_id.format(outside=outside)))
    assert "run.json is damaged" in stepdial(*resume, "--fresh").err
    assert [file.name for file in outside.iterdir()] == ["mine"]


def test_a_manifest_deletes_only_stepdials_own_sheets(shop, stepdial, tmp_path, outside):
    demos = {"demos": [problem(900 + n) | {"steps": [{"text": "Add them up.", "origin": "base"}]} for n in range(2)]}
    (tmp_path / "demos.json").write_text(json.dumps(demos))
    write_sheet(shop.sheet, 30)
    shop.run.mkdir()
    (shop.run / "door").symlink_to(outside)
    (shop.run / "notes.txt").write_text("mine")
    names = ["../outside/mine", str(outside / "mine"), "door/mine", "notes.txt"]
    manifest = {"written": dict.fromkeys(names, sha256(b"mine").hexdigest()[:16])}
    (shop.run / ".disagreements.json").write_text(json.dumps(manifest))
    assert OutputFolder(shop.run, manifest=".disagreements.json").written() == ["notes.txt"]
    sweep = (*shop.sweep, "--holdout", 6, "--no-labels", "--demos", tmp_path / "demos.json")
    assert stepdial(*sweep).status == 0
    assert (outside / "mine").exists() and (shop.run / "notes.txt").exists()
    (shop.run / "disagreements-2.csv").symlink_to(outside / "mine")
    assert "leads out" in stepdial(*sweep).err


def test_a_paper_folder_is_held_to_the_same(shop, stepdial, outside):
    paper = ["paper", "steps", shop.sheet, *shop.sweep[2:8], "--steps=0,1", "--search=3", "--holdout=3"]
    paper += ["--out", shop.run]
    assert stepdial(*paper).status == 0
    edit(shop.run / "result.json", lambda result: result["cells"][0].update(name="../../outside/secret"))
    assert "leads out" in stepdial("report", shop.run).err
    for name in ("runs", "answers"):
        link(shop.run / name, outside / name)
        assert "leads out" in stepdial(*paper).err
        (shop.run / name).unlink()


def test_a_folder_that_the_user_names_by_a_link_works(swept, stepdial, tmp_path, resume):
    named = tmp_path / "latest"
    named.symlink_to(swept.run)
    (swept.run / "my sheet.csv").symlink_to(swept.sheet)
    sweep = [named if part == swept.run else part for part in resume]
    for command in (sweep, [*sweep, "--fresh"], ["report", named, "--csv"], ["export", named], ["test", named]):
        assert stepdial(*command).status == 0
    assert programs.load(named).predict.demos
