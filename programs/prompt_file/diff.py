"""What changed between two versions of a prompt file."""

from __future__ import annotations

from difflib import unified_diff

from programs.prompt_file.file import PromptFile
from programs.transcript import transcript


def diff_lines(before: PromptFile, after: PromptFile) -> list[str]:
    """Of the messages as the model reads them, since JSON keeps a whole message on one line. Empty if none differ."""
    lines = unified_diff(_lines(before), _lines(after), lineterm="", n=1)
    return ["…" if line.startswith("@@") else line for line in list(lines)[3:]]


def _lines(file: PromptFile) -> list[str]:
    settings = [f"{name}: {value}" for name, value in file.settings.items()]
    return [*transcript({"messages": file.messages}).split("\n"), *settings]
