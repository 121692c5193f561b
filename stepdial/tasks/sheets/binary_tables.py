"""Workbooks and Parquet files. Both are compressed, so their size is checked before they are unpacked."""

import io
import math
import re
import zipfile
import zlib
from collections.abc import Sequence
from typing import TYPE_CHECKING

from stepdial.errors import BadInput
from stepdial.tasks.sheets import table
from stepdial.tasks.sheets.extents import Extent, cell_name, xls_extents, zipped_extents
from stepdial.tasks.sheets.table import Table, numbered

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

_MOST_CELLS = 10_000_000
# A filled cell takes at least this much of a file, so a larger file has room for more of them.
_BYTES_A_CELL = 8
_PERCENT_FORMAT = re.compile(rb'numFmtId="(?:9|10)"|formatCode="[0#.,]+ ?%"')


def read_workbook(content: bytes, wanted: str | None) -> list[Table]:
    """The visible worksheets, and a hidden one if it is asked for by name."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        if zipped := content.startswith(b"PK"):
            _check_archive(content)
        else:
            _check_reach(xls_extents(content), len(content))
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = [
            sheet.name
            for sheet in workbook.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet
            and (sheet.visible == SheetVisibleEnum.Visible or sheet.name == wanted)
        ]
        percentages = zipped and _shows_percentages(content)
        return [
            Table("workbook", _rows(workbook.get_sheet_by_name(name)), name, shows_percentages=percentages)
            for name in names
        ]
    except (CalamineError, zipfile.BadZipFile, zlib.error, OSError, RuntimeError, EOFError) as error:
        raise BadInput(
            f"It cannot be opened as a workbook ({error}). Unzip it if it is an archive, remove its password if it "
            "has one, or save it again as XLSX or CSV."
        ) from error


def _rows(sheet: "CalamineSheet") -> list[table.Row]:
    """calamine yields every row from the first, but leaves out the empty columns on the left."""
    if not sheet.start:
        return []
    margin = [""] * sheet.start[1]
    return numbered([*margin, *row] for row in sheet.iter_rows())


def _check_archive(content: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if size > table.MAX_BYTES:
            raise table.too_large("It unpacks to")
        _check_reach(list(zipped_extents(archive)), size)


def _check_reach(worksheets: Sequence[Extent], size: int) -> None:
    if sum(map(math.prod, worksheets)) > _MOST_CELLS + size // _BYTES_A_CELL:
        raise BadInput(
            f"A worksheet reaches cell {cell_name(max(worksheets, key=math.prod))}, which puts the workbook past the "
            f"limit of {_MOST_CELLS:,} empty cells. Delete the stray cells in that row or column, or save it as CSV."
        )


def _shows_percentages(content: bytes) -> bool:
    """calamine gives values without their formats, so this can only tell whether any cell has such a format."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        styles = archive.read("xl/styles.xml") if "xl/styles.xml" in archive.namelist() else b""
    return _PERCENT_FORMAT.search(styles) is not None


def read_parquet(content: bytes) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        table.check_row_count(file.metadata.num_rows)
        rows: list[table.Row] = [(0, file.schema_arrow.names)]
        unpacked = 0
        for batch in file.iter_batches(batch_size=2000, use_threads=False):
            unpacked += batch.nbytes
            if unpacked > table.MAX_BYTES:
                raise table.too_large("It unpacks to")
            # Widening a float32 turns 0.1 into 0.10000000149, so it goes through its shortest text.
            columns = [
                column.cast(pa.string()).cast(pa.float64()) if column.type == pa.float32() else column
                for column in batch.columns
            ]
            rows.extend(enumerate(zip(*(column.to_pylist() for column in columns), strict=True), len(rows)))
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise BadInput(f"It cannot be opened as Parquet ({error}). Export it again.") from error
    return Table("Parquet", rows, keyed=True)
