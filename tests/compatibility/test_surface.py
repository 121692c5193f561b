"""The commands in the manual take the flags that it shows. tests/programs/test_docs.py runs its Python."""

import re

import pytest

from tests.planted import ROOT, run_here

MANUAL = "\n".join(page.read_text(encoding="utf-8") for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))))
SHOWN = re.findall(r"(?:^|`|\$ )stepdial ([a-z]+) ([^`#\n]*)", MANUAL.replace("\\\n", " "), re.MULTILINE)
FLAGS = sorted({(command, flag) for command, rest in SHOWN for flag in re.findall(r"(?<!\S)--[a-z-]+", rest)})


def is_refused(capsys, command, flag):
    """With no other argument the command stops at its usage, before it does anything."""
    run_here(command, flag)
    return "No such " in capsys.readouterr().err


def test_a_flag_that_no_command_has_is_noticed(capsys):
    assert ("sweep", "--goal") in FLAGS
    assert is_refused(capsys, "sweep", "--colour") and is_refused(capsys, "swoop", "--goal")


@pytest.mark.parametrize(("command", "flag"), FLAGS)
def test_a_command_takes_the_flag(capsys, command, flag):
    assert not is_refused(capsys, command, flag)
