"""Imported once by the fork server of the kill test. One small sweep does the imports and fills the caches for all."""

import gc
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.planted import peak_at, planted, served, sweep_with_no_report, write_sheet
from tests.scripted import Scripted
from tests.studies import read_migrations_once

read_migrations_once()
with TemporaryDirectory() as _folder, Scripted(planted(peak_at(3))) as _server, suppress(SystemExit):
    _place = Path(_folder)
    _sizes = ("--steps=-1,3", "--search", 4, "--holdout", 4, "--mixes", 1, "--no-references")
    _sheet = write_sheet(_place / "pens.csv", 40)
    sweep_with_no_report(_folder, ["sweep", _sheet, *served(_server, _place / "run"), *_sizes])
# Or a child's first collection copies most of this process's memory.
gc.freeze()
