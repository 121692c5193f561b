import json

import pytest

import programs
from stepdial.errors import BadInput
from stepdial.files import write_json
from sweeps.exports.folder import FILES


def snapshot(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def as_first_released(folder):
    about = json.loads((folder / "about.json").read_bytes())
    del about["written"]
    (folder / "holdout.json").unlink(missing_ok=True)
    write_json(folder / "about.json", about)


@pytest.mark.parametrize("has_manifest", [True, False])
@pytest.mark.parametrize("name", [*FILES.values(), "about.json"])
def test_an_edited_export_needs_force(cli, run_of, tmp_path, capsys, name, has_manifest):
    command, out = ("export", run_of().folder, "--out", tmp_path / "out"), tmp_path / "out"
    assert cli(*command) == 0
    ours = snapshot(out)
    if not has_manifest:
        as_first_released(out)
    old, new = (b'"task"', b'"owner": "me",\n  "task"') if name == "about.json" else (b"shop", b"stall")
    (out / name).write_bytes((out / name).read_bytes().replace(old, new, 1))
    before = snapshot(out)
    assert cli(*command) == 2
    error = capsys.readouterr().err
    assert str(out / name) in error and "--force" in error and snapshot(out) == before
    assert cli(*command, "--force") == 0
    assert snapshot(out) == ours


@pytest.mark.parametrize("mode", ["chat", "text", "completions"])
def test_an_untouched_export_of_the_first_release_is_replaced(cli, run_of, tmp_path, mode):
    command = ("export", run_of(mode).folder, "--out", tmp_path / "out")
    assert cli(*command) == 0
    as_first_released(tmp_path / "out")
    assert cli(*command, "--trial", "base") == 0
    assert json.loads((tmp_path / "out/about.json").read_bytes())["recipe"]["steps"] == 0


@pytest.mark.parametrize("has_manifest", [True, False])
def test_a_programs_export_replaces_only_its_own_files_unless_told_to(tmp_path, has_manifest):
    text = programs.export(programs.FewShotCoT(instructions="First."), tmp_path / "out") / "prompt.txt"
    if not has_manifest:
        as_first_released(text.parent)
    programs.export(programs.FewShotCoT(instructions="Second."), text.parent)
    assert "Second." in text.read_text()
    text.write_text("mine")
    with pytest.raises(BadInput, match="overwrite=True"):
        programs.export(programs.FewShotCoT(instructions="Third."), text.parent)
    assert text.read_text() == "mine" and b"Third." not in (text.parent / "messages.json").read_bytes()
    programs.export(programs.FewShotCoT(instructions="Third."), text.parent, overwrite=True)
    assert "Third." in text.read_text()
