"""Exporting a package's names without importing their modules until one is used, so that `--help` stays quick."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any


def on_first_use(package: str, modules: Mapping[str, str], before: Callable[[], None] = lambda: None) -> Any:
    """A module-level `__getattr__`. `modules` gives each name's module within the package."""

    def find(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        before()
        return getattr(import_module(f"{package}.{modules[name]}"), name)

    return find
