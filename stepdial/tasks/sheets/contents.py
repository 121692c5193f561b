"""From a path to bytes, and from bytes to text."""

from pathlib import Path

from stepdial.errors import BadInput
from stepdial.tasks.sheets import table

# Left out are the code pages that a detector takes a lone £, ½ or × for, such as cp1250 and KOI8-R.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1251", "cp1252", "cp1253", "cp1255", "cp1256", "cp874", "cp932", "euc-jp", "cp949", "gb18030", "big5hkscs"),
)


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > table.MAX_BYTES:
            raise table.too_large()
        with path.open("rb") as file:
            # A pipe has no size to check beforehand.
            content = file.read() if path.is_file() else file.read(table.MAX_BYTES + 1)
    except OSError as error:
        raise BadInput(f"Cannot read it: {error.strerror or error}. Give the path of a readable file.") from error
    if len(content) > table.MAX_BYTES:
        raise table.too_large()
    if not content or content.isspace():
        raise BadInput("The file is empty.")
    return content


def decode(content: bytes, encoding: str | None = None) -> tuple[str, str]:
    """The text, and the encoding that it was read in."""
    import chardet

    if not encoding:
        detected = chardet.detect(content, max_bytes=len(content), include_encodings=_ENCODINGS, compat_names=False)
        encoding = detected["encoding"] or "utf-8"
    try:
        return content.decode(encoding).lstrip("\ufeff").rstrip("\x00\x1a"), encoding
    except LookupError as error:
        raise BadInput(f"There is no encoding named {encoding!r}. Try --encoding utf-8 or cp1252.") from error
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise BadInput(
            f"Line {line:,} is not {encoding} text. Save the file as UTF-8, or name its encoding with --encoding."
        ) from error
