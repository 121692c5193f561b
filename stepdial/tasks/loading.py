"""From a SOURCE, which is a dataset's name or a file, to a task."""

import difflib
import os
from pathlib import Path

from stepdial.errors import BadInput
from stepdial.tasks.datasets import DATASETS, Dataset
from stepdial.tasks.sheets.options import SheetOptions
from stepdial.tasks.task import Task


def load_task(source: str | Path, sheet: SheetOptions | None = None) -> Task:
    """Load a built-in dataset by name, or a sheet by path. `sheet` settles what a file leaves ambiguous."""
    found = locate(source, sheet)
    from stepdial.tasks.sheets.reader import read_sheet

    if not isinstance(found, Dataset):
        return read_sheet(found, sheet).task
    return found.load().without_labels() if sheet and sheet.no_labels else found.load()


def locate(source: str | Path, sheet: SheetOptions | None = None) -> Dataset | Path:
    """The dataset or file that a SOURCE names. A dataset's name wins over a file, which is still reached as ./NAME."""
    name = str(source)
    path = Path(os.path.expanduser(name))  # noqa: PTH111 - Path.expanduser raises on Excel's ~$lock files
    exists = os.path.exists(path)  # noqa: PTH110 - Path.exists raises on a name that is too long
    if name.lower() in DATASETS and (isinstance(source, str) or not exists):
        if sheet and (flags := sheet.flags_given()):
            raise BadInput(f"{name} is a built-in dataset, not a file. Leave out {', '.join(flags)}.")
        return DATASETS[name.lower()]
    if name and exists:
        return path
    if "://" in name:
        raise BadInput(f"{name} is a web address. Download the file and give its path.")
    close = difflib.get_close_matches(name.lower(), DATASETS, n=1)
    hint = f"Did you mean {close[0]}?" if close else f"The datasets are {', '.join(DATASETS)}."
    raise BadInput(f"There is no file or dataset named {name!r}. {hint}")
