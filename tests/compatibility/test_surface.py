"""A program or a script written against the first release keeps working. Additions are allowed."""

import json
from functools import cache, reduce
from importlib import import_module

import pytest

from tests.compatibility.released import SURFACE, flags_of, parameters_of

NAMES, FLAGS = json.loads(SURFACE.read_text(encoding="utf-8")).values()
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
FIRST_DEFAULT_MODEL = repr("HuggingFaceTB/SmolLM2-1.7B-Instruct")
current_flags = cache(flags_of)


@pytest.mark.parametrize("path", NAMES)
def test_a_public_name_takes_its_arguments(path):
    module_name, _, name = path.partition(":")
    module, parts = import_module(module_name), name.split(".")
    assert parts[0] in module.__all__
    value = reduce(getattr, parts, module)
    if (released := NAMES[path]) is None:
        return
    current = parameters_of(value.__init__)[1:] if isinstance(value, type) else parameters_of(value)
    by_name = {name: (kind, default) for name, kind, default in current}
    for name, kind, default in released:
        if kind.startswith("VAR_"):
            assert kind in [kind for kind, _ in by_name.values()], name
        else:
            assert by_name[name][0] in (kind, "POSITIONAL_OR_KEYWORD"), name
            # A default that names the default model may follow it.
            follows = default == FIRST_DEFAULT_MODEL and by_name[name][1] == repr(module.DEFAULT_MODEL)
            assert follows or default in ("required", by_name[name][1]), name
    in_order = [name for name, kind, _ in released if kind in POSITIONAL]
    assert [name for name, *_ in current[: len(in_order)]] == in_order
    needed = {name for name, kind, default in current if default == "required" and not kind.startswith("VAR_")}
    assert needed <= {name for name, _, default in released if default == "required"}


@pytest.mark.parametrize("path", FLAGS)
def test_a_flag_keeps_its_meaning(path):
    command, _, name = path.partition(" ")
    released, current = FLAGS[path], current_flags(command)[name]
    assert (current["default"], current["switch"]) == (released["default"], released["switch"])
    assert current["repeats"] or not released["repeats"]
    assert not current["choices"] or set(current["choices"]) >= set(released["choices"]) > set()


@pytest.mark.parametrize("command", sorted({path.split()[0] for path in FLAGS}))
def test_a_command_requires_nothing_new(command):
    required = [f"{command} {name}" for name, flag in current_flags(command).items() if flag["required"]]
    assert all(FLAGS[path]["required"] for path in required)
