"""Optuna's storage, made quick. Through SQLAlchemy, the study takes a third of a small sweep's time.

Tests whose subject is not the database use Optuna's journal storage. A journal holds the same trials, attributes and
notes, and as it takes the place of `study.db`, it is resumed, copied and deleted with the folder.
"""

from pathlib import Path
from types import SimpleNamespace

import optuna
from alembic.script import ScriptDirectory
from optuna.storages._rdb.storage import _VersionManager
from optuna.storages.journal import JournalFileBackend, JournalStorage

from sweeps.search.storage import _open_sqlite


class _Journal(JournalStorage):
    """Has no connection to close."""

    engine = SimpleNamespace(dispose=lambda: None)

    def remove_session(self):
        pass


def _is_journal(file):
    return file.is_file() and file.read_bytes()[:1] in (b"", b"{")


def open_journal(file, *arguments, **options):
    """Stands in for `_open_sqlite`. A database that is already there is opened as usual."""
    if file.exists() and not _is_journal(file):
        return _open_sqlite(file, *arguments, **options)
    return _Journal(JournalFileBackend(str(file)))


def study_in(folder):
    """The study of a run folder, opened as a user of plain Optuna would."""
    file = Path(folder) / "study.db"
    return optuna.load_study(study_name=None, storage=open_journal(file) if _is_journal(file) else f"sqlite:///{file}")


def read_migrations_once():
    """Optuna runs the source of all its migrations whenever it opens a database, only to learn the last one's name."""
    scripts = ScriptDirectory(Path(optuna.__file__).parent / "storages/_rdb/alembic")
    _VersionManager._create_alembic_script = lambda _: scripts
