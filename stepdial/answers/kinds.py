"""The kinds of answer, and the readers that find one in a reply."""

from collections.abc import Mapping
from typing import Literal, get_args

from stepdial.errors import BadInput

Kind = Literal["number", "choice", "yes_no", "letters", "text", "math", "object"]
Reader = Literal["commit", "paper"]
Choices = Mapping[str, str]

KINDS: tuple[Kind, ...] = get_args(Kind)
READERS: tuple[Reader, ...] = get_args(Reader)


def require_kind(kind: str) -> None:
    if kind not in KINDS:
        raise BadInput(f"Unknown kind of answer {kind!r}. Use one of: {', '.join(KINDS)}.")


def require_reader(reader: str) -> None:
    if reader not in READERS:
        raise BadInput(f"Unknown reader {reader!r}. Use one of: {', '.join(READERS)}.")
