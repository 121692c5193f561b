"""Labelled questions: the built-in datasets, users' sheets, demo files, and the three disjoint sets of a sweep."""

from typing import TYPE_CHECKING

from stepdial.lazy import on_first_use

if TYPE_CHECKING:
    from stepdial.tasks.demo_files import load_demos
    from stepdial.tasks.loading import load_task
    from stepdial.tasks.sheets.options import SheetOptions
    from stepdial.tasks.splits import Splits, split
    from stepdial.tasks.task import Question, Task

__all__ = ["Question", "SheetOptions", "Splits", "Task", "load_demos", "load_task", "split"]

_MODULES = {"Question": "task", "Task": "task", "Splits": "splits", "split": "splits", "SheetOptions": "sheets.options"}
__getattr__ = on_first_use(__name__, _MODULES | {"load_demos": "demo_files", "load_task": "loading"})
