"""Rules of the source's layout that no linter checks."""

import ast
from collections import Counter

from tests.planted import ROOT

PACKAGES = ("stepdial", "signatures", "strategies", "programs", "sweeps")


def test_no_two_classes_share_a_name():
    modules = (ast.parse(file.read_bytes()) for package in PACKAGES for file in (ROOT / package).rglob("*.py"))
    names = Counter(node.name for module in modules for node in module.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_the_stages_of_a_sweep_are_in_folders():
    assert len(list((ROOT / "sweeps").glob("*.py"))) <= 10
