"""Workbooks and Parquet files. Both are compressed, so their size is checked before they are unpacked."""

import io
import re
import zipfile
import zlib

from stepdial.errors import BadInput
from stepdial.tasks.sheets import table
from stepdial.tasks.sheets.table import Table, numbered

_MOST_CELLS = 50_000_000
_PERCENT_FORMAT = re.compile(rb'numFmtId="(?:9|10)"|formatCode="[0#.,]+ ?%"')
_EXTENT = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,7})"')


def read_workbook(content: bytes, wanted: str | None) -> list[Table]:
    """The visible worksheets, and a hidden one if it is asked for by name."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        if zipped := content.startswith(b"PK"):
            _check_unpacked_size(content)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = [
            sheet.name
            for sheet in workbook.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet
            and (sheet.visible == SheetVisibleEnum.Visible or sheet.name == wanted)
        ]
        percentages = zipped and _shows_percentages(content)
        rows = {name: numbered(workbook.get_sheet_by_name(name).to_python(skip_empty_area=False)) for name in names}
        return [Table("workbook", rows[name], name, shows_percentages=percentages) for name in names]
    except (CalamineError, zipfile.BadZipFile, zlib.error, OSError, RuntimeError, EOFError) as error:
        raise BadInput(
            f"It cannot be opened as a workbook ({error}). Unzip it if it is an archive, remove its password if it "
            "has one, or save it again as XLSX or CSV."
        ) from error


def _check_unpacked_size(content: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > table.MAX_BYTES:
            raise table.too_large("It unpacks to")
        for name in archive.namelist():
            if not name.startswith("xl/worksheets/sheet"):
                continue
            with archive.open(name) as worksheet:
                extent = _EXTENT.search(worksheet.read(4096))
            # A worksheet is loaded as a full rectangle, so one stray cell far away can take all the memory.
            if extent and _column_number(extent[1]) * int(extent[2]) > _MOST_CELLS:
                raise BadInput(
                    f"A worksheet reaches cell {(extent[1] + extent[2]).decode()}, past the limit of "
                    f"{_MOST_CELLS:,} cells. Delete the unused rows and columns, or save it as CSV."
                )


def _shows_percentages(content: bytes) -> bool:
    """calamine gives values without their formats, so this can only tell whether any cell has such a format."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        styles = archive.read("xl/styles.xml") if "xl/styles.xml" in archive.namelist() else b""
    return _PERCENT_FORMAT.search(styles) is not None


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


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
