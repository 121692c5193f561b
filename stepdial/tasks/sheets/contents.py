"""From a path to bytes, and from bytes to text."""

import codecs
import re
from pathlib import Path

from stepdial.errors import BadInput
from stepdial.tasks.sheets import table

_SAMPLE_BYTES = 200_000
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{4}|[\x81\x8d\x8f\x90\x9d]")
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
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


def decode(content: bytes, encoding: str | None = None) -> tuple[str, str | None]:
    """The text, and the name of its encoding if that was a guess."""
    encoding = encoding or next((name for mark, name in _MARKS if content.startswith(mark)), None)
    guess = None if encoding else _guess(content)
    encoding = encoding or guess or "utf-8"
    try:
        text = content.decode(encoding)
    except LookupError as error:
        raise BadInput(f"There is no encoding named {encoding!r}. Try --encoding utf-8 or cp1252.") from error
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise BadInput(
            f"Line {line:,} is not {encoding} text. Save the file as UTF-8, or name its encoding with --encoding."
        ) from error
    return text.lstrip("\ufeff").rstrip("\x00\x1a"), guess


def _guess(content: bytes) -> str | None:
    """None for UTF-8, even where a few bytes are damaged: another encoding would garble all the rest."""
    if b"\x00" not in content[:1000]:
        text = content.decode(errors="replace")
        damaged = text.count("\ufffd") - content.count("\ufffd".encode())
        if damaged * 4 <= len(text) - len(text.encode("ascii", errors="ignore")):
            return None
        # Other scripts come in runs of high bytes. Lone ones are accents or signs such as × and ÷, which a
        # detector takes for one-letter Russian words.
        if not _NOT_WESTERN.search(content):
            return "cp1252"
        content = b"\n".join(line for line in content.split(b"\n") if not line.isascii())
        content = content[: content.find(b"\n", _SAMPLE_BYTES) + 1 or None]

    from charset_normalizer import from_bytes

    matches = from_bytes(content)
    best = matches.best()
    if best is None:
        raise BadInput(
            "It is not text in a known encoding. Save it as CSV (UTF-8), XLSX, JSON or Parquet, or pass --encoding."
        )
    # A few accents fit many code pages equally well, and Excel's western one is by far the commonest.
    western = any("cp1252" in match.could_be_from_charset and match.chaos <= best.chaos for match in matches)
    return "cp1252" if western else best.encoding
