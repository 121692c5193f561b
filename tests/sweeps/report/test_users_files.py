"""No command replaces or deletes a file that stepdial did not write, or one that was edited since."""

import json
import os

import pytest

from stepdial import files
from stepdial.errors import BadInput, StorageError
from stepdial.files import MANIFEST, OutputFolder
from sweeps.report import write_report
from sweeps.runs.files import Run, kept_files
from sweeps.runs.shipping import write_recommended
from tests.planted import run_here
from tests.scripted import Scripted
from tests.sweeps.report.runs import edited, respond, sweep

pytestmark = pytest.mark.usefixtures("quick_study")


def snapshot(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def append(file):
    file.parent.mkdir(exist_ok=True)
    with file.open("ab") as opened:
        opened.write(b"mine")
    return file.read_bytes()


def ship_the_base(result):
    result["recommendation"]["name"] = result["baseline"]


@pytest.mark.parametrize("name", ["questions.csv", "questions.html"])
def test_a_comparison_spares_the_users_file_of_the_same_name(swept, tmp_path, no_drawing, capsys, name):
    (tmp_path / name).write_text("question,answer\n")
    command, before = ("report", swept, swept, "--csv", "--out", tmp_path / "questions.html"), snapshot(tmp_path)
    assert run_here(*command) == 2
    assert name in capsys.readouterr().err and snapshot(tmp_path) == before
    assert [run_here(*command, "--force"), run_here(*command)] == [0, 0]
    assert snapshot(tmp_path)[tmp_path / name] != before[tmp_path / name]


@pytest.mark.parametrize("has_manifest", [True, False])
@pytest.mark.parametrize("name", ["tables/answers.csv", "report.html"])
def test_report_refuses_before_it_writes_anything(folder, no_drawing, capsys, name, has_manifest):
    if not has_manifest:
        (folder / MANIFEST).unlink()
    mine, before = append(folder / name), snapshot(folder)
    assert run_here("report", folder, "--csv") == 2
    assert str(folder / name) in capsys.readouterr().err and snapshot(folder) == before
    assert run_here("report", folder, "--csv", "--force") == 0
    assert (folder / name).read_bytes() != mine


@pytest.mark.parametrize("has_manifest", [True, False])
def test_an_edited_figure_is_neither_replaced_nor_removed(folder, no_drawing, has_manifest):
    if not has_manifest:
        (folder / MANIFEST).unlink()
    mine = {name: append(folder / "figures" / name) for name in ("steps_written.png", "accuracy_by_cost.pdf")}
    write_report(Run(folder), redraw=True)
    assert {name: (folder / "figures" / name).read_bytes() for name in mine} == mine
    assert [file.name for file in folder.glob("figures/*.pdf")] == ["accuracy_by_cost.pdf"]


def test_a_first_release_page_that_was_saved_again_later_is_the_users(folder, no_drawing):
    (folder / MANIFEST).unlink()
    page, later = folder / "report.html", (folder / "report.html").stat().st_mtime + 3600
    page.write_bytes(page.read_bytes().replace(b"<h1>", b"<h1>Draft: "))
    os.utime(page, (later, later))
    assert run_here("report", folder) == 2


@pytest.mark.parametrize("has_manifest", [True, False])
def test_a_runs_own_files_follow_a_new_result(folder, no_figures, has_manifest):
    if not has_manifest:
        (folder / MANIFEST).unlink()
    before, run = snapshot(folder / "prompt"), edited(folder, ship_the_base)
    write_recommended(run)
    assert all(file.read_bytes() != content for file, content in before.items())
    assert run_here("report", folder) == 0
    assert "Ship the base demos" in (folder / "report.html").read_text(encoding="utf-8") and not kept_files(folder)


@pytest.mark.parametrize("name", ["prompt.txt", "messages.json", "program.json"])
def test_an_edit_to_a_first_release_prompt_is_kept(folder, name):
    (folder / MANIFEST).unlink()
    file = folder / "prompt" / name
    file.write_bytes(mine := file.read_bytes().replace(b"A shop has", b"A stall has", 1))
    write_recommended(edited(folder, ship_the_base))
    assert file.read_bytes() == mine
    assert [sentence.partition(" has ")[0] for sentence in kept_files(folder)] == [str(file)]


def test_a_sweep_keeps_an_edited_prompt_and_says_so(tmp_path, no_figures, capsys):
    folder, small = tmp_path / "run", ("--steps=0,2", "--search=4", "--mixes=0", "--no-references")
    with Scripted(respond) as server:
        assert sweep(server, folder, *small, "--holdout=10") == 0
        assert "your changes" not in capsys.readouterr().out
        mine = append(folder / "prompt/prompt.txt")
        assert sweep(server, folder, *small, "--holdout=12") == 0
    assert f"{folder / 'prompt/prompt.txt'} has your changes" in capsys.readouterr().out
    assert (folder / "prompt/prompt.txt").read_bytes() == mine and Run(folder).result.holdout.n == 12
    assert json.loads((folder / "prompt/about.json").read_bytes())["scores"]["holdout"]["n"] == 12


def test_a_write_that_stops_halfway_leaves_no_file_looking_edited(tmp_path, monkeypatch):
    folder, write = OutputFolder(tmp_path / "out"), files.write_atomically
    folder.write({"a": b"1", "b": b"1"}, "refuse")

    def fail_at_b(path, content):
        if path.name == "b":
            raise StorageError("The disk is full.")
        write(path, content)

    with monkeypatch.context() as patch, pytest.raises(StorageError):
        patch.setattr(files, "write_atomically", fail_at_b)
        folder.write({"a": b"2", "b": b"2"}, "refuse")
    folder.write({"a": b"3", "b": b"3"}, "refuse")
    assert [(folder.path / name).read_bytes() for name in "ab"] == [b"3", b"3"]


def test_a_folder_or_a_broken_link_in_a_files_place_is_refused(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "b").symlink_to("gone")
    (tmp_path / "c").touch()
    for name in ("a", "b", "c/d"):
        with pytest.raises(BadInput, match="would be overwritten"):
            OutputFolder(tmp_path).write({name: b"ours"}, "refuse")
