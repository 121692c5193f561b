"""Telling a log from a sheet, and reading its calls."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stepdial.errors import BadInput
from stepdial.tasks.sheets.contents import decode, read_bytes
from stepdial.tasks.sheets.options import SheetOptions

if TYPE_CHECKING:
    from programs.logs.calls import LoggedCall

_SNIFFED_BYTES = 1_000_000
_HAS_REQUESTS = re.compile(rb'(?i)"(?:request(?:_?body)?|custom_id|model|generation)"|model[ _]?parameters')
# A title or a fence may stand above it.
_OPENS_AS_JSON = re.compile(r"\s*+(?:.*\n\s*+){0,3}?[\[{]\s*[\"{]")
_NEXT_RECORD = re.compile(r"^[\[{]", re.MULTILINE)
_BLANK = re.compile(r"\s*")


@dataclass(frozen=True)
class LogFile:
    """`left_out` counts the records that give no call, by words that complete "These records ..."."""

    path: Path
    calls: list["LoggedCall"]
    left_out: Counter[str]


def read_log(path: Path, encoding: str | None = None) -> LogFile | None:
    """The log at this path, or None if the file is something else."""
    try:
        return _read(path, encoding) if _may_be_a_log(path) else None
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from error


def _may_be_a_log(path: Path) -> bool:
    """A quick look, so that a large sheet is not read twice. A pipe cannot be."""
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            head = file.read(_SNIFFED_BYTES)
    except OSError:
        return False
    return not head.startswith((b"PK", b"PAR1", b"\xd0\xcf")) and bool(_HAS_REQUESTS.search(head.replace(b"\0", b"")))


def _read(path: Path, encoding: str | None) -> LogFile | None:
    from programs.logs.calls import call_in

    text, left_out = decode(read_bytes(path), encoding)[0], Counter[str]()
    records = list(_json_records(text, left_out) if _OPENS_AS_JSON.match(text) else _csv_records(text))
    calls = list(filter(None, map(call_in, _with_batches_joined(records))))
    if not calls and records and all("custom_id" in each and each.keys() & {"response", "result"} for each in records):
        raise BadInput(
            "It holds a batch's replies without their requests. Join the batch's two files into one, as in: "
            "cat input.jsonl output.jsonl > calls.jsonl"
        )
    left_out["are not well-formed requests with a user's message"] = sum(not call.is_well_formed for call in calls)
    return LogFile(path, [call for call in calls if call.is_well_formed], +left_out) if calls else None


def _json_records(text: str, left_out: Counter[str]) -> Iterator[dict[str, Any]]:
    """The objects in JSON Lines, a list or a page of an API's "data". A line that a crash tore is passed over."""
    decoder, at = json.JSONDecoder(strict=False), 0
    while (blank := _BLANK.match(text, at)) and (at := blank.end()) < len(text):
        try:
            value, at = decoder.raw_decode(text, at)
        except (ValueError, RecursionError):
            left_out["are not whole JSON"] += 1
            at = following.start() if (following := _NEXT_RECORD.search(text, at + 1)) else len(text)
            continue
        if isinstance(value, dict):
            value = value["data"] if isinstance(value.get("data"), list) else [value]
        yield from (each for each in value if isinstance(each, dict)) if isinstance(value, list) else ()


def _csv_records(text: str) -> Iterator[dict[str, Any]]:
    from stepdial.tasks.sheets.text_tables import read_delimited

    rows = [cells for _, cells in read_delimited(text, SheetOptions()).rows if sum(map(bool, cells)) > 1]
    return (dict(zip(rows[0], cells, strict=False)) for cells in rows[1:])


def _with_batches_joined(records: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A batch has a request and its reply on two lines with one `custom_id`. Several batches may use an id again."""
    joined: list[dict[str, Any]] = []
    waiting: dict[str, dict[str, Any]] = {}
    for record in records:
        name = str(record.get("custom_id", ""))
        if name in waiting and not waiting[name].keys() & record.keys() & {"body", "params", "response", "result"}:
            waiting.pop(name).update(record)
        else:
            joined.append(dict(record))
            waiting |= {name: joined[-1]} if name else {}
    return joined
