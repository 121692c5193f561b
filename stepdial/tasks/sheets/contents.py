"""From a path to bytes, and from bytes to text."""

import codecs
import io
import re
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from stepdial.errors import BadInput
from stepdial.tasks.sheets import table

_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1251", "cp1252", "cp1253", "cp1255", "cp1256", "cp874", "cp932", "euc-jp", "cp949", "gb18030", "big5hkscs"),
    *("iso8859-1", "cp1250", "iso8859-2", "cp1254", "cp1257", "koi8-r", "koi8-u", "mac-roman", "cp850", "cp866"),
)
_LONE_SIGN = re.compile(rb"[\x80\xa0-\xff](?<![A-Za-z\x80-\xff].)(?![A-Za-z\x80-\xff])")
_WORD, _FIRST_LETTER = re.compile(rb"[A-Za-z\x8a-\x8f\x9a-\xff]+"), 0xB1
_LINES_SAMPLED = 10_000
# How far the best guess's confidence leads that of cp1252, which is what Excel writes in the West.
_TIE, _CLEAR_LEAD = 0.015, 0.03
# In these, a name among English words can pass for cp1252. Each is a rival at this many times cp1252's confidence.
# Turkish differs only where cp1252 has Icelandic letters.
_LOOKALIKES = dict.fromkeys(("cp1250", "iso8859-2", "cp1251", "koi8-r", "koi8-u"), 3.5) | {"cp1254": 0.4}
_ADVICE = "Save the file as UTF-8, or name its encoding with --encoding."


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
    """The text, and the encoding that it was read in. `encoding` is for content that is not plainly Unicode."""
    try:
        encoding = _encoding_of(content, encoding and codecs.lookup(encoding).name)
        return content.decode(encoding).lstrip("\ufeff").rstrip("\x00\x1a"), encoding
    except LookupError as error:
        raise BadInput(f"There is no encoding named {encoding!r}. Try --encoding utf-8 or cp1252.") from error
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise BadInput(f"Line {line:,} is not {encoding} text. {_ADVICE}") from error


def _encoding_of(content: bytes, named: str | None) -> str:
    # Lines of English would drown out the evidence, and a sign that stands alone, such as £ or ×, fits any code page.
    lines = (_LONE_SIGN.sub(b" ", line) for line in io.BytesIO(content) if _is_not_ascii(line))
    sample = b"".join(islice((line for line in lines if _is_not_ascii(line)), _LINES_SAMPLED))
    guesses = _guesses(sample, "utf-8" if content.isascii() else "cp1252")
    best = next(iter(guesses), "utf-8")
    if best.startswith("utf") and guesses:
        return best
    if named or not guesses:
        return named or best
    leads = {name: guesses[best] - confidence for name, confidence in guesses.items()}
    rivals = _reading_otherwise(sample, best, leads)
    close = [name for name in rivals if leads[name] <= (_CLEAR_LEAD if name == "cp1252" else 0)]
    if "cp1252" in leads and (leads["cp1252"] < _TIE or "cp1252" not in rivals):
        # English fits every code page alike, so the few foreign words in it are weighed alone.
        words = b" ".join(word for word in dict.fromkeys(_WORD.findall(sample)) if max(word) >= _FIRST_LETTER)
        best, guesses = "cp1252", _guesses(words, "cp1252")
        likelier = [name for name, times in _LOOKALIKES.items() if guesses.get(name, 0) > times * guesses.get(best, 0)]
        close = _reading_otherwise(words, best, likelier)
    if close:
        raise BadInput(f"It is not UTF-8, and has too little text to tell {best} from {close[0]}. {_ADVICE}")
    return best


def _guesses(sample: bytes, if_empty: str) -> dict[str, float]:
    """The detector's confidence in each encoding, the likeliest first."""
    import chardet

    guesses = chardet.detect_all(
        sample,
        ignore_threshold=True,
        max_bytes=len(sample) + 1,
        include_encodings=_ENCODINGS,
        empty_input_encoding=if_empty,
        prefer_superset=True,
        compat_names=False,
    )
    found: dict[str, float] = {}
    for guess in guesses:
        if guess["encoding"]:
            found.setdefault(guess["encoding"], guess["confidence"])
    return found


def _reading_otherwise(sample: bytes, encoding: str, others: Iterable[str]) -> list[str]:
    return [name for name in others if sample.decode(name, "replace") != sample.decode(encoding, "replace")]


def _is_not_ascii(line: bytes) -> bool:
    """Whether a line is in some other encoding than ASCII. UTF-16 and ISO-2022 may show only in a NUL or an escape."""
    return not line.isascii() or b"\0" in line or b"\x1b" in line
