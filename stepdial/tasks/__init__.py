"""Labelled questions: the built-in datasets, users' sheets, demo files, and the three disjoint sets of a sweep."""

from stepdial.tasks.demo_files import load_demos
from stepdial.tasks.loading import load_task
from stepdial.tasks.sheets.options import SheetOptions
from stepdial.tasks.splits import Splits, split
from stepdial.tasks.task import Question, Task

__all__ = ["Question", "SheetOptions", "Splits", "Task", "load_demos", "load_task", "split"]
