import ast
from pathlib import Path

ROOT = Path(__file__).parents[3]
PACKAGES = ("stepdial", "signatures", "strategies", "programs", "sweeps")
PUBLIC = {"dspy", "dspy.adapters", "dspy.lm15", "dspy.teleprompt"}


def imported_modules(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield node.module or ""
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_only_one_file_imports_dspys_private_modules():
    importers = {
        file.relative_to(ROOT).as_posix()
        for package in PACKAGES
        for file in (ROOT / package).rglob("*.py")
        if any(module.startswith("dspy.") and module not in PUBLIC for module in imported_modules(file))
    }
    assert importers == {"stepdial/models/dspy_compat.py"}
