"""Workbooks and Parquet files. Both are compressed, so their size is checked before they are unpacked.

calamine loads a worksheet as a full rectangle, so one stray cell far away can take all the memory.
"""

import io
import math
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from stepdial.errors import BadInput
from stepdial.tasks.sheets import table
from stepdial.tasks.sheets.table import Table, numbered

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

_MOST_CELLS = 10_000_000
# A filled cell takes at least this much of a file, so a larger file has room for more of them.
_BYTES_A_CELL = 8
_PERCENT_FORMAT = re.compile(rb'numFmtId="(?:9|10)"|formatCode="[0#.,]+ ?%"')

Extent = tuple[int, int]

_WORKSHEET = re.compile(r"xl/worksheets/[^/]+\.(xml|bin)", re.IGNORECASE)
_XLSX_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c [^>]*?\br=["']([A-Z]{1,3})(\d{1,7})["'][^>]*+(?<!/)>(?!</)""")
_XLSB_DIMENSIONS = re.compile(rb"\x94\x01\x10(.{16})", re.DOTALL)
_XLS_DIMENSIONS = re.compile(rb"\x00\x02\x0e\x00..\x00\x00(..[\x00\x01]\x00.\x00.[\x00\x01])\x00\x00", re.DOTALL)
_ODS_TAG = re.compile(rb"<table:(table|table-row|table-cell|covered-table-cell)(?=[\s/>])([^>]*)>")
_ODS_REPEATS = re.compile(rb"""-repeated=["'](\d{1,10})""")


def read_workbook(content: bytes, wanted: str | None) -> list[Table]:
    """The visible worksheets, and a hidden one if it is asked for by name."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        if zipped := content.startswith(b"PK"):
            _check_archive(content)
        else:
            _check_reach(_xls_extents(content), len(content))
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
    """The worksheet's rows, with the empty columns on the left that calamine leaves out."""
    if not sheet.start:
        return []
    margin = [""] * sheet.start[1]
    return numbered([*margin, *row] for row in sheet.iter_rows())


def _check_archive(content: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if size > table.MAX_BYTES:
            raise table.too_large("It unpacks to")
        _check_reach(list(_zipped_extents(archive)), size)


def _check_reach(worksheets: Sequence[Extent], size: int) -> None:
    if sum(map(math.prod, worksheets)) > _MOST_CELLS + size // _BYTES_A_CELL:
        raise BadInput(
            f"A worksheet reaches cell {_cell_name(max(worksheets, key=math.prod))}, which puts the workbook past the "
            f"limit of {_MOST_CELLS:,} empty cells. Delete the stray cells in that row or column, or save it as CSV."
        )


def _shows_percentages(content: bytes) -> bool:
    """Whether any cell has a percentage format. calamine gives values without formats, so it cannot say which."""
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


def _zipped_extents(archive: zipfile.ZipFile) -> Iterator[Extent]:
    """The last row and column with a value in each worksheet of an XLSX, XLSB or ODS file, counted from 1."""
    for name in archive.namelist():
        if name == "content.xml":
            yield from _of_ods(archive.read(name))
        elif match := _WORKSHEET.fullmatch(name):
            yield (_of_xlsx if match[1].lower() == "xml" else _of_xlsb)(archive.read(name))


def _xls_extents(content: bytes) -> list[Extent]:
    return [struct.unpack("<I2xH", record) for record in _XLS_DIMENSIONS.findall(content)]


def _cell_name(extent: Extent) -> str:
    row, column = extent
    letters = ""
    while column:
        column, letter = divmod(column - 1, 26)
        letters = chr(ord("A") + letter) + letters
    return f"{letters}{row}"


def _of_xlsx(worksheet: bytes) -> Extent:
    """The extent of the filled cells. The size that a worksheet declares may be wrong, and counts mere formats."""
    row, last_column = 0, b""
    for cell in _XLSX_FILLED_CELL.finditer(worksheet):
        row = max(row, int(cell[2]))
        last_column = max(last_column, cell[1].rjust(3))
    return row, sum((letter - 64) * 26**place for place, letter in enumerate(reversed(last_column.strip())))


def _of_xlsb(worksheet: bytes) -> Extent:
    record = _XLSB_DIMENSIONS.search(worksheet, 0, 4096)
    _, row, _, column = struct.unpack("<4I", record[1]) if record else (0, 0, 0, 0)
    return row + 1, column + 1


def _of_ods(content: bytes) -> Iterator[Extent]:
    row = column = 0
    extent = (0, 0)
    for tag in _ODS_TAG.finditer(content):
        repeats = int(match[1]) if (match := _ODS_REPEATS.search(tag[2])) else 1
        if tag[1] == b"table":
            yield extent
            row, extent = 0, (0, 0)
        elif tag[1] == b"table-row":
            row, column = row + repeats, 0
        else:
            column += repeats
            if b"value-type" in tag[2]:
                extent = (row, max(extent[1], column))
    yield extent
