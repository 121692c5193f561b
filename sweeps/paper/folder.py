"""The folder of `stepdial paper` while it is written: whose it is, what it has spent, and its result."""

from __future__ import annotations

import json
import secrets
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from stepdial.digest import digest
from stepdial.errors import BadInput, StorageError
from stepdial.files import inside, write_json
from stepdial.models.ledger import Spent
from stepdial.models.store import ReplyStore
from sweeps.runs.account import Account
from sweeps.runs.files import check_format
from sweeps.runs.identity import folder_name
from sweeps.runs.paper_result import PaperResult

STATE_FILE = "paper.json"
_WRITTEN = ("result.json", "report.html", "run.json", STATE_FILE, "figures", "prompts", "answers")


def default_folder(experiment: str, source: str, model: str, grid_id: str) -> Path:
    """`source` and `model` are empty where there are several."""
    return Path("runs") / f"paper-{experiment}-{folder_name(source, model)}-{grid_id[:6]}".replace("--", "-")


class PaperFolder:
    """Reading makes no change on disk. Raises if the folder holds anything but this same grid."""

    def __init__(self, path: Path, grid_id: str, cells: Sequence[str], store: ReplyStore, *, is_shared: bool) -> None:
        for name in (*_WRITTEN, *(f"runs/{cell}" for cell in cells)):
            inside(path, name)
        self.path, earlier = path, _earlier_result(path, grid_id)
        # Workers must find the same account with no folder in common. A run on its own has one for each folder.
        self.account: str = grid_id if is_shared else earlier.get("account") or secrets.token_hex(4)
        self.accounts = {cell: Account(store, digest([self.account, grid_id, cell], 8)) for cell in cells}
        self._state = self._earlier_state(earlier) if earlier else {"spent": {}}

    def sweep_folder(self, cell: str) -> Path:
        return self.path / "runs" / cell

    def spent(self) -> list[Spent]:
        """By each cell."""
        return [each.spent(self._state["spent"].get(each.run_id, {})) for each in self.accounts.values()]

    def save(self, result: PaperResult) -> bool:
        """False if the earlier result stays: an unfinished one never replaces a finished one, nor an empty one any."""
        keep_earlier = False
        with suppress(OSError, ValueError):
            earlier = _read(self.path / "result.json")
            keep_earlier = not result.complete and (
                earlier["complete"] or (bool(earlier["cells"]) and not result.cells)
            )
        if not keep_earlier:
            write_json(self.path / "result.json", result.as_data())
        copies = self._state["spent"]
        ours = {each.run_id: each.copied(copies.get(each.run_id, {})) for each in self.accounts.values()}
        self._state["spent"] = copies | ours
        write_json(self.path / STATE_FILE, self._state)
        return not keep_earlier

    def _earlier_state(self, result: dict[str, Any]) -> dict[str, Any]:
        file = self.path / STATE_FILE
        try:
            if file.exists():
                state = _read(file)
                return state | {"spent": dict(state["spent"])}
            cells = result["cells"] if result["account"] == self.account else []
            accounts = [self.accounts[cell["name"]] for cell in cells]
            return {"spent": {each.run_id: each.carried_over(cell) for each, cell in zip(accounts, cells, strict=True)}}
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise StorageError(
                f"{file} is damaged or unreadable. Choose another --out: the stored replies are replayed for free."
            ) from error


def _earlier_result(folder: Path, grid_id: str) -> dict[str, Any]:
    """Of this same command, or empty."""
    if folder.exists() and not folder.is_dir():
        raise BadInput(f"{folder} is a file. --out names a folder.")
    try:
        earlier = _read(folder / "result.json")
        check_format(earlier, folder / "result.json")
        same, empty = earlier["id"] == grid_id, not (earlier["cells"] or earlier["spent"]["calls"])
    except BadInput:
        raise
    except (OSError, ValueError, KeyError, TypeError):
        if taken := [name for name in _WRITTEN if (folder / name).exists()]:
            raise BadInput(
                f"{folder} was not written by `stepdial paper`, or is damaged, and its {taken[0]} would be "
                "overwritten. Choose another --out: stored replies are replayed for free."
            ) from None
        return {}
    if not (same or empty):
        raise BadInput(
            f"{folder} holds `stepdial paper {earlier['experiment']}` with other sources, models or settings. "
            "Choose another --out: stored replies are replayed for free."
        )
    return earlier if same else {}


def _read(file: Path) -> dict[str, Any]:
    return dict(json.loads(file.read_bytes()))
