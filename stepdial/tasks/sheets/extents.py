"""How far a workbook's cells reach, found before it is loaded.

calamine loads a worksheet as a full rectangle, so one stray cell far away can take all the memory.
"""

import re
import struct
import zipfile
from collections.abc import Iterator

Extent = tuple[int, int]

_WORKSHEET = re.compile(r"xl/worksheets/[^/]+\.(xml|bin)", re.IGNORECASE)
_XLSX_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c [^>]*?\br=["']([A-Z]{1,3})(\d{1,7})["'][^>]*+(?<!/)>(?!</)""")
_XLSB_DIMENSIONS = re.compile(rb"\x94\x01\x10(.{16})", re.DOTALL)
_XLS_DIMENSIONS = re.compile(rb"\x00\x02\x0e\x00..\x00\x00(..[\x00\x01]\x00.\x00.[\x00\x01])\x00\x00", re.DOTALL)
_ODS_TAG = re.compile(rb"<table:(table|table-row|table-cell|covered-table-cell)(?=[\s/>])([^>]*)>")
_ODS_REPEATS = re.compile(rb"""-repeated=["'](\d{1,10})""")


def zipped_extents(archive: zipfile.ZipFile) -> Iterator[Extent]:
    """The last row and column with a value in each worksheet of an XLSX, XLSB or ODS file, counted from 1."""
    for name in archive.namelist():
        if name == "content.xml":
            yield from _of_ods(archive.read(name))
        elif match := _WORKSHEET.fullmatch(name):
            yield (_of_xlsx if match[1].lower() == "xml" else _of_xlsb)(archive.read(name))


def xls_extents(content: bytes) -> list[Extent]:
    return [struct.unpack("<I2xH", record) for record in _XLS_DIMENSIONS.findall(content)]


def cell_name(extent: Extent) -> str:
    row, column = extent
    letters = ""
    while column:
        column, letter = divmod(column - 1, 26)
        letters = chr(ord("A") + letter) + letters
    return f"{letters}{row}"


def _of_xlsx(worksheet: bytes) -> Extent:
    """The size that a worksheet declares may be absent or wrong, and counts cells that only have a format."""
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
