import inspect
import json
import subprocess
import sys
from dataclasses import fields

import typer
from typer.testing import CliRunner

from stepdial.tasks import SheetOptions
from sweeps.cli.data import check, datasets


def run(*arguments):
    app = typer.Typer()
    app.command()(check)
    app.command()(datasets)
    result = CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)
    assert result.exit_code == 0
    return result


def test_json_is_alone_on_standard_output(tmp_path):
    path = tmp_path / "sheet.csv"
    path.write_text("question;answer\nb?;1.200\nc?;\na?;3\n")
    result = run("check", path, "--json", "--decimal", "comma")
    questions = [{"question": "b?", "answer": "1200"}, {"question": "a?", "answer": "3"}]
    assert json.loads(result.stdout) == {"kind": "number", "questions": questions}
    assert "no answer: row 3" in result.stderr


def test_check_shows_how_the_file_was_read_and_keeps_text_inert(tmp_path):
    path = tmp_path / "sheet.csv"
    path.write_text("Input,Label,Owner\n[red]x\x1b[2J,spam,me\ny,,me\n")
    shown = run("check", path).stdout
    for part in ("comma-separated", '"Input"', '"Owner"', "[red]x\\x1b[2J", "no answer: row 3", "at least 20"):
        assert part in shown


def test_datasets_are_listed_without_a_download(fresh_home):
    shown = run("datasets").stdout
    assert all(part in shown for part in ("1,319", "Apache-2.0", "to download", "openai/grade-school-math", "coin"))
    assert not fresh_home.exists()


def test_every_sheet_option_has_a_flag():
    assert {field.name for field in fields(SheetOptions)} <= set(inspect.signature(check).parameters)


def test_importing_tasks_loads_nothing_heavy():
    heavy = "{'pandas', 'pooch', 'pyarrow', 'dspy', 'python_calamine'}"
    subprocess.run(
        [sys.executable, "-c", f"import sys, stepdial.tasks; assert not {heavy} & set(sys.modules)"], check=True
    )
